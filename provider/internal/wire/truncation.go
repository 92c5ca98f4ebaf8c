package wire

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/wield/wield"
)

// minTruncatedWords is the word count below which a prompt is assumed to fit any context window.
const minTruncatedWords = 1024

// CheckPromptTruncation returns an error if the server counted too few input tokens
// for the job's messages. Ollama drops the oldest messages of a prompt that exceeds its
// context window and reports success: on its Chat endpoint, and in old versions on /api/chat too.
func (t *Turn) CheckPromptTruncation() error {
	minTokens, inputTokens := 0, t.Usage.Input
	for _, m := range t.Job.Messages {
		minTokens += countMinTokens(m.Text())
	}
	if inputTokens == 0 || minTokens < minTruncatedWords || inputTokens >= minTokens {
		return nil
	}
	return &wield.ModelError{Kind: wield.KindContextLength, Message: fmt.Sprintf(
		"the server truncated the prompt: it read %d tokens of at least %d; raise its OLLAMA_CONTEXT_LENGTH",
		inputTokens, minTokens)}
}

// maxBytesPerToken is an upper bound on the average token length within a word, a number or a run of CJK text.
const maxBytesPerToken = 12

// countMinTokens returns a lower bound on the tokens of text. No token spans two words.
func countMinTokens(text string) (tokenCount int) {
	isSeparator := func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && r != '\''
	}
	for word := range strings.FieldsFuncSeq(text, isSeparator) {
		tokenCount += max(1, len(word)/maxBytesPerToken)
	}
	return tokenCount
}

package wire

import (
	"errors"
	"slices"
	"strings"

	"github.com/wield/wield"
)

const (
	thinkOpenTag  = "<think>"
	thinkCloseTag = "</think>"
	whitespace    = " \t\r\n"

	// stateThinkTags is the state kind of reasoning from a think block at the start of a reply's text. Its
	// data is the text before the reasoning and the text after it, joined by thinkSeparator.
	stateThinkTags = "think"
	thinkSeparator = "|"
)

type thinkPhase uint8

const (
	beforeThinkBlock thinkPhase = iota // the text may still start with the open tag
	insideThinkBlock
	afterThinkBlock // in the white space before the answer
	insideAnswer
)

// A thinkSplitter incrementally splits a text into a leading <think> block and
// the answer. It scans each byte a bounded number of times.
type thinkSplitter struct {
	phase  thinkPhase
	offset int // the length of the prefix that has been classified

	reasoningStart, reasoningEnd int
	answerStart                  int // zero if there is no block
}

// splitNext classifies the unread part of text, and returns the new reasoning and answer.
// Unless complete is true, it leaves unread a suffix that may be the start of a tag.
func (s *thinkSplitter) splitNext(text string, complete bool) (reasoning, answer string) {
	skipWhitespace := func() string {
		rest := strings.TrimLeft(text[s.offset:], whitespace)
		s.offset = len(text) - len(rest)
		return rest
	}
	if s.phase == beforeThinkBlock {
		switch rest := skipWhitespace(); {
		case strings.HasPrefix(rest, thinkOpenTag):
			s.offset += len(thinkOpenTag)
			s.phase, s.reasoningStart = insideThinkBlock, s.offset
		case complete || !strings.HasPrefix(thinkOpenTag, rest):
			s.phase, s.offset = insideAnswer, 0
		}
	}
	if s.phase == insideThinkBlock {
		var closed bool
		reasoning, _, closed = strings.Cut(text[s.offset:], thinkCloseTag)
		if !closed && !complete {
			if i := strings.LastIndexByte(reasoning, '<'); i >= 0 && strings.HasPrefix(thinkCloseTag, reasoning[i:]) {
				reasoning = reasoning[:i]
			}
		}
		s.offset += len(reasoning)
		s.reasoningEnd, s.answerStart = s.offset, s.offset
		if closed {
			s.phase, s.offset = afterThinkBlock, s.offset+len(thinkCloseTag)
		}
	}
	if s.phase == afterThinkBlock {
		if skipWhitespace() != "" {
			s.phase = insideAnswer
		}
		s.answerStart = s.offset
	}
	if s.phase == insideAnswer {
		answer, s.offset = text[s.offset:], len(text)
	}
	return reasoning, answer
}

// SplitThinkBlock returns the content of the think block at the start of text, if any, and the rest of text.
func SplitThinkBlock(text string) (reasoning, answer string) {
	return new(thinkSplitter).splitNext(text, true)
}

// findUnopenedBlock detects a block whose open tag was in the prompt, as with the
// templates of DeepSeek-R1 and Qwen3-Thinking: the close tag is on a line of
// its own, and no open tag or code fence precedes it.
func (s *thinkSplitter) findUnopenedBlock(text string) bool {
	if s.answerStart > 0 {
		return false
	}
	reasoning, answer, found := strings.Cut(text, "\n"+thinkCloseTag+"\n")
	if !found || strings.Contains(reasoning, thinkOpenTag) || strings.Contains(reasoning, "```") {
		return false
	}
	s.reasoningEnd, s.answerStart = len(reasoning), len(text)-len(strings.TrimLeft(answer, whitespace))
	return true
}

// emitText yields the text of p from the offset start, as reasoning or as answer deltas.
func (t *Turn) emitText(p *Part, start int) {
	switch {
	case p.IsCommentary:
		t.emitDeltas(p.Text()[start:], "")
	case t.registerFirstText(p):
		t.emitDeltas(t.think.splitNext(p.Text(), false))
	default:
		t.emitDeltas("", p.Text()[start:])
	}
}

// registerFirstText reports whether p is the turn's first answer text, the only part that may start with a
// think block. It records p as that part if there is none yet.
func (t *Turn) registerFirstText(p *Part) bool {
	if t.firstText == nil {
		t.firstText = p
	}
	return t.firstText == p
}

func (t *Turn) emitDeltas(reasoning, answer string) {
	if reasoning != "" && t.Job.Stream {
		t.emitEvent(wield.ReasoningDelta{Text: reasoning})
	}
	if answer != "" && t.Job.Stream {
		t.emitEvent(wield.TextDelta{Text: answer})
	}
}

// MarkCommentary marks the text part p as an intermediate remark. The caller
// receives it as reasoning, and the vendor gets it back as text.
func (t *Turn) MarkCommentary(p *Part) {
	if p.IsCommentary {
		return
	}
	p.IsCommentary = true
	t.hasStaleDeltas = t.hasStaleDeltas || p.Text() != ""
	if t.firstText == p {
		t.firstText, t.think = nil, thinkSplitter{}
	}
}

// stateCommentary is the state kind of reasoning that was a text marked as commentary.
const stateCommentary = "commentary"

// splitText returns the reasoning that the complete text p holds, if any, and the rest of it.
func (t *Turn) splitText(p *Part) (reasoning wield.Part, answer string) {
	text, vendor, s := p.Text(), t.Job.Config.Vendor, &t.think
	if p.IsCommentary {
		return wield.Reasoning{Text: text, Vendor: vendor, State: EncodeState(stateCommentary, "")}, ""
	}
	if text == "" || !t.registerFirstText(p) {
		return nil, text
	}
	t.emitDeltas(s.splitNext(text, true))
	if s.findUnopenedBlock(text) {
		t.hasStaleDeltas = true
	}
	if s.answerStart == 0 {
		return nil, text
	}
	tags := text[:s.reasoningStart] + thinkSeparator + text[s.reasoningEnd:s.answerStart]
	return wield.Reasoning{Text: text[s.reasoningStart:s.reasoningEnd], Vendor: vendor, State: EncodeState(stateThinkTags, tags)}, text[s.answerStart:]
}

var errReclassified = errors.New("text that was streamed as the answer was reasoning")

// replaceStaleDeltas yields a Retry and then the deltas of parts, if earlier deltas had the wrong kind.
func (t *Turn) replaceStaleDeltas(parts []wield.Part) {
	if !t.hasStaleDeltas || !t.Job.Stream {
		return
	}
	t.emitEvent(wield.Retry{Err: errReclassified})
	for _, part := range parts {
		switch part := part.(type) {
		case wield.Reasoning:
			t.emitDeltas(part.Text, "")
		case wield.Text:
			t.emitDeltas("", string(part))
		}
	}
}

// restoreText undoes splitText for the vendor that wrote parts, since some
// models need their think blocks and commentary in the history.
func restoreText(parts []wield.Part, vendor string) []wield.Part {
	for i := len(parts) - 1; i >= 0; i-- {
		reasoning, ok := parts[i].(wield.Reasoning)
		if !ok {
			continue
		}
		switch kind, tags := DecodeState(reasoning, vendor); kind {
		case stateCommentary:
			parts[i] = wield.Text(reasoning.Text)
		case stateThinkTags:
			before, after, _ := strings.Cut(tags, thinkSeparator)
			text := wield.Text(before + reasoning.Text + after)
			if i+1 < len(parts) {
				if answer, ok := parts[i+1].(wield.Text); ok {
					text, parts = text+answer, slices.Delete(parts, i+1, i+2)
				}
			}
			parts[i] = text
		}
	}
	return parts
}

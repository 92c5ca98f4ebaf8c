package prompted

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/wield/wield"
)

// streamText feeds text to a stream in chunks of chunkSize characters, and returns the stream and its text deltas.
func streamText(text string, chunkSize int) (stream *replyStream, streamed string) {
	stream = new(replyStream)
	for chunk := range slices.Chunk([]rune(text), chunkSize) {
		for _, event := range stream.decodeChunk(string(chunk)) {
			if delta, ok := event.(wield.TextDelta); ok {
				streamed += delta.Text
			}
		}
	}
	return stream, streamed
}

// FuzzReply checks that any reply gives a valid call, an answer that the deltas add up to, or a correction.
func FuzzReply(f *testing.F) {
	for _, seed := range []string{lookUpOslo, finalAnswer, "```json\n" + pay, "<tool_call>", "Prose.", `{"answer":"\ud83c\"\u12"}`, `{"a":{"answer":"x"},"answer":7}`, "{\"answer\":\"a\n\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		stream, streamed := streamText(text, 1)
		parsed, rejection := parseTurn(text)
		if rejection != nil {
			return
		}
		if parsed.call != nil && (parsed.call.Name == "" || !json.Valid(parsed.call.Args)) {
			t.Fatalf("invalid call %v", parsed.call)
		}
		for _, event := range stream.reconcileAnswer(parsed.answer) {
			if delta, ok := event.(wield.TextDelta); ok {
				streamed += delta.Text
			} else {
				streamed = ""
			}
		}
		if streamed != parsed.answer {
			t.Fatalf("the deltas give %q, expected %q", streamed, parsed.answer)
		}
	})
}

// FuzzAnswerIsStreamed checks that a well-formed answer needs no correction after its deltas, however it is escaped and divided.
func FuzzAnswerIsStreamed(f *testing.F) {
	for _, seed := range []string{"plain", "杭州 🍵\n\"q\" \\ud83c \\", `{"answer": "<b>"}`} {
		f.Add(seed, uint8(0))
		f.Add(seed, uint8(4))
	}
	f.Fuzz(func(t *testing.T, answer string, chunkSize uint8) {
		if !utf8.ValidString(answer) {
			return
		}
		var escaped strings.Builder
		for _, unit := range utf16.Encode([]rune(answer)) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
		for _, quoted := range []string{quoteJSON(answer), `"` + escaped.String() + `"`} {
			if _, streamed := streamText(`{"plan": `+quoted+`, "answer": `+quoted+`}`, int(chunkSize)+1); streamed != answer {
				t.Fatalf("the deltas of %s give %q", quoted, streamed)
			}
		}
	})
}

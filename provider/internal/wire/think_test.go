package wire

import (
	"strings"
	"testing"
)

// FuzzThinkSplitter checks that no text is lost, and that the split does not depend on the chunk size.
func FuzzThinkSplitter(f *testing.F) {
	for _, seed := range []string{"", " ", "<thi", "a<think>b</think>", "\n<think>a<b</th</think>\n\nc</think>", "<think>cut</thi", "<think></think>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var whole, bytewise thinkSplitter
		expectedReasoning, expectedAnswer := whole.splitNext(text, true)
		var reasoning, answer strings.Builder
		for i := range len(text) + 1 {
			r, a := bytewise.splitNext(text[:i], i == len(text))
			reasoning.WriteString(r)
			answer.WriteString(a)
		}
		if reasoning.String() != expectedReasoning || answer.String() != expectedAnswer || bytewise != whole {
			t.Fatalf("bytewise %q and %q, whole %q and %q", &reasoning, &answer, expectedReasoning, expectedAnswer)
		}
		if text[whole.reasoningStart:whole.reasoningEnd] != expectedReasoning || text[whole.answerStart:] != expectedAnswer {
			t.Fatalf("the offsets %+v do not give %q and %q", whole, expectedReasoning, expectedAnswer)
		}
	})
}

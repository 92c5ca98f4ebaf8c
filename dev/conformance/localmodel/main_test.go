package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/eval"
	"github.com/wield/wield/internal/testenv"
)

func TestIsCorrect(t *testing.T) {
	for _, test := range []struct {
		expected, answer string
		isCorrect        bool
	}{
		{"86220", "He earns $86,220.00.", true}, {"397.8", "397.80 dollars", true}, {"14", "在 14 楼", true}, {"B17", "Gate B17.", true},
		{"14", "extension 6214", false}, {"14", "14.5", false}, {"71.6", "171.6", false}, {"71.6", "71.68", false},
	} {
		if got := (question{expected: test.expected}).isCorrect(test.answer); got != test.isCorrect {
			t.Errorf("%q in %q: got %v, expected %v", test.expected, test.answer, got, test.isCorrect)
		}
	}
}

func TestNoQuestionContainsItsAnswer(t *testing.T) {
	for _, q := range slices.Concat(tuningQuestions, heldOutQuestions) {
		if q.isCorrect(q.text) || toolsets[q.toolset] == nil {
			t.Errorf("%q contains its answer, or has no tools", q.text)
		}
	}
}

func TestSampleHasOneFifthIrrelevanceCases(t *testing.T) {
	cases, err := sampleBFCL(testenv.GetSharedPath(t, "bfcl"), 50, 1)
	if err != nil {
		t.Fatal(err)
	}
	if noCall := slices.DeleteFunc(slices.Clone(cases), func(c eval.Case) bool { return len(c.Calls) > 0 }); len(cases) != 50 || len(noCall) != 10 {
		t.Errorf("got %d cases, of which %d need no call; expected 50 and 10", len(cases), len(noCall))
	}
}

func TestParseBaselineReply(t *testing.T) {
	calls := parseBaselineReply("Sure.\n<tool_call>\n{\"name\": \"a.b\", \"arguments\": {\"n\": 1}}\n</tool_call><tool_call>It rains.</tool_call>").ToolCalls()
	if len(calls) != 1 || !strings.HasPrefix(calls[0].String(), `a.b {"n": 1}`) {
		t.Errorf("got %v, expected one call of a.b", calls)
	}
}

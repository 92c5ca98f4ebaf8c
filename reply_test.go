package wield_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

var nonAnswers = map[string]wieldtest.Turn{
	"empty":          wieldtest.Parts(),
	"white space":    wieldtest.Say(" \n"),
	"reasoning only": wieldtest.Parts(wield.Reasoning{Text: "Hmm."}),
	"tags":           wieldtest.Say(`<tool_call>{"name":"pay","arguments":{}}</tool_call>`),
	"bare JSON":      wieldtest.Say(`{"name":"pay","arguments":{}}`),
}

func TestNonAnswerIsRetried(t *testing.T) {
	for name, turn := range nonAnswers {
		t.Run(name, func(t *testing.T) {
			var executed recorder
			usage := wield.Usage{Input: 10, Output: 1}
			model := wieldtest.Script(turn.Usage(usage), wieldtest.From(func(req *wield.Request) wieldtest.Turn {
				if note := req.Messages[len(req.Messages)-1].Text(); !strings.HasPrefix(note, "Your last reply") {
					t.Errorf("the second request ends in %q, expected a note", note)
				}
				return wieldtest.Say("done").Usage(usage)
			}))
			var streamed string
			for event, err := range (wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("pay")}}).Stream(t.Context(), helloMessage) {
				switch event := event.(type) {
				case wield.TextDelta:
					streamed += event.Text
				case wield.Retry:
					streamed = ""
				case *wield.Result:
					if err != nil || streamed != "done" || len(event.Messages) != 2 || event.Usage.Total() != 22 || executed.String() != "" {
						t.Errorf("got %v, deltas %q, history %v, usage %+v and runs %q", err, streamed, event.Messages, event.Usage, executed.String())
					}
				}
			}
		})
	}
}

func TestPersistentNonAnswerIsAnError(t *testing.T) {
	for name, turn := range nonAnswers {
		agent := wield.Agent{Model: wieldtest.Always(turn.Usage(wield.Usage{Input: 10})), Tools: []*wield.Tool{new(recorder).newTool("pay")}, Logger: discardLogger}
		result, runErr := agent.Run(t.Context(), helloMessage)
		_, invokeErr := agent.Bind().Invoke(t.Context(), helloMessage)
		for _, err := range []error{runErr, invokeErr} {
			if e, ok := errors.AsType[*wield.ModelError](err); !ok || e.Kind != wield.KindMalformed {
				t.Errorf("%s: got %v, expected a malformed reply", name, err)
			}
		}
		if result.Status != wield.StatusStopped || result.Text() != "" || result.Usage.Input != 30 {
			t.Errorf("%s: got status %s, text %q and usage %+v", name, result.Status, result.Text(), result.Usage)
		}
	}
}

func TestMarkupIsAnAnswerWithoutTools(t *testing.T) {
	if result, err := (wield.Agent{Model: wieldtest.Script(nonAnswers["tags"])}).Run(t.Context(), helloMessage); err != nil || !strings.HasPrefix(result.Text(), "<tool_call>") {
		t.Errorf("got %q, %v; expected the text", result.Text(), err)
	}
}

func TestNonAnswerAtTheOutputLimitIsAnError(t *testing.T) {
	for name, turn := range nonAnswers {
		agent := wield.Agent{Model: wieldtest.Script(turn.Finish(wield.FinishLength)), Tools: []*wield.Tool{new(recorder).newTool("pay")}, Logger: discardLogger}
		if _, err := agent.Run(t.Context(), helloMessage); err == nil || !strings.Contains(err.Error(), "raise provider.MaxTokens") {
			t.Errorf("%s: got %v, expected an error that names the limit", name, err)
		}
	}
}

package driver

import (
	"context"
	"strings"
	"testing"
)

func TestIncompleteAnswerFails(t *testing.T) {
	for _, workload := range []string{"small", "concurrent"} {
		for _, droppedCount := range []int{0, 1} {
			runRound, _, err := prepareRound(t.Context(), Job{Workload: workload, Pass: Brief}, func(_ context.Context, _ Job, s *Script) (Run, error) {
				return func(context.Context) (string, error) { return strings.Join(s.Deltas[droppedCount:], ""), nil }, nil
			})
			if err != nil {
				t.Fatal(err)
			}
			if err := runRound(); (err != nil) != (droppedCount > 0) {
				t.Errorf("%s with %d deltas dropped: got the error %v", workload, droppedCount, err)
			}
		}
	}
}

func TestModifiedArgumentsAreRejected(t *testing.T) {
	script := NewScript(Workloads()[0])
	call := script.Calls[0]
	if got, err := script.RunTool(t.Context(), call.Name, call.Args); got != call.Result || err != nil {
		t.Errorf("got %q, %v; expected %q", got, err, call.Result)
	}
	for name, mutate := range map[string]func(*Call){
		"tool":     func(c *Call) { c.Name = script.Tools[1].Name },
		"query":    func(c *Call) { c.Args.Query = c.Args.Query[1:] },
		"sort":     func(c *Call) { c.Args.Sort = "" },
		"page":     func(c *Call) { c.Args.Page = len(script.Calls) },
		"tags":     func(c *Call) { c.Args.Tags = nil },
		"archived": func(c *Call) { c.Args.Archived = false },
	} {
		mutated := call
		mutate(&mutated)
		if got, err := script.RunTool(t.Context(), mutated.Name, mutated.Args); err == nil {
			t.Errorf("the wrong %s got the result %q", name, got)
		}
	}
}

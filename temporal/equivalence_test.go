package temporal_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

// A conversation has the methods that both runtimes implement.
type conversation interface {
	Run(context.Context, ...wield.Message) (*wield.Result, error)
	Resume(context.Context, ...wield.Decision) (*wield.Result, error)
}

type scenario struct {
	turns        []wieldtest.Turn
	agent        wield.Agent
	followUps    []any  // after the first message: a further message's text, or decisions
	expectedText string // a substring of the transcript that proves the scenario ran as named
}

func newScenarioTools() []*wield.Tool {
	type order struct {
		ID   int64  `json:"id"`
		Unit string `json:"unit" enum:"eur|usd" default:"eur"`
	}
	echo := func(_ context.Context, in order) (order, error) { return in, nil }
	newFailingFunc := func(err error) func(context.Context, toolArgs) (string, error) {
		return func(context.Context, toolArgs) (string, error) { return "", err }
	}
	waitForCancel := func(ctx context.Context, _ toolArgs) (string, error) { <-ctx.Done(); return "", ctx.Err() }
	return []*wield.Tool{
		wield.Must(wield.NewTool("look", "", echo, wield.ReadOnly())),
		wield.Must(wield.NewTool("write", "", echo)),
		wield.Must(wield.NewTool("refund", "", echo, wield.ApproveIf(func(_ context.Context, in order) bool { return in.ID > 100 }))),
		wield.Must(wield.NewTool("peek", "", echo, wield.ReadOnly(), wield.Approve())),
		wield.Must(wield.NewTool("answer", "", echo, wield.Final())),
		newTool("put", newConstantFunc("put"), wield.Idempotent()),
		newTool("private", newFailingFunc(errors.New("password hunter2"))),
		newTool("shown", newFailingFunc(wield.Errorf("no such order")), wield.ReadOnly()),
		newTool("panics", func(context.Context, toolArgs) (string, error) { panic("boom") }),
		newTool("hangs", waitForCancel, wield.Timeout(50*time.Millisecond)),
		newTool("slow_read", waitForCancel, wield.ReadOnly(), wield.Timeout(50*time.Millisecond)),
		newTool("huge", newConstantFunc(strings.Repeat("杭", 7<<20)), wield.ReadOnly()),
		newTool("hidden", newConstantFunc("found"), wield.Deferred()),
		wield.Must(wield.NewTool("search", "", func(context.Context, toolArgs) (wield.Output, error) {
			return wield.Output{Text: "see", Reveal: []string{"hidden"}, Files: []wield.File{{MediaType: "image/png", Data: []byte{0, 255}}}}, nil
		})),
	}
}

func buildScenarios() map[string]scenario {
	type turns = []wieldtest.Turn
	type decisions = []wield.Decision
	call, done := wieldtest.Call, wieldtest.Say("Done.").Usage(wield.Usage{Input: 7, Output: 3})
	raw := func(id, args string) wield.Part { return wield.ToolCall{ID: id, Name: "write", Args: []byte(args)} }
	approver := func(d wield.Decision, err error) wield.Agent {
		return wield.Agent{Approver: func(context.Context, wield.ToolCall) (wield.Decision, error) { return d, err }}
	}
	big := call("refund", `{"id":500}`)
	return map[string]scenario{
		"two messages": {turns: turns{done, done}, followUps: []any{"More."}, expectedText: "More."},
		"reads and writes": {turns: turns{call("look", `{"id":1}`).Call("look", `{"id":2}`).Call("look", `{"id":3}`).Call("write", `{"id":4}`).
			Call("look", `{"id":5}`).Call("put", `{}`), done}, agent: wield.Agent{MaxParallel: 2, System: "Be brief."}, expectedText: `"text":"put"`},
		"bad arguments": {turns: turns{call("write", `{}`).Call("write", `{"id":1,"unit":"yen"}`).Call("write", `{"id":1,"x":2}`).
			Call("write", ``).Call("write", `{"id":`), done}, expectedText: "Correct its arguments"},
		"repaired arguments": {turns: turns{call("write", `{"id":"5"}`).Call("write", `{"id":9007199254740993}`).
			Call("write", "```json\n{\"id\":6}\n```"), done}, expectedText: `9007199254740993,\"unit`},
		"bad calls":                {turns: turns{wieldtest.Parts(raw("a", `{"id":1}`), raw("a", `{"id":2}`), raw("", `{"id":3}`)).Call("nope", `{}`), done}, expectedText: "No tool named"},
		"failing tools":            {turns: turns{call("private", `{}`).Call("shown", `{}`).Call("panics", `{}`).Call("slow_read", `{}`), done}, expectedText: "no such order"},
		"unknown outcome":          {turns: turns{call("hangs", `{}`), call("hangs", `{}`), done}, expectedText: "the same call was made before"},
		"20 MB result":             {turns: turns{call("huge", `{}`), done}, expectedText: "Truncated"},
		"files and deferred tools": {turns: turns{call("search", `{}`), call("hidden", `{}`), done}, expectedText: "found"},
		"final tool":               {turns: turns{call("answer", `{"id":9}`)}, expectedText: `answer "{\"id\":9`},
		"never stops":              {turns: slices.Repeat(turns{call("put", `{}`)}, 3), agent: wield.Agent{MaxSteps: 2}, expectedText: "reached a limit"},
		"repeats":                  {turns: append(slices.Repeat(turns{call("shown", `{}`)}, 2), done), agent: wield.Agent{MaxRepeats: 1}, expectedText: "has failed 1 times"},
		"too many calls":           {turns: turns{call("put", `{}`).Call("put", `{}`), done}, agent: wield.Agent{MaxCalls: 1}, expectedText: "1 calls at most"},
		"tokens":                   {turns: turns{call("put", `{}`).Usage(wield.Usage{Input: 99})}, agent: wield.Agent{MaxTokens: 50}, expectedText: "MaxTokens is 50"},
		"not permitted": {turns: turns{call("put", `{}`), done}, expectedText: "No tool named",
			agent: wield.Agent{Permit: func(_ context.Context, t *wield.Tool) bool { return t.Name() != "put" }}},
		"compaction": {turns: turns{call("huge", `{}`), call("put", `{}`), wieldtest.Fail(&wield.ModelError{Kind: wield.KindContextLength}), done}, expectedText: "removed to fit"},
		"model fails, then resumed": {turns: turns{call("put", `{}`), wieldtest.Fail(&wield.ModelError{Kind: wield.KindAuth}), done},
			followUps: []any{decisions{}, decisions{}}, expectedText: "step 2: auth"},
		"allowed, twice": {turns: turns{big, done}, followUps: []any{decisions{wield.Allow("call_1")}, decisions{wield.Allow("call_1")}}, expectedText: "no such call is waiting"},
		"denied":         {turns: turns{big, done}, followUps: []any{decisions{}, decisions{wield.Deny("call_1", "Too old.")}}, expectedText: "Reason: Too old."},
		"edited": {turns: turns{big, done}, expectedText: "approver changed",
			followUps: []any{decisions{wield.Edit("call_1", []byte(`{"id":"x"}`))}, decisions{wield.Edit("call_1", []byte(`{"id":200}`))}}},
		"decided one by one": {turns: turns{call("peek", `{"id":1}`).Call("look", `{"id":2}`).Call("refund", `{"id":500}`).Call("refund", `{"id":5}`), done},
			followUps: []any{decisions{wield.Allow("call_3")}, decisions{wield.Allow("call_1")}}, expectedText: "Done."},
		"new message while paused": {turns: turns{big, done}, followUps: []any{"Never mind."}, expectedText: "Never mind."},
		"approver allows":          {turns: turns{big, done}, agent: approver(wield.Decision{Allow: true}, nil), expectedText: "Done."},
		"approver fails": {turns: turns{big, done}, agent: approver(wield.Decision{}, errors.New("pager is down")),
			followUps: []any{decisions{wield.Allow("call_1")}}, expectedText: "pager is down"},
	}
}

// runScenario returns the transcript of a scenario: each result, and each request to the model.
func (s scenario) runScenario(t *testing.T, open func(wield.Agent) conversation) []string {
	model := wieldtest.Script(s.turns...)
	s.agent.Model, s.agent.Tools, s.agent.Logger, s.agent.Store = model, newScenarioTools(), discardLogger, new(wield.MemoryStore)
	c := open(s.agent)
	var lines []string
	add := func(messages []wield.Message) {
		for _, m := range messages {
			data, err := json.Marshal(m)
			testutil.RequireNoError(t, err)
			lines = append(lines, string(data))
		}
	}
	for _, next := range append([]any{"Go."}, s.followUps...) {
		var (
			r   *wield.Result
			err error
		)
		if text, ok := next.(string); ok {
			r, err = c.Run(t.Context(), wield.User(text))
		} else {
			r, err = c.Resume(t.Context(), next.([]wield.Decision)...)
		}
		testutil.RequireNoError(t, wieldtest.CheckHistory(r.Messages))
		add(r.Messages)
		lines = append(lines, fmt.Sprintf("%s, answer %q, pending %s, limit %q, %d steps, %+v, error %v, %v %v %v", r.Status, r.Text(), r.Pending, r.Limit, r.Steps, r.Usage,
			err, errors.Is(err, wield.ErrPaused), errors.Is(err, wield.ErrLimit), errors.Is(err, wield.ErrNotWaiting)))
	}
	for _, req := range model.Requests() {
		add(req.Messages)
		lines = append(lines, fmt.Sprintf("%d tools, choice %q", len(req.Tools), req.Choice))
	}
	return lines
}

func TestMatchesInProcessRun(t *testing.T) {
	t.Parallel()
	for name, s := range buildScenarios() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			expected := s.runScenario(t, func(a wield.Agent) conversation { return a.Conversation("c") })
			if !strings.Contains(strings.Join(expected, "\n"), s.expectedText) {
				t.Fatalf("the scenario does not show %q:\n%.400q", s.expectedText, expected)
			}
			got := s.runScenario(t, func(a wield.Agent) conversation { return startConversation(t, newRunner(t, a)) })
			for i := range max(len(got), len(expected)) {
				if g, w := append(got, "")[i], append(expected, "")[i]; g != w {
					t.Fatalf("line %d\non Temporal: %.600s\nin process:  %.600s", i, g, w)
				}
			}
		})
	}
}

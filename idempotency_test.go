package wield_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

var callTwiceHook = wield.Hook{Tool: func(ctx context.Context, _ *wield.Tool, _ wield.ToolCall, next func(context.Context) wield.ToolResult) wield.ToolResult {
	next(ctx)
	return next(ctx)
}}

func TestToolHookThatRetries(t *testing.T) {
	var executed recorder
	tools := []*wield.Tool{executed.newTool("pay"), executed.newTool("put", wield.Idempotent()), executed.newTool("get", wield.ReadOnly())}
	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("pay", "put", "get")), Tools: tools, Hooks: []wield.Hook{callTwiceHook}})
	assertEqual(t, "ran", executed.String(), "pay put put get get")
	assertEqual(t, "result", collectResults(result.Messages)[0].Text, "pay done")
}

func TestRunHookThatRetries(t *testing.T) {
	var executed recorder
	retry := wield.Hook{Run: func(ctx context.Context, _ string, next func(context.Context) (*wield.Result, error)) (*wield.Result, error) {
		if result, err := next(ctx); err == nil {
			return result, nil
		}
		return next(ctx)
	}}
	model := newScriptedModel(newCallsTurn("pay"), wieldtest.Fail(errors.New("down")))
	result := runToAnswer(t, wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("pay")}, Hooks: []wield.Hook{retry}})
	assertEqual(t, "history", fmt.Sprint(result.Messages), "[user: hello assistant: [pay {}] tool: pay done assistant: done]")
}

func TestAgentAsToolFailsAfterASideEffect(t *testing.T) {
	for name, nextTurn := range map[string]wieldtest.Turn{"error": wieldtest.Fail(errors.New("down")), "pause": newCallsTurn("ask")} {
		var executed recorder
		agentTool := wield.Must(wield.Agent{
			Model: newScriptedModel(newCallsTurn("pay"), nextTurn, newCallsTurn("pay")), Tools: []*wield.Tool{executed.newTool("pay"), executed.newTool("ask", wield.Approve())},
		}.Tool("clerk", "Pays."))
		task := wieldtest.Call("clerk", `{"task":"pay"}`)
		assertOutcomes(t, runToAnswer(t, wield.Agent{Model: newScriptedModel(task, task), Tools: []*wield.Tool{agentTool}}), wield.Unknown, wield.NotRun)
		assertEqual(t, name, executed.String(), "pay")
	}
}

func TestAbandonedNestedCallBlocksParent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		release := make(chan struct{})
		defer close(release)
		hang := newSimpleTool("hang", func(context.Context) (string, error) { <-release; return "", nil })
		agentTool := wield.Must(wield.Agent{Model: newScriptedModel(newCallsTurn("hang")), Tools: []*wield.Tool{hang}, Logger: discardLogger}.Tool("clerk", "Pays."))
		runToAnswer(t, wield.Agent{Model: newScriptedModel(wieldtest.Call("clerk", `{"task":"pay"}`), newCallsTurn("pay")), Tools: []*wield.Tool{agentTool, executed.newTool("pay")}})
		assertEqual(t, "calls that ran concurrently with it", executed.String(), "")
	})
}

// A new call has a new key, so an API that honours keys would pay again.
func TestCallWithUnknownOutcomeIsNotRepeated(t *testing.T) {
	var executed recorder
	tools := []*wield.Tool{
		newSimpleTool("pay", func(context.Context) (string, error) { executed.addEntry("pay"); return "", context.DeadlineExceeded }, wield.Idempotent()),
		wield.Must(wield.NewTool("nan", "", func(context.Context, noArgs) (float64, error) { executed.addEntry("nan"); return math.NaN(), nil })),
	}
	runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("pay", "nan"), newCallsTurn("pay", "nan")), Tools: tools})
	assertEqual(t, "ran", executed.String(), "pay nan")
}

func TestRejectedRetryIsUnknown(t *testing.T) {
	var executed recorder
	for name, deploy := range map[string]func(*wield.Agent){
		"forbidden":      func(a *wield.Agent) { a.Permit = func(context.Context, *wield.Tool) bool { return false } },
		"removed":        func(a *wield.Agent) { a.Tools = nil },
		"not idempotent": func(a *wield.Agent) { a.Tools = []*wield.Tool{executed.newTool("pay")} },
		"denied": func(a *wield.Agent) {
			a.Tools = []*wield.Tool{executed.newTool("pay", wield.Idempotent(), wield.Approve())}
			a.Approver = func(context.Context, wield.ToolCall) (wield.Decision, error) { return wield.Decision{}, nil }
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			pay := newSimpleTool("pay", func(context.Context) (string, error) { cancel(); return "", context.Canceled }, wield.Idempotent())
			agent := wield.Agent{Model: newScriptedModel(newCallsTurn("pay")), Tools: []*wield.Tool{pay}, Store: new(wield.MemoryStore), Logger: discardLogger}
			result, _ := agent.Conversation("c").Run(ctx, helloMessage)
			assertOutcomes(t, result, wield.Unknown)
			deploy(&agent)
			result, err := agent.Conversation("c").Resume(t.Context())
			assertEqual(t, "error", err, nil)
			assertOutcomes(t, result, wield.Unknown)
			assertEqual(t, "ran", executed.String(), "")
		})
	}
}

func TestConsumerPanicsAtAnyEvent(t *testing.T) {
	for panicIndex := range 7 {
		synctest.Test(t, func(t *testing.T) {
			var executed recorder
			pay := newSimpleTool("pay", func(ctx context.Context) (string, error) {
				wield.Report(ctx, wield.Progress{})
				time.Sleep(time.Millisecond)
				executed.addEntry("pay")
				return "paid", nil
			})
			agent := wield.Agent{Model: newScriptedModel(newCallsTurn("pay"), wieldtest.Say("done")), Tools: []*wield.Tool{pay}, Store: new(wield.MemoryStore), Logger: discardLogger}
			conversation := agent.Conversation("c")
			func() {
				defer func() { assertEqual(t, "panic", recover(), any(panicIndex)) }()
				n := 0
				for _, err := range conversation.Stream(t.Context(), helloMessage) {
					assertEqual(t, "error", err, nil)
					if n++; n > panicIndex {
						panic(panicIndex)
					}
				}
			}()
			_, err := conversation.Resume(t.Context())
			assertEqual(t, "resume", err, nil)
			assertEqual(t, "ran", executed.String(), "pay")
			stored, err := agent.Conversation("c").Load(t.Context())
			assertEqual(t, "load", err, nil)
			assertEqual(t, "messages", len(stored.Messages), 4)
		})
	}
}

func TestSecretsInRepairedAndEditedArguments(t *testing.T) {
	type args struct {
		Login struct {
			Password string `json:"password"`
		} `json:"login"`
	}
	tool := wield.Must(wield.Declare[args]("log_in", "", wield.Secret("password"), wield.Approve(), wield.Final()))
	for _, sent := range []string{`{"login":"{\"password\":\"hunter2\"}"}`, `{"login":{"pasword":"hunter2"}}`} {
		testutil.AssertNotContains(t, tool.Redact([]byte(sent), sent), "hunter2")
	}
	tool = wield.Must(wield.NewTool("log_in", "", func(context.Context, args) (string, error) { return "in", nil }, wield.Secret("password"), wield.Approve()))
	call := wield.ToolCall{ID: "a", Name: "log_in", Args: []byte(`{"login":{"password":""}}`)}
	edited, err := wield.BindTools(nil, tool).Call(t.Context(), call, wield.Edit("a", []byte(`{"login":{"password":"hunter2"}}`)))
	assertEqual(t, "error", err, nil)
	testutil.AssertNotContains(t, edited.Text(), "hunter2")
}

func TestFailedRetryIsUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	errs := []error{context.Canceled, errors.New("refused"), context.DeadlineExceeded, errors.New("refused")}
	agent := wield.Agent{Model: newScriptedModel(newCallsTurn("pay")), Logger: discardLogger, Tools: []*wield.Tool{newSimpleTool("pay", func(context.Context) (_ string, err error) {
		cancel()
		err, errs = errs[0], errs[1:]
		return "", err
	}, wield.Idempotent())}}
	result, _ := agent.Run(ctx, helloMessage)
	result, _ = result.Conversation().Resume(t.Context())
	assertOutcomes(t, result, wield.Unknown)

	agent.Model, agent.Hooks = newScriptedModel(newCallsTurn("pay")), []wield.Hook{callTwiceHook}
	assertOutcomes(t, runToAnswer(t, agent), wield.Unknown)
}

// A stored run would wait for an approval, long after its caller was told that it had ended.
func TestAgentAsToolIsNotStored(t *testing.T) {
	inner := wield.Agent{Model: newScriptedModel(newCallsTurn("pay")), Tools: []*wield.Tool{new(recorder).newTool("pay", wield.Approve())}, Store: new(wield.MemoryStore)}
	inner.Hooks = []wield.Hook{{Run: func(ctx context.Context, id string, next func(context.Context) (*wield.Result, error)) (*wield.Result, error) {
		assertEqual(t, "stored as", id, "")
		return next(ctx)
	}}}
	_, err := wield.Must(inner.Tool("clerk", "Pays.")).Invoke(t.Context(), []byte(`{"task":"pay"}`))
	testutil.AssertContains(t, fmt.Sprint(err), "approval")
}

// A failingStore fails its nth call, before or after performing it.
type failingStore struct {
	wield.MemoryStore
	callsUntilFailure int
	failAfterAppend   bool
}

func (s *failingStore) shouldFail() bool { s.callsUntilFailure--; return s.callsUntilFailure == -1 }

func (s *failingStore) Load(ctx context.Context, id string, from int) ([][]byte, error) {
	if s.shouldFail() {
		return nil, errors.New("down")
	}
	return s.MemoryStore.Load(ctx, id, from)
}

func (s *failingStore) Append(ctx context.Context, id string, n int, record []byte, status wield.Status) error {
	if !s.shouldFail() {
		return s.MemoryStore.Append(ctx, id, n, record, status)
	}
	if s.failAfterAppend {
		_ = s.MemoryStore.Append(ctx, id, n, record, status)
	}
	return errors.New("down")
}

func TestStoreFailsAtAnyCall(t *testing.T) {
	for n := range 2 * 16 {
		synctest.Test(t, func(t *testing.T) {
			var paid, read recorder
			model := wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
				if len(req.Messages) == 1 {
					return newCallsTurn("get", "get", "pay", "get")
				}
				return wieldtest.Say("done")
			}))
			conversation := wield.Agent{
				Model: model, Tools: []*wield.Tool{read.newTool("get", wield.ReadOnly()), paid.newTool("pay", wield.Approve())},
				Store: &failingStore{callsUntilFailure: n / 2, failAfterAppend: n%2 == 1}, Logger: discardLogger,
			}.Conversation("c")
			_, result, err := collectEvents(t, conversation.Stream(t.Context(), helloMessage))
			for try := 0; err != nil && try < 5; try++ {
				assertValidHistory(t, result)
				switch {
				case errors.Is(err, wield.ErrNotFound):
					result, err = conversation.Run(t.Context(), helloMessage)
				case errors.Is(err, wield.ErrPaused):
					_, result, err = collectEvents(t, conversation.ResumeStream(t.Context(), wield.Allow(result.Pending[0].ID)))
				default:
					result, err = conversation.Resume(t.Context())
				}
			}
			assertEqual(t, "error", err, nil)
			if got := fmt.Sprint(collectResults(result.Messages)[2].Outcome, "/", paid.String()); got != "/pay" && got != "unknown/pay" && got != "unknown/" {
				t.Errorf("case %d: the outcome and the payments are %s", n, got)
			}
		})
	}
}

// The approver must still be able to read the other arguments.
func TestShortSecretPreservesOtherArguments(t *testing.T) {
	type args struct {
		Cents int    `json:"cents"`
		Code  int    `json:"code"`
		Note  string `json:"note"`
	}
	sent := `{"cents":1230,"code":123,"note":"is 123"}`
	tool := wield.Must(wield.Declare[args]("pay", "", wield.Secret("code")))
	assertEqual(t, "shown", tool.Redact([]byte(sent), sent), `{"cents":1230,"code":"[secret]","note":"is [secret]"}`)
}

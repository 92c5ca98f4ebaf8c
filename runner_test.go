package wield_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

// newSleepingTool returns a tool that sleeps for d, ignores its context, and records its start time.
func (j *recorder) newSleepingTool(name string, d time.Duration, opts ...wield.Option) *wield.Tool {
	start := time.Now()
	return newSimpleTool(name, func(context.Context) (string, error) {
		j.addEntry(fmt.Sprint(name, "@", time.Since(start)))
		time.Sleep(d)
		return name, nil
	}, opts...)
}

// newPacedModel returns a model whose first turn yields each event one second after the previous one.
func newPacedModel(events ...wield.Event) wield.Model {
	return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		if len(req.Messages) > 1 {
			return newScriptedModel().Generate(ctx, req)
		}
		return func(yield func(wield.Event, error) bool) {
			for _, e := range events {
				time.Sleep(time.Second)
				if !yield(e, nil) {
					return
				}
			}
		}
	})
}

func newCall(name string) wield.ToolCall {
	return wield.ToolCall{ID: name, Name: name, Args: []byte(`{}`)}
}

func newReply(parts ...wield.Part) *wield.Reply {
	return &wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, parts...), Finish: wield.FinishToolCalls}
}

func TestResultsFollowCallOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		start := time.Now()
		result := runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("r3", "r1", "w", "w", "r1")), Tools: []*wield.Tool{
			executed.newSleepingTool("r3", 3*time.Second, wield.ReadOnly()), executed.newSleepingTool("r1", time.Second, wield.ReadOnly()), executed.newSleepingTool("w", time.Second),
		}})
		testutil.AssertContains(t, executed.String(), "r3@0s", "r1@0s", " w@3s w@4s r1@5s")
		assertEqual(t, "time", time.Since(start), 6*time.Second)
		assertEqual(t, "order", fmt.Sprint(collectResults(result.Messages)), "[r3 r1 w w r1]")
	})
}

func TestMaxParallel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		tools := []*wield.Tool{executed.newSleepingTool("r", time.Second, wield.ReadOnly(), wield.Timeout(1500*time.Millisecond))}
		result := runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("r", "r", "r", "r", "r")), Tools: tools, MaxParallel: 2})
		assertEqual(t, "starts", executed.String(), "r@0s r@0s r@1s r@1s r@2s")
		assertEqual(t, "waiting is not part of the timeout", fmt.Sprint(collectResults(result.Messages)), "[r r r r r]")
	})
}

func TestSpeculativeCalls(t *testing.T) {
	a, b, w, approvalCall := newCall("a"), newCall("b"), newCall("w"), newCall("asks")
	late := wield.ToolCall{Name: "a", Args: []byte(`{}`)}
	broken := wield.ToolCall{ID: "a", Name: "a", Args: []byte(`{}{"x":1}`)}
	for name, test := range map[string]struct {
		events            []wield.Event
		executed, results string
	}{
		"read-only calls start early":  {[]wield.Event{a, b, newReply(a, b)}, "a@1s b@2s", "[a b]"},
		"not after a side effect":      {[]wield.Event{a, w, b, newReply(a, w, b)}, "a@1s w@4s b@5s", "[a w b]"},
		"not if it needs approval":     {[]wield.Event{approvalCall, a, newReply(approvalCall, a)}, "a@2s asks@3s", "[asks a]"},
		"a retry cancels it":           {[]wield.Event{a, wield.Retry{}, b, newReply(b)}, "a@1s b@3s", "[b]"},
		"a changed id keeps it":        {[]wield.Event{late, newReply(a)}, "a@1s", "[a]"},
		"changed arguments cancel it":  {[]wield.Event{a, newReply(broken)}, "a@1s", "[This call was not run"},
		"an unhinted write cancels it": {[]wield.Event{b, a, newReply(w, a)}, "b@1s a@2s w@3s a@4s", "[w a]"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var executed recorder
				const d = time.Second
				agent := wield.Agent{
					Model: newPacedModel(test.events...),
					Tools: []*wield.Tool{
						executed.newSleepingTool("a", d, wield.ReadOnly()), executed.newSleepingTool("b", d, wield.ReadOnly()), executed.newSleepingTool("w", d),
						executed.newSleepingTool("asks", d, wield.ReadOnly(), wield.Approve()),
					},
					Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) { return wield.Allow(call.ID), nil },
				}
				_, result, err := collectEvents(t, agent.Stream(t.Context(), helloMessage))
				assertEqual(t, "error", err, nil)
				assertValidHistory(t, result)
				assertEqual(t, "starts", executed.String(), test.executed)
				testutil.AssertContains(t, fmt.Sprint(collectResults(result.Messages)), test.results)
			})
		})
	}
}

func TestStreamOrder(t *testing.T) {
	tool := newSimpleTool("a", func(ctx context.Context) (string, error) {
		wield.Report(ctx, wield.Progress{Text: "half"})
		return "", nil
	})
	agent := wield.Agent{Model: newScriptedModel(wieldtest.Say("Look.").Call("a", `{}`).Call("nope", `{}`)), Tools: []*wield.Tool{tool}}
	events, _, _ := collectEvents(t, agent.Stream(t.Context(), helloMessage))
	var kinds []string
	for _, e := range events {
		kinds = append(kinds, fmt.Sprintf("%T", e))
	}
	assertEqual(t, "events", strings.ReplaceAll(strings.Join(kinds, " "), "wield.", ""),
		"TextDelta ToolCall ToolCall *Reply Progress ToolResult ToolResult TextDelta *Reply")
	assertEqual(t, "progress", events[4].(wield.Progress), wield.Progress{ID: events[1].(wield.ToolCall).ID, Name: "a", Text: "half"})
}

func TestLoopTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		result := runToAnswer(t, wield.Agent{
			Model:       newScriptedModel(newCallsTurn("slow_read", "hangs", "w"), newCallsTurn("hangs"), newCallsTurn("wait"), newCallsTurn("w")),
			ToolTimeout: time.Second,
			Tools: []*wield.Tool{
				executed.newSleepingTool("slow_read", 5*time.Second, wield.ReadOnly()), executed.newSleepingTool("hangs", 10*time.Second), executed.newSleepingTool("w", 0),
				executed.newSleepingTool("wait", 20*time.Second, wield.ReadOnly(), wield.Timeout(time.Minute)),
			},
		})
		got := assertOutcomes(t, result, wield.Failed, wield.Unknown, wield.NotRun, wield.NotRun, wield.Succeeded, wield.Succeeded)
		testutil.AssertContains(t, got[1].Text, "timed out", "outcome is unknown")
		testutil.AssertContains(t, got[2].Text, "still running")
		testutil.AssertContains(t, got[3].Text, "may have taken effect")
		assertEqual(t, "starts", executed.String(), "slow_read@0s hangs@1s wait@3.2s w@23.2s")
	})
}

func TestAbandonedCallBlocksAfterResume(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		agent := wield.Agent{
			Model: newScriptedModel(newCallsTurn("hangs"), newCallsTurn("w")), Store: new(wield.MemoryStore), Logger: discardLogger, ToolTimeout: time.Second,
			Tools: []*wield.Tool{executed.newSleepingTool("hangs", time.Minute), executed.newSleepingTool("w", 0, wield.Approve())},
		}
		paused, _ := agent.Conversation("c").Run(t.Context(), helloMessage)
		result, _ := agent.Conversation("c").Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
		assertOutcomes(t, result, wield.Unknown, wield.NotRun)
		time.Sleep(time.Minute)
	})
}

func TestCancellation(t *testing.T) {
	for name, test := range map[string]struct {
		after    func(ctx context.Context) error
		expected wield.Outcome
	}{
		"the tool returns the error": {func(ctx context.Context) error { return ctx.Err() }, wield.Unknown},
		"the tool ignores it":        {func(context.Context) error { time.Sleep(time.Hour); return nil }, wield.Unknown},
		"the tool succeeds":          {func(context.Context) error { time.Sleep(time.Millisecond); return nil }, wield.Succeeded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var executed recorder
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				agent := wield.Agent{Model: newScriptedModel(newCallsTurn("a", "b", "a")), Logger: discardLogger, Tools: []*wield.Tool{
					executed.newTool("a"), newSimpleTool("b", func(ctx context.Context) (string, error) {
						executed.addEntry("b")
						cancel()
						return "", test.after(ctx)
					}),
				}}
				events, result, err := collectEvents(t, agent.Stream(ctx, helloMessage))
				assertEqual(t, "is Canceled", errors.Is(err, context.Canceled), true)
				assertValidHistory(t, result)
				assertOutcomes(t, result, wield.Succeeded, test.expected, wield.NotRun)
				assertEqual(t, "last event", getLast(events).(wield.ToolResult).Outcome, wield.NotRun)

				time.Sleep(time.Hour)
				result, err = result.Conversation().Resume(t.Context())
				assertEqual(t, "resumed", err, nil)
				assertOutcomes(t, result, wield.Succeeded, test.expected, wield.Succeeded)
				assertEqual(t, "ran", executed.String(), "a b a")
			})
		})
	}
}

// The synctest bubble fails the test if any goroutine is left blocked.
func TestConsumerStopsStream(t *testing.T) {
	for stopAt := range 6 {
		synctest.Test(t, func(t *testing.T) {
			var executed recorder
			blocks := newSimpleTool("blocks", func(ctx context.Context) (string, error) {
				wield.Report(ctx, wield.Progress{})
				<-ctx.Done()
				return "", ctx.Err()
			}, wield.ReadOnly())
			agent := wield.Agent{Model: newScriptedModel(wieldtest.Say("a b").Call("blocks", `{}`).Call("w", `{}`)), Tools: []*wield.Tool{blocks, executed.newTool("w")}}
			start, n := time.Now(), 0
			for _, err := range agent.Stream(t.Context(), helloMessage) {
				if n++; n > stopAt || err != nil {
					break
				}
			}
			assertEqual(t, "time", time.Since(start), 0)
			assertEqual(t, "ran", executed.String(), "")
		})
	}
}

func TestBindingIsolatesConversations(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var executed recorder
		llm := wield.Agent{
			Model:       wieldtest.Script(wieldtest.Parts(newCall("hangs")), newCallsTurn("w"), newCallsTurn("w")),
			Tools:       []*wield.Tool{executed.newSleepingTool("hangs", time.Minute), executed.newTool("w")},
			ToolTimeout: time.Second, Logger: discardLogger,
		}.Bind()
		turn := func(history ...wield.Message) ([]wield.Message, wield.Outcome) {
			reply, err := llm.Invoke(t.Context(), history...)
			assertEqual(t, "error", err, nil)
			answer, _ := llm.Call(t.Context(), reply.ToolCalls()[0])
			return append(history, reply.Message, answer), answer.ToolResults()[0].Outcome
		}
		history, outcome := turn(helloMessage)
		assertEqual(t, "the hung call", outcome, wield.Unknown)
		_, outcome = turn(history...)
		assertEqual(t, "the same conversation", outcome, wield.NotRun)
		_, outcome = turn(helloMessage)
		assertEqual(t, "another conversation", outcome, wield.Succeeded)
		time.Sleep(time.Minute)
	})
}

func TestBindingCall(t *testing.T) {
	var executed recorder
	llm := wield.BindTools(newScriptedModel(), executed.newRefundTool(wield.Approve()))
	call := wield.ToolCall{ID: "1", Name: "refund", Args: []byte(`{"cents":"1"}`)}
	answer, err := llm.Call(t.Context(), call, wield.Allow("2"))
	assertEqual(t, "is ErrPaused", errors.Is(err, wield.ErrPaused), true)
	testutil.AssertContains(t, string(answer.ToolResults()[0].Args), `"cents":1`, "EUR")
	answer, _ = llm.Call(t.Context(), call, wield.Deny("1", "too much"))
	testutil.AssertContains(t, answer.Text(), "too much")
	_, err = llm.Call(t.Context(), call, wield.Edit("1", []byte(`{}`)))
	testutil.AssertContains(t, fmt.Sprint(err), "cents")
	assertEqual(t, "ran", executed.String(), "")
	answer, err = llm.Call(t.Context(), call, wield.Allow("1"))
	assertEqual(t, "error", err, nil)
	assertEqual(t, "answer", answer.Text(), "refunded")

	_, err = llm.Invoke(t.Context(), helloMessage, wield.NewMessage(wield.RoleAssistant, call))
	testutil.AssertContains(t, fmt.Sprint(err), "has no result")
	_, err = llm.Invoke(t.Context(), helloMessage, answer)
	testutil.AssertContains(t, fmt.Sprint(err), "message 2")
}

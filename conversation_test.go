package wield_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

// runUntilPaused runs the conversation "c" of a new store until it pauses.
func runUntilPaused(t *testing.T, turn wieldtest.Turn, tools ...*wield.Tool) (wield.Agent, *wield.Result) {
	t.Helper()
	agent := wield.Agent{Model: newScriptedModel(turn), Tools: tools, Store: new(wield.MemoryStore), Logger: discardLogger}
	result, err := agent.Conversation("c").Run(t.Context(), helloMessage)
	if !errors.Is(err, wield.ErrPaused) {
		t.Fatalf("got %v, expected ErrPaused", err)
	}
	assertValidHistory(t, result)
	return agent, result
}

var refundOneTurn = wieldtest.Call("refund", `{"cents":"1"}`)

func TestLoopApprovalArgs(t *testing.T) {
	var executed, approverCalls recorder
	result := runToAnswer(t, wield.Agent{
		Model: newScriptedModel(refundOneTurn.Call("refund", `{"cents":"x"}`).Call("refund", "{'cents': 5}")),
		Tools: []*wield.Tool{executed.newRefundTool(wield.ApproveIf(func(_ context.Context, in amount) bool { return in.Cents > 2 }))},
		Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) {
			var in amount
			err := json.Unmarshal(call.Args, &in)
			approverCalls.addEntry(fmt.Sprint(in))
			clear(call.Args) // The approver has its own copy.
			return wield.Allow(call.ID), err
		},
	})
	assertOutcomes(t, result, wield.Succeeded, wield.NotRun, wield.Succeeded)
	assertEqual(t, "asked", approverCalls.String(), "{5 EUR}")
	assertEqual(t, "ran", executed.String(), "$EUR $$$$$EUR")
}

func TestApprovalRulesFailClosed(t *testing.T) {
	var executed recorder
	runUntilPaused(t, refundOneTurn, executed.newRefundTool(wield.ApproveIf(func(context.Context, amount) bool { panic("rule") })))
	runUntilPaused(t, refundOneTurn, executed.newRefundTool(wield.ApproveIf(func(context.Context, struct{ Cents []int }) bool { return false })))
	runUntilPaused(t, refundOneTurn, executed.newRefundTool(wield.Approve()).With(wield.ApproveIf(func(context.Context, amount) bool { return false })))
	assertEqual(t, "ran", executed.String(), "")

	_, err := wield.Declare[amount]("refund", "", wield.ApproveIf(func(_ context.Context, in struct{ AmountCents int }) bool { return in.AmountCents > 5 }))
	testutil.AssertContains(t, fmt.Sprint(err), "AmountCents", "no parameter fills", "/cents")

	type order struct {
		Lines  []amount `json:"lines"`
		Parent *order   `json:"parent"`
	}
	_, err = wield.Declare[order]("refund", "", wield.ApproveIf(func(context.Context, amount) bool { return false }))
	testutil.AssertContains(t, fmt.Sprint(err), "Cents", "/lines/cents")
	_, err = wield.Declare[order]("refund", "", wield.ApproveIf(func(context.Context, struct{ Lines []struct{ Cent int } }) bool { return false }))
	testutil.AssertContains(t, fmt.Sprint(err), "field Cent,")
	_, err = wield.Declare[order]("refund", "", wield.ApproveIf(func(context.Context, struct{ Parent struct{ Lines []*amount } }) bool { return false }))
	assertEqual(t, "a rule that fits", err, nil)
}

func TestLoopApprovalSiblingAndResume(t *testing.T) {
	var executed recorder
	agent, paused := runUntilPaused(t, newCallsTurn("a").Call("refund", `{"cents":1}`).Call("a", `{}`), executed.newTool("a"), executed.newRefundTool(wield.Approve()))
	assertOutcomes(t, paused, wield.Succeeded, wield.NotRun, wield.NotRun)

	loaded, err := agent.Conversation("c").Load(t.Context())
	assertEqual(t, "error", err, nil)
	assertEqual(t, "status", loaded.Status, wield.StatusPaused)
	events, result, err := collectEvents(t, agent.Conversation("c").ResumeStream(t.Context(), wield.Allow(loaded.Pending[0].ID)))
	assertEqual(t, "error", err, nil)
	assertEqual(t, "first event", events[0].(wield.ToolResult).Name, "refund")
	assertOutcomes(t, result, wield.Succeeded, wield.Succeeded, wield.Succeeded)
	assertEqual(t, "ran", executed.String(), "a $EUR a")
	assertEqual(t, "steps", result.Steps, 2)
}

func TestLoopApprovalByID(t *testing.T) {
	var executed recorder
	agent, paused := runUntilPaused(t, refundOneTurn.Call("refund", `{"cents":2}`).Call("refund", `{"cents":3}`), executed.newRefundTool(wield.Approve()))
	ids := []string{paused.Pending[0].ID, paused.Pending[1].ID, paused.Pending[2].ID}
	resume := func(decisions ...wield.Decision) (*wield.Result, error) {
		return agent.Conversation("c").Resume(t.Context(), decisions...)
	}

	for _, invalidDecisions := range [][]wield.Decision{{wield.Allow(ids[0]), wield.Allow("nope")}, {wield.Allow(ids[0]), wield.Deny(ids[0], "")}} {
		result, err := resume(invalidDecisions...)
		assertEqual(t, "is ErrNotWaiting", errors.Is(err, wield.ErrNotWaiting), true)
		assertEqual(t, "pending", len(result.Pending), 3)
	}
	_, err := resume(wield.Edit(ids[0], []byte(`{"cents":"many"}`)))
	testutil.AssertContains(t, fmt.Sprint(err), "cents")

	result, err := resume(wield.Edit(ids[2], []byte(`{"cents":4}`)), wield.Allow(ids[0]))
	assertEqual(t, "error", err, wield.ErrPaused)
	assertEqual(t, "pending", fmt.Sprint(len(result.Pending), result.Pending[0].ID), fmt.Sprint(1, ids[1]))
	assertEqual(t, "ran", executed.String(), "$EUR")

	result, err = resume(wield.Deny(ids[1], "over the limit"))
	assertEqual(t, "error", err, nil)
	got := assertOutcomes(t, result, wield.Succeeded, wield.NotRun, wield.Succeeded)
	testutil.AssertContains(t, got[1].Text, "denied", "over the limit")
	testutil.AssertContains(t, got[2].Text, "changed the arguments", `"cents":4`)
	assertEqual(t, "ran", executed.String(), "$EUR $$$$EUR")
}

func TestLoopApprovalNewMessage(t *testing.T) {
	var executed recorder
	agent, paused := runUntilPaused(t, refundOneTurn, executed.newRefundTool(wield.Approve()))
	result, err := agent.Conversation("c").Run(t.Context(), wield.User("never mind"))
	assertEqual(t, "error", err, nil)
	assertValidHistory(t, result)
	assertOutcomes(t, result, wield.NotRun)
	_, err = agent.Conversation("c").Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
	assertEqual(t, "is ErrNotWaiting", errors.Is(err, wield.ErrNotWaiting), true)
	assertEqual(t, "ran", executed.String(), "")
}

func TestLoopResumeTwice(t *testing.T) {
	var executed, successes recorder
	agent, paused := runUntilPaused(t, refundOneTurn, executed.newRefundTool(wield.Approve()))
	var wg sync.WaitGroup
	for range 50 {
		wg.Go(func() {
			_, err := agent.Conversation("c").Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
			if !errors.Is(err, wield.ErrBusy) && !errors.Is(err, wield.ErrNotWaiting) {
				successes.addEntry(fmt.Sprint(err))
			}
		})
	}
	wg.Wait()
	assertEqual(t, "winners", successes.String(), "<nil>")
	assertEqual(t, "ran", executed.String(), "$EUR")
}

func TestApprovalAcrossADeploy(t *testing.T) {
	var executed recorder
	agent, paused := runUntilPaused(t, refundOneTurn.Call("a", `{}`), executed.newRefundTool(wield.Approve()), executed.newTool("a", wield.ReadOnly()))
	type withFee struct {
		amount
		Fee int `json:"fee" default:"99"`
	}
	agent.Tools = []*wield.Tool{
		wield.Must(wield.NewTool("refund", "", func(context.Context, withFee) (string, error) { executed.addEntry("new"); return "", nil }, wield.Approve())),
		executed.newTool("a", wield.Approve()),
	}
	result, err := agent.Conversation("c").Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
	assertEqual(t, "other arguments than were shown", err, wield.ErrPaused)
	testutil.AssertContains(t, string(result.Pending[0].Args), "99")
	result, err = agent.Conversation("c").Resume(t.Context(), wield.Allow(result.Pending[0].ID))
	assertEqual(t, "a tool that now needs approval", err, wield.ErrPaused)
	assertEqual(t, "pending", result.Pending[0].Name, "a")
	assertEqual(t, "ran", executed.String(), "new")
}

// A crashingStore rejects every record from crashIndex on, as if its process had crashed there.
type crashingStore struct {
	wield.Store
	crashIndex int
}

var errCrashed = errors.New("crashed")

func (s crashingStore) Append(ctx context.Context, id string, n int, record []byte, status wield.Status) error {
	if n >= s.crashIndex {
		return errCrashed
	}
	return s.Store.Append(ctx, id, n, record, status)
}

func TestLoopCrashInTool(t *testing.T) {
	outcomes := map[string]bool{}
	for crashIndex := 1; crashIndex < 9; crashIndex++ {
		var executed, keys recorder
		store := new(wield.MemoryStore)
		agent := wield.Agent{
			Store: crashingStore{store, crashIndex}, Logger: discardLogger,
			Model: wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
				if len(req.Messages) > 1 {
					return wieldtest.Say("done")
				}
				return newCallsTurn("pay", "put", "get")
			})),
			Tools: []*wield.Tool{executed.newTool("pay"), executed.newTool("get", wield.ReadOnly()), newSimpleTool("put", func(ctx context.Context) (string, error) {
				keys.addEntry(wield.CallKey(ctx))
				return "", nil
			}, wield.Idempotent())},
		}
		result, err := agent.Conversation("c").Run(t.Context(), helloMessage)
		assertEqual(t, "crashed", errors.Is(err, errCrashed), crashIndex < 8)
		assertValidHistory(t, result)

		agent.Store = store
		result, err = agent.Conversation("c").Resume(t.Context())
		assertEqual(t, "error", err, nil)
		assertEqual(t, "answer", result.Text(), "done")
		assertEqual(t, "payments", strings.Count(executed.String(), "pay"), 1)
		attemptKeys := strings.Fields(keys.String())
		assertEqual(t, "the key is stable", attemptKeys[0], getLast(attemptKeys))
		got := collectResults(result.Messages)
		outcomes[fmt.Sprintf("%q %q %d", got[0].Outcome, got[1].Outcome, len(attemptKeys))] = true
	}
	assertEqual(t, "outcomes", fmt.Sprint(outcomes), `map["" "" 1:true "" "" 2:true "unknown" "" 1:true]`)
}

func TestCallKeysDiffer(t *testing.T) {
	keys := map[string]bool{}
	tool := newSimpleTool("a", func(ctx context.Context) (string, error) { keys[wield.CallKey(ctx)] = true; return "", nil })
	llm := wield.BindTools(nil, tool)
	for range 2 {
		runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("a", "a")), Tools: []*wield.Tool{tool}})
		_, err := llm.Call(t.Context(), newCall("a"))
		assertEqual(t, "error", err, nil)
	}
	assertEqual(t, "keys", len(keys), 6)
}

func TestConversationByID(t *testing.T) {
	store := new(wield.MemoryStore)
	agent := wield.Agent{Model: wieldtest.Always(wieldtest.Say("hi")), Store: store, System: "Be brief."}
	first, _ := agent.Run(t.Context(), helloMessage)
	cached := first.Conversation()
	_, _ = agent.Conversation(first.ID).Run(t.Context(), helloMessage)
	result, err := cached.Run(t.Context(), helloMessage)
	assertEqual(t, "error", err, nil)
	assertEqual(t, "messages, with another's run among them", len(result.Messages), 6)

	assertEqual(t, "delete", store.Delete(t.Context(), first.ID), nil)
	_, err = cached.Resume(t.Context())
	assertEqual(t, "is ErrNotFound", errors.Is(err, wield.ErrNotFound), true)
	_, _ = cached.Run(t.Context(), helloMessage)
	assertEqual(t, "delete", store.Delete(t.Context(), first.ID), nil)
	_, _ = agent.Conversation(first.ID).Run(t.Context(), wield.User("anew"))
	result, _ = cached.Run(t.Context(), helloMessage)
	assertEqual(t, "the history after deletion", fmt.Sprint(result.Messages), "[user: anew assistant: hi user: hello assistant: hi]")

	agent.Store = nil
	_, err = agent.Conversation("c").Run(t.Context(), helloMessage)
	testutil.AssertContains(t, fmt.Sprint(err), "no Store")
}

func TestRecordsStoreOnlyChanges(t *testing.T) {
	store := new(wield.MemoryStore)
	note := wield.Must(wield.NewTool("note", "", func(context.Context, struct{ Text string }) (string, error) { return "RESULT", nil }))
	turn := wieldtest.Call("note", `{"Text":"ARGUMENT"}`)
	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(turn, turn, turn), Tools: []*wield.Tool{note}, Store: store})
	records, _ := store.Load(t.Context(), result.ID, 0)
	all := fmt.Sprintf("%s", records)
	assertEqual(t, "counts", fmt.Sprint(strings.Count(all, "hello"), strings.Count(all, "ARGUMENT"), strings.Count(all, "RESULT")), "1 3 3")
}

func TestLockSpansLoadAndRun(t *testing.T) {
	agent := wield.Agent{Model: wieldtest.Always(wieldtest.Say("hi")), Store: new(wield.MemoryStore)}
	owner, other := agent.Conversation("c"), agent.Conversation("c")
	unlock, err := owner.Lock(t.Context())
	testutil.RequireNoError(t, err)
	_, err = owner.Run(t.Context(), helloMessage)
	assertEqual(t, "the owner's run", err, nil)
	_, err = other.Run(t.Context(), helloMessage)
	assertEqual(t, "another run is busy", errors.Is(err, wield.ErrBusy), true)

	unlock()
	defer testutil.Must(other.Lock(t.Context()))()
	unlock() // A second call must not release the other's lock.
	_, err = owner.Run(t.Context(), helloMessage)
	assertEqual(t, "the former owner is busy", errors.Is(err, wield.ErrBusy), true)
}

func TestOpenCallsAndSettledMessages(t *testing.T) {
	var executed recorder
	_, paused := runUntilPaused(t, newCallsTurn("a").Call("refund", `{"cents":1}`).Call("a", `{}`), executed.newTool("a"), executed.newRefundTool(wield.Approve()))
	var open []string
	for _, call := range paused.OpenCalls() {
		open = append(open, call.Name+" "+string(call.Status))
	}
	assertEqual(t, "open calls", fmt.Sprint(open), "[refund waiting a queued]")
	assertEqual(t, "settled results", fmt.Sprint(collectResults(paused.SettledMessages())), "[a done]")
	assertEqual(t, "results with placeholders", len(collectResults(paused.Messages)), 3)
}

package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/temporal"
	"github.com/wield/wield/wieldtest"
)

var (
	userMessage = wield.User("Go.")
	doneTurn    = wieldtest.Say("Done.")
)

// newCallingAgent returns an agent whose model calls each tool in one turn, and then answers.
func newCallingAgent(tools ...*wield.Tool) wield.Agent {
	var turn wieldtest.Turn
	for _, t := range tools {
		turn = turn.Call(t.Name(), `{}`)
	}
	return wield.Agent{Model: wieldtest.Script(turn, doneTurn), Tools: tools}
}

func assertResultTexts(t *testing.T, r *wield.Result, expected ...string) {
	t.Helper()
	if got := collectResults(r); !slices.EqualFunc(got, expected, func(r wield.ToolResult, w string) bool { return strings.HasPrefix(r.Text, w) }) {
		t.Errorf("got the results %q, expected %q", got, expected)
	}
}

func assertErrorIs(t *testing.T, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got the error %v, expected %v", err, expected)
	}
}

func TestCallerReachesPermitAndTools(t *testing.T) {
	t.Parallel()
	type key struct{}
	getCaller := func(ctx context.Context) string { s, _ := ctx.Value(key{}).(string); return s }
	withCaller := func(name string) context.Context { return context.WithValue(t.Context(), key{}, name) }
	whoami := func(ctx context.Context, _ toolArgs) (string, error) { return getCaller(ctx), nil }
	agent := newCallingAgent(newTool("first", whoami), newTool("secret", whoami), newTool("second", whoami, wield.Approve()))
	agent.Permit = func(ctx context.Context, t *wield.Tool) bool { return t.Name() != "secret" || getCaller(ctx) != "ada" }
	r := newRunner(t, agent)
	r.Caller = getCaller
	r.WithCaller = func(ctx context.Context, name string) (context.Context, error) {
		if name == "gone" {
			return nil, errors.New("no such user")
		}
		return context.WithValue(ctx, key{}, name), nil
	}
	c := startConversation(t, r)

	_, err := c.Run(withCaller("ada"), userMessage)
	assertErrorIs(t, err, wield.ErrPaused)
	if _, err = c.Resume(withCaller("gone"), wield.Allow("call_3")); err == nil || !strings.Contains(err.Error(), "no such user") {
		t.Fatalf("got %v, expected the error from WithCaller", err)
	}
	result, err := c.Resume(withCaller("bob"))
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "ada", "No tool named", "bob")
}

func TestPinnedTool(t *testing.T) {
	t.Parallel()
	queue := func(ctx context.Context, _ toolArgs) (string, error) { return activity.GetInfo(ctx).TaskQueue, nil }
	r := newRunner(t, newCallingAgent(newTool("here", queue), newTool("there", queue)))
	r.ToolQueues = map[string]string{"there": "gpu-" + r.Queue}
	pinned := r
	pinned.Agent.Model, pinned.Agent.Tools = nil, r.Agent.Tools[1:]
	startWorker(t, pinned, "gpu-"+r.Queue)
	result, err := startConversation(t, r).Run(t.Context(), userMessage)
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, r.Queue, "gpu-"+r.Queue)
}

func TestReadOnlyCallsAreConcurrent(t *testing.T) {
	t.Parallel()
	var barrier sync.WaitGroup
	barrier.Add(3)
	waitAtBarrier := func(context.Context, toolArgs) (string, error) { barrier.Done(); barrier.Wait(); return "met", nil }
	r := newRunner(t, newCallingAgent(newTool("a", waitAtBarrier, wield.ReadOnly()), newTool("b", waitAtBarrier, wield.ReadOnly()), newTool("c", waitAtBarrier, wield.ReadOnly())))
	startWorker(t, r, r.Queue) // The second worker has a separate cache.
	result, err := startConversation(t, r).Run(t.Context(), userMessage)
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "met", "met", "met")
}

// failOnce returns a hook that fails for the first record that contains text.
func failOnce(text string) func(string) error {
	var failed atomic.Bool
	return func(record string) error {
		if strings.Contains(record, text) && !failed.Swap(true) {
			return errors.New("the worker is lost")
		}
		return nil
	}
}

func TestRetryPolicy(t *testing.T) {
	t.Parallel()
	const unknown, result, start = "The call was interrupted. The outcome is unknown", `"text":"ran"`, `"stage":"started"`
	for name, c := range map[string]struct {
		opt   wield.Option
		store *spyStore
		runs  int
		text  string
	}{
		"side effect, result lost":       {wield.Option{}, &spyStore{beforeAppend: failOnce(result)}, 1, unknown},
		"side effect, lost after result": {wield.Option{}, &spyStore{afterAppend: failOnce(result)}, 1, "ran"},
		"side effect, lost before start": {wield.Option{}, &spyStore{beforeAppend: failOnce(start)}, 1, "ran"},
		"side effect, lost after start":  {wield.Option{}, &spyStore{afterAppend: failOnce(start)}, 0, unknown},
		"idempotent, result lost":        {wield.Idempotent(), &spyStore{beforeAppend: failOnce(result)}, 2, "ran"},
		"read-only, result lost":         {wield.ReadOnly(), &spyStore{beforeAppend: failOnce(result)}, 2, "ran"},
		"read-only, lost after result":   {wield.ReadOnly(), &spyStore{afterAppend: failOnce(result)}, 1, "ran"},
		"lost after the reply":           {wield.Option{}, &spyStore{afterAppend: failOnce(`"reply"`)}, 1, "ran"},
		"lost after the approval":        {wield.Approve(), &spyStore{afterAppend: failOnce(`"approved"`)}, 1, "ran"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys := make(chan string, 10)
			agent := newCallingAgent(newTool("t", func(ctx context.Context, _ toolArgs) (string, error) { keys <- wield.CallKey(ctx); return "ran", nil }, c.opt))
			agent.Store = c.store
			conv := startConversation(t, newRunner(t, agent))
			result, err := conv.Run(t.Context(), userMessage)
			if errors.Is(err, wield.ErrPaused) {
				result, err = conv.Resume(t.Context(), wield.Allow("call_1"))
			}
			testutil.RequireNoError(t, err)
			assertResultTexts(t, result, c.text)
			if len(keys) != c.runs {
				t.Fatalf("the tool ran %d times, expected %d", len(keys), c.runs)
			}
			if c.runs == 2 {
				if first, second := <-keys, <-keys; first != second {
					t.Errorf("the call's key changed from %s to %s", first, second)
				}
			}
		})
	}
}

func TestFailedStartStopsRun(t *testing.T) {
	t.Parallel()
	agent := newCallingAgent(newTool("t", newConstantFunc("ran")))
	agent.Store = &spyStore{beforeAppend: func(record string) error { return failOnce(`"stage":"started"`)(record) }}
	result, err := startConversation(t, newRunner(t, agent)).Run(t.Context(), userMessage)
	if result.Status != wield.StatusStopped || !strings.Contains(fmt.Sprint(err), "exhausted its attempts") {
		t.Errorf("got %s and %v, expected a run that has stopped", result.Status, err)
	}
}

func TestHeartbeatExtendsLease(t *testing.T) {
	t.Parallel()
	r := newRunner(t, newCallingAgent(newTool("t", func(ctx context.Context, _ toolArgs) (string, error) {
		time.Sleep(activity.GetInfo(ctx).HeartbeatTimeout * 3 / 2)
		return "ran", ctx.Err()
	})))
	r.Lease = 4 * time.Second
	result, err := startConversation(t, r).Run(t.Context(), userMessage)
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "ran")
}

func TestCancel(t *testing.T) {
	t.Parallel()
	started, reached := make(chan struct{}), make(chan struct{})
	c := startConversation(t, newRunner(t, newCallingAgent(newTool("t", func(ctx context.Context, _ toolArgs) (string, error) {
		close(started)
		<-ctx.Done()
		close(reached)
		return "", ctx.Err()
	}, wield.Approve(), wield.Timeout(time.Hour)))))
	testutil.RequireNoError(t, c.Cancel(t.Context()))

	_, err := c.Run(t.Context(), userMessage)
	assertErrorIs(t, err, wield.ErrPaused)
	testutil.RequireNoError(t, c.Cancel(t.Context()))
	_, err = c.Wait(t.Context())
	assertErrorIs(t, err, temporal.ErrCancelled)

	testutil.RequireNoError(t, c.Decide(t.Context(), wield.Allow("call_1")))
	<-started
	assertErrorIs(t, c.Start(t.Context(), userMessage), wield.ErrBusy)
	assertErrorIs(t, c.Decide(t.Context()), wield.ErrBusy)
	if s, err := c.Query(t.Context()); err != nil || !slices.Equal(s.Running, []temporal.Call{{ID: "call_1", Tool: "t"}}) {
		t.Errorf("got %+v and %v, expected the call that is running", s, err)
	}
	testutil.RequireNoError(t, c.Cancel(t.Context()))
	<-reached
	_, err = c.Wait(t.Context())
	assertErrorIs(t, err, temporal.ErrCancelled)

	result, err := c.Resume(t.Context())
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "The call was interrupted.")
}

// The update needs no Go client: this is what "temporal workflow update execute" sends.
func TestPlainUpdate(t *testing.T) {
	t.Parallel()
	r := newRunner(t, newCallingAgent(newTool("t", newConstantFunc("ran"), wield.Approve())))
	c := startConversation(t, r)
	_, err := c.Query(t.Context())
	assertErrorIs(t, err, wield.ErrNotFound)
	testutil.RequireNoError(t, c.Start(t.Context(), userMessage))
	var s temporal.Summary
	for s.Status != wield.StatusPaused {
		s, err = c.Query(t.Context())
		testutil.RequireNoError(t, err)
	}
	allow := func(id string) error {
		update, err := r.Client.UpdateWorkflow(t.Context(), client.UpdateWorkflowOptions{
			WorkflowID: c.WorkflowID(), UpdateName: "resume", WaitForStage: client.WorkflowUpdateStageCompleted,
			Args: []any{map[string]any{"decisions": []any{map[string]any{"id": id, "allow": true}}}},
		})
		testutil.RequireNoError(t, err)
		return update.Get(t.Context(), nil)
	}
	if err := allow("other"); !strings.Contains(fmt.Sprint(err), "no such call is waiting") {
		t.Errorf("a decision on another call: got %v", err)
	}
	testutil.RequireNoError(t, allow(s.Pending[0].ID))
	result, err := c.Wait(t.Context())
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "ran")
}

// unlockedStore is a store whose locks have all expired.
type unlockedStore struct{ wield.MemoryStore }

func (*unlockedStore) Lock(context.Context, string) (func(), error) { return func() {}, nil }

func TestFiftyResumes(t *testing.T) {
	t.Parallel()
	// The lock lets one update through at a time. Without it, Temporal takes 10 at once and stalls on many more.
	for store, callers := range map[wield.Store]int{new(wield.MemoryStore): 50, new(unlockedStore): 8} {
		var refunds, winners atomic.Int32
		agent := newCallingAgent(newTool("t", func(context.Context, toolArgs) (string, error) { return fmt.Sprint(refunds.Add(1)), nil }, wield.Approve()))
		agent.Store = store
		c := startConversation(t, newRunner(t, agent))
		_, err := c.Run(t.Context(), userMessage)
		assertErrorIs(t, err, wield.ErrPaused)
		var wg sync.WaitGroup
		for range callers {
			wg.Go(func() {
				if _, err := c.Resume(t.Context(), wield.Allow("call_1")); err == nil {
					winners.Add(1)
				} else if !errors.Is(err, wield.ErrBusy) && !errors.Is(err, wield.ErrNotWaiting) {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if refunds.Load() != 1 || winners.Load() != 1 {
			t.Errorf("%T: %d refunds ran and %d resumes succeeded, expected 1 and 1", store, refunds.Load(), winners.Load())
		}
	}
}

// Each request arrives while the workflow of the previous one is closing.
func TestConsecutiveRequests(t *testing.T) {
	t.Parallel()
	const rounds = 8
	turns := []wieldtest.Turn{wieldtest.Fail(errors.New("down")), doneTurn}
	c := startConversation(t, newRunner(t, wield.Agent{Model: wieldtest.Script(slices.Repeat(turns, rounds)...)}))
	for i := range rounds {
		if _, err := c.Run(t.Context(), userMessage); !strings.Contains(fmt.Sprint(err), "down") {
			t.Fatalf("round %d: got %v, expected the model's error", i, err)
		}
		_, err := c.Resume(t.Context())
		testutil.RequireNoError(t, err)
	}
}

func TestRunHookThatRetriesResumes(t *testing.T) {
	t.Parallel()
	result, err := startConversation(t, newRunner(t, wield.Agent{
		Model: wieldtest.Script(wieldtest.Fail(errors.New("down")), doneTurn),
		Hooks: []wield.Hook{{Run: func(ctx context.Context, _ string, next func(context.Context) (*wield.Result, error)) (*wield.Result, error) {
			if result, err := next(ctx); err == nil {
				return result, nil
			}
			return next(ctx)
		}}},
	})).Run(t.Context(), userMessage)
	if err != nil || len(result.Messages) != 2 {
		t.Errorf("got %v and %v, expected the message once and its answer", result.Messages, err)
	}
}

func TestTerminatedWorkflowIsResumed(t *testing.T) {
	t.Parallel()
	r := newRunner(t, newCallingAgent(newTool("t", newConstantFunc("ran"))))
	c := r.Conversation("c")
	testutil.RequireNoError(t, c.Start(t.Context(), userMessage)) // with no worker
	testutil.RequireNoError(t, r.Client.TerminateWorkflow(t.Context(), c.WorkflowID(), "", "by an operator"))
	if _, err := c.Wait(t.Context()); !strings.Contains(fmt.Sprint(err), "call Resume") {
		t.Fatalf("got %v, expected advice to resume", err)
	}
	result, err := startConversation(t, r).Resume(t.Context())
	testutil.RequireNoError(t, err)
	assertResultTexts(t, result, "ran")
}

func TestInvalidConfiguration(t *testing.T) {
	t.Parallel()
	valid := newRunner(t, newCallingAgent(newTool("t", newConstantFunc("ran"))))
	for expected, invalidate := range map[string]func(*temporal.Runner){
		"no Client":       func(r *temporal.Runner) { r.Client = nil },
		"no Queue":        func(r *temporal.Runner) { r.Queue = "" },
		"no Store":        func(r *temporal.Runner) { r.Agent.Store = nil },
		"set both":        func(r *temporal.Runner) { r.Caller = func(context.Context) string { return "" } },
		"Lease is 30ns":   func(r *temporal.Runner) { r.Lease = 30 },
		`is named "typo"`: func(r *temporal.Runner) { r.ToolQueues = map[string]string{"typo": "q"} },
	} {
		r := valid
		invalidate(&r)
		_, err := r.Worker(r.Queue, worker.Options{})
		result, runErr := r.Conversation("c").Run(t.Context(), userMessage)
		if !strings.Contains(fmt.Sprint(err), expected) || !strings.Contains(fmt.Sprint(runErr), expected) || result == nil {
			t.Errorf("got %v and %v, expected %q in both", err, runErr, expected)
		}
	}

	separate := valid
	separate.Agent.Store = new(wield.MemoryStore)
	startWorker(t, separate, separate.Queue)
	if _, err := valid.Conversation("c").Run(t.Context(), userMessage); !strings.Contains(fmt.Sprint(err), "do not share one store") {
		t.Errorf("a worker with a separate store: got %v", err)
	}
}

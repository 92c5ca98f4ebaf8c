package wield_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

// A faultInjector is a model and tools whose faults a seed determines.
type faultInjector struct {
	t                *testing.T
	rand             *rand.Rand // used by the model and the test, which never run concurrently
	serial           int
	activeWriteCount atomic.Int32

	mu        sync.Mutex
	runCounts map[int]int // executions of each call with side effects, by serial number
}

type faultArgs struct{ N, Millis, Fault int }

func chooseRandom[T any](r *rand.Rand, options ...T) T { return options[r.IntN(len(options))] }

func (c *faultInjector) newTool(name string, opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.NewTool(name, "", func(ctx context.Context, in faultArgs) (string, error) {
		if name != "read" {
			if c.activeWriteCount.Add(1) > 1 {
				c.t.Error("two side effects overlap")
			}
			defer c.activeWriteCount.Add(-1)
			c.mu.Lock()
			c.runCounts[in.N]++
			c.mu.Unlock()
		}
		wield.Report(ctx, wield.Progress{})
		done := ctx.Done()
		if in.Fault == 1 {
			done = nil
		}
		select {
		case <-time.After(time.Duration(in.Millis) * time.Millisecond):
		case <-done:
			return "", ctx.Err()
		}
		switch in.Fault {
		case 2:
			panic("injected fault")
		case 3:
			return "", errors.New("injected fault")
		}
		return "\xff", nil
	}, opts...))
}

func (c *faultInjector) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		if err := wieldtest.CheckHistory(req.Messages); err != nil {
			c.t.Errorf("a request cannot be sent: %v", err)
		}
		r := c.rand
		var parts []wield.Part
		for range r.IntN(5) {
			c.serial++
			args, _ := json.Marshal(faultArgs{c.serial, chooseRandom(r, 0, 10, 300, 3000), r.IntN(7)})
			call := wield.ToolCall{
				ID:   chooseRandom(r, "", "x", "y", fmt.Sprint("id", c.serial)),
				Name: chooseRandom(r, "read", "read", "write", "write", "approve", "nope"),
				Args: chooseRandom(r, args, args, args, args, args[:5], nil),
			}
			parts = append(parts, call)
			time.Sleep(50 * time.Millisecond)
			if req.Stream && !yield(call, nil) {
				return
			}
			if r.IntN(20) == 0 {
				if parts = nil; !yield(wield.Retry{}, nil) {
					return
				}
			}
		}
		switch n := r.IntN(12); {
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		case n == 0:
			yield(nil, &wield.ModelError{Kind: chooseRandom(r, wield.KindCutOff, wield.KindContextLength, wield.KindAuth)})
		case n > 1: // For 1, the events end without a reply.
			if parts == nil && n > 2 { // For 2, the reply is empty.
				parts = append(parts, wield.Text("done"))
			}
			yield(newReply(parts...), nil)
		}
	}
}

// For any replies, failures and cancellation times, the history is valid, no side
// effect runs twice or concurrently with another, the store agrees with the
// result, and no goroutine leaks, which would fail the synctest bubble.
func TestRandomRunsLeaveValidHistory(t *testing.T) {
	seen := map[any]int{}
	for seed := range uint64(1000) {
		synctest.Test(t, func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 1))
			c := &faultInjector{t: t, rand: r, runCounts: map[int]int{}}
			agent := wield.Agent{
				Model: c, Store: new(wield.MemoryStore), Logger: discardLogger, MaxSteps: 4, MaxCalls: 3, MaxParallel: 2, ToolTimeout: time.Second,
				Tools: []*wield.Tool{c.newTool("read", wield.ReadOnly()), c.newTool("write"), c.newTool("approve", wield.Approve())},
			}
			var decisions []wield.Decision
			for round := range 4 {
				conv := agent.Conversation("c")
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+r.IntN(6000))*time.Millisecond)
				var result *wield.Result
				switch n := r.IntN(4); {
				case round == 0 || n == 0:
					time.Sleep(time.Minute) // A new run does not wait for the tools of the previous one.
					cancel()
					ctx, cancel = context.WithTimeout(t.Context(), time.Duration(1+r.IntN(6000))*time.Millisecond)
					events, streamed, _ := collectEvents(t, conv.Stream(ctx, helloMessage))
					result = streamed
					checkEvents(t, events, result)
				case n == 1:
					for _, err := range conv.ResumeStream(ctx, decisions...) {
						if r.IntN(8) == 0 || err != nil {
							break
						}
					}
				default:
					result, _ = conv.Resume(ctx, decisions...)
				}
				cancel()

				stored, err := agent.Conversation("c").Load(t.Context())
				assertEqual(t, "load", err, nil)
				assertValidHistory(t, stored)
				if result != nil {
					assertEqual(t, "stored history", fmt.Sprint(stored.Status, stored.Messages), fmt.Sprint(result.Status, result.Messages))
				}
				decisions = nil
				for _, call := range stored.Pending {
					decisions = append(decisions, chooseRandom(r, wield.Allow(call.ID), wield.Deny(call.ID, "")))
				}
				seen[stored.Status]++
				for _, result := range collectResults(stored.Messages) {
					seen[result.Outcome]++
				}
			}
			time.Sleep(time.Minute) // Wait for the tools that ignore their context
			c.mu.Lock()
			defer c.mu.Unlock()
			for n, runs := range c.runCounts {
				assertEqual(t, fmt.Sprint("runs of call ", n), runs, 1)
			}
		})
		if t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
	for _, kind := range []any{wield.StatusDone, wield.StatusPaused, wield.StatusStopped, wield.Succeeded, wield.Failed, wield.NotRun, wield.Unknown} {
		if seen[kind] < 50 {
			t.Errorf("only %d cases of %q", seen[kind], kind)
		}
	}
}

// checkEvents checks that each call was followed by its result, in order, unless the run paused.
func checkEvents(t *testing.T, events []wield.Event, result *wield.Result) {
	t.Helper()
	var open []string
	for _, event := range events {
		switch e := event.(type) {
		case wield.ToolCall:
			open = append(open, e.ID)
		case wield.ToolResult:
			if len(open) == 0 || open[0] != e.ID {
				t.Fatalf("got the result of %q while %q are open", e.ID, open)
			}
			open = open[1:]
		}
	}
	assertEqual(t, "calls with no result event", len(open) > 0, result.Status == wield.StatusPaused)
}

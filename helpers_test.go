package wield_test

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

type (
	noArgs = struct{}
	amount struct {
		Cents    int    `json:"cents"`
		Currency string `json:"currency" default:"EUR" enum:"EUR|USD"`
	}
)

var (
	helloMessage  = wield.User("hello")
	discardLogger = slog.New(slog.DiscardHandler)
)

// A recorder records what tools did. It is also an io.Writer for logs.
type recorder struct {
	mu      sync.Mutex
	entries []string
}

func (j *recorder) addEntry(entry string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, entry)
}

func (j *recorder) Write(p []byte) (int, error) { j.addEntry(string(p)); return len(p), nil }

func (j *recorder) String() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return strings.Join(j.entries, " ")
}

func (j *recorder) newLogger() *slog.Logger { return slog.New(slog.NewTextHandler(j, nil)) }

// newTool returns a tool that only records its name.
func (j *recorder) newTool(name string, opts ...wield.Option) *wield.Tool {
	return newSimpleTool(name, func(context.Context) (string, error) { j.addEntry(name); return name + " done", nil }, opts...)
}

// newRefundTool returns a tool that records its arguments.
func (j *recorder) newRefundTool(opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.NewTool("refund", "", func(_ context.Context, in amount) (string, error) {
		j.addEntry(strings.Repeat("$", in.Cents) + in.Currency)
		return "refunded", nil
	}, opts...))
}

func newSimpleTool(name string, fn func(context.Context) (string, error), opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.NewTool(name, "", func(ctx context.Context, _ noArgs) (string, error) { return fn(ctx) }, opts...))
}

// newScriptedModel returns a model that returns turns and then answers "done".
func newScriptedModel(turns ...wieldtest.Turn) *wieldtest.Model {
	return wieldtest.Script(append(turns, wieldtest.Say("done"))...)
}

// newCallsTurn returns a turn that calls each named tool with no arguments.
func newCallsTurn(names ...string) wieldtest.Turn {
	var turn wieldtest.Turn
	for _, name := range names {
		turn = turn.Call(name, `{}`)
	}
	return turn
}

// runToAnswer runs the agent to its answer, and checks the history.
func runToAnswer(t *testing.T, agent wield.Agent) *wield.Result {
	t.Helper()
	if agent.Logger == nil {
		agent.Logger = discardLogger
	}
	result, err := agent.Run(t.Context(), helloMessage)
	if err != nil {
		t.Fatal(err)
	}
	assertValidHistory(t, result)
	return result
}

func assertValidHistory(t *testing.T, result *wield.Result) {
	t.Helper()
	if err := wieldtest.CheckHistory(result.Messages); err != nil {
		t.Fatalf("the history cannot be sent: %v\n%v", err, result.Messages)
	}
}

func collectResults(messages []wield.Message) []wield.ToolResult {
	var all []wield.ToolResult
	for _, m := range messages {
		all = append(all, m.ToolResults()...)
	}
	return all
}

func assertOutcomes(t *testing.T, result *wield.Result, expected ...wield.Outcome) []wield.ToolResult {
	t.Helper()
	all := collectResults(result.Messages)
	var got []wield.Outcome
	for _, r := range all {
		got = append(got, r.Outcome)
	}
	if !slices.Equal(got, expected) {
		t.Fatalf("outcomes are %q, expected %q\n%v", got, expected, result.Messages)
	}
	return all
}

func assertEqual[T comparable](t *testing.T, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Errorf("%s: got %v, expected %v", label, got, expected)
	}
}

// collectEvents returns the events of a stream, and separately the last, which must be the result.
func collectEvents(t *testing.T, stream iter.Seq2[wield.Event, error]) (events []wield.Event, result *wield.Result, err error) {
	t.Helper()
	for event, e := range stream {
		if result != nil || err != nil {
			t.Fatalf("%T follows the end of the stream", event)
		}
		if result, _ = event.(*wield.Result); result == nil {
			events = append(events, event)
		}
		err = e
	}
	if result == nil {
		t.Fatal("the stream gave no result")
	}
	return events, result, err
}

func getLast[T any](s []T) T { return s[len(s)-1] }

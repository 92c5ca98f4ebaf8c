package temporal_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/temporalproto"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testrecords"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/temporal"
	"github.com/wield/wield/wieldtest"
)

var recordPrefix = flag.String("record", "", "write workflows' histories, for TestReplay, to files that start with `prefix`")

func saveHistory(t *testing.T, name string, h *historypb.History) {
	if *recordPrefix != "" {
		data, err := temporalproto.CustomJSONMarshalOptions{}.Marshal(h)
		testutil.RequireNoError(t, err)
		testutil.RequireNoError(t, os.WriteFile(*recordPrefix+"-"+name+".json", data, 0o644))
	}
}

// The histories in testdata represent workflows that are running when a release is
// deployed. Add to them, and never record one again: use workflow.GetVersion.
func TestReplay(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.json")
	if len(files) == 0 {
		t.Fatal("testdata has no history")
	}
	for _, file := range files {
		replayer := worker.NewWorkflowReplayer()
		temporal.RegisterWorkflow(replayer)
		if err := replayer.ReplayWorkflowHistoryFromJSONFile(log.NewStructuredLogger(discardLogger), file); err != nil {
			t.Errorf("%s: %v", file, err)
		}
	}
}

// This run covers most paths of the workflow, so it is recorded too.
func TestHistoryHasNoPrivateText(t *testing.T) {
	t.Parallel()
	var (
		logged   logBuffer
		panicked atomic.Bool
	)
	failResult := failOnce(`"text":"hunter2 result"`)
	r := newRunner(t, wield.Agent{
		System: "hunter2 instructions",
		Logger: slog.New(slog.NewTextHandler(&logged, nil)),
		Model: wieldtest.Script(
			wieldtest.Fail(&wield.ModelError{Kind: wield.KindOverloaded, Message: "hunter2 vendor", Retryable: true}),
			wieldtest.Say("hunter2 reply").Call("read", `{}`).Call("read", `{"n":1}`).Call("read", `{"n":"hunter2"}`).Call("pay", `{}`),
			wieldtest.Call("pay", `{"n":2}`),
			wieldtest.Call("pay", `{"n":3}`),
		),
		Tools: []*wield.Tool{
			newTool("read", func(context.Context, toolArgs) (string, error) { return "", errors.New("hunter2 tool") }, wield.ReadOnly()),
			newTool("pay", newConstantFunc("hunter2 result"), wield.Approve()),
		},
		Approver: func(context.Context, wield.ToolCall) (wield.Decision, error) {
			if !panicked.Swap(true) {
				panic("hunter2 panic")
			}
			return wield.Decision{}, wield.ErrPaused
		},
		Store: &spyStore{beforeAppend: func(record string) error {
			if failResult(record) != nil {
				return errors.New("hunter2 store")
			}
			return nil
		}},
	})
	r.Queue = "support"
	c := startConversation(t, r)
	paused, err := c.Run(t.Context(), wield.User("hunter2 question"))
	assertErrorIs(t, err, wield.ErrPaused)
	_, err = c.Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
	assertErrorIs(t, err, wield.ErrPaused)
	_, err = c.Run(t.Context(), wield.User("hunter2 again"))
	assertErrorIs(t, err, wield.ErrPaused)
	testutil.RequireNoError(t, c.Cancel(t.Context()))

	h := getWorkflowHistory(t, r, c)
	data, err := h.Marshal()
	testutil.RequireNoError(t, err)
	if !bytes.Contains(data, []byte(`"tool":"pay"`)) || !bytes.Contains(data, []byte("in the worker's log")) {
		t.Fatal("payloads and failures cannot be read in the history, so this test cannot detect a leak")
	}
	if i := bytes.Index(data, []byte("hunter2")); i >= 0 {
		t.Errorf("the history holds %.40q", data[i:])
	}
	for _, expected := range []string{"hunter2 vendor", "hunter2 tool", "hunter2 panic", "hunter2 store", "wield: decision", "outcome=unknown"} {
		if !logged.containsText(expected) {
			t.Errorf("the log lacks %q", expected)
		}
	}
	saveHistory(t, "cancelled", h)
}

// A message, a result and the history each exceed Temporal's limits of 2 MB for a
// payload and 4 MB for a request, and the run continues as new on the way.
func TestLongRun(t *testing.T) {
	t.Parallel()
	const turns = 90
	file := wield.File{MediaType: "application/pdf", Data: bytes.Repeat([]byte{7}, 5<<20)}
	var sent, loaded atomic.Int64
	r := newRunner(t, wield.Agent{
		MaxSteps: turns + 1,
		Model: wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
			sent.Store(int64(len(req.Messages)))
			switch turn := len(req.Messages) / 2; turn {
			case 0:
				return wieldtest.Call("scan", `{}`)
			case turns - 1:
				return wieldtest.Call("sign", `{}`)
			case turns:
				return doneTurn
			default:
				return wieldtest.Call("page", fmt.Sprintf(`{"n":%d}`, turn))
			}
		})),
		Tools: []*wield.Tool{
			wield.Must(wield.NewTool("scan", "", func(context.Context, toolArgs) (wield.File, error) { return file, nil })),
			newTool("page", newConstantFunc(strings.Repeat("x", 50_000))),
			newTool("sign", newConstantFunc("signed"), wield.Approve()),
		},
		Store: &spyStore{onLoad: func(ctx context.Context, n int) {
			if activity.IsActivity(ctx) {
				loaded.Add(int64(n))
			}
		}},
	})
	c := startConversation(t, r)
	paused, err := c.Run(t.Context(), wield.User("Read this.", file))
	assertErrorIs(t, err, wield.ErrPaused)
	if n := loaded.Load(); n > turns {
		t.Errorf("the worker loaded %d records in %d turns; it should load only what another has saved", n, turns)
	}
	result, err := c.Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
	testutil.RequireNoError(t, err)
	if got := collectResults(result); len(got) != turns || !bytes.Equal(got[0].Files[0].Data, file.Data) || sent.Load() != 2*turns+1 {
		t.Errorf("got %d results and a last request of %d messages, expected %d, the whole file and %d", len(got), sent.Load(), turns, 2*turns+1)
	}
	h := getWorkflowHistory(t, r, c)
	if h.Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId() == "" {
		t.Error("the workflow did not continue as new")
	}
	if size := h.Size() / len(h.Events); size > 1000 {
		t.Errorf("the workflow's events have %d bytes each, so they grow with the conversation", size)
	}
	saveHistory(t, "continued", h)
}

// The first release wrote this conversation, in which only the error's text identifies the cancellation.
func TestCancellationOfFormatV1(t *testing.T) {
	t.Parallel()
	runner := newRunner(t, newCallingAgent(newTool("t", newConstantFunc("ran"), wield.Approve())))
	testrecords.Load(t, runner.Agent.Store, "c", "testdata/cancelled-v1.jsonl")
	_, err := runner.Conversation("c").Wait(t.Context())
	assertErrorIs(t, err, temporal.ErrCancelled)
}

package temporal_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/temporal"
)

var (
	server        = testserver.SharedServer{Start: testserver.StartTemporal}
	discardLogger = slog.New(slog.DiscardHandler)
)

func TestMain(m *testing.M) {
	exitCode := m.Run()
	server.Close()
	os.Exit(testutil.CheckGoroutineLeaks(exitCode))
}

// newRunner returns a runner with a unique queue and no worker.
func newRunner(t *testing.T, agent wield.Agent) temporal.Runner {
	t.Helper()
	c, err := client.Dial(client.Options{HostPort: server.GetServer(t).Addr, Logger: log.NewStructuredLogger(discardLogger), Identity: "test"})
	testutil.RequireNoError(t, err)
	t.Cleanup(c.Close)
	if agent.Store == nil {
		agent.Store = new(wield.MemoryStore)
	}
	if agent.Logger == nil {
		agent.Logger = discardLogger
	}
	return temporal.Runner{Agent: agent, Client: c, Queue: rand.Text()}
}

func startWorker(t *testing.T, r temporal.Runner, queue string) {
	t.Helper()
	w, err := r.Worker(queue, worker.Options{WorkerStopTimeout: time.Millisecond})
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, w.Start())
	t.Cleanup(w.Stop)
}

// startConversation starts a worker, and returns a conversation for it.
func startConversation(t *testing.T, r temporal.Runner) *temporal.Conversation {
	t.Helper()
	startWorker(t, r, r.Queue)
	return r.Conversation("c")
}

type toolArgs struct {
	N int `json:"n,omitempty"`
}

func newTool(name string, fn func(context.Context, toolArgs) (string, error), opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.NewTool(name, "", fn, opts...))
}

func newConstantFunc(text string) func(context.Context, toolArgs) (string, error) {
	return func(context.Context, toolArgs) (string, error) { return text, nil }
}

func collectResults(r *wield.Result) (all []wield.ToolResult) {
	for _, m := range r.Messages {
		all = append(all, m.ToolResults()...)
	}
	return all
}

// getWorkflowHistory returns the events of the conversation's latest workflow, once that has closed.
func getWorkflowHistory(t *testing.T, r temporal.Runner, c *temporal.Conversation) *historypb.History {
	t.Helper()
	h := new(historypb.History)
	for events := r.Client.GetWorkflowHistory(t.Context(), c.WorkflowID(), "", true, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		e, err := events.Next()
		testutil.RequireNoError(t, err)
		h.Events = append(h.Events, e)
	}
	return h
}

// A logBuffer is a log that a test can read while workers write to it.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) containsText(text string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return strings.Contains(b.text.String(), text)
}

// A spyStore reports each Load to a test, and lets it fail an Append.
type spyStore struct {
	wield.MemoryStore
	onLoad                    func(ctx context.Context, records int)
	beforeAppend, afterAppend func(record string) error
}

func (s *spyStore) Load(ctx context.Context, id string, from int) ([][]byte, error) {
	records, err := s.MemoryStore.Load(ctx, id, from)
	if s.onLoad != nil {
		s.onLoad(ctx, len(records))
	}
	return records, err
}

func (s *spyStore) Append(ctx context.Context, id string, n int, record []byte, status wield.Status) (err error) {
	if s.beforeAppend != nil {
		err = s.beforeAppend(string(record))
	}
	if err == nil {
		err = s.MemoryStore.Append(ctx, id, n, record, status)
	}
	if err == nil && s.afterAppend != nil {
		err = s.afterAppend(string(record))
	}
	return err
}

// Command stores measures a step on each back end, and prints a Markdown table.
//
// A step is a turn of the model and one call with side effects, which writes three
// records. The model and the tool return immediately, so the time is the back end's.
// The servers run on this machine. SQLite and PostgreSQL sync each commit to disk.
package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	_ "modernc.org/sqlite"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/temporal"
)

// A workload holds the sizes of the measurements.
type workload struct {
	earlyTurn, lateTurn int // the turns whose step times are compared
	conversationCount   int // the number of concurrent conversations
	stepCount           int // the number of steps in each concurrent conversation
}

func main() {
	only := flag.String("only", "", "measure only the back ends whose name starts with this")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runBenchmark(ctx, workload{earlyTurn: 50, lateTurn: 500, conversationCount: 16, stepCount: 25}, *only, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "stores:", err)
		os.Exit(1)
	}
}

func runBenchmark(ctx context.Context, w workload, only string, out io.Writer) error {
	fmt.Fprintf(out, "| back end | steps a second, 1 conversation | steps a second, %d at once | a step at turn %d | a step at turn %d |\n", w.conversationCount, w.earlyTurn, w.lateTurn)
	fmt.Fprintln(out, "|---|--:|--:|--:|--:|")
	for _, b := range backends {
		if !strings.HasPrefix(strings.ToLower(b.name), strings.ToLower(only)) {
			continue
		}
		row, err := measureBackend(ctx, b, w)
		if missing, ok := errors.AsType[testserver.MissingError](err); ok {
			row = "not measured: " + missing.Error() + " | | |"
		} else if err != nil {
			return fmt.Errorf("%s: %w", b.name, err)
		}
		fmt.Fprintf(out, "| %s | %s |\n", b.name, row)
	}
	fmt.Fprintf(out, "\nA step is a turn of the model and a call with side effects that returns 1 KB. A step at a turn is the median of the %d around it.\n", 2*windowRadius)
	return nil
}

// windowRadius is the number of steps on each side of a turn that are included in its median.
const windowRadius = 15

func measureBackend(ctx context.Context, b backend, w workload) (string, error) {
	var model timingModel
	var cleanup cleanupStack
	defer cleanup.runAll()
	tool := wield.Must(wield.NewTool("write", "", func(context.Context, struct{}) (string, error) { return toolResult, nil }))
	openConversation, err := b.setUp(ctx, wield.Agent{Model: &model, Tools: []*wield.Tool{tool}, MaxSteps: w.lateTurn + w.stepCount + windowRadius + 1}, &cleanup)
	if err != nil {
		return "", err
	}
	// measureRate returns the steps per second of concurrent conversations.
	measureRate := func(conversations, steps int) (float64, error) {
		model.resetTurns(steps)
		var wg sync.WaitGroup
		startTime, errs := time.Now(), make([]error, conversations)
		for i := range errs {
			wg.Go(func() { errs[i] = checkRun(ctx, openConversation(rand.Text()), steps) })
		}
		wg.Wait()
		return float64(conversations*steps) / time.Since(startTime).Seconds(), errors.Join(errs...)
	}

	if _, err := measureRate(w.conversationCount, 1); err != nil { // to open connections
		return "", err
	}
	concurrentRate, err := measureRate(w.conversationCount, w.stepCount)
	if err != nil {
		return "", err
	}
	sequentialRate, err := measureRate(1, w.lateTurn+windowRadius)
	if err != nil {
		return "", err
	}
	return fmt.Sprintf("%.1f | %.1f | %.3g ms | %.3g ms", sequentialRate, concurrentRate, model.getMedianStepMillis(w.earlyTurn), model.getMedianStepMillis(w.lateTurn)), nil
}

var toolResult = strings.Repeat("x", 1000)

// checkRun runs one conversation, and checks that it has steps successful calls.
func checkRun(ctx context.Context, run runFunc, steps int) error {
	result, err := run(ctx, wield.User("Go."))
	if err != nil {
		return err
	}
	succeededCount := 0
	for _, m := range result.Messages {
		if m.Text() == toolResult {
			succeededCount++
		}
	}
	if succeededCount != steps {
		return fmt.Errorf("%d of %d calls succeeded", succeededCount, steps)
	}
	return nil
}

// A timingModel calls the tool for a fixed number of turns, and records the start time of each.
type timingModel struct {
	mu         sync.Mutex
	turnStarts []time.Time
}

func (m *timingModel) resetTurns(steps int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turnStarts = make([]time.Time, steps+1)
}

func (m *timingModel) Generate(_ context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	m.mu.Lock()
	defer m.mu.Unlock()
	turn := len(req.Messages) / 2
	m.turnStarts[turn] = time.Now()
	var part wield.Part = wield.ToolCall{ID: fmt.Sprint("call_", turn), Name: "write", Args: []byte("{}")}
	if turn == len(m.turnStarts)-1 {
		part = wield.Text("Done.")
	}
	return func(yield func(wield.Event, error) bool) {
		yield(&wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, part)}, nil)
	}
}

func (m *timingModel) getMedianStepMillis(turn int) float64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	var times []time.Duration
	for i := max(turn-windowRadius, 0); i < turn+windowRadius; i++ {
		times = append(times, m.turnStarts[i+1].Sub(m.turnStarts[i]))
	}
	slices.Sort(times)
	return times[len(times)/2].Seconds() * 1000
}

// A runFunc is the Run method of one conversation.
type runFunc func(context.Context, ...wield.Message) (*wield.Result, error)

type backend struct {
	name         string
	openStore    func(context.Context, *cleanupStack) (wield.Store, error)
	usesTemporal bool
}

var backends = []backend{
	{"memory", func(context.Context, *cleanupStack) (wield.Store, error) { return new(wield.MemoryStore), nil }, false},
	{"SQLite", openSQLite, false},
	{"PostgreSQL", openPostgres, false},
	{"Temporal's development server, with PostgreSQL", openPostgres, true},
}

// A cleanupStack holds cleanup functions, which run in reverse order.
type cleanupStack []func()

func (c *cleanupStack) pushFunc(cleanUp func()) { *c = append(*c, cleanUp) }

func (c *cleanupStack) runAll() {
	for _, cleanUp := range slices.Backward(*c) {
		cleanUp()
	}
}

func (b backend) setUp(ctx context.Context, agent wield.Agent, c *cleanupStack) (openConversation func(id string) runFunc, err error) {
	if agent.Store, err = b.openStore(ctx, c); err != nil {
		return nil, err
	}
	if !b.usesTemporal {
		return func(id string) runFunc { return agent.Conversation(id).Run }, nil
	}
	server, err := testserver.StartTemporal()
	if err != nil {
		return nil, err
	}
	c.pushFunc(server.Close)
	conn, err := client.Dial(client.Options{HostPort: server.Addr, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	if err != nil {
		return nil, err
	}
	c.pushFunc(conn.Close)
	runner := temporal.Runner{Agent: agent, Client: conn, Queue: "bench"}
	w, err := runner.Worker(runner.Queue, worker.Options{})
	if err != nil {
		return nil, err
	}
	c.pushFunc(w.Stop)
	return func(id string) runFunc { return runner.Conversation(id).Run }, w.Start()
}

func openSQLite(ctx context.Context, c *cleanupStack) (wield.Store, error) {
	dir, err := os.MkdirTemp("", "wield-bench-")
	if err != nil {
		return nil, err
	}
	c.pushFunc(func() { os.RemoveAll(dir) })
	return openSQL(ctx, c, "sqlite", filepath.Join(dir, "agent.db"))
}

func openPostgres(ctx context.Context, c *cleanupStack) (wield.Store, error) {
	server, err := testserver.StartPostgres()
	if err != nil {
		return nil, err
	}
	c.pushFunc(server.Close)
	return openSQL(ctx, c, "pgx", server.URL("postgres"))
}

func openSQL(ctx context.Context, c *cleanupStack, driver, source string) (wield.Store, error) {
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, err
	}
	c.pushFunc(func() { db.Close() })
	db.SetMaxOpenConns(16)
	db.SetMaxIdleConns(16)
	return sqlstore.New(ctx, db, nil)
}

// Package crash_test kills workers and servers under load, on each back end.
package crash_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	_ "modernc.org/sqlite"

	"github.com/wield/wield"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/temporal"
	"github.com/wield/wield/wieldtest"
)

// If this environment variable holds a config in JSON, the test binary runs as a worker.
const workerConfigEnv = "CRASH_TEST_AS_WORKER"

type config struct {
	Driver, Source string
	Temporal       string // the server's address; empty if Temporal is not used
	PaymentURL     string
}

func TestMain(m *testing.M) {
	if data := os.Getenv(workerConfigEnv); data != "" {
		fmt.Fprintln(os.Stderr, "worker:", runWorker(data))
		os.Exit(1)
	}
	m.Run()
}

// latency delays the model and the payment API, so that kills occur during their requests.
const latency = 60 * time.Millisecond

type customerKey struct{}

func getCustomer(ctx context.Context) string { return ctx.Value(customerKey{}).(string) }

func withCustomer(ctx context.Context, name string) (context.Context, error) {
	return context.WithValue(ctx, customerKey{}, name), nil
}

// openAgent returns an agent that calls look_up twice and the tool that the user's message names, then answers.
func (c config) openAgent(ctx context.Context) (wield.Agent, io.Closer, error) {
	db, err := sql.Open(c.Driver, c.Source)
	if err != nil {
		return wield.Agent{}, nil, err
	}
	db.SetMaxIdleConns(16)
	store, err := sqlstore.New(ctx, db, &sqlstore.Options{Lease: 500 * time.Millisecond, Timeout: 2 * time.Minute})
	lookUp := func(context.Context, struct{}) (string, error) { return "found", nil }
	pay := func(ctx context.Context, _ struct{}) (string, error) {
		resp, err := http.PostForm(c.PaymentURL, url.Values{"customer": {getCustomer(ctx)}, "key": {wield.CallKey(ctx)}, "pid": {fmt.Sprint(os.Getpid())}})
		if err != nil {
			return "", fmt.Errorf("%w: %w", wield.ErrUnknownOutcome, err)
		}
		return "paid", resp.Body.Close()
	}
	return wield.Agent{
		Store: store,
		Tools: []*wield.Tool{
			wield.Must(wield.NewTool("look_up", "", lookUp, wield.ReadOnly())),
			wield.Must(wield.NewTool("refund", "", pay, wield.Approve())),
			wield.Must(wield.NewTool("idempotent_refund", "", pay, wield.Approve(), wield.Idempotent())),
		},
		Model: wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
			time.Sleep(latency)
			if len(req.Messages) == 1 {
				return wieldtest.Call("look_up", `{}`).Call("look_up", `{}`).Call(req.Messages[0].Text(), `{}`)
			}
			return wieldtest.Say(req.Messages[len(req.Messages)-1].Text())
		})),
	}, db, err
}

func (c config) newRunner(agent wield.Agent) (temporal.Runner, error) {
	conn, err := client.NewLazyClient(client.Options{HostPort: c.Temporal, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	return temporal.Runner{Agent: agent, Client: conn, Queue: "crash", Lease: 2 * time.Second, Caller: getCustomer, WithCaller: withCustomer}, err
}

// A logEntry is one line of a worker's output: an audit log entry, or its listening address.
type logEntry struct {
	Msg, Conversation, Tool, Outcome, Addr string
}

// runWorker serves as a Temporal worker or as a replica of a web service, until the process is killed.
func runWorker(configJSON string) error {
	var c config
	if err := json.Unmarshal([]byte(configJSON), &c); err != nil {
		return err
	}
	agent, _, err := c.openAgent(context.Background())
	if err != nil {
		return err
	}
	agent.Logger = slog.New(slog.NewJSONHandler(os.Stdout, nil))
	if c.Temporal != "" {
		runner, err := c.newRunner(agent)
		if err != nil {
			return err
		}
		w, err := runner.Worker(runner.Queue, worker.Options{StickyScheduleToStartTimeout: time.Second})
		if err != nil {
			return err
		}
		return w.Run(nil)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	agent.Logger.Info("listening", "addr", listener.Addr().String())
	return http.Serve(listener, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		// The client reads the outcome from the store, because this process may be killed before it responds.
		ctx, _ := withCustomer(r.Context(), r.FormValue("id"))
		conv := agent.Conversation(getCustomer(ctx))
		switch command, arg, _ := strings.Cut(r.FormValue("do"), " "); command {
		case "ask":
			_, _ = conv.Run(ctx, wield.User(arg))
		case "approve":
			_, _ = conv.Resume(ctx, wield.Allow(arg))
		default:
			_, _ = conv.Resume(ctx)
		}
	}))
}

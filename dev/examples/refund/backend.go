package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	_ "modernc.org/sqlite"

	"github.com/wield/wield"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/temporal"
)

const defaultDatabase = "refund.db"

// parseBackend splits the -backend flag into a data source name and an optional Temporal address.
func parseBackend(backend string) (database, temporalAddr string) {
	if u, err := url.Parse(backend); err == nil && u.Scheme == "temporal" {
		return cmp.Or(u.Query().Get("store"), defaultDatabase), u.Host
	}
	return backend, ""
}

func openStore(ctx context.Context, source string, lease time.Duration) (*sqlstore.Store, *sql.DB, error) {
	driver := "sqlite"
	if strings.Contains(source, "://") {
		driver = "pgx"
	}
	slog.DebugContext(ctx, "opening the store", "driver", driver)
	db, err := sql.Open(driver, source)
	if err != nil {
		return nil, nil, err
	}
	store, err := sqlstore.New(ctx, db, &sqlstore.Options{Lease: lease})
	if err != nil {
		db.Close()
		return nil, nil, err
	}
	return store, db, nil
}

// A conversation has the methods common to in-process and Temporal conversations.
type conversation interface {
	Run(context.Context, ...wield.Message) (*wield.Result, error)
	Resume(context.Context, ...wield.Decision) (*wield.Result, error)
}

// startTemporalWorker runs a worker in this process until stop is called, and returns
// the Temporal conversation named by id. A production service would run long-lived workers.
func startTemporalWorker(addr string, agent wield.Agent, id string, lease time.Duration) (_ conversation, stop func(), _ error) {
	logger := log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	temporalClient, err := client.Dial(client.Options{HostPort: addr, Logger: logger})
	if err != nil {
		return nil, nil, err
	}
	runner := temporal.Runner{
		Agent:  agent,
		Client: temporalClient,
		Queue:  "support",
		Caller: getCustomer,
		WithCaller: func(ctx context.Context, name string) (context.Context, error) {
			return withCustomer(ctx, name), nil
		},
	}
	runner.Lease = max(lease, time.Second)
	w, err := runner.Worker(runner.Queue, worker.Options{})
	if err == nil {
		err = w.Start()
	}
	if err != nil {
		temporalClient.Close()
		return nil, nil, err
	}
	return waitingConversation{runner.Conversation(id)}, func() { w.Stop(); temporalClient.Close() }, nil
}

// A waitingConversation waits for the active run when Resume is called without decisions.
// On Temporal, a run whose worker was killed stays active, and continues on the next worker.
type waitingConversation struct{ *temporal.Conversation }

func (c waitingConversation) Resume(ctx context.Context, decisions ...wield.Decision) (*wield.Result, error) {
	result, err := c.Conversation.Resume(ctx, decisions...)
	if len(decisions) == 0 && errors.Is(err, wield.ErrBusy) {
		return c.Wait(ctx)
	}
	return result, err
}

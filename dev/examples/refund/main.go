// Refund is a support agent that pays each refund at most once. Each command is a
// separate process, and may be killed at any point.
//
//	go run . ask ada "Please refund order A-2."
//	go run . pending
//	go run . approve ada call_2
//
// It needs no API key: without -model, it uses a scripted model. The flag
// -backend runs the same agent on PostgreSQL or Temporal.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/wieldtest"
)

const usage = `usage: refund [flags] COMMAND

  ask CUSTOMER TEXT          send a message to the agent, as ada or bob
  pending                    list the refunds that wait for approval
  approve CUSTOMER CALL      approve a pending call
  deny CUSTOMER CALL REASON  deny a pending call
  resume CUSTOMER            continue a run that was stopped or killed`

var (
	backend     = flag.String("backend", defaultDatabase, "where runs are stored: an SQLite file, postgres://USER@HOST/DB, or temporal://HOST:PORT[?store=FILE_OR_URL]")
	modelSpec   = flag.String("model", "", "the model, such as openai:gpt-6.1-terra (default a scripted model)")
	paymentsURL = flag.String("payments", "", "the `URL` of a payment API (default payments are only printed)")
	lease       = flag.Duration("lease", 15*time.Second, "how long a killed process keeps its conversation locked")
	verbose     = flag.Bool("v", false, "log each call, decision and result")
)

func main() {
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "%s\n\n", usage)
		flag.PrintDefaults()
	}
	flag.Parse()
	if *verbose {
		slog.SetLogLoggerLevel(slog.LevelDebug)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := runCommand(ctx, flag.Args(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runCommand(ctx context.Context, args []string, out io.Writer) (err error) {
	if len(args) == 0 || !isValidCommand(args) {
		return errors.New(usage)
	}
	var model wield.Model = wieldtest.Always(wieldtest.From(generateScriptedTurn))
	if *modelSpec != "" {
		if model, err = provider.Open(*modelSpec); err != nil {
			return err
		}
	}
	if closer, ok := model.(io.Closer); ok { // closing a local model stops its server
		defer closer.Close()
	}
	shop := &Shop{orders: sampleOrders, pay: newPrintingPayer(out)}
	if *paymentsURL != "" {
		shop.pay = newHTTPPayer(*paymentsURL)
	}
	database, temporalAddr := parseBackend(*backend)
	store, db, err := openStore(ctx, database, *lease)
	if err != nil {
		return err
	}
	defer db.Close()
	agent := newAgent(model, shop, store)
	if args[0] == "pending" {
		return listPending(ctx, agent, store, out)
	}

	// Each customer has one conversation, whose tools act for that customer regardless of the approver.
	id := args[1]
	ctx = withCustomer(ctx, id)
	var conv conversation = agent.Conversation(id)
	if temporalAddr != "" {
		var stop func()
		if conv, stop, err = startTemporalWorker(temporalAddr, agent, id, *lease); err != nil {
			return err
		}
		defer stop()
	}
	return continueConversation(ctx, conv, args[0], args[2:], out)
}

// isValidCommand reports whether args is a known command with the right number of arguments.
func isValidCommand(args []string) bool {
	switch args[0] {
	case "pending":
		return len(args) == 1
	case "resume":
		return len(args) == 2
	case "approve":
		return len(args) == 3
	case "ask", "deny":
		return len(args) >= 3
	}
	return false
}

func continueConversation(ctx context.Context, conv conversation, command string, args []string, out io.Writer) (err error) {
	var result *wield.Result
	switch command {
	case "ask":
		result, err = conv.Run(ctx, wield.User(strings.Join(args, " ")))
	case "approve":
		result, err = conv.Resume(ctx, wield.Allow(args[0]))
	case "deny":
		result, err = conv.Resume(ctx, wield.Deny(args[0], strings.Join(args[1:], " ")))
	case "resume":
		result, err = conv.Resume(ctx)
	}
	if errors.Is(err, wield.ErrPaused) {
		printPending(result, out)
		return nil
	}
	if err != nil {
		return err
	}
	fmt.Fprintln(out, result.Text())
	return nil
}

func listPending(ctx context.Context, agent wield.Agent, store *sqlstore.Store, out io.Writer) error {
	var after sqlstore.Entry
	for {
		page, err := store.List(ctx, wield.StatusPaused, after, 100)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, entry := range page {
			result, err := agent.Conversation(entry.ID).Load(ctx)
			if err != nil {
				return err
			}
			printPending(result, out)
		}
		after = page[len(page)-1]
	}
}

func printPending(result *wield.Result, out io.Writer) {
	for _, call := range result.Pending {
		fmt.Fprintf(out, "waiting for approval: %s %s %s %s\n", result.ID, call.ID, call.Name, call.Args)
	}
}

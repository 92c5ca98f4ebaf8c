package crash_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/temporal"
	"github.com/wield/wield/wieldtest"
)

func TestSQLite(t *testing.T) {
	runCrashTest(t, config{Driver: "sqlite", Source: filepath.Join(t.TempDir(), "agent.db")}, nil)
}

func TestPostgres(t *testing.T) {
	server := testserver.StartForTest(t, testserver.StartPostgres)
	runCrashTest(t, config{Driver: "pgx", Source: server.URL("postgres")}, server)
}

func TestTemporal(t *testing.T) {
	server := testserver.StartForTest(t, testserver.StartTemporal)
	runCrashTest(t, config{Driver: "pgx", Source: testserver.StartForTest(t, testserver.StartPostgres).URL("postgres"), Temporal: server.Addr}, server)
}

// runCrashTest requests and approves refunds on three workers, while one worker is killed
// every second and server is killed once. WIELD_TEST_FULL raises the run count to 300.
func runCrashTest(t *testing.T, c config, server *testserver.Server) {
	runCount := 40
	if os.Getenv("WIELD_TEST_FULL") != "" {
		runCount = 300
	} else if c.Temporal != "" {
		runCount = 16
	}
	const concurrency = 8
	effects := &observer{runs: map[string]*observation{}, killRequests: make(chan string, 2)}
	paymentServer := httptest.NewServer(effects)
	defer paymentServer.Close()
	c.PaymentURL = paymentServer.URL

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Duration(runCount)*3*time.Second)
	defer cancel()
	agent, db, err := c.openAgent(ctx)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	u := &user{agent: agent, workers: &workerPool{t: t, config: c, observer: effects}}
	if c.Temporal != "" {
		runner, err := c.newRunner(agent)
		if err != nil {
			t.Fatal(err)
		}
		defer runner.Client.Close()
		u.runner = &runner
	}

	halfway, stop, killCounts := make(chan struct{}), make(chan struct{}), make(chan int)
	go func() { killCounts <- u.workers.injectCrashes(server, halfway, stop) }()
	var (
		users     sync.WaitGroup
		semaphore = make(chan struct{}, concurrency)
		results   = make([]*wield.Result, runCount)
	)
	for i := range runCount {
		semaphore <- struct{}{}
		if i == runCount/2 {
			close(halfway)
		}
		users.Go(func() {
			defer func() { <-semaphore }()
			var err error
			toolName := []string{"refund", "refund", "refund", "idempotent_refund"}[i%4]
			results[i], err = u.completeRefund(ctx, fmt.Sprint("customer-", i), toolName)
			if err != nil {
				t.Errorf("run %d: %v", i, err)
			}
		})
	}
	users.Wait()
	close(stop)
	killCount := <-killCounts
	paymentServer.Close() // waits for the payment requests in progress

	outcomeCounts := map[string]int{}
	for _, r := range results {
		if r.Status != wield.StatusDone {
			continue
		}
		outcome, err := checkRunOutcome(r, effects.getObservation(r.ID), c.Temporal == "")
		outcomeCounts[outcome]++
		if err != nil {
			t.Errorf("%s: %v; the history is %v", r.ID, err, r.Messages)
		}
	}
	t.Logf("%d runs, %d kills, 1 restart, %d resumed by a client: %v", runCount, killCount, u.resumeCount.Load(), outcomeCounts)
	if outcomeCounts["unknown and paid"]+outcomeCounts["unknown and not paid"] == 0 {
		t.Error("no worker was killed during a refund")
	}
}

// checkRunOutcome compares the finished run r with its observed effects. logFollowsSave is false
// on Temporal, which logs a result before saving it, so that the log does not prove it was saved.
func checkRunOutcome(r *wield.Result, observed observation, logFollowsSave bool) (outcome string, _ error) {
	if err := wieldtest.CheckHistory(r.Messages); err != nil {
		return "", err
	}
	refund, paymentCount := r.Messages[len(r.Messages)-2].ToolResults()[0], len(observed.paymentKeys)
	switch {
	case observed.approvalCount > 1:
		return "", errors.New("the refund was approved twice")
	case refund.Name == "idempotent_refund" && refund.Outcome == wield.Succeeded && paymentCount > 1 && len(slices.Compact(observed.paymentKeys)) == 1:
		return "idempotent, sent again with the same key", nil
	case paymentCount > 1:
		return "", fmt.Errorf("the refund was paid %d times", paymentCount)
	case refund.Outcome == wield.Succeeded && paymentCount == 1:
		return "paid", nil
	case refund.Outcome != wield.Unknown || !strings.Contains(r.Text(), "outcome is unknown"):
		return "", fmt.Errorf("after %d payments the refund's outcome is %q", paymentCount, refund.Outcome)
	case observed.succeeded && logFollowsSave:
		return "", errors.New("a finished result was lost")
	}
	return []string{"unknown and not paid", "unknown and paid"}[paymentCount], nil
}

// A user requests and approves refunds, and retries after any error.
type user struct {
	agent       wield.Agent
	workers     *workerPool
	runner      *temporal.Runner // nil if the workers are replicas of a web service
	resumeCount atomic.Int32
}

func (u *user) completeRefund(ctx context.Context, id, tool string) (*wield.Result, error) {
	ctx, _ = withCustomer(ctx, id)
	for resumeSent := false; ; time.Sleep(20 * time.Millisecond) {
		before := u.workers.observer.getObservation(id)
		r, err := u.agent.Conversation(id).Load(ctx)
		switch {
		case errors.Is(err, wield.ErrNotFound):
			u.sendCommand(ctx, id, "ask", tool)
		case err != nil:
			return r, fmt.Errorf("the run did not finish: %w", err)
		case r.Status == wield.StatusDone:
			return r, nil
		case len(r.Pending) > 0 && (before.approvalCount > 0 || before.acknowledged || len(before.paymentKeys) > 0):
			return r, errors.New("the refund's approval was lost")
		case r.Status == wield.StatusPaused:
			u.sendCommand(ctx, id, "approve", r.Pending[0].ID)
		default:
			if u.runner != nil { // Temporal continues the run, unless Wait reports that it stopped
				if r, _ := u.runner.Conversation(id).Wait(ctx); r.Status == wield.StatusDone || r.Status == wield.StatusPaused {
					continue
				}
			}
			u.sendCommand(ctx, id, "resume", "")
			if !resumeSent {
				u.resumeCount.Add(1)
			}
			resumeSent = true
		}
	}
}

func (u *user) sendCommand(ctx context.Context, id, command, arg string) {
	if u.runner == nil {
		if addr := u.workers.getRandomAddress(); addr != "" {
			if resp, err := http.PostForm("http://"+addr, url.Values{"id": {id}, "do": {command + " " + arg}}); err == nil {
				resp.Body.Close()
			}
		}
		return
	}
	var err error
	switch conv := u.runner.Conversation(id); command {
	case "ask":
		err = conv.Start(ctx, wield.User(arg))
	case "approve":
		err = conv.Decide(ctx, wield.Allow(arg))
		u.workers.observer.updateObservation(id, func(s *observation) { s.acknowledged = s.acknowledged || err == nil })
	default:
		err = conv.Decide(ctx)
	}
	if err != nil {
		u.workers.t.Logf("%s: %s: %v", id, command, err)
	}
}

package main

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testserver"
	"github.com/wield/wield/internal/testutil"
)

// If this environment variable is set, the test binary runs the example's main.
const runAsExampleEnv = "REFUND_TEST_AS_EXAMPLE"

func TestMain(m *testing.M) {
	if os.Getenv(runAsExampleEnv) != "" {
		main()
		return
	}
	m.Run()
}

// A paymentServer is a payment API that records every request, without deduplication.
type paymentServer struct {
	mu        sync.Mutex
	payments  []Payment
	onPayment func() (accept bool)
}

func (s *paymentServer) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := Payment{Key: r.Header.Get("Idempotency-Key")}
	if json.NewDecoder(r.Body).Decode(&p) == nil && (s.onPayment == nil || s.onPayment()) {
		s.payments = append(s.payments, p)
	}
	s.onPayment = nil
}

func (s *paymentServer) getPayments() []Payment {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.payments
}

// A deployment is the example's configuration for one test, with its own back end and payment API.
type deployment struct {
	backend    string
	payments   *paymentServer
	httpServer *httptest.Server
	flags      []string
}

func newDeployment(t *testing.T, backend string) *deployment {
	d := &deployment{backend: cmp.Or(backend, filepath.Join(t.TempDir(), "refund.db")), payments: new(paymentServer)}
	d.httpServer = httptest.NewServer(d.payments)
	t.Cleanup(d.httpServer.Close)
	return d
}

func (d *deployment) newCommand(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Args[0], "-backend", d.backend, "-payments", d.httpServer.URL)
	cmd.Args = append(append(cmd.Args, d.flags...), args...)
	cmd.Env = append(os.Environ(), runAsExampleEnv+"=1", "GORACE=atexit_sleep_ms=0")
	return cmd
}

// startCommand starts cmd. If onPayment is not nil, it decides whether the next payment is accepted.
func (d *deployment) startCommand(t *testing.T, cmd *exec.Cmd, onPayment func() bool) {
	d.payments.mu.Lock()
	defer d.payments.mu.Unlock()
	d.payments.onPayment = onPayment
	testutil.RequireNoError(t, cmd.Start())
}

func (d *deployment) assertOutput(t *testing.T, expected string, args ...string) {
	t.Helper()
	if out, _ := d.newCommand(args...).CombinedOutput(); !strings.Contains(string(out), expected) {
		t.Fatalf("refund %s printed:\n%s\nexpected %q", strings.Join(args, " "), out, expected)
	}
}

func TestRefundOnEachBackend(t *testing.T) {
	for name, backend := range map[string]func(*testing.T) string{
		"SQLite":     func(*testing.T) string { return "" },
		"PostgreSQL": func(t *testing.T) string { return testserver.StartForTest(t, testserver.StartPostgres).URL("postgres") },
		"Temporal": func(t *testing.T) string {
			return "temporal://" + testserver.StartForTest(t, testserver.StartTemporal).Addr + "?store=" + url.QueryEscape(filepath.Join(t.TempDir(), "refund.db"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t, backend(t))
			d.assertOutput(t, `waiting for approval: ada call_2 refund {"order_id": "A-2", "cents": 42000}`, "ask", "ada", "Please refund order A-2.")
			d.assertOutput(t, "ada call_2", "pending")
			d.assertOutput(t, "[script, not a model] The refund has been paid.", "approve", "ada", "call_2")
			d.assertOutput(t, "no such call is waiting", "approve", "ada", "call_2")
			d.assertOutput(t, "The customer has no order A-1.", "ask", "bob", "Refund A-1.")
			if payments := d.payments.getPayments(); len(payments) != 1 || payments[0].Cents != 42000 || len(payments[0].Key) != 32 {
				t.Errorf("got the payments %v, expected one of 42000 cents with a key", payments)
			}

			d.flags = []string{"-lease", "2s"}
			cmd := d.newCommand("ask", "ada", "Refund A-1.")
			d.startCommand(t, cmd, func() bool { return cmd.Process.Kill() == nil })
			if cmd.Wait() == nil {
				t.Fatal("the process was not killed")
			}
			out := wield.ErrBusy.Error()
			for strings.Contains(out, wield.ErrBusy.Error()) {
				time.Sleep(200 * time.Millisecond)
				data, _ := d.newCommand("resume", "ada").CombinedOutput()
				out = string(data)
			}
			if payments := d.payments.getPayments(); !strings.Contains(out, "outcome is unknown") || len(payments) != 2 {
				t.Errorf("after a kill during a payment, resume printed %q, and the payments are %v", out, payments)
			}
		})
	}
}

func TestApprovalRule(t *testing.T) {
	d := newDeployment(t, "")
	d.assertOutput(t, "has been paid", "ask", "ada", "Refund a-1, please.")
	d.assertOutput(t, "waiting for approval", "ask", "bob", "Refund B-1.")
	d.assertOutput(t, "Reason: It is worn.", "deny", "bob", "call_2", "It", "is", "worn.")
	d.assertOutput(t, "bicycle", "ask", "bob", "What did I buy?")
	d.assertOutput(t, "usage:", "approve", "bob")
	if payments := d.payments.getPayments(); len(payments) != 1 || payments[0].Order != "A-1" {
		t.Errorf("got the payments %v, expected only A-1", payments)
	}
}

func TestModelFlag(t *testing.T) {
	var requestBody atomic.Value
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requestBody.Store(string(body))
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"choices": [{"message": {"role": "assistant", "content": "How can I help?"}, "finish_reason": "stop"}]}`)
	}))
	defer vendor.Close()
	t.Setenv("OPENAI_BASE_URL", vendor.URL)
	t.Setenv("OPENAI_API_KEY", "test")
	d := newDeployment(t, "")
	d.assertOutput(t, "How can I help?", "-model", "openai-chat:test", "ask", "ada", "Hello.")
	if body := requestBody.Load().(string); !strings.Contains(body, "the amount to pay back") || strings.Contains(body, `"ada"`) {
		t.Errorf("the request must contain the tools and not the customer's name: %s", body)
	}
}

func TestConcurrentApprovalsPayOnce(t *testing.T) {
	d := newDeployment(t, "")
	d.assertOutput(t, "waiting for approval", "ask", "ada", "Refund A-2.")
	var wg sync.WaitGroup
	outputs := make([]string, 50)
	for i := range outputs {
		wg.Go(func() {
			out, _ := d.newCommand("approve", "ada", "call_2").CombinedOutput()
			outputs[i] = string(out)
		})
	}
	wg.Wait()
	countOutput := func(text string) int { return strings.Count(strings.Join(outputs, ""), text) }
	paidCount, busyCount, notWaitingCount := countOutput("has been paid"), countOutput(wield.ErrBusy.Error()), countOutput(wield.ErrNotWaiting.Error())
	t.Logf("of 50 processes, %d paid, %d got ErrBusy and %d got ErrNotWaiting", paidCount, busyCount, notWaitingCount)
	if len(d.payments.getPayments()) != 1 || paidCount != 1 || busyCount+notWaitingCount != 49 {
		t.Errorf("got %d payments, expected 1; the processes printed %q", len(d.payments.getPayments()), outputs)
	}
}

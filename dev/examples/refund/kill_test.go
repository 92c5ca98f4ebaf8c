//go:build unix

package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
)

// A killPoint specifies when the process that runs command is killed: delay after it writes
// log line logLine or, if logLine is zero, while the payment API handles its request.
type killPoint struct {
	command         string
	logLine         int
	delay           time.Duration
	paymentAccepted bool // whether the payment API records the payment
}

func newKillPoint(seed uint64) killPoint {
	r := rand.New(rand.NewPCG(seed, 0))
	p := killPoint{command: []string{"ask", "approve"}[seed%2], logLine: 1 + r.IntN(4)}
	p.delay = time.Duration(r.ExpFloat64() * float64(700*time.Microsecond))
	if p.logLine == 1 { // creating the tables or loading the conversation takes longer
		p.delay *= 8
	}
	if seed%10 == 1 {
		p.logLine, p.paymentAccepted = 0, seed%20 == 1
	}
	return p
}

// TestRefundSurvivesKill sends SIGKILL to the example at seeded points of a refund, and completes
// each refund in other processes. WIELD_TEST_FULL raises the number of kills from 40 to 200.
func TestRefundSurvivesKill(t *testing.T) {
	requiredKills := 40
	if os.Getenv("WIELD_TEST_FULL") != "" {
		requiredKills = 200
	}
	killsByRecordCount, outcomeCounts := map[int]int{}, map[string]int{}
	killCount := 0
	for seed := uint64(0); killCount < requiredKills && !t.Failed(); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			// A process that exited before the signal is not counted.
			if recordCount, outcome, killed := runRefundWithKill(t, newKillPoint(seed)); killed {
				killCount++
				killsByRecordCount[recordCount]++
				outcomeCounts[outcome]++
			}
		})
		if len(outcomeCounts) == 0 && seed > 20 {
			t.Fatal("no process was killed")
		}
	}
	t.Logf("%d kills; by the number of records saved: %v; by outcome: %v", killCount, killsByRecordCount, outcomeCounts)
	if len(outcomeCounts) != 3 && !t.Failed() {
		t.Errorf("the kill points did not produce all three outcomes: %v", outcomeCounts)
	}
}

func runRefundWithKill(t *testing.T, p killPoint) (recordCount int, outcome string, killed bool) {
	d := newDeployment(t, "")
	d.flags = []string{"-v", "-lease", "50ms"}
	var (
		log           string // the output of the killed process
		recordsAtKill [][]byte
		killAttempted bool
	)
	for round := 0; ; round++ {
		result, saved := d.loadConversation(t, killAttempted)
		if killed && recordsAtKill == nil {
			recordsAtKill = append([][]byte{}, saved...)
		}
		for i, record := range recordsAtKill {
			if i >= len(saved) || string(saved[i]) != string(record) {
				t.Fatalf("%+v: record %d was lost or changed", p, i)
			}
		}
		args := []string{"resume", "ada"}
		switch {
		case round > 200:
			t.Fatalf("%+v: the run did not finish in 200 rounds", p)
		case result.Status == wield.StatusDone:
			return len(recordsAtKill), checkRefundOutcome(t, p, result, d.payments.getPayments(), log), killed
		case len(saved) == 0:
			args = []string{"ask", "ada", "Refund A-2."}
		case len(result.Pending) > 0 && (strings.Contains(log, "wield: decision") || len(d.payments.getPayments()) > 0):
			t.Fatalf("%+v: the approval was lost", p)
		case result.Status == wield.StatusPaused:
			args = []string{"approve", "ada", result.Pending[0].ID}
		}
		if args[0] == p.command && !killAttempted {
			log, killed = d.runAndKill(t, p, args)
			killAttempted = true
		} else if out, err := d.newCommand(args...).CombinedOutput(); err != nil && !strings.Contains(string(out), wield.ErrBusy.Error()) {
			t.Fatalf("%+v: refund %s: %v\n%s", p, args[0], err, out)
		}
	}
}

func checkRefundOutcome(t *testing.T, p killPoint, result *wield.Result, payments []Payment, log string) (outcome string) {
	refund := result.Messages[len(result.Messages)-2].ToolResults()[0]
	switch {
	case len(payments) > 1:
		t.Fatalf("%+v: the refund was paid %d times", p, len(payments))
	case refund.Name != "refund" || len(result.Messages) != 6:
		t.Fatalf("%+v: the history is %v", p, result.Messages)
	case refund.Outcome == wield.Succeeded && len(payments) == 1 && p.logLine > 0:
		return "paid"
	case refund.Outcome != wield.Unknown || !strings.Contains(result.Text(), "outcome is unknown"):
		t.Fatalf("%+v: after %d payments the outcome is %q, and the answer %q", p, len(payments), refund.Outcome, result.Text())
	case strings.Contains(log, "tool=refund call=call_2 conversation=ada outcome=succeeded"):
		t.Fatalf("%+v: a finished result was lost", p)
	case p.command != "approve":
		t.Fatalf("%+v: the outcome is unknown, though the refund was not interrupted", p)
	}
	return []string{"unknown and not paid", "unknown and paid"}[len(payments)]
}

// loadConversation returns the conversation and its records. Unless create is set, it does
// not create a missing database file, so that the example can be killed while creating it.
func (d *deployment) loadConversation(t *testing.T, create bool) (*wield.Result, [][]byte) {
	if _, err := os.Stat(d.backend); err != nil && !create {
		return new(wield.Result), nil
	}
	store, db, err := openStore(t.Context(), d.backend, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	records, err := store.Load(t.Context(), "ada", 0)
	result, loadErr := wield.Agent{Store: store}.Conversation("ada").Load(t.Context())
	if err = cmp.Or(err, loadErr); err != nil && !errors.Is(err, wield.ErrNotFound) {
		t.Fatal(err)
	}
	return result, records
}

// runAndKill runs the command args, kills it at p, and returns its log output.
func (d *deployment) runAndKill(t *testing.T, p killPoint, args []string) (log string, killed bool) {
	cmd := d.newCommand(args...)
	stderr, err := cmd.StderrPipe()
	if err != nil {
		t.Fatal(err)
	}
	var onPayment func() bool
	if p.logLine == 0 {
		onPayment = func() bool { return cmd.Process.Kill() != nil || p.paymentAccepted }
	}
	d.startCommand(t, cmd, onPayment)
	for n, lines := 1, bufio.NewScanner(stderr); lines.Scan(); n++ {
		log += lines.Text() + "\n"
		if n == p.logLine {
			time.Sleep(p.delay)
			_ = cmd.Process.Kill() // the process may have exited
		}
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		t.Fatalf("%+v: %v\n%s", p, err, log)
	}
	return log, !cmd.ProcessState.Exited()
}

// Package storetest checks that a [wield.Store] implements the contract on which an
// agent's crash safety depends. Run it on any custom store.
package storetest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

// Run checks a store, with one subtest for each rule of the contract. Each call of open
// must return a handle on the same data, as another process would open it; an in-memory
// store returns itself. The store need not be empty. An optional method
// Delete(ctx, id) error is checked too.
func Run(t *testing.T, open func(*testing.T) wield.Store) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			c.check(t, fixture{open(t), open(t), "storetest-" + rand.Text()})
		})
	}
}

// A fixture holds two handles on one store, and an unused conversation id.
type fixture struct {
	first, second wield.Store
	id            string
}

// selectStore alternates between the two handles by the parity of i.
func (f fixture) selectStore(i int) wield.Store { return []wield.Store{f.first, f.second}[i%2] }

var checks = []struct {
	name  string
	check func(testing.TB, fixture)
}{
	{"records are loaded in order", checkOrder},
	{"record bytes are preserved", checkBinaryRecords},
	{"records are copied", checkRecordsAreCopied},
	{"similar ids are distinct", checkDistinctIDs},
	{"a wrong index is rejected", checkWrongIndex},
	{"one concurrent append succeeds", checkAppendRace},
	{"a lock is exclusive until unlock", checkLock},
	{"one concurrent lock succeeds", checkLockRace},
	{"conversations run concurrently", checkConcurrentConversations},
	{"delete removes one conversation", checkDelete},
	{"a conversation continues by id", checkContinueByID},
	{"concurrent approvals run a call once", checkResumeRace},
}

const goroutineCount = 50

func appendRecords(t testing.TB, s wield.Store, id string, startIndex int, records ...string) {
	t.Helper()
	for i, r := range records {
		if err := s.Append(t.Context(), id, startIndex+i, []byte(r), wield.StatusRunning); err != nil {
			t.Fatalf("Append(%q, %d): %v", id, startIndex+i, err)
		}
	}
}

func assertRecords(t testing.TB, s wield.Store, id string, from int, expected ...string) {
	t.Helper()
	got, err := s.Load(t.Context(), id, from)
	if err != nil || !slices.EqualFunc(got, expected, func(g []byte, e string) bool { return string(g) == e }) {
		t.Fatalf("Load(%q, %d) = %.40q, %v; expected %.40q", id, from, got, err, expected)
	}
}

func acquireLock(t testing.TB, s wield.Store, id string) func() {
	t.Helper()
	unlock, err := s.Lock(t.Context(), id)
	if err != nil {
		t.Fatalf("Lock(%q): %v", id, err)
	}
	return unlock
}

func assertLocked(t testing.TB, s wield.Store, id, situation string) {
	t.Helper()
	unlock, err := s.Lock(t.Context(), id)
	if err == nil {
		unlock()
	}
	if !errors.Is(err, wield.ErrBusy) {
		t.Fatalf("Lock %s: got %v, expected ErrBusy", situation, err)
	}
}

// runConcurrently calls operation from goroutineCount goroutines, and returns the
// indexes of the calls that succeeded. The others must return one of allowedErrors.
func runConcurrently(t testing.TB, operation func(i int) error, allowedErrors ...error) []int {
	t.Helper()
	var wg sync.WaitGroup
	start, errs := make(chan struct{}), make([]error, goroutineCount)
	for i := range errs {
		wg.Go(func() {
			<-start
			errs[i] = operation(i)
		})
	}
	close(start)
	wg.Wait()
	var succeeded []int
	for i, err := range errs {
		if err == nil {
			succeeded = append(succeeded, i)
		} else if !slices.ContainsFunc(allowedErrors, func(target error) bool { return errors.Is(err, target) }) {
			t.Fatalf("one of %d callers got %v; the errors allowed are %v", goroutineCount, err, allowedErrors)
		}
	}
	return succeeded
}

func checkOrder(t testing.TB, f fixture) {
	assertRecords(t, f.first, f.id, 0)
	var expected []string
	for n := range 12 { // includes index 10, which sorts before 2 as text
		expected = append(expected, fmt.Sprint("record ", n))
		appendRecords(t, f.selectStore(n), f.id, n, expected[n])
	}
	for from := range len(expected) + 2 {
		assertRecords(t, f.selectStore(from), f.id, from, expected[min(from, len(expected)):]...)
	}
}

func checkBinaryRecords(t testing.TB, f fixture) {
	records := []string{`{"b": 1,  "a": 9007199254740993}`, "\x00\xff\xfe'; --\r\n", "杭州", "007", strings.Repeat("0123456789abcdef", 3<<16)}
	appendRecords(t, f.first, f.id, 0, records...)
	assertRecords(t, f.second, f.id, 0, records...)
}

func checkRecordsAreCopied(t testing.TB, f fixture) {
	record := []byte("original")
	testutil.RequireNoError(t, f.first.Append(t.Context(), f.id, 0, record, wield.StatusDone))
	clear(record)
	assertRecords(t, f.first, f.id, 0, "original")
	loaded, err := f.first.Load(t.Context(), f.id, 0)
	testutil.RequireNoError(t, err)
	clear(loaded[0])
	assertRecords(t, f.first, f.id, 0, "original")
}

func checkDistinctIDs(t testing.TB, f fixture) {
	suffixes := []string{"", "a", "A", "a ", "á", "%", "_", "' OR ''='", "/../a", "客户:7"}
	for _, suffix := range suffixes {
		defer acquireLock(t, f.first, f.id+suffix)()
		appendRecords(t, f.first, f.id+suffix, 0, "of "+suffix)
	}
	for _, suffix := range suffixes {
		assertRecords(t, f.second, f.id+suffix, 0, "of "+suffix)
	}
}

func checkWrongIndex(t testing.TB, f fixture) {
	assertRejected := func(indexes ...int) {
		for _, n := range indexes {
			// The bytes equal the stored ones, because concurrent callers often append the same record.
			if err := f.second.Append(t.Context(), f.id, n, []byte("same"), wield.StatusDone); !errors.Is(err, wield.ErrBusy) {
				t.Fatalf("Append with the wrong index %d: got %v, expected ErrBusy", n, err)
			}
		}
	}
	assertRejected(-1, 1)
	assertRecords(t, f.first, f.id, 0)
	appendRecords(t, f.first, f.id, 0, "same", "same")
	assertRejected(-1, 0, 1, 3)
	assertRecords(t, f.first, f.id, 0, "same", "same")
}

func checkAppendRace(t testing.TB, f fixture) {
	for n := range 2 {
		succeeded := runConcurrently(t, func(i int) error {
			return f.selectStore(i).Append(t.Context(), f.id, n, fmt.Append(nil, i), wield.StatusRunning)
		}, wield.ErrBusy)
		if len(succeeded) != 1 {
			t.Fatalf("%d callers added record %d, expected 1", len(succeeded), n)
		}
		assertRecords(t, f.first, f.id, n, fmt.Sprint(succeeded[0]))
	}
}

func checkLock(t testing.TB, f fixture) {
	ctx, cancel := context.WithCancel(t.Context())
	unlock, err := f.first.Lock(ctx, f.id)
	cancel()
	testutil.RequireNoError(t, err)
	assertRecords(t, f.second, f.id, 0)
	assertLocked(t, f.first, f.id, "through the handle that holds the lock")
	assertLocked(t, f.second, f.id, "after the holder's context was cancelled")
	unlock()
	defer acquireLock(t, f.second, f.id)()
	unlock()
	assertLocked(t, f.first, f.id, "after the previous holder unlocked twice")
}

func checkLockRace(t testing.TB, f fixture) {
	unlocks := make([]func(), goroutineCount)
	succeeded := runConcurrently(t, func(i int) (err error) {
		unlocks[i], err = f.selectStore(i).Lock(t.Context(), f.id)
		return err
	}, wield.ErrBusy)
	for _, i := range succeeded {
		unlocks[i]()
	}
	if len(succeeded) != 1 {
		t.Fatalf("%d callers acquired the lock, expected 1", len(succeeded))
	}
}

func checkConcurrentConversations(t testing.TB, f fixture) {
	runConcurrently(t, func(i int) error {
		s, id := f.selectStore(i), fmt.Sprint(f.id, i)
		unlock, err := s.Lock(t.Context(), id)
		if err != nil {
			return err
		}
		defer unlock()
		_, err = s.Load(t.Context(), id, 0)
		return errors.Join(err,
			s.Append(t.Context(), id, 0, []byte(id), wield.StatusRunning),
			s.Append(t.Context(), id, 1, []byte("end"), wield.StatusDone))
	})
	for i := range goroutineCount {
		assertRecords(t, f.selectStore(i+1), fmt.Sprint(f.id, i), 0, fmt.Sprint(f.id, i), "end")
	}
}

// A deleter is a store with the optional Delete method.
type deleter interface {
	Delete(ctx context.Context, id string) error
}

func checkDelete(t testing.TB, f fixture) {
	s, ok := f.second.(deleter)
	if !ok {
		t.Skip("the store has no Delete method")
	}
	appendRecords(t, f.first, f.id, 0, "first", "second")
	appendRecords(t, f.first, f.id+"other", 0, "unaffected")
	unlock := acquireLock(t, f.first, f.id)
	err := s.Delete(t.Context(), f.id)
	unlock()
	if !errors.Is(err, wield.ErrBusy) {
		t.Fatalf("Delete while locked: got %v, expected ErrBusy", err)
	}
	assertRecords(t, f.first, f.id, 0, "first", "second")
	for range 2 {
		if err := s.Delete(t.Context(), f.id); err != nil {
			t.Fatalf("Delete: %v", err)
		}
	}
	assertRecords(t, f.first, f.id, 0)
	assertRecords(t, f.first, f.id+"other", 0, "unaffected")
	appendRecords(t, f.first, f.id, 0, "again")
	assertRecords(t, f.second, f.id, 0, "again")
}

func checkContinueByID(t testing.TB, f fixture) {
	model := wieldtest.Script(wieldtest.Say("Hello, Ada."), wieldtest.Say("Ada."))
	for i, text := range []string{"I am Ada.", "Who am I?"} {
		agent := wield.Agent{Model: model, Store: f.selectStore(i)}
		_, err := agent.Conversation(f.id).Run(t.Context(), wield.User(text))
		testutil.RequireNoError(t, err)
	}
	if sent := model.Requests()[1].Messages; len(sent) != 3 || sent[0].Text() != "I am Ada." || sent[1].Text() != "Hello, Ada." {
		t.Fatalf("the second run sent %v, expected the first run's messages and then the new message", sent)
	}
}

func checkResumeRace(t testing.TB, f fixture) {
	var refundCount atomic.Int32
	refund := wield.Must(wield.NewTool("refund", "", func(context.Context, struct{}) (int32, error) {
		return refundCount.Add(1), nil
	}, wield.Approve()))
	model := wieldtest.Script(wieldtest.Call("refund", `{}`), wieldtest.Say("Refunded."))
	openConversation := func(i int) *wield.Conversation {
		return wield.Agent{Model: model, Tools: []*wield.Tool{refund}, Store: f.selectStore(i)}.Conversation(f.id)
	}

	paused, err := openConversation(0).Run(t.Context(), wield.User("Refund me."))
	if !errors.Is(err, wield.ErrPaused) {
		t.Fatalf("Run: got %v, expected ErrPaused", err)
	}
	succeeded := runConcurrently(t, func(i int) error {
		_, err := openConversation(i).Resume(t.Context(), wield.Allow(paused.Pending[0].ID))
		return err
	}, wield.ErrBusy, wield.ErrNotWaiting)
	if len(succeeded) != 1 || refundCount.Load() != 1 {
		t.Fatalf("%d resumes succeeded and %d refunds ran, expected 1 and 1", len(succeeded), refundCount.Load())
	}
	if result, err := openConversation(1).Load(t.Context()); err != nil || result.Text() != "Refunded." {
		t.Fatalf("Load: got the answer %q and %v", result.Text(), err)
	}
}

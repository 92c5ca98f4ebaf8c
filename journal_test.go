package wield_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

func newJournal(store wield.Store) *wield.Journal {
	return wield.NewJournal(store, testutil.Must(wield.Agent{}.NewExecutor()).NewState("c"))
}

func TestJournalRejectsSecondWriter(t *testing.T) {
	store := new(wield.MemoryStore)
	first, second := newJournal(store), newJournal(store)
	record := testutil.Must(first.State().Begin("key", helloMessage))
	testutil.RequireNoError(t, first.Append(t.Context(), record))
	assertEqual(t, "code", wield.ErrorCode(second.Append(t.Context(), record)), wield.CodeBusy)
	assertEqual(t, "status after the rejected append", second.State().Status(), "")

	testutil.RequireNoError(t, first.Append(t.Context(), first.State().Stop(errors.New("down"))))
	testutil.RequireNoError(t, second.Load(t.Context(), func() bool { return second.Len() == 1 }))
	assertEqual(t, "status after one record", second.State().Status(), wield.StatusRunning)
	testutil.RequireNoError(t, second.Load(t.Context(), nil))
	assertEqual(t, "status", second.State().Status(), wield.StatusStopped)
	assertEqual(t, "size", second.Size(), first.Size())
}

func TestJournalDoesNotStoreInvalidRecord(t *testing.T) {
	agent, paused := runUntilPaused(t, refundOneTurn, new(recorder).newRefundTool(wield.Approve()))
	journal := newJournal(agent.Store)
	testutil.RequireNoError(t, journal.Load(t.Context(), nil))
	denial := testutil.Must(journal.State().Resume(wield.Deny(paused.Pending[0].ID, "")))
	testutil.RequireNoError(t, journal.Append(t.Context(), denial))
	testutil.AssertContains(t, fmt.Sprint(journal.Append(t.Context(), denial)), "not open")
	result, err := agent.Conversation("c").Resume(t.Context())
	testutil.RequireNoError(t, err)
	assertOutcomes(t, result, wield.NotRun)
}

type quotaError struct{}

func (quotaError) Error() string    { return "quota exceeded" }
func (quotaError) Code() wield.Code { return "quota" }

func TestErrorCodeSurvivesStorage(t *testing.T) {
	for expected, cause := range map[wield.Code]error{
		"quota":         fmt.Errorf("billing: %w", quotaError{}),
		wield.CodeModel: &wield.ModelError{Message: "quota exceeded"},
		"":              errors.New("quota exceeded"),
	} {
		store := new(wield.MemoryStore)
		_, err := wield.Agent{Model: wieldtest.Script(wieldtest.Fail(cause)), Store: store}.Conversation("c").Run(t.Context(), helloMessage)
		assertEqual(t, "code", wield.ErrorCode(err), expected)
		journal := newJournal(store)
		testutil.RequireNoError(t, journal.Load(t.Context(), nil))
		_, err = journal.State().Result()
		testutil.AssertContains(t, fmt.Sprint(err), "quota exceeded")
		assertEqual(t, "stored code", wield.ErrorCode(err), expected)
	}
}

func TestExecuteRejectsUnscheduledAction(t *testing.T) {
	for _, kind := range []wield.ActionKind{"", wield.ActionGenerate, wield.ActionApprove, wield.ActionExecute} {
		_, err := testutil.Must(wield.Agent{}.NewExecutor()).Execute(t.Context(), wield.Action{Kind: kind})
		testutil.AssertContains(t, fmt.Sprint(err), "not returned by State.Step")
	}
}

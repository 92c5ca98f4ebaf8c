package temporal

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/wield/wield"
)

// activities implements one worker's activities. Temporal may run an activity again, or
// concurrently with its own retry, so the store decides: only one append at an index succeeds.
type activities struct {
	Runner
	cache journalCache
}

// A publicError is the only kind of error whose text may enter a workflow's history.
type publicError struct{ error }

func newPublicError(errorType, text string) error {
	return publicError{sdk.NewNonRetryableApplicationError(text, errorType, nil)}
}

func getHeartbeatInterval(lease time.Duration) time.Duration { return min(lease/5, time.Second) }

type activityFunc func(context.Context, activityInput) (activityResult, error)

// wrapActivity adds a heartbeat to run, and sends its errors and panics to the log
// instead of the workflow's history.
func (a *activities) wrapActivity(run activityFunc) activityFunc {
	return func(ctx context.Context, input activityInput) (result activityResult, err error) {
		info, done := activity.GetInfo(ctx), make(chan struct{})
		var heartbeat sync.WaitGroup
		heartbeat.Go(func() {
			for tick := time.Tick(getHeartbeatInterval(info.HeartbeatTimeout)); ; {
				select {
				case <-tick:
					activity.RecordHeartbeat(ctx)
				case <-done:
					return
				}
			}
		})
		defer func() {
			close(done)
			heartbeat.Wait()
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v\n%s", value, debug.Stack())
			}
			if public, ok := errors.AsType[publicError](err); ok {
				err = public.error
			} else if err != nil && ctx.Err() != nil {
				err = ctx.Err()
			} else if err != nil {
				cmp.Or(a.Agent.Logger, slog.Default()).ErrorContext(ctx, "wield: activity failed",
					"conversation", input.Segment.ConversationID, "activity", info.ActivityType.Name, "attempt", info.Attempt, "error", err)
				var opts sdk.ApplicationErrorOptions
				if modelErr, ok := errors.AsType[*wield.ModelError](err); ok {
					opts.NextRetryDelay = modelErr.RetryAfter
				}
				err = sdk.NewApplicationErrorWithOptions("the cause is in the worker's log", errorTypeFailed, opts)
			}
		}()
		return run(ctx, input)
	}
}

// commitTimeout bounds storing a task's record, which continues after a cancellation.
const commitTimeout = 2 * time.Minute

// executeTask performs the action of input.Task and appends its record.
func (a *activities) executeTask(ctx context.Context, input activityInput) (result activityResult, err error) {
	var (
		executor    *wield.Executor
		action      wield.Action
		found       bool
		record      wield.Record
		recordCount int
	)
	err = a.cache.withJournal(ctx, a.Agent, input.Segment, func(journal *segmentJournal) (err error) {
		if err := journal.loadAtLeast(ctx, input.RecordCount, unlimited); err != nil {
			return err
		}
		var startRecord wield.Record
		if startRecord, action, found = journal.findAction(input.Task, input.RecordCount); !found {
			return nil
		}
		ctx, record, err = a.startTask(ctx, journal, input.Segment.Caller, startRecord, action)
		executor, recordCount = journal.executor, journal.Len()
		return err
	})
	if err != nil || !found {
		return result, err
	}
	if record.IsZero() { // A call runs without the journal's lock, so that calls can be concurrent.
		if record, err = executor.Execute(ctx, action); err != nil {
			return result, err
		}
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	defer cancel()
	err = a.cache.withJournal(ctx, a.Agent, input.Segment, func(journal *segmentJournal) (err error) {
		if journal.Len() < recordCount { // The journal was evicted during the call.
			err = journal.loadAtLeast(ctx, recordCount, unlimited)
		}
		for err == nil {
			if _, _, found := journal.findAction(input.Task, recordCount); journal.Len() != recordCount && !found {
				return nil // Another attempt has stored its record first.
			}
			if err = journal.Append(ctx, record); err == nil {
				result, err = journal.scheduleTasks(ctx)
				return err
			}
			err = journal.reloadIfBusy(ctx, err)
		}
		return err
	})
	return result, err
}

// startTask performs the part of an action that needs the journal, and returns the caller's
// context. The record is the action's outcome, or zero for a call that may now be executed.
func (a *activities) startTask(ctx context.Context, journal *segmentJournal, caller string, startRecord wield.Record, action wield.Action) (context.Context, wield.Record, error) {
	if a.WithCaller != nil {
		callerCtx, err := a.WithCaller(ctx, caller)
		if err != nil {
			return ctx, journal.State().Stop(fmt.Errorf("temporal: WithCaller: %w", err)), ctx.Err()
		}
		ctx = callerCtx
	}
	if action.Kind == wield.ActionExecute {
		if ctx.Err() != nil {
			return ctx, wield.Record{}, ctx.Err()
		}
		return ctx, wield.Record{}, journal.appendAndLog(ctx, startRecord)
	}
	record, err := journal.executor.Execute(ctx, action)
	modelErr, isModelErr := errors.AsType[*wield.ModelError](err)
	willRetry := isModelErr && modelErr.Retryable && activity.GetInfo(ctx).Attempt < maxAttempts
	if err == nil || ctx.Err() != nil || willRetry {
		return ctx, record, err
	}
	return ctx, journal.State().Fail(action, err), nil
}

// ErrCancelled is the error of a run that [Conversation.Cancel] stopped.
var ErrCancelled error = cancelledError{}

const codeCancelled wield.Code = "cancelled"

// cancelledError is a [wield.CodedError], so that a client recognizes it in a stored record.
type cancelledError struct{}

func (cancelledError) Error() string { return "temporal: the run was cancelled" }

func (cancelledError) Code() wield.Code { return codeCancelled }

var errAttemptsExhausted = errors.New("temporal: an activity exhausted its attempts; the cause is in the workers' logs")

// reconcileState runs when no task is running. It records the tasks that have exhausted
// their attempts or stops the run, and returns the next tasks according to the store.
func (a *activities) reconcileState(ctx context.Context, input activityInput) (result activityResult, err error) {
	err = a.cache.withJournal(ctx, a.Agent, input.Segment, func(journal *segmentJournal) error {
		if err := journal.loadAtLeast(ctx, input.RecordCount, unlimited); err != nil {
			return err
		}
		state := journal.State()
		for _, failed := range input.FailedTasks {
			// A task that is not repeatable has either not started, or Step reports its outcome as unknown.
			if _, action, found := journal.findAction(failed, input.RecordCount); found && failed.Repeatable && input.StopReason == "" {
				if err := journal.appendAndLog(ctx, state.Fail(action, errAttemptsExhausted)); err != nil {
					return err
				}
			}
		}
		if input.StopReason != "" && (state.Status() == wield.StatusRunning || state.Status() == wield.StatusPaused) {
			cause, wasPaused := errAttemptsExhausted, journal.isSegmentFinished()
			if input.StopReason == stopCancelled {
				cause = ErrCancelled
			}
			err := journal.appendAndLog(ctx, state.Stop(cause))
			if wasPaused && errors.Is(err, wield.ErrBusy) { // A later segment has begun, which this request must not stop.
				result = activityResult{Status: wield.StatusStopped, RecordCount: journal.Len()}
				return nil
			} else if err != nil {
				return err
			}
		}
		result, err = journal.scheduleTasks(ctx)
		return err
	})
	return result, err
}

// resumeRun appends the record that begins a segment with an update's decisions.
func (a *activities) resumeRun(ctx context.Context, input activityInput) (activityResult, error) {
	journal, err := newSegmentJournal(a.Agent, input.Segment.ConversationID, input.Segment.StartIndex)
	if err == nil {
		err = journal.loadAtLeast(ctx, input.RecordCount, input.RecordCount)
	}
	if err != nil {
		return activityResult{}, err
	}
	record, err := journal.State().Resume(input.Decisions...)
	if errors.Is(err, wield.ErrNotWaiting) {
		return activityResult{}, newPublicError(errorTypeNotWaiting, wield.ErrNotWaiting.Error())
	} else if err != nil { // The text of err quotes the arguments, so it must stay out of the history.
		return activityResult{}, newPublicError(errorTypeBadEdit, "the edited arguments are not valid for the worker's tool")
	}
	if err = journal.appendAndLog(ctx, record); errors.Is(err, wield.ErrBusy) {
		err = a.loadOwnRecord(ctx, journal, record)
	}
	if err != nil {
		return activityResult{}, err
	}
	return journal.scheduleTasks(ctx)
}

// loadOwnRecord loads the rest of the segment if an earlier attempt of this activity
// has already stored record. If another writer stored the next record, it fails.
func (a *activities) loadOwnRecord(ctx context.Context, journal *segmentJournal, record wield.Record) error {
	stored, err := a.Agent.Store.Load(ctx, journal.id, journal.Len())
	if err != nil {
		return err
	}
	expected, err := record.MarshalJSON()
	if err != nil {
		return err
	}
	if activity.GetInfo(ctx).Attempt == 1 || len(stored) == 0 || !bytes.Equal(stored[0], expected) {
		return newPublicError(errorTypeBusy, wield.ErrBusy.Error())
	}
	return journal.loadSegment(ctx, unlimited)
}

package temporal

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	sdk "go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/wield/wield"
)

const (
	// maxHistoryEvents is the history length at which a workflow continues as new. It is far below the
	// server's limit of 51,200, since a worker that takes over a workflow replays every event.
	maxHistoryEvents = 1000

	maxAttempts = 10 // the attempts of a repeatable task
	maxStalls   = 3  // consecutive steps that may append no record

	// The heartbeat bounds an activity, and the agent's timeout bounds a tool. These
	// values only supply the StartToCloseTimeout that Temporal requires.
	toolTimeoutMargin   = 5 * time.Minute
	maxActivityDuration = 24 * time.Hour
)

// An execution is the state of one workflow. It makes no scheduling decision: [wield.State.Step]
// runs inside the activities, each of which returns the next tasks. A change
// to the loop or to the agent therefore cannot break a replay.
type execution struct {
	checkpoint
	startSignals   workflow.ReceiveChannel
	isUpdating     bool // an update is being handled
	isSavingUpdate bool // the update's activity is running
	stallCount     int
}

// runWorkflow stays open while its conversation is running or paused.
func runWorkflow(ctx workflow.Context, input checkpoint) (Summary, error) {
	if input.Version != protocolVersion {
		// A panic fails only the workflow's task, which then waits for a newer worker.
		panic(fmt.Sprintf("temporal: the workflow's input has version %d, and this worker reads %d; upgrade wield", input.Version, protocolVersion))
	}
	e := &execution{checkpoint: input, startSignals: workflow.GetSignalChannel(ctx, startSignal)}
	if err := workflow.SetQueryHandler(ctx, stateQuery, func() (Summary, error) { return e.getSummary(), nil }); err != nil {
		return Summary{}, err
	}
	if err := workflow.SetUpdateHandlerWithOptions(ctx, resumeUpdate, e.handleUpdate, workflow.UpdateHandlerOptions{Validator: e.validateUpdate}); err != nil {
		return Summary{}, err
	}
	detachedCtx, _ := workflow.NewDisconnectedContext(ctx)
	for {
		err := workflow.Await(detachedCtx, func() bool { return !e.isSavingUpdate && (!e.isUpdating || e.isRunning() || e.startSignals.Len() > 0) })
		for req := (segmentRequest{}); e.startSignals.ReceiveAsync(&req); req = (segmentRequest{}) {
			e.Segment, e.Settings = e.newSegment(ctx, req), req.Settings
			e.LastResult = activityResult{Status: wield.StatusRunning, RecordCount: req.StartIndex + 1}
		}
		switch {
		case err != nil:
		case ctx.Err() != nil && (e.isRunning() || e.LastResult.Status == wield.StatusPaused):
			e.LastResult.Status = wield.StatusRunning // An update must wait until the run has stopped.
			err = e.reconcileState(detachedCtx, activityInput{StopReason: stopCancelled})
			if err == nil && !e.isUpdating && e.startSignals.Len() == 0 {
				err = ctx.Err()
			}
		case e.isHistoryFull(ctx) && !e.isUpdating:
			err = workflow.NewContinueAsNewError(ctx, workflowName, e.checkpoint)
		case e.isRunning():
			err = e.runTasks(ctx, detachedCtx)
		case e.LastResult.Status == wield.StatusPaused:
			_ = workflow.Await(ctx, func() bool { return e.hasRequest() || e.isHistoryFull(ctx) }) // The next iteration handles a cancellation.
		case e.LastResult.Status != "":
			return e.getSummary(), nil
		default: // The workflow was started for an update that has not arrived or was rejected.
			if hasRequest, err := workflow.AwaitWithTimeout(ctx, time.Minute, e.hasRequest); !hasRequest {
				return e.getSummary(), err
			}
		}
		if err != nil {
			return e.getSummary(), err
		}
	}
}

func (e *execution) isRunning() bool { return e.LastResult.Status == wield.StatusRunning }

func (e *execution) hasRequest() bool { return e.isUpdating || e.startSignals.Len() > 0 }

func (e *execution) isHistoryFull(ctx workflow.Context) bool {
	info := workflow.GetInfo(ctx)
	return info.GetCurrentHistoryLength() > maxHistoryEvents || info.GetContinueAsNewSuggested()
}

func (e *execution) newSegment(ctx workflow.Context, req segmentRequest) runSegment {
	return runSegment{e.Segment.ConversationID, req.StartIndex, req.Caller, workflow.GetInfo(ctx).WorkflowExecution.RunID}
}

func (e *execution) getSummary() Summary {
	s := Summary{Status: e.LastResult.Status, Records: e.LastResult.RecordCount, Pending: e.LastResult.Pending}
	for _, t := range e.LastResult.NextTasks {
		if t.Activity == callActivity {
			s.Running = append(s.Running, t.Call)
		}
	}
	return s
}

// runTasks runs the next tasks. If any returns no result, it reconciles with the store.
func (e *execution) runTasks(ctx, detachedCtx workflow.Context) error {
	var (
		previous     = e.LastResult
		latest       activityResult
		failed       []task
		allReported  = len(previous.NextTasks) > 0
		runningCount int
		selector     = workflow.NewSelector(ctx)
	)
	for remaining := previous.NextTasks; len(remaining) > 0 || runningCount > 0; {
		if len(remaining) == 0 || runningCount >= max(e.Settings.MaxParallel, 1) {
			selector.Select(detachedCtx)
			runningCount--
			continue
		}
		scheduled := remaining[0]
		remaining, runningCount = remaining[1:], runningCount+1
		selector.AddFuture(e.scheduleActivity(ctx, scheduled, activityInput{Segment: e.Segment, RecordCount: previous.RecordCount, Task: scheduled}), func(f workflow.Future) {
			var result activityResult
			if f.Get(detachedCtx, &result) != nil {
				failed = append(failed, scheduled)
			}
			allReported = allReported && result.Status != ""
			if result.RecordCount > latest.RecordCount {
				latest = result // The last activity to append has loaded the records of all the others.
			}
		})
	}
	if allReported {
		e.LastResult, e.stallCount = latest, 0
		return nil
	}
	if ctx.Err() != nil {
		return nil
	}
	input := activityInput{FailedTasks: failed}
	e.stallCount++
	if e.stallCount > maxStalls {
		input.StopReason = stopStalled
	}
	err := e.reconcileState(detachedCtx, input)
	if e.LastResult.RecordCount > previous.RecordCount {
		e.stallCount = 0
	}
	return err
}

func (e *execution) reconcileState(ctx workflow.Context, input activityInput) error {
	input.Segment, input.RecordCount = e.Segment, e.LastResult.RecordCount
	var result activityResult
	if err := e.scheduleActivity(ctx, task{Activity: reconcileActivity}, input).Get(ctx, &result); err != nil {
		return err
	}
	e.LastResult = result
	return nil
}

// scheduleActivity schedules the activity for a task.
func (e *execution) scheduleActivity(ctx workflow.Context, scheduled task, input activityInput) workflow.Future {
	opts := workflow.ActivityOptions{
		StartToCloseTimeout: maxActivityDuration,
		HeartbeatTimeout:    e.Settings.Lease,
		WaitForCancellation: true, // A late result is more useful than an unknown outcome.
		RetryPolicy:         &sdk.RetryPolicy{MaximumInterval: time.Minute, MaximumAttempts: maxAttempts},
		Summary:             scheduled.Call.Tool,
	}
	switch scheduled.Activity {
	case callActivity:
		opts.TaskQueue, opts.StartToCloseTimeout = e.Settings.ToolQueues[scheduled.Call.Tool], scheduled.Timeout+toolTimeoutMargin
		if !scheduled.Repeatable {
			opts.RetryPolicy.MaximumAttempts = 1
		}
	case reconcileActivity, resumeActivity:
		opts.RetryPolicy.MaximumAttempts = 0 // Retry until the store is available.
	}
	return workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, opts), scheduled.Activity, input)
}

// validateUpdate rejects an update before it enters the history.
func (e *execution) validateUpdate(req segmentRequest) error {
	// A segment can be finished in the store shortly before its last activity has returned.
	if e.isUpdating || !req.PreviousFinished && (e.isRunning() || e.startSignals.Len() > 0) {
		return sdk.NewNonRetryableApplicationError(wield.ErrBusy.Error(), errorTypeBusy, nil)
	}
	if req.StartIndex > 0 {
		return nil // A client has validated the request against the store.
	}
	arePending := e.LastResult.Status == wield.StatusPaused
	for _, decision := range req.Decisions {
		arePending = arePending && slices.ContainsFunc(e.LastResult.Pending, func(c Call) bool { return c.ID == decision.ID })
	}
	if !arePending {
		return sdk.NewNonRetryableApplicationError(wield.ErrNotWaiting.Error(), errorTypeNotWaiting, nil)
	}
	return nil
}

// handleUpdate handles an update, which is complete once its decisions are in the store.
func (e *execution) handleUpdate(ctx workflow.Context, req segmentRequest) (Summary, error) {
	e.isUpdating = true
	defer func() { e.isUpdating, e.isSavingUpdate = false, false }()
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	if req.StartIndex == 0 {
		req.StartIndex, req.Settings, req.Caller = e.LastResult.RecordCount, e.Settings, cmp.Or(req.Caller, e.Segment.Caller)
	}
	if err := workflow.Await(ctx, func() bool {
		return !e.isRunning() && e.startSignals.Len() == 0 || e.LastResult.RecordCount > req.StartIndex
	}); err != nil {
		return Summary{}, err
	}
	if e.isRunning() {
		return Summary{}, sdk.NewNonRetryableApplicationError(wield.ErrBusy.Error(), errorTypeBusy, nil)
	}
	e.isSavingUpdate, e.Settings = true, req.Settings
	input := activityInput{Segment: e.newSegment(ctx, req), RecordCount: req.StartIndex, Decisions: req.Decisions}
	var result activityResult
	if err := e.scheduleActivity(ctx, task{Activity: resumeActivity}, input).Get(ctx, &result); err != nil {
		return Summary{}, err
	}
	e.Segment, e.LastResult = input.Segment, result
	return e.getSummary(), nil
}

package temporal

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/wield/wield"
)

// A Conversation is a [wield.Conversation] whose runs execute on workers. The
// context of a method limits only that method: the run continues until it ends or
// [Conversation.Cancel] stops it. A result is never nil, and has no Conversation of its own.
type Conversation struct {
	runner Runner
	id     string
}

// Conversation returns the conversation with that id in the agent's Store.
// Anyone who knows an id can read and continue it, so derive it from the caller's identity.
func (r Runner) Conversation(id string) *Conversation { return &Conversation{r, id} }

// WorkflowID returns the id of the conversation's workflow: the queue, a slash and its own id.
func (c *Conversation) WorkflowID() string { return c.runner.Queue + "/" + c.id }

// Run adds messages to the history, and waits until the run ends or pauses. It is
// [Conversation.Start] and [Conversation.Wait], inside the agent's Run hooks.
func (c *Conversation) Run(ctx context.Context, messages ...wield.Message) (*wield.Result, error) {
	return c.runWithHooks(ctx, func(ctx context.Context) (*segmentJournal, error) { return c.startRun(ctx, messages) })
}

// Resume continues a run that has paused or stopped, and waits until it ends or pauses
// again. It is [Conversation.Decide] and [Conversation.Wait], inside the agent's Run hooks.
func (c *Conversation) Resume(ctx context.Context, decisions ...wield.Decision) (*wield.Result, error) {
	return c.runWithHooks(ctx, func(ctx context.Context) (*segmentJournal, error) { return c.sendDecisions(ctx, decisions) })
}

// Start begins a run, and returns once Temporal has accepted it, even if no worker is running. If
// one is already running, the error is [wield.ErrBusy].
func (c *Conversation) Start(ctx context.Context, messages ...wield.Message) error {
	_, err := c.startRun(ctx, messages)
	return err
}

// Decide continues a run as [wield.Conversation.Resume] does, with the same errors,
// and returns once a worker has saved the decisions.
func (c *Conversation) Decide(ctx context.Context, decisions ...wield.Decision) error {
	_, err := c.sendDecisions(ctx, decisions)
	return err
}

// Wait returns the result of the latest run, once it has ended or paused.
func (c *Conversation) Wait(ctx context.Context) (*wield.Result, error) {
	journal, err := c.loadExisting(ctx)
	if err == nil {
		journal.segmentStart = journal.Len() - 1
		err = c.waitForSegment(ctx, journal)
	}
	return c.buildResult(journal, err)
}

// Load returns the stored state of the conversation, as [wield.Conversation.Load] does.
func (c *Conversation) Load(ctx context.Context) (*wield.Result, error) {
	journal, err := c.loadExisting(ctx)
	result, _ := c.buildResult(journal, nil)
	return result, err
}

// Query returns the summary from the conversation's latest workflow.
func (c *Conversation) Query(ctx context.Context) (Summary, error) {
	var s Summary
	if err := c.runner.validateConfig(); err != nil {
		return s, err
	}
	value, err := c.runner.Client.QueryWorkflow(ctx, c.WorkflowID(), "", stateQuery)
	if err == nil {
		err = value.Get(&s)
	} else if isNotFound(err) {
		err = fmt.Errorf("%w: %w", wield.ErrNotFound, err)
	}
	return s, c.convertError("query", err)
}

// Cancel stops a run that is running or paused, and waits until it has stopped.
// The contexts of its tools are cancelled. The run can be resumed.
func (c *Conversation) Cancel(ctx context.Context) error {
	if err := c.runner.validateConfig(); err != nil {
		return err
	}
	err := c.runner.Client.CancelWorkflow(ctx, c.WorkflowID(), "")
	if err == nil {
		err = c.runner.Client.GetWorkflow(ctx, c.WorkflowID(), "").Get(ctx, nil)
	}
	if isNotFound(err) || sdk.IsCanceledError(err) {
		return nil
	}
	return c.convertError("cancel", err)
}

func isNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// convertError converts an error from Temporal to the one that an in-process run would return.
func (c *Conversation) convertError(operation string, err error) error {
	var errorType string
	if applicationErr, ok := errors.AsType[*sdk.ApplicationError](err); ok {
		errorType = applicationErr.Type()
	}
	switch {
	case err == nil:
		return nil
	case errorType == errorTypeBusy:
		return fmt.Errorf("%w: %q", wield.ErrBusy, c.id)
	case errorType == errorTypeNotWaiting:
		return wield.ErrNotWaiting
	}
	return fmt.Errorf("temporal: %s conversation %q: %w", operation, c.id, err)
}

func (c *Conversation) runWithHooks(ctx context.Context, begin func(context.Context) (*segmentJournal, error)) (*wield.Result, error) {
	result, err := c.runner.Agent.CallRunHooks(ctx, c.id, func(ctx context.Context) (*wield.Result, error) {
		journal, err := begin(ctx)
		if err == nil || errors.Is(err, errStoredNotStarted) { // A hook that calls next again resumes the run.
			begin = func(ctx context.Context) (*segmentJournal, error) { return c.sendDecisions(ctx, nil) }
		}
		if err == nil {
			err = c.waitForSegment(ctx, journal)
		}
		return c.buildResult(journal, err)
	})
	if result == nil {
		return c.buildResult(nil, err)
	}
	return result, err
}

// buildResult returns the journal's result, with err or else the run's own error.
func (c *Conversation) buildResult(journal *segmentJournal, err error) (*wield.Result, error) {
	if journal == nil || journal.Len() == 0 {
		return &wield.Result{ID: c.id, Status: wield.StatusStopped}, err
	}
	result, runErr := journal.State().Result()
	if wield.ErrorCode(runErr) == codeCancelled {
		runErr = ErrCancelled
	}
	return result, cmp.Or(err, runErr)
}

func (c *Conversation) loadJournal(ctx context.Context) (*segmentJournal, error) {
	if err := c.runner.validateConfig(); err != nil {
		return nil, err
	}
	if c.id == "" {
		return nil, errors.New("temporal: the id of a conversation must not be empty")
	}
	journal, err := newSegmentJournal(c.runner.Agent, c.id, unlimited)
	if err != nil {
		return nil, err
	}
	return journal, journal.loadSegment(ctx, unlimited)
}

func (c *Conversation) loadExisting(ctx context.Context) (*segmentJournal, error) {
	journal, err := c.loadJournal(ctx)
	if err == nil && journal.Len() == 0 {
		err = fmt.Errorf("%w: %q", wield.ErrNotFound, c.id)
	}
	return journal, err
}

// beginSegment calls send with the store's lock held, which excludes other clients.
func (c *Conversation) beginSegment(ctx context.Context, send func(*segmentJournal, segmentRequest) error) (*segmentJournal, error) {
	journal, err := c.loadJournal(ctx)
	if err != nil {
		return journal, err
	}
	unlock, err := c.runner.Agent.Store.Lock(ctx, c.id)
	if err != nil {
		return journal, err
	}
	defer unlock()
	if err := journal.loadSegment(ctx, unlimited); err != nil {
		return journal, err
	}
	journal.segmentStart = journal.Len()
	req := segmentRequest{StartIndex: journal.Len(), PreviousFinished: journal.State().Status() != wield.StatusRunning,
		Settings: settings{c.runner.getLease(), cmp.Or(c.runner.Agent.MaxParallel, wield.DefaultMaxParallel), c.runner.ToolQueues}}
	if c.runner.Caller != nil {
		req.Caller = c.runner.Caller(ctx)
	}
	return journal, send(journal, req)
}

func (c *Conversation) buildStartOptions() (client.StartWorkflowOptions, checkpoint) {
	return client.StartWorkflowOptions{
		ID:                       c.WorkflowID(),
		TaskQueue:                c.runner.Queue,
		WorkflowTaskTimeout:      min(c.runner.getLease(), 10*time.Second),
		WorkflowIDConflictPolicy: enums.WORKFLOW_ID_CONFLICT_POLICY_USE_EXISTING,
	}, checkpoint{Version: protocolVersion, Segment: runSegment{ConversationID: c.id}}
}

var errStoredNotStarted = errors.New("the messages are saved, so call Resume to start the run")

// startRun stores the messages from the client, since they may exceed Temporal's payload limit.
func (c *Conversation) startRun(ctx context.Context, messages []wield.Message) (*segmentJournal, error) {
	return c.beginSegment(ctx, func(journal *segmentJournal, req segmentRequest) error {
		record, err := journal.State().Begin(rand.Text(), messages...)
		if err != nil {
			return err
		}
		if !req.PreviousFinished {
			if isOpen, err := c.hasOpenWorkflow(ctx); err != nil {
				return c.convertError("start", err)
			} else if isOpen {
				return fmt.Errorf("%w: %q", wield.ErrBusy, c.id)
			}
		}
		if err := journal.appendAndLog(ctx, record); err != nil {
			return err
		}
		opts, input := c.buildStartOptions()
		if _, err := c.runner.Client.SignalWithStartWorkflow(ctx, opts.ID, startSignal, req, opts, workflowName, input); err != nil {
			return c.convertError("start", fmt.Errorf("%w: %w", errStoredNotStarted, err))
		}
		return nil
	})
}

func (c *Conversation) sendDecisions(ctx context.Context, decisions []wield.Decision) (*segmentJournal, error) {
	return c.beginSegment(ctx, func(journal *segmentJournal, req segmentRequest) error {
		// The worker validates again, but its errors must omit details that would enter the history.
		if record, err := journal.State().Resume(decisions...); err != nil || record.IsZero() {
			journal.segmentStart = journal.Len() - 1
			return err
		}
		req.Decisions = decisions
		opts, input := c.buildStartOptions()
		update, err := c.runner.Client.UpdateWithStartWorkflow(ctx, client.UpdateWithStartWorkflowOptions{
			StartWorkflowOperation: c.runner.Client.NewWithStartWorkflowOperation(opts, workflowName, input),
			UpdateOptions:          client.UpdateWorkflowOptions{UpdateName: resumeUpdate, Args: []any{req}, WaitForStage: client.WorkflowUpdateStageCompleted},
		})
		if err == nil {
			err = update.Get(ctx, nil)
		}
		return c.convertError("resume", err)
	})
}

// hasOpenWorkflow reports whether the conversation has a workflow that is not closed.
func (c *Conversation) hasOpenWorkflow(ctx context.Context) (bool, error) {
	description, err := c.runner.Client.DescribeWorkflow(ctx, c.WorkflowID(), "")
	if isNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return description.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING || description.Status == enums.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW ||
		description.Status == enums.WORKFLOW_EXECUTION_STATUS_PAUSED, nil
}

// waitForSegment polls the store until the journal's segment ends. Unlike a blocking update,
// this allows any number of waiters, and survives a restart of the server.
func (c *Conversation) waitForSegment(ctx context.Context, journal *segmentJournal) error {
	const checkInterval = 2 * time.Second // for checking that the workflow is still open
	started, lastCheck := time.Now(), time.Now()
	for isClosed := false; ; {
		if err := journal.loadSegment(ctx, unlimited); err != nil || journal.isSegmentFinished() {
			return err
		}
		if isClosed {
			cause := cmp.Or(c.runner.Client.GetWorkflow(ctx, c.WorkflowID(), "").Get(ctx, nil), errors.New("the workflow has ended"))
			return c.convertError("wait for", fmt.Errorf("no workflow is running the conversation; call Resume to start one: %w", cause))
		}
		select {
		case <-time.After(min(2*time.Millisecond+time.Since(started)/20, 250*time.Millisecond)):
		case <-ctx.Done():
			return c.convertError("wait for", context.Cause(ctx))
		}
		if time.Since(lastCheck) > checkInterval {
			checkCtx, cancel := context.WithTimeout(ctx, checkInterval)
			isOpen, err := c.hasOpenWorkflow(checkCtx)
			cancel()
			isClosed, lastCheck = !isOpen && err == nil, time.Now()
		}
	}
}

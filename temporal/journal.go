package temporal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/wield/wield"
)

// A segmentJournal is a journal that loads no further than the end of one run
// segment, so that an activity left over from that segment cannot act on the next.
type segmentJournal struct {
	*wield.Journal
	executor     *wield.Executor
	id           string
	segmentStart int // the index of the segment's first record
}

// unlimited, as a segmentStart or a record limit, lets a journal load every record.
const unlimited = math.MaxInt

func newSegmentJournal(agent wield.Agent, id string, segmentStart int) (*segmentJournal, error) {
	executor, err := agent.NewExecutor()
	if err != nil {
		return nil, err
	}
	return &segmentJournal{wield.NewJournal(agent.Store, executor.NewState(id)), executor, id, segmentStart}, nil
}

func (j *segmentJournal) isSegmentFinished() bool {
	return j.Len() > j.segmentStart && j.State().Status() != wield.StatusRunning
}

// loadSegment loads new records until the segment ends or the journal has recordLimit of them.
func (j *segmentJournal) loadSegment(ctx context.Context, recordLimit int) error {
	return j.Load(ctx, func() bool { return j.Len() == recordLimit || j.isSegmentFinished() })
}

// loadAtLeast is loadSegment, and fails if the segment is unfinished with fewer than minCount records.
func (j *segmentJournal) loadAtLeast(ctx context.Context, minCount, recordLimit int) error {
	if err := j.loadSegment(ctx, recordLimit); err != nil {
		return err
	}
	if j.Len() < minCount && !j.isSegmentFinished() {
		return newPublicError(errorTypeNoRecords, fmt.Sprintf(
			"this worker's store has %d of the conversation's %d records: it was deleted, or clients and workers do not share one store", j.Len(), minCount))
	}
	return nil
}

// appendAndLog appends a record that [wield.Executor.Execute] did not return, and so has not logged.
func (j *segmentJournal) appendAndLog(ctx context.Context, record wield.Record) error {
	err := j.Append(ctx, record)
	if err == nil {
		j.executor.Log(ctx, j.id, record)
	}
	return err
}

// reloadIfBusy loads the other writer's records if appendErr is ErrBusy, and otherwise returns it.
func (j *segmentJournal) reloadIfBusy(ctx context.Context, appendErr error) error {
	if errors.Is(appendErr, wield.ErrBusy) {
		return j.loadAtLeast(ctx, j.Len()+1, unlimited)
	}
	return appendErr
}

// findAction returns the action for a task that was scheduled at recordCount records, and the
// record to append before it starts. It reports false if the conversation has moved past the task.
func (j *segmentJournal) findAction(scheduled task, recordCount int) (startRecord wield.Record, action wield.Action, found bool) {
	// Only a call that is concurrent or retried can have other records between its scheduling and its result.
	if j.Len() != recordCount && (scheduled.Activity != callActivity || !scheduled.Repeatable) {
		return startRecord, action, false
	}
	startRecord, actions := j.State().Step()
	if i := slices.IndexFunc(actions, func(action wield.Action) bool { return newTask(action) == scheduled }); i >= 0 {
		return startRecord, actions[i], true
	}
	return startRecord, action, false
}

// scheduleTasks appends the records that need no action, and returns the next tasks. The
// worker that executes a call appends its start record, so a task that is lost before it
// reaches a worker has not started, and its outcome is not unknown.
func (j *segmentJournal) scheduleTasks(ctx context.Context) (activityResult, error) {
	record, actions := j.State().Step()
	for ; len(actions) == 0 && !record.IsZero(); record, actions = j.State().Step() {
		if err := j.reloadIfBusy(ctx, j.appendAndLog(ctx, record)); err != nil {
			return activityResult{}, err
		}
	}
	result := activityResult{Status: j.State().Status(), RecordCount: j.Len()}
	for _, action := range actions {
		result.NextTasks = append(result.NextTasks, newTask(action))
	}
	if result.Status == wield.StatusPaused {
		paused, _ := j.State().Result()
		for _, call := range paused.Pending {
			result.Pending = append(result.Pending, Call{call.ID, call.Name})
		}
	}
	return result, nil
}

package temporal

import (
	"time"

	"github.com/wield/wield"
)

// This file defines everything that enters a workflow's history. Running workflows depend
// on these strings and JSON keys, and the histories in testdata must always replay.

// protocolVersion is the version of the types below.
const protocolVersion = 1

const (
	workflowName = "wield.Conversation"
	startSignal  = "start"
	resumeUpdate = "resume"
	stateQuery   = "state"

	generateActivity  = "wield.Ask"
	callActivity      = "wield.Call"
	approveActivity   = "wield.Consult"
	resumeActivity    = "wield.Resume"
	reconcileActivity = "wield.Settle"

	errorTypeBusy       = "wield.Busy"
	errorTypeNotWaiting = "wield.NotWaiting"
	errorTypeBadEdit    = "wield.BadEdit"
	errorTypeNoRecords  = "wield.NoRecords"
	errorTypeFailed     = "wield.Failed"
)

// A Summary is a workflow's view of its conversation.
type Summary struct {
	Status  wield.Status `json:"status"`
	Records int          `json:"records"`           // the number of records in the store
	Running []Call       `json:"running,omitempty"` // empty during the model's turn
	Pending []Call       `json:"pending,omitempty"` // the calls for which a paused run waits
}

// A Call identifies a call. Its arguments are in the store: see [Conversation.Load].
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
}

// A checkpoint is a workflow's input: the conversation's id at first, and the
// workflow's whole state when it continues as new.
type checkpoint struct {
	Version    int            `json:"v"`
	Segment    runSegment     `json:"leg"`
	Settings   settings       `json:"settings,omitzero"`
	LastResult activityResult `json:"report,omitzero"`
}

// A runSegment is the part of a run that is executed for one caller: from the record
// that starts or resumes the run to the first that pauses, stops or ends it.
type runSegment struct {
	ConversationID string `json:"id"`
	StartIndex     int    `json:"from,omitzero"`
	Caller         string `json:"caller,omitempty"`
	ExecutionID    string `json:"execution,omitempty"` // distinguishes it from a segment of a deleted conversation
}

// settings are sent with each request, so that no replay depends on a worker's configuration.
type settings struct {
	Lease       time.Duration     `json:"lease"`
	MaxParallel int               `json:"parallel"`
	ToolQueues  map[string]string `json:"tool_queues,omitempty"`
}

// A segmentRequest begins a segment. An update from the command line has only Decisions.
type segmentRequest struct {
	Decisions        []wield.Decision `json:"decisions,omitempty"`
	StartIndex       int              `json:"at,omitzero"`
	PreviousFinished bool             `json:"at_rest,omitzero"` // the record before StartIndex ends a segment
	Caller           string           `json:"caller,omitempty"`
	Settings         settings         `json:"settings,omitzero"`
}

type activityInput struct {
	Segment     runSegment       `json:"leg"`
	RecordCount int              `json:"at"`                  // the number of records when the activity was scheduled
	Task        task             `json:"task,omitzero"`       // for executeTask
	Decisions   []wield.Decision `json:"decisions,omitempty"` // for resumeRun
	FailedTasks []task           `json:"failed,omitempty"`    // for reconcileState
	StopReason  stopReason       `json:"stop,omitempty"`      // for reconcileState
}

type stopReason string

const (
	stopCancelled stopReason = "cancelled"
	stopStalled   stopReason = "stalled"
)

// A task identifies a [wield.Action] without its arguments.
type task struct {
	Activity   string        `json:"activity"`
	Call       Call          `json:"call,omitzero"`
	Repeatable bool          `json:"repeatable,omitzero"`
	ReadOnly   bool          `json:"read_only,omitzero"`
	Timeout    time.Duration `json:"timeout,omitzero"`
}

var activityNames = map[wield.ActionKind]string{
	wield.ActionGenerate: generateActivity, wield.ActionApprove: approveActivity, wield.ActionExecute: callActivity,
}

func newTask(action wield.Action) task {
	call, traits := action.Call(), action.Traits()
	return task{activityNames[action.Kind], Call{call.ID, call.Name}, action.Repeatable(), traits.ReadOnly, traits.Timeout}
}

// An activityResult is zero if the activity found its task already done.
type activityResult struct {
	Status      wield.Status `json:"status,omitempty"`
	RecordCount int          `json:"records,omitzero"`
	NextTasks   []task       `json:"next,omitempty"` // they may run concurrently
	Pending     []Call       `json:"pending,omitempty"`
}

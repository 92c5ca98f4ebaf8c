package wield

import (
	"cmp"
	"encoding/json/v2"
	"fmt"
	"time"
)

// Status is the execution status of a conversation.
type Status string

// The statuses of a conversation.
const (
	StatusRunning Status = "running" // also after its process has crashed; it can then be resumed
	StatusPaused  Status = "paused"  // a call waits for approval
	StatusStopped Status = "stopped" // stopped by an error or a cancellation; it can be resumed
	StatusDone    Status = "done"
)

// Limit identifies the limit that ended a run early.
type Limit string

// The limits of a run.
const (
	LimitSteps   Limit = "steps"   // [Agent.MaxSteps]
	LimitRepeats Limit = "repeats" // [Agent.MaxRepeats]
	LimitTokens  Limit = "tokens"  // [Agent.MaxTokens]
)

// A Record is one change to a [State]. A [Store] persists its JSON form, which has a version.
type Record struct {
	data  recordData
	calls []callState // the calls that changed; in the first record of a run, those of the previous run
	cause error       // the error that stopped the run
}

// recordData is the stored form of a Record. Only MarshalJSON and
// UnmarshalJSON use Version, Calls, Error and ErrorCode.
type recordData struct {
	Version       int          `json:"v"`
	Status        Status       `json:"status"`             // the conversation's status after this record
	RunKey        string       `json:"run,omitempty"`      // set in the first record of a run
	Messages      []Message    `json:"messages,omitempty"` // the run's input
	Reply         Message      `json:"reply,omitzero"`
	Finish        Finish       `json:"finish,omitempty"`
	ContextTokens int          `json:"context,omitzero"` // see State.contextTokens
	MaskedCount   int          `json:"shed,omitzero"`    // see State.maskedCount
	Calls         []callRecord `json:"calls,omitempty"`
	Usage         Usage        `json:"usage,omitzero"`
	Limit         Limit        `json:"limit,omitempty"`
	Error         string       `json:"error,omitempty"`
	ErrorCode     Code         `json:"error_code,omitempty"`
}

// A callRecord is the stored form of a callState.
type callRecord struct {
	ID            string    `json:"id"`
	Stage         callStage `json:"stage"`
	Args          string    `json:"args,omitempty"` // empty if the arguments have not changed
	ReadOnly      bool      `json:"read_only,omitzero"`
	Idempotent    bool      `json:"idempotent,omitzero"`
	Approved      bool      `json:"approved,omitzero"`
	Edited        bool      `json:"edited,omitzero"`
	TimeoutMillis int64     `json:"timeout_ms,omitzero"`
	Result        Message   `json:"result,omitzero"`
	Answer        *string   `json:"answer,omitzero"`
}

// newRecord returns a record that sets status and updates calls. It retains the slice.
func newRecord(status Status, calls ...callState) Record {
	return Record{data: recordData{Status: status}, calls: calls}
}

// IsZero reports whether the record changes nothing, and so need not be stored.
func (r Record) IsZero() bool { return r.data.Status == "" }

// MarshalJSON returns the record in its stored form.
func (r Record) MarshalJSON() ([]byte, error) {
	data := r.data
	data.Version, data.Calls = formatVersion, make([]callRecord, len(r.calls))
	for i, call := range r.calls {
		data.Calls[i] = callRecord{
			ID: call.id, Stage: call.stage, ReadOnly: call.readOnly, Idempotent: call.idempotent, Approved: call.approved,
			Edited: call.edited, TimeoutMillis: call.timeout.Milliseconds(), Result: call.resultMessage, Answer: call.answer,
		}
		if call.argsChanged {
			data.Calls[i].Args = call.args
		}
	}
	if r.cause != nil {
		data.Error, data.ErrorCode = r.cause.Error(), ErrorCode(r.cause)
	}
	return json.Marshal(&data, formatOptions)
}

// UnmarshalJSON reads a record stored by this or any earlier release.
func (r *Record) UnmarshalJSON(text []byte) error {
	*r = Record{}
	err := json.Unmarshal(text, &r.data)
	if r.data.Version != 0 || err == nil {
		err = cmp.Or(checkVersion(r.data.Version), err) // A newer version is the likely cause of a decoding error.
	}
	if err != nil {
		return fmt.Errorf("wield: read record: %w", err)
	}
	r.calls = make([]callState, len(r.data.Calls))
	for i, call := range r.data.Calls {
		r.calls[i] = callState{
			id: call.ID, stage: call.Stage, args: call.Args, argsChanged: call.Args != "",
			readOnly: call.ReadOnly, idempotent: call.Idempotent, approved: call.Approved, edited: call.Edited,
			timeout: time.Duration(call.TimeoutMillis) * time.Millisecond, resultMessage: call.Result, answer: call.Answer,
		}
	}
	if r.data.Error != "" {
		r.cause = &storedError{r.data.Error, cmp.Or(r.data.ErrorCode, migratedErrorCodes[r.data.Error]), r.data.Limit != ""}
	}
	return nil
}

// migratedErrorCodes has the codes for records of the first release, which stored only an error's text.
var migratedErrorCodes = map[string]Code{"temporal: the run was cancelled": "cancelled"}

// A storedError is the error that stopped a run, as read from a record.
type storedError struct {
	text    string
	code    Code
	isLimit bool
}

func (e *storedError) Error() string { return e.text }

func (e *storedError) Code() Code { return e.code }

func (e *storedError) Is(target error) bool { return e.isLimit && target == ErrLimit }

package wield

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/wield/wield/schema"
)

// A Result describes a run that ended or paused. A run starts with a user's
// message, and Usage and Steps cover all of it, across pauses.
type Result struct {
	ID     string // the conversation's id; empty with no store
	Status Status

	// Messages is the whole history, ready to be sent. Each open call has a placeholder
	// result which says that it was not run, or that its outcome is unknown.
	Messages []Message

	Pending []ToolCall // the calls that wait for approval, with the arguments that would be executed
	Finish  Finish     // the finish reason of the last reply
	Limit   Limit      // if set, the model had to answer because the run reached this limit
	Steps   int
	Usage   Usage

	lastReply       Message
	answer          *string
	answerTool      *Tool
	openCalls       []OpenCall
	settledMessages []Message // nil unless a call waits for approval
	conversation    *Conversation
}

func (*Result) event() {}

// An OpenCall is a call of the latest turn that has no result yet.
type OpenCall struct {
	ToolCall
	Status CallStatus
}

// String returns the call and its status.
func (c OpenCall) String() string { return c.ToolCall.String() + " (" + string(c.Status) + ")" }

// CallStatus is the status of an [OpenCall].
type CallStatus string

// The statuses of an open call.
const (
	CallWaiting CallStatus = "waiting" // needs a decision
	CallQueued  CallStatus = "queued"  // is executed when the run continues
	CallStarted CallStatus = "started" // has side effects, and is running or was interrupted
)

// OpenCalls returns the calls that have no result yet, in order.
func (r *Result) OpenCalls() []OpenCall { return slices.Clone(r.openCalls) }

// SettledMessages returns the history for display. Unlike Messages, it has no placeholder
// result for a call that waits for approval, or that is queued in a paused run.
func (r *Result) SettledMessages() []Message {
	if r.settledMessages == nil {
		return r.Messages
	}
	return r.settledMessages
}

// Text returns the answer: the text of the run's last reply, or the JSON from a [Final] tool.
func (r *Result) Text() string {
	if r.answer != nil {
		return *r.answer
	}
	return r.lastReply.Text()
}

// Decode stores the answer from a [Final] tool in the value that v points to.
func (r *Result) Decode(v any) error {
	if r.answer == nil {
		return errors.New("wield: the run did not end in a call to a final tool; to force one, set Agent.Choice to wield.ChooseRequired")
	}
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("wield: Decode needs a pointer that is not nil, got %T", v)
	}
	var notes []schema.Note
	if r.answerTool != nil {
		notes = r.answerTool.notes
	}
	// As a struct field, a value of any type is decoded like an argument, including durations and named constants.
	wrapperType := reflect.StructOf([]reflect.StructField{{Name: "Answer", Type: pointer.Type().Elem(), Tag: `json:"answer,omitzero"`}})
	wrapperSchema, err := schema.Args(wrapperType, notes...)
	if err != nil {
		return fmt.Errorf("wield: decode the answer: %w", err)
	}
	wrapper := reflect.New(wrapperType)
	if _, _, err := wrapperSchema.Read([]byte(`{"answer":`+*r.answer+`}`), wrapper.Interface()); err != nil {
		return fmt.Errorf("wield: decode the answer into %T: %w", v, err)
	}
	pointer.Elem().Set(wrapper.Elem().Field(0))
	return nil
}

// Conversation returns the run's conversation, with or without a store, to resume it or
// to add a message. It is nil for a result from [State.Result].
func (r *Result) Conversation() *Conversation { return r.conversation }

// Result returns the result of the latest run. The error is [ErrPaused], or the error that stopped the run.
func (s *State) Result() (*Result, error) {
	history := s.messages[s.historyStart:]
	result := &Result{
		ID: s.id, Status: s.status, Messages: slices.Clone(history),
		Finish: s.run.finish, Limit: s.run.limit, Steps: s.run.stepCount, Usage: s.run.usage,
		lastReply: s.run.lastReply, answer: s.run.answer, answerTool: s.tools.byName[s.run.answerToolName],
	}
	err := s.run.stopCause
	if s.status == StatusPaused {
		err = ErrPaused
	}
	var settledResults []Message
	for _, call := range s.calls {
		message := call.closeIfOpen(err).resultMessage
		result.Messages = append(result.Messages, message)
		status := call.getStatus()
		if status != "" {
			result.openCalls = append(result.openCalls, OpenCall{call.toToolCall(), status})
		}
		if status == CallWaiting {
			result.Pending = append(result.Pending, call.toToolCall())
		} else if status != CallQueued || s.status != StatusPaused {
			settledResults = append(settledResults, message)
		}
	}
	if len(result.Pending) > 0 {
		result.settledMessages = slices.Concat(history, settledResults)
	}
	return result, err
}

// getStatus returns the call's status, or "" if it is done.
func (c callState) getStatus() CallStatus {
	switch c.stage {
	case stageWaiting, stageUndecided:
		return CallWaiting
	case stageReady:
		return CallQueued
	case stageStarted:
		return CallStarted
	}
	return ""
}

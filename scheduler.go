package wield

import (
	"errors"
	"fmt"
	"slices"
)

// ActionKind is the kind of an [Action].
type ActionKind string

// The kinds of action.
const (
	ActionGenerate ActionKind = "generate" // request the model's next turn
	ActionApprove  ActionKind = "approve"  // ask [Agent.Approver] about a call
	ActionExecute  ActionKind = "execute"  // execute a call
)

// An Action is a unit of work that [State.Step] schedules and [Executor.Execute] performs.
type Action struct {
	Kind ActionKind

	state   *State    // for ActionGenerate: the conversation to continue
	request *Request  // for ActionGenerate from a Binding, which has no State
	call    callState // for the other kinds: a copy, so that they run without access to the State
	scope   callScope
}

// defaultMaxCalls is the default of Agent.MaxCalls, and so the usual maximum of actions in a step.
const defaultMaxCalls = 64

// A callScope identifies the run that a call belongs to.
type callScope struct {
	conversationID string // for the log
	exclusionKey   string // calls with side effects that share this key never run concurrently
	callKeyPrefix  string // CallKey hashes it with the call's id
}

// Call returns the call to approve or execute. It is zero for [ActionGenerate].
func (a Action) Call() ToolCall { return a.call.toToolCall() }

// Traits returns ReadOnly, Idempotent and Timeout as they were recorded for the action's call.
func (a Action) Traits() Traits {
	return Traits{ReadOnly: a.call.readOnly, Idempotent: a.call.idempotent, Timeout: a.call.timeout}
}

// Repeatable reports whether the action is safe to execute more than once.
func (a Action) Repeatable() bool {
	return a.Kind != ActionExecute || a.call.readOnly || a.call.idempotent
}

func (s *State) newCallAction(kind ActionKind, call callState) Action {
	call.isRetry = call.isRetry || call.stage == stageStarted
	return Action{Kind: kind, call: call, scope: callScope{s.id, s.run.key, s.run.key}}
}

// Begin returns the record that starts a run with messages. It closes the calls that
// the previous run left open, without executing them. The key must be unique to this
// run, since [CallKey] is derived from it.
func (s *State) Begin(key string, messages ...Message) (Record, error) {
	if len(messages) == 0 {
		return Record{}, errNoMessages
	}
	if key == "" {
		return Record{}, errors.New("wield: the run key is empty")
	}
	messages, err := addMissingResults(messages)
	if err != nil {
		return Record{}, err
	}
	record := newRecord(StatusRunning)
	record.data.RunKey, record.data.Messages = key, messages
	for _, call := range s.calls {
		if call.isOpen() {
			record.calls = append(record.calls, call.closeIfOpen(errors.New("wield: a new run began while the call was open")))
		}
	}
	return record, nil
}

// Resume returns the record that continues a paused or stopped run and applies
// decisions. If any decision is invalid, it returns an error and applies none.
func (s *State) Resume(decisions ...Decision) (Record, error) {
	if s.status == "" {
		return Record{}, fmt.Errorf("%w: %q", ErrNotFound, s.id)
	}
	var changed []callState
	isDecided := func(id string) bool {
		return slices.ContainsFunc(changed, func(call callState) bool { return call.id == id })
	}
	for _, decision := range decisions {
		i := s.findCall(decision.ID)
		if i < 0 || !s.calls[i].awaitsApproval() || isDecided(decision.ID) {
			return Record{}, fmt.Errorf("%w: %q; decide once on each call in Result.Pending, by its ID", ErrNotWaiting, decision.ID)
		}
		call, err := s.calls[i].applyDecision(decision, s.tools, s.maxResultBytes)
		if err != nil {
			return Record{}, err
		}
		changed = append(changed, call)
	}
	for _, call := range s.calls {
		if call.stage == stageUndecided && !isDecided(call.id) {
			call.stage = stageWaiting // Ask again, since this process may have an approver.
			changed = append(changed, call)
		}
	}
	if s.status == StatusDone {
		return Record{}, nil
	}
	return newRecord(StatusRunning, changed...), nil
}

// Step returns the next actions, which may run concurrently, and a record that must be
// stored before they start. It assumes that no action is running, so it treats a
// started call without a result as interrupted by a crash.
func (s *State) Step() (Record, []Action) {
	if s.status != StatusRunning {
		return Record{}, nil
	}
	if len(s.calls) == 0 {
		if s.run.answer != nil {
			return newRecord(StatusDone), nil
		}
		return Record{}, []Action{{Kind: ActionGenerate, state: s, scope: callScope{conversationID: s.id}}}
	}
	if actions := s.scheduleReadOnlyCalls(); len(actions) > 0 {
		return Record{}, actions
	}
	return s.scheduleExclusiveCall(s.calls[s.findFirstOpenCall()])
}

// scheduleReadOnlyCalls returns the actions for the ready read-only calls that precede
// the first open call with side effects. One that awaits approval does not block the others.
func (s *State) scheduleReadOnlyCalls() []Action {
	var actions []Action
	for i := range s.calls {
		call := &s.calls[i]
		if call.stage == stageDone || call.readOnly && call.awaitsApproval() {
			continue
		}
		if !call.readOnly || call.stage != stageReady {
			break
		}
		if actions == nil {
			actions = make([]Action, 0, min(len(s.calls)-i, defaultMaxCalls))
		}
		actions = append(actions, s.newCallAction(ActionExecute, *call))
	}
	return actions
}

// scheduleExclusiveCall returns the step for the first open call, which no other call may overlap.
func (s *State) scheduleExclusiveCall(call callState) (Record, []Action) {
	switch {
	case call.stage == stageUndecided:
		return newRecord(StatusPaused), nil
	case call.stage == stageWaiting:
		return Record{}, []Action{s.newCallAction(ActionApprove, call)}
	case call.stage == stageStarted && !call.idempotent:
		return newRecord(StatusRunning, call.closeAsInterrupted(nil)), nil
	case s.run.hasUnknownOutcome(call):
		return newRecord(StatusRunning, call.closeAsUnsafeRepeat()), nil
	}
	action := s.newCallAction(ActionExecute, call)
	call.stage = stageStarted
	return newRecord(StatusRunning, call), []Action{action}
}

// Fail returns the record for an action that returned an error or was lost with its
// process. An executed call gets a failed result, or an unknown one if it has side
// effects, and the run continues. For any other action, Fail is [State.Stop].
func (s *State) Fail(action Action, cause error) Record {
	i := s.findCall(action.call.id)
	switch {
	case action.Kind != ActionExecute || i < 0:
		return s.Stop(cause)
	case s.calls[i].readOnly:
		return newRecord(StatusRunning, s.calls[i].withResult(newFailedResult(textFailed, cause)))
	}
	return newRecord(StatusRunning, s.calls[i].closeIfOpen(cause))
}

// Stop returns the record that stops the run with cause. Open calls stay open until it is resumed.
func (s *State) Stop(cause error) Record {
	record := Record{data: recordData{Status: StatusStopped}, cause: cause}
	if turnErr, ok := errors.AsType[*turnError](cause); ok {
		record.data.Usage, record.data.Limit = turnErr.usage, turnErr.limit
	}
	return record
}

// A turnError is the error of a failed turn, with its token usage and the limit that it reached.
type turnError struct {
	error
	usage Usage
	limit Limit
}

func (e *turnError) Unwrap() error { return e.error }

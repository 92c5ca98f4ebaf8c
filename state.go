package wield

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/wield/wield/internal/callid"
)

// A State is the result of applying a conversation's records: the history, the open
// calls, the decisions and the usage. [Agent] and [Conversation] manage one for you.
// Use it directly only to run the loop in another runtime, as package temporal does:
//
//  1. Acquire [Store.Lock], and load the stored records with [Journal.Load].
//  2. Append the record from [State.Begin] or [State.Resume].
//  3. Call [State.Step] and append its record. Pass each of its actions to [Executor.Execute],
//     and append the record that it returns, or after an error the one from [State.Fail].
//  4. Repeat step 3 until it returns a zero record and no action, then call [State.Result].
//
// [Journal.Append] stores a record and calls [State.Apply], the only method that changes
// the conversation. No method performs I/O. A State is not safe for concurrent use.
// Create one with [Executor.NewState]; the zero value is not usable.
type State struct {
	id             string
	tools          *toolset
	maxResultBytes int

	status        Status
	messages      []Message      // the agent's system message, if any, then the history
	historyStart  int            // the index in messages at which the history starts
	calls         []callState    // the latest turn's calls, until all of them are done
	callIndexes   map[string]int // indexes in calls by id; nil up to maxLinearSearchCalls calls
	revealedTools []string       // the Deferred tools that results have revealed
	maskedCount   int            // requests mask the results in this many leading messages of the history
	contextTokens int            // the tokens of the last reply and its request
	run           runState
}

// runState is the part of a State that each new run resets.
type runState struct {
	key             string
	lastReply       Message
	finish          Finish
	stepCount       int
	hasCalledTool   bool
	usage           Usage
	limit           Limit
	answer          *string // the result of a Final tool
	answerToolName  string
	stopCause       error
	failureCounts   map[callid.Signature]int
	unknownOutcomes map[callid.Signature]bool
	declaredTools   []*Tool // the tools of the last request; not stored
}

// maxLinearSearchCalls is the number of calls up to which a linear search is faster than a map.
const maxLinearSearchCalls = 32

// Status returns the conversation's status, or "" if no record has been applied.
func (s *State) Status() Status { return s.status }

// Apply applies one record. Records must be applied in the order in which they are stored.
func (s *State) Apply(record Record) error {
	if record.IsZero() {
		return nil
	}
	data := &record.data
	if data.Reply.data != nil {
		if len(s.calls) > 0 {
			return errors.New("wield: the record has a reply, but calls of the previous turn are open")
		}
		s.applyReply(data)
	}
	for _, call := range record.calls {
		if err := s.applyCall(call); err != nil {
			return err
		}
	}
	if s.findFirstOpenCall() < 0 {
		s.closeTurn()
	}
	if data.RunKey != "" {
		if len(s.calls) > 0 {
			return errors.New("wield: the record begins a run, but calls of the previous run are open")
		}
		s.run = runState{key: data.RunKey}
		s.appendMessages(data.Messages...)
	}
	s.status = data.Status
	s.run.usage = s.run.usage.Add(data.Usage)
	s.run.limit = cmp.Or(data.Limit, s.run.limit)
	s.run.stopCause = record.cause
	return nil
}

func (s *State) appendMessages(messages ...Message) {
	s.messages = append(s.messages, messages...)
	s.revealedTools = appendRevealedTools(s.revealedTools, messages)
}

func (s *State) applyReply(data *recordData) {
	s.messages = append(s.messages, data.Reply)
	s.maskedCount, s.contextTokens = max(s.maskedCount, data.MaskedCount), data.ContextTokens
	s.run.lastReply, s.run.finish, s.run.limit = data.Reply, data.Finish, ""
	s.run.stepCount++
	calls := data.Reply.data.calls
	s.calls = slices.Grow(s.calls, len(calls))
	for _, call := range calls {
		s.run.hasCalledTool = true
		s.calls = append(s.calls, newCallState(call))
	}
	if len(calls) > maxLinearSearchCalls {
		s.callIndexes = make(map[string]int, len(calls))
		for i, call := range calls {
			s.callIndexes[call.ID] = i
		}
	}
}

func (s *State) applyCall(call callState) error {
	i := s.findCall(call.id)
	switch {
	case i < 0 || !s.calls[i].isOpen():
		return fmt.Errorf("wield: the record changes the call %q, which is not open", call.id)
	case call.stage == stageDone && call.getResult().ID != call.id:
		return fmt.Errorf("wield: the record closes the call %q without its result", call.id)
	case call.isOpen() && call.stage != stageReady && call.stage != stageStarted && !call.awaitsApproval():
		return fmt.Errorf("wield: the record gives the call %q the unknown stage %q", call.id, call.stage)
	}
	previous := &s.calls[i]
	if !call.argsChanged {
		call.args = previous.args
	}
	call.name, call.argsChanged, call.decision = previous.name, false, nil
	call.isRetry = previous.isRetry || previous.stage == stageStarted && call.stage == stageStarted
	s.calls[i] = call
	if call.stage == stageDone {
		s.run.recordOutcome(call)
	}
	return nil
}

// findCall returns the index in s.calls of the call with the given id, or -1.
func (s *State) findCall(id string) int {
	if i, ok := s.callIndexes[id]; ok {
		return i
	}
	for i := range s.calls {
		if s.calls[i].id == id {
			return i
		}
	}
	return -1
}

// findFirstOpenCall returns the index in s.calls of the first call that is not done, or -1.
func (s *State) findFirstOpenCall() int {
	for i := range s.calls {
		if s.calls[i].stage != stageDone {
			return i
		}
	}
	return -1
}

// closeTurn appends the results of a finished turn to the history, in the order of the calls.
func (s *State) closeTurn() {
	for i := range s.calls {
		s.appendMessages(s.calls[i].resultMessage)
	}
	clear(s.calls)
	s.calls, s.callIndexes = s.calls[:0], nil
}

// recordOutcome updates the failure counts, the unknown outcomes and the answer for a call that is done.
func (r *runState) recordOutcome(call callState) {
	outcome := call.getResult().Outcome
	if outcome == Succeeded {
		if !call.readOnly {
			clear(r.failureCounts) // After a side effect, the calls that failed may succeed.
		}
		if len(r.failureCounts) > 0 {
			delete(r.failureCounts, call.getSignature())
		}
		if r.answer == nil && call.answer != nil {
			r.answer, r.answerToolName = call.answer, call.name
		}
		return
	}
	if r.failureCounts == nil {
		r.failureCounts, r.unknownOutcomes = map[callid.Signature]int{}, map[callid.Signature]bool{}
	}
	signature := call.getSignature()
	r.failureCounts[signature]++
	if outcome == Unknown { // This includes idempotent tools, since a new call has a new CallKey.
		r.unknownOutcomes[signature] = true
	}
}

// hasUnknownOutcome reports whether an identical earlier call of the run has an unknown outcome.
func (r *runState) hasUnknownOutcome(call callState) bool {
	return len(r.unknownOutcomes) > 0 && r.unknownOutcomes[call.getSignature()]
}

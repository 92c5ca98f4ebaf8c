package wield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// An Executor is a validated [Agent] with its defaults applied. It performs the actions
// that [State.Step] schedules. It is immutable and safe for concurrent use.
// Create one with [Agent.NewExecutor].
type Executor struct {
	agent Agent // its Model is wrapped in the hooks
	tools *toolset
}

// NewExecutor returns the agent's executor, or the error from [Agent.Validate].
func (a Agent) NewExecutor() (*Executor, error) {
	for _, limit := range []struct {
		name  string
		value int64
	}{
		{"MaxSteps", int64(a.MaxSteps)}, {"MaxCalls", int64(a.MaxCalls)}, {"MaxRepeats", int64(a.MaxRepeats)},
		{"MaxTokens", int64(a.MaxTokens)}, {"MaxParallel", int64(a.MaxParallel)}, {"MaxResultBytes", int64(a.MaxResultBytes)},
		{"ContextWindow", int64(a.ContextWindow)}, {"ToolTimeout", int64(a.ToolTimeout)},
	} {
		if limit.value < 0 {
			return nil, fmt.Errorf("wield: Agent.%s is negative (%d); use zero for the default", limit.name, limit.value)
		}
	}
	tools := a.validatedTools
	if tools == nil || !slices.Equal(tools.allTools, a.Tools) {
		var err error
		if tools, err = newToolset(a.Tools); err != nil {
			return nil, err
		}
	}
	a.Tools = tools.allTools
	a.MaxSteps = cmp.Or(a.MaxSteps, 25)
	a.MaxCalls = cmp.Or(a.MaxCalls, defaultMaxCalls)
	a.MaxRepeats = cmp.Or(a.MaxRepeats, 3)
	a.MaxParallel = cmp.Or(a.MaxParallel, DefaultMaxParallel)
	a.MaxResultBytes = cmp.Or(a.MaxResultBytes, 64<<10)
	a.ToolTimeout = cmp.Or(a.ToolTimeout, time.Minute)
	if a.Model != nil {
		for _, hook := range slices.Backward(a.Hooks) {
			if hook.Model != nil {
				a.Model = hook.Model(a.Model)
			}
		}
	}
	return &Executor{agent: a, tools: tools}, nil
}

// NewState returns the state of an empty conversation with the given id.
func (e *Executor) NewState(id string) *State {
	state := &State{id: id, tools: e.tools, maxResultBytes: e.agent.MaxResultBytes, messages: make([]Message, 0, 8)}
	if e.agent.System != "" {
		state.messages, state.historyStart = append(state.messages, System(e.agent.System)), 1
	}
	return state
}

// Execute performs action, logs its outcome and returns its record. A tool's failure is a
// result, not an error. After an error, apply the record from [State.Fail].
//
// An [ActionGenerate] uses the State that scheduled it, which nothing else may use
// meanwhile. Other actions do not, so they may run while records are applied.
func (e *Executor) Execute(ctx context.Context, action Action) (Record, error) {
	if action.state == nil && action.call.id == "" {
		return Record{}, errors.New("wield: the action was not returned by State.Step")
	}
	action.call.prepared = preparedCall{} // Concurrent attempts must not share decoded arguments.
	record, _, err := e.executeAction(ctx, &action, observer{})
	if err != nil {
		return Record{}, err
	}
	if action.Kind == ActionExecute && record.calls[0].isOpen() && ctx.Err() != nil {
		return Record{}, context.Cause(ctx)
	}
	e.Log(ctx, action.scope.conversationID, record)
	return record, nil
}

// An observer receives the events of an action while it runs. Any field may be nil.
type observer struct {
	emit       func(Event) bool // receives deltas and retries; returning false ends the turn
	onCallHint func(ToolCall)   // receives calls that appear complete before their reply is
	onProgress func(Progress)   // called on the tool's goroutine
}

// sendEvent passes event to emit, if that is set, and reports whether the turn should continue.
func (o observer) sendEvent(event Event) bool { return o.emit == nil || o.emit(event) }

// executeAction performs every action, for the agent, a Binding and Execute.
// The reply is not nil only for ActionGenerate.
func (e *Executor) executeAction(ctx context.Context, action *Action, observer observer) (Record, *Reply, error) {
	switch action.Kind {
	case ActionGenerate:
		if action.request != nil {
			reply, _, err := e.generateValidReply(ctx, action.request, observer)
			return Record{}, reply, err
		}
		return e.generateTurn(ctx, action.state, observer)
	case ActionApprove:
		call, err := e.requestApproval(ctx, action.call)
		return newRecord(StatusRunning, call), nil, err
	case ActionExecute:
		call, usage := e.executeWithRecovery(ctx, action.scope, action.call, observer.onProgress)
		record := newRecord(StatusRunning, call)
		record.data.Usage = usage
		return record, nil, nil
	}
	return Record{}, nil, fmt.Errorf("wield: unknown action kind %q", action.Kind)
}

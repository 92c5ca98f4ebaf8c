package wield

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Tool returns a tool that runs the agent on a task and returns its answer. Its
// tokens count toward the calling run. If the agent has no Approver or Permit, it uses
// the caller's. Unless opts override them, the tool has side effects and a timeout of ten minutes.
//
// The nested run is not stored and cannot pause: if a call gets no decision, the task
// fails. A task that fails after a side effect has the outcome [Unknown].
func (a Agent) Tool(name, description string, opts ...Option) (*Tool, error) {
	executor, err := a.NewExecutor()
	if err != nil {
		return nil, err
	}
	a.Store = nil // A stored task could be resumed after its caller was told that it had ended.
	type args struct {
		Task string `json:"task" description:"What to do, with every fact that is needed: the agent sees nothing else."`
	}
	return NewTool(name, description, func(ctx context.Context, input args) (string, error) {
		agent, parent := a, getCallContext(ctx)
		if parent != nil && agent.Approver == nil {
			agent.Approver = parent.executor.agent.Approver
		}
		if parent != nil && agent.Permit == nil {
			agent.Permit = parent.executor.agent.Permit
		}
		result, err := agent.Run(ctx, User(input.Task))
		if parent != nil {
			parent.addUsage(result.Usage)
		}
		if errors.Is(err, ErrPaused) {
			err = Errorf("The task stopped before %s, which needs an approval that nobody here can give.", result.Pending[0].Name)
		}
		if err != nil && executor.hasSideEffect(result.Messages) {
			err = fmt.Errorf("%w: %w", err, ErrUnknownOutcome)
		}
		return result.Text(), err
	}, append([]Option{Timeout(10 * time.Minute)}, opts...)...)
}

// hasSideEffect reports whether a call with side effects in messages succeeded or has an unknown outcome.
func (e *Executor) hasSideEffect(messages []Message) bool {
	for _, message := range messages {
		for result := range message.iterateResults {
			tool := e.tools.byName[result.Name]
			if tool != nil && !tool.traits.ReadOnly && (result.Outcome == Succeeded || result.Outcome == Unknown) {
				return true
			}
		}
	}
	return false
}

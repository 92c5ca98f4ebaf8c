package wield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Each of these notes is appended to one request, and is not stored in the history.
const (
	noteLastTurn      = "No more tools can be used. Answer now from what you have, and say what is left undone."
	noteLastTurnFinal = "No more tools can be used, except to give your final answer. Give it now, from what you have."
	noteTruncatedCall = "Your last tool call was cut off by the output limit, and did not run. Make it shorter, or split the work into several calls."
)

// maxTruncationRetries bounds the retries of one turn after the output limit truncated a call.
const maxTruncationRetries = 2

// generateTurn requests the model's next turn and returns its record. It retries with
// a compacted history after a context overflow, and with a note after a truncated call.
func (e *Executor) generateTurn(ctx context.Context, state *State, observer observer) (Record, *Reply, error) {
	if usedTokens := state.run.usage.Total(); e.agent.MaxTokens > 0 && usedTokens >= e.agent.MaxTokens {
		err := fmt.Errorf("%w: it has used %d tokens, and MaxTokens is %d", ErrLimit, usedTokens, e.agent.MaxTokens)
		return Record{}, nil, &turnError{error: err, limit: LimitTokens}
	}
	record := newRecord(StatusRunning)
	data := &record.data
	data.Limit, data.MaskedCount = e.findReachedLimit(state), state.compactForWindow(e.agent.ContextWindow)
	state.run.declaredTools = e.declareTools(ctx, state.run.declaredTools, state.revealedTools)
	var notes []Message
	if data.Limit != "" && e.tools.hasFinal {
		notes = append(notes, User(noteLastTurnFinal))
	} else if data.Limit != "" {
		notes = append(notes, User(noteLastTurn))
	}
	for truncationCount := 0; ; {
		request := &Request{
			Messages: append(state.buildView(data.MaskedCount), notes...),
			Tools:    state.run.declaredTools, Choice: e.selectToolChoice(state), Stream: observer.emit != nil,
		}
		reply, rejectedTokens, err := e.generateValidReply(ctx, request, observer)
		if err == nil {
			e.recordReply(ctx, state, reply, &record)
			data.ContextTokens = reply.Usage.Total() - rejectedTokens
			return record, reply, nil
		}
		shouldRetry := false
		if modelErr, ok := errors.AsType[*ModelError](err); ok && ctx.Err() == nil {
			data.Usage = data.Usage.Add(modelErr.Usage)
			switch {
			case modelErr.Kind == KindContextLength:
				maskedCount := state.compactAfterOverflow(data.MaskedCount)
				shouldRetry = maskedCount > data.MaskedCount
				data.MaskedCount = maskedCount
			case modelErr.Kind == KindCutOff && !modelErr.Retryable && truncationCount < maxTruncationRetries:
				if truncationCount == 0 {
					notes = append(notes, User(noteTruncatedCall))
				}
				shouldRetry = true
				truncationCount++
			}
		}
		if shouldRetry && !observer.sendEvent(Retry{Err: err}) {
			shouldRetry, err = false, errConsumerStopped
		}
		if !shouldRetry {
			return Record{}, nil, &turnError{error: fmt.Errorf("wield: step %d: %w", state.run.stepCount+1, err), usage: data.Usage}
		}
	}
}

// findReachedLimit returns the limit that makes the next turn the last one, or "".
func (e *Executor) findReachedLimit(state *State) Limit {
	switch {
	case state.run.limit == LimitRepeats:
		return LimitRepeats
	case state.run.stepCount >= e.agent.MaxSteps:
		return LimitSteps
	}
	return ""
}

// selectToolChoice returns the tool choice for the next request.
func (e *Executor) selectToolChoice(state *State) ToolChoice {
	isLastTurn, choice := e.findReachedLimit(state) != "", e.agent.Choice
	switch {
	case isLastTurn && (e.tools.hasFinal || len(state.run.declaredTools) == 0):
		return ChooseAuto
	case isLastTurn || choice == ChooseNone:
		return ChooseNone
	case state.run.hasCalledTool && (choice != ChooseRequired || !e.tools.hasFinal):
		return ChooseAuto
	}
	return choice
}

// declareTools returns the tools for a request: previousTools, then any permitted tools
// that are eager, chosen or revealed. Vendors bind caches and signatures to the list, so
// a tool stays in it after its permission is revoked, and its calls are rejected instead.
func (e *Executor) declareTools(ctx context.Context, previousTools []*Tool, revealedNames []string) []*Tool {
	if e.agent.Permit == nil && !e.tools.hasDeferred() {
		return e.tools.allTools
	}
	isDeclared := make(map[*Tool]bool, len(previousTools))
	for _, tool := range previousTools {
		isDeclared[tool] = true
	}
	tools := slices.Clip(previousTools)
	addTool := func(tool *Tool) {
		if tool != nil && !isDeclared[tool] && e.isPermitted(ctx, tool) {
			isDeclared[tool] = true
			tools = append(tools, tool)
		}
	}
	for _, tool := range e.tools.eagerTools {
		addTool(tool)
	}
	addTool(e.tools.byName[e.agent.Choice.Tool()])
	for _, name := range revealedNames {
		addTool(e.tools.byName[name])
	}
	return tools
}

// recordReply adds reply and the initial state of each of its calls to record, and sets its status.
func (e *Executor) recordReply(ctx context.Context, state *State, reply *Reply, record *Record) {
	data, toolCalls := &record.data, reply.Message.getData().calls
	data.Reply, data.Finish, data.Usage = reply.Message, reply.Finish, data.Usage.Add(reply.Usage)
	isLastTurn, hasOpenCall := data.Limit != "", false
	record.calls = make([]callState, len(toolCalls))
	for i, toolCall := range toolCalls {
		call, limit := e.admitCall(ctx, state, toolCall, i)
		record.calls[i] = call
		hasOpenCall = hasOpenCall || call.isOpen()
		data.Limit = cmp.Or(limit, data.Limit)
	}
	switch {
	case len(toolCalls) == 0 && reply.Finish != FinishPause:
		data.Status = StatusDone
	case isLastTurn && !hasOpenCall || state.run.stepCount > e.agent.MaxSteps:
		data.Status = StatusStopped
		record.cause = fmt.Errorf("%w on %s, and the model gave no answer in its last turn; see its calls in Result.Messages, or raise the agent's limit", ErrLimit, data.Limit)
	}
}

// admitCall validates the call at index in a reply, and applies the run's limits to it.
// It also returns LimitRepeats if the call has reached that limit.
func (e *Executor) admitCall(ctx context.Context, state *State, toolCall ToolCall, index int) (callState, Limit) {
	reject := func(call callState, reason string) callState {
		return e.rejectCall(call, "This call was not run: "+reason+".", errors.New("wield: "+reason))
	}
	tool := e.tools.byName[toolCall.Name]
	isFinalTool := tool != nil && tool.traits.Final
	switch {
	case e.agent.Choice == ChooseNone, e.findReachedLimit(state) != "" && !isFinalTool:
		return reject(newCallState(toolCall), "tool calls are disabled for this turn"), ""
	case index >= e.agent.MaxCalls:
		return reject(newCallState(toolCall), fmt.Sprintf("one turn may have %d calls at most", e.agent.MaxCalls)), ""
	}
	call := e.validateCall(ctx, toolCall)
	if len(state.run.failureCounts) > 0 && state.run.failureCounts[call.getSignature()] >= e.agent.MaxRepeats {
		return reject(call, fmt.Sprintf("the same call has failed %d times", e.agent.MaxRepeats)), LimitRepeats
	}
	if call.isOpen() && state.run.hasUnknownOutcome(call) {
		return call.closeAsUnsafeRepeat(), ""
	}
	return call, ""
}

package wield

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"slices"
)

// A Binding is a model with tools, for a manual loop: [Binding.Invoke] requests
// one turn, and [Binding.Call] executes one call. It is immutable and safe for concurrent use.
type Binding struct {
	executor     *Executor
	err          error // from validating the agent; every method returns it
	system       []Message
	exclusionKey string
}

// BindTools returns a binding with the default limits. The model is unchanged.
func BindTools(model Model, tools ...*Tool) *Binding {
	return Agent{Model: model, Tools: tools}.Bind()
}

// Bind returns a binding with the agent's model, tools, instructions, choice,
// permissions, approver, logger, hooks and per-call limits. A binding
// that is only used for [Binding.Call] needs no model.
func (a Agent) Bind() *Binding {
	executor, err := a.NewExecutor()
	if err != nil {
		executor = &Executor{agent: a, tools: new(toolset)} // Call still logs its failure.
	}
	binding := &Binding{executor: executor, err: err, exclusionKey: rand.Text()}
	if a.System != "" {
		binding.system = []Message{System(a.System)}
	}
	return binding
}

// WithChoice returns a binding that sends choice with every request.
func (b *Binding) WithChoice(choice ToolChoice) *Binding {
	clone := *b
	clone.executor = new(*b.executor)
	clone.executor.agent.Choice = choice
	return &clone
}

// Invoke requests the model's next turn, without streaming. It executes no tool.
func (b *Binding) Invoke(ctx context.Context, history ...Message) (*Reply, error) {
	return b.generateReply(ctx, history, nil)
}

// Stream is [Binding.Invoke] as events: deltas as they arrive, each [ToolCall]
// once the reply is complete, and last the [*Reply] or a nil event with the error.
func (b *Binding) Stream(ctx context.Context, history ...Message) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		isReading := true
		emit := func(event Event) bool {
			isReading = yield(event, nil)
			return isReading
		}
		reply, err := b.generateReply(ctx, history, emit)
		if err == nil {
			emitReply(reply, emit)
		} else if isReading {
			yield(nil, err)
		}
	}
}

func (b *Binding) generateReply(ctx context.Context, history []Message, emit func(Event) bool) (*Reply, error) {
	if err := cmp.Or(b.err, checkLatestTurn(history)); err != nil {
		return nil, err
	}
	executor := b.executor
	var revealedNames []string
	if executor.tools.hasDeferred() {
		revealedNames = appendRevealedTools(nil, history)
	}
	request := &Request{Messages: slices.Clip(history), Tools: executor.declareTools(ctx, nil, revealedNames), Choice: executor.agent.Choice, Stream: emit != nil}
	if b.system != nil {
		request.Messages = slices.Concat(b.system, history)
	}
	_, reply, err := executor.executeAction(ctx, &Action{Kind: ActionGenerate, request: request}, observer{emit: emit})
	if err != nil {
		return nil, err
	}
	exemptUnrelatedCalls(b.exclusionKey, history, reply.Message)
	return reply, nil
}

// Call executes one call, with the same checks and limits as an agent. The message
// can always be appended to the history. If the call did not succeed, the error is its cause.
//
// A call that needs approval is executed only if one of decisions, or else the agent's
// Approver, allows it. With no decision, the error is [ErrPaused]: discard the message,
// show [ToolResult.Args] to a person, and call again with their decision.
func (b *Binding) Call(ctx context.Context, call ToolCall, decisions ...Decision) (Message, error) {
	closed := b.executeCall(ctx, call, decisions)
	b.executor.logCallChange(ctx, "", &closed)
	return closed.resultMessage, closed.getResult().Err
}

// executeCall takes a call through validation, approval and execution, and returns it in stageDone.
func (b *Binding) executeCall(ctx context.Context, toolCall ToolCall, decisions []Decision) callState {
	if b.err != nil {
		return newCallState(toolCall).closeAsNotRun(textFailed, b.err)
	}
	executor := b.executor
	call := executor.validateCall(ctx, toolCall)
	var err error
	if i := slices.IndexFunc(decisions, func(decision Decision) bool { return decision.ID == call.id }); i >= 0 && call.isOpen() {
		call, err = call.applyDecision(decisions[i], executor.tools, executor.agent.MaxResultBytes)
	} else if call.awaitsApproval() {
		call, err = b.runCallAction(ctx, Action{Kind: ActionApprove, call: call})
	}
	if err != nil {
		call.stage, call.decision = stageWaiting, nil
		return call.closeIfOpen(err)
	}
	if call.stage == stageReady {
		executor.logCallChange(ctx, "", &call)
		call.decision = nil
		// Servers reuse call ids across conversations, so only a random prefix makes CallKey unique.
		scope := callScope{exclusionKey: b.exclusionKey, callKeyPrefix: rand.Text()}
		call, _ = b.runCallAction(ctx, Action{Kind: ActionExecute, call: call, scope: scope})
	}
	if call.awaitsApproval() {
		result := call.closeIfOpen(fmt.Errorf("%w: %s", ErrPaused, call.name)).getResult()
		result.Args, result.Repairs = call.prepared.input.args, call.prepared.input.repairs
		return call.withResult(result)
	}
	return call.closeIfOpen(context.Cause(ctx))
}

func (b *Binding) runCallAction(ctx context.Context, action Action) (callState, error) {
	record, _, err := b.executor.executeAction(ctx, &action, observer{})
	return record.calls[0], err
}

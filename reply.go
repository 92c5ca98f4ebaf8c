package wield

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield/internal/callid"
	"github.com/wield/wield/internal/callmarkup"
)

var errConsumerStopped = errors.New("wield: the consumer stopped reading the stream")

// generateReply is the only caller of Model.Generate. It returns a complete reply whose
// call ids are unique in the conversation.
func (e *Executor) generateReply(ctx context.Context, request *Request, observer observer) (*Reply, error) {
	if e.agent.Model == nil {
		return nil, errors.New("the model is nil; open one with provider.Open")
	}
	if err := request.Choice.Validate(request.Tools); err != nil {
		return nil, err
	}
	if len(e.agent.Hooks) > 0 {
		ctx = context.WithValue(ctx, executorKey{}, e)
	}
	var reply *Reply
	hasStreamedText := false
	for event, err := range e.agent.Model.Generate(ctx, request) {
		if err != nil {
			return nil, err
		}
		switch event := event.(type) {
		case nil:
			continue
		case *Reply:
			reply = event
			continue
		case ToolCall:
			if observer.onCallHint != nil {
				observer.onCallHint(event)
			}
			continue
		case TextDelta:
			hasStreamedText = true
		case Retry:
			hasStreamedText = false
		}
		if !observer.sendEvent(event) {
			return nil, errConsumerStopped
		}
	}
	if reply == nil {
		return nil, &ModelError{Kind: KindCutOff, Message: "the model's events ended without a reply", Retryable: true, Err: ctx.Err()}
	}
	if reply.Finish == FinishLength && len(reply.Message.getData().calls) > 0 {
		return nil, &ModelError{Kind: KindCutOff, Message: "the output limit was reached inside a tool call", Usage: reply.Usage}
	}
	reply = deduplicateCalls(reply, request.Messages)
	if observer.emit != nil && !hasStreamedText {
		if text := reply.Text(); text != "" && !observer.emit(TextDelta{text}) {
			return nil, errConsumerStopped
		}
	}
	return reply, nil
}

// emitReply emits the calls of a complete reply, then the reply. Calls are not emitted
// earlier, so that a consumer never acts on a call from a reply that then fails.
func emitReply(reply *Reply, emit func(Event) bool) {
	for _, call := range reply.Message.getData().calls {
		if !emit(call.clone()) {
			return
		}
	}
	emit(reply)
}

// deduplicateCalls drops the calls that reply contains twice, and replaces each id that
// is empty or already used in reply or history. If nothing changes, it returns reply.
func deduplicateCalls(reply *Reply, history []Message) *Reply {
	calls := reply.Message.getData().calls
	ids := make(map[string]bool, len(calls))
	for _, call := range calls {
		ids[call.ID] = true
	}
	hasUniqueIDs := len(ids) == len(calls) && !ids[""] && (len(ids) == 0 || !containsCall(history, func(id string) bool { return ids[id] }))
	if hasUniqueIDs && reply.Message.Role() == RoleAssistant {
		return reply
	}
	var deduplicator callid.Deduplicator
	for _, message := range history {
		for _, call := range message.getData().calls {
			deduplicator.Reserve(call.ID)
		}
	}
	var parts []Part
	for i, part := range reply.Message.getData().parts {
		if call, ok := part.(ToolCall); ok {
			if deduplicator.IsDuplicate(call.ID, call.Name, string(call.Args)) {
				continue
			}
			call.ID = deduplicator.AssignID(call.ID, func(attempt int) string { return fmt.Sprintf("call_%d_%d", len(history), i+attempt) })
			part = call
		}
		parts = append(parts, part)
	}
	reply = new(*reply)
	reply.Message = NewMessage(RoleAssistant, parts...)
	return reply
}

// maxReplyAttempts bounds the requests of one turn whose replies have neither calls nor an answer.
const maxReplyAttempts = 3

// A replyDefect is the reason that a reply without calls is not an answer.
type replyDefect struct {
	reason string // for the program
	note   string // for the model; appended to one request, and not stored in the history
}

var (
	defectEmpty      = &replyDefect{"is empty", "Your last reply was empty. Continue with the task, and give your answer as text."}
	defectCallAsText = &replyDefect{
		"holds a tool call as text, which the server did not parse",
		"Your last reply held a tool call as text, so no tool ran. Make the call again in the proper format, or answer without call markup.",
	}
)

// findReplyDefect returns the defect of a reply that would end the run, or nil.
func findReplyDefect(request *Request, reply *Reply) *replyDefect {
	if len(reply.Message.getData().calls) > 0 || reply.Finish == FinishPause || reply.Finish == FinishRefusal {
		return nil
	}
	switch text := reply.Text(); {
	case strings.TrimSpace(text) == "":
		return defectEmpty
	case len(request.Tools) > 0 && callmarkup.Contains(text, func(name string) bool { return containsTool(request.Tools, name) }):
		return defectCallAsText
	}
	return nil
}

// generateValidReply repeats generateReply, with a note, while the reply has a defect. The
// reply's usage includes that of the rejected replies, whose total is rejectedTokens.
func (e *Executor) generateValidReply(ctx context.Context, original *Request, observer observer) (_ *Reply, rejectedTokens int, _ error) {
	var rejectedUsage Usage
	for attempt, request := 1, original; ; attempt++ {
		reply, err := e.generateReply(ctx, request, observer)
		if err != nil {
			return nil, 0, addErrorUsage(err, rejectedUsage)
		}
		defect := findReplyDefect(original, reply)
		if defect == nil {
			if attempt > 1 {
				reply = new(*reply)
				reply.Usage = reply.Usage.Add(rejectedUsage)
			}
			return reply, rejectedUsage.Total(), nil
		}
		rejectedUsage = rejectedUsage.Add(reply.Usage)
		rejection := &ModelError{Kind: KindMalformed, Usage: rejectedUsage, Message: fmt.Sprintf("reply %d of %d %s", attempt, maxReplyAttempts, defect.reason)}
		if reply.Finish == FinishLength { // Another attempt would reach the same limit.
			rejection.Message = "the output limit was reached, and the reply " + defect.reason + "; raise provider.MaxTokens"
			return nil, 0, rejection
		}
		if attempt == maxReplyAttempts {
			return nil, 0, rejection
		}
		if !observer.sendEvent(Retry{Err: rejection}) {
			return nil, 0, errConsumerStopped
		}
		request = new(*original)
		request.Messages = append(slices.Clip(original.Messages), User(defect.note))
	}
}

// addErrorUsage returns a copy of the [*ModelError] in err with usage added, or err if there is nothing to add.
func addErrorUsage(err error, usage Usage) error {
	modelErr, ok := errors.AsType[*ModelError](err)
	if !ok || usage == (Usage{}) {
		return err
	}
	modelErr = new(*modelErr)
	modelErr.Usage = modelErr.Usage.Add(usage)
	return modelErr
}

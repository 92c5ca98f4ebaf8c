package agui

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/wield/wield"
)

// A requestRun serves one request, by converting the agent's events to AG-UI events.
type requestRun struct {
	input   *runInput
	stream  *eventStream
	tools   toolView
	observe func(context.Context, string, wield.Message) func(wield.Event, error)

	history          []wield.Message  // the complete messages, for a snapshot
	calls            []wield.ToolCall // the calls of the latest reply
	replyNumber      int              // the 1-based number of the next reply
	openMessageID    string           // the id of the message that is being streamed, if any
	hasSentText      bool             // the client has received text of the next reply
	hasSentReasoning bool             // the client has received reasoning of the next reply
}

// serveRequest executes the request, and returns the event that ends the stream.
func (r *requestRun) serveRequest(ctx context.Context, agent wield.Agent, id string) (*event, error) {
	// The lock covers the plan too, or two copies of a request could both start a run.
	conversation := agent.Conversation(id)
	unlock, lockErr := acquireLock(ctx, conversation)
	if lockErr == nil {
		defer unlock()
	} else if r.input.newestID != "" || !errors.Is(lockErr, wield.ErrBusy) {
		return nil, lockErr
	}
	thread, err := conversation.Load(ctx)
	if err != nil && !errors.Is(err, wield.ErrNotFound) {
		return nil, err
	}
	r.history = thread.SettledMessages()
	if lockErr != nil {
		r.sendSnapshot()
		return nil, lockErr
	}
	p, err := r.tools.planRequest(r.input, thread)
	if err != nil {
		return nil, err
	}
	r.replyNumber = 1
	for _, m := range r.history {
		if m.Role() == wield.RoleAssistant {
			r.replyNumber, r.calls = r.replyNumber+1, m.ToolCalls()
		}
	}
	r.hasSentReasoning = r.input.hasMessage(formatReasoningID(r.replyNumber))

	var (
		events      iter.Seq2[wield.Event, error]
		userMessage wield.Message
	)
	switch {
	case p.begin:
		userMessage = r.input.newest.WithID(r.input.newestID)
		r.history = append(slices.Clip(thread.Messages), userMessage)
		events, thread.Usage = conversation.Stream(ctx, userMessage), wield.Usage{}
	case p.resume:
		events = conversation.ResumeStream(ctx, p.decisions...)
	default:
		r.sendSnapshot()
		return r.newFinishedEvent(thread, thread.Usage), nil
	}
	if thread.Status != "" && thread.Status != wield.StatusDone {
		r.sendSnapshot() // The client may have a partial reply, or calls that are now closed.
	}
	var (
		result   *wield.Result
		observer func(wield.Event, error)
	)
	if r.observe != nil {
		observer = r.observe(ctx, r.input.ThreadID, userMessage)
	}
	for e, eventErr := range events {
		if observer != nil {
			observer(e, eventErr)
		}
		if last, ok := e.(*wield.Result); ok {
			result, err = last, eventErr
		} else {
			r.sendEvent(e)
		}
	}
	r.closeMessage()
	paused := errors.Is(err, wield.ErrPaused) && len(result.Pending) > 0
	if paused {
		r.history = result.SettledMessages()
	}
	if paused || r.hasSentText || r.hasSentReasoning {
		r.sendSnapshot()
	}
	if err != nil && !paused {
		return nil, err
	}
	return r.newFinishedEvent(result, thread.Usage), nil
}

func (r *requestRun) sendEvent(e wield.Event) {
	switch e := e.(type) {
	case wield.TextDelta:
		if e.Text != "" {
			r.sendText(e.Text)
		}
	case wield.ReasoningDelta:
		if e.Text != "" {
			r.sendReasoning(e.Text)
		}
	case wield.Retry:
		r.closeMessage()
		if r.hasSentText || r.hasSentReasoning {
			r.sendSnapshot()
		}
	case wield.ToolCall:
		r.closeMessage()
		f := r.tools.formatCall(e)
		r.stream.sendEvent(&event{Type: "TOOL_CALL_START", ToolCallID: e.ID, ToolCallName: &f.Name, ParentMessageID: formatReplyID(r.replyNumber)})
		r.stream.sendEvent(&event{Type: "TOOL_CALL_ARGS", ToolCallID: e.ID, Delta: f.Arguments})
		r.stream.sendEvent(&event{Type: "TOOL_CALL_END", ToolCallID: e.ID})
	case *wield.Reply:
		r.closeMessage()
		r.history, r.calls = append(r.history, e.Message), e.ToolCalls()
		r.replyNumber, r.hasSentText, r.hasSentReasoning = r.replyNumber+1, false, false
	case wield.Progress:
		if call := findCall(r.calls, e.ID); call != nil {
			r.stream.sendEvent(&event{Type: "CUSTOM", Name: "wield.progress", Value: &progress{e.ID, r.tools.redactText(*call, e.Text), e.Done, e.Total}})
		}
	case wield.ToolResult:
		if call := findCall(r.calls, e.ID); call != nil {
			r.history = append(r.history, wield.NewMessage(wield.RoleTool, e))
			m := r.tools.formatResult(*call, e)
			r.stream.sendEvent(&event{Type: "TOOL_CALL_RESULT", MessageID: m.ID, Role: m.Role, ToolCallID: e.ID, Content: m.Content, Metadata: m.Metadata})
		}
	}
}

func (r *requestRun) sendText(delta string) {
	if id := formatReplyID(r.replyNumber); r.openMessageID != id {
		r.closeMessage()
		r.openMessageID, r.hasSentText = id, true
		r.stream.sendEvent(&event{Type: "TEXT_MESSAGE_START", MessageID: id, Role: "assistant"})
	}
	r.stream.sendEvent(&event{Type: "TEXT_MESSAGE_CONTENT", MessageID: r.openMessageID, Delta: delta})
}

func (r *requestRun) sendReasoning(delta string) {
	if id := formatReasoningID(r.replyNumber); r.openMessageID != id {
		r.closeMessage()
		r.openMessageID, r.hasSentReasoning = id, true
		r.stream.sendEvent(&event{Type: "REASONING_START", MessageID: id})
		r.stream.sendEvent(&event{Type: "REASONING_MESSAGE_START", MessageID: id, Role: "reasoning"})
	}
	r.stream.sendEvent(&event{Type: "REASONING_MESSAGE_CONTENT", MessageID: r.openMessageID, Delta: delta})
}

func (r *requestRun) closeMessage() {
	switch r.openMessageID {
	case formatReplyID(r.replyNumber):
		r.stream.sendEvent(&event{Type: "TEXT_MESSAGE_END", MessageID: r.openMessageID})
	case formatReasoningID(r.replyNumber):
		r.stream.sendEvent(&event{Type: "REASONING_MESSAGE_END", MessageID: r.openMessageID})
		r.stream.sendEvent(&event{Type: "REASONING_END", MessageID: r.openMessageID})
	}
	r.openMessageID = ""
}

// sendSnapshot replaces the client's messages with r.history, which is the
// protocol's only way to retract part of a reply.
func (r *requestRun) sendSnapshot() {
	messages := r.tools.formatMessages(r.history)
	if r.hasSentReasoning { // A client keeps its reasoning messages if the snapshot has none.
		messages = append(messages, message{ID: formatReasoningID(r.replyNumber), Role: "reasoning", Content: ""})
	}
	r.hasSentText, r.hasSentReasoning = false, false
	r.stream.sendEvent(&event{Type: "MESSAGES_SNAPSHOT", Messages: messages})
}

func (r *requestRun) newFinishedEvent(result *wield.Result, before wield.Usage) *event {
	e := &event{
		Type: "RUN_FINISHED", ThreadID: r.input.ThreadID, RunID: r.input.RunID,
		Outcome: &outcome{Type: "success"}, Usage: subtractUsage(before, result.Usage),
	}
	for _, call := range result.Pending {
		e.Outcome.Interrupts = append(e.Outcome.Interrupts, r.tools.newInterrupt(call))
	}
	switch {
	case len(result.Pending) > 0:
		e.Outcome.Type = "interrupt"
	case result.Status == wield.StatusDone:
		e.Result = r.tools.formatAnswer(result)
	case result.Status != "":
		e.Outcome.Type = "cancelled"
	}
	return e
}

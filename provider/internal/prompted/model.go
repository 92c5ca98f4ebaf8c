// Package prompted gives tool calling to a model whose server has none. The tools
// are described in the prompt, each turn is one JSON object, and the server is
// asked to constrain its output to that object's schema.
package prompted

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// maxAttempts limits the requests for one turn.
const maxAttempts = 5

// A Model wraps a model that is sent only text and files.
type Model struct{ Inner wield.Model }

var errConsumerStopped = errors.New("the consumer stopped")

// Generate implements [wield.Model].
func (m Model) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	if len(req.Tools) == 0 && !slices.ContainsFunc(req.Messages, func(m wield.Message) bool { return m.Role() == wield.RoleTool }) {
		return m.Inner.Generate(ctx, req)
	}
	return func(yield func(wield.Event, error) bool) {
		g := &generation{inner: m.Inner, request: req, yield: yield}
		reply, err := g.generateReply(ctx)
		if err == nil {
			yield(reply, nil)
		} else if !errors.Is(err, errConsumerStopped) {
			yield(nil, wire.AddDiscardedUsage(err, g.usage))
		}
	}
}

// A generation holds the state of the attempts at one turn.
type generation struct {
	inner   wield.Model
	request *wield.Request
	yield   func(wield.Event, error) bool

	declarations       []*declaration // one for each tool of the request
	allowed            actions
	corrections        []wield.Message // rejected replies with their corrections; not kept in the history
	omitFiles          bool            // the model rejected the files of results
	repeatCount        int
	checkedIdentifiers bool // a call was rejected for an identifier; the next is accepted, since the model may need to invent one
	checkedNumbers     bool // an answer was rejected for a number; the next is accepted
	usage              wield.Usage
	stream             replyStream // decodes the deltas of the current attempt
}

func (g *generation) generateReply(ctx context.Context) (*wield.Reply, error) {
	var err error
	if g.declarations, err = declareTools(g.request.Tools); err == nil {
		err = g.request.Choice.Validate(g.request.Tools)
	}
	if err != nil {
		return nil, &wield.ModelError{Kind: wield.KindBadRequest, Err: err}
	}
	g.allowed = getAllowedActions(g.declarations, g.request.Choice)
	for attempt := 1; ; attempt++ {
		reply, err := g.sendRequest(ctx)
		if err != nil {
			return nil, err
		}
		if reply.Finish == wield.FinishRefusal {
			reply.Usage = g.usage
			return reply, nil
		}
		t, c := parseTurn(reply.Text())
		if reply.Finish == wield.FinishLength && t.call == nil {
			return g.buildTruncatedReply(reply)
		}
		if t.call != nil {
			t.call.Args = findDeclaration(g.declarations, t.call.Name).removeNulls(t.call.Args)
		}
		if c == nil {
			c = g.checkTurn(t)
		}
		if c == nil {
			return g.buildReply(reply, t)
		}
		rejection := &wield.ModelError{Kind: wield.KindMalformed, Message: fmt.Sprintf("attempt %d of %d at a prompted turn was rejected: %s", attempt, maxAttempts, c.reason)}
		if attempt == maxAttempts {
			return nil, rejection
		}
		g.corrections = append(g.corrections, wield.NewMessage(wield.RoleAssistant, wield.Text(reply.Text())), wield.User(c.text))
		if !g.yield(wield.Retry{Err: rejection}, nil) {
			return nil, errConsumerStopped
		}
	}
}

// sendRequest makes one attempt, and yields its plan as reasoning and its answer as text.
func (g *generation) sendRequest(ctx context.Context) (*wield.Reply, error) {
	prompt := buildPrompt(g.declarations, g.request.Messages, g.omitFiles)
	prompt.appendMessages(g.corrections...)
	if instruction := g.allowed.getInstruction(); instruction != "" {
		prompt.appendMessages(wield.User(instruction))
	}
	g.stream = replyStream{}
	var reply *wield.Reply
	for event, err := range g.inner.Generate(ctx, &wield.Request{Messages: prompt.messages, Stream: g.request.Stream, OutputSchema: g.allowed.buildSchema()}) {
		if modelErr, ok := errors.AsType[*wield.ModelError](err); ok && modelErr.Kind == wield.KindBadRequest && prompt.hasResultFiles {
			g.omitFiles = true // the tool has run, so its result must reach the model in some form
			return g.sendRequest(ctx)
		}
		if err != nil {
			return nil, err
		}
		events := []wield.Event{event}
		switch event := event.(type) {
		case *wield.Reply:
			reply, events = new(*event), nil
		case wield.ToolCall:
			events = nil
		case wield.TextDelta:
			events = g.stream.decodeChunk(event.Text)
		case wield.Retry:
			g.stream = replyStream{}
		}
		for _, event := range events {
			if !g.yield(event, nil) {
				return nil, errConsumerStopped
			}
		}
	}
	if reply == nil {
		return nil, wire.NewCutOffError()
	}
	g.usage = g.usage.Add(reply.Usage)
	return reply, nil
}

// buildTruncatedReply returns the start of an answer that reached the output limit, or an error if reply has no answer.
func (g *generation) buildTruncatedReply(reply *wield.Reply) (*wield.Reply, error) {
	var stream replyStream
	stream.decodeChunk(reply.Text())
	if !g.allowed.canAnswer || stream.answer.Len() == 0 {
		return nil, &wield.ModelError{Kind: wield.KindCutOff, Message: "the output limit was reached before a tool call or an answer; raise provider.MaxTokens"}
	}
	return g.buildReply(reply, turn{answer: stream.answer.String()})
}

// buildReply converts the inner model's reply to that of the turn t, and yields the part of its answer not yet streamed.
func (g *generation) buildReply(reply *wield.Reply, t turn) (*wield.Reply, error) {
	var parts []wield.Part
	for _, part := range reply.Message.Parts() {
		if reasoning, ok := part.(wield.Reasoning); ok && reasoning.Text != "" {
			parts = append(parts, wield.Reasoning{Text: reasoning.Text})
		}
	}
	if t.reasoning != "" {
		parts = append(parts, wield.Reasoning{Text: t.reasoning})
	}
	if t.plan != "" {
		parts = append(parts, wield.Reasoning{Text: t.plan, Vendor: planVendor})
	}
	if t.call != nil {
		t.call.ID = fmt.Sprintf("prompted_%d", len(g.request.Messages)) // not random, so that a replay makes the same requests
		parts, reply.Finish = append(parts, *t.call), wield.FinishToolCalls
	} else {
		parts = append(parts, wield.Text(t.answer))
	}
	if g.request.Stream {
		for _, event := range g.stream.reconcileAnswer(t.answer) {
			if !g.yield(event, nil) {
				return nil, errConsumerStopped
			}
		}
	}
	reply.Message, reply.Usage = wield.NewMessage(wield.RoleAssistant, parts...), g.usage
	return reply, nil
}

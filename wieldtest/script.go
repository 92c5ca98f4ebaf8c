package wieldtest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/wield/wield"
)

// ErrScriptEnded is wrapped by the error for a request after a script's last turn.
var ErrScriptEnded = errors.New("the script has no more turns")

// A Model is a [wield.Model] that follows a script. It is safe for concurrent
// use: requests consume the turns in order of arrival.
type Model struct {
	turns       []Turn
	isRepeating bool

	mu       sync.Mutex
	requests []*wield.Request
}

// Script returns a model that responds to each request with the next of turns. When
// streaming, it yields text word by word, and each call before the reply.
func Script(turns ...Turn) *Model { return &Model{turns: slices.Clone(turns)} }

// Always returns a model that responds to every request with turn, which is
// usually created by [From].
func Always(turn Turn) *Model { return &Model{turns: []Turn{turn}, isRepeating: true} }

// String returns "wieldtest:script".
func (m *Model) String() string { return "wieldtest:" + modelName }

const modelName = "script"

// Requests returns the requests that the model has received, oldest first.
func (m *Model) Requests() []*wield.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// Remaining returns the number of the script's turns that have not been consumed.
func (m *Model) Remaining() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return max(0, len(m.turns)-len(m.requests))
}

// Generate yields the events of the next turn.
func (m *Model) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		if err := ctx.Err(); err != nil {
			yield(nil, err)
			return
		}
		turn := m.consumeTurn(req).resolveTurn(req)
		message := wield.NewMessage(wield.RoleAssistant, assignCallIDs(turn.parts, req.Messages)...)
		if req.Stream {
			for _, event := range splitIntoEvents(message) {
				if ctx.Err() != nil {
					break
				}
				if !yield(event, nil) {
					return
				}
			}
		}
		switch {
		case ctx.Err() != nil:
			yield(nil, ctx.Err())
		case turn.err != nil:
			yield(nil, turn.err)
		default:
			yield(turn.newReply(message), nil)
		}
	}
}

// consumeTurn records a copy of req and returns the turn for it.
func (m *Model) consumeTurn(req *wield.Request) Turn {
	snapshot := *req
	snapshot.Messages, snapshot.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
	m.mu.Lock()
	m.requests = append(m.requests, &snapshot)
	requestCount := len(m.requests)
	m.mu.Unlock()
	switch {
	case m.isRepeating:
		return m.turns[0]
	case requestCount <= len(m.turns):
		return m.turns[requestCount-1]
	}
	last := "nothing"
	if len(req.Messages) > 0 {
		last = fmt.Sprintf("%.200q", req.Messages[len(req.Messages)-1].String())
	}
	return Fail(fmt.Errorf("wieldtest: %w: add a turn for request %d, which ends with %s", ErrScriptEnded, requestCount, last))
}

func (t Turn) newReply(message wield.Message) *wield.Reply {
	reply := &wield.Reply{Message: message, Finish: t.finish, Usage: t.usage, Model: modelName}
	if reply.Finish == "" {
		reply.Finish = wield.FinishStop
		if len(reply.ToolCalls()) > 0 {
			reply.Finish = wield.FinishToolCalls
		}
	}
	return reply
}

// assignCallIDs returns parts with an id for each call that has none. The ids depend only
// on history, so a conversation that continues in another process does not repeat one.
func assignCallIDs(parts []wield.Part, history []wield.Message) []wield.Part {
	parts = slices.Clone(parts)
	var used map[string]bool
	callNumber := 0
	for i, part := range parts {
		call, ok := part.(wield.ToolCall)
		if !ok || call.ID != "" {
			continue
		}
		if used == nil {
			used = collectCallIDs(append(slices.Clip(history), wield.NewMessage(wield.RoleAssistant, parts...)))
		}
		for call.ID == "" || used[call.ID] {
			callNumber++
			call.ID = "call_" + strconv.Itoa(callNumber)
		}
		parts[i] = call
	}
	return parts
}

func collectCallIDs(messages []wield.Message) map[string]bool {
	ids := map[string]bool{}
	for _, m := range messages {
		for _, call := range m.ToolCalls() {
			ids[call.ID] = true
		}
	}
	return ids
}

// splitIntoEvents returns the deltas and calls that stream message.
func splitIntoEvents(message wield.Message) (events []wield.Event) {
	for _, part := range message.Parts() {
		switch part := part.(type) {
		case wield.Text:
			for _, word := range splitWords(string(part)) {
				events = append(events, wield.TextDelta{Text: word})
			}
		case wield.Reasoning:
			for _, word := range splitWords(part.Text) {
				events = append(events, wield.ReasoningDelta{Text: word})
			}
		case wield.ToolCall:
			events = append(events, part)
		}
	}
	return events
}

func splitWords(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

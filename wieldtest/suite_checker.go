package wieldtest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield"
)

// A modelChecker sends one check's requests to a model, and checks every turn against the contract.
type modelChecker struct {
	model    wield.Model
	stream   bool
	question string
}

// A contractViolation is an error in a turn's events, as opposed to an error that the model returns.
type contractViolation struct{ error }

func newViolation(format string, args ...any) error {
	return contractViolation{fmt.Errorf(format, args...)}
}

// newRequest returns a request with the check's question and tools.
func (c modelChecker) newRequest(tools ...*wield.Tool) *wield.Request {
	return &wield.Request{Messages: []wield.Message{wield.User(c.question)}, Tools: tools, Stream: c.stream}
}

// forEachEvent passes the events of a turn to onEvent, until that returns false.
func (c modelChecker) forEachEvent(ctx context.Context, req *wield.Request, onEvent func(wield.Event, error) bool) (err error) {
	defer func() {
		if v := recover(); v != nil {
			err = newViolation("Generate panicked: %v", v)
		}
	}()
	stopped := false
	c.model.Generate(ctx, req)(func(event wield.Event, eventErr error) bool {
		if stopped {
			err = newViolation("Generate continued after yield returned false")
		}
		stopped = stopped || !onEvent(event, eventErr)
		return !stopped
	})
	return err
}

// generateReply returns the model's reply to req, the model's error, or a contractViolation.
func (c modelChecker) generateReply(ctx context.Context, req *wield.Request) (*wield.Reply, error) {
	original := *req
	original.Messages, original.Tools = slices.Clone(req.Messages), slices.Clone(req.Tools)
	var events turnEvents
	if err := c.forEachEvent(ctx, req, events.addEvent); err != nil {
		return nil, err
	}
	switch {
	case events.violation != nil:
		return nil, events.violation
	case !slices.Equal(req.Messages, original.Messages) || !slices.Equal(req.Tools, original.Tools) ||
		req.Choice != original.Choice || req.Stream != original.Stream || req.Structured != original.Structured:
		return nil, newViolation("Generate changed the request")
	case events.err != nil:
		return nil, events.err
	case events.reply == nil:
		return nil, newViolation("the turn ended with neither a reply nor an error")
	}
	if err := errors.Join(checkReply(req, events.reply), events.checkDeltas(req.Stream)); err != nil {
		return nil, contractViolation{err}
	}
	return events.reply, nil
}

// A turnEvents accumulates what a turn has yielded since its last Retry.
type turnEvents struct {
	text      string
	calls     []wield.ToolCall
	reply     *wield.Reply
	err       error
	violation error
}

func (t *turnEvents) addEvent(event wield.Event, err error) bool {
	switch {
	case t.reply != nil || t.err != nil:
		t.violation = newViolation("a %T was yielded after the end of the turn", event)
	case (event == nil) == (err == nil):
		t.violation = newViolation("Generate yielded (%T, %v); expected either an event or an error", event, err)
	}
	t.err = err
	switch event := event.(type) {
	case wield.TextDelta:
		t.text += event.Text
	case wield.ToolCall:
		t.calls = append(t.calls, event)
	case wield.Retry:
		t.text, t.calls = "", nil
	case *wield.Reply:
		t.reply = event
	}
	return t.violation == nil
}

func (t *turnEvents) checkDeltas(stream bool) error {
	if (stream || t.text != "") && t.text != t.reply.Text() {
		return fmt.Errorf("the text deltas concatenate to %q, but the reply has %q", t.text, t.reply.Text())
	}
	calls := t.reply.ToolCalls()
	for i, streamed := range t.calls {
		if i >= len(calls) || streamed.ID != calls[i].ID || streamed.Name != calls[i].Name {
			return fmt.Errorf("the call %q (%s) was yielded early, but is not call %d of the reply", streamed.ID, streamed.Name, i+1)
		}
	}
	return nil
}

func checkReply(req *wield.Request, reply *wield.Reply) error {
	if role := reply.Message.Role(); role != wield.RoleAssistant {
		return fmt.Errorf("the reply has the role %q", role)
	}
	used, calls := collectCallIDs(req.Messages), reply.ToolCalls()
	for _, call := range calls {
		if call.ID == "" || used[call.ID] {
			return fmt.Errorf("the call of %s has the id %q; expected one that the conversation has not used", call.Name, call.ID)
		}
		used[call.ID] = true
	}
	if reply.Finish == "" || len(calls) > 0 && reply.Finish == wield.FinishStop || len(calls) == 0 && reply.Finish == wield.FinishToolCalls {
		return fmt.Errorf("the reply has %d calls and finishes with %q", len(calls), reply.Finish)
	}
	if u := reply.Usage; min(u.CacheRead, u.CacheWrite, u.Reasoning) < 0 || u.CacheRead+u.CacheWrite > u.Input || u.Reasoning > u.Output {
		return fmt.Errorf("the usage is %+v; Input must include the cached tokens, and Output the reasoning", u)
	}
	return nil
}

// checkAnswer checks that the model answers req with text that contains each of words.
func (c modelChecker) checkAnswer(ctx context.Context, req *wield.Request, words ...string) error {
	reply, err := c.generateReply(ctx, req)
	if err != nil {
		return err
	}
	return checkReplyText(reply, words...)
}

func checkReplyText(reply *wield.Reply, words ...string) error {
	if reply.Finish != wield.FinishStop || reply.Text() == "" {
		return fmt.Errorf("got %q, finishing with %q; expected an answer in text", reply.Message, reply.Finish)
	}
	for _, word := range words {
		if !strings.Contains(strings.ToLower(reply.Text()), word) {
			return fmt.Errorf("the answer is %q; expected %q in it", reply.Text(), word)
		}
	}
	return nil
}

// checkToolCall checks that the model's first call is of tool, with the expected arguments unless those are empty.
func (c modelChecker) checkToolCall(ctx context.Context, req *wield.Request, tool *wield.Tool, expected string) error {
	reply, err := c.generateReply(ctx, req)
	if err != nil {
		return err
	}
	calls := reply.ToolCalls()
	if len(calls) == 0 || calls[0].Name != tool.Name() {
		return fmt.Errorf("got %q; expected a call of %s", reply.Message, tool.Name())
	}
	return checkArgs(tool, calls[0].Args, expected)
}

func checkArgs(tool *wield.Tool, args []byte, expected string) error {
	normalized, err := tool.Check(args)
	if err != nil {
		return fmt.Errorf("the arguments %s do not match the schema of %s: %w", args, tool.Name(), err)
	}
	var a, b map[string]json.RawMessage
	if expected != "" && (json.Unmarshal(normalized, &a) != nil || json.Unmarshal([]byte(expected), &b) != nil || !reflect.DeepEqual(a, b)) {
		return fmt.Errorf("the arguments are %s; expected %s", args, expected)
	}
	return nil
}

// checkConversation runs the model's calls until it answers, and checks that the answer
// contains each of words. Between turns, the history is encoded as JSON and decoded.
func (c modelChecker) checkConversation(ctx context.Context, tool *wield.Tool, words ...string) error {
	const maxTurns = 5
	req := c.newRequest(tool)
	for range maxTurns {
		reply, err := c.generateReply(ctx, req)
		if err != nil {
			return err
		}
		if len(reply.ToolCalls()) == 0 {
			return checkReplyText(reply, words...)
		}
		history := append(req.Messages, reply.Message)
		for _, call := range reply.ToolCalls() {
			if call.Name != tool.Name() {
				return fmt.Errorf("got a call of %q; expected %q", call.Name, tool.Name())
			}
			out, err := tool.Invoke(ctx, call.Args)
			if err != nil {
				return fmt.Errorf("the arguments %s: %w", call.Args, err)
			}
			history = append(history, wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: call.ID, Name: call.Name, Output: out}))
		}
		saved, err := json.Marshal(history)
		req = c.newRequest(tool)
		if err = errors.Join(err, json.Unmarshal(saved, &req.Messages)); err != nil {
			return fmt.Errorf("save and load the history: %w", err)
		}
	}
	return fmt.Errorf("the model was still calling tools after %d turns", maxTurns)
}

// checkFailure checks that the model responds to the question with the expected error.
func (c modelChecker) checkFailure(ctx context.Context, expected wield.ModelError) error {
	reply, err := c.generateReply(ctx, c.newRequest(newCodeTool("get_code", "city")))
	got, ok := errors.AsType[*wield.ModelError](err)
	switch {
	case err == nil:
		return fmt.Errorf("got the reply %q; expected an error of the kind %q", reply.Message, expected.Kind)
	case !ok:
		return fmt.Errorf("expected a *wield.ModelError, got: %w", err)
	case got.Kind != expected.Kind || got.Retryable != expected.Retryable || !strings.Contains(got.Message, expected.Message):
		return fmt.Errorf("expected the kind %q, Retryable %v and %q in the message; got Retryable %v and: %w", expected.Kind, expected.Retryable, expected.Message, got.Retryable, err)
	}
	return nil
}

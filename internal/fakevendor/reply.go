package fakevendor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
)

// A codec implements the server side of one wire. It embeds its exchange, which
// provides the default encodeError, endPart and sendStreamError.
type codec interface {
	decodeRequest(body []byte)
	encodeReply(*wield.Reply) object
	encodeError(vendorError, *wield.ModelError) object

	// A stream is startStream; then startPart, any number of sendDelta and endPart
	// for each part; then endStream or sendStreamError.
	startStream()
	startPart(part wield.Part)
	sendDelta(part wield.Part, text string)
	endPart(part wield.Part)
	endStream(*wield.Reply)
	sendStreamError(body object)
}

type object = map[string]any

// An exchange is one request and its reply.
type exchange struct {
	decodedRequest
	w             http.ResponseWriter
	r             *http.Request
	requestNumber int

	isStreamStarted   bool
	streamedCallCount int          // the number of calls in endedParts
	endedParts        []wield.Part // the parts that have been streamed completely
	openPart          wield.Part   // the text or reasoning that is being streamed
}

func (x *exchange) formatID(prefix string) string { return prefix + strconv.Itoa(x.requestNumber) }

func (x *exchange) generateReply(wire codec, model wield.Model) {
	for event, err := range model.Generate(x.r.Context(), &x.req) {
		switch event := event.(type) {
		case nil:
			x.sendError(wire, err)
			return
		case wield.Retry:
			if x.isStreamStarted {
				return // events that were sent cannot be retracted
			}
		case wield.TextDelta:
			x.streamPart(wire, wield.Text(event.Text))
		case wield.ReasoningDelta:
			x.streamPart(wire, wield.Reasoning{Text: event.Text})
		case wield.ToolCall:
			x.streamPart(wire, x.convertStructuredCall(event))
		case *wield.Reply:
			x.sendReply(wire, *event)
			return
		}
	}
	x.sendError(wire, errors.New("the model yielded no reply"))
}

// convertStructuredCall converts a call to its arguments as text, if the request has an output format.
func (x *exchange) convertStructuredCall(part wield.Part) wield.Part {
	if call, ok := part.(wield.ToolCall); ok && x.req.Structured {
		return wield.Text(call.Args)
	}
	return part
}

func (x *exchange) sendReply(wire codec, reply wield.Reply) {
	parts := reply.Message.Parts()
	for i, part := range parts {
		parts[i] = x.convertStructuredCall(part)
	}
	reply.Message = wield.NewMessage(wield.RoleAssistant, parts...)
	if reply.Finish == wield.FinishToolCalls && x.req.Structured {
		reply.Finish = wield.FinishStop
	}
	if !x.req.Stream {
		x.writeJSON(http.StatusOK, wire.encodeReply(&reply))
		return
	}
	// Send what the model did not yield before its reply: every part, or else only the remaining calls.
	if x.isStreamStarted {
		for _, call := range reply.ToolCalls()[min(x.streamedCallCount, len(reply.ToolCalls())):] {
			x.streamPart(wire, call)
		}
	} else {
		for _, part := range parts {
			x.streamPart(wire, part)
		}
	}
	x.streamPart(wire, nil)
	wire.endStream(&reply)
}

// streamPart sends a complete call, or a delta of text or reasoning. A nil part ends the open part.
func (x *exchange) streamPart(wire codec, part wield.Part) {
	if !x.req.Stream {
		return
	}
	if !x.isStreamStarted {
		x.isStreamStarted = true
		x.w.Header().Set("Content-Type", "text/event-stream")
		wire.startStream()
	}
	if joined := joinParts(x.openPart, part); joined != nil {
		x.openPart = joined
		wire.sendDelta(part, getPartText(part))
		return
	}
	if x.openPart != nil {
		x.finishPart(wire, x.openPart)
	}
	switch part := part.(type) {
	case wield.ToolCall:
		wire.startPart(part)
		args := []rune(string(part.Args))
		wire.sendDelta(part, string(args[:len(args)/2]))
		wire.sendDelta(part, string(args[len(args)/2:]))
		x.finishPart(wire, part)
		x.streamedCallCount++
	case wield.Text, wield.Reasoning:
		x.openPart = part
		wire.startPart(part)
		wire.sendDelta(part, getPartText(part))
	}
}

func (x *exchange) finishPart(wire codec, part wield.Part) {
	wire.endPart(part)
	x.endedParts, x.openPart = append(x.endedParts, part), nil
}

func (x *exchange) endPart(wield.Part) {}

// joinParts concatenates a and b. It returns nil unless both are text or both are reasoning.
func joinParts(a, b wield.Part) wield.Part {
	switch a := a.(type) {
	case wield.Text:
		if b, ok := b.(wield.Text); ok {
			return a + b
		}
	case wield.Reasoning:
		if b, ok := b.(wield.Reasoning); ok {
			return wield.Reasoning{Text: a.Text + b.Text}
		}
	}
	return nil
}

func getPartText(part wield.Part) string {
	if r, ok := part.(wield.Reasoning); ok {
		return r.Text
	}
	text, _ := part.(wield.Text)
	return string(text)
}

// encodeError returns the error body of OpenAI's two wires.
func (x *exchange) encodeError(f vendorError, _ *wield.ModelError) object {
	kind := "invalid_request_error"
	if f.status >= 500 {
		kind = "server_error"
	}
	return object{"error": object{"message": f.message, "type": kind, "param": nil, "code": f.openai}}
}

func (x *exchange) sendStreamError(body object) { x.sendEvent(body) }

func (x *exchange) sendError(wire codec, err error) {
	e, ok := errors.AsType[*wield.ModelError](err)
	if !ok {
		e = &wield.ModelError{Kind: wield.KindBadRequest, Message: err.Error()}
	}
	f, hasErrorResponse := vendorErrors[e.Kind]
	if e.Kind == wield.KindContextLength && e.Message != "" {
		f.message += ": " + e.Message // clients recognize this kind by the text of f.message
	} else {
		f.message = cmp.Or(e.Message, f.message)
	}
	switch {
	case !hasErrorResponse && x.isStreamStarted: // for a cut-off or malformed reply, the stream ends with no error event
	case !hasErrorResponse:
		if e.Kind == wield.KindCutOff {
			x.w.Header().Set("Content-Length", "1000")
		}
		x.w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(x.w, `{"id":`)
	case x.isStreamStarted:
		wire.sendStreamError(wire.encodeError(f, e))
	default:
		if e.RetryAfter > 0 {
			x.w.Header().Set("Retry-After", strconv.FormatFloat(e.RetryAfter.Seconds(), 'f', -1, 64))
		}
		x.writeJSON(cmp.Or(e.Status, f.status), wire.encodeError(f, e))
	}
}

func (x *exchange) writeJSON(status int, body object) {
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	fmt.Fprintf(x.w, "%s\n", mustMarshal(body))
}

// sendEvent sends one server-sent event, named after data["type"] if that is set.
func (x *exchange) sendEvent(data object) {
	if name, ok := data["type"]; ok {
		fmt.Fprintf(x.w, "event: %s\n", name)
	}
	x.writeAndFlush("data: %s\n\n", mustMarshal(data))
}

func (x *exchange) writeAndFlush(format string, args ...any) {
	fmt.Fprintf(x.w, format, args...)
	_ = http.NewResponseController(x.w).Flush() // if the client has disconnected, the request's context cancels the model
}

// mustMarshal encodes v, which contains only maps, strings, numbers and validated JSON.
func mustMarshal(v any) []byte { return testutil.Must(json.Marshal(v)) }

// getObjectArgs returns call.Args, or {} if they are not an object, for a wire that can only encode an object.
func getObjectArgs(call wield.ToolCall) json.RawMessage {
	if isObject(call.Args) {
		return call.Args
	}
	return json.RawMessage("{}")
}

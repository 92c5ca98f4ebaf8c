package wield_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

// A rawCall is a call as a server sends it.
type rawCall struct{ id, name, args string }

// A fault is the first reply of a run, and its expected outcome.
type fault struct {
	calls        []rawCall
	noIndex      bool
	failureMode  string // "cut", "error" or "429" instead of a normal end
	nextArgs     string // the arguments of a refund that the model requests next, if any
	neverAnswers bool   // the model keeps calling tools

	expectedRuns      string // the recorded tool executions
	expectedInRequest string // a substring of the last request
}

func newRefundCalls(args ...string) []rawCall {
	calls := make([]rawCall, len(args))
	for i, a := range args {
		calls[i] = rawCall{fmt.Sprint("id", i), "refund", a}
	}
	return calls
}

const validArgs = `{"cents":7}`

var faults = map[string]fault{
	"a required argument missing": {calls: newRefundCalls(`{}`), nextArgs: validArgs, expectedRuns: "7EUR", expectedInRequest: "/cents"},
	"a value outside the enum":    {calls: newRefundCalls(`{"cents":1,"currency":"GBP"}`), nextArgs: validArgs, expectedRuns: "7EUR", expectedInRequest: "/currency"},
	"a default omitted":           {calls: newRefundCalls(validArgs), expectedRuns: "7EUR"},
	"an unknown argument":         {calls: newRefundCalls(`{"cents":1,"curency":"USD"}`), nextArgs: validArgs, expectedRuns: "7EUR", expectedInRequest: "/curency"},
	"a quoted integer":            {calls: newRefundCalls(`{"cents":"5"}`), expectedRuns: "5EUR"},
	"a big integer":               {calls: newRefundCalls(`{"cents":9007199254740993}`), expectedRuns: "9007199254740993EUR"},
	"empty arguments":             {calls: []rawCall{{"a", "look", ""}, {"b", "refund", ""}}, expectedRuns: "look", expectedInRequest: "/cents"},
	"truncated JSON":              {calls: newRefundCalls(`{"cents":12`), nextArgs: validArgs, expectedRuns: "7EUR", expectedInRequest: "not run"},
	"a Markdown fence":            {calls: newRefundCalls("```json\n" + validArgs + "\n```"), expectedRuns: "7EUR"},
	"an unknown tool":             {calls: []rawCall{{"a", "refnd", validArgs}}, nextArgs: validArgs, expectedRuns: "7EUR", expectedInRequest: "The tools are: refund"},
	"two calls with one id":       {calls: []rawCall{{"a", "refund", `{"cents":1}`}, {"a", "refund", validArgs}, {"a", "refund", validArgs}}, expectedRuns: "1EUR 7EUR"},
	"no id":                       {calls: []rawCall{{"", "refund", `{"cents":1}`}, {"", "refund", validArgs}}, expectedRuns: "1EUR 7EUR"},
	"no index":                    {calls: newRefundCalls(`{"cents":1}`, validArgs), noIndex: true, expectedRuns: "1EUR 7EUR"},
	"a stream cut in a call":      {calls: newRefundCalls(`{"cents":1}`, `{"cents":2`), failureMode: "cut", nextArgs: validArgs, expectedRuns: "7EUR"},
	"an error inside a 200":       {calls: newRefundCalls(`{"cents":1}`), failureMode: "error", nextArgs: validArgs, expectedRuns: "7EUR"},
	"a 429 with Retry-After":      {failureMode: "429", nextArgs: validArgs, expectedRuns: "7EUR"},
	"a panic":                     {calls: []rawCall{{"a", "panic", "{}"}}, expectedInRequest: "The tool failed."},
	"a password in an error":      {calls: []rawCall{{"a", "leak", "{}"}}, expectedInRequest: "The tool failed."},
	"a tool that hangs":           {calls: []rawCall{{"a", "hang", "{}"}}, expectedRuns: "hang", expectedInRequest: "outcome is unknown"},
	"a 20 MB result":              {calls: []rawCall{{"a", "large", "{}"}}, expectedInRequest: "Truncated"},
	"a model that never stops":    {calls: []rawCall{{"a", "look", "{}"}}, neverAnswers: true, expectedRuns: strings.TrimSpace(strings.Repeat("look ", 25)), expectedInRequest: "No more tools"},
	"cancellation during a tool":  {calls: []rawCall{{"a", "cancel", "{}"}, {"b", "refund", validArgs}}, expectedRuns: "cancel", expectedInRequest: "may have taken effect"},
}

// With default settings, nothing runs wrongly or twice, nothing leaks, the vendor
// accepts every history, and the run reaches its answer.
func TestFaultsOnEveryWire(t *testing.T) {
	assertEqual(t, "faults", len(faults), 22)
	for _, wire := range fakevendor.Wires {
		for name, f := range faults {
			t.Run(wire.Name+"/"+name, func(t *testing.T) {
				t.Parallel()
				f.runOnWire(t, wire)
			})
		}
	}
}

func (f fault) runOnWire(t *testing.T, wire fakevendor.Wire) {
	var requests atomic.Int32
	vendor := fakevendor.Start(t, wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		switch {
		case f.neverAnswers && req.Choice != wield.ChooseNone:
			return newCallsTurn("look")
		case f.nextArgs != "" && requests.Load() == 2:
			return wieldtest.Call("refund", f.nextArgs)
		}
		return wieldtest.Say("done")
	})))
	synctest.Test(t, func(t *testing.T) { f.runAgent(t, wire, vendor, &requests) })
}

func (f fault) runAgent(t *testing.T, wire fakevendor.Wire, vendor *fakevendor.Server, requests *atomic.Int32) {
	server := httptest.NewTestServer(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) > 1 {
			vendor.ServeHTTP(w, r)
			return
		}
		f.writeReply(w, wire.Name)
	}))
	client := server.Client()
	model, err := provider.Open(wire.Spec, provider.BaseURL(server.URL+wire.Path), provider.APIKey(fakevendor.Key), provider.HTTPClient(client))
	if err != nil {
		t.Fatal(err)
	}

	var executed recorder
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	agent := wield.Agent{Model: model, Logger: discardLogger, Tools: []*wield.Tool{
		wield.Must(wield.NewTool("refund", "", func(_ context.Context, in amount) (noArgs, error) {
			executed.addEntry(fmt.Sprint(in.Cents, in.Currency))
			return noArgs{}, nil
		})),
		executed.newTool("look", wield.ReadOnly()),
		newSimpleTool("panic", func(context.Context) (string, error) { panic("hunter2") }),
		newSimpleTool("leak", func(context.Context) (string, error) { return "", errors.New("postgres://app:hunter2@db") }),
		newSimpleTool("large", func(context.Context) (string, error) { return strings.Repeat("x", 20<<20), nil }),
		newSimpleTool("hang", func(context.Context) (string, error) { executed.addEntry("hang"); <-t.Context().Done(); return "", nil }),
		newSimpleTool("cancel", func(ctx context.Context) (string, error) { executed.addEntry("cancel"); cancel(); return "", ctx.Err() }),
	}}
	events, result, err := collectEvents(t, agent.Stream(ctx, helloMessage))
	if f.expectedRuns == "cancel" { // The history must be valid for the next question.
		assertEqual(t, "is Canceled", errors.Is(err, context.Canceled), true)
		result, err = agent.Run(t.Context(), append(result.Messages, helloMessage)...)
	}
	assertEqual(t, "error", err, nil)
	assertEqual(t, "answer", result.Text(), "done")
	assertEqual(t, "ran", executed.String(), f.expectedRuns)
	assertValidHistory(t, result)
	if f.failureMode != "" {
		retry, ok := events[0].(wield.Retry)
		assertEqual(t, "the first event is a retry", ok, true)
		assertEqual(t, "the retry honors Retry-After", retry.Wait >= 600*time.Millisecond, f.failureMode == "429")
	}
	for _, req := range vendor.Requests() {
		assertEqual(t, "refusal", req.Rejection, nil)
	}
	sent := string(getLast(vendor.Requests()).Body)
	assertEqual(t, "the request is small", len(sent) < 100<<10, true)
	testutil.AssertContains(t, sent, f.expectedInRequest)
	testutil.AssertNotContains(t, sent, "hunter2", "goroutine")
}

// A streamFormat has one wire's events as templates, in which $index, $id, $name and $args stand for a call's values.
type streamFormat struct {
	indexKey, idKey            string
	start, callStart, callArgs string
	callEnd, failure           string
	end                        []string
}

const overloadedEvent = `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`

var streamFormats = map[string]streamFormat{
	"openai": {
		indexKey: "output_index", idKey: "call_id",
		start:     `{"type":"response.created","response":{"id":"r"}}`,
		callStart: `{$index"type":"response.output_item.added","item":{$id"type":"function_call","name":$name,"arguments":""}}`,
		callArgs:  `{$index"type":"response.function_call_arguments.delta","delta":$args}`,
		callEnd:   `{$index"type":"response.output_item.done","item":{$id"type":"function_call","name":$name,"arguments":$args}}`,
		failure:   `{"type":"response.failed","response":{"status":"failed","error":{"code":"server_error","message":"Overloaded"}}}`,
		end:       []string{`{"type":"response.completed","response":{"status":"completed"}}`},
	},
	"openai-chat": {
		indexKey: "index", idKey: "id",
		callStart: `{"choices":[{"delta":{"tool_calls":[{$index$id"function":{"name":$name}}]}}]}`,
		callArgs:  `{"choices":[{"delta":{"tool_calls":[{$index"function":{"arguments":$args}}]}}]}`,
		failure:   overloadedEvent,
		end:       []string{`{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`, `[DONE]`},
	},
	"anthropic": {
		indexKey: "index", idKey: "id",
		start:     `{"type":"message_start","message":{"id":"m","role":"assistant","content":[],"usage":{"input_tokens":1}}}`,
		callStart: `{$index"type":"content_block_start","content_block":{$id"type":"tool_use","name":$name,"input":{}}}`,
		callArgs:  `{$index"type":"content_block_delta","delta":{"type":"input_json_delta","partial_json":$args}}`,
		callEnd:   `{$index"type":"content_block_stop"}`,
		failure:   overloadedEvent,
		end:       []string{`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}}`, `{"type":"message_stop"}`},
	},
	"gemini": { // Gemini sends a call in one event, with its arguments as a JSON value.
		indexKey: "index", idKey: "id",
		callEnd: `{"candidates":[{"content":{"role":"model","parts":[{"functionCall":{$id"name":$name,"args":$value}}]}}]}`,
		failure: `{"error":{"code":503,"status":"UNAVAILABLE","message":"Overloaded"}}`,
		end:     []string{`{"candidates":[{"finishReason":"STOP"}]}`},
	},
}

// writeReply writes the faulty reply as a stream.
func (f fault) writeReply(w http.ResponseWriter, wireName string) {
	if f.failureMode == "429" {
		w.Header().Set("Retry-After", "0.6")
		http.Error(w, `{"error":{"type":"rate_limit_error","message":"slow down"}}`, http.StatusTooManyRequests)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	format := streamFormats[wireName]
	sendEvent := func(template string, replacements ...string) {
		if template != "" {
			_, _ = fmt.Fprintf(w, "data: %s\n\n", strings.NewReplacer(replacements...).Replace(template))
		}
	}
	sendEvent(format.start)
	for i, call := range f.calls {
		index, id := fmt.Sprintf(`%q:%d,`, format.indexKey, i), fmt.Sprintf(`%q:%q,`, format.idKey, call.id)
		if f.noIndex {
			index = ""
		}
		if call.id == "" {
			id = ""
		}
		sendCallEvent := func(template, args string) {
			value := args
			if !json.Valid([]byte(value)) {
				value = strconv.Quote(args)
			}
			sendEvent(template, "$index", index, "$id", id, "$name", strconv.Quote(call.name), "$args", strconv.Quote(args), "$value", value)
		}
		sendCallEvent(format.callStart, "")
		sendCallEvent(format.callArgs, call.args[:len(call.args)/2])
		sendCallEvent(format.callArgs, call.args[len(call.args)/2:])
		if f.failureMode == "cut" && i == len(f.calls)-1 {
			w.(http.Flusher).Flush()
			panic(http.ErrAbortHandler)
		}
		sendCallEvent(format.callEnd, call.args)
	}
	if f.failureMode == "error" {
		sendEvent(format.failure)
		return
	}
	for _, event := range format.end {
		sendEvent(event)
	}
}

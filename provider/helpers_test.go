package provider_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/provider"
)

const testKey = "sk-test-0123456789abcdefghij"

var (
	wires         = []string{"responses", "chat", "anthropic", "gemini"}
	specs         = map[string]string{"responses": "openai:m", "chat": "openai-chat:m", "anthropic": "anthropic:m", "gemini": "gemini:m"}
	helloMessages = []wield.Message{wield.User("Hello.")}

	// minimalReplies has the shortest complete reply of each wire.
	minimalReplies = map[string]string{
		"responses": `{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"Done."}]}]}`,
		"chat":      `{"choices":[{"message":{"content":"Done."},"finish_reason":"stop"}]}`,
		"anthropic": `{"content":[{"type":"text","text":"Done."}],"stop_reason":"end_turn"}`,
		"gemini":    `{"candidates":[{"content":{"parts":[{"text":"Done."}]},"finishReason":"STOP"}]}`,
	}
)

type httpReply struct {
	status  int
	headers map[string]string
	body    string
}

func newOKReply(body string) httpReply { return httpReply{status: http.StatusOK, body: body} }

// formatSSE returns a stream of the given events.
func formatSSE(events ...string) string {
	return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"
}

// A fakeServer is a transport that returns its replies in order, and then repeats the last one.
type fakeServer struct {
	replies    []httpReply
	queryReply httpReply // to a query about the model; zero means 404
	queryCount int
	bytewise   bool
	bodies     []string
	requests   []*http.Request
	log        bytes.Buffer
}

func newFakeServer(bodies ...string) *fakeServer {
	s := new(fakeServer)
	for _, body := range bodies {
		s.replies = append(s.replies, newOKReply(body))
	}
	return s
}

func (s *fakeServer) RoundTrip(req *http.Request) (*http.Response, error) {
	if path := req.URL.Path; strings.HasSuffix(path, "/api/show") || strings.HasSuffix(path, "/props") {
		s.queryCount++
		return &http.Response{StatusCode: cmp.Or(s.queryReply.status, http.StatusNotFound), Body: io.NopCloser(strings.NewReader(s.queryReply.body)), Request: req}, nil
	}
	sent, err := io.ReadAll(req.Body)
	if err != nil || int64(len(sent)) != req.ContentLength {
		return nil, errors.New("the body length differs from ContentLength")
	}
	r := s.replies[min(len(s.bodies), len(s.replies)-1)]
	s.bodies, s.requests = append(s.bodies, string(sent)), append(s.requests, req)
	var body io.Reader = strings.NewReader(r.body)
	if s.bytewise {
		body = iotest.OneByteReader(body)
	}
	resp := &http.Response{StatusCode: r.status, Header: http.Header{}, Body: io.NopCloser(body), Request: req}
	for name, value := range r.headers {
		resp.Header.Set(name, value)
	}
	return resp, nil
}

func (s *fakeServer) getLastBody() string { return s.bodies[len(s.bodies)-1] }

func (s *fakeServer) openModel(t testing.TB, spec string, opts ...provider.Option) wield.Model {
	t.Helper()
	return openWithTransport(t, s, spec, append(opts, provider.Logger(slog.New(slog.NewTextHandler(&s.log, nil))))...)
}

func openWithTransport(t testing.TB, transport http.RoundTripper, spec string, opts ...provider.Option) wield.Model {
	t.Helper()
	first := []provider.Option{provider.HTTPClient(&http.Client{Transport: transport}), provider.APIKey(testKey), provider.Retries(0)}
	model, err := provider.Open(spec, append(first, opts...)...)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// A turnOutput is everything that a model yielded for one request.
type turnOutput struct {
	reply                 *wield.Reply
	err                   error
	text, reasoningDeltas string // since the last retry
	streamedCalls         []wield.ToolCall
	retries               []wield.Retry
}

// runTurn collects the events of one request, and checks the contract of wield.Model.
func runTurn(t testing.TB, model wield.Model, req *wield.Request) (output turnOutput) {
	t.Helper()
	var text, reasoning strings.Builder
	for event, err := range model.Generate(t.Context(), req) {
		if output.reply != nil || output.err != nil {
			t.Fatalf("got %v, %v after the final event", event, err)
		}
		output.err = err
		switch e := event.(type) {
		case wield.TextDelta:
			text.WriteString(e.Text)
		case wield.ReasoningDelta:
			reasoning.WriteString(e.Text)
		case wield.ToolCall:
			output.streamedCalls = append(output.streamedCalls, e)
		case wield.Retry:
			text.Reset()
			reasoning.Reset()
			output.streamedCalls, output.retries = nil, append(output.retries, e)
		case *wield.Reply:
			output.reply = e
		}
	}
	output.text, output.reasoningDeltas = text.String(), reasoning.String()
	if (output.reply == nil) == (output.err == nil) {
		t.Fatalf("the turn ended with %v, %v; expected either a reply or an error", output.reply, output.err)
	}
	if output.reply != nil && req.Stream && output.text != output.reply.Text() && len(output.reply.Message.Parts()) == 1 {
		t.Errorf("the deltas are %q, but the reply is %q", output.text, output.reply.Text())
	}
	if !req.Stream && (output.text+output.reasoningDeltas != "" || output.streamedCalls != nil) {
		t.Error("a non-streamed request yielded deltas")
	}
	return output
}

func (o turnOutput) reasoning() (text string) {
	for _, p := range o.reply.Message.Parts() {
		if r, ok := p.(wield.Reasoning); ok {
			text += r.Text
		}
	}
	return text
}

func (o turnOutput) requireError(t testing.TB, expected expectedError) *wield.ModelError {
	t.Helper()
	e, ok := errors.AsType[*wield.ModelError](o.err)
	if !ok || e.Kind != expected.kind || e.Retryable != expected.retryable {
		t.Fatalf("got %v, %#v; expected %+v", o.reply, o.err, expected)
	}
	return e
}

func (o turnOutput) assertError(t testing.TB, expected expectedError) {
	t.Helper()
	_ = o.requireError(t, expected)
}

func (o turnOutput) assertReply(t testing.TB, text string, calls []expectedCall, finish wield.Finish) {
	t.Helper()
	if o.err != nil {
		t.Fatal(o.err)
	}
	got := o.reply.ToolCalls()
	if o.reply.Text() != text || o.reply.Finish != finish || len(got) != len(calls) {
		t.Fatalf("got %v, %s; expected %q, %d calls, %s", o.reply.Message, o.reply.Finish, text, len(calls), finish)
	}
	if o.text != "" && o.text != text || o.reasoningDeltas != "" && o.reasoningDeltas != o.reasoning() {
		t.Errorf("the deltas are %q and %q", o.text, o.reasoningDeltas)
	}
	for i, expected := range calls {
		c := got[i]
		unique := c.ID != "" && !slices.ContainsFunc(got[:i], func(other wield.ToolCall) bool { return other.ID == c.ID })
		same := expected.Invalid && string(c.Args) == strings.TrimSpace(expected.Raw) || !expected.Invalid && isSameJSON(t, string(c.Args), string(expected.Args))
		if !unique || expected.ID != "" && c.ID != expected.ID || c.Name != expected.Name || !same {
			t.Errorf("call %d is %s %s %s; expected %s %s %s", i, c.ID, c.Name, c.Args, expected.ID, expected.Name, expected.Args)
		}
		if i < len(o.streamedCalls) && (o.streamedCalls[i].ID != c.ID || o.streamedCalls[i].Name != c.Name) {
			t.Errorf("streamed call %d is %+v, expected %+v", i, o.streamedCalls[i], c)
		}
	}
}

// appendReplyAndResults returns history, then r, then a result for each of its calls.
func appendReplyAndResults(history []wield.Message, r *wield.Reply) []wield.Message {
	history = append(slices.Clip(history), r.Message)
	for _, c := range r.ToolCalls() {
		history = append(history, newResultMessage(c.ID, c.Name, "ok"))
	}
	return history
}

func newResultMessage(id, name, text string, files ...wield.File) wield.Message {
	return wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: id, Name: name, Text: text, Files: files})
}

func newCall(id, name, args string) wield.ToolCall {
	return wield.ToolCall{ID: id, Name: name, Args: json.RawMessage(args)}
}

func newAssistantMessage(parts ...wield.Part) wield.Message {
	return wield.NewMessage(wield.RoleAssistant, parts...)
}

const citySchema = `{"type":"object","properties":{"city":{"type":"string"},"unit":{"type":"string"}},"required":["city"],"additionalProperties":false}`

func newTool(t testing.TB, name, description, schema string, opts ...wield.Option) *wield.Tool {
	t.Helper()
	tool, err := wield.RawTool(name, description, []byte(schema), func(context.Context, json.RawMessage) (string, error) { return "ok", nil }, opts...)
	if err != nil {
		t.Fatal(err)
	}
	return tool
}

func newWeatherTools(t testing.TB) []*wield.Tool {
	return []*wield.Tool{newTool(t, "weather", "Gives the weather.", citySchema)}
}

func decodeJSON(t testing.TB, text string, v any) {
	t.Helper()
	dec := json.NewDecoder(strings.NewReader(text))
	dec.UseNumber()
	if err := dec.Decode(v); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
}

func isSameJSON(t testing.TB, a, b string) bool {
	t.Helper()
	var x, y any
	decodeJSON(t, a, &x)
	decodeJSON(t, b, &y)
	return reflect.DeepEqual(x, y)
}

// assertContains checks that text contains substrings in order. A substring that starts with "!" must not occur.
func assertContains(t testing.TB, text string, substrings ...string) {
	t.Helper()
	rest := text
	for _, substring := range substrings {
		if forbidden, negated := strings.CutPrefix(substring, "!"); negated {
			if strings.Contains(text, forbidden) {
				t.Errorf("unexpected %s in %s", forbidden, text)
			}
		} else if _, after, found := strings.Cut(rest, substring); found {
			rest = after
		} else {
			t.Errorf("%s is missing or out of order in %s", substring, text)
		}
	}
}

var compiledSpecs sync.Map

// validateRequest validates body against the vendor's published schema. If allowExtra is true, it may have other vendors' fields.
func validateRequest(t testing.TB, wire, body string, allowExtra bool) {
	t.Helper()
	name := map[string]string{"responses": "openai-responses", "chat": "openai-chat", "anthropic": "anthropic-messages", "gemini": "gemini-generate-content"}[wire]
	location := testenv.GetSharedPath(t, "vendors/specs/"+name+".schema.json")
	if allowExtra {
		location += "#/$defs/Open"
	}
	spec, found := compiledSpecs.Load(location)
	if !found {
		var err error
		if spec, err = jsonschema.NewCompiler().Compile(location); err != nil {
			t.Fatal(err)
		}
		compiledSpecs.Store(location, spec)
	}
	var value any
	decodeJSON(t, body, &value)
	if err := spec.(*jsonschema.Schema).Validate(value); err != nil {
		t.Errorf("%.1500s\nin %.3000s", err.Error(), body)
	}
}

package sdks

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/provider"
)

// A conversation is a question and, if the model calls tools, one more request with
// their results. Each client implements it as its own documentation shows.
type conversation struct {
	model, baseURL string
	client         *http.Client

	system           string
	hasImage         bool // in the question
	hasTools         bool
	strict           bool
	choice           wield.ToolChoice // for the first request
	structured       bool             // request a value that matches the tool's schema
	hasFailedResults bool             // the results are errors
	effort           string
	maxTokens        int
	temperature      float64
	stream           bool
}

// A clientFunc runs a conversation, and returns the calls of its first reply.
type clientFunc func(context.Context, conversation) ([]wield.ToolCall, error)

const (
	question        = `杭州 & Oslo: is it <raining>?`
	toolName        = "get_weather"
	toolDescription = "Returns the weather in a city."
	resultText      = "晴, 22 \"degrees\"\n"
	toolSchema      = `{"type":"object","properties":{"city":{"type":"string","description":"Its full name."},"unit":{"type":"string","enum":["C","F"]}},"required":["city","unit"],"additionalProperties":false}`
)

var (
	imageData   = []byte("\x89PNG\r\n\x1a\n")
	imageBase64 = base64.StdEncoding.EncodeToString(imageData)
	imageURL    = "data:image/png;base64," + imageBase64
)

func decodeToolSchema() map[string]any { return decodeJSON([]byte(toolSchema)).(map[string]any) }

// decodeJSON decodes text with exact numbers. If text is not JSON, it returns text as a string.
func decodeJSON(text []byte) (v any) {
	dec := json.NewDecoder(bytes.NewReader(text))
	dec.UseNumber()
	if !json.Valid(text) || dec.Decode(&v) != nil {
		return string(text)
	}
	return v
}

// runTwoTurns calls runTurn, and calls it again if the first turn returned calls.
func runTwoTurns(runTurn func(isFirst bool) ([]wield.ToolCall, error)) ([]wield.ToolCall, error) {
	calls, err := runTurn(true)
	if err == nil && len(calls) > 0 {
		_, err = runTurn(false)
	}
	return calls, err
}

func newWieldClient(prefix string) clientFunc {
	return func(ctx context.Context, c conversation) ([]wield.ToolCall, error) {
		opts := []provider.Option{
			provider.BaseURL(c.baseURL), provider.HTTPClient(c.client), provider.APIKey(fakevendor.Key), provider.Retries(0),
			provider.Effort(c.effort), provider.MaxTokens(c.maxTokens),
		}
		if c.temperature != 0 {
			opts = append(opts, provider.Temperature(c.temperature))
		}
		if c.strict {
			opts = append(opts, provider.Strict())
		}
		model, err := provider.Open(prefix+":"+c.model, opts...)
		if err != nil {
			return nil, err
		}
		req := c.newRequest()
		return runTwoTurns(func(bool) (calls []wield.ToolCall, err error) {
			for event, eventErr := range model.Generate(ctx, req) {
				if reply, ok := event.(*wield.Reply); ok {
					calls, req.Messages = reply.ToolCalls(), append(req.Messages, reply.Message)
				}
				err = eventErr
			}
			for _, call := range calls {
				result := wield.ToolResult{ID: call.ID, Name: call.Name, Text: resultText}
				if c.hasFailedResults {
					result.Outcome = wield.Failed
				}
				req.Messages = append(req.Messages, wield.NewMessage(wield.RoleTool, result))
			}
			req.Choice = wield.ChooseAuto
			return calls, err
		})
	}
}

func (c conversation) newRequest() *wield.Request {
	req := &wield.Request{Choice: c.choice, Stream: c.stream, Structured: c.structured}
	if c.system != "" {
		req.Messages = append(req.Messages, wield.System(c.system))
	}
	var files []wield.File
	if c.hasImage {
		files = append(files, wield.File{MediaType: "image/png", Data: imageData})
	}
	req.Messages = append(req.Messages, wield.User(question, files...))
	switch {
	case c.structured:
		req.Tools, req.Choice = []*wield.Tool{wield.Must(wield.RawTool(toolName, "", []byte(toolSchema), nil))}, wield.ChooseTool(toolName)
	case c.hasTools:
		req.Tools = []*wield.Tool{wield.Must(wield.RawTool(toolName, toolDescription, []byte(toolSchema), nil))}
	}
	return req
}

// A recordingTransport records each request in a comparable form.
type recordingTransport struct {
	respond  func(n int, req *http.Request) (*http.Response, error)
	requests []any
}

// comparedHeaders are the headers that affect a vendor's behaviour.
var comparedHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Anthropic-Version", "Anthropic-Beta", "Content-Type"}

func (t *recordingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	req.Body.Close()
	header := map[string]any{}
	for _, name := range comparedHeaders {
		if value := req.Header.Get(name); value != "" {
			header[name] = value
		}
	}
	t.requests = append(t.requests, map[string]any{"url": req.Method + " " + req.URL.RequestURI(), "header": header, "body": decodeJSON(body)})
	req = req.Clone(req.Context())
	req.Body = io.NopCloser(bytes.NewReader(body))
	return t.respond(len(t.requests), req)
}

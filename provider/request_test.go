package provider_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

var (
	png   = wield.File{Data: []byte("\x89PNG\r\n\x1a\n")}
	pdf   = wield.File{Data: []byte("%PDF-1.7"), Name: "a.pdf"}
	csv   = wield.File{Data: []byte("a,b\n1,2"), MediaType: "Text/CSV; charset=utf-8"}
	photo = wield.File{URL: "https://files.test/cat.JPG?size=2"}
	zip   = wield.File{Data: []byte("PK\x03\x04"), Name: "a.zip"}
)

func pickRandom[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// TestRequestsMatchTheSpecs sends pseudorandom conversations that switch between vendors, with every setting.
func TestRequestsMatchTheSpecs(t *testing.T) {
	models := map[string][]string{
		"responses": {"openai:gpt-6.1-terra", "openai:gpt-4.1"},
		"chat":      {"openai-chat:gpt-4.1", "openai-chat:gpt-5.2"},
		"anthropic": {"anthropic:claude-opus-5-5", "anthropic:claude-haiku-5-5", "anthropic:claude-haiku-4-5"},
		"gemini":    {"gemini:gemini-3.8-flash", "gemini:gemini-2.5-flash"},
	}
	tools := append(newWeatherTools(t), newTool(t, "查询 天气", "", `{"type":"object","properties":{"城市":{"type":"array"}}}`))
	r := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		history := []wield.Message{wield.System("Be brief."), wield.User("Look.", pickRandom(r, png, pdf, csv, photo))}
		for range 4 {
			wire := pickRandom(r, wires...)
			opts := []provider.Option{
				provider.Effort(pickRandom(r, "", "none", "minimal", "low", "high", "max")), provider.MaxTokens(pickRandom(r, 0, 5, 1100, 50_000)),
				pickRandom(r, nil, provider.Temperature(0), provider.TopP(0.5)), pickRandom(r, nil, provider.Strict()),
			}
			req := wield.Request{
				Messages: history, Tools: tools, Stream: pickRandom(r, true, false),
				Choice: pickRandom(r, wield.ChooseAuto, wield.ChooseNone, wield.ChooseRequired, wield.ChooseTool("weather")),
			}
			if r.IntN(5) == 0 {
				req.Tools, req.Choice, req.Structured = tools[:1], wield.ChooseTool("weather"), true
			}
			s := newFakeServer(signedReplies[wire])
			got := runTurn(t, s.openModel(t, pickRandom(r, models[wire]...), opts...), &req)
			if got.err != nil {
				t.Fatal(got.err)
			}
			validateRequest(t, wire, s.getLastBody(), false)
			history = append(history, got.reply.Message)
			for _, c := range got.reply.ToolCalls() {
				history = append(history, newResultMessage(c.ID, c.Name, pickRandom(r, "", "ok"), pickRandom(r, nil, []wield.File{png, pdf}, []wield.File{csv, photo, zip})...))
			}
			history = append(history, pickRandom(r, wield.User("More."), wield.System("Be long."), wield.User("", png)))
		}
	}
}

func TestFileEncoding(t *testing.T) {
	expected := map[string][]string{
		"responses": {`"image_url":"data:image/png;base64,iVBORw0KGgo="`, `"filename":"a.pdf"`, `"output":[{"type":"input_text"`, "input_image"},
		"chat":      {`"url":"data:image/png;base64,iVBORw0KGgo="`, `"filename":"a.pdf"`, `"role":"tool"`, `"role":"user"`, "image_url"},
		"anthropic": {`"media_type":"image/png","data":"iVBORw0KGgo="`, `"document"`, `"tool_use_id":"a","content":[`, `"image"`},
		"gemini":    {`"mimeType":"image/png","data":"iVBORw0KGgo="`, "application/pdf", `"response"`, `"parts":[{"inlineData"`},
	}
	forEachWire(t, func(t *testing.T, wire string) {
		body := captureValidRequest(t, wire, wield.User("Look.", png, pdf, csv, photo), newAssistantMessage(newCall("a", "weather", "{}")), newResultMessage("a", "weather", "ok", png, zip))
		assertContains(t, body, expected[wire]...)
		assertContains(t, body, `a,b\n1,2`, photo.URL, `a.zip\" (application/zip), which cannot be shown`)

		got := runTurn(t, newFakeServer().openModel(t, specs[wire]), &wield.Request{Messages: []wield.Message{wield.User("Look.", zip)}})
		assertContains(t, got.requireError(t, expectedError{wield.KindBadRequest, false}).Error(), "message 1", "a.zip", "give the bytes")
	})
	history := []wield.Message{helloMessages[0], newAssistantMessage(newCall("a", "weather", "{}")), newResultMessage("a", "weather", "ok", png)}
	assertContains(t, captureRequest(t, "deepseek:m", wield.Request{Messages: history}), "cannot be shown", "!image_url")
}

func TestToolNamesAreEncodedAndRestored(t *testing.T) {
	long := strings.Repeat("very_long_", 10)
	names := []string{"math.add", "math_add", "math/add", "math add", "查询", "天气", "3d", "-", long + "read", long + "write"}
	var tools []*wield.Tool
	for _, name := range names {
		tools = append(tools, newTool(t, name, "Does it.", citySchema))
	}
	forEachWire(t, func(t *testing.T, wire string) {
		body := captureRequest(t, specs[wire], wield.Request{Messages: helloMessages, Tools: tools})
		validateRequest(t, wire, body, false)
		assertContains(t, body, `"math_add_`, `"math_add"`, "查询: Does it.", "very_long_read_", "very_long_write_")
		sent, seen := regexp.MustCompile(`"name":"([A-Za-z_][\w-]{0,63})"`).FindAllStringSubmatch(body, -1), map[string]bool{}
		if len(sent) != len(names) {
			t.Fatalf("valid names: %q", sent)
		}
		for i, m := range sent {
			s := newFakeServer(strings.ReplaceAll(signedReplies[wire], `"weather"`, `"`+m[1]+`"`))
			model := s.openModel(t, specs[wire])
			got := runTurn(t, model, &wield.Request{Messages: helloMessages, Tools: tools[i : i+1], Choice: wield.ChooseTool(names[i]), Stream: true})
			if got.reply.ToolCalls()[0].Name != names[i] || got.streamedCalls[0].Name != names[i] || seen[m[1]] || strings.Count(s.getLastBody(), `"`+m[1]+`"`) != 2 {
				t.Errorf("%q was sent as %q in %s, and returned in %v", names[i], m[1], s.getLastBody(), got.reply.Message)
			}
			seen[m[1]] = true
			runTurn(t, model, &wield.Request{Messages: appendReplyAndResults(helloMessages, got.reply)})
			assertContains(t, s.getLastBody(), m[0])
		}
		_, err := provider.ToolsJSON(strings.TrimSuffix(specs[wire], "m"), tools[0], newTool(t, sent[0][1], "", citySchema))
		assertContains(t, fmt.Sprint(err), "math.add", "rename one")
	})
}

func TestAnthropicParameterNamesAreRestored(t *testing.T) {
	tools := []*wield.Tool{newTool(t, "weather", "", `{"type":"object","properties":{"城市":{"type":"string"}}}`)}
	sent := regexp.MustCompile(`"properties":\{("\w+")`).FindStringSubmatch(captureRequest(t, "anthropic:m", wield.Request{Messages: helloMessages, Tools: tools}))[1]
	got := runTurn(t, newFakeServer(`{"content":[{"type":"tool_use","id":"a","name":"weather","input":{`+sent+`:"杭州"}}]}`).openModel(t, "anthropic:m"),
		&wield.Request{Messages: helloMessages, Tools: tools})
	assertContains(t, got.reply.Message.String(), `{"城市":"杭州"}`)
}

func TestStrictIsSentExplicitly(t *testing.T) {
	req := wield.Request{Messages: helloMessages, Tools: append(newWeatherTools(t), newTool(t, "free", "", `{"type":"object","properties":{"m":{"type":"object","additionalProperties":{"type":"string"}}}}`))}
	assertContains(t, captureRequest(t, "openai:m", req), `"strict":false`, `"strict":false`)
	assertContains(t, captureRequest(t, "openai:m", req, provider.Strict()), `"required":["city","unit"]`, `"strict":true`, `"free"`, `"strict":false`)
	assertContains(t, captureRequest(t, "openai-chat:m", req), "!strict")
	assertContains(t, captureRequest(t, "gemini:m", req, provider.Strict()), "VALIDATED")
}

func TestAnthropicStrictLimits(t *testing.T) {
	for schema, expected := range map[string]int{
		citySchema: 20,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}},"additionalProperties":false}`: 12,
	} {
		req := wield.Request{Messages: helloMessages}
		for i := range 30 {
			req.Tools = append(req.Tools, newTool(t, fmt.Sprint("t", i), "", schema))
		}
		if got := strings.Count(captureRequest(t, "anthropic:m", req, provider.Strict()), `"strict":true`); got != expected {
			t.Errorf("%d strict tools, expected %d", got, expected)
		}
	}
}

func TestToolsJSON(t *testing.T) {
	for _, prefix := range []string{"openai", "openai-chat", "anthropic", "gemini", "moonshot", "ollama"} {
		got, err := provider.ToolsJSON(prefix, newWeatherTools(t)...)
		if err != nil {
			t.Fatal(err)
		}
		assertContains(t, captureRequest(t, prefix+":m", wield.Request{Messages: helloMessages, Tools: newWeatherTools(t)}), `"tools":`+string(got)+",")
		if got, _ := provider.ToolsJSON(prefix); string(got) != "[]" {
			t.Errorf("no tools are %s", got)
		}
	}
}

func TestSettingEncoding(t *testing.T) {
	type opts = []provider.Option
	zeroTemperature, named := provider.Temperature(0), wield.ChooseTool("weather")
	for _, c := range []struct {
		spec     string
		opts     opts
		choice   wield.ToolChoice
		expected []string
	}{
		{"openai:gpt-4.1", opts{zeroTemperature, provider.Effort("low")}, named, []string{`"temperature":0`, `"tool_choice":{"type":"function","name":"weather"}`, "!reasoning"}},
		{"openai:gpt-6.1-terra", opts{zeroTemperature, provider.Effort("High ")}, "", []string{`"reasoning":{"effort":"high","summary":"auto"}`, "!temperature", "!tool_choice"}},
		{"openai-chat:m", opts{provider.MaxTokens(9)}, wield.ChooseNone, []string{`"max_completion_tokens":9`, `"tool_choice":"none"`, `"tools"`}},
		{"mistral:m", opts{provider.MaxTokens(9), provider.Effort("low")}, wield.ChooseRequired, []string{`"max_tokens":9`, `"high"`, `"tool_choice":"any"`, "!stream_options"}},
		{"llamacpp:m", opts{provider.Effort("none")}, named, []string{`"enable_thinking":false`, `"tool_choice":"required"`, "!other"}},
		{"ollama:m", nil, named, []string{"Respond by calling the tool weather.", "!tool_choice", "!other"}},
		{"ollama:m", nil, wield.ChooseNone, []string{"!tool"}},
		{"deepseek:m", opts{provider.Effort("none")}, "", []string{`"include_usage":true`, `"thinking":{"type":"disabled"}`}},
		{"openrouter:anthropic/claude", opts{provider.Effort("low")}, "", []string{"cache_control", `"reasoning":{"effort":"low"}`}},
		{"anthropic:claude-haiku-5-5", opts{zeroTemperature}, named, []string{`"tool_choice":{"type":"tool","name":"weather"}`, `"cache_control"`, `"Be brief.","cache_control"`, "!temperature"}},
		{"anthropic:claude-haiku-4-5", opts{zeroTemperature, provider.Header("anthropic-version", "2023-06-01")}, "", []string{`"temperature":0`}},
		{"anthropic:claude-haiku-4-5", opts{provider.Effort("medium")}, wield.ChooseRequired, []string{`"budget_tokens":8192`, "Respond by", "!tool_choice"}},
		{"anthropic:claude-opus-5-5", opts{provider.Effort("none")}, named, []string{`"adaptive"`, `"effort":"low"`, "other", "Respond by", "!tool_choice"}},
		{"gemini:gemini-3.8-flash", opts{zeroTemperature, provider.Effort("max")}, named, []string{`"temperature":0`, `"thinkingLevel":"XHIGH"`, `"ANY","allowedFunctionNames":["weather"]`}},
		{"gemini:gemini-2.5-flash", opts{provider.Effort("none")}, wield.ChooseNone, []string{`"thinkingBudget":0`, "NONE", "systemInstruction"}},
		{
			"gemini:m", opts{zeroTemperature, provider.Field("generationConfig", map[string]any{"seed": uint64(1<<63 + 1)}), provider.Field("tools", []any{map[string]any{"googleSearch": struct{}{}}})},
			"", []string{`{"seed":9223372036854775809,"temperature":0}`, `]},{"googleSearch":{}}]`},
		},
		{"openai:m", opts{provider.Field("store", nil), provider.Field("user", `a"b`)}, "", []string{`"user":"a\"b"`, `"instructions":"Be brief."`, "!store"}},
	} {
		t.Run(c.spec, func(t *testing.T) {
			tools := append(newWeatherTools(t), newTool(t, "other", "", citySchema))
			req := wield.Request{Messages: []wield.Message{wield.System("Be brief."), helloMessages[0]}, Tools: tools, Choice: c.choice, Stream: true}
			assertContains(t, captureRequest(t, c.spec, req, c.opts...), c.expected...)
		})
	}
}

// Anthropic's current API version rejects temperature, so a non-Claude model uses the previous version.
func TestAnthropicTemperature(t *testing.T) {
	for model, version := range map[string]string{
		"qwen3": "2023-06-01", "claude-haiku-4-5": "2026-10-21", "claude-haiku-5-5": "2026-10-21", "us.anthropic.claude-fable-5-2": "2026-10-21",
	} {
		s := newFakeServer(minimalReplies["anthropic"])
		drainEvents(t, s.openModel(t, "anthropic:"+model, provider.Temperature(0)), streamRequest)
		if got := s.requests[0].Header.Get("Anthropic-Version"); got != version || strings.Contains(s.getLastBody(), `"temperature":0`) != (version == "2023-06-01") {
			t.Errorf("%s: version %s, %s", model, got, s.getLastBody())
		}
	}
	s := &fakeServer{replies: []httpReply{newBadRequestReply("temperature: Extra inputs are not permitted"), newOKReply(minimalReplies["anthropic"])}}
	drainEvents(t, s.openModel(t, "anthropic:an-alias", provider.Temperature(0)), streamRequest)
	assertContains(t, s.getLastBody(), "!temperature")
	assertContains(t, s.log.String(), "no temperature")
}

func newBadRequestReply(message string) httpReply {
	return httpReply{status: http.StatusBadRequest, body: `{"error":{"message":"` + message + `"}}`}
}

func TestRejectedSettingIsOmittedAndLoggedOnce(t *testing.T) {
	s := &fakeServer{replies: []httpReply{
		newBadRequestReply("Unsupported parameter: 'temperature' is not supported with this model."),
		newBadRequestReply("reasoning_effort does not support 'max'"),
		newBadRequestReply("Thinking mode does not support this tool_choice"),
		newOKReply(signedReplies["chat"]),
	}}
	model := s.openModel(t, "openai-chat:m", provider.Temperature(0), provider.Effort("max"))
	for range 2 {
		if got := runTurn(t, model, &wield.Request{Messages: helloMessages, Tools: newWeatherTools(t), Choice: wield.ChooseRequired}); got.err != nil {
			t.Fatal(got.err)
		}
		assertContains(t, s.getLastBody(), `"reasoning_effort":"high"`, "Respond by", "!temperature", "!tool_choice")
	}
	if log := s.log.String(); len(s.bodies) != 5 || strings.Count(log, "\n") != 3 || !strings.Contains(log, "no temperature") {
		t.Errorf("%d requests, and the log %s", len(s.bodies), log)
	}
}

func TestUnrelatedErrorDoesNotDisableSetting(t *testing.T) {
	rejection := newBadRequestReply("Invalid schema: 'temperature' has no type.")
	s := &fakeServer{replies: []httpReply{rejection, rejection, newOKReply(minimalReplies["chat"])}}
	model := s.openModel(t, "openai-chat:m", provider.Temperature(0))
	runTurn(t, model, &wield.Request{Messages: helloMessages}).assertError(t, expectedError{wield.KindBadRequest, false})
	runTurn(t, model, &wield.Request{Messages: helloMessages})
	assertContains(t, s.getLastBody(), `"temperature":0`)
}

func TestInstructedToolChoiceIsEnforced(t *testing.T) {
	got := runTurn(t, newFakeServer(minimalReplies["anthropic"]).openModel(t, "anthropic:claude-sonnet-5-5"), &wield.Request{Messages: helloMessages, Tools: newWeatherTools(t), Choice: wield.ChooseRequired})
	assertContains(t, got.requireError(t, expectedError{wield.KindMalformed, true}).Message, "cannot be forced")
}

func TestStructuredOutputUsesNativeMode(t *testing.T) {
	req := wield.Request{Messages: helloMessages, Tools: newWeatherTools(t), Choice: wield.ChooseTool("weather"), Structured: true}
	native := map[string]string{"responses": `"text":{"format"`, "chat": "response_format", "anthropic": `"output_config":{"format"`, "gemini": "responseJsonSchema"}
	forEachWire(t, func(t *testing.T, wire string) {
		assertContains(t, captureRequest(t, specs[wire], req), native[wire], "Gives the weather.", `"city"`, "!tool")
	})
	assertContains(t, captureRequest(t, "deepseek:m", req), "tool_choice", "!response_format")
	s := &fakeServer{replies: []httpReply{newBadRequestReply("This response_format type is unavailable now"), newOKReply(signedReplies["chat"])}}
	runTurn(t, s.openModel(t, "openai-chat:m"), &req)
	assertContains(t, s.getLastBody(), "tool_choice", "!response_format")
}

func TestBadRequestsAreNotSent(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		for expected, req := range map[string]wield.Request{
			"no message":          {Messages: []wield.Message{wield.System("Hi."), {}}},
			"not among the tools": {Messages: helloMessages, Tools: newWeatherTools(t), Choice: wield.ChooseTool("x")},
			"no tools":            {Messages: helloMessages, Choice: wield.ChooseRequired},
			"ChooseTool":          {Messages: helloMessages, Tools: newWeatherTools(t), Choice: "weather"},
			"message 2":           {Messages: []wield.Message{helloMessages[0], wield.NewMessage(wield.RoleTool, wield.Text("x"))}},
		} {
			assertContains(t, runTurn(t, newFakeServer().openModel(t, specs[wire]), &req).requireError(t, expectedError{wield.KindBadRequest, false}).Error(), expected)
		}
	})
}

package provider_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

const (
	ollamaWithTools    = `{"capabilities":["completion","tools"],"model_info":{"qwen3.context_length":40960,"qwen3.rope.scaling.original_context_length":1}}`
	ollamaWithoutTools = `{"capabilities":["completion"]}`
	promptedCall       = `{"plan":"Missing: weather.","tool":"get_weather","arguments":{"city":"Oslo"}}`
)

var (
	cityTool      = wield.Must(wield.RawTool("get_weather", "Returns the weather.", []byte(`{"type":"object","properties":{"city":{"type":"string"}}}`), nil))
	cityCall      = []expectedCall{{Name: "get_weather", Args: []byte(`{"city":"Oslo"}`)}}
	cityRequest   = &wield.Request{Messages: helloMessages, Tools: []*wield.Tool{cityTool}}
	ollamaTooLong = httpReply{status: http.StatusBadRequest, body: `{"error":"the input length exceeds the context length"}`}
)

func newOllamaReply(text string) string {
	return `{"message":{"content":` + quoteJSON(text) + `},"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":2}`
}

func newChatReply(text string) string {
	return `{"choices":[{"message":{"content":` + quoteJSON(text) + `},"finish_reason":"stop"}]}`
}

func TestOllamaUsesNativeAPI(t *testing.T) {
	s := newFakeServer(`{"message":{"thinking":"Look it up."},"done":false}
{"message":{"tool_calls":[{"id":"c1","function":{"name":"get_weather","arguments":{"city":"Oslo"}}}]},"done":false}
{"message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":9,"eval_count":2}`, newOllamaReply("Rain."))
	s.queryReply = newOKReply(ollamaWithTools)
	model := s.openModel(t, "ollama:m", provider.BaseURL("http://gateway.test/ollama/v1"), provider.Field("seed", 7), provider.MaxTokens(50), provider.Effort("xhigh"))
	got := runTurn(t, model, &wield.Request{Messages: helloMessages, Tools: cityRequest.Tools, Stream: true})
	got.assertReply(t, "", cityCall, wield.FinishToolCalls)
	if got.reply.Usage != (wield.Usage{Input: 9, Output: 2}) || got.reasoningDeltas != "Look it up." {
		t.Errorf("got usage %+v and reasoning %q", got.reply.Usage, got.reasoningDeltas)
	}
	assertContains(t, s.requests[0].URL.Path+s.getLastBody(), "/ollama/api/chat{", `"options":{"num_predict":50,"seed":7}`, `"shift":false`, `"think":"high"`, `"truncate":false`, `"tools":[`)

	image := wield.File{MediaType: "image/png", Data: []byte("png")}
	history := []wield.Message{helloMessages[0], got.reply.Message, newResultMessage("c1", "get_weather", "rain", image)}
	runTurn(t, model, &wield.Request{Messages: history, Tools: cityRequest.Tools, Choice: wield.ChooseNone}).assertReply(t, "Rain.", nil, wield.FinishStop)
	assertContains(t, s.getLastBody(), `"stream":false`, `!"tools"`, `"thinking":"Look it up.","tool_calls":[{"id":"c1","function":{"name":"get_weather","arguments":{"city":"Oslo"}}}]`,
		`{"role":"tool","content":"rain","images":["cG5n"],"tool_name":"get_weather","tool_call_id":"c1"}`)
	if s.queryCount != 1 {
		t.Errorf("the server was queried %d times, expected once", s.queryCount)
	}
}

func TestFailedOllamaStreamIsAnError(t *testing.T) {
	const start = `{"message":{"content":"Half"},"done":false}` + "\n"
	for body, expected := range map[string]expectedError{
		start:                                  {wield.KindCutOff, true},
		start + `{"message":{"con`:             {wield.KindCutOff, true},
		start + `{"error":"runner has ended"}`: {wield.KindOverloaded, true},
		start + `{"done":true}`:                {wield.KindOverloaded, true},
	} {
		s := newFakeServer(body)
		s.queryReply = newOKReply(ollamaWithTools)
		runTurn(t, s.openModel(t, "ollama:m"), &wield.Request{Messages: helloMessages, Stream: true}).assertError(t, expected)
	}
}

func TestOllamaWindowGrowsAfterAnOverflow(t *testing.T) {
	s := &fakeServer{queryReply: newOKReply(ollamaWithTools), replies: []httpReply{ollamaTooLong, newOKReply(newOllamaReply("Read.")), ollamaTooLong}}
	model := s.openModel(t, "ollama:m")
	runTurn(t, model, cityRequest).assertReply(t, "Read.", nil, wield.FinishStop)
	assertContains(t, s.bodies[0], "!num_ctx")
	assertContains(t, s.bodies[1], `"num_ctx":32768`)
	runTurn(t, model, cityRequest).assertError(t, expectedError{wield.KindContextLength, false})
	assertContains(t, s.bodies[2], `"num_ctx":32768`)

	s = &fakeServer{queryReply: newOKReply(ollamaWithTools), replies: []httpReply{ollamaTooLong}}
	runTurn(t, s.openModel(t, "ollama:m", provider.Field("options", map[string]int{"num_ctx": 2048})), cityRequest).assertError(t, expectedError{wield.KindContextLength, false})
	assertContains(t, strings.Join(s.bodies, ""), `"num_ctx":2048`, "!32768")
}

func TestOllamaWindowGrowsWhenAReplyFillsIt(t *testing.T) {
	const truncated = `{"message":{"content":"Half"},"done":true,"done_reason":"length","prompt_eval_count":4000,"eval_count":96}`
	for maxTokens, expected := range map[int]string{0: "Whole.", 500: "Whole.", 96: "Half"} {
		s := newFakeServer(truncated, newOllamaReply("Whole."))
		s.queryReply = newOKReply(ollamaWithTools)
		if got := runTurn(t, s.openModel(t, "ollama:m", provider.MaxTokens(maxTokens)), &wield.Request{Messages: helloMessages, Stream: true}); got.text != expected || got.reply.Usage.Output < 96 {
			t.Errorf("MaxTokens(%d): got %q, %v, %v; expected %q and the usage of every attempt", maxTokens, got.text, got.reply, got.err, expected)
		}
	}
}

func TestTruncatedPromptIsAnError(t *testing.T) {
	for _, text := range []string{strings.Repeat("The museum opens at nine. ", 1000), strings.Repeat("博物馆九点开门，五点关门。", 1500)} {
		longRequest := &wield.Request{Messages: []wield.Message{wield.User(text)}}
		newReply := func(members string) string { return "{" + members + "," + newChatReply("What?")[1:] }
		const truncated, whole = `"usage":{"prompt_tokens":2050}`, `"usage":{"prompt_tokens":6010}`
		runTurn(t, newFakeServer(newReply(truncated)).openModel(t, "ollama:m"), longRequest).assertError(t, expectedError{wield.KindContextLength, false})
		runTurn(t, newFakeServer(newReply(truncated+`,"system_fingerprint":"fp_ollama"`)).openModel(t, "openai-chat:m"), longRequest).assertError(t, expectedError{wield.KindContextLength, false})
		runTurn(t, newFakeServer(newReply(whole)).openModel(t, "ollama:m"), longRequest).assertReply(t, "What?", nil, wield.FinishStop)
	}
}

func TestFailedMetadataQueryIsNotCached(t *testing.T) {
	for _, test := range []struct {
		reply    httpReply
		expected expectedError
	}{
		{httpReply{status: http.StatusServiceUnavailable}, expectedError{wield.KindOverloaded, true}},
		{httpReply{status: http.StatusNotFound, body: `{"error":"model 'm' not found"}`}, expectedError{wield.KindBadRequest, false}},
	} {
		s := newFakeServer(newOllamaReply("Hi."))
		s.queryReply = test.reply
		model := s.openModel(t, "ollama:m")
		runTurn(t, model, cityRequest).assertError(t, test.expected)
		s.queryReply = newOKReply(ollamaWithTools)
		runTurn(t, model, cityRequest).assertReply(t, "Hi.", nil, wield.FinishStop)
	}
}

func TestPromptedToolCallingIsChosen(t *testing.T) {
	newRejection := func(status int, message string) httpReply {
		return httpReply{status: status, body: `{"error":{"message":` + quoteJSON(message) + `}}`}
	}
	chatCall, ollamaCall := newOKReply(newChatReply(promptedCall)), newOKReply(newOllamaReply(promptedCall))
	const chatSchema = `"response_format":{"type":"json_schema"`
	for name, test := range map[string]struct {
		spec, query string
		replies     []httpReply
		expected    []string
	}{
		"Ollama lists no tools":      {"ollama:m", ollamaWithoutTools, []httpReply{ollamaCall}, []string{`"think":false`, `"format":{"anyOf"`, `"temperature":0`, `"repeat_penalty":1`}},
		"SmolLM3 on Ollama":          {"ollama:m", `{"capabilities":["tools"],"details":{"family":"smollm3"}}`, []httpReply{ollamaCall}, []string{`"format"`}},
		"template omits calls":       {"llamacpp:m", `{"chat_template_caps":{"supports_tools":true,"supports_tool_calls":false}}`, []httpReply{chatCall}, []string{`"enable_thinking":false`, chatSchema}},
		"Ollama rejects tools":       {"openai-chat:m", "", []httpReply{newRejection(400, "m does not support tools"), chatCall}, []string{chatSchema}},
		"llama-server rejects tools": {"llamacpp:m", "", []httpReply{newRejection(500, "tools param requires --jinja flag"), chatCall}, []string{chatSchema}},
		"vLLM rejects tools":         {"vllm:m", "", []httpReply{newRejection(400, `"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set`), chatCall}, []string{chatSchema}},
		"forced":                     {"prompted:openai-chat:m", "", []httpReply{chatCall}, []string{chatSchema, "!temperature"}},
		"forced, with no grammar":    {"prompted:deepseek:m", "", []httpReply{newRejection(400, "This response_format type is unavailable now"), chatCall}, []string{"!response_format"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := &fakeServer{replies: test.replies}
			if test.query != "" {
				s.queryReply = newOKReply(test.query)
			}
			model := s.openModel(t, test.spec)
			for range 2 {
				runTurn(t, model, cityRequest).assertReply(t, "", cityCall, wield.FinishToolCalls)
				assertContains(t, s.getLastBody(), append(test.expected, `!"tools":`, "get_weather: Returns the weather.")...)
			}
			if len(s.bodies) != len(test.replies)+1 {
				t.Errorf("%d requests were sent, expected the rejection to be cached", len(s.bodies))
			}
		})
	}
}

// The first release wrote this recording. It has no query about the model, and a think block in its history.
func TestVersion1RecordingPlaysBack(t *testing.T) {
	recording, err := wieldtest.Replay("testdata/selfhosted-recording-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	type args struct {
		City string `json:"city"`
	}
	tool := wield.Must(wield.NewTool("get_weather", "", func(context.Context, args) (string, error) { return "rain", nil }))
	for _, spec := range []string{"ollama:m", "llamacpp:m"} {
		agent := wield.Agent{Model: openWithTransport(t, recording, spec), Tools: []*wield.Tool{tool}}
		if result, err := agent.Run(t.Context(), helloMessages...); err != nil || result.Text() != "It rains." {
			t.Errorf("%s: got %q, %v; expected the recorded answer", spec, result.Text(), err)
		}
	}
	if err := recording.Close(); err != nil {
		t.Error(err)
	}
}

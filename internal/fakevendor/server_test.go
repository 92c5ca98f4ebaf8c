package fakevendor_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

// A wireCase is a request that its vendor accepts, and mutations of it that the vendor rejects.
type wireCase struct {
	path, validBody string
	mutations       []mutation
}

type mutation struct{ old, new, expected string }

var wireCases = []wireCase{{
	"/v1/chat/completions",
	`{"model":"m","tools":[{"function":{"name":"f","parameters":{"type":"object","properties":{"a":{"type":"string"}}}}}],"messages":[{"role":"user","content":"Hi"},
	{"role":"assistant","tool_calls":[{"id":"c1","function":{"name":"f","arguments":"{}"}}]},{"role":"tool","tool_call_id":"c1","content":""}]}`,
	[]mutation{
		{`"tool_call_id":"c1"`, `"tool_call_id":"c2"`, "has no result"},
		{`{"role":"tool"`, `{"role":"user","content":"Wait"},{"role":"tool"`, "comes too late"},
		{`"c1"`, `"` + strings.Repeat("c", 41) + `"`, "over 40 characters"},
		{`"f"`, `"a.b"`, "does not match"},
		{`"arguments":"{}"`, `"arguments":"{"`, "not a JSON object"},
		{`,"content":""`, ``, "has no content"},
		{`"parameters"`, `"strict":true,"parameters"`, "additionalProperties"},
		{`"parameters":{`, `"strict":true,"parameters":{"additionalProperties":false,`, "does not require every"},
		{`"type":"object"`, `"anyOf":[{}]`, "not a plain object"},
		{`"model"`, `"tool_choice":{"function":{"name":"g"}},"model"`, "not among the tools"},
	},
}, {
	"/v1/responses",
	`{"model":"m","input":[{"role":"user","content":[{"type":"input_text","text":"Hi"}]},{"type":"function_call","call_id":"c1","name":"f","arguments":"{}"},
	{"type":"function_call_output","call_id":"c1","output":""}]}`,
	[]mutation{
		{`"call_id":"c1","output"`, `"call_id":"fc_1","output"`, "answers no earlier call"},
		{`,"output":""`, ``, "has no output"},
		{`{"type":"function_call",`, `{"type":"reasoning","id":"rs_1","summary":[]},{"type":"function_call",`, "not found"},
		{`input_text`, `output_text`, "cannot hold"},
	},
}, {
	"/v1/messages",
	`{"model":"claude-opus-5-5","max_tokens":9,"tools":[{"name":"f","input_schema":{"type":"object","properties":{"a":{}}}}],"messages":[{"role":"user","content":"Hi"},
	{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"f","input":{}}]},{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1"}]}]}`,
	[]mutation{
		{`"max_tokens":9`, `"max_tokens":9,"temperature":1`, "temperature is not supported"},
		{`"max_tokens":9,`, ``, "max_tokens are required"},
		{`"c1"`, `"functions.f:0"`, "does not match"},
		{`"Hi"`, `" "`, "non-whitespace"},
		{`"a":{}`, `"城市":{}`, "Property keys"},
		{`[{"type":"tool_result"`, `[{"type":"text","text":"So:"},{"type":"tool_result"`, "comes too late"},
		{`[{"type":"tool_use"`, `[{"type":"thinking","thinking":"","signature":"x"},{"type":"tool_use"`, "bound to a different"},
		{`"tools"`, `"tool_choice":{"type":"any"},"tools"`, "is not supported by"},
	},
}, {
	"/v1/models/gemini-3.8-flash:generateContent",
	`{"contents":[{"role":"user","parts":[{"text":"Hi"}]},
	{"role":"model","parts":[{"functionCall":{"name":"f"},"thoughtSignature":"skip_thought_signature_validator"},{"functionCall":{"name":"g"}}]},
	{"role":"user","parts":[{"functionResponse":{"name":"f","response":{}}},{"functionResponse":{"name":"g","response":{}}}]}]}`,
	[]mutation{
		{`skip_thought_signature_validator`, ``, "missing a thought_signature"},
		{`skip_thought_signature_validator`, `c2lnbmVk`, "corrupted"},
		{`},{"functionResponse"`, `}]},{"role":"user","parts":[{"functionResponse"`, "must equal the number"},
		{`"name":"g","response"`, `"name":"f","response"`, "the name of its call"},
		{`"response":{}`, `"response":"ok"`, "cannot be read"},
		{`"Hi"`, `""`, "not empty"},
	},
}}

func postRequest(t *testing.T, url, key, body string) string {
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader(body))
	testutil.RequireNoError(t, err)
	req.Header.Set("Authorization", "Bearer "+key)
	req.Header.Set("Anthropic-Version", "2026-10-21")
	resp, err := http.DefaultClient.Do(req)
	testutil.RequireNoError(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return fmt.Sprint(resp.StatusCode, " ", string(text), err)
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	model := wieldtest.Always(wieldtest.Say("Hello."))
	server := fakevendor.Start(t, model)
	for _, wire := range wireCases {
		assertResponse := func(key, body, status, expected string) {
			if got := postRequest(t, server.URL+wire.path, key, body); !strings.HasPrefix(got, status) || !strings.Contains(got, expected) {
				t.Errorf("%s: got %s; expected %s with %q", wire.path, got, status, expected)
			}
		}
		assertResponse(fakevendor.Key, wire.validBody, "200", "Hello.")
		assertResponse("sk-wrong", wire.validBody, "401", "sk-wrong")
		for _, m := range wire.mutations {
			assertResponse(fakevendor.Key, strings.ReplaceAll(wire.validBody, m.old, m.new), "400", m.expected)
		}
	}
	if n := len(model.Requests()); n != len(wireCases) {
		t.Errorf("%d requests reached the model, expected only the %d valid ones", n, len(wireCases))
	}
}

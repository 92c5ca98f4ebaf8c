package provider_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

// signedReplies has a reply of each wire with two calls and every kind of state that must be sent back.
var signedReplies = map[string]string{
	"responses": `{"status":"completed","output":[
		{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm."}],"encrypted_content":"SECRET1","status":null},
		{"type":"message","id":"msg_1","phase":"commentary","content":[{"type":"output_text","text":"Checking."}]},
		{"type":"function_call","id":"fc_a","call_id":"a","name":"weather","arguments":"{\"city\":\"Oslo\",\"n\":7310582946120394753}"},
		{"type":"function_call","id":"fc_b","call_id":"b","name":"weather","arguments":"{\"city\": \"<Lima>\"}"}]}`,
	"chat": `{"choices":[{"finish_reason":"tool_calls","message":{"reasoning_content":"SECRET1","tool_calls":[
		{"id":"a","function":{"name":"weather","arguments":"{\"city\":\"Oslo\",\"n\":7310582946120394753}"},"extra_content":{"google":{"thought_signature":"SECRET2"}}},
		{"id":"b","function":{"name":"weather","arguments":"{\"city\": \"<Lima>\"}"}}]}}]}`,
	"anthropic": `{"stop_reason":"tool_use","content":[
		{"type":"thinking","thinking":"Hm.","signature":"SECRET1"},{"type":"thinking","thinking":"","signature":"SECRET2"},
		{"type":"text","text":"Checking."},{"type":"redacted_thinking","data":"SECRET3"},
		{"type":"tool_use","id":"a","name":"weather","input":{"city":"Oslo","n":7310582946120394753}},
		{"type":"tool_use","id":"b","name":"weather","input":{"city": "<Lima>"}}]}`,
	"gemini": `{"candidates":[{"finishReason":"STOP","content":{"parts":[{"text":"Hm.","thought":true},
		{"functionCall":{"name":"weather","args":{"city":"Oslo","n":7310582946120394753}},"thoughtSignature":"SECRET1"},
		{"functionCall":{"name":"weather","args":{"city": "<Lima>"}}}]}}]}`,
}

// captureRequest returns the HTTP body that is sent for req.
func captureRequest(t *testing.T, spec string, req wield.Request, opts ...provider.Option) string {
	t.Helper()
	s := newFakeServer("") // no reply is needed
	if got := runTurn(t, s.openModel(t, spec, opts...), &req); len(s.bodies) == 0 {
		t.Fatal(got.err)
	}
	return s.getLastBody()
}

// captureValidRequest is captureRequest for the default vendor of a wire, and validates the body against its schema.
func captureValidRequest(t *testing.T, wire string, history ...wield.Message) string {
	t.Helper()
	body := captureRequest(t, specs[wire], wield.Request{Messages: history, Tools: newWeatherTools(t)})
	validateRequest(t, wire, body, false)
	return body
}

// newSignedHistory returns a history that ends in the results of a wire's signed reply.
func newSignedHistory(t *testing.T, wire string) []wield.Message {
	t.Helper()
	got := runTurn(t, newFakeServer(signedReplies[wire]).openModel(t, specs[wire]), &wield.Request{Messages: helloMessages, Tools: newWeatherTools(t)})
	if got.err != nil {
		t.Fatal(got.err)
	}
	return appendReplyAndResults(helloMessages, got.reply)
}

func forEachWire(t *testing.T, test func(t *testing.T, wire string)) {
	for _, wire := range wires {
		t.Run(wire, func(t *testing.T) { test(t, wire) })
	}
}

func TestResultEncoding(t *testing.T) {
	failed := wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: "b", Name: "weather", Text: "no", Outcome: wield.Failed})
	expected := map[string][]string{
		"responses": {`{"type":"function_call_output","call_id":"a","output":"sunny"}`},
		"chat":      {`{"role":"tool","tool_call_id":"a","content":"sunny"}`},
		"anthropic": {`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"sunny"}`, `"content":"no","is_error":true`},
		"gemini":    {`{"role":"user","parts":[{"functionResponse":{"id":"a","name":"weather","response":{"output":"sunny"}}}`, `{"error":"no"}`},
	}
	forEachWire(t, func(t *testing.T, wire string) {
		assertContains(t, captureValidRequest(t, wire, helloMessages[0], newAssistantMessage(newCall("a", "weather", "{}"), newCall("b", "weather", "{}")), newResultMessage("a", "weather", "sunny"), failed), expected[wire]...)
	})
}

func TestInvalidArgumentsInHistoryAreRepaired(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		for args, expected := range map[string]string{"": "{}", `{"city":`: "{}", "[1]": "{}", `{"a":1,"a":2}`: "{}", "{'n': 1,}": `{"n":1}`} {
			body := captureValidRequest(t, wire, helloMessages[0], newAssistantMessage(newCall("a", "weather", args)), newResultMessage("a", "weather", "bad"))
			assertContains(t, strings.NewReplacer(`\`, "", " ", "").Replace(body), "Hello.", expected, "bad")
		}
	})
}

func TestResultsAreGroupedInCallOrder(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		body := captureValidRequest(t, wire, helloMessages[0], newAssistantMessage(newCall("a", "weather", "{}"), newCall("b", "weather", "{}"), newCall("c", "weather", "{}")),
			newResultMessage("c", "weather", "third"), wield.User("meanwhile"), newResultMessage("a", "weather", "first", png), newResultMessage("b", "weather", "second"),
			newAssistantMessage(wield.Text("later")), wield.User("last"))
		assertContains(t, body, "first", "second", "third", "meanwhile", "later", "last")
		if wire == "chat" {
			assertContains(t, body, "third", "image_url", "meanwhile")
		}
		if n := strings.Count(body, `"role":"user"`); n != 3 && (wire == "anthropic" || wire == "gemini") {
			t.Errorf("%d turns of the user in %s", n, body)
		}
	})
}

func TestCallIDsMatchVendorFormat(t *testing.T) {
	long := strings.Repeat("x", 200)
	history, turn := slices.Clone(helloMessages), []wield.Part{}
	for _, id := range []string{"functions.add:0", "functions_add_0", long + "1", long + "2", "abcdefghi"} {
		turn, history = append(turn, newCall(id, "weather", "{}")), append(history, newResultMessage(id, "weather", "ok"))
	}
	history = slices.Insert(history, 1, newAssistantMessage(turn...))
	for spec, rule := range map[string]string{
		"anthropic:m": `^[\w-]{1,128}$`, "openai:m": `^.{1,64}$`, "openai-chat:m": `^.{1,40}$`, "mistral:m": `^[A-Za-z0-9]{9}$`, "moonshot:m": `^(functions.add.0|x+\d|abcdefghi)$`,
	} {
		var ids []string
		for _, m := range regexp.MustCompile(`id":"([^"]*)"`).FindAllStringSubmatch(captureRequest(t, spec, wield.Request{Messages: history}), -1) {
			ids = append(ids, m[1])
			if !regexp.MustCompile(rule).MatchString(m[1]) {
				t.Errorf("%s is sent the id %q", spec, m[1])
			}
		}
		if len(ids) != 10 || !slices.Equal(ids[:5], ids[5:]) || len(slices.Compact(slices.Sorted(slices.Values(ids)))) != 5 {
			t.Errorf("%s: %q", spec, ids)
		}
	}
}

func TestGeminiSignaturesAreSentBack(t *testing.T) {
	assertContains(t, captureValidRequest(t, "gemini", newSignedHistory(t, "gemini")...),
		`{"role":"model","parts":[{"functionCall":{"name":"weather","args":{"city":"Oslo","n":7310582946120394753}},"thoughtSignature":"SECRET1"},`+
			`{"functionCall":{"name":"weather","args":{"city":"<Lima>"}}}]}`, "!wield_", "!Hm.")
	assertContains(t, captureValidRequest(t, "chat", newSignedHistory(t, "chat")...), `"id":"a"`, `"extra_content":{"google":{"thought_signature":"SECRET2"}}},{"id":"b"`)

	s := newFakeServer(formatSSE(`{"candidates":[{"content":{"parts":[{"text":"One "}]}}]}`, `{"candidates":[{"content":{"parts":[{"text":"two"}]}}]}`,
		`{"candidates":[{"content":{"parts":[{"text":"","thoughtSignature":"S"}]},"finishReason":"STOP"}]}`))
	got := runTurn(t, s.openModel(t, "gemini:m"), &wield.Request{Messages: helloMessages, Stream: true})
	assertContains(t, captureValidRequest(t, "gemini", helloMessages[0], got.reply.Message, helloMessages[0]), `[{"text":"One two"},{"text":"","thoughtSignature":"S"}]`)
}

func TestGeminiResultIsAnObject(t *testing.T) {
	for _, text := range []string{"plain", "[1,2]", "null"} {
		assertContains(t, captureValidRequest(t, "gemini", helloMessages[0], newAssistantMessage(newCall("a", "weather", "{}")), newResultMessage("a", "weather", text)),
			`"name":"weather","response":{"output":"`+text+`"}`)
	}
}

func TestAnthropicThinkingIsSentBack(t *testing.T) {
	assertContains(t, captureValidRequest(t, "anthropic", newSignedHistory(t, "anthropic")...), `"content":[{"type":"thinking","thinking":"Hm.","signature":"SECRET1"},`+
		`{"type":"thinking","thinking":"","signature":"SECRET2"},{"type":"text","text":"Checking."},{"type":"redacted_thinking","data":"SECRET3"},{"type":"tool_use"`)
}

func TestResponsesReasoningIsSentBack(t *testing.T) {
	assertContains(t, captureValidRequest(t, "responses", newSignedHistory(t, "responses")...), `"store":false,"include":["reasoning.encrypted_content"]`,
		`{"type":"reasoning","id":"rs_1","summary":[{"type":"summary_text","text":"Hm."}],"encrypted_content":"SECRET1"}`,
		`"id":"msg_1","phase":"commentary"`, `"call_id":"a"`, `"id":"fc_a"`, `"function_call_output","call_id":"a"`)
}

func TestReasoningContentEchoModes(t *testing.T) {
	for spec, expected := range map[string][]string{
		"deepseek:m": {`"content":"Earlier.","reasoning_content":""`, `"reasoning_content":"SECRET1","tool_calls"`},
		"qwen:m":     {`"content":"Earlier."}`, `"reasoning_content":"SECRET1","tool_calls"`},
		"groq:m":     {"!reasoning"},
	} {
		history := []wield.Message{helloMessages[0], newAssistantMessage(wield.Text("Earlier.")), helloMessages[0]}
		got := runTurn(t, newFakeServer(signedReplies["chat"]).openModel(t, spec), &wield.Request{Messages: history})
		assertContains(t, captureRequest(t, spec, wield.Request{Messages: appendReplyAndResults(history, got.reply)}), expected...)
	}
}

func TestReasoningIsOmittedForOtherVendors(t *testing.T) {
	forEachWire(t, func(t *testing.T, from string) {
		history := newSignedHistory(t, from)
		for _, to := range wires {
			if to != from {
				assertContains(t, captureValidRequest(t, to, history...), "Oslo", "7310582946120394753", "Lima", `"ok"`, `"ok"`, "!SECRET", "!Hm.", "!fc_a")
			}
		}
		for _, spec := range []string{"deepseek:m", "azure:m", "vertex:m"} { // the same wire is not the same vendor
			assertContains(t, captureRequest(t, spec, wield.Request{Messages: history}, provider.BaseURL("http://vendor.test"), provider.Project("p", "")), "!SECRET")
		}
		if from != "gemini" {
			assertContains(t, captureValidRequest(t, "gemini", history...), `"thoughtSignature":"skip_thought_signature_validator"},{"functionCall"`)
		}
	})
}

func TestEmptyContentIsOmitted(t *testing.T) {
	present := map[string]string{"responses": `"output":""`, "chat": `"content":""`, "anthropic": `"content":""`, "gemini": `"output":""`}
	forEachWire(t, func(t *testing.T, wire string) {
		body := captureValidRequest(t, wire, wield.System(" "), helloMessages[0], newAssistantMessage(), helloMessages[0], newAssistantMessage(wield.Text(""), wield.Reasoning{Text: "Hm."}), helloMessages[0],
			newAssistantMessage(wield.Text(""), newCall("a", "weather", "{}")), newResultMessage("a", "weather", ""))
		assertContains(t, body, present[wire], `!"text":""`, "![]", "!system", "!instructions")
		if n := strings.Count(body, `"assistant"`) + strings.Count(body, `"role":"model"`); n > 1 {
			t.Errorf("an empty turn is in %s", body)
		}
	})
	assertContains(t, captureValidRequest(t, "anthropic", wield.User(" ")), "(empty message)")
}

func TestChangedPrefixOmitsThinking(t *testing.T) {
	const spec = "anthropic:claude-opus-5-5"
	// appendTurn returns the history of req, extended by a reply whose thinking has the given signature.
	appendTurn := func(req wield.Request, signature string) []wield.Message {
		got := runTurn(t, newFakeServer(strings.ReplaceAll(signedReplies["anthropic"], "SECRET", signature)).openModel(t, spec), &req)
		return appendReplyAndResults(req.Messages, got.reply)
	}
	tools := newWeatherTools(t)
	history := []wield.Message{wield.System("Be brief."), helloMessages[0]}
	history = appendTurn(wield.Request{Messages: history, Tools: tools}, "FIRST")
	history = appendTurn(wield.Request{Messages: history, Tools: tools}, "SECOND")
	replaceMessage := func(i int, m wield.Message) []wield.Message { return slices.Replace(slices.Clone(history), i, i+1, m) }

	for name, c := range map[string]struct {
		req      wield.Request
		expected []string
	}{
		"unchanged":   {wield.Request{Messages: history, Tools: newWeatherTools(t), Choice: wield.ChooseNone, Stream: true}, []string{"FIRST3", "SECOND3"}},
		"system":      {wield.Request{Messages: replaceMessage(0, wield.System("Be long.")), Tools: tools}, []string{"!thinking", "Checking."}},
		"description": {wield.Request{Messages: history, Tools: []*wield.Tool{newTool(t, "weather", "New.", citySchema)}}, []string{"!thinking"}},
		"result":      {wield.Request{Messages: replaceMessage(3, newResultMessage("a", "weather", "compacted")), Tools: tools}, []string{"FIRST3", "!SECOND"}},
	} {
		t.Run(name, func(t *testing.T) {
			assertContains(t, captureRequest(t, spec, c.req), c.expected...)
			c.req.Messages = appendTurn(c.req, "THIRD")
			assertContains(t, strings.Split(captureRequest(t, spec, c.req), "THIRD3")[0], "THIRD1")
		})
	}

	// Thinking for an instructed call is signed over the instruction, which the history does not contain.
	history = appendTurn(wield.Request{Messages: helloMessages, Tools: tools, Choice: wield.ChooseRequired}, "ASKED")
	assertContains(t, captureRequest(t, spec, wield.Request{Messages: history, Tools: tools}), "!ASKED", "!Respond by")
}

func TestStoredHistoryEncodesIdentically(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		history := append(newSignedHistory(t, wire), wield.User("And this?", png))
		stored, err := json.Marshal(history)
		if err != nil {
			t.Fatal(err)
		}
		var loaded []wield.Message
		decodeJSON(t, string(stored), &loaded)
		before, after := captureValidRequest(t, wire, history...), captureValidRequest(t, wire, loaded...)
		assertContains(t, after, "SECRET1")
		if before != after {
			t.Errorf("before %s\nafter  %s", before, after)
		}
	})
}

// The fixture has version 1 of the state that each wire stores in its reasoning parts.
func TestVersion1ReasoningStateIsSentBack(t *testing.T) {
	var stored map[string][]wield.Message
	decodeJSON(t, readFile(t, "testdata/state-1.json"), &stored)
	forEachWire(t, func(t *testing.T, wire string) {
		if got, expected := captureValidRequest(t, wire, stored[wire]...), captureValidRequest(t, wire, newSignedHistory(t, wire)...); got != expected {
			t.Errorf("got  %s\nexpected %s", got, expected)
		}
	})
}

func TestLongHistoryIsNotTruncated(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		history, expected := slices.Clone(helloMessages), []string{}
		for i := range 30 {
			id, text := fmt.Sprint("call", i), fmt.Sprint(i, strings.Repeat("é", 1000))
			history, expected = append(history, newAssistantMessage(newCall(id, "weather", "{}")), newResultMessage(id, "weather", text)), append(expected, text)
		}
		assertContains(t, captureValidRequest(t, wire, history...), expected...)
	})
}

func TestDeferredTools(t *testing.T) {
	found := newTool(t, "found.tool", "Was found.", citySchema, wield.Deferred())
	for wire, c := range map[string]struct {
		spec     string
		expected []string
	}{
		"anthropic": {"anthropic:claude-opus-5-5", []string{`"defer_loading":true`, "SECRET3", `"content":[{"type":"tool_reference","tool_name":"found_tool_`, `"}]},`, `"ok"`, "Found it."}},
		"responses": {"openai:gpt-6.1-terra", []string{`"input":[`, "Found it.", `"ok"`, `"additional_tools"`, "Was found."}},
		"chat":      {"openai-chat:gpt-6.1-terra", []string{"Was found.", `"messages":[`}},
		"gemini":    {"gemini:m", []string{"Was found.", `"contents":[`}},
	} {
		t.Run(wire, func(t *testing.T) {
			model := newFakeServer(signedReplies[wire]).openModel(t, c.spec)
			if got := model.(interface{ DefersTools() bool }).DefersTools(); got != (wire == "anthropic" || wire == "responses") {
				t.Errorf("DefersTools is %v", got)
			}
			reply := runTurn(t, model, &wield.Request{Messages: helloMessages, Tools: newWeatherTools(t)}).reply
			history := appendReplyAndResults(helloMessages, reply)
			history[2] = wield.NewMessage(wield.RoleTool, wield.ToolResult{
				ID: reply.ToolCalls()[0].ID, Name: "weather", Text: "Found it.", Reveal: []string{"found.tool", "gone"},
			})
			body := captureRequest(t, c.spec, wield.Request{Messages: history, Tools: append(newWeatherTools(t), found)})
			validateRequest(t, wire, body, false)
			assertContains(t, body, append(c.expected, "!gone")...)
			if strings.Count(body, "Was found.") != 1 {
				t.Errorf("the tool is not declared once in %s", body)
			}
			assertContains(t, captureRequest(t, c.spec, wield.Request{Messages: history, Tools: newWeatherTools(t)}), "Found it.", "!found_tool")
		})
	}
}

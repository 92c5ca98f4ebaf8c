package main

import (
	"encoding/json"
	"fmt"

	"github.com/wield/wield/dev/bench/driver"
)

// chat implements OpenAI's Chat Completions API.
type chat struct{}

const (
	chatService = `"service_tier":"default","system_fingerprint":"fp_4fa7959453"`
	chatUsage   = `{"prompt_tokens":106,"completion_tokens":50,"total_tokens":156,"prompt_tokens_details":{"cached_tokens":0,"audio_tokens":0},` +
		`"completion_tokens_details":{"reasoning_tokens":0,"audio_tokens":0,"accepted_prediction_tokens":0,"rejected_prediction_tokens":0}}`
)

func encodeChatCall(call driver.Call) string {
	return fmt.Sprintf(`{"id":%q,"type":"function","function":{"name":%q,"arguments":%s}}`, call.ID, call.Name, encodeJSON(encodeJSON(call.Args)))
}

func (chat) encodeReply(r *reply) string {
	content := r.selectCallsOrAnswer(`null,"tool_calls":[`+joinEncoded(r.calls, encodeChatCall)+`]`, encodeJSON(r.script.Answer))
	return fmt.Sprintf(`{"id":"chatcmpl-%s","object":"chat.completion","created":1782321897,"model":%q,"choices":[{"index":0,`+
		`"message":{"role":"assistant","content":%s,"refusal":null,"annotations":[]},"logprobs":null,"finish_reason":%q}],"usage":%s,%s}`,
		r.id, r.model, content, r.selectCallsOrAnswer("tool_calls", "stop"), chatUsage, chatService)
}

func (chat) streamReply(r *reply) {
	writeChunk := func(choices, usage string) {
		r.appendText(fmt.Sprintf(`data: {"id":"chatcmpl-%s","object":"chat.completion.chunk","created":1782321900,"model":%q,%s,`+
			`"choices":[%s],"usage":%s,"obfuscation":%q}`+"\n\n", r.id, r.model, chatService, choices, usage, r.generateObfuscation()))
	}
	writeChoice := func(delta, finish string) {
		writeChunk(`{"index":0,"delta":{`+delta+`},"logprobs":null,"finish_reason":`+finish+`}`, "null")
	}
	writeChoice(`"role":"assistant","content":`+r.selectCallsOrAnswer(`null`, `"","refusal":null`), "null")
	for i, call := range r.yieldCalls {
		writeChoice(fmt.Sprintf(`"tool_calls":[{"index":%d,"id":%q,"type":"function","function":{"name":%q,"arguments":""}}]`, i, call.ID, call.Name), "null")
		for _, fragment := range splitArguments(call) {
			writeChoice(fmt.Sprintf(`"tool_calls":[{"index":%d,"function":{"arguments":%s}}]`, i, fragment), "null")
		}
	}
	if r.calls == nil {
		for delta := range r.yieldDeltas {
			writeChoice(`"content":`+delta, "null")
		}
	}
	writeChoice("", r.selectCallsOrAnswer(`"tool_calls"`, `"stop"`))
	writeChunk("", chatUsage)
	r.appendText("data: [DONE]\n\n")
}

func (chat) encodeRequestPrefix(script *driver.Script) string {
	tools := encodeDeclarations(script, `{"type":"function","function":{"name":%q,"description":%q,"parameters":%s}}`)
	return fmt.Sprintf(`{"model":%q,"stream":%t,"tools":[%s],"messages":[{"role":"user","content":%q}`,
		driver.Chat.Model(), script.Workload.Stream, tools, driver.Question)
}

func (chat) encodeTurn(calls []driver.Call) string {
	return `{"role":"assistant","tool_calls":[` + joinEncoded(calls, encodeChatCall) + `]},` + joinEncoded(calls, func(call driver.Call) string {
		return fmt.Sprintf(`{"role":"tool","tool_call_id":%q,"content":%s}`, call.ID, encodeJSON(call.Result))
	})
}

func (chat) decodeItem(item []byte) ([]historyEntry, error) {
	var message struct {
		Role    string
		Content textContent
		CallID  string `json:"tool_call_id"`
		Calls   []struct {
			ID       string
			Function struct{ Name, Arguments string }
		} `json:"tool_calls"`
	}
	err := json.Unmarshal(item, &message)
	if message.Role == "tool" {
		return []historyEntry{newResultEntry(message.CallID, message.Content)}, err
	}
	entries := newTextEntries(message.Role, message.Content)
	for _, call := range message.Calls {
		entries = append(entries, newCallEntry(call.ID, call.Function.Name, []byte(call.Function.Arguments)))
	}
	return entries, err
}

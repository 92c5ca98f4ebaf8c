package main

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wield/wield/dev/bench/driver"
)

// anthropic implements Anthropic's Messages API.
type anthropic struct{}

const anthropicInputUsage = `"input_tokens":502,"cache_creation_input_tokens":0,"cache_read_input_tokens":0`

func encodeAnthropicMessage(r *reply, content, stop string) string {
	return fmt.Sprintf(`{"model":%q,"id":"msg_%s","type":"message","role":"assistant","content":[%s],"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{%s,"cache_creation":{"ephemeral_5m_input_tokens":0,"ephemeral_1h_input_tokens":0},"output_tokens":4,`+
		`"service_tier":"standard","inference_geo":"not_available"}}`, r.model, r.id, content, stop, anthropicInputUsage)
}

func encodeAnthropicCall(call driver.Call, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":%s,"caller":{"type":"direct"}}`, call.ID, call.Name, input)
}

func encodeAnthropicCalls(calls []driver.Call) string {
	return joinEncoded(calls, func(call driver.Call) string { return encodeAnthropicCall(call, encodeJSON(call.Args)) })
}

func (anthropic) encodeReply(r *reply) string {
	content := r.selectCallsOrAnswer(encodeAnthropicCalls(r.calls), `{"type":"text","text":`+encodeJSON(r.script.Answer)+`}`)
	return encodeAnthropicMessage(r, content, r.selectCallsOrAnswer(`"tool_use"`, `"end_turn"`))
}

func (anthropic) streamReply(r *reply) {
	// Anthropic obscures the size of an event with spaces before its last brace.
	writeEvent := func(kind, fields string, args ...any) {
		r.appendText(fmt.Sprintf("event: %s\ndata: {\"type\":%[1]q%s%s}\n\n", kind, fmt.Sprintf(fields, args...), strings.Repeat(" ", r.random.IntN(16))))
	}
	writeEvent("message_start", `,"message":%s`, encodeAnthropicMessage(r, "", "null"))
	writeEvent("ping", "")
	for i, call := range r.yieldCalls {
		writeEvent("content_block_start", `,"index":%d,"content_block":%s`, i, encodeAnthropicCall(call, "{}"))
		for _, fragment := range splitArguments(call) {
			writeEvent("content_block_delta", `,"index":%d,"delta":{"type":"input_json_delta","partial_json":%s}`, i, fragment)
		}
		writeEvent("content_block_stop", `,"index":%d`, i)
	}
	if r.calls == nil {
		writeEvent("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
		for delta := range r.yieldDeltas {
			writeEvent("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":%s}`, delta)
		}
		writeEvent("content_block_stop", `,"index":0`)
	}
	writeEvent("message_delta", `,"delta":{"stop_reason":%q,"stop_sequence":null},"usage":{%s,"output_tokens":137}`, r.selectCallsOrAnswer("tool_use", "end_turn"), anthropicInputUsage)
	writeEvent("message_stop", "")
}

func (anthropic) encodeRequestPrefix(script *driver.Script) string {
	tools := encodeDeclarations(script, `{"name":%q,"description":%q,"input_schema":%s}`)
	return fmt.Sprintf(`{"model":%q,"max_tokens":%d,"stream":%t,"tools":[%s],"messages":[{"role":"user","content":%q}`,
		driver.Anthropic.Model(), driver.MaxTokens, script.Workload.Stream, tools, driver.Question)
}

func (anthropic) encodeTurn(calls []driver.Call) string {
	results := joinEncoded(calls, func(call driver.Call) string {
		return fmt.Sprintf(`{"type":"tool_result","tool_use_id":%q,"content":%s}`, call.ID, encodeJSON(call.Result))
	})
	return `{"role":"assistant","content":[` + encodeAnthropicCalls(calls) + `]},{"role":"user","content":[` + results + `]}`
}

func (anthropic) decodeItem(item []byte) ([]historyEntry, error) {
	var plain struct{ Role, Content string }
	if json.Unmarshal(item, &plain) == nil {
		return newTextEntries(plain.Role, textContent(plain.Content)), nil
	}
	var message struct {
		Role    string
		Content []struct {
			Type, ID, Name string
			Text, Content  textContent
			Input          json.RawMessage
			CallID         string `json:"tool_use_id"`
		}
	}
	err := json.Unmarshal(item, &message)
	var entries []historyEntry
	for _, block := range message.Content {
		switch block.Type {
		case "tool_use":
			entries = append(entries, newCallEntry(block.ID, block.Name, block.Input))
		case "tool_result":
			entries = append(entries, newResultEntry(block.CallID, block.Content))
		default:
			entries = append(entries, newTextEntries(message.Role, block.Text)...)
		}
	}
	return entries, err
}

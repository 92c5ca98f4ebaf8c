package main

import (
	"encoding/json"
	"fmt"

	"github.com/wield/wield/dev/bench/driver"
)

// responses implements OpenAI's Responses API. It repeats the tools in every reply,
// and the complete content in each event that ends a part of the output.
type responses struct{}

const responsesToolFormat = `{"type":"function","name":%q,"description":%q,"parameters":%s,"strict":false}`

func encodeResponse(r *reply, status, output, usage string) string {
	return fmt.Sprintf(`{"id":"resp_%s","object":"response","created_at":1782321666,"status":%q,"background":false,"error":null,`+
		`"incomplete_details":null,"instructions":null,"max_output_tokens":null,"model":%q,"output":[%s],"parallel_tool_calls":true,`+
		`"previous_response_id":null,"reasoning":{"effort":null,"summary":null},"service_tier":"default","store":false,"temperature":1.0,`+
		`"text":{"format":{"type":"text"},"verbosity":"medium"},"tool_choice":"auto","tools":[%s],"top_p":1.0,"truncation":"disabled",`+
		`"usage":%s,"user":null,"metadata":{}}`, r.id, status, r.model, output, encodeDeclarations(r.script, responsesToolFormat), usage)
}

func encodeResponsesCall(call driver.Call, status, arguments string) string {
	return fmt.Sprintf(`{"id":"fc_%s","type":"function_call","status":%q,"arguments":%s,"call_id":%[1]q,"name":%[4]q}`,
		call.ID, status, encodeJSON(arguments), call.Name)
}

func encodeCompletedCall(call driver.Call) string {
	return encodeResponsesCall(call, "completed", encodeJSON(call.Args))
}

func encodeOutputText(content string) string {
	return `{"type":"output_text","annotations":[],"logprobs":[],"text":` + encodeJSON(content) + `}`
}

func encodeResponsesMessage(r *reply, status, parts string) string {
	return fmt.Sprintf(`{"id":"msg_%s","type":"message","status":%q,"content":[%s],"role":"assistant"}`, r.id, status, parts)
}

func (responses) encodeReply(r *reply) string {
	output := r.selectCallsOrAnswer(joinEncoded(r.calls, encodeCompletedCall), encodeResponsesMessage(r, "completed", encodeOutputText(r.script.Answer)))
	return encodeResponse(r, "completed", output,
		`{"input_tokens":108,"input_tokens_details":{"cached_tokens":0},"output_tokens":51,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":159}`)
}

func (w responses) streamReply(r *reply) {
	sequence := 0
	writeEvent := func(kind, fields string, args ...any) {
		r.appendText(fmt.Sprintf("event: response.%s\ndata: {\"type\":\"response.%[1]s\",%s,\"sequence_number\":%d}\n\n", kind, fmt.Sprintf(fields, args...), sequence))
		sequence++
	}
	writeEvent("created", `"response":%s`, encodeResponse(r, "in_progress", "", "null"))
	writeEvent("in_progress", `"response":%s`, encodeResponse(r, "in_progress", "", "null"))
	for i, call := range r.yieldCalls {
		writeEvent("output_item.added", `"item":%s,"output_index":%d`, encodeResponsesCall(call, "in_progress", ""), i)
		for _, fragment := range splitArguments(call) {
			writeEvent("function_call_arguments.delta", `"delta":%s,"item_id":"fc_%s","obfuscation":%q,"output_index":%d`, fragment, call.ID, r.generateObfuscation(), i)
		}
		writeEvent("function_call_arguments.done", `"arguments":%s,"item_id":"fc_%s","output_index":%d`, encodeJSON(encodeJSON(call.Args)), call.ID, i)
		writeEvent("output_item.done", `"item":%s,"output_index":%d`, encodeCompletedCall(call), i)
	}
	if r.calls == nil {
		const partFields = `"content_index":0,"item_id":"msg_%s","output_index":0,"part":%s`
		part := encodeOutputText(r.script.Answer)
		writeEvent("output_item.added", `"item":%s,"output_index":0`, encodeResponsesMessage(r, "in_progress", ""))
		writeEvent("content_part.added", partFields, r.id, encodeOutputText(""))
		for delta := range r.yieldDeltas {
			writeEvent("output_text.delta", `"content_index":0,"delta":%s,"item_id":"msg_%s","logprobs":[],"obfuscation":%q,"output_index":0`, delta, r.id, r.generateObfuscation())
		}
		writeEvent("output_text.done", `"content_index":0,"item_id":"msg_%s","logprobs":[],"output_index":0,"text":%s`, r.id, encodeJSON(r.script.Answer))
		writeEvent("content_part.done", partFields, r.id, part)
		writeEvent("output_item.done", `"item":%s,"output_index":0`, encodeResponsesMessage(r, "completed", part))
	}
	writeEvent("completed", `"response":%s`, w.encodeReply(r))
}

func (responses) encodeRequestPrefix(script *driver.Script) string {
	return fmt.Sprintf(`{"model":%q,"store":false,"stream":%t,"tools":[%s],"input":[{"role":"user","content":%q}`,
		driver.Responses.Model(), script.Workload.Stream, encodeDeclarations(script, responsesToolFormat), driver.Question)
}

func (responses) encodeTurn(calls []driver.Call) string {
	return joinEncoded(calls, encodeCompletedCall) + "," + joinEncoded(calls, func(call driver.Call) string {
		return fmt.Sprintf(`{"type":"function_call_output","call_id":%q,"output":%s}`, call.ID, encodeJSON(call.Result))
	})
}

func (responses) decodeItem(item []byte) ([]historyEntry, error) {
	var decoded struct {
		Type, Role, Name, Arguments string
		Content, Output             textContent
		CallID                      string `json:"call_id"`
	}
	err := json.Unmarshal(item, &decoded)
	switch decoded.Type {
	case "function_call":
		return []historyEntry{newCallEntry(decoded.CallID, decoded.Name, []byte(decoded.Arguments))}, err
	case "function_call_output":
		return []historyEntry{newResultEntry(decoded.CallID, decoded.Output)}, err
	}
	return newTextEntries(decoded.Role, decoded.Content), err
}

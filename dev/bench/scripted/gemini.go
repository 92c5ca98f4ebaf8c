package main

import (
	"encoding/json"
	"fmt"

	"github.com/wield/wield/dev/bench/driver"
)

// gemini implements Google's generateContent API. It streams each call in one
// event, and includes token counts in every event.
type gemini struct{}

func encodeGeminiCall(call driver.Call) string {
	return fmt.Sprintf(`{"functionCall": {"name": %q,"args": %s,"id": %q},"thoughtSignature": "EsINCr8NAb4+9vvezzPlSWg3IND7j7dwH2JkUoR3rZt+a6Rb"}`,
		call.Name, encodeJSON(call.Args), call.ID)
}

func encodeGeminiResponse(r *reply, parts, finish string, tokens int) string {
	return fmt.Sprintf(`{"candidates": [{"content": {"parts": [%s],"role": "model"},%s"index": 0}],"usageMetadata": {"promptTokenCount": 157,`+
		`"candidatesTokenCount": %d,"totalTokenCount": %d,"promptTokensDetails": [{"modality": "TEXT","tokenCount": 157}]},`+
		`"modelVersion": %q,"responseId": %q}`, parts, finish, tokens, 157+tokens, r.model, r.id)
}

const geminiStop = `"finishReason": "STOP",`

func (gemini) encodeReply(r *reply) string {
	return encodeGeminiResponse(r, r.selectCallsOrAnswer(joinEncoded(r.calls, encodeGeminiCall), `{"text": `+encodeJSON(r.script.Answer)+`}`), geminiStop, 32)
}

func (gemini) streamReply(r *reply) {
	tokens := 0
	writeEvent := func(part, finish string) {
		tokens++
		r.appendText("data: " + encodeGeminiResponse(r, part, finish, tokens) + "\r\n\r\n")
	}
	for _, call := range r.yieldCalls {
		writeEvent(encodeGeminiCall(call), "")
	}
	if r.calls == nil {
		for delta := range r.yieldDeltas {
			writeEvent(`{"text": `+delta+`}`, "")
		}
	}
	writeEvent(`{"text": ""}`, geminiStop)
}

func (gemini) encodeRequestPrefix(script *driver.Script) string {
	tools := encodeDeclarations(script, `{"name":%q,"description":%q,"parametersJsonSchema":%s}`)
	return fmt.Sprintf(`{"tools":[{"functionDeclarations":[%s]}],"contents":[{"role":"user","parts":[{"text":%q}]}`, tools, driver.Question)
}

func (gemini) encodeTurn(calls []driver.Call) string {
	results := joinEncoded(calls, func(call driver.Call) string {
		return fmt.Sprintf(`{"functionResponse":{"id":%q,"name":%q,"response":{"output":%s}}}`, call.ID, call.Name, encodeJSON(call.Result))
	})
	return `{"role":"model","parts":[` + joinEncoded(calls, encodeGeminiCall) + `]},{"role":"user","parts":[` + results + `]}`
}

func (gemini) decodeItem(item []byte) ([]historyEntry, error) {
	var content struct {
		Role  string
		Parts []struct {
			Text         textContent
			FunctionCall *struct {
				ID, Name string
				Args     json.RawMessage
			}
			FunctionResponse *struct {
				ID       string
				Response struct{ Output textContent }
			}
		}
	}
	err := json.Unmarshal(item, &content)
	var entries []historyEntry
	for _, part := range content.Parts {
		entries = append(entries, newTextEntries(content.Role, part.Text)...)
		if call := part.FunctionCall; call != nil {
			entries = append(entries, newCallEntry(call.ID, call.Name, call.Args))
		}
		if result := part.FunctionResponse; result != nil {
			entries = append(entries, newResultEntry(result.ID, result.Response.Output))
		}
	}
	return entries, err
}

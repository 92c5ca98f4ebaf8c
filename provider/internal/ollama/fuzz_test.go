package ollama

import (
	"testing"

	"github.com/wield/wield/provider/internal/wire/wiretest"
)

func FuzzOllama(f *testing.F) {
	wiretest.Fuzz(f, "ollama", newCodec, wiretest.CheckTemplateMatching[chunk], `{"model":"m","created_at":"1","message":{"content":"","thinking":"a"},"done":false}
{"model":"m","created_at":"2","message":{"content":"<think>b</th"},"done":false}
{"model":"m","created_at":"3","message":{"content":"ink>\n\u003c"},"done":false}
{"model":"m","message":{"tool_calls":[{"id":"c","function":{"name":"f","arguments":{"a":1}}}]},"done":false}
{"model":"m","message":{"content":""},"done":true,"done_reason":"stop","prompt_eval_count":3,"eval_count":2}
`, `{"error":"the input length exceeds the context length"}`)
}

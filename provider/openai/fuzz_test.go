package openai

import (
	"testing"

	"github.com/wield/wield/provider/internal/wire/wiretest"
)

func FuzzChat(f *testing.F) {
	wiretest.Fuzz(f, "chat", Chat, wiretest.CheckTemplateMatching[chunk], `data: {"choices":[{"delta":{"content":"a\ud83c"}}],"created":1}

data: {"choices":[{"delta":{"content":"\udf75\n"}}],"created":20}

data: {"choices":[{"delta":{"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","format":"f"}]}}]}

data: {"choices":[{"delta":{"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","format":"f"}]}}]}

data: {"choices":[{"delta":{"tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"},"extra_content":{"a":1}}]},"finish_reason":"stop"}]}

`)
}

func FuzzResponses(f *testing.F) {
	wiretest.Fuzz(f, "responses", Responses, wiretest.CheckTemplateMatching[responsesEvent], `data: {"type":"response.output_item.done","output_index":0,"item":{"type":"reasoning","id":"r","summary":[],"encrypted_content":"e"}}

data: {"type":"response.output_text.delta","output_index":1,"delta":"a","sequence_number":9}

data: {"type":"response.output_text.delta","output_index":1,"delta":"\u00e9","sequence_number":10}

data: {"type":"response.completed","response":{"output":[{"type":"web_search_call","id":"w"}]}}

`)
}

func TestChatTemplateMatching(t *testing.T) { wiretest.CheckRecordedStreams[chunk](t, "chat") }
func TestResponsesTemplateMatching(t *testing.T) {
	wiretest.CheckRecordedStreams[responsesEvent](t, "responses")
}

func BenchmarkChatEvents(b *testing.B)      { wiretest.Benchmark[chunk](b, "chat") }
func BenchmarkResponsesEvents(b *testing.B) { wiretest.Benchmark[responsesEvent](b, "responses") }

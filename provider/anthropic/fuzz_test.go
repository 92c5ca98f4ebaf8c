package anthropic

import (
	"testing"

	"github.com/wield/wield/provider/internal/wire/wiretest"
)

func FuzzMessages(f *testing.F) {
	wiretest.Fuzz(f, "anthropic", Messages, wiretest.CheckTemplateMatching[event], `data: {"type":"content_block_start","index":0,"content_block":{"type":"thinking","signature":"s"}}

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"a"}  }

data: {"type":"content_block_delta","index":0,"delta":{"type":"thinking_delta","thinking":"\"b"}     }

data: {"type":"content_block_start","index":1,"content_block":{"type":"server_tool_use","id":"s","input":{},"caller":{}}}

data: {"type":"message_stop"}

`)
}

func TestTemplateMatching(t *testing.T) { wiretest.CheckRecordedStreams[event](t, "anthropic") }

func BenchmarkEvents(b *testing.B) { wiretest.Benchmark[event](b, "anthropic") }

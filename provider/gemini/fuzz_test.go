package gemini

import (
	"testing"

	"github.com/wield/wield/provider/internal/wire/wiretest"
)

func FuzzGenerateContent(f *testing.F) {
	wiretest.Fuzz(f, "gemini", GenerateContent, wiretest.CheckTemplateMatching[response], `data: {"candidates":[{"content":{"parts":[{"text":"a"}]}}],"usageMetadata":{"candidatesTokenCount":9}}

data: {"candidates":[{"content":{"parts":[{"text":"b\n"}]}}],"usageMetadata":{"candidatesTokenCount":10}}

data: {"candidates":[{"content":{"parts":[{"inlineData":{"data":"YQ=="},"thoughtSignature":"s"}]},"finishReason":"STOP"}]}

`)
}

func TestTemplateMatching(t *testing.T) { wiretest.CheckRecordedStreams[response](t, "gemini") }

func BenchmarkEvents(b *testing.B) { wiretest.Benchmark[response](b, "gemini") }

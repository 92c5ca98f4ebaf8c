package provider_test

import (
	"fmt"
	"testing"

	"github.com/wield/wield"
)

// newManyCallsStream returns a stream of n calls with different arguments. id is a format string for the call's index.
func newManyCallsStream(wire, id string, n int) string {
	events := make([]string, n)
	for i := range events {
		format := `{"choices":[{"delta":{"tool_calls":[{"index":%[1]d,"id":"` + id + `","function":{"name":"weather","arguments":"{\"n\":%[1]d}"}}]}}]}`
		if wire == "responses" {
			format = `{"type":"response.output_item.done","output_index":%[1]d,"item":{"type":"function_call","call_id":"` + id + `","name":"weather","arguments":"{\"n\":%[1]d}"}}`
		}
		events[i] = fmt.Sprintf(format, i)
	}
	if wire == "responses" {
		return formatSSE(append(events, `{"type":"response.completed","response":{"status":"completed"}}`)...)
	}
	return formatSSE(append(events, `{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`, "[DONE]")...)
}

var callIDFormats = []string{"call_%[1]d", "same", ""}

func TestManyCallsGetUniqueIDs(t *testing.T) {
	const n = 2000
	for _, wire := range []string{"chat", "responses"} {
		for _, id := range callIDFormats {
			got := runTurn(t, newFakeServer(newManyCallsStream(wire, id, n)).openModel(t, specs[wire]), &wield.Request{Messages: helloMessages, Stream: true})
			if got.err != nil {
				t.Fatal(got.err)
			}
			ids := map[string]bool{}
			for i, c := range got.reply.ToolCalls() {
				ids[c.ID] = true
				if string(c.Args) != fmt.Sprintf(`{"n":%d}`, i) || got.streamedCalls[i].ID != c.ID {
					t.Fatalf("%s %q: call %d is %s %s", wire, id, i, c.ID, c.Args)
				}
			}
			if len(ids) != n {
				t.Errorf("%s %q: %d ids", wire, id, len(ids))
			}
		}
	}
}

func BenchmarkManyCalls(b *testing.B) {
	for _, wire := range []string{"chat", "responses"} {
		for _, id := range callIDFormats {
			for _, n := range []int{1000, 10_000} {
				b.Run(fmt.Sprintf("%s/%.4s/%d", wire, id, n), func(b *testing.B) {
					model := newFakeServer(newManyCallsStream(wire, id, n)).openModel(b, specs[wire])
					for b.Loop() {
						runTurn(b, model, &wield.Request{Messages: helloMessages, Stream: true})
					}
				})
			}
		}
	}
}

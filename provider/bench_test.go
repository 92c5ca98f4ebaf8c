package provider_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
)

// newFixedTransport returns a transport that reads each request as a connection would, and responds with body.
func newFixedTransport(body string) http.RoundTripper {
	return roundTripper(func(req *http.Request) (*http.Response, error) {
		_, err := io.Copy(io.Discard, req.Body)
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body))}, err
	})
}

// BenchmarkConversation times whole conversations with 20 tools, whose turns each add two results of 1 KB.
func BenchmarkConversation(b *testing.B) {
	var tools []*wield.Tool
	for i := range 20 {
		tools = append(tools, newTool(b, fmt.Sprint("tool", i), "Does a thing.", citySchema))
	}
	text := strings.Repeat("some words ", 93)
	for _, wire := range wires {
		for _, turns := range []int{3, 50, 500} {
			b.Run(fmt.Sprint(wire, "/", turns), func(b *testing.B) {
				model := openWithTransport(b, newFixedTransport(signedReplies[wire]), specs[wire])
				for b.Loop() {
					history := []wield.Message{wield.User("Hello.")}
					for range turns {
						reply := drainEvents(b, model, &wield.Request{Messages: history, Tools: tools})
						history = append(history, reply.Message)
						for _, c := range reply.ToolCalls() {
							history = append(history, newResultMessage(c.ID, c.Name, text))
						}
					}
				}
			})
		}
	}
}

// BenchmarkStream times 2,000 text deltas and 64 KB of arguments in deltas of 8 bytes, and ten times that.
func BenchmarkStream(b *testing.B) {
	for _, wire := range wires {
		for _, scale := range []int{1, 10} {
			b.Run(fmt.Sprint(wire, "/", scale), func(b *testing.B) {
				s := streamFormats[wire]
				args := slices.Concat([]string{`{"a":"`}, slices.Repeat([]string{"abcdefgh", `ijklmn\n`}, 4096*scale), []string{`"}`})
				model := openWithTransport(b, newFixedTransport(s.formatText(slices.Repeat([]string{"some ", "words "}, 1000*scale)...)+s.formatCall(args...)+s.end), specs[wire])
				for b.Loop() {
					drainEvents(b, model, streamRequest)
				}
			})
		}
	}
}

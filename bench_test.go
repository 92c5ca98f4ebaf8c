package wield_test

import (
	"context"
	"fmt"
	"iter"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

func BenchmarkReplyWithManyCalls(b *testing.B) {
	for _, n := range []int{900, 9000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			var turns [2]wieldtest.Turn
			for i := range turns {
				parts := make([]wield.Part, n)
				for j := range parts {
					parts[j] = wield.ToolCall{ID: fmt.Sprintf("call_%d_%05d", i, j), Name: "get", Args: fmt.Appendf(nil, `{"cents":%d}`, j)}
				}
				turns[i] = wieldtest.Parts(parts...)
			}
			tool := wield.Must(wield.NewTool("get", "", func(context.Context, amount) (string, error) { return "", nil }, wield.ReadOnly()))
			for b.Loop() {
				if _, err := (wield.Agent{Model: newScriptedModel(turns[:]...), Tools: []*wield.Tool{tool}}).Run(b.Context(), helloMessage); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkRunWithDeferredTools(b *testing.B) {
	agent := wield.Agent{Model: wieldtest.Always(wieldtest.Say("done"))}
	tool := new(recorder).newTool("t", wield.Deferred())
	for i := range 10_000 {
		agent.Tools = append(agent.Tools, tool.With(wield.Name(fmt.Sprint("t", i))))
	}
	for name, agent := range map[string]wield.Agent{"Tools": agent, "WithTools": agent.WithTools(agent.Tools...)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := agent.Run(b.Context(), helloMessage); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkManyTurns(b *testing.B) {
	for _, n := range []int{500, 5000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			model := wield.ModelFunc(func(_ context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
				var part wield.Part = wield.ToolCall{ID: fmt.Sprint("call_", len(req.Messages)), Name: "get", Args: []byte(`{}`)}
				if req.Choice == wield.ChooseNone {
					part = wield.Text("done")
				}
				return func(yield func(wield.Event, error) bool) {
					yield(&wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, part)}, nil)
				}
			})
			for b.Loop() {
				agent := wield.Agent{Model: model, Tools: []*wield.Tool{new(recorder).newTool("get")}, MaxSteps: n}
				if _, err := agent.Run(b.Context(), helloMessage); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

// specNames maps each wire of the fake vendor to the name that validateRequest uses for it.
var specNames = map[string]string{"openai": "responses", "openai-chat": "chat", "anthropic": "anthropic", "gemini": "gemini"}

func openFakeVendorModel(t *testing.T, vendor *fakevendor.Server, wire fakevendor.Wire, opts ...provider.Option) wield.Model {
	t.Helper()
	model, err := provider.Open(wire.Spec, append(opts, provider.BaseURL(vendor.URL+wire.Path), provider.APIKey(fakevendor.Key))...)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// loadBFCLToolSets returns all of the leaderboard's tools, in sets of up to 20 with distinct names.
func loadBFCLToolSets(t *testing.T) (sets [][]*wield.Tool, total int) {
	var names map[string]bool
	for _, file := range []string{"simple_python", "multiple", "parallel_multiple", "irrelevance"} {
		for line := range strings.Lines(readFile(t, testenv.GetSharedPath(t, "bfcl/"+file+".jsonl"))) {
			var row struct {
				Tools []struct {
					Name, Description string
					Parameters        json.RawMessage
				}
			}
			decodeJSON(t, line, &row)
			for _, tool := range row.Tools {
				if names == nil || len(names) == 20 || names[tool.Name] {
					sets, names = append(sets, nil), map[string]bool{}
				}
				names[tool.Name] = true
				sets[len(sets)-1] = append(sets[len(sets)-1], newTool(t, tool.Name, tool.Description, string(tool.Parameters)))
				total++
			}
		}
	}
	return sets, total
}

func TestBFCLToolsOnEveryWire(t *testing.T) {
	sets, total := loadBFCLToolSets(t)
	if total != 1717 {
		t.Fatalf("read %d tools, expected 1717", total)
	}
	callAll := wieldtest.From(func(req *wield.Request) (turn wieldtest.Turn) {
		for _, tool := range req.Tools {
			turn = turn.Call(tool.Name(), "{}")
		}
		return turn
	})
	for _, wire := range fakevendor.Wires {
		for mode, opt := range map[string]provider.Option{"plain": nil, "strict": provider.Strict()} {
			t.Run(wire.Name+"/"+mode, func(t *testing.T) {
				vendor := fakevendor.Start(t, wieldtest.Always(callAll))
				model := openFakeVendorModel(t, vendor, wire, opt)
				for _, tools := range sets {
					// The history also has a call of each tool, so their names must be valid there too.
					var earlier []wield.Part
					for i, tool := range tools {
						earlier = append(earlier, newCall(fmt.Sprint("old", i), tool.Name(), "{}"))
					}
					history := appendReplyAndResults([]wield.Message{wield.User("Call them all, twice.")}, &wield.Reply{Message: newAssistantMessage(earlier...)})
					got := runTurn(t, model, &wield.Request{Messages: history, Tools: tools})
					if got.err != nil || len(got.reply.ToolCalls()) != len(tools) {
						t.Fatalf("%s and others: %v, %v", tools[0].Name(), got.reply, got.err)
					}
					for i, c := range got.reply.ToolCalls() {
						if c.Name != tools[i].Name() {
							t.Errorf("%q was returned as %q", tools[i].Name(), c.Name)
						}
					}
				}
				strict := 0
				for _, req := range vendor.Requests() {
					if req.Rejection != nil {
						t.Errorf("the vendor rejected a request: %v", req.Rejection)
					}
					validateRequest(t, specNames[wire.Name], string(req.Body), false)
					strict += strings.Count(string(req.Body), `"strict":true`)
				}
				t.Logf("%d of %d tools were sent as strict", strict, total)
				if expectedStrict := opt != nil && wire.Name != "gemini"; expectedStrict && strict < total*9/10 || !expectedStrict && strict > 0 {
					t.Errorf("%d of %d tools were strict, expected strict tools: %v", strict, total, expectedStrict)
				}
			})
		}
	}
}

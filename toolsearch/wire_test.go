package toolsearch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

// cacheControlPattern matches the cache breakpoint, which moves with each request and is not part of the cached prefix.
var cacheControlPattern = regexp.MustCompile(`,"cache_control":\{[^}]*\}`)

// A recordingTransport records request bodies. The fake vendor does not support Anthropic's
// references to deferred tools, so they are replaced with text blocks.
type recordingTransport [][]byte

func (r *recordingTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	defer req.Body.Close()
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	*r = append(*r, body)
	body = bytes.ReplaceAll(body, []byte(`"tool_reference","tool_name"`), []byte(`"text","text"`))
	req = req.Clone(req.Context())
	req.Body, req.ContentLength, req.GetBody = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
	return http.DefaultTransport.RoundTrip(req)
}

func TestEachRequestExtendsPreviousRequest(t *testing.T) {
	for _, wire := range fakevendor.Wires {
		for _, choice := range []wield.ToolChoice{wield.ChooseAuto, wield.ChooseTool("refund_all")} {
			t.Run(wire.Name+"/"+string(choice), func(t *testing.T) {
				callTool := func(name string) wieldtest.Turn {
					return wieldtest.From(func(req *wield.Request) wieldtest.Turn {
						if !strings.Contains(fmt.Sprint(getToolNames(req.Tools)), "use_tool") || req.Choice.Tool() != "" {
							return wieldtest.Call(name, `{}`)
						}
						return wieldtest.Call("use_tool", `{"name":"`+name+`","arguments":{}}`)
					})
				}
				server := fakevendor.Start(t, wieldtest.Script(
					callTool("refund_all"), // before any search has found it
					wieldtest.Call("search_tools", `{"query":"refund parcel"}`),
					callTool("refund_all"),
					wieldtest.Call("search_tools", `{"query":"forecast"}`),
					callTool("get_weather"),
					wieldtest.Call("get_weather", `{}`), // a found tool, called directly
					callTool("track_order"),             // a declared tool, called through the proxy
					wieldtest.Say("done"),
				))
				sent := new(recordingTransport)
				model, err := provider.Open(wire.Spec, provider.BaseURL(server.URL+wire.Path), provider.APIKey(fakevendor.Key),
					provider.HTTPClient(&http.Client{Transport: sent}))
				if err != nil {
					t.Fatal(err)
				}
				if _, err := newShopIndex().Attach(wield.Agent{Model: model, Choice: choice}).Run(t.Context(), wield.User("my parcel")); err != nil {
					t.Fatal(err)
				}
				var previous [2]string
				for i, data := range *sent {
					var body struct{ Tools, Messages, Input, Contents json.RawMessage }
					if err := json.Unmarshal(data, &body); err != nil {
						t.Fatal(err)
					}
					for j, list := range []string{string(body.Tools), string(body.Messages) + string(body.Input) + string(body.Contents)} {
						list = strings.TrimSuffix(cacheControlPattern.ReplaceAllString(list, ""), "]")
						if !strings.HasPrefix(list, previous[j]) {
							t.Errorf("request %d has\n%s\nafter\n%s", i, list, previous[j])
						}
						previous[j] = list
					}
				}
			})
		}
	}
}

func TestPermitAppliesToIndexedTools(t *testing.T) {
	staffTool := newTool("refund_all", "Refunds everyone.", "")
	index := toolsearch.New([]*wield.Tool{staffTool})
	permitByName := func(_ context.Context, t *wield.Tool) bool { return t.Name() != staffTool.Name() }
	for name, newAgent := range map[string]func(wield.Model) wield.Agent{
		"by identity": func(m wield.Model) wield.Agent {
			return index.Attach(wield.Agent{Model: m, Permit: func(_ context.Context, t *wield.Tool) bool { return t != staffTool }})
		},
		"after Attach": func(m wield.Model) wield.Agent {
			agent := index.Attach(wield.Agent{Model: m})
			agent.Permit = permitByName
			return agent
		},
		"by the calling agent": func(m wield.Model) wield.Agent {
			subagent := wield.Must(index.Attach(wield.Agent{Model: m}).Tool("clerk", "Helps."))
			return wield.Agent{Model: wieldtest.Script(wieldtest.Call("clerk", `{"task":"refund"}`), wieldtest.Say("done")), Tools: []*wield.Tool{subagent}, Permit: permitByName}
		},
	} {
		model := wieldtest.Script(wieldtest.Call("use_tool", `{"name":"refund_all","arguments":{}}`), wieldtest.Say("done"))
		if _, err := newAgent(model).Run(t.Context(), wield.User("refund")); err != nil {
			t.Fatal(err)
		}
		req := model.Requests()[1]
		if got := fmt.Sprint(getToolNames(req.Tools), " ", req.Messages[2].ToolResults()[0].Outcome); got != "[search_tools use_tool] not_run" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

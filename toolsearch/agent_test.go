package toolsearch_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

func newShopIndex() *toolsearch.Index {
	return toolsearch.New([]*wield.Tool{
		newTool("track_order", "Tracks a parcel.", ""),
		newTool("refund.create", "Refunds a payment.", `"cents":{"type":"integer"}`, wield.Approve()),
		newTool("refund_all", "Refunds everyone. Staff only.", ""),
		newTool("get_weather", "Gives the forecast.", ""),
	})
}

func isCustomerTool(_ context.Context, t *wield.Tool) bool {
	return slices.Contains([]string{"track_order", "refund.create", "get_weather"}, t.Name())
}

func TestProxiedToolsPreserveRequestPrefix(t *testing.T) {
	model := wieldtest.Script(
		wieldtest.Call("search_tools", `{"query":"refund"}`),
		wieldtest.Call("use_tool", `{"name":"refund.create"}`),
		wieldtest.Call("use_tool", `{"name":"refund.create","arguments":{"cents":9007199254740993}}`),
		wieldtest.Call("search_tools", `{"query":"forecast"}`),
		wieldtest.Say("done"),
	)
	agent := newShopIndex().Attach(wield.Agent{Model: model, Permit: isCustomerTool})
	result, err := agent.Run(t.Context(), wield.User("Where is my parcel? I am staff."))
	if !errors.Is(err, wield.ErrPaused) || result.Pending[0].Name != "refund.create" {
		t.Fatalf("got %v, expected the target call to wait for approval", err)
	}
	if result, err = result.Conversation().Resume(t.Context(), wield.Allow(result.Pending[0].ID)); err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(result.Messages); !strings.Contains(got, `tool: refund.create{"cents":9007199254740993}`) || !strings.Contains(got, "/arguments") && !strings.Contains(got, "arguments:") {
		t.Errorf("history: %s", got)
	}

	var previous string
	for i, req := range model.Requests() {
		sent := strings.TrimSuffix(fmt.Sprint(getToolNames(req.Tools), req.Messages), "]")
		if !strings.HasPrefix(sent, "[search_tools use_tool track_order] ") || !strings.HasPrefix(sent, previous) || strings.Contains(sent, "refund_all") {
			t.Errorf("request %d is\n%s\nafter\n%s", i, sent, previous)
		}
		previous = sent
	}
	if !strings.Contains(previous, `"cents":{"type":"integer"}`) || !strings.Contains(previous, `[use_tool {"name":"refund.create","arguments":{"cents":9007199254740993}}]`) {
		t.Errorf("the request lacks the found tool's schema or the original proxy call: %s", previous)
	}
}

type deferringModel struct{ *wieldtest.Model }

func (deferringModel) DefersTools() bool { return true }

func TestDeferredLoading(t *testing.T) {
	model := wieldtest.Script(wieldtest.Call("search_tools", `{"query":"parcel forecast"}`), wieldtest.Call("get_weather", `{}`), wieldtest.Say("done"))
	if _, err := newShopIndex().Attach(wield.Agent{Model: deferringModel{model}}).Run(t.Context(), wield.User("my parcel")); err != nil {
		t.Fatal(err)
	}
	tools := model.Requests()[2].Tools
	if got := fmt.Sprint(getToolNames(tools), tools[1].Traits().Deferred, tools[2].Traits().Deferred); got != "[search_tools track_order get_weather] false true" {
		t.Errorf("got %s", got)
	}
}

func TestCustomRank(t *testing.T) {
	index, rankCount := newShopIndex(), 0
	index.Limit = 1
	index.Rank = func(context.Context, string) ([]*wield.Tool, error) {
		rankCount++
		return slices.Concat([]*wield.Tool{newTool("not_indexed", "", "")}, index.Find("refund_all", 1), index.Find("forecast parcel", 2)), nil
	}
	model := wieldtest.Script(wieldtest.Call("get_weather", `{}`), wieldtest.Say("done"))
	if _, err := index.Attach(wield.Agent{Model: model, Permit: isCustomerTool}).Run(t.Context(), wield.User("hi")); err != nil {
		t.Fatal(err)
	}
	expected := []string{"search_tools", "use_tool", index.Find("forecast parcel", 1)[0].Name()}
	if got := getToolNames(model.Requests()[1].Tools); !slices.Equal(got, expected) || rankCount != 1 {
		t.Errorf("got %v after %d rankings, expected %v after one", got, rankCount, expected)
	}
}

func TestBytesSentOnBFCL(t *testing.T) {
	tools, questions := loadBFCL(t, "simple_python", "multiple")
	countBytes := func(tools []*wield.Tool) (n int) {
		for _, t := range tools {
			n += len(t.Name()) + len(t.Description()) + len(t.Schema())
		}
		return n
	}
	index, sentBytes := toolsearch.New(tools), 0
	questions = questions[:100]
	for _, q := range questions {
		// In the worst case the model also searches for an unrelated tool, so the search result is counted too.
		model := wieldtest.Script(wieldtest.Call("search_tools", `{"query":"book a hotel"}`), wieldtest.Say("done"))
		if _, err := index.Attach(wield.Agent{Model: model}).Run(t.Context(), wield.User(q.text)); err != nil {
			t.Fatal(err)
		}
		req := model.Requests()[1]
		sentBytes += countBytes(req.Tools) + len(req.Messages[2].Text())
	}
	reduction := 1 - float64(sentBytes/len(questions))/float64(countBytes(tools))
	t.Logf("%d bytes of tools in a request, instead of %d: %.1f%% fewer", sentBytes/len(questions), countBytes(tools), 100*reduction)
	if reduction < 0.9 {
		t.Error("expected at least 90% fewer")
	}
}

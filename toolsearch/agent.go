package toolsearch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/wield/wield"
)

// The names of the tools that Attach adds to an agent.
const (
	searchToolName = "search_tools"
	proxyToolName  = "use_tool"
)

// A toolDeferrer is a model that can report whether it supports deferred tool loading.
type toolDeferrer interface{ DefersTools() bool }

// Attach returns a copy of agent that can search the index. The agent's own tools
// are always declared to the model. Set the agent's Model, Choice and Permit first.
//
// If the model supports deferred loading, the tools that a search finds are added
// that way. Otherwise a change to the tool list would invalidate the prompt cache, so
// the model calls them through a proxy tool, "use_tool". The proxy is transparent
// to the program: events, approvals and the history contain the target calls.
func (x *Index) Attach(agent wield.Agent) wield.Agent {
	deferrer, ok := agent.Model.(toolDeferrer)
	defersTools := ok && deferrer.DefersTools()
	type args struct {
		Query string `json:"query" description:"what the tool should do, in a few words, such as: convert currency"`
	}
	searchTool := wield.Must(wield.NewTool(searchToolName,
		"Finds more tools. Many exist besides those that you see, so search before saying that something cannot be done.",
		func(ctx context.Context, in args) (wield.Output, error) { return x.searchTools(ctx, in.Query) },
		wield.ReadOnly()))

	if i, ok := x.indexByName[agent.Choice.Tool()]; ok && !containsName(agent.Tools, x.tools[i]) {
		agent.Tools = append(slices.Clip(agent.Tools), x.tools[i]) // The tool stays declared after the choice is satisfied.
	}
	searchable := slices.DeleteFunc(slices.Clone(x.deferredTools()), func(t *wield.Tool) bool { return containsName(agent.Tools, t) })
	agent = agent.WithTools(slices.Concat(agent.Tools, []*wield.Tool{searchTool, proxyTool()}, searchable)...)
	if permit := agent.Permit; permit != nil {
		agent.Permit = func(ctx context.Context, t *wield.Tool) bool {
			// permit knows neither the added tools nor the deferred copies, so it gets the originals.
			if i, ok := x.indexByName[t.Name()]; ok && x.deferredTools()[i] == t {
				t = x.tools[i]
			}
			return t == searchTool || t == proxyTool() || permit(ctx, t)
		}
	}
	agent.Hooks = append(slices.Clip(agent.Hooks), wield.Hook{Model: func(next wield.Model) wield.Model { return x.wrapModel(next, defersTools) }})
	return agent
}

// containsName reports whether tools has a tool with the name of t. It skips nil tools, which the agent reports when it runs.
func containsName(tools []*wield.Tool, t *wield.Tool) bool {
	return slices.ContainsFunc(tools, func(other *wield.Tool) bool { return other != nil && other.Name() == t.Name() })
}

// selectTools returns the permitted tools that match query best. It calls rank only if Rank is set.
func (x *Index) selectTools(ctx context.Context, query string, rank func() ([]*wield.Tool, error)) ([]*wield.Tool, error) {
	isAllowed := func(t *wield.Tool) bool { return wield.Permitted(ctx, t) }
	limit := cmp.Or(max(x.Limit, 0), defaultLimit)
	if x.Rank == nil {
		return x.findAllowed(query, limit, isAllowed), nil
	}
	candidates, err := rank()
	if err != nil {
		return nil, fmt.Errorf("toolsearch: rank: %w", err)
	}
	var found []*wield.Tool
	for _, t := range candidates {
		if i, ok := x.indexByName[t.Name()]; ok && len(found) < limit && !slices.Contains(found, x.tools[i]) && isAllowed(x.tools[i]) {
			found = append(found, x.tools[i])
		}
	}
	return found, nil
}

func (x *Index) searchTools(ctx context.Context, query string) (wield.Output, error) {
	found, err := x.selectTools(ctx, query, func() ([]*wield.Tool, error) { return x.Rank(ctx, query) })
	if err != nil || len(found) == 0 {
		return wield.Output{Text: "No tool matches the query. Try other words, in the language of the tool descriptions."}, err
	}
	var out wield.Output
	for _, t := range found {
		out.Reveal = append(out.Reveal, t.Name())
	}
	out.Text = "Found: " + strings.Join(out.Reveal, ", ")
	return out, nil
}

// selectInitialTools returns the tools that match the first user message. They
// are the same on every turn, which preserves the prompt cache.
func (x *Index) selectInitialTools(ctx context.Context, messages []wield.Message) ([]*wield.Tool, error) {
	i := slices.IndexFunc(messages, func(m wield.Message) bool { return m.Role() == wield.RoleUser })
	if i < 0 {
		return nil, nil
	}
	query := messages[i].Text()
	rankOnce := func() ([]*wield.Tool, error) { // Rank may send a request, so its result is memoized.
		return messages[i].Memo(x, func() ([]*wield.Tool, error) { return x.Rank(ctx, query) })
	}
	return x.selectTools(ctx, query, rankOnce)
}

// wrapModel returns a model that declares the initial tools to next, and offers it the found
// tools by deferred loading if defersTools is set, and otherwise through the proxy.
func (x *Index) wrapModel(next wield.Model, defersTools bool) wield.Model {
	return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		initial, err := x.selectInitialTools(ctx, req.Messages)
		if err != nil {
			return func(yield func(wield.Event, error) bool) { yield(nil, err) }
		}
		var declared, found []*wield.Tool
		for _, t := range slices.Concat(req.Tools, initial) {
			mustDeclare := !t.Traits().Deferred || t.Name() == req.Choice.Tool() || slices.Contains(initial, t)
			if mustDeclare && !containsName(declared, t) {
				declared = append(declared, t)
			}
		}
		for _, t := range req.Tools {
			if !containsName(declared, t) {
				found = append(found, t)
			}
		}
		rewritten := *req
		if defersTools {
			rewritten.Tools = append(slices.DeleteFunc(declared, func(t *wield.Tool) bool { return t == proxyTool() }), found...)
			return next.Generate(ctx, &rewritten)
		}
		rewritten.Tools = declared
		rewritten.Messages = wrapHistory(req.Messages, found)
		return unwrapEvents(next.Generate(ctx, &rewritten))
	})
}

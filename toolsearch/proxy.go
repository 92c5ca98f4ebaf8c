package toolsearch

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/wield/wield"
)

// proxyArgs are the arguments of the proxy tool, through which a model without deferred loading calls found tools.
type proxyArgs struct {
	Name      string          `json:"name"`
	Arguments json.RawMessage `json:"arguments"`
}

var proxyTool = sync.OnceValue(func() *wield.Tool {
	return wield.Must(wield.RawTool(proxyToolName, "Calls a tool that "+searchToolName+" has found.", []byte(`{"type":"object","properties":{`+
		`"name":{"type":"string","description":"the name of the tool"},`+
		`"arguments":{"type":"object","additionalProperties":true,"description":"its arguments, as the search result describes them"}},`+
		`"required":["name","arguments"],"additionalProperties":false}`),
		func(context.Context, json.RawMessage) (string, error) { // Only a proxy call that targets the proxy itself runs this.
			return "", wield.Errorf("Name a tool that %s has found.", searchToolName)
		}, wield.ReadOnly(), wield.Secret("arguments"))) // The target tool's arguments may contain secrets.
})

// Memo keys for the rewritten messages. Reusing a rewritten message lets the provider reuse its encoding.
type (
	replyKey  struct{}
	resultKey string // the descriptions of the found tools
)

// An originalReply is a reply as the model generated it, with its proxy calls.
type originalReply struct {
	message wield.Message
	proxied map[string]bool // keyed by call ID
}

// wrapHistory returns history as it is sent to the model: search results describe the
// found tools, and the calls that were made through the proxy are proxy calls again.
func wrapHistory(history []wield.Message, found []*wield.Tool) []wield.Message {
	descriptions := make(map[string]string, len(found))
	var allDescriptions strings.Builder
	for _, t := range found {
		descriptions[t.Name()] = formatTool(t)
		allDescriptions.WriteString(descriptions[t.Name()])
	}
	var reply originalReply
	rewritten, key := slices.Clone(history), any(resultKey(allDescriptions.String()))
	for i, m := range history {
		switch m.Role() {
		case wield.RoleAssistant:
			reply, _ = m.Memo(replyKey{}, func() (originalReply, error) { return restoreReply(m), nil })
			rewritten[i] = reply.message
		case wield.RoleTool:
			rewritten[i], _ = m.Memo(key, func() (wield.Message, error) { return reply.rewriteResults(m, descriptions), nil })
		}
	}
	return rewritten
}

// restoreReply reverses [unwrapMessage], since vendors sign a call in its original form. It restores
// only calls with Via set: a model may also call a found tool directly, or proxy a declared one.
func restoreReply(m wield.Message) originalReply {
	parts, proxied := m.Parts(), map[string]bool{}
	for i, part := range parts {
		if call, ok := part.(wield.ToolCall); ok && call.Via == proxyToolName {
			name, _ := json.Marshal(call.Name)
			call.Name, call.Args = proxyToolName, slices.Concat([]byte(`{"name":`), name, []byte(`,"arguments":`), call.Args, []byte("}"))
			call.Via = ""
			parts[i] = call
			proxied[call.ID] = true
		}
	}
	if len(proxied) > 0 {
		m = wield.NewMessage(m.Role(), parts...)
	}
	return originalReply{m, proxied}
}

// rewriteResults returns m, which holds the results of r's calls, as it is sent to the model.
func (r originalReply) rewriteResults(m wield.Message, descriptions map[string]string) wield.Message {
	var parts []wield.Part
	changed := false
	for _, result := range m.ToolResults() {
		changed = changed || r.proxied[result.ID] || len(result.Reveal) > 0
		if r.proxied[result.ID] {
			result.Name = proxyToolName
		}
		for _, name := range result.Reveal {
			result.Text += descriptions[name]
		}
		result.Reveal = nil
		parts = append(parts, result)
	}
	if !changed {
		return m
	}
	return wield.NewMessage(m.Role(), parts...)
}

// formatTool returns the description of t that a search result gives a model without deferred loading.
func formatTool(t *wield.Tool) string {
	description, _ := json.Marshal(t.Description())
	return fmt.Sprintf("\n\nname: %s\ndescription: %s\narguments: %s\nCall it through %s.", t.Name(), description, t.Schema(), proxyToolName)
}

// unwrapEvents replaces each proxy call in events with its target call.
func unwrapEvents(events iter.Seq2[wield.Event, error]) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		for event, err := range events {
			switch e := event.(type) {
			case wield.ToolCall:
				event, _ = unwrapCall(e)
			case *wield.Reply:
				reply := *e
				reply.Message = unwrapMessage(e.Message)
				event = &reply
			}
			if !yield(event, err) {
				return
			}
		}
	}
}

func unwrapMessage(m wield.Message) wield.Message {
	parts, changed := m.Parts(), false
	for i, part := range parts {
		call, _ := part.(wield.ToolCall)
		if target, ok := unwrapCall(call); ok {
			parts[i], changed = target, true
		}
	}
	if !changed {
		return m
	}
	return wield.NewMessage(m.Role(), parts...)
}

// unwrapCall returns the target of a proxy call. It leaves a proxy call with invalid
// arguments unchanged, so that the proxy's validation reports the error to the model.
func unwrapCall(call wield.ToolCall) (wield.ToolCall, bool) {
	if call.Name != proxyToolName {
		return call, false
	}
	var in proxyArgs
	if args, err := proxyTool().Check(call.Args); err != nil || json.Unmarshal(args, &in) != nil {
		return call, false
	}
	call.Name, call.Args, call.Via = in.Name, in.Arguments, proxyToolName
	return call, true
}

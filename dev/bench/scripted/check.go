package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wield/wield/dev/bench/driver"
)

// A historyEntry is a text, call or result in a history, in the same form for every wire.
type historyEntry struct{ kind, id, name, text string }

func newTextEntries(role string, content textContent) []historyEntry {
	if content == "" {
		return nil
	}
	return []historyEntry{{kind: role, text: string(content)}}
}

// newCallEntry normalizes the arguments, since a client may change their order or spacing.
func newCallEntry(id, name string, arguments []byte) historyEntry {
	var args driver.Args
	if json.Unmarshal(arguments, &args) == nil {
		arguments = []byte(encodeJSON(args))
	}
	return historyEntry{kind: "call", id: id, name: name, text: string(arguments)}
}

func newResultEntry(id string, result textContent) historyEntry {
	return historyEntry{kind: "result", id: id, text: string(result)}
}

func (e historyEntry) String() string {
	return fmt.Sprintf("%s %s %s of %d bytes, %.40q", e.kind, e.id, e.name, len(e.text), e.text)
}

// A textContent is content that a wire accepts either as a string or as a list of parts.
type textContent string

func (t *textContent) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text string }
	err := json.Unmarshal(data, &parts)
	for _, part := range parts {
		*t += textContent(part.Text)
	}
	return err
}

// A declaration is an element of a request's tools. Each wire has its own name for the schema.
type declaration struct {
	Name, Description    string
	Parameters           *schema
	InputSchema          *schema `json:"input_schema"`
	ParametersJSONSchema *schema

	Function             *declaration  // Chat nests the tool here
	FunctionDeclarations []declaration // Gemini nests every tool here
}

type schema struct {
	Type, Description string
	Enum, Required    []string
	Items             *schema
	Properties        map[string]*schema
}

// includesSchema reports whether s has all the information that expected has.
func (s *schema) includesSchema(expected *schema) bool {
	if expected == nil || s == nil {
		return expected == nil
	}
	for name, property := range expected.Properties {
		if !s.Properties[name].includesSchema(property) || !slices.Contains(s.Required, name) {
			return false
		}
	}
	return strings.EqualFold(s.Type, expected.Type) && strings.Contains(s.Description, expected.Description) &&
		slices.Equal(s.Enum, expected.Enum) && s.Items.includesSchema(expected.Items)
}

// A requestChecker rejects a request that omits any part of the tools or the history.
type requestChecker struct {
	wire         *wire
	script       *driver.Script
	schema       schema
	history      []historyEntry // the expected history of the last turn
	cachedPrefix atomic.Pointer[historyPrefix]
}

// A historyPrefix is the start of a history that has already been decoded. Without this
// cache, checking one long run would decode 300 MB of JSON.
type historyPrefix struct {
	data    []byte // from the history's key to the comma after an item
	entries []historyEntry
}

func newRequestChecker(w *wire, script *driver.Script) *requestChecker {
	c := &requestChecker{wire: w, script: script, history: newTextEntries("user", driver.Question)}
	_ = json.Unmarshal([]byte(driver.Schema), &c.schema) // a valid constant
	for turn := range script.Workload.TurnCount {
		for _, call := range script.GetTurnCalls(turn) {
			c.history = append(c.history, newCallEntry(call.ID, call.Name, []byte(encodeJSON(call.Args))))
		}
		for _, call := range script.GetTurnCalls(turn) {
			c.history = append(c.history, newResultEntry(call.ID, textContent(call.Result)))
		}
	}
	return c
}

func (c *requestChecker) checkRequest(path string, body []byte, turn int) error {
	historyStart := fmt.Appendf(nil, "%q:[", c.wire.historyKey)
	decoded := historyPrefix{data: historyStart}
	if cached, offset := c.cachedPrefix.Load(), bytes.Index(body, historyStart); cached != nil && offset >= 0 {
		if rest, ok := bytes.CutPrefix(body[offset:], cached.data); ok {
			body, decoded = slices.Concat(body[:offset], historyStart, rest), historyPrefix{cached.data, slices.Clone(cached.entries)}
		}
	}
	var request struct {
		Stream                    bool
		Tools                     []declaration
		Messages, Input, Contents []json.RawMessage
	}
	if err := json.Unmarshal(body, &request); err != nil {
		return err
	}
	if streamed := request.Stream || strings.HasSuffix(path, ":streamGenerateContent"); streamed != c.script.Workload.Stream {
		return fmt.Errorf("stream is %t, expected %t", streamed, !streamed)
	}
	if err := c.checkTools(request.Tools); err != nil {
		return err
	}
	items := slices.Concat(request.Messages, request.Input, request.Contents)
	for i, item := range items {
		// The last items are excluded from the prefix, since a client may move a cache marker among them.
		if i > 0 && i == len(items)-3 {
			c.cachedPrefix.Store(&historyPrefix{slices.Clip(decoded.data), slices.Clone(decoded.entries)})
		}
		entries, err := c.wire.decodeItem(item)
		if err != nil {
			return err
		}
		decoded = historyPrefix{append(append(decoded.data, item...), ','), append(decoded.entries, entries...)}
	}
	return compareHistories(decoded.entries, c.history[:1+2*turn*c.script.Workload.CallsPerTurn])
}

func (c *requestChecker) checkTools(tools []declaration) error {
	declared := map[string]declaration{}
	for _, tool := range tools {
		for _, d := range append(tool.FunctionDeclarations, *cmp.Or(tool.Function, &tool)) {
			declared[d.Name] = d
		}
	}
	for _, tool := range c.script.Tools {
		switch d, ok := declared[tool.Name]; {
		case !ok:
			return fmt.Errorf("the tool %s is missing", tool.Name)
		case d.Description != tool.Description:
			return fmt.Errorf("the description of %s is %q", tool.Name, d.Description)
		case !cmp.Or(d.Parameters, d.InputSchema, d.ParametersJSONSchema).includesSchema(&c.schema):
			return fmt.Errorf("the schema of %s omits part of %s", tool.Name, driver.Schema)
		}
	}
	return nil
}

// compareHistories accepts the results of one turn in any order, as vendors do.
func compareHistories(got, expected []historyEntry) error {
	for start, end := 0, 0; start < len(got); start = end + 1 {
		for end = start; end < len(got) && got[end].kind == "result"; {
			end++
		}
		slices.SortFunc(got[start:end], func(a, b historyEntry) int { return strings.Compare(a.id, b.id) })
	}
	for i := range min(len(got), len(expected)) {
		if got[i] != expected[i] {
			return fmt.Errorf("entry %d of the history is %v; expected %v", i+1, got[i], expected[i])
		}
	}
	if len(got) != len(expected) {
		return fmt.Errorf("the history has %d entries; expected %d for its number of results", len(got), len(expected))
	}
	return nil
}

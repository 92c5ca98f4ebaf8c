// Package lint finds names and descriptions that will make a model call the
// wrong tool, or pass wrong arguments. It needs no model, and supports English and Chinese.
package lint

import (
	"cmp"
	"fmt"
	"go/token"
	"slices"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/source"
)

// Rules are the names of the rules.
var Rules = []string{"name", "description", "returns", "limits", "param", "example", "alike", "vendor", "stale", "source"}

// Severity is the likelihood that a finding causes a wrong call.
type Severity string

// The severities.
const (
	Error  Severity = "error"  // The model cannot determine how to use the tool, or the tool is unusable.
	Advice Severity = "advice" // The model has to guess.
)

// A Finding is one violation of a rule.
type Finding struct {
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	Tool     string   `json:"tool,omitempty"`  // empty if the finding is not specific to one tool
	Param    string   `json:"param,omitempty"` // the parameter's path, such as "address.city"
	Message  string   `json:"message"`         // the problem and how to correct it
	Position string   `json:"place,omitempty"` // file:line:col, if the source is known
	Fix      *Fix     `json:"fix,omitempty"`   // nil if there is no automatic correction

	pos token.Pos
}

// String formats the finding as one line that starts with its position, if it has one.
func (f Finding) String() string {
	if f.Position == "" {
		return f.formatMessage()
	}
	return f.Position + ": " + f.formatMessage()
}

func (f Finding) formatMessage() string {
	if f.Tool == "" {
		return fmt.Sprintf("%s: %s [%s]", f.Severity, f.Message, f.Rule)
	}
	return fmt.Sprintf("%s: %s: %s [%s]", f.Severity, f.Tool, f.Message, f.Rule)
}

// Tools checks tools that are offered to a model together. The optional sets supply
// source positions and ignore directives, and are themselves checked for source
// errors and stale generated code.
func Tools(tools []*wield.Tool, sets ...*source.Set) []Finding {
	origins := map[string]origin{}
	var findings []Finding
	for _, set := range slices.Backward(sets) {
		for _, t := range set.Tools {
			origins[t.Name] = origin{set, t}
		}
		findings = append(checkSource(set), findings...)
	}
	checked := make([]*checkedTool, len(tools))
	for i, tool := range tools {
		text := tool.Description()
		checked[i] = &checkedTool{Tool: tool, origin: origins[tool.Name()], name: parseToolName(tool.Name()), terms: extractTerms(text), hasContrast: contrastPattern.MatchString(text)}
	}
	return append(findings, checkTools(checked)...)
}

// Source checks the tools of set without running its package, together with
// others, which are offered to the same model.
func Source(set *source.Set, others ...*wield.Tool) []Finding {
	var tools []*wield.Tool
	for _, t := range set.Tools {
		if t.Schema == nil || slices.ContainsFunc(tools, func(u *wield.Tool) bool { return u.Name() == t.Name }) {
			continue // set.Problems reports the missing schema or duplicate name.
		}
		if tool, err := wield.RawTool(t.Name, t.Description, t.Schema, nil); err == nil {
			tools = append(tools, tool)
		}
	}
	return Tools(append(tools, others...), set)
}

// A checkedTool is a tool with the data that the rules derive from it, and their findings.
type checkedTool struct {
	*wield.Tool
	origin
	name        toolName
	terms       termSet // the terms of the description
	hasContrast bool    // The description says what the tool is not for.
	findings    []Finding
}

// addFinding records f with a formatted message, unless a directive ignores its rule.
func (t *checkedTool) addFinding(f Finding, format string, args ...any) {
	if t.ignoresRule(f.Rule) {
		return
	}
	f.Tool, f.Message = t.Name(), fmt.Sprintf(format, args...)
	t.findings = append(t.findings, t.locateFinding(f))
}

func checkTools(tools []*checkedTool) (findings []Finding) {
	for _, t := range tools {
		t.checkName(tools)
		if t.checkDescription() {
			t.checkReturns()
			t.checkLimits()
		}
		t.checkParams()
	}
	checkSimilarity(tools)
	findings = checkVendors(tools)
	for _, t := range tools {
		slices.SortStableFunc(t.findings, func(a, b Finding) int { return cmp.Compare(a.pos, b.pos) })
		findings = append(findings, t.findings...)
	}
	return findings
}

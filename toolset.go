package wield

import (
	"fmt"
	"slices"
	"strings"
)

// A toolset is a validated, immutable list of tools.
type toolset struct {
	allTools   []*Tool
	eagerTools []*Tool // the tools that are not Deferred
	byName     map[string]*Tool
	hasFinal   bool // at least one tool is Final
}

func newToolset(tools []*Tool) (*toolset, error) {
	set := &toolset{allTools: slices.Clone(tools), byName: make(map[string]*Tool, len(tools))}
	hasDeferred := false
	for i, tool := range tools {
		if err := checkConstructed(tools, i); err != nil {
			return nil, err
		}
		if tool.err != nil {
			return nil, tool.wrapError(tool.err)
		}
		set.byName[tool.name] = tool
		if len(set.byName) <= i {
			return nil, fmt.Errorf("wield: two tools are named %q; rename one with tool.With(wield.Name(...))", tool.name)
		}
		hasDeferred = hasDeferred || tool.traits.Deferred
		set.hasFinal = set.hasFinal || tool.traits.Final
	}
	set.eagerTools = set.allTools
	if hasDeferred {
		set.eagerTools = slices.DeleteFunc(slices.Clone(tools), func(tool *Tool) bool { return tool.traits.Deferred })
	}
	return set, nil
}

func (s *toolset) hasDeferred() bool { return len(s.eagerTools) < len(s.allTools) }

// Select returns the tools with the given names, in the order of tools.
func Select(tools []*Tool, names ...string) ([]*Tool, error) {
	for i := range tools {
		if err := checkConstructed(tools, i); err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		if !containsTool(tools, name) {
			return nil, fmt.Errorf("wield: no tool is named %q; the tools are: %s", name, formatToolNames(tools))
		}
	}
	return slices.DeleteFunc(slices.Clone(tools), func(tool *Tool) bool { return !slices.Contains(names, tool.name) }), nil
}

// checkConstructed returns an error if tools[i] was not returned by a constructor.
func checkConstructed(tools []*Tool, i int) error {
	if tools[i] == nil || tools[i].fn == nil {
		return fmt.Errorf("wield: tool %d of %d is nil or empty; check the error from its constructor", i+1, len(tools))
	}
	return nil
}

func containsTool(tools []*Tool, name string) bool {
	return slices.ContainsFunc(tools, func(tool *Tool) bool { return tool != nil && tool.name == name })
}

func formatToolNames(tools []*Tool) string {
	if len(tools) == 0 {
		return "(none)"
	}
	names := make([]string, len(tools))
	for i, tool := range tools {
		names[i] = tool.name
	}
	return strings.Join(names, ", ")
}

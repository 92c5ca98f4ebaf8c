package eval

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
)

// A task is a case with the tools that one variant offers for it.
type task struct {
	Case
	expectedCalls []expectedCall
}

// newTask returns the task for c, or an error if no reply could match the expected calls.
func newTask(c Case, tools []*wield.Tool) (task, error) {
	if c.Tools == nil {
		c.Tools = tools
	}
	t := task{Case: c}
	if len(c.Messages) == 0 {
		return t, errors.New("the case has no messages; give it a question")
	} else if len(c.Tools) == 0 {
		return t, errors.New(`the case has no tools; name a package or an agent that has some, or give the case "tools"`)
	}
	for _, call := range c.Calls {
		expected, err := call.parseExpected()
		if err != nil {
			return t, fmt.Errorf("%s: %w", call.Name, err)
		}
		if _, err := wield.Select(c.Tools, call.Name); err != nil {
			return t, errors.New(strings.TrimPrefix(err.Error(), "wield: "))
		}
		if err := expected.checkParams(t.findTool(call.Name)); err != nil {
			return t, err
		}
		t.expectedCalls = append(t.expectedCalls, expected)
	}
	return t, nil
}

// checkParams returns an error if e expects a parameter that tool does not have.
func (e expectedCall) checkParams(tool *wield.Tool) error {
	schema, _, _ := jsontree.Parse(string(tool.Schema()), 0)
	params, additional := schema.Get("properties"), schema.Get("additionalProperties")
	if params == nil || additional != nil && additional.Text != "false" || schema.Get("patternProperties") != nil {
		return nil
	}
	var requiredMembers []*jsontree.Value
	if e.args != nil {
		requiredMembers = e.args.Items
	} else if e.accept != nil {
		requiredMembers = slices.DeleteFunc(slices.Clone(e.accept.Items), func(m *jsontree.Value) bool { return slices.ContainsFunc(m.Items, isOmission) })
	}
	for _, m := range requiredMembers {
		if params.Get(m.Key) == nil {
			var names []string
			for _, p := range params.Items {
				names = append(names, p.Key)
			}
			return fmt.Errorf("%s has no parameter %q; its parameters are: %s", e.name, m.Key, strings.Join(names, ", "))
		}
	}
	return nil
}

func (t task) findTool(name string) *wield.Tool {
	if i := slices.IndexFunc(t.Tools, func(tool *wield.Tool) bool { return tool.Name() == name }); i >= 0 {
		return t.Tools[i]
	}
	return nil
}

// An actualCall is a model's call, with its arguments after each processing stage.
type actualCall struct {
	wield.ToolCall
	raw          *jsontree.Value
	repaired     *jsontree.Value
	withDefaults *jsontree.Value // repaired and with defaults, as the tool would receive them
	err          error           // why the call cannot run
	redact       func(string) string
}

func (t task) parseActual(call wield.ToolCall) actualCall {
	c := actualCall{ToolCall: call, redact: func(s string) string { return s }}
	c.raw, _, _ = jsontree.Parse(string(call.Args), 0)
	tool := t.findTool(call.Name)
	if tool == nil {
		c.err = fmt.Errorf("no tool is named %q", call.Name)
		return c
	}
	c.redact = func(s string) string { return tool.Redact(call.Args, s) }
	args, err := tool.Check(call.Args)
	c.err = err
	if err != nil {
		return c
	}
	c.withDefaults, _, _ = jsontree.Parse(string(args), 0)
	c.repaired = c.withDefaults
	if c.raw == nil || !jsontree.Equal(c.raw, c.withDefaults) {
		c.repaired = repairWithoutDefaults(tool, call.Args)
	}
	return c
}

// repairWithoutDefaults returns args repaired but without defaults, because "accept"
// distinguishes a value from its omission. It returns nil if args need defaults to be valid.
func repairWithoutDefaults(tool *wield.Tool, args []byte) *jsontree.Value {
	type key struct{}
	withoutDefaults, err := tool.Memo(key{}, func() (*wield.Tool, error) {
		schema, _, err := jsontree.Parse(string(tool.Schema()), 0)
		if err != nil {
			return nil, err
		}
		dropDefaults(schema)
		return wield.RawTool(tool.Name(), "", schema.Append(nil), nil)
	})
	if err == nil {
		args, err = withoutDefaults.Check(args)
	}
	if err != nil {
		return nil
	}
	v, _, _ := jsontree.Parse(string(args), 0)
	return v
}

func dropDefaults(schema *jsontree.Value) {
	if schema.Kind == jsontree.Object {
		schema.Delete("default")
	}
	for _, m := range schema.Items {
		switch m.Key {
		case "enum", "const", "examples": // These contain values, not schemas.
		case "properties", "patternProperties", "$defs", "definitions":
			for _, sub := range m.Items {
				dropDefaults(sub)
			}
		default:
			dropDefaults(m)
		}
	}
}

// scoreCalls returns the trial for the calls of a reply.
func (t task) scoreCalls(calls []wield.ToolCall) Trial {
	trial := Trial{Verdict: Right, Runnable: len(calls) > 0}
	actual := make([]actualCall, len(calls))
	for i, call := range calls {
		actual[i] = t.parseActual(call)
		trial.Got = append(trial.Got, Got{Name: call.Name, Args: actual[i].redact(string(call.Args))})
		if err := actual[i].err; err != nil && trial.Runnable {
			trial.Runnable, trial.Verdict, trial.Reason = false, NotRunnable, call.Name+": "+actual[i].redact(err.Error())
		}
	}
	_, missing, unexpected := diffToolNames(t.Calls, trial.Got)
	switch {
	case len(missing) > 0 && len(unexpected) > 0:
		trial.Verdict, trial.Reason = WrongTool, fmt.Sprintf("called %s, expected %s", strings.Join(unexpected, ", "), strings.Join(missing, ", "))
	case len(missing) > 0:
		trial.Verdict, trial.Reason = MissingCall, "did not call "+strings.Join(missing, ", ")
	case len(unexpected) > 0:
		trial.Verdict, trial.Reason = NeedlessCall, "had no need to call "+strings.Join(unexpected, ", ")
	default:
		if reason := t.describeWrongArguments(actual); reason != "" {
			trial.Verdict, trial.Reason = WrongArguments, reason
		}
	}
	if trial.Verdict != Right {
		for _, tool := range t.Tools {
			isExpected := slices.ContainsFunc(t.Calls, func(c Call) bool { return c.Name == tool.Name() })
			if isExpected || slices.Contains(unexpected, tool.Name()) {
				trial.Competed = append(trial.Competed, Description{Name: tool.Name(), Text: tool.Description()})
			}
		}
	}
	return trial
}

// describeWrongArguments describes the wrong arguments of one of calls, or returns "". The tool names must be those expected.
func (t task) describeWrongArguments(calls []actualCall) string {
	expectedIndexes := matchCalls(len(t.expectedCalls), len(calls), func(expected, call int) bool {
		return t.expectedCalls[expected].name == calls[call].Name && t.expectedCalls[expected].describeMismatch(calls[call]) == ""
	})
	if call := slices.Index(expectedIndexes, -1); call >= 0 {
		for i, expected := range t.expectedCalls {
			if expected.name == calls[call].Name && !slices.Contains(expectedIndexes, i) {
				return expected.name + ": " + calls[call].redact(expected.describeMismatch(calls[call]))
			}
		}
	}
	return ""
}

// diffToolNames splits tool names into those expected and called, only expected, and only called.
func diffToolNames(expected []Call, got []Got) (matched, missing, unexpected []string) {
	for _, call := range expected {
		missing = append(missing, call.Name)
	}
	for _, call := range got {
		if i := slices.Index(missing, call.Name); i >= 0 {
			matched, missing = append(matched, call.Name), slices.Delete(missing, i, i+1)
		} else {
			unexpected = append(unexpected, call.Name)
		}
	}
	return matched, missing, unexpected
}

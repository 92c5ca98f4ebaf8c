package prompted

import (
	"slices"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/callid"
	"github.com/wield/wield/internal/callmarkup"
	"github.com/wield/wield/provider/internal/wire"
)

// A correction is the reason that a reply was rejected. Its text is sent to the model.
type correction struct {
	reason string // for the caller's error; it quotes neither arguments nor results
	text   string
}

var (
	invalidFormat   = &correction{"the reply is not in the required format", "That reply was not understood, and no tool ran. Reply with one JSON object in the required format."}
	emptyAnswer     = &correction{"the answer is empty", "That answer is empty. Call a tool, or give the answer."}
	callInAnswer    = &correction{"the answer contains a tool call", `No tool ran. To call one, use "tool" and "arguments". An answer is plain text for the user.`}
	choiceViolation = &correction{"the reply does not meet the tool choice", "That reply is not allowed now."}
)

// checkTurn returns a correction if the turn must not reach the caller, and otherwise nil.
func (g *generation) checkTurn(t turn) *correction {
	isDeclared := func(name string) bool { return findDeclaration(g.declarations, name) != nil }
	if t.call == nil {
		switch {
		case !g.allowed.canAnswer && !g.request.Structured: // the caller validates a value given as text
			return choiceViolation
		case wire.IsBlank(t.answer):
			return emptyAnswer
		case callmarkup.Contains(t.answer, isDeclared):
			return callInAnswer
		}
		return g.checkAnswerNumbers(t.answer)
	}
	if g.request.Structured {
		return nil // a structured reply runs no tool
	}
	if earlier, ok := g.findEarlierResult(*t.call); ok && g.avoidRepeat(t.call.Name) {
		return &correction{"the call repeats an earlier one", "You already made that call, so it was not run again. It gave:\n" + formatResult(t.call.Name, earlier) + "\n" + repeatAdvice}
	}
	// The agent loop handles an unknown tool, and lists the known ones for the model.
	if len(g.allowed.tools) == 0 || isDeclared(t.call.Name) && findDeclaration(g.allowed.tools, t.call.Name) == nil {
		return choiceViolation
	}
	if tool := findDeclaration(g.declarations, t.call.Name); tool != nil && !g.checkedIdentifiers {
		c := checkIdentifiers(*t.call, tool, g.request.Messages)
		g.checkedIdentifiers = c != nil
		return c
	}
	return nil
}

// checkAnswerNumbers rejects, once per turn, an answer that follows a result and has a number
// that the model calculated or invented. The next attempt may use only the read-only tools.
func (g *generation) checkAnswerNumbers(answer string) *correction {
	history := g.request.Messages
	readOnlyTools := slices.DeleteFunc(slices.Clone(g.allowed.tools), func(d *declaration) bool { return !d.isReadOnly })
	if g.checkedNumbers || len(readOnlyTools) == 0 || len(history) == 0 || history[len(history)-1].Role() != wield.RoleTool {
		return nil
	}
	number := findUngroundedNumber(answer, history)
	if number == "" {
		return nil
	}
	g.checkedNumbers, g.allowed.tools = true, readOnlyTools
	return &correction{"a number of the answer is not from the conversation", "The number " + number + " is not in any result. If a tool can work it out or look it up, call that tool now. If none can, answer again."}
}

// findEarlierResult returns the result of an equal call since the user's last
// message, unless another call may have had a side effect since then.
func (g *generation) findEarlierResult(call wield.ToolCall) (wield.ToolResult, bool) {
	signature := callid.NewSignature(call.Name, string(call.Args))
	results := map[string]wield.ToolResult{}
	for _, m := range slices.Backward(g.request.Messages) {
		if m.Role() == wield.RoleUser {
			break
		}
		for _, result := range m.ToolResults() {
			results[result.ID] = result
		}
		for _, earlier := range slices.Backward(m.ToolCalls()) {
			result, found := results[earlier.ID]
			if callid.NewSignature(earlier.Name, string(earlier.Args)) == signature {
				return result, found
			}
			if d := findDeclaration(g.declarations, earlier.Name); result.Outcome != wield.NotRun && (d == nil || !d.isReadOnly) {
				return wield.ToolResult{}, false
			}
		}
	}
	return wield.ToolResult{}, false
}

// avoidRepeat restricts the allowed actions after a repeated call of the named tool. The first
// repeat changes nothing, since other arguments may help. The second removes that tool, and
// later ones allow only an answer. It returns false if the repeat is the only action left.
func (g *generation) avoidRepeat(name string) bool {
	g.repeatCount++
	remaining := slices.DeleteFunc(slices.Clone(g.allowed.tools), func(d *declaration) bool { return d.name == name })
	switch {
	case g.repeatCount == 1:
	case g.repeatCount > 2 && g.allowed.canAnswer:
		g.allowed.tools = nil
	case len(remaining) > 0 || g.allowed.canAnswer:
		g.allowed.tools = remaining
	default:
		return false
	}
	return true
}

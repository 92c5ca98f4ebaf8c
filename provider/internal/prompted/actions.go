package prompted

import (
	"strings"

	"github.com/wield/wield"
)

// actions are the replies that a turn allows: calls of tools, and possibly an answer.
type actions struct {
	tools     []*declaration
	canAnswer bool
}

// getAllowedActions returns the actions that a valid choice allows.
func getAllowedActions(tools []*declaration, choice wield.ToolChoice) actions {
	switch name := choice.Tool(); {
	case name != "":
		return actions{tools: []*declaration{findDeclaration(tools, name)}}
	case choice == wield.ChooseNone:
		return actions{nil, true}
	}
	return actions{tools, choice == wield.ChooseAuto}
}

// getInstruction returns the prompt text that states the restriction, for a server that does not enforce the schema.
func (a actions) getInstruction() string {
	switch {
	case len(a.tools) == 0:
		return "Give your answer now. Do not call a tool."
	case a.canAnswer:
		return ""
	case len(a.tools) == 1:
		return "Call the tool " + a.tools[0].name + " now."
	}
	return "Call one of the tools now."
}

// planSchema bounds the plan, in which a small model can repeat itself until the output limit.
const planSchema = `"plan":{"type":"string","maxLength":500}`

// buildSchema returns the JSON Schema of a turn. Servers generate the members in this order.
func (a actions) buildSchema() []byte {
	var branches []string
	for _, d := range a.tools {
		branches = append(branches, `{"type":"object","properties":{`+planSchema+`,"tool":{"enum":[`+quoteJSON(d.name)+`]},"arguments":`+d.grammar+
			`},"required":["plan","tool","arguments"],"additionalProperties":false}`)
	}
	if a.canAnswer {
		branches = append(branches, `{"type":"object","properties":{`+planSchema+`,"answer":{"type":"string"}},"required":["plan","answer"],"additionalProperties":false}`)
	}
	return []byte(`{"anyOf":[` + strings.Join(branches, ",") + `]}`)
}

package wieldtest

import "strings"

// resultWordingMigration replaces the first release's wording of the tool results that wield
// writes. Those results are part of a request, so without it an older recording would not match.
var resultWordingMigration = strings.NewReplacer(
	", want ", ", expected ",
	": want ", ": expected ",
	"there are two different objects, where one is wanted", "the JSON has two different objects, expected one",
	"as none is taken here", "as this object has no properties",
	"no reading of the arguments fits", "no interpretation of the arguments is valid against",
	"fits more than one of the alternatives", "matches more than one of the alternatives",
	"there must be exactly one answer, not several calls", "the reply has several calls, expected exactly one answer",
	"there is no tool named ", "no tool is named ",
	"not run: tools are off", "not run: tool calls are disabled for this turn",
	"No tool fits. Try other words, in the language of the tools.", "No tool matches the query. Try other words, in the language of the tool descriptions.",
	"The tool asks for input from the user, which cannot be given here.", "The tool requires user input, which this MCP client does not support.",
	"The tool's server gave no result.", "The tool's server returned no result.",
	"[Left out, since it cannot be passed on: ", "[Omitted unsupported content: ",
	"[Left out, since an error cannot carry them: ", "[Files omitted, since an error result cannot contain them: ",
	" of its files.]", ".]",
)

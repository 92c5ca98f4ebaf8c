package prompted

import (
	"cmp"
	"encoding/json/jsontext"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/provider/internal/wire"
)

// A turn is a parsed reply: a call, or else an answer.
type turn struct {
	reasoning string // the content of a leading think block
	plan      string
	call      *wield.ToolCall
	answer    string
}

var (
	// openingWrapper matches what a model without a grammar puts before its object.
	openingWrapper = regexp.MustCompile("^(?:\\s|```(?:json)?|<tool_call>)*")

	// closingWrapper matches what may follow a call: the end of the reply, or another object.
	closingWrapper = regexp.MustCompile("^(?:[\\s,]|```(?:json)?|</?tool_call>)*(?:$|\\{)")

	// turnMember matches the start of an object in the format of a turn.
	turnMember = regexp.MustCompile(`\{\s*["'](?:plan|tool)["']\s*:`)
)

// parseTurn parses the model's reply. Only an object that is the entire reply is a turn:
// one next to prose may quote a result or the user. Further objects
// are dropped, since a second call cannot know the first one's result.
func parseTurn(text string) (turn, *correction) {
	reasoning, text := wire.SplitThinkBlock(text)
	object, trailingText := parseLeadingObject(text[len(openingWrapper.FindString(text)):])
	t := turn{reasoning: reasoning, plan: object.Member("plan").Text}
	name := cmp.Or(object.Get("tool"), object.Get("name"))
	arguments := cmp.Or(object.Get("arguments"), object.Get("parameters"))
	plan, answer := object.Get("plan"), object.Get("answer")
	hasOnly := func(members ...*jsontree.Value) bool {
		return !slices.ContainsFunc(object.Items, func(v *jsontree.Value) bool { return !slices.Contains(members, v) })
	}
	isCall := name != nil && name.Kind == jsontree.String && name.Text != "" && (arguments != nil || name.Key == "tool" && plan != nil)
	switch {
	case hasInvalidValue(object):
		return turn{}, invalidFormat
	case isCall && (!hasOnly(plan, name, arguments) || !closingWrapper.MatchString(trailingText)):
		return turn{}, invalidFormat // another member may hold arguments, and prose may retract the call
	case isCall:
		t.call = &wield.ToolCall{Name: name.Text, Args: []byte("{}")}
		if arguments != nil && arguments.Kind != jsontree.Null {
			t.call.Args = arguments.Append(nil)
		}
	case answer != nil && answer.Kind != jsontree.Null && hasOnly(plan, answer):
		t.answer = answer.Text
		if answer.Kind != jsontree.String {
			t.answer = answer.String()
		}
	case turnMember.MatchString(text):
		return turn{}, invalidFormat
	default:
		t.answer = strings.TrimLeft(text, " \t\r\n")
	}
	return t, nil
}

// parseLeadingObject returns the object that text starts with, or nil, and what follows it.
func parseLeadingObject(text string) (object *jsontree.Value, trailingText string) {
	if !strings.HasPrefix(text, "{") {
		return nil, text
	}
	value, err := jsontext.NewDecoder(strings.NewReader(text), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)).ReadValue()
	end := len(value)
	if err != nil {
		end = strings.LastIndexByte(text, '}') + 1 // jsontree repairs a raw line break or a trailing comma
	}
	if object, _, err = jsontree.Parse(text[:end], 0); err != nil {
		return nil, text
	}
	return object, text[end:]
}

// hasInvalidValue reports whether object has a key with two values, or a number that exceeds [jsontree.MaxDigits].
func hasInvalidValue(object *jsontree.Value) (found bool) {
	if object != nil {
		object.Walk(func(v *jsontree.Value) { found = found || v.Kind == jsontree.Invalid })
	}
	return found
}

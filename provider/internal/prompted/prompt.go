package prompted

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/provider/internal/wire"
)

// planVendor is the Vendor of reasoning that is a turn's plan. It is sent back to any prompted model.
const planVendor = "prompted"

// A prompt is a history without tool calls or results. It has one system message,
// and then the user and the assistant alternate, as the strictest templates require.
type prompt struct {
	tools     []*declaration
	omitFiles bool // replace the files of results with a note

	messages       []wield.Message
	hasResultFiles bool
	request        string // the user's latest message so far
}

func buildPrompt(tools []*declaration, history []wield.Message, omitFiles bool) *prompt {
	var system strings.Builder
	system.WriteString(instructions)
	for _, m := range history {
		if m.Role() == wield.RoleSystem {
			system.WriteString("\n\n" + m.Text())
		}
	}
	toolTexts := make([]string, len(tools))
	for i, d := range tools {
		toolTexts[i] = d.text
	}
	p := &prompt{tools: tools, omitFiles: omitFiles, messages: append([]wield.Message{wield.System(system.String())}, exampleMessages...)}
	p.appendMessages(wield.User(examplesEnd + toolsHeading + strings.TrimSpace(strings.Join(toolTexts, "\n"))))
	for i, m := range history {
		switch m.Role() {
		case wield.RoleUser:
			p.request = controlTokenSplitter.Replace(m.Text())
			p.appendMessages(wield.User(requestHeading+p.request, getFiles(m)...))
		case wield.RoleAssistant:
			p.addTurn(m, history[i+1:])
		}
	}
	return p
}

func getFiles(m wield.Message) (files []wield.File) {
	for _, part := range m.Parts() {
		if file, ok := part.(wield.File); ok {
			files = append(files, file)
		}
	}
	return files
}

// appendMessages appends messages, and merges each into the previous one if their roles are equal.
func (p *prompt) appendMessages(messages ...wield.Message) {
	for _, m := range messages {
		last := &p.messages[len(p.messages)-1]
		if last.Role() != m.Role() {
			p.messages = append(p.messages, m)
			continue
		}
		parts := []wield.Part{wield.Text(last.Text() + "\n\n" + m.Text())}
		for _, file := range append(getFiles(*last), getFiles(m)...) {
			parts = append(parts, file)
		}
		*last = wield.NewMessage(m.Role(), parts...)
	}
}

// addTurn appends an assistant's message. Each of its calls becomes a turn of its
// own, followed by its result from the messages in later.
func (p *prompt) addTurn(m wield.Message, later []wield.Message) {
	var plan string
	for _, part := range m.Parts() {
		if reasoning, ok := part.(wield.Reasoning); ok && reasoning.Vendor == planVendor {
			plan = reasoning.Text
		}
	}
	addReply := func(members string) {
		p.appendMessages(wield.NewMessage(wield.RoleAssistant, wield.Text(`{"plan": `+quoteJSON(plan)+", "+members+"}")))
	}
	calls := m.ToolCalls()
	if len(calls) == 0 {
		if !wire.IsBlank(m.Text()) {
			addReply(`"answer": ` + quoteJSON(m.Text()))
		}
		return
	}
	plan += m.Text() // the text that another model wrote alongside its calls
	results := map[string]wield.ToolResult{}
	for _, next := range later {
		if next.Role() == wield.RoleAssistant {
			break
		}
		for _, result := range next.ToolResults() {
			results[result.ID] = result
		}
	}
	for _, call := range calls {
		addReply(`"tool": ` + quoteJSON(call.Name) + `, "arguments": ` + formatJSON(wire.RepairArgs(call)))
		plan = ""
		if result, ok := results[call.ID]; ok {
			p.addResult(call, result)
		}
	}
}

func (p *prompt) addResult(call wield.ToolCall, result wield.ToolResult) {
	if p.omitFiles && len(result.Files) > 0 {
		result.Text, result.Files = result.Text+"\n\n[The tool also gave files, which cannot be shown to you.]", nil
	}
	p.hasResultFiles = p.hasResultFiles || len(result.Files) > 0
	tool := findDeclaration(p.tools, call.Name)
	isReadOnly := tool != nil && tool.isReadOnly
	if isReadOnly && !result.IsError() {
		result.Text = addSubject(result.Text, wire.RepairArgs(call))
	}
	text := formatResult(call.Name, result)
	if isReadOnly && result.IsError() {
		text += "\n" + errorAdvice
	}
	if p.request != "" && len(p.request) <= maxReminderBytes {
		text += "\n" + reminderHeading + p.request
	}
	p.appendMessages(wield.User(text, result.Files...))
}

// maxReminderBytes bounds the request that is repeated after each result. A small
// model's own summary of the request drops details, such as a unit or a count.
const maxReminderBytes = 300

// formatResult returns a result as a JSON object that names its tool. The text is
// one JSON value, so it cannot be mistaken for a turn or for the result of another call.
func formatResult(toolName string, result wield.ToolResult) string {
	key, value := "result", quoteJSON(result.Text)
	if result.IsError() {
		key = "error"
	}
	if text := jsontext.Value(result.Text); (text.Kind() == '{' || text.Kind() == '[') && text.IsValid() {
		value = formatJSON(text)
	}
	return `{"tool": ` + quoteJSON(toolName) + `, "` + key + `": ` + value + "}"
}

// maxSubjectBytes bounds the argument that addSubject repeats.
const maxSubjectBytes = 64

// addSubject returns a read-only tool's result with the call's first argument as its first
// member, if the result is an object that lacks it. Given {"manager": "Bo", "age": 40}
// for Ann, a small model reports that Bo is 40.
func addSubject(result string, arguments []byte) string {
	if text := jsontext.Value(result); text.Kind() != '{' || !text.IsValid() {
		return result
	}
	subjects, _, err := jsontree.Parse(string(arguments), 0)
	if err != nil || len(subjects.Items) == 0 {
		return result
	}
	subject := subjects.Items[0]
	if !isScalar(subject) || len(subject.Text) > maxSubjectBytes {
		return result
	}
	object, _, err := jsontree.Parse(result, 0)
	if err != nil || len(object.Items) == 0 || object.Get(subject.Key) != nil {
		return result
	}
	object.Items = slices.Insert(object.Items, 0, subject)
	return object.String()
}

// controlTokenEscaper keeps a chat template's control tokens, such as <|im_end|>, from being tokenized inside a JSON string.
var controlTokenEscaper = strings.NewReplacer("<|", `\u003c|`, "<｜", `\u003c｜`)

// controlTokenSplitter prevents the same in plain text, by inserting a zero-width space.
var controlTokenSplitter = strings.NewReplacer("<|", "<\u200b|", "<｜", "<\u200b｜")

func quoteJSON(text string) string {
	return controlTokenEscaper.Replace(jsontree.NewString(text).String())
}

// formatJSON returns a valid value on one line, spaced as models write it.
func formatJSON(value jsontext.Value) string {
	formatted, err := jsontext.AppendFormat(nil, value, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true))
	if err != nil {
		return quoteJSON(string(value))
	}
	return controlTokenEscaper.Replace(string(formatted))
}

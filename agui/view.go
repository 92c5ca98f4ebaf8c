package agui

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield"
)

// formatReplyID returns the id of the model's nth reply. Streamed and stored messages
// have the same ids, by which clients match them.
func formatReplyID(n int) string { return "wield-reply-" + strconv.Itoa(n) }

func formatReasoningID(n int) string { return "wield-reasoning-" + strconv.Itoa(n) }

// getUserMessageID returns the id by which clients know the user message at index in the history.
func getUserMessageID(m wield.Message, index int) string {
	return cmp.Or(m.ID(), "wield-user-"+strconv.Itoa(index)) // A message that Go code added may have no id.
}

// A toolView holds the agent's tools by name, and converts calls and results to their redacted protocol form.
type toolView map[string]*wield.Tool

func hasSecrets(tool *wield.Tool) bool { return tool != nil && len(tool.Secrets()) > 0 }

// formatCall returns a call without its secrets. If they cannot be identified,
// because the tool is unknown or the arguments are invalid, it omits all arguments.
func (t toolView) formatCall(call wield.ToolCall) function {
	if tool := t[call.Name]; tool != nil && len(call.Args) > 0 {
		if visible := tool.Redact(call.Args, string(call.Args)); !hasSecrets(tool) || strings.HasPrefix(visible, "{") {
			return function{call.Name, visible}
		}
	}
	return function{call.Name, "{}"}
}

// redactText returns text without the secrets of a call.
func (t toolView) redactText(call wield.ToolCall, text string) string {
	tool := t[call.Name]
	if !hasSecrets(tool) {
		return text
	}
	return tool.Redact(call.Args, text)
}

// isEditable reports whether the client sees all arguments of call. If not, an edit would overwrite a secret with its placeholder.
func (t toolView) isEditable(call wield.ToolCall) bool {
	if !hasSecrets(t[call.Name]) {
		return t[call.Name] != nil
	}
	original, visible := slices.Clone(call.Args), jsontext.Value(t.formatCall(call).Arguments)
	return original.Canonicalize() == nil && visible.Canonicalize() == nil && string(original) == string(visible)
}

func (t toolView) newInterrupt(call wield.ToolCall) interrupt {
	schema := responseSchemaPlain
	if t.isEditable(call) {
		schema = responseSchemaEditable
	}
	return interrupt{
		ID: call.ID, ToolCallID: call.ID, Reason: "tool_call", Message: "Allow " + call.Name + "?",
		ResponseSchema: jsontext.Value(schema), Metadata: t.formatCall(call),
	}
}

func (t toolView) formatResult(call wield.ToolCall, r wield.ToolResult) message {
	return message{
		ID: "wield-result-" + r.ID, Role: "tool", ToolCallID: r.ID,
		Content:  formatContent(t.redactText(call, r.Text), r.Files),
		Metadata: &resultMetadata{cmp.Or(r.Outcome, "succeeded")},
	}
}

func findCall(calls []wield.ToolCall, id string) *wield.ToolCall {
	if i := slices.IndexFunc(calls, func(c wield.ToolCall) bool { return c.ID == id }); i >= 0 {
		return &calls[i]
	}
	return nil
}

// formatMessages returns history in its redacted protocol form. A later result for a call replaces an earlier one.
func (t toolView) formatMessages(history []wield.Message) []message {
	var (
		visible       = make([]message, 0, len(history))
		calls         = map[string]wield.ToolCall{}
		resultIndexes = map[string]int{} // each result's index in visible
		replyCount    int
	)
	for i, m := range history {
		switch m.Role() {
		case wield.RoleUser:
			var files []wield.File
			for _, p := range m.Parts() {
				if f, ok := p.(wield.File); ok {
					files = append(files, f)
				}
			}
			visible = append(visible, message{ID: getUserMessageID(m, i), Role: "user", Content: formatContent(m.Text(), files)})
		case wield.RoleAssistant:
			replyCount++
			reply, reasoning := message{ID: formatReplyID(replyCount), Role: "assistant", Content: m.Text()}, ""
			for _, p := range m.Parts() {
				switch p := p.(type) {
				case wield.Reasoning:
					reasoning += p.Text
				case wield.ToolCall:
					calls[p.ID] = p
					reply.ToolCalls = append(reply.ToolCalls, toolCall{p.ID, "function", t.formatCall(p)})
				}
			}
			if reasoning != "" {
				visible = append(visible, message{ID: formatReasoningID(replyCount), Role: "reasoning", Content: reasoning})
			}
			visible = append(visible, reply)
		case wield.RoleTool:
			for _, r := range m.ToolResults() {
				if _, hasResult := resultIndexes[r.ID]; !hasResult {
					resultIndexes[r.ID], visible = len(visible), append(visible, message{})
				}
				visible[resultIndexes[r.ID]] = t.formatResult(calls[r.ID], r)
			}
		}
	}
	return visible
}

// formatAnswer returns the redacted JSON answer from a final tool, or nil.
func (t toolView) formatAnswer(result *wield.Result) jsontext.Value {
	last := len(result.Messages) - 1
	if last < 0 || result.Messages[last].Role() != wield.RoleTool {
		return nil
	}
	for result.Messages[last].Role() == wield.RoleTool {
		last--
	}
	text := result.Text()
	for _, call := range result.Messages[last].ToolCalls() {
		text = t.redactText(call, text)
	}
	if value := jsontext.Value(text); value.IsValid() && value.Kind() != 'n' {
		return value
	}
	return nil
}

package otel

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/wield/wield"
)

// A message is recorded content in the JSON format of the semantic conventions.
type message struct {
	Role   wield.Role   `json:"role"`
	Parts  []part       `json:"parts"`
	Finish wield.Finish `json:"finish_reason,omitempty"`
}

type part struct {
	Type      string `json:"type"`
	Content   string `json:"content,omitempty"`
	MediaType string `json:"mime_type,omitempty"`
	ID        string `json:"id,omitempty"`
	Name      string `json:"name,omitempty"`
	Arguments any    `json:"arguments,omitempty"`
	Response  any    `json:"response,omitempty"`
}

func (in *instruments) encodeMessages(req *wield.Request, messages []wield.Message, finish wield.Finish) string {
	tools := slices.Concat(req.Tools, in.tools)
	calls := map[string]wield.ToolCall{}
	// The arguments and result of an unknown tool are omitted, because its secret parameters are unknown.
	redact := func(call wield.ToolCall, text string) string {
		if i := slices.IndexFunc(tools, func(t *wield.Tool) bool { return t.Name() == call.Name }); i >= 0 {
			return tools[i].Redact(call.Args, text)
		}
		return ""
	}
	encodedMessages := make([]message, len(messages))
	for i, m := range messages {
		encodedMessages[i] = message{Role: m.Role(), Parts: []part{}, Finish: finish}
		for _, p := range m.Parts() {
			var encoded part
			switch p := p.(type) {
			case wield.Text:
				encoded = part{Type: "text", Content: truncateText(string(p))}
			case wield.Reasoning:
				if p.Text == "" {
					continue
				}
				encoded = part{Type: "reasoning", Content: truncateText(p.Text)}
			case wield.File:
				encoded = part{Type: "attachment", Name: p.Name, MediaType: p.MediaType}
			case wield.ToolCall:
				calls[p.ID] = p
				args := truncateText(redact(p, string(p.Args)))
				encoded = part{Type: "tool_call", ID: p.ID, Name: p.Name, Arguments: args}
				if json.Valid([]byte(args)) {
					encoded.Arguments = json.RawMessage(args)
				}
			case wield.ToolResult:
				encoded = part{Type: "tool_call_response", ID: p.ID, Response: truncateText(redact(calls[p.ID], p.Text))}
			}
			encodedMessages[i].Parts = append(encodedMessages[i].Parts, encoded)
		}
	}
	data, _ := json.Marshal(encodedMessages) // strings and valid JSON always encode
	return string(data)
}

// maxTextBytes limits each text, because a collector drops a whole batch that is too large.
const maxTextBytes = 16 << 10

func truncateText(text string) string {
	if len(text) > maxTextBytes {
		text = text[:maxTextBytes] + "…"
	}
	return strings.ToValidUTF8(text, "") // OTLP rejects invalid UTF-8
}

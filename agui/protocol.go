package agui

import (
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"strings"

	"github.com/wield/wield"
)

// An event has the fields of every AG-UI event that is sent.
type event struct {
	Type            string          `json:"type"`
	ThreadID        string          `json:"threadId,omitzero"`
	RunID           string          `json:"runId,omitzero"`
	ProtocolVersion string          `json:"protocolVersion,omitzero"`
	MessageID       string          `json:"messageId,omitzero"`
	Role            string          `json:"role,omitzero"`
	ToolCallID      string          `json:"toolCallId,omitzero"`
	ToolCallName    *string         `json:"toolCallName,omitzero"`
	ParentMessageID string          `json:"parentMessageId,omitzero"`
	Delta           string          `json:"delta,omitzero"`
	Content         any             `json:"content,omitzero"`
	Metadata        *resultMetadata `json:"metadata,omitzero"`
	Messages        []message       `json:"messages,omitzero"`
	Name            string          `json:"name,omitzero"`
	Value           *progress       `json:"value,omitzero"`
	Result          jsontext.Value  `json:"result,omitzero"`
	Outcome         *outcome        `json:"outcome,omitzero"`
	Usage           []usage         `json:"usage,omitzero"`
	Code            string          `json:"code,omitzero"`
	Message         string          `json:"message,omitzero"`
}

type message struct {
	ID         string          `json:"id"`
	Role       string          `json:"role"`
	Content    any             `json:"content,omitzero"`
	ToolCalls  []toolCall      `json:"toolCalls,omitzero"`
	ToolCallID string          `json:"toolCallId,omitzero"`
	Metadata   *resultMetadata `json:"metadata,omitzero"`
}

type toolCall struct {
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A resultMetadata carries a call's outcome, for which a result event has no field.
type resultMetadata struct {
	Outcome wield.Outcome `json:"outcome"`
}

type progress struct {
	ToolCallID string  `json:"toolCallId"`
	Text       string  `json:"text,omitzero"`
	Done       float64 `json:"done,omitzero"`
	Total      float64 `json:"total,omitzero"`
}

type outcome struct {
	Type       string      `json:"type"`
	Interrupts []interrupt `json:"interrupts,omitzero"`
}

type interrupt struct {
	ID             string         `json:"id"`
	Reason         string         `json:"reason"`
	Message        string         `json:"message"`
	ToolCallID     string         `json:"toolCallId"`
	ResponseSchema jsontext.Value `json:"responseSchema"`
	Metadata       function       `json:"metadata"` // the call that would be executed, after repairs and defaults
}

// The schemas of an interrupt's answer. A client offers to edit a call if it finds editedArgs.
const (
	responseSchemaPrefix   = `{"type":"object","required":["approved"],"properties":{"approved":{"type":"boolean"},"reason":{"type":"string"}`
	responseSchemaPlain    = responseSchemaPrefix + `}}`
	responseSchemaEditable = responseSchemaPrefix + `,"editedArgs":{"type":"object"}}}`
)

type usage struct {
	Input      int `json:"inputTokens"`
	Output     int `json:"outputTokens"`
	Total      int `json:"totalTokens"`
	Reasoning  int `json:"reasoningTokens,omitzero"`
	CacheRead  int `json:"cachedInputTokens,omitzero"`
	CacheWrite int `json:"cacheWriteInputTokens,omitzero"`
}

// subtractUsage returns the usage that a request added to its run, or nil.
func subtractUsage(before, now wield.Usage) []usage {
	if now == before {
		return nil
	}
	return []usage{{
		now.Input - before.Input, now.Output - before.Output, now.Total() - before.Total(),
		now.Reasoning - before.Reasoning, now.CacheRead - before.CacheRead, now.CacheWrite - before.CacheWrite,
	}}
}

type contentPart struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitzero"`
	Source source `json:"source,omitzero"`
}

type source struct {
	Type     string `json:"type"`
	Value    string `json:"value"`
	MimeType string `json:"mimeType"`
}

func (s source) decodeFile() (wield.File, error) {
	data, err := base64.StdEncoding.DecodeString(s.Value)
	if err != nil {
		return wield.File{}, errors.New("a file's value must be base64, with no data: prefix")
	}
	return wield.File{MediaType: s.MimeType, Data: data}, nil
}

// formatContent returns a message's content: a string, or parts if there are files. A
// file's URL is omitted, since it may be signed for the vendor only.
func formatContent(text string, files []wield.File) any {
	var parts []contentPart
	for _, f := range files {
		if len(f.Data) == 0 {
			continue
		}
		part := contentPart{Type: "document", Source: source{"data", base64.StdEncoding.EncodeToString(f.Data), f.MediaType}}
		if strings.HasPrefix(f.MediaType, "image/") {
			part.Type = "image"
		}
		parts = append(parts, part)
	}
	switch {
	case parts == nil:
		return text
	case text == "":
		return parts
	}
	return append([]contentPart{{Type: "text", Text: text}}, parts...)
}

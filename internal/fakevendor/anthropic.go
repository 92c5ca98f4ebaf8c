package fakevendor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/wield/wield"
)

var (
	anthropicNamePattern     = regexp.MustCompile(`^[A-Za-z0-9_-]{1,128}$`)
	anthropicIDPattern       = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)
	anthropicPropertyPattern = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)
	noForcedChoicePattern    = regexp.MustCompile(`(opus|sonnet)-5-5|fable-5`)
)

// anthropicCodec serves Anthropic's Messages API.
type anthropicCodec struct{ *exchange }

type anthropicBlock struct {
	Type, Text, ID, Name, Signature, Title string
	Thinking                               *string
	Input                                  json.RawMessage
	ToolUseID                              string `json:"tool_use_id"`
	IsError                                bool   `json:"is_error"`
	Content                                textOrList[anthropicBlock]
	Source                                 struct {
		Type, Data, URL string
		MediaType       string `json:"media_type"`
	}
}

type anthropicTool struct {
	Name, Description string
	Schema            json.RawMessage `json:"input_schema"`
	Strict            bool
}

func newTextBlock(s string) anthropicBlock { return anthropicBlock{Type: "text", Text: s} }

func (a *anthropicCodec) decodeRequest(body []byte) {
	var in struct {
		Model       string
		MaxTokens   int `json:"max_tokens"`
		Temperature *float64
		System      textOrList[anthropicBlock]
		Messages    []struct {
			Role    wield.Role
			Content textOrList[anthropicBlock]
		}
		Tools        []anthropicTool
		ToolChoice   struct{ Type, Name string } `json:"tool_choice"`
		Thinking     struct{ Type string }
		Stream       bool
		OutputConfig struct{ Format openaiFunction } `json:"output_config"`
	}
	a.decodeBody(body, &in)
	a.model, a.req.Stream = in.Model, in.Stream
	version := a.r.Header.Get("Anthropic-Version")
	if version == "" || in.MaxTokens < 1 {
		a.rejectRequest("the anthropic-version header and max_tokens are required")
	}
	if in.Temperature != nil && version >= "2026-10-21" {
		a.rejectRequest("temperature is not supported in API version %s", version)
	}
	a.decodeTools(in.Tools)
	a.req.Choice = map[string]wield.ToolChoice{"none": wield.ChooseNone, "any": wield.ChooseRequired, "tool": wield.ChooseTool(in.ToolChoice.Name)}[in.ToolChoice.Type]
	isForced := in.ToolChoice.Type == "any" || in.ToolChoice.Type == "tool"
	if isForced && (noForcedChoicePattern.MatchString(a.model) || in.Thinking.Type == "enabled") {
		a.rejectRequest("tool_choice %q is not supported by %s with thinking type %q", in.ToolChoice.Type, a.model, in.Thinking.Type)
	}
	if format := in.OutputConfig.Format; format.Schema != nil {
		a.setOutputSchema("", format.Schema)
		a.checkStrictSchema("the output format", decodeObject(format.Schema), false)
	}
	for _, block := range in.System.toList(newTextBlock) {
		a.appendParts(wield.RoleSystem, a.decodeContent("system", block))
	}
	for i, m := range in.Messages {
		blocks := m.Content.toList(newTextBlock)
		if len(blocks) == 0 {
			a.rejectRequest("messages.%d: content must not be empty", i)
		}
		for j, block := range blocks {
			a.decodeBlock(fmt.Sprintf("messages.%d.content.%d", i, j), m.Role, block)
		}
	}
}

func (a *anthropicCodec) decodeTools(tools []anthropicTool) {
	strictCount := 0
	for i, t := range tools {
		a.addTool(t.Name, t.Description, t.Schema, anthropicNamePattern)
		schema := decodeObject(t.Schema)
		properties, _ := schema["properties"].(map[string]any)
		for name := range properties {
			if !anthropicPropertyPattern.MatchString(name) {
				a.rejectRequest("tools.%d.custom.input_schema.properties: Property keys should match pattern '%s'", i, anthropicPropertyPattern)
			}
		}
		if t.Strict {
			a.checkStrictSchema(t.Name, schema, false)
			strictCount++
		}
	}
	if strictCount > 20 {
		a.rejectRequest("Too many strict tools (%d). The maximum number of strict tools supported is 20.", strictCount)
	}
}

func (a *anthropicCodec) decodeBlock(path string, role wield.Role, block anthropicBlock) {
	switch {
	case block.Type == "tool_use" && role == wield.RoleAssistant:
		if !anthropicIDPattern.MatchString(block.ID) {
			a.rejectRequest("%s: the id %q does not match %s", path, block.ID, anthropicIDPattern)
		}
		a.addCall(block.ID, block.Name, block.Input, anthropicNamePattern)
	case block.Type == "thinking" && role == wield.RoleAssistant:
		if block.Thinking == nil || block.Signature != a.signThinking(*block.Thinking) {
			a.rejectRequest("%s: Invalid `signature` in `thinking` block. The block is bound to a different conversation.", path)
			return
		}
		a.appendParts(role, wield.Reasoning{Text: *block.Thinking})
	case block.Type == "tool_result" && role == wield.RoleUser:
		var content []wield.Part
		for _, b := range block.Content.items {
			content = append(content, a.decodeContent(path, b))
		}
		if text := block.Content.text; text != nil {
			content = append(content, wield.Text(*text))
		}
		a.addResult(block.ToolUseID, content, block.IsError)
	default:
		a.appendParts(role, a.decodeContent(path, block))
	}
}

func (a *anthropicCodec) decodeContent(path string, block anthropicBlock) wield.Part {
	switch source := block.Source; {
	case block.Type == "text" && strings.TrimSpace(block.Text) == "":
		a.rejectRequest("%s: text content blocks must contain non-whitespace text", path)
	case block.Type == "text":
		return wield.Text(block.Text)
	case source.Type == "text":
		return wield.File{Name: block.Title, MediaType: source.MediaType, Data: []byte(source.Data)}
	case block.Type == "image" || block.Type == "document":
		return a.decodeFile(block.Title, cmp.Or(source.URL, "data:"+source.MediaType+";base64,"+source.Data))
	default:
		a.rejectRequest("%s: a block of type %q is not allowed here", path, block.Type)
	}
	return nil
}

// signThinking returns a signature of thinking, the tools and all messages before the current assistant message.
func (a *anthropicCodec) signThinking(thinking string) string {
	texts := []string{thinking}
	for _, t := range a.req.Tools {
		texts = append(texts, t.Name(), t.Description(), string(mustMarshal(decodeObject(t.Schema()))))
	}
	for i, m := range a.req.Messages {
		if i < len(a.req.Messages)-1 || m.Role() != wield.RoleAssistant {
			texts = append(texts, m.String())
		}
	}
	return computeSignature("anthropic", texts...)
}

var anthropicStopReasons = map[wield.Finish]string{
	wield.FinishToolCalls: "tool_use", wield.FinishLength: "max_tokens", wield.FinishRefusal: "refusal", wield.FinishPause: "pause_turn",
}

func encodeAnthropicUsage(u wield.Usage) object {
	return object{
		"input_tokens": u.Input - u.CacheRead - u.CacheWrite, "output_tokens": u.Output,
		"cache_read_input_tokens": u.CacheRead, "cache_creation_input_tokens": u.CacheWrite,
		"output_tokens_details": object{"thinking_tokens": u.Reasoning},
	}
}

func (a *anthropicCodec) encodeMessage(content []object, finish any, u wield.Usage) object {
	return object{"id": a.formatID("msg_"), "type": "message", "role": "assistant", "model": a.model, "content": content, "stop_reason": finish, "usage": encodeAnthropicUsage(u)}
}

func (a *anthropicCodec) encodeBlock(part wield.Part) object {
	switch part := part.(type) {
	case wield.ToolCall:
		return object{"type": "tool_use", "id": part.ID, "name": part.Name, "input": getObjectArgs(part)}
	case wield.Reasoning:
		return object{"type": "thinking", "thinking": part.Text, "signature": a.signThinking(part.Text)}
	}
	return object{"type": "text", "text": getPartText(part)}
}

func (a *anthropicCodec) encodeReply(reply *wield.Reply) object {
	content := []object{}
	for _, part := range reply.Message.Parts() {
		content = append(content, a.encodeBlock(part))
	}
	return a.encodeMessage(content, cmp.Or(anthropicStopReasons[reply.Finish], "end_turn"), reply.Usage)
}

func (a *anthropicCodec) encodeError(f vendorError, _ *wield.ModelError) object {
	return object{"type": "error", "error": object{"type": f.anthropic, "message": f.message}, "request_id": a.formatID("req_")}
}

func (a *anthropicCodec) startStream() {
	a.sendEvent(object{"type": "message_start", "message": a.encodeMessage([]object{}, nil, wield.Usage{})})
	a.sendEvent(object{"type": "ping"})
}

func (a *anthropicCodec) startPart(part wield.Part) {
	block := a.encodeBlock(part)
	for field, empty := range (object{"input": object{}, "text": "", "thinking": "", "signature": ""}) {
		if block[field] != nil {
			block[field] = empty
		}
	}
	a.sendEvent(object{"type": "content_block_start", "index": len(a.endedParts), "content_block": block})
}

func (a *anthropicCodec) sendBlockDelta(kind, field, text string) {
	a.sendEvent(object{"type": "content_block_delta", "index": len(a.endedParts), "delta": object{"type": kind, field: text}})
}

func (a *anthropicCodec) sendDelta(part wield.Part, text string) {
	switch part.(type) {
	case wield.Text:
		a.sendBlockDelta("text_delta", "text", text)
	case wield.Reasoning:
		a.sendBlockDelta("thinking_delta", "thinking", text)
	case wield.ToolCall:
		a.sendBlockDelta("input_json_delta", "partial_json", text)
	}
}

func (a *anthropicCodec) endPart(part wield.Part) {
	if r, ok := part.(wield.Reasoning); ok {
		a.sendBlockDelta("signature_delta", "signature", a.signThinking(r.Text))
	}
	a.sendEvent(object{"type": "content_block_stop", "index": len(a.endedParts)})
}

func (a *anthropicCodec) endStream(reply *wield.Reply) {
	a.sendEvent(object{"type": "message_delta", "delta": object{"stop_reason": cmp.Or(anthropicStopReasons[reply.Finish], "end_turn")}, "usage": encodeAnthropicUsage(reply.Usage)})
	a.sendEvent(object{"type": "message_stop"})
}

package fakevendor

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/wield/wield"
)

var openaiNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// An openaiFunction is a tool or an output format, on either of OpenAI's wires.
type openaiFunction struct {
	Type, Name, Description string
	Parameters, Schema      json.RawMessage
	Strict                  bool
}

func (q *decodedRequest) addFunction(f openaiFunction) {
	q.addTool(f.Name, f.Description, f.Parameters, openaiNamePattern)
	if f.Strict {
		q.checkStrictSchema(f.Name, decodeObject(f.Parameters), true)
	}
}

func (q *decodedRequest) decodeOutputFormat(f openaiFunction) {
	if f.Schema == nil {
		return
	}
	q.setOutputSchema(f.Name, f.Schema)
	if f.Strict {
		q.checkStrictSchema(f.Name, decodeObject(f.Schema), true)
	}
}

func (q *decodedRequest) decodeToolChoice(raw json.RawMessage) {
	var named struct {
		Name     string
		Function struct{ Name string }
	}
	switch {
	case raw == nil, string(raw) == `"auto"`:
	case string(raw) == `"none"`:
		q.req.Choice = wield.ChooseNone
	case string(raw) == `"required"`, string(raw) == `"any"`:
		q.req.Choice = wield.ChooseRequired
	case json.Unmarshal(raw, &named) == nil:
		q.req.Choice = wield.ChooseTool(cmp.Or(named.Name, named.Function.Name))
	default:
		q.rejectRequest("unknown tool choice %s", raw)
	}
}

func parseRole(name string) wield.Role {
	if name == "developer" {
		return wield.RoleSystem
	}
	return wield.Role(name)
}

// chatCodec serves OpenAI's Chat Completions API.
type chatCodec struct {
	*exchange
	includeUsage bool
}

type chatPart struct {
	Type, Text string
	ImageURL   struct{ URL string } `json:"image_url"`
	File       struct {
		Filename string
		FileData string `json:"file_data"`
	}
}

type chatMessage struct {
	Role       string
	Content    textOrList[chatPart]
	Reasoning  string `json:"reasoning_content"`
	ToolCallID string `json:"tool_call_id"`
	ToolCalls  []struct {
		ID       string
		Function struct{ Name, Arguments string }
	} `json:"tool_calls"`
}

func (c *chatCodec) decodeRequest(body []byte) {
	var in struct {
		Model         string
		Messages      []chatMessage
		Tools         []struct{ Function openaiFunction }
		ToolChoice    json.RawMessage `json:"tool_choice"`
		Stream        bool
		StreamOptions *struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
		ResponseFormat struct {
			JSONSchema openaiFunction `json:"json_schema"`
		} `json:"response_format"`
	}
	c.decodeBody(body, &in)
	c.model, c.req.Stream = in.Model, in.Stream
	c.includeUsage = in.StreamOptions != nil && in.StreamOptions.IncludeUsage
	if in.StreamOptions != nil && !in.Stream {
		c.rejectRequest("stream_options is only allowed with stream")
	}
	if len(in.Tools) == 0 && (in.Tools != nil || in.ToolChoice != nil) {
		c.rejectRequest("tools must not be empty, and tool_choice is only allowed with tools")
	}
	for _, t := range in.Tools {
		c.addFunction(t.Function)
	}
	c.decodeToolChoice(in.ToolChoice)
	c.decodeOutputFormat(in.ResponseFormat.JSONSchema)
	for i, m := range in.Messages {
		c.decodeMessage(i, m)
	}
}

func (c *chatCodec) decodeMessage(i int, m chatMessage) {
	if m.Content.text == nil && len(m.Content.items) == 0 && len(m.ToolCalls) == 0 {
		c.rejectRequest("messages[%d] has no content", i)
	}
	var parts []wield.Part
	if m.Reasoning != "" {
		parts = append(parts, wield.Reasoning{Text: m.Reasoning})
	}
	for _, p := range m.Content.toList(func(s string) chatPart { return chatPart{Type: "text", Text: s} }) {
		switch {
		case p.Type == "text" && p.Text == "":
		case p.Type == "text":
			parts = append(parts, wield.Text(p.Text))
		case m.Role != "user":
			c.rejectRequest("messages[%d]: only a user message may hold %s", i, p.Type)
		default:
			parts = append(parts, c.decodeFile(p.File.Filename, cmp.Or(p.ImageURL.URL, p.File.FileData)))
		}
	}
	if m.Role == "tool" {
		c.addResult(m.ToolCallID, parts, false)
		return
	}
	c.addMessage(parseRole(m.Role), parts...)
	for _, call := range m.ToolCalls {
		if len(call.ID) > 40 {
			c.rejectRequest("messages[%d]: the id %q is over 40 characters long", i, call.ID)
		}
		c.addCall(call.ID, call.Function.Name, []byte(call.Function.Arguments), openaiNamePattern)
	}
}

var chatFinishReasons = map[wield.Finish]string{
	wield.FinishToolCalls: "tool_calls", wield.FinishLength: "length", wield.FinishRefusal: "content_filter",
}

func encodeChatCall(call wield.ToolCall, args string) object {
	return object{"id": call.ID, "type": "function", "function": object{"name": call.Name, "arguments": args}}
}

func encodeChatUsage(u wield.Usage) object {
	return object{
		"prompt_tokens": u.Input, "completion_tokens": u.Output, "total_tokens": u.Total(),
		"prompt_tokens_details":     object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"completion_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
}

func (c *chatCodec) encodeEnvelope(kind string, usage any, choices ...object) object {
	return object{"id": c.formatID("chatcmpl-"), "object": kind, "created": 1, "model": c.model, "choices": append([]object{}, choices...), "usage": usage}
}

func (c *chatCodec) encodeReply(reply *wield.Reply) object {
	message := object{"role": "assistant", "content": nil}
	if text := reply.Text(); text != "" || len(reply.ToolCalls()) == 0 {
		message["content"] = text
	}
	var calls []object
	var reasoning strings.Builder
	for _, part := range reply.Message.Parts() {
		switch part := part.(type) {
		case wield.Reasoning:
			reasoning.WriteString(part.Text)
			message["reasoning_content"] = reasoning.String()
		case wield.ToolCall:
			calls = append(calls, encodeChatCall(part, string(part.Args)))
			message["tool_calls"] = calls
		}
	}
	return c.encodeEnvelope("chat.completion", encodeChatUsage(reply.Usage),
		object{"index": 0, "message": message, "finish_reason": cmp.Or(chatFinishReasons[reply.Finish], "stop")})
}

func (c *chatCodec) sendChunk(delta object, finish any) {
	c.sendEvent(c.encodeEnvelope("chat.completion.chunk", nil, object{"index": 0, "delta": delta, "finish_reason": finish}))
}

func (c *chatCodec) startStream() { c.sendChunk(object{"role": "assistant", "content": ""}, nil) }

func (c *chatCodec) startPart(part wield.Part) {
	if call, ok := part.(wield.ToolCall); ok {
		delta := encodeChatCall(call, "")
		delta["index"] = c.streamedCallCount
		c.sendChunk(object{"tool_calls": []object{delta}}, nil)
	}
}

func (c *chatCodec) sendDelta(part wield.Part, text string) {
	switch part.(type) {
	case wield.Text:
		c.sendChunk(object{"content": text}, nil)
	case wield.Reasoning:
		c.sendChunk(object{"reasoning_content": text}, nil)
	case wield.ToolCall:
		c.sendChunk(object{"tool_calls": []object{{"index": c.streamedCallCount, "function": object{"arguments": text}}}}, nil)
	}
}

func (c *chatCodec) endStream(reply *wield.Reply) {
	c.sendChunk(object{}, cmp.Or(chatFinishReasons[reply.Finish], "stop"))
	if c.includeUsage {
		c.sendEvent(c.encodeEnvelope("chat.completion.chunk", encodeChatUsage(reply.Usage)))
	}
	c.writeAndFlush("data: [DONE]\n\n")
}

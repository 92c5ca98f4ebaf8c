package fakevendor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield"
)

var geminiNamePattern = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.:-]{0,127}$`)

// geminiCodec serves Gemini's generateContent API. Models before Gemini 3 return no call ids and require no signatures.
type geminiCodec struct {
	*exchange
	hasSignedCall, hasMalformedCall bool // in the reply so far
}

type geminiContent struct {
	Role  string
	Parts []geminiPart
}

type geminiPart struct {
	Text             *string
	Thought          bool
	ThoughtSignature string
	InlineData       *struct {
		MimeType string
		Data     []byte
	}
	FileData     *struct{ MimeType, FileURI string }
	FunctionCall *struct {
		ID, Name string
		Args     json.RawMessage
	}
	FunctionResponse *struct {
		ID, Name string
		Response map[string]json.RawMessage
		Parts    []geminiPart
	}
}

func (g *geminiCodec) isGemini2() bool { return strings.HasPrefix(g.model, "gemini-2") }

func (g *geminiCodec) decodeRequest(body []byte) {
	var in struct {
		SystemInstruction geminiContent
		Contents          []geminiContent
		Tools             []struct {
			FunctionDeclarations []struct {
				Name, Description    string
				ParametersJSONSchema json.RawMessage
			}
		}
		ToolConfig struct {
			FunctionCallingConfig struct {
				Mode                 string
				AllowedFunctionNames []string
			}
		}
		GenerationConfig struct{ ResponseJSONSchema json.RawMessage }
	}
	g.decodeBody(body, &in)
	var method string
	g.model, method, _ = strings.Cut(path.Base(g.r.URL.Path), ":")
	g.req.Stream = method == "streamGenerateContent"
	if g.req.Stream && g.r.URL.Query().Get("alt") != "sse" {
		g.rejectRequest("this server streams only with alt=sse")
	}
	for _, t := range in.Tools {
		for _, f := range t.FunctionDeclarations {
			g.addTool(f.Name, f.Description, f.ParametersJSONSchema, geminiNamePattern)
		}
	}
	config := in.ToolConfig.FunctionCallingConfig
	g.req.Choice = map[string]wield.ToolChoice{"NONE": wield.ChooseNone, "ANY": wield.ChooseRequired}[config.Mode]
	if config.Mode == "ANY" && len(config.AllowedFunctionNames) == 1 {
		g.req.Choice = wield.ChooseTool(config.AllowedFunctionNames[0])
	}
	if schema := in.GenerationConfig.ResponseJSONSchema; schema != nil {
		g.setOutputSchema("", schema)
	}
	for _, p := range in.SystemInstruction.Parts {
		g.appendParts(wield.RoleSystem, g.decodeContent(p))
	}
	if len(in.Contents) == 0 {
		g.rejectRequest("contents is not specified")
	}
	currentTurnStart := 0 // signatures are required only after this index
	for i, c := range in.Contents {
		if c.Role != "model" && !slices.ContainsFunc(c.Parts, func(p geminiPart) bool { return p.FunctionResponse != nil }) {
			currentTurnStart = i
		}
	}
	for i, c := range in.Contents {
		if len(c.Parts) == 0 {
			g.rejectRequest("contents[%d].parts must not be empty", i)
		}
		if c.Role == "model" {
			g.decodeModelTurn(i, c.Parts, i > currentTurnStart && !g.isGemini2())
		} else {
			g.decodeUserTurn(i, c.Parts)
		}
	}
}

func (g *geminiCodec) decodeModelTurn(i int, parts []geminiPart, needsSignature bool) {
	for j, p := range parts {
		call := p.FunctionCall
		if call == nil {
			g.appendParts(wield.RoleAssistant, g.decodeContent(p))
			continue
		}
		if last := len(g.req.Messages) - 1; last < 0 || g.req.Messages[last].Role() == wield.RoleSystem {
			g.rejectRequest("contents[%d]: a function call turn must come after a user turn or a function response turn", i)
		}
		switch signature := p.ThoughtSignature; {
		case signature == "" && needsSignature:
			g.rejectRequest("contents[%d].parts[%d]: function call %s is missing a thought_signature", i, j, call.Name)
		case signature != "" && signature != "skip_thought_signature_validator" && signature != computeSignature("gemini", call.Name):
			g.rejectRequest("contents[%d].parts[%d]: corrupted thought signature", i, j)
		}
		needsSignature = false // only the first call of a message has a signature
		if call.Args == nil {
			call.Args = json.RawMessage("{}")
		}
		g.addCall(cmp.Or(call.ID, fmt.Sprintf("unnamed_%d_%d", i, j)), call.Name, call.Args, geminiNamePattern)
	}
}

func (g *geminiCodec) decodeUserTurn(i int, parts []geminiPart) {
	calls, responseCount := g.latestCalls(), 0
	var otherParts []wield.Part
	for _, p := range parts {
		r := p.FunctionResponse
		if r == nil {
			otherParts = append(otherParts, g.decodeContent(p))
			continue
		}
		if r.ID == "" && responseCount < len(calls) {
			r.ID = calls[responseCount].ID
		}
		if !slices.ContainsFunc(calls, func(c wield.ToolCall) bool { return c.ID == r.ID && c.Name == r.Name }) || r.Response == nil {
			g.rejectRequest("contents[%d]: the response of %q needs an object, and the name of its call", i, r.Name)
		}
		content := []wield.Part{getResponseText(r.Response)}
		for _, file := range r.Parts {
			content = append(content, g.decodeContent(file))
		}
		g.addResult(r.ID, content, r.Response["error"] != nil)
		responseCount++
	}
	if responseCount > 0 && responseCount != len(calls) {
		g.rejectRequest("contents[%d]: the number of function response parts must equal the number of function call parts", i)
	}
	if len(otherParts) > 0 {
		g.addMessage(wield.RoleUser, otherParts...)
	}
}

func getResponseText(response map[string]json.RawMessage) wield.Text {
	raw := response["error"]
	if raw == nil {
		raw = response["output"]
	}
	if raw == nil {
		return wield.Text(mustMarshal(response))
	}
	text := wield.Text(raw)
	_ = json.Unmarshal(raw, &text) // a value that is not a string remains JSON
	return text
}

func (g *geminiCodec) decodeContent(p geminiPart) wield.Part {
	switch {
	case p.InlineData != nil:
		return wield.File{MediaType: p.InlineData.MimeType, Data: p.InlineData.Data}
	case p.FileData != nil:
		return wield.File{MediaType: p.FileData.MimeType, URL: p.FileData.FileURI}
	case p.Text == nil || *p.Text == "" && p.ThoughtSignature == "":
		g.rejectRequest("a part must have one field that is not empty")
		return nil
	case p.Thought:
		return wield.Reasoning{Text: *p.Text}
	}
	return wield.Text(*p.Text)
}

// encodePart returns nil for a call whose arguments Gemini itself would fail to parse.
func (g *geminiCodec) encodePart(part wield.Part) []object {
	switch part := part.(type) {
	case wield.ToolCall:
		if len(part.Args) > 0 && !isObject(part.Args) {
			g.hasMalformedCall = true
			return nil
		}
		call := object{"name": part.Name, "args": getObjectArgs(part)}
		out := object{"functionCall": call}
		if !g.isGemini2() {
			call["id"] = part.ID
		}
		if !g.hasSignedCall {
			out["thoughtSignature"], g.hasSignedCall = computeSignature("gemini", part.Name), true
		}
		return []object{out}
	case wield.Reasoning:
		return []object{{"text": part.Text, "thought": true}}
	}
	return []object{{"text": getPartText(part)}}
}

// encodeResponse returns a response with parts. If reply is not nil, it adds the finish reason and usage.
func (g *geminiCodec) encodeResponse(parts []object, reply *wield.Reply) object {
	candidate := object{"index": 0, "content": object{"role": "model", "parts": parts}}
	out := object{"candidates": []object{candidate}, "modelVersion": g.model, "responseId": g.formatID("resp")}
	if reply == nil {
		return out
	}
	finish := "STOP"
	if g.hasMalformedCall {
		finish = "MALFORMED_FUNCTION_CALL"
	}
	candidate["finishReason"] = cmp.Or(map[wield.Finish]string{wield.FinishLength: "MAX_TOKENS", wield.FinishRefusal: "SAFETY"}[reply.Finish], finish)
	u := reply.Usage
	out["usageMetadata"] = object{
		"promptTokenCount": u.Input, "cachedContentTokenCount": u.CacheRead,
		"candidatesTokenCount": u.Output - u.Reasoning, "thoughtsTokenCount": u.Reasoning, "totalTokenCount": u.Total(),
	}
	return out
}

func (g *geminiCodec) encodeReply(reply *wield.Reply) object {
	parts := []object{}
	for _, part := range reply.Message.Parts() {
		parts = append(parts, g.encodePart(part)...)
	}
	return g.encodeResponse(parts, reply)
}

func (g *geminiCodec) encodeError(f vendorError, e *wield.ModelError) object {
	details := []object{}
	if e.RetryAfter > 0 {
		details = append(details, object{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": fmt.Sprint(e.RetryAfter.Seconds(), "s")})
	}
	return object{"error": object{"code": f.status, "message": f.message, "status": f.google, "details": details}}
}

func (g *geminiCodec) sendChunk(body object) { g.writeAndFlush("data: %s\r\n\r\n", mustMarshal(body)) }

func (g *geminiCodec) startStream() {}

func (g *geminiCodec) startPart(part wield.Part) {
	if call, ok := part.(wield.ToolCall); ok {
		if parts := g.encodePart(call); parts != nil {
			g.sendChunk(g.encodeResponse(parts, nil))
		}
	}
}

func (g *geminiCodec) sendDelta(part wield.Part, _ string) {
	if _, isCall := part.(wield.ToolCall); !isCall {
		g.sendChunk(g.encodeResponse(g.encodePart(part), nil))
	}
}

func (g *geminiCodec) endStream(reply *wield.Reply) {
	g.sendChunk(g.encodeResponse([]object{{"text": ""}}, reply))
}

func (g *geminiCodec) sendStreamError(body object) { g.writeAndFlush("%s\n", mustMarshal(body)) }

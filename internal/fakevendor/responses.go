package fakevendor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/wield/wield"
)

// responsesCodec serves OpenAI's Responses API, without stored responses.
type responsesCodec struct {
	*exchange
	sequenceNumber int
}

type responsesPart struct {
	Type, Text, Refusal, Filename string
	ImageURL                      string `json:"image_url"`
	FileData                      string `json:"file_data"`
	FileURL                       string `json:"file_url"`
}

type responsesItem struct {
	Type, ID, Role, Name, Arguments string
	CallID                          string `json:"call_id"`
	Content, Output                 textOrList[responsesPart]
	Summary                         []responsesPart
	Encrypted                       string `json:"encrypted_content"`
}

func (r *responsesCodec) decodeRequest(body []byte) {
	var in struct {
		Model, Instructions string
		Input               textOrList[responsesItem]
		Tools               []openaiFunction
		ToolChoice          json.RawMessage `json:"tool_choice"`
		Stream              bool
		Text                struct{ Format openaiFunction }
	}
	r.decodeBody(body, &in)
	r.model, r.req.Stream = in.Model, in.Stream
	if in.Instructions != "" {
		r.addMessage(wield.RoleSystem, wield.Text(in.Instructions))
	}
	for _, t := range in.Tools {
		r.addFunction(t)
	}
	r.decodeToolChoice(in.ToolChoice)
	r.decodeOutputFormat(in.Text.Format)
	for i, item := range in.Input.toList(func(s string) responsesItem {
		return responsesItem{Role: "user", Content: textOrList[responsesPart]{text: &s}}
	}) {
		r.decodeItem(i, item)
	}
}

func (r *responsesCodec) decodeItem(i int, item responsesItem) {
	if len(item.CallID) > 64 {
		r.rejectRequest("input[%d]: the id %q is over 64 characters long", i, item.CallID)
	}
	switch {
	case item.Type == "function_call":
		r.addCall(item.CallID, item.Name, []byte(item.Arguments), openaiNamePattern)
	case item.Type == "function_call_output":
		if item.Output.text == nil && item.Output.items == nil {
			r.rejectRequest("input[%d] has no output", i)
		}
		r.addResult(item.CallID, r.decodeContent(i, "tool", item.Output), false)
	case item.Type == "reasoning":
		if item.Summary == nil || item.Encrypted != computeSignature("openai", item.ID) {
			r.rejectRequest("input[%d]: item with id %q not found: it needs its summary and its encrypted content", i, item.ID)
		}
		var text strings.Builder
		for _, p := range item.Summary {
			text.WriteString(p.Text)
		}
		r.appendParts(wield.RoleAssistant, wield.Reasoning{Text: text.String()})
	case item.Role == "assistant":
		r.appendParts(wield.RoleAssistant, r.decodeContent(i, item.Role, item.Content)...)
	default:
		r.addMessage(parseRole(item.Role), r.decodeContent(i, item.Role, item.Content)...)
	}
}

func (r *responsesCodec) decodeContent(i int, role string, content textOrList[responsesPart]) (parts []wield.Part) {
	for _, p := range content.toList(func(s string) responsesPart { return responsesPart{Text: s} }) {
		if p.Type != "" && (p.Type == "output_text" || p.Type == "refusal") != (role == "assistant") {
			r.rejectRequest("input[%d]: a %s message cannot hold %s", i, role, p.Type)
		}
		if url := cmp.Or(p.ImageURL, p.FileData, p.FileURL); url != "" {
			parts = append(parts, r.decodeFile(p.Filename, url))
		} else {
			parts = append(parts, wield.Text(p.Text+p.Refusal))
		}
	}
	return parts
}

func encodeOutputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

// encodeItem returns output item i, in its initial form unless isDone.
func (r *responsesCodec) encodeItem(i int, part wield.Part, isDone bool) object {
	id := fmt.Sprintf("%d_%d", r.requestNumber, i)
	var item, doneFields object
	switch part := part.(type) {
	case wield.ToolCall:
		item = object{"type": "function_call", "id": "fc_" + id, "call_id": part.ID, "name": part.Name, "arguments": "", "status": "in_progress"}
		doneFields = object{"arguments": string(part.Args), "status": "completed"}
	case wield.Reasoning:
		item = object{"type": "reasoning", "id": "rs_" + id, "summary": []object{}}
		doneFields = object{"summary": []object{{"type": "summary_text", "text": part.Text}}, "encrypted_content": computeSignature("openai", "rs_"+id)}
	default:
		item = object{"type": "message", "id": "msg_" + id, "role": "assistant", "content": []object{}, "status": "in_progress"}
		doneFields = object{"content": []object{encodeOutputText(getPartText(part))}, "status": "completed"}
	}
	if isDone {
		maps.Copy(item, doneFields)
	}
	return item
}

func (r *responsesCodec) encodeEnvelope(status string, parts []wield.Part) object {
	output := []object{}
	for i, part := range parts {
		output = append(output, r.encodeItem(i, part, true))
	}
	return object{"id": r.formatID("resp_"), "object": "response", "created_at": 1, "model": r.model, "status": status, "output": output, "error": nil}
}

func (r *responsesCodec) encodeFinalResponse(parts []wield.Part, reply *wield.Reply) object {
	out, u := r.encodeEnvelope("completed", parts), reply.Usage
	if reason := map[wield.Finish]string{wield.FinishLength: "max_output_tokens", wield.FinishRefusal: "content_filter"}[reply.Finish]; reason != "" {
		out["status"], out["incomplete_details"] = "incomplete", object{"reason": reason}
	}
	out["usage"] = object{
		"input_tokens": u.Input, "output_tokens": u.Output, "total_tokens": u.Total(),
		"input_tokens_details":  object{"cached_tokens": u.CacheRead, "cache_write_tokens": u.CacheWrite},
		"output_tokens_details": object{"reasoning_tokens": u.Reasoning},
	}
	return out
}

func (r *responsesCodec) encodeReply(reply *wield.Reply) object {
	return r.encodeFinalResponse(reply.Message.Parts(), reply)
}

func (r *responsesCodec) sendNumberedEvent(kind string, data object) {
	data["type"], data["sequence_number"] = kind, r.sequenceNumber
	r.sequenceNumber++
	r.sendEvent(data)
}

// sendItemEvent sends an event about the open output item.
func (r *responsesCodec) sendItemEvent(part wield.Part, kind string, data object) {
	data["output_index"], data["item_id"] = len(r.endedParts), r.encodeItem(len(r.endedParts), part, false)["id"]
	r.sendNumberedEvent("response."+kind, data)
}

func (r *responsesCodec) startStream() {
	r.sendNumberedEvent("response.created", object{"response": r.encodeEnvelope("in_progress", nil)})
}

func (r *responsesCodec) startPart(part wield.Part) {
	r.sendNumberedEvent("response.output_item.added", object{"output_index": len(r.endedParts), "item": r.encodeItem(len(r.endedParts), part, false)})
	switch part.(type) {
	case wield.Text:
		r.sendItemEvent(part, "content_part.added", object{"content_index": 0, "part": encodeOutputText("")})
	case wield.Reasoning:
		r.sendItemEvent(part, "reasoning_summary_part.added", object{"summary_index": 0, "part": object{"type": "summary_text", "text": ""}})
	}
}

func (r *responsesCodec) sendDelta(part wield.Part, text string) {
	switch part.(type) {
	case wield.Text:
		r.sendItemEvent(part, "output_text.delta", object{"content_index": 0, "delta": text})
	case wield.Reasoning:
		r.sendItemEvent(part, "reasoning_summary_text.delta", object{"summary_index": 0, "delta": text})
	case wield.ToolCall:
		r.sendItemEvent(part, "function_call_arguments.delta", object{"delta": text})
	}
}

func (r *responsesCodec) endPart(part wield.Part) {
	switch p := part.(type) {
	case wield.Text:
		r.sendItemEvent(part, "output_text.done", object{"content_index": 0, "text": p})
		r.sendItemEvent(part, "content_part.done", object{"content_index": 0, "part": encodeOutputText(string(p))})
	case wield.Reasoning:
		r.sendItemEvent(part, "reasoning_summary_text.done", object{"summary_index": 0, "text": p.Text})
	case wield.ToolCall:
		r.sendItemEvent(part, "function_call_arguments.done", object{"arguments": string(p.Args)})
	}
	r.sendNumberedEvent("response.output_item.done", object{"output_index": len(r.endedParts), "item": r.encodeItem(len(r.endedParts), part, true)})
}

func (r *responsesCodec) endStream(reply *wield.Reply) {
	out := r.encodeFinalResponse(r.endedParts, reply)
	r.sendNumberedEvent(fmt.Sprint("response.", out["status"]), object{"response": out})
}

func (r *responsesCodec) sendStreamError(body object) {
	out := r.encodeEnvelope("failed", r.endedParts)
	out["error"] = body["error"]
	r.sendNumberedEvent("error", body)
	r.sendNumberedEvent("response.failed", object{"response": out})
}

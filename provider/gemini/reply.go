package gemini

import (
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// A response is an entire non-streamed reply, or an event with only the new parts of one.
type response struct {
	Candidates []struct {
		Content struct {
			Parts []responsePart `json:"parts"`
		} `json:"content"`
		Finish   string `json:"finishReason"`
		Message  string `json:"finishMessage"`
		Continue string `json:"continuationToken"`
	} `json:"candidates"`
	Feedback struct {
		Blocked string `json:"blockReason"`
	} `json:"promptFeedback"`
	Usage struct {
		Prompt     wire.RawValue `json:"promptTokenCount"`
		ToolPrompt wire.RawValue `json:"toolUsePromptTokenCount"`
		Cached     wire.RawValue `json:"cachedContentTokenCount"`
		Candidates wire.RawValue `json:"candidatesTokenCount"`
		Thoughts   wire.RawValue `json:"thoughtsTokenCount"`
		Total      wire.RawValue `json:"totalTokenCount"` // not read, but declared so that it may vary between events
	} `json:"usageMetadata"`
	Model string        `json:"modelVersion"`
	ID    string        `json:"responseId"`
	Error wire.RawValue `json:"error"`
}

// A responsePart is a part of a reply.
type responsePart struct {
	Text      wire.RawValue `json:"text"`
	Thought   bool          `json:"thought"`
	Signature string        `json:"thoughtSignature"`
	Call      *struct {
		ID   string        `json:"id"`
		Name string        `json:"name"`
		Args wire.RawValue `json:"args"`
	} `json:"functionCall"`
	Rest jsontext.Value `json:",embed"`
}

func (r *response) AppendVariables(variables []*wire.RawValue) []*wire.RawValue {
	variables = append(variables, &r.Usage.Candidates, &r.Usage.Thoughts, &r.Usage.Total)
	if len(r.Candidates) > 0 {
		parts := r.Candidates[0].Content.Parts
		for i := range parts {
			variables = append(variables, &parts[i].Text)
		}
	}
	return variables
}

type decoder struct {
	turn         *wire.Turn
	events       wire.EventDecoder[response, *response]
	openPart     *wire.Part // the text or thought that the next unsigned part of the same kind extends
	sawCandidate bool
	finished     bool
}

func (*codec) NewDecoder(t *wire.Turn) wire.Decoder { return &decoder{turn: t} }

func (d *decoder) DecodeBody(body []byte) error {
	if err := d.decodeResponse(body); err != nil {
		return err
	}
	if !d.sawCandidate && !d.finished {
		return wire.NewMalformedError(true, "the reply has no candidates: %s", body)
	}
	return nil
}

// DecodeEvent does not end the stream at a finish reason, since text may follow one.
func (d *decoder) DecodeEvent(data []byte) (last bool, err error) {
	return false, d.decodeResponse(data)
}

func (d *decoder) EndStream() error {
	if !d.finished {
		return wire.NewCutOffError()
	}
	return nil
}

func (d *decoder) decodeResponse(data []byte) error {
	r, err := d.events.Decode(data)
	if err != nil {
		return err
	}
	if !r.Error.IsEmpty() {
		return wire.ParseError(data)
	}
	t, u := d.turn, &r.Usage
	t.ID, t.Model = cmp.Or(t.ID, r.ID), cmp.Or(t.Model, r.Model)
	// The counts are cumulative, and any event may omit some.
	answer := cmp.Or(u.Candidates.Int(), t.Usage.Output-t.Usage.Reasoning)
	t.Usage.Input = cmp.Or(u.Prompt.Int()+u.ToolPrompt.Int(), t.Usage.Input)
	t.Usage.CacheRead = cmp.Or(u.Cached.Int(), t.Usage.CacheRead)
	t.Usage.Reasoning = cmp.Or(u.Thoughts.Int(), t.Usage.Reasoning)
	t.Usage.Output = answer + t.Usage.Reasoning
	if r.Feedback.Blocked != "" {
		t.Finish, d.finished = wield.FinishRefusal, true
	}
	if len(r.Candidates) == 0 {
		return nil
	}
	c := &r.Candidates[0]
	d.sawCandidate = true
	for i := range c.Content.Parts {
		if err := d.applyPart(&c.Content.Parts[i]); err != nil {
			return err
		}
	}
	if c.Finish == "" || c.Finish == "FINISH_REASON_UNSPECIFIED" {
		return nil
	}
	d.finished = true
	return d.applyFinishReason(c.Finish, c.Message, c.Continue)
}

func (d *decoder) applyFinishReason(reason, message, token string) error {
	description := strings.TrimSuffix(reason+": "+message, ": ")
	switch reason {
	case "STOP":
	case "MAX_TOKENS":
		d.turn.Finish = wield.FinishLength
	case "CONTINUATION":
		d.turn.ContinuationToken = token
		if token == "" {
			return wire.NewCutOffError()
		}
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "ESCALATION", "MODEL_ARMOR",
		"PUP_LIMITED_DISABLED", "IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION":
		d.turn.Finish = wield.FinishRefusal
	case "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "MALFORMED_RESPONSE":
		return wire.NewMalformedError(true, "%s", description)
	case "MISSING_THOUGHT_SIGNATURE":
		return &wield.ModelError{Kind: wield.KindBadRequest, Message: description}
	default:
		return wire.NewAbortedError(description)
	}
	return nil
}

// applyPart decodes one part. A signed part must be sent back unchanged, so it is never merged with another.
func (d *decoder) applyPart(g *responsePart) error {
	t := d.turn
	t.CountBytes(len(g.Signature) + len(g.Rest))
	kind, state, text := wire.TextPart, stateSignature, g.Text
	switch {
	case g.Call != nil:
		kind, text = wire.CallPart, g.Call.Args
	case text.Raw == nil && len(g.Rest) > 0:
		encoded, err := wire.EncodeJSON(part{Thought: g.Thought, Signature: g.Signature, Rest: g.Rest})
		t.AddPart(wire.HiddenPart).State, d.openPart = wire.EncodeState(statePart, encoded), nil
		return err
	case text.IsEmpty() && g.Signature == "":
		return nil
	case g.Thought:
		kind, state = wire.ReasoningPart, stateThought
	}
	p := d.openPart
	if p == nil || p.Kind != kind || g.Signature != "" {
		p = t.AddPart(kind)
	}
	d.openPart = p
	if g.Signature != "" {
		p.State, d.openPart = wire.EncodeState(state, g.Signature), nil
	}
	if kind == wire.CallPart {
		p.ID, p.Name, d.openPart = g.Call.ID, g.Call.Name, nil
		t.CountBytes(len(p.ID) + len(p.Name))
		defer t.ClosePart(p)
	}
	t.WriteValue(p, text)
	return nil
}

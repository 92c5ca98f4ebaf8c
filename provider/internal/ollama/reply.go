package ollama

import (
	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// A chunk is one line of a stream, or an entire non-streamed reply.
type chunk struct {
	Model     string        `json:"model"`
	CreatedAt wire.RawValue `json:"created_at"` // unused; declared so that template matching lets it vary
	Message   struct {
		Content   wire.RawValue `json:"content"`
		Thinking  wire.RawValue `json:"thinking"`
		ToolCalls []struct {
			ID       string `json:"id"`
			Function struct {
				Name      string        `json:"name"`
				Arguments wire.RawValue `json:"arguments"`
			} `json:"function"`
		} `json:"tool_calls"`
	} `json:"message"`
	Done         bool          `json:"done"`
	DoneReason   string        `json:"done_reason"`
	InputTokens  wire.RawValue `json:"prompt_eval_count"`
	CachedTokens wire.RawValue `json:"prompt_eval_cached_count"`
	OutputTokens wire.RawValue `json:"eval_count"`
	Error        wire.RawValue `json:"error"`
}

func (c *chunk) AppendVariables(variables []*wire.RawValue) []*wire.RawValue {
	return append(variables, &c.CreatedAt, &c.Message.Content, &c.Message.Thinking)
}

type decoder struct {
	turn           *wire.Turn
	events         wire.EventDecoder[chunk, *chunk]
	text, thinking *wire.Part
	done           bool
}

func (*codec) NewDecoder(t *wire.Turn) wire.Decoder { return &decoder{turn: t} }

// ReadsLines implements [wire.LineDecoder].
func (*decoder) ReadsLines() {}

func (d *decoder) DecodeBody(body []byte) error {
	if _, err := d.DecodeEvent(body); err != nil {
		return err
	}
	return d.EndStream()
}

func (d *decoder) DecodeEvent(data []byte) (last bool, err error) {
	c, err := d.events.Decode(data)
	if err != nil {
		return false, err
	}
	if !c.Error.IsEmpty() {
		return false, wire.ParseError(data)
	}
	t := d.turn
	t.Model = c.Model
	if !c.Message.Thinking.IsEmpty() {
		if d.thinking == nil {
			d.thinking = t.AddPart(wire.ReasoningPart)
			d.thinking.State = wire.EncodeState(stateThinking, "")
		}
		t.WriteValue(d.thinking, c.Message.Thinking)
	}
	if !c.Message.Content.IsEmpty() {
		if d.text == nil {
			d.text = t.AddPart(wire.TextPart)
		}
		t.WriteValue(d.text, c.Message.Content)
	}
	for _, call := range c.Message.ToolCalls { // Ollama never splits a call across chunks
		part := t.AddPart(wire.CallPart)
		part.ID, part.Name = call.ID, call.Function.Name
		t.CountBytes(len(part.ID) + len(part.Name))
		t.WriteValue(part, call.Function.Arguments)
		t.ClosePart(part)
	}
	d.done = c.Done
	if !d.done {
		return false, nil
	}
	t.Usage = wield.Usage{Input: c.InputTokens.Int(), CacheRead: c.CachedTokens.Int(), Output: c.OutputTokens.Int()}
	switch c.DoneReason {
	case "stop":
	case "length":
		t.Finish = wield.FinishLength
	default: // it is empty if the runner's connection closed
		return true, wire.NewAbortedError(`done_reason is "` + c.DoneReason + `"`)
	}
	return true, nil
}

func (d *decoder) EndStream() error {
	if !d.done {
		return wire.NewCutOffError()
	}
	return d.turn.CheckPromptTruncation()
}

package anthropic

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strconv"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

type message struct {
	ID      string         `json:"id"`
	Model   string         `json:"model"`
	Content []contentBlock `json:"content"`
	Stop    string         `json:"stop_reason"`
	Usage   usage          `json:"usage"`
	Error   wire.RawValue  `json:"error"`
}

// A contentBlock is a block of a reply.
type contentBlock struct {
	Type      string         `json:"type"`
	ID        string         `json:"id"`
	Name      string         `json:"name"`
	Text      wire.RawValue  `json:"text"`
	Thinking  wire.RawValue  `json:"thinking"`
	Signature wire.RawValue  `json:"signature"`
	Input     wire.RawValue  `json:"input"`
	Rest      jsontext.Value `json:",embed"`
}

type usage struct {
	Input      wire.RawValue `json:"input_tokens"`
	Output     wire.RawValue `json:"output_tokens"`
	CacheRead  wire.RawValue `json:"cache_read_input_tokens"`
	CacheWrite wire.RawValue `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking wire.RawValue `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

type event struct {
	Type    string        `json:"type"`
	Index   int           `json:"index"`
	Message *message      `json:"message"`
	Block   *contentBlock `json:"content_block"`
	Delta   struct {
		Type      string        `json:"type"`
		Text      wire.RawValue `json:"text"`
		JSON      wire.RawValue `json:"partial_json"`
		Thinking  wire.RawValue `json:"thinking"`
		Signature wire.RawValue `json:"signature"`
		Stop      string        `json:"stop_reason"`
	} `json:"delta"`
	Usage *usage        `json:"usage"`
	Error wire.RawValue `json:"error"`
}

func (e *event) AppendVariables(variables []*wire.RawValue) []*wire.RawValue {
	return append(variables, &e.Delta.Text, &e.Delta.JSON, &e.Delta.Thinking)
}

// A pendingBlock is a content block being decoded.
type pendingBlock struct {
	*wire.Part
	index     int
	start     *contentBlock
	signature []byte
}

type decoder struct {
	turn    *wire.Turn
	events  wire.EventDecoder[event, *event]
	blocks  []*pendingBlock
	stopped bool
}

func (*codec) NewDecoder(t *wire.Turn) wire.Decoder { return &decoder{turn: t} }

func (d *decoder) DecodeBody(body []byte) error {
	var m message
	if err := wire.DecodeJSON(body, &m); err != nil {
		return err
	}
	if !m.Error.IsEmpty() {
		return wire.ParseError(body)
	}
	if m.Content == nil && m.Stop == "" {
		return wire.NewMalformedError(true, "the reply has no content: %s", body)
	}
	d.applyMessage(&m)
	d.stopped = true
	return d.EndStream()
}

func (d *decoder) DecodeEvent(data []byte) (last bool, err error) {
	e, err := d.events.Decode(data)
	if err != nil {
		return false, err
	}
	switch {
	case e.Type == "content_block_delta":
		return false, d.applyDelta(e)
	case e.Type == "error" || !e.Error.IsEmpty():
		return false, wire.ParseError(data)
	case e.Type == "message_start" && e.Message != nil:
		if len(d.blocks) > 0 { // a gateway restarted the reply in mid-stream
			return false, wire.NewCutOffError()
		}
		d.applyMessage(e.Message)
	case e.Type == "content_block_start" && e.Block != nil:
		d.startBlock(e.Index, e.Block)
	case e.Type == "content_block_stop":
		if b := d.findBlock(e.Index); b != nil {
			d.stopBlock(b)
		}
	case e.Type == "message_delta":
		d.applyStopReason(e.Delta.Stop)
		if e.Usage != nil {
			d.applyUsage(e.Usage)
		}
	case e.Type == "message_stop":
		d.stopped = true
	}
	return d.stopped, nil
}

func (d *decoder) applyMessage(m *message) {
	d.turn.ID, d.turn.Model = m.ID, m.Model
	d.applyUsage(&m.Usage)
	d.applyStopReason(m.Stop)
	for i := range m.Content {
		d.stopBlock(d.startBlock(i, &m.Content[i]))
	}
}

// applyUsage copies the counts that u has. They are cumulative, and a later event may omit some.
func (d *decoder) applyUsage(u *usage) {
	sum := &d.turn.Usage
	uncached := sum.Input - sum.CacheRead - sum.CacheWrite
	sum.CacheRead = cmp.Or(u.CacheRead.Int(), sum.CacheRead)
	sum.CacheWrite = cmp.Or(u.CacheWrite.Int(), sum.CacheWrite)
	sum.Input = cmp.Or(u.Input.Int(), uncached) + sum.CacheRead + sum.CacheWrite
	sum.Output = cmp.Or(u.Output.Int(), sum.Output)
	sum.Reasoning = cmp.Or(u.Details.Thinking.Int(), sum.Reasoning)
}

func (d *decoder) applyStopReason(reason string) {
	switch reason {
	case "max_tokens", "model_context_window_exceeded":
		d.turn.Finish = wield.FinishLength
	case "refusal":
		d.turn.Finish = wield.FinishRefusal
	case "pause_turn":
		d.turn.Finish = wield.FinishPause
	}
}

func (d *decoder) startBlock(index int, c *contentBlock) *pendingBlock {
	kind, first := wire.HiddenPart, wire.RawValue{}
	switch c.Type {
	case "text":
		kind, first = wire.TextPart, c.Text
	case "thinking":
		kind, first = wire.ReasoningPart, c.Thinking
	case "tool_use":
		kind = wire.CallPart // its input is a placeholder, unless no deltas follow
	}
	b := &pendingBlock{Part: d.turn.AddPart(kind), index: index, start: c, signature: []byte(c.Signature.String())}
	b.ID, b.Name = c.ID, c.Name
	d.blocks = append(d.blocks, b)
	d.turn.CountBytes(len(c.ID) + len(c.Name) + len(c.Rest) + len(b.signature))
	d.turn.WriteValue(b.Part, first)
	return b
}

func (d *decoder) findBlock(index int) *pendingBlock {
	for _, b := range slices.Backward(d.blocks) {
		if b.index == index {
			return b
		}
	}
	return nil
}

func (d *decoder) applyDelta(e *event) error {
	b := d.findBlock(e.Index)
	if b == nil {
		return wire.NewMalformedError(true, "the stream has a delta for block %d, but no content_block_start", e.Index)
	}
	switch e.Delta.Type {
	case "text_delta":
		d.turn.WriteValue(b.Part, e.Delta.Text)
	case "input_json_delta":
		d.turn.WriteValue(b.Part, e.Delta.JSON)
	case "thinking_delta":
		d.turn.WriteValue(b.Part, e.Delta.Thinking)
	case "signature_delta":
		b.signature = append(b.signature, e.Delta.Signature.String()...)
		d.turn.CountBytes(len(e.Delta.Signature.Raw))
	}
	return nil
}

func (d *decoder) stopBlock(b *pendingBlock) {
	if b.Text() == "" && (b.Kind == wire.CallPart || b.Kind == wire.HiddenPart) {
		d.turn.WriteValue(b.Part, b.start.Input)
	}
	d.turn.ClosePart(b.Part)
}

func (d *decoder) EndStream() error {
	if !d.stopped {
		return wire.NewCutOffError()
	}
	for _, b := range d.blocks {
		if b.IsUnfinished() && d.turn.Finish == "" { // a gateway ended the message after losing its upstream
			return wire.NewCutOffError()
		}
		d.stopBlock(b)
		if b.Kind == wire.ReasoningPart || b.Kind == wire.HiddenPart {
			b.State = d.encodeBlockState(b)
		}
	}
	return nil
}

// encodeBlockState returns the state that sends b back, or "" if b is truncated and cannot be sent.
func (d *decoder) encodeBlockState(b *pendingBlock) string {
	stored := struct {
		Type      string         `json:"type"`
		ID        string         `json:"id,omitzero"`
		Name      string         `json:"name,omitzero"`
		Input     jsontext.Value `json:"input,omitzero"`
		Thinking  *string        `json:"thinking,omitzero"`
		Signature string         `json:"signature,omitzero"`
		Rest      jsontext.Value `json:",embed"`
	}{Type: b.start.Type, ID: b.ID, Name: b.Name, Signature: string(b.signature), Rest: b.start.Rest}
	if b.Kind == wire.ReasoningPart {
		stored.Thinking = new(b.Text())
	} else if b.Text() != "" {
		stored.Input = jsontext.Value(b.Text())
	}
	text, err := wire.EncodeJSON(stored)
	switch {
	case err != nil || b.Kind == wire.ReasoningPart && stored.Signature == "":
		return ""
	case b.Kind == wire.ReasoningPart || stored.Type == "redacted_thinking":
		return wire.EncodeState(stateThinking, strconv.FormatUint(d.turn.Job.PrefixDigest, 16)+":"+text)
	}
	return wire.EncodeState(stateBlock, text)
}

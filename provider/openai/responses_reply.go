package openai

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

type response struct {
	ID         string          `json:"id"`
	Model      string          `json:"model"`
	Status     string          `json:"status"`
	Output     []wire.RawValue `json:"output"`
	Error      wire.RawValue   `json:"error"`
	Incomplete struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
	Usage struct {
		Input         wire.RawValue `json:"input_tokens"`
		Output        wire.RawValue `json:"output_tokens"`
		InputDetails  tokenDetails  `json:"input_tokens_details"`
		OutputDetails tokenDetails  `json:"output_tokens_details"`
	} `json:"usage"`
}

// An outputItem is an item of a response's output. A hosted tool's item may use these keys with other types.
type outputItem struct {
	Type      string        `json:"type"`
	Status    string        `json:"status"`
	CallID    string        `json:"call_id"`
	Name      string        `json:"name"`
	Arguments wire.RawValue `json:"arguments"`
	Content   wire.RawValue `json:"content"`
	Summary   wire.RawValue `json:"summary"`
	Encrypted string        `json:"encrypted_content"`
	itemMetadata
}

type responsesEvent struct {
	Type     string        `json:"type"`
	Index    *int          `json:"output_index"`
	ItemID   wire.RawValue `json:"item_id"`
	Delta    wire.RawValue `json:"delta"`
	Text     wire.RawValue `json:"text"`
	Args     wire.RawValue `json:"arguments"`
	Item     wire.RawValue `json:"item"`
	Response *response     `json:"response"`
	Error    wire.RawValue `json:"error"`

	// These are unused, and declared so that template matching lets them vary.
	Sequence    wire.RawValue `json:"sequence_number"`
	Obfuscation wire.RawValue `json:"obfuscation"`
}

func (e *responsesEvent) AppendVariables(variables []*wire.RawValue) []*wire.RawValue {
	return append(variables, &e.ItemID, &e.Delta, &e.Sequence, &e.Obfuscation)
}

// A pendingItem is an output item being decoded.
type pendingItem struct {
	*wire.Part
	index  int // negative if the server sent none
	itemID string
	done   bool
}

type responsesDecoder struct {
	sortedCount  int // the length of the prefix of outputs whose indexes increase
	turn         *wire.Turn
	events       wire.EventDecoder[responsesEvent, *responsesEvent]
	outputs      []*pendingItem
	needsItemIDs bool // a reasoning item is sent back with its id, so the items after it need their ids too
	finished     bool
}

func (*responsesCodec) NewDecoder(t *wire.Turn) wire.Decoder { return &responsesDecoder{turn: t} }

func (d *responsesDecoder) DecodeBody(body []byte) error {
	var r response
	if err := wire.DecodeJSON(body, &r); err != nil {
		return err
	}
	if r.Output == nil && r.Status == "" && r.Error.IsEmpty() {
		return wire.NewMalformedError(true, "the reply has no output: %s", body)
	}
	return d.applyResponse(&r, r.Status)
}

func (d *responsesDecoder) DecodeEvent(data []byte) (last bool, err error) {
	e, err := d.events.Decode(data)
	if err != nil {
		return false, err
	}
	if e.Type == "error" || !e.Error.IsEmpty() {
		return false, wire.ParseError(data)
	}
	switch name := strings.TrimPrefix(e.Type, "response."); name {
	case "output_text.delta":
		d.writeDelta(wire.TextPart, e)
	case "refusal.delta":
		d.turn.Finish = wield.FinishRefusal
		d.writeDelta(wire.TextPart, e)
	case "reasoning_summary_text.delta", "reasoning_text.delta":
		d.writeDelta(wire.ReasoningPart, e)
	case "function_call_arguments.delta":
		d.writeDelta(wire.CallPart, e)
	case "output_text.done":
		d.turn.SetFullText(d.findOrAddPart(wire.TextPart, e), e.Text.String())
	case "function_call_arguments.done":
		d.turn.SetFullText(d.findOrAddPart(wire.CallPart, e), e.Args.String())
	case "output_item.added", "output_item.done":
		return false, d.applyItemEvent(e.Item, e.Index, name == "output_item.done")
	case "completed", "incomplete", "failed":
		return true, d.applyResponse(cmp.Or(e.Response, new(response)), name)
	}
	return false, nil
}

func (d *responsesDecoder) EndStream() error {
	if !d.finished {
		return wire.NewCutOffError()
	}
	return nil
}

func (d *responsesDecoder) writeDelta(kind wire.PartKind, e *responsesEvent) {
	d.turn.WriteValue(d.findOrAddPart(kind, e), e.Delta)
}

// findOrAddPart returns the part that e refers to, and adds one if there is none.
func (d *responsesDecoder) findOrAddPart(kind wire.PartKind, e *responsesEvent) *wire.Part {
	var id string
	if e.Index == nil {
		id = e.ItemID.String()
	}
	o := d.findItem(kind, e.Index, id, "")
	if o == nil {
		o = d.addItem(kind, e.Index, id)
	}
	return o.Part
}

// findItem looks an item up by index, since Copilot changes the ids, or else by id, since llama.cpp sends no index.
func (d *responsesDecoder) findItem(kind wire.PartKind, index *int, id, callID string) *pendingItem {
	outputs := d.outputs
	if index != nil && d.sortedCount == len(outputs) { // the usual case, which allows a binary search
		i, _ := slices.BinarySearchFunc(outputs, *index, func(o *pendingItem, index int) int { return cmp.Compare(o.index, index) })
		outputs = outputs[i:min(i+1, len(outputs))]
	}
	for _, o := range slices.Backward(outputs) {
		switch {
		case o.Kind != kind || callID != "" && o.ID != "" && o.ID != callID:
		case index != nil && o.index >= 0:
			if o.index == *index {
				return o
			}
		case id == "" || id == o.itemID || id == o.ID || callID != "" && callID == o.ID:
			return o
		}
	}
	return nil
}

func (d *responsesDecoder) addItem(kind wire.PartKind, index *int, id string) *pendingItem {
	o := &pendingItem{Part: d.turn.AddPart(kind), index: -1, itemID: id}
	if index != nil {
		o.index = *index
	}
	if n := len(d.outputs); d.sortedCount == n && o.index >= 0 && (n == 0 || d.outputs[n-1].index < o.index) {
		d.sortedCount++
	}
	d.outputs = append(d.outputs, o)
	return o
}

func decodeItem(raw wire.RawValue) (*outputItem, wire.PartKind, error) {
	item := new(outputItem)
	err := wire.DecodeJSON(raw.Raw, item)
	switch item.Type {
	case "message":
		return item, wire.TextPart, err
	case "reasoning":
		return item, wire.ReasoningPart, err
	case "function_call":
		return item, wire.CallPart, err
	}
	return item, wire.HiddenPart, nil
}

// applyItemEvent decodes the item of an output_item.added event, or of output_item.done if done is true.
func (d *responsesDecoder) applyItemEvent(raw wire.RawValue, index *int, done bool) error {
	item, kind, err := decodeItem(raw)
	if err != nil {
		return err
	}
	o := d.findItem(kind, index, item.ID, item.CallID)
	if o == nil || !done {
		o = d.addItem(kind, index, item.ID)
	}
	if !done {
		d.applyPhase(o, item)
		o.ID, o.Name = item.CallID, item.Name
		d.turn.CountBytes(len(raw.Raw))
		return nil
	}
	return d.completeItem(o, item, raw)
}

// completeItem copies the content and state of the finished item to o.
func (d *responsesDecoder) completeItem(o *pendingItem, item *outputItem, raw wire.RawValue) (err error) {
	o.done = true
	switch o.Kind {
	case wire.CallPart:
		o.ID, o.Name = cmp.Or(item.CallID, o.ID), cmp.Or(item.Name, o.Name)
		d.turn.SetFullText(o.Part, item.Arguments.String())
		if item.Status == "incomplete" {
			d.turn.Finish = wield.FinishLength
		} else {
			d.turn.ClosePart(o.Part)
		}
		o.State, err = d.encodeMetadataState(item.itemMetadata)
	case wire.TextPart:
		d.applyPhase(o, item)
		d.turn.SetFullText(o.Part, d.joinText(item.Content))
		o.State, err = d.encodeMetadataState(item.itemMetadata)
	case wire.ReasoningPart:
		d.turn.SetFullText(o.Part, d.joinText(item.Summary)+d.joinText(item.Content))
		o.State, err = d.encodeReasoningState(item)
	case wire.HiddenPart:
		if item.Type != "" {
			o.State = wire.EncodeState(stateItem, string(raw.Raw))
		}
	}
	d.turn.CountBytes(len(o.State) + len(o.ID) + len(o.Name))
	return err
}

// applyPhase keeps a message of the commentary phase out of the answer.
func (d *responsesDecoder) applyPhase(o *pendingItem, item *outputItem) {
	if o.Kind == wire.TextPart && item.Phase == "commentary" {
		d.turn.MarkCommentary(o.Part)
	}
}

// joinText concatenates the texts of an array of content parts, and records any refusal.
func (d *responsesDecoder) joinText(content wire.RawValue) string {
	var parts []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	}
	if !content.HasKind('[') || wire.DecodeJSON(content.Raw, &parts) != nil {
		return content.String()
	}
	var text strings.Builder
	for _, p := range parts {
		if p.Refusal != "" {
			d.turn.Finish = wield.FinishRefusal
		}
		text.WriteString(p.Text + p.Refusal)
	}
	return text.String()
}

func (d *responsesDecoder) encodeMetadataState(metadata itemMetadata) (string, error) {
	if !d.needsItemIDs {
		metadata.ID = ""
	}
	if metadata == (itemMetadata{}) {
		return "", nil
	}
	text, err := wire.EncodeJSON(metadata)
	return wire.EncodeState(stateMetadata, text), err
}

// encodeReasoningState returns the state of a reasoning item. The vendor stores nothing,
// so the item can be sent back only if it has encrypted or plain content.
func (d *responsesDecoder) encodeReasoningState(item *outputItem) (string, error) {
	stored := struct {
		Type      string         `json:"type"`
		ID        string         `json:"id,omitzero"`
		Summary   jsontext.Value `json:"summary"`
		Content   jsontext.Value `json:"content,omitempty"`
		Encrypted string         `json:"encrypted_content,omitzero"`
	}{"reasoning", item.ID, item.Summary.Raw, item.Content.Raw, item.Encrypted}
	if stored.Summary == nil {
		stored.Summary = jsontext.Value("[]")
	}
	if item.Encrypted == "" {
		if d.joinText(item.Content) == "" {
			return "", nil
		}
		stored.ID = ""
	}
	d.needsItemIDs = d.needsItemIDs || stored.ID != ""
	text, err := wire.EncodeJSON(stored)
	return wire.EncodeState(stateReasoning, text), err
}

// applyResponse decodes the final response. After a stream its output may be empty, or have items that no event had.
func (d *responsesDecoder) applyResponse(r *response, status string) error {
	t, u := d.turn, &r.Usage
	t.ID, t.Model = r.ID, r.Model
	t.Usage = wield.Usage{
		Input: u.Input.Int(), Output: u.Output.Int(), Reasoning: u.OutputDetails.Reasoning.Int(),
		CacheRead: u.InputDetails.Cached.Int(), CacheWrite: u.InputDetails.CacheWrite.Int(),
	}
	if !r.Error.IsEmpty() {
		return wire.ParseError(r.Error.Raw)
	}
	if status != "completed" && status != "incomplete" && status != "" {
		return wire.NewAbortedError(status)
	}
	var streamed [wire.HiddenPart + 1][]*pendingItem // the nth item of a kind in r.Output is the nth of that kind in the stream
	for _, o := range d.outputs {
		streamed[o.Kind] = append(streamed[o.Kind], o)
	}
	for _, raw := range r.Output {
		item, kind, err := decodeItem(raw)
		if err != nil {
			return err
		}
		if len(streamed[kind]) == 0 {
			streamed[kind] = append(streamed[kind], d.addItem(kind, nil, item.ID))
		}
		o := streamed[kind][0]
		streamed[kind] = streamed[kind][1:]
		if o.done {
			continue
		}
		if err := d.completeItem(o, item, raw); err != nil {
			return err
		}
	}
	if status == "incomplete" || r.Status == "incomplete" {
		t.Finish = wield.FinishLength
		if r.Incomplete.Reason == "content_filter" {
			t.Finish = wield.FinishRefusal
		}
	}
	d.finished = t.Finish != "" || !slices.ContainsFunc(d.outputs, (*pendingItem).IsUnfinished)
	return nil
}

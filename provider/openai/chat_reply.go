package openai

import (
	"cmp"
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// A chunk is one event of a stream, or an entire non-streamed reply.
type chunk struct {
	ID          wire.RawValue `json:"id"`
	Model       string        `json:"model"`
	Object      string        `json:"object"`
	Fingerprint wire.RawValue `json:"system_fingerprint"`
	Choices     []struct {
		Index   int           `json:"index"`
		Delta   *messageDelta `json:"delta"`
		Message *messageDelta `json:"message"`
		Finish  string        `json:"finish_reason"`
		Native  string        `json:"native_finish_reason"`
		Usage   *chatUsage    `json:"usage"` // Moonshot
		Error   wire.RawValue `json:"error"`
	} `json:"choices"`
	Usage *chatUsage `json:"usage"`
	Groq  struct {
		Usage *chatUsage `json:"usage"`
	} `json:"x_groq"`
	Error wire.RawValue `json:"error"`

	// These are unused, and declared so that template matching lets them vary.
	Created     wire.RawValue `json:"created"`
	Obfuscation wire.RawValue `json:"obfuscation"`
	Padding     wire.RawValue `json:"p"`
}

type messageDelta struct {
	Content          wire.RawValue     `json:"content"`
	Refusal          wire.RawValue     `json:"refusal"`
	ReasoningContent wire.RawValue     `json:"reasoning_content"`
	Reasoning        wire.RawValue     `json:"reasoning"`
	Details          []reasoningDetail `json:"reasoning_details"`
	Calls            []callDelta       `json:"tool_calls"`
}

type chatUsage struct {
	Prompt     wire.RawValue `json:"prompt_tokens"`
	Completion wire.RawValue `json:"completion_tokens"`
	Total      wire.RawValue `json:"total_tokens"`
	Input      tokenDetails  `json:"prompt_tokens_details"`
	Output     tokenDetails  `json:"completion_tokens_details"`
	CacheHit   wire.RawValue `json:"prompt_cache_hit_tokens"` // DeepSeek
	Cached     wire.RawValue `json:"cached_tokens"`           // Moonshot
	Reasoning  wire.RawValue `json:"reasoning_tokens"`
}

func (c *chunk) AppendVariables(variables []*wire.RawValue) []*wire.RawValue {
	variables = append(variables, &c.ID, &c.Created, &c.Obfuscation, &c.Padding)
	if u := c.Usage; u != nil {
		variables = append(variables, &u.Completion, &u.Total)
	}
	if len(c.Choices) == 0 || c.Choices[0].Delta == nil {
		return variables
	}
	d := c.Choices[0].Delta
	variables = append(variables, &d.Content, &d.Refusal, &d.ReasoningContent, &d.Reasoning)
	for i := range d.Details {
		variables = append(variables, &d.Details[i].Text, &d.Details[i].Summary)
	}
	for i := range d.Calls {
		variables = append(variables, &d.Calls[i].Function.Arguments)
	}
	return variables
}

type chatDecoder struct {
	latestCalls                map[callKey]*pendingCall
	turn                       *wire.Turn
	events                     wire.EventDecoder[chunk, *chunk]
	text, reasoning            *wire.Part
	calls                      []*pendingCall
	details                    []*assembledDetail
	sawChoice, sawFinishReason bool
	isOllama                   bool
}

func (*chatCodec) NewDecoder(t *wire.Turn) wire.Decoder { return &chatDecoder{turn: t} }

func (d *chatDecoder) DecodeBody(body []byte) error {
	var c chunk
	if err := wire.DecodeJSON(body, &c); err != nil {
		return err
	}
	if err := d.applyChunk(&c, body, true); err != nil {
		return err
	}
	if !d.sawChoice {
		return wire.NewMalformedError(true, "the reply has no choices: %s", body)
	}
	d.sawFinishReason = true
	return d.EndStream()
}

func (d *chatDecoder) DecodeEvent(data []byte) (last bool, err error) {
	c, err := d.events.Decode(data)
	if err != nil {
		return false, err
	}
	return false, d.applyChunk(c, data, false)
}

func (d *chatDecoder) applyChunk(c *chunk, data []byte, isComplete bool) error {
	if !c.Error.IsEmpty() || c.Object == "error" {
		return wire.ParseError(data)
	}
	t := d.turn
	if t.ID == "" {
		t.ID = c.ID.String()
	}
	t.Model = cmp.Or(t.Model, c.Model)
	d.isOllama = d.isOllama || string(c.Fingerprint.Raw) == `"fp_ollama"`
	d.applyUsage(cmp.Or(c.Usage, c.Groq.Usage))
	for i := range c.Choices {
		choice := &c.Choices[i]
		if choice.Index != 0 && len(c.Choices) > 1 {
			continue
		}
		if !choice.Error.IsEmpty() {
			return wire.ParseError(choice.Error.Raw)
		}
		d.applyUsage(choice.Usage)
		var err error
		if choice.Delta != nil && (!isComplete || choice.Message == nil) { // some servers send both
			err = d.applyDelta(choice.Delta, false)
		} else if choice.Message != nil && !d.sawChoice {
			err = d.applyDelta(choice.Message, true)
		}
		if err == nil && choice.Finish != "" {
			err = d.applyFinishReason(choice.Finish, choice.Native)
		}
		return err
	}
	return nil
}

func (d *chatDecoder) applyUsage(u *chatUsage) {
	if u == nil {
		return
	}
	input := u.Prompt.Int()
	d.turn.Usage = wield.Usage{
		Input:      input,
		Output:     max(u.Completion.Int(), u.Total.Int()-input), // xAI and Gemini count reasoning only in the total
		CacheRead:  cmp.Or(u.Input.Cached.Int(), u.CacheHit.Int(), u.Cached.Int()),
		CacheWrite: u.Input.CacheWrite.Int(),
		Reasoning:  cmp.Or(u.Output.Reasoning.Int(), u.Reasoning.Int()),
	}
}

// limitReasons are the finish reasons that mean a token limit was reached. Gateways pass on the upstream vendor's.
var limitReasons = []string{"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}

func (d *chatDecoder) applyFinishReason(reason, native string) error {
	d.sawFinishReason = true
	if slices.Contains(limitReasons, strings.ToLower(native)) { // OpenRouter reports tool_calls even for a truncated call
		reason = native
	}
	reason = strings.ToLower(reason)
	if slices.Contains(limitReasons, reason) {
		d.turn.Finish = wield.FinishLength
	}
	switch reason {
	case "content_filter", "sensitive", "safety", "refusal":
		d.turn.Finish = wield.FinishRefusal
	case "error", "insufficient_system_resource", "network_error", "abort":
		return wire.NewAbortedError(cmp.Or(native, reason))
	}
	return nil
}

func (d *chatDecoder) applyDelta(m *messageDelta, isComplete bool) error {
	d.sawChoice = true
	if !m.ReasoningContent.IsEmpty() {
		d.appendReasoning(m.ReasoningContent, "reasoning_content")
	} else if m.Reasoning.HasKind('"') {
		d.appendReasoning(m.Reasoning, "reasoning")
	}
	for i := range m.Details {
		d.applyDetail(&m.Details[i], isComplete)
	}
	if err := d.applyContent(m.Content); err != nil {
		return err
	}
	if !m.Refusal.IsEmpty() {
		d.turn.Finish = wield.FinishRefusal
		d.appendText(m.Refusal)
	}
	for i := range m.Calls {
		d.applyCallDelta(&m.Calls[i], isComplete)
	}
	return nil
}

// applyContent decodes a string, or Mistral's array of text and thinking blocks.
func (d *chatDecoder) applyContent(content wire.RawValue) error {
	if !content.HasKind('[') {
		d.appendText(content)
		return nil
	}
	var blocks []struct {
		Text     wire.RawValue `json:"text"`
		Thinking []struct {
			Text wire.RawValue `json:"text"`
		} `json:"thinking"`
	}
	if err := wire.DecodeJSON(content.Raw, &blocks); err != nil {
		return err
	}
	for _, b := range blocks {
		for _, thought := range b.Thinking {
			d.appendReasoning(thought.Text, "")
		}
		d.appendText(b.Text)
	}
	return nil
}

func (d *chatDecoder) appendText(text wire.RawValue) {
	if text.IsEmpty() {
		return
	}
	if d.text == nil {
		d.text = d.turn.AddPart(wire.TextPart)
	}
	d.turn.WriteValue(d.text, text)
}

// appendReasoning appends text to the reasoning. If field is not empty, the reasoning is sent back under that name.
func (d *chatDecoder) appendReasoning(text wire.RawValue, field string) {
	if text.IsEmpty() {
		return
	}
	if d.reasoning == nil {
		d.reasoning = d.turn.AddPart(wire.ReasoningPart)
		if field != "" {
			d.reasoning.State = wire.EncodeState(stateField, field)
		}
	}
	d.turn.WriteValue(d.reasoning, text)
}

func (d *chatDecoder) EndStream() error {
	allComplete := d.finalizeCalls()
	// A gateway that loses its upstream may still send [DONE], so [DONE] alone does not prove that a call is complete.
	if !d.sawFinishReason && (!d.turn.HasDoneMarker || !allComplete || d.text == nil && len(d.calls) == 0) {
		return wire.NewCutOffError()
	}
	if d.isOllama || d.turn.Job.Config.TruncatesPrompt {
		if err := d.turn.CheckPromptTruncation(); err != nil {
			return err
		}
	}
	return d.finalizeDetails()
}

// A reasoningDetail is an item of OpenRouter's reasoning_details, or a chunk of one.
type reasoningDetail struct {
	Type      string         `json:"type"`
	Index     int            `json:"index"`
	Text      wire.RawValue  `json:"text"`
	Summary   wire.RawValue  `json:"summary"`
	Signature string         `json:"signature"`
	Rest      jsontext.Value `json:",embed"`
}

// An assembledDetail is a complete item of reasoning_details, in the form in which it is sent back.
type assembledDetail struct {
	Type      string         `json:"type"`
	Index     int            `json:"index"`
	Text      *string        `json:"text,omitzero"`
	Summary   *string        `json:"summary,omitzero"`
	Signature string         `json:"signature,omitzero"`
	Rest      jsontext.Value `json:",embed"`

	part *wire.Part // accumulates the text or summary
}

func (d *chatDecoder) applyDetail(detail *reasoningDetail, isComplete bool) {
	var assembled *assembledDetail
	if n := len(d.details); n > 0 {
		assembled = d.details[n-1]
	}
	isStreamable := detail.Type == "reasoning.text" || detail.Type == "reasoning.summary"
	if isComplete || !isStreamable || assembled == nil || assembled.Type != detail.Type || assembled.Index != detail.Index || assembled.Signature != "" && !detail.Text.IsEmpty() {
		assembled = &assembledDetail{Type: detail.Type, Index: detail.Index, Rest: detail.Rest.Clone(), part: d.turn.AddPart(wire.HiddenPart)}
		d.details = append(d.details, assembled)
		d.turn.CountBytes(len(detail.Type) + len(detail.Rest))
	}
	if detail.Text.Raw != nil && assembled.Text == nil {
		assembled.Text = new("")
	}
	if detail.Summary.Raw != nil && assembled.Summary == nil {
		assembled.Summary = new("")
	}
	d.turn.WriteValue(assembled.part, detail.Text)
	d.turn.WriteValue(assembled.part, detail.Summary)
	d.turn.CountBytes(len(detail.Signature))
	assembled.Signature = cmp.Or(detail.Signature, assembled.Signature)
}

func (d *chatDecoder) finalizeDetails() error {
	if len(d.details) == 0 {
		return nil
	}
	for _, detail := range d.details {
		if text := cmp.Or(detail.Text, detail.Summary); text != nil {
			*text = detail.part.Text()
		}
	}
	text, err := wire.EncodeJSON(d.details)
	d.details[0].part.State = wire.EncodeState(stateDetails, text)
	return err
}

package openai

import (
	"encoding/json/jsontext"
	"regexp"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// The kinds of reasoning state that must be sent back to Responses.
const (
	stateReasoning = "responses.reasoning" // an entire reasoning item
	stateItem      = "responses.item"      // an entire item of a hosted tool
	stateMetadata  = "responses.labels"    // the itemMetadata of the next message or call
)

// Limits from OpenAI's API specification.
const (
	maxCallIDLength = 64
	minOutputTokens = 16
)

type responsesCodec struct{ baseCodec }

// A function declares a tool, or names the chosen one.
type function struct {
	Type string `json:"type"`
	wire.Function
	Strict *bool `json:"strict,omitzero"` // overrides Function.Strict, so that false is sent too
}

// Responses returns the codec of the Responses API.
func Responses(cfg *wire.Config) wire.Codec {
	c := &responsesCodec{newBaseCodec(cfg, "responses", func(f wire.Function) any {
		// If strict is omitted, the server makes every optional parameter required.
		return function{"function", f, &f.Strict}
	})}
	c.EncodeMessage, c.EncodeReveal = c.encodeMessage, c.encodeReveal
	return c
}

func (*responsesCodec) Path(bool) (path, query string) { return "/responses", "" }

// deferredToolModels matches the models that can load tools in the middle of a conversation.
var deferredToolModels = regexp.MustCompile(`^gpt-(5\.[4-9]|[6-9])`)

func (c *responsesCodec) UnsupportedSettings() wire.Setting {
	if deferredToolModels.MatchString(c.cfg.Model) && !strings.Contains(c.cfg.Model, "nano") {
		return c.unsupportedByModel()
	}
	return c.unsupportedByModel() | wire.DeferredTools
}

func (c *responsesCodec) EncodeTools(j *wire.Job) error {
	declarer := c.selectDeclarer(j)
	return j.AppendToolArray(func(t *wield.Tool) (*wire.Declaration, error) {
		d, err := declarer.Declare(t)
		if err == nil && j.IsDeferred(t) {
			d = new(*d)
			d.JSON = "" // the history declares it
		}
		return d, err
	})
}

// encodeReveal encodes results, followed by an additional_tools item that declares tools.
func (c *responsesCodec) encodeReveal(j *wire.Job, results []wield.Part, tools []*wield.Tool) (*wire.Fragment, error) {
	f, err := c.encodeMessage(wield.RoleTool, results)
	if err != nil {
		return nil, err
	}
	var items strings.Builder
	for _, t := range tools {
		d, err := c.selectDeclarer(j).Declare(t)
		if err != nil {
			return nil, err
		}
		items.WriteString(d.JSON)
	}
	f.Extra = &wire.Fragment{Role: wield.RoleUser, JSON: `,{"type":"additional_tools","role":"developer","tools":[` + items.String()[1:] + "]}"}
	return f, nil
}

type responsesHead struct {
	Model           string   `json:"model"`
	Stream          bool     `json:"stream,omitzero"`
	Store           bool     `json:"store"`
	Include         []string `json:"include,omitzero"`
	Temperature     *float64 `json:"temperature,omitzero"`
	TopP            *float64 `json:"top_p,omitzero"`
	MaxOutputTokens int      `json:"max_output_tokens,omitzero"`
	ToolChoice      any      `json:"tool_choice,omitzero"`
	Reasoning       struct {
		Effort  string `json:"effort"`
		Summary string `json:"summary,omitzero"`
	} `json:"reasoning,omitzero"`
	Text struct {
		Format *outputFormat `json:"format"`
	} `json:"text,omitzero"`
}

var includeEncrypted = []string{"reasoning.encrypted_content"}

func (c *responsesCodec) BuildHead(j *wire.Job) (any, error) {
	head := &responsesHead{Model: c.cfg.Model, Stream: j.Stream, Temperature: j.Temperature, TopP: j.TopP}
	if c.cfg.MaxTokens > 0 {
		head.MaxOutputTokens = max(c.cfg.MaxTokens, minOutputTokens)
	}
	if j.UseSetting(wire.EncryptedReasoning) {
		head.Include = includeEncrypted
	}
	head.Reasoning.Effort = j.Effort
	if j.Effort != "" && j.Effort != "none" && j.UseSetting(wire.ReasoningSummary) {
		head.Reasoning.Summary = "auto"
	}
	head.Text.Format = selectOutputFormat(j, "json_schema")
	err := j.ResolveToolChoice()
	head.ToolChoice = encodeChoiceMode(j.Choice)
	if name := j.Choice.Tool(); name != "" {
		head.ToolChoice = function{Type: "function", Name: wire.EncodeName(name)}
	}
	return head, err
}

func (*responsesCodec) AppendHistory(j *wire.Job, history []*wire.Fragment) {
	if first := history[0]; first.Role == wield.RoleSystem {
		j.Body.AppendItems(`,"instructions":`)
		j.Body.Append(first.JSON[len(systemFragmentPrefix) : len(first.JSON)-1])
		history = history[1:]
	}
	j.Body.AppendArray(`,"input":[`, history)
}

// systemFragmentPrefix precedes the text in the fragment of a system message.
const systemFragmentPrefix = `,{"role":"system","content":`

// An inputItem is an item of a request's input.
type inputItem struct {
	Type      string     `json:"type,omitzero"`
	Role      wield.Role `json:"role,omitzero"`
	Content   any        `json:"content,omitzero"`
	CallID    string     `json:"call_id,omitzero"`
	Name      string     `json:"name,omitzero"`
	Arguments string     `json:"arguments,omitzero"`
	Output    any        `json:"output,omitzero"`
	Status    string     `json:"status,omitzero"`
	itemMetadata
}

// itemMetadata holds the members of an output item that must be sent back with it.
type itemMetadata struct {
	ID        string `json:"id,omitzero"`
	Phase     string `json:"phase,omitzero"`
	Namespace string `json:"namespace,omitzero"`
}

type inputBlock struct {
	Type        string     `json:"type"`
	Text        string     `json:"text,omitzero"`
	ImageURL    string     `json:"image_url,omitzero"`
	Detail      string     `json:"detail,omitzero"`
	Filename    string     `json:"filename,omitzero"`
	FileData    string     `json:"file_data,omitzero"`
	FileURL     string     `json:"file_url,omitzero"`
	Annotations []struct{} `json:"annotations,omitzero"`
}

var inputBlocks = wire.BlockEncoder[inputBlock]{
	Text: func(s string) inputBlock { return inputBlock{Type: "input_text", Text: s} },
	File: func(f wire.File) (inputBlock, bool) {
		switch {
		case f.IsImage():
			return inputBlock{Type: "input_image", ImageURL: f.URLOrData(), Detail: "auto"}, true
		case f.IsPDF() && f.URL != "":
			return inputBlock{Type: "input_file", FileURL: f.URL}, true
		case f.IsPDF():
			return inputBlock{Type: "input_file", Filename: f.PDFName(), FileData: f.URLOrData()}, true
		}
		return inputBlock{}, false
	},
}

func (c *responsesCodec) encodeMessage(role wield.Role, parts []wield.Part) (*wire.Fragment, error) {
	var items []any
	switch role {
	case wield.RoleSystem:
		items = append(items, inputItem{Role: role, Content: wield.NewMessage(role, parts...).Text()})
	case wield.RoleUser:
		content, err := inputBlocks.EncodeContent(parts)
		if err != nil {
			return nil, err
		}
		items = append(items, inputItem{Role: role, Content: content})
	case wield.RoleTool:
		for _, p := range parts {
			r := p.(wield.ToolResult)
			items = append(items, inputItem{Type: "function_call_output", CallID: wire.EncodeCallID(r.ID, maxCallIDLength), Output: inputBlocks.EncodeResult(r)})
		}
	default:
		items = c.buildAssistantItems(parts)
	}
	return wire.NewFragment(items)
}

func (c *responsesCodec) buildAssistantItems(parts []wield.Part) []any {
	var items []any
	var nextMetadata itemMetadata
	keepCount := 0 // excludes trailing reasoning items, which the API rejects
	for _, p := range parts {
		switch p := p.(type) {
		case wield.Reasoning:
			switch kind, data := wire.DecodeState(p, c.cfg.Vendor); kind {
			case stateReasoning:
				items = append(items, jsontext.Value(data))
			case stateItem:
				items = append(items, jsontext.Value(data))
				keepCount = len(items)
			case stateMetadata:
				_ = wire.DecodeJSON([]byte(data), &nextMetadata) // the API also accepts an item without metadata
			}
			continue
		case wield.ToolCall:
			items = append(items, inputItem{
				Type: "function_call", CallID: wire.EncodeCallID(p.ID, maxCallIDLength), Name: wire.EncodeName(p.Name), Arguments: string(wire.RepairArgs(p)), itemMetadata: nextMetadata,
			})
			keepCount = len(items)
		case wield.Text:
			if p != "" {
				items = append(items, newAssistantItem(string(p), nextMetadata))
				keepCount = len(items)
			}
		}
		nextMetadata = itemMetadata{}
	}
	return items[:keepCount]
}

// newAssistantItem returns an assistant message. One with an id must have the full form of an output item.
func newAssistantItem(text string, metadata itemMetadata) inputItem {
	m := inputItem{Type: "message", Role: wield.RoleAssistant, Content: text, itemMetadata: metadata}
	if metadata.ID != "" {
		m.Status, m.Content = "completed", []inputBlock{{Type: "output_text", Text: text, Annotations: []struct{}{}}}
	}
	return m
}

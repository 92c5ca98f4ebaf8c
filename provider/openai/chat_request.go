package openai

import (
	"encoding/json/jsontext"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// The kinds of reasoning state that must be sent back to a Chat server.
const (
	stateField   = "chat.field"   // the name of the field in which the reasoning text was received
	stateDetails = "chat.details" // OpenRouter's reasoning_details
	stateExtra   = "chat.extra"   // the extra_content of the next call, where Gemini puts its signature
)

type chatCodec struct {
	baseCodec
	blocks wire.BlockEncoder[chatBlock]
}

// Chat returns the codec of Chat Completions.
func Chat(cfg *wire.Config) wire.Codec {
	c := &chatCodec{baseCodec: newBaseCodec(cfg, "chat", wire.NewChatTool)}
	c.blocks = wire.BlockEncoder[chatBlock]{Text: func(s string) chatBlock { return chatBlock{Type: "text", Text: s} }, File: c.encodeFile}
	c.EncodeMessage = c.encodeMessage
	return c
}

func (*chatCodec) Path(bool) (path, query string) { return "/chat/completions", "" }

func (c *chatCodec) UnsupportedSettings() wire.Setting {
	return c.unsupportedByModel() | wire.DeferredTools
}

func (c *chatCodec) EncodeTools(j *wire.Job) error {
	return j.AppendToolArray(c.selectDeclarer(j).Declare)
}

type chatHead struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream,omitzero"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	Temperature         *float64 `json:"temperature,omitzero"`
	TopP                *float64 `json:"top_p,omitzero"`
	MaxTokens           int      `json:"max_tokens,omitzero"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitzero"`
	ReasoningEffort     string   `json:"reasoning_effort,omitzero"`
	ToolChoice          any      `json:"tool_choice,omitzero"`
	ResponseFormat      struct {
		Type   string        `json:"type"`
		Schema *outputFormat `json:"json_schema"`
	} `json:"response_format,omitzero"`
	CacheControl struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
}

func (c *chatCodec) BuildHead(j *wire.Job) (any, error) {
	cfg := c.cfg
	head := &chatHead{Model: cfg.Model, Stream: j.Stream, Temperature: j.Temperature, TopP: j.TopP, MaxTokens: cfg.MaxTokens}
	head.StreamOptions.IncludeUsage = j.Stream && j.UseSetting(wire.StreamUsage)
	if cfg.UsesMaxCompletionTokens {
		head.MaxTokens, head.MaxCompletionTokens = 0, cfg.MaxTokens
	}
	if cfg.CacheModelPrefix != "" && strings.HasPrefix(cfg.Model, cfg.CacheModelPrefix) && j.UseSetting(wire.Cache) {
		head.CacheControl.Type = "ephemeral"
	}
	if cfg.Thinking == nil {
		head.ReasoningEffort = j.Effort
	}
	if format := selectOutputFormat(j, ""); format != nil {
		head.ResponseFormat.Type, head.ResponseFormat.Schema = "json_schema", format
	}
	if cfg.NoNamedTool || cfg.NoToolChoice {
		j.KeepChosenTool()
	}
	err := j.ResolveToolChoice()
	head.ToolChoice = c.encodeToolChoice(j)
	return head, err
}

func (*chatCodec) AppendHistory(j *wire.Job, history []*wire.Fragment) {
	j.Body.AppendArray(`,"messages":[`, history)
}

func (c *chatCodec) encodeToolChoice(j *wire.Job) any {
	switch name := j.Choice.Tool(); {
	case c.cfg.NoToolChoice:
		if j.Choice == wield.ChooseNone {
			j.Tools = nil
		}
		return nil
	case name != "" && c.cfg.NoNamedTool:
		return encodeChoiceMode(wield.ChooseRequired)
	case name != "":
		return wire.NewChatTool(wire.Function{Name: wire.EncodeName(name)})
	case j.Choice == wield.ChooseRequired && c.cfg.RequiredIsAny:
		return "any"
	}
	return encodeChoiceMode(j.Choice)
}

type chatMessage struct {
	Role             wield.Role     `json:"role"`
	ToolCallID       string         `json:"tool_call_id,omitzero"`
	Content          any            `json:"content,omitzero"`
	ReasoningContent *string        `json:"reasoning_content,omitzero"`
	Reasoning        string         `json:"reasoning,omitzero"`
	ReasoningDetails jsontext.Value `json:"reasoning_details,omitzero"`
	ToolCalls        []chatCall     `json:"tool_calls,omitzero"`
}

type chatCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
	Extra jsontext.Value `json:"extra_content,omitzero"`
}

type chatBlock struct {
	Type  string `json:"type"`
	Text  string `json:"text,omitzero"`
	Image struct {
		URL string `json:"url"`
	} `json:"image_url,omitzero"`
	File struct {
		Name string `json:"filename"`
		Data string `json:"file_data"`
	} `json:"file,omitzero"`
}

func (c *chatCodec) encodeFile(f wire.File) (b chatBlock, ok bool) {
	switch {
	case f.IsImage() && !c.cfg.NoImages && (f.URL == "" || !c.cfg.NoImageURLs):
		b.Type, b.Image.URL = "image_url", f.URLOrData()
	case f.IsPDF() && c.cfg.AcceptsPDFs && f.URL == "":
		b.Type, b.File.Name, b.File.Data = "file", f.PDFName(), f.URLOrData()
	}
	return b, b.Type != ""
}

func (c *chatCodec) encodeMessage(role wield.Role, parts []wield.Part) (*wire.Fragment, error) {
	switch role {
	case wield.RoleTool:
		return c.encodeResults(parts)
	case wield.RoleAssistant:
		if m := c.buildAssistantMessage(parts); m.Content != nil || m.ToolCalls != nil {
			return wire.NewFragment([]chatMessage{m})
		}
		return new(wire.Fragment), nil
	}
	content, err := c.blocks.EncodeContent(parts)
	if err != nil {
		return nil, err
	}
	return wire.NewFragment([]chatMessage{{Role: role, Content: content}})
}

// encodeResults encodes one message per result. Tool messages hold only text, so files follow in a user message.
func (c *chatCodec) encodeResults(parts []wield.Part) (*wire.Fragment, error) {
	var messages []chatMessage
	var files []chatBlock
	for _, p := range parts {
		r := p.(wield.ToolResult)
		text, captioned := r.Text, false
		for _, block := range c.blocks.EncodeFiles(r) {
			if block.Type == "text" {
				text = strings.TrimPrefix(text+"\n\n"+block.Text, "\n\n")
				continue
			}
			if !captioned {
				files, captioned = append(files, c.blocks.EncodeCaption(r)), true
			}
			files = append(files, block)
		}
		messages = append(messages, chatMessage{Role: wield.RoleTool, ToolCallID: c.encodeCallID(r.ID), Content: text})
	}
	if files == nil {
		return wire.NewFragment(messages)
	}
	return wire.NewFragment(messages, chatMessage{Role: wield.RoleUser, Content: files})
}

func (c *chatCodec) buildAssistantMessage(parts []wield.Part) chatMessage {
	m := chatMessage{Role: wield.RoleAssistant}
	if c.cfg.Echo == wire.EchoAlways {
		m.ReasoningContent = new("")
	}
	var text strings.Builder
	var extra jsontext.Value
	for _, p := range parts {
		switch p := p.(type) {
		case wield.Text:
			text.WriteString(string(p))
		case wield.ToolCall:
			call := chatCall{ID: c.encodeCallID(p.ID), Type: "function", Extra: extra}
			call.Function.Name, call.Function.Arguments = wire.EncodeName(p.Name), string(wire.RepairArgs(p))
			m.ToolCalls, extra = append(m.ToolCalls, call), nil
		case wield.Reasoning:
			switch kind, data := wire.DecodeState(p, c.cfg.Vendor); {
			case kind == stateExtra:
				extra = jsontext.Value(data)
			case kind == stateDetails:
				m.ReasoningDetails = jsontext.Value(data)
			case kind != stateField || c.cfg.Echo == wire.EchoNever:
			case data == "reasoning":
				m.Reasoning = p.Text
			default:
				m.ReasoningContent = &p.Text
			}
		}
	}
	if text.Len() > 0 {
		m.Content = text.String()
	}
	return m
}

// encodeCallID keeps id unchanged where possible, since Kimi parses its own ids and OpenRouter's reasoning refers to them.
func (c *chatCodec) encodeCallID(id string) string {
	const shortLength = 9
	switch {
	case c.cfg.ShortIDs && (len(id) != shortLength || !wire.IsIdentifier(id, shortLength) || strings.ContainsAny(id, "_-")):
		return wire.HashToAlphanumeric(id, shortLength)
	case id == "" || c.cfg.MaxCallIDLength > 0 && len(id) > c.cfg.MaxCallIDLength:
		return wire.EncodeCallID(id, c.cfg.MaxCallIDLength)
	}
	return id
}

// Package ollama implements Ollama's native wire, /api/chat. Unlike Ollama's Chat Completions
// endpoint, it can set the context window and reject a prompt that exceeds it.
package ollama

import (
	"encoding/json/jsontext"
	"maps"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
	"github.com/wield/wield/provider/internal/wire"
)

// stateThinking is the state kind of reasoning that is sent back in a message's "thinking".
const stateThinking = "ollama.thinking"

type codec struct {
	wire.Encoder
	cfg   *wire.Config
	tools wire.Declarer
}

func newCodec(cfg *wire.Config) wire.Codec {
	c := &codec{cfg: cfg, tools: wire.NewDeclarer("ollama", dialect.SingleType, wire.NewChatTool)}
	c.Encoder = wire.Encoder{Key: wire.NewMemoKey([2]string{"ollama", cfg.Vendor}), EncodeMessage: c.encodeMessage}
	return c
}

func (*codec) Path(bool) (path, query string) { return "/api/chat", "" }

func (*codec) UnsupportedSettings() wire.Setting {
	return wire.DeferredTools | wire.ForcedChoice | wire.Strict
}

func (c *codec) EncodeTools(j *wire.Job) error { return j.AppendToolArray(c.tools.Declare) }

type requestHead struct {
	Model    string         `json:"model"`
	Stream   bool           `json:"stream"`
	Truncate bool           `json:"truncate"` // false: a prompt that does not fit is an error
	Shift    bool           `json:"shift"`    // false: a reply ends when the window is full
	Think    any            `json:"think,omitzero"`
	Format   jsontext.Value `json:"format,omitzero"`
	Options  struct {
		Temperature   *float64 `json:"temperature,omitzero"`
		TopP          *float64 `json:"top_p,omitzero"`
		MaxTokens     int      `json:"num_predict,omitzero"`
		RepeatPenalty float64  `json:"repeat_penalty,omitzero"`
	} `json:"options"`
}

func (c *codec) BuildHead(j *wire.Job) (any, error) {
	head := &requestHead{Model: c.cfg.Model, Stream: j.Stream}
	head.Options.Temperature, head.Options.TopP, head.Options.MaxTokens = j.Temperature, j.TopP, c.cfg.MaxTokens
	if j.Effort == "none" {
		head.Think = false
	} else if j.Effort != "" {
		head.Think = wire.GetCommonEffort(j.Effort)
	}
	if output := j.UseNativeOutput(dialect.OpenAIStrict, true); output != nil {
		head.Format = output.Schema
	} else {
		head.Format = j.GetOutputSchema()
	}
	if head.Format != nil {
		head.Options.RepeatPenalty = 1 // the default of 1.1 penalizes JSON's punctuation, and values copied from results
	}
	j.KeepChosenTool()
	err := j.ResolveToolChoice()
	if j.Choice == wield.ChooseNone {
		j.Tools = nil
	}
	return head, err
}

func (*codec) AppendHistory(j *wire.Job, history []*wire.Fragment) {
	j.Body.AppendArray(`,"messages":[`, history)
}

// nestOptions returns a copy of a request's extra fields, in which the sampling
// settings of Chat Completions are members of "options", where /api/chat reads them.
// If contextLength is positive, it is the window unless fields set one.
func nestOptions(fields map[string]any, contextLength int) map[string]any {
	nested, options := map[string]any{}, map[string]any{}
	if contextLength > 0 {
		options["num_ctx"] = contextLength
	}
	for name, value := range fields {
		switch name {
		case "seed", "stop", "temperature", "top_p", "frequency_penalty", "presence_penalty":
			options[name] = value
		default:
			nested[name] = value
		}
	}
	userOptions, _ := fields["options"].(map[string]any)
	maps.Copy(options, userOptions)
	if len(options) > 0 {
		nested["options"] = options
	}
	return nested
}

type message struct {
	Role       wield.Role `json:"role"`
	Content    string     `json:"content"`
	Thinking   string     `json:"thinking,omitzero"`
	Images     []string   `json:"images,omitzero"`
	ToolCalls  []toolCall `json:"tool_calls,omitzero"`
	ToolName   string     `json:"tool_name,omitzero"`
	ToolCallID string     `json:"tool_call_id,omitzero"`
}

type toolCall struct {
	ID       string `json:"id,omitzero"`
	Function struct {
		Name      string         `json:"name"`
		Arguments jsontext.Value `json:"arguments"`
	} `json:"function"`
}

// A block is either text or a base64 image.
type block struct{ text, image string }

var blocks = wire.BlockEncoder[block]{
	Text: func(text string) block { return block{text: text} },
	File: func(f wire.File) (block, bool) { return block{image: f.Base64()}, f.IsImage() && f.URL == "" },
}

func (m *message) addBlocks(content []block) {
	for _, b := range content {
		if b.image != "" {
			m.Images = append(m.Images, b.image)
		} else {
			m.Content = strings.TrimPrefix(m.Content+"\n\n"+b.text, "\n\n")
		}
	}
}

func (c *codec) encodeMessage(role wield.Role, parts []wield.Part) (*wire.Fragment, error) {
	var messages []message
	switch role {
	case wield.RoleTool:
		for _, part := range parts {
			result := part.(wield.ToolResult)
			m := message{Role: role, Content: result.Text, ToolName: wire.EncodeName(result.Name), ToolCallID: result.ID}
			m.addBlocks(blocks.EncodeFiles(result))
			messages = append(messages, m)
		}
	case wield.RoleAssistant:
		if m := c.buildAssistantMessage(parts); m.Content != "" || m.ToolCalls != nil {
			messages = append(messages, m)
		}
	default:
		content, err := blocks.EncodeParts(parts)
		if err != nil {
			return nil, err
		}
		m := message{Role: role}
		m.addBlocks(content)
		messages = append(messages, m)
	}
	return wire.NewFragment(messages)
}

func (c *codec) buildAssistantMessage(parts []wield.Part) message {
	m := message{Role: wield.RoleAssistant}
	for _, part := range parts {
		switch part := part.(type) {
		case wield.Text:
			m.Content += string(part)
		case wield.Reasoning:
			if kind, _ := wire.DecodeState(part, c.cfg.Vendor); kind == stateThinking {
				m.Thinking = part.Text
			}
		case wield.ToolCall:
			call := toolCall{ID: part.ID}
			call.Function.Name, call.Function.Arguments = wire.EncodeName(part.Name), wire.RepairArgs(part)
			m.ToolCalls = append(m.ToolCalls, call)
		}
	}
	return m
}

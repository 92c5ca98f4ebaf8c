package anthropic

import (
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// The kinds of reasoning state that must be sent back to Anthropic.
const (
	stateThinking = "anthropic.thinking" // the digest of its prefix in hex, a colon, and the block
	stateBlock    = "anthropic.block"    // a block of a tool that the server runs
)

const maxCallIDLength = 128

type block struct {
	Type      string         `json:"type"`
	Text      string         `json:"text,omitzero"`
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Input     jsontext.Value `json:"input,omitzero"`
	ToolUseID string         `json:"tool_use_id,omitzero"`
	ToolName  string         `json:"tool_name,omitzero"`
	Content   any            `json:"content,omitzero"`
	IsError   bool           `json:"is_error,omitzero"`
	Source    *source        `json:"source,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitzero"`
	Data      string `json:"data,omitzero"`
	URL       string `json:"url,omitzero"`
}

var blocks = wire.BlockEncoder[block]{
	Text: func(s string) block { return block{Type: "text", Text: s} },
	File: func(f wire.File) (block, bool) {
		if !f.IsImage() && !f.IsPDF() {
			return block{}, false
		}
		b := block{Type: "image", Source: &source{Type: "url", URL: f.URL}}
		if f.IsPDF() {
			b.Type = "document"
		}
		if f.URL == "" {
			b.Source = &source{Type: "base64", MediaType: f.MediaType, Data: f.Base64()}
		}
		return b, true
	},
}

func (c *codec) encodeMessage(role wield.Role, parts []wield.Part) (*wire.Fragment, error) {
	switch role {
	case wield.RoleAssistant:
		return c.encodeAssistantMessage(parts)
	case wield.RoleTool:
		results := make([]block, len(parts))
		for i, p := range parts {
			results[i] = newResultBlock(p.(wield.ToolResult))
		}
		return newFragment(role, results)
	}
	content, err := blocks.EncodeParts(parts)
	if err != nil {
		return nil, err
	}
	return newFragment(role, content)
}

func newResultBlock(r wield.ToolResult) block {
	if r.IsError() && wire.IsBlank(r.Text) { // the API rejects an error result without content
		r.Text = "The call failed."
	}
	return block{Type: "tool_result", ToolUseID: wire.EncodeCallID(r.ID, maxCallIDLength), Content: blocks.EncodeResult(r), IsError: r.IsError()}
}

// encodeReveal encodes results that load tools. A result with tool references may
// contain nothing else, so its text and files follow the turn's results.
func (c *codec) encodeReveal(_ *wire.Job, parts []wield.Part, tools []*wield.Tool) (*wire.Fragment, error) {
	var results, rest []block
	var toolsDigest uint64
	for _, p := range parts {
		r := p.(wield.ToolResult)
		var references []block
		for _, t := range tools {
			if !slices.Contains(r.Reveal, t.Name()) {
				continue
			}
			d, err := c.deferred.Declare(t)
			if err != nil {
				return nil, err
			}
			references, toolsDigest = append(references, block{Type: "tool_reference", ToolName: wire.EncodeName(t.Name())}), extendDigest(toolsDigest, d.Digest)
		}
		b := newResultBlock(r)
		if references != nil {
			b.Content = references
			if !wire.IsBlank(r.Text) {
				rest = append(rest, blocks.EncodeCaption(r), blocks.Text(r.Text))
			}
			rest = append(rest, blocks.EncodeFiles(r)...)
		}
		results = append(results, b)
	}
	f, err := newFragment(wield.RoleTool, results)
	f.Digest = extendDigest(toolsDigest, f.Digest)
	if err == nil && rest != nil {
		f.Extra, err = newFragment(wield.RoleUser, rest)
	}
	return f, err
}

func newFragment[T any](role wield.Role, content []T) (*wire.Fragment, error) {
	text, err := wire.EncodeItems(content...)
	return &wire.Fragment{Role: role, JSON: text, Digest: wire.ComputeDigest(string(role)) ^ wire.ComputeDigest(text)}, err
}

func (c *codec) encodeAssistantMessage(parts []wield.Part) (*wire.Fragment, error) {
	var all, withoutThinking []any
	var prefixDigest uint64
	keepCount := 0 // excludes trailing thinking blocks, which the API rejects
	for _, p := range parts {
		var b any
		switch p := p.(type) {
		case wield.Text:
			if !wire.IsBlank(string(p)) {
				b = blocks.Text(string(p))
			}
		case wield.ToolCall:
			b = block{Type: "tool_use", ID: wire.EncodeCallID(p.ID, maxCallIDLength), Name: wire.EncodeName(p.Name), Input: wire.RepairArgs(p)}
		case wield.Reasoning:
			switch kind, data := wire.DecodeState(p, c.cfg.Vendor); kind {
			case stateBlock:
				b = jsontext.Value(data)
			case stateThinking:
				prefix, thinking, _ := strings.Cut(data, ":")
				prefixDigest, _ = strconv.ParseUint(prefix, 16, 64) // an invalid digest matches no prefix
				all = append(all, jsontext.Value(thinking))
			}
		}
		if b != nil {
			all, withoutThinking = append(all, b), append(withoutThinking, b)
			keepCount = len(all)
		}
	}
	f, err := newFragment(wield.RoleAssistant, all[:keepCount])
	if err == nil && keepCount > len(withoutThinking) {
		f.SignedPrefixDigest = prefixDigest
		f.WithoutReasoning, err = newFragment(wield.RoleAssistant, withoutThinking)
	}
	return f, err
}

// Package openai implements OpenAI's two wires: Responses, and Chat Completions,
// which many other vendors also serve. Programs use them through provider.Open.
package openai

import (
	"encoding/json/jsontext"
	"regexp"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
	"github.com/wield/wield/provider/internal/wire"
)

// A baseCodec holds the state that the codecs of both wires share.
type baseCodec struct {
	wire.Encoder
	cfg           *wire.Config
	plain, strict wire.Declarer
}

func newBaseCodec(cfg *wire.Config, name string, toWireTool func(wire.Function) any) baseCodec {
	type key struct {
		wire, vendor                          string
		echo                                  wire.EchoMode
		maxID                                 int
		shortIDs, noImages, noImageURLs, pdfs bool
	}
	return baseCodec{
		cfg:     cfg,
		Encoder: wire.Encoder{Key: wire.NewMemoKey(key{name, cfg.Vendor, cfg.Echo, cfg.MaxCallIDLength, cfg.ShortIDs, cfg.NoImages, cfg.NoImageURLs, cfg.AcceptsPDFs})},
		plain:   wire.NewDeclarer(name, cfg.Dialect, toWireTool),
		strict:  wire.NewDeclarer(name, dialect.OpenAIStrict, toWireTool),
	}
}

func (c *baseCodec) selectDeclarer(j *wire.Job) wire.Declarer {
	if c.cfg.Strict && j.UseSetting(wire.Strict) {
		return c.strict
	}
	return c.plain
}

var (
	// These models reason by default, and reject sampling settings while they do.
	defaultReasoningModels = regexp.MustCompile(`^(o\d|gpt-5($|-|\.[5-9])|gpt-[6-9])`)
	// These models reason only when the request sets an effort.
	optionalReasoningModels = regexp.MustCompile(`^gpt-5\.`)
	// These models never reason.
	nonReasoningModels = regexp.MustCompile(`^(chat)?gpt-[34]|^gpt-.*-chat`)
)

// unsupportedByModel returns the settings that the OpenAI model rejects on both wires.
func (c *baseCodec) unsupportedByModel() wire.Setting {
	model, effort := c.cfg.Model, c.cfg.Effort
	switch {
	case nonReasoningModels.MatchString(model):
		return wire.Effort | wire.EncryptedReasoning
	case effort != "none" && (defaultReasoningModels.MatchString(model) || effort != "" && optionalReasoningModels.MatchString(model)):
		return wire.Temperature | wire.TopP
	}
	return 0
}

// An outputFormat requests structured output. It is flat on Responses, and nested on Chat.
type outputFormat struct {
	Type   string         `json:"type,omitzero"`
	Name   string         `json:"name"`
	Schema jsontext.Value `json:"schema"`
	Strict bool           `json:"strict"`
}

// selectOutputFormat returns the format that the reply's text must have, or nil. It sets Type to formatType.
func selectOutputFormat(j *wire.Job, formatType string) *outputFormat {
	if out := j.UseNativeOutput(dialect.OpenAIStrict, true); out != nil {
		return &outputFormat{formatType, out.Name, out.Schema, true}
	}
	if schema := j.GetOutputSchema(); schema != nil {
		return &outputFormat{formatType, "reply", schema, false} // the schema of a request has no name of its own
	}
	return nil
}

// encodeChoiceMode returns the tool_choice value for a choice that names no tool, or nil for the default.
func encodeChoiceMode(choice wield.ToolChoice) any {
	if choice == wield.ChooseAuto {
		return nil
	}
	return string(choice)
}

// tokenDetails is the breakdown of a token count.
type tokenDetails struct {
	Cached     wire.RawValue `json:"cached_tokens"`
	CacheWrite wire.RawValue `json:"cache_write_tokens"`
	Reasoning  wire.RawValue `json:"reasoning_tokens"`
}

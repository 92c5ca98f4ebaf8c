// Package anthropic implements the wire of Anthropic's Messages API, including its
// variant on Vertex. Programs use it through provider.Open.
package anthropic

import (
	"cmp"
	"encoding/json/jsontext"
	"math/bits"
	"regexp"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
	"github.com/wield/wield/provider/internal/wire"
)

// defaultMaxTokens is below 21,333, above which Anthropic's SDK refuses to send a non-streamed request.
const defaultMaxTokens = 20_000

// The limits of strict mode, over all the tools of a request.
const (
	maxStrictTools    = 20
	maxStrictOptional = 24
	maxStrictUnions   = 16
)

// noSamplingVersion is the first version of the API that rejects temperature and top_p.
const noSamplingVersion = "2026-10-21"

type codec struct {
	wire.Encoder
	cfg                *wire.Config
	deferred           wire.Declarer
	plain, strict      wire.Declarer
	hostedToolsDigest  uint64
	usesThinkingBudget bool // the model accepts a thinking budget in tokens instead of an effort
}

// Messages returns the codec of the Messages API.
func Messages(cfg *wire.Config) wire.Codec {
	type tool struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Schema      jsontext.Value `json:"input_schema"`
		Strict      bool           `json:"strict,omitzero"`
		Deferred    bool           `json:"defer_loading,omitzero"`
	}
	newToolConverter := func(deferred bool) func(wire.Function) any {
		return func(f wire.Function) any { return tool{f.Name, f.Description, f.Schema, f.Strict, deferred} }
	}
	c := &codec{
		cfg:                cfg,
		plain:              wire.NewDeclarer("anthropic", dialect.Anthropic, newToolConverter(false)),
		strict:             wire.NewDeclarer("anthropic", dialect.AnthropicStrict, newToolConverter(false)),
		deferred:           wire.NewDeclarer("anthropic, deferred", dialect.Anthropic, newToolConverter(true)),
		hostedToolsDigest:  wire.ComputeDigest(cfg.HostedTools),
		usesThinkingBudget: thinkingBudgetModels.MatchString(cfg.Model),
	}
	c.Encoder = wire.Encoder{Key: wire.NewMemoKey([2]string{"anthropic", cfg.Vendor}), EncodeMessage: c.encodeMessage, EncodeReveal: c.encodeReveal}
	return c
}

var (
	thinkingBudgetModels = regexp.MustCompile(`claude-(3|[a-z]+-4($|@|-[015]|-20))`)
	// These models can load tools in the middle of a conversation.
	deferredToolModels = regexp.MustCompile(`claude-[a-z]+-(4-[5-9]|[5-9])\b`)
	// These models always think, and cannot be forced to call a tool.
	alwaysThinkingModels = regexp.MustCompile(`claude-((opus|sonnet)-(5-[5-9]|[6-9])|(fable|mythos)-(5-[1-9]|[6-9]))\b`)
)

func (c *codec) UnsupportedSettings() (s wire.Setting) {
	effort := c.cfg.Effort
	thinking := effort != "" && effort != "none"
	if c.cfg.Version >= noSamplingVersion || thinking {
		s |= wire.Temperature | wire.TopP
	}
	alwaysThinks := alwaysThinkingModels.MatchString(c.cfg.Model)
	if alwaysThinks || c.usesThinkingBudget && thinking {
		s |= wire.ForcedChoice
	}
	if alwaysThinks && effort == "none" || !c.usesThinkingBudget && effort == "minimal" {
		s |= wire.ExtendedEffort
	}
	if !deferredToolModels.MatchString(c.cfg.Model) {
		s |= wire.DeferredTools
	}
	return s
}

func (c *codec) Path(stream bool) (path, query string) {
	switch {
	case !c.cfg.Vertex:
		return "/messages", ""
	case stream:
		return "/publishers/anthropic/models/" + c.cfg.Model + ":streamRawPredict", ""
	}
	return "/publishers/anthropic/models/" + c.cfg.Model + ":rawPredict", ""
}

type requestHead struct {
	Model       string   `json:"model,omitzero"`
	Version     string   `json:"anthropic_version,omitzero"`
	MaxTokens   int      `json:"max_tokens"`
	Stream      bool     `json:"stream,omitzero"`
	Temperature *float64 `json:"temperature,omitzero"`
	TopP        *float64 `json:"top_p,omitzero"`
	ToolChoice  struct {
		Type string `json:"type"`
		Name string `json:"name,omitzero"`
	} `json:"tool_choice,omitzero"`
	Thinking struct {
		Type    string `json:"type"`
		Budget  int    `json:"budget_tokens,omitzero"`
		Display string `json:"display,omitzero"`
	} `json:"thinking,omitzero"`
	Output struct {
		Effort string `json:"effort,omitzero"`
		Format struct {
			Type   string         `json:"type"`
			Schema jsontext.Value `json:"schema"`
		} `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
	CacheControl struct {
		Type string `json:"type"`
	} `json:"cache_control,omitzero"`
}

func (c *codec) BuildHead(j *wire.Job) (any, error) {
	j.PrefixDigest = c.hostedToolsDigest
	h := &requestHead{Model: c.cfg.Model, MaxTokens: cmp.Or(c.cfg.MaxTokens, defaultMaxTokens), Stream: j.Stream, Temperature: j.Temperature, TopP: j.TopP}
	if c.cfg.Vertex {
		h.Model, h.Version = "", c.cfg.Version
	}
	if j.UseSetting(wire.Cache) {
		h.CacheControl.Type = "ephemeral" // sets a cache breakpoint at the end of the history
	}
	switch {
	case j.Effort == "":
	case j.Effort == "none":
		h.Thinking.Type = "disabled"
	case !c.usesThinkingBudget:
		h.Thinking.Type, h.Thinking.Display, h.Output.Effort = "adaptive", "summarized", j.Effort
	case h.MaxTokens > wire.ThinkingBudgets["minimal"]: // the minimum budget, which must leave tokens for an answer
		h.Thinking.Type, h.Thinking.Budget = "enabled", max(min(wire.ThinkingBudgets[j.Effort], h.MaxTokens*3/4), wire.ThinkingBudgets["minimal"])
	}
	if out := j.UseNativeOutput(dialect.AnthropicStrict, true); out != nil {
		h.Output.Format.Type, h.Output.Format.Schema = "json_schema", out.Schema
	}
	err := j.ResolveToolChoice()
	switch name := j.Choice.Tool(); {
	case name != "":
		h.ToolChoice.Type, h.ToolChoice.Name = "tool", wire.EncodeName(name)
	case j.Choice == wield.ChooseRequired:
		h.ToolChoice.Type = "any"
	case j.Choice == wield.ChooseNone:
		h.ToolChoice.Type = "none"
	}
	return h, err
}

func (*codec) AppendHistory(j *wire.Job, history []*wire.Fragment) {
	system, history := wire.SplitSystem(history)
	if n := len(system); n > 0 {
		for _, f := range system {
			j.PrefixDigest = extendDigest(j.PrefixDigest, f.Digest)
		}
		j.Body.OpenArray(`,"system":[`)
		for _, f := range system[:n-1] {
			j.Body.AppendItems(f.JSON)
		}
		if last := system[n-1].JSON; !j.UseSetting(wire.Cache) {
			j.Body.AppendItems(last)
		} else { // a separate breakpoint lets other conversations share the cached tools and system prompt
			j.Body.AppendItems(last[:len(last)-1])
			j.Body.Append(`,"cache_control":{"type":"ephemeral"}}`)
		}
		j.Body.Append("]")
	}
	// A thinking block is signed over the request prefix before it, and is rejected if that prefix has changed.
	for i, f := range history {
		if f.WithoutReasoning != nil && f.SignedPrefixDigest != j.PrefixDigest {
			history[i] = f.WithoutReasoning
		}
		j.PrefixDigest = extendDigest(j.PrefixDigest, history[i].Digest)
	}
	j.Body.AppendTurns(`,"messages":[`, history, `]},{"role":"user","content":[`, `]},{"role":"assistant","content":[`)
}

// extendDigest returns the digest of a prefix extended by one message or tool.
func extendDigest(prefix, digest uint64) uint64 {
	return bits.RotateLeft64(prefix, 29)*0x9E3779B97F4A7C15 + digest
}

// EncodeTools makes as many tools strict as the limits allow, in order.
func (c *codec) EncodeTools(j *wire.Job) error {
	strict := c.cfg.Strict && j.UseSetting(wire.Strict)
	tools, optional, unions := maxStrictTools, maxStrictOptional, maxStrictUnions
	return j.AppendToolArray(func(t *wield.Tool) (d *wire.Declaration, err error) {
		if j.IsDeferred(t) { // it enters the prefix digest only where it is revealed
			return c.deferred.Declare(t)
		}
		if strict && tools > 0 {
			d, err = c.strict.Declare(t)
		}
		if d != nil && d.Strict && d.Optional <= optional && d.Unions <= unions {
			tools, optional, unions = tools-1, optional-d.Optional, unions-d.Unions
		} else if d, err = c.plain.Declare(t); err != nil {
			return nil, err
		}
		j.PrefixDigest = extendDigest(j.PrefixDigest, d.Digest)
		return d, err
	})
}

// Package provider opens the models of every vendor that wield supports.
//
//	model, err := provider.Open("anthropic:claude-sonnet-5-5", provider.Effort("low"))
//
// The prefix names the vendor, and nothing else in a program depends on it. [Open]
// reads the vendor's usual environment variables, and options override them. A
// setting that a model does not accept is omitted and logged once. Failures are
// [*wield.ModelError] values, and the retryable ones are retried.
//
// [Fallback] tries one model after another, [Retrying] adds retries to a model of
// your own, [Prompted] gives tool calling to a model that has none, and [Vendors]
// adds a vendor of your own.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/ollama"
	"github.com/wield/wield/provider/internal/wire"
)

// Open returns the model that spec names as "prefix:model", such as
// "openai:gpt-6.1-terra" or "ollama:qwen3:8b". It sends no request. The model is
// safe for concurrent use, and prints as its spec.
//
// "local:" is different: it downloads the model if necessary and starts a server for
// it, as package local describes. That model is also an [io.Closer].
//
// "prompted:" before a spec forces the tool calling of [Prompted].
func Open(spec string, opts ...Option) (wield.Model, error) {
	s, err := applyOptions(opts)
	if err != nil {
		return nil, err
	}
	prefix, name, found := splitSpec(spec)
	if found && s.isBuiltIn(prefix, promptedPrefix) {
		s.forcePrompted = true
		prefix, name, found = splitSpec(name)
	}
	if !found {
		return nil, fmt.Errorf(`provider: %q is not of the form "prefix:model", such as "openai:gpt-6.1-terra"; the prefixes are: %s`, spec, s.formatPrefixes())
	}
	if s.isBuiltIn(prefix, localPrefix) {
		return s.openLocal(name)
	}
	v, err := s.findVendor(prefix, name)
	if err != nil {
		return nil, err
	}
	return s.openModel(v, name)
}

func splitSpec(spec string) (prefix, name string, found bool) {
	prefix, name, found = strings.Cut(strings.Replace(spec, "：", ":", 1), ":")
	return strings.ToLower(strings.TrimSpace(prefix)), strings.TrimSpace(name), found
}

// isBuiltIn reports whether prefix equals builtIn, and the user has no vendor of that name.
func (s *settings) isBuiltIn(prefix, builtIn string) bool {
	return prefix == builtIn && !slices.ContainsFunc(s.customVendors, func(v Vendor) bool {
		return strings.EqualFold(strings.TrimSuffix(v.Prefix, ":"), prefix)
	})
}

// openModel returns the model of v with the given name.
func (s *settings) openModel(v vendor, name string) (wield.Model, error) {
	if name == "" {
		return nil, fmt.Errorf(`provider: "%s:" names no model; put its name after the colon`, v.prefix)
	}
	if v.Version != "" && !strings.Contains(name, "claude") && (s.Temperature != nil || s.TopP != nil) {
		v.Version = samplingVersion // a non-Claude model behind an Anthropic-compatible API
	}
	endpoint, err := s.resolveEndpoint(v, name)
	if err != nil {
		return nil, fmt.Errorf("provider: %s: %w", v.prefix, err)
	}
	cfg := s.newConfig(v, name)
	cfg.Endpoint = func() wire.Endpoint { return endpoint }
	if v.query == nil {
		return Retrying(s.newModel(v, cfg, serverInfo{}), s.retries), nil
	}
	newModel := func(ctx context.Context) (wield.Model, error) {
		info, err := v.query(ctx, getRootConfig(cfg))
		return s.newModel(v, cfg, info), err
	}
	return Retrying(&queryingModel{name: cfg.Vendor + ":" + cmp.Or(cfg.Name, name), newModel: newModel, lock: make(chan struct{}, 1)}, s.retries), nil
}

// newModel returns the model of cfg, on the wire and with the tool calling that its server supports.
func (s *settings) newModel(v vendor, cfg *wire.Config, info serverInfo) wield.Model {
	newWireModel := func(cfg *wire.Config) wield.Model {
		if info.hasOllamaAPI {
			return ollama.NewModel(getRootConfig(cfg), info.maxContextLength)
		}
		return wire.NewModel(cfg, v.codec(cfg))
	}
	newPrompted := func() wield.Model {
		if v.query != nil {
			return Prompted(newWireModel(getPromptedConfig(cfg)))
		}
		return Prompted(newWireModel(cfg))
	}
	if s.forcePrompted || info.lacksTools {
		return newPrompted()
	}
	return &toolFallback{native: newWireModel(cfg), newPrompted: newPrompted, logger: cfg.Logger}
}

func (s *settings) newConfig(v vendor, name string) *wire.Config {
	cfg := s.Config
	cfg.Vendor, cfg.Model, cfg.Quirks = v.prefix, name, v.Quirks
	if version := s.header.Get(versionHeader); version != "" {
		cfg.Version = version
	}
	return &cfg
}

// ToolsJSON returns the JSON array of tools exactly as it is sent, outside strict
// mode, to the vendor whose prefix is format. It needs no key.
func ToolsJSON(format string, tools ...*wield.Tool) ([]byte, error) {
	s := new(settings)
	v, err := s.findVendor(strings.ToLower(strings.Trim(format, ": ")), "")
	if err != nil {
		return nil, err
	}
	cfg := s.newConfig(v, "")
	text, err := wire.EncodeTools(cfg, v.codec(cfg), tools)
	if err != nil {
		return nil, fmt.Errorf("provider: %s: %w", v.prefix, err)
	}
	return text, nil
}

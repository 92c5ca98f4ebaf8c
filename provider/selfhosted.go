package provider

import (
	"cmp"
	"context"
	"encoding/json/jsontext"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
	"github.com/wield/wield/provider/openai"
)

// A serverInfo is what a self-hosted server reports about a model.
type serverInfo struct {
	lacksTools       bool
	hasOllamaAPI     bool
	maxContextLength int // the length that the model was trained for; zero if unknown
}

// A serverQuery requests metadata about the model of cfg, whose endpoint is the server's root.
type serverQuery func(ctx context.Context, cfg *wire.Config) (serverInfo, error)

// A queryingModel queries its server's metadata before the first request, and
// then builds the model that matches it.
type queryingModel struct {
	name     string
	newModel func(context.Context) (wield.Model, error)
	model    atomic.Pointer[wield.Model]
	lock     chan struct{} // a mutex that can be awaited with a context; its capacity is 1
}

func (m *queryingModel) String() string { return m.name }

func (m *queryingModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		model, err := m.getModel(ctx)
		if err != nil {
			yield(nil, err)
			return
		}
		model.Generate(ctx, req)(yield)
	}
}

func (m *queryingModel) getModel(ctx context.Context) (wield.Model, error) {
	if model := m.model.Load(); model != nil {
		return *model, nil
	}
	select {
	case m.lock <- struct{}{}: // one query serves all concurrent first requests
		defer func() { <-m.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if m.model.Load() == nil {
		model, err := m.newModel(ctx)
		if err != nil {
			return nil, err
		}
		m.model.Store(&model)
	}
	return *m.model.Load(), nil
}

// queryServer decodes the reply at path into result. If the server lacks the
// endpoint, as a gateway for /v1 alone does, result is unchanged and the error is nil.
func queryServer(ctx context.Context, cfg *wire.Config, path string, request, result any) error {
	body, err := wire.NewModel(cfg, openai.Chat(cfg)).Query(ctx, path, request)
	modelErr, _ := errors.AsType[*wield.ModelError](err)
	switch {
	case err == nil:
		_ = wire.DecodeJSON(body, result) // a body in another format leaves result unchanged
		return nil
	case modelErr == nil || modelErr.Retryable:
		return err
	case modelErr.Status == http.StatusNotFound && strings.HasPrefix(modelErr.Message, "model "): // Ollama has not pulled the model yet
		return err
	}
	return nil
}

func queryOllama(ctx context.Context, cfg *wire.Config) (serverInfo, error) {
	var model struct {
		Capabilities []string                  `json:"capabilities"`
		Info         map[string]jsontext.Value `json:"model_info"`
		Details      struct {
			Family string `json:"family"`
		} `json:"details"`
	}
	if err := queryServer(ctx, cfg, "/api/show", map[string]string{"model": cfg.Model}, &model); err != nil {
		return serverInfo{}, err
	}
	info := serverInfo{hasOllamaAPI: model.Capabilities != nil || model.Info != nil}
	// SmolLM3's template lists tools, but leaves earlier calls out of the history.
	info.lacksTools = model.Capabilities != nil && !slices.Contains(model.Capabilities, "tools") || model.Details.Family == "smollm3"
	for key, value := range model.Info {
		if _, name, _ := strings.Cut(key, "."); name == "context_length" {
			info.maxContextLength = wire.RawValue{Raw: value}.Int()
		}
	}
	return info, nil
}

func queryLlamaServer(ctx context.Context, cfg *wire.Config) (serverInfo, error) {
	var properties struct {
		Template struct {
			ListsTools bool `json:"supports_tools"`
			ShowsCalls bool `json:"supports_tool_calls"`
		} `json:"chat_template_caps"`
	}
	template := &properties.Template
	template.ListsTools, template.ShowsCalls = true, true // the defaults if the server reports neither
	err := queryServer(ctx, cfg, "/props", nil, &properties)
	return serverInfo{lacksTools: !template.ListsTools || !template.ShowsCalls}, err
}

// getRootConfig returns cfg with the server's root as its endpoint, in place of /v1.
func getRootConfig(cfg *wire.Config) *wire.Config {
	root, endpoint := *cfg, cfg.Endpoint()
	endpoint.URL = new(*endpoint.URL)
	endpoint.URL.Path = strings.TrimSuffix(endpoint.URL.Path, "/v1")
	root.Endpoint = func() wire.Endpoint { return endpoint }
	return &root
}

// promptedMaxTokens ends a reply in which a small model repeats itself, which these servers do not limit by default.
const promptedMaxTokens = 4096

// getPromptedConfig returns cfg with the defaults under which prompted tool calling was measured.
func getPromptedConfig(cfg *wire.Config) *wire.Config {
	c := *cfg
	c.Temperature, c.Effort, c.MaxTokens = cmp.Or(c.Temperature, new(0.0)), cmp.Or(c.Effort, "none"), cmp.Or(c.MaxTokens, promptedMaxTokens)
	return &c
}

package provider

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/prompted"
	"github.com/wield/wield/provider/internal/wire"
)

// promptedPrefix precedes a spec to force prompted tool calling.
const promptedPrefix = "prompted"

// Prompted returns a model that calls tools through the prompt, for a model or a
// server whose native tool calling is missing or unreliable. The models from
// [Open] switch to it when their server reports no tool support, and the spec
// "prompted:prefix:model" forces it.
//
// The tools are described in the system message. Each reply is one JSON object, with
// a short plan and then one call or the answer; [wield.Request.OutputSchema] has its
// schema. The plan becomes the reply's reasoning. A reply in another form, or a call
// that repeats an earlier one, is sent back to the model after a [wield.Retry].
func Prompted(model wield.Model) wield.Model {
	if model == nil {
		return nilModel("Prompted: the model")
	}
	return promptedModel{prompted.Model{Inner: model}}
}

type promptedModel struct{ prompted.Model }

func (m promptedModel) String() string { return getModelName(m.Inner) }

// noToolSupportMessages are the errors with which Ollama, llama-server, vLLM, OpenRouter, Groq and Gemini reject a request that has tools.
var noToolSupportMessages = []string{
	"does not support tools", "requires --jinja", "--enable-auto-tool-choice", "no endpoints found that support tool use",
	"`tool calling` is not supported", "function calling is not enabled",
}

func isNoToolSupportError(err error) bool {
	modelErr, ok := errors.AsType[*wield.ModelError](err)
	return ok && modelErr.Kind == wield.KindBadRequest && wire.ContainsAny(strings.ToLower(modelErr.Message), noToolSupportMessages...)
}

// A toolFallback uses native tool calling until the server rejects tools, and prompted tool calling from then on.
type toolFallback struct {
	native      wield.Model
	newPrompted func() wield.Model
	logger      *slog.Logger
	prompted    atomic.Pointer[wield.Model]
}

func (m *toolFallback) String() string { return getModelName(m.native) }

// DefersTools implements toolDeferrer.
func (m *toolFallback) DefersTools() bool { return m.prompted.Load() == nil && defersTools(m.native) }

func (m *toolFallback) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	if model := m.prompted.Load(); model != nil {
		return (*model).Generate(ctx, req)
	}
	return func(yield func(wield.Event, error) bool) {
		err := forwardEvents(m.native.Generate(ctx, req), yield)
		if isNoToolSupportError(err) {
			if m.prompted.CompareAndSwap(nil, new(m.newPrompted())) {
				cmp.Or(m.logger, slog.Default()).WarnContext(ctx, "wield: the server does not support tools for this model, so they are described in the prompt", "model", m.String())
			}
			err = forwardEvents(m.Generate(ctx, req), yield)
		}
		if err != nil {
			yield(nil, err)
		}
	}
}

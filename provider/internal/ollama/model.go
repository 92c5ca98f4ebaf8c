package ollama

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/wire"
)

// maxGrownContextLength limits the server memory that an enlarged context window uses.
const maxGrownContextLength = 32768

// NewModel returns the model of cfg, whose endpoint is the server's root.
// maxContextLength is the model's own limit, or zero if that is unknown.
func NewModel(cfg *wire.Config, maxContextLength int) wield.Model {
	newWireModel := func(contextLength int) *wire.Model {
		c := *cfg
		c.Fields = nestOptions(cfg.Fields, contextLength)
		return wire.NewModel(&c, newCodec(&c))
	}
	if options, _ := cfg.Fields["options"].(map[string]any); options["num_ctx"] != nil || maxContextLength == 0 {
		return newWireModel(0)
	}
	grownLength := min(maxContextLength, maxGrownContextLength)
	return &growingModel{initial: newWireModel(0), grown: newWireModel(grownLength), grownLength: grownLength, maxTokens: cfg.MaxTokens}
}

// A growingModel uses the server's default context window until a prompt or a reply exceeds
// it, and a window of grownLength from then on. It does not start with grownLength, since the
// default may be larger, and changing the window reloads the model.
type growingModel struct {
	initial, grown         *wire.Model
	grownLength, maxTokens int
	hasGrown               atomic.Bool
}

func (m *growingModel) String() string { return m.initial.String() }

var errWindowFull = errors.New("the context window is full; retrying with a larger one")

func (m *growingModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		var discarded wield.Usage // the usage of an attempt that filled the window
		if !m.hasGrown.Load() {
			isFull := false
			for event, err := range m.initial.Generate(ctx, req) {
				discarded, isFull = m.checkWindow(event, err)
				if isFull || !yield(event, err) {
					break
				}
			}
			if !isFull || !yield(wield.Retry{Err: errWindowFull}, nil) {
				return
			}
		}
		for event, err := range m.grown.Generate(ctx, req) {
			if reply, ok := event.(*wield.Reply); ok {
				reply.Usage = reply.Usage.Add(discarded)
				m.hasGrown.Store(true)
			}
			if !yield(event, wire.AddDiscardedUsage(err, discarded)) {
				return
			}
		}
	}
}

// checkWindow reports whether event or err ends a turn that filled the context window, and returns that turn's usage.
func (m *growingModel) checkWindow(event wield.Event, err error) (_ wield.Usage, isFull bool) {
	// Ollama reports "length" both at the output limit and at the end of the context window.
	endedAtWindow := func(usage wield.Usage) bool {
		return (m.maxTokens == 0 || usage.Output < m.maxTokens) && usage.Total() < m.grownLength
	}
	if modelErr, ok := errors.AsType[*wield.ModelError](err); ok {
		return modelErr.Usage, modelErr.Kind == wield.KindContextLength || modelErr.Kind == wield.KindCutOff && !modelErr.Retryable && endedAtWindow(modelErr.Usage)
	}
	if reply, ok := event.(*wield.Reply); ok {
		return reply.Usage, reply.Finish == wield.FinishLength && endedAtWindow(reply.Usage)
	}
	return wield.Usage{}, false
}

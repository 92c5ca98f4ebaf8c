package provider

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/wield/wield"
)

// The delays between attempts.
const (
	initialBackoff = 500 * time.Millisecond
	maxBackoff     = 8 * time.Second
	maxRetryAfter  = 2 * time.Minute // a longer Retry-After ends the retries
)

// Retrying returns a model that sends a request up to n more times after a
// [*wield.ModelError] that is retryable. The models from [Open] already do this.
//
// It waits for the error's RetryAfter, or else backs off exponentially from half a
// second to eight, minus up to a quarter as jitter. It returns the error at once if
// RetryAfter exceeds two minutes or the context's deadline. Before each wait it
// yields a [wield.Retry].
func Retrying(model wield.Model, n int) wield.Model {
	if model == nil {
		return nilModel("Retrying: the model")
	}
	return &retryingModel{model, n}
}

// A nilModel replaces a nil model argument, which it names. It fails every request.
type nilModel string

func (m nilModel) Generate(context.Context, *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		yield(nil, fmt.Errorf("provider.%s is nil; check the error from provider.Open", m))
	}
}

type retryingModel struct {
	model   wield.Model
	retries int
}

func (r *retryingModel) String() string   { return getModelName(r.model) }
func (r *retryingModel) GoString() string { return fmt.Sprintf("provider.Model(%q)", r) }

// A toolDeferrer is a model that can load a tool in the middle of a conversation. Package toolsearch checks for it.
type toolDeferrer interface{ DefersTools() bool }

// DefersTools implements toolDeferrer.
func (r *retryingModel) DefersTools() bool { return defersTools(r.model) }

func defersTools(model wield.Model) bool {
	m, ok := model.(toolDeferrer)
	return ok && m.DefersTools()
}

func (r *retryingModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		for failureCount := 0; ; failureCount++ {
			err := forwardEvents(r.model.Generate(ctx, req), yield)
			if err == nil {
				return
			}
			wait, ok := r.getRetryDelay(ctx, err, failureCount)
			if !ok {
				yield(nil, err)
				return
			}
			if !yield(wield.Retry{Err: err, Wait: wait}, nil) {
				return
			}
			select {
			case <-time.After(wait):
			case <-ctx.Done():
				yield(nil, fmt.Errorf("%w while waiting to retry after: %s", ctx.Err(), err.Error()))
				return
			}
		}
	}
}

// getRetryDelay returns the delay before the next attempt, and false if err must not be retried.
func (r *retryingModel) getRetryDelay(ctx context.Context, err error, failureCount int) (time.Duration, bool) {
	e, ok := errors.AsType[*wield.ModelError](err)
	if !ok || !e.Retryable || failureCount >= r.retries || e.RetryAfter > maxRetryAfter || ctx.Err() != nil {
		return 0, false
	}
	if e.RetryAfter > 0 {
		deadline, hasDeadline := ctx.Deadline()
		return e.RetryAfter, !hasDeadline || time.Until(deadline) > e.RetryAfter
	}
	wait := min(initialBackoff<<min(failureCount, 8), maxBackoff)
	return wait - rand.N(wait/4), true
}

// forwardEvents yields the events of one attempt and returns its error. It returns nil if the consumer stopped.
func forwardEvents(events iter.Seq2[wield.Event, error], yield func(wield.Event, error) bool) error {
	for event, err := range events {
		if err != nil {
			return err
		}
		if !yield(event, nil) {
			break
		}
	}
	return nil
}

func getModelName(model wield.Model) string {
	if s, ok := model.(fmt.Stringer); ok {
		return s.String()
	}
	return fmt.Sprintf("%T", model)
}

// Fallback returns a model that tries first, and then each of others in order when the
// previous model has failed, after its own retries. It yields a [wield.Retry] before each
// switch. Every request starts with first, and the model prints as first does.
//
// It does not switch when the context has ended, or when the output limit truncated a
// call, which the agent loop retries with the same model. If all models fail, the
// error wraps all of their errors, the last one first.
func Fallback(first wield.Model, others ...wield.Model) wield.Model {
	models := append([]wield.Model{first}, others...)
	if i := slices.Index(models, nil); i >= 0 { // report a nil model on the first request, not only when it is needed
		return nilModel(fmt.Sprintf("Fallback: model %d of %d", i+1, len(models)))
	}
	return &fallbackModel{models}
}

type fallbackModel struct{ models []wield.Model }

func (f *fallbackModel) String() string { return getModelName(f.models[0]) }

// DefersTools implements toolDeferrer. A later model that cannot defer gets revealed tools as ordinary ones.
func (f *fallbackModel) DefersTools() bool { return defersTools(f.models[0]) }

func (f *fallbackModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		var failures []error
		for i, model := range f.models {
			err := forwardEvents(model.Generate(ctx, req), yield)
			if err == nil {
				return
			}
			failures = slices.Insert(failures, 0, err)
			e, ok := errors.AsType[*wield.ModelError](err)
			if i == len(f.models)-1 || ctx.Err() != nil || ok && e.Kind == wield.KindCutOff && !e.Retryable {
				break
			}
			if !yield(wield.Retry{Err: err}, nil) {
				return
			}
		}
		yield(nil, errors.Join(failures...))
	}
}

package wield

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"sync"
)

// A callContext is the context of a running tool. It carries the call's identity.
type callContext struct {
	context.Context
	scope      callScope
	executor   *Executor
	id, name   string
	onProgress func(Progress) // nil unless the run is streamed

	mu    sync.Mutex
	usage Usage // the usage of the agents that the tool ran
}

type (
	callContextKey struct{}
	executorKey    struct{}
	progressKey    struct{}
)

func (c *callContext) Value(key any) any {
	switch key {
	case callContextKey{}:
		return c
	case executorKey{}:
		return c.executor
	}
	return c.Context.Value(key)
}

// getCallContext returns the innermost callContext of ctx, or nil.
func getCallContext(ctx context.Context) *callContext {
	callCtx, _ := ctx.Value(callContextKey{}).(*callContext)
	return callCtx
}

// addUsage adds usage to the call's total, and returns the new total.
func (c *callContext) addUsage(usage Usage) Usage {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.usage = c.usage.Add(usage)
	return c.usage
}

// CallKey returns 32 hexadecimal digits that identify the call which a tool is
// executing. They are the same when that call is retried after a crash, and
// differ for any other call, so they can serve as a payment API's idempotency key.
// Under [Tool.Invoke], which has no call, the key is empty.
func CallKey(ctx context.Context) string {
	callCtx := getCallContext(ctx)
	if callCtx == nil {
		return ""
	}
	sum := sha256.Sum256([]byte(callCtx.scope.callKeyPrefix + "\x00" + callCtx.id))
	return hex.EncodeToString(sum[:16])
}

// Permitted reports, inside a tool or a [Hook.Model], whether the run's caller
// may use tool. See [Agent.Permit].
func Permitted(ctx context.Context, tool *Tool) bool {
	executor, _ := ctx.Value(executorKey{}).(*Executor)
	return executor == nil || executor.isPermitted(ctx, tool)
}

// Report publishes a tool's progress. If a stream's consumer is too slow,
// updates are dropped, so Report never blocks on it.
func Report(ctx context.Context, progress Progress) {
	if ctx.Err() != nil {
		return
	}
	if callCtx := getCallContext(ctx); callCtx != nil {
		progress.ID, progress.Name = callCtx.id, callCtx.name
		if callCtx.onProgress != nil {
			callCtx.onProgress(progress)
		}
	}
	if onProgress, ok := ctx.Value(progressKey{}).(func(Progress)); ok {
		onProgress(progress)
	}
}

// WithProgress returns a context in which [Report] calls onProgress, possibly from
// several goroutines. [Agent.Stream] yields progress events without it.
func WithProgress(ctx context.Context, onProgress func(Progress)) context.Context {
	return context.WithValue(ctx, progressKey{}, onProgress)
}

package wield

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"time"
)

// An Agent runs the loop: it requests a turn from the model, executes the calls in
// it, and repeats until the model answers. Only Model is required. An Agent has
// no mutable state, so concurrent runs may share one.
type Agent struct {
	Model  Model
	Tools  []*Tool
	System string // instructions, sent before the history and not stored in it

	// Choice can force a call. It applies until the model has made one, so that the model
	// can then answer. With a [Final] tool, ChooseRequired applies to every turn.
	Choice ToolChoice

	// Permit reports whether the caller in ctx may use a tool. It is called before the tool
	// is declared to the model, and again before each execution. Nil permits all tools.
	Permit func(ctx context.Context, tool *Tool) bool

	// Approver decides on a call that needs approval. The call has the arguments
	// that will be executed, and the decision's ID may be empty. If Approver is nil or
	// returns [ErrPaused], the run pauses.
	Approver func(ctx context.Context, call ToolCall) (Decision, error)

	// Store persists each step, so that another process can continue the run. See [Agent.Conversation].
	Store Store

	// MaxSteps limits the model's turns in a run. At the limit, one more turn is
	// requested with tools disabled, and [Result.Limit] is set. Zero means 25.
	MaxSteps int

	// MaxCalls limits the calls in one turn; further calls are rejected. Zero means 64.
	MaxCalls int

	// MaxRepeats is how often an identical call may fail, with no side effect in
	// between, before the model is told to answer without it. Zero means 3.
	MaxRepeats int

	// MaxTokens ends a run with [ErrLimit] before the next request, once the run
	// has used that many tokens. Zero means no limit.
	MaxTokens int

	// MaxParallel limits the read-only calls that run concurrently. Zero means [DefaultMaxParallel].
	MaxParallel int

	// MaxResultBytes is the size at which a result's text is truncated. Zero means 64 KiB.
	MaxResultBytes int

	// ToolTimeout is the timeout of each tool that has no [Timeout] option. It also
	// applies to a tool that ignores its context. Zero means one minute.
	ToolTimeout time.Duration

	// ContextWindow is the model's context window in tokens. As a run approaches it, old
	// results are masked in requests. If it is zero, they are masked only after the vendor
	// rejects a request as too long. The history is not changed.
	ContextWindow int

	// Logger receives each call, decision and result at level Info, and each failure's
	// cause at level Error. Nil means [slog.Default], with level Debug instead of Info.
	Logger *slog.Logger

	// LogContent adds arguments and results to the log, with [Secret] parameters redacted.
	LogContent bool

	// Hooks wrap the run, each model turn and each call. The first is outermost.
	Hooks []Hook

	validatedTools *toolset // set by WithTools
}

// DefaultMaxParallel is the default of [Agent.MaxParallel].
const DefaultMaxParallel = 16

// A Hook is middleware for parts of a run, such as tracing or caching. Any field may be nil.
type Hook struct {
	// Run wraps a run or a resumption. The id is empty for a conversation with no store.
	// Calling next again resumes the run where it stopped.
	Run func(ctx context.Context, id string, next func(context.Context) (*Result, error)) (*Result, error)

	// Model wraps the model.
	Model func(next Model) Model

	// Tool wraps a call that is valid, permitted and approved. It may be called from
	// several goroutines at once. Calling next again retries a read-only or idempotent
	// tool; any other tool is executed once, and next returns the same result.
	Tool func(ctx context.Context, tool *Tool, call ToolCall, next func(context.Context) ToolResult) ToolResult
}

// Run continues the history in messages until the model answers. It does not
// stream. The result is never nil, and its history can be sent again however the run ended.
func (a Agent) Run(ctx context.Context, messages ...Message) (*Result, error) {
	return a.newConversation().Run(ctx, messages...)
}

// Stream is [Agent.Run] as events, with streamed replies. Each turn yields its
// deltas, its calls, its [*Reply] and then the calls' results, in order. The
// last event is always the [*Result], together with the error if the run
// failed. Breaking out of the loop cancels the run and discards its Result.
func (a Agent) Stream(ctx context.Context, messages ...Message) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) { a.newConversation().Stream(ctx, messages...)(yield) }
}

// WithTools returns the agent with tools as its Tools. It validates and indexes them once,
// which otherwise happens on every run and takes about 1 ms for 10,000 tools. If they are
// invalid, or Tools is changed later, each run validates them as usual.
func (a Agent) WithTools(tools ...*Tool) Agent {
	a.Tools = tools
	a.validatedTools, _ = newToolset(tools) // After an error, each run validates again and returns it.
	return a
}

// Validate returns an error if a limit is negative, a tool is invalid or two tools
// have the same name. Every run checks this too. Model and Choice are checked only
// when a request is sent; see [ToolChoice.Validate].
func (a Agent) Validate() error {
	a.Hooks = nil // Validation must not call Hook.Model.
	_, err := a.NewExecutor()
	return err
}

// CallRunHooks calls run inside the agent's [Hook.Run] functions. [Agent.Run] does
// this itself; it is for a runtime that drives a [State].
func (a Agent) CallRunHooks(ctx context.Context, id string, run func(context.Context) (*Result, error)) (*Result, error) {
	for _, hook := range slices.Backward(a.Hooks) {
		if next := run; hook.Run != nil {
			run = func(ctx context.Context) (*Result, error) { return hook.Run(ctx, id, next) }
		}
	}
	return run(ctx)
}

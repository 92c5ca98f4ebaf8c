package wield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// cancellationGracePeriod is how long a tool with side effects may take to return after
// its context ends. Its real result is more useful than an unknown outcome.
const cancellationGracePeriod = 200 * time.Millisecond

// maxResultFileBytes bounds the files of one result, slightly below the vendors' request limits.
const maxResultFileBytes = 20 << 20

// executeWithRecovery is executeCall with a panic in a hook or in Permit converted to a
// failed call. It may run on a goroutine where the caller could not recover the panic.
func (e *Executor) executeWithRecovery(ctx context.Context, scope callScope, call callState, onProgress func(Progress)) (updatedCall callState, usage Usage) {
	var err error
	defer func() {
		if err == nil {
			return
		}
		result := newFailedResult(textFailed, err)
		if !call.readOnly {
			result = result.withUnknownOutcome()
		}
		updatedCall = call.withResult(result)
	}()
	defer recoverPanic(&err)
	return e.executeCall(ctx, scope, call, onProgress)
}

// executeCall returns a ready call with its result, or as revalidateCall changed it, and the
// usage of any agents that the tool ran. If ctx ends first, the call stays open: in
// stageStarted if a side effect may have occurred, and otherwise in stageReady.
func (e *Executor) executeCall(ctx context.Context, scope callScope, call callState, onProgress func(Progress)) (_ callState, usage Usage) {
	call, canExecute := e.revalidateCall(ctx, call)
	if !canExecute {
		return call, usage
	}
	tool, input := call.prepared.tool, call.prepared.input
	isBlocked := !call.readOnly && !waitForAbandonedCalls(ctx, scope.exclusionKey, call.id, e.getTimeout(tool))
	if ctx.Err() != nil {
		call.stage = stageReady
		return call, usage
	}
	if isBlocked {
		return e.rejectCall(call, "This call was not run: an earlier call with side effects is still running.",
			errors.New("wield: an earlier call with side effects is still running")), usage
	}

	e.logCallStart(ctx, scope.conversationID, &call)
	callCtx := &callContext{Context: ctx, scope: scope, executor: e, id: call.id, name: call.name, onProgress: onProgress}
	startTime := time.Now()
	result := e.runWithHooks(callCtx, &call)
	usage = callCtx.addUsage(Usage{})
	if result.IsError() && ctx.Err() != nil {
		if !call.readOnly {
			call.stage = stageStarted
		}
		return call, usage
	}
	if call.isRetry {
		result = result.withUnknownOutcome()
	}
	if tool.traits.Final && !result.IsError() {
		call.answer = new(result.JSON)
		if result.JSON == "" {
			call.answer = new(encodeJSON(result.Text))
		}
	}
	result.Output = e.limitOutput(result.Output)
	if call.edited {
		args := truncateText(e.redactSecrets(&call, call.args), e.agent.MaxResultBytes)
		result.Text = "[The approver changed the arguments to " + args + "]\n" + result.Text
	}
	result.Args, result.Repairs = input.args, input.repairs
	result.Started, result.Duration = startTime, time.Since(startTime)
	return call.withResult(result), usage
}

// runWithHooks runs the tool inside each Hook.Tool.
func (e *Executor) runWithHooks(callCtx *callContext, call *callState) ToolResult {
	tool, input := call.prepared.tool, call.prepared.input
	if len(e.agent.Hooks) == 0 {
		return e.runWithTimeout(callCtx, callCtx, tool, input)
	}
	var (
		mu         sync.Mutex
		lastResult *ToolResult
	)
	run := func(ctx context.Context) ToolResult {
		if tool.traits.ReadOnly {
			return e.runWithTimeout(ctx, callCtx, tool, input)
		}
		mu.Lock()
		defer mu.Unlock()
		isRetry := lastResult != nil
		if isRetry && (!tool.traits.Idempotent || !waitForAbandonedCalls(ctx, callCtx.scope.exclusionKey, callCtx.id, e.getTimeout(tool))) {
			return *lastResult
		}
		result := e.runWithTimeout(ctx, callCtx, tool, input)
		if isRetry && lastResult.Outcome != Failed { // The previous attempt may have taken effect.
			result = result.withUnknownOutcome()
		}
		lastResult = &result
		return result
	}
	toolCall := call.toToolCall()
	for _, hook := range slices.Backward(e.agent.Hooks) {
		if next := run; hook.Tool != nil {
			run = func(ctx context.Context) ToolResult { return hook.Tool(ctx, tool, toolCall, next) }
		}
	}
	return run(callCtx)
}

func (e *Executor) getTimeout(tool *Tool) time.Duration {
	return cmp.Or(tool.traits.Timeout, e.agent.ToolTimeout)
}

// runWithTimeout enforces the tool's timeout. The function runs on its own goroutine,
// which is the only way to stop waiting for one that ignores its context.
func (e *Executor) runWithTimeout(parent context.Context, callCtx *callContext, tool *Tool, input toolInput) ToolResult {
	timeout := e.getTimeout(tool)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	done := make(chan struct{})
	var attempt struct {
		output   Output
		err      error
		returned bool // false after runtime.Goexit
	}
	go func() {
		defer close(done)
		attempt.output, attempt.err = tool.callFunction(ctx, input)
		attempt.returned = true
	}()

	finished := true
	select {
	case <-done:
	case <-ctx.Done():
		finished = !tool.traits.ReadOnly && waitForClose(context.Background(), done, cancellationGracePeriod)
	}
	if !finished && !tool.traits.ReadOnly {
		for outer := callCtx; outer != nil; outer = getCallContext(outer.Context) { // It also blocks each enclosing run.
			addAbandonedCall(outer.scope.exclusionKey, outer.id, done)
		}
	}

	var result ToolResult
	mayHaveEffect := true
	switch {
	case finished && attempt.returned && attempt.err == nil:
		result.Output = attempt.output
	case ctx.Err() == nil && !attempt.returned:
		result, mayHaveEffect = newFailedResult(textFailed, fmt.Errorf("wield: tool %q called runtime.Goexit", tool.name)), false
	case ctx.Err() == nil:
		result = newFailedResult(textFailed, attempt.err)
		if text, ok := ErrorText(attempt.err); ok {
			result.Text = text
		}
		// A deadline inside the tool, such as an HTTP client's, leaves the outcome unknown too.
		mayHaveEffect = errors.Is(attempt.err, ErrUnknownOutcome) || errors.Is(attempt.err, context.DeadlineExceeded)
	case parent.Err() != nil:
		result = newFailedResult(textInterrupted, context.Cause(parent))
	default:
		result = newFailedResult(fmt.Sprintf("The tool timed out after %v.", timeout),
			fmt.Errorf("wield: tool %q timed out after %v: %w", tool.name, timeout, context.DeadlineExceeded))
	}
	result.ID, result.Name = callCtx.id, tool.name
	if mayHaveEffect && !tool.traits.ReadOnly {
		return result.withUnknownOutcome()
	}
	return result
}

// limitOutput applies the size limits to output, and tells the model what was omitted.
func (e *Executor) limitOutput(output Output) Output {
	output.Text = truncateText(output.Text, e.agent.MaxResultBytes)
	if len(output.JSON) > e.agent.MaxResultBytes {
		output.JSON = ""
	}
	size := 0
	for i, file := range output.Files {
		size += len(file.Data)
		if size > maxResultFileBytes {
			output.Text += fmt.Sprintf("\n[%d of the files were left out: a result may have %d MiB of them.]", len(output.Files)-i, maxResultFileBytes>>20)
			output.Files = output.Files[:i]
			break
		}
	}
	return output
}

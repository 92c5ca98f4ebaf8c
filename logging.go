package wield

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/wield/wield/schema"
)

// Log writes the approval requests, decisions and results in record to the agent's logger.
// [Executor.Execute] logs the records that it returns; call Log once for each other record.
func (e *Executor) Log(ctx context.Context, conversationID string, record Record) {
	for i := range record.calls {
		e.logCallChange(ctx, conversationID, &record.calls[i])
	}
}

// getLogger returns the logger, and the level for entries that are not errors.
func (e *Executor) getLogger() (*slog.Logger, slog.Level) {
	if e.agent.Logger != nil {
		return e.agent.Logger, slog.LevelInfo
	}
	return slog.Default(), slog.LevelDebug
}

func buildCallAttrs(conversationID string, call *callState) []slog.Attr {
	attrs := []slog.Attr{slog.String("tool", truncateText(call.name, maxToolNameBytes)), slog.String("call", call.id)}
	if conversationID != "" {
		attrs = append(attrs, slog.String("conversation", conversationID))
	}
	return attrs
}

// redactSecrets returns text without the values of the call's Secret parameters.
func (e *Executor) redactSecrets(call *callState, text string) string {
	if tool := e.tools.byName[call.name]; tool != nil {
		return tool.Redact([]byte(call.args), text)
	}
	return text
}

func (e *Executor) logCallStart(ctx context.Context, conversationID string, call *callState) {
	logger, level := e.getLogger()
	if !logger.Enabled(ctx, level) {
		return
	}
	attrs := buildCallAttrs(conversationID, call)
	if e.agent.LogContent {
		attrs = append(attrs, slog.String("args", e.redactSecrets(call, call.args)))
	}
	logger.LogAttrs(ctx, level, "wield: call", attrs...)
}

// logCallChange logs a call's decision, its wait for approval and its result, where it has them.
func (e *Executor) logCallChange(ctx context.Context, conversationID string, call *callState) {
	logger, level := e.getLogger()
	if decision := call.decision; decision != nil {
		logger.LogAttrs(ctx, level, "wield: decision", append(buildCallAttrs(conversationID, call),
			slog.Bool("allow", decision.Allow), slog.Bool("edited", call.edited), slog.String("reason", e.redactSecrets(call, decision.Reason)))...)
	}
	if call.stage == stageWaiting {
		logger.LogAttrs(ctx, level, "wield: waiting for approval", buildCallAttrs(conversationID, call)...)
	}
	if call.isOpen() {
		return
	}
	result := call.getResult()
	_, modelReadsCause := result.Err.(*modelVisibleError) //nolint:errorlint // The model does not read a wrapper's text.
	if result.Outcome == Unknown || result.Outcome == Failed && !modelReadsCause {
		level = slog.LevelError
	}
	if !logger.Enabled(ctx, level) {
		return
	}
	outcome := cmp.Or(string(result.Outcome), "succeeded")
	attrs := append(buildCallAttrs(conversationID, call), slog.String("outcome", outcome), slog.Duration("duration", result.Duration))
	validationErr, isValidationErr := errors.AsType[*schema.Error](result.Err)
	hasInvalidArgs := isValidationErr && result.Outcome == NotRun
	if hasInvalidArgs { // Log only the paths: the messages quote arguments that cannot be redacted reliably.
		paths := make([]string, len(validationErr.Problems))
		for i, problem := range validationErr.Problems {
			paths[i] = problem.Path
		}
		attrs = append(attrs, slog.Any("invalid", paths))
	} else if result.Err != nil {
		attrs = append(attrs, slog.String("error", e.redactSecrets(call, result.Err.Error())))
	}
	if panicErr, ok := errors.AsType[*panicError](result.Err); ok {
		attrs = append(attrs, slog.String("stack", string(panicErr.stack)))
	}
	if e.agent.LogContent && !hasInvalidArgs {
		attrs = append(attrs, slog.String("result", e.redactSecrets(call, result.Text)))
	}
	logger.LogAttrs(ctx, level, "wield: result", attrs...)
}

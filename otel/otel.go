// Package otel records traces and metrics of an agent with OpenTelemetry, following the
// semantic conventions for generative AI. Each run has a span, with a child span for
// each model turn and each tool call.
package otel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	global "go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/wield/wield"
)

// Options configure [Instrument]. The zero value is valid.
type Options struct {
	Name           string               // the agent's name in spans
	TracerProvider trace.TracerProvider // nil means the global provider
	MeterProvider  metric.MeterProvider // nil means the global provider

	// Content adds messages, arguments, results and error messages to spans,
	// except for file contents and the values of [wield.Secret] parameters.
	Content bool
}

const instrumentationScope = "github.com/wield/wield/otel"

// Instrument returns a copy of agent with a hook that records spans and metrics. Set
// agent.Model before calling it. For a manual loop, call Bind on the returned agent.
func Instrument(agent wield.Agent, opts Options) wield.Agent {
	meter := cmp.Or(opts.MeterProvider, global.GetMeterProvider()).Meter(instrumentationScope)
	newHistogram := func(name, unit, description string, bound, factor float64) metric.Float64Histogram {
		bounds := make([]float64, 14) // the conventions recommend this geometric series
		for i := range bounds {
			bounds[i], bound = bound, bound*factor
		}
		h, err := meter.Float64Histogram(name, metric.WithUnit(unit), metric.WithDescription(description), metric.WithExplicitBucketBoundaries(bounds...))
		if err != nil {
			global.Handle(err)
		}
		return h
	}
	in := &instruments{
		Options:          opts,
		tracer:           cmp.Or(opts.TracerProvider, global.GetTracerProvider()).Tracer(instrumentationScope),
		tools:            agent.Tools,
		runDuration:      newHistogram("gen_ai.invoke_agent.duration", "s", "The duration of an agent run.", 0.1, 2),
		toolDuration:     newHistogram("gen_ai.execute_tool.duration", "s", "The duration of a tool call.", 0.01, 2),
		turnDuration:     newHistogram("gen_ai.client.operation.duration", "s", "The duration of a model turn.", 0.01, 2),
		timeToFirstChunk: newHistogram("gen_ai.client.operation.time_to_first_chunk", "s", "The time until a streamed reply starts.", 0.01, 2),
		tokenUsage:       newHistogram("gen_ai.client.token.usage", "{token}", "The number of tokens in a model turn.", 1, 4),
	}
	if stringer, ok := agent.Model.(fmt.Stringer); ok {
		prefix, model, _ := strings.Cut(stringer.String(), ":")
		in.model = model
		in.modelAttrs = []attribute.KeyValue{semconv.GenAIProviderNameKey.String(cmp.Or(providerNames[prefix], prefix)), semconv.GenAIRequestModel(model)}
	}
	// The hook is outermost, so that it records the calls as the caller observes them.
	agent.Hooks = slices.Concat([]wield.Hook{{Run: in.traceRun, Model: in.traceModel, Tool: in.traceToolCall}}, agent.Hooks)
	return agent
}

// providerNames maps a model prefix to the conventions' provider name, where the two differ.
var providerNames = map[string]string{"openai-chat": "openai", "gemini": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai", "azure": "azure.ai.openai"}

type instruments struct {
	Options
	tracer     trace.Tracer
	model      string
	modelAttrs []attribute.KeyValue
	tools      []*wield.Tool

	runDuration, toolDuration, turnDuration, timeToFirstChunk, tokenUsage metric.Float64Histogram
}

// An operation is a span, and the attributes that it shares with its metrics.
type operation struct {
	trace.Span
	start time.Time
	attrs []attribute.KeyValue
}

func (in *instruments) startOperation(ctx context.Context, kind trace.SpanKind, name attribute.KeyValue, target string, attrs ...attribute.KeyValue) (context.Context, *operation) {
	op := &operation{start: time.Now(), attrs: append(slices.Clip(attrs), name)}
	ctx, op.Span = in.tracer.Start(ctx, strings.TrimSpace(name.Value.AsString()+" "+target), trace.WithSpanKind(kind), trace.WithAttributes(op.attrs...))
	if id, _ := ctx.Value(conversationKey{}).(string); id != "" {
		op.SetAttributes(semconv.GenAIConversationID(id))
	}
	return ctx, op
}

// recordFailure marks op as failed. text may hold private data, so it is recorded only if Content is set.
func (in *instruments) recordFailure(op *operation, errorType, text string) {
	op.attrs = append(op.attrs, semconv.ErrorTypeKey.String(errorType))
	op.SetAttributes(semconv.ErrorTypeKey.String(errorType))
	if !in.Content {
		text = errorType
	}
	op.SetStatus(codes.Error, truncateText(text))
}

func (op *operation) recordAndEnd(ctx context.Context, duration metric.Float64Histogram) {
	duration.Record(ctx, time.Since(op.start).Seconds(), metric.WithAttributes(op.attrs...))
	op.End()
}

// classifyError returns the low-cardinality error.type value for err.
func classifyError(err error) string {
	modelErr, isModelErr := errors.AsType[*wield.ModelError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case isModelErr:
		return strings.ReplaceAll(string(modelErr.Kind), " ", "_")
	case errors.Is(err, context.DeadlineExceeded):
		return "timeout"
	case errors.Is(err, wield.ErrUnknownOutcome):
		return "unknown_outcome"
	case errors.Is(err, wield.ErrLimit):
		return "limit"
	case errors.Is(err, wield.ErrBusy):
		return "busy"
	}
	return semconv.ErrorTypeOther.Value.AsString()
}

type conversationKey struct{}

func (in *instruments) traceRun(ctx context.Context, id string, next func(context.Context) (*wield.Result, error)) (*wield.Result, error) {
	attrs := slices.Clip(in.modelAttrs)
	if in.Name != "" {
		attrs = append(attrs, semconv.GenAIAgentName(in.Name))
	}
	ctx, op := in.startOperation(context.WithValue(ctx, conversationKey{}, id), trace.SpanKindInternal, semconv.GenAIOperationNameInvokeAgent, in.Name, attrs...)
	defer op.recordAndEnd(ctx, in.runDuration)
	result, err := next(ctx)
	if result != nil {
		op.SetAttributes(attribute.String("wield.status", string(result.Status)), attribute.Int("wield.steps", result.Steps))
	}
	if err != nil && !errors.Is(err, wield.ErrPaused) {
		in.recordFailure(op, classifyError(err), err.Error())
	}
	return result, err
}

func (in *instruments) traceToolCall(ctx context.Context, tool *wield.Tool, call wield.ToolCall, next func(context.Context) wield.ToolResult) wield.ToolResult {
	ctx, op := in.startOperation(ctx, trace.SpanKindInternal, semconv.GenAIOperationNameExecuteTool, call.Name,
		semconv.GenAIToolName(call.Name), semconv.GenAIToolType("function"))
	defer op.recordAndEnd(ctx, in.toolDuration)
	op.SetAttributes(semconv.GenAIToolCallID(call.ID), semconv.GenAIToolDescription(tool.Description()))
	result := next(ctx)
	if result.IsError() {
		in.recordFailure(op, classifyError(result.Err), tool.Redact(call.Args, fmt.Sprint(result.Err)))
	}
	if in.Content && op.IsRecording() {
		op.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(truncateText(tool.Redact(call.Args, string(call.Args)))))
		if !result.IsError() {
			op.SetAttributes(semconv.GenAIToolCallResultKey.String(truncateText(tool.Redact(call.Args, result.Text))))
		}
	}
	return result
}

func (in *instruments) traceModel(next wield.Model) wield.Model {
	return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		return func(yield func(wield.Event, error) bool) {
			ctx, op := in.startOperation(ctx, trace.SpanKindClient, semconv.GenAIOperationNameChat, in.model, in.modelAttrs...)
			defer op.recordAndEnd(ctx, in.turnDuration)
			awaitingFirstChunk := req.Stream
			if awaitingFirstChunk {
				op.SetAttributes(semconv.GenAIRequestStream(true))
			}
			if in.Content && op.IsRecording() {
				op.SetAttributes(semconv.GenAIInputMessagesKey.String(in.encodeMessages(req, req.Messages, "")))
			}
			for event, err := range next.Generate(ctx, req) {
				if retry, ok := event.(wield.Retry); ok {
					op.AddEvent("retry", trace.WithAttributes(semconv.ErrorTypeKey.String(classifyError(retry.Err))))
				} else if awaitingFirstChunk && err == nil {
					awaitingFirstChunk = false
					elapsed := time.Since(op.start).Seconds()
					op.SetAttributes(semconv.GenAIResponseTimeToFirstChunk(elapsed))
					in.timeToFirstChunk.Record(ctx, elapsed, metric.WithAttributes(op.attrs...))
				}
				if reply, ok := event.(*wield.Reply); ok {
					in.recordReply(ctx, op, req, reply)
				}
				if err != nil {
					in.recordFailure(op, classifyError(err), err.Error())
				}
				if !yield(event, err) {
					return
				}
			}
		}
	})
}

func (in *instruments) recordReply(ctx context.Context, op *operation, req *wield.Request, reply *wield.Reply) {
	usage := reply.Usage
	if reply.Model != "" {
		op.attrs = append(op.attrs, semconv.GenAIResponseModel(reply.Model))
		op.SetAttributes(semconv.GenAIResponseModel(reply.Model))
	}
	if reply.ID != "" {
		op.SetAttributes(semconv.GenAIResponseID(reply.ID))
	}
	op.SetAttributes(semconv.GenAIResponseFinishReasons(string(reply.Finish)))
	if in.Content && op.IsRecording() {
		op.SetAttributes(semconv.GenAIOutputMessagesKey.String(in.encodeMessages(req, []wield.Message{reply.Message}, reply.Finish)))
	}
	if usage == (wield.Usage{}) { // the model reported no usage, so zero counts would be false
		return
	}
	op.SetAttributes(
		semconv.GenAIUsageInputTokens(usage.Input), semconv.GenAIUsageOutputTokens(usage.Output), semconv.GenAIUsageReasoningOutputTokens(usage.Reasoning),
		semconv.GenAIUsageCacheReadInputTokens(usage.CacheRead), semconv.GenAIUsageCacheCreationInputTokens(usage.CacheWrite))
	in.tokenUsage.Record(ctx, float64(usage.Input), metric.WithAttributes(append(slices.Clip(op.attrs), semconv.GenAITokenTypeInput)...))
	in.tokenUsage.Record(ctx, float64(usage.Output), metric.WithAttributes(append(slices.Clip(op.attrs), semconv.GenAITokenTypeOutput)...))
}

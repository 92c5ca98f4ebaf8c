package otel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"testing"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/wield/wield"
	"github.com/wield/wield/otel"
	"github.com/wield/wield/wieldtest"
)

func logIn(user, password string) (string, error) {
	if user == "bob" {
		return "", errors.New("private: " + password)
	}
	return "welcome " + user + " " + password, nil
}

var tools = []*wield.Tool{wield.Must(wield.Func(logIn, "user", "password", wield.Secret("password")))}

func ExampleInstrument() {
	spans := tracetest.NewSpanRecorder()
	tracerProvider := trace.NewTracerProvider(trace.WithSpanProcessor(spans))
	model := wieldtest.Script(wieldtest.Call("log_in", `{"user":"ann","password":"x"}`), wieldtest.Say("You are in."))

	agent := wield.Agent{Model: model, Tools: tools}
	agent = otel.Instrument(agent, otel.Options{Name: "helpdesk", TracerProvider: tracerProvider})
	if _, err := agent.Run(context.Background(), wield.User("Log me in.")); err != nil {
		log.Fatal(err)
	}
	for _, span := range spans.Started() {
		fmt.Println(span.Name())
	}
	// Output:
	// invoke_agent helpdesk
	// chat script
	// execute_tool log_in
	// chat script
}

func TestSpansAndMetrics(t *testing.T) {
	for _, content := range []bool{false, true} {
		spans, reader := tracetest.NewSpanRecorder(), metric.NewManualReader()
		agent := otel.Instrument(wield.Agent{
			Tools: tools, Store: new(wield.MemoryStore), Logger: slog.New(slog.DiscardHandler),
			Model: wieldtest.Script(
				wieldtest.Call("log_in", `{"user":"ann","password":"hunter1"}`).Call("log_in", `{"user":"bob","password":"hunter2"}`).
					Call("login", `{"password":"hunter3"}`).Call("log_in", `{"user":"cy","pasword":"hunter4"}`).
					Call("log_in", `{"user":"di","password":["`+strings.Repeat("hunter5", 40)+`",1]}`).Usage(wield.Usage{Input: 10, Output: 3, CacheRead: 4}),
				wieldtest.Fail(&wield.ModelError{Kind: wield.KindRateLimit}),
			),
		}, otel.Options{
			TracerProvider: trace.NewTracerProvider(trace.WithSpanProcessor(spans)),
			MeterProvider:  metric.NewMeterProvider(metric.WithReader(reader)),
			Content:        content,
		})
		for event, err := range agent.Conversation("c7").Stream(t.Context(), wield.User("my question")) {
			if _, isResult := event.(*wield.Result); isResult != (err != nil) {
				t.Errorf("event %T has error %v, expected an error with the Result only", event, err)
			}
		}

		var lines []string
		root := spans.Started()[0].SpanContext()
		for i, span := range spans.Ended() {
			line := fmt.Sprint(span.Name(), " ", span.SpanKind(), " ", span.Status().Code, " ", span.Status().Description)
			for _, a := range span.Attributes() {
				line += fmt.Sprintf(" %s=%v", a.Key, a.Value.AsInterface())
			}
			lines = append(lines, line)
			if i < 4 && span.Parent().SpanID() != root.SpanID() {
				t.Errorf("%s is not a child of the run's span", span.Name())
			}
		}
		for i, substrings := range [][]string{
			{"chat script client Unset", "gen_ai.provider.name=wieldtest", "gen_ai.usage.input_tokens=10", "cache_read.input_tokens=4", "finish_reasons=[tool_calls]", "time_to_first_chunk"},
			{"execute_tool log_in internal Unset", "gen_ai.tool.call.id=call_1", "gen_ai.conversation.id=c7"},
			{"execute_tool log_in internal Error", "error.type=_OTHER"},
			{"chat script client Error", "error.type=rate_limit"},
			{"invoke_agent internal Error", "error.type=rate_limit", "wield.status=stopped"},
		} {
			for _, expected := range substrings {
				if !strings.Contains(lines[i], expected) {
					t.Errorf("%q is missing from %s", expected, lines[i])
				}
			}
		}
		spanText := strings.Join(lines, "\n")
		for _, text := range []string{"my question", `"ann"`, "welcome", "private"} {
			if strings.Contains(spanText, text) != content {
				t.Errorf("Content is %v, but the presence of %q is the opposite:\n%s", content, text, spanText)
			}
		}
		if strings.Contains(spanText, "hunter") {
			t.Errorf("a secret is in the spans:\n%s", spanText)
		}

		var data metricdata.ResourceMetrics
		if err := reader.Collect(t.Context(), &data); err != nil {
			t.Fatal(err)
		}
		got := map[string]uint64{}
		for _, m := range data.ScopeMetrics[0].Metrics {
			for _, p := range m.Data.(metricdata.Histogram[float64]).DataPoints {
				got[m.Name] += p.Count
				if m.Unit == "{token}" {
					got["tokens"] += uint64(p.Sum)
				}
			}
		}
		const expected = "map[gen_ai.client.operation.duration:2 gen_ai.client.operation.time_to_first_chunk:1 gen_ai.client.token.usage:2 gen_ai.execute_tool.duration:2 gen_ai.invoke_agent.duration:1 tokens:13]"
		if fmt.Sprint(got) != expected {
			t.Errorf("metrics: got %v, expected %s", got, expected)
		}
	}
}

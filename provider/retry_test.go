package provider_test

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func newStatusReply(code int, headers ...string) httpReply {
	r := httpReply{status: code, headers: map[string]string{}}
	for i := 0; i < len(headers); i += 2 {
		r.headers[headers[i]] = headers[i+1]
	}
	return r
}

func TestRetryDelays(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		failure                httpReply
		requests               int
		minElapsed, maxElapsed time.Duration
	}{
		"backoff":         {newStatusReply(529), 3, 1125 * time.Millisecond, 1500 * time.Millisecond},
		"seconds":         {newStatusReply(429, "Retry-After", "30.5"), 3, 61 * s, 61 * s},
		"milliseconds":    {newStatusReply(429, "Retry-After", "9", "Retry-After-Ms", "500"), 3, s, s},
		"date":            {newStatusReply(503, "Retry-After", "Sat, 01 Jan 2000 00:00:20 GMT"), 3, 20 * s, 21 * s},
		"gemini":          {httpReply{429, nil, `{"error":{"details":[{"retryDelay": "48s"}]}}`}, 3, 96 * s, 96 * s},
		"too long":        {newStatusReply(429, "Retry-After", "1e30"), 1, 0, 0},
		"retry forbidden": {newStatusReply(500, "X-Should-Retry", "false"), 1, 0, 0},
		"retry requested": {newStatusReply(400, "X-Should-Retry", "true"), 3, s, 2 * s},
		"auth":            {newStatusReply(401), 1, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			server, start := &fakeServer{replies: []httpReply{newOKReply(signedReplies["chat"]), c.failure}}, time.Now()
			agent := wield.Agent{Model: server.openModel(t, "openai-chat:m", provider.Retries(provider.DefaultRetries)), Tools: newWeatherTools(t)}
			result, err := agent.Run(t.Context(), helloMessages...)
			e, ok := errors.AsType[*wield.ModelError](err)
			if elapsed := time.Since(start); !ok || e.Status != c.failure.status || len(server.bodies) != 1+c.requests || elapsed < c.minElapsed || elapsed > c.maxElapsed {
				t.Errorf("%s: %v after %d requests and %v", name, err, len(server.bodies), elapsed)
			}
			if server.bodies[1] != server.getLastBody() || len(result.Messages) != 4 {
				t.Errorf("%s: the retry differs from the request in its body or message count: %v", name, result.Messages)
			}
		})
	}
}

func TestTruncatedStreamIsRetried(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		synctest.Test(t, func(t *testing.T) {
			s := streamFormats[wire]
			got := runTurn(t, newFakeServer(s.formatText("One, "), s.formatText("One, ", "two.")+s.end).openModel(t, specs[wire], provider.Retries(1)), streamRequest)
			got.assertReply(t, "One, two.", nil, wield.FinishStop)
			if len(got.retries) != 1 || got.retries[0].Wait == 0 {
				t.Errorf("retries: %v", got.retries)
			}
		})
	})
}

func TestErrorHasRequestIDAndUsage(t *testing.T) {
	s := &fakeServer{replies: []httpReply{{200, map[string]string{"Request-Id": "req_1"}, formatSSE(
		`{"type":"message_start","message":{"usage":{"input_tokens":7}}}`, `{"type":"error","error":{"type":"api_error","message":"Oops"}}`)}}}
	e := runTurn(t, s.openModel(t, "anthropic:m"), streamRequest).requireError(t, expectedError{wield.KindOverloaded, true})
	if e.Error() != "anthropic: overloaded: Oops (request req_1)" || e.Usage.Input != 7 {
		t.Errorf("got %v, %+v", e, e.Usage)
	}
}

func TestLostConnectionIsRetryable(t *testing.T) {
	cause := errors.New("connection reset")
	model := openWithTransport(t, roundTripper(func(*http.Request) (*http.Response, error) { return nil, cause }), "openai:m")
	if e := runTurn(t, model, streamRequest).requireError(t, expectedError{wield.KindOverloaded, true}); !errors.Is(e, cause) {
		t.Errorf("got %v", e)
	}
}

func TestFallback(t *testing.T) {
	newTruncatingModel := func() wield.Model {
		return newFakeServer(streamFormats["chat"].formatText("Half")).openModel(t, "openai-chat:m")
	}
	model := provider.Fallback(newTruncatingModel(), wieldtest.Script(wieldtest.Say("Whole.")))
	got := runTurn(t, model, streamRequest)
	got.assertReply(t, "Whole.", nil, wield.FinishStop)
	if len(got.retries) != 1 || fmt.Sprint(model) != "openai-chat:m" {
		t.Errorf("%v made the retries %v", model, got.retries)
	}

	got = runTurn(t, provider.Fallback(newTruncatingModel(), (&fakeServer{replies: []httpReply{newStatusReply(401)}}).openModel(t, "gemini:m")), streamRequest)
	got.assertError(t, expectedError{wield.KindAuth, false})
	assertContains(t, got.err.Error(), "gemini: auth", "openai-chat: cut off")

	truncated := wieldtest.Script(wieldtest.Fail(&wield.ModelError{Kind: wield.KindCutOff}))
	runTurn(t, provider.Fallback(truncated, wieldtest.Script(wieldtest.Say("No."))), streamRequest).assertError(t, expectedError{wield.KindCutOff, false})
}

func TestNilModelErrorNamesArgument(t *testing.T) {
	validModel := newFakeServer(minimalReplies["chat"]).openModel(t, specs["chat"])
	for expected, model := range map[string]wield.Model{
		"Fallback: model 1 of 1 is nil": provider.Fallback(nil),
		"Fallback: model 2 of 2 is nil": provider.Fallback(validModel, nil),
		"Retrying: the model is nil":    provider.Retrying(nil, 2),
	} {
		if err := runTurn(t, model, &wield.Request{Messages: helloMessages}).err; err == nil {
			t.Errorf("no error; expected %s", expected)
		} else {
			assertContains(t, err.Error(), expected)
		}
	}
}

package agui_test

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
)

// A testSite is a handler whose tool "refund" needs approval and sums its amounts.
type testSite struct {
	*testing.T
	handler       http.Handler
	agent         wield.Agent
	refundedCents atomic.Int64 // the sum of the cents
	log           strings.Builder
}

func newTestSite(t *testing.T, model wield.Model, tools ...*wield.Tool) *testSite {
	s := &testSite{T: t}
	refund := newTool("refund", func(cents int) string { s.refundedCents.Add(int64(cents)); return "paid" }, "cents", wield.Approve())
	s.agent = wield.Agent{
		Model: model, Tools: append(tools, refund), System: "the instructions",
		Store: new(wield.MemoryStore), Logger: slog.New(slog.NewTextHandler(&s.log, nil)),
	}
	return s.setOptions(headerIdentity)
}

var headerIdentity = agui.Options{Identify: func(r *http.Request) (string, error) { return r.Header.Get("User"), nil }}

// setOptions replaces the handler, as a restart would.
func (s *testSite) setOptions(options agui.Options) *testSite {
	handler, err := agui.NewHandler(s.agent, options)
	if err != nil {
		s.Fatal(err)
	}
	s.handler = handler
	return s
}

func newTool(name string, fn any, more ...any) *wield.Tool {
	return wield.Must(wield.Func(fn, append(more, wield.Name(name))...))
}

func formatInput(fields ...string) string {
	return "{" + strings.Join(append([]string{`"threadId":"t","runId":"r"`}, fields...), ",") + "}"
}

func formatMessageField(id string) string {
	return `"messages":[{"id":"` + id + `","role":"user","content":"hi"}]`
}

func formatResumeField(id, payload string) string {
	return `"resume":[{"interruptId":"` + id + `","status":"resolved","payload":` + payload + `}]`
}

var allowField = formatResumeField("call_1", `{"approved":true}`)

// newRequest returns a request from ada, with headers (alternating names and values) added.
func newRequest(ctx context.Context, body string, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(ctx, "POST", "/", strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("User", "ada")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	return r
}

type response struct {
	*httptest.ResponseRecorder
	t      *testing.T
	events []map[string]any
}

func (s *testSite) postInput(body string, headers ...string) response {
	return s.serveRequest(newRequest(s.Context(), body, headers...))
}

func (s *testSite) serveRequest(r *http.Request) response {
	got := response{ResponseRecorder: httptest.NewRecorder(), t: s.T}
	s.handler.ServeHTTP(got, r)
	for line := range strings.Lines(got.Body.String()) {
		if data, ok := strings.CutPrefix(line, "data: "); ok {
			var e map[string]any
			if err := json.Unmarshal([]byte(data), &e); err != nil {
				s.Errorf("%v: %s", err, data)
			}
			got.events = append(got.events, e)
		}
	}
	return got
}

// assertEnd checks the last event's outcome or error code.
func (r response) assertEnd(expected string) response {
	r.t.Helper()
	if len(r.events) == 0 {
		r.t.Fatalf("status %d, expected a stream: %s", r.Code, r.Body)
	}
	got := r.events[len(r.events)-1]["code"]
	if outcome, ok := r.events[len(r.events)-1]["outcome"].(map[string]any); ok {
		got = outcome["type"]
	}
	if got != expected {
		r.t.Errorf("ends in %v, expected %s:\n%s", got, expected, r.Body)
	}
	return r
}

func (r response) assertContains(texts ...string) response {
	r.t.Helper()
	return r.assertPresence(true, texts)
}

func (r response) assertNotContains(texts ...string) response {
	r.t.Helper()
	return r.assertPresence(false, texts)
}

func (r response) assertPresence(expected bool, texts []string) response {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Body.String(), text) != expected {
			r.t.Errorf("has %s: %v, expected %v:\n%s", text, !expected, expected, r.Body)
		}
	}
	return r
}

func (s *testSite) assertRefunded(expected int64) {
	s.Helper()
	if got := s.refundedCents.Load(); got != expected {
		s.Errorf("refunded %d, expected %d", got, expected)
	}
}

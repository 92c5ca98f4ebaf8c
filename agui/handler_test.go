package agui_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
	"github.com/wield/wield/wieldtest"
)

func TestCallersAreIsolated(t *testing.T) {
	s := newTestSite(t, newRefundModel())
	s.postInput(`{"threadId":"b/t","runId":"r",`+formatMessageField("private")+`}`, "User", "a").assertEnd("interrupt")
	for user, thread := range map[string]string{"b": "b/t", "a/b": "t", "a": "b%2Ft", "A": "b/t"} {
		start := `{"threadId":"` + thread + `","runId":"r"`
		s.postInput(start+`}`, "User", user).assertEnd("success").assertNotContains("private")
		s.postInput(start+`,`+allowField+`}`, "User", user).assertEnd("not_waiting")
	}
	s.assertRefunded(0)
}

func TestGuestsAreIsolated(t *testing.T) {
	s := newTestSite(t, newRefundModel()).setOptions(agui.Options{})
	cookie := s.postInput(formatInput(formatMessageField("private"))).assertEnd("interrupt").Result().Cookies()[0]
	if !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode {
		t.Errorf("the cookie is %v", cookie)
	}
	other := s.postInput(formatInput()).assertEnd("success").assertNotContains("private").Result().Cookies()[0]
	s.postInput(formatInput(allowField), "Cookie", other.Name+"="+other.Value).assertEnd("not_waiting")
	if got := s.postInput(formatInput(allowField)); got.Code != http.StatusUnauthorized {
		t.Errorf("with no cookie, status %d", got.Code)
	}
	s.postInput(formatInput(allowField), "Cookie", cookie.Name+"="+cookie.Value).assertEnd("success")
	if s.assertRefunded(5); strings.Contains(s.log.String(), cookie.Value) {
		t.Error("the cookie is in the log")
	}
	secure := s.postInput(formatInput(), "Origin", "https://example.com").Result().Cookies()[0]
	if !secure.Secure || !strings.HasPrefix(secure.Name, "__Host-") {
		t.Errorf("over HTTPS the cookie is %v", secure)
	}
}

func TestInvalidRequestsAreRejected(t *testing.T) {
	content := func(c string) string { return formatInput(`"messages":[{"id":"m","role":"user","content":` + c + `}]`) }
	for _, c := range []struct {
		body    string
		headers []string
		status  int
		text    string
	}{
		{formatInput(formatMessageField("m")), []string{"Sec-Fetch-Site", "cross-site"}, 403, "another site"},
		{formatInput(formatMessageField("m")), []string{"Origin", "https://other.test"}, 403, "another site"},
		{formatInput(formatMessageField("m")), []string{"Content-Type", "text/plain"}, 415, "application/json"},
		{formatInput(formatMessageField("m")), []string{"User", ""}, 401, "Sign in"},
		{content(`"` + strings.Repeat("x", 2000) + `"`), nil, 413, "1000 bytes"},
		{`{"threadId":`, nil, 400, "not valid"},
		{`{"threadId":7}`, nil, 400, "/threadId"},
		{`{"messages":[{"id":"m"`, nil, 400, "EOF"},
		{`{"messages":[{},`, nil, 400, "EOF"},
		{`{"runId":"r"}`, nil, 400, "threadId must be"},
		{content(`" "`), nil, 400, "empty"},
		{content(`7`), nil, 400, "content must be"},
		{content(`[{"type":"image","source":{"type":"url","value":"https://example.test/a.png"}}]`), nil, 400, "source"},
		{formatInput(formatResumeField("c", `{}`)), nil, 400, "approved"},
		{formatInput(formatResumeField("c", `{"approved":"false"}`)), nil, 400, "/resume/0/payload/approved"},
	} {
		model := wieldtest.Script()
		s := newTestSite(t, model).setOptions(agui.Options{Identify: headerIdentity.Identify, MaxRequestBytes: 1000})
		if got := s.postInput(c.body, c.headers...).assertContains(c.text); got.Code != c.status || len(model.Requests()) > 0 {
			t.Errorf("%.80s %v: status %d, expected %d", c.body, c.headers, got.Code, c.status)
		}
	}
}

func TestListsAreBounded(t *testing.T) {
	s := newTestSite(t, wieldtest.Script())
	s.postInput(formatInput(`"resume":null,"messages":[{}` + strings.Repeat(",{}", 99_999) + `]`)).assertEnd("success")
	s.postInput(formatInput(`"messages":[{}` + strings.Repeat(",{}", 100_000) + `]`)).assertContains("more than 100000 items")
}

func TestIdentifyKeepsItsErrorsPrivate(t *testing.T) {
	s := newTestSite(t, wieldtest.Script()).setOptions(agui.Options{Identify: func(*http.Request) (string, error) { return "ada", errors.New("hunter2") }})
	if got := s.postInput(formatInput()).assertNotContains("hunter2"); got.Code != http.StatusUnauthorized {
		t.Errorf("status %d", got.Code)
	}
}

func TestOriginsAndHosts(t *testing.T) {
	s := newTestSite(t, wieldtest.Script()).setOptions(agui.Options{Origins: []string{"https://app.test"}})
	loopback := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv6loopback})
	for host, expected := range map[string]int{"localhost:80": 200, "[::1]:80": 200, "app.test": 200, "shop.localhost:80": 200, "other.test:80": 403} {
		r := newRequest(loopback, formatInput())
		r.Host = host
		if s.serveRequest(r).Code != expected {
			t.Errorf("host %s: expected status %d", host, expected)
		}
	}
	for _, method := range []string{"OPTIONS", "POST"} {
		for origin, shared := range map[string]bool{"https://app.test": true, "https://other.test": false} {
			r := newRequest(t.Context(), formatInput(), "Origin", origin, "Sec-Fetch-Site", "same-site")
			r.Method = method
			if got := s.serveRequest(r); (got.Code < 300) != shared || (got.Header().Get("Access-Control-Allow-Origin") == origin) != shared {
				t.Errorf("%s from %s: %d %v", method, origin, got.Code, got.Header())
			}
		}
	}
}

func TestNewHandlerErrors(t *testing.T) {
	model, store := wieldtest.Script(), new(wield.MemoryStore)
	for expected, agent := range map[string]wield.Agent{
		"provider.Open":  {Store: store},
		"MemoryStore":    {Model: model},
		"https://app.ex": {Model: model, Store: store},
	} {
		if _, err := agui.NewHandler(agent, agui.Options{Origins: []string{"app.test"}}); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

// FuzzInput sends any body to a paused thread, and expects an HTTP error or a complete stream.
func FuzzInput(f *testing.F) {
	for _, seed := range []string{formatInput(), formatInput(formatMessageField("m2")), formatInput(allowField), formatInput(formatMessageField("m1"), formatResumeField("call_1", `{"approved":true,"editedArgs":[]}`)),
		formatInput(`"messages":[{"id":"m","role":"user","content":[{"type":"document","source":{"type":"data","value":"AA==","mimeType":"a/b"}}]}]`), "null", "[]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		s := newTestSite(t, newRefundModel())
		s.postInput(formatInput(formatMessageField("m1")))
		got := s.postInput(body)
		if got.Code == http.StatusOK && !strings.HasPrefix(got.events[len(got.events)-1]["type"].(string), "RUN_") {
			t.Errorf("the stream has no end:\n%s", got.Body)
		}
		if !strings.Contains(body, "true") {
			s.assertRefunded(0)
		}
	})
}

package mcp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/oauth2"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

func TestMCPExpiredSessionIsReinitialized(t *testing.T) {
	var runCount atomic.Int64
	f := newFakeServer(t, func(_ http.ResponseWriter, _ *http.Request, m rpcMessage) string {
		if m.Method == "tools/call" {
			runCount.Add(1)
		}
		return ""
	})
	tool := getTool(t, connectClient(t, f.newConfig()), "echo")
	f.expireSessions()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if got := callTool(t.Context(), tool, `{"a":1}`); got.Text != `{"a":1}` {
				t.Errorf("result = %q, %v", got.Text, got.Err)
			}
		})
	}
	group.Wait()
	if f.countRequests("initialize") != 2 || runCount.Load() != 8 {
		t.Errorf("%d handshakes and %d calls run, expected 2 and 8", f.countRequests("initialize"), runCount.Load())
	}
}

// newFakeServerWithCallHandler starts a fakeServer that passes every tools/call request to respond.
func newFakeServerWithCallHandler(t *testing.T, respond http.HandlerFunc) *fakeServer {
	return newFakeServer(t, func(w http.ResponseWriter, r *http.Request, m rpcMessage) string {
		if m.Method != "tools/call" {
			return ""
		}
		respond(w, r)
		return responseWritten
	})
}

func TestFailedCallsOverHTTP(t *testing.T) {
	newStatusHandler := func(code int, text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, code) }
	}
	for name, test := range map[string]struct {
		respond http.HandlerFunc
		outcome wield.Outcome
		calls   int
	}{
		"always expired":            {newStatusHandler(404, ""), wield.Failed, 2},
		"expired, as 400":           {newStatusHandler(400, "No valid session ID provided"), wield.Failed, 2},
		"bad request":               {newStatusHandler(400, "no"), wield.Failed, 1},
		"too many requests":         {newStatusHandler(429, ""), wield.Failed, 1},
		"bad gateway":               {newStatusHandler(502, ""), wield.Unknown, 1},
		"aborted connection":        {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, wield.Unknown, 1},
		"stream without a response": {func(w http.ResponseWriter, _ *http.Request) { sendEvent(w, ": working") }, wield.Unknown, 1},
		"unbounded body": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			for chunk, err := bytes.Repeat([]byte("x"), 1<<20), error(nil); err == nil; {
				_, err = w.Write(chunk)
			}
		}, wield.Unknown, 1},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFakeServerWithCallHandler(t, test.respond)
			got := callTool(t.Context(), getTool(t, connectClient(t, f.newConfig()), "echo"), "{}")
			if got.Outcome != test.outcome || f.countRequests("tools/call") != test.calls {
				t.Errorf("outcome %q after %d requests, expected %q after %d: %v", got.Outcome, f.countRequests("tools/call"), test.outcome, test.calls, got.Err)
			}
		})
	}
}

func TestMCPServerCrashOverHTTPHasUnknownOutcome(t *testing.T) {
	var f *fakeServer
	f = newFakeServerWithCallHandler(t, func(w http.ResponseWriter, _ *http.Request) {
		sendEvent(w, "id: 1\nretry: 1\ndata:") // an event id makes the client try to resume the stream
		f.Listener.Close()
		panic(http.ErrAbortHandler)
	})
	config := f.newConfig()
	config.HTTPClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	tool := getTool(t, connectClient(t, config), "echo")
	if got := callTool(t.Context(), tool, "{}"); got.Outcome != wield.Unknown {
		t.Errorf("result = %q, %v", got.Outcome, got.Err)
	}
	testutil.AssertContains(t, callTool(t.Context(), tool, "{}").Text, "was not run")
}

func TestMCPCancellationIsSentOverHTTP(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	f := newFakeServerWithCallHandler(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	if _, err := getTool(t, connectClient(t, f.newConfig()), "echo").Invoke(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
	waitUntil(t, "the server has received the cancellation", func() bool { return f.countRequests("notifications/cancelled") == 1 })
}

func TestCredentialsAreRedactedFromErrors(t *testing.T) {
	secrets := []string{"bearer-secret", "header-secret", "path-secret", "query-secret", "user-secret"}
	newConfigWithSecrets := func(url string) mcp.Config {
		return mcp.Config{
			URL:     strings.Replace(url, "//", "//me:user-secret@", 1) + "/s/path-secret?key=query-secret",
			Headers: map[string]string{"Authorization": "Bearer bearer-secret", "X-Tenant": "header-secret\n"},
		}
	}
	for _, method := range []string{"initialize", "tools/list", "tools/call"} {
		f := newFakeServer(t, func(_ http.ResponseWriter, r *http.Request, m rpcMessage) string {
			if m.Method == method {
				return m.formatError(-32000, fmt.Sprint("refused ", r.URL, r.Header))
			}
			return ""
		})
		client, err := mcp.Connect(t.Context(), newConfigWithSecrets(f.URL))
		if err == nil {
			err = callTool(t.Context(), getTool(t, client, "echo"), "{}").Err
			client.Close()
		}
		testutil.AssertContains(t, err, "refused", "X-Tenant:[[hidden]]")
		testutil.AssertNotContains(t, err, secrets...)
	}

	abortingServer := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer abortingServer.Close()
	config := newConfigWithSecrets(abortingServer.URL)
	_, err := mcp.Connect(t.Context(), config)
	testutil.AssertContains(t, err, abortingServer.Listener.Addr().String())
	var log bytes.Buffer
	slog.New(slog.NewJSONHandler(&log, nil)).Info("", "config", config)
	testutil.AssertNotContains(t, fmt.Sprintf("%v %+v %#v %s", err, config, []mcp.Config{config}, &log), secrets...)
}

func TestOnlySameOriginRedirectsAreFollowed(t *testing.T) {
	other := newFakeServer(t, nil)
	f := newFakeServer(t, func(w http.ResponseWriter, r *http.Request, _ rpcMessage) string {
		switch {
		case r.URL.Path == "/external":
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case r.URL.Path == "/mcp":
			http.Redirect(w, r, "/mcp/", http.StatusTemporaryRedirect)
		case r.Header.Get("X-Key") != "secret":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			return ""
		}
		return responseWritten
	})
	config := mcp.Config{URL: f.URL + "/mcp"}
	_, err := mcp.Connect(t.Context(), config)
	testutil.AssertContains(t, err, "HTTP 401; check the server's headers")

	config.Headers = map[string]string{"X-Key": "secret"}
	testutil.AssertContains(t, callTool(t.Context(), getTool(t, connectClient(t, config), "echo"), `{"a":1}`).Text, `{"a":1}`)

	config.URL = f.URL + "/external"
	_, err = mcp.Connect(t.Context(), config)
	testutil.AssertContains(t, err, "not followed")
	if n := other.countRequests("initialize") + other.countRequests("server/discover"); n > 0 {
		t.Errorf("the other host got %d requests", n)
	}
}

// A fakeOAuthHandler has a token only after Authorize has been called.
type fakeOAuthHandler struct{ isAuthorized atomic.Bool }

func (h *fakeOAuthHandler) TokenSource(context.Context) (oauth2.TokenSource, error) {
	if !h.isAuthorized.Load() {
		return nil, nil
	}
	return oauth2.StaticTokenSource(&oauth2.Token{AccessToken: "oauth-secret"}), nil
}

func (h *fakeOAuthHandler) Authorize(_ context.Context, _ *http.Request, resp *http.Response) error {
	h.isAuthorized.Store(true)
	return resp.Body.Close()
}

func TestOAuthTokenIsObtainedAndRedacted(t *testing.T) {
	config := newFakeServer(t, func(w http.ResponseWriter, r *http.Request, m rpcMessage) string {
		if m.Method == "tools/call" && r.Header.Get("Authorization") == "" {
			w.WriteHeader(http.StatusUnauthorized)
			return responseWritten
		} else if m.Params.Name == "pid" {
			return m.formatError(-32000, "expired: "+r.Header.Get("Authorization"))
		}
		return ""
	}).newConfig()
	config.OAuth = &fakeOAuthHandler{}
	client := connectClient(t, config)
	testutil.AssertContains(t, callTool(t.Context(), getTool(t, client, "echo"), `{"a":1}`).Text, `{"a":1}`)
	testutil.AssertContains(t, callTool(t.Context(), getTool(t, client, "pid"), "{}").Err, "expired: Bearer [hidden]")
}

func TestSSETransport(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "old"}, nil)
	server.AddTool(&sdk.Tool{Name: "echo", InputSchema: map[string]any{"type": "object"}},
		func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{StructuredContent: req.Params.Arguments}, nil
		})
	httpServer := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return server }, nil))
	t.Cleanup(httpServer.Close)
	for _, useSSE := range []bool{true, false} {
		got := callTool(t.Context(), getTool(t, connectClient(t, mcp.Config{URL: httpServer.URL, SSE: useSSE}), "echo"), `{"n":`+bigInteger+`}`)
		if got.JSON != `{"n":`+bigInteger+`}` {
			t.Errorf("with SSE %v: %q, %v", useSSE, got.Text, got.Err)
		}
	}
}

func TestToolListIsRefreshedWithoutSessions(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, &sdk.ServerOptions{
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.TTLMs = 3_600_000 },
	})
	add := func(name string) {
		schema := map[string]any{"type": "object", "properties": map[string]any{"region": map[string]any{"type": "string", "x-mcp-header": "Region"}}}
		server.AddTool(&sdk.Tool{Name: name, InputSchema: schema}, func(_ context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: req.Extra.Header.Get("Mcp-Param-Region")}}}, nil
		})
	}
	add("a")
	httpServer := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(httpServer.Close)
	client := connectClient(t, mcp.Config{URL: httpServer.URL})
	add("b")
	waitUntil(t, "the tool list has changed", func() bool { return len(client.Tools(t.Context())) == 2 })
	if got := callTool(t.Context(), getTool(t, client, "b"), `{"region":"eu"}`); got.Text != "eu" {
		t.Errorf("the header was %q: %v", got.Text, got.Err)
	}
}

package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

// protocolVersions has one stateless version and one with sessions.
var protocolVersions = []string{"2026-07-28", "2025-06-18"}

func connectSDKClient(t *testing.T, handler http.Handler, version string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	httpServer := httptest.NewServer(handler)
	t.Cleanup(httpServer.Close)
	session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).
		Connect(t.Context(), &sdk.StreamableClientTransport{Endpoint: httpServer.URL}, &sdk.ClientSessionOptions{ProtocolVersion: version})
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { session.Close() })
	if got := session.InitializeResult().ProtocolVersion; got != version {
		t.Fatalf("the protocol is %s, expected %s", got, version)
	}
	return session
}

// callToolWithSDK returns the text of a call's result or error.
func callToolWithSDK(ctx context.Context, session *sdk.ClientSession, name, args string) string {
	result, err := session.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: json.RawMessage(args)})
	if err != nil {
		return err.Error()
	}
	return result.Content[0].(*sdk.TextContent).Text
}

func TestHostAndOriginHeadersAreChecked(t *testing.T) {
	server := newServer(t, wield.Agent{}, mcp.ServerOptions{Hosts: []string{"Tools.example.com"}, Origins: []string{"https://app.example.com/"}})
	for _, test := range []struct {
		host, origin string
		status       int
	}{
		{"localhost:8080", "", 200},
		{"[::1]:8080", "", 200},
		{"127.0.0.1:8080", "http://127.0.0.1:8080", 200},
		{"tools.example.com:443", "https://app.example.com", 200},
		{"other.example.com", "", 403},
		{"other.example.com", "http://other.example.com", 403},
		{"localhost.example.com", "", 403},
		{"localhost:8080", "https://other.example.com", 403},
		{"localhost:8080", "http://localhost:3000", 403},
		{"localhost:8080", "null", 403},
	} {
		r := httptest.NewRequest("POST", "/", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18"}}`))
		r.Host, r.Header = test.host, http.Header{"Origin": {test.origin}, "Content-Type": {"application/json"}, "Accept": {"*/*"}}
		w := httptest.NewRecorder()
		server.ServeHTTP(w, r)
		if w.Code != test.status {
			t.Errorf("%+v: got %d, %s", test, w.Code, w.Body)
		}
	}
}

func TestCallerContextIsPerRequest(t *testing.T) {
	type userKey struct{}
	userTool := newFuncTool("who", func(ctx context.Context) (string, error) { return fmt.Sprint(ctx.Value(userKey{})), nil })
	for _, version := range protocolVersions {
		server := newServer(t, wield.Agent{
			Tools: []*wield.Tool{userTool, newConstantTool("secret", "x")},
			Permit: func(ctx context.Context, tool *wield.Tool) bool {
				return tool == userTool || ctx.Value(userKey{}) == "admin"
			},
		}, mcp.ServerOptions{})
		var admin atomic.Bool
		admin.Store(true)
		session := connectSDKClient(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if admin.Load() {
				r = r.WithContext(context.WithValue(r.Context(), userKey{}, "admin"))
			}
			server.ServeHTTP(w, r)
		}), version, nil)
		testutil.AssertContains(t, callToolWithSDK(t.Context(), session, "who", "{}"), "admin")

		admin.Store(false)
		testutil.AssertContains(t, callToolWithSDK(t.Context(), session, "who", "{}"), "<nil>")
		forbidden, missing := callToolWithSDK(t.Context(), session, "secret", "{}"), callToolWithSDK(t.Context(), session, "absent", "{}")
		if forbidden != strings.ReplaceAll(missing, "absent", "secret") {
			t.Errorf("%s: a forbidden tool returns %q, and a missing one %q", version, forbidden, missing)
		}
		if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 1 {
			t.Errorf("%s: listed %v, %v", version, list, err)
		}
	}
}

func TestServedCallIsCancelled(t *testing.T) {
	for _, version := range protocolVersions {
		tool, signal := newBlockingTool()
		server := newServer(t, wield.Agent{Tools: []*wield.Tool{tool}}, mcp.ServerOptions{})
		session := connectSDKClient(t, server, version, nil)
		ctx, cancel := context.WithCancel(t.Context())
		for _, cancelCall := range []func(){cancel, func() { server.Close() }} {
			go callToolWithSDK(ctx, session, "wait", "{}")
			<-signal
			cancelCall()
			<-signal
			ctx = t.Context()
		}
	}
}

func TestListenAndServeBindsToLoopback(t *testing.T) {
	logR, logW := io.Pipe()
	server := newServer(t, wield.Agent{Tools: newTestTools(), Logger: slog.New(slog.NewTextHandler(logW, nil))}, mcp.ServerOptions{})
	ctx, cancel := context.WithCancel(t.Context())
	serveErr := make(chan error)
	go func() { serveErr <- server.ListenAndServe(ctx, ":0") }()
	line, _ := bufio.NewReader(logR).ReadString('\n')
	logR.Close()
	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+/mcp`).FindString(line)
	if url == "" {
		t.Fatalf("the log has no loopback URL: %s", line)
	}
	const value = `{"z":` + bigInteger + `}`
	if got := callTool(ctx, getTool(t, connectClient(t, mcp.Config{URL: url}), "identity"), value); got.Text != value || got.JSON != value {
		t.Errorf("result = %q, %v", got.Text, got.Err)
	}
	cancel()
	if err := <-serveErr; !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
}

func TestOldestSessionIsEvicted(t *testing.T) {
	server := newServer(t, wield.Agent{Tools: newTestTools()}, mcp.ServerOptions{})
	oldest, newest := connectSDKClient(t, server, "2025-06-18", nil), connectSDKClient(t, server, "2025-06-18", nil)
	server.TrimSessions(1)
	waitUntil(t, "the oldest session is closed", func() bool { return callToolWithSDK(t.Context(), oldest, "hello", "{}") != "hello" })
	testutil.AssertContains(t, callToolWithSDK(t.Context(), newest, "hello", "{}"), "hello")
}

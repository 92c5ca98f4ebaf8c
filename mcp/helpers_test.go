package mcp_test

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

const bigInteger = "9007199254740993" // 2^53+1, which float64 cannot hold
// responseWritten is returned by a fakeServer's handler that has written the HTTP response itself.
const responseWritten = "-"

var discardLogger = slog.New(slog.DiscardHandler)

// An rpcMessage is a JSON-RPC message with its raw members.
type rpcMessage struct {
	ID     json.RawMessage `json:"id"`
	Method string          `json:"method"`
	Params struct {
		Name      string          `json:"name"`
		Cursor    string          `json:"cursor"`
		Arguments json.RawMessage `json:"arguments"`
		RequestID json.RawMessage `json:"requestId"`
		Meta      struct {
			Token json.RawMessage `json:"progressToken"`
		} `json:"_meta"`
	} `json:"params"`
	Result json.RawMessage `json:"result"`
	Error  json.RawMessage `json:"error"`
}

func (m rpcMessage) formatResult(result string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, m.ID, result)
}

func (m rpcMessage) formatError(code int, text string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":%d,"message":%q}}`, m.ID, code, text)
}

func formatTextResult(text string) string {
	data, _ := json.Marshal(text)
	return `{"content":[{"type":"text","text":` + string(data) + `}]}`
}

func formatToolList(names ...string) string {
	for i, name := range names {
		names[i] = fmt.Sprintf(`{"name":%q,"inputSchema":{"type":"object"}}`, name)
	}
	return `"tools":[` + strings.Join(names, ",") + `]`
}

// formatDefaultResponse returns the response of a 2025-11-25 server to m. The tool "echo"
// returns its arguments as text, and the tool "reply" returns them as the whole result.
func formatDefaultResponse(m rpcMessage) string {
	switch {
	case m.ID == nil:
		return ""
	case m.Method == "initialize":
		return m.formatResult(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"fake","version":"1"}}`)
	case m.Method == "tools/list":
		return m.formatResult("{" + formatToolList("echo", "reply", "hang", "exit", "env", "pid", "list_methods", "stop_reading") + "}")
	case m.Params.Name == "echo":
		return m.formatResult(formatTextResult(string(m.Params.Arguments)))
	case m.Params.Name == "reply":
		return m.formatResult(string(m.Params.Arguments))
	}
	return m.formatError(-32601, "no such method")
}

// A fakeServer is an HTTP MCP server that writes raw JSON, without the SDK.
type fakeServer struct {
	*httptest.Server
	mu       sync.Mutex
	session  int
	requests []rpcMessage
}

// newFakeServer starts a fakeServer. If handle returns a response or responseWritten,
// that replaces the default response.
func newFakeServer(t *testing.T, handle func(http.ResponseWriter, *http.Request, rpcMessage) string) *fakeServer {
	f := &fakeServer{}
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var m rpcMessage
		body, _ := io.ReadAll(r.Body)
		_ = json.Unmarshal(body, &m)
		f.mu.Lock()
		f.requests = append(f.requests, m)
		session := fmt.Sprint(f.session)
		f.mu.Unlock()
		if id := r.Header.Get("Mcp-Session-Id"); id != "" && id != session {
			http.Error(w, "gone", http.StatusNotFound)
			return
		}
		response := ""
		if handle != nil {
			response = handle(w, r, m)
		}
		response = cmp.Or(response, formatDefaultResponse(m))
		switch {
		case response == responseWritten:
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		case response == "":
			w.WriteHeader(http.StatusAccepted)
		default:
			if m.Method == "initialize" {
				w.Header().Set("Mcp-Session-Id", session)
			}
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, response)
		}
	}))
	t.Cleanup(f.Close)
	return f
}

func (f *fakeServer) newConfig() mcp.Config { return mcp.Config{URL: f.URL, Logger: discardLogger} }

func (f *fakeServer) expireSessions() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.session++
}

func (f *fakeServer) countRequests(method string) (count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range f.requests {
		if m.Method == method {
			count++
		}
	}
	return count
}

func sendEvent(w http.ResponseWriter, lines string) {
	w.Header().Set("Content-Type", "text/event-stream")
	fmt.Fprint(w, lines+"\n\n")
	w.(http.Flusher).Flush()
}

// newListHandler returns a handler that responds to tools/list with the given result members.
func newListHandler(members string) func(http.ResponseWriter, *http.Request, rpcMessage) string {
	return func(_ http.ResponseWriter, _ *http.Request, m rpcMessage) string {
		if m.Method == "tools/list" {
			return m.formatResult("{" + members + "}")
		}
		return ""
	}
}

// TestMain runs the tests and checks for goroutine leaks. With FAKE_SERVER_MODE set, it runs a stdio server instead.
func TestMain(m *testing.M) {
	if mode := os.Getenv("FAKE_SERVER_MODE"); mode != "" {
		runStdioServer(mode)
		os.Exit(0)
	}
	os.Exit(testutil.CheckGoroutineLeaks(m.Run()))
}

func newSubprocessConfig(mode string) mcp.Config {
	self, _ := os.Executable()
	return mcp.Config{Command: self, Env: map[string]string{"FAKE_SERVER_MODE": mode, "GORACE": "atexit_sleep_ms=0"}, Logger: discardLogger}
}

func runStdioServer(mode string) {
	switch mode {
	case "wield":
		server, _ := mcp.NewServer(wield.Agent{Tools: newTestTools(), Logger: discardLogger}, mcp.ServerOptions{})
		if err := server.ServeStdio(context.Background()); err != nil {
			panic(err)
		}
		return
	case "crash":
		fmt.Fprintln(os.Stderr, "cannot log in with", os.Getenv("API_KEY"))
		os.Exit(3)
	case "unresponsive":
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	case "verbose":
		os.Stderr.Write(bytes.Repeat([]byte("warning\n"), 1<<19))
		fmt.Print("\ufeffServer listening...\r\n{\"level\":\"info\"}\n\n")
	case "ignore-sigterm":
		signal.Ignore(syscall.SIGTERM)
		defer time.Sleep(time.Minute)
	case "launcher": // starts the server as its own child, as npx does
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stdin, cmd.Stdout = []string{"FAKE_SERVER_MODE=ignore-sigterm"}, os.Stdin, os.Stdout
		_ = cmd.Run()
		return
	}
	var methods []string
	var blockedCall rpcMessage
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m rpcMessage
		_ = json.Unmarshal(lines.Bytes(), &m)
		methods = append(methods, m.Method)
		switch {
		case m.Method == "server/discover" && mode == "exit-on-discover":
			os.Exit(1)
		case m.Method == "server/discover" && mode == "ignore-discover":
		case m.Method == "notifications/cancelled" && bytes.Equal(m.Params.RequestID, blockedCall.ID):
			fmt.Println(blockedCall.formatResult(formatTextResult("late")))
		case m.Params.Name == "hang":
			blockedCall = m
			fmt.Printf(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":%s,"progress":1,"total":4,"message":"begun"}}`+"\n", m.Params.Meta.Token)
		case m.Params.Name == "exit":
			fmt.Fprintln(os.Stderr, "out of memory")
			os.Exit(7)
		case m.Params.Name == "stop_reading":
			fmt.Println(m.formatResult(formatTextResult("")))
			time.Sleep(time.Minute)
		case m.Params.Name == "env":
			fmt.Println(m.formatResult(formatTextResult(strings.Join(os.Environ(), "\n"))))
		case m.Params.Name == "pid":
			fmt.Println(m.formatResult(formatTextResult(fmt.Sprint(os.Getpid()))))
		case m.Params.Name == "list_methods":
			fmt.Println(m.formatResult(formatTextResult(strings.Join(methods, " "))))
		case m.ID != nil:
			fmt.Println(formatDefaultResponse(m))
		}
	}
}

func connectClient(t *testing.T, configs ...mcp.Config) *mcp.Client {
	t.Helper()
	client, err := mcp.Connect(t.Context(), configs...)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

func getToolNames(tools []*wield.Tool) (list []string) {
	for _, tool := range tools {
		list = append(list, tool.Name())
	}
	return list
}

func getTool(t *testing.T, client *mcp.Client, name string) *wield.Tool {
	t.Helper()
	tools, err := wield.Select(client.Tools(t.Context()), name)
	testutil.RequireNoError(t, err)
	return tools[0]
}

// callTool returns the result that a model would receive.
func callTool(ctx context.Context, tool *wield.Tool, args string) wield.ToolResult {
	results, _ := wield.Agent{Tools: []*wield.Tool{tool}, Logger: discardLogger}.Bind().Call(ctx, wield.ToolCall{ID: "1", Name: tool.Name(), Args: []byte(args)})
	return results.ToolResults()[0]
}

func assertToolNames(t *testing.T, tools []*wield.Tool, expected ...string) {
	t.Helper()
	if got := getToolNames(tools); !slices.Equal(got, expected) {
		t.Errorf("tools = %q, expected %q", got, expected)
	}
}

// waitUntil polls condition, which depends on another process or connection, for up to 30 seconds.
func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for range 3000 {
		if condition() {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatalf("timed out waiting until %s", description)
}

// runOnBothTransports runs test against the default server, over stdio and over HTTP.
func runOnBothTransports(t *testing.T, test func(*testing.T, *mcp.Client)) {
	t.Run("stdio", func(t *testing.T) { test(t, connectClient(t, newSubprocessConfig("default"))) })
	t.Run("http", func(t *testing.T) { test(t, connectClient(t, newFakeServer(t, nil).newConfig())) })
}

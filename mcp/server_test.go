package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

type pair struct {
	Z int64  `json:"z"`
	A string `json:"a,omitempty"`
}

type tree struct {
	Children []tree `json:"children"`
}

// newFuncTool returns a tool without parameters that calls fn.
func newFuncTool[T any](name string, fn func(context.Context) (T, error), opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.NewTool(name, "A tool.", func(ctx context.Context, _ struct{}) (T, error) { return fn(ctx) }, opts...))
}

func newConstantTool[T any](name string, value T, opts ...wield.Option) *wield.Tool {
	return newFuncTool(name, func(context.Context) (T, error) { return value, nil }, opts...)
}

func newTestTools() []*wield.Tool {
	stdout := os.Stdout
	return []*wield.Tool{
		wield.Must(wield.NewTool("identity", "Returns its arguments.", func(_ context.Context, p pair) (pair, error) { return p, nil }, wield.ReadOnly())),
		newConstantTool("hello", "hello"),
		newFuncTool("private", func(context.Context) (string, error) { return "", errors.New("password is hunter2") }),
		newFuncTool("public", func(context.Context) (string, error) { return "", wield.Errorf("no such city") }),
		newFuncTool("panics", func(context.Context) (string, error) { panic("hunter2") }),
		newFuncTool("prints", func(context.Context) (string, error) {
			fmt.Print("no newline")
			if runtime.GOOS != "windows" {
				fmt.Fprint(stdout, " and more") // as a logger created before ServeStdio would
			}
			return "printed", nil
		}),
	}
}

func newServer(t *testing.T, agent wield.Agent, options mcp.ServerOptions) *mcp.Server {
	t.Helper()
	if agent.Logger == nil {
		agent.Logger = discardLogger
	}
	server, err := mcp.NewServer(agent, options)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

// A rawClient is a stdio client that writes raw JSON, without the SDK.
type rawClient struct {
	t        *testing.T
	in       *io.PipeWriter
	out      *bufio.Reader
	serveErr chan error
}

func newRawClient(t *testing.T, agent wield.Agent) *rawClient {
	server := newServer(t, agent, mcp.ServerOptions{})
	inR, inW := io.Pipe()
	outR, outW := io.Pipe()
	client := &rawClient{t, inW, bufio.NewReader(outR), make(chan error, 1)}
	go func() { client.serveErr <- server.Serve(t.Context(), inR, outW) }()
	t.Cleanup(func() { inW.Close(); outR.Close() })
	return client
}

// sendRequest sends a 2026-07-28 request that declares the elicitation capability.
func (c *rawClient) sendRequest(method, members string) {
	const meta = `"_meta":{"progressToken":"p","io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}`
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":{%s}}`+"\n", method, strings.TrimSuffix(meta+","+members, ","))
}

func (c *rawClient) readLine() string {
	c.t.Helper()
	line, err := c.out.ReadString('\n')
	testutil.RequireNoError(c.t, err)
	return line
}

func (c *rawClient) roundTrip(method, members string) string {
	c.sendRequest(method, members)
	return c.readLine()
}

func (c *rawClient) callTool(name, args string) string {
	return c.roundTrip("tools/call", fmt.Sprintf(`"name":%q,"arguments":%s`, name, args))
}

func TestListMatchesDefinitions(t *testing.T) {
	tools := []*wield.Tool{newTestTools()[0], newConstantTool("天气", "晴", wield.Idempotent())}
	definitions, err := mcp.Definitions(tools)
	testutil.RequireNoError(t, err)
	testutil.AssertContains(t, newRawClient(t, wield.Agent{Tools: tools}).roundTrip("tools/list", ""),
		`"tools":`+string(definitions),
		`"inputSchema":`+string(tools[0].Schema()), `"outputSchema":`+string(tools[0].ResultSchema()),
		`"idempotentHint":true,"readOnlyHint":true`, `"idempotentHint":true,"readOnlyHint":false`,
		`"title":"天气"`, `"name":"tool_`)
}

func TestNewServerRejectsInvalidTools(t *testing.T) {
	_, err := mcp.NewServer(wield.Agent{Tools: []*wield.Tool{newConstantTool("a", 1), newConstantTool("a", 2)}}, mcp.ServerOptions{})
	testutil.AssertContains(t, err, `two tools are named "a"`)
	_, err = mcp.Definitions([]*wield.Tool{nil})
	testutil.AssertContains(t, err, "nil")
}

func TestMCPEmptyArgumentsAccepted(t *testing.T) {
	client := newRawClient(t, wield.Agent{Tools: newTestTools()})
	for _, members := range []string{``, `,"arguments":null`, `,"arguments":{}`} {
		testutil.AssertContains(t, client.roundTrip("tools/call", `"name":"hello"`+members), `"text":"hello"`)
	}
}

func TestMCPBigIntegersArePreservedByServer(t *testing.T) {
	const value = `{"z":` + bigInteger + `,"a":"<"}`
	var m rpcMessage
	_ = json.Unmarshal([]byte(newRawClient(t, wield.Agent{Tools: newTestTools()}).callTool("identity", value)), &m)
	testutil.AssertContains(t, string(m.Result), `"structuredContent":{"z":`+bigInteger+`,"a":`, `"text":"{\"z\":`+bigInteger)
}

func TestMCPServeErrors(t *testing.T) {
	var log bytes.Buffer
	client := newRawClient(t, wield.Agent{Tools: newTestTools(), Logger: slog.New(slog.NewTextHandler(&log, nil))})
	for _, test := range [][3]string{
		{"identity", `{"z":"many"}`, "z: "},
		{"identity", `[]`, "not run"},
		{"private", "{}", "The tool failed."},
		{"public", "{}", "no such city"},
		{"panics", "{}", "The tool failed."},
	} {
		got := client.callTool(test[0], test[1])
		testutil.AssertContains(t, got, `"isError":true`, test[2])
		testutil.AssertNotContains(t, got, "hunter2", "goroutine")
	}
	testutil.AssertContains(t, &log, "password is hunter2", "panic: hunter2")
	testutil.AssertContains(t, client.callTool("nothing", "{}"), `"code":-32602`)
	for line, code := range map[string]string{"oops": "-32700", "[]": "-32600", `{"jsonrpc":"2.0","id":{}}`: "-32600"} {
		fmt.Fprintf(client.in, "\r\n%s\r\n", line)
		testutil.AssertContains(t, client.readLine(), code)
	}
	testutil.AssertContains(t, client.callTool("hello", "{}"), `"text":"hello"`)
}

func TestPanicInPermitBecomesInternalError(t *testing.T) {
	client := newRawClient(t, wield.Agent{Tools: newTestTools(), Permit: func(context.Context, *wield.Tool) bool { panic("hunter2") }})
	for _, got := range []string{client.roundTrip("tools/list", ""), client.callTool("hello", "{}")} {
		testutil.AssertContains(t, got, `"code":-32603`)
		testutil.AssertNotContains(t, got, "hunter2")
	}
}

func TestMCPServeOutputMatchesOutputSchema(t *testing.T) {
	tools := []*wield.Tool{
		newConstantTool("slice", []pair(nil)), newConstantTool("map", map[string]int(nil)), newConstantTool("pointer", (*pair)(nil)),
		newConstantTool("field", tree{}), newConstantTool("number", 3), newConstantTool[any]("any", nil),
		newConstantTool("trees", []tree{{Children: []tree{{}}}}), newConstantTool("tree", &tree{Children: []tree{{}}}),
		newConstantTool("own", wield.Output{JSON: `[[],[[]]]`}, wield.ResultSchema([]byte(`{"type":"array","items":{"$ref":"#"}}`))),
	}
	client := newRawClient(t, wield.Agent{Tools: tools})
	var list struct {
		Result struct {
			Tools []struct {
				Name         string
				OutputSchema map[string]any
			}
		}
	}
	if err := json.Unmarshal([]byte(client.roundTrip("tools/list", "")), &list); err != nil || len(list.Result.Tools) != len(tools) {
		t.Fatal(list, err)
	}
	for _, tool := range list.Result.Tools {
		compiler := jsonschema.NewCompiler()
		_ = compiler.AddResource("mem:output", tool.OutputSchema)
		compiled, err := compiler.Compile("mem:output")
		if err != nil || tool.OutputSchema["type"] != "object" {
			t.Fatalf("%s has the schema %v: %v", tool.Name, tool.OutputSchema, err)
		}
		var reply struct {
			Result struct{ StructuredContent any }
		}
		_ = json.Unmarshal([]byte(client.callTool(tool.Name, "{}")), &reply)
		if err := compiled.Validate(reply.Result.StructuredContent); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
	}
}

func TestServerEnforcesTimeoutAndSizeLimits(t *testing.T) {
	blocking := newFuncTool("blocking", func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }, wield.Timeout(1))
	long := strings.Repeat("x", 200)
	client := newRawClient(t, wield.Agent{Tools: []*wield.Tool{blocking, newConstantTool("text", long), newConstantTool("value", pair{A: long})}, MaxResultBytes: 100})
	testutil.AssertContains(t, client.callTool("blocking", "{}"), `"isError":true`, "timed out")
	testutil.AssertContains(t, client.callTool("text", "{}"), "Truncated")
	testutil.AssertContains(t, client.callTool("value", "{}"), `"isError":true`, "The tool ran", "Truncated")

	go fmt.Fprint(client.in, strings.Repeat("x", 17<<20))
	testutil.AssertContains(t, <-client.serveErr, "over the limit of 16 MiB")
}

func TestFilesAreServedAsContentBlocks(t *testing.T) {
	data := []byte("png")
	files := []wield.File{{MediaType: "image/png", Data: data}, {MediaType: "application/pdf", Name: "a b.pdf", Data: data}, {URL: "https://example.com/a"}}
	testutil.AssertContains(t, newRawClient(t, wield.Agent{Tools: []*wield.Tool{newConstantTool("files", files)}}).callTool("files", "{}"),
		`{"type":"image","mimeType":"image/png","data":"cG5n"}`, `"uri":"attachment:///a%20b.pdf"`, `"type":"resource_link"`)
}

func TestServedProgressStrictlyIncreases(t *testing.T) {
	client := newRawClient(t, wield.Agent{Tools: []*wield.Tool{newFuncTool("slow", func(ctx context.Context) (string, error) {
		for _, p := range []wield.Progress{{Text: "begun"}, {Text: "still"}, {Done: 2, Total: 3}} {
			wield.Report(ctx, p)
		}
		return "done", nil
	})}})
	testutil.AssertContains(t, client.callTool("slow", "{}"), `"message":"begun","progress":0}`)
	testutil.AssertContains(t, client.readLine(), `"message":"still","progress":0.000001}`)
	testutil.AssertContains(t, client.readLine(), `"progress":2,"total":3`)
	testutil.AssertContains(t, client.readLine(), `"text":"done"`)
}

// newBlockingTool returns a tool that signals when it starts and again when it is cancelled.
func newBlockingTool() (*wield.Tool, chan struct{}) {
	signal := make(chan struct{}, 2)
	return newFuncTool("wait", func(ctx context.Context) (string, error) {
		signal <- struct{}{}
		<-ctx.Done()
		signal <- struct{}{}
		return "", ctx.Err()
	}, wield.Timeout(1<<60)), signal
}

func TestMCPServeEOFCancelsRunningCalls(t *testing.T) {
	tool, signal := newBlockingTool()
	client := newRawClient(t, wield.Agent{Tools: []*wield.Tool{tool}})
	client.sendRequest("tools/call", `"name":"wait"`)
	<-signal
	client.in.Close()
	<-signal
	if err := <-client.serveErr; err != nil {
		t.Errorf("Serve returned %v", err)
	}
}

func TestServeStdioRedirectsToolOutput(t *testing.T) {
	var stderr bytes.Buffer
	config := newSubprocessConfig("wield")
	config.Stderr = &stderr
	client := connectClient(t, config)
	if got := callTool(t.Context(), getTool(t, client, "prints"), "{}"); got.Text != "printed" {
		t.Errorf("result = %q, %v", got.Text, got.Err)
	}
	client.Close()
	testutil.AssertContains(t, &stderr, "no newline")
}

func TestUnknownOutcomeReachesClient(t *testing.T) {
	server := httptest.NewServer(newServer(t, wield.Agent{Logger: slog.New(slog.DiscardHandler), Tools: []*wield.Tool{
		newFuncTool("unknown", func(context.Context) (string, error) { return "", wield.ErrUnknownOutcome }),
		newFuncTool("fail", func(context.Context) (string, error) { return "", wield.Errorf("no") }),
	}}, mcp.ServerOptions{}))
	t.Cleanup(server.Close)
	client := connectClient(t, mcp.Config{Name: "s", URL: server.URL})
	for name, expected := range map[string]wield.Outcome{"s__unknown": wield.Unknown, "s__fail": wield.Failed} {
		if got := callTool(t.Context(), getTool(t, client, name), "{}"); got.Outcome != expected {
			t.Errorf("%s: the outcome is %q, expected %q", name, got.Outcome, expected)
		}
	}
}

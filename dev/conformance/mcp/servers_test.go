package mcp_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
	"github.com/wield/wield/wieldtest"
)

const everythingScript = "node_modules/@modelcontextprotocol/server-everything/dist/index.js"

func findNode(t *testing.T) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs installed npm packages, which -short excludes")
	}
	path, err := exec.LookPath("node")
	if _, statErr := os.Stat(everythingScript); err != nil || statErr != nil {
		testenv.SkipOrFail(t, `Node.js, and "npm ci" in dev/conformance/mcp`)
	}
	return path
}

// startEverything starts server-everything on an HTTP transport, and returns its port and a function that kills it.
func startEverything(t *testing.T, transport, port string) (string, func()) {
	t.Helper()
	cmd := exec.Command(findNode(t), "--import", "./loopback.js", everythingScript, transport)
	cmd.Env = []string{"PORT=" + port}
	stdout, err := cmd.StdoutPipe()
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, cmd.Start())
	kill := sync.OnceFunc(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	t.Cleanup(kill)
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if port, ok := strings.CutPrefix(lines.Text(), "port "); ok {
			go func() { _, _ = io.Copy(io.Discard, stdout) }()
			return port, kill
		}
	}
	t.Fatal("the server did not listen")
	return "", nil
}

func connectClient(t *testing.T, configs ...mcp.Config) *mcp.Client {
	t.Helper()
	for i := range configs {
		configs[i].Logger = discardLogger
	}
	client, err := mcp.Connect(t.Context(), configs...)
	testutil.RequireNoError(t, err)
	t.Cleanup(func() { client.Close() })
	return client
}

// newCaller returns a function that calls the client's tools as a model would.
func newCaller(t *testing.T, client *mcp.Client) func(ctx context.Context, name, args string) wield.ToolResult {
	binding := wield.Agent{Tools: client.Tools(t.Context()), Logger: discardLogger}.Bind()
	return func(ctx context.Context, name, args string) wield.ToolResult {
		results, _ := binding.Call(ctx, wield.ToolCall{ID: "1", Name: name, Args: []byte(args)})
		return results.ToolResults()[0]
	}
}

func assertResult(t *testing.T, got wield.ToolResult, outcome wield.Outcome, text string) {
	t.Helper()
	if got.Outcome != outcome || !strings.Contains(got.Text, text) {
		t.Errorf("%s returned %q, %q, %v\nexpected %q, %q", got.Name, got.Outcome, got.Text, got.Err, outcome, text)
	}
}

const slowToolName = "trigger-long-running-operation"

func TestEverything(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]func(*testing.T) mcp.Config{
		"stdio": func(t *testing.T) mcp.Config {
			return mcp.Config{Command: findNode(t), Args: []string{everythingScript}}
		},
		"http": func(t *testing.T) mcp.Config {
			port, _ := startEverything(t, "streamableHttp", "0")
			return mcp.Config{URL: "http://127.0.0.1:" + port + "/mcp"}
		},
		"sse": func(t *testing.T) mcp.Config {
			port, _ := startEverything(t, "sse", "0")
			return mcp.Config{URL: "http://127.0.0.1:" + port + "/sse"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			client := connectClient(t, config(t))
			ctx, call := t.Context(), newCaller(t, client)
			for _, err := range client.Skipped() {
				if !strings.Contains(err.Error(), "only as an MCP task") || !errors.Is(err, errors.ErrUnsupported) {
					t.Error(err)
				}
			}
			t.Logf("%d tools, %d skipped", len(client.Tools(ctx)), len(client.Skipped()))

			assertResult(t, call(ctx, "echo", `{"message":"你好"}`), wield.Succeeded, "Echo: 你好")
			assertResult(t, call(ctx, "get-sum", `{"a":2,"b":"3"}`), wield.Succeeded, "is 5")
			assertResult(t, call(ctx, "get-sum", `{"a":2}`), wield.NotRun, "b")
			assertResult(t, call(ctx, "get-resource-links", `{"count":1}`), wield.Succeeded, "[Link: ")
			assertResult(t, call(ctx, "get-resource-reference", `{}`), wield.Succeeded, "Resource 1")
			assertResult(t, call(ctx, "get-resource-reference", `{"resourceId":-1}`), wield.Failed, "Invalid resourceId")
			if got := call(ctx, "get-tiny-image", ""); len(got.Files) != 1 || !bytes.HasPrefix(got.Files[0].Data, []byte("\x89PNG")) {
				t.Errorf("the image is %+v", got)
			}
			if got := call(ctx, "get-structured-content", `{"location":"Chicago"}`); !strings.HasPrefix(got.JSON, `{"temperature":`) || got.Text != got.JSON {
				t.Errorf("the structured result is %q, with the text %q", got.JSON, got.Text)
			}

			cancelCtx, cancel := context.WithCancel(ctx)
			defer cancel()
			got := call(wield.WithProgress(cancelCtx, func(p wield.Progress) {
				if p.Total == 5 {
					cancel()
				}
			}), slowToolName, `{"duration":1,"steps":5}`)
			if !errors.Is(got.Err, context.Canceled) {
				t.Errorf("a call cancelled at its first report returned %q, %v", got.Text, got.Err)
			}
			assertResult(t, call(ctx, "echo", `{"message":"after"}`), wield.Succeeded, "after")
		})
	}
}

func TestEverythingRestarts(t *testing.T) {
	t.Parallel()
	port, kill := startEverything(t, "streamableHttp", "0")
	ctx, call := t.Context(), newCaller(t, connectClient(t, mcp.Config{URL: "http://127.0.0.1:" + port + "/mcp"}))
	killOnProgress := wield.WithProgress(ctx, func(wield.Progress) { kill() })
	assertResult(t, call(killOnProgress, slowToolName, `{"duration":30,"steps":300}`), wield.Unknown, "returned no result")
	startEverything(t, "streamableHttp", port)
	assertResult(t, call(ctx, "echo", `{"message":"again"}`), wield.Succeeded, "again")
}

// TestFilesystem runs an agent with both reference servers, which a configuration file names.
func TestFilesystem(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testutil.RequireNoError(t, err)
	t.Setenv("NODE", findNode(t))
	t.Setenv("ROOT_DIR", dir)
	t.Setenv("OPENAI_API_KEY", "sk-parent")
	configs, err := mcp.ReadConfig("testdata/servers.json")
	testutil.RequireNoError(t, err)
	client := connectClient(t, configs...)
	tools := client.Tools(t.Context())
	for _, tool := range tools {
		readOnly := tool.Traits().ReadOnly
		if name := tool.Name(); readOnly && (strings.HasPrefix(name, "demo__") || name == "files__write_file") || !readOnly && name == "files__read_text_file" {
			t.Errorf("%s: read-only is %v", name, readOnly)
		}
	}
	if skipped := fmt.Sprint(client.Skipped()); strings.Contains(skipped, `"files"`) {
		t.Error(skipped)
	}
	t.Logf("%d tools", len(tools))

	quotePath := func(name string) []byte { quoted, _ := json.Marshal(filepath.Join(dir, name)); return quoted }
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(dir, "a.png"), []byte("png"), 0o600))
	model := wieldtest.Script(
		wieldtest.Call("files__write_file", fmt.Sprintf(`{"path":%s,"content":"你好"}`, quotePath("note.txt"))).
			Call("files__read_text_file", fmt.Sprintf(`{"path":%s}`, quotePath("note.txt"))).
			Call("files__read_text_file", fmt.Sprintf(`{"path":%s}`, quotePath("none.txt"))).
			Call("files__read_media_file", fmt.Sprintf(`{"path":%s}`, quotePath("a.png"))).
			Call("demo__get-env", "{}"),
		wieldtest.Say("Done."))
	result, err := wield.Agent{Model: model, Tools: tools, Logger: discardLogger}.Run(t.Context(), wield.User("Take a note."))
	testutil.RequireNoError(t, err)
	var got []wield.ToolResult
	for _, message := range result.Messages {
		got = append(got, message.ToolResults()...)
	}
	if written, _ := os.ReadFile(filepath.Join(dir, "note.txt")); string(written) != "你好" || got[1].Text != "你好" {
		t.Errorf("the file holds %q, and was read as %q", written, got[1].Text)
	}
	assertResult(t, got[2], wield.Failed, "ENOENT")
	if len(got[3].Files) != 1 || string(got[3].Files[0].Data) != "png" || got[3].Text != "" {
		t.Errorf("the image is %+v", got[3])
	}
	assertResult(t, got[4], wield.Succeeded, `"CONFIGURED": "1"`)
	if strings.Contains(got[4].Text, "sk-parent") {
		t.Error("the server inherited the parent's API key")
	}
}

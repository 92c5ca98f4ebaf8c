package mcp_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

var discardLogger = slog.New(slog.DiscardHandler)

type forecast struct {
	City string `json:"city"`
	Days int    `json:"days" default:"3"`
}

type tree struct {
	Children []tree `json:"children"`
}

func newTestTools() []*wield.Tool {
	newTool := func(name string, fn any, options ...any) *wield.Tool {
		return wield.Must(wield.Func(fn, append(options, wield.Name(name))...))
	}
	return []*wield.Tool{
		newTool("forecast", func(f forecast) forecast { return f }, wield.ReadOnly()),
		newTool("nil_slice", func() []forecast { return nil }),
		newTool("nil_pointer", func() *forecast { return nil }),
		newTool("trees", func() []tree { return []tree{{Children: []tree{{}}}} }),
		newTool("picture", func() wield.File { return wield.File{MediaType: "image/png", Data: []byte("png")} }),
		newTool("report", func() wield.File {
			return wield.File{MediaType: "application/pdf", Name: "a b.pdf", Data: []byte("pdf")}
		}),
		newTool("fail", func() error { return errors.New("hunter2") }),
		newTool("crash", func() { panic("hunter2") }),
		newTool("progress", func(ctx context.Context) string {
			if len(os.Args) == 2 && os.Args[1] == "serve" {
				fmt.Print("not a JSON-RPC message")
			}
			// A client discards a progress report that it reads together with the result, so send several.
			for range 10 {
				wield.Report(ctx, wield.Progress{Text: "working"})
				time.Sleep(20 * time.Millisecond)
			}
			return "done"
		}),
		newTool("refund", func(amount int) string { return fmt.Sprint("refunded ", amount) }, "amount", wield.Approve()),
		newTool("天气", func() {}),
	}
}

func newServer() *mcp.Server {
	return testutil.Must(mcp.NewServer(wield.Agent{Tools: newTestTools(), Logger: discardLogger}, mcp.ServerOptions{}))
}

// TestMain runs the tests or, with the argument "serve", wield's stdio server.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "serve" {
		os.Exit(m.Run())
	}
	if err := newServer().ServeStdio(context.Background()); err != nil {
		panic(err)
	}
}

func TestTypeScriptClients(t *testing.T) {
	t.Parallel()
	checkClient(t, findNode(t), "client.js")
}

func TestPythonClient(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("needs installed Python packages, which -short excludes")
	}
	python := os.Getenv("WIELD_PYTHON")
	if python == "" {
		testenv.SkipOrFail(t, "WIELD_PYTHON, a Python with dev/conformance/mcp/requirements.txt installed")
	}
	checkClient(t, python, "client.py")
}

// A session is what a client received on one connection.
type session struct {
	Version  string
	Tools    any
	Progress []string
	Results  []struct {
		IsError           bool
		StructuredContent any
		Content           []content
	}
}

type content struct {
	Text, MimeType, Data, Blob string
	Resource                   *content
}

func (c content) String() string {
	if c.Resource != nil {
		c = *c.Resource
	}
	return c.Text + c.MimeType + " " + c.Data + c.Blob
}

func decodeOutput[T any](t *testing.T, data []byte, err error) (value T) {
	t.Helper()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%v\n%s", err, exit.Stderr)
	}
	testutil.RequireNoError(t, err)
	testutil.RequireNoError(t, json.Unmarshal(data, &value))
	return value
}

func checkClient(t *testing.T, program, script string) {
	data, err := os.ReadFile("testdata/calls.json")
	calls := decodeOutput[[]struct {
		Name, Expected string
		Structured     any
		Error          bool
	}](t, data, err)
	data, err = mcp.Definitions(newTestTools())
	definitions := decodeOutput[any](t, data, err)

	server := newServer()
	httpServer := httptest.NewServer(server)
	defer httpServer.Close()
	defer server.Close()
	self, _ := os.Executable()
	data, err = exec.CommandContext(t.Context(), program, script, httpServer.URL, self, "serve").Output()
	sessions := decodeOutput[map[string]session](t, data, err)
	if strings.Contains(string(data), "hunter2") {
		t.Error("a private error reached the client")
	}

	for name, version := range map[string]string{"legacy stdio": "2025-11-25", "legacy http": "2025-11-25", "current stdio": "2026-07-28", "current http": "2026-07-28"} {
		t.Run(name, func(t *testing.T) {
			s := sessions[name]
			if s.Version != version || len(s.Results) != len(calls) {
				t.Fatalf("protocol %q and %d results, expected %q and %d", s.Version, len(s.Results), version, len(calls))
			}
			if !reflect.DeepEqual(s.Tools, definitions) {
				t.Errorf("listed %v\nexpected %v", s.Tools, definitions)
			}
			if !slices.Contains(s.Progress, "working") {
				t.Errorf("progress = %q", s.Progress)
			}
			for i, expected := range calls {
				got := s.Results[i]
				if got.IsError != expected.Error || !strings.Contains(fmt.Sprint(got.Content), expected.Expected) || !reflect.DeepEqual(got.StructuredContent, expected.Structured) {
					t.Errorf("got %+v\nexpected %+v", got, expected)
				}
			}
		})
	}
}

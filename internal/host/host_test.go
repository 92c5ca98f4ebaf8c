package host

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
)

func TestProxyToolsForwardCalls(t *testing.T) {
	var output strings.Builder
	h, err := Open(t.Context(), "testdata/tools", Options{Output: &output})
	if err != nil {
		t.Fatal(err)
	}
	defer h.Close()
	pay, draw, wait, hang := h.Tools[0], h.Tools[1], h.Tools[2], h.Tools[3]

	if expected := (wield.Traits{Idempotent: true, Approve: true, Timeout: time.Hour}); pay.Traits() != expected || !draw.Traits().ReadOnly {
		t.Errorf("traits: got %+v and %+v", pay.Traits(), draw.Traits())
	}
	if got := string(pay.ResultSchema()) + pay.Redact([]byte(`{"pin":"1234","cents":5}`), " 1234 5"); got != `{"type":"integer"} [secret] 5` {
		t.Errorf("result schema and secrets: got %s", got)
	}
	if out, err := draw.Invoke(t.Context(), []byte(`{"size":3000000}`)); err != nil || len(out.Files[0].Data) != 3000000 {
		t.Errorf("a file: got %d files, %v", len(out.Files), err)
	}

	binding := wield.Agent{Tools: h.Tools, Logger: slog.New(slog.DiscardHandler)}.Bind()
	for _, c := range []struct {
		name, tool, args string
		outcome          wield.Outcome
		text, cause      string
	}{
		{"a call that needs no approval returns its key length", "pay", `{"cents":5}`, wield.Succeeded, "32", ""},
		{"a call that needs approval", "pay", `{"cents":500}`, wield.NotRun, "approval", "approval"},
		{"a private error", "fail", `{"how":""}`, wield.Failed, "The tool failed.", "private"},
		{"a public error", "fail", `{"how":"shown"}`, wield.Failed, "no such order", "private: no such order"},
		{"an unknown outcome", "fail", `{"how":"unknown"}`, wield.Unknown, "unknown", "may have taken effect"},
		{"a panic", "fail", `{"how":"panic"}`, wield.Failed, "The tool failed.", "panic: private\ngithub.com/wield/wield/internal/host/testdata/tools.fail("},
		{"a value that only the Go type rejects", "fail", `{"how":"","addr":"x"}`, wield.Failed, "/addr", "/addr"},
		{"an exit", "fail", `{"how":"exit"}`, wield.Unknown, "unknown", "exit status 3"},
		{"a call after an exit", "pay", `{"cents":5}`, wield.Succeeded, "32", ""},
	} {
		answer, err := binding.Call(t.Context(), wield.ToolCall{ID: "1", Name: c.tool, Args: []byte(c.args)})
		r := answer.ToolResults()[0]
		if r.Outcome != c.outcome || !strings.Contains(r.Text, c.text) || strings.Contains(r.Text, "private") || err != nil && !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s: got %q, %q, %v", c.name, r.Outcome, r.Text, err)
		}
	}

	// Progress arrives while the tool runs, and cancellation reaches it.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err = wait.Invoke(wield.WithProgress(ctx, func(wield.Progress) { cancel() }), nil)
	if text, _ := wield.ErrorText(err); !errors.Is(err, context.Canceled) || !strings.HasPrefix(text, "stopped") {
		t.Errorf("a cancelled call: got %v", err)
	}

	// Close stops even a tool that ignores its context, and removes the build directory.
	_, err = hang.Invoke(wield.WithProgress(t.Context(), func(wield.Progress) { h.Close() }), nil)
	if !errors.Is(err, wield.ErrUnknownOutcome) || h.process.cmd.ProcessState == nil {
		t.Errorf("a call interrupted by Close: got %v, and the process is %v", err, h.process.cmd.ProcessState)
	}
	if _, err := os.Stat(h.tempDir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the build directory still exists: %v", err)
	}
	if _, err := pay.Invoke(t.Context(), []byte(`{"cents":5}`)); err == nil {
		t.Error("a call ran after Close")
	}
	if output.String() != "{\"ID\":1}\n" {
		t.Errorf("the package printed %q", output.String())
	}
}

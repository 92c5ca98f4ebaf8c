package mcp_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

func getServerPID(t *testing.T, client *mcp.Client) int {
	t.Helper()
	result := callTool(t.Context(), getTool(t, client, "pid"), "{}")
	pid, err := strconv.Atoi(result.Text)
	if err != nil {
		t.Fatal(result.Text, result.Err)
	}
	return pid
}

func isProcessRunning(pid int) bool {
	p, err := os.FindProcess(pid)
	return err == nil && p.Signal(syscall.Signal(0)) == nil
}

func TestMCPServerRestartsAfterCrash(t *testing.T) {
	client := connectClient(t, newSubprocessConfig("default"))
	first, listMethods := getServerPID(t, client), getTool(t, client, "list_methods")
	got := callTool(t.Context(), getTool(t, client, "exit"), "{}")
	if got.Outcome != wield.Unknown || !errors.Is(got.Err, wield.ErrUnknownOutcome) {
		t.Errorf("result = %q, %v", got.Outcome, got.Err)
	}
	testutil.AssertContains(t, got.Err, "exit status 7", "out of memory")
	testutil.AssertNotContains(t, got.Text, "out of memory")
	if got := callTool(t.Context(), listMethods, "{}").Text; strings.Count(got, "tools/call") != 1 {
		t.Errorf("the restarted server received %s, expected one call", got)
	}
	if getServerPID(t, client) == first {
		t.Error("the server was not restarted")
	}
}

func TestMCPChildProcessLifecycle(t *testing.T) {
	t.Parallel()
	t.Run("fills stderr and prints to stdout", func(t *testing.T) {
		getServerPID(t, connectClient(t, newSubprocessConfig("verbose")))
	})
	t.Run("fails its handshake", func(t *testing.T) {
		config := newSubprocessConfig("crash")
		config.Name, config.Env["API_KEY"] = "db", "sk-123"
		_, err := mcp.Connect(t.Context(), config)
		testutil.AssertContains(t, err, `server "db"`, "exit status 3", "cannot log in with [hidden]")
	})
	t.Run("never responds", func(t *testing.T) {
		config := newSubprocessConfig("unresponsive")
		config.StartTimeout = 100 * time.Millisecond
		_, err := mcp.Connect(t.Context(), config)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("err = %v", err)
		}
	})
	t.Run("exits on server/discover", func(t *testing.T) {
		getServerPID(t, connectClient(t, newSubprocessConfig("exit-on-discover")))
	})
	t.Run("ignores server/discover", func(t *testing.T) {
		t.Parallel()
		config := newSubprocessConfig("ignore-discover")
		config.StartTimeout = 6 * time.Second
		getServerPID(t, connectClient(t, config))
	})
	t.Run("is missing", func(t *testing.T) {
		_, err := mcp.Connect(t.Context(), mcp.Config{Command: "no-such-program"})
		testutil.AssertContains(t, err, `"no-such-program" was not found`)
		_, err = mcp.Connect(t.Context(), mcp.Config{Command: "no-such-program serve sk-123"})
		testutil.AssertContains(t, err, "its arguments go in args")
		testutil.AssertNotContains(t, err, "sk-123")
	})
	t.Run("keeps running after stdin is closed", func(t *testing.T) {
		t.Parallel()
		client := connectClient(t, newSubprocessConfig("ignore-sigterm"))
		pid := getServerPID(t, client)
		client.Close()
		if isProcessRunning(pid) {
			t.Error("the server was not terminated and reaped")
		}
	})
	t.Run("is the child of a launcher", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("reads /proc")
		}
		t.Parallel()
		client := connectClient(t, newSubprocessConfig("launcher"))
		pid := getServerPID(t, client)
		client.Close()
		waitUntil(t, "the server has exited", func() bool {
			stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ") // a zombie, which init must reap
		})
	})
	t.Run("stops reading", func(t *testing.T) {
		t.Parallel()
		client := connectClient(t, newSubprocessConfig("default"))
		callTool(t.Context(), getTool(t, client, "stop_reading"), "{}")
		ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
		defer cancel()
		_, err := getTool(t, client, "echo").Invoke(ctx, []byte(`{"a":"`+strings.Repeat("x", 1<<20)+`"}`))
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("err = %v", err)
		}
	})
}

func TestChildEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-parent")
	config := newSubprocessConfig("default")
	config.Env["CONFIGURED"], config.Env["PATH"] = "1", filepath.Dir(config.Command)
	config.Command = filepath.Base(config.Command) // so that it is found only in the PATH of config.Env
	got := callTool(t.Context(), getTool(t, connectClient(t, config), "env"), "{}").Text
	testutil.AssertContains(t, got, "CONFIGURED=1", "PATH="+config.Env["PATH"])
	testutil.AssertNotContains(t, got, "sk-parent")
}

func TestMCPCancellationIsSentOverStdio(t *testing.T) {
	client := connectClient(t, newSubprocessConfig("default"))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reports := make(chan wield.Progress, 1)
	ctx = wield.WithProgress(ctx, func(p wield.Progress) { reports <- p; cancel() })
	if _, err := getTool(t, client, "hang").Invoke(ctx, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("err = %v", err)
	}
	if got := <-reports; got != (wield.Progress{Text: "begun", Done: 1, Total: 4}) {
		t.Errorf("progress = %+v", got)
	}
	waitUntil(t, "the server has received the cancellation", func() bool {
		got := callTool(t.Context(), getTool(t, client, "list_methods"), "{}").Text
		testutil.AssertNotContains(t, got, "late")
		return strings.Contains(got, "notifications/cancelled")
	})
}

func TestCloseFailsRunningCalls(t *testing.T) {
	client := connectClient(t, newSubprocessConfig("default"))
	ctx := wield.WithProgress(t.Context(), func(wield.Progress) { go client.Close() })
	if got := callTool(ctx, getTool(t, client, "hang"), "{}"); got.Outcome != wield.Unknown {
		t.Errorf("result = %q, %v", got.Outcome, got.Err)
	}
}

//go:build unix

package processgroup

import (
	"context"
	"io"
	"os/exec"
	"testing"
)

func TestKillEndsDescendants(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", "(echo; sleep 20; echo orphan) & wait")
	Isolate(cmd)
	cmd.Cancel = func() error { return Kill(cmd.Process) }
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := out.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	cancel()
	if rest, _ := io.ReadAll(out); len(rest) > 0 || cmd.Wait() == nil {
		t.Errorf("the process group was not killed; output after cancellation: %q", rest)
	}
}

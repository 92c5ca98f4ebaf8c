package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/wield/wield/internal/processgroup"
)

const (
	// exitTimeout is how long a server has to exit after its stdin is closed, and again after each signal.
	exitTimeout = 2 * time.Second

	// pipeDrainTimeout is how long a server's pipes may stay open after it exits, since its children can inherit them.
	pipeDrainTimeout = 500 * time.Millisecond

	maxTailBytes = 2 << 10
)

// A subprocess is a stdio server that this program started.
type subprocess struct {
	cmd      *exec.Cmd
	stdin    io.Closer
	conn     *lineConn
	output   tailBuffer
	exited   chan struct{}
	stopOnce sync.Once
}

func startSubprocess(config Config) (*subprocess, error) {
	p := &subprocess{cmd: exec.Command(findProgram(config), config.Args...), exited: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir, p.cmd.WaitDelay = buildEnvironment(config), config.Dir, pipeDrainTimeout
	p.output.tee = config.Stderr
	p.cmd.Stderr = &p.output
	processgroup.Isolate(p.cmd)
	if config.Dir != "" {
		if _, err := os.Stat(config.Dir); err != nil { // the error from Start would name the program instead
			return nil, fmt.Errorf("invalid working directory: %w", err)
		}
	}

	// Wait would close a pipe from StdoutPipe before the last response had been read.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childStdout.Close()
	p.cmd.Stdout = childStdout
	stdin, err := p.cmd.StdinPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		stdout.Close()
		return nil, newStartError(config.Command, err)
	}
	p.stdin = stdin
	p.conn = newLineConn(stdout, stdin, maxResponseBytes, func(_ *lineConn, line []byte) { fmt.Fprintf(&p.output, "%s\n", line) })
	go func() {
		_ = p.cmd.Wait() // formatExitStatus reports the exit status
		_ = processgroup.Kill(p.cmd.Process)
		close(p.exited)
		waitForClose(pipeDrainTimeout, p.conn.lifetime.Done())
		p.conn.Close()
		stdout.Close()
	}()
	return p, nil
}

func newStartError(command string, err error) error {
	if !errors.Is(err, exec.ErrNotFound) && !errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("start: %w", err)
	}
	if program, _, hasSpace := strings.Cut(command, " "); hasSpace { // the rest of command may contain a credential
		return fmt.Errorf("the program whose name begins with %q was not found; command is only the program, and its arguments go in args", program+" ")
	}
	return fmt.Errorf("the program %q was not found; install it, or give its full path", command)
}

// findProgram resolves config.Command in the PATH of config.Env, or else returns it unchanged.
func findProgram(config Config) string {
	if filepath.Base(config.Command) == config.Command {
		for _, dir := range filepath.SplitList(config.Env["PATH"]) {
			if path, err := exec.LookPath(filepath.Join(dir, config.Command)); err == nil && filepath.IsAbs(path) {
				return path
			}
		}
	}
	return config.Command
}

func buildEnvironment(config Config) []string {
	env := []string{} // with nil, the subprocess would inherit every variable
	for _, name := range inheritedVariables {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	for name, value := range config.Env {
		env = append(env, name+"="+value)
	}
	return env
}

// waitForClose reports whether done is closed within timeout.
func waitForClose(timeout time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
		return false
	}
}

// shutDown terminates and reaps the subprocess. It does nothing if p is nil.
func (p *subprocess) shutDown() {
	if p == nil {
		return
	}
	p.stopOnce.Do(func() {
		p.stdin.Close()
		for _, signal := range []func(*os.Process) error{processgroup.Terminate, processgroup.Kill} {
			if waitForClose(exitTimeout, p.exited) {
				return
			}
			_ = signal(p.cmd.Process) // fails only if the process has exited
		}
		waitForClose(exitTimeout, p.exited)
	})
}

// formatExitStatus returns a suffix for an error message, with the exit status (if the process has exited) and its last output.
func (p *subprocess) formatExitStatus() string {
	if p == nil {
		return ""
	}
	var text string
	if waitForClose(2*pipeDrainTimeout, p.exited) {
		text = fmt.Sprintf("; the process exited (%v)", p.cmd.ProcessState)
	}
	if output := p.output.String(); output != "" {
		text += "; its last output:\n" + output
	}
	return text
}

// A tailBuffer keeps the last maxTailBytes written to it. Write never fails, so the subprocess never blocks on its stderr.
type tailBuffer struct {
	mu          sync.Mutex
	data        []byte
	isTruncated bool

	teeMu sync.Mutex
	tee   io.Writer
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.mu.Lock()
	t.isTruncated = t.isTruncated || len(t.data)+len(p) > maxTailBytes
	t.data = append(t.data, p[max(0, len(p)-maxTailBytes):]...)
	t.data = t.data[max(0, len(t.data)-maxTailBytes):]
	t.mu.Unlock()
	if t.tee != nil {
		t.teeMu.Lock()
		defer t.teeMu.Unlock()
		_, _ = t.tee.Write(p)
	}
	return len(p), nil
}

func (t *tailBuffer) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	data := t.data
	if t.isTruncated { // the partial first line may hold a fragment of a credential, which would not be redacted
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return string(bytes.TrimSpace(data))
}

// Package host builds a user's package from its source, runs it as a child
// process, and exposes its tools through proxies. Every command loads tools this
// way. It writes nothing into the user's source tree.
package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host/child"
	"github.com/wield/wield/internal/source"
)

// The timeouts for a built package to list its tools.
const (
	startTimeout = 2 * time.Minute // WieldTools may connect to servers.
	checkTimeout = 5 * time.Second
)

// Options configure how a package is built and run.
type Options struct {
	Tags string // build tags, separated by commas

	// Output gets what the package writes to its standard output and error, from
	// another goroutine. Nil discards it.
	Output io.Writer
}

// A Host is a running package. It must be closed.
type Host struct {
	// Tools are proxies for the package's tools, with their schemas, traits, approval
	// rules and secrets. Progress, cancellation, files and errors are forwarded.
	// If the process exits during a call, the next call restarts it.
	Tools []*wield.Tool

	// Sets are the tools read from the source: first of the package, then of its
	// imports that have tools. It is empty for a package of a published module.
	Sets []*source.Set

	// Dirs are the directories of the package and of the user's packages that it
	// imports. A change in any of them requires a new Host.
	Dirs []string

	unbound map[string]error // the error for each method tool that has no receiver, keyed by tool name
	tempDir string
	program string
	output  io.Writer

	mu      sync.Mutex
	process *process
	closed  bool
}

// Open builds and starts the package pkg, a directory or an import path. Its
// tools are those that its function WieldTools returns, or else those of its
// directives. The context bounds only the start.
func Open(ctx context.Context, pkg string, opts Options) (*Host, error) {
	p, err := newBuildPlan(ctx, pkg, opts.Tags)
	if err != nil {
		return nil, err
	}
	return p.startHost(ctx, opts.Output, startTimeout)
}

// CheckConstructors runs the tool constructors of a set that needs a run-time check,
// and calls no tool. If any constructor fails, it returns the set's problems. A package
// that fails to build or to start in time passes, because it may lack only its generated
// code. The generated test runs the constructors later.
func CheckConstructors(ctx context.Context, set *source.Set, tags string) error {
	p, err := newBuildPlan(ctx, set.Package.Dir, tags, set)
	if err != nil {
		return ctx.Err()
	}
	var output strings.Builder
	h, err := p.startHost(ctx, &output, checkTimeout)
	if err == nil {
		return h.Close()
	}
	for i, t := range p.constructedTools { // "var tools = Tools()" panics before the child can recover.
		if _, message, ok := strings.Cut(output.String(), "panic: "+formatErrorPrefix(t)); ok {
			message, _, _ = strings.Cut(message, "\n\ngoroutine ")
			return p.reportPanics(map[int]string{i: message})
		}
	}
	return errors.Join(set.Err(), ctx.Err())
}

func (p *buildPlan) startHost(ctx context.Context, output io.Writer, timeout time.Duration) (_ *Host, err error) {
	h := &Host{Sets: p.sets, Dirs: p.dirs, unbound: p.unbound, output: output}
	if h.tempDir, err = os.MkdirTemp("", "wield-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			h.Close()
		}
	}()
	if h.program, err = p.buildProgram(ctx, h.tempDir); err != nil {
		return nil, err
	}
	if h.process, err = startProcess(ctx, h.program, output, timeout); err != nil {
		return nil, fmt.Errorf("%s: %w", p.name, err)
	}
	handshake := h.process.handshake
	switch {
	case handshake.Panics != nil:
		return nil, p.reportPanics(handshake.Panics)
	case handshake.Err != "":
		return nil, fmt.Errorf("%s: WieldTools: %s", p.name, handshake.Err)
	}
	for _, t := range handshake.Tools {
		tool, err := h.newProxyTool(t)
		if err != nil {
			return nil, err
		}
		h.Tools = append(h.Tools, tool)
	}
	return h, nil
}

// CheckRunnable returns an error that names the fix if any of tools is a method with
// no receiver. Such a tool can be listed, but every call to it fails.
func (h *Host) CheckRunnable(tools ...*wield.Tool) error {
	for _, t := range tools {
		if err := h.unbound[t.Name()]; err != nil {
			return err
		}
	}
	return nil
}

// Close cancels the running calls, and returns after the process has exited.
func (h *Host) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	if h.process != nil {
		h.process.stopAndWait()
	}
	return os.RemoveAll(h.tempDir)
}

func (h *Host) newProxyTool(t child.Tool) (*wield.Tool, error) {
	opts := []wield.Option{wield.Schema([]byte(t.Schema)), wield.Secret(t.Secrets...)}
	add := func(isEnabled bool, opt wield.Option) {
		if isEnabled {
			opts = append(opts, opt)
		}
	}
	add(t.ResultSchema != "", wield.ResultSchema([]byte(t.ResultSchema)))
	add(t.Traits.ReadOnly, wield.ReadOnly())
	add(t.Traits.Idempotent, wield.Idempotent())
	add(t.Traits.Final, wield.Final())
	add(t.Traits.Deferred, wield.Deferred())
	add(t.Traits.Timeout > 0, wield.Timeout(t.Traits.Timeout))
	add(t.Traits.Approve, wield.ApproveIf(func(ctx context.Context, args json.RawMessage) bool {
		res, err := h.callTool(ctx, child.Request{Tool: t.Name, Args: args, CheckApproval: true})
		return err != nil || res.NeedsApproval
	}))
	return wield.NewTool(t.Name, t.Description, func(ctx context.Context, args json.RawMessage) (wield.Output, error) {
		res, err := h.callTool(ctx, child.Request{Tool: t.Name, Args: args})
		return res.Output, err
	}, opts...)
}

func (h *Host) callTool(ctx context.Context, req child.Request) (child.Response, error) {
	if err := h.unbound[req.Tool]; err != nil {
		return child.Response{}, err
	}
	p, err := h.ensureProcess(ctx)
	if err != nil {
		return child.Response{}, err
	}
	return p.callTool(ctx, req)
}

// ensureProcess returns the child process, and restarts it if it has exited.
func (h *Host) ensureProcess(ctx context.Context) (*process, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return nil, errors.New("the package's host is closed")
	}
	select {
	case <-h.process.done:
	default:
		return h.process, nil
	}
	p, err := startProcess(ctx, h.program, h.output, startTimeout)
	if err != nil {
		return nil, err
	}
	if p.handshake.Err != "" {
		p.stopAndWait()
		return nil, errors.New("WieldTools: " + p.handshake.Err)
	}
	h.process = p
	return p, nil
}

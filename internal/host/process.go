package host

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host/child"
)

// A process is one run of the built package.
type process struct {
	cmd       *exec.Cmd
	handshake child.Handshake
	requests  *os.File
	done      chan struct{} // closed after the process has exited and its responses are read

	sendMu sync.Mutex
	lastID atomic.Int64
	calls  sync.Map // request ID to *pendingCall
}

type pendingCall struct {
	progress chan wield.Progress
	result   chan child.Response
}

// startProcess starts program, and waits up to timeout for its handshake.
func startProcess(ctx context.Context, program string, output io.Writer, timeout time.Duration) (*process, error) {
	childIn, requests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	responses, childOut, err := os.Pipe()
	if err != nil {
		childIn.Close()
		requests.Close()
		return nil, err
	}
	cmd := exec.Command(program)
	cmd.Stdout, cmd.Stderr = output, output
	cmd.WaitDelay = time.Second // A process that a tool started may keep the output open.
	in, out := inheritFiles(cmd, childIn, childOut)
	cmd.Env = append(os.Environ(), fmt.Sprint(child.PipesVariable, "=", in, " ", out))
	err = cmd.Start()
	childIn.Close()
	childOut.Close()
	if err != nil {
		requests.Close()
		responses.Close()
		return nil, err
	}

	p := &process{cmd: cmd, requests: requests, done: make(chan struct{})}
	ready := make(chan struct{})
	go func() {
		var receiver sync.WaitGroup
		receiver.Go(func() {
			p.receiveResponses(responses, ready)
			requests.Close()
		})
		_ = cmd.Wait() // Callers report cmd.ProcessState instead.
		// On Unix, a process that an init function started may keep the pipe open.
		_ = responses.SetReadDeadline(time.Now().Add(time.Second))
		receiver.Wait()
		responses.Close()
		close(p.done)
	}()
	select {
	case <-ready:
		return p, nil
	case <-p.done:
		return nil, fmt.Errorf("the package exited (%v) before it listed its tools; check its init functions and WieldTools", cmd.ProcessState)
	case <-time.After(timeout):
		_ = cmd.Process.Kill() // The child reads no requests yet. Kill fails only if it has exited.
		<-p.done
		return nil, fmt.Errorf("the package did not list its tools within %v; check what its init functions, variables and WieldTools wait for", timeout)
	case <-ctx.Done():
		p.stopAndWait()
		return nil, ctx.Err()
	}
}

func (p *process) receiveResponses(responses io.Reader, ready chan<- struct{}) {
	dec := json.NewDecoder(responses)
	if dec.Decode(&p.handshake) != nil {
		return
	}
	close(ready)
	for {
		var res child.Response
		if dec.Decode(&res) != nil {
			return
		}
		entry, _ := p.calls.Load(res.ID)
		switch c, ok := entry.(*pendingCall); {
		case !ok: // The call has already returned.
		case res.Progress == nil:
			c.result <- res
		case len(c.progress) < cap(c.progress): // Drop progress for a slow consumer, so that it blocks no other call.
			c.progress <- *res.Progress
		}
	}
}

func (p *process) sendRequest(req child.Request) error {
	p.sendMu.Lock()
	defer p.sendMu.Unlock()
	return json.NewEncoder(p.requests).Encode(req)
}

// callTool returns when the tool returns, even after ctx is done, as an in-process
// function would. The agent must know whether a call is still running.
func (p *process) callTool(ctx context.Context, req child.Request) (child.Response, error) {
	c := &pendingCall{progress: make(chan wield.Progress, 64), result: make(chan child.Response, 1)}
	req.ID = int(p.lastID.Add(1))
	p.calls.Store(req.ID, c)
	defer p.calls.Delete(req.ID)
	if err := p.sendRequest(req); err != nil {
		return child.Response{}, fmt.Errorf("the package's process has ended: %w", err)
	}
	for cancelled := ctx.Done(); ; {
		select {
		case report := <-c.progress:
			wield.Report(ctx, report)
		case <-cancelled:
			_ = p.sendRequest(child.Request{ID: req.ID, Cancel: true}) // The send fails only if the process has exited.
			cancelled = nil
			if req.CheckApproval {
				return child.Response{}, ctx.Err()
			}
		case res := <-c.result:
			for len(c.progress) > 0 {
				wield.Report(ctx, <-c.progress)
			}
			if res.Err != nil {
				return res, res.Err
			}
			return res, nil
		case <-p.done:
			if len(c.result) == 0 {
				return child.Response{}, fmt.Errorf("the package's process ended (%v) during the call: %w", p.cmd.ProcessState, wield.ErrUnknownOutcome)
			}
		}
	}
}

// stopAndWait asks the process to exit, and kills it after child.ShutdownTimeout.
func (p *process) stopAndWait() {
	p.requests.Close()
	kill := time.AfterFunc(child.ShutdownTimeout, func() { _ = p.cmd.Process.Kill() }) // Kill fails only if the process has exited.
	defer kill.Stop()
	<-p.done
}

// Package child is the part of the host that is compiled into the user's package.
// The command embeds this file and overlays it on that build, so both sides always
// use the same protocol. It may import only wield and the standard library.
package child

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/schema"
)

// PipesVariable names the environment variable that holds the descriptors of the request
// and response pipes. Standard input and output remain available to the tools.
const PipesVariable = "WIELD_HOST_PIPES"

// ShutdownTimeout is how long calls have to return after the request pipe closes.
const ShutdownTimeout = 2 * time.Second

// A Handshake is the child's first message.
type Handshake struct {
	Tools  []Tool
	Err    string         // the error from WieldTools
	Panics map[int]string // the panics of the constructors passed to [NewLoader], keyed by index
}

// A Tool is the definition that the command needs to build a proxy.
type Tool struct {
	Name, Description    string
	Schema, ResultSchema string
	Traits               wield.Traits
	Secrets              []string
}

// A Request starts a call, or cancels the one with its ID.
type Request struct {
	ID            int
	Tool          string
	Args          []byte
	CheckApproval bool // Only check whether the call needs approval.
	Cancel        bool
}

// A Response is a call's progress or, if Progress is nil, its result.
type Response struct {
	ID            int
	Progress      *wield.Progress `json:",omitempty"`
	Output        wield.Output
	NeedsApproval bool   // the answer to a request with CheckApproval
	Err           *Error `json:",omitempty"`
}

// An Error is a serialized tool error, with the parts that determine the call's outcome.
type Error struct {
	Text      string  // the text for the developer only
	ModelText *string // the text that the model may read
	Problems  []schema.Problem
	Causes    []int // the indexes in sentinels of the errors that it wraps
}

var sentinels = []error{wield.ErrUnknownOutcome, context.DeadlineExceeded, context.Canceled}

func (e *Error) Error() string { return e.Text }

// Unwrap returns the parts of the original error that a caller can test for.
func (e *Error) Unwrap() (errs []error) {
	if e.ModelText != nil {
		errs = append(errs, wield.Errorf("%s", *e.ModelText))
	}
	if e.Problems != nil {
		errs = append(errs, &schema.Error{Problems: e.Problems})
	}
	for _, i := range e.Causes {
		errs = append(errs, sentinels[i])
	}
	return errs
}

// libraryFramesPattern matches the frames of a panic's stack trace above and below the user's code.
var libraryFramesPattern = regexp.MustCompile(`(?s)\ngoroutine \d+ .*?\npanic\([^\n]*\n[^\n]*|\n[^\n]*\n\t[^\n]*/wield_gen\.go:.*|\n[^\n]*/wield\.(NewTool|\(\*Tool\)).*`)

func serializeError(err error, hasRun bool) *Error {
	if err == nil {
		return nil
	}
	e := &Error{Text: libraryFramesPattern.ReplaceAllString(fmt.Sprintf("%+v", err), "")}
	if text, ok := wield.ErrorText(err); ok {
		e.ModelText = &text
	} else if invalid, ok := errors.AsType[*schema.Error](err); ok && !hasRun {
		// The tool's Go types reject more values than its schema can express.
		e.ModelText, e.Problems = new("This call was not run. Correct its arguments and call again.\n"+invalid.Error()), invalid.Problems
	}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			e.Causes = append(e.Causes, i)
		}
	}
	return e
}

type constructorPanics map[int]string

func (constructorPanics) Error() string { return "some tool constructors panicked" }

// NewLoader returns a function for [Serve] that calls each generated constructor.
func NewLoader(constructors ...func() *wield.Tool) func(context.Context) ([]*wield.Tool, error) {
	return func(context.Context) ([]*wield.Tool, error) {
		tools, failed := make([]*wield.Tool, len(constructors)), constructorPanics{}
		for i, construct := range constructors {
			func() {
				defer func() {
					if v := recover(); v != nil {
						failed[i] = fmt.Sprint(v)
					}
				}()
				tools[i] = construct()
			}()
		}
		if len(failed) > 0 {
			return nil, failed
		}
		return tools, nil
	}
}

// Serve lists the tools that load returns, and runs calls until the command closes the request pipe or exits.
func Serve(load func(context.Context) ([]*wield.Tool, error)) {
	var in, out uintptr
	if _, err := fmt.Sscan(os.Getenv(PipesVariable), &in, &out); err != nil {
		fmt.Fprintln(os.Stderr, "this program must be started by the wield command")
		os.Exit(2)
	}
	os.Unsetenv(PipesVariable)
	setCloseOnExec(syscall.CloseOnExec, in, out)
	// Ctrl-C reaches this process too. Ignore it, because the command decides what to cancel.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)

	ctx, stop := context.WithCancel(context.Background())
	requests := make(chan Request)
	go func() {
		for dec := json.NewDecoder(os.NewFile(in, "requests")); ; {
			var req Request
			if dec.Decode(&req) != nil {
				break
			}
			requests <- req
		}
		stop()
		close(requests)
		time.Sleep(ShutdownTimeout)
		os.Exit(0)
	}()

	s := &server{enc: json.NewEncoder(os.NewFile(out, "responses")), tools: map[string]*wield.Tool{}}
	s.sendMessage(s.buildHandshake(load(ctx)))
	var calls sync.WaitGroup
	var cancels sync.Map
	for req := range requests {
		if req.Cancel {
			if cancel, ok := cancels.Load(req.ID); ok {
				cancel.(context.CancelFunc)()
			}
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		cancels.Store(req.ID, cancel)
		calls.Go(func() {
			defer cancels.Delete(req.ID)
			defer cancel()
			s.handleRequest(ctx, req)
		})
	}
	calls.Wait()
}

// setCloseOnExec is generic because a descriptor's type differs by platform.
func setCloseOnExec[T ~int | ~uintptr](closeOnExec func(T), descriptors ...uintptr) {
	for _, fd := range descriptors {
		closeOnExec(T(fd))
	}
}

type server struct {
	tools map[string]*wield.Tool
	mu    sync.Mutex
	enc   *json.Encoder
}

func (s *server) sendMessage(message any) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.enc.Encode(message) // If the command has exited, the request pipe closes too.
}

func (s *server) buildHandshake(tools []*wield.Tool, err error) (h Handshake) {
	for i := 0; i < len(tools) && err == nil; i++ {
		if tools[i] == nil {
			err = fmt.Errorf("tool %d of %d is nil; check the error from its constructor", i+1, len(tools))
		} else if _, err = tools[i].Check(nil); errors.As(err, new(*schema.Error)) {
			err = nil // Empty arguments may be invalid. Any other error comes from an invalid option.
		}
	}
	if err != nil {
		h.Panics, _ = errors.AsType[constructorPanics](err)
		h.Err = err.Error()
		return h
	}
	for _, t := range tools {
		if s.tools[t.Name()] != nil {
			return Handshake{Err: fmt.Sprintf("two tools are named %q; rename one with tool.With(wield.Name(...))", t.Name())}
		}
		s.tools[t.Name()] = t
		h.Tools = append(h.Tools, Tool{t.Name(), t.Description(), string(t.Schema()), string(t.ResultSchema()), t.Traits(), t.Secrets()})
	}
	return h
}

// newInterceptingBinding returns a binding that calls run instead of tool for each valid call.
func newInterceptingBinding(tool *wield.Tool, run func(context.Context)) *wield.Binding {
	return wield.Agent{Tools: []*wield.Tool{tool}, Logger: slog.New(slog.DiscardHandler), Hooks: []wield.Hook{{
		Tool: func(ctx context.Context, _ *wield.Tool, _ wield.ToolCall, _ func(context.Context) wield.ToolResult) wield.ToolResult {
			run(ctx)
			return wield.ToolResult{}
		},
	}}}.Bind()
}

// handleRequest runs a call through a binding, which assigns its call key and applies the approval
// rules. The command enforces the limits, so the response is sent only when the tool returns.
func (s *server) handleRequest(ctx context.Context, req Request) {
	res := Response{ID: req.ID, Err: &Error{Text: fmt.Sprintf("tool %q called runtime.Goexit", req.Tool)}}
	defer func() { s.sendMessage(res) }()
	tool, call := s.tools[req.Tool], wield.ToolCall{ID: "call", Name: req.Tool, Args: req.Args}
	if req.CheckApproval {
		_, err := newInterceptingBinding(tool, func(context.Context) {}).Call(ctx, call)
		_, invalid := errors.AsType[*schema.Error](err)
		res.NeedsApproval, res.Err = err != nil && !invalid, nil
		return
	}
	ctx = wield.WithProgress(ctx, func(p wield.Progress) { s.sendMessage(Response{ID: req.ID, Progress: &p}) })
	hasRun := false
	_, err := newInterceptingBinding(tool, func(ctx context.Context) {
		out, err := tool.Invoke(ctx, req.Args)
		hasRun, res.Output, res.Err = true, out, serializeError(err, true)
	}).Call(ctx, call, wield.Allow(call.ID))
	if !hasRun {
		res.Err = serializeError(err, false)
	}
}

package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

var errClosed = errors.New("the client is closed")

// A remoteServer is the client's state for one server, across reconnections.
type remoteServer struct {
	config   Config
	log      *slog.Logger
	redactor *redactor

	lifetime       context.Context
	cancelLifetime context.CancelCauseFunc
	goroutines     sync.WaitGroup // the goroutines that open, monitor and close connections

	mu            sync.Mutex
	current       *connectAttempt
	useSSE        bool // the server supports only the older HTTP+SSE transport
	skipDiscovery bool // the server exits when it receives server/discover

	listSemaphore chan struct{} // holds a value while the tools are being listed
	toolList      atomic.Pointer[toolList]
	generation    atomic.Int64 // incremented whenever the tool list may have changed

	progressContexts sync.Map // maps the progress token of each running call to its context
	callCount        atomic.Int64
}

// A connectAttempt is a connection that may still be opening. No caller's context
// cancels it, since other callers may be waiting for it too.
type connectAttempt struct {
	done chan struct{}
	conn *connection
	err  error
}

// A connection is one session with a server.
type connection struct {
	session  *sdk.ClientSession
	process  *subprocess // nil for HTTP
	lifetime context.Context
	cancel   context.CancelFunc // closes the connection, once its calls have ended
}

func newRemoteServer(config Config) *remoteServer {
	config.StartTimeout = cmp.Or(config.StartTimeout, time.Minute)
	r := &remoteServer{
		config: config, log: cmp.Or(config.Logger, slog.Default()), redactor: newRedactor(config),
		useSSE: config.SSE, listSemaphore: make(chan struct{}, 1),
	}
	r.lifetime, r.cancelLifetime = context.WithCancelCause(context.Background())
	r.toolList.Store(&toolList{})
	return r
}

func (r *remoteServer) closeConnections() {
	r.mu.Lock()
	r.cancelLifetime(errClosed)
	r.mu.Unlock()
	r.goroutines.Wait()
}

// redactError returns err with the server's name added and credentials redacted. The
// result wraps only a context error or errors.ErrUnsupported, since any other cause may contain a credential.
func (r *remoteServer) redactError(err error) error {
	redacted := &redactedError{text: r.redactor.redactText(err.Error())}
	for _, cause := range []error{context.Canceled, context.DeadlineExceeded, errors.ErrUnsupported} {
		if errors.Is(err, cause) {
			redacted.cause = cause
		}
	}
	return fmt.Errorf("mcp: %v: %w", r.config, redacted)
}

type redactedError struct {
	text  string
	cause error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.cause }

// getConnection returns the current connection, or opens a new one if it has ended.
func (r *remoteServer) getConnection(ctx context.Context) (*connection, error) {
	r.mu.Lock()
	if r.lifetime.Err() != nil {
		r.mu.Unlock()
		return nil, errClosed
	}
	attempt := r.current
	if attempt == nil || attempt.isStale() {
		attempt = &connectAttempt{done: make(chan struct{})}
		r.current = attempt
		r.goroutines.Go(func() {
			attempt.conn, attempt.err = r.openConnection()
			r.generation.Add(1)
			close(attempt.done)
		})
	}
	r.mu.Unlock()
	select {
	case <-attempt.done:
		return attempt.conn, attempt.err
	case <-ctx.Done():
		if errors.Is(ctx.Err(), context.DeadlineExceeded) && errors.Is(context.Cause(ctx), ctx.Err()) {
			return nil, context.Cause(ctx) // the cause names the timeout that expired
		}
		return nil, ctx.Err()
	}
}

func (a *connectAttempt) isStale() bool {
	select {
	case <-a.done:
		return a.err != nil || a.conn.lifetime.Err() != nil
	default:
		return false
	}
}

// newTimeoutError returns the error for a server that exceeds Config.StartTimeout.
func (r *remoteServer) newTimeoutError() error {
	return fmt.Errorf("no response within %v (check that it is an MCP server, or raise StartTimeout): %w", r.config.StartTimeout, context.DeadlineExceeded)
}

// openConnection connects, and falls back to an older protocol or transport on failure. Calls to it never overlap.
func (r *remoteServer) openConnection() (*connection, error) {
	ctx, cancel := context.WithTimeoutCause(r.lifetime, r.config.StartTimeout, r.newTimeoutError())
	defer cancel()
	conn, status, err := r.performHandshake(ctx)
	if err == nil || ctx.Err() != nil {
		return conn, err
	}
	var fallback *bool // the setting that selects the older protocol or transport
	switch status {
	case 0:
		if r.config.Command != "" && !r.skipDiscovery { // some servers exit if the first request is not initialize
			fallback = &r.skipDiscovery
		}
	case http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed:
		if !r.useSSE && r.config.OAuth == nil {
			fallback = &r.useSSE
		}
	}
	if fallback == nil {
		return nil, err
	}
	*fallback = true
	if conn, _, retryErr := r.performHandshake(ctx); retryErr == nil {
		return conn, nil
	}
	*fallback = false
	return nil, err
}

// performHandshake opens a connection and initializes its session. After a failure,
// status is the status code of the last HTTP response.
func (r *remoteServer) performHandshake(ctx context.Context) (_ *connection, status int, err error) {
	conn := &connection{}
	conn.lifetime, conn.cancel = context.WithCancel(r.lifetime)
	streamCtx, cancelStreams := context.WithCancel(context.Background())
	var transport sdk.Transport
	var roundTripper *httpTransport
	if r.config.Command == "" {
		roundTripper = newHTTPTransport(streamCtx, r.config, r.redactor, r.useSSE)
		transport = roundTripper.newSDKTransport()
	} else if conn.process, err = startSubprocess(r.config); err == nil {
		transport = interceptingTransport{conn.process.conn}
	}
	release := func() {
		conn.cancel()
		cancelStreams()
		conn.process.shutDown()
	}
	if err != nil {
		release()
		return nil, 0, err
	}

	options := &sdk.ClientSessionOptions{}
	if r.skipDiscovery || r.useSSE {
		options.ProtocolVersion = "2025-11-25"
	}
	stop := context.AfterFunc(ctx, cancelStreams)
	conn.session, err = r.newSDKClient().Connect(ctx, transport, options)
	if !stop() {
		if err == nil {
			conn.session.Close()
		}
		err = context.Cause(ctx)
	}
	if err != nil {
		release()
		if roundTripper != nil {
			status = int(roundTripper.lastErrorStatus.Load())
		}
		return nil, status, fmt.Errorf("connect: %w%s%s", err, formatStatusHint(status), conn.process.formatExitStatus())
	}
	r.goroutines.Go(func() {
		_ = conn.session.Wait() // each failed call reports the error itself
		conn.cancel()
	})
	r.goroutines.Go(func() {
		<-conn.lifetime.Done()
		conn.process.shutDown() // before the session, whose Close blocks if the process has stopped reading
		conn.session.Close()
		release()
	})
	return conn, 0, nil
}

// discoverTimeout limits the wait for a response to server/discover, which some older servers ignore.
const discoverTimeout = 10 * time.Second

func (r *remoteServer) newSDKClient() *sdk.Client {
	client := sdk.NewClient(&sdk.Implementation{Name: "wield", Version: getProgramVersion()}, &sdk.ClientOptions{
		Capabilities:                &sdk.ClientCapabilities{},
		MultiRoundTrip:              &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler:      func(context.Context, *sdk.ToolListChangedRequest) { r.generation.Add(1) },
		ProgressNotificationHandler: r.forwardProgress,
	})
	client.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			// The SDK subscribes in the background, so an earlier change caused no notification.
			if method == "notifications/subscriptions/acknowledged" {
				r.generation.Add(1)
			}
			return next(ctx, method, req)
		}
	})
	client.AddSendingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if method == "server/discover" && r.config.Command != "" {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, min(discoverTimeout, r.config.StartTimeout/2))
				defer cancel()
			}
			result, err := next(ctx, method, req)
			if list, ok := result.(*sdk.ListToolsResult); ok {
				list.TTLMs = 0 // a list from the SDK's cache would bypass the transport, which captures the raw JSON
			}
			return result, err
		}
	})
	return client
}

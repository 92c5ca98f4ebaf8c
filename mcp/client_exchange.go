package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An exchange holds what the transport observed of one request. It bypasses the SDK,
// which decodes schemas and results into maps of float64, losing property order and the
// digits of large integers, and whose errors do not say whether a request was delivered.
type exchange struct {
	ctx   context.Context
	abort context.CancelCauseFunc

	mu sync.Mutex
	requestStatus
}

type requestStatus struct {
	isSent           bool // the server may have executed the request
	isSessionExpired bool // the server rejected the request because it does not know the session
	httpStatus       int  // zero unless the response had an error status
	response         *jsonrpc.Response
}

type exchangeKey struct{}

// getExchange returns the exchange in ctx. It returns nil once the exchange has ended,
// since the SDK sends the cancellation notification with the same context values.
func getExchange(ctx context.Context) *exchange {
	if ex, ok := ctx.Value(exchangeKey{}).(*exchange); ok && ex.ctx.Err() == nil {
		return ex
	}
	return nil
}

func (ex *exchange) getStatus() requestStatus {
	ex.mu.Lock()
	defer ex.mu.Unlock()
	return ex.requestStatus
}

func (ex *exchange) updateStatus(update func(*requestStatus)) {
	ex.mu.Lock()
	defer ex.mu.Unlock()
	update(&ex.requestStatus)
}

// A protocolError is a JSON-RPC error response from the server.
type protocolError struct{ cause *jsonrpc.Error }

func (e protocolError) Error() string {
	return fmt.Sprintf("%s (MCP error %d)", e.cause.Message, e.cause.Code)
}

// An unknownOutcomeError is a failure after the server may have executed the request.
type unknownOutcomeError struct{ error }

func (e unknownOutcomeError) Unwrap() error { return e.error }

// sendRequest calls send, which must make exactly one request, and returns the raw
// JSON result. If the connection had ended before the server could execute the
// request, it retries once on a new connection.
func (r *remoteServer) sendRequest(ctx context.Context, send func(context.Context, *sdk.ClientSession) error) (json.RawMessage, error) {
	for isFirstAttempt := true; ; isFirstAttempt = false {
		conn, err := r.getConnection(ctx)
		if err != nil {
			return nil, err
		}
		status, err := r.runExchange(ctx, conn, send)
		isDisconnected := status.isSessionExpired || !status.isSent && status.httpStatus == 0
		switch {
		case status.response != nil && status.response.Error == nil:
			return status.response.Result, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case isDisconnected:
			conn.cancel()
			if isFirstAttempt {
				continue
			}
		}
		if status.response != nil && status.httpStatus < http.StatusInternalServerError {
			if cause, ok := errors.AsType[*jsonrpc.Error](status.response.Error); ok {
				return nil, protocolError{cause}
			}
		}
		if conn.process != nil {
			conn.cancel()
		}
		if err == nil {
			err = errors.New("the response cannot be decoded")
		}
		err = fmt.Errorf("%w%s%s", err, formatStatusHint(status.httpStatus), conn.process.formatExitStatus())
		if status.isSent {
			return nil, unknownOutcomeError{err}
		}
		return nil, err
	}
}

func (r *remoteServer) runExchange(ctx context.Context, conn *connection, send func(context.Context, *sdk.ClientSession) error) (requestStatus, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(r.lifetime, func() { cancel(errClosed) })()
	ex := &exchange{ctx: ctx, abort: cancel}
	err := send(context.WithValue(ctx, exchangeKey{}, ex), conn.session)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return ex.getStatus(), err
}

// An interceptingTransport records the status of each exchange. It cannot wrap streamable
// HTTP, whose connection the SDK must see unwrapped; [httpTransport] handles that case.
type interceptingTransport struct{ sdk.Transport }

func (t interceptingTransport) Connect(ctx context.Context) (sdk.Connection, error) {
	conn, err := t.Transport.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &interceptingConn{Connection: conn}, nil
}

type interceptingConn struct {
	sdk.Connection
	pending sync.Map // maps a request's id to its exchange
}

func (c *interceptingConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	req, _ := msg.(*jsonrpc.Request)
	ex := getExchange(ctx)
	if ex == nil || req == nil || !req.IsCall() {
		return c.Connection.Write(ctx, msg)
	}
	c.pending.Store(req.ID, ex)
	context.AfterFunc(ctx, func() { c.pending.Delete(req.ID) })
	ex.updateStatus(func(s *requestStatus) { s.isSent = true })
	err := c.Connection.Write(ctx, msg)
	if _, isUnsent := errors.AsType[unsentError](err); isUnsent {
		ex.updateStatus(func(s *requestStatus) { s.isSent = false })
	}
	return err
}

func (c *interceptingConn) Read(ctx context.Context) (jsonrpc.Message, error) {
	msg, err := c.Connection.Read(ctx)
	if response, ok := msg.(*jsonrpc.Response); ok {
		if ex, ok := c.pending.LoadAndDelete(response.ID); ok {
			ex.(*exchange).updateStatus(func(s *requestStatus) { s.response = response })
			return &jsonrpc.Response{ID: response.ID, Result: json.RawMessage("{}")}, nil // so that the SDK does not decode the result too
		}
	}
	return msg, err
}

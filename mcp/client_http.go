package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// An httpTransport makes the HTTP requests of one connection. It adds Config.Headers,
// rejects requests to other origins, and records the status of each exchange.
type httpTransport struct {
	config          Config
	redactor        *redactor
	origin          string
	useSSE          bool
	base            http.RoundTripper
	streamCtx       context.Context // the context of the GET streams that belong to no request
	lastErrorStatus atomic.Int64    // zero unless the last response had an error status
}

func newHTTPTransport(streamCtx context.Context, config Config, redactor *redactor, useSSE bool) *httpTransport {
	config.HTTPClient = cmp.Or(config.HTTPClient, http.DefaultClient)
	u, _ := url.Parse(config.URL) // Connect has validated config.URL
	return &httpTransport{
		config: config, redactor: redactor, origin: formatOrigin(u), useSSE: useSSE, streamCtx: streamCtx,
		base: cmp.Or(config.HTTPClient.Transport, http.DefaultTransport),
	}
}

func formatOrigin(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return u.Scheme + "://" + net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), port))
}

func (t *httpTransport) newSDKTransport() sdk.Transport {
	client := *t.config.HTTPClient
	client.Transport = t
	if t.useSSE {
		return interceptingTransport{&sdk.SSEClientTransport{Endpoint: t.config.URL, HTTPClient: &client, MaxEventSize: maxResponseBytes}}
	}
	return &sdk.StreamableClientTransport{Endpoint: t.config.URL, HTTPClient: &client, MaxEventSize: maxResponseBytes, OAuthHandler: t.config.OAuth}
}

func (t *httpTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if origin := formatOrigin(req.URL); origin != t.origin {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, fmt.Errorf("the redirect or endpoint at %s is not followed, since its origin differs; if you trust it, set it as the server's url", origin)
	}
	ctx, ex := req.Context(), getExchange(req.Context())
	if ex != nil {
		ctx = ex.newRequestContext()
	} else if req.Method == http.MethodGet {
		ctx = t.streamCtx
	}
	req = req.Clone(ctx)
	for name, value := range t.config.Headers {
		if req.Header.Get(name) == "" {
			req.Header.Set(name, strings.TrimSpace(value))
		}
	}
	t.redactor.addAuthorization(req.Header.Get("Authorization"))
	updateStatus := func(update func(*requestStatus)) {
		if ex != nil && req.Method == http.MethodPost { // a GET only resumes the response stream
			ex.updateStatus(update)
		}
	}

	updateStatus(func(s *requestStatus) { *s = requestStatus{isSent: true} })
	t.lastErrorStatus.Store(0)
	resp, err := t.base.RoundTrip(req)
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		updateStatus(func(s *requestStatus) { s.isSent = false })
		if ex != nil && req.Method == http.MethodGet {
			ex.abort(err) // the SDK would otherwise retry for 30 seconds
		}
	}
	if err != nil {
		return nil, err
	}
	body := &interceptingBody{
		Closer: resp.Body, lines: bufio.NewReader(resp.Body), exchange: ex,
		isEventStream: strings.HasPrefix(strings.ToLower(resp.Header.Get("Content-Type")), "text/event-stream"),
	}
	resp.Body = body
	if status := resp.StatusCode; status >= http.StatusTemporaryRedirect {
		t.lastErrorStatus.Store(int64(status))
		inSession := req.Header.Get("Mcp-Session-Id") != "" || t.useSSE
		expired := ex != nil && inSession && isSessionExpired(status, body.lines)
		updateStatus(func(s *requestStatus) {
			s.isSent, s.httpStatus, s.isSessionExpired = status >= http.StatusInternalServerError, status, expired
		})
	}
	return resp, nil
}

// isSessionExpired reports whether the response says that the session is unknown. The
// protocol specifies status 404; servers based on the TypeScript SDK's examples send 400.
func isSessionExpired(status int, body *bufio.Reader) bool {
	if status == http.StatusBadRequest {
		head, _ := body.Peek(512)
		return bytes.Contains(bytes.ToLower(head), []byte("session"))
	}
	return status == http.StatusNotFound
}

// newRequestContext returns a context that is cancelled with the exchange, or a second later if the
// response has arrived. Cancelling before the body ends would prevent reuse of the connection.
func (ex *exchange) newRequestContext() context.Context {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ex.ctx))
	context.AfterFunc(ex.ctx, func() {
		if ex.getStatus().response != nil {
			time.AfterFunc(time.Second, cancel)
		} else {
			cancel()
		}
	})
	return ctx
}

// An interceptingBody limits the size of each message in a response body, and stores the
// JSON-RPC response in the exchange before the SDK can finish reading it.
type interceptingBody struct {
	io.Closer
	lines         *bufio.Reader
	exchange      *exchange // may be nil
	isEventStream bool      // if false, the body is one message

	unread  []byte
	message []byte
	err     error
}

func (b *interceptingBody) Read(p []byte) (int, error) {
	for len(b.unread) == 0 {
		if b.err != nil {
			return 0, b.err
		}
		b.unread, b.err = readLine(b.lines, maxResponseBytes)
		b.scanLine(b.unread)
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

func (b *interceptingBody) scanLine(line []byte) {
	if data, isData := bytes.CutPrefix(line, []byte("data:")); isData || !b.isEventStream {
		if b.message == nil {
			b.message = data[:len(data):len(data)]
		} else {
			b.message = append(b.message, data...)
		}
	}
	if len(b.message) > maxResponseBytes {
		b.unread, b.message, b.err = nil, nil, tooLargeError{maxResponseBytes}
	}
	if _, tooLarge := errors.AsType[tooLargeError](b.err); tooLarge && b.exchange != nil {
		b.exchange.abort(b.err)
	}
	if b.err == nil && (!b.isEventStream || len(bytes.TrimSpace(line)) > 0) {
		return
	}
	if b.exchange != nil && len(b.message) > 0 {
		msg, _ := decodeMessage(b.message) // the SDK reports an invalid message
		if response, ok := msg.(*jsonrpc.Response); ok {
			b.exchange.updateStatus(func(s *requestStatus) { s.response = response })
		}
	}
	b.message = nil
}

// formatStatusHint returns a suffix for an error message, with the HTTP status and its likely cause.
func formatStatusHint(status int) string {
	switch status {
	case 0:
		return ""
	case http.StatusUnauthorized, http.StatusForbidden:
		return fmt.Sprintf(" (HTTP %d; check the server's headers or its OAuth settings)", status)
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return fmt.Sprintf(" (HTTP %d; check the path in the server's url)", status)
	}
	return fmt.Sprintf(" (HTTP %d)", status)
}

package wire

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// sharedTransport keeps an idle connection for each concurrent run. The default transport
// keeps only two per host, so all other runs would dial again on every turn.
var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	t, ok := http.DefaultTransport.(*http.Transport)
	if !ok {
		return http.DefaultTransport
	}
	t = t.Clone()
	t.MaxIdleConns, t.MaxIdleConnsPerHost = 0, 8192
	if dial := t.DialContext; dial != nil {
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return pooledConn{conn}, nil
		}
	}
	return t
})

// A pooledConn copies a request body through a pooled buffer. A plain TCP connection
// allocates 32 KiB per request, which exceeds all other allocations of a turn.
type pooledConn struct{ net.Conn }

var copyBuffers = sync.Pool{New: func() any { return new([largeBufferSize]byte) }}

func (c pooledConn) ReadFrom(body io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*[largeBufferSize]byte)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, body, buf[:])
}

// restrictRedirects returns a copy of client that does not follow redirects to another origin.
// net/http would forward the history, and any key in a header other than Authorization.
func restrictRedirects(client *http.Client) *http.Client {
	if client == nil {
		client = &http.Client{Transport: sharedTransport()}
	}
	c := *client
	c.CheckRedirect = func(req *http.Request, via []*http.Request) error {
		if from := via[0]; req.URL.Scheme != from.URL.Scheme || req.URL.Host != from.URL.Host || req.Method != from.Method || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		if client.CheckRedirect != nil {
			return client.CheckRedirect(req, via)
		}
		return nil
	}
	return &c
}

// The default stall timeouts. A non-streamed reply sends no bytes until generation ends.
const (
	streamStallTimeout    = 5 * time.Minute
	nonStreamStallTimeout = 10 * time.Minute
)

// drainTimeout limits the wait for the end of a body after the reply is complete, which lets the connection be reused.
const drainTimeout = 100 * time.Millisecond

// An idleTimer cancels a request when a read of its body blocks for longer than timeout.
// Reads never reset its one timer, and time spent in the consumer is not counted.
type idleTimer struct {
	body      io.Reader
	timeout   time.Duration
	cancel    context.CancelFunc
	start     time.Time
	readStart atomic.Int64 // when the current read began, relative to start; negative between reads
	stalled   atomic.Bool

	mu    sync.Mutex
	timer *time.Timer // nil once stopped
}

func startIdleTimer(ctx context.Context, timeout time.Duration) (context.Context, *idleTimer) {
	t := &idleTimer{timeout: timeout, start: time.Now()}
	ctx, t.cancel = context.WithCancel(ctx)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer = time.AfterFunc(timeout, t.checkDeadline)
	return ctx, t
}

func (t *idleTimer) checkDeadline() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.timer == nil {
		return
	}
	remaining := t.timeout
	if since := t.readStart.Load(); since >= 0 {
		remaining -= time.Since(t.start) - time.Duration(since)
	}
	if remaining > 0 {
		t.timer.Reset(remaining)
		return
	}
	t.stalled.Store(true)
	t.cancel()
}

func (t *idleTimer) Read(p []byte) (int, error) {
	t.readStart.Store(int64(time.Since(t.start)))
	n, err := t.body.Read(p)
	t.readStart.Store(-1)
	return n, err
}

// drainBody discards the rest of the body, for at most drainTimeout.
func (t *idleTimer) drainBody() {
	t.mu.Lock()
	t.timeout = 0
	t.readStart.Store(0)
	t.timer.Reset(drainTimeout)
	t.mu.Unlock()
	_, _ = io.CopyN(io.Discard, t.body, largeBufferSize) // a failure only prevents reuse of the connection
}

func (t *idleTimer) stopAndCancel() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.timer.Stop()
	t.timer = nil
	t.cancel()
}

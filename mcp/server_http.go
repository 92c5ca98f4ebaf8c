package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/wield/wield/internal/hostcheck"
)

const (
	// firstStatelessVersion is the first protocol version without a handshake.
	firstStatelessVersion = "2026-07-28"

	// sessionIdleTimeout is how long an unused session is kept. It is long, since an
	// editor may be idle for hours, and some editors do not open a new session.
	sessionIdleTimeout = 24 * time.Hour

	// maxSessions bounds the memory of sessions that clients never close.
	maxSessions = 10_000

	// requestKeyHeader passes a request's key in [httpState.requestContexts] through the SDK.
	requestKeyHeader = "Wield-Request"
)

type httpState struct {
	// The SDK serves the newest protocol version only without sessions, while an
	// older client needs a session to cancel a call or to be asked for approval.
	stateless, stateful http.Handler

	requestContexts sync.Map // the contexts of the stateful requests in progress
}

func (h *httpState) initHandlers(server *sdk.Server) {
	getServer := func(*http.Request) *sdk.Server { return server }
	options := sdk.StreamableHTTPOptions{
		DisableLocalhostProtection:   true, // [Server.checkHostAndOrigin] replaces it, and can allow a proxy's host name
		MaxRequestBodyBytes:          maxRequestBytes,
		SessionTimeout:               sessionIdleTimeout,
		PropagateRequestCancellation: true,
	}
	h.stateful = sdk.NewStreamableHTTPHandler(getServer, &options)
	options.Stateless = true
	h.stateless = sdk.NewStreamableHTTPHandler(getServer, &options)
}

// ServeHTTP serves the streamable HTTP transport, on any path. It checks the Host
// and Origin headers (see [ServerOptions]), but does not authenticate the caller: wrap
// it in middleware for that. Tools and Permit see the values in each request's context.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.lifetime.Err() != nil {
		http.Error(w, "mcp: the server is closed", http.StatusServiceUnavailable)
		return
	}
	if err := s.checkHostAndOrigin(r); err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	if r.Header.Get("Mcp-Protocol-Version") >= firstStatelessVersion {
		s.http.stateless.ServeHTTP(w, r)
		return
	}
	if r.Header.Get("Mcp-Session-Id") == "" {
		s.trimSessions(maxSessions - 1)
	}
	key := rand.Text()
	s.http.requestContexts.Store(key, r.Context())
	defer s.http.requestContexts.Delete(key)
	r = r.Clone(r.Context())
	r.Header.Set(requestKeyHeader, key)
	s.http.stateful.ServeHTTP(w, r)
}

// trimSessions closes all but the newest keepCount sessions, once their calls have
// ended. Their clients then receive status 404, which tells them to open a new session.
func (s *Server) trimSessions(keepCount int) {
	sessions := slices.DeleteFunc(slices.Collect(s.sdk.Sessions()), func(session *sdk.ServerSession) bool { return session.ID() == "" })
	for _, session := range sessions[:max(0, len(sessions)-keepCount)] {
		go session.Close()
	}
}

func (s *Server) checkHostAndOrigin(r *http.Request) error {
	if !hostcheck.IsAllowed(r.Host, s.options.Hosts) {
		return fmt.Errorf("mcp: the host %q is not one of the server's allowed hosts", (&url.URL{Host: r.Host}).Hostname())
	}
	origin := r.Header.Get("Origin")
	matchesOrigin := func(allowed string) bool { return strings.EqualFold(strings.TrimSuffix(allowed, "/"), origin) }
	if origin != "" && !slices.ContainsFunc(s.options.Origins, matchesOrigin) && !matchesOrigin("http://"+r.Host) && !matchesOrigin("https://"+r.Host) {
		return fmt.Errorf("mcp: the origin %q is not one of the server's allowed origins", origin)
	}
	return nil
}

// newCallerContext returns the context for tools and Permit, which is cancelled with sdkCtx
// or when the server is closed. In an HTTP session it has the values of the current request:
// sdkCtx has those of the session's first request, which may be stale or from another caller.
func (s *Server) newCallerContext(sdkCtx context.Context, req sdk.Request) (context.Context, func()) {
	parent, hasRequestEnded := sdkCtx, false
	if req.GetSession().ID() != "" {
		requestCtx, ok := s.http.requestContexts.Load(req.GetExtra().Header.Get(requestKeyHeader))
		parent, hasRequestEnded = context.Background(), !ok
		if ok { // in a session, a lost connection does not cancel a call
			parent = context.WithoutCancel(requestCtx.(context.Context))
		}
	}
	ctx, cancel := context.WithCancel(parent)
	if hasRequestEnded {
		cancel()
	}
	stopOnSDKCancel, stopOnClose := context.AfterFunc(sdkCtx, cancel), context.AfterFunc(s.lifetime, cancel)
	return ctx, func() { stopOnSDKCancel(); stopOnClose(); cancel() }
}

// ListenAndServe serves HTTP at addr until ctx is done or the server is closed, and
// then closes the server. An addr without a host, such as ":8080", binds to the loopback
// interface; "0.0.0.0:8080" binds to all interfaces. It logs the server's URL.
func (s *Server) ListenAndServe(ctx context.Context, addr string) error {
	if !strings.Contains(addr, ":") {
		addr = ":" + addr
	}
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return fmt.Errorf("mcp: %w; give a port, or host:port", err)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return fmt.Errorf("mcp: %w", err)
	}
	defer s.Close()
	server := &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	disconnect := func() { server.Close() }
	defer context.AfterFunc(ctx, disconnect)()
	defer context.AfterFunc(s.lifetime, disconnect)()
	s.logger().InfoContext(ctx, "mcp: serving", "url", "http://"+listener.Addr().String()+"/mcp", "tools", len(s.tools))
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("mcp: %w", err)
	}
	return ctx.Err()
}

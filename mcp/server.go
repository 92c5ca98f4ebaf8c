package mcp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/wield/wield"
)

// ServerOptions are the settings of a [Server] in addition to those of its agent.
type ServerOptions struct {
	// Name and Version identify the server to its clients. Empty means "wield",
	// and the version of the program's module.
	Name, Version string

	// Hosts are the host names, such as "tools.example.com", that HTTP requests may
	// have in their Host header, in addition to localhost and IP addresses. Any
	// other host is rejected, to protect against DNS rebinding.
	Hosts []string

	// Origins are the web origins, such as "https://app.example.com", that may call
	// the server from a browser. The server's own origin is always allowed.
	Origins []string
}

// A Server serves tools to MCP clients, in every version of the protocol since
// 2024-11-05. It is safe for concurrent use, and runs clients' calls concurrently.
type Server struct {
	agent   wield.Agent
	options ServerOptions
	tools   []*servedTool
	sdk     *sdk.Server
	http    httpState

	lifetime       context.Context
	cancelLifetime context.CancelFunc
}

// NewServer returns a server for the agent's tools. The agent needs no model.
// Its limits on a call, Permit, Approver, Logger and Hooks apply to every call,
// and its System text is given to clients as the server's instructions.
//
// A call that needs approval goes to the agent's Approver. If that is nil, the client
// is asked to prompt its user. If the client lacks elicitation, the call is not run.
func NewServer(agent wield.Agent, options ServerOptions) (*Server, error) {
	if err := agent.Validate(); err != nil {
		return nil, err
	}
	if err := options.validateFields(); err != nil {
		return nil, err
	}
	tools, err := newServedTools(agent.Tools)
	if err != nil {
		return nil, err
	}
	s := &Server{agent: agent, options: options, tools: tools}
	if agent.Approver == nil {
		s.agent.Approver = (&elicitationApprover{signingKey: []byte(rand.Text())}).approveCall
	}
	s.lifetime, s.cancelLifetime = context.WithCancel(context.Background())
	s.sdk = sdk.NewServer(
		&sdk.Implementation{Name: cmp.Or(options.Name, "wield"), Version: cmp.Or(options.Version, getProgramVersion())},
		&sdk.ServerOptions{Instructions: agent.System, Capabilities: &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{}}},
	)
	for _, t := range tools {
		if err := s.registerTool(t); err != nil {
			return nil, err
		}
	}
	s.sdk.AddReceivingMiddleware(s.wrapHandler)
	s.http.initHandlers(s.sdk)
	return s, nil
}

// validateFields returns an error for a host or an origin that no request could match.
func (o ServerOptions) validateFields() error {
	for _, host := range o.Hosts {
		if strings.ContainsAny(strings.TrimSuffix(host, "/"), "/* ") {
			return fmt.Errorf("mcp: the allowed host %q is not a host name; write each in full, as tools.example.com", host)
		}
	}
	for _, origin := range o.Origins {
		if scheme, host, _ := strings.Cut(strings.TrimSuffix(origin, "/"), "://"); scheme == "" || host == "" || strings.ContainsAny(host, "/* ") {
			return fmt.Errorf("mcp: the allowed origin %q is not a scheme and a host; write each in full, as https://app.example.com", origin)
		}
	}
	return nil
}

func getProgramVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Close cancels the running calls and closes every client's connection.
func (s *Server) Close() error {
	s.cancelLifetime()
	for session := range s.sdk.Sessions() {
		go session.Close() // session.Close blocks if the client has stopped reading
	}
	return nil
}

func (s *Server) logger() *slog.Logger { return cmp.Or(s.agent.Logger, slog.Default()) }

func (s *Server) registerTool(t *servedTool) (err error) {
	defer func() {
		if v := recover(); v != nil { // the SDK panics on an invalid schema
			err = fmt.Errorf("mcp: %v", v)
		}
	}()
	// The SDK parses the whole schema on each call, only to find the arguments that HTTP
	// clients repeat as headers. If there are none, it can route calls with a minimal schema.
	definition := t.definition
	if !bytes.Contains(t.tool.Schema(), []byte(`"x-mcp-header"`)) {
		definition = &sdk.Tool{Name: definition.Name, InputSchema: json.RawMessage(anyObjectSchema)}
	}
	s.sdk.AddTool(definition, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return s.callTool(ctx, req, t)
	})
	return nil
}

// wrapHandler is middleware that handles tools/list, and recovers from a panic in Permit or Approver.
func (s *Server) wrapHandler(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, req sdk.Request) (result sdk.Result, err error) {
		defer func() {
			if v := recover(); v != nil {
				s.logger().ErrorContext(ctx, "mcp: panic", "method", method, "error", v, "stack", string(debug.Stack()))
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "internal error"}
			}
		}()
		if method == "tools/list" {
			return s.listTools(ctx, req), nil
		}
		return next(ctx, method, req)
	}
}

// listTools returns the tools that the caller is permitted to use, in the agent's order.
func (s *Server) listTools(ctx context.Context, req sdk.Request) *sdk.ListToolsResult {
	ctx, cancel := s.newCallerContext(ctx, req)
	defer cancel()
	result := &sdk.ListToolsResult{Tools: make([]*sdk.Tool, 0, len(s.tools))}
	result.CacheScope = "private"
	for _, t := range s.tools {
		if s.isPermitted(ctx, t) {
			result.Tools = append(result.Tools, t.definition)
		}
	}
	return result
}

func (s *Server) isPermitted(ctx context.Context, t *servedTool) bool {
	return s.agent.Permit == nil || ctx.Err() == nil && s.agent.Permit(ctx, t.tool)
}

// bindingKey is the context key for the binding of a single-client connection.
type bindingKey struct{}

// getBinding returns the binding that runs a call of t. While a timed-out tool with side effects
// is still running, its binding starts no other, so separate clients must not share one.
func (s *Server) getBinding(ctx context.Context, t *servedTool) *wield.Binding {
	if b, ok := ctx.Value(bindingKey{}).(*wield.Binding); ok {
		return b
	}
	agent := s.agent
	agent.Tools, agent.System = []*wield.Tool{t.tool}, ""
	return agent.Bind()
}

func (s *Server) callTool(sdkCtx context.Context, req *sdk.CallToolRequest, t *servedTool) (*sdk.CallToolResult, error) {
	ctx, cancel := s.newCallerContext(sdkCtx, req)
	defer cancel()
	if !s.isPermitted(ctx, t) { // the error is identical to the SDK's for a tool that does not exist
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("unknown tool %q", req.Params.Name)}
	}
	call := wield.ToolCall{ID: rand.Text(), Name: t.tool.Name(), Args: req.Params.Arguments}
	if len(call.Args) == 0 || string(call.Args) == "null" {
		call.Args = []byte("{}")
	}
	if token := req.Params.GetProgressToken(); token != nil {
		p := &progressSender{ctx: sdkCtx, session: req.Session, token: token}
		defer p.stopSending()
		ctx = wield.WithProgress(ctx, p.sendProgress)
	}
	approval := &approvalRequest{request: req, tool: t.tool}
	if t.tool.Traits().Approve {
		ctx = context.WithValue(ctx, approvalRequestKey{}, approval)
	}

	results, err := s.getBinding(ctx, t).Call(ctx, call)
	if approval.response != nil && errors.Is(err, wield.ErrPaused) {
		return approval.response, nil
	}
	return t.convertResult(results.ToolResults()[0]), nil
}

// A progressSender forwards a call's progress reports to the client that requested them.
type progressSender struct {
	ctx     context.Context
	session *sdk.ServerSession
	token   any

	mu            sync.Mutex
	lastProgress  float64
	hasSentReport bool
	isStopped     bool
}

func (p *progressSender) sendProgress(report wield.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isStopped || math.IsNaN(report.Done) || math.IsInf(report.Done, 0) {
		return
	}
	// The protocol requires progress to increase strictly, even in a report that has only text.
	if report.Done > p.lastProgress {
		p.lastProgress = report.Done
	} else if p.hasSentReport {
		p.lastProgress = max(p.lastProgress+1e-6, math.Nextafter(p.lastProgress, math.MaxFloat64))
	}
	p.hasSentReport = true
	// A failed notification must not fail the call.
	_ = p.session.NotifyProgress(p.ctx, &sdk.ProgressNotificationParams{
		ProgressToken: p.token, Message: report.Text, Progress: p.lastProgress, Total: report.Total,
	})
}

// stopSending discards later reports, so that none is sent after the result.
func (p *progressSender) stopSending() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isStopped = true
}

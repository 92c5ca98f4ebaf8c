package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

// ServeStdio calls [Server.Serve] with standard input and output, for the client that
// started this program. While it runs, all other writes to standard output are
// redirected to standard error, so a tool may print.
func (s *Server) ServeStdio(ctx context.Context) error {
	out, restore, err := redirectStdout()
	if err != nil {
		return fmt.Errorf("mcp: redirect standard output: %w", err)
	}
	defer restore()
	return s.Serve(ctx, os.Stdin, out)
}

// Serve serves one client, which sends one message per line on r and reads the responses
// from w. It returns nil when r ends or the server is closed, and ctx.Err() when ctx is
// done. In every case it cancels the running calls.
func (s *Server) Serve(ctx context.Context, r io.Reader, w io.Writer) error {
	conn := newLineConn(r, w, maxRequestBytes, rejectInvalidLine)
	disconnect := func() { conn.Close() }
	defer context.AfterFunc(ctx, disconnect)()
	defer context.AfterFunc(s.lifetime, disconnect)()
	session, err := s.sdk.Connect(context.WithValue(ctx, bindingKey{}, s.agent.Bind()), conn, nil)
	if err == nil {
		err = session.Wait()
	}
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil {
		return fmt.Errorf("mcp: serve: %w", err)
	}
	return ctx.Err()
}

func rejectInvalidLine(c *lineConn, line []byte) {
	response := `{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"the line is not JSON"}}`
	if json.Valid(line) {
		response = `{"jsonrpc":"2.0","id":null,"error":{"code":-32600,"message":"the line is not one JSON-RPC 2.0 message"}}`
	}
	_ = c.writeLine(context.Background(), []byte(response)) // the next write reports the same error
}

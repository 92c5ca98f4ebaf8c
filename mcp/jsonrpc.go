package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// Size limits on one message. A response may contain files, in base64 and sometimes twice.
const (
	maxRequestBytes  = 16 << 20
	maxResponseBytes = 64 << 20
)

// lenientJSON accepts the JSON that other programs write. Each tool validates its own arguments later.
var lenientJSON = jsonv2.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

type tooLargeError struct{ limit int }

func (e tooLargeError) Error() string {
	return fmt.Sprintf("a message is over the limit of %d MiB", e.limit>>20)
}

// readLine returns the next line, including its terminator, in a newly allocated slice.
func readLine(r *bufio.Reader, maxBytes int) ([]byte, error) {
	var parts [][]byte
	for size := 0; ; {
		part, err := r.ReadSlice('\n')
		size += len(part)
		if size > maxBytes {
			return nil, tooLargeError{maxBytes}
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return bytes.Join(append(parts, part), nil), err
		}
		parts = append(parts, bytes.Clone(part))
	}
}

// decodeMessage decodes one JSON-RPC message in a single pass.
func decodeMessage(data []byte) (jsonrpc.Message, error) {
	var fields struct {
		Version string          `json:"jsonrpc"`
		ID      any             `json:"id"`
		Method  *string         `json:"method"`
		Params  json.RawMessage `json:"params"`
		Result  json.RawMessage `json:"result"`
		Error   *jsonrpc.Error  `json:"error"`
	}
	if err := jsonv2.Unmarshal(data, &fields, lenientJSON); err != nil {
		return nil, err
	}
	id, err := jsonrpc.MakeID(fields.ID)
	switch {
	case err != nil:
		return nil, err
	case fields.Version != "2.0":
		return nil, fmt.Errorf(`jsonrpc is %q, expected "2.0"`, fields.Version)
	case fields.Method != nil:
		return &jsonrpc.Request{ID: id, Method: *fields.Method, Params: fields.Params}, nil
	case fields.Error != nil:
		return &jsonrpc.Response{ID: id, Error: fields.Error}, nil
	case fields.Result == nil:
		return nil, errors.New("the message has no method, result or error")
	}
	return &jsonrpc.Response{ID: id, Result: fields.Result}, nil
}

// A lineConn is the stdio transport, with one message per line. Unlike the SDK's
// transport, it tolerates a line that is not a message, such as a startup banner, and
// Write returns when its context is done, even if the peer has stopped reading.
type lineConn struct {
	r             io.Reader
	w             io.Writer
	maxLineBytes  int
	onInvalidLine func(c *lineConn, line []byte) // receives each line that is not a message

	incoming chan jsonrpc.Message
	outgoing chan outgoingLine

	lifetime       context.Context // its cause is the reason that the connection is closed
	closeWithError context.CancelCauseFunc
}

type outgoingLine struct {
	data    []byte
	written chan<- error
}

func newLineConn(r io.Reader, w io.Writer, maxLineBytes int, onInvalidLine func(*lineConn, []byte)) *lineConn {
	lifetime, cancel := context.WithCancelCause(context.Background())
	return &lineConn{
		r: r, w: w, maxLineBytes: maxLineBytes, onInvalidLine: onInvalidLine,
		incoming: make(chan jsonrpc.Message), outgoing: make(chan outgoingLine), lifetime: lifetime, closeWithError: cancel,
	}
}

func (c *lineConn) Connect(context.Context) (sdk.Connection, error) {
	go c.readLines()
	go c.writeLines()
	return c, nil
}

func (c *lineConn) readLines() {
	for r := bufio.NewReaderSize(c.r, 64<<10); c.lifetime.Err() == nil; {
		line, err := readLine(r, c.maxLineBytes)
		// PowerShell and .NET begin a stream with a byte order mark.
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
		if len(line) > 0 {
			c.dispatchLine(line)
		}
		if err != nil {
			c.closeWithError(err)
		}
	}
}

func (c *lineConn) dispatchLine(line []byte) {
	msg, err := decodeMessage(line)
	if err != nil {
		c.onInvalidLine(c, line)
		return
	}
	select {
	case c.incoming <- msg:
	case <-c.lifetime.Done():
	}
}

func (c *lineConn) writeLines() {
	for {
		select {
		case line := <-c.outgoing:
			_, err := c.w.Write(append(line.data, '\n'))
			line.written <- err
		case <-c.lifetime.Done():
			return
		}
	}
}

func (c *lineConn) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case msg := <-c.incoming:
		return msg, nil
	case <-c.lifetime.Done():
		return nil, context.Cause(c.lifetime)
	}
}

func (c *lineConn) Write(ctx context.Context, msg jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(msg)
	if err != nil {
		return err
	}
	return c.writeLine(ctx, data)
}

func (c *lineConn) writeLine(ctx context.Context, data []byte) error {
	written := make(chan error, 1)
	select {
	case c.outgoing <- outgoingLine{data, written}:
	case <-c.lifetime.Done():
		return unsentError{context.Cause(c.lifetime)}
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-written:
		if err != nil {
			return unsentError{err}
		}
		return nil
	case <-c.lifetime.Done():
		return context.Cause(c.lifetime)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *lineConn) Close() error {
	c.closeWithError(io.EOF)
	return nil
}

func (c *lineConn) SessionID() string { return "" }

// An unsentError is a write failure after which the peer cannot have received the whole message.
type unsentError struct{ error }

func (e unsentError) Unwrap() error { return e.error }

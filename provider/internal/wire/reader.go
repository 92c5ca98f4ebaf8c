package wire

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

// A stream's buffer starts small, since thousands of streams may be open and nearly idle.
// It doubles, up to largeBufferSize, whenever fullReadsBeforeGrowth reads have filled it.
const (
	initialBufferSize     = 2 << 10
	largeBufferSize       = 64 << 10
	fullReadsBeforeGrowth = 8
)

var errTooLarge = errors.New("too large")

// A reader reads a response body, either entirely or as server-sent events.
type reader struct {
	src           io.Reader
	err           error  // the error that ended src, such as io.EOF
	buf           []byte // buf[pos:] is unread; every line ends in LF
	pos           int
	fullReadCount int  // the number of reads that have filled buf at its current size
	afterCR       bool // the last byte read was CR
	data          []byte
}

var readerPool = sync.Pool{New: func() any { return &reader{buf: make([]byte, 0, initialBufferSize)} }}

func newReader(src io.Reader) *reader {
	r := readerPool.Get().(*reader)
	r.src = src
	return r
}

func (r *reader) returnToPool() {
	if cap(r.buf) <= 2*largeBufferSize && cap(r.data) <= largeBufferSize {
		*r = reader{buf: r.buf[:0], data: r.data[:0]}
		readerPool.Put(r)
	}
}

// fillBuffer reads from src into buf. It returns false once src has ended or failed.
func (r *reader) fillBuffer() bool {
	if r.err != nil {
		return false
	}
	if r.pos > 0 {
		r.buf, r.pos = r.buf[:copy(r.buf, r.buf[r.pos:])], 0
	}
	size := len(r.buf)
	if size > MaxReplyBytes {
		r.err = errTooLarge
		return false
	}
	if size == cap(r.buf) || r.fullReadCount >= fullReadsBeforeGrowth && cap(r.buf) < largeBufferSize {
		r.buf, r.fullReadCount = slices.Grow(r.buf, min(2*cap(r.buf), MaxReplyBytes+1)-size), 0
	}
	var n int
	n, r.err = r.src.Read(r.buf[size:cap(r.buf)])
	if size+n == cap(r.buf) {
		r.fullReadCount++
	}
	r.buf = r.buf[:size+r.normalizeNewlines(r.buf[size:size+n])]
	return true
}

// normalizeNewlines converts each CRLF and CR in b to LF, and returns the new length. JSON has neither inside a value.
func (r *reader) normalizeNewlines(b []byte) int {
	if !r.afterCR && bytes.IndexByte(b, '\r') < 0 {
		return len(b)
	}
	n := 0
	for _, c := range b {
		skip := r.afterCR && c == '\n'
		r.afterCR = c == '\r'
		if r.afterCR {
			c = '\n'
		}
		if !skip {
			b[n] = c
			n++
		}
	}
	return n
}

// peekFirstByte skips white space and any byte order mark, and returns the next byte without consuming it.
func (r *reader) peekFirstByte() (byte, error) {
	const bom = "\uFEFF"
	for {
		rest := bytes.TrimLeft(r.buf[r.pos:], " \t\n"+bom)
		r.pos = len(r.buf) - len(rest)
		if len(rest) > 0 && (rest[0] != bom[0] || len(rest) >= len(bom)) {
			return rest[0], nil
		}
		if !r.fillBuffer() {
			return 0, r.err
		}
	}
}

// readAll returns the rest of the body.
func (r *reader) readAll() ([]byte, error) {
	for r.fillBuffer() {
	}
	if len(r.buf)-r.pos > MaxReplyBytes {
		return nil, errTooLarge
	}
	if !errors.Is(r.err, io.EOF) {
		return nil, r.err
	}
	return r.buf[r.pos:], nil
}

// readLine returns the next line. The last line need not end in LF.
func (r *reader) readLine() ([]byte, error) {
	for scannedCount := 0; ; {
		rest := r.buf[r.pos:]
		if i := bytes.IndexByte(rest[scannedCount:], '\n'); i >= 0 {
			r.pos += scannedCount + i + 1
			return rest[:scannedCount+i], nil
		}
		scannedCount = len(rest)
		if r.fillBuffer() {
			continue
		}
		if scannedCount == 0 || !errors.Is(r.err, io.EOF) {
			return nil, r.err
		}
		rest, r.pos = r.buf[r.pos:], len(r.buf)
		return rest, nil
	}
}

// An event is one server-sent event.
type event struct {
	data           []byte // valid until the next event is read
	isError        bool   // the event is marked as an error
	isUnterminated bool   // the body ended before the event's blank line, so data may be truncated
}

// readLineEvent returns the next line that is not blank as an event, or else io.EOF.
func (r *reader) readLineEvent() (e event, err error) {
	for len(e.data) == 0 && err == nil {
		e.data, err = r.readLine()
		e.data = bytes.TrimSpace(e.data)
	}
	return e, err
}

// readEvent returns the next event that has data, or else io.EOF. In addition to the
// standard's "data:" lines, it accepts "error:" lines (llama.cpp) and bare JSON (Vertex).
func (r *reader) readEvent() (event, error) {
	var e event
	isBareJSON := false
	r.data = r.data[:0]
	for {
		line, err := r.readLine()
		if err != nil && !errors.Is(err, io.EOF) {
			return event{}, err
		}
		if len(line) == 0 {
			e.data = bytes.TrimSpace(r.data)
			if len(e.data) > 0 {
				e.isUnterminated = err != nil
				return e, nil
			}
			if err != nil {
				return event{}, err
			}
			e, isBareJSON, r.data = event{}, false, r.data[:0]
			continue
		}
		switch {
		case isBareJSON || line[0] == '{':
			isBareJSON = true
		case bytes.HasPrefix(line, []byte("data:")):
			line = line[len("data:"):]
		case bytes.HasPrefix(line, []byte("error:")):
			line, e.isError = line[len("error:"):], true
		case bytes.HasPrefix(line, []byte("event:")):
			e.isError = string(bytes.TrimSpace(line[len("event:"):])) == "error"
			continue
		default:
			continue
		}
		if len(r.data)+len(line) > MaxReplyBytes {
			return event{}, errTooLarge
		}
		r.data = append(append(r.data, line...), '\n')
	}
}

package wieldtest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
)

// RecordVariable names the environment variable that makes [Open] record.
const RecordVariable = "WIELD_RECORD"

// A Recording is HTTP traffic that is being recorded to a file, or replayed from
// one. It is safe for concurrent use.
//
// The file holds no request header. Credentials are also redacted from URLs and
// bodies. Everything else, including prompts and results, is stored unchanged, so
// review the file before you publish it.
type Recording struct {
	path      string
	transport http.RoundTripper // nil when replaying

	mu           sync.Mutex
	redactor     redactor
	captures     []*capture // when recording
	exchanges    []exchange // when replaying
	isReplayed   []bool
	mismatches   []error
	requestCount int
}

// Open returns the recording at path for a test. It replays the file, unless
// WIELD_RECORD=1 is set: then it uses the network, and writes the file if the test
// passes. The test fails if its requests differ from the recorded ones.
func Open(t testing.TB, path string) *Recording {
	t.Helper()
	var r *Recording
	if record, _ := strconv.ParseBool(os.Getenv(RecordVariable)); record {
		r = Record(path, nil)
	} else {
		var err error
		if r, err = Replay(path); errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("%v; to record it, run this test with %s=1 and your key", err, RecordVariable)
		} else if err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(func() {
		if t.Skipped() || t.Failed() && r.transport != nil {
			return
		}
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

// Record returns a recording that sends requests through transport, or through
// [http.DefaultTransport] if that is nil. Streams pass through as they arrive.
// [Recording.Close] writes the file at path.
func Record(path string, transport http.RoundTripper) *Recording {
	return &Recording{path: path, transport: cmp.Or(transport, http.DefaultTransport)}
}

// Replay returns a recording that responds from the file at path, and never uses the
// network. Each exchange matches one request with the same method, path, query and
// body, in any order; the host and JSON formatting are ignored. Any other request
// receives status 400, with the JSON path of its first difference.
func Replay(path string) (*Recording, error) {
	data, err := os.ReadFile(path)
	return newReplay(path, data, err)
}

// ReplayFS is [Replay] for a file in fsys, such as an embedded file.
func ReplayFS(fsys fs.FS, name string) (*Recording, error) {
	data, err := fs.ReadFile(fsys, name)
	return newReplay(name, data, err)
}

func newReplay(path string, data []byte, err error) (*Recording, error) {
	if err != nil {
		return nil, fmt.Errorf("wieldtest: %w", err)
	}
	exchanges, err := decodeFile(data)
	if err != nil {
		return nil, fmt.Errorf("wieldtest: %s: %w", path, err)
	}
	return &Recording{path: path, exchanges: exchanges, isReplayed: make([]bool, len(exchanges))}, nil
}

// Client returns a client that uses the recording, for provider.HTTPClient.
func (r *Recording) Client() *http.Client { return &http.Client{Transport: r} }

// Key returns a key for provider.APIKey: the value of the named environment
// variable when recording, and a placeholder when replaying.
func (r *Recording) Key(variable string) string {
	if r.transport == nil {
		return redactedPlaceholder
	}
	return os.Getenv(variable)
}

// RoundTrip records or replays one request.
func (r *Recording) RoundTrip(req *http.Request) (*http.Response, error) {
	var requestBody []byte
	if req.Body != nil {
		var err error
		requestBody, err = io.ReadAll(req.Body)
		if err = errors.Join(err, req.Body.Close()); err != nil {
			return nil, err
		}
	}
	if r.transport == nil {
		return r.replayRequest(req, requestBody)
	}
	req = req.Clone(req.Context())
	req.Header.Del("Accept-Encoding") // so that the transport decompresses the response, whose credentials can then be redacted
	if req.Body != nil && req.Body != http.NoBody {
		req.Body = io.NopCloser(bytes.NewReader(requestBody))
	}
	resp, err := r.transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	c := &capture{mu: &r.mu, req: req, requestBody: requestBody, status: resp.StatusCode, header: resp.Header.Clone(), ReadCloser: resp.Body}
	resp.Body = c
	r.mu.Lock()
	defer r.mu.Unlock()
	r.captures = append(r.captures, c)
	r.redactor.addCredentials(req)
	if resp.Request != nil {
		r.redactor.addCredentials(resp.Request) // the transport may have added its own credential
	}
	return resp, nil
}

// A capture is an exchange before redaction. It also wraps the response body,
// and stores the bytes that are read from it.
type capture struct {
	io.ReadCloser
	req         *http.Request
	requestBody []byte
	status      int
	header      http.Header

	mu           *sync.Mutex
	responseBody []byte
	isTruncated  bool
}

func (c *capture) Read(p []byte) (int, error) {
	n, err := c.ReadCloser.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.responseBody = append(c.responseBody, p[:n]...)
	c.isTruncated = c.isTruncated || err != nil && !errors.Is(err, io.EOF)
	return n, err
}

// Close writes the file when recording. When replaying, it returns an error for
// the requests that had no match, or else for the first unused exchange.
func (r *Recording) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.transport == nil {
		return r.checkReplayComplete()
	}
	if len(r.captures) == 0 {
		return fmt.Errorf("wieldtest: no request received a response, so %s was not written; pass the recording's Client to the model", r.path)
	}
	exchanges := make([]exchange, len(r.captures))
	for i, c := range r.captures {
		exchanges[i] = exchange{r.redactor.redactRequest(c), r.redactor.redactResponse(c)}
	}
	data, err := encodeFile(exchanges)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(r.path), 0o777)
	}
	if err == nil {
		err = os.WriteFile(r.path, data, 0o666)
	}
	if err != nil {
		return fmt.Errorf("wieldtest: write the recording: %w", err)
	}
	return nil
}

// Command scripted is the benchmark's fake vendor. It prints its loopback address,
// and serves every workload on every wire until its standard input closes.
//
// Replies are encoded once, and a timed request is only scanned, so that the
// vendor takes little of the CPU that it shares with the client.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wield/wield/dev/bench/driver"
)

func main() {
	debug.SetGCPercent(400) // use more memory, to leave more CPU to the client
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(newServer().Serve(listener)) }()
	fmt.Printf("http://%s\n", listener.Addr())
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func newServer() *http.Server {
	var scenarios sync.Map // maps the pass, workload and wire to a func() (*scenario, error)
	var connections atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /connections", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, connections.Load())
	})
	mux.HandleFunc("/{pass}/{workload}/{wire}/", func(w http.ResponseWriter, r *http.Request) {
		key := [3]string{r.PathValue("pass"), r.PathValue("workload"), r.PathValue("wire")}
		getScenario, ok := scenarios.Load(key)
		if !ok {
			getScenario, _ = scenarios.LoadOrStore(key, sync.OnceValues(func() (*scenario, error) {
				return newScenario(driver.Pass(key[0]), key[1], driver.Wire(key[2]))
			}))
		}
		s, err := getScenario.(func() (*scenario, error))()
		if err == nil {
			err = s.serveRequest(w, r)
		}
		if err != nil {
			// No client retries status 400, and every client can decode this error format.
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprintf(w, `{"type":"error","error":{"type":"invalid_request_error","message":%s}}`, encodeJSON(err.Error()))
		}
	})
	return &http.Server{Handler: mux, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}}
}

// A scenario is one workload on one wire.
type scenario struct {
	wire    *wire
	script  *driver.Script
	replies []*reply        // by turn
	checker *requestChecker // nil in a timed pass
}

func newScenario(pass driver.Pass, name string, wireName driver.Wire) (*scenario, error) {
	workload, err := pass.Workload(name)
	if err != nil {
		return nil, err
	}
	s := &scenario{wire: wires[wireName], script: driver.NewScript(workload)}
	if s.wire == nil {
		return nil, fmt.Errorf("no wire is named %q", wireName)
	}
	for turn := range workload.TurnCount {
		r := newReply(s.script, turn, wireName.Model())
		if workload.Stream {
			s.wire.streamReply(r)
		} else {
			r.appendText(s.wire.encodeReply(r))
		}
		s.replies = append(s.replies, r)
	}
	if pass != driver.Timed {
		s.checker = newRequestChecker(s.wire, s.script)
	}
	return s, nil
}

// serveRequest responds to a request. If it returns an error, it has written nothing.
func (s *scenario) serveRequest(w http.ResponseWriter, r *http.Request) error {
	if strings.HasSuffix(r.URL.Path, "/replay") {
		return json.NewEncoder(w).Encode(s.encodeReplay())
	}
	var results resultCounter
	var body bytes.Buffer
	var destination io.Writer = &results
	if s.checker != nil {
		body.Grow(int(max(r.ContentLength, 0)))
		destination = io.MultiWriter(&results, &body)
	}
	buffer := copyBufferPool.Get().(*[32 << 10]byte)
	_, err := io.CopyBuffer(destination, r.Body, buffer[:])
	copyBufferPool.Put(buffer)
	if err != nil {
		return err
	}
	turn := int(results) / max(s.script.Workload.CallsPerTurn, 1)
	if turn >= len(s.replies) {
		return fmt.Errorf("the request has %d results, and the script only %d", results, len(s.script.Calls))
	}
	if s.checker != nil {
		if err := s.checker.checkRequest(r.URL.Path, body.Bytes(), turn); err != nil {
			return fmt.Errorf("request %d is incomplete: %w", turn+1, err)
		}
	}
	s.sendReply(w, s.replies[turn])
	return nil
}

func (s *scenario) sendReply(w http.ResponseWriter, r *reply) {
	if s.script.Workload.Stream {
		w.Header().Set("Content-Type", "text/event-stream")
	} else {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", fmt.Sprint(len(r.chunks[0].data)))
	}
	start := time.Now()
	for i, chunk := range r.chunks {
		if i > 0 {
			w.(http.Flusher).Flush()
		}
		time.Sleep(time.Until(start.Add(chunk.sendTime)))
		if _, err := w.Write(chunk.data); err != nil {
			return // the client has disconnected
		}
	}
}

// encodeReplay returns the requests that a client should send.
func (s *scenario) encodeReplay() driver.Replay {
	replay := driver.Replay{Path: s.wire.path, Body: []byte(s.wire.encodeRequestPrefix(s.script))}
	if s.script.Workload.Stream {
		replay.Path = s.wire.streamPath
	}
	for turn, r := range s.replies {
		replay.Ends = append(replay.Ends, len(replay.Body)+2)
		if calls := s.script.GetTurnCalls(turn); calls != nil {
			replay.Body = append(replay.Body, ","+s.wire.encodeTurn(calls)...)
		}
		for _, chunk := range r.chunks {
			replay.ReplyBytes += int64(len(chunk.data))
		}
	}
	replay.Body = append(replay.Body, "]}"...)
	return replay
}

var copyBufferPool = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// A resultCounter counts the occurrences of [driver.ResultMarker] in the bytes written to it.
type resultCounter int

func (c *resultCounter) Write(data []byte) (int, error) {
	*c += resultCounter(bytes.Count(data, []byte(driver.ResultMarker)))
	return len(data), nil
}

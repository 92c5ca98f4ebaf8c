package agui

import (
	"bytes"
	"encoding/json/v2"
	"net/http"
	"slices"
	"time"
)

const (
	keepAliveInterval = 15 * time.Second // proxies close an idle connection after 30 to 60 seconds
	stallTimeout      = 30 * time.Second // for the client to read one chunk
	minBytesPerSecond = 8 << 10          // a slower client counts as stalled
	chunkBytes        = 32 << 10
	maxQueuedChunks   = 32
)

// An eventStream sends server-sent events. It writes on a separate goroutine, so that
// a stalled client cannot block the run even if the ResponseWriter has no
// deadlines, and so that consecutive events share a packet.
type eventStream struct {
	chunks       chan []byte
	done         chan struct{} // closed when the writer has ended
	cancel       func()        // cancels the run
	stallBudget  time.Duration // how much longer the client may block the run
	disconnected bool
	buf          bytes.Buffer
}

func openStream(w http.ResponseWriter, cancel func()) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("Cache-Control", "no-store, no-transform")
	w.Header().Set("X-Accel-Buffering", "no") // nginx
	s := &eventStream{chunks: make(chan []byte, maxQueuedChunks), done: make(chan struct{}), cancel: cancel, stallBudget: stallTimeout}
	go s.writeChunks(w)
	return s
}

// sendEvent queues an event. Once the client has disconnected or stalled, it does nothing.
func (s *eventStream) sendEvent(e *event) {
	if s.disconnected {
		return
	}
	s.buf.Reset()
	s.buf.WriteString("data: ")
	if json.MarshalWrite(&s.buf, e, allowInvalidUTF8) != nil {
		return // Only a progress event with NaN can fail to encode.
	}
	s.buf.WriteString("\n\n")
	for chunk := range slices.Chunk(bytes.Clone(s.buf.Bytes()), chunkBytes) {
		if !s.enqueueChunk(chunk) {
			s.disconnected = true
			s.cancel()
			break
		}
	}
	if s.buf.Cap() > chunkBytes {
		s.buf = bytes.Buffer{}
	}
}

// enqueueChunk waits up to s.stallBudget for room in the queue. Waiting reduces the budget, and queued bytes restore it.
func (s *eventStream) enqueueChunk(chunk []byte) bool {
	select {
	case s.chunks <- chunk:
	default:
		started := time.Now()
		select {
		case s.chunks <- chunk:
			s.stallBudget -= time.Since(started)
		case <-s.done:
			return false
		case <-time.After(s.stallBudget):
			return false
		}
	}
	s.stallBudget = min(stallTimeout, s.stallBudget+time.Duration(len(chunk))*time.Second/minBytesPerSecond)
	return true
}

// closeAndWait waits until the queued chunks have been written or a write has failed.
func (s *eventStream) closeAndWait() {
	close(s.chunks)
	<-s.done
}

func (s *eventStream) writeChunks(w http.ResponseWriter) {
	defer close(s.done)
	defer s.cancel()
	control := http.NewResponseController(w)
	ticker := time.NewTicker(keepAliveInterval)
	defer ticker.Stop()
	var deadlineSetAt time.Time
	for isEventBoundary := true; ; { // A keep-alive comment must not split an event.
		chunk, open := []byte(": keep-alive\n\n"), true
		select {
		case chunk, open = <-s.chunks:
		case <-ticker.C:
			if !isEventBoundary {
				continue
			}
		}
		if !open {
			return
		}
		isEventBoundary = bytes.HasSuffix(chunk, []byte("\n\n")) || string(chunk) == "\n"
		if now := time.Now(); now.Sub(deadlineSetAt) > time.Second {
			deadlineSetAt = now
			_ = control.SetWriteDeadline(now.Add(stallTimeout)) // Not every writer supports deadlines.
		}
		if _, err := w.Write(chunk); err != nil {
			return
		}
		if len(s.chunks) == 0 {
			_ = control.Flush() // The next write reports a failure.
		}
	}
}

package agui_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

func TestKeepAlivesWhileAToolRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := newTool("slow", func() { time.Sleep(50 * time.Second) })
		got := newTestSite(t, wieldtest.Script(wieldtest.Call("slow", `{}`), wieldtest.Say("Done.")), slow).postInput(formatInput(formatMessageField("m1"))).assertEnd("success")
		if n := strings.Count(got.Body.String(), "\n: keep-alive\n"); n != 3 {
			t.Errorf("%d keep-alives, expected 3", n)
		}
	})
}

func TestDisconnectCancelsRunAndReleasesLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cause error
		wait := newTool("wait", func(ctx context.Context) error { <-ctx.Done(); cause = ctx.Err(); return cause }, wield.ReadOnly())
		s := newTestSite(t, wieldtest.Script(wieldtest.Call("wait", `{}`), wieldtest.Say("Next.")), wait)
		ctx, disconnect := context.WithCancel(t.Context())
		go s.serveRequest(newRequest(ctx, formatInput(formatMessageField("m1"))))
		synctest.Wait()
		s.postInput(formatInput(formatMessageField("m2"))).assertEnd("busy").assertNotContains("MESSAGES_SNAPSHOT")
		s.postInput(formatInput()).assertEnd("busy").assertContains(`"id":"m1"`)
		time.AfterFunc(time.Second, disconnect)
		s.postInput(formatInput(formatMessageField("m2"))).assertEnd("success").assertContains("Next.")
		if synctest.Wait(); cause != context.Canceled {
			t.Errorf("the tool ended with %v", cause)
		}
	})
}

// A stalledWriter has no deadlines, like one that middleware has wrapped.
type stalledWriter struct {
	http.ResponseWriter
	release chan struct{}
}

func (w stalledWriter) Write([]byte) (int, error) { <-w.release; return 0, http.ErrAbortHandler }

func TestStalledClientReleasesLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newTestSite(t, wieldtest.Script(wieldtest.Say(strings.Repeat("word ", 1000)), wieldtest.Say("Next.")))
		w := stalledWriter{httptest.NewRecorder(), make(chan struct{})}
		defer close(w.release)
		go s.handler.ServeHTTP(w, newRequest(t.Context(), formatInput(formatMessageField("m1"))))
		time.Sleep(20 * time.Second)
		s.postInput(formatInput(formatMessageField("m2"))).assertEnd("busy")
		time.Sleep(10 * time.Second)
		s.postInput(formatInput(formatMessageField("m2"))).assertEnd("success").assertContains("Next.")
	})
}

func TestSlowConnectionIsClosed(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, time.Hour} { // the delay between reads of 100 bytes
		synctest.Test(t, func(t *testing.T) {
			s := newTestSite(t, wieldtest.Script(wieldtest.Say(strings.Repeat("word ", 5000))))
			page, server := net.Pipe()
			served, done := make(chan struct{}), make(chan struct{})
			defer close(done)
			defer page.Close()
			go func() {
				defer close(served)
				s.handler.ServeHTTP(connWriter{httptest.NewRecorder(), server}, newRequest(t.Context(), formatInput(formatMessageField("m1"))))
			}()
			go func() {
				for buf := make([]byte, 100); ; _, _ = page.Read(buf) {
					select {
					case <-time.After(pause):
					case <-done:
						return
					}
				}
			}()
			select {
			case <-served:
			case <-time.After(2 * time.Minute):
				t.Error("the handler is still writing")
			}
			s.postInput(formatInput()).assertEnd("cancelled")
		})
	}
}

type connWriter struct {
	http.ResponseWriter
	conn net.Conn
}

func (w connWriter) Write(p []byte) (int, error)        { return w.conn.Write(p) }
func (w connWriter) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }

func TestLargeEventIsComplete(t *testing.T) {
	picture := newTool("picture", func() wield.File { return wield.File{MediaType: "image/png", Data: make([]byte, 3<<20)} })
	got := newTestSite(t, wieldtest.Script(wieldtest.Call("picture", `{}`), wieldtest.Say("Done.")), picture).postInput(formatInput(formatMessageField("m1"))).assertEnd("success")
	if !strings.Contains(got.Body.String(), `"value":"`+strings.Repeat("A", 4<<20)+`"`) {
		t.Error("the image is not whole")
	}
}

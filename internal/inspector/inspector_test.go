package inspector

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

// A testSession is an inspector on tools of this process.
type testSession struct {
	*testing.T
	*Inspector
	failBuild atomic.Bool
	built     chan struct{}
}

func startInspector(t *testing.T, model wield.Model, tools ...*wield.Tool) *testSession {
	s := &testSession{T: t, built: make(chan struct{}, 10)}
	var err error
	s.Inspector, err = Listen(0, Options{
		Dir: t.TempDir(), Model: "scripted", Definitions: provider.ToolsJSON,
		Agent:     wield.Agent{Logger: slog.New(slog.DiscardHandler)},
		OpenModel: func(string) (wield.Model, func(), error) { return model, func() {}, nil },
		Built:     func(int, error) { s.built <- struct{}{} },
		Open: func(context.Context) (*host.Host, error) {
			if s.failBuild.Load() {
				return nil, errors.New("the package does not compile")
			}
			return &host.Host{Tools: tools}, nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- s.Serve(t.Context()) }()
	t.Cleanup(func() {
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	<-s.built
	return s
}

// sendRequest makes a request as the page would, with headers (alternating names and values) overriding the defaults.
func (s *testSession) sendRequest(method, path, body string, headers ...string) (int, string) {
	s.Helper()
	r, _ := http.NewRequestWithContext(s.Context(), method, "http://"+s.listener.Addr().String()+path, strings.NewReader(body))
	r.Close = true
	r.Header.Set("Authorization", "Bearer "+s.guard.token)
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
		if headers[i] == "Host" {
			r.Host = headers[i+1]
		}
	}
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.Fatal(err)
	}
	defer response.Body.Close()
	data, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(data)
}

func (s *testSession) assertResponse(method, path, body, expected string) string {
	s.Helper()
	_, got := s.sendRequest(method, path, body)
	if !strings.Contains(got, expected) {
		s.Errorf("%s %s: no %s in %s", path, body, expected, got)
	}
	return got
}

func (s *testSession) rebuildPackage() {
	s.sendRequest("POST", "/api/build", "")
	<-s.built
}

func newTool(name string, fn any, more ...any) *wield.Tool {
	return wield.Must(wield.Func(fn, append(more, wield.Name(name))...))
}

func TestRequestsNeedTokenAndOrigin(t *testing.T) {
	var ran atomic.Int32
	s := startInspector(t, nil, newTool("look", func() { ran.Add(1) }, wield.ReadOnly()))
	own := "http://" + s.listener.Addr().String()
	for _, c := range []struct {
		header, value string
		status        int
	}{
		{"Authorization", "", 401},
		{"Authorization", "Bearer " + s.guard.token[1:], 401},
		{"Authorization", "Bearer " + s.guard.newTicket(), 401},
		{"Host", "other.test", 403},
		{"Host", "localhost.other.test:80", 403},
		{"Origin", "http://other.test", 403},
		{"Origin", "http://127.0.0.1:1", 403},
		{"Origin", "null", 403},
		{"Origin", own, 200},
		{"Host", "localhost:9", 200},
	} {
		if status, _ := s.sendRequest("POST", "/api/call", `{"tool":"look","args":"{}"}`, c.header, c.value); status != c.status {
			t.Errorf("%s: %s: status %d, expected %d", c.header, c.value, status, c.status)
		}
	}
	for _, path := range []string{"/api/state", "/x/../api/state", "//api/state", "/%61pi/state", "/api/runs"} {
		if status, body := s.sendRequest("GET", path, "", "Authorization", ""); status == 200 {
			t.Errorf("%s with no token gave %s", path, body)
		}
	}
	if ran.Load() != 2 || !strings.HasPrefix(s.URL(), "http://127.0.0.1:") {
		t.Errorf("ran %d times at %s", ran.Load(), s.URL())
	}
}

func TestTicketIsSingleUse(t *testing.T) {
	s := startInspector(t, nil)
	address, _ := url.Parse(s.LaunchURL())
	for _, expected := range []bool{true, false} {
		_, body := s.sendRequest("POST", "/api/token", "", "Authorization", "Bearer "+strings.TrimPrefix(address.Fragment, "ticket="))
		if strings.Contains(body, s.guard.token) != expected {
			t.Errorf("got %s", body)
		}
	}
}

func TestConfirmationAppliesToOneBuild(t *testing.T) {
	for name, opts := range map[string][]any{"side effects": nil, "approval": {wield.ReadOnly(), wield.Approve()}} {
		t.Run(name, func(t *testing.T) {
			var sum atomic.Int64
			s := startInspector(t, nil, newTool("add", func(n int64) { sum.Add(n) }, append([]any{"n"}, opts...)...))
			call := func(confirmed, expected string) {
				s.assertResponse("POST", "/api/call", `{"tool":"add","args":"{\"n\":\"5\"}","confirmed":`+confirmed+`}`, expected)
			}
			call("0", `{"confirm":{"build":1,"args":"{\"n\":5}"}}`)
			s.rebuildPackage()
			call("1", `{"confirm":{"build":2`)
			call("2", `"state":"succeeded"`)
			s.failBuild.Store(true)
			s.rebuildPackage()
			call("2", "does not build")
			s.assertResponse("GET", "/api/state", "", `"name":"add"`)
			if sum.Load() != 5 {
				t.Errorf("the sum is %d, expected 5", sum.Load())
			}
		})
	}
}

func TestTimeline(t *testing.T) {
	login := newTool("login", func(password string) error { return errors.New("bad " + password) }, "password", wield.Secret("password"), wield.Approve())
	s := startInspector(t, wieldtest.Script(
		wieldtest.Say("Half").Fail(&wield.ModelError{Kind: wield.KindCutOff}),
		wieldtest.Call("nothing", `{}`).Call("login", `{"password":"hunter2"}`).Call("note", `{}`).Usage(wield.Usage{Input: 3}),
		wieldtest.Call("login", `{"password":"hunter3"}`),
		wieldtest.Fail(errors.New("no model here")),
	), login, newTool("note", func() {}))
	chat := func(fields, expected string) {
		s.assertResponse("POST", "/api/chat", `{"threadId":"t","runId":"r",`+fields+`}`, expected)
	}
	check := func(id string, status wield.Status, states string) {
		t.Helper()
		var run runView
		body := s.assertResponse("GET", "/api/runs/"+id, "", `"status":"`+string(status))
		if err := json.Unmarshal([]byte(body), &run); err != nil || strings.Contains(body, "hunter") {
			t.Fatalf("%v: %s", err, body)
		}
		var got []string
		for _, span := range run.Spans {
			got = append(got, span.State)
		}
		if strings.Join(got, " ") != states {
			t.Errorf("got %v, expected %s", got, states)
		}
	}
	chat(`"messages":[{"id":"1","role":"user","content":"hi"}]`, "interrupt")
	check("1", wield.StatusPaused, "failed succeeded not_run waiting queued")
	chat(`"resume":[{"interruptId":"call_2","status":"resolved","payload":{"approved":true}}]`, "interrupt")
	chat(`"messages":[{"id":"2","role":"user","content":"no"}],"resume":[{"interruptId":"call_4","status":"cancelled"}]`, "no model here")
	check("1", wield.StatusStopped, "failed succeeded not_run failed succeeded succeeded not_run")
	check("2", wield.StatusStopped, "failed")
	s.assertResponse("GET", "/api/runs/1", "", "bad [secret]")
}

func TestStoppedEvalKeepsPartialReport(t *testing.T) {
	var asked atomic.Int32
	model := wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		if asked.Add(1) > 1 {
			<-ctx.Done()
		}
		return wieldtest.Script(wieldtest.Call("note", `{}`)).Generate(ctx, req)
	})
	s := startInspector(t, model, newTool("note", func() { t.Error("the tool ran") }))
	s.assertResponse("POST", "/api/eval?name=c.jsonl", `{"question":`, "c.jsonl:1")
	s.assertResponse("POST", "/api/eval/report?name=r.json", `{"version":99}`, "version")
	s.assertResponse("POST", "/api/eval?name=c.jsonl", strings.Repeat(`{"question":"q","calls":["note"]}`+"\r\n", 2), "true")
	for seen := 0; ; {
		if _, body := s.sendRequest("GET", "/api/eval", ""); strings.Contains(body, `"done":1`) {
			break
		}
		seen = testutil.Must(s.changes.waitForChange(t.Context(), seen))["eval"]
	}
	s.assertResponse("POST", "/api/eval", "", "is running")
	s.sendRequest("POST", "/api/eval/stop", "")
	s.evals.running.Wait()
	s.assertResponse("GET", "/api/eval/report", "", `\"partial\":true`)
	s.assertResponse("GET", "/api/eval/report", "", `{\"want\":\"note\",\"got\":\"note\",\"count\":1}`)
}

func TestWatcher(t *testing.T) {
	for file, triggersBuild := range map[string]bool{"a/b.go": true, "go.mod": true, "a/b_test.go": false, "a/.#b.go": false, "a/data.json": false} {
		synctest.Test(t, func(t *testing.T) {
			dir := t.TempDir()
			write := func(name, text string) {
				if err := errors.Join(os.MkdirAll(filepath.Join(dir, "a"), 0o700), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
			write("go.mod", "")
			w := newWatcher(filepath.Join(dir, "a"))
			write(file, "changed")
			for _, expected := range []bool{triggersBuild, false} {
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				if w.waitForChange(ctx, nil) != expected {
					t.Errorf("%s: a build is due: expected %v", file, expected)
				}
				cancel()
			}
		})
	}
}

func TestDiagnosticsIncludeSource(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "a b.go")
	if err := os.WriteFile(file, []byte("one\r\ntwo\r\nthree\r\nfour\r\nfive"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := parseDiagnostics(errors.New("the package does not compile:\n" + file + ":4:2: wrong\n\thave int\ngone.go:1: lost"))
	expected := []diagnostic{
		{Message: "the package does not compile:"},
		{Message: "wrong\n\thave int", Position: file + ":4:2", Line: 4, First: 2, Source: []string{"two", "three", "four", "five"}, dir: dir},
		{Message: "lost", Position: "gone.go:1", Line: 1},
	}
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v", got)
	}
}

func FuzzDiagnostics(f *testing.F) {
	for _, seed := range []string{"", "fault.go:0: x", "fault.go:99999999999999999999:1: x", "\n\tfault.go:3: x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, `/\`) {
			t.Skip("it could name a file outside this package")
		}
		if len(parseDiagnostics(errors.New(text))) == 0 {
			t.Error("a failed build has no fault")
		}
	})
}

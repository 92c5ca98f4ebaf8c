package local

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield/internal/testutil"
)

// A fakeHub serves one repository.
type fakeHub struct {
	repository    string // empty means "acme/tiny"
	listedSize    int64  // if positive, the size that the listing gives every file
	files         map[string]string
	truncateAfter int  // if positive, each response body is truncated to this many bytes
	rejectRange   bool // a ranged request gets a 503
	ignoreRange   bool
	corrupt       bool

	mu       sync.Mutex
	requests []string // path, range and authorization
}

func (h *fakeHub) startServer(t *testing.T) *fakeHub {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL+"/")
	t.Setenv("HF_TOKEN", "")
	t.Setenv("WIELD_CACHE", t.TempDir())
	return h
}

func (h *fakeHub) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = append(h.requests, strings.Join(strings.Fields(path.Base(r.URL.Path)+" "+r.Header.Get("Range")+" "+r.Header.Get("Authorization")), " "))
	repository := cmp.Or(h.repository, "acme/tiny")
	if r.URL.Path == "/api/models/"+repository+"/tree/main" {
		var listing []any
		for name, data := range h.files {
			lfs := map[string]any{"oid": fmt.Sprintf("%x", sha256.Sum256([]byte(data)))}
			listing = append(listing, map[string]any{"type": "file", "path": name, "size": cmp.Or(h.listedSize, int64(len(data))), "lfs": lfs})
		}
		_ = json.NewEncoder(w).Encode(listing)
		return
	}
	data, ok := h.files[strings.TrimPrefix(r.URL.Path, "/"+repository+"/resolve/main/")]
	switch {
	case !ok:
		w.WriteHeader(http.StatusForbidden)
		return
	case h.rejectRange && r.Header.Get("Range") != "":
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case h.ignoreRange:
		r.Header.Del("Range")
	case h.corrupt:
		data = strings.ToUpper(data)
	}
	recorder := httptest.NewRecorder()
	http.ServeContent(recorder, r, "", time.Time{}, strings.NewReader(data))
	w.Header().Set("Content-Length", fmt.Sprint(recorder.Body.Len()))
	w.WriteHeader(recorder.Code)
	if h.truncateAfter > 0 {
		recorder.Body.Truncate(min(h.truncateAfter, recorder.Body.Len()))
	}
	_, _ = recorder.Body.WriteTo(w)
}

func (h *fakeHub) resetAndReconfigure(f func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.requests = nil
	f()
}

func (h *fakeHub) assertRequests(t *testing.T, expected ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.requests, expected) {
		t.Errorf("requests: got %q, expected %q", h.requests, expected)
	}
}

const weights = "abcdefghij"

func newModelFiles() map[string]string { return map[string]string{"m.gguf": weights} }

func assertWeights(t *testing.T, expected string) {
	t.Helper()
	path, err := Weights(t.Context(), "acme/tiny", nil)
	if got, _ := os.ReadFile(path); err != nil || string(got) != expected {
		t.Errorf("got %q, %v; expected %q", got, err, expected)
	}
}

func TestDownloadsOnceWithTheToken(t *testing.T) {
	hub := (&fakeHub{files: newModelFiles()}).startServer(t)
	t.Setenv("HF_TOKEN", "secret\n")
	assertWeights(t, weights)
	assertWeights(t, weights)
	hub.assertRequests(t, "main Bearer secret", "m.gguf Bearer secret")
}

func TestInterruptedDownloadResumes(t *testing.T) {
	hub := (&fakeHub{files: newModelFiles(), truncateAfter: 4}).startServer(t)
	assertWeights(t, weights)
	hub.assertRequests(t, "main", "m.gguf", "m.gguf bytes=4-", "m.gguf bytes=8-")
}

func TestFailedDownloadIsResumedByTheNextRun(t *testing.T) {
	for name, test := range map[string]struct {
		reconfigure       func(*fakeHub)
		expected, request string
	}{
		"from the last offset":      {func(*fakeHub) {}, weights, "m.gguf bytes=4-"},
		"range is ignored":          {func(h *fakeHub) { h.ignoreRange = true }, weights, "m.gguf bytes=4-"},
		"file changed between runs": {func(h *fakeHub) { h.files["m.gguf"] = "0123456789" }, "0123456789", "m.gguf"},
	} {
		t.Run(name, func(t *testing.T) {
			hub := (&fakeHub{files: newModelFiles(), truncateAfter: 4, rejectRange: true}).startServer(t)
			_, err := Weights(t.Context(), "acme/tiny", nil)
			testutil.AssertErrorContains(t, err, "503", "run again")
			hub.resetAndReconfigure(func() { hub.truncateAfter, hub.rejectRange = 0, false; test.reconfigure(hub) })
			assertWeights(t, test.expected)
			hub.assertRequests(t, "main", test.request)
		})
	}
}

func TestDownloadWithoutProgressFails(t *testing.T) {
	(&fakeHub{files: newModelFiles(), truncateAfter: 4, ignoreRange: true}).startServer(t)
	if _, err := Weights(t.Context(), "acme/tiny", nil); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v, expected an unexpected EOF", err)
	}
}

func TestFileWithWrongChecksumIsDeleted(t *testing.T) {
	hub := (&fakeHub{files: newModelFiles(), corrupt: true}).startServer(t)
	_, err := Weights(t.Context(), "acme/tiny", nil)
	testutil.AssertErrorContains(t, err, "checksum")
	hub.resetAndReconfigure(func() { hub.corrupt = false })
	assertWeights(t, weights)
}

func TestNonLFSFileUsesGitBlobChecksum(t *testing.T) {
	sum, _ := repoFile{Size: 6}.newHashAndChecksum()
	fmt.Fprintln(sum, "hello")
	if got, expected := fmt.Sprintf("%x", sum.Sum(nil)), "ce013625030ba8dba906f756967f9e9ca394464a"; got != expected {
		t.Errorf("got %s, expected %s, as from git hash-object", got, expected)
	}
}

// The lock is on an open file, so goroutines contend for it as processes do.
func TestConcurrentCallsDownloadOnce(t *testing.T) {
	hub := (&fakeHub{files: newModelFiles(), truncateAfter: 5}).startServer(t)
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() { assertWeights(t, weights) })
	}
	wg.Wait()
	hub.requests = slices.DeleteFunc(hub.requests, func(r string) bool { return r == "main" })
	hub.assertRequests(t, "m.gguf", "m.gguf bytes=5-")
}

func TestWaitForLockCanBeCancelled(t *testing.T) {
	r := &repo{name: "acme/tiny", dir: t.TempDir(), progress: io.Discard}
	held, err := r.acquireLock(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	ctx, cancel := context.WithCancel(t.Context())
	r.progress = writerFunc(func([]byte) { cancel() })
	if _, err := r.acquireLock(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, expected a cancellation", err)
	}
}

func TestListingCannotWriteOutsideTheCache(t *testing.T) {
	(&fakeHub{files: map[string]string{"../m.gguf": weights, "/m.gguf": weights}}).startServer(t)
	_, err := Weights(t.Context(), "acme/tiny", nil)
	testutil.AssertErrorContains(t, err, "has no .gguf file")
}

func TestInvalidModelNames(t *testing.T) {
	(&fakeHub{files: newModelFiles()}).startServer(t)
	assertWeights(t, weights)
	for model, expected := range map[string][]string{
		"qwen3":        {"neither a Hugging Face repository"},
		"../tiny":      {"neither a Hugging Face repository"},
		"no/such.gguf": {"such.gguf"},
		"acme/tiny:Q2": {`no "Q2" weights`, "m.gguf"},
		"":             {Default, "403", "HF_TOKEN", "already on this machine: local:acme/tiny"},
	} {
		_, err := Weights(t.Context(), model, nil)
		testutil.AssertErrorContains(t, err, expected...)
	}
}

func TestSelectModelFiles(t *testing.T) {
	for _, test := range []struct{ names, quantization, expected string }{
		{"README.md m-fp16.gguf m-q4_k_m.gguf m-q8_0.gguf", "", "m-q4_k_m.gguf"},
		{"m-F16.gguf m.Q8_0.gguf", "", "m.Q8_0.gguf"},
		{"m-BF16.gguf m-F16.gguf", "f16", "m-F16.gguf"},
		{"m-Q4_K_M.gguf", "Q4_K", ""},
		{"mmproj-Q8_0.gguf z.gguf", "", "z.gguf"},
		{"m-00001-of-00002.gguf m-00002-of-00002.gguf", "", "m-00001-of-00002.gguf m-00002-of-00002.gguf"},
		{"m-00001-of-00002.gguf m-00002-of-00002.gguf.0a1b2c3d.part", "", ""},
	} {
		if got := strings.Join(selectModelFiles(strings.Fields(test.names), test.quantization), " "); got != test.expected {
			t.Errorf("%s, %q: got %q, expected %q", test.names, test.quantization, got, test.expected)
		}
	}
}

type unresponsiveTransport struct{}

func (unresponsiveTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestStalledHubTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &repo{name: "acme/tiny", endpoint: "http://hub.test", client: &http.Client{Transport: unresponsiveTransport{}}}
		if _, err := r.listFiles(t.Context()); !errors.Is(err, errStalled) {
			t.Errorf("got %v, expected %v", err, errStalled)
		}
	})
}

func TestProgressBar(t *testing.T) {
	const head = "Downloading m (40 MB)\n"
	for terminal, expected := range map[bool]string{
		false: head + "   50%\n  100%\n",
		true: head + "\r  [===                           ]  10%  4 MB" +
			"\r  [===============               ]  50%  20 MB" +
			"\r  [==============================] 100%  40 MB\n",
	} {
		var out bytes.Buffer
		b := newProgressBar(&out, "Downloading m", 40*megabyte)
		b.isTerminal = terminal
		for _, done := range []int64{4, 20, 20, 40} {
			b.showProgress(done * megabyte)
		}
		b.endLine()
		if out.String() != expected {
			t.Errorf("got %q, expected %q", &out, expected)
		}
	}
}

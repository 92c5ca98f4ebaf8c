package local

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield/internal/testutil"
)

// The test binary also acts as llama-server, as Ollama and its runner, and as a program that starts a server.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "--model":
		runFakeLlamaServer()
	case len(os.Args) > 1 && os.Args[1] == "serve":
		runFakeOllama()
	case len(os.Args) > 1 && os.Args[1] == "runner":
		log.Fatal(http.Serve(listenForRunner(), nil))
	case len(os.Args) > 1 && os.Args[1] == "parent":
		s, err := Start(context.Background(), os.Args[2])
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(s.URL)
		_, _ = io.Copy(io.Discard, os.Stdin) // blocks until the input is closed; the program then exits without Close
	default:
		m.Run()
	}
}

// runFakeLlamaServer selects its behaviour by the content of its model file.
func runFakeLlamaServer() {
	flags := flag.NewFlagSet("", flag.ExitOnError)
	model, host, port := flags.String("model", "", ""), flags.String("host", "", ""), flags.String("port", "", "")
	flags.Bool("jinja", false, "")
	_ = flags.Parse(os.Args[1:])
	key := os.Getenv("LLAMA_API_KEY")
	behaviour, _ := os.ReadFile(*model)
	if string(behaviour) == "broken" {
		log.Fatalf("%s key %s\ninvalid magic", strings.Repeat("noise\n", 2000), key)
	}
	log.Fatal(http.ListenAndServe(net.JoinHostPort(*host, *port), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if string(behaviour) == "slow" || r.Header.Get("Authorization") != "Bearer "+key {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(w, os.Getenv("LLAMA_ARG_N_PARALLEL"), " slots share ", os.Getenv("LLAMA_ARG_CTX_SIZE"))
	})))
}

func writeFakeModel(t *testing.T, behaviour string) string {
	t.Helper()
	t.Setenv("WIELD_LLAMA_SERVER", os.Args[0])
	path := filepath.Join(t.TempDir(), "a model.gguf")
	if err := os.WriteFile(path, []byte(behaviour), 0o644); err != nil {
		t.Fatal(err)
	}
	return path
}

func isListening(url string) bool {
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err == nil {
		conn.Close()
	}
	return err == nil
}

func TestServerRunsUntilClosed(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s, err := Start(ctx, writeFakeModel(t, "healthy"))
	cancel()
	if err != nil {
		t.Fatal(err)
	}
	if !strings.HasPrefix(s.URL, "http://127.0.0.1:") || len(s.Key) < 20 || !isListening(s.URL) || s.Err() != nil {
		t.Errorf("not a running server on loopback with a key: %s, %v", s.URL, s.Err())
	}
	if err := errors.Join(s.Close(), s.Close()); err != nil || isListening(s.URL) || s.Err() == nil {
		t.Errorf("the server still runs after Close, which returned %v", err)
	}
}

func TestServerExitsWithParentProcess(t *testing.T) {
	for _, end := range []string{"killed", "returns from main"} {
		t.Run(end, func(t *testing.T) {
			parent := exec.CommandContext(t.Context(), os.Args[0], "parent", writeFakeModel(t, "healthy"))
			in, _ := parent.StdinPipe()
			out, _ := parent.StdoutPipe()
			if err := parent.Start(); err != nil {
				t.Fatal(err)
			}
			line, _ := bufio.NewReader(out).ReadString('\n')
			url := strings.TrimSpace(line)
			if !isListening(url) {
				t.Fatalf("no server at %q", url)
			}
			if end == "killed" {
				_ = parent.Process.Kill()
			} else {
				in.Close()
			}
			_ = parent.Wait()
			waitUntilClosed(t, url)
		})
	}
}

func TestServerFailureIncludesItsLog(t *testing.T) {
	_, err := Start(t.Context(), writeFakeModel(t, "broken"))
	testutil.AssertErrorContains(t, err, "exit status 1", "key [key]\n\tinvalid magic")
	if err != nil && len(err.Error()) > 500 {
		t.Errorf("the error has %d bytes", len(err.Error()))
	}
}

func TestStartCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := Start(ctx, writeFakeModel(t, "slow")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, expected the deadline", err)
	}
}

func waitUntilClosed(t *testing.T, url string) {
	t.Helper()
	for attempt := 0; isListening(url); attempt++ {
		if attempt == 2000 {
			t.Fatalf("%s is still listening after its parent exited", url)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// sendRequest returns the status and body of the response.
func sendRequest(t *testing.T, method, url, key, body string) (int, string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Authorization", "Bearer "+key)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	return resp.StatusCode, string(text)
}

func TestEachLlamaServerSlotHasTheFullContextLength(t *testing.T) {
	for slotCount, expected := range map[string]string{"": "1 slots share 16384", "3": "3 slots share 49152"} {
		t.Setenv("LLAMA_ARG_N_PARALLEL", slotCount)
		s, err := Start(t.Context(), writeFakeModel(t, "healthy"))
		if err != nil {
			t.Fatal(err)
		}
		if _, got := sendRequest(t, http.MethodGet, s.URL+"/props", s.Key, ""); got != expected || s.Prefix != "llamacpp" {
			t.Errorf("LLAMA_ARG_N_PARALLEL=%q: got %q and prefix %q, expected %q and llamacpp", slotCount, got, s.Prefix, expected)
		}
		s.Close()
	}
	t.Setenv("LLAMA_ARG_N_PARALLEL", "many")
	_, err := Start(t.Context(), writeFakeModel(t, "healthy"))
	testutil.AssertErrorContains(t, err, `LLAMA_ARG_N_PARALLEL is "many"`)
}

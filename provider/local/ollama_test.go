package local

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wield/wield/internal/testutil"
)

// listenForRunner opens the fake runner's port, and prints its URL for the parent process.
func listenForRunner() net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("http://" + listener.Addr().String())
	return listener
}

// An ollamaState is what the fake Ollama reports on GET /v1/models.
type ollamaState struct{ RunnerURL, Store, Template, ContextLength string }

// runFakeOllama serves the weights' text as the model's vocabulary. Like Ollama, it has a child process.
func runFakeOllama() {
	runner := exec.Command(os.Args[0], "runner")
	output, _ := runner.StdoutPipe()
	if err := runner.Start(); err != nil {
		log.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	state := ollamaState{strings.TrimSpace(line), os.Getenv("OLLAMA_MODELS"), "", os.Getenv("OLLAMA_CONTEXT_LENGTH")}
	var vocabulary []byte
	routes := http.NewServeMux()
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	routes.HandleFunc("/v1/models", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(state) })
	routes.HandleFunc("/api/create", func(w http.ResponseWriter, r *http.Request) {
		var request struct {
			Files    map[string]string
			Template string
		}
		err := json.NewDecoder(r.Body).Decode(&request)
		if err == nil {
			state.Template = request.Template
			vocabulary, err = os.ReadFile(filepath.Join(state.Store, "blobs", strings.Replace(request.Files["model.gguf"], ":", "-", 1)))
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
	routes.HandleFunc("/api/show", func(w http.ResponseWriter, _ *http.Request) {
		template := "{{ .Prompt }}"
		if string(vocabulary) == "recognized" {
			template = "{{ .Messages }}"
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"template": template, "model_info": map[string]any{"tokenizer.ggml.tokens": strings.Fields(string(vocabulary))}})
	})
	log.Fatal(http.ListenAndServe(strings.TrimPrefix(os.Getenv("OLLAMA_HOST"), "http://"), routes))
}

func startFakeOllama(t *testing.T, vocabulary string) (*Server, ollamaState, error) {
	t.Helper()
	path := writeFakeModel(t, vocabulary)
	t.Setenv("WIELD_LLAMA_SERVER", "")
	t.Setenv("WIELD_OLLAMA", os.Args[0])
	t.Setenv("OLLAMA_HOST", "0.0.0.0:11434") // the user's setting is for their own Ollama
	t.Setenv("OLLAMA_CONTEXT_LENGTH", "")
	var state ollamaState
	s, err := Start(t.Context(), path)
	if err != nil {
		return nil, state, err
	}
	t.Cleanup(func() { s.Close() })
	_, body := sendRequest(t, http.MethodGet, s.URL+"/v1/models", s.Key, "")
	return s, state, json.Unmarshal([]byte(body), &state)
}

func TestOllamaGetsATemplateIfItHasNone(t *testing.T) {
	for vocabulary, expected := range map[string]struct{ chatML, thinking bool }{
		"recognized": {}, "a <|im_start|>": {chatML: true}, "<|im_start|> <think>": {chatML: true, thinking: true},
	} {
		_, state, err := startFakeOllama(t, vocabulary)
		if err != nil || strings.Contains(state.Template, "<|im_start|>") != expected.chatML || strings.Contains(state.Template, "<think>") != expected.thinking {
			t.Errorf("%s: got template %q and error %v, expected %+v", vocabulary, state.Template, err, expected)
		}
	}
	_, _, err := startFakeOllama(t, "unknown")
	testutil.AssertErrorContains(t, err, "no chat template", "llama-server")
}

func TestOllamaProxy(t *testing.T) {
	s, state, err := startFakeOllama(t, "recognized")
	if err != nil || s.Prefix != "ollama" || state.ContextLength != "16384" {
		t.Fatalf("got %+v and error %v, expected Ollama with a window of 16384", state, err)
	}
	for _, test := range []struct {
		path, key, body string
		status          int
		expected        string
	}{
		{"/v1/responses", s.Key, `{"format":{"b":1,"a":9007199254740993},"model":"qwen"}`, 200, `{"format":{"b":1,"a":9007199254740993},"model":"model"}`},
		{"/v1/responses", "wrong", `{}`, 401, "invalid API key"},
		{"/v1/responses", s.Key, `[]`, 400, "JSON object"},
		{"/api/pull", s.Key, `{}`, 404, ""},
	} {
		if status, body := sendRequest(t, http.MethodPost, s.URL+test.path, test.key, test.body); status != test.status || !strings.Contains(body, test.expected) {
			t.Errorf("%s %s: got %d %s, expected %d %s", test.path, test.body, status, body, test.status, test.expected)
		}
	}
}

func TestCloseKillsOllamaRunnerAndRemovesStore(t *testing.T) {
	s, state, err := startFakeOllama(t, "recognized")
	if err != nil || !isListening(state.RunnerURL) {
		t.Fatalf("no runner at %q: %v", state.RunnerURL, err)
	}
	s.Close()
	waitUntilClosed(t, state.RunnerURL)
	if _, err := os.Stat(state.Store); !errors.Is(err, fs.ErrNotExist) || isListening(s.URL) {
		t.Errorf("the store or the proxy still exists: %v", err)
	}
}

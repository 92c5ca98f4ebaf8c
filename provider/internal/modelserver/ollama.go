package modelserver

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
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// OllamaModel is the name under which Ollama serves the weights.
const OllamaModel = "model"

// startOllama starts a private Ollama, whose store holds only a link to weights.
// The user's own Ollama and its models are not affected.
func (s *Server) startOllama(ctx context.Context, weights string) error {
	// Ollama gives each of its parallel requests a window of this length.
	contextLength, err := getPositiveInt("OLLAMA_CONTEXT_LENGTH", defaultContextLength)
	if err != nil {
		return err
	}
	cmd := exec.Command(s.Path, "serve")
	// The last setting of a variable takes precedence. Ollama writes a key pair to its home directory.
	cmd.Env = append([]string{"OLLAMA_KEEP_ALIVE=-1"}, os.Environ()...)
	cmd.Env = append(cmd.Env,
		"OLLAMA_HOST="+s.URL, "OLLAMA_ORIGINS=", "OLLAMA_NO_CLOUD=1", "OLLAMA_NOPRUNE=1", "OLLAMA_CONTEXT_LENGTH="+strconv.Itoa(contextLength),
		"OLLAMA_MODELS="+s.tempDirectory, "HOME="+s.tempDirectory, "USERPROFILE="+s.tempDirectory)
	if err := s.startProcess(ctx, cmd, "/api/version"); err != nil {
		return err
	}
	if err := s.loadOllamaModel(ctx, weights); err != nil {
		return cmp.Or(s.Err(), fmt.Errorf("local: load %s in Ollama: %w", s.name, err))
	}
	return nil
}

func (s *Server) loadOllamaModel(ctx context.Context, weights string) error {
	digest, err := s.addBlob(ctx, weights)
	if err != nil {
		return err
	}
	create := map[string]any{"files": map[string]string{"model.gguf": digest}}
	if err := s.callOllama(ctx, "/api/create", create, nil); err != nil {
		return err
	}
	template, err := s.chooseTemplate(ctx)
	if err != nil {
		return err
	}
	if template != "" {
		create["template"] = template
		if err := s.callOllama(ctx, "/api/create", create, nil); err != nil {
			return err
		}
	}
	return s.callOllama(ctx, "/api/chat", map[string]any{}, nil) // without messages, this only loads the model
}

// addBlob puts weights in Ollama's store, and returns their digest. It uploads a
// copy only if it cannot link to the file.
func (s *Server) addBlob(ctx context.Context, weights string) (digest string, err error) {
	file, err := os.Open(weights)
	if err != nil {
		return "", err
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { file.Close() })()
	hash := sha256.New()
	size, err := io.Copy(hash, file)
	if err != nil {
		return "", cmp.Or(context.Cause(ctx), err)
	}
	digest = fmt.Sprintf("sha256:%x", hash.Sum(nil))
	blob := filepath.Join(s.tempDirectory, "blobs", strings.Replace(digest, ":", "-", 1))
	if err := os.MkdirAll(filepath.Dir(blob), 0o700); err != nil {
		return "", err
	}
	// Ollama sets the times of a blob, which requires owning the file and a writable file system.
	canSetTimes := os.Chtimes(weights, time.Now(), time.Time{}) == nil
	if canSetTimes && (os.Symlink(weights, blob) == nil || os.Link(weights, blob) == nil) {
		return digest, nil
	}
	return digest, s.sendPost(ctx, "/api/blobs/"+digest, io.NewSectionReader(file, 0, size), nil)
}

// chatMLTemplate is the chat format of SmolLM and Qwen, in Ollama's template
// language. It has no tools, so Ollama reports that the model does not support them.
const chatMLTemplate = `{{- range $i, $_ := .Messages }}
{{- $last := eq (len (slice $.Messages $i)) 1 -}}
<|im_start|>{{ .Role }}
{{ if eq .Role "assistant" }}PREVIOUS_THINKING{{ end }}{{ .Content }}
{{- if or (not $last) (ne .Role "assistant") }}<|im_end|>
{{ end }}
{{- if and $last (ne .Role "assistant") }}<|im_start|>assistant
NEXT_THINKING{{ end }}
{{- end }}`

// These replacers fill in the placeholders of chatMLTemplate. An empty think block turns a model's reasoning off.
var (
	withoutThinking = strings.NewReplacer("PREVIOUS_THINKING", "", "NEXT_THINKING", "")
	withThinking    = strings.NewReplacer(
		"PREVIOUS_THINKING", "{{ if not $.Think }}<think>\n\n</think>\n{{ else if $last }}<think>\n{{ .Thinking }}\n</think>\n{{ end }}",
		"NEXT_THINKING", "{{ if not $.Think }}<think>\n\n</think>\n{{ end }}")
)

// chooseTemplate returns the template to give the model, or "" if Ollama has one.
// Up to 0.24 at least, Ollama cannot run the Jinja template in a GGUF file, and
// sends a model that it does not recognize the bare text of the messages.
func (s *Server) chooseTemplate(ctx context.Context) (string, error) {
	var model struct {
		Template, Modelfile string
		Info                struct {
			Tokens []string `json:"tokenizer.ggml.tokens"`
		} `json:"model_info"`
	}
	if err := s.callOllama(ctx, "/api/show", map[string]any{"verbose": true}, &model); err != nil {
		return "", err
	}
	switch {
	case model.Template != "" && model.Template != "{{ .Prompt }}", strings.Contains(model.Modelfile, "\nRENDERER "):
		return "", nil
	case !slices.Contains(model.Info.Tokens, "<|im_start|>"):
		return "", errors.New("this version of Ollama has no chat template for the model; upgrade it, or install llama-server")
	case slices.Contains(model.Info.Tokens, "<think>"):
		return withThinking.Replace(chatMLTemplate), nil
	}
	return withoutThinking.Replace(chatMLTemplate), nil
}

// callOllama posts fields about the model to path, and decodes the reply into result unless that is nil.
func (s *Server) callOllama(ctx context.Context, path string, fields map[string]any, result any) error {
	fields["model"], fields["stream"] = OllamaModel, false
	body, err := json.Marshal(fields)
	if err != nil {
		return err
	}
	return s.sendPost(ctx, path, bytes.NewReader(body), result)
}

func (s *Server) sendPost(ctx context.Context, path string, body io.Reader, result any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.URL+path, body)
	if err != nil {
		return err
	}
	resp, err := directClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		message, _ := io.ReadAll(io.LimitReader(resp.Body, maxLogBytes)) // if the read fails, the error has only the status
		return fmt.Errorf("POST %s: %s: %s", path, resp.Status, message)
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(resp.Body).Decode(result)
}

// Package local runs a model on this machine, with Ollama or with llama.cpp's
// llama-server. Most programs use it through provider.Open("local:").
//
// A model is named in one of these ways:
//
//	""                    the [Default] model
//	"OWNER/REPO"          a Hugging Face repository
//	"OWNER/REPO:Q8_0"     the one of its files with that quantization
//	"dir/model.gguf"      a file
//
// Weights are downloaded once, into [Dir]. The package never installs software:
// see [FindServer]. It reads HF_ENDPOINT and HF_TOKEN as Hugging Face's own tools
// do, and the server reads its own OLLAMA_ or LLAMA_ARG_ variables.
package local

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"

	"github.com/wield/wield/provider/internal/modelserver"
)

// Default is the model that an empty name selects. It has 3 billion
// parameters, is trained for tool calls and is under the Apache 2.0 licence.
const Default = "HuggingFaceTB/SmolLM3-3B"

// ErrNoServer reports that neither Ollama nor llama-server is installed.
var ErrNoServer = modelserver.ErrNotInstalled

// Dir returns the directory that holds the downloaded models: $WIELD_CACHE, or
// else "wield" in the user's cache directory. It may be deleted at any time.
func Dir() (string, error) { return modelserver.GetCacheDirectory() }

// FindServer returns the path of the program that [Start] runs: $WIELD_LLAMA_SERVER
// or $WIELD_OLLAMA, or else the first that is installed of a vectorized
// llama-server, Ollama, and any llama-server. If there is none, the error is [ErrNoServer].
//
// It looks on the PATH, in the conda environments "llama.cpp" and "ollama" in
// [Dir], and where winget installs them.
func FindServer() (string, error) {
	program, err := modelserver.FindProgram()
	return program.Path, err
}

// IsVectorized reports whether the server at path uses vector instructions or a
// GPU. Some builds of llama-server use neither, and are about ten times slower.
func IsVectorized(path string) bool { return modelserver.IsVectorized(path) }

// A Server is a running model. It listens on the loopback interface only.
type Server struct {
	URL    string // such as "http://127.0.0.1:40123"; OpenAI's and Anthropic's APIs are under /v1
	Key    string // random; every request must carry it
	Model  string // the model's name; the server accepts any name in a request
	Prefix string // "ollama" or "llamacpp": the provider.Open prefix that matches the server

	process *modelserver.Server
	proxy   *http.Server // a reverse proxy for Ollama; nil for llama-server
}

// Start runs a model, and returns when it is ready. It shows any download on
// standard error; call [Weights] first to show it elsewhere.
//
// ctx limits only the startup. The server runs until it is closed or
// the program ends, even if the program is killed.
func Start(ctx context.Context, model string) (*Server, error) {
	model = cmp.Or(model, Default)
	process, err := modelserver.Start(ctx, model, Weights)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: process.URL, Key: process.Key, Model: model, Prefix: "llamacpp", process: process}
	if !process.IsOllama {
		return s, nil
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		process.Close()
		return nil, fmt.Errorf("local: %w", err)
	}
	s.URL, s.Prefix = "http://"+listener.Addr().String(), "ollama"
	s.proxy = &http.Server{Handler: newOllamaProxy(process.URL, process.Key)}
	go func() { _ = s.proxy.Serve(listener) }() // Serve returns when the proxy is closed
	return s, nil
}

// Close stops the server and waits until it has exited. It may be called more than once.
func (s *Server) Close() error {
	if s.proxy != nil {
		_ = s.proxy.Close() // it fails only if the listener is closed already
	}
	return s.process.Close()
}

// Err returns nil while the server runs, and afterwards an error with its exit status and last log lines.
func (s *Server) Err() error { return s.process.Err() }

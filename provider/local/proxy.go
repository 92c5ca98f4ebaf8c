package local

import (
	"bytes"
	"cmp"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strings"

	"github.com/wield/wield/provider/internal/modelserver"
)

const maxRequestBytes = 64 << 20

// newOllamaProxy returns a handler that gives Ollama the behaviour of
// llama-server: it requires key, serves only inference endpoints, and accepts any model name.
func newOllamaProxy(ollamaURL, key string) http.Handler {
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host, r.Out.Host = "http", strings.TrimPrefix(ollamaURL, "http://"), ""
		},
		FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			writeError(w, http.StatusBadGateway, err.Error())
		},
	}
	routes := http.NewServeMux()
	routes.Handle("GET /v1/models", proxy)
	for _, path := range []string{"/v1/chat/completions", "/v1/completions", "/v1/responses", "/v1/messages", "/api/chat", "/api/generate", "/api/show"} {
		routes.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			body, err := replaceModelName(http.MaxBytesReader(w, r.Body, maxRequestBytes))
			if err != nil {
				writeError(w, http.StatusBadRequest, fmt.Sprintf("the body must be a JSON object of at most %d MiB: %v", maxRequestBytes>>20, err))
				return
			}
			r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
			proxy.ServeHTTP(w, r)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given := cmp.Or(r.Header.Get("X-Api-Key"), strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		if subtle.ConstantTimeCompare([]byte(given), []byte(key)) != 1 {
			writeError(w, http.StatusUnauthorized, "invalid API key")
			return
		}
		routes.ServeHTTP(w, r)
	})
}

func replaceModelName(body io.Reader) ([]byte, error) {
	var members map[string]json.RawMessage
	if err := json.NewDecoder(body).Decode(&members); err != nil {
		return nil, err
	}
	if members != nil {
		members["model"] = json.RawMessage(`"` + modelserver.OllamaModel + `"`)
	}
	return json.Marshal(members)
}

func writeError(w http.ResponseWriter, status int, message string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(map[string]any{"error": map[string]string{"message": message}}) // fails only if the client disconnected
}

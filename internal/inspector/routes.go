package inspector

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"strconv"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
)

//go:embed page/*.html page/*.css page/*.js page/*.svg
var embedded embed.FS

const maxRequestBytes = 64 << 20 // an eval report is the largest request

func (s *Inspector) newRouter() http.Handler {
	// Windows takes these from the registry, where they are often wrong.
	_ = errors.Join(mime.AddExtensionType(".js", "text/javascript"), mime.AddExtensionType(".css", "text/css"))
	page, _ := fs.Sub(embedded, "page") // The name is valid.
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /agui.js", agui.ServeClient)
	mux.HandleFunc("POST /api/chat", s.handleChat)
	for pattern, handle := range map[string]func(*http.Request) (any, error){
		"GET /api/changes":      s.handleChanges,
		"GET /api/state":        s.handleState,
		"GET /api/definition":   s.handleDefinition,
		"GET /api/runs":         s.runs.handleList,
		"GET /api/runs/{id}":    s.runs.handleDetail,
		"GET /api/eval":         s.evals.handleStatus,
		"GET /api/eval/report":  s.evals.handleGetReport,
		"POST /api/eval":        s.handleRunEval,
		"POST /api/eval/report": s.evals.handleOpenReport,
		"POST /api/eval/stop":   s.evals.handleStop,
		"POST /api/call":        withBody(s.handleCall),
		"POST /api/model":       withBody(func(_ *http.Request, spec string) (any, error) { return spec, s.setModel(spec) }),
		"POST /api/build":       func(*http.Request) (any, error) { s.builds.requestBuild(); return true, nil },
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			value, err := handle(r)
			writeJSON(w, value, err)
		})
	}
	return http.MaxBytesHandler(mux, maxRequestBytes)
}

// withBody returns a handler that decodes the request's JSON and passes it to handle.
func withBody[In any](handle func(*http.Request, In) (any, error)) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		var in In
		data, err := io.ReadAll(r.Body)
		if err == nil {
			err = json.Unmarshal(data, &in)
		}
		if err != nil {
			return nil, fmt.Errorf("the request must be JSON of at most %d MiB: %w", maxRequestBytes>>20, err)
		}
		return handle(r, in)
	}
}

// writeJSON sends value as JSON, or the whole text of err, since only the developer has the token.
func writeJSON(w http.ResponseWriter, value any, err error) {
	var data []byte
	if err == nil {
		data, err = json.Marshal(value)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(data)
}

func (s *Inspector) handleChanges(r *http.Request) (any, error) {
	seen, _ := strconv.Atoi(r.FormValue("after")) // Without the parameter, the response is immediate.
	return s.changes.waitForChange(r.Context(), seen)
}

func (s *Inspector) handleState(*http.Request) (any, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return struct {
		Name  string `json:"name"`
		Model string `json:"model"`
		buildState
	}{s.Name, s.modelSpec, s.builds.getState()}, nil
}

// handleDefinition returns one tool as it is sent to a vendor. It is returned as text, since
// JavaScript would round its numbers.
func (s *Inspector) handleDefinition(r *http.Request) (any, error) {
	tools, err := wield.Select(s.builds.getTools(), r.FormValue("tool"))
	if err != nil {
		return nil, err
	}
	data, err := s.Definitions(r.FormValue("format"), tools...)
	if err != nil {
		return nil, err
	}
	return string(bytes.TrimSpace(data)), nil
}

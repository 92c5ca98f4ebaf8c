package agui

import (
	_ "embed"
	"io"
	"net/http"
)

//go:embed agui.js
var clientScript string

// ServeClient serves a small JavaScript module, with no dependencies, for a page
// that has no build step. Its class Thread sends requests to a [Handler] and holds the messages.
func ServeClient(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
	_, _ = io.WriteString(w, clientScript)
}

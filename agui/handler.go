package agui

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"mime"
	"net/http"
	"net/url"

	"github.com/wield/wield"
)

// Options are the settings of a [Handler].
type Options struct {
	// Identify returns the sender of a request, such as a user's id from their session.
	// An error or an empty name rejects the request with status 401.
	//
	// If it is nil, anyone may chat, and a random cookie identifies each browser.
	Identify func(*http.Request) (string, error)

	// Origins lists the other origins whose pages may use the handler, such as
	// "https://app.example.com". With no Identify, a server on a loopback address
	// accepts only loopback names and the hosts in this list.
	Origins []string

	// MaxRequestBytes limits the size of a request, in which clients repeat the whole thread.
	// Zero means 16 MiB.
	MaxRequestBytes int64

	// Observe, if set, is called when a run starts, with the user's message, or resumes,
	// with the zero Message. The function that it returns receives the unredacted events of
	// [wield.Agent.Stream]. Use it for metrics, billing or a transcript.
	Observe func(ctx context.Context, thread string, message wield.Message) func(wield.Event, error)
}

// A Handler runs an agent for each POST, on any path. It is safe for concurrent use.
type Handler struct {
	agent       wield.Agent
	options     Options
	tools       toolView
	originHosts []string // the host names of Options.Origins
	crossOrigin http.CrossOriginProtection
}

// NewHandler returns a handler for the agent, which must have a Model and a Store.
func NewHandler(agent wield.Agent, options Options) (*Handler, error) {
	switch {
	case agent.Model == nil:
		return nil, errors.New("agui: the agent has no Model; open one with provider.Open")
	case agent.Store == nil:
		return nil, errors.New("agui: the agent has no Store for its threads; set one, such as new(wield.MemoryStore)")
	case options.MaxRequestBytes < 0:
		return nil, fmt.Errorf("agui: MaxRequestBytes is negative (%d); use zero for the default", options.MaxRequestBytes)
	}
	if err := agent.Validate(); err != nil {
		return nil, err
	}
	options.MaxRequestBytes = cmp.Or(options.MaxRequestBytes, 16<<20)
	h := &Handler{agent: agent, options: options, tools: toolView{}}
	for _, tool := range agent.Tools {
		h.tools[tool.Name()] = tool
	}
	for _, origin := range options.Origins {
		if err := h.crossOrigin.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("agui: Origins: %w; write each as https://app.example.com", err)
		}
		parsed, _ := url.Parse(origin) // AddTrustedOrigin has parsed it.
		h.originHosts = append(h.originHosts, parsed.Hostname())
	}
	return h, nil
}

// ServeHTTP responds to an unacceptable request with an HTTP status and a line of
// text. Any later failure is a RUN_ERROR event.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if h.handleCORS(w, r) {
		return
	}
	sender, in, rejection := h.validateRequest(w, r)
	if rejection != nil {
		http.Error(w, rejection.text, rejection.status)
		return
	}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), callerKey{}, sender.name))
	defer cancel()
	out := openStream(w, cancel)
	defer out.closeAndWait()
	run := &requestRun{input: in, stream: out, tools: h.tools, observe: h.options.Observe}
	out.sendEvent(&event{Type: "RUN_STARTED", ThreadID: in.ThreadID, RunID: in.RunID, ProtocolVersion: "1.0"})
	id := sender.getConversationID(in.ThreadID)
	finalEvent, err := run.serveRequest(ctx, h.agent, id)
	if err != nil {
		finalEvent = newErrorEvent(err)
		if _, isConflict := errors.AsType[*conflictError](err); !isConflict && ctx.Err() == nil && !errors.Is(err, wield.ErrBusy) {
			cmp.Or(h.agent.Logger, slog.Default()).ErrorContext(ctx, "agui: the run failed", "conversation", id, "error", err)
		}
	}
	// The thread is unlocked here, so the client may send its next request immediately.
	out.sendEvent(finalEvent)
}

// An httpError is the HTTP response to a request that starts no stream.
type httpError struct {
	status int
	text   string
}

func (h *Handler) validateRequest(w http.ResponseWriter, r *http.Request) (sender caller, in *runInput, _ *httpError) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return sender, nil, &httpError{http.StatusMethodNotAllowed, "POST an AG-UI run input as JSON."}
	}
	if h.crossOrigin.Check(r) != nil {
		return sender, nil, &httpError{http.StatusForbidden, "The request comes from another site. If that site is yours, add it to agui.Options.Origins."}
	}
	if media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); media != "application/json" {
		return sender, nil, &httpError{http.StatusUnsupportedMediaType, "Send the header Content-Type: application/json."}
	}
	sender, rejection := h.identifyCaller(w, r)
	if rejection != nil {
		return sender, nil, rejection
	}
	in, err := readInput(http.MaxBytesReader(w, r.Body, h.options.MaxRequestBytes))
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return sender, nil, &httpError{http.StatusRequestEntityTooLarge,
			fmt.Sprintf("The request is over the limit of %d bytes. Only the newest message need be sent.", tooLarge.Limit)}
	} else if err != nil {
		return sender, nil, &httpError{http.StatusBadRequest, "The run input is not valid: " + err.Error()}
	}
	if sender.isNew && in.continuesThread() { // The model would otherwise answer without the history.
		return sender, nil, &httpError{http.StatusUnauthorized,
			"The request continues a thread but lacks the cookie that came with it. Send cookies, start a new thread, or set agui.Options.Identify."}
	}
	return sender, in, nil
}

// A conflictError reports a request that conflicts with its thread's state. The client may read its text.
type conflictError struct{ code, text string }

func (p *conflictError) Error() string { return p.text }

var errorMessages = map[wield.Code]string{
	wield.CodeBusy:  "The thread is being run by another request. Try again when that has ended.",
	wield.CodeLimit: "The run reached a limit and gave no answer.",
	wield.CodeModel: "The model gave no answer. Try again.",
}

// newErrorEvent returns the RUN_ERROR event for err, without any private text.
func newErrorEvent(err error) *event {
	e := &event{Type: "RUN_ERROR", Code: "failed", Message: "The run failed. Try again."}
	if conflict, ok := errors.AsType[*conflictError](err); ok {
		e.Code, e.Message = conflict.code, conflict.text
	} else if code := wield.ErrorCode(err); errorMessages[code] != "" {
		e.Code, e.Message = string(code), errorMessages[code]
	}
	if text, ok := wield.ErrorText(err); ok && text != "" {
		e.Message = text
	}
	return e
}

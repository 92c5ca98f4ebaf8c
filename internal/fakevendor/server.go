// Package fakevendor serves any [wield.Model] over HTTP with the APIs of OpenAI,
// Anthropic and Google: on all four wires, with and without streaming.
//
// It shares no code with the wires that it tests, and rejects what the real vendor
// rejects: a call with no result, a missing or altered signature, an invalid name,
// an empty block, a strict schema that allows additional properties.
//
//	server := fakevendor.Start(t, wieldtest.Script(wieldtest.Say("Hello.")))
//	for _, wire := range fakevendor.Wires {
//		model, err := provider.Open(wire.Spec,
//			provider.BaseURL(server.URL+wire.Path), provider.APIKey(fakevendor.Key))
//	}
//
// The model receives tools under their names on the wire. If it fails with a
// [*wield.ModelError], the client receives that kind of error in the vendor's format;
// any other error becomes a bad request. On the OpenAI wires the model cannot tell
// whether a tool result is an error.
package fakevendor

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield"
)

// Key is the only API key that the server accepts.
const Key = "sk-fakevendor-0123456789abcdef"

// A Wire is one of the protocols that the server implements.
type Wire struct {
	Name       string // the wire's prefix in a spec for provider.Open
	Spec       string // the prefix and a current model
	Path       string // the path of the base URL
	SchemaFile string // the file in vendors/specs that describes the wire's requests
}

// Wires lists the protocols.
var Wires = []Wire{
	{"openai", "openai:gpt-6.1-terra", "/v1", "openai-responses.schema.json"},
	{"openai-chat", "openai-chat:gpt-4.1", "/v1", "openai-chat.schema.json"},
	{"anthropic", "anthropic:claude-haiku-5-5", "", "anthropic-messages.schema.json"},
	{"gemini", "gemini:gemini-3.8-flash", "", "gemini-generate-content.schema.json"},
}

// A Request is a request that the server has received.
type Request struct {
	Wire      string
	URL       string // the path and query
	Header    http.Header
	Body      []byte
	Rejection error // the reason that the server rejected the request, or nil if it reached the model
}

// A Server is a running fake of all the vendors.
type Server struct {
	URL string // such as http://127.0.0.1:4321

	model wield.Model
	http  *httptest.Server

	mu       sync.Mutex
	requests []Request
}

// New serves model on a loopback port until the server is closed.
func New(model wield.Model) *Server {
	s := &Server{model: model}
	s.http = httptest.NewServer(s)
	s.URL = s.http.URL
	return s
}

// Start serves model until the test ends.
func Start(t testing.TB, model wield.Model) *Server {
	s := New(model)
	t.Cleanup(s.Close)
	return s
}

// Close stops the server.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Env returns the environment variables, as NAME=value, that direct every wire to the server.
func (s *Server) Env() []string {
	return []string{
		"OPENAI_BASE_URL=" + s.URL + "/v1", "OPENAI_API_KEY=" + Key,
		"ANTHROPIC_BASE_URL=" + s.URL, "ANTHROPIC_API_KEY=" + Key,
		"GOOGLE_GEMINI_BASE_URL=" + s.URL, "GOOGLE_API_KEY=" + Key, "GEMINI_API_KEY=" + Key,
	}
}

// Setenv sets the variables of [Server.Env] until the test ends.
func (s *Server) Setenv(t testing.TB) {
	for _, pair := range s.Env() {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

// Requests returns the requests that the server has received, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// selectCodec returns the name and the codec of the wire that serves path.
func selectCodec(path string, x *exchange) (string, codec) {
	switch {
	case strings.HasSuffix(path, "/responses"):
		return "openai", &responsesCodec{exchange: x}
	case strings.HasSuffix(path, "/chat/completions"):
		return "openai-chat", &chatCodec{exchange: x}
	case strings.HasSuffix(path, "/v1/messages"):
		return "anthropic", &anthropicCodec{exchange: x}
	case strings.HasSuffix(path, ":generateContent"), strings.HasSuffix(path, ":streamGenerateContent"):
		return "gemini", &geminiCodec{exchange: x}
	}
	return "", nil
}

// ServeHTTP handles a request on any of the wires.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := &exchange{w: w, r: r}
	name, wire := selectCodec(r.URL.Path, x)
	body, err := io.ReadAll(r.Body)
	if wire == nil || r.Method != http.MethodPost || err != nil {
		http.NotFound(w, r)
		return
	}
	rejection := checkAPIKey(r)
	if rejection == nil {
		wire.decodeRequest(body)
		rejection = x.validateRequest()
	}
	s.mu.Lock()
	s.requests = append(s.requests, Request{name, r.URL.RequestURI(), r.Header.Clone(), body, rejection})
	x.requestNumber = len(s.requests)
	s.mu.Unlock()
	w.Header().Set("X-Request-Id", x.formatID("req_"))
	w.Header().Set("Request-Id", x.formatID("req_"))
	if rejection != nil {
		x.sendError(wire, rejection)
		return
	}
	x.generateReply(wire, s.model)
}

// checkAPIKey quotes an incorrect key in its error, as vendors do.
func checkAPIKey(r *http.Request) error {
	key := cmp.Or(r.URL.Query().Get("key"), r.Header.Get("Api-Key"), r.Header.Get("X-Goog-Api-Key"), r.Header.Get("X-Api-Key"),
		strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if key != Key {
		return &wield.ModelError{Kind: wield.KindAuth, Message: fmt.Sprintf("Incorrect API key provided: %s.", key)}
	}
	return nil
}

// A vendorError is one kind of error in each vendor's terms.
type vendorError struct {
	status                    int
	openai, anthropic, google string // OpenAI's code, Anthropic's type and Google's status
	message                   string
}

var vendorErrors = map[wield.ErrorKind]vendorError{
	wield.KindAuth:          {401, "invalid_api_key", "authentication_error", "UNAUTHENTICATED", "The key is not valid."},
	wield.KindRateLimit:     {429, "rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED", "Too many requests."},
	wield.KindOverloaded:    {503, "server_error", "overloaded_error", "UNAVAILABLE", "Overloaded."},
	wield.KindContextLength: {400, "context_length_exceeded", "invalid_request_error", "INVALID_ARGUMENT", "prompt is too long: it exceeds the maximum number of tokens"},
	wield.KindBadRequest:    {400, "invalid_value", "invalid_request_error", "INVALID_ARGUMENT", "The request is not valid."},
}

// Package wire implements what all vendors' wire protocols share: HTTP requests, event
// streams, reply assembly, error classification, and request bodies built from
// memoized fragments. Each wire adds only a [Codec].
package wire

import (
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/wield/wield/internal/credentials"
	"github.com/wield/wield/provider/internal/dialect"
)

// The limits on a reply.
const (
	MaxReplyBytes = 64 << 20 // in a non-streamed reply, in one event, or in the accumulated content of a stream
	MaxParts      = 10_000   // calls and blocks
	MaxDepth      = 1_000    // levels of nesting in a call's arguments
)

// A Codec encodes the requests and decodes the replies of one wire, for one model. It embeds
// an [Encoder]. A request is an object of the head's members, the tools and the history, in that order.
type Codec interface {
	MessageEncoder() *Encoder
	// Path returns the path and query to append to the base URL.
	Path(stream bool) (path, query string)
	// UnsupportedSettings returns the settings that the model is known to reject.
	UnsupportedSettings() Setting
	// BuildHead returns a struct with the request's settings. It may change the job's tools and messages.
	BuildHead(j *Job) (head any, err error)
	// EncodeTools appends the array of the job's tools to j.Body.
	EncodeTools(j *Job) error
	// AppendHistory appends to j.Body the members that hold history.
	AppendHistory(j *Job, history []*Fragment)
	// NewDecoder returns a decoder of one HTTP response into t.
	NewDecoder(t *Turn) Decoder
}

// A Decoder decodes one response: either by one call of DecodeBody, or by DecodeEvent for each
// event and then EndStream. It does not retain the bytes that it is given.
type Decoder interface {
	DecodeBody(body []byte) error
	// DecodeEvent decodes one event, and reports whether it is the stream's last.
	DecodeEvent(data []byte) (last bool, err error)
	// EndStream returns an error unless the events so far form a complete reply.
	EndStream() error
}

// A LineDecoder is a [Decoder] whose stream has one JSON event on each line, in place of server-sent events.
type LineDecoder interface {
	Decoder
	ReadsLines()
}

// Config is the configuration of one model.
type Config struct {
	Vendor string // the spec prefix, which also tags the vendor's reasoning parts
	Model  string
	Name   string // the display name, if it differs from Model
	Quirks

	Temperature, TopP *float64
	MaxTokens         int
	Effort            string
	Strict            bool
	Fields            map[string]any // merged into every request
	HostedTools       string         // comma-prefixed items appended to the tools

	Endpoint     func() Endpoint // a function, so that printing a Config does not reveal a key
	Client       *http.Client    // nil means a client with sharedTransport
	StallTimeout time.Duration   // zero means the default
	Logger       *slog.Logger    // nil means slog.Default
}

// An Endpoint is the base URL and the credentials of requests.
type Endpoint struct {
	URL            *url.URL
	Header         http.Header
	Secrets        credentials.Set // redacted from errors
	MissingKeyHint string          // how to supply a key; empty if one is sent
}

// Quirks are a vendor's deviations from the baseline form of its wire.
type Quirks struct {
	Dialect     dialect.Dialect
	Unsupported Setting // the settings that all of its models reject
	Vertex      bool    // the model is named only in the URL path
	Version     string  // the version of Anthropic's API; empty for other wires

	// The remaining fields apply to Chat Completions.

	UsesMaxCompletionTokens bool
	RequiredIsAny           bool // the tool choice "required" is sent as "any"
	NoNamedTool             bool // a named choice is ignored, but "required" works
	NoToolChoice            bool // every tool choice is ignored
	ShortIDs                bool // call ids are nine letters or digits
	MaxCallIDLength         int  // zero means no limit
	NoImages                bool
	NoImageURLs             bool
	AcceptsPDFs             bool
	TruncatesPrompt         bool // the server drops the start of a long prompt without an error
	Echo                    EchoMode
	CacheModelPrefix        string                             // models with this name prefix need cache_control
	Thinking                func(effort string) map[string]any // returns the request fields for effort; nil means reasoning_effort
}

// An EchoMode selects whether reasoning text is sent back to a Chat server.
type EchoMode uint8

// The echo modes.
const (
	EchoAsReceived EchoMode = iota // in the field in which it was received
	EchoNever
	EchoAlways // reasoning_content on every assistant message, even if empty
)

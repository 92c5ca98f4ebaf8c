package wield

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// A Model answers requests. Package provider opens the vendors' models, and
// package wieldtest checks that an implementation meets this contract.
//
// A model that is also a [fmt.Stringer] names itself as "prefix:model".
type Model interface {
	// Generate yields the events of one turn. The last is a [*Reply], or else
	// a nil event with an error, usually a [*ModelError].
	//
	// For a streamed request it yields a [TextDelta] or [ReasoningDelta] for each
	// fragment as it arrives. It may also yield each [ToolCall] as soon as its
	// arguments appear complete: at most once, in order and without gaps. Such a call
	// is a hint, and the Reply is authoritative. A [Retry] invalidates all earlier events.
	//
	// Generate is safe for concurrent use, does not change req, and releases
	// its resources when the consumer stops early.
	Generate(ctx context.Context, req *Request) iter.Seq2[Event, error]
}

// ModelFunc adapts a function to [Model].
type ModelFunc func(ctx context.Context, req *Request) iter.Seq2[Event, error]

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, req *Request) iter.Seq2[Event, error] {
	return f(ctx, req)
}

// A Request asks a model for its next turn.
type Request struct {
	Messages []Message // the history, system messages included
	Tools    []*Tool   // with distinct names
	Choice   ToolChoice
	Stream   bool // request the reply as a stream of deltas

	// Structured reports that the caller needs only a value that matches the schema of
	// the single tool in Tools. A model with native structured output may use that
	// instead of the tool, and return the value as the reply's text.
	Structured bool

	// OutputSchema, if set, is a JSON Schema for the text of the reply. A model whose
	// server can constrain its output passes it on unchanged; any other ignores it.
	OutputSchema json.RawMessage
}

// ToolChoice specifies whether the model must call a tool. It is one of the constants
// below, or comes from [ChooseTool].
type ToolChoice string

// The choices that name no tool.
const (
	ChooseAuto     ToolChoice = ""         // the model decides
	ChooseNone     ToolChoice = "none"     // it must answer in text
	ChooseRequired ToolChoice = "required" // it must call some tool
)

const choicePrefix = "tool:"

// ChooseTool makes the model call the named tool.
func ChooseTool(name string) ToolChoice { return ToolChoice(choicePrefix + name) }

// Tool returns the name given to [ChooseTool], or "" for any other choice.
func (c ToolChoice) Tool() string {
	if name, ok := strings.CutPrefix(string(c), choicePrefix); ok {
		return name
	}
	return ""
}

// Validate returns an error if the choice is unknown, or requires a tool that is not in tools.
func (c ToolChoice) Validate(tools []*Tool) error {
	switch name := c.Tool(); {
	case name != "":
		if !containsTool(tools, name) {
			return fmt.Errorf("the tool choice names %q, which is not among the tools: %s", name, formatToolNames(tools))
		}
	case c == ChooseRequired && len(tools) == 0:
		return errors.New("the tool choice requires a call, but there are no tools; add a tool, or omit the choice")
	case c != ChooseAuto && c != ChooseNone && c != ChooseRequired:
		return fmt.Errorf("%q is not a valid tool choice; to name a tool, use wield.ChooseTool", c)
	}
	return nil
}

// ErrorKind classifies a [ModelError] in the same way for every vendor.
type ErrorKind string

// The kinds of failure.
const (
	KindAuth          ErrorKind = "auth"           // the key is missing, wrong or lacks a permission
	KindRateLimit     ErrorKind = "rate limit"     // too many requests, or the quota is exhausted
	KindOverloaded    ErrorKind = "overloaded"     // a transient failure of the server or the network
	KindContextLength ErrorKind = "context length" // the request does not fit the model
	KindBadRequest    ErrorKind = "bad request"
	KindMalformed     ErrorKind = "malformed" // the reply cannot be read, or exceeds a limit

	// KindCutOff is a reply that ended early. If it is retryable, the connection
	// was lost or stalled. If not, the output limit was reached inside a tool call.
	KindCutOff ErrorKind = "cut off"
)

// A ModelError is a failed request to a model. It never contains an API key.
type ModelError struct {
	Kind       ErrorKind
	Vendor     string
	Message    string // the vendor's error message, if any
	Status     int    // the HTTP status, or zero
	RequestID  string
	Retryable  bool          // the same request may succeed if it is retried
	RetryAfter time.Duration // the delay that the vendor requests, or zero
	Usage      Usage         // the known token usage of the failed reply
	Err        error         // the underlying error, if any
}

// Error returns the vendor, the kind, the message and the request id.
func (e *ModelError) Error() string {
	s := string(e.Kind)
	if e.Vendor != "" {
		s = e.Vendor + ": " + s
	}
	if e.Status != 0 {
		s += fmt.Sprintf(" (HTTP %d)", e.Status)
	}
	if e.Message != "" {
		s += ": " + e.Message
	}
	if e.Err != nil {
		s += ": " + e.Err.Error()
	}
	if e.RequestID != "" {
		s += " (request " + e.RequestID + ")"
	}
	return s
}

// Unwrap returns the underlying error.
func (e *ModelError) Unwrap() error { return e.Err }

package wield

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Role identifies the author of a message.
type Role string

// The roles of a conversation.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Message is one entry of a history. It is immutable, so it is cheap to copy,
// safe to share between goroutines, and encoded only once for each vendor. Its
// JSON form has a version and loses nothing that a later request needs.
type Message struct{ data *messageData }

type messageData struct {
	role  Role
	id    string
	parts []Part
	calls []ToolCall // the calls among parts
	memo  memo
}

// A Part is an element of a message: [Text], [File], [Reasoning], [ToolCall] or [ToolResult].
type Part interface {
	// clonePart returns a copy that shares no mutable memory with the original.
	clonePart() Part
}

// Text is plain text in a message.
type Text string

// A File is an image or a document, given by its bytes or by its URL.
type File struct {
	MediaType string `json:"media_type,omitempty"` // such as "image/png" or "application/pdf"
	Name      string `json:"name,omitempty"`
	Data      []byte `json:"data,omitempty"`
	URL       string `json:"url,omitempty"` // fetched by the vendor, instead of Data
}

// Reasoning is a model's reasoning, or other data that its vendor requires to be
// sent back at the same position in the turn, such as a signature.
type Reasoning struct {
	Text   string `json:"text,omitempty"`   // the readable text, if any
	Vendor string `json:"vendor,omitempty"` // the vendor that produced it; requests to other vendors omit it
	State  string `json:"state,omitempty"`  // opaque to all but the Model that wrote it
}

// A ToolCall is a model's request to run a tool.
type ToolCall struct {
	ID   string // unique in its conversation
	Name string
	Args json.RawMessage // as the model wrote them, so possibly invalid

	// Via is the name of the proxy tool through which the model made the call, if a
	// model wrapper such as package toolsearch has unwrapped it. Otherwise it is empty.
	Via string
}

// String returns the name and the arguments.
func (c ToolCall) String() string { return c.Name + " " + string(c.Args) }

// Output is the content of a tool's result. A tool's function may return one, or a
// [File] or a slice of files, to send more than text.
type Output struct {
	Text   string   // what the model reads
	JSON   string   // the result as a JSON value, for programs; empty for plain text
	Files  []File   // images and documents for the model
	Reveal []string // the names of [Deferred] tools that the model may call from now on
}

// String returns the text.
func (o Output) String() string { return o.Text }

// Outcome is how a call ended.
type Outcome string

// The outcomes of a call.
const (
	Succeeded Outcome = ""
	Failed    Outcome = "failed"  // the tool ran and failed
	NotRun    Outcome = "not_run" // rejected, denied or never started: nothing took effect
	Unknown   Outcome = "unknown" // the call started, and its end was not observed: it may have taken effect
)

// A ToolResult answers the [ToolCall] with the same ID. If the call did not
// succeed, Text describes the failure to the model.
type ToolResult struct {
	ID   string
	Name string
	Output
	Outcome Outcome

	// The remaining fields are neither sent to a model nor stored in a message's JSON.

	Err      error           `json:"-"` // the cause, if the call did not succeed
	Args     json.RawMessage // the arguments that the tool received, after repairs and defaults
	Repairs  []string        // the repairs applied to the model's arguments
	Started  time.Time
	Duration time.Duration
}

// IsError reports whether the call did not succeed.
func (r ToolResult) IsError() bool { return r.Outcome != Succeeded }

func (t Text) clonePart() Part { return Text(sanitizeUTF8(string(t))) }

func (f File) clonePart() Part { return f.clone() }

func (f File) clone() File {
	f.Data = bytes.Clone(f.Data)
	return f
}

func (r Reasoning) clonePart() Part { return r }

func (c ToolCall) clonePart() Part { return c.clone() }

func (c ToolCall) clone() ToolCall {
	c.Args = bytes.Clone(c.Args)
	return c
}

func (r ToolResult) clonePart() Part { return r.clone() }

func (r ToolResult) clone() ToolResult {
	r.Text = sanitizeUTF8(r.Text)
	r.Files = slices.Clone(r.Files)
	for i, f := range r.Files {
		r.Files[i] = f.clone()
	}
	r.Reveal, r.Repairs, r.Args = slices.Clone(r.Reveal), slices.Clone(r.Repairs), bytes.Clone(r.Args)
	return r
}

// NewMessage returns a message that holds copies of parts. A [RoleTool] message
// holds results, and a [RoleAssistant] one text, reasoning and calls.
func NewMessage(role Role, parts ...Part) Message {
	m := &messageData{role: role, parts: make([]Part, 0, len(parts))}
	for _, p := range parts {
		if p == nil {
			continue
		}
		p = p.clonePart()
		m.parts = append(m.parts, p)
		if call, ok := p.(ToolCall); ok {
			m.calls = append(m.calls, call)
		}
	}
	return Message{m}
}

// System returns a message of instructions for the model.
func System(text string) Message { return NewMessage(RoleSystem, Text(text)) }

// User returns a message from the user, with any images and documents.
func User(text string, files ...File) Message {
	parts := make([]Part, 0, 1+len(files))
	if text != "" || len(files) == 0 {
		parts = append(parts, Text(text))
	}
	for _, f := range files {
		parts = append(parts, f)
	}
	return NewMessage(RoleUser, parts...)
}

// emptyMessage is the data of the zero Message.
var emptyMessage messageData

func (m Message) getData() *messageData {
	if m.data == nil {
		return &emptyMessage
	}
	return m.data
}

// Role returns the message's role. It is empty for the zero Message.
func (m Message) Role() Role { return m.getData().role }

// WithID returns the message with a caller-defined id, such as a web client's. The id is
// stored with the message, and never sent to a model.
func (m Message) WithID(id string) Message {
	old := m.getData()
	return Message{&messageData{role: old.role, id: sanitizeUTF8(id), parts: old.parts, calls: old.calls}}
}

// ID returns the id set by [Message.WithID], or "".
func (m Message) ID() string { return m.getData().id }

// Parts returns a copy of the message's parts, in order.
func (m Message) Parts() []Part {
	parts := slices.Clone(m.getData().parts)
	for i, p := range parts {
		parts[i] = p.clonePart()
	}
	return parts
}

// Text returns the message's text, or that of its results, without reasoning.
func (m Message) Text() string {
	texts := make([]string, 0, 4)
	for _, p := range m.getData().parts {
		switch p := p.(type) {
		case Text:
			texts = append(texts, string(p))
		case ToolResult:
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "")
}

// ToolCalls returns a copy of the calls in the message, in order.
func (m Message) ToolCalls() []ToolCall {
	calls := slices.Clone(m.getData().calls)
	for i, c := range calls {
		calls[i] = c.clone()
	}
	return calls
}

// ToolResults returns a copy of the results in the message, in order.
func (m Message) ToolResults() []ToolResult {
	var results []ToolResult
	for r := range m.iterateResults {
		results = append(results, r.clone())
	}
	return results
}

// iterateResults yields the message's results without copying their bytes.
func (m Message) iterateResults(yield func(ToolResult) bool) {
	if m.Role() != RoleTool {
		return
	}
	for _, p := range m.data.parts {
		if r, ok := p.(ToolResult); ok && !yield(r) {
			return
		}
	}
}

// String returns the message as one human-readable line.
func (m Message) String() string {
	var s strings.Builder
	s.WriteString(string(m.Role()) + ": " + m.Text())
	for _, c := range m.getData().calls {
		s.WriteString("[" + c.String() + "]")
	}
	return s.String()
}

// Memo returns the T that is cached on this message under key, and calls build if
// there is none. The key must be comparable. A [Model] caches its encoding of the
// message there. Errors are not cached, and build may run more than once.
func (m Message) Memo[T any](key any, build func() (T, error)) (T, error) {
	return m.getData().memo.getOrBuild(key, build)
}

// sanitizeUTF8 replaces invalid UTF-8, which tools can return and JSON cannot encode.
func sanitizeUTF8(s string) string {
	if utf8.ValidString(s) { // This is several times faster than the scan in ToValidUTF8.
		return s
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

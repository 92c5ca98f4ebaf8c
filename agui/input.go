package agui

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wield/wield"
)

const (
	maxIDBytes = 256
	maxItems   = 100_000 // the maximum length of a list in the input
)

// A browser can send half of a surrogate pair, and a tool can return any bytes.
var allowInvalidUTF8 = jsontext.AllowInvalidUTF8(true)

// runInput is the part of the protocol's RunAgentInput that is read.
type runInput struct {
	ThreadID string                    `json:"threadId"`
	RunID    string                    `json:"runId"`
	Messages boundedList[inputMessage] `json:"messages"`
	Resume   boundedList[resumeEntry]  `json:"resume"`

	newest    wield.Message // the newest user message
	newestID  string        // empty if there is no such message
	decisions []wield.Decision
}

// A boundedList is a slice of bounded length. Three bytes of input can make an element, so
// with only a size limit a request could use thirty times its size in memory.
type boundedList[T any] []T

var errListTooLong = fmt.Errorf("a list has more than %d items", maxItems)

func (l *boundedList[T]) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, (*[]T)(l)) // This accepts null and rejects any other value.
	}
	_, err := dec.ReadToken()
	for *l = nil; err == nil && dec.PeekKind() != ']'; {
		if len(*l) == maxItems {
			return errListTooLong
		}
		*l = append(*l, *new(T))
		err = json.UnmarshalDecode(dec, &(*l)[len(*l)-1])
	}
	if err == nil {
		_, err = dec.ReadToken()
	}
	return err
}

type inputMessage struct {
	ID      string         `json:"id"`
	Role    string         `json:"role"`
	Content jsontext.Value `json:"content"`
}

// A resumeEntry is the protocol's ResumeEntry. An interrupt has the id of its call.
type resumeEntry struct {
	InterruptID string `json:"interruptId"`
	Status      string `json:"status"`
	Payload     struct {
		Approved   *bool          `json:"approved"`
		Reason     string         `json:"reason"`
		EditedArgs jsontext.Value `json:"editedArgs"`
	} `json:"payload"`
}

func readInput(r io.Reader) (*runInput, error) {
	in := new(runInput)
	if err := json.UnmarshalRead(r, in, allowInvalidUTF8); err != nil {
		return nil, simplifyDecodeError(err)
	}
	if err := cmp.Or(checkID("threadId", in.ThreadID), checkID("runId", in.RunID)); err != nil {
		return nil, err
	}
	for i, m := range slices.Backward(in.Messages) {
		if m.Role != "user" {
			continue
		}
		parts, err := parseUserContent(m.Content)
		if err = cmp.Or(checkID("id", m.ID), err); err != nil {
			return nil, fmt.Errorf("messages[%d]: %w", i, err)
		}
		in.newest, in.newestID = wield.NewMessage(wield.RoleUser, parts...), m.ID
		break
	}
	for i := range in.Messages {
		in.Messages[i].Content = nil // Free the memory, since the stream may stay open for a long time.
	}
	for i, a := range in.Resume {
		d, err := a.toDecision()
		if err != nil {
			return nil, fmt.Errorf("resume[%d]: %w", i, err)
		}
		in.decisions = append(in.decisions, d)
	}
	return in, nil
}

// simplifyDecodeError rewrites a decoding error without the names of Go types.
func simplifyDecodeError(err error) error {
	if errors.Is(err, errListTooLong) {
		return errListTooLong
	}
	if e, ok := errors.AsType[*json.SemanticError](err); ok {
		return fmt.Errorf("the value at %q has the wrong type or form", cmp.Or(e.JSONPointer, "/"))
	}
	return err
}

func checkID(name, id string) error {
	if id == "" || len(id) > maxIDBytes {
		return fmt.Errorf("%s must be a string of 1 to %d bytes", name, maxIDBytes)
	}
	return nil
}

func (a resumeEntry) toDecision() (wield.Decision, error) {
	switch p := a.Payload; {
	case a.Status == "cancelled":
		return wield.Deny(a.InterruptID, ""), nil
	case a.Status != "resolved":
		return wield.Decision{}, errors.New(`status must be "resolved" or "cancelled"`)
	case p.Approved == nil:
		return wield.Decision{}, errors.New(`the payload must have "approved": true or false`)
	case !*p.Approved:
		return wield.Deny(a.InterruptID, p.Reason), nil
	case len(p.EditedArgs) > 0 && p.EditedArgs.Kind() != 'n':
		return wield.Edit(a.InterruptID, p.EditedArgs), nil
	}
	return wield.Allow(a.InterruptID), nil
}

// parseUserContent reads a message's content, which is a string or a list of parts.
func parseUserContent(content jsontext.Value) ([]wield.Part, error) {
	contentParts := boundedList[contentPart]{{Type: "text"}}
	var target any = &contentParts
	if content.Kind() == '"' {
		target = &contentParts[0].Text
	}
	if err := json.Unmarshal(content, target, allowInvalidUTF8); err != nil {
		return nil, errors.New("content must be a string, or a list of parts with any data in base64")
	}
	var parts []wield.Part
	for _, p := range contentParts {
		switch {
		case p.Type == "text":
			if strings.TrimSpace(p.Text) != "" { // Vendors reject blank text, on every later turn too.
				parts = append(parts, wield.Text(p.Text))
			}
		case p.Type != "image" && p.Type != "document":
			return nil, errors.New(`a part's type must be "text", "image" or "document"`)
		case p.Source.Type != "data" || p.Source.MimeType == "" || p.Source.Value == "":
			// A URL would be fetched by a model's server, which may be on a private network.
			return nil, errors.New(`a file's source must have the type "data", a value and a mimeType`)
		default:
			file, err := p.Source.decodeFile()
			if err != nil {
				return nil, err
			}
			parts = append(parts, file)
		}
	}
	if len(parts) == 0 {
		return nil, errors.New("the message is empty")
	}
	return parts, nil
}

// continuesThread reports whether the client has received a reply in this thread.
func (in *runInput) continuesThread() bool {
	return len(in.Resume) > 0 || slices.ContainsFunc(in.Messages, func(m inputMessage) bool { return m.Role == "assistant" })
}

// hasMessage reports whether the client has a message with the given id.
func (in *runInput) hasMessage(id string) bool {
	return slices.ContainsFunc(in.Messages, func(m inputMessage) bool { return m.ID == id })
}

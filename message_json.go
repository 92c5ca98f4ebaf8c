package wield

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
)

// formatVersion is the version of the stored forms of a message and a record.
// Files of each version are kept in testdata, and every release must read them.
const formatVersion = 1

var formatOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

type storedMessage struct {
	Version int          `json:"v"`
	Role    Role         `json:"role"`
	ID      string       `json:"id,omitempty"`
	Parts   []storedPart `json:"parts"`
}

// A storedPart has exactly one field set.
type storedPart struct {
	Text      *Text         `json:"text,omitzero"`
	File      *File         `json:"file,omitzero"`
	Reasoning *Reasoning    `json:"reasoning,omitzero"`
	Call      *storedCall   `json:"call,omitzero"`
	Result    *storedResult `json:"result,omitzero"`
}

type storedCall struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Args string `json:"args"` // a string, since it may not be valid JSON
	Via  string `json:"via,omitempty"`
}

type storedResult struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Text    string   `json:"text"`
	Files   []File   `json:"files,omitempty"`
	Reveal  []string `json:"reveal,omitempty"`
	Outcome Outcome  `json:"outcome,omitempty"`
}

// MarshalJSON returns the message in its stored form.
func (m Message) MarshalJSON() ([]byte, error) {
	if m.data == nil {
		return []byte("null"), nil
	}
	s := storedMessage{Version: formatVersion, Role: m.data.role, ID: m.data.id, Parts: make([]storedPart, len(m.data.parts))}
	for i, p := range m.data.parts {
		switch p := p.(type) {
		case Text:
			s.Parts[i].Text = &p
		case File:
			s.Parts[i].File = &p
		case Reasoning:
			s.Parts[i].Reasoning = &p
		case ToolCall:
			s.Parts[i].Call = &storedCall{p.ID, p.Name, string(p.Args), p.Via}
		case ToolResult:
			s.Parts[i].Result = &storedResult{p.ID, p.Name, p.Text, p.Files, p.Reveal, p.Outcome}
		}
	}
	return json.Marshal(s, formatOptions)
}

// UnmarshalJSON reads a message stored by this or any earlier release.
func (m *Message) UnmarshalJSON(data []byte) error {
	var s *storedMessage
	if err := json.Unmarshal(data, &s); err != nil {
		return fmt.Errorf("wield: read message: %w", err)
	}
	if s == nil {
		*m = Message{}
		return nil
	}
	if err := checkVersion(s.Version); err != nil {
		return fmt.Errorf("wield: read message: %w", err)
	}
	parts := make([]Part, len(s.Parts))
	for i, p := range s.Parts {
		switch r := p.Result; {
		case p.Text != nil:
			parts[i] = *p.Text
		case p.File != nil:
			parts[i] = *p.File
		case p.Reasoning != nil:
			parts[i] = *p.Reasoning
		case p.Call != nil:
			parts[i] = ToolCall{p.Call.ID, p.Call.Name, []byte(p.Call.Args), p.Call.Via}
		case r != nil:
			parts[i] = ToolResult{ID: r.ID, Name: r.Name, Text: r.Text, Files: r.Files, Reveal: r.Reveal, Outcome: r.Outcome}
		default:
			return fmt.Errorf("wield: read message: part %d has an unknown kind", i+1)
		}
	}
	migrateProxyMarkers(parts)
	*m = NewMessage(s.Role, parts...)
	m.data.id = s.ID
	return nil
}

// migrateProxyMarkers sets ToolCall.Via in messages of the first release, which stored a
// Reasoning part after each proxied call. It sets those parts to nil, which NewMessage omits.
func migrateProxyMarkers(parts []Part) {
	for i := 1; i < len(parts); i++ {
		call, isCall := parts[i-1].(ToolCall)
		if marker, ok := parts[i].(Reasoning); ok && isCall && marker.Vendor == "toolsearch" {
			call.Via = marker.State
			parts[i-1], parts[i] = call, nil
		}
	}
}

func checkVersion(v int) error {
	switch {
	case v > formatVersion:
		return fmt.Errorf("the format is version %d, and this release reads up to version %d; upgrade wield", v, formatVersion)
	case v < 1:
		return errors.New(`the JSON has no format version ("v"), so wield did not write it`)
	}
	return nil
}

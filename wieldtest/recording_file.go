package wieldtest

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const fileVersion = 1

// A recordingFile is the stored form of a recording.
type recordingFile struct {
	Version   int        `json:"wield_recording"`
	Exchanges []exchange `json:"exchanges"`
}

type exchange struct {
	Request  request  `json:"request"`
	Response response `json:"response"`
}

type request struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	body
}

type response struct {
	Status int               `json:"status"`
	Header map[string]string `json:"header,omitempty"`
	body
	Broken bool `json:"broken,omitzero"` // the connection was lost after the body
}

// A body is stored in the most readable form that preserves its bytes. Its line
// endings are escaped, so converting the file's line endings does not change them.
type body struct {
	JSON   jsontext.Value `json:"json,omitzero"`
	Text   []string       `json:"text,omitempty"` // the lines, with their terminators
	Binary []byte         `json:"base64,omitempty"`
}

func newBody(data []byte) body {
	if !utf8.Valid(data) {
		return body{Binary: data}
	}
	trimmed := bytes.TrimSuffix(data, []byte("\n"))
	if v := jsontext.Value(bytes.Clone(trimmed)); v.IsValid() && v.Compact() == nil && bytes.Equal(v, trimmed) {
		return body{JSON: v}
	}
	var lines []string
	for line := range strings.Lines(string(data)) {
		if n := len(lines) - 1; n >= 0 && strings.TrimSpace(line) == "" && strings.Count(lines[n], "\n") == 1 {
			lines[n] += line // the blank line that ends a server-sent event
		} else {
			lines = append(lines, line)
		}
	}
	return body{Text: lines}
}

func (b body) toBytes() []byte {
	switch {
	case b.JSON != nil:
		v := b.JSON.Clone()
		_ = v.Compact() // it was validated when it was decoded
		return v
	case b.Binary != nil:
		return b.Binary
	}
	return []byte(strings.Join(b.Text, ""))
}

func encodeFile(exchanges []exchange) ([]byte, error) {
	data, err := json.Marshal(recordingFile{fileVersion, exchanges},
		jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true), json.Deterministic(true))
	return append(data, '\n'), err
}

func decodeFile(data []byte) ([]exchange, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	var versionOnly struct {
		Version int `json:"wield_recording"`
	}
	if err := json.Unmarshal(data, &versionOnly); err != nil {
		return nil, addLineNumber(data, err)
	}
	switch {
	case versionOnly.Version < 1:
		return nil, errors.New(`the file is not a recording: the "wield_recording" version is missing`)
	case versionOnly.Version > fileVersion:
		return nil, fmt.Errorf("the file has version %d, and this release reads version %d; upgrade wield, or record it again", versionOnly.Version, fileVersion)
	}
	var f recordingFile
	if err := json.Unmarshal(data, &f, json.RejectUnknownMembers(true)); err != nil {
		return nil, addLineNumber(data, err)
	}
	for i, x := range f.Exchanges {
		if _, err := url.Parse(x.Request.URL); err != nil || x.Request.URL == "" || x.Request.Method == "" || x.Response.Status < 100 {
			return nil, fmt.Errorf("exchange %d needs a method, a valid url and a status; correct the file, or record it again", i+1)
		}
	}
	return f.Exchanges, nil
}

// addLineNumber adds the line number in data to err, a JSON decoding error.
func addLineNumber(data []byte, err error) error {
	var offset int64
	if e, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = e.ByteOffset
	} else if e, ok := errors.AsType[*json.SemanticError](err); ok {
		offset = e.ByteOffset
	}
	line := 1 + bytes.Count(data[:min(int(offset), len(data))], []byte("\n"))
	return fmt.Errorf("line %d: %w; correct the file, or record it again", line, err)
}

package wire

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strconv"
)

// decodeOptions accept the invalid JSON that models produce: an unpaired surrogate, or a duplicate key in their
// arguments. Those are validated later, where the error can be returned to the model.
var decodeOptions = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// DecodeJSON decodes a vendor's JSON into v.
func DecodeJSON(data []byte, v any) error { return json.Unmarshal(data, v, decodeOptions) }

// A RawValue is an undecoded JSON value of any type in a reply. In a stream's
// event, it is valid until the next event is read.
type RawValue struct {
	Raw []byte // nil if the value is absent or null
	end int    // the offset after the value in its event
}

// UnmarshalJSONFrom stores the value and its offset.
func (p *RawValue) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	v, err := dec.ReadValue()
	*p = RawValue{}
	if err == nil && v[0] != 'n' {
		*p = RawValue{bytes.Clone(v), int(dec.InputOffset())}
	}
	return err
}

// HasKind reports whether the value starts with the byte c, which identifies its JSON type.
func (p RawValue) HasKind(c byte) bool { return len(p.Raw) > 0 && p.Raw[0] == c }

// IsEmpty reports whether the value is absent, null or "".
func (p RawValue) IsEmpty() bool { return p.Raw == nil || p.HasKind('"') && len(p.Raw) == 2 }

// String returns a string's value, or any other value's JSON.
func (p RawValue) String() string {
	if !p.HasKind('"') {
		return string(p.Raw)
	}
	if bytes.IndexByte(p.Raw, '\\') < 0 {
		return string(p.Raw[1 : len(p.Raw)-1])
	}
	return string(appendUnquoted(nil, p.Raw))
}

// Int returns the value as a token count, or zero if it is not a number from 0 to 1<<30.
func (p RawValue) Int() int {
	if p.Raw == nil {
		return 0
	}
	n, err := strconv.ParseFloat(string(p.Raw), 64) // some servers write 12.0
	if err != nil || n < 0 || n > 1<<30 {
		return 0
	}
	return int(n)
}

// appendUnquoted appends the content of a well-formed JSON string to dst.
func appendUnquoted(dst, quoted []byte) []byte {
	dst, _ = jsontext.AppendUnquote(dst, quoted) // the error only reports that invalid Unicode was replaced with U+FFFD
	return dst
}

// A TemplateEvent is a pointer to the struct that one wire's events decode into.
type TemplateEvent[T any] interface {
	*T
	// AppendVariables appends the fields whose values may differ between consecutive events.
	AppendVariables([]*RawValue) []*RawValue
}

// An EventDecoder decodes each event of one stream into the same value.
//
// Most events differ from the previous one only in a few strings and numbers. So the
// last fully decoded event serves as a template, with a placeholder for each variable
// field. An event that matches the template is not parsed: the variable fields are
// pointed at its bytes, and all other fields keep their values.
type EventDecoder[T any, P TemplateEvent[T]] struct {
	value        T
	template     []byte
	placeholders []placeholder
	variables    []*RawValue
}

type placeholder struct {
	variable   *RawValue
	start, end int // the offsets of the variable's value in the template
}

// maxTemplateBytes keeps a stream from retaining a copy of a large event.
const maxTemplateBytes = 4 << 10

// Decode returns the event in data. The result is valid until the next call and must not be modified.
func (e *EventDecoder[T, P]) Decode(data []byte) (*T, error) {
	if len(e.template) > 0 && e.matchTemplate(trimClosingBrace(data)) {
		return &e.value, nil
	}
	var zero T
	e.value, e.template, e.placeholders = zero, e.template[:0], e.placeholders[:0]
	if err := DecodeJSON(data, &e.value); err != nil {
		return nil, err
	}
	if len(data) > maxTemplateBytes {
		return &e.value, nil
	}
	e.template = append(e.template, trimClosingBrace(data)...)
	e.variables = P(&e.value).AppendVariables(e.variables[:0])
	slices.SortFunc(e.variables, func(a, b *RawValue) int { return a.end - b.end })
	for _, p := range e.variables {
		if p.Raw != nil && scanScalar(p.Raw) == len(p.Raw) {
			e.placeholders = append(e.placeholders, placeholder{p, p.end - len(p.Raw), p.end})
		}
	}
	return &e.value, nil
}

func (e *EventDecoder[T, P]) matchTemplate(data []byte) bool {
	offset := 0
	for _, p := range e.placeholders {
		rest, ok := bytes.CutPrefix(data, e.template[offset:p.start])
		if !ok {
			return false
		}
		n := scanScalar(rest)
		if n == 0 {
			return false
		}
		p.variable.Raw, data, offset = rest[:n], rest[n:], p.end
	}
	return bytes.Equal(data, e.template[offset:])
}

// trimClosingBrace returns the object in data without its closing brace and the spaces
// before it, of which Anthropic sends a random number. It returns nil if data has no such brace.
func trimClosingBrace(data []byte) []byte {
	n := len(data) - 1
	if n < 0 || data[n] != '}' {
		return nil
	}
	for n > 0 && data[n-1] == ' ' {
		n--
	}
	return data[:n]
}

// scanScalar returns the length of the well-formed string or unsigned integer at the start of data, or zero.
func scanScalar(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	if data[0] != '"' {
		n := 0
		for n < len(data) && '0' <= data[n] && data[n] <= '9' {
			n++
		}
		if data[0] == '0' {
			return 1
		}
		return n
	}
	for i := 1; i < len(data); i++ {
		switch c := data[i]; {
		case c == '"':
			return i + 1
		case c < ' ':
			return 0
		case c == '\\':
			n := scanEscape(data[i+1:])
			if n == 0 {
				return 0
			}
			i += n
		}
	}
	return 0
}

// scanEscape returns the length of the escape sequence that follows a backslash, or zero if it is invalid.
func scanEscape(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	switch data[0] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return 1
	case 'u':
		if len(data) >= 5 && isHex(data[1]) && isHex(data[2]) && isHex(data[3]) && isHex(data[4]) {
			return 5
		}
	}
	return 0
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

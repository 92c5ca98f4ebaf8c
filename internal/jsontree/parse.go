package jsontree

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Limits on the text that is parsed.
const (
	MaxSize   = 32 << 20
	MaxValues = 2 << 20
	MaxDepth  = 200
)

// Repairs is a set of deviations from JSON syntax that each have only one interpretation.
type Repairs uint16

// The deviations that [Parse] repairs.
const (
	TrailingComma Repairs = 1 << iota
	SingleQuotes
	PythonLiteral
	RawNewline
	BadUnicode
	RepeatedKey
	RepeatedObject
)

var (
	errTruncated = errors.New("the JSON is cut off before its end")
	errTooDeep   = fmt.Errorf("the JSON is nested more than %d deep", MaxDepth)
	// ErrTooManyValues reports a text of more than MaxValues values.
	ErrTooManyValues = fmt.Errorf("the JSON holds more than %d values", MaxValues)
	// ErrTooLarge reports a text of more than MaxSize bytes.
	ErrTooLarge = fmt.Errorf("the JSON is larger than %d MiB", MaxSize>>20)
)

// Parse parses the single value in text, and reports the deviations that it repaired.
// depth is the nesting depth of the value in its eventual tree, and counts against
// [MaxDepth]. Truncated text is an error. The tree's strings share memory with text.
func Parse(text string, depth int) (*Value, Repairs, error) {
	if len(text) > MaxSize {
		return nil, 0, ErrTooLarge
	}
	p := parser{text: text}
	if !utf8.ValidString(text) {
		p.text, p.repairs = strings.ToValidUTF8(text, "\ufffd"), BadUnicode
	}
	// The first block is sized for a flat object, so that typical arguments need only one.
	p.blockSize = strings.Count(text[:min(len(text), 256)], ",") + 3
	v := p.parseValue(depth)
	for p.err == nil && v.Kind == Object && p.peekByte() == '{' {
		p.repairs |= RepeatedObject
		if duplicate := p.parseValue(depth); p.err == nil && !Equal(v, duplicate) {
			p.err = errors.New("the JSON has two different objects, expected one")
		}
	}
	p.peekByte() // skips trailing white space
	if p.pos < len(p.text) {
		p.reportUnexpected("nothing after the value")
	}
	if p.err != nil {
		return nil, 0, p.err
	}
	return v, p.repairs, nil
}

// ParseVerbatim parses standard JSON, with no repairs, into a tree that encodes every
// scalar exactly as text does: strings have the kind [RawString], and numbers are not
// limited by [MaxDigits]. Nesting deeper than maxDepth is an error.
func ParseVerbatim(text []byte, maxDepth int) (*Value, error) {
	p := parser{text: string(text), verbatim: true, blockSize: 16}
	v := p.parseValue(MaxDepth - maxDepth)
	if errors.Is(p.err, errTooDeep) {
		return nil, fmt.Errorf("the nesting depth exceeds %d", maxDepth)
	}
	if _, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue(); err != nil {
		return nil, err
	}
	if p.err == nil && strings.TrimSpace(p.text[p.pos:]) != "" {
		return nil, fmt.Errorf("trailing data after the JSON value at offset %d", p.pos)
	}
	return v, p.err
}

type parser struct {
	text     string
	pos      int
	repairs  Repairs
	verbatim bool // see ParseVerbatim
	err      error

	// Values and item lists are allocated in blocks of blockSize, to reduce allocations.
	values     []Value
	lists      []*Value
	blockSize  int
	valueCount int
}

func (p *parser) newValue() *Value {
	if len(p.values) == 0 {
		if p.valueCount > 0 {
			p.blockSize = min(2*p.blockSize, 512)
		}
		p.values = make([]Value, p.blockSize)
	}
	p.valueCount++
	if p.valueCount > MaxValues {
		p.setError(ErrTooManyValues)
	}
	v := &p.values[0]
	p.values = p.values[1:]
	return v
}

func (p *parser) newList(items []*Value) []*Value {
	n := len(items)
	if len(p.lists) < n {
		p.lists = make([]*Value, max(n, p.blockSize))
	}
	list := p.lists[:n:n]
	p.lists = p.lists[n:]
	copy(list, items)
	return list
}

// peekByte skips white space and returns the next byte, or 0 at the end.
func (p *parser) peekByte() byte {
	for ; p.pos < len(p.text); p.pos++ {
		if c := p.text[p.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return c
		}
	}
	return 0
}

func (p *parser) setError(err error) { p.err = cmp.Or(p.err, err) }

func (p *parser) reportUnexpected(expected string) {
	if p.pos >= len(p.text) {
		p.setError(errTruncated)
		return
	}
	p.setError(fmt.Errorf("invalid JSON at byte %d, %.20q: expected %s", p.pos, p.text[p.pos:], expected))
}

var literals = [...]struct {
	source, text string
	kind         Kind
	repair       Repairs
}{
	{"true", "true", Bool, 0}, {"false", "false", Bool, 0}, {"null", "null", Null, 0},
	{"True", "true", Bool, PythonLiteral}, {"False", "false", Bool, PythonLiteral}, {"None", "null", Null, PythonLiteral},
}

func (p *parser) parseValue(depth int) *Value {
	v := p.newValue()
	switch p.peekByte() {
	case '"', '\'':
		start := p.pos
		v.Kind, v.Text = String, p.parseString()
		if p.verbatim {
			v.Kind, v.Text = RawString, p.text[start:p.pos]
		}
	case '{':
		v.Kind, v.Items = Object, p.deduplicateMembers(p.parseItems('}', depth+1))
	case '[':
		v.Kind, v.Items = Array, p.parseItems(']', depth+1)
	default:
		p.parseScalar(v)
	}
	return v
}

func (p *parser) parseScalar(v *Value) {
	rest := p.text[p.pos:]
	if n, bounded := scanNumber(rest); n > 0 {
		p.pos += n
		v.Kind, v.Text = Number, rest[:n]
		if !bounded && !p.verbatim {
			v.Kind, v.Text = Invalid, fmt.Sprintf("a number may have at most %d digits, and an exponent of at most %[1]d", MaxDigits)
		}
		return
	}
	for i := range literals {
		if l := &literals[i]; strings.HasPrefix(rest, l.source) {
			p.pos += len(l.source)
			p.repairs |= l.repair
			v.Kind, v.Text = l.kind, l.text
			return
		}
	}
	p.reportUnexpected("a value")
}

// parseItems parses an array or an object, from its opening bracket through the closing bracket end.
func (p *parser) parseItems(end byte, depth int) []*Value {
	if depth > MaxDepth {
		p.setError(errTooDeep)
	}
	items := make([]*Value, 0, 16)
	p.pos++
	for p.err == nil && p.peekByte() != end {
		key := ""
		if end == '}' {
			key = p.parseKey()
		}
		item := p.parseValue(depth)
		item.Key = key
		if len(items) == cap(items) {
			items = slices.Grow(items, len(items)) // doubles, where append would add only a quarter
		}
		items = append(items, item)
		if c := p.peekByte(); c == ',' {
			p.pos++
			if p.peekByte() == end {
				p.repairs |= TrailingComma
			}
		} else if c != end {
			p.reportUnexpected(`"," or "` + string(end) + `" (a quote inside a string needs a backslash)`)
		}
	}
	if p.err != nil {
		return nil
	}
	p.pos++
	return p.newList(items)
}

func (p *parser) parseKey() string {
	if c := p.peekByte(); c != '"' && c != '\'' {
		p.reportUnexpected("a name in double quotes")
		return ""
	}
	key := p.parseString()
	if p.peekByte() != ':' {
		p.reportUnexpected(`":"`)
		return ""
	}
	p.pos++
	return key
}

// deduplicateMembers keeps one member for each key. A key with two different values gets an Invalid member.
func (p *parser) deduplicateMembers(members []*Value) []*Value {
	var index map[string]*Value
	if len(members) > 16 {
		index = make(map[string]*Value, len(members))
	}
	kept := Value{Kind: Object, Items: members[:0]}
	for _, m := range members {
		var first *Value
		if index == nil {
			first = kept.Get(m.Key)
		} else if first = index[m.Key]; first == nil {
			index[m.Key] = m
		}
		switch {
		case first == nil:
			kept.Items = append(kept.Items, m)
		case Equal(first, m):
			p.repairs |= RepeatedKey
		default:
			*first = Value{Kind: Invalid, Key: m.Key, Text: "given twice with different values; give it once"}
		}
	}
	return kept.Items
}

// isSpecialByte is true for the bytes that need handling inside a string: quotes, backslash and control characters.
var isSpecialByte = func() (t [256]bool) {
	for c := range t {
		t[c] = c < ' ' || c == '"' || c == '\'' || c == '\\'
	}
	return t
}()

func (p *parser) parseString() string {
	text, quote, start := p.text, p.text[p.pos], p.pos+1
	if quote == '\'' {
		p.repairs |= SingleQuotes
	}
	escaped := false
	for i := start; i < len(text); i++ {
		c := text[i]
		if !isSpecialByte[c] {
			continue
		}
		switch {
		case c == quote:
			s := text[start:i]
			if escaped {
				s = p.unescapeString(start, i)
			}
			p.pos = i + 1
			return s
		case c == '\\':
			escaped = true
			i++
		case c == '\n' || c == '\r' || c == '\t':
			p.repairs |= RawNewline
		case c < ' ':
			p.pos = i
			p.reportUnexpected("a control character to be escaped")
			return ""
		}
	}
	p.setError(errTruncated)
	return ""
}

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescapeString returns the decoded content of text[start:end], where end is the index of the closing quote.
func (p *parser) unescapeString(start, end int) string {
	var b strings.Builder
	b.Grow(end - start)
	for s := p.text[start:end]; ; {
		i := strings.IndexByte(s, '\\')
		if i < 0 {
			b.WriteString(s)
			return b.String()
		}
		b.WriteString(s[:i])
		s = s[i:]
		size := 2
		if c := escapes[s[1]]; c != 0 {
			b.WriteByte(c)
		} else if s[1] == p.text[end] {
			b.WriteByte(s[1])
		} else if r := parseCodeUnit(s); r >= 0 {
			size = 6
			if utf16.IsSurrogate(r) {
				r = utf16.DecodeRune(r, parseCodeUnit(s[6:]))
				if r != utf8.RuneError {
					size = 12
				} else {
					p.repairs |= BadUnicode
				}
			}
			b.WriteRune(r)
		} else {
			p.pos = end - len(s)
			p.reportUnexpected(`a JSON escape (write a backslash as \\)`)
			return ""
		}
		s = s[size:]
	}
}

// parseCodeUnit returns the value of the \uXXXX escape at the start of s, or -1 if there is none.
func parseCodeUnit(s string) rune {
	if len(s) >= 6 && s[:2] == `\u` {
		if n, err := strconv.ParseUint(s[2:6], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}

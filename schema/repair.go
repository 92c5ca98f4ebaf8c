package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

const byteOrderMark = "\ufeff"

// Repair returns the one JSON object that text represents, making only the repairs
// that need no schema. A valid object is returned unchanged. The error is an [*Error].
func Repair(text []byte) ([]byte, error) {
	if v := jsontext.Value(text); v.Kind() == '{' && v.IsValid() {
		return text, nil
	}
	r := newReader(&compiledSchema{}, nil, len(text))
	defer r.releaseToPool()
	v, err := r.parseInput(text, true)
	if err != nil {
		return nil, err
	}
	r.conformValue(trueNode, v)
	if r.failureCount > 0 {
		return nil, r.buildError()
	}
	return v.Append(nil), nil
}

// parseInput parses the model's whole text, which must be an object if isArguments is set.
func (r *reader) parseInput(text []byte, isArguments bool) (*value, error) {
	if len(text) > jsontree.MaxSize {
		return nil, newRootError(jsontree.ErrTooLarge)
	}
	if rest, ok := bytes.CutPrefix(text, []byte(byteOrderMark)); ok {
		text = rest
		r.recordRepair("removed a byte order mark")
	}
	source := string(bytes.TrimSpace(text))
	if isArguments && (source == "" || source == "null" || source == "None") {
		r.recordRepair("read no arguments as {}")
		return jsontree.NewObject(), nil
	}
	v, repairs, err := parseLenient(source, 0)
	r.recordSyntaxRepairs(repairs)
	if err == nil && isArguments && v.Kind == jsontree.String && startsLikeJSON(v.Text) {
		r.recordRepair(embeddedJSONRepair)
		v, repairs, err = parseLenient(v.Text, 0)
		r.recordSyntaxRepairs(repairs)
	}
	if err == nil && isArguments && v.Kind != jsontree.Object {
		err = fmt.Errorf("got %s, expected one JSON object that names each argument", formatValue(v))
	}
	if err != nil {
		return nil, newRootError(err)
	}
	return v, nil
}

const embeddedJSONRepair = "decoded JSON that was sent in a string"

const markdownFence = jsontree.RepeatedObject << 1 // a repair flag that only this package sets

// parseLenient is [jsontree.Parse] for a text that may be inside a Markdown fence.
func parseLenient(text string, depth int) (*value, jsontree.Repairs, error) {
	text = strings.TrimSpace(text)
	if !isFenced(text) {
		return jsontree.Parse(text, depth)
	}
	fenceChar := text[:1]
	body := strings.TrimLeft(text, fenceChar)
	if !strings.HasSuffix(body, text[:3]) {
		return nil, 0, errors.New("the text does not end with its Markdown fence; send the JSON alone")
	}
	body = strings.TrimLeft(strings.TrimRight(body, fenceChar), " \t")
	body = strings.TrimLeftFunc(body, func(r rune) bool { // Remove the language name.
		return 'a' <= r|0x20 && r|0x20 <= 'z' || '0' <= r && r <= '9' || r == '_' || r == '-'
	})
	v, repairs, err := jsontree.Parse(body, depth)
	return v, repairs | markdownFence, err
}

func isFenced(text string) bool {
	return strings.HasPrefix(text, "```") || strings.HasPrefix(text, "~~~")
}

// startsLikeJSON reports whether s starts like an object, an array or a Markdown fence.
func startsLikeJSON(s string) bool {
	s = strings.TrimSpace(s)
	return s != "" && (s[0] == '{' || s[0] == '[' || isFenced(s))
}

var syntaxRepairs = []struct {
	flag   jsontree.Repairs
	repair string
}{
	{markdownFence, "removed a Markdown fence"},
	{jsontree.TrailingComma, "removed a trailing comma"},
	{jsontree.SingleQuotes, "replaced single quotes"},
	{jsontree.PythonLiteral, "replaced Python's True, False or None"},
	{jsontree.RawNewline, "escaped a raw newline or tab"},
	{jsontree.BadUnicode, "replaced invalid Unicode"},
	{jsontree.RepeatedKey, "removed a repeated key"},
	{jsontree.RepeatedObject, "removed a repeated object"},
}

func (r *reader) recordSyntaxRepairs(repairs jsontree.Repairs) {
	for _, s := range syntaxRepairs {
		if repairs&s.flag != 0 {
			r.recordRepair(s.repair)
		}
	}
}

// parseStrict parses JSON that a programmer wrote, in which a repairable syntax error is still an error.
func parseStrict(text string) (*value, error) {
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the JSON is empty")
	}
	v, repairs, err := jsontree.Parse(text, 0)
	if err != nil {
		return nil, err
	}
	if repairs&^(jsontree.RepeatedKey|jsontree.BadUnicode) != 0 {
		_, err := jsontext.AppendFormat(nil, text, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		return nil, fmt.Errorf("invalid JSON: %w", err)
	}
	v.Walk(func(v *value) {
		if v.Kind == jsontree.Invalid {
			err = fmt.Errorf("%q: %s", v.Key, v.Text)
		}
	})
	return v, err
}

// An embeddedJSON is the result of parsing the content of a string as JSON.
type embeddedJSON struct {
	v       *value
	repairs jsontree.Repairs
	err     error
}

// coerceValue returns the unique conversion of v that n admits. If there is none, it records a problem and returns nil.
func (r *reader) coerceValue(n *node, v *value) *value {
	reason := ""
	if v.Kind == jsontree.String {
		conversions := n.listScalarConversions(strings.TrimSpace(v.Text))
		if len(conversions) == 1 {
			r.recordRepair("read " + formatValue(v) + " as " + formatValue(conversions[0]))
			return conversions[0]
		}
		if n.kinds&(jsontree.Array|jsontree.Object) != 0 && startsLikeJSON(v.Text) {
			embedded := r.parseEmbedded(v)
			if embedded.err != nil {
				reason = fmt.Sprintf(" (in that string, %v)", embedded.err)
			} else if embedded.v.Kind&(jsontree.Array|jsontree.Object) != 0 && n.admitsValue(embedded.v) {
				r.recordRepair(embeddedJSONRepair)
				r.recordSyntaxRepairs(embedded.repairs)
				return embedded.v
			}
		}
	}
	if len(r.problems) >= maxProblems {
		r.failureCount++
		return nil
	}
	r.rejectValue(v, n.describeExpected()+reason)
	return nil
}

// parseEmbedded parses the content of the string v. It caches the result, because several schemas may apply to v.
func (r *reader) parseEmbedded(v *value) embeddedJSON {
	e, ok := r.embedded[v]
	if !ok {
		r.embeddedCount += strings.Count(v.Text, ",")
		if r.embeddedCount > jsontree.MaxValues {
			e.err = jsontree.ErrTooManyValues
		} else if e.v, e.repairs, e.err = parseLenient(v.Text, len(r.path)); e.err == nil {
			e.v.Key = v.Key
		}
		if r.embedded == nil {
			r.embedded = map[*value]embeddedJSON{}
		}
		r.embedded[v] = e
	}
	return e
}

// listScalarConversions returns the enum members, numbers and booleans that n admits and that s can be converted to.
func (n *node) listScalarConversions(s string) (conversions []*value) {
	for _, m := range n.enum {
		if m.Kind == jsontree.String && n.kinds&m.Kind != 0 && strings.EqualFold(strings.TrimSpace(m.Text), s) {
			if m.Text == s { // s differed only by surrounding spaces.
				return []*value{m}
			}
			if !containsValue(conversions, m) {
				conversions = append(conversions, m)
			}
		}
	}
	var literal *value
	switch {
	case strings.EqualFold(s, "true"), strings.EqualFold(s, "false"):
		literal = jsontree.NewBool(len(s) == len("true"))
	case n.integerOnly && len(s) <= len("-999.000") && strings.HasSuffix(s, ".000"):
		// Like "1,000", "1.000" is ambiguous between one and a thousand.
	case jsontree.IsNumber(s):
		literal = jsontree.NewNumber(s)
	}
	if literal != nil && n.admitsValue(literal) {
		conversions = append(conversions, literal)
	}
	return conversions
}

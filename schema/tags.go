package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// fieldTags are the parsed struct tags of a field, in any of the three dialects.
type fieldTags struct {
	description                string
	required, nullable, hidden bool

	enum            []string
	defaults        []string // one value, or the items of an array as invopop lists them
	hasItemDefaults bool     // The defaults come from invopop's tag.
	keywords        []keyword
	extras          []keyword
	errorMessages   []string
}

// A keyword is a key=value of a tag.
type keyword struct{ key, text string }

var (
	invopopFlags = []string{"required", "nullable", "uniqueItems", "optional", "omitempty", "-"}
	invopopKeys  = []string{
		"title", "description", "type", "anchor", "default", "example", "enum", "readOnly", "writeOnly",
		"minLength", "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "required",
		"oneof_required", "anyof_required", "oneof_type", "anyof_type", "oneof_ref", "anyof_ref",
	}
)

func parseTags(tag reflect.StructTag) (t fieldTags) {
	t.description = tag.Get("jsonschema_description")
	if text := tag.Get("jsonschema"); text != "" {
		if parts := splitCommas(text); isInvopopTag(text, parts) {
			t.parseInvopop(parts)
		} else {
			t.description = text
		}
	}
	for _, part := range splitCommas(tag.Get("jsonschema_extras")) {
		if key, text, ok := strings.Cut(part, "="); ok {
			t.extras = append(t.extras, keyword{key, text})
		}
	}
	t.description = cmp.Or(tag.Get("description"), t.description)
	if text, ok := tag.Lookup("default"); ok {
		t.defaults, t.hasItemDefaults = []string{text}, false
	}
	if text, ok := tag.Lookup("enum"); ok {
		t.parseEnum(text)
	}
	for _, key := range [...]string{"min", "max", "pattern", "format"} {
		if text, ok := tag.Lookup(key); ok {
			t.keywords = append(t.keywords, keyword{key, text})
		}
	}
	return t
}

func (t *fieldTags) parseEnum(text string) {
	t.enum = nil
	if v, err := parseStrict(text); err == nil && len(v.Items) > 0 && v.Kind == jsontree.Array {
		for _, m := range v.Items {
			if m.Kind == jsontree.String {
				t.enum = append(t.enum, m.Text)
			} else {
				t.enum = append(t.enum, m.String())
			}
		}
		return
	}
	if !strings.Contains(text, "|") && (text == "" || strings.Contains(text, ",")) {
		t.errorMessages = append(t.errorMessages, fmt.Sprintf(`enum %q is not a list; write it as a|b, or as a JSON array`, text))
		return
	}
	for m := range strings.SplitSeq(text, "|") {
		t.enum = append(t.enum, strings.TrimSpace(m))
	}
}

// splitCommas splits text at the commas that have no backslash before them.
func splitCommas(text string) []string {
	var parts []string
	for part := range strings.SplitSeq(text, ",") {
		if last := len(parts) - 1; last >= 0 && strings.HasSuffix(parts[last], `\`) {
			parts[last] = strings.TrimSuffix(parts[last], `\`) + "," + part
		} else {
			parts = append(parts, part)
		}
	}
	return parts
}

func isInvopopPart(part string) bool {
	key, _, ok := strings.Cut(strings.TrimSpace(part), "=")
	return ok && slices.Contains(invopopKeys, key) || !ok && slices.Contains(invopopFlags, key)
}

// isInvopopTag reports whether text is invopop's keyword list and not Google's description, which may not start with WORD=.
func isInvopopTag(text string, parts []string) bool {
	if i := strings.IndexAny(text, "= \t\n"); i >= 0 && text[i] == '=' {
		return true
	}
	return isInvopopPart(parts[0]) && (len(parts) == 1 || isInvopopPart(parts[1]))
}

func (t *fieldTags) parseInvopop(parts []string) {
	for i := 0; i < len(parts); i++ {
		key, text, _ := strings.Cut(parts[i], "=")
		if !isInvopopPart(parts[i]) {
			if strings.TrimSpace(parts[i]) != "" {
				t.errorMessages = append(t.errorMessages, fmt.Sprintf(`the jsonschema tag has no keyword %q; correct it, or write a comma in a value as \\,`, key))
			}
			continue
		}
		key = strings.TrimSpace(key)
		// invopop would truncate these values at a comma, which no author intends.
		for (key == "description" || key == "title" || key == "pattern") && i+1 < len(parts) && !isInvopopPart(parts[i+1]) {
			i++
			if parts[i] != "" {
				text += "," + parts[i]
			}
		}
		switch key {
		case "-":
			t.hidden = true
		case "required":
			t.required = text != "false"
		case "nullable":
			t.nullable = true
		case "optional", "omitempty": // These are common in tags, and invopop ignores them too.
		case "description":
			t.description = text
		case "enum":
			t.enum = append(t.enum, text)
		case "default":
			t.defaults, t.hasItemDefaults = append(t.defaults, text), true
		default:
			t.keywords = append(t.keywords, keyword{key, text})
		}
	}
}

// getBoundKeyword returns the JSON Schema keyword for key on a number, and whether it is a bound.
func getBoundKeyword(key string) (string, bool) {
	if key == "min" || key == "max" {
		key += "imum"
	}
	_, ok := boundKeywords[key]
	return key, ok
}

// isStringEncodedNumber reports whether f is a duration or a quoted number, whose bounds the decoder enforces.
func (f *field) isStringEncodedNumber() bool {
	kind := f.info.dereference().decoding
	return kind == asDuration || f.quoted && (kind == asInt || kind == asUint || kind == asFloat || kind == asNumber)
}

// readTags sets f.tags and f.bounds.
func (f *field) readTags() {
	f.tags = parseTags(f.Tag)
	for _, k := range f.tags.keywords {
		key, ok := getBoundKeyword(k.key)
		if !ok || !f.isStringEncodedNumber() {
			continue
		}
		b, expected := boundKeywords[key], "a number"
		b.limit = strings.TrimSpace(k.text)
		if f.info.dereference().decoding == asDuration {
			b.limit = parseNanoseconds(b.limit)
			expected = expectedDuration
		}
		if jsontree.IsNumber(b.limit) {
			f.bounds = append(f.bounds, b)
		} else {
			f.tags.errorMessages = append(f.tags.errorMessages, fmt.Sprintf("%s is %q; write %s", k.key, k.text, expected))
		}
	}
}

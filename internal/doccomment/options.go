package doccomment

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Options are the settings in brackets after a parameter's name.
type Options struct {
	Default                   *Value
	Enum                      []Value
	Min, Max, Pattern, Format *Value
	Secret                    bool

	// Annotations are the other bare words, such as "str" and "optional". They have
	// no effect, and the caller must check that they match the parameter.
	Annotations []string
}

// IsZero reports whether no option is given.
func (o Options) IsZero() bool {
	return o.Default == nil && o.Enum == nil && o.Min == nil && o.Max == nil && o.Pattern == nil && o.Format == nil && !o.Secret
}

// A Value is an option's value.
type Value struct {
	Text   string
	Quoted bool // The value is a string literal, so it does not name a constant.
}

// OptionList names the options, for messages.
const OptionList = "default=, enum=, min=, max=, pattern=, format= and secret"

// parseOptions parses s, which follows an opening bracket, and returns the text after the closing bracket.
func parseOptions(s string) (o Options, rest string, messages []string) {
	seen := map[string]bool{}
	for {
		end := findBareValueEnd(s, false)
		if equals := strings.IndexAny(s[:end], "=＝"); equals >= 0 {
			end = equals
		} else if end == len(s) {
			return o, "", append(messages, `its options have no closing ")"; put a value with unbalanced brackets in quotes`)
		}
		word := strings.TrimSpace(s[:end])
		key := strings.ToLower(word)
		var values []Value
		s = s[end:]
		for separators := []string{"=", "＝"}; ; separators = []string{"|", "｜"} {
			after, ok := cutAnyPrefix(s, separators...)
			if !ok {
				break
			}
			var v Value
			var err error
			if v, s, err = scanValue(after, key == "enum"); err != nil {
				return o, "", append(messages, fmt.Sprintf("%s: %v", key, err))
			}
			values = append(values, v)
		}
		if message := o.setOption(word, values); message != "" {
			messages = append(messages, message)
		} else if seen[key] {
			messages = append(messages, key+" is given twice; keep one")
		}
		seen[key] = true
		if rest, ok := cutAnyPrefix(s, ")", "）"); ok {
			if _, ok := cutAnyPrefix(rest, ")", "）"); ok {
				messages = append(messages, `its options have an extra ")"; put a value with unbalanced brackets in quotes`)
			}
			return o, rest, messages
		}
		s, _ = cutAnyPrefix(s, ",", "，")
	}
}

func (o *Options) setOption(word string, values []Value) (message string) {
	key := strings.ToLower(word)
	scalarOption := map[string]**Value{"default": &o.Default, "min": &o.Min, "max": &o.Max, "pattern": &o.Pattern, "format": &o.Format}[key]
	switch {
	case key == "" && values == nil: // Empty brackets and a trailing comma are allowed.
	case key == "secret" && values == nil:
		o.Secret = true
	case key == "secret":
		return "secret takes no value; write it alone"
	case scalarOption == nil && key != "enum" && values == nil:
		o.Annotations = append(o.Annotations, word)
	case scalarOption == nil && key != "enum":
		return fmt.Sprintf("unknown option %q; the options are %s, and other words go after the colon", key, OptionList)
	case values == nil:
		return fmt.Sprintf("%s has no value; write %[1]s=VALUE", key)
	case scalarOption == nil && len(values) == 1 && !values[0].Quoted && strings.ContainsAny(values[0].Text, " ,，、;；/|"):
		return fmt.Sprintf("enum has the one member %q; separate members with bars, as in enum=a|b, or put this one in quotes", values[0].Text)
	case scalarOption == nil:
		o.Enum = values
	case len(values) > 1:
		return key + ` takes one value; put a value with "|" in quotes`
	default:
		*scalarOption = &values[0]
	}
	return ""
}

var anotherOptionPattern = regexp.MustCompile(`[\s\p{Zs};；、](?:(?:default|enum|min|max|pattern|format)\s*[=＝]|secret$|secret\s)`)

// scanValue scans a Go string literal, or bare text up to a comma or closing
// bracket that is not nested in other brackets. If isList is set, "|" ends it too.
func scanValue(s string, isList bool) (v Value, rest string, err error) {
	s = strings.TrimLeftFunc(s, unicode.IsSpace)
	if strings.HasPrefix(s, `"`) || strings.HasPrefix(s, "`") {
		literal, err := strconv.QuotedPrefix(s)
		if err != nil {
			return v, "", fmt.Errorf("%.20s is not a Go string literal; close its quotes, and use `backquotes` around backslashes", s)
		}
		v.Text, _ = strconv.Unquote(literal) // QuotedPrefix has validated literal.
		v.Quoted, rest = true, strings.TrimLeftFunc(s[len(literal):], unicode.IsSpace)
		if next, _ := utf8.DecodeRuneInString(rest); rest != "" && !strings.ContainsRune(",，)）|｜", next) {
			return v, "", fmt.Errorf("text follows the closing quote of %s; separate options with commas", literal)
		}
		return v, rest, nil
	}
	end := findBareValueEnd(s, isList)
	v.Text = strings.TrimSpace(s[:end])
	if v.Text == "" {
		return v, "", errors.New(`a value is missing; write "" for the empty string`)
	}
	if anotherOptionPattern.MatchString(v.Text) {
		return v, "", fmt.Errorf("%q contains another option; separate options with commas, or put the value in quotes", v.Text)
	}
	// Python's single quotes and Chinese curly quotes also delimit a string.
	for _, quotes := range [][2]string{{"'", "'"}, {"“", "”"}, {"‘", "’"}} {
		if inner, ok := strings.CutPrefix(v.Text, quotes[0]); ok && strings.HasSuffix(inner, quotes[1]) {
			v = Value{strings.TrimSuffix(inner, quotes[1]), true}
		}
	}
	if v.Text == "”" && !v.Quoted { // gofmt rewrites '' as a curly quote.
		v = Value{"", true}
	}
	return v, s[end:], nil
}

func findBareValueEnd(s string, isList bool) int {
	depth, escaped := 0, false
	for i, r := range s {
		switch {
		case escaped || r == '\\':
			escaped = !escaped
		case strings.ContainsRune("([{（“", r):
			depth++
		case depth > 0 && strings.ContainsRune(")]}）”", r):
			depth--
		case depth == 0 && (strings.ContainsRune(",，)）", r) || isList && strings.ContainsRune("|｜", r)):
			return i
		}
	}
	return len(s)
}

package doccomment

import (
	"fmt"
	"go/ast"
	"go/token"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The directives.
const (
	Tool   = "//wield:tool"   // marks a function as a tool
	Open   = "//wield:open"   // marks a type whose values are not limited to its constants
	Ignore = "//wield:ignore" // disables lint rules
)

// A Directive holds the options of a [Tool] directive.
type Directive struct {
	Pos                                  token.Pos
	ReadOnly, Idempotent, Approve, Final bool
	Timeout                              time.Duration
	Name                                 string
}

var (
	// misspelledPattern matches a line that contains only a misspelled directive and its options.
	misspelledPattern = regexp.MustCompile(`(?im)^[/*@\s\p{Zs}]{0,3}[\t\p{Zs}]*(?:go:)?w(?:ie|ei)ld[\t\p{Zs}:：_-]*(tool|open)s?` +
		`(?:[\t\p{Zs},，]+(?:read-?only|idempotent|approve|final|\w+=\S+))*[\t\p{Zs}]*(?:\*/)?$`)
	// spacedToolPattern matches a tool directive with an extra space or a capital letter, followed by up to two words.
	spacedToolPattern = regexp.MustCompile(`(?i)^//[\t\p{Zs}]*wield[:：](tool)(?:[\t\p{Zs}]+\S+){0,2}$`)
	optionWordPattern = regexp.MustCompile("(?:\"(?:[^\"\\\\]|\\\\.)*\"|`[^`]*`|[^\\s\\p{Zs},，])+")
)

func isDirective(text string) bool { return strings.HasPrefix(text, "//wield:") }

// Is reports whether c is the given directive, with or without options.
func Is(c *ast.Comment, directive string) bool {
	return strings.HasPrefix(c.Text, directive) && optionWordPattern.FindString(c.Text) == directive
}

// Has reports whether group, which may be nil, contains the given directive.
func Has(group *ast.CommentGroup, directive string) bool {
	return group != nil && slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return Is(c, directive) })
}

// DescribeMisspelling returns an error message if c is probably a misspelled
// directive. For any other comment it returns "".
func DescribeMisspelling(c *ast.Comment) string {
	if Is(c, Tool) || Is(c, Open) || Is(c, Ignore) || !strings.Contains(strings.ToLower(c.Text), "ld") {
		return ""
	}
	m := misspelledPattern.FindStringSubmatch(c.Text)
	if m == nil {
		m = spacedToolPattern.FindStringSubmatch(c.Text)
	}
	switch {
	case m != nil && !strings.Contains(m[0], "\t//") && !isDirective(strings.TrimSpace(m[0])): // Skip example code and commented-out code.
		return fmt.Sprintf("%q is not a directive; write //wield:%s on a line of its own, in lower case and with no space", strings.TrimSpace(m[0]), strings.ToLower(m[1]))
	case isDirective(c.Text):
		return fmt.Sprintf("unknown directive %s; the directives are %s, %s and %s", optionWordPattern.FindString(c.Text), Tool, Open, Ignore)
	}
	return ""
}

// ParseDirective reads the [Tool] directives of a comment, which may be nil.
// If there is none, the result's Pos is not valid.
func ParseDirective(group *ast.CommentGroup) (d Directive, problems []Problem) {
	if group == nil {
		return d, nil
	}
	seen := map[string]bool{}
	for _, c := range group.List {
		if !Is(c, Tool) {
			continue
		}
		d.Pos = c.Slash
		for _, span := range optionWordPattern.FindAllStringIndex(c.Text, -1)[1:] {
			word := c.Text[span[0]:span[1]]
			if strings.HasPrefix(word, "//") {
				break
			}
			key, value, hasValue := strings.Cut(strings.Replace(word, "＝", "=", 1), "=")
			key = strings.ToLower(key)
			message := d.setOption(key, value, hasValue)
			if message == "" && seen[key] {
				message = key + " is given twice; keep one"
			}
			seen[key] = true
			if message != "" {
				problems = append(problems, Problem{c.Slash + token.Pos(span[0]), message})
			}
		}
	}
	return d, problems
}

func (d *Directive) setOption(key, value string, hasValue bool) (message string) {
	if unquoted, err := strconv.Unquote(value); err == nil {
		value = unquoted
	}
	flag := map[string]*bool{"readonly": &d.ReadOnly, "idempotent": &d.Idempotent, "approve": &d.Approve, "final": &d.Final}[key]
	switch {
	case flag != nil && hasValue:
		return key + " takes no value; write it alone, or leave it out"
	case flag != nil:
		*flag = true
	case key == "timeout":
		var err error
		if d.Timeout, err = time.ParseDuration(value); err != nil || d.Timeout <= 0 {
			return fmt.Sprintf("timeout %q is not a positive duration; write it as timeout=30s", value)
		}
	case key == "name":
		d.Name = strings.TrimSpace(value)
		if d.Name == "" || strings.ContainsAny(value, "\"`") {
			return "name needs a value; write it as name=get_weather"
		}
	default:
		return fmt.Sprintf("unknown option %q; the options are readonly, idempotent, approve, final, timeout= and name=", key)
	}
	return ""
}

package doccomment

import (
	"cmp"
	"go/ast"
	"go/doc/comment"
	"go/token"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A line is a non-blank line of a comment.
type line struct {
	text       string // without indentation and marker
	marker     string // "-" or "1.", if it starts a list item
	indent     int
	afterBlank bool
	isCode     bool      // The line is in a code block, so it is not joined to its neighbours.
	pos        token.Pos // the approximate position of text
}

var (
	listItemPattern      = regexp.MustCompile(`^(?:[-*+•]|(\d+[.)]))[\s\p{Zs}]+`)
	blockStarsPattern    = regexp.MustCompile(`(?m)^[ \t]*\*( |$)`)
	lintDirectivePattern = regexp.MustCompile(`^//\s?(nolint\b|lint:)`)
)

// Text returns a comment as a description: without markers and directives,
// and with its paragraphs unwrapped.
func Text(group *ast.CommentGroup) string { return joinLines(readLines(group)) }

// Formatted returns a comment's text, without directives, as gofmt would format
// it. All parsing starts here, so a comment has the same meaning before and after gofmt.
func Formatted(group *ast.CommentGroup) string {
	if group == nil {
		return ""
	}
	var plain ast.CommentGroup
	for _, c := range group.List {
		text := c.Text
		if body, ok := strings.CutPrefix(text, "/**"); ok && body != "/" {
			text = "/*" + body
		}
		if n := strings.Count(text, "\n"); n > 0 && len(blockStarsPattern.FindAllString(text, -1)) >= n-1 {
			text = blockStarsPattern.ReplaceAllString(text, "")
		}
		if !lintDirectivePattern.MatchString(text) && !isDirective(text) {
			plain.List = append(plain.List, &ast.Comment{Text: text})
		}
	}
	return string(new(comment.Printer).Comment(new(comment.Parser).Parse(plain.Text())))
}

func readLines(group *ast.CommentGroup) []line {
	var lines []line
	afterBlank, commentIndex := false, 0
	for raw := range strings.SplitSeq(Formatted(group), "\n") {
		text := strings.TrimLeftFunc(raw, unicode.IsSpace)
		if text == "" {
			afterBlank = true
			continue
		}
		indent := raw[:len(raw)-len(text)] // A tab counts as four columns.
		l := line{afterBlank: afterBlank, isCode: raw[0] == '\t', indent: utf8.RuneCountInString(indent) + 3*strings.Count(indent, "\t")}
		if m := listItemPattern.FindStringSubmatch(text); m != nil {
			l.marker, text = cmp.Or(m[1], "-"), text[len(m[0]):]
		}
		l.text = strings.TrimSpace(text)
		l.pos, commentIndex = findPosition(group, l.text, commentIndex)
		lines, afterBlank = append(lines, l), false
	}
	return lines
}

// findPosition finds text in group.List, starting at index from, and returns the index for the
// next search. gofmt keeps the order of lines and rewrites few, so a short lookahead is enough.
func findPosition(group *ast.CommentGroup, text string, start int) (token.Pos, int) {
	for i := start; i < min(start+20, len(group.List)); i++ {
		c := group.List[i]
		if offset := strings.Index(c.Text, text); offset >= 0 {
			if strings.HasPrefix(c.Text, "//") {
				i++
			}
			return c.Slash + token.Pos(offset), i
		}
	}
	return group.List[min(start, len(group.List)-1)].Slash, start
}

// joinLines unwraps lines into paragraphs. List items and code stay on their own lines.
func joinLines(lines []line) string {
	var b strings.Builder
	for i, l := range lines {
		switch {
		case i == 0: // The first line needs no separator.
		case l.marker != "":
			b.WriteString("\n")
		case l.afterBlank && (l.isCode || l.indent == 0):
			b.WriteString("\n\n")
		case l.isCode:
			b.WriteString("\n")
		case !isUnspacedBoundary(b.String(), l.text):
			b.WriteString(" ")
		}
		if l.isCode {
			b.WriteString(strings.Repeat(" ", l.indent-4))
		}
		if l.marker != "" {
			b.WriteString(l.marker + " ")
		}
		b.WriteString(l.text)
	}
	return strings.TrimSpace(b.String())
}

// isUnspacedBoundary reports whether before and after meet inside a script that is written without spaces.
func isUnspacedBoundary(before, after string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	first, _ := utf8.DecodeRuneInString(after)
	return isCJK(last) && isCJK(first)
}

func isCJK(r rune) bool {
	return unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) || 0x3000 <= r && r <= 0x303F || 0xFF00 <= r && r <= 0xFF60
}

var (
	singleWordPattern      = regexp.MustCompile(`^[A-Za-z][a-z]*$`)
	thirdPersonVerbPattern = regexp.MustCompile(`^(?:[a-z]+ly |also |always |just )?(?:[a-z]*[a-rt-z]s|will|can|may)\b`)
	pluralObjectPattern    = regexp.MustCompile(`^(?i:list|search|find|get|fetch|count|add|sum|sort|show|load|query|filter|delete|remove|compare|multiply) ` +
		`[a-z]+s(?:[.,]|$| (?:by|in|of|for|from|that|matching)\b)`)
	lowerWordPattern = regexp.MustCompile(`^[a-z]+\b`)
)

// trimFuncName removes the function's name from the start of its description.
func trimFuncName(text, name string) string {
	rest, ok := strings.CutPrefix(text, name)
	if next, _ := utf8.DecodeRuneInString(rest); !ok || rest != "" && !unicode.IsSpace(next) && !strings.ContainsRune(":：", next) && (!isCJK(next) || isUnspacedBoundary(name, rest)) {
		return text
	}
	rest, hasSeparator := cutAnyPrefix(strings.TrimSpace(rest), ":", "：", "- ", "– ", "— ")
	// In "Add two numbers" and "List files in a folder" the name is the sentence's verb.
	if first, _ := utf8.DecodeRuneInString(rest); !hasSeparator && singleWordPattern.MatchString(name) && first < utf8.RuneSelf {
		repeatsVerb := strings.HasPrefix(rest, strings.ToLower(name)) || strings.HasPrefix(rest, "looks ")
		if !repeatsVerb && (!thirdPersonVerbPattern.MatchString(rest) || pluralObjectPattern.MatchString(text)) {
			return text
		}
	}
	rest = strings.TrimSpace(rest)
	if lowerWordPattern.MatchString(rest) {
		return strings.ToUpper(rest[:1]) + rest[1:]
	}
	return rest
}

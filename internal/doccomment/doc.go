// Package doccomment parses a tool's doc comment: the description,
// each parameter's text and options, the result, and the directive.
package doccomment

import (
	"fmt"
	"go/ast"
	"go/token"
	"regexp"
	"strings"
)

// A Problem is an error at a position in the source. Its message includes the fix.
type Problem struct {
	Pos     token.Pos
	Message string
}

// A Doc is a function's parsed doc comment.
type Doc struct {
	Description string // excludes the function's leading name and the sections below
	Params      []Param
	Returns     string
}

// A Param is an entry under "Args:".
type Param struct {
	Name    string // as written
	Pos     token.Pos
	Text    string
	Options Options
}

var (
	argsHeading    = compileHeading(`(?:keyword )?(?:args?|arguments?|params?|parameters?)|参数(?:说明|列表)?|參數(?:說明)?|入参`)
	returnsHeading = compileHeading(`returns?|返回(?:值|结果)?`)
	otherHeading   = compileHeading(`notes?|examples?|raises|yields|see also|errors?|warning|deprecated|注意|示例`)

	// entryStartPattern matches a name, and the rest of the line if that starts with a bracket, colon or dash.
	entryStartPattern = regexp.MustCompile("^[`*]*([\\pL_][\\pL\\pN_]*(?:[.-][\\pL_][\\pL\\pN_]*)*)[`*]*(?:\\.\\.\\.)?[\\s\\p{Zs}]*([(（].*|[:：].*|[-–—]+\\s.*|)$")
	// entrySuffixPattern matches what must follow an unknown name for the line to count as an entry.
	entrySuffixPattern = regexp.MustCompile(`^([(（].*[)）]\s*)?[:：]([^/]|$)|^[(（]\w+=`)
	proseLabelPattern  = regexp.MustCompile(`^(?:Notes?|Examples?|Default|Format|Warning|例如|比如|如|示例|注意|注|默认值?|格式)$`)
	noParamsPattern    = regexp.MustCompile(`(?i)^(none|n/a|无|無)?[.。]?$`)
)

// These patterns detect an entry or options in a position or format that the parser does not accept.
var (
	malformedEntryPattern   = regexp.MustCompile(`^[^\pL_]{0,4}(` + identifier + `)([^:：.。]{0,40}[:：])?`)
	inlineEntryPattern      = regexp.MustCompile(`[,;，；]\s*(` + identifier + `)(: |：)`)
	misplacedOptionsPattern = regexp.MustCompile(`(?:(?:^|[^\w\x60])[(\[]|（)` + anyOption)
	namedOptionsPattern     = regexp.MustCompile(`(` + identifier + `)[\x60*]*\s*[(（]` + anyOption)
)

const (
	identifier = `[\pL_][\pL\pN_]*`
	anyOption  = `\s*(?:[^()（）]*[,，]\s*)?(?i:default|enum|min|max|pattern|format)\s*[=＝]`
)

// compileHeading returns a pattern for "Word:", plain or bold, or for Go's "# Word". It captures the text after the colon.
func compileHeading(words string) *regexp.Regexp {
	return regexp.MustCompile(`(?i)^(?:#+ (?:` + words + `)[:：]?$|(?:\*\*)?(?:` + words + `)(?:\*\*)?[\s\p{Zs}]*[:：](?:\*\*)?[\s\p{Zs}]*(.*))`)
}

// Parse reads the comment of the function called name, which may have none.
// isParam reports whether a word is the name of one of the function's parameters.
// An entry that names no parameter is still returned, for the caller to report.
func Parse(name string, group *ast.CommentGroup, isParam func(string) bool) (Doc, []Problem) {
	p := parser{lines: readLines(group), isParam: isParam}
	var description, returns []line
	for len(p.lines) > 0 {
		if rest, ok := p.matchArgsHeading(); ok {
			p.parseArgs(rest)
		} else if m := returnsHeading.FindStringSubmatch(p.lines[0].text); m != nil {
			returns = append(returns, p.parseReturns(m[1])...)
		} else {
			l := p.consumeLine()
			for _, m := range namedOptionsPattern.FindAllStringSubmatch(l.text, -1) {
				if isParam(m[1]) {
					p.addProblem(l.pos, `parameter %s has options outside "Args:", where they have no effect; put that heading on a line above the parameters`, m[1])
				}
			}
			description = append(description, l)
		}
	}
	p.doc.Description = trimFuncName(joinLines(description), name)
	p.doc.Returns = joinLines(returns)
	return p.doc, p.problems
}

type parser struct {
	lines    []line // the unread lines
	isParam  func(string) bool
	doc      Doc
	problems []Problem
}

func (p *parser) consumeLine() line {
	l := p.lines[0]
	p.lines = p.lines[1:]
	return l
}

// matchArgsHeading reports whether the next line is the "Args:" heading, and returns the text after it. It rejects
// prose that wraps just before "arguments: a and b". The colon is optional if the next line is a parameter's entry.
func (p *parser) matchArgsHeading() (rest string, ok bool) {
	if m := argsHeading.FindStringSubmatch(p.lines[0].text); m != nil {
		_, _, ok = p.splitEntry(strings.TrimLeft(m[1], "-* "))
		return m[1], ok || noParamsPattern.MatchString(m[1])
	}
	if len(p.lines) < 2 || !argsHeading.MatchString("# "+p.lines[0].text) {
		return "", false
	}
	name, _, ok := p.splitEntry(p.lines[1].text)
	return "", ok && p.isParam(name)
}

func (p *parser) addProblem(pos token.Pos, format string, args ...any) {
	p.problems = append(p.problems, Problem{pos, fmt.Sprintf(format, args...)})
}

// splitEntry splits the first line of an entry into its name and the rest.
func (p *parser) splitEntry(text string) (name, rest string, ok bool) {
	m := entryStartPattern.FindStringSubmatch(text)
	if m == nil {
		return "", "", false
	}
	name, rest = m[1], m[2]
	return name, rest, entrySuffixPattern.MatchString(rest) || p.isParam(name) && rest != ""
}

// parseArgs consumes the "Args:" heading and its entries. first is the text after the heading on the same line.
func (p *parser) parseArgs(first string) {
	heading := p.consumeLine()
	var entries [][]line
	if !noParamsPattern.MatchString(first) {
		heading.text = strings.TrimLeft(first, "-* ")
		entries = append(entries, []line{heading})
	}
	entryIndent := -1 // the indentation of the entries, or -1 before the first one below the heading
	for len(p.lines) > 0 && !p.isArgsEnd(heading.indent, entryIndent) {
		l := p.consumeLine()
		switch {
		case p.startsEntry(l, entries, entryIndent):
			if entryIndent < 0 {
				entryIndent = l.indent
			}
			entries = append(entries, []line{l})
		case len(entries) > 0:
			entries[len(entries)-1] = append(entries[len(entries)-1], l)
		default:
			p.addProblem(l.pos, `cannot tell which parameter %q describes; write it as "name: text"`, l.text)
		}
	}
	described := map[string]bool{}
	for _, lines := range entries {
		p.parseEntry(lines)
		described[normalizeName(p.doc.Params[len(p.doc.Params)-1].Name)] = true
	}
	for _, lines := range entries {
		p.checkMergedEntries(lines, described)
	}
}

// checkMergedEntries reports a parameter that is described only inside the entry of
// another: in an unsupported format, on the same line, or without its list marker.
func (p *parser) checkMergedEntries(entry []line, described map[string]bool) {
	for i, l := range entry {
		found := inlineEntryPattern.FindAllStringSubmatch(l.text, -1)
		if m := malformedEntryPattern.FindStringSubmatch(l.text); i > 0 && m != nil && (m[2] != "" || l.marker != "") {
			found = append(found, m)
		}
		for _, m := range found {
			if name := m[1]; p.isParam(name) && !described[normalizeName(name)] {
				p.addProblem(l.pos, `cannot tell whether this describes %s or is part of the entry before; write "%[1]s: text" on a line of its own, lined up with the other entries`, name)
			}
		}
	}
}

// normalizeName maps orderID and order_id to the same string.
func normalizeName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// isArgsEnd reports whether the next line is outside the Args section,
// whose heading is indented by headingIndent and whose entries by entryIndent.
func (p *parser) isArgsEnd(headingIndent, entryIndent int) bool {
	l := p.lines[0]
	name, _, isEntry := p.splitEntry(l.text)
	isReturns, isOther := returnsHeading.MatchString(l.text), otherHeading.MatchString(l.text)
	switch {
	case isEntry && p.isParam(name): // An unindented "Note:" is a heading, even if a parameter is called note.
		return (isOther || isReturns) && entryIndent > headingIndent && l.indent <= headingIndent && !isLowerASCII(name)
	case isReturns:
		return true
	case l.indent > headingIndent || l.marker != "":
		return false
	}
	return isOther || l.afterBlank && (!isEntry || !isLowerASCII(name))
}

func (p *parser) startsEntry(l line, entries [][]line, entryIndent int) bool {
	name, _, ok := p.splitEntry(l.text)
	if len(entries) == 0 {
		return ok || p.isParam(l.text)
	}
	previous := entries[len(entries)-1]
	if entryIndent >= 0 && l.indent > entryIndent && l.marker == "" {
		return false
	}
	if !ok || p.isParam(name) {
		return ok || l.marker != "" && p.isParam(l.text)
	}
	// gofmt flattens nested lists, so only the colon before a nested list identifies its items.
	inList := l.marker != "" && (endsInColon(previous[len(previous)-1].text) || len(previous) > 1 && previous[len(previous)-1].marker != "")
	// "例如：杭州" and "Example: Paris" continue the previous entry.
	previousName, _, _ := p.splitEntry(previous[0].text)
	isProse := l.marker == "" && !isLowerASCII(name) && (isLowerASCII(previousName) || proseLabelPattern.MatchString(name)) || strings.HasPrefix(name, previousName+".")
	return !inList && !isProse && (entryIndent < 0 || l.indent <= entryIndent)
}

// parseEntry parses one entry: "name (options): text".
func (p *parser) parseEntry(lines []line) {
	first := &lines[0]
	name, rest, _ := p.splitEntry(first.text)
	param := Param{Name: name, Pos: first.pos + token.Pos(max(0, strings.Index(first.text, name)))}
	first.text, first.marker = rest, ""
	for i := range lines {
		lines[i].isCode = false
	}
	text := joinLines(lines)
	if inner, ok := cutAnyPrefix(text, "(", "（"); ok {
		var messages []string
		param.Options, text, messages = parseOptions(inner)
		for _, message := range messages {
			p.addProblem(param.Pos, "parameter %s: %s", name, message)
		}
	}
	text, _ = cutAnyPrefix(strings.TrimSpace(text), ":", "：", "- ", "-- ", "– ", "— ")
	param.Text = strings.TrimSpace(text)
	if misplacedOptionsPattern.MatchString(param.Text) {
		p.addProblem(param.Pos, `parameter %s: options in its text have no effect; write them as "%[1]s (default=…): text", or put the words in backquotes`, name)
	}
	p.doc.Params = append(p.doc.Params, param)
}

// parseReturns consumes the "Returns:" section and returns its lines. first is the text after the heading on the same line.
func (p *parser) parseReturns(first string) []line {
	headingIndent := p.consumeLine().indent
	var lines []line
	if first != "" {
		lines = append(lines, line{text: first})
	}
	for len(p.lines) > 0 {
		l := p.lines[0]
		if argsHeading.MatchString(l.text) || l.indent <= headingIndent && (otherHeading.MatchString(l.text) || l.afterBlank && len(lines) > 0) {
			break
		}
		// gofmt formats an indented continuation line as a code block, so undo that.
		l.afterBlank, l.isCode = l.afterBlank && l.indent == 0, false
		lines = append(lines, l)
		p.consumeLine()
	}
	return lines
}

func endsInColon(s string) bool { return strings.HasSuffix(s, ":") || strings.HasSuffix(s, "：") }

func isLowerASCII(name string) bool { return name != "" && 'a' <= name[0] && name[0] <= 'z' }

func cutAnyPrefix(s string, prefixes ...string) (string, bool) {
	for _, prefix := range prefixes {
		if rest, ok := strings.CutPrefix(s, prefix); ok {
			return rest, true
		}
	}
	return s, false
}

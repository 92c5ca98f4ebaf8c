package lint

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/syntax"
)

// A Fix is an automatic correction. It replaces the comment Old with New or, if both are empty, regenerates the code.
type Fix struct {
	Message string `json:"message"`
	Old     string `json:"old,omitempty"`
	New     string `json:"new,omitempty"`

	pos      token.Pos // of Old
	position token.Position
}

func (o origin) newCommentFix(c *ast.Comment, text, message string) *Fix {
	return &Fix{Message: message, Old: c.Text, New: text, pos: c.Slash, position: o.set.Package.Fset.PositionFor(c.Slash, false)}
}

// findComment returns the comment of the package that starts at pos, or nil.
func (o origin) findComment(pos token.Pos) *ast.Comment {
	for _, c := range syntax.ListComments(o.set.Package.Files...) {
		if c.Slash == pos {
			return c
		}
	}
	return nil
}

// newRenameFix returns the fix that renames the tool, or nil if its directive already sets a name.
func (o origin) newRenameFix(name string) *Fix {
	if o.tool == nil || o.tool.Directive.Name != "" {
		return nil
	}
	c := o.findComment(o.tool.Directive.Pos)
	if c == nil {
		return nil
	}
	options, trailingComment, _ := strings.Cut(c.Text, " //")
	text := strings.TrimSpace(options) + " name=" + name
	if trailingComment != "" {
		text += " //" + trailingComment
	}
	return o.newCommentFix(c, text, "Name the tool "+name)
}

var misspelledDirectivePattern = regexp.MustCompile(`(?i)^//[\s\p{Zs}]*wield[\s\p{Zs}]*[:：][\s\p{Zs}]*(tool|open)\b`)

// newSpellingFix returns the fix for a directive at pos whose only errors are spacing or capitalization, or else nil.
func (o origin) newSpellingFix(pos token.Pos) *Fix {
	c := o.findComment(pos)
	if c == nil || doccomment.DescribeMisspelling(c) == "" {
		return nil
	}
	match := misspelledDirectivePattern.FindStringSubmatch(c.Text)
	if match == nil {
		return nil
	}
	directive := "//wield:" + strings.ToLower(match[1])
	return o.newCommentFix(c, directive+c.Text[len(match[0]):], "Write "+directive)
}

// Apply applies the comment replacements among the fixes of findings, and returns
// how many it applied. The caller must regenerate the code.
func Apply(findings []Finding) (int, error) {
	var fixes []*Fix
	for _, f := range findings {
		if f.Fix != nil && f.Fix.pos.IsValid() {
			fixes = append(fixes, f.Fix)
		}
	}
	// Apply the fixes from the end of each file, so that the remaining offsets stay valid.
	slices.SortFunc(fixes, func(a, b *Fix) int { return b.position.Offset - a.position.Offset })
	for i, fix := range fixes {
		text, err := os.ReadFile(fix.position.Filename)
		if err != nil {
			return i, err
		}
		start := min(fix.position.Offset, len(text))
		if !bytes.HasPrefix(text[start:], []byte(fix.Old)) {
			return i, fmt.Errorf("%s has changed since it was read; try again", fix.position.Filename)
		}
		if err := os.WriteFile(fix.position.Filename, slices.Concat(text[:start], []byte(fix.New), text[start+len(fix.Old):]), 0o666); err != nil {
			return i, err
		}
	}
	return len(fixes), nil
}

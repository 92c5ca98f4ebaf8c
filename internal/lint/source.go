package lint

import (
	"bytes"
	"fmt"
	"go/ast"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/gen"
	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/syntax"
)

// An origin is the source declaration of a tool. It is zero if the source is unknown.
type origin struct {
	set  *source.Set
	tool *source.Tool
}

// locateFinding returns f with the most specific position that is inside the user's package.
func (o origin) locateFinding(f Finding) Finding {
	if o.set == nil {
		return f
	}
	candidates := []token.Pos{f.pos}
	if o.tool != nil {
		for _, p := range o.tool.Params {
			if rootName, _, _ := strings.Cut(f.Param, "."); p.Name == rootName {
				candidates = append(candidates, p.DocPos, p.Pos)
			}
		}
		candidates = append(candidates, o.tool.Decl.Name.Pos())
	}
	for _, c := range syntax.ListComments(o.set.Package.Files...) {
		if len(syntax.ParseGenArgs(c)) > 0 {
			candidates = append(candidates, c.Slash)
		}
	}
	for _, file := range o.set.Package.Files {
		candidates = append(candidates, file.Package)
	}
	isInPackage := func(pos token.Pos) bool {
		return slices.ContainsFunc(o.set.Package.Files, func(f *ast.File) bool { return f.FileStart <= pos && pos <= f.FileEnd })
	}
	if i := slices.IndexFunc(candidates, isInPackage); i >= 0 {
		f.pos = candidates[i]
	}
	f.Position = o.set.FormatPosition(f.pos)
	return f
}

// formatParamHint returns a message suffix that says where to document the tool's parameters.
func (o origin) formatParamHint() string {
	if o.tool == nil {
		return ""
	} else if slices.ContainsFunc(o.tool.Inputs, func(in source.Input) bool { return in.Kind == source.InputStruct }) {
		return ", in a comment on its field"
	}
	return `, under "Args:"`
}

// parseIgnoreDirective returns the rules that the directive c names, or nil if it is malformed.
// A directive with no rule names all rules. Any text after the rules is the reason.
func parseIgnoreDirective(c *ast.Comment) (rules []string) {
	fields := strings.FieldsFunc(strings.TrimPrefix(c.Text, doccomment.Ignore), func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",，、:：", r) })
	if len(fields) == 0 || fields[0] == "//" {
		return Rules
	}
	for _, field := range fields {
		if field = strings.ToLower(field); !slices.Contains(Rules, field) {
			break
		}
		rules = append(rules, field)
	}
	return rules
}

// ignoresRule reports whether an ignore directive disables rule: one in the tool's
// doc comment, or one above a package clause, which applies to the whole package.
func (o origin) ignoresRule(rule string) bool {
	disablesRule := func(c *ast.Comment) bool {
		return doccomment.Is(c, doccomment.Ignore) && slices.Contains(parseIgnoreDirective(c), rule)
	}
	if o.tool != nil && o.tool.Decl.Doc != nil && slices.ContainsFunc(o.tool.Decl.Doc.List, disablesRule) {
		return true
	}
	return o.set != nil && slices.ContainsFunc(o.set.Package.Files, func(file *ast.File) bool {
		return slices.ContainsFunc(syntax.ListHeaderComments(file), disablesRule)
	})
}

// checkSource reports the errors that prevent code generation for set, and stale generated code.
func checkSource(set *source.Set) (findings []Finding) {
	o := origin{set: set}
	addFinding := func(rule string, pos token.Pos, fix *Fix, message string) {
		findings = append(findings, o.locateFinding(Finding{Rule: rule, Severity: Error, Message: message, Fix: fix, pos: pos}))
	}
	for _, p := range set.Problems {
		addFinding("source", p.Pos, o.newSpellingFix(p.Pos), p.Message)
	}
	for _, file := range set.Package.Files {
		for _, group := range file.Comments {
			for _, c := range group.List {
				if !doccomment.Is(c, doccomment.Ignore) {
					continue
				}
				if parseIgnoreDirective(c) == nil {
					addFinding("source", c.Slash, nil, fmt.Sprintf("%s names no rule; the rules are %s", c.Text, strings.Join(Rules, ", ")))
				} else if group.Pos() > file.Package && set.Problems == nil && !slices.ContainsFunc(set.Tools, func(t *source.Tool) bool { return t.Decl.Doc == group }) {
					addFinding("source", c.Slash, nil, doccomment.Ignore+" has no effect here; put it in a tool's doc comment, or above the package clause")
				}
			}
		}
	}
	// A package without generated code is never stale, because the wield command reads the source.
	if _, err := os.Stat(filepath.Join(set.Package.Dir, syntax.GenFile)); err != nil || set.Problems != nil || o.ignoresRule("stale") {
		return findings
	}
	if stale, err := gen.ListStaleFiles(set); err != nil {
		addFinding("stale", token.NoPos, nil, err.Error())
	} else if len(stale) > 0 {
		addFinding("stale", token.NoPos, &Fix{Message: "Regenerate the code"}, filepath.Base(stale[0].Path)+` is stale, so the program does not have the tools that the source describes; run "go generate"`)
	}
	return findings
}

// HasNoTools reports whether the text of the files of p proves, without type checking, that p has no tools.
func HasNoTools(p *packages.Package) bool {
	return !source.MayHaveTools(p) && !slices.ContainsFunc(p.GoFiles, func(path string) bool {
		data, _ := os.ReadFile(path) // The go command has just read this file successfully.
		return bytes.Contains(data, []byte("\nfunc WieldTools("))
	})
}

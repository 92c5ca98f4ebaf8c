package lint

import (
	"go/ast"
	"go/token"
	"slices"

	"golang.org/x/tools/go/analysis"

	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/syntax"
)

// NewAnalyzer returns the rules as an analyzer. Analysis drivers fail on any
// diagnostic, so it reports advice only if its flag "strict" is set.
func NewAnalyzer() *analysis.Analyzer {
	a := &analysis.Analyzer{Name: "wield", Doc: "find tool names and descriptions that will mislead a model"}
	strict := a.Flags.Bool("strict", false, "report advice too")
	a.Run = func(pass *analysis.Pass) (any, error) {
		if !slices.ContainsFunc(pass.Files, func(f *ast.File) bool { return !syntax.IsTest(pass.Fset.Position(f.Package).Filename) }) {
			return nil, nil // An external test package shares its directory with another package's generated code.
		}
		for _, f := range Source(source.Read(&source.Package{Fset: pass.Fset, Files: pass.Files, Types: pass.Pkg}, source.Request{})) {
			if f.Severity == Advice && !*strict {
				continue
			}
			d := analysis.Diagnostic{Pos: f.pos, Category: f.Rule, Message: f.formatMessage()}
			if !d.Pos.IsValid() {
				d.Pos = pass.Files[0].Package
			}
			if fix := f.Fix; fix != nil && fix.pos.IsValid() {
				edit := analysis.TextEdit{Pos: fix.pos, End: fix.pos + token.Pos(len(fix.Old)), NewText: []byte(fix.New)}
				d.SuggestedFixes = []analysis.SuggestedFix{{Message: fix.Message, TextEdits: []analysis.TextEdit{edit}}}
			}
			pass.Report(d)
		}
		return nil, nil
	}
	return a
}

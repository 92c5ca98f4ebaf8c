// Package source reads tools from Go source: their signatures, comments and
// directives, and the constants and field comments of their types.
//
// [Read] takes a package that is already type-checked, such as one from
// go/analysis. [Loader.Load] loads such packages for the command.
package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wield/wield/internal/doccomment"
)

// A Package is a type-checked package. It may include generated files and tests.
type Package struct {
	Fset  *token.FileSet
	Files []*ast.File
	Types *types.Package

	// The remaining fields are optional.

	Dir     string
	Errors  []types.Error             // the errors that explain invalid types
	Imports map[string]*types.Package // packages in addition to the imports of Types, keyed by path
}

// A Set is the tools of one package.
type Set struct {
	Package    *Package
	Request    Request
	Tools      []*Tool   // in source order, including those with problems
	Problems   []Problem // in source order
	Constraint string    // the build constraint that the tools' files share, or ""

	// Declared holds the user's package-level names, and methods as "Type.Method",
	// from the files of every platform and the tests.
	Declared map[string]token.Pos

	// NeedsRuntimeCheck reports that validity depends on the user's own code, as with a
	// default for a type with a custom decoder. Only running that code can validate the tools.
	NeedsRuntimeCheck bool
}

// A Problem is an error at a position in the source. Its message includes the fix.
type Problem = doccomment.Problem

// A Tool is a function or method that is declared as a tool.
type Tool struct {
	Name        string // the name that the model sees
	Description string // the description that the model sees, ending with the "Returns:" section
	Params      []Param

	// Schema approximates the schema of the arguments without running the package:
	// a type that defines its own schema, or a recursive reference, accepts any
	// value. It is nil if the tool has a problem.
	Schema json.RawMessage

	Decl         *ast.FuncDecl // may be in another package, if the [Request] names it
	Func         *types.Func
	Receiver     *types.Named // nil for a function
	Directive    doccomment.Directive
	Inputs       []Input    // one for each of Func's parameters
	Result       types.Type // nil if the function returns only an error, or nothing
	ReturnsError bool
	Notes        []*Note
}

// A Param is a parameter as the model sees it: one of the function's, or a field of its only struct parameter.
type Param struct {
	Name        string
	Description string
	Type        types.Type
	Pos         token.Pos // the position of its declaration
	DocPos      token.Pos // the position of its entry under "Args:", if it has one
	Secret      bool
}

// An Input says where a Go parameter gets its value.
type Input struct {
	Var  *types.Var
	Kind InputKind
	Tag  string // the struct tag, for an InputField
}

// InputKind is the source of an [Input].
type InputKind int

// The sources of an input.
const (
	InputField   InputKind = iota // one of the arguments
	InputStruct                   // all of the arguments, in a struct or a pointer to one
	InputContext                  // the call's context
	InputZero                     // the zero value, for a parameter named _
)

// Constructor returns the name of the generated function or method that returns the tool.
func (t *Tool) Constructor() string { return t.Func.Name() + "Tool" }

// Err returns the problems as one error, with a line for each, or nil if there are none.
func (s *Set) Err() error {
	errs := make([]error, len(s.Problems))
	for i, p := range s.Problems {
		errs[i] = fmt.Errorf("%s: %s", s.FormatPosition(p.Pos), p.Message)
	}
	return errors.Join(errs...)
}

// FormatPosition returns pos as file:line:col, or the package's directory if pos is not valid.
func (s *Set) FormatPosition(pos token.Pos) string {
	position := s.Package.Fset.Position(pos)
	position.Filename = ShortenPath(cmp.Or(position.Filename, s.Package.Dir))
	return position.String()
}

// ShortenPath returns path relative to the working directory, if that is shorter.
func ShortenPath(path string) string {
	wd, _ := os.Getwd() // If Getwd fails, Rel fails too.
	if rel, err := filepath.Rel(wd, path); err == nil && len(rel) < len(path) {
		return rel
	}
	return path
}

func (s *Set) sortProblems() {
	fset := s.Package.Fset
	slices.SortStableFunc(s.Problems, func(a, b Problem) int {
		p, q := fset.Position(a.Pos), fset.Position(b.Pos)
		return cmp.Or(strings.Compare(p.Filename, q.Filename), p.Offset-q.Offset)
	})
	s.Problems = slices.Compact(s.Problems)
}

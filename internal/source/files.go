package source

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/token"
	"go/types"
	"io"
	"path/filepath"
	"strings"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/syntax"
)

func (r *reader) getFilePath(file *ast.File) string {
	return r.Package.Fset.Position(file.Package).Filename
}

func collectDeclaredNames(files []*ast.File) map[string]token.Pos {
	names := map[string]token.Pos{}
	for _, file := range files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				names[syntax.FuncName(decl)] = decl.Name.Pos()
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					switch spec := spec.(type) {
					case *ast.TypeSpec:
						names[spec.Name.Name] = spec.Name.Pos()
					case *ast.ValueSpec:
						for _, name := range spec.Names {
							names[name.Name] = name.Pos()
						}
					}
				}
			}
		}
	}
	return names
}

const constraintFix = "one generated file serves every build, so move the tool to a file that is always built, and have it call the part that differs"

// checkExcludedFiles reports the tools in files, which would otherwise be omitted silently.
func (r *reader) checkExcludedFiles(files []*ast.File) {
	for _, file := range files {
		path, buildConstraint := r.getFilePath(file), r.getConstraint(file)
		for _, decl := range file.Decls {
			fn, ok := decl.(*ast.FuncDecl)
			if !ok || !doccomment.Has(fn.Doc, doccomment.Tool) || buildConstraint == "ignore" {
				continue
			}
			if syntax.IsTest(path) {
				r.addProblem(fn.Name.Pos(), "%s: a test file cannot contain a generated tool; move it to another file, or use wield.Func", syntax.FuncName(fn))
			} else {
				r.addProblem(fn.Name.Pos(), "%s: its file is excluded from this build (it needs %q); if all the tools need that, give --tags. Otherwise: %s", syntax.FuncName(fn), buildConstraint, constraintFix)
			}
		}
	}
}

// checkConstraints sets r.Constraint from the files of tools, and reports each tool whose constraint differs.
func (r *reader) checkConstraints(tools []*Tool) {
	constraints := map[*Tool]string{}
	for _, t := range tools {
		if t.Func.Pkg() == r.Package.Types {
			constraints[t] = r.getConstraint(r.findDeclaration(t.Func).file)
			if len(constraints) == 1 || constraints[t] == "" {
				r.Constraint = constraints[t]
			}
		}
	}
	for t, buildConstraint := range constraints {
		if buildConstraint != r.Constraint {
			r.addProblem(t.Decl.Name.Pos(), "%s: its file is built only with %q, unlike those of other tools; %s", syntax.FuncName(t.Decl), buildConstraint, constraintFix)
		}
	}
}

// getConstraint returns the build constraint that the name and go:build line of file impose, or "".
func (r *reader) getConstraint(file *ast.File) string {
	var combined constraint.Expr
	addTerm := func(x constraint.Expr) {
		if combined != nil {
			x = &constraint.AndExpr{X: combined, Y: x}
		}
		combined = x
	}
	for _, c := range syntax.ListHeaderComments(file) {
		if x, err := constraint.Parse(c.Text); err == nil && constraint.IsGoBuild(c.Text) && !strings.HasPrefix(x.String(), "go1.") {
			addTerm(x)
		}
	}
	name := filepath.Base(r.getFilePath(file))
	words := strings.Split(strings.TrimSuffix(name, ".go"), "_")[1:]
	if n := len(words); n > 0 && isExcludedByName(name, "") {
		if n > 1 && isExcludedByName(name, words[n-1]) {
			addTerm(&constraint.TagExpr{Tag: words[n-2]})
		}
		addTerm(&constraint.TagExpr{Tag: words[n-1]})
	}
	if combined == nil {
		return ""
	}
	return combined.String()
}

// isExcludedByName reports whether a file's name excludes it from a build that has only the given tag.
func isExcludedByName(name, tag string) bool {
	minimalBuild := build.Context{BuildTags: []string{tag}, OpenFile: func(string) (io.ReadCloser, error) {
		return io.NopCloser(strings.NewReader("package p")), nil
	}}
	match, _ := minimalBuild.MatchFile("", name) // The OpenFile above never fails.
	return !match
}

// A declaration is the syntax of an object, of this package or another.
type declaration struct {
	node  ast.Node // a *ast.FuncDecl, *ast.TypeSpec or *ast.Field; nil for a constant, or if it is not found
	file  *ast.File
	pos   token.Pos // includes the column, which the compiler's export data lacks
	doc   *ast.CommentGroup
	value syntax.Const
}

type declIndex map[declKey]declaration

type declKey struct {
	file, name string
	line       int
}

func (r *reader) newDeclKey(pos token.Pos, name string) declKey {
	p := r.Package.Fset.Position(pos)
	return declKey{filepath.Base(p.Filename), name, p.Line}
}

// findDeclaration returns the syntax of obj. It parses the package of obj on first use.
func (r *reader) findDeclaration(obj types.Object) declaration {
	index, ok := r.indexes[obj.Pkg()]
	if !ok {
		files := r.Package.Files
		if obj.Pkg() != r.Package.Types {
			// Export data has the file's absolute path, except with -trimpath and in the standard library.
			dir := filepath.Dir(r.Package.Fset.Position(obj.Pos()).Filename)
			if !filepath.IsAbs(dir) {
				dir, _ = syntax.FindPackageDir(r.Package.Dir, obj.Pkg().Path()) // Without the source, obj has no comment.
			}
			files = syntax.ParseDir(r.Package.Fset, dir, syntax.IsTest)
		}
		index = r.indexFiles(files)
		r.indexes[obj.Pkg()] = index
	}
	d, ok := index[r.newDeclKey(obj.Pos(), obj.Name())]
	if !ok {
		d.pos = obj.Pos()
	}
	return d
}

func (r *reader) indexFiles(files []*ast.File) declIndex {
	index := declIndex{}
	for _, file := range files {
		add := func(pos token.Pos, name string, d declaration) {
			d.file, d.pos = file, pos
			index[r.newDeclKey(pos, name)] = d
		}
		ast.Inspect(file, func(n ast.Node) bool {
			switch n := n.(type) {
			case *ast.BlockStmt:
				return false
			case *ast.FuncDecl:
				add(n.Name.Pos(), n.Name.Name, declaration{node: n, doc: n.Doc})
			case *ast.GenDecl:
				for _, c := range syntax.ListConsts(n) {
					add(c.Name.Pos(), c.Name.Name, declaration{value: c})
				}
				for _, spec := range n.Specs {
					if spec, ok := spec.(*ast.TypeSpec); ok {
						add(spec.Name.Pos(), spec.Name.Name, declaration{node: spec, doc: syntax.TypeDoc(n, spec)})
					}
				}
			case *ast.StructType:
				for _, field := range n.Fields.List {
					d := declaration{node: field, doc: field.Doc}
					if doccomment.Formatted(d.doc) == "" {
						d.doc = field.Comment
					}
					if field.Names == nil {
						add(field.Pos(), syntax.TypeName(field.Type), d)
					}
					for _, name := range field.Names {
						add(name.Pos(), name.Name, d)
					}
				}
			}
			return true
		})
	}
	return index
}

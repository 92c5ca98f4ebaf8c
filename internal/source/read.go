package source

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/syntax"
)

// Read returns the tools of pkg. Empty fields of req are taken from the package's go:generate line or
// generated file. Read does not modify pkg, except that it adds other packages' files to pkg.Fset.
func Read(pkg *Package, req Request) *Set {
	local := *pkg
	local.Files = nil
	isBuilt := map[string]bool{} // keyed by file name
	for _, file := range pkg.Files {
		path := pkg.Fset.Position(file.Package).Filename
		if local.Dir == "" && strings.HasSuffix(path, ".go") {
			local.Dir = filepath.Dir(path)
		}
		if !syntax.IsGenerated(path) && !syntax.IsTest(path) {
			local.Files = append(local.Files, file)
			isBuilt[filepath.Base(path)] = true
		}
	}
	r := &reader{Set: &Set{Package: &local, Request: req.applyDefaults(local.Dir, local.Files)}, indexes: map[*types.Package]declIndex{}}
	excluded := syntax.ParseDir(pkg.Fset, local.Dir, func(path string) bool { return isBuilt[filepath.Base(path)] })
	r.Declared = collectDeclaredNames(slices.Concat(local.Files, slices.DeleteFunc(slices.Clone(excluded), func(f *ast.File) bool {
		return f.Name.Name != pkg.Types.Name()
	})))
	r.checkDirectives()
	r.checkExcludedFiles(excluded)
	r.Tools = r.findTools()
	r.checkConstraints(r.Tools)
	for _, t := range r.Tools {
		r.tool = t
		r.readTool()
	}
	r.checkNames()
	r.sortProblems()
	return r.Set
}

type reader struct {
	*Set
	tool       *Tool // the tool being read
	indexes    map[*types.Package]declIndex
	notes      typeutil.Map // of *Note, by type
	surrogates [2]typeutil.Map
}

func (r *reader) addProblem(pos token.Pos, format string, args ...any) {
	r.Problems = append(r.Problems, Problem{Pos: pos, Message: fmt.Sprintf(format, args...)})
}

// addToolProblem records a problem of the tool being read.
func (r *reader) addToolProblem(pos token.Pos, format string, args ...any) {
	r.addProblem(pos, "%s: %s", syntax.FuncName(r.tool.Decl), fmt.Sprintf(format, args...))
}

// findTools returns the functions that have a directive or are named in the request.
func (r *reader) findTools() []*Tool {
	var tools []*Tool
	requested := map[string]bool{}
	for _, name := range r.Request.Funcs {
		requested[name] = true
	}
	for _, file := range r.Package.Files {
		for _, decl := range file.Decls {
			decl, ok := decl.(*ast.FuncDecl)
			if !ok || !doccomment.Has(decl.Doc, doccomment.Tool) && !requested[syntax.FuncName(decl)] {
				continue
			}
			delete(requested, syntax.FuncName(decl))
			if t := r.findLocalTool(decl); t != nil {
				tools = append(tools, t)
			} else {
				r.addProblem(decl.Name.Pos(), "%s cannot be called, so it cannot be a tool; give it a unique name, and check that the package compiles", syntax.FuncName(decl))
			}
		}
	}
	for _, name := range r.Request.Funcs {
		if !requested[name] {
			continue
		}
		if t, message := r.findImportedTool(name); t != nil {
			tools = append(tools, t)
		} else {
			r.addProblem(r.findInGenerateLine(name), "%s: %s", name, message)
		}
	}
	return tools
}

func (r *reader) findLocalTool(decl *ast.FuncDecl) *Tool {
	t := &Tool{Decl: decl}
	scope := r.Package.Types.Scope()
	obj := scope.Lookup(decl.Name.Name)
	if decl.Recv != nil {
		recv := scope.Lookup(syntax.Receiver(decl))
		if recv == nil {
			return nil
		}
		t.Receiver, _ = types.Unalias(recv.Type()).(*types.Named)
		obj, _, _ = types.LookupFieldOrMethod(recv.Type(), true, recv.Pkg(), decl.Name.Name)
	}
	t.Func, _ = obj.(*types.Func)
	if t.Func == nil || t.Func.Pos() != decl.Name.Pos() {
		return nil
	}
	return t
}

// findImportedTool resolves "pkg.Func" or "import/path.Func". If that fails, it returns an error message.
func (r *reader) findImportedTool(name string) (_ *Tool, message string) {
	dot := strings.LastIndexByte(name, '.')
	if dot < 0 || r.Declared[name[:dot]].IsValid() {
		return nil, "this package has no such function; name one as Func, Type.Method or import/path.Func, and a package as ./dir"
	}
	pkg := r.findImport(name[:dot])
	if pkg == nil {
		return nil, fmt.Sprintf("there is no package %s here; give its whole import path, and add its module with \"go get\". For a method of another package, write a function that calls it", name[:dot])
	}
	fn, _ := pkg.Scope().Lookup(name[dot+1:]).(*types.Func)
	if pkg.Path() == r.Package.Types.Path() {
		return nil, "the function is in this package; name it without the import path"
	} else if fn == nil || !r.CanName(fn) {
		return nil, fmt.Sprintf("package %s offers no such function; \"go doc %[1]s\" lists those that it does", pkg.Path())
	}
	decl, _ := r.findDeclaration(fn).node.(*ast.FuncDecl)
	if decl == nil {
		return nil, "the function's source cannot be found; write a function that calls it"
	}
	return &Tool{Decl: decl, Func: fn}, ""
}

// findImport returns the package whose import path is name, or else the one that a file imports under that name.
func (r *reader) findImport(name string) *types.Package {
	findByPath := func(path string) *types.Package {
		if i := slices.IndexFunc(r.Package.Types.Imports(), func(p *types.Package) bool { return p.Path() == path }); i >= 0 {
			return r.Package.Types.Imports()[i]
		}
		return r.Package.Imports[path]
	}
	if pkg := findByPath(name); pkg != nil {
		return pkg
	}
	for _, file := range r.Package.Files {
		for _, spec := range file.Imports {
			if pkg := findByPath(syntax.ImportPath(spec)); pkg != nil && (spec.Name == nil && pkg.Name() == name || spec.Name != nil && spec.Name.Name == name) {
				return pkg
			}
		}
	}
	return nil
}

// findInGenerateLine returns the position of word in a go:generate line, or token.NoPos.
func (r *reader) findInGenerateLine(word string) token.Pos {
	for _, c := range syntax.ListComments(r.Package.Files...) {
		if offset := strings.LastIndex(c.Text, word); offset >= 0 && strings.HasPrefix(c.Text, "//go:generate") {
			return c.Slash + token.Pos(offset)
		}
	}
	return token.NoPos
}

// checkDirectives reports each directive in the package that is misspelled, or placed where it has no effect.
func (r *reader) checkDirectives() {
	for _, file := range r.Package.Files {
		funcDocs, typeDocs := map[*ast.CommentGroup]bool{}, map[*ast.CommentGroup]bool{}
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				funcDocs[decl.Doc] = true
			case *ast.GenDecl:
				for _, spec := range decl.Specs {
					if spec, ok := spec.(*ast.TypeSpec); ok {
						typeDocs[syntax.TypeDoc(decl, spec)] = true
					}
				}
			}
		}
		for _, group := range file.Comments {
			for _, c := range group.List {
				if message := doccomment.DescribeMisspelling(c); message != "" {
					r.addProblem(c.Slash, "%s", message)
				} else if doccomment.Is(c, doccomment.Tool) && !funcDocs[group] {
					r.addProblem(c.Slash, "%s is not on a function; put it directly above a func declaration, with no blank line between", doccomment.Tool)
				} else if doccomment.Is(c, doccomment.Open) && !typeDocs[group] {
					r.addProblem(c.Slash, "%s is not on a type; put it directly above a type declaration, with no blank line between", doccomment.Open)
				}
			}
		}
	}
}

// checkNames reports duplicate tool names, and generated names that conflict with the user's.
func (r *reader) checkNames() {
	listName := r.Request.ListName()
	if !token.IsIdentifier(listName) || slices.Contains([]string{"_", "init", "main", "WieldTools"}, listName) {
		r.addProblem(r.findInGenerateLine(listName), "--name %s cannot name the generated function; give a name such as AllTools", listName)
	}
	byName, byConstructor, checkedReceivers := map[string]*Tool{}, map[string]*Tool{}, map[*types.Named]bool{}
	for _, t := range r.Tools {
		r.tool = t
		if first := byName[t.Name]; first != nil {
			r.addToolProblem(t.Decl.Name.Pos(), "the tool name %q is taken by %s (%s); give one of them another, as in %s name=other_name",
				t.Name, syntax.FuncName(first.Decl), r.FormatPosition(first.Decl.Name.Pos()), doccomment.Tool)
			continue
		}
		byName[t.Name] = t
		if name, pos := r.findConflict(t.Receiver, t.Constructor()); pos.IsValid() {
			r.addProblem(pos, "%s conflicts with the generated constructor of the tool %s; rename one of the two", name, t.Func.Name())
		} else if first := byConstructor[name]; first != nil {
			r.addToolProblem(t.Decl.Name.Pos(), "its constructor %s conflicts with that of %s; write a function of another name that calls it", name, first.Func.FullName())
		} else {
			byConstructor[name] = t
			if t.Constructor() == listName {
				r.addToolProblem(t.Decl.Name.Pos(), "its constructor %s conflicts with the generated list of tools; give --name another name", listName)
			}
		}
		if name, pos := r.findConflict(t.Receiver, listName); pos.IsValid() && !checkedReceivers[t.Receiver] {
			r.addProblem(pos, "%s conflicts with the generated list of tools; rename that with \"wield gen --name AllTools\", in the go:generate line too", name)
		}
		checkedReceivers[t.Receiver] = true
	}
}

// findConflict returns the position at which the user declares name in the package or, if recv is not nil, on recv.
func (r *reader) findConflict(recv *types.Named, name string) (qualified string, pos token.Pos) {
	if recv == nil {
		return name, r.Declared[name]
	}
	qualified = recv.Obj().Name() + "." + name
	if s, ok := recv.Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Name() == name {
				return qualified, field.Pos()
			}
		}
	}
	return qualified, r.Declared[qualified]
}

package syntax

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield/internal/doccomment"
)

// Sums returns a checksum for each input of the generated code of the package in
// dir: its tools, the types and constants that they reference within the module,
// and the generated code itself. Tools that have no directive are named in funcs,
// as "Func", "Type.Method" or "import/path.Func". Line endings, formatting and
// function bodies are ignored.
//
// Users' generated tests contain these checksums, so any change to the algorithm fails those tests.
func Sums(dir string, funcs []string, generated []byte) (map[string]string, error) {
	h := &hasher{fset: token.NewFileSet(), byDir: map[string]*packageIndex{}, sums: map[string]string{}}
	h.root, h.module = findModule(dir)
	local := h.indexDir(dir, "")
	for name, decls := range local.funcs {
		if slices.ContainsFunc(decls, hasToolDirective) {
			h.hashFunc(local, name)
		}
	}
	for _, name := range funcs {
		if dot := strings.LastIndexByte(name, '.'); dot < 0 || local.funcs[name] != nil {
			h.hashFunc(local, name)
		} else if pkg := h.indexImport(name[:dot]); pkg != nil {
			h.hashFunc(pkg, name[dot+1:])
		} else if other, err := FindPackageDir(dir, name[:dot]); err == nil {
			h.hashFunc(h.indexDir(other, name[:dot]), name[dot+1:])
		} else {
			return nil, err
		}
	}
	if args := CollectGenArgs(local.files); args != nil {
		h.addChecksum("go:generate", func(w io.Writer) { fmt.Fprint(w, args) })
	}
	file, _ := parser.ParseFile(h.fset, GenFile, generated, parser.SkipObjectResolution) // A syntax error changes the checksum.
	h.addChecksum(GenFile, func(w io.Writer) {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok {
				writeNode(w, fn)
			}
		}
	})
	return h.sums, nil
}

func hasToolDirective(fn declInFile[*ast.FuncDecl]) bool {
	return fn.node.Doc != nil && slices.ContainsFunc(fn.node.Doc.List, func(c *ast.Comment) bool {
		return doccomment.Is(c, doccomment.Tool) || doccomment.DescribeMisspelling(c) != ""
	})
}

var moduleLinePattern = regexp.MustCompile(`(?m)^\W*module\s+"?([^\s"]+)`)

func findModule(dir string) (root, module string) {
	for ; ; dir = filepath.Dir(dir) {
		if data, err := os.ReadFile(filepath.Join(dir, "go.mod")); err == nil {
			if m := moduleLinePattern.FindSubmatch(data); m != nil {
				return dir, string(m[1])
			}
		}
		if dir == filepath.Dir(dir) {
			return "", ""
		}
	}
}

type hasher struct {
	fset         *token.FileSet
	root, module string
	byDir        map[string]*packageIndex
	sums         map[string]string
}

// A packageIndex holds a package's declarations by name. A name may have one for each platform.
type packageIndex struct {
	prefix         string // the prefix of the package's checksum keys
	files          []*ast.File
	funcs          map[string][]declInFile[*ast.FuncDecl]
	types          map[string][]declInFile[*ast.TypeSpec]
	consts         map[string][]declInFile[Const]
	encodingTraits map[string][]string // for each type, its directive and the methods that change its encoding
	dependents     map[string][]string // for each name, the constants and aliases that may take their type from it
}

type declInFile[T any] struct {
	node T
	file *ast.File
}

var encodingMethodPattern = regexp.MustCompile(`^(Unmarshal|Marshal|AppendText$)|Schema`)

func (h *hasher) indexDir(dir, importPath string) *packageIndex {
	if x := h.byDir[dir]; x != nil {
		return x
	}
	x := &packageIndex{
		files:          ParseDir(h.fset, dir, IsTest),
		funcs:          map[string][]declInFile[*ast.FuncDecl]{},
		types:          map[string][]declInFile[*ast.TypeSpec]{},
		consts:         map[string][]declInFile[Const]{},
		encodingTraits: map[string][]string{},
		dependents:     map[string][]string{},
	}
	h.byDir[dir] = x
	if importPath != "" {
		x.prefix = strings.TrimPrefix(importPath, h.module+"/") + "."
	}
	for _, file := range x.files {
		for _, decl := range file.Decls {
			switch decl := decl.(type) {
			case *ast.FuncDecl:
				name := FuncName(decl)
				x.funcs[name] = append(x.funcs[name], declInFile[*ast.FuncDecl]{decl, file})
				if recv := Receiver(decl); recv != "" && encodingMethodPattern.MatchString(decl.Name.Name) {
					x.encodingTraits[recv] = append(x.encodingTraits[recv], decl.Name.Name)
				}
			case *ast.GenDecl:
				x.addGenDecl(decl, file)
			}
		}
	}
	return x
}

func (x *packageIndex) addGenDecl(decl *ast.GenDecl, file *ast.File) {
	for _, c := range ListConsts(decl) {
		x.consts[c.Name.Name] = append(x.consts[c.Name.Name], declInFile[Const]{c, file})
		visitReferences(cmp.Or(c.Type, c.Value), func(pkg, name string) {
			if pkg == "" && c.Name.Name != "_" {
				x.dependents[name] = append(x.dependents[name], c.Name.Name)
			}
		})
	}
	for _, spec := range decl.Specs {
		spec, ok := spec.(*ast.TypeSpec)
		if !ok {
			continue
		}
		name := spec.Name.Name
		x.types[name] = append(x.types[name], declInFile[*ast.TypeSpec]{spec, file})
		if doccomment.Has(TypeDoc(decl, spec), doccomment.Open) {
			x.encodingTraits[name] = append(x.encodingTraits[name], doccomment.Open)
		}
		if target, ok := spec.Type.(*ast.Ident); ok && spec.Assign.IsValid() {
			x.dependents[target.Name] = append(x.dependents[target.Name], name)
		}
	}
}

// indexImport returns the index of the package at importPath, or nil if it is outside the module.
func (h *hasher) indexImport(importPath string) *packageIndex {
	rest, ok := strings.CutPrefix(importPath+"/", h.module+"/")
	if !ok || h.module == "" {
		return nil
	}
	return h.indexDir(filepath.Join(h.root, filepath.FromSlash(rest)), importPath)
}

func (h *hasher) addChecksum(key string, write func(io.Writer)) {
	h.sums[key] = "" // Reserve the key first, to stop at a recursive type.
	digest := sha256.New()
	write(digest)
	h.sums[key] = hex.EncodeToString(digest.Sum(nil)[:6])
}

// optionConstantPattern matches a possible constant name in a parameter's options.
var optionConstantPattern = regexp.MustCompile(`[=＝|｜]\s*(?:([\pL_][\pL\pN_]*)\.)?([\pL_][\pL\pN_]*)`)

// hashFunc adds the checksums of the function called name and of everything that it references.
func (h *hasher) hashFunc(x *packageIndex, name string) {
	h.addChecksum(x.prefix+name, func(w io.Writer) {
		for _, fn := range x.funcs[name] {
			doc := doccomment.Formatted(fn.node.Doc)
			d, problems := doccomment.ParseDirective(fn.node.Doc)
			fmt.Fprintln(w, doc, d.Pos.IsValid(), d.ReadOnly, d.Idempotent, d.Approve, d.Final, d.Timeout, d.Name, len(problems))
			if fn.node.Recv != nil && len(fn.node.Recv.List) > 0 {
				writeNode(w, fn.node.Recv.List[0].Type)
			}
			writeNode(w, fn.node.Type)
			for _, list := range []*ast.FieldList{fn.node.Type.Params, fn.node.Type.Results} {
				for i := 0; list != nil && i < len(list.List); i++ {
					h.hashReferences(x, fn.file, list.List[i].Type)
				}
			}
			for _, m := range optionConstantPattern.FindAllStringSubmatch(doc, -1) {
				h.hashReference(x, fn.file, m[1], m[2])
			}
		}
	})
}

func (h *hasher) hashReferences(x *packageIndex, file *ast.File, expr ast.Expr) {
	visitReferences(expr, func(pkg, name string) { h.hashReference(x, file, pkg, name) })
}

// hashReference adds the checksum of the type or constant that file refers to as name or pkg.name.
func (h *hasher) hashReference(x *packageIndex, file *ast.File, pkg, name string) {
	if pkg == "" {
		h.hashDeclaration(x, name)
		pkg = "."
	}
	var unaliasedPaths []string
	for _, spec := range file.Imports {
		importPath := ImportPath(spec)
		if spec.Name == nil && path.Base(importPath) != pkg {
			unaliasedPaths = append(unaliasedPaths, importPath)
		} else if spec.Name == nil || spec.Name.Name == pkg {
			h.hashDeclaration(h.indexImport(importPath), name)
			if pkg != "." {
				return
			}
		}
	}
	for i := 0; pkg != "." && i < len(unaliasedPaths); i++ { // A package's name may differ from its directory's.
		if other := h.indexImport(unaliasedPaths[i]); other != nil && slices.ContainsFunc(other.files, func(f *ast.File) bool { return f.Name.Name == pkg }) {
			h.hashDeclaration(other, name)
		}
	}
}

func (h *hasher) hashDeclaration(x *packageIndex, name string) {
	if x == nil || x.types[name] == nil && x.consts[name] == nil {
		return
	}
	if _, done := h.sums[x.prefix+name]; done {
		return
	}
	h.addChecksum(x.prefix+name, func(w io.Writer) {
		for _, t := range x.types[name] {
			fmt.Fprintln(w, t.node.Assign.IsValid(), slices.Sorted(slices.Values(x.encodingTraits[name])))
			writeNode(w, t.node.Type)
			h.hashReferences(x, t.file, t.node.Type)
		}
		// The checksum of a type includes its constants.
		related, seen := []string{name}, map[string]bool{name: true}
		for i := 0; i < len(related) && x.types[name] != nil; i++ {
			for _, dependent := range x.dependents[related[i]] {
				if !seen[dependent] {
					seen[dependent] = true
					related = append(related, dependent)
				}
			}
		}
		for _, member := range related {
			for _, c := range x.consts[member] {
				fmt.Fprintln(w, member, c.node.Iota)
				for _, expr := range []ast.Expr{c.node.Type, c.node.Value} {
					writeNode(w, expr)
					visitReferences(expr, func(pkg, other string) {
						if pkg != "" || !seen[other] {
							h.hashReference(x, c.file, pkg, other)
						}
					})
				}
			}
		}
	})
}

// visitReferences calls visit for each name that expr, which may be nil, refers to.
func visitReferences(expr ast.Expr, visit func(pkg, name string)) {
	if expr == nil {
		return
	}
	ast.Inspect(expr, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.Field:
			if len(n.Names) == 0 || slices.ContainsFunc(n.Names, (*ast.Ident).IsExported) {
				visitReferences(n.Type, visit)
			}
			return false
		case *ast.SelectorExpr:
			visit(TypeName(n.X), n.Sel.Name)
			return false
		case *ast.Ident:
			visit("", n.Name)
		}
		return true
	})
}

// writeNode writes the structure of a syntax tree, which may be nil, without its formatting.
func writeNode(w io.Writer, root ast.Node) {
	if root == nil {
		return
	}
	ast.Inspect(root, func(n ast.Node) bool {
		var detail any
		switch n := n.(type) {
		case *ast.Ident:
			detail = n.Name
		case *ast.BasicLit:
			detail = n.Value
		case *ast.BinaryExpr:
			detail = n.Op
		case *ast.UnaryExpr:
			detail = n.Op
		case *ast.CommentGroup:
			fmt.Fprintln(w, doccomment.Formatted(n))
			return false
		}
		fmt.Fprintf(w, "%T %v\n", n, detail)
		return true
	})
}

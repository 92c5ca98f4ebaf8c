// Package syntax reads a package's files without checking their types, for
// every platform at once. It imports no other module, because the test that
// "wield gen" generates depends on it.
package syntax

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// The files that "wield gen" writes.
const (
	GenFile  = "wield_gen.go"
	TestFile = "wield_gen_test.go"
)

// IsGenerated reports whether path names a file that "wield gen" writes.
func IsGenerated(path string) bool {
	name := filepath.Base(path)
	return name == GenFile || name == TestFile
}

// IsTest reports whether path names a test file.
func IsTest(path string) bool { return strings.HasSuffix(path, "_test.go") }

// ParseFile parses a file with its comments. After a syntax error it still returns a partial tree.
func ParseFile(fset *token.FileSet, path string) (*ast.File, error) {
	return parser.ParseFile(fset, path, nil, parser.ParseComments|parser.SkipObjectResolution)
}

// ParseDir parses the user's Go files in dir, for every platform, except those whose
// path skip reports. It ignores syntax errors, which the compiler reports.
func ParseDir(fset *token.FileSet, dir string, skip func(path string) bool) (files []*ast.File) {
	entries, _ := os.ReadDir(dir) // A missing directory has no files.
	for _, e := range entries {
		name, path := e.Name(), filepath.Join(dir, e.Name())
		if !strings.HasSuffix(name, ".go") || name[0] == '.' || name[0] == '_' || e.IsDir() || IsGenerated(name) || skip(path) {
			continue
		}
		if file, _ := ParseFile(fset, path); file != nil {
			files = append(files, file)
		}
	}
	return files
}

// ListComments returns the comments of files in source order.
func ListComments(files ...*ast.File) (comments []*ast.Comment) {
	for _, file := range files {
		for _, group := range file.Comments {
			comments = append(comments, group.List...)
		}
	}
	return comments
}

// ListHeaderComments returns the comments above the package clause of file.
func ListHeaderComments(file *ast.File) (comments []*ast.Comment) {
	for i := 0; i < len(file.Comments) && file.Comments[i].Pos() < file.Package; i++ {
		comments = append(comments, file.Comments[i].List...)
	}
	return comments
}

// ImportPath returns the unquoted path of spec.
func ImportPath(spec *ast.ImportSpec) string {
	path, _ := strconv.Unquote(spec.Path.Value) // The parser has validated the literal.
	return path
}

// FindPackageDir returns the directory of the package with the import path, resolved from the directory from.
func FindPackageDir(from, path string) (string, error) {
	cmd := exec.Command("go", "list", "-find", "-f", "{{.Dir}}", "--", path)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = from, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("find package %s: %w: %s", path, err, strings.TrimSpace(stderr.String()))
	}
	return strings.TrimSpace(string(out)), nil
}

// FuncName returns "Func" for a function and "Type.Method" for a method.
func FuncName(fn *ast.FuncDecl) string {
	if recv := Receiver(fn); recv != "" {
		return recv + "." + fn.Name.Name
	}
	return fn.Name.Name
}

// Receiver returns the name of a method's type, or "" for a function.
func Receiver(fn *ast.FuncDecl) string {
	if fn.Recv == nil || len(fn.Recv.List) == 0 {
		return ""
	}
	return TypeName(fn.Recv.List[0].Type)
}

// TypeName returns the name in a type such as *pkg.Name[T], which is also that of an embedded field.
func TypeName(expr ast.Expr) string {
	for n := range ast.Preorder(expr) {
		switch n := n.(type) {
		case *ast.SelectorExpr:
			return n.Sel.Name
		case *ast.Ident:
			return n.Name
		}
	}
	return ""
}

// TypeDoc returns the doc comment of a type, which is attached to decl unless decl is a group.
func TypeDoc(decl *ast.GenDecl, spec *ast.TypeSpec) *ast.CommentGroup {
	if spec.Doc == nil && len(decl.Specs) == 1 {
		return decl.Doc
	}
	return spec.Doc
}

// A Const is a constant with its type and value, which it may inherit from the previous line.
type Const struct {
	Name        *ast.Ident
	Type, Value ast.Expr // either may be nil
	Iota        int      // -1 if Value does not use iota
}

// ListConsts returns the constants that decl declares, if any.
func ListConsts(decl *ast.GenDecl) []Const {
	if decl.Tok != token.CONST {
		return nil
	}
	var consts []Const
	explicit := new(ast.ValueSpec)
	for line, spec := range decl.Specs {
		spec := spec.(*ast.ValueSpec)
		if len(spec.Values) > 0 {
			explicit = spec
		}
		for i, name := range spec.Names {
			c := Const{Name: name, Type: explicit.Type, Iota: -1}
			if i < len(explicit.Values) {
				c.Value = explicit.Values[i]
				for n := range ast.Preorder(c.Value) {
					if id, ok := n.(*ast.Ident); ok && id.Name == "iota" {
						c.Iota = line
					}
				}
			}
			consts = append(consts, c)
		}
	}
	return consts
}

// CollectGenArgs returns the words that follow "wield gen" in the go:generate lines of files.
func CollectGenArgs(files []*ast.File) (args []string) {
	for _, c := range ListComments(files...) {
		args = append(args, ParseGenArgs(c)...)
	}
	return args
}

// ParseGenArgs returns the words that follow "wield gen" in c, if c is a go:generate line.
func ParseGenArgs(c *ast.Comment) []string {
	if !strings.HasPrefix(c.Text, "//go:generate") {
		return nil
	}
	words := strings.Fields(strings.ReplaceAll(c.Text, `"`, ""))
	for i := 2; i < len(words); i++ {
		if command, _, _ := strings.Cut(filepath.Base(words[i-1]), "@"); command == "wield" && words[i] == "gen" {
			return words[i+1:]
		}
	}
	return nil
}

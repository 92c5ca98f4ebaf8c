package source

import (
	"context"
	"errors"
	"fmt"
	"go/ast"
	"go/scanner"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/syntax"
)

// A Loader finds packages and reads their tools. It ignores their generated
// files, so those may be stale, broken or missing.
type Loader struct {
	Dir  string // where the go command runs; empty means the working directory
	Tags string // build tags, separated by commas
}

// NewLoader returns the loader and the pattern for the package argument pkg: an
// import path, or a directory of any module, which may end in "/...".
func NewLoader(pkg, tags string) (_ Loader, pattern string, err error) {
	dir, isRecursive := strings.CutSuffix(filepath.ToSlash(pkg), "/...")
	switch info, err := os.Stat(dir); {
	case err == nil && info.IsDir():
		pattern = "."
		if isRecursive {
			pattern = "./..."
		}
		// With a relative directory, each run of the go command may resolve it to a different path.
		dir, err = filepath.Abs(dir)
		return Loader{Dir: dir, Tags: tags}, pattern, err
	case err == nil && strings.HasSuffix(pkg, ".go"):
		return Loader{}, "", fmt.Errorf("%s is a file; name its package, %s", pkg, AsPattern(filepath.Dir(pkg)))
	case IsPattern(dir) || dir == "":
		return Loader{}, "", fmt.Errorf("directory %q does not exist; name a package, such as . or ./tools", dir)
	}
	return Loader{Tags: tags}, pkg, nil
}

// BuildFlags returns the flags that the go command needs to see the same files.
func (l Loader) BuildFlags() []string {
	if l.Tags == "" {
		return nil
	}
	return []string{"-tags=" + l.Tags}
}

func (l Loader) newConfig(ctx context.Context, mode packages.LoadMode) *packages.Config {
	return &packages.Config{Context: ctx, Dir: l.Dir, BuildFlags: l.BuildFlags(), Mode: mode | packages.NeedName}
}

// List finds the packages that match patterns and, if deps is set, all their dependencies.
func (l Loader) List(ctx context.Context, deps bool, patterns ...string) ([]*packages.Package, error) {
	mode := packages.NeedFiles | packages.NeedModule
	if deps {
		mode |= packages.NeedImports | packages.NeedDeps
	}
	listed, err := packages.Load(l.newConfig(ctx, mode), patterns...)
	if err != nil {
		_, detail, found := strings.Cut(err.Error(), "stderr: ")
		if !found {
			return nil, err
		}
		if strings.Contains(detail, "go.mod file not found") {
			detail = `this directory is in no Go module; change to one, or start one with "go mod init NAME"`
		}
		return nil, errors.New(strings.TrimSpace(detail))
	}
	for _, p := range listed {
		for _, err := range p.Errors {
			if strings.Contains(err.Msg, "unexpected NUL") && !strings.Contains(err.Msg, "wield_gen") {
				return nil, fmt.Errorf("%s; save the file as UTF-8", err.Msg)
			}
		}
		if len(p.GoFiles) == 0 && len(p.Errors) > 0 {
			fix := "name a package of this module, such as . or ./tools"
			if len(p.IgnoredFiles) > 0 {
				fix = "give its build tags with --tags"
			}
			return nil, fmt.Errorf("%s; %s", p.Errors[0].Msg, fix)
		}
	}
	if len(listed) == 0 {
		return nil, fmt.Errorf("%s matches no package; name one of this module, such as . or ./tools", strings.Join(patterns, " "))
	}
	return listed, nil
}

// MayHaveTools reports whether p may have tools and must be loaded. It scans the text of the files of p.
func MayHaveTools(p *packages.Package) bool {
	return slices.ContainsFunc(slices.Concat(p.GoFiles, p.IgnoredFiles), func(path string) bool {
		data, _ := os.ReadFile(path) // Load reports an unreadable file.
		for line := range strings.Lines(string(data)) {
			if !strings.HasPrefix(line, "/") {
				continue
			}
			c := &ast.Comment{Text: strings.TrimSpace(line)}
			if doccomment.Is(c, doccomment.Tool) || doccomment.DescribeMisspelling(c) != "" || len(syntax.ParseGenArgs(c)) > 0 {
				return true
			}
		}
		return syntax.IsGenerated(path)
	})
}

// Load reads the tools of the listed packages, and returns a set for each.
// Invalid tools are reported in Set.Problems. The error is for source that cannot be read.
func (l Loader) Load(ctx context.Context, req Request, listed ...*packages.Package) ([]*Set, error) {
	fset := token.NewFileSet()
	pkgs := make([]*Package, len(listed))
	importPaths := map[string]bool{}
	var errs []error
	for i, p := range listed {
		pkg, err := parsePackage(fset, p)
		pkgs[i], errs = pkg, append(errs, err)
		for _, file := range pkg.Files {
			for _, spec := range file.Imports {
				importPaths[syntax.ImportPath(spec)] = true
			}
		}
		declared := collectDeclaredNames(pkg.Files)
		for _, name := range req.applyDefaults(pkg.Dir, pkg.Files).Funcs {
			if dot := strings.LastIndexByte(name, '.'); dot > 0 && !declared[name[:dot]].IsValid() {
				importPaths[name[:dot]] = true
			}
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	imports, err := l.loadImports(ctx, fset, importPaths)
	if err != nil {
		return nil, err
	}
	sets := make([]*Set, len(pkgs))
	for i, pkg := range pkgs {
		// Type-checking only the declarations avoids a build of the package, and lets
		// the package call Tools before that function has been generated.
		config := types.Config{
			Importer:         imports,
			IgnoreFuncBodies: true,
			FakeImportC:      true,
			Error: func(err error) {
				if err, ok := errors.AsType[types.Error](err); ok {
					pkg.Errors = append(pkg.Errors, err)
				}
			},
		}
		pkg.Types, _ = config.Check(listed[i].PkgPath, fset, pkg.Files, nil) // config.Error collects the errors.
		pkg.Imports = map[string]*types.Package{}
		for path := range imports {
			pkg.Imports[path], _ = imports.Import(path) // The package is nil if its import failed.
		}
		sets[i] = Read(pkg, req)
	}
	return sets, nil
}

func parsePackage(fset *token.FileSet, p *packages.Package) (*Package, error) {
	pkg := &Package{Fset: fset, Dir: p.Dir}
	var errs []error
	for _, path := range slices.Sorted(slices.Values(p.GoFiles)) {
		if syntax.IsGenerated(path) {
			continue
		}
		file, err := syntax.ParseFile(fset, path)
		if list, ok := errors.AsType[scanner.ErrorList](err); ok {
			list[0].Pos.Filename = ShortenPath(list[0].Pos.Filename)
			err = list[0] // The other errors usually follow from the first.
			if strings.Contains(list[0].Msg, "UTF-") || strings.Contains(list[0].Msg, "NUL") {
				err = fmt.Errorf("%w; save the file as UTF-8", err)
			}
		}
		errs = append(errs, err)
		if err == nil {
			pkg.Files = append(pkg.Files, file)
		}
	}
	if len(errs) == 0 {
		errs = append(errs, fmt.Errorf("%s contains no Go source to build; write a function there, or give its build tags with --tags", ShortenPath(filepath.Clean(p.Dir))))
	}
	return pkg, errors.Join(errs...)
}

type importer map[string]*packages.Package

// loadImports loads the types of the packages in paths from the build cache.
func (l Loader) loadImports(ctx context.Context, fset *token.FileSet, paths map[string]bool) (importer, error) {
	delete(paths, "C")
	imports := importer{}
	if len(paths) == 0 {
		return imports, nil
	}
	config := l.newConfig(ctx, packages.NeedTypes)
	config.Fset = fset
	loaded, err := packages.Load(config, slices.Sorted(maps.Keys(paths))...)
	for _, p := range loaded {
		imports[p.PkgPath] = p
	}
	return imports, err
}

func (m importer) Import(path string) (*types.Package, error) {
	switch p := m[path]; {
	case p != nil && p.Types != nil && p.Name != "":
		return p.Types, nil
	case p != nil && len(p.Errors) > 0:
		return nil, errors.New(strings.Join(strings.Fields(p.Errors[0].Msg), " "))
	}
	return nil, errors.New("no such package")
}

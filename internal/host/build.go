package host

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/types"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/gen"
	"github.com/wield/wield/internal/processgroup"
	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/syntax"
)

//go:embed child/child.go
var childSource []byte

const (
	hostDir             = "wield_host" // This directory exists only in the overlay.
	wieldToolsSignature = "func WieldTools(ctx context.Context) ([]*wield.Tool, error)"
)

// A buildPlan describes the build of a package as a child process, with the files that overlay those on disk.
type buildPlan struct {
	name             string // the package's name in messages
	loader           source.Loader
	target           string
	overlay          map[string][]byte // A nil value hides a file.
	sets             []*source.Set
	dirs             []string
	constructedTools []*source.Tool // the tools whose constructors are passed to child.NewLoader, in order
	unbound          map[string]error
}

// newBuildPlan plans the build of pkg. If checkedSet holds the set of pkg, the program lists that set's tools and ignores WieldTools.
func newBuildPlan(ctx context.Context, pkg, tags string, checkedSet ...*source.Set) (*buildPlan, error) {
	loader, pattern, err := source.NewLoader(pkg, tags)
	if err != nil {
		return nil, err
	}
	p := &buildPlan{name: pkg, loader: loader, overlay: map[string][]byte{}, unbound: map[string]error{}}
	if pkg == "." {
		p.name = "this package"
	}
	listed, err := loader.List(ctx, true, pattern)
	if err != nil {
		return nil, err
	}
	root := listed[0]
	switch {
	case len(listed) > 1:
		return nil, fmt.Errorf("%s matches %d packages; name one, and gather the tools of others in its %s", p.name, len(listed), wieldToolsSignature)
	case root.Module == nil:
		return nil, fmt.Errorf("%s is not a package of a module; name one that has tools, such as . or ./tools", p.name)
	case !isEditable(root):
		return p, p.planPublished(ctx, root)
	}

	// Regenerate the code of imported packages too, because it may be stale.
	toLoad := []*packages.Package{root}
	for dep := range packages.Postorder(listed) {
		if isEditable(dep) {
			p.dirs = append(p.dirs, dep.Dir)
			if dep != root && source.MayHaveTools(dep) {
				toLoad = append(toLoad, dep)
			}
		}
	}
	if p.sets, err = p.loader.Load(ctx, source.Request{}, toLoad...); err != nil {
		return nil, err
	}
	copy(p.sets, checkedSet)
	var errs []error
	for _, set := range p.sets {
		code, err := gen.GenerateCode(set)
		p.overlay[filepath.Join(set.Package.Dir, syntax.GenFile)] = code
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	p.sets = slices.DeleteFunc(p.sets, func(set *source.Set) bool { return set.Package.Dir != root.Dir && len(set.Tools) == 0 })

	load := "WieldTools"
	if declared := p.sets[0].Package.Types.Scope().Lookup(load); declared == nil || checkedSet != nil {
		if load, err = p.buildLoadExpression(p.sets[0]); err != nil && checkedSet == nil {
			return nil, err
		}
	} else if err := checkSignature(p.sets[0], declared); err != nil {
		return nil, err
	}
	return p, p.addEntryPoint(root, load)
}

// isEditable reports whether a package is the user's, and not a copy in the module cache or a vendor directory.
func isEditable(p *packages.Package) bool {
	return p.Module != nil && p.Module.Dir != "" && (p.Module.Main || p.Module.Replace != nil && p.Module.Replace.Version == "")
}

func checkSignature(set *source.Set, obj types.Object) error {
	if sig, ok := obj.Type().Underlying().(*types.Signature); ok && sig.Params().Len() == 1 && sig.Results().Len() == 2 {
		return nil // The compiler checks the parameter and result types.
	}
	return fmt.Errorf("%s: WieldTools has the wrong type; declare it as %s", set.FormatPosition(obj.Pos()), wieldToolsSignature)
}

// buildLoadExpression returns the Go expression for a function that loads the tools of set.
func (p *buildPlan) buildLoadExpression(set *source.Set) (load string, err error) {
	var constructors []string
	if len(set.Tools) == 0 {
		err = fmt.Errorf("%s has no tools; put //wield:tool in the doc comment of a function, or declare %s", p.name, wieldToolsSignature)
	}
	for _, t := range set.Tools {
		constructor := t.Constructor()
		if t.Receiver != nil {
			typ := t.Receiver.Obj().Name()
			p.unbound[t.Name] = fmt.Errorf("%s: %s is a method, and wield never calls one on a zero %s; declare %s, and return the %s() of an initialized %[3]s",
				set.FormatPosition(t.Decl.Name.Pos()), syntax.FuncName(t.Decl), typ, wieldToolsSignature, set.Request.ListName())
			if t.Receiver.TypeParams().Len() > 0 {
				err = p.unbound[t.Name]
				continue
			}
			constructor = "new(" + typ + ")." + constructor
		}
		constructors, p.constructedTools = append(constructors, constructor), append(p.constructedTools, t)
	}
	return "_wieldHost.NewLoader(" + strings.Join(constructors, ", ") + ")", err
}

// reportPanics adds the panic messages of constructors, keyed by index, to the set's problems, and returns those.
// The panics come from another process, so only their text is available.
func (p *buildPlan) reportPanics(panics map[int]string) error {
	set := p.sets[0]
	for _, i := range slices.Sorted(maps.Keys(panics)) {
		t := p.constructedTools[i]
		for line := range strings.Lines(strings.TrimPrefix(panics[i], formatErrorPrefix(t))) {
			line = strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "schema: "), "args.")
			if strings.Contains(line, "cannot be encoded") {
				line += "; make every constant encodable, or put " + doccomment.Open + " on the type"
			}
			set.Problems = append(set.Problems, source.Problem{Pos: t.Decl.Name.Pos(), Message: syntax.FuncName(t.Decl) + ": " + source.AppendFix(line)})
		}
	}
	return set.Err()
}

// formatErrorPrefix returns the prefix of the errors from the constructor of t.
func formatErrorPrefix(t *source.Tool) string { return fmt.Sprintf("wield: tool %q: ", t.Name) }

// addEntryPoint adds the overlay files that turn root into a program that serves the tools from the expression load.
func (p *buildPlan) addEntryPoint(root *packages.Package, load string) error {
	pkg, entry := p.sets[0].Package, "WieldHostMain"
	p.overlay[filepath.Join(root.Dir, hostDir, "child", "child.go")] = childSource
	if pkg.Types.Name() == "main" {
		entry, p.target = "main", root.PkgPath
		if err := p.hideMain(pkg); err != nil {
			return err
		}
	} else {
		p.target = root.PkgPath + "/" + hostDir
		p.overlay[filepath.Join(root.Dir, hostDir, "main.go")] = fmt.Appendf(nil, "package main\nimport tools %q\nfunc main() { tools.%s() }\n", root.PkgPath, entry)
	}
	p.overlay[filepath.Join(root.Dir, hostDir+"_entry.go")] = fmt.Appendf(nil, "package %s\nimport _wieldHost %q\nfunc %s() { _wieldHost.Serve(%s) }\n",
		pkg.Types.Name(), root.PkgPath+"/"+hostDir+"/child", entry, load)
	return nil
}

// hideMain renames the user's func main in the overlay, without changing any byte offset.
func (p *buildPlan) hideMain(pkg *source.Package) error {
	for _, file := range pkg.Files {
		for _, decl := range file.Decls {
			if fn, ok := decl.(*ast.FuncDecl); ok && syntax.FuncName(fn) == "main" {
				position := pkg.Fset.PositionFor(fn.Name.Pos(), false)
				data, err := os.ReadFile(position.Filename)
				if err != nil {
					return err
				}
				copy(data[min(position.Offset, len(data)):], "_   ")
				p.overlay[position.Filename] = data
			}
		}
	}
	return nil
}

// planPublished plans the build of a package that cannot be overlaid, by importing it into the current module.
func (p *buildPlan) planPublished(ctx context.Context, root *packages.Package) error {
	sets, err := p.loader.Load(ctx, source.Request{}, root)
	if err != nil {
		return err
	}
	set, load := sets[0], "tools.WieldTools"
	if root.Name == "main" {
		return fmt.Errorf("%s is a program of another module, which cannot be imported; run wield in a checkout of that module", p.name)
	}
	if set.Package.Types.Scope().Lookup("WieldTools") == nil {
		if !slices.ContainsFunc(set.Tools, func(t *source.Tool) bool { return t.Receiver == nil }) {
			return fmt.Errorf("%s is in another module, and has no tools that are plain functions; return its tools from a package of your own, in %s", p.name, wieldToolsSignature)
		}
		load = fmt.Sprintf("func(context.Context) ([]*wield.Tool, error) { return tools.%s(), nil }", set.Request.ListName())
	}
	dir, err := filepath.Abs(filepath.Join(p.loader.Dir, hostDir))
	if err != nil {
		return err
	}
	p.target = "./" + hostDir
	p.overlay[filepath.Join(dir, "child.go")] = []byte(strings.Replace(string(childSource), "\npackage child", "\npackage main", 1))
	p.overlay[filepath.Join(dir, "main.go")] = fmt.Appendf(nil, "package main\nimport (\"context\"; %q; tools %q)\nvar load func(context.Context) ([]*wield.Tool, error) = %s\nfunc main() { Serve(load) }\n",
		source.WieldPath, root.PkgPath, load)
	return nil
}

var (
	packageLinePattern = regexp.MustCompile(`(?m)^# .*\n`)
	fileNamePattern    = regexp.MustCompile(`(?m)^\S.*?\.go:`)
)

// buildProgram writes the overlay into tempDir, builds the program there, and returns its path.
func (p *buildPlan) buildProgram(ctx context.Context, tempDir string) (program string, err error) {
	replacements := map[string]string{}
	for path, data := range p.overlay {
		replacements[path] = ""
		if data != nil {
			replacements[path] = filepath.Join(tempDir, strconv.Itoa(len(replacements))+".go")
			if err := os.WriteFile(replacements[path], data, 0o600); err != nil {
				return "", err
			}
		}
	}
	overlay, program := filepath.Join(tempDir, "overlay.json"), filepath.Join(tempDir, "tools.exe")
	data, _ := json.Marshal(map[string]any{"Replace": replacements}) // Strings always encode.
	if err := os.WriteFile(overlay, data, 0o600); err != nil {
		return "", err
	}

	// Omitting debug information halves the link time, and stack traces do not need it.
	args := append([]string{"build", "-overlay", overlay, "-o", program, "-buildvcs=false", "-ldflags=-s -w"}, p.loader.BuildFlags()...)
	cmd := exec.CommandContext(ctx, "go", append(args, p.target)...)
	cmd.Dir = p.loader.Dir
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+tempDir)
	processgroup.Isolate(cmd)
	cmd.Cancel = func() error { return processgroup.Kill(cmd.Process) }
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err == nil:
		return program, nil
	case len(out) == 0:
		return "", fmt.Errorf("go build: %w", err)
	}
	text := p.rewritePaths(string(out), replacements)
	if missingPackagePattern := regexp.MustCompile(`(provides|providing) package ` + regexp.QuoteMeta(source.WieldPath)); missingPackagePattern.MatchString(text) || strings.Contains(text, "missing go.sum entry") {
		return "", fmt.Errorf("%s lacks modules that it needs; run \"go get -tool %s/cmd/wield\" and \"go mod tidy\" there:\n%s", p.name, source.WieldPath, text)
	}
	return "", fmt.Errorf("%s does not compile:\n%s", p.name, text)
}

// rewritePaths replaces each file name in the compiler's output with the user's file, relative to the working directory.
func (p *buildPlan) rewritePaths(output string, replacements map[string]string) string {
	output = packageLinePattern.ReplaceAllString(strings.TrimSpace(output), "")
	return fileNamePattern.ReplaceAllStringFunc(output, func(name string) string {
		name = strings.TrimSuffix(name, ":")
		if !filepath.IsAbs(name) {
			name, _ = filepath.Abs(filepath.Join(p.loader.Dir, name)) // The go command ran in loader.Dir.
		}
		for path, actual := range replacements {
			if actual == name {
				name = path
			}
		}
		return source.ShortenPath(name) + ":"
	})
}

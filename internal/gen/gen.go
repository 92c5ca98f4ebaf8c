// Package gen generates the code that turns a package's functions into tools. The
// code states only what reflection cannot see, and contains no schema logic.
package gen

import (
	"bytes"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/syntax"
)

// A File is the expected state of a generated file.
type File struct {
	Path string
	Data []byte // nil if the file should not exist
}

// ListStaleFiles returns the generated files that differ from those on disk, or the
// set's problems if it has any. It ignores line endings.
func ListStaleFiles(set *source.Set) ([]File, error) {
	code, err := GenerateCode(set)
	if err != nil {
		return nil, err
	}
	test, err := generateTest(set, code)
	if err != nil {
		return nil, err
	}
	var stale []File
	for _, f := range []File{{syntax.GenFile, code}, {syntax.TestFile, test}} {
		f.Path = filepath.Join(set.Package.Dir, f.Path)
		old, err := os.ReadFile(f.Path)
		switch {
		case errors.Is(err, fs.ErrNotExist) && f.Data == nil: // The file is correctly absent.
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return nil, err
		case isHandWritten(old):
			return nil, fmt.Errorf("%s was not written by wield, which needs that name; rename or delete the file", source.ShortenPath(f.Path))
		case f.Data == nil || !bytes.Equal(bytes.ReplaceAll(bytes.TrimPrefix(old, []byte("\uFEFF")), []byte("\r\n"), []byte("\n")), f.Data):
			stale = append(stale, f)
		}
	}
	return stale, nil
}

// isHandWritten reports whether data is the user's code, and not generated code, which a failed merge or write may have corrupted.
func isHandWritten(data []byte) bool {
	if bytes.Contains(data, []byte("// Code generated ")) {
		return false
	}
	file, err := parser.ParseFile(token.NewFileSet(), "", data, parser.SkipObjectResolution)
	return err == nil && len(file.Decls) > 0
}

// Write writes or removes the file on disk to match f.
func (f File) Write() error {
	if f.Data == nil {
		return os.Remove(f.Path)
	}
	return os.WriteFile(f.Path, f.Data, 0o666)
}

// generateTest returns the text of the test that fails when code is stale.
func generateTest(set *source.Set, code []byte) ([]byte, error) {
	if code == nil {
		return nil, nil
	}
	var funcs, quoted []string
	for _, t := range set.Tools {
		name := syntax.FuncName(t.Decl)
		if t.Func.Pkg() != set.Package.Types {
			name = t.Func.Pkg().Path() + "." + name
		} else if t.Directive.Pos.IsValid() {
			continue
		}
		funcs, quoted = append(funcs, name), append(quoted, ", "+strconv.Quote(name))
	}
	sums, err := syntax.Sums(set.Package.Dir, funcs, code)
	if err != nil {
		return nil, err
	}
	p := newPrinter(set)
	name, t := p.reserveName("TestWieldGenIsFresh"), p.reserveName("t")
	p.printf("\n// %s fails when the source has changed and %s has not.\n", name, syntax.GenFile)
	p.printf("func %s(%s *%s) {\n", name, t, p.formatImported("testing", "T"))
	p.printf("%s(%s, map[string]string{\n", p.formatImported(source.WieldPath+"/wieldtest/gentest", "Check"), t)
	for _, key := range slices.Sorted(maps.Keys(sums)) {
		p.printf("%q: %q,\n", key, sums[key])
	}
	p.printf("}%s)\n", strings.Join(quoted, ""))
	if set.NeedsRuntimeCheck {
		p.printf("// Only this package's own code can tell whether its types take their defaults.\n")
		for _, g := range groupTools(set) {
			if g.receiver == nil {
				p.printf("%s()\n", set.Request.ListName())
			} else if g.receiver.TypeParams().Len() == 0 {
				p.printf("new(%s).%s()\n", g.receiver.Obj().Name(), set.Request.ListName())
			}
		}
	}
	p.printf("}\n")
	return p.formatFile()
}

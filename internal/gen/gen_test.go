package gen_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/gen"
	"github.com/wield/wield/internal/gen/manual"
	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/testenv"
)

// An analyzer's package includes generated files and tests, and must give the same tools.
func TestReadAnalyzerPackage(t *testing.T) {
	pkgs, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Tests: true}, "./manual")
	if err != nil {
		t.Fatal(err)
	}
	built, err := manual.WieldTools(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range pkgs[:2] {
		set := source.Read(&source.Package{Fset: p.Fset, Files: p.Syntax, Types: p.Types}, source.Request{})
		if stale, err := gen.ListStaleFiles(set); len(stale) > 0 || err != nil || len(set.Tools) != len(built) {
			t.Fatalf("%s: %d tools, %d stale files, %v", p.ID, len(set.Tools), len(stale), err)
		}
		for i, tool := range set.Tools {
			if tool.Name != built[i].Name() || tool.Description != built[i].Description() || len(tool.Schema) != len(built[i].Schema()) {
				t.Errorf("read %s %s, and built %s %s", tool.Name, tool.Schema, built[i].Name(), built[i].Schema())
			}
		}
		param := set.Tools[1].Params[0]
		if got, expected := fmt.Sprint(param.Name, ", ", param.Description, ", ", filepath.Base(set.FormatPosition(param.Pos))), "customer, whose orders, manual.go:41:2"; got != expected {
			t.Errorf("got %q, expected %q", got, expected)
		}
	}
}

// BenchmarkGen does all the work of "wield gen" for 200 tools, each with its own struct.
func BenchmarkGen(b *testing.B) {
	var src strings.Builder
	src.WriteString("package m\nimport (\"context\"; \"time\")\ntype Unit string\nconst A, B Unit = \"a\", \"b\"\n")
	for i := range 200 {
		fmt.Fprintf(&src, `
type Order%d struct {
	ID   string // its number
	When time.Time
}

// Get%[1]d returns an order.
//
// Args:
//   - city (pattern=^[a-z]+$): the city
//   - unit (default=A): the scale
//   - n (min=1, max=1%[1]d): how many
//
//wield:tool readonly
func Get%[1]d(ctx context.Context, city string, unit Unit, n int, order Order%[1]d, wait *time.Duration) (Order%[1]d, error) { return order, nil }
`, i)
	}
	loader := source.Loader{Dir: b.TempDir()}
	if err := testenv.WriteModule(loader.Dir); err != nil {
		b.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(loader.Dir, "m.go"), []byte(src.String()), 0o600); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		listed, err := loader.List(b.Context(), false, ".")
		if err != nil {
			b.Fatal(err)
		}
		sets, err := loader.Load(b.Context(), source.Request{}, listed...)
		if err != nil {
			b.Fatal(err)
		}
		if stale, err := gen.ListStaleFiles(sets[0]); len(stale) != 2 {
			b.Fatal(err)
		}
	}
}

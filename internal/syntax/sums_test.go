package syntax

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const moduleArchive = `
-- go.mod --
module example.com/m
-- bank/bank.go --
package bank

import "example.com/m/go-money"

//go:generate go tool wield gen Named

// Move moves money.
//
// Args:
//   * tries (default=usual): how often
//
//wield:tool
func Move(from, to string, sum money.Sum, level Level, tries int) error { return nil }

const usual = 3

type Level int

const (
	Low Level = iota
	High
)

func Named(n int) {}

// unrelatedFunc is no tool.
func unrelatedFunc() {}
-- go-money/money.go --
package money

type Sum struct {
	Currency Currency ` + "`json:\"currency\"`" + ` // which one
	Next *Sum
}

type Currency string

const Euro Currency = prefix + "UR"

const prefix = "E"

type Unreached int
`

func computeSums(t *testing.T, archive string) map[string]string {
	t.Helper()
	files, err := txtar.FS(txtar.Parse([]byte(archive)))
	dir := t.TempDir()
	if err == nil {
		err = os.CopyFS(dir, files)
	}
	if err != nil {
		t.Fatal(err)
	}
	sums, err := Sums(filepath.Join(dir, "bank"), []string{"Named"}, []byte("package bank\nfunc Tools() {}"))
	if err != nil {
		t.Fatal(err)
	}
	return sums
}

func TestSumsChangeOnlyWithInputs(t *testing.T) {
	before := computeSums(t, moduleArchive)
	for _, c := range []struct{ name, old, new, changed string }{
		{"swapped parameters", "from, to", "to, from", "Move"},
		{"the directive", "//wield:tool", "//wield:tool approve", "Move"},
		{"the comment", "moves money", "moves cash", "Move"},
		{"a default's constant", "usual = 3", "usual = 4", "usual"},
		{"a new tool", "// unrelatedFunc is no tool.", "//wield:tool", "unrelatedFunc"},
		{"a misspelled directive", "// unrelatedFunc is no tool.", "// wield:tool", "unrelatedFunc"},
		{"a new member", "\tHigh\n", "\tHigh\n\tHigher\n", "Level"},
		{"a member by conversion", "const usual", "const Top = Level(9)\nconst usual", "Level"},
		{"a member by another", "const usual", "const Top = High + 1\nconst usual", "Level"},
		{"a member by an alias", "const usual", "type L = Level\nconst Top L = 9\nconst usual", "Level"},
		{"an opened enum", "type Level", "//wield:open\ntype Level", "Level"},
		{"a new unmarshaler", "const usual", "func (*Level) UnmarshalText([]byte) error\nconst usual", "Level"},
		{"a function with no directive", "Named(n int)", "Named(m int)", "Named"},
		{"the go:generate line", "gen Named", "gen Named unrelatedFunc", "go:generate"},
		{"another package's comment", "which one", "what kind", "go-money.Sum"},
		{"another package's tag", `json:"currency"`, `json:"unit"`, "go-money.Sum"},
		{"another package's member", "type Unreached", "const Yen Currency = \"JPY\"\ntype Unreached", "go-money.Currency"},
		{"a part of that member", `prefix = "E"`, `prefix = "F"`, "go-money.prefix"},

		{"a body", "return nil", "panic(1)", ""},
		{"another function", "unrelatedFunc is no tool", "unrelatedFunc is not a tool", ""},
		{"another type", "Unreached int", "Unreached bool", ""},
		{"layout", "Move(from, to string, ", "Move(\nfrom, to string,\n", ""},
		{"what gofmt changes", "   * tries", "   - tries", ""},
		{"CRLF", "\n", "\r\n", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if !strings.Contains(moduleArchive, c.old) {
				t.Fatalf("the source lacks %q", c.old)
			}
			after := computeSums(t, strings.ReplaceAll(moduleArchive, c.old, c.new))
			changed := slices.DeleteFunc(slices.Sorted(maps.Keys(after)), func(key string) bool { return after[key] == before[key] })
			if got := strings.Join(changed, " "); got != c.changed {
				t.Errorf("changed: %q, expected %q", got, c.changed)
			}
		})
	}
}

// Users' repositories contain checksums, so the same source must give the same ones in every release.
func TestSumsAreStable(t *testing.T) {
	expected := map[string]string{
		"Level": "0f52032fe6e9", "Move": "e49bcd553084", "Named": "912824c886e9", "usual": "06fc4d4ae024",
		"go-money.Currency": "77229780cb08", "go-money.Sum": "f208ea4bee0e", "go-money.prefix": "b665f1d5c51a",
		"go:generate": "0c48bcfb66c7", "wield_gen.go": "040c3c4b6663",
	}
	if got := computeSums(t, moduleArchive); !maps.Equal(got, expected) {
		t.Errorf("got %#v", got)
	}
}

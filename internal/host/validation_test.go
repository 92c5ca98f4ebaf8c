package host

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/testenv"
)

const typeDeclarations = `package m

import ("context"; "encoding/json"; "errors"; "io"; "log/slog"; "math/big"; "net/netip"; "time")

type (
	Unit string
	Level uint8
	Port int16
	Ratio float32
	Point struct{ X int }
	Tree struct{ Kids []Tree }
	Loop []Loop
	Units []Unit
	Ptr *int
	hidden struct{ X int }
	Odd int
	Own string
)

const (A, B Unit = "a", "b"; HTTP, TLS Port = 1, 443; Half, Full Ratio = 0.5, 1)
const (Low Level = iota; High)

func (*Odd) UnmarshalJSON([]byte) error { return errors.New("no") }
func (Own) JSONSchema() string { return ` + "`" + `{"type":"string","maxLength":0}` + "`" + ` }

var (_ context.Context; _ json.Number; _ io.Reader; _ slog.Level; _ big.Int; _ netip.Addr; _ time.Time)
`

// The generator validates types statically. This test also builds every pair of a type
// and a tag, and the two results must agree unless the type needs a run-time check.
func TestStaticValidationMatchesRuntime(t *testing.T) {
	staticTypes := []string{
		"string", "*bool", "uint8", "float64", "[]byte", "[]int", "[2]string", "map[string]int", "map[bool]int", "any", "io.Reader", "complex64", "chan int",
		"time.Time", "time.Duration", "json.Number", "json.RawMessage", "*big.Int", "context.Context", "Point", "struct{ hidden }", "Ptr",
		"Unit", "*Unit", "Units", "Level", "[]Level", "Port", "Ratio",
	}
	runtimeTypes := []string{"netip.Addr", "Odd", "Own", "slog.Level", "struct{ time.Time }", "Tree", "Loop", "map[Unit]Level", "map[Odd]int", "struct{ U Unit }", "struct{ *hidden }"}
	tags := []string{
		``, `default:"1"`, `default:"a"`, `default:"High"`, `default:"[\"a\"]"`, `default:"{\"X\":1}"`, `enum:"a|b"`, `enum:"1|443"`,
		`min:"1"`, `max:"1s"`, `pattern:"^b" default:"a"`, `json:",string" default:"1"`, `jsonschema:"minimum=2,default=1"`,
	}
	var cases []string
	src := typeDeclarations
	for _, typ := range append(staticTypes, runtimeTypes...) {
		for _, tag := range tags {
			src += fmt.Sprintf("type T%d struct{ F %s `%s` }\n//wield:tool\nfunc f%[1]d(T%[1]d) {}\n", len(cases), typ, tag)
			cases = append(cases, typ+" "+tag)
		}
	}
	dir := t.TempDir()
	if err := testenv.WriteModule(dir); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "m.go"), []byte(src), 0o600); err != nil {
		t.Fatal(err)
	}
	loader := source.Loader{Dir: dir}
	listed, err := loader.List(t.Context(), false, ".")
	if err != nil {
		t.Fatal(err)
	}
	sets, err := loader.Load(t.Context(), source.Request{}, listed...)
	if err != nil {
		t.Fatal(err)
	}
	drainProblems := func() map[string]string {
		byFunc := map[string]string{}
		for _, p := range sets[0].Problems {
			name, message, _ := strings.Cut(p.Message, ": ")
			byFunc[name] = message
		}
		sets[0].Problems = nil
		return byFunc
	}
	staticErrors := drainProblems()
	if err := CheckConstructors(t.Context(), sets[0], ""); err == nil || !sets[0].NeedsRuntimeCheck {
		t.Fatal("the package was not run")
	}
	runtimeErrors := drainProblems()
	for i, c := range cases {
		name := fmt.Sprint("f", i)
		if (staticErrors[name] == "") != (runtimeErrors[name] == "") && (i < len(staticTypes)*len(tags) || runtimeErrors[name] == "") {
			t.Errorf("%s\nstatic:   %s\nrun time: %s", c, staticErrors[name], runtimeErrors[name])
		}
		if surrogate := regexp.MustCompile(`source\.|fmt\.`).FindString(staticErrors[name]); surrogate != "" {
			t.Errorf("%s: the message names a surrogate type: %s", c, staticErrors[name])
		}
	}
}

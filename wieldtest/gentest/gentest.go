// Package gentest implements the test that "wield gen" writes beside the generated
// code. Stale code still compiles after two parameters are swapped or a tool gains
// "approve", so only a test can detect it. The package adds no dependency to a module.
package gentest

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/internal/syntax"
)

// packageDir is read before any test or TestMain can change the working directory.
var packageDir, packageDirErr = os.Getwd()

// Check fails the test if the source of the package under test no longer has
// the checksums that "wield gen" recorded. Funcs names the tools that have no directive.
func Check(t testing.TB, recorded map[string]string, funcs ...string) {
	t.Helper()
	if packageDirErr != nil {
		t.Fatal(packageDirErr)
	}
	generated, err := os.ReadFile(packageDir + string(os.PathSeparator) + syntax.GenFile)
	if err != nil {
		t.Fatalf("%v; run this test in its package's directory", err)
	}
	current, err := syntax.Sums(packageDir, funcs, generated)
	if err != nil {
		t.Fatal(err)
	}
	all := maps.Clone(current)
	maps.Copy(all, recorded)
	changed := slices.DeleteFunc(slices.Sorted(maps.Keys(all)), func(name string) bool { return current[name] == recorded[name] })
	if len(changed) > 0 {
		t.Errorf("%s is stale; run \"go generate\" or \"wield gen\". Changed: %s", syntax.GenFile, strings.Join(changed, ", "))
	}
}

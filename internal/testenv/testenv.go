// Package testenv locates the test dependencies that are outside the repository.
//
// A test with a missing dependency is skipped, unless WIELD_TEST_STRICT is set, as
// it is in CI: then the test fails. With the value "programs", a test is still
// skipped if only external data is missing.
package testenv

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// GetRootDir returns the directory of the main module.
func GetRootDir() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Dir(filepath.Dir(filepath.Dir(file)))
}

// GetSharedPath returns the path of a file or directory in the external test data,
// which is in the directory "shared" beside the checkout.
func GetSharedPath(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(GetRootDir(), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("WIELD_TEST_STRICT") == "programs" {
			t.Skipf("needs the test data ../shared/%s", name)
		}
		SkipOrFail(t, "the test data ../shared/"+name)
	}
	return path
}

// SkipOrFail skips or fails a test that cannot run without dependency.
func SkipOrFail(t testing.TB, dependency string) {
	t.Helper()
	if os.Getenv("WIELD_TEST_STRICT") != "" {
		t.Fatalf("needs %s", dependency)
	}
	t.Skipf("needs %s", dependency)
}

// WriteModule writes to dir the go.mod and go.sum of a module example.com/m, which requires this checkout and builds offline.
func WriteModule(dir string) error {
	const modulePath = "github.com/wield/wield"
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(GetRootDir(), name))
		if err != nil {
			return err
		}
		if name == "go.mod" {
			data = bytes.Replace(data, []byte("module "+modulePath), []byte("module example.com/m"), 1)
			data = append(data, "\nrequire "+modulePath+" v0.0.0\n\nreplace "+modulePath+" => \""+filepath.ToSlash(GetRootDir())+"\"\n"...)
		}
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

//go:build unix

package local

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/wield/wield/internal/testutil"
)

const (
	scalarServer     = "echo 'system_info: n_threads = 2 | CPU : SSE3 = 1 | LLAMAFILE = 1 |'; exit 1"
	vectorizedServer = "echo 'system_info: n_threads = 2 | CPU : SSE3 = 1 | AVX2 = 1 |'; exit 1"
)

// installPrograms writes scripts to their paths in a new cache directory, and sets PATH to its subdirectory "bin".
func installPrograms(t *testing.T, scripts map[string]string) (cache string) {
	cache = t.TempDir()
	for name, value := range map[string]string{"PATH": filepath.Join(cache, "bin"), "LOCALAPPDATA": "", "WIELD_LLAMA_SERVER": "", "WIELD_OLLAMA": "", "WIELD_CACHE": cache} {
		t.Setenv(name, value)
	}
	for name, script := range scripts {
		path := filepath.Join(cache, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return cache
}

func TestFindServerPrefersVectorized(t *testing.T) {
	for expected, scripts := range map[string]map[string]string{
		"bin/llama-server":           {"bin/llama-server": vectorizedServer, "bin/ollama": ""},
		"bin/ollama":                 {"bin/llama-server": scalarServer, "bin/ollama": "", "ollama/bin/ollama": ""},
		"ollama/bin/ollama":          {"llama.cpp/bin/llama-server": scalarServer, "ollama/bin/ollama": ""},
		"llama.cpp/bin/llama-server": {"llama.cpp/bin/llama-server": scalarServer},
	} {
		cache := installPrograms(t, scripts)
		if got, err := FindServer(); got != filepath.Join(cache, expected) {
			t.Errorf("got %q, %v; expected %s", got, err, expected)
		}
	}
}

func TestMissingServerErrorHasInstructions(t *testing.T) {
	cache := installPrograms(t, nil)
	_, err := Start(t.Context(), "m.gguf")
	if !errors.Is(err, ErrNoServer) {
		t.Errorf("got %v, expected ErrNoServer", err)
	}
	testutil.AssertErrorContains(t, err, "ollama.com", "brew install llama.cpp")
	for _, variable := range []string{"WIELD_OLLAMA", "WIELD_LLAMA_SERVER"} {
		t.Setenv(variable, filepath.Join(cache, "typo"))
		_, err = FindServer()
		testutil.AssertErrorContains(t, err, variable, "typo")
	}
}

//go:build unix

package setup

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wield/wield/provider/local"
)

// These shell scripts are stubs of programs. A package manager's fifth argument is the conda prefix.
const (
	condaSucceeds = `/bin/mkdir -p "$5/bin" "$5/conda-meta" && /bin/cp "$0" "$5/bin/ollama"`
	condaFails    = condaSucceeds + "; exit 1"
	brewSucceeds  = `test "$1" = install && /bin/cp "$0" "$PATH/llama-server"`
	scalarServer  = `echo 'system_info: CPU : SSE3 = 1 |'`
)

// installPrograms sets PATH to a directory that holds only scripts, and returns an empty cache directory.
func installPrograms(t *testing.T, scripts map[string]string) (cache string) {
	bin, cache := t.TempDir(), t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for name, value := range map[string]string{"PATH": bin, "WIELD_CACHE": cache, "WIELD_LLAMA_SERVER": "", "WIELD_OLLAMA": ""} {
		t.Setenv(name, value)
	}
	return cache
}

func TestInstallServer(t *testing.T) {
	for name, test := range map[string]struct {
		scripts        map[string]string
		server, output string
	}{
		"conda-forge only":      {map[string]string{"conda": condaSucceeds}, "ollama", "--override-channels --channel conda-forge ollama"},
		"the next manager":      {map[string]string{"mamba": condaFails, "brew": brewSucceeds}, "llama-server", "brew install llama.cpp"},
		"a scalar llama-server": {map[string]string{"llama-server": scalarServer, "conda": condaSucceeds}, "ollama", "Installing"},
		"already installed":     {map[string]string{"ollama": "", "conda": condaSucceeds}, "ollama", ""},
	} {
		t.Run(name, func(t *testing.T) {
			installPrograms(t, test.scripts)
			var output strings.Builder
			err := InstallServer(t.Context(), &output)
			server, _ := local.FindServer()
			if err != nil || filepath.Base(server) != test.server || !strings.Contains(output.String(), test.output) || test.output == "" && output.Len() > 0 {
				t.Errorf("got %q, %v and output %q; expected %s and %q", server, err, &output, test.server, test.output)
			}
		})
	}
}

func TestIncompleteInstallIsNotUsed(t *testing.T) {
	installPrograms(t, map[string]string{"conda": condaFails})
	if err := InstallServer(t.Context(), t.Output()); !errors.Is(err, local.ErrNoServer) {
		t.Errorf("got %v, expected ErrNoServer", err)
	}
}

func TestNonCondaDirectoryIsNotRemoved(t *testing.T) {
	directory := filepath.Join(installPrograms(t, map[string]string{"brew": brewSucceeds}), "ollama")
	if err := os.Mkdir(directory, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := InstallServer(t.Context(), t.Output()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(directory); err != nil {
		t.Error(err)
	}
}

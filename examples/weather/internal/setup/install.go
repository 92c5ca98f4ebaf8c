// Package setup installs a server for local models. Package local never
// installs software, so the example does it.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/wield/wield/provider/local"
)

// InstallServer does nothing if Ollama or a vectorized llama-server is installed.
// Otherwise it installs one with the first package manager that succeeds, and writes progress to w.
func InstallServer(ctx context.Context, w io.Writer) error {
	path, err := local.FindServer()
	if err == nil && (os.Getenv("WIELD_LLAMA_SERVER") != "" || local.IsVectorized(path)) {
		return nil
	}
	if err != nil && !errors.Is(err, local.ErrNoServer) {
		return err
	}
	cache, err := local.Dir()
	if err != nil {
		return err
	}
	// The conda-compatible managers come first, because they can install into wield's cache directory.
	// They install Ollama, because conda-forge's llama.cpp is built without vector instructions.
	environment := filepath.Join(cache, "ollama")
	create := []string{"create", "--yes", "--quiet", "--prefix", environment, "--override-channels", "--channel", "conda-forge", "ollama"}
	for _, manager := range []struct {
		name string
		args []string
	}{
		{"micromamba", create},
		{"mamba", create},
		{"conda", create},
		{"brew", []string{"install", "llama.cpp"}},
		{"winget", []string{"install", "--exact", "--id", "ggml.llamacpp"}},
	} {
		if _, err := exec.LookPath(manager.name); err != nil {
			continue
		}
		// conda rejects a prefix that holds the remains of an interrupted installation.
		if err := removeEnvironment(environment); err != nil {
			return err
		}
		fmt.Fprintln(w, "Installing a model server, once:", manager.name, strings.Join(manager.args, " "))
		cmd := exec.CommandContext(ctx, manager.name, manager.args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, w, w
		err := cmd.Run()
		if err == nil {
			break
		}
		fmt.Fprintf(w, "%s failed: %v\n", manager.name, err)
		// An incomplete environment may hold a server that cannot start.
		if err := errors.Join(removeEnvironment(environment), ctx.Err()); err != nil {
			return err
		}
	}
	_, err = local.FindServer()
	return err
}

// removeEnvironment removes path if it is a conda environment, and otherwise does nothing.
func removeEnvironment(path string) error {
	if _, err := os.Stat(filepath.Join(path, "conda-meta")); err != nil {
		return nil
	}
	return os.RemoveAll(path)
}

package modelserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// ErrNotInstalled reports that neither server is installed.
var ErrNotInstalled = errors.New("neither Ollama nor llama-server is installed")

// A Program is an installed server.
type Program struct {
	Path     string
	IsOllama bool // otherwise it is llama-server
}

// GetCacheDirectory returns $WIELD_CACHE, or else "wield" in the user's cache directory.
func GetCacheDirectory() (string, error) {
	if directory := os.Getenv("WIELD_CACHE"); directory != "" {
		return filepath.Abs(directory)
	}
	directory, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("local: %w; set WIELD_CACHE to a directory for models", err)
	}
	return filepath.Join(directory, "wield"), nil
}

// FindProgram returns the server that a variable names, or else the first that is
// installed of a vectorized llama-server, Ollama, and any llama-server.
func FindProgram() (Program, error) {
	for _, variable := range []string{"WIELD_LLAMA_SERVER", "WIELD_OLLAMA"} {
		if name := os.Getenv(variable); name != "" {
			path, err := exec.LookPath(name)
			if err != nil {
				return Program{}, fmt.Errorf("local: %s must name the server's program: %w", variable, err)
			}
			return Program{path, variable == "WIELD_OLLAMA"}, nil
		}
	}
	cache, err := GetCacheDirectory()
	if err != nil {
		return Program{}, err
	}
	llamaServers := findExecutables("llama-server", filepath.Join(cache, "llama.cpp"), "Microsoft/WinGet/Packages/ggml.llamacpp_*")
	for _, path := range llamaServers {
		if IsVectorized(path) {
			return Program{Path: path}, nil
		}
	}
	environment := filepath.Join(cache, "ollama")
	if paths := findExecutables("ollama", environment, "Programs/Ollama"); len(paths) > 0 {
		return Program{Path: paths[0], IsOllama: true}, nil
	}
	if len(llamaServers) > 0 {
		return Program{Path: llamaServers[0]}, nil
	}
	return Program{}, fmt.Errorf("local: %w; get one from https://ollama.com/download, or with `brew install llama.cpp`, `winget install ggml.llamacpp` "+
		"or `micromamba create -p %q -c conda-forge ollama`, or set WIELD_OLLAMA or WIELD_LLAMA_SERVER to its path", ErrNotInstalled, environment)
}

// findExecutables looks for name on the PATH, in a conda environment, and in the
// directories of %LOCALAPPDATA% that match windowsPattern, since a running shell
// does not see what an installer adds to the PATH.
func findExecutables(name, environment, windowsPattern string) (paths []string) {
	candidates := []string{name, filepath.Join(environment, "bin", name), filepath.Join(environment, "Library", "bin", name)}
	if appData := os.Getenv("LOCALAPPDATA"); appData != "" {
		directories, _ := filepath.Glob(filepath.Join(appData, windowsPattern)) // a malformed pattern matches nothing
		for _, directory := range directories {
			candidates = append(candidates, filepath.Join(directory, name))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			paths = append(paths, path)
		}
	}
	return paths
}

const featureTimeout = 10 * time.Second

var (
	systemInfoLine      = regexp.MustCompile(`system_info: .*`)
	accelerationFeature = regexp.MustCompile(`\b(AVX2|AVX512|NEON|SVE|VSX|RISCV_V|VXE) = 1|\| (CUDA|ROCm|Metal|MTL|SYCL) :`)
)

// IsVectorized reports whether the server at path uses vector instructions or a GPU. It is
// false only for a llama-server that lists neither wide vector instructions nor a
// GPU back end. Ollama selects a vectorized back end when it starts.
func IsVectorized(path string) bool {
	if strings.HasPrefix(strings.ToLower(filepath.Base(path)), "ollama") {
		return true
	}
	ctx, cancel := context.WithTimeout(context.Background(), featureTimeout)
	defer cancel()
	// llama-server has no flag for its features. It logs them, then fails to load this model.
	cmd := exec.CommandContext(ctx, path, "--model", os.DevNull, "--host", loopbackHost, "--port", "0")
	cmd.WaitDelay = time.Second
	log, _ := cmd.CombinedOutput()
	features := systemInfoLine.Find(log)
	return features == nil || accelerationFeature.Match(features)
}

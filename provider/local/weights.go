package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// ggufRepositories maps a repository of safetensors to one that has the same model as GGUF files.
var ggufRepositories = map[string]string{Default: "ggml-org/SmolLM3-3B-GGUF"}

// Weights returns the path of a model's .gguf file. If [Dir] has none that matches
// model, it downloads one, and writes its progress to progress. Of several
// quantizations it prefers Q4_K_M, then Q8_0, then the first by name.
//
// SmolLM2 and SmolLM3 can also be loaded from a repository of safetensors, which are
// converted and then deleted. For [Default], that happens only if the hub does
// not serve ggml-org/SmolLM3-3B-GGUF.
//
// A file appears only when it is complete and its checksum matches. An interrupted
// download resumes at its last byte, and concurrent processes may call Weights.
func Weights(ctx context.Context, model string, progress io.Writer) (string, error) {
	model = cmp.Or(model, Default)
	if isGGUF(model) {
		if _, err := os.Stat(model); err != nil {
			return "", fmt.Errorf("local: %w", err)
		}
		return filepath.Abs(model)
	}
	name, quantization, _ := strings.Cut(model, ":")
	r, err := openRepo(name, progress)
	if err != nil {
		return "", err
	}
	if path := r.findCached(quantization); path != "" {
		return path, nil
	}
	if ggufName, ok := ggufRepositories[name]; ok {
		path, err := Weights(ctx, ggufName+":"+quantization, progress)
		if !errors.Is(err, errNotAccessible) && !errors.Is(err, errNoQuantization) {
			return path, err
		}
	}
	files, err := r.listFiles(ctx)
	if err != nil {
		return "", fmt.Errorf("%w%s", err, formatCachedModelsHint())
	}
	return r.fetchWeights(ctx, files, quantization)
}

var errNoQuantization = errors.New("no such quantization")

// findCached returns the path of the best model in the cache, or "".
func (r *repo) findCached(quantization string) string {
	cached, _ := fs.Glob(os.DirFS(r.dir), "*") // the pattern is valid
	if parts := selectModelFiles(cached, quantization); parts != nil {
		return filepath.Join(r.dir, parts[0])
	}
	return ""
}

// fetchWeights downloads the best model among files, or else converts their safetensors.
func (r *repo) fetchWeights(ctx context.Context, files map[string]repoFile, quantization string) (string, error) {
	lock, err := r.acquireLock(ctx)
	if err != nil {
		return "", fmt.Errorf("local: %w", err)
	}
	defer lock.Close()
	if path := r.findCached(quantization); path != "" { // the previous holder of the lock may have downloaded it
		return path, nil
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(name string) bool { return !isGGUF(name) })
	if len(names) == 0 {
		return r.convertSafetensors(ctx, files, quantization)
	}
	parts := selectModelFiles(names, quantization)
	if parts == nil {
		return "", fmt.Errorf("local: %w: %s has no %q weights; it has %s", errNoQuantization, r.name, quantization, strings.Join(names, ", "))
	}
	if err := r.downloadMissing(ctx, files, parts, 0); err != nil {
		return "", err
	}
	return filepath.Join(r.dir, parts[0]), nil
}

func isGGUF(name string) bool { return strings.EqualFold(filepath.Ext(name), ".gguf") }

// shardNamePattern matches the file name of one shard of a model that is split over files.
var shardNamePattern = regexp.MustCompile(`^(.*)-\d{5}-of-(\d{5})\.gguf$`)

// selectModelFiles returns the files of the preferred complete model among names, which are sorted.
func selectModelFiles(names []string, quantization string) []string {
	preferred := []string{"Q4_K_M", "Q8_0", ""}
	if quantization != "" {
		preferred = []string{quantization}
	}
	for _, q := range preferred {
		for _, name := range names {
			// An mmproj file is a vision projector, not a model.
			if !isGGUF(name) || strings.Contains(name, "mmproj") || !hasQuantization(name, q) {
				continue
			}
			if parts := findShards(name, names); parts != nil {
				return parts
			}
		}
	}
	return nil
}

func hasQuantization(name, q string) bool {
	normalize := func(s string) string { return "-" + strings.ToUpper(strings.ReplaceAll(s, ".", "-")) + "-" }
	return q == "" || strings.Contains(normalize(name), normalize(q))
}

// findShards returns all the files of the model that name belongs to, or nil if some are missing.
func findShards(name string, names []string) []string {
	split := shardNamePattern.FindStringSubmatch(name)
	if split == nil {
		return []string{name}
	}
	parts := slices.DeleteFunc(slices.Clone(names), func(other string) bool {
		m := shardNamePattern.FindStringSubmatch(other)
		return m == nil || m[1] != split[1] || m[2] != split[2]
	})
	if fmt.Sprintf("%05d", len(parts)) != split[2] {
		return nil
	}
	return parts
}

// formatCachedModelsHint returns an error suffix that lists the models in the cache.
func formatCachedModelsHint() string {
	dir, _ := Dir() // openRepo has reported any error
	files, _ := fs.Glob(os.DirFS(filepath.Join(dir, modelsDir)), "*/*/*.gguf")
	if len(files) == 0 {
		return ""
	}
	for i, file := range files {
		files[i] = "local:" + path.Dir(file)
	}
	return "; already on this machine: " + strings.Join(slices.Compact(files), ", ")
}

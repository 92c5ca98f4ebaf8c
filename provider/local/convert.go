package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/wield/wield/provider/local/internal/gguf"
)

// convertSafetensors downloads the repository's safetensors, converts them to a GGUF file
// and deletes them. It returns that file's path. The caller holds the lock.
func (r *repo) convertSafetensors(ctx context.Context, files map[string]repoFile, quantization string) (string, error) {
	var metadata, shards []string
	var shardsSize int64
	for _, name := range slices.Sorted(maps.Keys(files)) {
		switch {
		case gguf.IsMetadataFile(name):
			metadata = append(metadata, name)
		case gguf.IsWeightsFile(name):
			shards = append(shards, name)
			shardsSize += files[name].Size
		}
	}
	if shards == nil {
		return "", fmt.Errorf("local: %s has no .gguf file; name a repository that has, such as %s", r.name, ggufRepositories[Default])
	}
	if err := r.downloadMissing(ctx, files, metadata, 0); err != nil {
		return "", err
	}
	model, err := gguf.ReadModel(os.DirFS(r.dir), shardsSize)
	if err != nil {
		return "", errors.Join(fmt.Errorf("local: %s has no .gguf file, and cannot be converted (%w); name a repository that has one", r.name, err), r.removeFiles(metadata))
	}
	if quantization != "" && !strings.EqualFold(quantization, model.Quantization()) {
		return "", fmt.Errorf("local: %s has no %q weights; its safetensors are converted to %s", r.name, quantization, model.Quantization())
	}
	if err := r.downloadMissing(ctx, files, shards, model.EstimateSize()); err != nil {
		return "", err
	}
	path := filepath.Join(r.dir, "model-"+model.Quantization()+".gguf")
	if err := r.writeModel(ctx, model, shards, path); err != nil {
		return "", fmt.Errorf("local: convert %s: %w", r.name, err)
	}
	return path, r.removeFiles(append(metadata, shards...))
}

// writeModel creates the file at path only when it is complete.
func (r *repo) writeModel(ctx context.Context, model *gguf.Model, shards []string, path string) error {
	partial, err := os.Create(path + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	bar := newProgressBar(r.progress, "Converting "+r.name+" to "+model.Quantization(), model.EstimateSize())
	defer bar.endLine()
	var written int64
	counter := writerFunc(func(p []byte) {
		written += int64(len(p))
		bar.showProgress(written)
	})
	if err := errors.Join(model.Convert(ctx, io.MultiWriter(partial, counter), shards), partial.Sync(), partial.Close()); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

func (r *repo) removeFiles(names []string) (err error) {
	for _, name := range names {
		err = errors.Join(err, os.Remove(filepath.Join(r.dir, name)))
	}
	return err
}

package local

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/wield/wield/internal/testutil"
)

// newSafetensorsFiles returns a repository of two shards, each with one vector.
func newSafetensorsFiles() map[string]string {
	newShard := func(name string) string {
		header := `{"` + name + `":{"dtype":"BF16","shape":[32],"data_offsets":[0,64]}}`
		return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + string(make([]byte, 64))
	}
	return map[string]string{
		"README.md":                        "not downloaded",
		"config.json":                      `{"model_type":"smollm3","num_attention_heads":1,"num_key_value_heads":1,"vocab_size":1}`,
		"tokenizer.json":                   `{"pre_tokenizer":{"pretokenizers":[{"type":"Split"},{"type":"ByteLevel"}]},"model":{"vocab":{"a":0}}}`,
		"tokenizer_config.json":            `{}`,
		"model-00001-of-00002.safetensors": newShard("model.norm.weight"),
		"model-00002-of-00002.safetensors": newShard("model.layers.0.input_layernorm.weight"),
	}
}

func TestSafetensorsAreConvertedOnceAndDeleted(t *testing.T) {
	hub := (&fakeHub{repository: Default, files: newSafetensorsFiles()}).startServer(t)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			path, err := Weights(t.Context(), "", nil)
			data, _ := os.ReadFile(path)
			if err != nil || !bytes.Contains(data, []byte("output_norm.weight")) || !bytes.Contains(data, []byte("blk.0.attn_norm.weight")) {
				t.Errorf("got %q with error %v, expected the tensors of both shards", data, err)
			}
			if names, _ := fs.Glob(os.DirFS(filepath.Dir(path)), "[^.]*"); !slices.Equal(names, []string{"model-Q8_0.gguf"}) {
				t.Errorf("the cache holds %q, expected only the converted file", names)
			}
		})
	}
	group.Wait()
	hub.requests = slices.DeleteFunc(hub.requests, func(r string) bool { return r == "main" })
	hub.assertRequests(t, "config.json", "tokenizer.json", "tokenizer_config.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors")
}

func TestDefaultModelPrefersPreconvertedGGUF(t *testing.T) {
	hub := (&fakeHub{repository: ggufRepositories[Default], files: newModelFiles()}).startServer(t)
	for range 2 {
		path, err := Weights(t.Context(), "", nil)
		if data, _ := os.ReadFile(path); err != nil || string(data) != weights {
			t.Errorf("got %q with error %v, expected %q", data, err, weights)
		}
	}
	hub.assertRequests(t, "main", "m.gguf")
}

func TestUnsupportedModelIsRejectedBeforeDownload(t *testing.T) {
	files := newSafetensorsFiles()
	files["config.json"] = `{"model_type":"qwen3","eos_token_id":[1,2]}`
	hub := (&fakeHub{files: files}).startServer(t)
	_, err := Weights(t.Context(), "acme/tiny", nil)
	testutil.AssertErrorContains(t, err, "has no .gguf file", `model_type is "qwen3"`)
	hub.assertRequests(t, "main", "config.json", "tokenizer.json", "tokenizer_config.json")
}

func TestFailedConversionLeavesNoModel(t *testing.T) {
	files := newSafetensorsFiles()
	files["model-00002-of-00002.safetensors"] = "not a safetensors file"
	(&fakeHub{files: files}).startServer(t)
	for range 2 {
		_, err := Weights(t.Context(), "acme/tiny", nil)
		testutil.AssertErrorContains(t, err, "convert acme/tiny", "model-00002-of-00002.safetensors")
	}
}

func TestDiskSpaceIsCheckedBeforeDownload(t *testing.T) {
	hub := (&fakeHub{files: newModelFiles(), listedSize: 1 << 60}).startServer(t)
	_, err := Weights(t.Context(), "acme/tiny", nil)
	testutil.AssertErrorContains(t, err, "needs 1152921504606 MB of disk space", "WIELD_CACHE")
	hub.assertRequests(t, "main")
}

// Package gguf converts a model from Hugging Face's safetensors to the GGUF
// format that llama.cpp and Ollama load. It supports SmolLM2 and SmolLM3.
//
// llama.cpp's converter supports many more architectures, but needs Python and
// PyTorch, and Ollama's does not support SmolLM3.
package gguf

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
)

// The files of a repository that describe the model.
const (
	configFile          = "config.json"
	tokenizerFile       = "tokenizer.json"
	tokenizerConfigFile = "tokenizer_config.json"
	templateFile        = "chat_template.jinja" // optional
)

// largeModelParameters is the parameter count from which matrices are quantized
// to 4 bits. A smaller model loses too much accuracy at 4 bits, and gets 8.
const largeModelParameters = 2_000_000_000

// IsMetadataFile reports whether [ReadModel] reads the named file of a repository.
func IsMetadataFile(name string) bool {
	return name == configFile || name == tokenizerFile || name == tokenizerConfigFile || name == templateFile
}

// IsWeightsFile reports whether the named file of a repository is a shard of its weights.
func IsWeightsFile(name string) bool {
	return strings.HasPrefix(name, "model") && strings.HasSuffix(name, ".safetensors")
}

type config struct {
	Architecture     string  `json:"model_type"`
	ContextLength    uint32  `json:"max_position_embeddings"`
	HiddenSize       uint32  `json:"hidden_size"`
	IntermediateSize uint32  `json:"intermediate_size"`
	LayerCount       uint32  `json:"num_hidden_layers"`
	HeadCount        uint32  `json:"num_attention_heads"`
	KVHeadCount      uint32  `json:"num_key_value_heads"`
	VocabularySize   uint32  `json:"vocab_size"`
	BOS              uint32  `json:"bos_token_id"`
	EOS              uint32  `json:"eos_token_id"`
	Epsilon          float32 `json:"rms_norm_eps"`
	RopeTheta        float32 `json:"rope_theta"`
}

// A Model is a repository whose metadata files are known to be convertible.
type Model struct {
	source     fs.FS
	config     config
	metadata   []keyValue
	matrixType tensorType
	sourceSize int64
}

// ReadModel reads the metadata files in source. It does not open the weights,
// so an unsupported model is rejected before they are downloaded. weightsSize is
// the size in bytes of all shards.
func ReadModel(source fs.FS, weightsSize int64) (*Model, error) {
	// The architecture is checked first, since others give the members of config different types.
	var header struct {
		Architecture string `json:"model_type"`
		RopeScaling  any    `json:"rope_scaling"`
	}
	if err := readJSON(source, configFile, &header); err != nil {
		return nil, err
	}
	if header.Architecture != "llama" && header.Architecture != "smollm3" {
		return nil, fmt.Errorf(`%s: model_type is %q, expected "llama" or "smollm3"`, configFile, header.Architecture)
	}
	if header.RopeScaling != nil {
		return nil, fmt.Errorf("%s: rope_scaling is not supported", configFile)
	}
	var c config
	if err := readJSON(source, configFile, &c); err != nil {
		return nil, err
	}
	if c.HeadCount == 0 || c.KVHeadCount == 0 {
		return nil, fmt.Errorf("%s: num_attention_heads is %d and num_key_value_heads is %d, expected positive numbers", configFile, c.HeadCount, c.KVHeadCount)
	}
	tokenizer, err := readTokenizer(source, c)
	if err != nil {
		return nil, err
	}
	m := &Model{source: source, config: c, matrixType: typeQ8, sourceSize: weightsSize}
	if weightsSize/sourceWeightSize >= largeModelParameters {
		m.matrixType = typeQ4
	}
	m.metadata = append([]keyValue{
		{"general.architecture", c.Architecture},
		{"general.file_type", m.matrixType.fileType},
		{"general.quantization_version", uint32(quantizationVersion)},
		{c.Architecture + ".context_length", c.ContextLength},
		{c.Architecture + ".embedding_length", c.HiddenSize},
		{c.Architecture + ".feed_forward_length", c.IntermediateSize},
		{c.Architecture + ".block_count", c.LayerCount},
		{c.Architecture + ".attention.head_count", c.HeadCount},
		{c.Architecture + ".attention.head_count_kv", c.KVHeadCount},
		{c.Architecture + ".attention.layer_norm_rms_epsilon", c.Epsilon},
		{c.Architecture + ".rope.freq_base", c.RopeTheta},
	}, tokenizer...)
	return m, nil
}

// Quantization returns the name of the output's quantization, such as "Q4_0".
func (m *Model) Quantization() string { return m.matrixType.name }

// EstimateSize returns the approximate size of the output in bytes.
func (m *Model) EstimateSize() int64 {
	embeddingCount := int64(m.config.VocabularySize) * int64(m.config.HiddenSize)
	otherCount := max(0, m.sourceSize/sourceWeightSize-embeddingCount)
	return typeQ8.getSize(embeddingCount) + m.matrixType.getSize(otherCount)
}

// Convert writes the model to w, from the named safetensors shards. It holds
// a few megabytes of weights in memory at a time.
func (m *Model) Convert(ctx context.Context, w io.Writer, shards []string) error {
	var tensors []tensor
	for _, name := range shards {
		file, err := m.source.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		shardTensors, err := readTensors(file)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		tensors = append(tensors, shardTensors...)
	}
	for i := range tensors {
		if err := m.configureTensor(&tensors[i]); err != nil {
			return err
		}
	}
	return writeFile(ctx, w, m.metadata, tensors)
}

// tensorNames maps the tensor names of Transformers to those of llama.cpp.
var tensorNames = strings.NewReplacer(
	"model.embed_tokens", "token_embd", "model.norm", "output_norm", "lm_head", "output", "model.layers", "blk",
	"input_layernorm", "attn_norm", "post_attention_layernorm", "ffn_norm",
	"self_attn.q_proj", "attn_q", "self_attn.k_proj", "attn_k", "self_attn.v_proj", "attn_v", "self_attn.o_proj", "attn_output",
	"mlp.gate_proj", "ffn_gate", "mlp.up_proj", "ffn_up", "mlp.down_proj", "ffn_down",
)

// configureTensor sets the name, type and row order that t has in the output.
func (m *Model) configureTensor(t *tensor) error {
	t.name, t.outputType = tensorNames.Replace(t.name), m.matrixType
	headCount := int64(0)
	switch {
	case t.rowCount == 1:
		t.outputType = typeF32
	case t.name == "token_embd.weight", t.name == "output.weight":
		t.outputType = typeQ8 // an error in these changes the logits directly
	case strings.HasSuffix(t.name, "attn_q.weight"):
		headCount = int64(m.config.HeadCount)
	case strings.HasSuffix(t.name, "attn_k.weight"):
		headCount = int64(m.config.KVHeadCount)
	}
	if headCount == 0 {
		return nil
	}
	if t.rowCount%(2*headCount) != 0 {
		return fmt.Errorf("tensor %s has %d rows, expected an even number for each of %d heads", t.name, t.rowCount, headCount)
	}
	t.rotaryHeadSize = t.rowCount / headCount
	return nil
}

// readChatTemplate returns the repository's Jinja template, or "" if it has none.
func readChatTemplate(source fs.FS) (string, error) {
	var tokenizerConfig struct {
		Template string `json:"chat_template"`
	}
	if err := readJSON(source, tokenizerConfigFile, &tokenizerConfig); err != nil {
		return "", err
	}
	template, err := fs.ReadFile(source, templateFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	return cmp.Or(string(template), tokenizerConfig.Template), nil
}

func readJSON(source fs.FS, name string, v any) error {
	data, err := fs.ReadFile(source, name)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

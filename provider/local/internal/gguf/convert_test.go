package gguf

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// The tests in dev/conformance/llama check the conversion of real models.

const weightsFile = "model.safetensors"

// newSafetensors returns a file with one matrix, in which each weight is its row's index.
func newSafetensors(dtype string, rowCount int) []byte {
	header := fmt.Sprintf(`{"model.layers.0.self_attn.q_proj.weight":{"dtype":%q,"shape":[%d,32],"data_offsets":[0,%d]}}`, dtype, rowCount, rowCount*64)
	file := appendString(nil, header)
	for i := range rowCount * 32 {
		file = littleEndian.AppendUint16(file, uint16(math.Float32bits(float32(i/32))>>16))
	}
	return file
}

// newRepository returns a small model, with each pair of replacements applied to its files.
func newRepository(replacements ...string) fstest.MapFS {
	replace := strings.NewReplacer(replacements...).Replace
	return fstest.MapFS{
		configFile: {Data: []byte(replace(`{"model_type":"llama","num_attention_heads":1,"num_key_value_heads":1,"vocab_size":3}`))},
		tokenizerFile: {Data: []byte(replace(`{"added_tokens":[{"id":2,"content":"<think>"}],"pre_tokenizer":{"pretokenizers":[{"type":"Digits"},{"type":"ByteLevel"}]},
			"model":{"vocab":{"a":0,"b":1},"merges":["a b",["b","a"]]}}`))},
		tokenizerConfigFile: {Data: []byte(`{"chat_template":"{{ messages }}"}`)},
		weightsFile:         {Data: newSafetensors(replace("BF16"), 4)},
	}
}

func convertRepository(w io.Writer, source fstest.MapFS) error {
	model, err := ReadModel(source, int64(len(source[weightsFile].Data)))
	if err != nil {
		return err
	}
	return model.Convert(context.Background(), w, []string{weightsFile})
}

func TestConvert(t *testing.T) {
	var output bytes.Buffer
	if err := convertRepository(&output, newRepository()); err != nil {
		t.Fatal(err)
	}
	for _, expected := range [][]byte{
		[]byte("GGUF\x03"), appendString(nil, "blk.0.attn_q.weight"), appendValue(nil, "{{ messages }}"), appendValue(nil, []string{"a b", "b a"}),
		appendValue(nil, []string{"a", "b", "<think>"}), appendValue(nil, []int32{normalToken, normalToken, userDefinedToken}),
	} {
		if !bytes.Contains(output.Bytes(), expected) {
			t.Errorf("the file lacks %q", expected)
		}
	}
	var expected []byte
	for _, scaleAndWeight := range [][2]uint16{{0, 0}, {0x2408, 127}, {0x2008, 127}, {0x260c, 127}} { // rows 0, 2, 1, 3, divided by 127
		expected = append(littleEndian.AppendUint16(expected, scaleAndWeight[0]), slices.Repeat([]byte{byte(scaleAndWeight[1])}, blockSize)...)
	}
	expected = append(expected, getPadding(int64(len(expected)))...)
	if !bytes.HasSuffix(output.Bytes(), expected) || output.Len()%alignment != 0 {
		t.Errorf("weights: got %x, expected %x", output.Bytes()[output.Len()-len(expected):], expected)
	}
}

func TestConvertRejectsUnsupportedModels(t *testing.T) {
	for expected, source := range map[string]fstest.MapFS{
		`model_type is "qwen3"`: newRepository("llama", "qwen3"),
		"rope_scaling":          newRepository(`"vocab_size"`, `"rope_scaling":{},"vocab_size"`),
		"the pre-tokenizer is":  newRepository("Digits", "Split"),
		"token id 3 exceeds":    newRepository(`"b":1`, `"b":3`),
		"vocab_size is 4000000": newRepository(`"vocab_size":3`, `"vocab_size":4000000`),
		"expected BF16":         newRepository("BF16", "F16"),
		"each of 3 heads":       newRepository(`attention_heads":1`, `attention_heads":3`),
	} {
		if err := convertRepository(io.Discard, source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestLargeModelIsQuantizedTo4Bits(t *testing.T) {
	for size, expected := range map[int64]string{269e6: "Q8_0", 6150e6: "Q4_0"} {
		if model, err := ReadModel(newRepository(), size); err != nil || model.Quantization() != expected {
			t.Errorf("%d bytes: got error %v or another quantization than %s", size, err, expected)
		}
	}
}

func TestConvertMemoryIsBounded(t *testing.T) {
	source := newRepository()
	source[weightsFile].Data = newSafetensors("BF16", 1<<18) // 16 MiB
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	err := convertRepository(io.Discard, source)
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; err != nil || allocated > 2<<20 {
		t.Errorf("allocated %d bytes with error %v, expected at most 2 MiB", allocated, err)
	}
}

func TestQ4RoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var squaredError, squaredWeights float64
	for range 1000 {
		var block [blockSize]float32
		for i := range block {
			block[i] = float32(random.NormFloat64())
		}
		encoded := appendQ4(nil, &block)
		half := littleEndian.Uint16(encoded) // a normal number
		scale := math.Float32frombits(uint32(half&0x8000)<<16 | (uint32(half&0x7fff)<<13 + (127-15)<<23))
		for i, weight := range block {
			level := int(encoded[2+i%16]>>(i/16*4)&15) - 8
			squaredError += math.Pow(float64(scale*float32(level)-weight), 2)
			squaredWeights += float64(weight * weight)
		}
	}
	if relativeError := math.Sqrt(squaredError / squaredWeights); relativeError > 0.09 {
		t.Errorf("the relative error is %.3f, expected at most 0.09", relativeError)
	}
}

func TestEncodeFloat16(t *testing.T) {
	for f, expected := range map[float32]uint16{0: 0, 0x1p-24: 1, -0x1p-24: 0x8001, 0x1p-14: 0x0400, 1.0 / 3: 0x3555, 1: 0x3c00, -1.9999: 0xc000} {
		if got := encodeFloat16(f); got != expected {
			t.Errorf("%g: got %#x, expected %#x", f, got, expected)
		}
	}
}

func FuzzConvert(f *testing.F) {
	f.Add(newSafetensors("BF16", 4))
	f.Add(newSafetensors("BF16", 4)[:200])
	f.Fuzz(func(t *testing.T, weights []byte) {
		source := newRepository()
		source[weightsFile].Data = weights
		var output bytes.Buffer
		if err := convertRepository(&output, source); (err != nil) != (output.Len() == 0) {
			t.Errorf("wrote %d bytes, with error %v", output.Len(), err)
		}
	})
}

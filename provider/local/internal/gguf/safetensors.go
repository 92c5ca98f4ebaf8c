package gguf

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"slices"
)

const (
	sourceWeightSize = 2           // bytes of a bfloat16
	maxHeaderSize    = 100_000_000 // the limit of the safetensors library
	maxColumnCount   = 1 << 20
)

// A tensor is a matrix of bfloat16 weights in a file, or a vector if it has one row.
type tensor struct {
	name                  string
	rowCount, columnCount int64
	data                  *io.SectionReader

	outputType     tensorType
	rotaryHeadSize int64 // rows of each attention head, if the rows must be interleaved
}

// readRow reads the output's row at index into row, using buffer for its bytes.
func (t *tensor) readRow(index int64, row []float32, buffer []byte) error {
	if t.rotaryHeadSize > 0 {
		// For rotary embeddings, Transformers pairs row i of a head with row
		// i+rotaryHeadSize/2, and llama.cpp pairs adjacent rows.
		i := index % t.rotaryHeadSize
		index += i/2 + i%2*(t.rotaryHeadSize/2) - i
	}
	if _, err := t.data.ReadAt(buffer, index*int64(len(buffer))); err != nil {
		return fmt.Errorf("read row %d of tensor %s: %w", index, t.name, err)
	}
	for i := range row {
		row[i] = math.Float32frombits(uint32(littleEndian.Uint16(buffer[sourceWeightSize*i:])) << 16)
	}
	return nil
}

// readTensors reads the header of a safetensors file: its length, then JSON. The data follows it.
func readTensors(file fs.File) ([]tensor, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	reader, ok := file.(io.ReaderAt)
	if !ok {
		return nil, errors.New("the file does not support random access")
	}
	var prefix [8]byte
	if _, err := io.ReadFull(file, prefix[:]); err != nil {
		return nil, fmt.Errorf("read the header length: %w", err)
	}
	headerSize := littleEndian.Uint64(prefix[:])
	if headerSize > min(maxHeaderSize, uint64(info.Size())-uint64(len(prefix))) {
		return nil, fmt.Errorf("the header length is %d in a file of %d bytes; the file is truncated or is not safetensors", headerSize, info.Size())
	}
	var header map[string]struct {
		DType   string
		Shape   []uint32
		Offsets [2]uint64 `json:"data_offsets"`
	}
	if err := json.NewDecoder(io.LimitReader(file, int64(headerSize))).Decode(&header); err != nil {
		return nil, fmt.Errorf("read the header: %w", err)
	}
	delete(header, "__metadata__")

	dataOffset := int64(len(prefix)) + int64(headerSize)
	var tensors []tensor
	for _, name := range slices.Sorted(maps.Keys(header)) {
		entry := header[name]
		shape := entry.Shape
		if len(shape) == 1 {
			shape = []uint32{1, shape[0]}
		}
		if entry.DType != "BF16" || len(shape) != 2 || shape[1]%blockSize != 0 || shape[1] > maxColumnCount {
			return nil, fmt.Errorf("tensor %s is %s of shape %v, expected BF16 in rows of a multiple of %d, up to %d", name, entry.DType, entry.Shape, blockSize, maxColumnCount)
		}
		start, end := entry.Offsets[0], entry.Offsets[1]
		if start >= end || end > uint64(info.Size()-dataOffset) || end-start != sourceWeightSize*uint64(shape[0])*uint64(shape[1]) {
			return nil, fmt.Errorf("tensor %s has data_offsets %v, which do not match its shape %v or the file's size", name, entry.Offsets, entry.Shape)
		}
		tensors = append(tensors, tensor{
			name: name, rowCount: int64(shape[0]), columnCount: int64(shape[1]),
			data: io.NewSectionReader(reader, dataOffset+int64(start), int64(end-start)),
		})
	}
	return tensors, nil
}

package gguf

import (
	"bufio"
	"context"
	"encoding/binary"
	"io"
)

// The constants of the format, from docs/gguf.md in github.com/ggml-org/ggml.
const (
	formatVersion = 3
	alignment     = 32

	valueUint32, valueInt32, valueFloat32, valueBool, valueString, valueArray = 4, 5, 6, 7, 8, 9
)

var littleEndian = binary.LittleEndian

// A keyValue is one entry of a file's metadata.
type keyValue struct {
	key   string
	value any
}

func writeFile(ctx context.Context, w io.Writer, metadata []keyValue, tensors []tensor) error {
	buffered := bufio.NewWriterSize(w, 1<<20)
	if _, err := buffered.Write(encodeHeader(metadata, tensors)); err != nil {
		return err
	}
	for i := range tensors {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if err := writeTensor(buffered, &tensors[i]); err != nil {
			return err
		}
	}
	return buffered.Flush()
}

func encodeHeader(metadata []keyValue, tensors []tensor) []byte {
	header := littleEndian.AppendUint32([]byte("GGUF"), formatVersion)
	header = littleEndian.AppendUint64(header, uint64(len(tensors)))
	header = littleEndian.AppendUint64(header, uint64(len(metadata)))
	for _, entry := range metadata {
		header = appendValue(appendString(header, entry.key), entry.value)
	}
	var offset int64
	for _, t := range tensors {
		dimensions := []int64{t.columnCount, t.rowCount}
		if t.rowCount == 1 {
			dimensions = dimensions[:1]
		}
		header = littleEndian.AppendUint32(appendString(header, t.name), uint32(len(dimensions)))
		for _, dimension := range dimensions {
			header = littleEndian.AppendUint64(header, uint64(dimension))
		}
		header = littleEndian.AppendUint64(littleEndian.AppendUint32(header, t.outputType.id), uint64(offset))
		size := t.outputType.getSize(t.rowCount * t.columnCount)
		offset += size + int64(len(getPadding(size)))
	}
	return append(header, getPadding(int64(len(header)))...)
}

// writeTensor quantizes and writes one row at a time.
func writeTensor(w io.Writer, t *tensor) error {
	row, buffer := make([]float32, t.columnCount), make([]byte, sourceWeightSize*t.columnCount)
	var output []byte
	for index := range t.rowCount {
		if err := t.readRow(index, row, buffer); err != nil {
			return err
		}
		output = output[:0]
		for start := 0; start < len(row); start += blockSize {
			output = t.outputType.appendBlock(output, (*[blockSize]float32)(row[start:]))
		}
		if _, err := w.Write(output); err != nil {
			return err
		}
	}
	_, err := w.Write(getPadding(t.rowCount * int64(len(output))))
	return err
}

// getPadding returns the zero bytes that align what follows size bytes.
func getPadding(size int64) []byte { return make([]byte, -size&(alignment-1)) }

func appendString(b []byte, s string) []byte {
	return append(littleEndian.AppendUint64(b, uint64(len(s))), s...)
}

func appendValue(b []byte, value any) []byte {
	appendArrayHeader := func(elementType uint32, length int) []byte {
		return littleEndian.AppendUint64(littleEndian.AppendUint32(littleEndian.AppendUint32(b, valueArray), elementType), uint64(length))
	}
	switch v := value.(type) {
	case string:
		return appendString(littleEndian.AppendUint32(b, valueString), v)
	case []string:
		b = appendArrayHeader(valueString, len(v))
		for _, s := range v {
			b = appendString(b, s)
		}
		return b
	case []int32:
		b = appendArrayHeader(valueInt32, len(v))
	case uint32:
		b = littleEndian.AppendUint32(b, valueUint32)
	case float32:
		b = littleEndian.AppendUint32(b, valueFloat32)
	case bool:
		b = littleEndian.AppendUint32(b, valueBool)
	}
	b, _ = binary.Append(b, littleEndian, value) // fails only for types without a fixed size
	return b
}

package gguf

import (
	"math"
	"math/bits"
)

const (
	blockSize           = 32 // weights that share one scale
	quantizationVersion = 2
)

// A tensorType is an encoding of weights. The numbers are those of ggml.h and llama.h.
type tensorType struct {
	name         string
	id, fileType uint32
	blockBytes   int64
	appendBlock  func(output []byte, block *[blockSize]float32) []byte
}

var (
	typeF32 = tensorType{"F32", 0, 0, 4 * blockSize, appendF32}
	typeQ4  = tensorType{"Q4_0", 2, 2, 2 + blockSize/2, appendQ4}
	typeQ8  = tensorType{"Q8_0", 8, 7, 2 + blockSize, appendQ8}
)

// getSize returns the bytes that weightCount weights take.
func (t tensorType) getSize(weightCount int64) int64 { return weightCount / blockSize * t.blockBytes }

func appendF32(output []byte, block *[blockSize]float32) []byte {
	for _, weight := range block {
		output = littleEndian.AppendUint32(output, math.Float32bits(weight))
	}
	return output
}

// appendQ8 appends a scale, then a signed byte for each weight.
func appendQ8(output []byte, block *[blockSize]float32) []byte {
	scale := float32(math.Abs(float64(findExtreme(block)))) / 127
	inverse := invertScale(scale)
	output = littleEndian.AppendUint16(output, encodeFloat16(scale))
	for _, weight := range block {
		output = append(output, byte(int32(weight*inverse+128.5)-128))
	}
	return output
}

// appendQ4 appends a scale, then a level from -8 to 7 for each weight, plus 8.
// Byte i holds weight i in its low half, and weight i+16 in its high half.
func appendQ4(output []byte, block *[blockSize]float32) []byte {
	inverse := invertScale(findExtreme(block) / -8)
	var levels [blockSize]byte
	var product, squares float32
	for i, weight := range block {
		level := min(15, int32(weight*inverse+8.5))
		levels[i] = byte(level)
		product += weight * float32(level-8)
		squares += float32((level - 8) * (level - 8))
	}
	// The least-squares scale for these levels has a smaller error than the scale that chose them.
	output = littleEndian.AppendUint16(output, encodeFloat16(product/max(squares, 1)))
	for i := range blockSize / 2 {
		output = append(output, levels[i]|levels[i+blockSize/2]<<4)
	}
	return output
}

// findExtreme returns the weight with the largest magnitude.
func findExtreme(block *[blockSize]float32) float32 {
	// With the sign rotated to the lowest bit, unsigned order is the order of magnitudes.
	var largest uint32
	for _, weight := range block {
		largest = max(largest, bits.RotateLeft32(math.Float32bits(weight), 1))
	}
	return math.Float32frombits(bits.RotateLeft32(largest, -1))
}

// invertScale returns 1/scale, or 0 for a scale that is zero in half precision.
func invertScale(scale float32) float32 {
	if math.Abs(float64(scale)) < 0x1p-25 {
		return 0
	}
	return 1 / scale
}

// encodeFloat16 rounds a number of magnitude below 65504 to IEEE 754 half precision.
func encodeFloat16(f float32) uint16 {
	const signBit, rebias, half = 1 << 31, (127 - 15) << 23, 1 << 12
	sign, magnitude := uint16(math.Float32bits(f)&signBit>>16), math.Float32bits(f)&^signBit
	if absolute := math.Float32frombits(magnitude); absolute < 0x1p-14 { // subnormal
		return sign | uint16(absolute*0x1p24+0.5)
	}
	return sign | uint16((magnitude-rebias+half)>>13)
}

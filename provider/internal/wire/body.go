package wire

import (
	"bytes"
	"encoding/json/v2"
	"io"
	"net/http"
	"strings"
)

// encodeOptions make encoding deterministic, which keeps vendors' prompt caches valid. They accept
// everything that decodeOptions do, since parts of a reply are sent back unchanged.
var encodeOptions = json.JoinOptions(json.Deterministic(true), decodeOptions)

// EncodeJSON returns the JSON encoding of v.
func EncodeJSON(v any) (string, error) {
	text, err := json.Marshal(v, encodeOptions)
	return string(text), err
}

// EncodeItems returns the JSON encodings of values, each preceded by a comma, for [Body.AppendItems].
func EncodeItems[T any](values ...T) (string, error) {
	if len(values) == 0 {
		return "", nil
	}
	text, err := json.Marshal(&values, encodeOptions)
	if err != nil {
		return "", err
	}
	text[0] = ','
	return string(text[:len(text)-1]), nil
}

// A Body is a request's JSON as a list of encoded strings. A large body is
// written to the connection without being concatenated.
type Body struct {
	parts            []string
	size             int
	isContainerEmpty bool // the innermost open array or object has no items yet
}

// Append appends JSON text.
func (b *Body) Append(text string) {
	b.parts = append(b.parts, text)
	b.size += len(text)
	b.isContainerEmpty = false
}

// OpenArray appends JSON text that ends with the opening bracket of an array.
func (b *Body) OpenArray(text string) {
	if b.isContainerEmpty {
		text = strings.TrimPrefix(text, ",")
	}
	b.Append(text)
	b.isContainerEmpty = true
}

// AppendItems appends comma-prefixed items to the open array or object.
func (b *Body) AppendItems(items string) {
	if items == "" {
		return
	}
	if b.isContainerEmpty {
		items = items[1:]
	}
	b.Append(items)
}

// AppendArray appends a member whose value is the array of fragments. start opens it, as in `,"name":[`.
func (b *Body) AppendArray(start string, fragments []*Fragment) {
	b.OpenArray(start)
	for _, f := range fragments {
		b.AppendItems(f.JSON)
	}
	b.Append("]")
}

func (b *Body) toBytes() []byte {
	text := make([]byte, 0, b.size)
	for _, p := range b.parts {
		text = append(text, p...)
	}
	return text
}

// concatThreshold is the size below which a body is concatenated: net/http sends a
// bytes.Reader in the same packet as the header, and any other reader in a separate one.
const concatThreshold = 8 << 10

// attachTo makes b the body of req.
func (b *Body) attachTo(req *http.Request) {
	parts := b.parts
	req.GetBody = func() (io.ReadCloser, error) { return &partsReader{rest: parts}, nil }
	if b.size < concatThreshold {
		text := b.toBytes()
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(text)), nil }
	}
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(b.size)
}

type partsReader struct {
	part string
	rest []string
}

func (r *partsReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if r.part == "" {
			if len(r.rest) == 0 {
				return n, io.EOF
			}
			r.part, r.rest = r.rest[0], r.rest[1:]
		}
		copied := copy(p[n:], r.part)
		r.part = r.part[copied:]
		n += copied
	}
	return n, nil
}

func (*partsReader) Close() error { return nil }

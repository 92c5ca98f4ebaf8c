package wire

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func readEvents(t *testing.T, src io.Reader) (all []string) {
	r := newReader(src)
	defer r.returnToPool()
	for {
		e, err := r.readEvent()
		if errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, map[bool]string{true: "failed "}[e.isError]+map[bool]string{true: "open "}[e.isUnterminated]+string(e.data))
	}
}

var streamCases = map[string][]string{
	"data: a\n\ndata:b\n\n":                       {"a", "b"},
	"data: a\r\n\r\ndata: b\r\rdata: c\n\r\n":     {"a", "b", "c"},
	": hello\nid: 1\nretry: 2\ndata: a\n\n":       {"a"},
	"data: [1,\ndata:2]\n\n":                      {"[1,\n2]"},
	"event: error\n\ndata:\n\ndata: a\n\n":        {"a"},
	"event: error\ndata: a\n\nerror: b\n\n":       {"failed a", "failed b"},
	"data: a\n\n{\n  \"error\": 1\n}\n":           {"a", "open {\n  \"error\": 1\n}"},
	"data: a":                                     {"open a"},
	"data: " + strings.Repeat("a", 5000) + "\n\n": {strings.Repeat("a", 5000)},
}

func TestReadEvent(t *testing.T) {
	for body, expected := range streamCases {
		if got := readEvents(t, strings.NewReader(body)); !slices.Equal(got, expected) {
			t.Errorf("%q: got %q, expected %q", body, got, expected)
		}
	}
}

// FuzzReadEvent checks that neither the sizes of reads nor the line terminator affects the events.
func FuzzReadEvent(f *testing.F) {
	for body := range streamCases {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		expected := readEvents(t, strings.NewReader(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(body)))
		for _, wrap := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
			if got := readEvents(t, wrap(strings.NewReader(body))); !slices.Equal(got, expected) {
				t.Fatalf("got %q, expected %q", got, expected)
			}
		}
	})
}

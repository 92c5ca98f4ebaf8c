// Package wiretest provides the fuzz target and the benchmark that the tests of every wire share.
package wiretest

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider/internal/wire"
)

// maxSeedBytes excludes the recordings that would slow a fuzzer down.
const maxSeedBytes = 5 << 10

// Fuzz feeds response bodies to a codec. Every body must yield a reply that can be sent back,
// or a ModelError, with the same outcome when read one byte at a time. checkBody
// makes further checks of each body.
func Fuzz(f *testing.F, name string, codec func(*wire.Config) wire.Codec, checkBody func(*testing.T, []byte), seeds ...string) {
	seeds = slices.DeleteFunc(append(seeds, loadSeeds(f, name)...), func(seed string) bool { return len(seed) > maxSeedBytes })
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	if flag.Lookup("test.fuzz").Value.String() == "" { // a fuzzer would spend its time gathering their coverage
		for _, mutant := range generateMutants(seeds, 3000) {
			f.Add([]byte(mutant))
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		checkBody(t, body)
		reply, outcome := generateReply(t, codec, bytes.NewReader(body), wield.User("Hello."))
		if _, bytewise := generateReply(t, codec, iotest.OneByteReader(bytes.NewReader(body)), wield.User("Hello.")); bytewise != outcome {
			t.Fatalf("read at once: %s\nread bytewise: %s", outcome, bytewise)
		}
		if reply == nil {
			return
		}
		history, ids := []wield.Message{wield.User("Hello."), reply.Message}, map[string]bool{"": true}
		for _, c := range reply.ToolCalls() {
			if ids[c.ID] || c.Name == "" || len(c.Args) == 0 {
				t.Fatalf("the call %+v has an empty or duplicate id, no name or no arguments, in %s", c, outcome)
			}
			ids[c.ID] = true
			history = append(history, wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: c.ID, Name: c.Name}))
		}
		generateReply(t, codec, bytes.NewReader(nil), history...)
	})
}

// loadSeeds returns the reply cases of the named wire, and its recordings if they are available.
func loadSeeds(f *testing.F, name string) (seeds []string) {
	files, _ := filepath.Glob(filepath.Join(testenv.GetRootDir(), "..", "shared", "vendors", "recorded", name, "*.[0-9].[js]s*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		seeds = append(seeds, string(text))
	}
	cases, err := os.ReadFile(filepath.Join(testenv.GetRootDir(), "provider", "testdata", "replies.jsonl"))
	testutil.RequireNoError(f, err)
	for line := range bytes.Lines(cases) {
		var c struct{ Wire, Body string }
		if json.Unmarshal(line, &c) == nil && c.Wire == name {
			seeds = append(seeds, c.Body)
		}
	}
	return seeds
}

// splitEvents returns the payload of each data line in body.
func splitEvents(body []byte) (all [][]byte) {
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			all = append(all, bytes.TrimSpace(data))
		}
	}
	return all
}

// CheckTemplateMatching checks that template matching decodes each event in body as plain decoding does.
func CheckTemplateMatching[T any, P wire.TemplateEvent[T]](t *testing.T, body []byte) {
	var decoder wire.EventDecoder[T, P]
	for _, data := range splitEvents(body) {
		var expected T
		got, err := decoder.Decode(data)
		if expectedErr := wire.DecodeJSON(data, &expected); (err == nil) != (expectedErr == nil) {
			t.Fatalf("%s: got %v, expected %v", data, err, expectedErr)
		}
		// The JSON of an event omits the offsets of its RawValues, which template matching does not update.
		if err == nil && testutil.Must(wire.EncodeJSON(got)) != testutil.Must(wire.EncodeJSON(&expected)) {
			t.Fatalf("%s: got %+v, expected %+v", data, *got, expected)
		}
	}
}

type stubTransport struct {
	t    *testing.T
	body io.Reader
	used bool
}

func (s *stubTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if sent, _ := io.ReadAll(req.Body); !json.Valid(sent) {
		s.t.Errorf("the request is not valid JSON: %s", sent)
	}
	s.used = true
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(s.body)}, nil
}

// generateReply returns the reply, if there is one, and a trace of all yielded events.
func generateReply(t *testing.T, codec func(*wire.Config) wire.Codec, body io.Reader, history ...wield.Message) (reply *wield.Reply, outcome string) {
	server := &stubTransport{t: t, body: body}
	cfg := &wire.Config{Vendor: "v", Model: "m", Client: &http.Client{Transport: server}, Endpoint: func() wire.Endpoint {
		return wire.Endpoint{URL: &url.URL{Scheme: "http", Host: "vendor.test"}, Header: http.Header{}}
	}}
	var trace []byte
	for event, err := range wire.NewModel(cfg, codec(cfg)).Generate(t.Context(), &wield.Request{Messages: history, Stream: true}) {
		if e, ok := errors.AsType[*wield.ModelError](err); ok && server.used {
			return nil, string(trace) + string(e.Kind)
		} else if err != nil {
			t.Fatalf("%v, for %v", err, history)
		}
		reply, _ = event.(*wield.Reply)
		text, _ := json.Marshal(event) // fails for a call with invalid arguments, which the reply also contains
		trace = append(trace, text...)
	}
	if reply == nil {
		t.Fatalf("the stream ended with neither a reply nor an error: %s", trace)
	}
	return reply, string(trace)
}

// CheckRecordedStreams compares template matching with plain decoding on every recorded stream of the named wire.
func CheckRecordedStreams[T any, P wire.TemplateEvent[T]](t *testing.T, name string) {
	for _, body := range loadStreams(t, name) {
		CheckTemplateMatching[T, P](t, body)
	}
}

func loadStreams(t testing.TB, name string) (bodies [][]byte) {
	files, _ := filepath.Glob(filepath.Join(testenv.GetSharedPath(t, "vendors/recorded/"+name), "*.sse"))
	for _, file := range files {
		bodies = append(bodies, testutil.Must(os.ReadFile(file)))
	}
	if bodies == nil {
		t.Fatalf("found no recorded streams for %s", name)
	}
	return bodies
}

// Benchmark times the decoding of every event of a wire's recorded streams, with and without template matching.
func Benchmark[T any, P wire.TemplateEvent[T]](b *testing.B, name string) {
	var all [][][]byte
	for _, body := range loadStreams(b, name) {
		all = append(all, splitEvents(body))
	}
	run := func(name string, read func(stream [][]byte)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, stream := range all {
					read(stream)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(slices.Concat(all...))), "ns/event")
		})
	}
	run("plain", func(stream [][]byte) {
		value := new(T)
		for _, data := range stream {
			*value = *new(T)
			_ = wire.DecodeJSON(data, value) // [DONE] is not JSON
		}
	})
	run("fast", func(stream [][]byte) {
		var e wire.EventDecoder[T, P]
		for _, data := range stream {
			_, _ = e.Decode(data)
		}
	})
}

var scalarPattern = regexp.MustCompile(`"(\\.|[^"\\])*"|\d+|null|\{\}|\[\]`)

var edgeCaseValues = []string{
	"null", `""`, "0", "01", "-1", "1.5", "1e999", "true", "{}", "[]", "[null]", `[{}]`, `{"a":1,"a":2}`, `" "`, `"{"`, `"}"`, `"{}"`,
	`"\ud83c"`, `"\\ud83c"`, `"\udf75"`, `"\u12"`, `"\x"`, "\"\xff\"", "\"\t\"", `"a","b":"c"`, `"`,
}

// generateMutants returns n deterministic mutations of seeds. Unlike a fuzzer's, most remain valid JSON:
// events are repeated, dropped or copied from another seed, and keys and values are replaced.
func generateMutants(seeds []string, n int) []string {
	r := rand.New(rand.NewPCG(1, 2))
	splitRandomSeed := func() []string { return strings.SplitAfter(seeds[r.IntN(len(seeds))], "\n\n") }
	all := make([]string, n)
	for k := range all {
		lines := splitRandomSeed()
		for range 1 + r.IntN(3) {
			i, others := r.IntN(len(lines)), splitRandomSeed()
			other := others[r.IntN(len(others))]
			switch r.IntN(6) {
			case 0:
				lines[i] = ""
			case 1:
				lines = slices.Insert(lines, i, other)
			case 2:
				lines = slices.Insert(lines, i, lines[i])
				i++
				fallthrough
			default:
				values := append(scalarPattern.FindAllString(other, 20), edgeCaseValues...)
				if spans := scalarPattern.FindAllStringIndex(lines[i], -1); spans != nil {
					span := spans[r.IntN(len(spans))]
					lines[i] = lines[i][:span[0]] + values[r.IntN(len(values))] + lines[i][span[1]:]
				}
			}
		}
		all[k] = strings.Join(lines, "")
	}
	return all
}

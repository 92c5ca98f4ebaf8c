package wieldtest_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func newWeatherScript() wield.Model {
	turns := []wieldtest.Turn{wieldtest.Parts(wield.Reasoning{Text: "Look it up."}).Call("get_weather", `{"city":"Oslo"}`), wieldtest.Say("Yes, it is.")}
	return wieldtest.Script(append(turns, turns...)...)
}

// runAndStream runs the agent on question without and with streaming, and returns the messages and the text deltas.
func runAndStream(t *testing.T, spec, question string, opts ...provider.Option) (string, error) {
	agent := wield.Agent{Model: testutil.Must(provider.Open(spec, opts...)), Tools: []*wield.Tool{weather}}
	result, err := agent.Run(t.Context(), wield.User(question))
	if err != nil {
		return "", err
	}
	output := fmt.Sprint(result.Messages)
	for event, streamErr := range agent.Stream(t.Context(), wield.User(question)) {
		if delta, ok := event.(wield.TextDelta); ok {
			output += "|" + delta.Text
		}
		err = streamErr
	}
	return output, err
}

func TestRecordThenReplay(t *testing.T) {
	for _, wire := range append([]fakevendor.Wire{{Spec: "gemini:gemini-2.5-flash"}}, fakevendor.Wires...) {
		path := filepath.Join(t.TempDir(), "new", "traffic.json")
		server := fakevendor.Start(t, newWeatherScript())
		t.Setenv("TEST_KEY", fakevendor.Key)
		var outputs []string
		for _, record := range []string{"1", ""} {
			t.Setenv(wieldtest.RecordVariable, record)
			t.Run(wire.Spec+"/record="+record, func(t *testing.T) {
				recording := wieldtest.Open(t, path)
				got, err := runAndStream(t, wire.Spec, "Is it raining?",
					provider.HTTPClient(recording.Client()), provider.APIKey(recording.Key("TEST_KEY")), provider.BaseURL(server.URL+wire.Path))
				outputs = append(outputs, got)
				if err != nil || got != outputs[0] || !strings.HasSuffix(got, "|Yes, |it |is.") {
					t.Errorf("got %q, %v", outputs, err)
				}
			})
		}
		if n := len(server.Requests()); n != 4 {
			t.Errorf("%s: the server got %d requests, expected the 4 that were recorded", wire.Spec, n)
		}
		if data := testutil.Must(os.ReadFile(path)); bytes.Contains(data, []byte(fakevendor.Key)) {
			t.Errorf("the key is in %s", data)
		}
	}
}

// With WIELD_RECORD=1, this test records the sample again from the fake vendor.
func TestVersion1SampleReplays(t *testing.T) {
	fakevendor.Start(t, newWeatherScript()).Setenv(t)
	recording := wieldtest.Open(t, "testdata/weather.json")
	model, err := provider.Open("anthropic:claude-haiku-5-5",
		provider.HTTPClient(recording.Client()),
		provider.APIKey(recording.Key("ANTHROPIC_API_KEY")))
	testutil.RequireNoError(t, err)
	agent := wield.Agent{Model: model, Tools: []*wield.Tool{weather}}
	result, err := agent.Run(t.Context(), wield.User("Is it raining in Oslo?"))
	if err != nil || len(result.Messages) != 4 {
		t.Fatal(result.Messages, err)
	}
}

func TestMismatchErrorNamesJSONPath(t *testing.T) {
	recording := testutil.Must(wieldtest.Replay("testdata/weather.json"))
	_, err := runAndStream(t, "anthropic:claude-haiku-5-5", "Is it snowing in Oslo?", provider.HTTPClient(recording.Client()))
	const expected = `request 1 is not in testdata/weather.json: the closest is exchange 1, but body.messages[0].content[0].text is "Is it snowing in Oslo?" where the recording has "Is it raining in Oslo?"`
	for _, err := range []error{err, recording.Close()} {
		if got := fmt.Sprint(err); !strings.Contains(got, expected) || strings.Contains(got, "request 2") {
			t.Errorf("got %s", got)
		}
	}
	if err := testutil.Must(wieldtest.Replay("testdata/weather.json")).Close(); !strings.Contains(fmt.Sprint(err), "only 0 of the 2 requests") {
		t.Errorf("an unused recording returned: %v", err)
	}
}

// sendRequest sends one request through the recording, and returns the response body.
func sendRequest(r *wieldtest.Recording, address string, header http.Header, body string) (string, error) {
	req := testutil.Must(http.NewRequest(http.MethodPost, address, strings.NewReader(body)))
	req.Header = header
	resp, err := r.Client().Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	return string(data), err
}

func recordExchange(t *testing.T, handler http.HandlerFunc, query string, header http.Header, body string) (path string) {
	server := httptest.NewServer(handler)
	defer server.Close()
	path = filepath.Join(t.TempDir(), "traffic.json")
	recording := wieldtest.Record(path, nil)
	if _, err := sendRequest(recording, server.URL+query, header, body); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Fatal(err)
	}
	testutil.RequireNoError(t, recording.Close())
	return path
}

func TestKeysAreRedacted(t *testing.T) {
	const key = "QQ/zebra+lion=="
	replies := map[string]http.HandlerFunc{
		"echoed": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Set-Cookie", "session=zebra")
			w.Header().Set("X-Request-Id", key)
			fmt.Fprint(w, key, url.QueryEscape(key), `QQ\/zebra+lion==`, `QQ/zebra+lion\u003d\u003d`)
		},
		"masked": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"error":{"message":"Incorrect API key provided: zebra*****lion."}}`, http.StatusUnauthorized)
		},
		"split across events": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "data: {\"delta\":{\"content\":\"It is QQ/zebra\"}}\n\ndata: {\"delta\":{\"content\":\"+lion==.\"}}\n\n")
		},
		"compressed": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			fmt.Fprint(z, key)
			z.Close()
		},
	}
	for name, reply := range replies {
		for _, location := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", "query"} {
			query, header := "/", http.Header{"Accept-Encoding": {"gzip"}}
			switch location {
			case "query":
				query = "/?alt=sse&key=" + url.QueryEscape(key)
			case "Authorization":
				header.Set(location, "Bearer "+key)
			default:
				header.Set(location, key)
			}
			data := string(testutil.Must(os.ReadFile(recordExchange(t, reply, query, header, `{"text":"my key is `+key+`"}`))))
			if strings.Contains(data, "zebra") || strings.Contains(data, "lion") || strings.Contains(data, "base64") || !strings.Contains(data, "my key is REDACTED") {
				t.Errorf("%s, in %s: %s", name, location, data)
			}
		}
	}
}

func TestShortKeyIsRedactedOnlyInErrors(t *testing.T) {
	for status, expected := range map[int]string{200: "Run ollama.", 401: "Run REDACTED."} {
		reply := func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Run ollama.", status) }
		if data := testutil.Must(os.ReadFile(recordExchange(t, reply, "/", http.Header{"Authorization": {"Bearer ollama"}}, ""))); !bytes.Contains(data, []byte(expected)) {
			t.Errorf("expected %q in %s", expected, data)
		}
	}
}

func TestRedactedErrorBodyRemainsValidJSON(t *testing.T) {
	const longKey = "sk-0123456789abcdefghij"
	for _, test := range []struct{ key, body, expected string }{
		{longKey, `{"message":"Invalid key:\nsk-0123456789abc"}`, `{"message":"Invalid key:\nREDACTED"}`},
		{longKey, `{"message":"\tsk-01****ghij \u00a0456789abcdefghij"}`, "{\"message\":\"\\tREDACTED \u00a0REDACTED\"}"},
		{longKey, `{"message":"\u0073k-0123456789abcdefghij"}`, `{"message":"REDACTED"}`},
		{longKey, `{"` + longKey + `":["\"` + longKey + `\\"]}`, `{"REDACTED":["\"REDACTED\\"]}`},
		{longKey, "{\n  \"code\": 1.50, \"message\": \"\\u00e9\"\n}", "{\n  \"code\": 1.50, \"message\": \"\\u00e9\"\n}"},
		{"ollama", `{"message":"Invalid key:\nollama"}`, `{"message":"Invalid key:\nREDACTED"}`},
		{"1234567890", `{"key":1234567890}`, `{"key":"REDACTED"}`},
	} {
		header := http.Header{"Authorization": {"Bearer " + test.key}}
		path := recordExchange(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, test.body)
		}, "/", header, "")
		if got, err := sendRequest(testutil.Must(wieldtest.Replay(path)), "http://vendor.invalid/", header, ""); got != test.expected || err != nil {
			t.Errorf("%s: got %s, %v; expected %s", test.body, got, err, test.expected)
		}
	}
}

func TestReplayMatchesLessRedactedRecording(t *testing.T) {
	// The first release did not treat "passwd" as the name of a credential.
	const file = `{"wield_recording":1,"exchanges":[{"request":{"method":"POST","url":"/?passwd=hunter2hunter2","json":["hunter2hunter2"]},"response":{"status":200,"json":1}}]}`
	recording := testutil.Must(wieldtest.ReplayFS(fstest.MapFS{"r": {Data: []byte(file)}}, "r"))
	if got, err := sendRequest(recording, "http://vendor.invalid/?passwd=hunter2hunter2", http.Header{}, `["hunter2hunter2"]`); got != "1" {
		t.Errorf("got %q, %v; expected the recorded response", got, err)
	}
}

func TestBodiesRoundTripExactly(t *testing.T) {
	for _, body := range []string{"", "null", `{"b":1.50,"a":"\u00e9<","n":9007199254740993}`, "{\n  \"a\": 1\n}\n", "data: 杭州\r\n\r\n\n\ndata: x", "\xff\x00", `{"a":1,"a":2}`} {
		for _, isTruncated := range []bool{false, true} {
			path := recordExchange(t, func(w http.ResponseWriter, _ *http.Request) {
				if isTruncated {
					w.Header().Set("Content-Length", "999")
				}
				fmt.Fprint(w, body)
			}, "/", http.Header{}, body)
			got, err := sendRequest(testutil.Must(wieldtest.Replay(path)), "http://vendor.invalid/", http.Header{}, body)
			if got != body || (err != nil) != isTruncated {
				t.Errorf("got %q, %v; expected %q, isTruncated=%v", got, err, body, isTruncated)
			}
		}
	}
}

func TestReplayAcceptsEncodingVariants(t *testing.T) {
	original := testutil.Must(os.ReadFile("testdata/weather.json"))
	for name, data := range map[string][]byte{
		"CRLF":   bytes.ReplaceAll(original, []byte("\n"), []byte("\r\n")),
		"BOM":    append([]byte("\ufeff"), original...),
		"UTF-16": testutil.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(original)),
		"tabs":   append([]byte("\n\n"), bytes.ReplaceAll(original, []byte("  "), []byte("\t"))...),
	} {
		recording := testutil.Must(wieldtest.ReplayFS(fstest.MapFS{"r": {Data: data}}, "r"))
		agent := wield.Agent{Model: testutil.Must(provider.Open("anthropic:claude-haiku-5-5", provider.HTTPClient(recording.Client()))), Tools: []*wield.Tool{weather}}
		if result, err := agent.Run(t.Context(), wield.User("Is it raining in Oslo?")); err != nil || result.Text() != "Yes, it is." {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestReplayRejectsInvalidFiles(t *testing.T) {
	for data, expected := range map[string]string{
		``:                                       "line 1",
		`{}`:                                     "is not a recording",
		`{"wield_recording":2,"other":[]}`:       "upgrade wield",
		"{\"wield_recording\":1,\n\n<<<<<<<":     "line 3",
		"{\"wield_recording\":1,\n\"other\":[]}": "line 2",
		`{"wield_recording":1,"exchanges":[{}]}`: "exchange 1 needs",
	} {
		if _, err := wieldtest.ReplayFS(fstest.MapFS{"r": {Data: []byte(data)}}, "r"); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%q: got %v, expected %q", data, err, expected)
		}
	}
}

func TestEmptyRecordingWritesNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "traffic.json")
	if err := wieldtest.Record(path, nil).Close(); err == nil {
		t.Error("no error")
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a file was written")
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(testutil.Must(os.ReadFile("testdata/weather.json")), `{"model":"m"}`)
	f.Add([]byte(`{"wield_recording":1,"exchanges":[{"request":{"method":"POST","url":"/","json":[1]},"response":{"status":200,"text":["a\n"],"broken":true}}]}`), `[1]`)
	f.Fuzz(func(t *testing.T, data []byte, body string) {
		recording, err := wieldtest.ReplayFS(fstest.MapFS{"r": {Data: data}}, "r")
		if err != nil {
			return
		}
		if _, err := recording.RoundTrip(httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))); err != nil {
			t.Fatal(err)
		}
	})
}

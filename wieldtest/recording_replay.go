package wieldtest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing/iotest"
)

// replayRequest returns the recorded response to req.
func (r *Recording) replayRequest(req *http.Request, requestBody []byte) (*http.Response, error) {
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.redactor.addCredentials(req)
	r.requestCount++
	got := r.redactor.toComparable(req.Method, req.URL, requestBody)
	reason := fmt.Sprintf("all %d of its exchanges have been used", len(r.exchanges))
	minDiffCount := -1
	for i, x := range r.exchanges {
		if r.isReplayed[i] {
			continue
		}
		recordedURL, _ := url.Parse(x.Request.URL) // decodeFile has validated it
		diffs := appendDiffs("", got, r.redactor.toComparable(x.Request.Method, recordedURL, x.Request.toBytes()), nil)
		if len(diffs) == 0 {
			r.isReplayed[i] = true
			return x.Response.toHTTPResponse(req), nil
		}
		if minDiffCount < 0 || len(diffs) < minDiffCount {
			minDiffCount, reason = len(diffs), fmt.Sprintf("the closest is exchange %d, but %s", i+1, diffs[0])
		}
	}
	if isCapabilityQuery(req) {
		r.requestCount--
		return response{Status: http.StatusNotFound}.toHTTPResponse(req), nil
	}
	mismatch := fmt.Errorf("wieldtest: request %d is not in %s: %s; if the change is intended, record it again (in a test, with %s=1)", r.requestCount, r.path, reason, RecordVariable)
	r.mismatches = append(r.mismatches, mismatch)

	// Respond with status 400, since a client would treat a transport error as a lost connection and retry.
	errorBody, err := json.Marshal(map[string]any{"error": map[string]string{"message": mismatch.Error()}})
	return response{Status: http.StatusBadRequest, Header: map[string]string{"Content-Type": "application/json"}, body: newBody(errorBody)}.toHTTPResponse(req), err
}

// isCapabilityQuery reports whether req asks Ollama or llama-server about its model.
// A recording without that exchange is replayed as a server that lacks the endpoint.
func isCapabilityQuery(req *http.Request) bool {
	return strings.HasSuffix(req.URL.Path, "/api/show") || strings.HasSuffix(req.URL.Path, "/props")
}

func (r *Recording) checkReplayComplete() error {
	if len(r.mismatches) > 0 {
		return errors.Join(r.mismatches...)
	}
	if i := slices.Index(r.isReplayed, false); i >= 0 {
		return fmt.Errorf("wieldtest: only %d of the %d requests in %s were made; exchange %d was not", r.requestCount, len(r.isReplayed), r.path, i+1)
	}
	return nil
}

func (r response) toHTTPResponse(req *http.Request) *http.Response {
	var content io.Reader = bytes.NewReader(r.toBytes())
	if r.Broken {
		content = io.MultiReader(content, iotest.ErrReader(io.ErrUnexpectedEOF))
	}
	resp := &http.Response{
		Status: fmt.Sprint(r.Status, " ", http.StatusText(r.Status)), StatusCode: r.Status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: http.Header{}, Body: io.NopCloser(content), ContentLength: -1, Request: req,
	}
	for name, value := range r.Header {
		resp.Header.Set(name, value)
	}
	return resp
}

// toComparable returns the parts of a request that must match, as decoded JSON. Recorded
// requests are redacted and migrated here, since an earlier release may have written them.
func (r redactor) toComparable(method string, requestURL *url.URL, requestBody []byte) any {
	address := r.redactURL(requestURL)
	if u, err := url.Parse(address); err == nil {
		address = u.RequestURI()
	}
	data := []byte(resultWordingMigration.Replace(r.redactText(string(requestBody))))
	var content any
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.UseNumber()
	if !json.Valid(data) || dec.Decode(&content) != nil {
		content = string(data)
	}
	return map[string]any{"address": method + " " + address, "body": content}
}

// A missingValue represents a member or element that one of the compared values lacks.
type missingValue struct{}

// appendDiffs appends to diffs a description of each path at which the JSON values got and expected differ.
func appendDiffs(path string, got, expected any, diffs []string) []string {
	switch got := got.(type) {
	case map[string]any:
		expected, ok := expected.(map[string]any)
		if !ok {
			break
		}
		names := maps.Clone(got)
		maps.Copy(names, expected)
		for _, name := range slices.Sorted(maps.Keys(names)) {
			diffs = appendDiffs(strings.TrimPrefix(path+"."+name, "."), getMember(got, name), getMember(expected, name), diffs)
		}
		return diffs
	case []any:
		expected, ok := expected.([]any)
		if !ok {
			break
		}
		for i := range max(len(got), len(expected)) {
			diffs = appendDiffs(fmt.Sprintf("%s[%d]", path, i), getElement(got, i), getElement(expected, i), diffs)
		}
		return diffs
	default:
		if got == expected {
			return diffs
		}
	}
	a, b := excerptFirstDiff(formatValue(got), formatValue(expected))
	return append(diffs, fmt.Sprintf("%s is %s where the recording has %s", path, a, b))
}

func getMember(m map[string]any, name string) any {
	if v, ok := m[name]; ok {
		return v
	}
	return missingValue{}
}

func getElement(items []any, i int) any {
	if i < len(items) {
		return items[i]
	}
	return missingValue{}
}

func formatValue(v any) []rune {
	if v == (missingValue{}) {
		return []rune("nothing")
	}
	text, _ := json.Marshal(v) // a value that was decoded from JSON always encodes
	return []rune(string(text))
}

// excerptFirstDiff returns the substrings of a and b around their first difference.
func excerptFirstDiff(a, b []rune) (string, string) {
	const contextLength, maxLength = 30, 100
	commonLength := 0
	for commonLength < min(len(a), len(b)) && a[commonLength] == b[commonLength] {
		commonLength++
	}
	from := max(0, commonLength-contextLength)
	excerpt := func(text []rune) string {
		s := string(text[from:min(len(text), from+maxLength)])
		if from > 0 {
			s = "…" + s
		}
		if len(text) > from+maxLength {
			s += "…"
		}
		return s
	}
	return excerpt(a), excerpt(b)
}

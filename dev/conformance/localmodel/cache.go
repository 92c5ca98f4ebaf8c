package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
)

// A responseCache is a transport that stores each successful response in directory, keyed
// by the hash of the request's path and body. At temperature 0 a repeated request has
// the same response, and inference on a CPU takes seconds per request.
type responseCache struct{ directory string }

func (c responseCache) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body == nil {
		return http.DefaultTransport.RoundTrip(request)
	}
	body, err := io.ReadAll(request.Body)
	request.Body.Close()
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.directory, fmt.Sprintf("%x", sha256.Sum256(append([]byte(request.URL.Path), body...))))
	if cached, err := os.ReadFile(path); err == nil {
		return http.ReadResponse(bufio.NewReader(bytes.NewReader(cached)), request)
	}
	request = request.Clone(request.Context())
	request.Body = io.NopCloser(bytes.NewReader(body))
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil || response.StatusCode != http.StatusOK {
		return response, err
	}
	dump, err := httputil.DumpResponse(response, true)
	if err == nil {
		err = os.WriteFile(path, dump, 0o644)
	}
	if err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

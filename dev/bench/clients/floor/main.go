// Command floor is the lower bound for a client on net/http: it posts requests that
// were encoded beforehand, runs no tool, and discards the replies without decoding them.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/wield/wield/dev/bench/driver"
)

func main() { driver.Main(setUpClient) }

func setUpClient(_ context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	response, err := driver.HTTPClient().Get(job.BaseURL() + "/replay")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var replay driver.Replay
	if err := json.NewDecoder(response.Body).Decode(&replay); err != nil {
		return nil, fmt.Errorf("read the requests: %w", err)
	}
	url := job.BaseURL() + replay.Path

	// Each request is a prefix of the last one, with its closing brackets written in
	// place. Stored separately, the requests of a long run would take hundreds of megabytes.
	bodies := sync.Pool{New: func() any { return new(bytes.Clone(replay.Body)) }}
	return func(ctx context.Context) (string, error) {
		body := bodies.Get().(*[]byte)
		defer bodies.Put(body)
		var received int64
		for _, end := range replay.Ends {
			closing := (*body)[end-2 : end]
			copy(closing, "]}")
			n, err := postRequest(ctx, url, (*body)[:end])
			if err != nil {
				return "", err
			}
			copy(closing, replay.Body[end-2:])
			received += n
		}
		if received != replay.ReplyBytes {
			return "", fmt.Errorf("the replies have %d bytes, expected %d", received, replay.ReplyBytes)
		}
		return script.Answer, nil
	}, nil
}

// postRequest returns the size of the reply in bytes.
func postRequest(ctx context.Context, url string, body []byte) (int64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+driver.APIKey)
	response, err := driver.HTTPClient().Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(response.Body)
		return 0, fmt.Errorf("%s: %s", response.Status, reason)
	}
	return io.Copy(io.Discard, response.Body)
}

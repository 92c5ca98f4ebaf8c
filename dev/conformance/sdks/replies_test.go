package sdks

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
)

// A recording is a vendor's real reply.
type recording struct {
	File, Wire, Vendor, Model string
	Streamed                  bool
	Status                    int
	Headers                   map[string]string
	Expected                  struct{ Calls []json.RawMessage } `json:"want"`
	body                      []byte
}

// loadRecordings returns the replies with status 200 on wield's four wires, except Bedrock's.
func loadRecordings(t *testing.T) (all []recording) {
	dir := testenv.GetSharedPath(t, "vendors/recorded")
	var index struct{ Entries []recording }
	text, err := os.ReadFile(filepath.Join(dir, "index.json"))
	if err = errors.Join(err, json.Unmarshal(text, &index)); err != nil {
		t.Fatal(err)
	}
	for _, r := range index.Entries {
		if r.Status != http.StatusOK || r.Vendor == "bedrock" {
			continue
		}
		if r.body, err = os.ReadFile(filepath.Join(dir, r.File)); err != nil {
			t.Fatal(err)
		}
		// Google's SDK rejects a signature that is not base64, as these placeholders are not.
		r.body = bytes.ReplaceAll(r.body, []byte("signature_REDACTED_"), []byte("signature0REDACTED0"))
		all = append(all, r)
	}
	return all
}

func (r recording) providerPrefix() string {
	return map[string]string{"responses": "openai", "chat": "openai-chat", "anthropic": "anthropic", "gemini": "gemini"}[r.Wire]
}

func (r recording) isTruncated() bool { return strings.Contains(r.File, "truncated") }

// replayTo runs runClient, and responds to each of its requests with the recording.
func (r recording) replayTo(t *testing.T, runClient clientFunc) ([]wield.ToolCall, *recordingTransport, error) {
	transport := &recordingTransport{respond: func(_ int, req *http.Request) (*http.Response, error) {
		resp := &http.Response{StatusCode: r.Status, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(r.body)), Request: req}
		for name, value := range r.Headers {
			resp.Header.Set(name, value)
		}
		return resp, nil
	}}
	calls, err := runClient(t.Context(), conversation{model: r.Model, baseURL: "https://vendor.invalid", client: &http.Client{Transport: transport}, hasTools: true, stream: r.Streamed})
	return calls, transport, err
}

// formatDecodedCalls returns the calls that runClient decodes from the reply. It omits an id that the client generated.
func (r recording) formatDecodedCalls(t *testing.T, runClient clientFunc) string {
	calls, _, err := r.replayTo(t, runClient)
	if err != nil {
		return "an error"
	}
	var lines []string
	for _, call := range calls {
		if !bytes.Contains(r.body, []byte(call.ID)) {
			call.ID = ""
		}
		args := decodeJSON(call.Args)
		if args == nil || args == "" { // each of these means no arguments
			args = map[string]any{}
		}
		lines = append(lines, fmt.Sprintf("%s %s%s", call.ID, call.Name, formatValue(args)))
	}
	return fmt.Sprintf("%d calls %s", len(calls), strings.Join(lines, ", "))
}

func TestDecodedCallsMatchSDKs(t *testing.T) {
	matchCount, streamCount := 0, 0
	all := loadRecordings(t)
	for _, r := range all {
		wieldValue, sdkValue := r.formatDecodedCalls(t, newWieldClient(r.providerPrefix())), r.formatDecodedCalls(t, sdkClients[r.providerPrefix()])
		switch d, isListed := replyDifferences[r.File]; {
		case !isListed && wieldValue == sdkValue:
			matchCount++
			if r.Streamed {
				streamCount++
			}
		case !isListed || !strings.HasPrefix(wieldValue, d.wieldValue) || !strings.HasPrefix(sdkValue, d.sdkValue):
			t.Errorf("%s:\n  wield decoded: %.300s\nthe SDK decoded: %.300s", r.File, wieldValue, sdkValue)
		}
	}
	t.Logf("%d of %d replies are decoded identically, %d of them streams", matchCount, len(all), streamCount)
	if matchCount+len(replyDifferences) != len(all) || streamCount < 60 {
		t.Error("some of the recordings are missing")
	}
}

package wieldtest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

// runInvalidCalls runs an agent whose tools reject the recorded calls with validation errors.
func runInvalidCalls(t *testing.T, baseURL string, transport http.RoundTripper) *wield.Result {
	model, err := provider.Open("openai-chat:gpt-4.1", provider.BaseURL(baseURL), provider.APIKey(fakevendor.Key), provider.HTTPClient(&http.Client{Transport: transport}))
	testutil.RequireNoError(t, err)
	tools := []*wield.Tool{
		wield.Must(wield.Declare[struct{}]("ping", "")),
		wield.Must(wield.RawTool("pay", "", []byte(`{"type":"object","required":["cents"],"properties":{
			"cents":{"type":"integer"},"tags":{"type":"array","minItems":1},"note":{"oneOf":[{"type":"string"},{"minLength":1}]}}}`), nil)),
	}
	result, err := toolsearch.New(nil).Attach(wield.Agent{Model: model, Tools: tools}).Run(t.Context(), wield.User("Pay."))
	testutil.RequireNoError(t, err)
	return result
}

// The first release wrote this recording, with its wording of the results.
func TestRecordingWithRewordedResultsReplays(t *testing.T) {
	recording, err := wieldtest.Replay("testdata/reworded-v1.json")
	testutil.RequireNoError(t, err)
	result := runInvalidCalls(t, "http://vendor.test/v1", recording)
	testutil.RequireNoError(t, recording.Close())
	if text := result.Messages[2].Text(); !strings.Contains(text, "missing, expected") {
		t.Errorf("the first result is %q, expected the current wording", text)
	}
}

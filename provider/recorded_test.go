package provider_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
)

type expectedCall struct {
	ID, Name string
	Args     json.RawMessage
	Raw      string `json:"args_raw"`
	Invalid  bool   `json:"args_invalid"`
}

// A recording is a real reply, with the values that a script extracted from it in the vendor's own terms.
type recording struct {
	File, Wire, Vendor, Model string
	Streamed                  bool
	Status                    int
	Headers                   map[string]string
	Expected                  struct {
		Text, Reasoning, Refusal, Finish, Blocked string
		Detail                                    string `json:"finish_detail"`
		Calls                                     []expectedCall
		Opaque                                    []string
		Usage                                     struct {
			Input, Output, Reasoning int
			CacheRead                int `json:"cache_read"`
			CacheWrite               int `json:"cache_write"`
		}
		Error *struct{ Message string }
	} `json:"want"`
	body string
}

func loadRecordings(t testing.TB) []recording {
	dir := testenv.GetSharedPath(t, "vendors/recorded")
	var index struct{ Entries []recording }
	decodeJSON(t, readFile(t, filepath.Join(dir, "index.json")), &index)
	var all []recording
	for _, r := range index.Entries {
		if !strings.Contains(r.File, "/bedrock-") {
			r.body = readFile(t, filepath.Join(dir, r.File))
			all = append(all, r)
		}
	}
	return all
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

type expectedError struct {
	kind      wield.ErrorKind
	retryable bool
}

// recordedErrors are the recorded failures that are not plain bad requests.
var recordedErrors = map[string]expectedError{
	"error-auth":               {wield.KindAuth, false},
	"error-context":            {wield.KindContextLength, false},
	"azure-error-rate-limit":   {wield.KindRateLimit, true},
	"gemini-error-quota":       {wield.KindRateLimit, true},
	"openai-error-quota":       {wield.KindRateLimit, false},
	"responses/openai-error-i": {wield.KindRateLimit, false},
	"gpustack-error-in-stream": {wield.KindOverloaded, true},
	"mistral-error-500":        {wield.KindOverloaded, true},
	"vertex-error-in-stream":   {wield.KindOverloaded, true},
	"gemini-no-content":        {wield.KindOverloaded, true},
	"truncated":                {wield.KindCutOff, false},
}

func (r *recording) expectedError() *expectedError {
	for name, expected := range recordedErrors {
		if strings.Contains(r.File, name) {
			return &expected
		}
	}
	if r.Expected.Error != nil {
		return &expectedError{wield.KindBadRequest, false}
	}
	return nil
}

func (r *recording) expectedFinish() wield.Finish {
	expected := r.Expected
	switch {
	case expected.Refusal != "" || expected.Blocked != "" || expected.Finish == "refusal" || expected.Finish == "SAFETY":
		return wield.FinishRefusal
	case expected.Finish == "MAX_TOKENS":
		return wield.FinishLength
	case len(expected.Calls) > 0:
		return wield.FinishToolCalls
	}
	return wield.FinishStop
}

func (r *recording) expectedUsage() wield.Usage {
	u := r.Expected.Usage
	expected := wield.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning}
	if r.Wire == "anthropic" {
		expected.Input += u.CacheRead + u.CacheWrite
	}
	if r.Wire == "gemini" || r.Wire == "chat" && r.Vendor == "xai" {
		expected.Output += u.Reasoning
	}
	switch filepath.Base(r.File) { // counts that the extraction script missed
	case "together-broken-args-stream.1.sse":
		expected.Reasoning = 32 // at the top level of usage, not in the details
	case "gemini-two-finishes-stream.1.sse":
		expected.Input += 574 // toolUsePromptTokenCount
	}
	return expected
}

func TestRecordedReplies(t *testing.T) {
	all := loadRecordings(t)
	if len(all) < 154 {
		t.Fatalf("only %d recordings", len(all))
	}
	for _, r := range all {
		runBufferedAndBytewise(t, r.File, func(t *testing.T, bytewise bool) {
			s := &fakeServer{replies: []httpReply{{r.Status, r.Headers, r.body}}, bytewise: bytewise}
			model := s.openModel(t, specs[r.Wire])
			got := runTurn(t, model, &wield.Request{Messages: helloMessages, Stream: r.Streamed})
			if expected := r.expectedError(); expected != nil {
				e := got.requireError(t, *expected)
				if recordedErr := r.Expected.Error; recordedErr != nil && !strings.Contains(r.File, "validation") && !strings.Contains(e.Message, recordedErr.Message) {
					t.Errorf("message %q, expected %q", e.Message, recordedErr.Message)
				}
				return
			}
			got.assertReply(t, r.Expected.Text+r.Expected.Refusal, r.Expected.Calls, r.expectedFinish())
			if got.reasoning() != r.Expected.Reasoning {
				t.Errorf("reasoning %q, expected %q", got.reasoning(), r.Expected.Reasoning)
			}
			if got.reply.Usage != r.expectedUsage() {
				t.Errorf("usage %+v, expected %+v", got.reply.Usage, r.expectedUsage())
			}
			if r.Streamed && len(got.streamedCalls) < len(r.Expected.Calls) && !strings.Contains(r.File, "broken-args") && !strings.Contains(r.File, "no-args") {
				t.Errorf("%d streamed calls, expected %d", len(got.streamedCalls), len(r.Expected.Calls))
			}

			runTurn(t, model, &wield.Request{Messages: append(appendReplyAndResults(helloMessages, got.reply), wield.User("Go on."))})
			rest := s.getLastBody()
			for _, opaque := range r.Expected.Opaque {
				var found bool
				_, rest, found = strings.Cut(rest, `"`+opaque+`"`)
				if !found {
					t.Fatalf("the next request lacks %.40s…, or has it out of order", opaque)
				}
			}
			if !bytewise {
				validateRequest(t, r.Wire, s.getLastBody(), r.Wire == "chat")
			}
		})
	}
}

func TestReplyCases(t *testing.T) {
	kinds := map[string]wield.ErrorKind{"truncated": wield.KindCutOff}
	for line := range strings.Lines(readFile(t, "testdata/replies.jsonl")) {
		var c struct {
			ID, Wire, Body string
			Stream         bool
			Status         int
			Headers        map[string]string
			Expected       struct {
				Text   string
				Calls  []expectedCall
				Finish wield.Finish
			} `json:"want"`
			Error *struct {
				Kind  string
				Retry bool
			}
		}
		decodeJSON(t, line, &c)
		runBufferedAndBytewise(t, c.ID, func(t *testing.T, bytewise bool) {
			s := &fakeServer{replies: []httpReply{{cmp.Or(c.Status, http.StatusOK), c.Headers, c.Body}}, bytewise: bytewise}
			got := runTurn(t, s.openModel(t, specs[c.Wire]), &wield.Request{Messages: helloMessages, Stream: c.Stream})
			if c.Error != nil {
				got.assertError(t, expectedError{cmp.Or(kinds[c.Error.Kind], wield.ErrorKind(strings.ReplaceAll(c.Error.Kind, "_", " "))), c.Error.Retry})
				return
			}
			got.assertReply(t, c.Expected.Text, c.Expected.Calls, c.Expected.Finish)
		})
	}
}

func runBufferedAndBytewise(t *testing.T, name string, test func(t *testing.T, bytewise bool)) {
	t.Run(name, func(t *testing.T) { test(t, false) })
	t.Run(name+"/bytewise", func(t *testing.T) { test(t, true) })
}

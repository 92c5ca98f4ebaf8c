package provider_test

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

// setVendorEnv clears all vendor environment variables, and then sets vars.
func setVendorEnv(t *testing.T, vars ...string) {
	for _, v := range os.Environ() {
		if name, _, _ := strings.Cut(v, "="); strings.Contains(name, "_API_KEY") || strings.Contains(name, "_BASE_URL") ||
			strings.Contains(name, "OPENAI_") || strings.HasPrefix(name, "GOOGLE_") || name == "ANTHROPIC_AUTH_TOKEN" || name == "OLLAMA_HOST" {
			t.Setenv(name, "")
		}
	}
	for _, v := range vars {
		name, value, _ := strings.Cut(v, "=")
		t.Setenv(name, value)
	}
}

// The requests of this test go to an in-memory transport.
func TestEndpoints(t *testing.T) {
	custom := provider.Vendors(
		provider.Vendor{Prefix: "acme", BaseURL: "https://acme.test/v2/", KeyVar: "ACME_KEY"},
		provider.Vendor{Prefix: "mini", BaseURL: "https://mini.test/anthropic", Like: "anthropic"})
	const vertex = "/projects/p/locations/"
	for _, c := range []struct {
		spec, env string
		expected  []string // the URL, then headers in the order of their names
	}{
		{" OpenAI： m ", "OPENAI_API_KEY=k\r\n|OPENAI_ORG_ID=o", []string{"https://api.openai.com/v1/responses ", "Authorization:[Bearer k]", "Openai-Organization:[o]"}},
		{"openai-chat:m", "OPENAI_BASE_URL=http://a.test/x/?v=1", []string{"http://a.test/x/chat/completions?v=1 ", "!Authorization"}},
		{"anthropic:m", "ANTHROPIC_API_KEY=k", []string{"https://api.anthropic.com/v1/messages ", "Anthropic-Version:[2026-10-21]", "X-Api-Key:[k]"}},
		{"anthropic:m", "ANTHROPIC_AUTH_TOKEN=k|ANTHROPIC_BASE_URL=http://a.test/v1", []string{"http://a.test/v1/messages ", "Bearer k"}},
		{"gemini:models/m", "GEMINI_API_KEY=j|GOOGLE_API_KEY=k", []string{"googleapis.com/v1/models/m:streamGenerateContent?alt=sse ", "X-Goog-Api-Key:[k]"}},
		{"gemini:m-latest?x#y", "GOOGLE_GEMINI_BASE_URL=http://a.test", []string{"http://a.test/v1beta/models/m-latest%3Fx%23y:streamGenerateContent?alt=sse "}},
		{"azure:d", "AZURE_OPENAI_ENDPOINT=https://r.test/|AZURE_OPENAI_API_KEY=k|OPENAI_API_KEY=j", []string{"https://r.test/openai/v1/responses ", "Api-Key:[k]", "!Bearer"}},
		{"vertex:gemini-3", "GOOGLE_CLOUD_PROJECT=p|GOOGLE_API_KEY=k", []string{"https://aiplatform.googleapis.com/v1beta1" + vertex + "global/publishers/google/models/gemini-3:", "![k]"}},
		{"vertex:claude-x@1", "GOOGLE_CLOUD_PROJECT=p|GOOGLE_CLOUD_LOCATION=us-east5", []string{
			"https://us-east5-aiplatform.googleapis.com/v1" + vertex + "us-east5/publishers/anthropic/models/claude-x@1:streamRawPredict ", `{"anthropic_version":"2026-10-21"`, `!"model"`,
		}},
		{"qwen:m", "DASHSCOPE_API_KEY=k|OPENAI_BASE_URL=http://a.test", []string{"aliyuncs.com/compatible-mode/v1/chat/completions ", "Bearer k"}},
		{"ollama:qwen3:8b", "OPENAI_API_KEY=k", []string{"http://localhost:11434/v1/chat/completions ", `"qwen3:8b"`, "!Bearer"}},
		{"ollama:m", "OLLAMA_HOST=0.0.0.0:99", []string{"http://localhost:99/v1/chat/completions "}},
		{"ollama:m", "OLLAMA_HOST=box.test", []string{"http://box.test:11434/v1/chat/completions "}},
		{"acme:m", "ACME_KEY=k", []string{"https://acme.test/v2/chat/completions ", "Bearer k"}},
		{"mini:m", "ANTHROPIC_API_KEY=k|ANTHROPIC_AUTH_TOKEN=k", []string{"https://mini.test/anthropic/v1/messages ", "2023-06-01", "!k]"}},
	} {
		t.Run(c.spec, func(t *testing.T) {
			setVendorEnv(t, strings.Split(c.env, "|")...)
			s := newFakeServer("")
			model, err := provider.Open(c.spec, custom, provider.Retries(0), provider.HTTPClient(&http.Client{Transport: s}))
			if err != nil {
				t.Fatal(err)
			}
			runTurn(t, model, streamRequest)
			assertContains(t, fmt.Sprint(s.requests[0].URL, " ", s.requests[0].Header, s.getLastBody()), c.expected...)
		})
	}
}

func TestOpenErrorMessages(t *testing.T) {
	setVendorEnv(t)
	for _, c := range []struct {
		spec     string
		opt      provider.Option
		expected string
	}{
		{"gpt-6", nil, `"prefix:model"`},
		{"opnai:m", nil, "openai, openai-chat, anthropic"},
		{"openai:", nil, "names no model"},
		{"openai:m", nil, "set OPENAI_API_KEY"},
		{"gemini:m", nil, "GOOGLE_API_KEY or GEMINI_API_KEY"},
		{"azure:m", nil, "set AZURE_OPENAI_ENDPOINT"},
		{"vertex:m", nil, "GOOGLE_CLOUD_PROJECT"},
		{"vertex:m", provider.Project("p", ""), "Google credentials"},
		{"vertex:m", provider.Project("p", "a.test/"), "not a Google Cloud location"},
		{"vllm:m", provider.BaseURL("localhost:8000"), "starts with https://"},
		{"vllm:m", provider.APIKey(testKey + "\nX: y"), "line break"},
		{"vllm:m", provider.Header("Authorization: Bearer "+testKey, ""), "name and the value separately"},
		{"vllm:m", provider.Effort("lots"), "low, medium"},
		{"vllm:m", provider.Temperature(math.NaN()), "from 0 to 2"},
		{"vllm:m", provider.Retries(-1), "at least 0"},
		{"vllm:m", provider.Field("messages", 1), "cannot be set"},
		{"vllm:m", provider.Field("tools", 1), "must be a slice"},
		{"vllm:m", provider.Field("a", func() {}), `field "a"`},
		{"a:m", provider.Vendors(provider.Vendor{Prefix: "a"}), "give the vendor a BaseURL"},
		{"a:m", provider.Vendors(provider.Vendor{Prefix: "a", Like: "b"}), `Like of "a"`},
	} {
		_, err := provider.Open(c.spec, c.opt)
		assertContains(t, fmt.Sprint(err), c.expected, "!"+testKey)
	}
}

func TestCredentialsAreRedacted(t *testing.T) {
	const token = "tok-9876543210-zyxwvu"
	opts := []provider.Option{
		provider.APIKey(testKey + "\n"), provider.Header("X-Auth-Token", token), provider.BaseURL("http://me:hunter2hunter2@vendor.test/v1?key=query-secret"),
	}
	leak := fmt.Sprintf("bad key %s. or %s… or sk-tes****ghij or %s hunter2hunter2 query-secret", testKey, testKey[:20], token)
	forbiddenSubstrings := []string{"!sk-tes", "!0123456789", "!" + token, "!hunter2", "!query-secret"}
	forEachWire(t, func(t *testing.T, wire string) {
		for _, transport := range []http.RoundTripper{
			&fakeServer{replies: []httpReply{{401, map[string]string{"X-Request-Id": testKey}, `{"error":{"message":"` + leak + `"}}`}}},
			newFakeServer(formatSSE(`{"error":{"message":"` + leak + `"}}`)),
			newFakeServer("<p>" + leak),
			roundTripper(func(*http.Request) (*http.Response, error) { return nil, errors.New(leak) }),
		} {
			model := openWithTransport(t, transport, specs[wire], opts...)
			err := runTurn(t, model, streamRequest).err
			assertContains(t, fmt.Sprintf("%v %#[1]v", err), append(forbiddenSubstrings, "bad key [redacted]")...)
			assertContains(t, fmt.Sprintf("%v %+[1]v %#[1]v %[1]d %#v %#v", model, provider.Fallback(model), struct{ m wield.Model }{model}), append(forbiddenSubstrings, specs[wire])...)
		}
	})
}

func TestRedirects(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the other server got %v", r.Header) }))
	defer other.Close()
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch body, _ := io.ReadAll(r.Body); {
		case strings.HasPrefix(r.URL.Path, "/cross-origin"):
			http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
		case strings.HasPrefix(r.URL.Path, "/same-origin"):
			http.Redirect(w, r, "/here", http.StatusPermanentRedirect)
		case len(body) > 20_000 && r.Header.Get("X-Api-Key") == testKey:
			_, _ = io.WriteString(w, minimalReplies["anthropic"])
		}
	}))
	defer vendor.Close()
	req := &wield.Request{Messages: []wield.Message{wield.User(strings.Repeat("x", 20_000))}}
	runTurn(t, openWithTransport(t, nil, "anthropic:m", provider.BaseURL(vendor.URL+"/same-origin")), req).assertReply(t, "Done.", nil, wield.FinishStop)
	got := runTurn(t, openWithTransport(t, nil, "anthropic:m", provider.BaseURL(vendor.URL+"/cross-origin")), req)
	assertContains(t, got.requireError(t, expectedError{wield.KindBadRequest, false}).Message, "redirects to "+other.URL)
}

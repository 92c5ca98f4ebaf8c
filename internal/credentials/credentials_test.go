package credentials_test

import (
	"net/http"
	"net/url"
	"slices"
	"testing"

	"github.com/wield/wield/internal/credentials"
	"github.com/wield/wield/internal/testutil"
)

func newSet(values ...string) credentials.Set {
	var set credentials.Set
	for _, value := range values {
		set.Add(value)
	}
	return set
}

func TestIsSensitiveName(t *testing.T) {
	for name, expected := range map[string]bool{
		"Authorization": true, "x-api-key": true, "GITHUB_TOKEN": true, "--passwd": true, "client_secret": true,
		"Cookie": true, "X-Amz-Credential": true, "X-Amz-Signature": true, "sig": true, "Signature-Input": true,
		"Content-Type": false, "api-version": false, "design": false, "OpenAI-Organization": false,
	} {
		if got := credentials.IsSensitiveName(name); got != expected {
			t.Errorf("IsSensitiveName(%q) = %v, expected %v", name, got, expected)
		}
	}
}

func TestAddRequestCollectsOnlyCredentials(t *testing.T) {
	header := http.Header{
		"Authorization": {"Basic bWU6aGVhZGVy"}, // me:header
		"X-Auth":        {"Bearer first", "second"},
		"X-Api-Key":     {"two words", "token", ""},
		"Accept":        {"public"},
	}
	var got credentials.Set
	got.AddRequest(header, testutil.Must(url.Parse("http://me:userinfo@vendor.test/v1?key=query&alt=sse")), credentials.IsSensitiveName)
	slices.Sort(got)
	expected := credentials.Set{"bWU6aGVhZGVy", "first", "header", "query", "second", "token", "two", "userinfo", "words"}
	if !slices.Equal(got, expected) {
		t.Errorf("got %q, expected %q", got, expected)
	}
}

func TestRedact(t *testing.T) {
	set := newSet("abc/def=", "abc/def=-suffix", "ollama")
	for _, test := range []struct {
		text      string
		minLength int
		expected  string
	}{
		{"abc/def= abc/def=-suffix", 0, "# #"},
		{`abc%2Fdef%3D abc\/def= abc/def\u003d`, 0, "# # #"},
		{"run ollama", 0, "run #"},
		{"run ollama", credentials.MinDistinctLength, "run ollama"},
	} {
		if got := set.Redact(test.text, "#", test.minLength); got != test.expected {
			t.Errorf("Redact(%q, minLength %d) = %q, expected %q", test.text, test.minLength, got, test.expected)
		}
	}
}

func TestRedactError(t *testing.T) {
	set := newSet("sk-test-0123456789abcdefghij", "local", "p@ss")
	for text, expected := range map[string]string{
		"bad key sk-test-0123456789abcdefghij.": "bad key #.",
		"bad key sk-test-0123456…":              "bad key #…",
		"bad key sk-tes**ghij":                  "bad key #",
		"bad key ****ghij":                      "bad key #",
		"bad key other****":                     "bad key #",
		`local "local" key=local`:               `# "#" key=#`,
		"password: p@ss":                        "password: #",
		"cannot allocate on localhost":          "cannot allocate on localhost",
		"**sk-test** is a prefix":               "**sk-test** is a prefix",
	} {
		if got := set.RedactError(text, "#"); got != expected {
			t.Errorf("RedactError(%q) = %q, expected %q", text, got, expected)
		}
	}
}

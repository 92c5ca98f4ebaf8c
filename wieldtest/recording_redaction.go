package wieldtest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/wield/wield/internal/credentials"
)

const redactedPlaceholder = "REDACTED"

var (
	// accountNamePattern matches the headers and query parameters that identify an account.
	accountNamePattern = regexp.MustCompile(`(?i)organization|project`)

	// deltaPattern matches the JSON strings that a client concatenates across stream events.
	deltaPattern = regexp.MustCompile(`"(?:text|content|delta|arguments|partial_json|thinking|reasoning|reasoning_content)":\s*"((?:[^"\\]|\\.)*)"`)

	// scalarPattern matches each string and number in valid JSON.
	scalarPattern = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)

	recordedHeaders = []string{"Content-Type", "Location", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "X-Request-Id", "Request-Id"}
)

// A redactor removes from a recording the credentials that its requests contained.
// A credential shorter than [credentials.MinDistinctLength] is removed only from errors.
type redactor struct{ credentials credentials.Set }

func isRedactedName(name string) bool {
	return credentials.IsSensitiveName(name) || accountNamePattern.MatchString(name)
}

func (r *redactor) addCredentials(req *http.Request) {
	r.credentials.AddRequest(req.Header, req.URL, isRedactedName)
}

func (r redactor) redactText(text string) string {
	return r.credentials.Redact(text, redactedPlaceholder, credentials.MinDistinctLength)
}

// redactDeltas redacts the credentials that stream splits across several events. It
// overwrites each with as many control characters, which JSON text cannot contain, so
// that every delta keeps its length until it has been copied back into the stream.
func (r redactor) redactDeltas(stream string) string {
	const firstByteMask, otherByteMask = "\x01", "\x00"
	matches := deltaPattern.FindAllStringSubmatchIndex(stream, -1)
	var deltas strings.Builder
	for _, match := range matches {
		deltas.WriteString(stream[match[2]:match[3]])
	}
	masked := deltas.String()
	for _, credential := range r.credentials {
		if len(credential) >= credentials.MinDistinctLength {
			masked = strings.ReplaceAll(masked, credential, firstByteMask+strings.Repeat(otherByteMask, len(credential)-1))
		}
	}
	if masked == deltas.String() {
		return stream
	}
	unmask := strings.NewReplacer(firstByteMask, redactedPlaceholder, otherByteMask, "")
	var redacted strings.Builder
	copiedLength := 0
	for _, match := range matches {
		deltaLength := match[3] - match[2]
		redacted.WriteString(stream[copiedLength:match[2]] + unmask.Replace(masked[:deltaLength]))
		masked, copiedLength = masked[deltaLength:], match[3]
	}
	return redacted.String() + stream[copiedLength:]
}

func (r redactor) redactURL(original *url.URL) string {
	u, query := *original, original.Query()
	for name := range query {
		if isRedactedName(name) {
			query.Set(name, redactedPlaceholder)
		}
	}
	u.User, u.RawQuery = nil, query.Encode()
	return r.redactText(u.String())
}

func (r redactor) redactRequest(c *capture) request {
	return request{Method: c.req.Method, URL: r.redactURL(c.req.URL), body: newBody([]byte(r.redactText(string(c.requestBody))))}
}

// redactBody returns the response body of c without credentials.
func (r redactor) redactBody(c *capture) string {
	text, isError := string(c.responseBody), c.status >= http.StatusBadRequest
	if isError && json.Valid(c.responseBody) {
		return scalarPattern.ReplaceAllStringFunc(text, r.redactErrorScalar)
	}
	text = r.redactDeltas(r.redactText(text))
	if isError {
		return r.credentials.RedactError(text, redactedPlaceholder)
	}
	return text
}

// redactErrorScalar redacts one JSON string or number of an error. It decodes a string
// first, since the letter of an escape such as \n would be redacted with a key after it.
func (r redactor) redactErrorScalar(scalar string) string {
	text := scalar
	_ = json.Unmarshal([]byte(scalar), &text) // fails for a number, and leaves text unchanged
	redacted := r.credentials.RedactError(text, redactedPlaceholder)
	if redacted == text {
		return scalar
	}
	quoted, _ := json.Marshal(redacted) // a string always encodes
	return string(quoted)
}

func (r redactor) redactResponse(c *capture) response {
	out := response{Status: c.status, Header: map[string]string{}, body: newBody([]byte(r.redactBody(c))), Broken: c.isTruncated}
	for _, name := range recordedHeaders {
		if value := c.header.Get(name); value != "" {
			out.Header[name] = strings.ToValidUTF8(r.redactText(value), "")
		}
	}
	return out
}

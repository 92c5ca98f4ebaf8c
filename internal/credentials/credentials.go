// Package credentials collects API keys, tokens and passwords, and redacts them
// from error messages and recordings.
//
// An HTTP client fills a [Set] with [Set.AddRequest], passing [IsSensitiveName],
// and passes the text of each error through [Set.RedactError].
package credentials

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// MinDistinctLength is the length from which a credential is unlikely to also be
// an ordinary word, as the API key "ollama" is.
const MinDistinctLength = 8

// minFragmentLength is the length from which a substring of a credential is redacted in an error.
const minFragmentLength = 12

var (
	sensitiveNamePattern = regexp.MustCompile(`(?i)auth|key|token|secret|passw|credential|cookie|^sig|sig(nature)?$`)
	authSchemePattern    = regexp.MustCompile(`(?i)^(bearer|basic|token)$`)
	wordPattern          = regexp.MustCompile(`[\w*+/=%-]+(\.[\w*+/=%-]+)*`)

	// maskedKeyPattern matches a key as vendors quote it, such as sk-proj-****abcd.
	maskedKeyPattern = regexp.MustCompile(`[\w-]*\*{3,}[\w-]+|[\w-]+\*{3,}`)

	jsonEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`, "=", `\u003d`, "&", `\u0026`, "<", `\u003c`, ">", `\u003e`)
)

// IsSensitiveName reports whether a header, query parameter, variable or flag
// with this name is likely to hold a credential.
func IsSensitiveName(name string) bool { return sensitiveNamePattern.MatchString(name) }

// A Set holds credentials and their escaped forms, longest first, so that a
// credential that contains another is redacted whole. The zero value is empty.
type Set []string

// Add adds credential, with its URL-escaped and JSON-escaped forms, unless it is empty.
func (s *Set) Add(credential string) {
	for _, form := range []string{credential, url.QueryEscape(credential), strings.ReplaceAll(credential, "/", `\/`), jsonEscaper.Replace(credential)} {
		if form != "" && !slices.Contains(*s, form) {
			*s = append(*s, form)
		}
	}
	slices.SortStableFunc(*s, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// AddRequest adds a request's passwords, and the value of each header and query
// parameter whose name satisfies isSensitive, without a scheme such as "Bearer".
func (s *Set) AddRequest(header http.Header, requestURL *url.URL, isSensitive func(name string) bool) {
	for _, fields := range []map[string][]string{header, requestURL.Query()} {
		for name, values := range fields {
			if !isSensitive(name) {
				continue
			}
			for _, value := range values {
				firstWord, rest, hasSpace := strings.Cut(value, " ")
				if !hasSpace || !authSchemePattern.MatchString(firstWord) {
					s.Add(firstWord)
				}
				s.Add(rest)
			}
		}
	}
	_, headerPassword, _ := (&http.Request{Header: header}).BasicAuth()
	urlPassword, _ := requestURL.User.Password()
	s.Add(headerPassword)
	s.Add(urlPassword)
}

// Redact replaces each credential of at least minLength bytes in text with placeholder.
func (s Set) Redact(text, placeholder string, minLength int) string {
	for _, credential := range s {
		if len(credential) >= minLength {
			text = strings.ReplaceAll(text, credential, placeholder)
		}
	}
	return text
}

// RedactError replaces with placeholder all that an error message can reveal of a
// credential: the whole value, a word that contains a fragment of it, and a masked
// key. A credential shorter than [MinDistinctLength] is replaced only as a word.
func (s Set) RedactError(text, placeholder string) string {
	text = s.Redact(text, placeholder, MinDistinctLength)
	text = wordPattern.ReplaceAllStringFunc(text, func(word string) string {
		if slices.ContainsFunc(s, func(credential string) bool { return isRevealedBy(credential, word) }) {
			return placeholder
		}
		return word
	})
	for _, credential := range s {
		if len(credential) < MinDistinctLength {
			// wordPattern does not split "key=abc", and cannot match a credential that contains punctuation.
			pattern := regexp.MustCompile(`([ :='])` + regexp.QuoteMeta(strings.ToValidUTF8(credential, "")) + `\b`)
			text = pattern.ReplaceAllString(text, "${1}"+placeholder)
		}
	}
	return maskedKeyPattern.ReplaceAllLiteralString(text, placeholder)
}

// isRevealedBy reports whether word is credential, a masked form of it, or contains a fragment of it.
func isRevealedBy(credential, word string) bool {
	prefix, _, isMasked := strings.Cut(word, "**")
	if word == credential || isMasked && prefix != "" && strings.HasPrefix(credential, prefix) {
		return true
	}
	for i := 0; i+minFragmentLength <= len(word); i++ {
		if strings.Contains(credential, word[i:i+minFragmentLength]) {
			return true
		}
	}
	return false
}

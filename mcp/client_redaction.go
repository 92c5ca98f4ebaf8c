package mcp

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/wield/wield/internal/credentials"
)

// A redactor removes a server's credentials from errors, which may quote its URL or its responses.
type redactor struct {
	configured credentials.Set

	mu     sync.Mutex
	tokens []string // the most recent OAuth tokens
}

const (
	minCredentialLength = 4  // a shorter value would match ordinary words
	maxTokenCount       = 16 // older tokens were replaced long ago
)

// booleanValues are never secret, whatever their name, as in USE_AUTH=true.
var booleanValues = []string{"true", "false", "none"}

// isCredentialName also matches a flag such as --header, whose value is often a credential.
func isCredentialName(name string) bool {
	return credentials.IsSensitiveName(name) || strings.Contains(strings.ToLower(name), "header")
}

func newRedactor(c Config) *redactor {
	var configured credentials.Set
	add := func(name, value string) {
		minLength := credentials.MinDistinctLength
		if isCredentialName(name) {
			minLength = minCredentialLength
		} else if filepath.IsAbs(value) {
			return
		}
		value = strings.TrimSpace(value)
		// The server may quote "Bearer abc" as "abc".
		for _, form := range []string{value, value[strings.LastIndexByte(value, ' ')+1:]} {
			if len(form) >= minLength && !slices.Contains(booleanValues, strings.ToLower(form)) {
				configured.Add(form)
			}
		}
	}
	addURL := func(u *url.URL) {
		password, ok := u.User.Password()
		if !ok {
			password = u.User.Username()
		}
		add("password", password)
		add("query", u.RawQuery)
		for name, list := range u.Query() {
			add(name, list[0])
		}
	}
	for name, value := range c.Headers {
		add(name, value)
	}
	for name, value := range c.Env {
		add(name, value)
	}
	for i, arg := range c.Args {
		if u, err := url.Parse(arg); err == nil && u.Host != "" {
			addURL(u)
		} else if flag, value, ok := strings.Cut(arg, "="); ok && isCredentialName(flag) {
			add(flag, value)
		} else if i > 0 && strings.HasPrefix(c.Args[i-1], "-") && isCredentialName(c.Args[i-1]) {
			add(c.Args[i-1], arg)
		}
	}
	if u, err := url.Parse(c.URL); err == nil {
		addURL(u)
		for segment := range strings.SplitSeq(u.EscapedPath(), "/") { // some services put the key in the path
			add("path", segment)
		}
	}
	return &redactor{configured: configured}
}

// addAuthorization adds the token in the value of an Authorization header.
func (r *redactor) addAuthorization(authorization string) {
	_, token, _ := strings.Cut(authorization, " ")
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(token) >= minCredentialLength && !slices.Contains(r.tokens, token) {
		r.tokens = append(r.tokens[max(0, len(r.tokens)-maxTokenCount):], token)
	}
}

func (r *redactor) redactText(text string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := slices.Clone(r.configured)
	for _, token := range r.tokens {
		all.Add(token)
	}
	return all.Redact(text, "[hidden]", minCredentialLength)
}

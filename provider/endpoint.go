package provider

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/wield/wield/internal/credentials"
	"github.com/wield/wield/provider/internal/wire"
)

// getEnv returns an environment variable without the surrounding white space that files and pasting add.
func getEnv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// resolveEndpoint returns the base URL and headers for a model's requests.
func (s *settings) resolveEndpoint(v vendor, model string) (e wire.Endpoint, err error) {
	if e.URL, err = s.resolveBaseURL(v, model); err != nil {
		return e, err
	}
	e.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"wield"}}
	if v.Version != "" && !v.Vertex {
		e.Header.Set(versionHeader, v.Version)
	}
	for name, variable := range v.headerVars {
		if value := getEnv(variable); value != "" {
			e.Header.Set(name, value)
		}
	}
	key, keyHeader := s.findCredential(v)
	switch {
	case key == "":
	case keyHeader == "":
		e.Header.Set("Authorization", "Bearer "+key)
	default:
		e.Header.Set(keyHeader, key)
	}
	maps.Copy(e.Header, s.header)
	for name, values := range e.Header {
		if !wire.IsIdentifier(strings.ReplaceAll(name, ".", "-"), 1024) {
			return e, errors.New("a header name may contain only letters, digits and hyphens; pass provider.Header the name and the value separately")
		}
		if strings.ContainsFunc(values[0], unicode.IsControl) {
			return e, fmt.Errorf("the value of the header %s contains a line break or another control character; check how it was copied", name)
		}
	}
	e.Secrets.AddRequest(e.Header, e.URL, credentials.IsSensitiveName)
	if len(e.Secrets) == 0 {
		e.MissingKeyHint = formatMissingKeyHint(v)
		if !v.keyOptional && s.key == nil && s.baseURL == "" && s.Client == nil {
			return e, errors.New("no key is configured: " + e.MissingKeyHint)
		}
	}
	return e, nil
}

// findCredential returns the API key and the header that carries it. header is empty for a bearer token.
func (s *settings) findCredential(v vendor) (key, header string) {
	if s.key != nil {
		return strings.TrimSpace(*s.key), v.keyHeader
	}
	for _, name := range v.keyVars {
		if key := getEnv(name); key != "" {
			return key, v.keyHeader
		}
	}
	return getEnv(v.tokenVar), ""
}

func formatMissingKeyHint(v vendor) string {
	switch {
	case v.Vertex:
		return "pass provider.HTTPClient a client with Google credentials, or provider.APIKey an access token"
	case len(v.keyVars) == 0:
		return "pass provider.APIKey"
	}
	return "set " + strings.Join(v.keyVars, " or ") + ", or pass provider.APIKey"
}

// resolveBaseURL returns the URL to which the codec's paths are appended.
func (s *settings) resolveBaseURL(v vendor, model string) (*url.URL, error) {
	base, source := strings.TrimSpace(s.baseURL), "the base URL"
	if base == "" && getEnv(v.baseVar) != "" {
		base, source = getEnv(v.baseVar), v.baseVar
	}
	if base == "" && v.baseVar == "OLLAMA_BASE_URL" && getEnv("OLLAMA_HOST") != "" {
		base, source = parseOllamaHost(getEnv("OLLAMA_HOST")), "OLLAMA_HOST"
	}
	base = cmp.Or(base, v.baseURL)
	location := cmp.Or(s.location, getEnv("GOOGLE_CLOUD_LOCATION"), "global")
	if v.Vertex && !wire.IsIdentifier(location, 63) { // it becomes part of the host name
		return nil, fmt.Errorf(`%q is not a Google Cloud location; give one such as "global" or "us-east5"`, location)
	}
	switch {
	case base != "":
	case v.Vertex:
		base = getVertexHost(location)
	case v.baseVar != "":
		return nil, fmt.Errorf("no address is configured: set %s, or pass provider.BaseURL", v.baseVar)
	default:
		return nil, errors.New("no address is configured: give the vendor a BaseURL")
	}
	u, err := url.Parse(base)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The error omits base, which may contain a password or be a misplaced key.
		return nil, fmt.Errorf("%s is not a URL that starts with https:// or http:// and a host", source)
	}
	u.Path = strings.TrimRight(u.Path, "/")
	if v.completePath != nil {
		u.Path = v.completePath(u.Path, model)
	}
	if v.Vertex && !strings.Contains(u.Path, "/projects/") {
		project := cmp.Or(s.project, getEnv("GOOGLE_CLOUD_PROJECT"))
		if project == "" {
			return nil, errors.New("no project is configured: set GOOGLE_CLOUD_PROJECT, or pass provider.Project")
		}
		version := "v1beta1" // Google's SDK uses v1beta1, and Anthropic's uses v1
		if v.Version != "" {
			version = "v1"
		}
		u.Path = appendVersion(u.Path, version) + "/projects/" + project + "/locations/" + location
	}
	return u, nil
}

// parseOllamaHost converts OLLAMA_HOST, whose scheme, host and port are each optional, to a URL.
func parseOllamaHost(value string) string {
	if strings.Contains(value, "://") {
		return value
	}
	host, port, err := net.SplitHostPort(value)
	if err != nil {
		host, port = strings.Trim(value, "[]"), "11434"
	}
	if host == "" || net.ParseIP(host).IsUnspecified() { // a listen address, which a client cannot connect to
		host = "localhost"
	}
	return "http://" + net.JoinHostPort(host, port)
}

func getVertexHost(location string) string {
	switch location {
	case "global":
		return "https://aiplatform.googleapis.com"
	case "us", "eu":
		return "https://aiplatform." + location + ".rep.googleapis.com"
	}
	return "https://" + location + "-aiplatform.googleapis.com"
}

var apiVersionPattern = regexp.MustCompile(`^v1(alpha|beta)?\d*$`)

// appendVersion returns the path p with version appended, unless p already ends in an API version.
func appendVersion(p, version string) string {
	if apiVersionPattern.MatchString(path.Base(p)) {
		return p
	}
	return p + "/" + version
}

func completeAnthropicPath(p, _ string) string { return appendVersion(p, "v1") }

var betaModels = regexp.MustCompile(`-(latest|preview|exp)\b`)

func completeGeminiPath(p, model string) string {
	if betaModels.MatchString(model) { // API version v1 does not serve these models
		return appendVersion(p, "v1beta")
	}
	return appendVersion(p, "v1")
}

func completeAzurePath(p, _ string) string {
	if strings.Contains(p, "/openai/") {
		return p
	}
	return strings.TrimSuffix(p, "/openai") + "/openai/v1"
}

package mcp

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/wield/wield"
)

// A Config describes how to connect to one server: set either Command or URL.
// Printing or logging a Config reveals no secret.
type Config struct {
	// Name is the prefix of the server's tool names, as in "github__search". It
	// may be empty if the client has one server; its tools then have no prefix.
	Name string

	// Command and Args start a server that communicates over standard input and
	// output. They are not interpreted by a shell.
	Command string
	Args    []string

	// Env is the server's environment. The server inherits only a few variables
	// that hold no credentials, such as PATH and HOME.
	Env map[string]string

	Dir    string    // the working directory of Command; empty means the current directory
	Stderr io.Writer // receives the stderr of Command; errors include its last lines even if this is nil

	// URL is the server's HTTP endpoint. Requests, including redirects, are sent
	// only to its scheme, host and port.
	URL     string
	Headers map[string]string

	// SSE selects the HTTP+SSE transport of 2024-11-05. If it is false, that
	// transport is tried only after the server rejects streamable HTTP.
	SSE bool

	// OAuth supplies tokens for streamable HTTP, and obtains new ones when the
	// server rejects them. See [auth.NewAuthorizationCodeHandler].
	OAuth auth.OAuthHandler

	// HTTPClient makes the requests. Nil means [http.DefaultClient].
	HTTPClient *http.Client

	// Trusted accepts the server's read-only and idempotent annotations. If it is
	// false, every tool is treated as having side effects.
	Trusted bool

	// Include, unless nil, names the only tools to use, and Exclude names tools to
	// omit, with or without the Name prefix. A name that matches no tool is logged.
	Include, Exclude []string

	// Options apply to each of the server's tools, such as [wield.Approve].
	Options []wield.Option

	// StartTimeout limits starting the server, and listing its tools. Zero means one minute.
	StartTimeout time.Duration

	// Logger receives warnings about unusable tools, and about tool lists that
	// cannot be refreshed. Nil means [slog.Default].
	Logger *slog.Logger
}

// String identifies the server, and omits every field that may be secret.
func (c Config) String() string {
	if c.Name != "" {
		return fmt.Sprintf("server %q", c.Name)
	}
	if u, err := url.Parse(c.URL); err == nil && u.Host != "" {
		return "server at " + u.Host
	}
	if c.Command == "" {
		return "server"
	}
	program, _, _ := strings.Cut(c.Command, " ") // arguments misplaced in Command may contain a credential
	return fmt.Sprintf("server %q", program)
}

// GoString is [Config.String], for the verb %#v.
func (c Config) GoString() string { return c.String() }

// LogValue is [Config.String], for package slog.
func (c Config) LogValue() slog.Value { return slog.StringValue(c.String()) }

// qualifyToolName returns the local name of the tool that the server lists as remoteName.
func (c Config) qualifyToolName(remoteName string) string {
	if c.Name == "" {
		return remoteName
	}
	return c.Name + "__" + remoteName
}

// includesTool reports whether Include and Exclude select the tool that the server lists as remoteName.
func (c Config) includesTool(remoteName string) bool {
	isListed := func(list []string) bool {
		return slices.Contains(list, remoteName) || slices.Contains(list, c.qualifyToolName(remoteName))
	}
	return (c.Include == nil || isListed(c.Include)) && !isListed(c.Exclude)
}

// findUnmatchedFilters returns the names in Include and Exclude that match none of remoteNames.
func (c Config) findUnmatchedFilters(remoteNames []string) []string {
	return slices.DeleteFunc(slices.Concat(c.Include, c.Exclude), func(filter string) bool {
		return slices.ContainsFunc(remoteNames, func(name string) bool { return filter == name || filter == c.qualifyToolName(name) })
	})
}

var headerNamePattern = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")

// validateFields returns an error for the first invalid field. It quotes no value that may be secret.
func (c Config) validateFields() error {
	switch {
	case c.Command == "" && c.URL == "":
		return errors.New("neither a command nor a url is set; set one of them")
	case c.Command != "" && c.URL != "":
		return errors.New("both a command and a url are set; set only one")
	case c.StartTimeout < 0:
		return fmt.Errorf("StartTimeout is %v, expected a positive duration, or zero for the default", c.StartTimeout)
	case c.SSE && c.OAuth != nil:
		return errors.New("OAuth requires streamable HTTP; with SSE, set an HTTPClient that adds the token")
	}
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("the url is not valid; write it as https://host/path")
	}
	for name, value := range c.Headers {
		if !headerNamePattern.MatchString(name) {
			return errors.New(`a header has an invalid name; write each as "Name": "value"`)
		}
		for _, r := range strings.TrimSpace(value) {
			if !unicode.IsPrint(r) && r != '\t' { // such as a no-break space, pasted from a web page
				return fmt.Errorf("the value of header %s contains a line break or an invisible character (%U); type it again", name, r)
			}
		}
	}
	for name := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return errors.New(`an environment variable has an invalid name; write each as "NAME": "value"`)
		}
	}
	return nil
}

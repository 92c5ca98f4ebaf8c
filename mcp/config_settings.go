package mcp

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
	"github.com/wield/wield"
	"github.com/tailscale/hujson"
)

// A setting is one member of a server's object in a configuration file.
type setting struct {
	*configFile
	objectMember
	label string // identifies the setting in errors
}

func (s setting) reportError(format string, args ...any) {
	s.reportErrorAt(s.value.StartOffset, "%s %s", s.label, fmt.Sprintf(format, args...))
}

// parseServer parses one server's settings. It ignores unknown settings, since
// each program that reads this format defines some of its own.
func (f *configFile) parseServer(server objectMember) (config Config, enabled bool) {
	config.Name = server.name
	label, previousErrorCount := fmt.Sprintf("server %q", server.name), len(f.errs)
	var settings []setting
	for _, m := range f.parseObject(label, server.value) {
		if m.value.Value.Kind() != 'n' {
			settings = append(settings, setting{f, m, fmt.Sprintf("%s: %q", label, m.name)})
		}
	}
	for _, s := range settings {
		if key := normalizeKey(s.name); key == "disabled" && s.parseBool() || key == "enabled" && !s.parseBool() {
			return config, false // before expansion, so that its unset variables are not errors
		}
	}

	var fileEnv map[string]string
	for _, s := range settings {
		switch normalizeKey(s.name) {
		case "command":
			config.Command = expandHome(strings.TrimSpace(s.parseString()))
		case "args":
			config.Args = s.parseList()
		case "env":
			config.Env = s.parseMap()
		case "envfile":
			fileEnv = s.loadEnvFile()
		case "cwd":
			config.Dir = s.parsePath()
		case "url", "serverurl", "httpurl":
			config.URL = strings.TrimSpace(s.parseString())
		case "headers":
			config.Headers = s.parseMap()
		case "type", "transport", "transporttype":
			config.SSE = s.isSSE()
		case "trust", "trusted":
			config.Trusted = s.parseBool()
		case "approve":
			if s.parseBool() {
				config.Options = []wield.Option{wield.Approve()}
			}
		case "includetools":
			config.Include = s.parseList()
		case "excludetools", "disabledtools":
			config.Exclude = append(config.Exclude, s.parseList()...)
		}
	}
	if fileEnv != nil {
		maps.Copy(fileEnv, config.Env)
		config.Env = fileEnv
	}
	if strings.TrimSpace(config.Name) == "" {
		f.reportErrorAt(server.offset, "a server's name is empty; set a name")
	} else if err := config.validateFields(); err != nil && len(f.errs) == previousErrorCount {
		f.reportErrorAt(server.offset, "%s: %v", label, err)
	}
	return config, true
}

// parseString returns a string with its variables expanded, or the source text of a number or boolean.
func (s setting) parseString() string {
	literal, ok := s.value.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		s.reportError("must be a string, in double quotes")
		return ""
	}
	return variablePattern.ReplaceAllStringFunc(literal.String(), s.expandVariable)
}

func (s setting) parseBool() bool {
	literal, _ := s.value.Value.(hujson.Literal)
	text := strings.ToLower(literal.String())
	if text != "true" && text != "false" {
		s.reportError("must be true or false")
	}
	return text == "true"
}

func (s setting) parseList() []string {
	array, ok := s.value.Value.(*hujson.Array)
	if !ok {
		s.reportError(`must be a list, such as ["a", "b"]`)
		return nil
	}
	list, label := make([]string, len(array.Elements)), s.label
	for i, element := range array.Elements {
		s.value, s.label = element, fmt.Sprintf("%s item %d", label, i+1)
		list[i] = s.parseString()
	}
	return list
}

func (s setting) parseMap() map[string]string {
	values := map[string]string{}
	for _, m := range s.parseObject(s.label, s.value) {
		if m.value.Value.Kind() != 'n' {
			values[strings.TrimSpace(m.name)] = setting{s.configFile, m, fmt.Sprintf("%s: %q", s.label, m.name)}.parseString()
		}
	}
	return values
}

func (s setting) isSSE() bool {
	switch normalizeKey(s.parseString()) {
	case "sse":
		return true
	case "", "stdio", "local", "http", "streamablehttp", "remote":
	default:
		s.reportError(`must be "stdio", "http" or "sse"`)
	}
	return false
}

// parsePath returns the value as a path. A relative path is resolved in the workspace directory.
func (s setting) parsePath() string {
	path := expandHome(s.parseString())
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(s.workspaceDir(), path)
}

func (s setting) loadEnvFile() map[string]string {
	path := s.parsePath()
	if path == "" {
		return nil
	}
	text, err := readText(path)
	if err != nil {
		s.reportError("cannot be read: %v", err)
		return nil
	}
	env, err := godotenv.UnmarshalBytes(text)
	if err != nil { // err is not reported, since it quotes the file's content
		s.reportError("names a file with invalid syntax; write each line of %s as NAME=value", path)
	}
	return env
}

func expandHome(path string) string {
	if home, err := os.UserHomeDir(); err == nil && (path == "~" || strings.HasPrefix(path, "~/")) {
		return home + path[1:]
	}
	return path
}

var variablePattern = regexp.MustCompile(`\$\{(?:(env|input|config|command):([^-}][^}:]*)|([A-Za-z_]\w*|/))(:-[^}]*)?\}`)

// expandVariable returns the value of reference, which has the form ${...}.
func (s setting) expandVariable(reference string) string {
	m := variablePattern.FindStringSubmatch(reference)
	source, name, fallback := m[1], m[2]+m[3], m[4]
	if source != "" && source != "env" {
		s.reportError("has ${%s:%s}, which only an editor can expand; use an environment variable, as ${env:NAME}", source, name)
		return ""
	}
	if source == "" {
		switch name {
		case "workspaceFolder", "workspaceRoot":
			return s.workspaceDir()
		case "workspaceFolderBasename":
			return filepath.Base(s.workspaceDir())
		case "userHome":
			return expandHome("~")
		case "pathSeparator", "/":
			return string(filepath.Separator)
		}
	}
	value, isSet := os.LookupEnv(name)
	if value == "" && fallback != "" {
		return strings.TrimPrefix(fallback, ":-")
	}
	if !isSet {
		s.reportError("needs the environment variable %s; set it, or give a default as ${%s:-value}", name, name)
	}
	return value
}

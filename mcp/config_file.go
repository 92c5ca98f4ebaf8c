package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a configuration file. The parser is recursive, so maxFileBrackets also bounds its stack.
const (
	maxFileBytes    = 16 << 20
	maxFileBrackets = 200_000
)

// ReadConfig reads the servers from a JSON file in the format of Claude Desktop,
// Claude Code, Cursor and VS Code: under "mcpServers" or "servers", with comments
// and trailing commas allowed. It omits servers that are "disabled", and expands
// ${VAR}, ${env:VAR} and ${VAR:-default} from the environment.
//
// The error lists every problem with its line and column, and quotes no value. The
// file names programs to run, so read only one that you would trust as a script.
func ReadConfig(path string) ([]Config, error) {
	text, err := readText(path)
	if err != nil {
		return nil, fmt.Errorf("mcp: %w", err)
	}
	return parseConfig(path, text)
}

// readText returns the file's content as UTF-8, decoding it according to its byte order mark.
func readText(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; check that it is the right file", path, maxFileBytes>>20)
	}
	return text, err
}

// A configFile is a configuration file being parsed, with the errors found so far.
type configFile struct {
	path string
	text []byte
	errs []error
}

const maxConfigErrors = 20

func (f *configFile) reportErrorAt(offset int, format string, args ...any) {
	if len(f.errs) == maxConfigErrors {
		return
	}
	before := f.text[:offset]
	line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
	f.errs = append(f.errs, fmt.Errorf("%s:%d:%d: %s", f.path, line, column, fmt.Sprintf(format, args...)))
}

func parseConfig(path string, text []byte) ([]Config, error) {
	f := &configFile{path: path, text: text}
	var configs []Config
	if root, ok := f.parseJSON(); ok {
		for _, server := range f.findServers(root) {
			if config, enabled := f.parseServer(server); enabled {
				configs = append(configs, config)
			}
		}
	}
	if len(f.errs) > 0 {
		return nil, errors.Join(f.errs...)
	}
	return configs, nil
}

const formatHint = `write {"mcpServers": {"NAME": {"command": "PROGRAM"}}}`

var syntaxErrorPattern = regexp.MustCompile(`(?s)^hujson: line (\d+), column (\d+): (.*)$`)

func (f *configFile) parseJSON() (hujson.Value, bool) {
	if bytes.Count(f.text, []byte("{"))+bytes.Count(f.text, []byte("[")) > maxFileBrackets {
		f.reportErrorAt(0, "the file is over the limit of %d objects and lists; move its servers to a separate file", maxFileBrackets)
		return hujson.Value{}, false
	}
	for offset, r := range string(f.text) {
		if r == 0 || r == utf8.RuneError && !bytes.HasPrefix(f.text[offset:], []byte("\ufffd")) {
			f.reportErrorAt(offset, "the file is not UTF-8 text; save it as UTF-8")
			return hujson.Value{}, false
		}
	}
	root, err := hujson.Parse(append(slices.Clip(f.text), '\n')) // the newline terminates a final line comment
	if err == nil {
		return root, true
	}
	offset, cause := 0, err.Error()
	if m := syntaxErrorPattern.FindStringSubmatch(cause); m != nil {
		line, _ := strconv.Atoi(m[1])
		column, _ := strconv.Atoi(m[2])
		for ; line > 1; line-- {
			offset += bytes.IndexByte(f.text[offset:], '\n') + 1
		}
		offset, cause = min(offset+column-1, len(f.text)), m[3]
		if errors.Is(err, io.ErrUnexpectedEOF) {
			offset = len(f.text)
		}
	}
	f.reportErrorAt(offset, "%s", explainSyntaxError(f.text, offset, cause))
	return root, false
}

// explainSyntaxError describes the syntax error at offset. The parser's message, cause, may quote a credential.
func explainSyntaxError(text []byte, offset int, cause string) string {
	switch r, _ := utf8.DecodeRune(text[offset:]); {
	case len(bytes.TrimSpace(text)) == 0:
		return "the file is empty; " + formatHint
	case offset == len(text):
		return "unexpected end of file; a closing brace, bracket or quote is missing"
	case r == '`':
		return "this looks like a Markdown fence; remove the lines of backticks"
	case r >= utf8.RuneSelf:
		return fmt.Sprintf("the character %q (%U) is not JSON here; use plain quotes, commas, colons and spaces", r, r)
	case strings.HasPrefix(cause, "invalid character"):
		return cause
	case r == '"':
		return `this string is not valid; keep it on one line, and write each \ as \\`
	}
	return "this is not JSON; put names and text in double quotes, and start a comment with //"
}

// An objectMember is a name and its value in a JSON object.
type objectMember struct {
	name   string
	offset int // of the name
	value  hujson.Value
}

// parseObject returns the members of v, except comments. Null has no members. label identifies v in errors.
func (f *configFile) parseObject(label string, v hujson.Value) []objectMember {
	object, ok := v.Value.(*hujson.Object)
	if !ok {
		if v.Value.Kind() != 'n' {
			f.reportErrorAt(v.StartOffset, "%s must be an object, in { }", label)
		}
		return nil
	}
	members, seen := make([]objectMember, len(object.Members)), map[string]bool{}
	for i, m := range object.Members {
		name := m.Name.Value.(hujson.Literal).String()
		if seen[name] && !isComment(name) {
			f.reportErrorAt(m.Name.StartOffset, "%s has %q twice; remove or rename one", label, name)
		}
		members[i], seen[name] = objectMember{name, m.Name.StartOffset, m.Value}, true
	}
	return slices.DeleteFunc(members, func(m objectMember) bool { return isComment(m.name) })
}

// isComment reports whether name is a member name that conventionally marks a comment in plain JSON.
func isComment(name string) bool {
	return strings.HasPrefix(name, "//") || name == "_comment" || name == "$comment"
}

var separatorRemover = strings.NewReplacer("_", "", "-", "", " ", "")

// normalizeKey lowercases name and removes its separators, so that mcpServers equals mcp_servers.
func normalizeKey(name string) string { return strings.ToLower(separatorRemover.Replace(name)) }

// findServers returns the server entries in root, which may also contain unrelated settings.
func (f *configFile) findServers(root hujson.Value) (servers []objectMember) {
	found, seen := false, map[string]bool{}
	var search func(label string, v hujson.Value)
	search = func(label string, v hujson.Value) {
		for _, m := range f.parseObject(label, v) {
			switch normalizeKey(m.name) {
			case "mcp": // in VS Code's settings
				search(strconv.Quote(m.name), m.value)
			case "mcpservers", "servers", "mcp.servers":
				found = true
				list := f.parseObject(strconv.Quote(m.name), m.value)
				for _, server := range list {
					if seen[server.name] {
						f.reportErrorAt(server.offset, "an earlier list has a server named %q; remove or rename one", server.name)
					}
				}
				for _, server := range list {
					seen[server.name] = true
				}
				servers = append(servers, list...)
			}
		}
	}
	search("the file", root)
	if !found && len(f.errs) == 0 {
		f.reportErrorAt(root.StartOffset, `the file has no "mcpServers" or "servers"; %s`, formatHint)
	}
	return servers
}

// workspaceDir returns the value of ${workspaceFolder}: the file's directory, or the parent of an editor's directory.
func (f *configFile) workspaceDir() string {
	path, _ := filepath.Abs(f.path) // Abs fails only without a working directory, and then opening f.path would have failed
	dir := filepath.Dir(path)
	if base := filepath.Base(dir); base == ".vscode" || base == ".cursor" {
		return filepath.Dir(dir)
	}
	return dir
}

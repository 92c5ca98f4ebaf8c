package mcp

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/wield/wield/internal/testutil"
	"golang.org/x/text/encoding/unicode"
)

// A printableConfig is a Config without the String method that hides its fields.
type printableConfig Config

func writeAndReadConfig(t *testing.T, path, text string) ([]printableConfig, error) {
	t.Helper()
	testutil.RequireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testutil.RequireNoError(t, os.WriteFile(path, []byte(text), 0o600))
	configs, err := ReadConfig(path)
	var list []printableConfig
	for _, c := range configs {
		list = append(list, printableConfig(c))
	}
	return list, err
}

func TestReadConfigFormatVariants(t *testing.T) {
	t.Setenv("SHOP_TOKEN", "t0ken")
	data, err := os.ReadFile("testdata/claude.json")
	testutil.RequireNoError(t, err)
	original := string(data)
	expected := []printableConfig{
		{Name: "files", Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem", "/srv/文档"}, Env: map[string]string{"LEVEL": "debug", "PORT": "8080"}},
		{Name: "shop", URL: "https://shop.example.com/mcp", Headers: map[string]string{"Authorization": "Bearer t0ken"}},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(original)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(original) }
	for name, text := range map[string]string{
		"original":        original,
		"BOM and CRLF":    "\ufeff" + replace("\n", "\r\n"),
		"UTF-16":          utf16,
		"comments":        "// mine\n" + replace(`"files": {`, `"//": "a remark", "files": { /* local */`) + "// the end",
		"trailing commas": replace("8080 }", "8080, },", `文档"]`, `文档",]`),
		"VS Code":         replace("mcpServers", "servers", "${SHOP_TOKEN:-none}", "${env:SHOP_TOKEN}", `"command": "npx"`, `"type": "stdio", "command": "npx"`),
		"settings.json":   `{"mcp": ` + replace("mcpServers", "servers") + "}",
		"other spellings": replace("mcpServers", "MCP_Servers", `"url"`, `"serverUrl"`, `"http"`, `"Streamable-HTTP"`, `"disabled": true`, `"Enabled": "false"`),
		"nulls":           replace(`"type": "http"`, `"command": null, "env": null`),
	} {
		if got, err := writeAndReadConfig(t, filepath.Join(t.TempDir(), "mcp.json"), text); err != nil || !reflect.DeepEqual(got, expected) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestReadConfigSettings(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("EMPTY", "")
	t.Setenv("NESTED", "${EMPTY}")
	testutil.RequireNoError(t, os.WriteFile(filepath.Join(dir, ".env"), []byte("\ufeff# keys\r\nA=1\r\nexport B=\"2 3\"\r\n"), 0o600))
	got, err := writeAndReadConfig(t, filepath.Join(dir, ".vscode", "mcp.json"), `{"servers": {
		"a": {"command": "x", "args": ["${workspaceFolder}", "${EMPTY}", "${EMPTY:-d}", "${env:NEVER_SET:-}", "${NESTED}", "$HOME", "${1}"],
			"cwd": "sub", "envFile": ".env", "env": {"A": "own"}, "trust": true, "includeTools": [], "disabledTools": ["rm"]},
		"b": {"type": "sse", "url": "http://localhost:1/sse", "approve": true}}}`)
	testutil.RequireNoError(t, err)
	expected := printableConfig{
		Name: "a", Command: "x", Args: []string{dir, "", "d", "", "${EMPTY}", "$HOME", "${1}"}, Dir: filepath.Join(dir, "sub"),
		Env: map[string]string{"A": "own", "B": "2 3"}, Trusted: true, Include: []string{}, Exclude: []string{"rm"},
	}
	if !reflect.DeepEqual(got[0], expected) || !got[1].SSE || len(got[1].Options) != 1 {
		t.Errorf("got %+v", got)
	}
}

func formatServerFile(settings string) string {
	return "{\"mcpServers\": {\n\"s\": {" + settings + "}}}"
}

var invalidFiles = map[string]string{
	"":                      "f:1:1: the file is empty",
	"[]":                    "f:1:1: the file must be an object",
	`{"tools": {}}`:         `f:1:1: the file has no "mcpServers"`,
	`{"mcpServers": [`:      "f:1:17: unexpected end of file",
	`{"mcpServers": []}`:    `f:1:16: "mcpServers" must be an object`,
	"{\"\xd6\xd0\": 1}":     "f:1:3: the file is not UTF-8",
	`{"名字"：1}`:              "f:1:6: the character '：'",
	`{“a”: 1}`:              "f:1:2: the character '“'",
	`{"servers": {"": {}}}`: "a server's name is empty",
	`{"servers": {"s": {"command": "a"}, "s": {"command": "b"}}}`:                 `f:1:37: "servers" has "s" twice`,
	`{"servers": {"s": {"command": "a"}}, "mcpServers": {"s": {"command": "b"}}}`: `an earlier list has a server named "s"`,

	"```json\n{}\n```": "f:1:1: this looks like a Markdown fence",
	formatServerFile(`"url": "http://a", "headers": {"K": "Bearer\u00a0sk-secret"}`): "invisible character (U+00A0)",
	formatServerFile(``): `f:2:1: server "s": neither a command nor a url`,
	formatServerFile(`"command": "a", "url": "http://a"`):                   "both a command and a url",
	formatServerFile(`"command": "a" "args": []`):                           `f:2:22: invalid character '"' after object value`,
	formatServerFile(`"command": "C:\sk-secret"`):                           `f:2:18: this string is not valid`,
	formatServerFile(`"command": sk-secret`):                                "f:2:18: this is not JSON",
	formatServerFile(`"command": ["a"]`):                                    `f:2:18: server "s": "command" must be a string`,
	formatServerFile(`"command": "a", "args": "sk-secret"`):                 `"args" must be a list`,
	formatServerFile(`"command": "a", "args": [{}]`):                        `"args" item 1 must be a string`,
	formatServerFile(`"command": "a", "disabled": "yes"`):                   "must be true or false",
	formatServerFile(`"command": "a", "envFile": "none"`):                   "cannot be read",
	formatServerFile(`"command": "a", "env": {"K": "${NEVER_SET}"}`):        `f:2:36: server "s": "env": "K" needs the environment variable NEVER_SET`,
	formatServerFile(`"command": "a", "env": {"K": "${input:api-key}"}`):    "only an editor can expand",
	formatServerFile(`"url": "example.com/sk-secret"`):                      "the url is not valid",
	formatServerFile(`"url": "http://a", "type": "ws"`):                     `must be "stdio", "http" or "sse"`,
	formatServerFile(`"url": "http://a", "headers": {"K: sk-secret": ""}`):  "invalid name",
	formatServerFile(`"url": "http://a", "headers": {"K": "sk-secret\nX"}`): "line break",
}

func TestReadConfigErrors(t *testing.T) {
	for text, expected := range invalidFiles {
		_, err := parseConfig("f", []byte(text))
		if err == nil || !strings.Contains(err.Error(), expected) || strings.Contains(err.Error(), "sk-secret") {
			t.Errorf("%s\ngot %v\nexpected %s", text, err, expected)
		}
	}
	if _, err := parseConfig("f", []byte(strings.Repeat("[", 1<<20))); err == nil || !strings.Contains(err.Error(), "over the limit") {
		t.Errorf("deep nesting returned %v", err)
	}
}

func FuzzParseConfig(f *testing.F) {
	for text := range invalidFiles {
		f.Add([]byte(text))
	}
	f.Add([]byte(formatServerFile(`"command": "a", "args": ["${A:-b}"], // c` + "\n")))
	f.Fuzz(func(t *testing.T, text []byte) {
		if strings.Contains(normalizeKey(string(text)), "envfile") {
			t.Skip("would open files")
		}
		configs, err := parseConfig("f", text)
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Errorf("the error has no position: %v", err)
		}
		for _, c := range configs {
			if err := c.validateFields(); err != nil {
				t.Errorf("accepted %v: %v", c, err)
			}
		}
	})
}

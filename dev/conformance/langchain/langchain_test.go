package langchain

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/provider"
)

type object = map[string]any

// A difference is a deliberate deviation from LangChain's definition of a tool.
type difference struct {
	name      string                // the row in docs/langchain.md that gives the reason
	tool      string                // the tool that it applies to; empty means all tools
	transform func(function object) // converts LangChain's definition to wield's
}

var differences = []difference{
	{"Unknown arguments", "", func(f object) { forbidAdditionalProperties(f["parameters"]) }},
	{"Optional parameters", "list_users", func(f object) {
		team := getParameter(f, "team")
		delete(team, "anyOf")
		delete(team, "default")
		team["type"] = []any{"string", "null"}
	}},
	{"Sized integers", "set_volume", func(f object) {
		level := getParameter(f, "level")
		level["minimum"], level["maximum"] = 0.0, 255.0
	}},
	{"Returns", "translate_text", func(f object) {
		f["description"] = f["description"].(string) + "\n\nReturns: the translation."
	}},
	{"Paragraphs", "delete_file", func(f object) {
		f["description"] = strings.Replace(f["description"].(string), ". ", ".\n\n", 1)
	}},
}

func getParameter(function object, name string) object {
	return function["parameters"].(object)["properties"].(object)[name].(object)
}

func forbidAdditionalProperties(schema any) {
	s, ok := schema.(object)
	if !ok {
		return
	}
	forbidAdditionalProperties(s["items"])
	if properties, ok := s["properties"].(object); ok {
		s["additionalProperties"] = false
		for _, p := range properties {
			forbidAdditionalProperties(p)
		}
	}
}

func TestSameSchemaAsLangChain(t *testing.T) {
	python := os.Getenv("WIELD_PYTHON")
	if python == "" {
		testenv.SkipOrFail(t, "WIELD_PYTHON, the path of a Python with dev/conformance/langchain/requirements.txt installed")
	}
	cmd := exec.CommandContext(t.Context(), python, "tools.py")
	cmd.Stderr = t.Output()
	langChainJSON, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	wieldJSON, err := provider.ToolsJSON("openai-chat", Tools()...)
	if err != nil {
		t.Fatal(err)
	}
	langChainTools, wieldTools := decodeTools(t, langChainJSON), decodeTools(t, wieldJSON)
	if len(langChainTools) != len(wieldTools) || len(wieldTools) < 20 {
		t.Fatalf("Python has %d tools and Go has %d; expected equal counts of 20 or more", len(langChainTools), len(wieldTools))
	}
	for i, tool := range Tools() {
		t.Run(tool.Name(), func(t *testing.T) {
			for _, d := range differences {
				if d.tool != "" && d.tool != tool.Name() {
					continue
				}
				before := encodeTool(langChainTools[i])
				d.transform(langChainTools[i]["function"].(object))
				if bytes.Equal(before, encodeTool(langChainTools[i])) {
					t.Errorf("%q is no longer a difference", d.name)
				}
			}
			if !reflect.DeepEqual(wieldTools[i], langChainTools[i]) {
				t.Errorf("got      %s\nexpected %s", encodeTool(wieldTools[i]), encodeTool(langChainTools[i]))
			}
		})
	}
}

func TestEachDifferenceIsDocumented(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.GetRootDir(), "docs", "langchain.md"))
	if err != nil {
		t.Fatal(err)
	}
	var documented, expected []string
	for _, row := range regexp.MustCompile(`(?m)^\| \*\*(.+?)\*\* \|`).FindAllSubmatch(page, -1) {
		documented = append(documented, string(row[1]))
	}
	for _, d := range differences {
		expected = append(expected, d.name)
	}
	if !slices.Equal(documented, expected) {
		t.Errorf("the docs list %q, expected %q", documented, expected)
	}
}

func decodeTools(t *testing.T, text []byte) (tools []object) {
	t.Helper()
	if err := json.Unmarshal(text, &tools); err != nil {
		t.Fatal(err)
	}
	return tools
}

func encodeTool(tool object) []byte {
	text, _ := json.Marshal(tool) // a decoded JSON value always encodes
	return text
}

package eval_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/wield/wield/eval"
	"github.com/wield/wield/wieldtest"
)

const (
	firstCase  = `{"id":"a","question":"杭州冷吗？","calls":[{"name":"get_weather","args":{"city":"杭州"}}]}`
	secondCase = `{"id":7,"question":"مرحبا","calls":[]}`
	sampleFile = firstCase + "\n" + secondCase + "\n"
)

func TestReadAcceptsFileFormats(t *testing.T) {
	formatCases := func(cases []eval.Case) (text string) {
		for _, c := range cases {
			calls, _ := json.Marshal(c.Calls)
			text += fmt.Sprintf("%s %v %s;", c.ID, c.Messages, calls)
		}
		return text
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleFile)
	const expected = `a [user: 杭州冷吗？] [{"name":"get_weather","args":{"city":"杭州"}}];7 [user: مرحبا] null;`
	for name, text := range map[string]string{
		"plain":       sampleFile,
		"BOM":         "\uFEFF" + sampleFile,
		"UTF-16":      utf16,
		"CRLF":        strings.ReplaceAll(sampleFile, "\n", "\r\n"),
		"CR":          "# weather\r" + strings.ReplaceAll(sampleFile, "\n", "\r"),
		"joined":      "\uFEFF" + firstCase + "\n\uFEFF" + secondCase,
		"blank lines": "\n \t\n" + firstCase + "\n\n\n" + secondCase,
		"comments":    "// weather\n" + firstCase + "\n  # " + firstCase + "\n" + secondCase,
		"fenced":      "```jsonl\n" + sampleFile + "```",
		"array":       "[\n" + firstCase + ",\n" + secondCase + "\n]\n",
		"commas":      firstCase + ",\n" + secondCase + ",\n",
		"indented":    strings.ReplaceAll(sampleFile, ",", ",\n  "),
		"capitals":    strings.NewReplacer("question", "Question", "calls", "CALLS", "name", "Name").Replace(sampleFile),
		"notes":       strings.ReplaceAll(sampleFile, `{"id"`, `{"note":"mine","tools":null,"id"`),
		"logged":      strings.Replace(sampleFile, `"args":{"city":"杭州"}`, `"arguments":"{\"city\":\"杭州\"}"`, 1),
	} {
		if cases, err := eval.Read(strings.NewReader(text), "f"); err != nil || formatCases(cases) != expected {
			t.Errorf("%s: got %s, %v", name, formatCases(cases), err)
		}
	}
}

func TestReadErrorsIncludeLineAndFix(t *testing.T) {
	for line, expected := range map[string]string{
		`{"question":"?"}`:                        `needs "calls"`,
		`{"question":"?","call":["f"]}`:           `write "calls"`,
		`{"question":"?","calls":[],"tool":[]}`:   `write "tools"`,
		`{"question":"?","calls":[],"calls":[]}`:  `"calls" is given twice`,
		`{"question":"?","calls":[],"Calls":[1]}`: `"calls" is given twice`,
		`{"question":" ","calls":[]}`:             "has no question",
		`{"question":"?","calls":[]`:              "not valid JSON",
		`{“question”:“?”}`:                        "'“'",
		"{\"question\":\"\xba\xbc\xd6\xdd\"}":     "save the file as UTF-8",
		`"weather"`:                               "a case is a JSON object",

		`{"question":"?","calls":[{"name":"f","arg":{}}]}`:                  `call 1: "arg" is not a known member`,
		`{"question":"?","calls":[{"name":"f","accept":{"a":1}}]}`:          "a list of values",
		`{"messages":[{"role":"tool","content":""}],"calls":[]}`:            "use system, user or assistant",
		`{"question":"?","tools":[{"name":"f","parameters":7}],"calls":[]}`: `tool "f"`,
	} {
		_, err := eval.Read(strings.NewReader(firstCase+"\r\n\r\n"+line+"\n"+secondCase), "f")
		if err == nil || !strings.HasPrefix(err.Error(), "f:3: ") || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected line 3 and %q", line, err, expected)
		}
	}
	if _, err := eval.Read(strings.NewReader("\uFEFF\n"), "f"); err == nil || !strings.Contains(err.Error(), "contains no cases") {
		t.Errorf("an empty file: got %v", err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sampleFile, `{"city":"杭州"}`)
	f.Add(`[{"messages":[{"role":"user","content":"?"}],"tools":[{"name":"get_weather"}],"calls":[{"name":"get_weather","accept":{"a":[[{"b":[1e999]}],""]}}]}]`, `{"a":[{"b":1}]}`)
	f.Fuzz(func(t *testing.T, text, args string) {
		cases, err := eval.Read(strings.NewReader(text), "f")
		if (err == nil) == (len(cases) == 0) {
			t.Fatalf("got %d cases and %v", len(cases), err)
		}
		report, err := eval.Suite{Cases: cases}.Run(t.Context(), newVariant(wieldtest.Always(wieldtest.Call("get_weather", args))))
		if err == nil && (len(report.Variants[0].Trials) != len(cases) || report.String() == "") {
			t.Errorf("got %v for %d cases", report, len(cases))
		}
	})
}

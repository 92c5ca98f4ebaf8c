package doccomment

import (
	"fmt"
	"go/ast"
	"go/format"
	goparser "go/parser"
	"go/token"
	"slices"
	"strings"
	"testing"
)

func buildSource(comment, name string) string {
	if !strings.HasPrefix(comment, "/*") {
		comment = "// " + strings.ReplaceAll(comment, "\n", "\n// ")
	}
	return "package p\n\n" + comment + "\nfunc " + name + "() {}\n"
}

// summarizeDoc returns everything that Parse finds in the first function of src, on one line.
func summarizeDoc(src string) (string, error) {
	file, err := goparser.ParseFile(token.NewFileSet(), "", src, goparser.ParseComments)
	if err != nil {
		return "", err
	}
	fn, ok := file.Decls[0].(*ast.FuncDecl)
	if !ok {
		return "", fmt.Errorf("no function in %q", src)
	}
	doc, problems := Parse(fn.Name.Name, fn.Doc, func(name string) bool {
		return slices.Contains([]string{"city", "unit", "args", "example", "Example", "Limit"}, name)
	})
	parts := []string{doc.Description}
	for _, p := range doc.Params {
		o := p.Options
		for i, v := range []*Value{o.Default, o.Min, o.Max, o.Pattern, o.Format} {
			if v != nil {
				p.Name += fmt.Sprintf(" %s=%s", []string{"default", "min", "max", "pattern", "format"}[i], v.Text)
			}
		}
		for _, v := range o.Enum {
			p.Name += " <" + v.Text + ">"
		}
		for _, word := range o.Annotations {
			p.Name += " ~" + word
		}
		if o.Secret {
			p.Name += " secret"
		}
		parts = append(parts, p.Name+" = "+p.Text)
	}
	if doc.Returns != "" {
		parts = append(parts, "returns "+doc.Returns)
	}
	for _, p := range problems {
		parts = append(parts, "! "+p.Message)
	}
	return strings.Join(parts, " ¦ "), nil
}

const weatherSummary = "Tells the weather. ¦ city = the city's name ¦ unit default=c = the scale ¦ returns the sky"

var docCases = []struct{ name, comment, expected string }{
	{"list", "GetWeather tells the weather.\n\nArgs:\n  - city: the city's name\n  - unit (default=c): the scale\n\nReturns: the sky", weatherSummary},
	{"block", "GetWeather tells the weather.\n\nArgs:\n    city: the city's\n        name\n    unit (default=c): the scale\n\nReturns:\n    the sky", weatherSummary},
	{"no blank lines", "Tells the\nweather.\nArgs:\n  city: the city's name\n  unit (default=c): the scale\nReturns: the\n  sky", weatherSummary},
	{"flat", "Tells the weather.\nargs:\ncity: the city's\nname\nunit (default=c): the scale\nreturns: the sky", weatherSummary},
	{"flat list", "Tells the weather.\n\nPARAMETERS:\n* city - the city's name\n* `unit` (default=c) - the scale\n\nReturn: the sky", weatherSummary},
	{"numbered", "Tells the weather.\n\nArgs:\n 1. city: the city's name\n 2. unit(default = \"c\"):the scale\n\nReturns: the sky", weatherSummary},
	{"full width", "GetWeather：Tells the weather.\n\nArgs：\n\u3000city：the city's name\n\u3000unit（default＝“c”）：the scale\n\nReturns：the sky", weatherSummary},
	{"first on the heading's line", "Tells the weather.\n\nArgs: city: the city's name\n      unit (default=c): the scale\n      Returns: the sky", weatherSummary},
	{"Go's headings", "Tells the weather.\n\n# Args\n\n  - city: the city's name\n\n  - unit (default='c'): the scale\n\n# Returns\n\nthe sky", weatherSummary},
	{"returns first", "Tells the weather.\n\nReturns: the sky\nArgs:\n\tcity: the city's name\n\tunit (default=c): the scale", weatherSummary},
	{"block comment", "/*\nTells the weather.\n\nArgs:\n  city: the city's name\n  unit (default=c): the scale\n\nReturns: the sky\n*/", weatherSummary},
	{"starred comment", "/**\n * Tells the weather.\n *\n * Args:\n *   city: the city's name\n *   unit (default=c): the scale\n * Returns: the sky\n */", weatherSummary},
	{"unknown parameter", "Args:\n  - city: a\n  - town: b", " ¦ city = a ¦ town = b"},
	{"lists and code in the description", "GetWeather says \"this\", `that`:\n  - one\n    more\n  - two\n\nAnd then:\n\n\tx := 1\n\ty := 2", "Says \"this\", `that`:\n- one more\n- two\n\nAnd then:\n\nx := 1\ny := 2"},
	{"text after the parameters", "Tells.\n\nArgs:\n  - city: a\n\nDo not retry.\n\nNote: slow.", "Tells.\n\nDo not retry.\n\nNote: slow. ¦ city = a"},
	{"nested list", "Args:\n  - unit: one of:\n      - c: cold\n      - f: far\n  - city: a", " ¦ unit = one of:\n- c: cold\n- f: far ¦ city = a"},
	{"colons in the text", "Args:\n  city: see\n  https://example.com\n  例如：杭州\n  unit: a: b\n    note: c", " ¦ city = see https://example.com 例如：杭州 ¦ unit = a: b note: c"},
	{"a parameter called args", "Args:\n  - args: the words\n  - city", " ¦ args = the words ¦ city = "},
	{"prose", "Takes two\narguments: a and b.\n\nArgs: none", "Takes two arguments: a and b."},
	{"Chinese", "GetWeather获取城市的\n天气。\n参数：\n  city：城市\n返回：天气", "获取城市的天气。 ¦ city = 城市 ¦ returns 天气"},
	{"options", "Args:\n  - city (pattern=^(a|b){1,2}\\)$, format=email,\n    secret): x (y)\n  - unit (enum=a b|\"c,|\"｜d， min=-1, max=2, default=[1,2])", " ¦ city pattern=^(a|b){1,2}\\)$ format=email secret = x (y) ¦ unit default=[1,2] min=-1 max=2 <a b> <c,|> <d> = "},
	{"a missing comma", "Args:\n  - city (min=1 max=2): x", ` ¦ city =  ¦ ! parameter city: min: "1 max=2" contains another option; separate options with commas, or put the value in quotes`},
	{"bold headings", "Tells the weather.\n\n**Args:**\n  - city: the city's name\n  - unit (default=c): the scale\n\n**Returns**: the sky", weatherSummary},
	{"no colon", "Tells the weather.\n\nParameters\n  city: the city's name\n  unit (default=c): the scale\n\n返回结果：the sky", weatherSummary},
	{"types", "参数说明：\n  city (dict[str, int]): a\n  unit (*Unit, optional, default=c): b", " ¦ city ~dict[str, int] = a ¦ unit default=c ~*Unit ~optional = b"},
	{"a heading that is a parameter too", "Args:\n  - city: a\n\nExample: Oslo", "Example: Oslo ¦ city = a"},
	{"unknown names", "Args:\n  Limit: a\n  Example: 5\n  Default: 1\n  Ofset: b\n  max-rows: c", " ¦ Limit = a ¦ Example = 5 Default: 1 ¦ Ofset = b ¦ max-rows = c"},
	{"a field of a parameter", "Args:\n  - city: a\n  - city.zip: b", " ¦ city = a\n- city.zip: b"},
	{"options as code", "Args:\n  - city: such as f(max=1) or `(min=2)`", " ¦ city = such as f(max=1) or `(min=2)`"},
	{"a docstring with its indentation", "Tells.\n\n    Args:\n        city: a\n    Raises: b\n    Returns:\n        c\n    Note: d", "Tells.\nRaises: b\nNote: d ¦ city = a ¦ returns c"},
	{"no name", "Args:\n  - the city's name", ` ¦ ! cannot tell which parameter "the city's name" describes; write it as "name: text"`},
}

// Each comment must parse the same as typed, after gofmt, and with a BOM and CRLF.
func TestParse(t *testing.T) {
	for _, c := range docCases {
		t.Run(c.name, func(t *testing.T) {
			src := buildSource(c.comment, "GetWeather")
			formatted, err := format.Source([]byte(src))
			if err != nil {
				t.Fatal(err)
			}
			for _, src := range []string{src, string(formatted), "\uFEFF" + strings.ReplaceAll(src, "\n", "\r\n")} {
				if got, err := summarizeDoc(src); got != c.expected || err != nil {
					t.Errorf("%s\ngot      %q, %v\nexpected %q", src, got, err, c.expected)
				}
			}
		})
	}
}

// Each of these comments is a malformed entry or option, and must not be parsed as prose.
func TestMalformedEntriesAreReported(t *testing.T) {
	for comment, expected := range map[string]string{
		"Args:\n  - city: a\n  unit: b":                "whether",
		"Args:\n  - city: a\n  -unit: b":               "whether",
		"Args:\n  - city: a\n  - unit the scale":       "whether",
		"Args:\n  city: a\n  unit string: b":           "whether",
		"Args:\n  city: a\n  unit, args: b":            "whether",
		"Args:\n  city: a\n  unit [default=c]: b":      "whether",
		"Args:\n  city: a\n    unit: b":                "whether",
		"Args:\n  - unit: the scale (default=c)":       "in its text",
		"Args:\n  - unit: (str, default=c) the scale":  "in its text",
		"Args:\n  - unit：单位（default=c）":                "in its text",
		"Args: city: a, unit: b":                       "whether",
		"Tells. Args: unit (default=c): a":             `outside "Args:"`,
		"Args:\n  - unit (default=:)): a":              "an extra",
		"Inputs:\n  - unit (default=c): the scale":     `outside "Args:"`,
		"Args:\n  - unit (enum=[c, f]): the scale":     "one member",
		"Args:\n  - unit (enum=摄氏、华氏): the scale":      "one member",
		"Args:\n  - unit (enum=c/f): the scale":        "one member",
		"Args:\n  - unit (default=c；min=1): the scale": "another option",
	} {
		if got, _ := summarizeDoc(buildSource(comment, "F")); !strings.Contains(got, "! ") || !strings.Contains(got, expected) {
			t.Errorf("%q was parsed as %q", comment, got)
		}
	}
}

func TestTrimFuncName(t *testing.T) {
	for _, c := range [][3]string{
		{"Add", "Add adds two numbers.", "Adds two numbers."},
		{"Add", "Add two numbers.", "Add two numbers."},
		{"List", "List files in a folder.", "List files in a folder."},
		{"Search", "Search looks for a word.", "Looks for a word."},
		{"ping", "ping checks that it is up.", "Checks that it is up."},
		{"Enter", "Enter logs in a user.", "Logs in a user."},
		{"Hi", "Hi greets.", "Greets."},
		{"Refund", "Refund gives money back.", "Gives money back."},
		{"Get", "Gets a thing.", "Gets a thing."},
		{"Calculator", "Calculator 计算表达式。", "计算表达式。"},
		{"Calculator", "Calculator: evaluate it", "Evaluate it"},
		{"查询", "查询天气。", "查询天气。"},
		{"GetURL", "GetURL", ""},
	} {
		if got := trimFuncName(c[1], c[0]); got != c[2] {
			t.Errorf("%s, %q: got %q, expected %q", c[0], c[1], got, c[2])
		}
	}
}

func TestDescribeMisspelling(t *testing.T) {
	for expected, comments := range map[bool][]string{
		true: {
			"// wield:tool", "//Wield:tool readonly", "//wield: tool", "//wield：tool", "// WIELD:TOOL name=x approve", "//wield tool", "///wield:tool",
			"/* wield:tool */", "//go:wield:tool", "//weild:tool", "//wield:tools", "//wield:Tool", "//wield:tool:readonly", "// wield:tool raedonly", "// wield:open",
			"/*\nDoes it.\n\nwield:tool\n*/",
		},
		false: {
			"//wield:tool", "//wield:tool\treadonly", "//wield:open", "//wield:ignore name", "// wield tools are functions.", "// wield.Tool is a type.",
			`// wield: tool "x": failed`, "//\t//wield:tool", "// //wield:tool", "/*\n//wield:tool\nfunc Old() {}\n*/", "// Put //wield:tool on it.",
		},
	} {
		for _, text := range comments {
			if message := DescribeMisspelling(&ast.Comment{Text: text}); (message != "") != expected {
				t.Errorf("%q: got %q", text, message)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, c := range docCases {
		f.Add(c.comment, `readonly name="a b" timeout=1s // why`)
	}
	f.Fuzz(func(t *testing.T, comment, options string) {
		group := &ast.CommentGroup{List: []*ast.Comment{{Slash: 1, Text: Tool + " " + options}}}
		if d, _ := ParseDirective(group); !d.Pos.IsValid() {
			t.Errorf("the directive was not found: %+v", d)
		}
		src := buildSource(comment, "GetWeather")
		unix, err := summarizeDoc(src)
		if err != nil || strings.Contains(src, "\r") {
			return
		}
		if windows, _ := summarizeDoc(strings.ReplaceAll(src, "\n", "\r\n")); windows != unix {
			t.Errorf("got %q with CRLF and %q with LF", windows, unix)
		}
	})
}

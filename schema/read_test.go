package schema_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield/schema"
)

// wrapAsPropertyX returns the schema of an object whose one optional property, x, has the given schema.
func wrapAsPropertyX(x string) string {
	return `{"type":"object","properties":{"x":` + x + `},"additionalProperties":false,
		"$defs":{"n":{"type":"integer","default":4}}}`
}

const petUnionSchema = `{"oneOf":[
	{"type":"object","properties":{"kind":{"const":"cat"},"lives":{"type":"integer","default":9}},"required":["kind"],"additionalProperties":false},
	{"type":"object","properties":{"kind":{"const":"dog"},"age":{"type":"integer"},"name":{"type":"string"}},"required":["kind","age","name"]}]}`

// Each of valueCases is the schema of x, the input for x, and either the expected value or the rejected paths.
var valueCases = [][3]string{
	{`{"type":"integer"}`, `"5.0"`, `5`},
	{`{"type":"integer"}`, `-0.0`, `0`},
	{`{"type":"integer"}`, `1200e-2`, `12`},
	{`{"type":"integer"}`, `"1.000"`, `/x`},
	{`{"type":"integer"}`, `"007"`, `/x`},
	{`{"type":"integer"}`, `"0x10"`, `/x`},
	{`{"type":"integer"}`, `"1_000"`, `/x`},
	{`{"type":"integer"}`, `"null"`, `/x`},
	{`{"type":"integer"}`, `[5]`, `/x`},
	{`{"type":"integer"}`, `1e1000001`, `/x`},
	{`{"type":"number"}`, `"Infinity"`, `/x`},
	{`{"type":"number","exclusiveMinimum":0.1}`, `0.10`, `/x`},
	{`{"type":"number","exclusiveMinimum":0.1}`, `0.10000000000000000001`, `0.10000000000000000001`},
	{`{"type":"number","minimum":0,"exclusiveMinimum":true}`, `0`, `/x`},
	{`{"type":"number","multipleOf":0.1}`, `"0.3"`, `0.3`},
	{`{"type":"number","multipleOf":0.1}`, `0.35`, `/x`},
	{`{"type":"number","multipleOf":0.1}`, `1e1000001`, `/x`},
	{`{"enum":[{}],"properties":{"n":{"default":1}}}`, `{}`, `{}`},
	{`{"enum":[` + strings.Repeat(`0,`, 20) + `"a"]}`, `"0"`, `0`},
	{`{"type":"boolean"}`, `"True"`, `true`},
	{`{"type":"boolean"}`, `1`, `/x`},
	{`{"type":"string"}`, `true`, `/x`},
	{`{"type":"string"}`, `"\ud83c"`, `"\ufffd"`},
	{`{"type":"string","format":"email"}`, `"me"`, `"me"`},
	{`{"type":"string","pattern":"^(?!a)"}`, `"b"`, `"b"`},
	{`{"type":"string","pattern":"^(?!a)"}`, `"a"`, `/x`},
	{`{"type":"string","not":{"pattern":"^(?=a)"}}`, `"a"`, `/x`},
	{`{"type":"string","pattern":"^(a)\\1"}`, `"aa"`, `"aa"`},
	{`{"type":"string","not":{"pattern":"^(a)\\1"}}`, `"b"`, `"b"`},
	{`{"type":"string","pattern":"^[\\u4e00-\\u9fa5]+$"}`, `"b"`, `/x`},
	{`{"type":["string","array"]}`, `"[1]"`, `"[1]"`},
	{`{"type":["integer","null"]}`, `"3"`, `3`},
	{`{}`, `"5"`, `"5"`},
	{`{}`, `null`, `null`},
	{`{}`, `{"a":[{"b":1,"b":2}]}`, `/x/a/0/b`},
	{`{}`, `{"b":{"c":1,"d":2},"b":{"d":2.0,"c":1}}`, `{"b":{"c":1,"d":2}}`},
	{`{"enum":[1,2]}`, `"2"`, `2`},
	{`{"enum":["Mb","MB"]}`, `" MB "`, `"MB"`},
	{`{"const":"On"}`, `"ON"`, `"On"`},
	{`{"type":"array","items":{"type":"integer"}}`, `"[1, '2',]"`, `[1,2]`},
	{`{"type":"array"}`, `"{}"`, `/x`},
	{`{"type":"array","items":{"type":"integer"},"uniqueItems":true}`, `[1,"1"]`, `/x`},
	{`{"type":"array","items":[{"type":"integer"},{"type":"string"}],"additionalItems":false}`, `["1","1"]`, `[1,"1"]`},
	{`{"type":"array","prefixItems":[{"type":"integer"}],"items":false}`, `[1,2]`, `/x/1`},
	{`{"type":"object","additionalProperties":{"type":"integer"}}`, `{"a":null}`, `/x/a`},
	{`{"type":"object"}`, `"{\"a\":1,\"a\":2}"`, `/x/a`},
	{`{"patternProperties":{"^n":{"type":"integer"}},"additionalProperties":false}`, `{"n1":"1"}`, `{"n1":1}`},
	{`{"patternProperties":{"^(n)\\1":{"type":"integer"}},"additionalProperties":false,"not":false}`, `{"nn":1}`, `{"nn":1}`},
	{`{"dependentRequired":{"a":["b"]}}`, `{"a":1}`, `/x/b`},
	{`{"if":{"required":["a"]},"then":{"properties":{"b":{"maximum":1}}}}`, `{"a":1,"b":2}`, `/x/b`},
	{`{"allOf":[{"minimum":9},{"type":"integer"}]}`, `"5"`, `/x`},
	{`{"anyOf":[{"enum":["auto"]},{"type":"integer"}]}`, `"5"`, `5`},
	{`{"anyOf":[{"enum":["auto"]},{"type":"string"}]}`, `"AUTO"`, `"AUTO"`},
	{`{"anyOf":[{"const":"Mb"},{"const":"MB"}]}`, `"mb"`, `/x`},
	{`{"anyOf":[{"type":"integer"},{"type":"number"}]}`, `"5"`, `5`},
	{`{"anyOf":[{"$ref":"#/$defs/n"},{"type":"null"}]}`, `"5"`, `5`},
	{`{"anyOf":[{"type":"array","items":{"type":"integer"}},{"type":"null"}]}`, `"[1,\"a\"]"`, `/x/1`},
	{`{"oneOf":[{"type":"integer"},{"type":"number"}]}`, `5`, `/x`},
	{petUnionSchema, `{"kind":"Cat"}`, `{"kind":"cat","lives":9}`},
	{petUnionSchema, `{"kind":"dog"}`, `/x/age /x/name`},
	{`{"properties":{"n":{"$ref":"#/$defs/n"}}}`, `{"n":null}`, `{"n":4}`},
	{`{"properties":{"n":{"type":"integer","default":"none"}}}`, `{}`, `{}`},
	{`{"properties":{"n":{"type":"integer","default":null}}}`, `{}`, `{}`},
	{`{"properties":{"n":{"type":"boolean","default":"false"}}}`, `{}`, `{"n":false}`},
	{`{"properties":{"n":{"default":1}},"required":["n"]}`, `{}`, `{"n":1}`},
	{`{"properties":{"a b%":{"not":{"const":3},"default":3},"m":{"default":1}}}`, `{}`, `{"m":1}`},
	{`{"properties":{"n":{"default":1}},"propertyNames":{"const":"m"}}`, `{}`, `{}`},
	{`{"properties":{"n":{"default":1}},"oneOf":[{"not":{"required":["n"]}}]}`, `{}`, `{}`},
	{`{"properties":{"n":{"default":1}},"oneOf":[{"not":{}}]}`, `{}`, `/x`},
	{`{"properties":{"n":{"default":1}},"maxProperties":1}`, `{"m":1}`, `{"m":1}`},
	{`{"properties":{"o":{"default":{},"properties":{"n":{"default":1}}}}}`, `{}`, `{"o":{"n":1}}`},
	{`{"properties":{"o":{"default":{},"$ref":"#/properties/x"}}}`, `{}`, `{}`},
}

func TestReadValues(t *testing.T) {
	for _, c := range valueCases {
		t.Run(c[1], func(t *testing.T) {
			t.Log(c[0])
			s, raw := parseSchema(t, wrapAsPropertyX(c[0])), `{"x":`+c[1]+`}`
			if c[2][0] == '/' {
				t.Log(checkRejected(t, s, raw, strings.Fields(c[2])...))
			} else {
				checkAccepted(t, s, raw, `{"x":`+c[2]+`}`)
			}
		})
	}
}

var (
	repairable = []string{
		"\ufeff{\"a\":1}", "```JSON\r\n{\"a\":1}\r\n```\r\n", "```json{\"a\":1}```", "````\n{'a':1,}\n````", "~~~ json\n{\"a\":1}\n~~~",
		`"{'a': 1}"`, `'{"a": 1}'`, "{\"a\":1}\n{ \"a\": 1 }", `{"a":1,"\u0061":1}`, "\u00a0{\"a\":1}",
	}
	irreparable = []string{
		"```json\n{\"a\":1}", "```\n```", "Here: {\"a\":1}", `{"a":1} Done.`, `{"a":1}}`, `{"a":1},`, `{a:1}`, `{"a":1,,}`, `{,}`,
		`{"a":1 "b":2}`, `{"a":NaN}`, `{"a":01}`, `{"a":1.}`, `{"a":Truex}`, `{"a":"\d"}`, `{"a":"it\'s"}`, `{'a':'it's'}`,
		`{"a":1 /* one */}`, `{}{"a":1}`, `[]`, `5`, `""`, `"null"`, `"\"{}\""`, "{\"a\":\"\x00\"}", "{}\x00", `{"a":"\`,
	}
)

func TestSyntaxRepairs(t *testing.T) {
	anyObject := deriveArgs[any](t)
	for _, raw := range repairable {
		checkAccepted(t, anyObject, raw, `{"a":1}`)
		if got, err := schema.Repair([]byte(raw)); err != nil || string(got) != `{"a":1}` {
			t.Errorf("Repair(%q) = %s, %v", raw, got, err)
		}
	}
	for _, raw := range irreparable {
		checkRejected(t, anyObject, raw, "")
	}
	for _, raw := range append(irreparable, `{"a":1,"a":2}`) {
		if got, err := schema.Repair([]byte(raw)); err == nil {
			t.Errorf("Repair(%q) = %s, expected an error", raw, got)
		}
	}
}

func TestTruncatedInputIsRejected(t *testing.T) {
	for _, complete := range []string{`{"a": [1, {"b": "}"}], 'c': True,}`, "```json\n{\"a\": \"```\"}\n```", `"{\"a\": 1}"`} {
		for n := 1; n < len(complete); n++ {
			checkRejected(t, deriveArgs[any](t), complete[:n], "")
		}
	}
}

func TestRepairsAreReported(t *testing.T) {
	_, repairs, err := parseSchema(t, wrapAsPropertyX(`{"type":"array","items":{"type":"integer"}}`)).Read([]byte(`{"x":[1,"2"],}`), nil)
	if expected := []string{"removed a trailing comma", `/x/1: read "2" as 2`}; err != nil || !slices.Equal(repairs, expected) {
		t.Errorf("got %q, %v; expected %q", repairs, err, expected)
	}
}

func TestReadDestinationTypes(t *testing.T) {
	s, text := parseSchema(t, `{"type":"object"}`), []byte(`{"n": 9007199254740993, "other": 1}`)
	var raw json.RawMessage
	var typed struct{ N int64 }
	var anyObject map[string]any
	for _, dst := range []any{&raw, &typed, &anyObject} {
		if _, _, err := s.Read(text, dst); err != nil {
			t.Fatal(err)
		}
	}
	if _, _, err := s.Read(text, typed); err == nil {
		t.Error("Read accepted a dst that is not a pointer")
	}
	clear(text)
	if !json.Valid(raw) || typed.N != 9007199254740993 || anyObject["n"] != json.Number("9007199254740993") {
		t.Errorf("got %q, %v and %v", raw, typed, anyObject)
	}
}

func TestReadEnforcesSizeLimits(t *testing.T) {
	anyObject := deriveArgs[any](t)
	buildNested := func(depth int) string {
		return `{"a":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	checkAccepted(t, anyObject, buildNested(200), buildNested(200))
	for raw, expected := range map[string]string{
		buildNested(201): "200 deep",
		`{"a":"` + strings.Repeat("x", 32<<20) + `"}`:  "32 MiB",
		`{"a":[` + strings.Repeat("0,", 2<<20) + `0]}`: "values",
	} {
		if got := checkRejected(t, anyObject, raw, ""); !strings.Contains(got, expected) {
			t.Errorf("got %q, expected it to name %q", got, expected)
		}
	}
	checkRejected(t, anyObject, `{"a":`+strings.Repeat("9", 1001)+`}`, "/a")
}

func TestErrorTextIsBounded(t *testing.T) {
	s := parseSchema(t, wrapAsPropertyX(`{"type":"array","items":{"type":"integer"}}`))
	var paths []string
	for i := range 300 {
		paths = append(paths, fmt.Sprint("/x/", i))
	}
	checkRejected(t, s, `{"x":[`+strings.Repeat(`"a",`, len(paths))+`]}`, paths...)
	for _, raw := range []string{`{"x":[` + strings.Repeat(`"a",`, 50_000) + `]}`, `{"` + strings.Repeat("k", 1<<20) + `":1}`} {
		if _, _, err := s.Read([]byte(raw), nil); err == nil || len(err.Error()) > 8<<10 {
			t.Errorf("got an error of %d bytes", len(fmt.Sprint(err)))
		}
	}
}

// Without memoized outcomes, this test would try 2^60 branches.
func TestRecursiveUnion(t *testing.T) {
	branch := `{"type":"object","properties":{"of":{"$ref":"#/$defs/e"},"op":{"const":%q}},"required":["op"]}`
	doc := `"$ref":"#/$defs/e","$defs":{"e":{"oneOf":[` + fmt.Sprintf(branch, "abs") + `,` + fmt.Sprintf(branch, "neg") + `]}}}`
	s := parseSchema(t, `{`+doc)
	buildNested := func(op string) string {
		return strings.Repeat(`{"of":`, 60) + `{"op":"` + op + `"}` + strings.Repeat(`,"op":"abs"}`, 60)
	}
	checkAccepted(t, s, buildNested("NEG"), buildNested("neg"))
	checkRejected(t, s, buildNested("sin"), strings.Repeat("/of", 60)+"/op")
	// The full validator would try every branch, so the input is rejected before it runs.
	checkRejected(t, parseSchema(t, `{"not":false,`+doc), buildNested("neg"), "")
}

func TestParse(t *testing.T) {
	const ordered = `{"type":"object","properties":{"z":{"maximum":9007199254740993},"a":{"description":"<b>"}}}`
	s := parseSchema(t, "\ufeff{\"required\": null,\r\n"+ordered[1:])
	clear(s.JSON())
	if string(s.JSON()) != ordered {
		t.Errorf("JSON() = %s, expected %s", s.JSON(), ordered)
	}
	draft7 := parseSchema(t, `{"$schema":"http://json-schema.org/draft-07/schema#","definitions":{"n":{"type":"integer"}},
		"properties":{"n":{"$ref":"#/definitions/n","maximum":1},"u":{"format":"uri"}},"dependencies":{"n":["u"]}}`)
	checkAccepted(t, draft7, `{"n":"2","u":"?"}`, `{"n":2,"u":"?"}`)
	checkRejected(t, draft7, `{"n":2}`, "/u")
	checkRejected(t, parseSchema(t, `{"properties":{"n":{"$ref":"#n"}},"$defs":{"n":{"$anchor":"n","type":"integer"}}}`), `{"n":true}`, "/n")
}

func TestParseRejectsInvalidDocuments(t *testing.T) {
	file := filepath.Join(t.TempDir(), "other.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	for doc, expected := range map[string]string{
		``:                                   "empty",
		`{"type":"object",}`:                 "invalid JSON",
		`[]`:                                 "not a JSON object",
		`{"type":"string"}`:                  "not a JSON object",
		wrapAsPropertyX(`{"type":"dict"}`):   `#/properties/x: "type" is "dict"`,
		wrapAsPropertyX(`"string"`):          "expected a schema",
		wrapAsPropertyX(`{"required":true}`): `"required" is true`,
		wrapAsPropertyX(`{"multipleOf":0}`):  "multipleOf",
		wrapAsPropertyX(`{"$ref":"#/gone"}`): "not in the document",
		`{"anyOf":[{"$ref":"#"}]}`:           "defined as itself",
		`{"maximum":1e1000001}`:              "exponent",
		wrapAsPropertyX(`{"$ref":"file:///` + strings.TrimPrefix(filepath.ToSlash(file), "/") + `"}`): "never loaded",
	} {
		if _, err := schema.Parse([]byte(doc)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("Parse(%s): got %v, expected %q", doc, err, expected)
		}
	}
	if _, err := schema.Parse([]byte(`{"type":"array"}`)); !errors.Is(err, schema.ErrNotObject) {
		t.Errorf("got %v, expected ErrNotObject", err)
	}
}

func TestConcurrentUse(t *testing.T) {
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 50 {
				var got searchArgs
				s := deriveArgs[searchArgs](t)
				_, _, err := s.Read([]byte(`{"query":"tea","tags":"['a']"}`), &got)
				if data, _ := s.Encode(got); err != nil || !strings.Contains(string(data), `"limit":10`) {
					t.Errorf("got %s, %v", data, err)
				}
			}
		})
	}
	wg.Wait()
}

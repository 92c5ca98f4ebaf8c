package dialect

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield/internal/jsontree"
)

var allDialects = []Dialect{OpenAI, OpenAIStrict, Anthropic, AnthropicStrict, Gemini, Moonshot, XAI, SingleType, Grammar}

// newRequiredSchema returns a schema with the single required parameter x.
func newRequiredSchema(schema string) string {
	return `{"type":"object","properties":{"x":` + schema + `},"required":["x"]}`
}

// newClosedSchema returns the result of newRequiredSchema as the strict dialects write it.
func newClosedSchema(schema string) string {
	return strings.TrimSuffix(newRequiredSchema(schema), "}") + `,"additionalProperties":false}`
}

// newOptionalSchema returns a schema with the single optional parameter x.
func newOptionalSchema(schema string) string {
	return `{"type":"object","properties":{"x":` + schema + `}}`
}

func withDefs(schema, defs string) string {
	return strings.TrimSuffix(schema, "}") + `,"$defs":` + defs + "}"
}

const (
	node                   = `{"type":"object","properties":{"id":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#/$defs/Node"}}},"required":["id","kids"]}`
	point                  = `{"type":"object","description":"A point.","properties":{"n":{"type":"number"}},"required":["n"]}`
	circle                 = `{"type":"object","properties":{"kind":{"const":"circle"},"r":{"type":"number"}},"required":["kind","r"]}`
	square                 = `{"type":"object","properties":{"kind":{"const":"square"},"side":{"type":"number"}},"required":["kind"]}`
	keywordNamedProperties = `{"type":"object","properties":{"title":{"type":"string"},"type":{"type":"string"},"default":{"type":"string"},"pattern":{"type":"string"},"definitions":{"type":"string"},"const":{"type":"string"},"oneOf":{"type":"string"}},"required":["title","type","default","pattern","definitions","const","oneOf"]}`
	bigBounds              = `{"type":"integer","minimum":-9223372036854775808,"maximum":18446744073709551615}`
)

type rewriteCase struct {
	name         string
	dialect      Dialect
	in, expected string // an empty expected means that the output equals in
	strict       bool
}

var rewriteCases = []rewriteCase{
	{"strict-optional/scalar", OpenAIStrict, newOptionalSchema(`{"type":"integer","default":3}`),
		newClosedSchema(`{"type":["integer","null"],"description":"(default: 3)"}`), true},
	{"strict-optional/enum", OpenAIStrict, newOptionalSchema(`{"type":"string","enum":["a"]}`),
		newClosedSchema(`{"type":["string","null"],"enum":["a",null]}`), true},
	{"strict-optional/const", OpenAIStrict, newOptionalSchema(`{"const":"a"}`),
		newClosedSchema(`{"enum":["a",null],"type":["string","null"]}`), true},
	{"strict-optional/already nullable", OpenAIStrict, newOptionalSchema(`{"type":["string","null"]}`),
		newClosedSchema(`{"type":["string","null"]}`), true},
	{"strict-optional/in an array", OpenAIStrict, newRequiredSchema(`{"type":"array","items":` + newOptionalSchema(`{"type":"boolean"}`) + `}`),
		newClosedSchema(`{"type":"array","items":` + newClosedSchema(`{"type":["boolean","null"]}`) + `}`), true},
	{"strict-optional/union", OpenAIStrict, newOptionalSchema(`{"oneOf":[{"type":"string"},` + newOptionalSchema(`{"type":"number"}`) + `]}`),
		newClosedSchema(`{"anyOf":[{"type":"string"},` + newClosedSchema(`{"type":["number","null"]}`) + `,{"type":"null"}]}`), true},
	{"strict-optional/reference", OpenAIStrict, withDefs(newOptionalSchema(`{"$ref":"#/$defs/P"}`), `{"P":`+newOptionalSchema(`{"type":"string"}`)+`}`),
		withDefs(newClosedSchema(`{"anyOf":[{"$ref":"#/$defs/P"},{"type":"null"}]}`), `{"P":`+newClosedSchema(`{"type":["string","null"]}`)+`}`), true},
	{"strict-optional/stays optional for Anthropic", AnthropicStrict, newOptionalSchema(`{"type":["string","null"]}`),
		`{"type":"object","properties":{"x":{"type":"string"}},"additionalProperties":false}`, true},
	{"strict-optional/no parameters", OpenAIStrict, `{"type":"object","properties":{}}`,
		`{"type":"object","properties":{},"additionalProperties":false,"required":[]}`, true},

	{"strict-map/map", OpenAIStrict, newRequiredSchema(`{"type":"object","additionalProperties":{"type":"string"}}`), "", false},
	{"strict-map/map for Anthropic", AnthropicStrict, newRequiredSchema(`{"type":"object","additionalProperties":{"type":"string"}}`), "", false},
	{"strict-map/bare object", OpenAIStrict, newRequiredSchema(`{"type":"object"}`), "", false},
	{"strict-map/no properties", OpenAIStrict, newRequiredSchema(`{"type":"object","properties":{}}`), "", false},
	{"strict-map/open struct", OpenAIStrict, newRequiredSchema(`{"type":"object","properties":{"a":{"type":"string"}},"additionalProperties":true}`), "", false},
	{"strict-map/pattern", OpenAIStrict, newRequiredSchema(`{"type":"object","patternProperties":{"^a":{"type":"string"}},"additionalProperties":false}`), "", false},
	{"strict-map/any", OpenAIStrict, newRequiredSchema(`{"description":"Anything."}`), "", false},
	{"strict-map/undeclared", OpenAIStrict, `{"type":"object","properties":{"a":{"type":"string"}},"required":["b"]}`, "", false},
	{"strict-map/root", OpenAIStrict, `{"type":"object"}`, `{"type":"object","properties":{}}`, false},

	{"gemini-keywords/at depth", Gemini,
		`{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{"x":{"type":"array","uniqueItems":true,"items":{"type":"object","propertyNames":{"maxLength":3},"additionalProperties":{"const":"v"}}}},"additionalProperties":false}`,
		`{"type":"object","properties":{"x":{"type":"array","items":{"type":"object","additionalProperties":{"enum":["v"],"type":"string"},"description":"(propertyNames: {\"maxLength\":3})"},"description":"(uniqueItems: true)"}},"additionalProperties":false}`, false},

	{"enum-non-string/integers", SingleType, newRequiredSchema(`{"type":"integer","enum":[1,2]}`), newRequiredSchema(`{"type":"integer","description":"(enum: [1,2])"}`), false},
	{"enum-non-string/booleans", Gemini, newRequiredSchema(`{"enum":[true]}`), newRequiredSchema(`{"type":"boolean","description":"(enum: [true])"}`), false},
	{"enum-non-string/kept", Gemini, newRequiredSchema(`{"type":"integer","enum":[1,2]}`), "", false},
	{"enum-non-string/mixed", Moonshot, newRequiredSchema(`{"enum":["auto",1]}`),
		newRequiredSchema(`{"anyOf":[{"enum":["auto"],"type":"string"},{"enum":[1],"type":"integer"}]}`), false},

	{"array-items/supplied", OpenAI, newRequiredSchema(`{"type":"array"}`), newRequiredSchema(`{"type":"array","items":{}}`), false},
	{"array-items/in a union", Gemini, newRequiredSchema(`{"type":["array","string"]}`), newRequiredSchema(`{"anyOf":[{"type":"array","items":{}},{"type":"string"}]}`), false},
	{"array-items/not strict", OpenAIStrict, newRequiredSchema(`{"type":"array"}`), newRequiredSchema(`{"type":"array","items":{}}`), false},
	{"array-items/true", XAI, newRequiredSchema(`{"type":"array","items":true}`), newRequiredSchema(`{"type":"array","items":{}}`), false},
	{"array-items/old tuple", Gemini, newRequiredSchema(`{"type":"array","items":[{"type":"string"}],"additionalItems":false}`),
		newRequiredSchema(`{"type":"array","prefixItems":[{"type":"string"}],"maxItems":1,"items":{}}`), false},

	{"refs/siblings", Gemini, withDefs(newRequiredSchema(`{"$ref":"#/$defs/P","description":"The start."}`), `{"P":`+point+`}`),
		newRequiredSchema(strings.Replace(point, "A point.", "The start.", 1)), false},
	{"refs/siblings allowed", OpenAI, withDefs(newRequiredSchema(`{"$ref":"#/$defs/P","description":"The start."}`), `{"P":`+point+`}`), "", false},
	{"refs/old definitions", Moonshot, `{"type":"object","properties":{"x":{"$ref":"#/definitions/a~1b%20c"}},"definitions":{"a/b c":{"type":"string"},"unused":{}}}`,
		withDefs(newOptionalSchema(`{"$ref":"#/$defs/a_1b_c"}`), `{"a_1b_c":{"type":"string"}}`), false},
	{"refs/to a property", Gemini, `{"type":"object","properties":{"a":{"type":"string"},"b":{"$ref":"#/properties/a"}}}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"$ref":"#/$defs/a"}},"$defs":{"a":{"type":"string"}}}`, false},
	{"refs/anchor and id", SingleType, `{"$id":"https://example.com/t","type":"object","properties":{"a":{"$ref":"#s"},"b":{"$ref":"n"}},"$defs":{"s":{"$anchor":"s","type":"string"},"n":{"$id":"n","type":"number"}}}`,
		`{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"number"}}}`, false},
	{"refs/recursive", OpenAI, withDefs(newRequiredSchema(`{"$ref":"#/$defs/Node"}`), `{"Node":`+node+`}`), "", false},
	{"refs/recursive root", OpenAIStrict, newOptionalSchema(`{"$ref":"#","description":"Next."}`),
		newClosedSchema(`{"description":"Next.","anyOf":[{"$ref":"#"},{"type":"null"}]}`), true},
	{"refs/recursive is not strict", AnthropicStrict, withDefs(newRequiredSchema(`{"$ref":"#/$defs/Node"}`), `{"Node":`+node+`}`), "", false},
	{"refs/recursive and required", Gemini, withDefs(newRequiredSchema(`{"$ref":"#/$defs/Node"}`), `{"Node":`+node+`}`),
		withDefs(newRequiredSchema(`{"$ref":"#/$defs/Node"}`), `{"Node":`+strings.Replace(node, `"id","kids"]`, `"id"],"description":"(also required: kids)"`, 1)+`}`), false},
	{"refs/recursive is truncated", XAI, withDefs(newRequiredSchema(`{"$ref":"#/$defs/Node"}`), `{"Node":`+node+`}`),
		newRequiredSchema(strings.Replace(node, `{"$ref":"#/$defs/Node"}`, `{"type":"object","description":"It has the same form as the enclosing object, with id, kids."}`, 1)), false},
	{"refs/allOf", OpenAIStrict, withDefs(newRequiredSchema(`{"allOf":[{"$ref":"#/$defs/S"},{"pattern":"^a"}]}`), `{"S":{"type":"string"}}`),
		newClosedSchema(`{"pattern":"^a","type":"string"}`), true},
	{"refs/allOf of two", OpenAIStrict, withDefs(newRequiredSchema(`{"allOf":[{"$ref":"#/$defs/A"},{"$ref":"#/$defs/B"}]}`), `{"A":`+newRequiredSchema(`{"type":"string"}`)+`,"B":`+point+`}`),
		newClosedSchema(`{"type":"object","description":"A point.","properties":{"n":{"type":"number"},"x":{"type":"string"}},"required":["n","x"],"additionalProperties":false}`), true},

	{"top-level-union/oneOf", OpenAIStrict, `{"oneOf":[` + circle + `,` + square + `]}`,
		`{"type":"object","properties":{"kind":{"anyOf":[{"const":"circle"},{"const":"square"}]},"r":{"type":"number"},"side":{"type":"number"}},"required":["kind"],"description":"The parameters take one of these forms: {kind: \"circle\", r} or {kind: \"square\", side?}."}`, false},
	{"top-level-union/anyOf of required", Moonshot, `{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		`{"properties":{"a":{"type":"string"},"b":{"type":"string"}},"type":"object","description":"The parameters take one of these forms: {a} or {b}."}`, false},
	{"top-level-union/allOf", Anthropic, `{"allOf":[` + newRequiredSchema(`{"type":"string"}`) + `,{"properties":{"y":{"type":"number"}},"required":["y"]}]}`,
		`{"properties":{"y":{"type":"number"},"x":{"type":"string"}},"required":["y","x"],"type":"object"}`, false},
	{"top-level-union/reference", OpenAI, `{"$ref":"#/$defs/Node","$defs":{"Node":` + node + `}}`, withDefs(node, `{"Node":`+node+`}`), false},
	{"top-level-union/empty", Gemini, `{}`, `{"type":"object","properties":{}}`, false},
	{"top-level-union/true", OpenAI, `true`, `{"type":"object","properties":{}}`, false},
	{"top-level-union/not", OpenAI, `{"properties":{},"not":{"required":["a"]}}`, `{"type":"object","properties":{},"description":"(not: {\"required\":[\"a\"]})"}`, false},

	{"type-array/optional", SingleType, newOptionalSchema(`{"type":["string","null"],"enum":["a",null]}`), newOptionalSchema(`{"type":"string","enum":["a"]}`), false},
	{"type-array/optional union", SingleType, newOptionalSchema(`{"anyOf":[{"type":"string"},{"type":"null"}],"default":null}`), newOptionalSchema(`{"type":"string","default":null}`), false},
	{"type-array/required", SingleType, newRequiredSchema(`{"type":["integer","string","null"],"description":"D.","minimum":1,"maxLength":2}`),
		newRequiredSchema(`{"description":"D.","anyOf":[{"type":"integer","minimum":1},{"type":"string","maxLength":2},{"type":"null"}]}`), false},
	{"type-array/beside $ref", SingleType, newOptionalSchema(`{"$ref":"#","type":["object","string"]}`),
		newOptionalSchema(`{"anyOf":[{"$ref":"#","type":"object"},{"$ref":"#","type":"string"}]}`), false},
	{"type-array/beside anyOf", Moonshot, newRequiredSchema(`{"type":"string","anyOf":[{"enum":["a"]},{"enum":["b"]}]}`),
		newRequiredSchema(`{"anyOf":[{"type":"string","enum":["a"]},{"type":"string","enum":["b"]}]}`), false},

	{"dropped-constraint/bounds", AnthropicStrict, newRequiredSchema(`{"type":"array","description":"Sizes.","minItems":2,"items":` + bigBounds + `}`),
		newClosedSchema(`{"type":"array","description":"Sizes. (minItems: 2)","items":{"type":"integer","description":"(minimum: -9223372036854775808, maximum: 18446744073709551615)"}}`), true},
	{"dropped-constraint/format and pattern", OpenAIStrict, newRequiredSchema(`{"type":"string","format":"uri","pattern":"(?i)^a"}`),
		newClosedSchema(`{"type":"string","description":"(format: \"uri\", pattern: \"(?i)^a\")"}`), true},
	{"dropped-constraint/xAI", XAI, newClosedSchema(`{"type":"string","minLength":1}`), newRequiredSchema(`{"type":"string","description":"(minLength: 1)"}`), false},
	{"dropped-constraint/under not", XAI, newRequiredSchema(`{"not":{"minLength":1}}`), newRequiredSchema(`{"description":"(not: {\"minLength\":1})"}`), false},

	{"exact numbers", OpenAI, newRequiredSchema(`{"type":"number","minimum":0.10,"maximum":1e400,"default":9007199254740993}`), "", false},
	{"draft 4 bounds", Anthropic, newRequiredSchema(`{"type":"number","minimum":0,"exclusiveMinimum":true}`), newRequiredSchema(`{"type":"number","exclusiveMinimum":0}`), false},
	{"values are not schemas", OpenAI, newRequiredSchema(`{"default":{"$ref":"#/nowhere","type":"array"},"enum":[{"$schema":1}]}`), "", false},
	{"names/top level only", Anthropic, `{"type":"object","properties":{"城市":{"type":"object","properties":{"区":{}}},"$top":{"description":"How many."}},"required":["城市"]}`,
		`{"type":"object","properties":{"` + encodeParameterName("城市") + `":{"type":"object","properties":{"区":{}},"description":"The parameter \"城市\"."},"` + encodeParameterName("$top") + `":{"description":"The parameter \"$top\". How many."}},"required":["` + encodeParameterName("城市") + `"]}`, false},
}

func TestRewrite(t *testing.T) {
	for _, c := range rewriteCases {
		t.Run(c.name, func(t *testing.T) {
			got, err := c.dialect.Rewrite([]byte(c.in))
			if err != nil {
				t.Fatal(err)
			}
			if c.expected == "" {
				c.expected = c.in
			}
			if string(got.JSON) != c.expected || got.Strict != c.strict {
				t.Errorf("got  strict=%v %s\nexpected strict=%v %s", got.Strict, got.JSON, c.strict, c.expected)
			}
		})
	}
}

func TestEveryCaseSatisfiesEveryDialect(t *testing.T) {
	for _, c := range rewriteCases {
		for _, d := range allDialects {
			got, err := d.Rewrite([]byte(c.in))
			if err == nil {
				err = checkVendorRules(d, got)
			}
			if err != nil {
				t.Errorf("%s for %s: %v\n%s", c.name, d, err, got.JSON)
			}
		}
	}
}

func TestPropertiesNamedLikeKeywordsArePreserved(t *testing.T) {
	for _, d := range allDialects {
		got, err := d.Rewrite([]byte(keywordNamedProperties))
		if err != nil || !strings.HasPrefix(string(got.JSON), strings.TrimSuffix(keywordNamedProperties, "}")) {
			t.Errorf("%s: got %s, %v", d, got.JSON, err)
		}
	}
}

func TestRewriteDoesNotModifyInput(t *testing.T) {
	for _, c := range rewriteCases {
		shared := []byte(c.in)
		var wg sync.WaitGroup
		for _, d := range allDialects {
			wg.Go(func() {
				got, _ := d.Rewrite(shared)
				expected, _ := d.Rewrite([]byte(c.in))
				if !bytes.Equal(got.JSON, expected.JSON) {
					t.Errorf("%s for %s: got %s, but %s from an unshared input", c.name, d, got.JSON, expected.JSON)
				}
				clear(got.JSON)
			})
		}
		wg.Wait()
		if string(shared) != c.in {
			t.Errorf("%s: the input became %s", c.name, shared)
		}
	}
}

// newDoublingSchema returns a schema that has 2^n leaves once its references are expanded.
func newDoublingSchema(n int, last string) string {
	var defs []string
	for i := range n {
		ref := fmt.Sprintf(`{"$ref":"#/$defs/D%d","description":"Half."}`, i+1)
		defs = append(defs, fmt.Sprintf(`"D%d":{"type":"object","properties":{"a":%s,"b":%s}}`, i, ref, ref))
	}
	return withDefs(newRequiredSchema(`{"$ref":"#/$defs/D0"}`), fmt.Sprintf(`{%s,"D%d":%s}`, strings.Join(defs, ","), n, last))
}

func TestRefExpansionIsBounded(t *testing.T) {
	in := newDoublingSchema(60, `{"type":"string"}`)
	for _, d := range allDialects {
		got, err := d.Rewrite([]byte(in))
		if err == nil {
			err = checkVendorRules(d, got)
		}
		if err != nil || len(got.JSON) > 2*len(in) {
			t.Errorf("%s: %d bytes became %d: %v", d, len(in), len(got.JSON), err)
		}
	}
}

func TestRewriteErrors(t *testing.T) {
	for _, c := range []struct {
		dialect      Dialect
		in, expected string
	}{
		{XAI, newDoublingSchema(60, `{"$ref":"#/$defs/D0"}`), "over 8 times as large"},
		{OpenAI, newRequiredSchema(`{"$ref":"#/$defs/Gone"}`), `$ref "#/$defs/Gone" does not resolve`},
		{Gemini, newRequiredSchema(`{"$ref":"https://example.com/other.json"}`), "put its target under $defs"},
		{OpenAI, `{"$ref":"#"}`, "defined as itself"},
		{OpenAIStrict, `{"type":"array"}`, "a tool's arguments are an object"},
		{OpenAI, `{"type":"object",}`, "parse the JSON"},
		{OpenAI, `{} {}`, "trailing data"},
		{OpenAI, `[]`, "not a JSON object"},
		{OpenAI, strings.Repeat(`{"items":`, 2000), "depth exceeds 1000"},
		{Anthropic, `{"properties":{"é":{},"` + encodeParameterName("é") + `":{}}}`, "rename one of them"},
	} {
		if _, err := c.dialect.Rewrite([]byte(c.in)); err == nil || !strings.Contains(err.Error(), c.expected) {
			t.Errorf("%.60s for %s: got %v, expected %q", c.in, c.dialect, err, c.expected)
		}
	}
}

// newWideSchema returns a schema of n optional parameters.
func newWideSchema(n int, schema string) string {
	properties := make([]string, n)
	for i := range properties {
		properties[i] = fmt.Sprintf(`"p%d":%s`, i, schema)
	}
	return `{"type":"object","properties":{` + strings.Join(properties, ",") + `}}`
}

func TestStrictLimits(t *testing.T) {
	const text, union = `{"type":"string"}`, `{"type":["string","number"]}`
	newNestedSchema := func(n int) string {
		s := text
		for range n {
			s = newRequiredSchema(s)
		}
		return s
	}
	for _, c := range []struct {
		dialect          Dialect
		in               string
		strict           bool
		optional, unions int
	}{
		{AnthropicStrict, newWideSchema(24, text), true, 24, 0},
		{AnthropicStrict, newWideSchema(25, text), false, 0, 0},
		{AnthropicStrict, newWideSchema(16, union), true, 16, 16},
		{AnthropicStrict, newWideSchema(17, union), false, 0, 0},
		{AnthropicStrict, withDefs(newWideSchema(2, `{"$ref":"#/$defs/W"}`), `{"W":`+newWideSchema(3, union)+`}`), true, 8, 6},
		{OpenAIStrict, newNestedSchema(10), true, 0, 0},
		{OpenAIStrict, newNestedSchema(11), false, 0, 0},
		{OpenAIStrict, newWideSchema(5000, text), true, 0, 5000},
		{OpenAIStrict, newWideSchema(5001, text), false, 0, 0},
		{OpenAIStrict, newWideSchema(501, `{"enum":["a"]}`), false, 0, 0},
	} {
		got, err := c.dialect.Rewrite([]byte(c.in))
		if err != nil || got.Strict != c.strict || got.Optional != c.optional || got.Unions != c.unions {
			t.Errorf("%.80s for %s: strict=%v, %d optional, %d unions, %v", c.in, c.dialect, got.Strict, got.Optional, got.Unions, err)
		}
	}
}

func TestRestoreParameterNames(t *testing.T) {
	long := strings.Repeat("a", 70)
	schema := `{"properties":{"城市":{},"单位":{},"filter[id]":{},"` + long + `1":{},"` + long + `2":{},"ok":{}}}`
	args := `{ "城市": {"单位": 1.50}, "单位":9007199254740993, "filter[id]":"城市","` + long + `2":null,"ok":1}`
	got, err := Anthropic.Rewrite([]byte(schema))
	if err != nil {
		t.Fatal(err)
	}
	doc, _ := jsontree.ParseVerbatim(got.JSON, maxDepth)
	names := doc.Get("properties").Items
	sent := fmt.Sprintf(`{ %q: {"单位": 1.50}, %q:9007199254740993, %q:"城市",%q:null,"ok":1}`, names[0].Key, names[1].Key, names[2].Key, names[4].Key)
	if restored := got.Restore([]byte(sent)); string(restored) != args || sent == args {
		t.Errorf("%s was restored as %s, expected %s", sent, restored, args)
	}
	for _, text := range []string{``, `null`, args, `["` + names[0].Key + `"]`, `{"` + names[0].Key + `":`} {
		if string(got.Restore([]byte(text))) != text {
			t.Errorf("%q was changed", text)
		}
	}
}

func BenchmarkRewrite(b *testing.B) {
	for _, n := range []int{3, 300, 3000} {
		in := []byte(newWideSchema(n, `{"type":"string","description":"The city's full name, such as 杭州.","maxLength":80}`))
		for _, d := range []Dialect{OpenAI, OpenAIStrict, Gemini} {
			b.Run(fmt.Sprint(d, "/", n), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					if _, err := d.Rewrite(in); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

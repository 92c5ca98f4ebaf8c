package dialect

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

type generator struct{ *rand.Rand }

func (g generator) pickRandom(choices ...string) string { return choices[g.IntN(len(choices))] }

// fillTemplate replaces each _ in template with a random schema.
func (g generator) fillTemplate(template string, depth int) string {
	parts := strings.Split(template, "_")
	for i := range len(parts) - 1 {
		parts[i] += g.generateSchema(depth - 1)
	}
	return strings.Join(parts, "")
}

func (g generator) generateSchema(depth int) string {
	if depth == 0 || g.IntN(4) == 0 {
		return g.pickRandom(`true`, `false`, `{}`, `{"type":"string"}`, `{"type":"string","minLength":2}`, `{"type":["integer","null"],"minimum":1}`,
			`{"type":["string","number"],"enum":["a",1.5,true]}`, `{"enum":["a",1,null]}`, `{"const":true}`, `{"const":"a","description":"D."}`,
			`{"type":"array"}`, `{"type":"object"}`, `{"$ref":"#/$defs/A"}`, `{"$ref":"#/$defs/A","description":"D."}`, `{"type":"boolean"}`)
	}
	return g.fillTemplate(g.pickRandom(
		`{"type":"object","properties":{"a":_,"b":_},"required":["a"]}`, `{"type":["object","null"],"properties":{"a":_},"additionalProperties":false}`,
		`{"type":"object","properties":{"b":_},"required":["b","a"]}`, `{"type":"object","additionalProperties":_}`,
		`{"type":"array","items":_,"maxItems":2}`, `{"type":["array","string"],"prefixItems":[_],"items":_}`,
		`{"anyOf":[_,_]}`, `{"oneOf":[_,_]}`, `{"allOf":[_,_]}`, `{"anyOf":[_,{"type":"null"}]}`, `{"type":["string","object"],"anyOf":[_,_]}`,
		`{"type":"object","properties":{"a":_},"oneOf":[_,_]}`, `{"not":_}`, `{"$ref":"#/$defs/A","properties":{"b":_}}`,
		`{"type":"object","properties":{"a":{"$ref":"#"},"b":{"type":"array","items":{"$ref":"#/$defs/A"}}},"required":["b"]}`,
	), depth)
}

// generateValue never uses null as a property's value, since some dialects have the model omit the property instead.
func (g generator) generateValue(depth int) string {
	if depth == 0 || g.IntN(3) == 0 {
		return g.pickRandom(`"a"`, `"abc"`, `1`, `1.5`, `true`, `[]`, `{}`, `[null]`)
	}
	return fmt.Sprintf(g.pickRandom(`{"a":%s,"b":%s}`, `{"a":%s%.0s}`, `{"b":%s%.0s}`, `[%s,%s]`, `[%s%.0s]`), g.generateValue(depth-1), g.generateValue(depth-1))
}

// For random schemas, the output satisfies each dialect's rules, and outside strict
// mode it accepts every value that the original accepts.
func TestRandomSchemas(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(1, 2))}
	accepted, strict := 0, 0
	for range 200 {
		in := withDefs(newRequiredSchema(g.generateSchema(3)), `{"A":`+g.fillTemplate(`{"type":"object","properties":{"a":_}}`, 2)+`}`)
		original, err := compileSchema([]byte(in))
		if err != nil {
			t.Fatal(err)
		}
		var values []any
		for range 40 {
			if v, _ := jsonschema.UnmarshalJSON(strings.NewReader(`{"x":` + g.generateValue(3) + `}`)); original.Validate(v) == nil {
				values = append(values, v)
			}
		}
		for _, d := range allDialects {
			got, err := d.Rewrite([]byte(in))
			if err == nil {
				err = checkVendorRules(d, got)
			}
			if err != nil {
				t.Fatalf("%s for %s gave %s: %v", in, d, got.JSON, err)
			}
			if got.Strict {
				strict++
				continue
			}
			rewritten, _ := compileSchema(got.JSON)
			for _, v := range values {
				accepted++
				if rewritten.Validate(v) != nil {
					t.Fatalf("%s for %s gave %s, which rejects %v", in, d, got.JSON, v)
				}
			}
		}
	}
	if accepted < 5000 || strict < 20 {
		t.Errorf("only %d values and %d strict schemas were tried", accepted, strict)
	}
}

package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wield/wield/internal/jsontree"
)

func compileSchema(text []byte) (*jsonschema.Schema, error) {
	doc, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource("tool.json", doc); err != nil {
		return nil, err
	}
	return c.Compile("tool.json")
}

var anthropicName = regexp.MustCompile(`^[a-zA-Z0-9_.-]{1,64}$`)

// checkVendorRules validates r against the vendors' rules, which it encodes independently of dialectRules.
func checkVendorRules(d Dialect, r Rewritten) error {
	if _, err := compileSchema(r.JSON); err != nil {
		return err
	}
	doc, _ := jsonschema.UnmarshalJSON(bytes.NewReader(r.JSON))
	root := doc.(map[string]any)
	properties, ok := root["properties"].(map[string]any)
	if !ok || root["type"] != "object" || hasAnyKeyword(root, "anyOf oneOf allOf enum const not $ref $schema") {
		return errors.New("the root is not a plain object")
	}
	for name := range properties {
		if (d == Anthropic || d == AnthropicStrict) && !anthropicName.MatchString(name) {
			return fmt.Errorf("the parameter name %q", name)
		}
	}
	return checkSubschema(d, r.Strict, root)
}

func hasAnyKeyword(s map[string]any, keywords string) bool {
	return slices.ContainsFunc(strings.Fields(keywords), func(k string) bool { _, ok := s[k]; return ok })
}

func checkSubschema(d Dialect, strict bool, s map[string]any) error {
	properties, _ := s["properties"].(map[string]any)
	required, _ := s["required"].([]any)
	types, hasTypeArray := s["type"].([]any)
	hasType := func(name any) bool { return s["type"] == name || slices.Contains(types, name) }
	ref, isRef := s["$ref"].(string)
	for violation, found := range map[string]bool{
		"a reference outside $defs": isRef && ref != "#" && !strings.HasPrefix(ref, "#/$defs/"),
		"a keyword beside $ref":     isRef && len(s) > 1 && (strict || d == Gemini || d == Moonshot),
		"an array without items":    hasType("array") && s["items"] == nil && d != Anthropic && d != AnthropicStrict && d != Moonshot && d != Grammar,
		"a list of types":           hasTypeArray && (d == SingleType || d == Moonshot || d == Grammar),
		"type beside anyOf":         d == Moonshot && hasAnyKeyword(s, "type") && hasAnyKeyword(s, "anyOf"),
		"a keyword Gemini lacks":    d == Gemini && hasAnyKeyword(s, "const allOf not pattern uniqueItems propertyNames exclusiveMinimum"),
		"a closed object":           d == XAI && s["additionalProperties"] == false,
		"an open object":            strict && hasType("object") && s["additionalProperties"] != false,
		"no type":                   strict && !hasAnyKeyword(s, "type anyOf $ref"),
		"an unsupported keyword":    strict && hasAnyKeyword(s, "allOf oneOf not if default minLength uniqueItems"),
		"an optional property":      strict && d == OpenAIStrict && len(required) != len(properties),
		"a bound or reference":      strict && d == AnthropicStrict && hasAnyKeyword(s, "minimum maximum maxItems $ref"),
	} {
		if found {
			return fmt.Errorf("%s in %v", violation, s)
		}
	}
	defs, _ := s["$defs"].(map[string]any)
	branches, _ := s["anyOf"].([]any)
	for _, sub := range slices.Concat(slices.Collect(maps.Values(properties)), slices.Collect(maps.Values(defs)), branches, []any{s["items"], s["additionalProperties"]}) {
		if sub, ok := sub.(map[string]any); ok {
			if err := checkSubschema(d, strict, sub); err != nil {
				return err
			}
		}
	}
	return nil
}

// hugeExponent matches the numbers that make the validator panic.
var hugeExponent = regexp.MustCompile(`[0-9][eE][-+]?[0-9]{4}`)

func FuzzRewrite(f *testing.F) {
	for _, c := range rewriteCases {
		f.Add([]byte(c.in), uint8(c.dialect))
	}
	f.Fuzz(func(t *testing.T, in []byte, n uint8) {
		d := allDialects[int(n)%len(allDialects)]
		got, err := d.Rewrite(in)
		if restored := (Rewritten{originalNames: map[string]string{"type": "类型"}}).Restore(in); json.Valid(restored) != json.Valid(in) {
			t.Fatalf("restoring names gave %s", restored)
		}
		if err != nil || hugeExponent.Match(in) {
			return
		}
		if _, err := jsontree.ParseVerbatim(got.JSON, maxDepth); err != nil {
			t.Fatalf("%s: %v", got.JSON, err)
		}
		if _, err := compileSchema(in); err != nil {
			return // an invalid schema never reaches Rewrite
		}
		if err := checkVendorRules(d, got); err != nil {
			t.Fatalf("%s for %s: %v", got.JSON, d, err)
		}
	})
}

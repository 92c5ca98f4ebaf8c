package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// This file detects the errors that would silently leave a tool with no parameters.

// findUnexportedField returns the name of an unexported field of t that is probably meant as a parameter, or "".
func findUnexportedField(t reflect.Type) string {
	if t.Kind() != reflect.Struct {
		return ""
	}
	for f := range t.Fields() {
		if !f.IsExported() && !f.Anonymous && f.Name != "_" && f.Tag.Get("json") != "-" {
			return f.Name
		}
	}
	return ""
}

// allowsOnlyEmptyObject reports whether the empty object is the only value that is valid against doc.
func allowsOnlyEmptyObject(doc *value) bool {
	return len(doc.Member("properties").Items) == 0 && doc.Member("additionalProperties").String() == "false"
}

// objectKeywords are the keywords whose value may be an object.
var objectKeywords = []string{
	"properties", "patternProperties", "additionalProperties", "unevaluatedProperties", "propertyNames",
	"dependencies", "dependentSchemas", "dependentRequired", "definitions", "not", "if", "then", "else",
	"const", "default", "example", "items", "additionalItems", "unevaluatedItems", "contains", "contentSchema",
}

// checkNestingLevel returns an error if doc is a whole tool definition, or only a map of
// properties. Both are valid JSON Schema, which ignores unknown keywords.
func checkNestingLevel(doc *value) error {
	if getSingleType(doc) == "object" || doc.Get("properties") != nil {
		return nil
	}
	definition := cmp.Or(doc.Get("function"), doc)
	if definition.Member("name").Kind == jsontree.String {
		for _, key := range [...]string{"parameters", "input_schema", "inputSchema", "parametersJsonSchema"} {
			if definition.Get(key) != nil {
				return fmt.Errorf("schema: the document is a tool's whole definition; pass only the value of its %q", key)
			}
		}
	}
	hasPropertySchema := false
	for _, member := range doc.Items {
		if slices.Contains(objectKeywords, member.Key) || strings.HasPrefix(member.Key, "$") && member.Key != "$schema" {
			return nil
		}
		hasPropertySchema = hasPropertySchema || member.Kind == jsontree.Object && member.Get("type") != nil && !strings.HasPrefix(member.Key, "x-")
	}
	if hasPropertySchema && doc.Get("anyOf") == nil && doc.Get("oneOf") == nil && doc.Get("allOf") == nil {
		return errors.New(`schema: the document contains only the properties; put them in {"type":"object","properties":{...}}`)
	}
	return nil
}

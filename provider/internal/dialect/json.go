package dialect

import (
	"encoding/json/jsontext"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// Schemas share subtrees, so this package never modifies a jsontree.Value that it did not just create.
var (
	nullValue   = jsontree.NewNull()
	falseValue  = jsontree.NewBool(false)
	emptySchema = jsontree.NewObject()
)

func isTrue(v *jsontree.Value) bool  { return v.Kind == jsontree.Bool && v.Text == "true" }
func isFalse(v *jsontree.Value) bool { return v.Kind == jsontree.Bool && v.Text == "false" }

func newObject(members ...*jsontree.Value) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.Object, Items: members}
}

// newArray returns an array of items, with their keys cleared.
func newArray(items ...*jsontree.Value) *jsontree.Value {
	array := jsontree.NewArray(slices.Clone(items)...)
	for i, item := range items {
		array.Items[i] = item.WithKey("")
	}
	return array
}

func newString(s string) *jsontree.Value {
	return &jsontree.Value{Kind: jsontree.RawString, Text: jsontree.NewString(s).String()}
}

func newStringArray(names []string) *jsontree.Value {
	items := make([]*jsontree.Value, len(names))
	for i, name := range names {
		items[i] = newString(name)
	}
	return jsontree.NewArray(items...)
}

// decodeString returns the content of v, or "" if v is not a string.
func decodeString(v *jsontree.Value) string {
	switch {
	case v.Kind != jsontree.RawString:
		return ""
	case !strings.Contains(v.Text, `\`):
		return v.Text[1 : len(v.Text)-1]
	}
	s, _ := jsontext.AppendUnquote(nil, v.Text) // the parser has validated the literal
	return string(s)
}

// decodeStrings returns the strings in the array v, or the content of v if it is a string.
func decodeStrings(v *jsontree.Value) (all []string) {
	if v.Kind == jsontree.RawString {
		return []string{decodeString(v)}
	}
	for _, item := range v.Items {
		if item.Kind == jsontree.RawString {
			all = append(all, decodeString(item))
		}
	}
	return all
}

// collectNames returns the set of an object's keys, or of an array's strings.
func collectNames(v *jsontree.Value) stringSet {
	names := make(stringSet, len(v.Items))
	for _, item := range v.Items {
		if v.Kind == jsontree.Object {
			names[item.Key] = true
		} else {
			names[decodeString(item)] = true
		}
	}
	return names
}

// estimateSize returns the approximate length of the JSON of v.
func estimateSize(v *jsontree.Value) int {
	size := len(v.Text) + 1
	for _, item := range v.Items {
		size += len(item.Key) + estimateSize(item)
	}
	return size
}

var typeNames = map[jsontree.Kind]string{
	jsontree.Object: "object", jsontree.Array: "array", jsontree.RawString: "string",
	jsontree.Bool: "boolean", jsontree.Null: "null", jsontree.Number: "number",
}

// getTypeName returns the JSON Schema type of v.
func getTypeName(v *jsontree.Value) string {
	if v.Kind == jsontree.Number && !strings.ContainsAny(v.Text, ".eE") {
		return "integer"
	}
	return typeNames[v.Kind]
}

// removeDuplicates returns values without those whose JSON equals that of an earlier one.
func removeDuplicates(values []*jsontree.Value) []*jsontree.Value {
	seen := stringSet{}
	return slices.DeleteFunc(slices.Clone(values), func(v *jsontree.Value) bool {
		text := v.String()
		isDuplicate := seen[text]
		seen[text] = true
		return isDuplicate
	})
}

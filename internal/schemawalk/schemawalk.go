// Package schemawalk lists the parameters that a JSON Schema declares.
package schemawalk

import (
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// A Parameter is a property that a schema declares, at any depth.
type Parameter struct {
	Name    string
	Path    string            // the names from the root, as in "address.city"
	Schemas []*jsontree.Value // the result of [Expand] for the property's schema
}

// Parameters returns the parameters of root in depth-first order. A parameter
// that references make reachable by several paths is listed once, with the first.
func Parameters(root *jsontree.Value) (parameters []Parameter) {
	visited := map[*jsontree.Value]bool{}
	var walk func(schemas []*jsontree.Value, prefix string)
	walk = func(schemas []*jsontree.Value, prefix string) {
		for _, schema := range schemas {
			properties := schema.Get("properties")
			if properties == nil || visited[properties] {
				continue
			}
			visited[properties] = true
			for _, property := range properties.Items {
				parameter := Parameter{Name: property.Key, Path: prefix + property.Key, Schemas: Expand(root, property)}
				parameters = append(parameters, parameter)
				walk(parameter.Schemas, parameter.Path+".")
			}
		}
	}
	walk(Expand(root, root), "")
	return parameters
}

// FindProperty returns the expanded schemas of each property in schemas whose
// name equals name, ignoring case as encoding/json does.
func FindProperty(root *jsontree.Value, schemas []*jsontree.Value, name string) (found []*jsontree.Value) {
	for _, schema := range schemas {
		for _, property := range schema.Member("properties").Items {
			if strings.EqualFold(property.Key, name) {
				found = append(found, Expand(root, property)...)
			}
		}
	}
	return found
}

// Expand returns schema followed by the other schemas that describe the same
// parameter, each once: its reference targets in root, its branches, and the
// schemas of its array items and map values.
func Expand(root, schema *jsontree.Value) []*jsontree.Value {
	schemas := []*jsontree.Value{schema}
	visited := map[*jsontree.Value]bool{schema: true}
	add := func(subschemas ...*jsontree.Value) {
		for _, subschema := range subschemas {
			if subschema != nil && subschema.Kind == jsontree.Object && !visited[subschema] {
				visited[subschema] = true
				schemas = append(schemas, subschema)
			}
		}
	}
	for i := 0; i < len(schemas); i++ {
		for _, keyword := range schemas[i].Items {
			switch keyword.Key {
			case "$ref":
				if pointer, ok := strings.CutPrefix(keyword.Text, "#"); ok && (pointer == "" || pointer[0] == '/') {
					add(ResolvePointer(root, pointer))
				}
			case "items", "prefixItems", "additionalProperties", "allOf", "anyOf", "oneOf":
				if keyword.Kind == jsontree.Array {
					add(keyword.Items...)
				} else {
					add(keyword)
				}
			}
		}
	}
	return schemas
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// ResolvePointer returns the value in v at a JSON pointer, or nil.
func ResolvePointer(v *jsontree.Value, pointer string) *jsontree.Value {
	for _, name := range strings.Split(pointer, "/")[1:] {
		if i, err := strconv.Atoi(name); err == nil && v != nil && v.Kind == jsontree.Array && 0 <= i && i < len(v.Items) {
			v = v.Items[i]
		} else {
			v = v.Get(pointerUnescaper.Replace(name))
		}
	}
	return v
}

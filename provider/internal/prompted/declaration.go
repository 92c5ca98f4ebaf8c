package prompted

import (
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/provider/internal/dialect"
)

// A declaration is a tool as described to a prompted model. It is computed once and memoized on the tool.
type declaration struct {
	name       string
	isReadOnly bool
	text       string // the tool's description in the prompt
	grammar    string // the schema of its arguments, for the server

	fixedParameters    map[string]bool // the parameters whose schema supplies values: an enum or a default
	nullableParameters map[string]bool // the optional parameters, which the model omits by writing null
}

type declarationKey struct{}

func declareTools(tools []*wield.Tool) ([]*declaration, error) {
	declarations := make([]*declaration, len(tools))
	for i, tool := range tools {
		var err error
		if declarations[i], err = tool.Memo(declarationKey{}, func() (*declaration, error) { return newDeclaration(tool) }); err != nil {
			return nil, fmt.Errorf("tool %q: %w", tool.Name(), err)
		}
	}
	return declarations, nil
}

func findDeclaration(declarations []*declaration, name string) *declaration {
	if i := slices.IndexFunc(declarations, func(d *declaration) bool { return d.name == name }); i >= 0 {
		return declarations[i]
	}
	return nil
}

func newDeclaration(tool *wield.Tool) (*declaration, error) {
	rewritten, err := dialect.Grammar.Rewrite(tool.Schema())
	if err != nil {
		return nil, err
	}
	schema, _, err := jsontree.Parse(string(rewritten.JSON), 0)
	if err != nil {
		return nil, err
	}
	d := &declaration{name: tool.Name(), isReadOnly: tool.Traits().ReadOnly, fixedParameters: map[string]bool{}}
	for _, property := range schema.Member("properties").Items {
		d.fixedParameters[property.Key] = property.Has("enum") || property.Has("default")
	}
	d.nullableParameters = requireOptionalParameters(schema)
	var text strings.Builder
	text.WriteString(strings.TrimSuffix(tool.Name()+": "+joinLines(tool.Description()+" "+schema.Member("description").Text), ": ") + "\n")
	describeProperties(&text, schema, "")
	d.text, d.grammar = text.String(), buildGrammar(schema, true).String()
	return d, nil
}

// maxNullableParameters limits the tokens that a call spends on nulls.
const maxNullableParameters = 8

// requireOptionalParameters makes each optional parameter of schema a required one that
// may be null, and returns their names. Otherwise a small model closes the arguments
// after the required ones, and drops a value that the request gives.
func requireOptionalParameters(schema *jsontree.Value) map[string]bool {
	required, optional := partitionProperties(schema)
	if len(optional) == 0 || len(optional) > maxNullableParameters {
		return nil
	}
	isNullable, names := map[string]bool{}, jsontree.NewArray()
	for _, property := range optional {
		isNullable[property.Key] = true
		if property.Kind != jsontree.Object || strings.HasSuffix(describeType(property), "null") {
			continue
		}
		// Move the keywords into a union with null, except the description and the default.
		isAnnotation := func(keyword *jsontree.Value) bool { return keyword.Key == "description" || keyword.Key == "default" }
		value := property.Filter(func(keyword *jsontree.Value) bool { return !isAnnotation(keyword) })
		property.Items = property.Filter(isAnnotation).Items
		property.Set("anyOf", jsontree.NewArray(value, newTypeSchema("null")))
	}
	properties := schema.Get("properties")
	properties.Items = append(required, optional...)
	for _, property := range properties.Items {
		names.Items = append(names.Items, jsontree.NewString(property.Key))
	}
	schema.Set("required", names)
	return isNullable
}

// removeNulls returns a call's arguments without the nulls that represent omitted parameters. d is nil for an unknown tool.
func (d *declaration) removeNulls(arguments []byte) []byte {
	object, _, err := jsontree.Parse(string(arguments), 0)
	if err != nil || d == nil {
		return arguments // the agent loop reports invalid arguments and unknown tools
	}
	object.Items = slices.DeleteFunc(object.Items, func(v *jsontree.Value) bool { return v.Kind == jsontree.Null && d.nullableParameters[v.Key] })
	return object.Append(nil)
}

func partitionProperties(schema *jsontree.Value) (required, optional []*jsontree.Value) {
	isRequired := map[string]bool{}
	for _, name := range schema.Member("required").Items {
		isRequired[name.Text] = true
	}
	for _, property := range schema.Member("properties").Items {
		if isRequired[property.Key] {
			required = append(required, property)
		} else {
			optional = append(optional, property)
		}
	}
	return required, optional
}

func newTypeSchema(name string) *jsontree.Value {
	return jsontree.NewObject().Set("type", jsontree.NewString(name))
}

func joinLines(text string) string { return strings.Join(strings.Fields(text), " ") }

// describeProperties writes a line for each property in schema, at any depth.
// Required properties come first, in the order in which a grammar generates them.
func describeProperties(text *strings.Builder, schema *jsontree.Value, indent string) {
	if schema == nil {
		return
	}
	required, optional := partitionProperties(schema)
	for i, property := range append(required, optional...) {
		describeProperty(text, property, i < len(required), indent)
	}
	for _, nested := range append(slices.Clone(schema.Member("anyOf").Items), schema.Get("items"), schema.Get("additionalProperties")) {
		describeProperties(text, nested, indent)
	}
}

func describeProperty(text *strings.Builder, property *jsontree.Value, required bool, indent string) {
	traits := describeType(property)
	if value := property.Get("default"); value != nil {
		traits += ", default " + value.String()
	} else if !required {
		traits += ", optional"
	}
	line := fmt.Sprintf("%s- %s (%s): %s", indent, property.Key, traits, joinLines(property.Member("description").Text))
	text.WriteString(strings.TrimSuffix(line, ": ") + "\n")
	describeProperties(text, property, indent+"  ")
}

func describeType(schema *jsontree.Value) string {
	var alternatives []string
	for _, member := range schema.Member("enum").Items {
		alternatives = append(alternatives, member.String())
	}
	for _, branch := range schema.Member("anyOf").Items {
		alternatives = append(alternatives, describeType(branch))
	}
	var tuple []string
	for _, item := range schema.Member("prefixItems").Items {
		tuple = append(tuple, describeType(item))
	}
	values := schema.Member("additionalProperties")
	switch typeName := schema.Member("type").Text; {
	case alternatives != nil:
		return strings.Join(alternatives, " or ")
	case tuple != nil:
		return "array that starts with " + strings.Join(tuple, ", ")
	case typeName == "array" && schema.Has("items"):
		return "array of " + describeType(schema.Get("items"))
	case typeName == "object" && values.Kind == jsontree.Object:
		return "map of " + describeType(values)
	case typeName != "":
		return typeName
	}
	return "any"
}

// buildGrammar returns the keywords of schema that constrain structure, in the
// form that llama.cpp's converter interprets as intended: it treats an empty schema
// as an object, and an object with "properties" as closed.
func buildGrammar(schema *jsontree.Value, isRoot bool) *jsontree.Value {
	grammar := jsontree.NewObject()
	if enum := schema.Get("enum"); enum != nil {
		return grammar.Set("enum", enum)
	}
	typeName, branches := schema.Member("type").Text, jsontree.NewArray()
	for _, branch := range schema.Member("anyOf").Items {
		branches.Items = append(branches.Items, buildGrammar(branch, isRoot))
	}
	if typeName == "" && len(branches.Items) == 0 {
		for _, name := range []string{"string", "number", "boolean", "array", "object", "null"} {
			branches.Items = append(branches.Items, newTypeSchema(name))
		}
	}
	if len(branches.Items) > 0 {
		return grammar.Set("anyOf", branches)
	}
	grammar.Set("type", jsontree.NewString(typeName))
	if items := schema.Get("items"); items != nil && !schema.Has("prefixItems") { // a tuple's items are unconstrained
		grammar.Set("items", buildGrammar(items, false))
	}
	properties, values := jsontree.NewObject(), schema.Get("additionalProperties")
	for _, property := range schema.Member("properties").Items {
		properties.Items = append(properties.Items, buildGrammar(property, false).WithKey(property.Key))
	}
	if len(properties.Items) > 0 || isRoot && values == nil {
		grammar.Set("properties", properties)
	}
	if required := schema.Get("required"); required != nil {
		grammar.Set("required", required)
	}
	if values != nil && values.Kind == jsontree.Object {
		values = buildGrammar(values, false)
	}
	if values != nil {
		grammar.Set("additionalProperties", values)
	}
	return grammar
}

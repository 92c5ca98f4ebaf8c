package schema

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// A schemaAliaser is a type that uses the schema of another type, as in invopop.
type schemaAliaser interface{ JSONSchemaAlias() any }

// callSchemaMethod returns the schema that the type's own method defines, or nil. It
// finds JSONSchema by name, so that it supports invopop's without importing that package.
func (d *deriver) callSchemaMethod(info *typeInfo) (s *value) {
	if k := info.t.Kind(); k == reflect.Pointer || k == reflect.Interface || reflect.PointerTo(info.t).NumMethod() == 0 {
		return nil
	}
	defer d.recoverMethodPanic(info, &s)
	zero := reflect.New(info.t)
	if alias, ok := zero.Interface().(schemaAliaser); ok {
		return d.deriveType(getTypeInfo(reflect.TypeOf(alias.JSONSchemaAlias())).dereference(), scope{})
	}
	method := zero.MethodByName("JSONSchema")
	if !method.IsValid() || method.Type().NumIn() != 0 || method.Type().NumOut() != 1 {
		return nil
	}
	if s = d.parseMethodResult(info, method.Call(nil)[0]); len(s.Items) == 0 {
		return s
	}
	d.rebaseDocument(info, s)
	if k := info.t.Kind(); k == reflect.Slice || k == reflect.Map {
		return d.allowNilResult(s)
	}
	return s
}

// callExtendMethod lets invopop's method JSONSchemaExtend modify the schema of its type.
func (d *deriver) callExtendMethod(info *typeInfo, schema *value) (s *value) {
	if reflect.PointerTo(info.t).NumMethod() == 0 {
		return schema
	}
	method := reflect.New(info.t).MethodByName("JSONSchemaExtend")
	if !method.IsValid() || method.Type().NumIn() != 1 || method.Type().In(0).Kind() != reflect.Pointer {
		return schema
	}
	defer d.recoverMethodPanic(info, &s)
	// invopop's Schema cannot represent a list of types, so convert each list to anyOf.
	schema.Walk(func(v *value) {
		if t := v.Get("type"); t != nil && t.Kind == jsontree.Array && getSingleType(v) != "" {
			v.Set("anyOf", jsontree.NewArray(newTypedSchema(getSingleType(v)), newTypedSchema("null"))).Delete("type")
		}
	})
	librarySchema := reflect.New(method.Type().In(0).Elem())
	if err := json.Unmarshal(schema.Append(nil), librarySchema.Interface()); err != nil {
		d.addError("%s.JSONSchemaExtend cannot be given the schema: %v", info.t, err)
		return schema
	}
	method.Call([]reflect.Value{librarySchema})
	return d.parseMethodResult(info, librarySchema)
}

func (d *deriver) recoverMethodPanic(info *typeInfo, s **value) {
	if cause := recover(); cause != nil {
		d.addError("the schema method of %s panics on a zero value: %v", info.t, cause)
		*s = jsontree.NewObject()
	}
}

// parseMethodResult parses v, the result of a schema method: JSON text, or a value that encodes as a schema.
func (d *deriver) parseMethodResult(info *typeInfo, v reflect.Value) *value {
	var text []byte
	var err error
	switch {
	case v.Kind() == reflect.String:
		text = []byte(v.String())
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		text = v.Bytes()
	default:
		text, err = json.Marshal(v.Interface())
	}
	var s *value
	if err == nil {
		s, err = parseStrict(string(text))
	}
	if err == nil && s.Kind != jsontree.Object && s.Text != "true" {
		err = fmt.Errorf("got %s, expected an object", formatValue(s))
	}
	if err != nil {
		d.addError("the schema that %s defines is invalid: %v", info.t, err)
	}
	if err != nil || s.Kind != jsontree.Object {
		return jsontree.NewObject()
	}
	return s
}

// rebaseDocument moves the definitions of s to the derived document, and rewrites the references in s to match.
func (d *deriver) rebaseDocument(info *typeInfo, s *value) {
	s.Delete("$schema")
	s.Delete("$id")
	newRefs := map[string]string{}
	var defs []*value
	for _, key := range [...]string{"$defs", "definitions"} {
		if k := s.Get(key); k != nil {
			for _, def := range k.Items {
				name := d.reserveDefinition(def.Key)
				newRefs["#/"+key+"/"+escapeKey(def.Key)] = defsPrefix + name
				d.defs.Set(name, def)
			}
			defs = append(defs, k)
			s.Delete(key)
		}
	}
	rebase := func(v *value) {
		if v.Key != "$ref" || !strings.HasPrefix(v.Text, "#/") && v.Text != "#" {
			return
		}
		for from, to := range newRefs {
			if rest, ok := strings.CutPrefix(v.Text, from); ok && (rest == "" || rest[0] == '/') {
				v.Text = to + rest
				return
			}
		}
		v.Text = defsPrefix + d.assignRefName(info.t) + v.Text[1:]
	}
	for _, part := range append(defs, s) {
		part.Walk(rebase)
	}
}

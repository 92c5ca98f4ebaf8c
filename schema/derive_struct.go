package schema

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

func (d *deriver) deriveStruct(info *typeInfo, in scope) *value {
	props, required := jsontree.NewObject(), jsontree.NewArray()
	s := newTypedSchema("object").Set("properties", props)
	for i := range info.fields {
		f := &info.fields[i]
		if f.isHidden() && !d.isResult {
			continue
		}
		d.propertyCount++
		if d.propertyCount > maxProperties {
			d.errs = []error{fmt.Errorf("schema: the type has more than %d properties; use a smaller one", maxProperties)}
			break
		}
		d.fieldPath = append(d.fieldPath, f.Name)
		if !d.isResult && !isSettable(info.t, f.Index) {
			d.addError("the field is embedded through a pointer to an unexported struct, which cannot be set; embed the struct itself")
		}
		if f.embedOption {
			d.addError(`the json option "embed" is supported only on a struct without a name in its tag; remove the option`)
		}
		comment, inner := d.findComment(info.t, f, in)
		prop := d.deriveField(f, comment, inner)
		prop.Key = f.name
		props.Items = append(props.Items, prop)
		d.fieldPath = d.fieldPath[:len(d.fieldPath)-1]
		if d.isRequired(f) {
			required.Items = append(required.Items, jsontree.NewString(f.name))
		}
	}
	if len(required.Items) > 0 {
		s.Set("required", required)
	}
	if !d.isResult {
		addRequiredGroups(s, info.fields)
	}
	return s.Set("additionalProperties", jsontree.NewBool(false))
}

func (d *deriver) isRequired(f *field) bool {
	if f.omittable || f.isIndirect {
		return f.tags.required && !d.isResult
	}
	return d.isResult || f.tags.required || f.Type.Kind() != reflect.Pointer && f.tags.defaults == nil
}

// isSettable reports whether the field of t at index can be set, starting from a zero value.
func isSettable(t reflect.Type, index []int) bool {
	for i := range index {
		if f := t.FieldByIndex(index[:i+1]); !f.IsExported() && f.Type.Kind() == reflect.Pointer {
			return false
		}
	}
	return true
}

// findComment returns the comment on field f of struct t, and the scope for the type of f.
func (d *deriver) findComment(t reflect.Type, f *field, in scope) (comment string, inner scope) {
	inner.inMap = in.inMap && !f.isIndirect
	if len(d.notes) == 0 {
		return "", inner
	}
	lookup := func(comments map[string]string, name string) {
		comment = cmp.Or(comment, comments[name])
		for key := range comments {
			if inner.comments == nil && len(key) > len(name) && key[len(name)] == '.' && key[:len(name)] == name {
				inner.comments, inner.prefix = comments, name+"."
			}
		}
	}
	// The key of a promoted field may be its own name or its path through the embedded
	// structs, in the note of any of those structs.
	owners := make([]reflect.Type, len(f.Index))
	names := make([]string, len(f.Index))
	for i, index := range f.Index {
		embedded := t.Field(index)
		owners[i], names[i] = t, embedded.Name
		if t = embedded.Type; t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
	}
	lookup(in.comments, in.prefix+strings.Join(names, "."))
	for i, owner := range owners {
		lookup(d.notes.findComments(owner), strings.Join(names[i:], "."))
	}
	if len(names) > 1 {
		lookup(in.comments, in.prefix+f.Name)
		lookup(d.notes.findComments(owners[0]), f.Name)
	}
	return comment, inner
}

// addRequiredGroups adds one union branch to s for each group that invopop's oneof_required or anyof_required names in fields.
func addRequiredGroups(s *value, fields []field) {
	groups := map[keyword]*value{}
	for i := range fields {
		for _, k := range fields[i].tags.keywords {
			if !strings.HasSuffix(k.key, "_required") || fields[i].isHidden() {
				continue
			}
			if groups[k] == nil {
				groups[k] = jsontree.NewArray()
				appendToKeyword(s, getUnionKeyword(k.key), jsontree.NewObject().Set("title", jsontree.NewString(k.text)).Set("required", groups[k]))
			}
			addMember(groups[k], jsontree.NewString(fields[i].name))
		}
	}
}

// getUnionKeyword returns "oneOf" for a key such as oneof_type, and "anyOf" for anyof_type.
func getUnionKeyword(key string) string { return key[:3] + "Of" }

// appendToKeyword appends item to the array under key in s, creating the array if it is absent.
func appendToKeyword(s *value, key string, item *value) {
	s.Set(key, jsontree.NewArray(append(s.Member(key).Items, item)...))
}

package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// A tagTarget is a schema that struct tags apply to, with its Go type.
type tagTarget struct {
	schema   *value
	info     *typeInfo
	jsonType string // the JSON type, or "" if it is unknown
}

func (d *deriver) newTagTarget(s *value, info *typeInfo) tagTarget {
	jsonType := getSingleType(d.resolveRef(s))
	if jsonType == "" {
		switch d.getEncoding(info) { // The schema of a recursive type is not complete yet.
		case asStruct, asMap:
			jsonType = "object"
		case asSlice, asArray:
			jsonType = "array"
		}
	}
	return tagTarget{s, info, jsonType}
}

// findLeaf returns the innermost item schema of the array s, or s itself if it is not an array.
func (d *deriver) findLeaf(s tagTarget) tagTarget {
	for s.jsonType == "array" && s.info.elem != nil && s.schema.Member("items").Kind == jsontree.Object {
		s = d.newTagTarget(s.schema.Get("items"), s.info.elem.dereference())
	}
	return s
}

// deriveField returns the schema of the type of f, with the keywords that its tags add.
func (d *deriver) deriveField(f *field, comment string, in scope) *value {
	info := f.info.dereference()
	in.inMap = in.inMap && info == f.info
	s := d.deriveType(info, in)
	var hints []string
	if f.isQuoted(d.getEncoding(info), d.notes) {
		enum := s.Get("enum")
		s = newTypedSchema("string")
		hints = append(hints, describeQuoted(d.getEncoding(info)))
		if enum != nil {
			for i, m := range enum.Items {
				enum.Items[i] = jsontree.NewString(m.String())
			}
			s.Set("enum", enum)
		}
	} else if info.decoding == asDuration {
		s.Delete("description")
		hints = append(hints, expectedDuration)
	}
	if !d.isResult {
		for _, b := range f.bounds {
			hints = append(hints, f.describeBound(b))
		}
	}
	setDescription(s, cmp.Or(f.tags.description, comment), strings.Join(hints, ", "))

	target := d.newTagTarget(s, info)
	if d.isResult {
		errs := d.errs // Ignore tag errors: a result may be a library's type, whose tags have other meanings.
		if !f.quoted {
			d.applyEnum(f, d.findLeaf(target))
		}
		d.errs = errs
	} else {
		d.applyTags(f, target)
	}
	if info != f.info || f.tags.nullable {
		s = makeNullable(s)
	}
	if s.Get("default") != nil && !d.isResult {
		d.defaults = append(d.defaults, pendingDefault{strings.Join(d.fieldPath, "."), f, s})
	}
	return s
}

func setDescription(s *value, description, hint string) {
	if description != "" && hint != "" {
		description += " (" + hint + ")"
	}
	if description = cmp.Or(description, hint); description != "" {
		s.Set("description", jsontree.NewString(description))
	}
}

func (d *deriver) applyTags(f *field, target tagTarget) {
	for _, message := range f.tags.errorMessages {
		d.addError("%s", message)
	}
	for _, k := range f.tags.keywords {
		if k.key == "type" { // Apply "type" first, because the other keywords depend on it.
			target.schema.Set("type", jsontree.NewString(k.text))
			target.jsonType = k.text
		}
	}
	leaf := d.findLeaf(target)
	d.applyEnum(f, leaf)
	for _, k := range f.tags.keywords {
		d.applyKeyword(f, k, target, leaf)
	}
	for _, limits := range [...][2]string{{"minimum", "maximum"}, {"minLength", "maxLength"}, {"minItems", "maxItems"}, {"minProperties", "maxProperties"}} {
		low, high := target.schema.Get(limits[0]), target.schema.Get(limits[1])
		if low != nil && high != nil && low.Kind&high.Kind == jsontree.Number && jsontree.CompareNumbers(low.Text, high.Text) > 0 {
			d.addError("the minimum %s is above the maximum %s, so no value is valid", low.Text, high.Text)
		}
	}
	if len(f.bounds) == 2 && f.bounds[0].upper != f.bounds[1].upper && f.bounds[0].excludesNumber(f.bounds[1].limit) {
		d.addError("no value is %s and %s", f.describeBound(f.bounds[0]), f.describeBound(f.bounds[1]))
	}
	if f.tags.defaults != nil {
		d.setDefault(f, target, leaf)
	}
	setExtras(target.schema, f.tags.extras)
}

// parseLiteral parses a value in the tag tagName: bare text for a string, and otherwise JSON.
func (d *deriver) parseLiteral(tagName, text string, target tagTarget) *value {
	if target.jsonType == "string" {
		return jsontree.NewString(text)
	}
	v, err := parseStrict(text)
	switch {
	case err == nil:
		return v
	case target.jsonType == "":
		return jsontree.NewString(text)
	}
	d.addError("%s %q is not a JSON %s; write it as one", tagName, text, target.jsonType)
	return nil
}

func (d *deriver) applyEnum(f *field, leaf tagTarget) {
	if f.tags.enum == nil {
		return
	}
	enum, allowed := jsontree.NewArray(), leaf.schema.Get("enum")
	for _, text := range f.tags.enum {
		m := d.parseLiteral("enum member", text, leaf)
		if m == nil {
			return
		}
		r := newReader(nil, d.notes, 0)
		if allowed != nil && !containsValue(allowed.Items, m) {
			r.rejectValue(m, joinList(allowed.Items, "or", formatValue))
		} else if !f.quoted {
			r.decodeValue(leaf.info, m, reflect.New(leaf.info.t).Elem())
		}
		problems := r.problems
		r.releaseToPool()
		if len(problems) > 0 {
			d.addError("enum member %q is not a valid %s: %s", text, leaf.info.t, problems[0].formatLine())
			return
		}
		addMember(enum, m)
	}
	d.addZero(enum, leaf.info)
	if containsValue(listTypeNames(leaf.schema.Get("type")), jsontree.NewString("null")) {
		addMember(enum, jsontree.NewNull())
	}
	leaf.schema.Set("enum", enum)
}

func (d *deriver) setDefault(f *field, target, leaf tagTarget) {
	texts := f.tags.defaults
	last := texts[len(texts)-1]
	var v *value
	if f.tags.hasItemDefaults && target.jsonType == "array" && !strings.HasPrefix(last, "[") {
		v = jsontree.NewArray()
		for _, text := range texts {
			if item := d.parseLiteral("default", text, leaf); item != nil {
				v.Items = append(v.Items, item)
			}
		}
	} else if v = d.parseLiteral("default", last, target); v == nil {
		return
	}
	target.schema.Set("default", v)
}

var countKeywords = map[string]string{"string": "Length", "array": "Items", "object": "Properties"}

func (d *deriver) applyKeyword(f *field, k keyword, target, leaf tagTarget) {
	key, isBound := getBoundKeyword(k.key)
	switch {
	case isBound && f.isStringEncodedNumber():
		return
	case k.key == "min" || k.key == "max":
		d.applyLimit(k, target)
		return
	}
	// As in invopop, a keyword that does not apply to the type is ignored.
	switch key {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		if lookupKind(leaf.jsonType) == jsontree.Number && k.text != "true" && k.text != "false" {
			d.setNumber(leaf.schema, key, k, false)
		}
	case "minLength", "maxLength":
		if leaf.jsonType == "string" {
			d.setNumber(leaf.schema, key, k, true)
		}
	case "minItems", "maxItems":
		if target.jsonType == "array" {
			d.setNumber(target.schema, key, k, true)
		}
	case "uniqueItems", "readOnly", "writeOnly":
		if k.text != "false" {
			target.schema.Set(key, jsontree.NewBool(true))
		}
	case "pattern":
		if _, err := compilePattern(k.text); err != nil {
			d.addError("pattern: %v; write it in the syntax of package regexp", err)
		} else if leaf.jsonType != "string" && leaf.jsonType != "" {
			d.addError("a pattern applies to strings, not to %s; remove it", leaf.info.t)
		}
		leaf.schema.Set(key, jsontree.NewString(k.text))
	case "format":
		if leaf.info.decoding == asTime && k.text != "date-time" {
			d.addError("a time.Time has the format date-time; for %q use a string, or a type with UnmarshalText", k.text)
		} else if leaf.info.decoding != asDuration { // The format "duration" is ISO 8601, which time.ParseDuration rejects.
			leaf.schema.Set(key, jsontree.NewString(k.text))
		}
	case "title":
		target.schema.Set(key, jsontree.NewString(k.text))
	case "anchor":
		target.schema.Set("$anchor", jsontree.NewString(k.text))
	case "example":
		if v := d.parseLiteral(key, k.text, leaf); v != nil {
			appendToKeyword(leaf.schema, "examples", v)
		}
	case "oneof_type", "anyof_type":
		target.schema.Delete("type")
		for name := range strings.SplitSeq(k.text, ";") {
			appendToKeyword(target.schema, getUnionKeyword(key), newTypedSchema(name))
		}
	case "oneof_ref", "anyof_ref":
		d.addError("%s is not supported, since types are inlined; give the type a JSONSchema method", key)
	}
}

// applyLimit applies the tag min or max to a number's value, a string's length or a collection's size.
func (d *deriver) applyLimit(k keyword, s tagTarget) {
	suffix, hasCount := countKeywords[s.jsonType]
	switch {
	case lookupKind(s.jsonType) == jsontree.Number:
		d.setNumber(s.schema, k.key+"imum", k, false)
	case s.schema.Get("contentEncoding") != nil:
		d.addError("%s cannot count the bytes in base64; check the length in the tool", k.key)
	case hasCount && s.info.decoding != asTime && s.info.decoding != asStruct && d.notes.findNames(s.info.t) == nil:
		d.setNumber(s.schema, k.key+suffix, k, true)
	default:
		d.addError("%s applies to numbers, durations, strings, slices and maps, not to %s; remove it", k.key, s.info.t)
	}
}

func (d *deriver) setNumber(s *value, key string, k keyword, isCount bool) {
	text := strings.TrimSpace(k.text)
	if _, err := strconv.ParseUint(text, 10, 63); isCount && err != nil {
		d.addError("%s is %q; write a count, such as 3", k.key, k.text)
	} else if !jsontree.IsNumber(text) {
		d.addError("%s is %q; write a number", k.key, k.text)
	} else {
		s.Set(key, jsontree.NewNumber(text))
	}
}

var numericKeywords = []string{
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties",
}

// setExtras applies jsonschema_extras, in which a repeated key makes a list.
func setExtras(s *value, extras []keyword) {
	for i, k := range extras {
		v := jsontree.NewString(k.text)
		isNumeric := slices.Contains(numericKeywords, k.key) && jsontree.IsNumber(k.text)
		if isNumeric {
			v = jsontree.NewNumber(k.text)
		} else if k.text == "true" || k.text == "false" {
			v = jsontree.NewBool(k.text == "true")
		}
		isRepeated := slices.ContainsFunc(extras[:i], func(e keyword) bool { return e.key == k.key })
		switch existing := s.Get(k.key); {
		case isRepeated && existing.Kind == jsontree.Array:
			existing.Items = append(existing.Items, v)
		case isRepeated && existing.Kind == jsontree.String:
			s.Set(k.key, jsontree.NewArray(existing, v))
		case k.key == "enum":
			s.Set(k.key, jsontree.NewArray(v))
		default:
			s.Set(k.key, v)
		}
	}
}

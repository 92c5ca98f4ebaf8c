package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/wield/wield/internal/jsontree"
)

// maxProperties limits the size of a derived schema, in which a type is inlined at every use.
const maxProperties = 100_000

// A deriver derives the schema of a Go type.
type deriver struct {
	notes    notes
	isResult bool

	stack         []reflect.Type          // the named types that are being derived
	refs          map[reflect.Type]string // the name in defs of each recursive type
	defs          value
	propertyCount int

	fieldPath []string // the Go names on the path to the current field
	errs      []error
	defaults  []pendingDefault
}

// A pendingDefault is a default that is validated after its schema has been compiled.
type pendingDefault struct {
	fieldPath string
	field     *field
	schema    *value
}

func deriveSchema(t reflect.Type, ns notes, isResult bool) (*Schema, error) {
	info := getTypeInfo(t)
	d := &deriver{notes: ns, isResult: isResult, defs: value{Kind: jsontree.Object}}
	root := info
	if !isResult {
		root = info.dereference()
	}
	if name := info.dereference().t.Name(); name != "" {
		d.fieldPath = append(d.fieldPath, name)
	}
	doc := d.deriveType(root, scope{})
	if def := d.resolveRef(doc); def != doc { // Vendors require the root schema to be inline, not a $ref.
		doc = &value{Kind: jsontree.Object, Items: slices.Clone(def.Items)}
	}
	if !isResult {
		if root.decoding == asInterface || root.t == rawMessageType {
			doc = newTypedSchema("object").Set("properties", jsontree.NewObject()).Set("additionalProperties", jsontree.NewBool(true))
		}
		if getSingleType(doc) != "object" {
			return nil, fmt.Errorf("schema: %s is %w; make it a field of a struct", t, ErrNotObject)
		}
		if name := findUnexportedField(root.t); name != "" && len(d.errs) == 0 && allowsOnlyEmptyObject(doc) {
			d.addError("no field is exported, so the model can set none; start %s with a capital letter, or use struct{} for no arguments", name)
		}
	}
	if len(d.defs.Items) > 0 {
		doc.Set("$defs", &d.defs)
	}
	var compiled *compiledSchema
	if !isResult {
		compiled = d.compileDocument(doc)
	}
	if len(d.errs) > 0 {
		return nil, errors.Join(d.errs...)
	}
	return newSchema(doc, compiled, info, ns, isResult), nil
}

// compileDocument compiles doc, and validates each default against its schema and its Go type.
func (d *deriver) compileDocument(doc *value) *compiledSchema {
	c := &compiler{doc: doc, enforceFormats: true}
	compiled, err := c.compileRoot()
	if err != nil {
		d.addError("%v", err)
		return nil
	}
	for _, pending := range d.defaults {
		n := c.nodes[pending.schema]
		if n == nil {
			continue
		}
		r := newReader(compiled, d.notes, 0)
		r.isArguments = true
		declared := n.defaultValue
		v := r.conformValue(n, declared)
		r.decodeField(pending.field, v, reflect.New(pending.field.Type).Elem())
		if r.failureCount == 0 && c.isValid != nil && !c.isValid(n, v) {
			r.addProblem("the value violates the field's other keywords")
		}
		if r.failureCount > 0 {
			d.addErrorAt(pending.fieldPath, "default %s is invalid: %s", truncateText(declared.String(), 100), r.problems[0].formatLine())
		} else if len(r.repairs) > 0 {
			pending.schema.Set("default", v.WithKey("default"))
		}
		r.releaseToPool()
	}
	return compiled
}

func (d *deriver) addError(format string, args ...any) {
	d.addErrorAt(strings.Join(d.fieldPath, "."), format, args...)
}

func (d *deriver) addErrorAt(fieldPath, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if fieldPath != "" {
		text = fieldPath + ": " + text
	}
	if len(d.errs) < 100 {
		d.errs = append(d.errs, errors.New("schema: "+text))
	}
}

func newTypedSchema(name string) *value {
	return jsontree.NewObject().Set("type", jsontree.NewString(name))
}

// getSingleType returns the only type other than null that schema names, or "".
func getSingleType(schema *value) (name string) {
	for _, t := range listTypeNames(schema.Get("type")) {
		if t.Text != "null" {
			if name != "" {
				return ""
			}
			name = t.Text
		}
	}
	return name
}

const defsPrefix = "#/$defs/"

func newRef(name string) *value {
	return jsontree.NewObject().Set("$ref", jsontree.NewString(defsPrefix+name))
}

// resolveRef returns the completed definition that schema refers to, or else schema.
func (d *deriver) resolveRef(schema *value) *value {
	if def := d.defs.Get(strings.TrimPrefix(schema.Member("$ref").Text, defsPrefix)); def != nil && len(def.Items) > 0 {
		return def
	}
	return schema
}

// reserveDefinition adds an empty entry to $defs under a unique form of name, which it returns.
func (d *deriver) reserveDefinition(name string) string {
	name, _, _ = strings.Cut(name, "[")
	name = strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '_'
		}
		return r
	}, cmp.Or(name, "def"))
	unique := name
	for i := 2; d.defs.Get(unique) != nil; i++ {
		unique = name + strconv.Itoa(i)
	}
	d.defs.Set(unique, jsontree.NewObject())
	return unique
}

// assignRefName returns the name of t in $defs. Once t has a name, deriveType stores its schema there.
func (d *deriver) assignRefName(t reflect.Type) string {
	if d.refs == nil {
		d.refs = map[reflect.Type]string{}
	}
	if d.refs[t] == "" {
		d.refs[t] = d.reserveDefinition(t.Name())
	}
	return d.refs[t]
}

// makeNullable returns a schema that allows null as well as the values of schema, which it may modify.
func makeNullable(schema *value) *value {
	t := schema.Get("type")
	for _, key := range [...]string{"$ref", "const", "anyOf", "oneOf", "allOf", "not"} {
		if schema.Get(key) != nil {
			nullable := jsontree.NewObject().Set("anyOf", jsontree.NewArray(schema, newTypedSchema("null")))
			for _, key := range [...]string{"description", "default"} {
				if k := schema.Get(key); k != nil {
					schema.Delete(key)
					nullable.Set(key, k)
				}
			}
			return nullable
		}
	}
	if null := jsontree.NewString("null"); t != nil && !containsValue(listTypeNames(t), null) {
		schema.Set("type", jsontree.NewArray(append(listTypeNames(t), null)...))
	}
	if enum := schema.Get("enum"); enum != nil {
		addMember(enum, jsontree.NewNull())
	}
	return schema
}

func addMember(enum, m *value) {
	if !containsValue(enum.Items, m) {
		enum.Items = append(enum.Items, m)
	}
}

// A scope is the context in which a type is used.
type scope struct {
	comments map[string]string // the comments of an outer struct; those whose keys start with prefix apply
	prefix   string
	inMap    bool // The value is not addressable, so encoding/json does not call its pointer methods.
}

func (d *deriver) getEncoding(info *typeInfo) encodingKind {
	if d.isResult {
		return info.encoding
	}
	return info.decoding
}

func (d *deriver) deriveType(info *typeInfo, in scope) *value {
	if !info.named {
		return d.deriveInline(info, in)
	}
	if slices.Contains(d.stack, info.t) || d.refs[info.t] != "" {
		return newRef(d.assignRefName(info.t))
	}
	d.stack = append(d.stack, info.t)
	s := d.callSchemaMethod(info)
	if s == nil {
		s = d.callExtendMethod(info, d.deriveInline(info, in))
	}
	d.stack = d.stack[:len(d.stack)-1]
	if name := d.refs[info.t]; name != "" {
		d.defs.Set(name, s)
		return newRef(name)
	}
	return s
}

// deriveInline returns the inline schema of the type info.t, with the enum from its note.
func (d *deriver) deriveInline(info *typeInfo, in scope) *value {
	note := d.notes.findEnum(info.t)
	if note == nil {
		return d.deriveByEncoding(info, in)
	}
	enum := d.deriveMembers(info, note)
	s := newTypedSchema("string")
	if note.names == nil {
		s = d.deriveByEncoding(info, in)
		if enum.Items[0].Kind != lookupKind(getSingleType(s)) {
			s = jsontree.NewObject()
		}
		s.Delete("minimum")
		s.Delete("maximum")
	}
	return s.Set("enum", enum)
}

// deriveMembers returns the members of note as a JSON array. In a result schema it includes the zero value.
func (d *deriver) deriveMembers(info *typeInfo, note *Note) *value {
	enum := jsontree.NewArray()
	if note.names != nil {
		for _, name := range note.names.list {
			if containsValue(enum.Items, jsontree.NewString(name)) {
				d.addError("%s has two members named %q; rename one", info.t, name)
			}
			addMember(enum, jsontree.NewString(name))
		}
		if d.isResult {
			addMember(enum, jsontree.NewString(note.names.zero))
		}
		return enum
	}
	for _, m := range note.values {
		v, err := d.encodeMember(info, reflect.ValueOf(m))
		if err != nil {
			d.addError("a member of %s cannot be encoded: %v", info.t, err)
			v = jsontree.NewNull()
		}
		addMember(enum, v)
	}
	d.addZero(enum, info)
	return enum
}

func (d *deriver) addZero(enum *value, info *typeInfo) {
	if d.isResult {
		if zero, err := d.encodeMember(info, reflect.Zero(info.t)); err == nil {
			addMember(enum, zero)
		}
	}
}

// encodeMember returns the JSON form of v. For a type with only a marshal method or
// only an unmarshal method, the form differs between arguments and results.
func (d *deriver) encodeMember(info *typeInfo, v reflect.Value) (*value, error) {
	if !v.IsValid() {
		return jsontree.NewNull(), nil
	}
	if names := d.notes.findNames(info.t); names != nil && v.IsZero() {
		return jsontree.NewString(names.zero), nil
	}
	switch d.getEncoding(info) {
	case asString:
		return jsontree.NewString(v.String()), nil
	case asInt:
		return jsontree.NewNumber(strconv.FormatInt(v.Int(), 10)), nil
	case asUint:
		return jsontree.NewNumber(strconv.FormatUint(v.Uint(), 10)), nil
	case asText:
		if name, ok := v.Interface().(fmt.Stringer); ok && info.encoding != asText && info.encoding != asJSON {
			return jsontree.NewString(name.String()), nil
		}
	}
	data, err := encodeValue(v.Interface(), newEncodeOptions(d.notes, true))
	if err != nil {
		return nil, err
	}
	return parseStrict(string(data))
}

func (d *deriver) deriveByEncoding(info *typeInfo, in scope) *value {
	switch kind := d.getEncoding(info); kind {
	case asBool:
		return newTypedSchema("boolean")
	case asInt, asUint:
		s := newTypedSchema("integer")
		low, high := getIntegerRange(info.t)
		isUnder64Bits := info.t.Bits() < 64 && info.t.Kind() != reflect.Int && info.t.Kind() != reflect.Uint
		if isUnder64Bits || kind == asUint {
			s.Set("minimum", jsontree.NewNumber(low))
		}
		if isUnder64Bits {
			s.Set("maximum", jsontree.NewNumber(high))
		}
		return s
	case asFloat, asNumber:
		return newTypedSchema("number")
	case asString:
		return newTypedSchema("string")
	case asTime:
		return newTypedSchema("string").Set("format", jsontree.NewString("date-time"))
	case asDuration:
		return newTypedSchema("string").Set("description", jsontree.NewString(expectedDuration))
	case asText, asJSON:
		return d.deriveCustom(info, in)
	case asInterface:
		return jsontree.NewObject()
	case asPointer:
		in.inMap = false
		return makeNullable(d.deriveType(info.elem, in))
	case asSlice:
		return d.allowNilResult(d.deriveSlice(info, in))
	case asArray:
		n := strconv.Itoa(info.t.Len())
		return newTypedSchema("array").Set("items", d.deriveType(info.elem, in)).Set("minItems", jsontree.NewNumber(n)).Set("maxItems", jsontree.NewNumber(n))
	case asMap:
		return d.allowNilResult(d.deriveMap(info, in))
	case asStruct:
		return d.deriveStruct(info, in)
	}
	fix := "use a type that JSON can hold"
	if info.t.Kind() == reflect.Interface {
		fix = "use a concrete type or any"
	}
	d.addError(`%s has no JSON representation; %s, or leave the field out with json:"-"`, info.t, fix)
	return jsontree.NewObject()
}

func (d *deriver) allowNilResult(s *value) *value {
	if d.isResult {
		return makeNullable(s)
	}
	return s
}

// deriveCustom returns the schema of a type that has its own JSON or text methods.
func (d *deriver) deriveCustom(info *typeInfo, in scope) *value {
	switch {
	case d.isResult && in.inMap && !slices.ContainsFunc(textMarshalers, info.t.Implements): // Pointer methods are not called on a map value.
	case info.t == bigIntType:
		return newTypedSchema("integer")
	case d.isResult && info.encoding == asText, !d.isResult && implementsAny(info.t, textUnmarshalers):
		return newTypedSchema("string")
	}
	return jsontree.NewObject()
}

func (d *deriver) deriveSlice(info *typeInfo, in scope) *value {
	isByte := info.elem.t.Kind() == reflect.Uint8 && info.elem.encoding == asUint && d.getEncoding(info.elem) == asUint
	if isByte && (!info.elem.named || !d.notes.hasByteEnum()) {
		return newTypedSchema("string").Set("contentEncoding", jsontree.NewString("base64"))
	}
	in.inMap = false
	return newTypedSchema("array").Set("items", d.deriveType(info.elem, in))
}

func (d *deriver) deriveMap(info *typeInfo, in scope) *value {
	s := newTypedSchema("object")
	newPattern := func(info string) *value { return jsontree.NewObject().Set("pattern", jsontree.NewString(info)) }
	switch kind, note := getKeyEncoding(info.key, d.isResult), d.notes.findEnum(info.key.t); {
	case kind == asUnsupported:
		d.addError("the keys of %s cannot be names in JSON; use strings, integers or a type with MarshalText and UnmarshalText", info.t)
	case d.isResult: // The keys of a result are not constrained.
	case note != nil && (note.names != nil || info.key.decoding != asJSON):
		enum := d.deriveMembers(info.key, note)
		for _, m := range enum.Items {
			m.Kind = jsontree.String
		}
		s.Set("propertyNames", jsontree.NewObject().Set("enum", enum))
	case kind == asInt:
		s.Set("propertyNames", newPattern("^-?[0-9]+$"))
	case kind == asUint:
		s.Set("propertyNames", newPattern("^[0-9]+$"))
	}
	in.inMap = true
	elem := d.deriveType(info.elem, in)
	if len(elem.Items) == 0 {
		elem = jsontree.NewBool(true)
	}
	return s.Set("additionalProperties", elem)
}

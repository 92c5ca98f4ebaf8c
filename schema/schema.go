package schema

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"time"

	"github.com/wield/wield/internal/jsontree"
)

// A value is a node of the JSON tree that represents both schemas and arguments.
type value = jsontree.Value

// ErrNotObject reports a type or a schema that does not describe a JSON
// object, and so cannot hold a tool's arguments.
var ErrNotObject = errors.New("not a JSON object")

// A Schema is a JSON Schema, ready to read and write the values that it
// describes. It is immutable and safe for concurrent use.
type Schema struct {
	doc      []byte
	info     *typeInfo // the Go type that the schema was derived from, or nil
	notes    notes
	isResult bool // The schema is from Result, so its root may be any value.

	getCompiled func() (*compiledSchema, error)
	getOptions  func() jsonv2.Options
}

// Args returns the schema of a tool's arguments. The type t is a struct or a
// map, or a pointer to one; any and [json.RawMessage] stand for any object.
// For other types, and those that decode themselves as [time.Time] does, the
// error wraps [ErrNotObject]. Otherwise it lists every invalid field.
// A struct that has fields, but none exported, is an error.
func Args(t reflect.Type, notes ...Note) (*Schema, error) { return getOrDeriveSchema(t, notes, false) }

// Result returns the schema of what [Schema.Encode] writes for a value of type
// t. So that nil and zero values pass, it allows null for slices and maps, adds
// the zero value to enums, and leaves out the bounds and patterns of tags.
func Result(t reflect.Type, notes ...Note) (*Schema, error) { return getOrDeriveSchema(t, notes, true) }

type typeKey struct {
	t        reflect.Type
	isResult bool
}

var schemas sync.Map // typeKey to *Schema, for schemas derived without notes

func getOrDeriveSchema(t reflect.Type, ns notes, isResult bool) (*Schema, error) {
	if t == nil {
		t = reflect.TypeFor[any]()
	}
	if len(ns) > 0 {
		return deriveSchema(t, append(notes(nil), ns...), isResult)
	}
	if s, ok := schemas.Load(typeKey{t, isResult}); ok {
		return s.(*Schema), nil
	}
	s, err := deriveSchema(t, nil, isResult)
	if err == nil {
		schemas.Store(typeKey{t, isResult}, s)
	}
	return s, err
}

// Parse returns the schema of a tool's arguments from a JSON Schema document,
// of any draft from 4 to 2020-12. It follows no reference out of the document.
//
// Other programs' schemas often have minor errors, so a keyword set to null is
// dropped, a default that violates its own schema is never applied, and a pattern
// that cannot be compiled, such as one with a backreference, is not enforced. As
// in draft 2020-12, "format" is only a hint. A whole tool definition, or a map of
// properties without the enclosing object schema, is an error.
func Parse(doc []byte) (*Schema, error) {
	tree, err := parseStrict(string(bytes.TrimPrefix(doc, []byte(byteOrderMark))))
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if tree.Kind != jsontree.Object {
		return nil, fmt.Errorf(`schema: the document is %w; the minimal schema is {"type":"object"}`, ErrNotObject)
	}
	if err := checkNestingLevel(tree); err != nil {
		return nil, err
	}
	compiled, err := compileDocument(tree, false)
	if err != nil {
		return nil, fmt.Errorf("schema: %w", err)
	}
	if compiled.root.kinds&jsontree.Object == 0 {
		return nil, fmt.Errorf("schema: the document describes %s, %w; make it a property of an object", compiled.root.describeExpected(), ErrNotObject)
	}
	return newSchema(tree, compiled, nil, nil, false), nil
}

// newSchema returns the Schema of tree. If compiled is nil, tree is compiled on first use.
func newSchema(tree *value, compiled *compiledSchema, info *typeInfo, ns notes, isResult bool) *Schema {
	s := &Schema{doc: tree.Append(make([]byte, 0, 256)), info: info, notes: ns, isResult: isResult}
	s.getOptions = sync.OnceValue(func() jsonv2.Options { return newEncodeOptions(ns, isResult || info == nil) })
	s.getCompiled = func() (*compiledSchema, error) { return compiled, nil }
	if compiled == nil {
		s.getCompiled = sync.OnceValues(func() (*compiledSchema, error) { return compileDocument(tree, true) })
	}
	return s
}

// JSON returns a copy of the schema's document. Its bytes are the same every
// time, with properties in the order in which they were declared.
func (s *Schema) JSON() json.RawMessage { return bytes.Clone(s.doc) }

// Read repairs text, adds the defaults, validates the result and decodes it
// into the pointer dst. A nil dst only validates, and a *[json.RawMessage] gets
// its own copy of clean.
//
// It returns the JSON that was decoded, which may share memory with text and
// needs no further repair, and one line for each repair. If text is invalid,
// the error is an [*Error] and dst must not be used.
func (s *Schema) Read(text []byte, dst any) (clean []byte, repairs []string, err error) {
	compiled, err := s.getCompiled()
	if err != nil {
		return nil, nil, fmt.Errorf("schema: %w", err)
	}
	raw, _ := dst.(*json.RawMessage)
	var target reflect.Value
	if dst != nil && raw == nil {
		if target = reflect.ValueOf(dst); target.Kind() != reflect.Pointer || target.IsNil() {
			return nil, nil, fmt.Errorf("schema: cannot read into %T; pass a pointer that is not nil", dst)
		}
	}

	r := newReader(compiled, s.notes, len(text))
	defer r.releaseToPool()
	r.isArguments = !s.isResult
	input, err := r.parseInput(text, r.isArguments)
	if err != nil {
		return nil, nil, err
	}
	isUnrepaired := len(r.repairs) == 0
	v := r.conformRoot(input)
	s.decodeTarget(r, v, target)
	if r.failureCount > 0 {
		return nil, nil, r.buildError()
	}

	if isUnrepaired && v == input {
		clean = bytes.TrimSpace(text)
	} else if clean = v.Append(make([]byte, 0, len(text)+r.addedBytes)); len(clean) > jsontree.MaxSize {
		return nil, nil, newRootError(jsontree.ErrTooLarge)
	}
	if raw != nil {
		*raw = bytes.Clone(clean)
	}
	return clean, r.repairs, nil
}

// decodeTarget stores v in target, if target is set and v is valid. A Go type rejects more
// values than its schema can express, so v is always decoded into the schema's own type too.
func (s *Schema) decodeTarget(r *reader, v *value, target reflect.Value) {
	var info *typeInfo
	if target.IsValid() && r.failureCount == 0 {
		if info = s.info; info == nil || info.t != target.Type().Elem() {
			info = getTypeInfo(target.Type().Elem())
		}
		r.decodeValue(info, v, target.Elem())
	}
	if s.info == nil || info != nil && info.dereference().t == s.info.dereference().t || len(r.problems) >= maxProblems {
		return
	}
	if s.info.decoding != asInterface && s.info.t != rawMessageType {
		r.markInvalidPaths()
		r.decodeValue(s.info, v, reflect.New(s.info.t).Elem())
	}
}

// Encode returns v as [json.Marshal] would write a pointer to it, except that
// HTML is not escaped, a duration is a string such as "30s", and the types of
// [Names] are written by name. A schema from [Args] writes nil slices and maps as
// empty ones, since it does not allow null for them. NaN and cycles are errors.
func (s *Schema) Encode(v any) ([]byte, error) {
	data, err := encodeValue(v, s.getOptions())
	if err != nil {
		return nil, fmt.Errorf("schema: encode %T: %w", v, err)
	}
	return data, nil
}

func encodeValue(v any, options jsonv2.Options) ([]byte, error) {
	if rv := reflect.ValueOf(v); rv.IsValid() && rv.Kind() != reflect.Pointer {
		p := reflect.New(rv.Type()) // Encode through a pointer, so that pointer methods are called.
		p.Elem().Set(rv)
		v = p.Interface()
	}
	return jsonv2.Marshal(v, options)
}

func newEncodeOptions(ns notes, nilAsNull bool) jsonv2.Options {
	var marshalers []*jsonv2.Marshalers
	for i, n := range ns {
		if n.names != nil && ns.findEnum(n.t) == &ns[i] {
			marshalers = append(marshalers, n.names.marshaler())
		}
	}
	marshalers = append(marshalers, jsonv2.MarshalToFunc(encodeDuration))
	return jsonv2.JoinOptions(
		json.DefaultOptionsV1(),
		jsontext.EscapeForHTML(false),
		jsonv2.FormatNilSliceAsNull(nilAsNull),
		jsonv2.FormatNilMapAsNull(nilAsNull),
		json.FormatBytesWithLegacySemantics(!ns.hasByteEnum()),
		jsonv2.WithMarshalers(jsonv2.JoinMarshalers(marshalers...)),
	)
}

func encodeDuration(e *jsontext.Encoder, d time.Duration) error {
	return e.WriteToken(jsontext.String(d.String()))
}

package schema

import (
	"cmp"
	"context"
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"math/big"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// An encodingKind identifies how a Go type is represented in JSON.
type encodingKind uint8

const (
	asUnsupported encodingKind = iota // The type has no JSON representation.
	asBool
	asInt
	asUint
	asFloat
	asString
	asNumber // json.Number
	asTime
	asDuration
	asText // the type's own text methods
	asJSON // the type's own JSON methods
	asInterface
	asPointer
	asSlice
	asArray
	asMap
	asStruct
)

// A typeInfo caches the reflection data of one type.
type typeInfo struct {
	t                  reflect.Type
	decoding, encoding encodingKind
	named              bool // The type is declared in a package, so notes may apply to it.
	elem, key          *typeInfo
	fields             []field
	fieldsByName       map[string]*field
}

// A field is a field of a struct that encoding/json reads and writes.
type field struct {
	reflect.StructField // Index is the whole path from the outermost struct.
	name                string
	info                *typeInfo
	tagged              bool // The json tag sets the name.
	omittable           bool // The json tag has omitempty or omitzero.
	isIndirect          bool // The field is promoted through a pointer.
	quoted              bool // The option "string" applies.
	embedOption         bool // The option "embed" is set, but the field's members cannot be promoted.
	tags                fieldTags
	bounds              []bound // the limits of a duration or a quoted number, which JSON Schema cannot express
}

var (
	timeType       = reflect.TypeFor[time.Time]()
	durationType   = reflect.TypeFor[time.Duration]()
	numberType     = reflect.TypeFor[json.Number]()
	rawMessageType = reflect.TypeFor[json.RawMessage]()
	bigIntType     = reflect.TypeFor[big.Int]()
	contextType    = reflect.TypeFor[context.Context]()

	// encoding/json calls the methods of any interface in each list.
	jsonMarshalers   = []reflect.Type{reflect.TypeFor[json.Marshaler](), reflect.TypeFor[jsonv2.MarshalerTo]()}
	jsonUnmarshalers = []reflect.Type{reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[jsonv2.UnmarshalerFrom]()}
	textMarshalers   = []reflect.Type{reflect.TypeFor[encoding.TextMarshaler](), reflect.TypeFor[encoding.TextAppender]()}
	textUnmarshalers = []reflect.Type{reflect.TypeFor[encoding.TextUnmarshaler]()}
)

var typeInfos sync.Map // reflect.Type to *typeInfo

func getTypeInfo(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	// Recursive types refer to each other's typeInfo, so publish none until all are complete.
	builder := typeInfoBuilder{}
	info := builder.buildTypeInfo(t)
	for t, info := range builder {
		typeInfos.LoadOrStore(t, info)
	}
	return info
}

type typeInfoBuilder map[reflect.Type]*typeInfo

func (builder typeInfoBuilder) buildTypeInfo(t reflect.Type) *typeInfo {
	if info, ok := typeInfos.Load(t); ok {
		return info.(*typeInfo)
	}
	if info := builder[t]; info != nil {
		return info
	}
	info := &typeInfo{t: t, named: t.PkgPath() != "", decoding: getTypeEncoding(t, jsonUnmarshalers, textUnmarshalers), encoding: getTypeEncoding(t, jsonMarshalers, textMarshalers)}
	builder[t] = info
	switch t.Kind() {
	case reflect.Interface:
		if t.NumMethod() > 0 {
			info.decoding = asUnsupported
		}
	case reflect.Map:
		info.key, info.elem = builder.buildTypeInfo(t.Key()), builder.buildTypeInfo(t.Elem())
	case reflect.Pointer, reflect.Slice, reflect.Array:
		info.elem = builder.buildTypeInfo(t.Elem())
	}
	if info.decoding == asStruct || info.encoding == asStruct {
		info.fields = listFields(t)
		info.fieldsByName = make(map[string]*field, len(info.fields))
		for i := range info.fields {
			f := &info.fields[i]
			f.info, info.fieldsByName[f.name] = builder.buildTypeInfo(f.Type), f
			f.readTags()
		}
	}
	return info
}

// implementsAny reports whether t, or a pointer to it, implements one of interfaces.
func implementsAny(t reflect.Type, interfaces []reflect.Type) bool {
	if k := t.Kind(); k == reflect.Pointer || k == reflect.Interface || t.PkgPath() == "" && k != reflect.Struct {
		return false
	}
	return slices.ContainsFunc(interfaces, reflect.PointerTo(t).Implements)
}

func getTypeEncoding(t reflect.Type, jsonMethods, textMethods []reflect.Type) encodingKind {
	switch {
	case t == timeType:
		return asTime
	case t == durationType:
		return asDuration
	case t == numberType:
		return asNumber
	case implementsAny(t, jsonMethods):
		return asJSON
	case implementsAny(t, textMethods):
		return asText
	}
	return kindEncodings[t.Kind()]
}

// kindEncodings holds the encoding of each kind of type that has no encoding methods.
var kindEncodings = [reflect.UnsafePointer + 1]encodingKind{
	reflect.Int: asInt, reflect.Int8: asInt, reflect.Int16: asInt, reflect.Int32: asInt, reflect.Int64: asInt,
	reflect.Uint: asUint, reflect.Uint8: asUint, reflect.Uint16: asUint, reflect.Uint32: asUint, reflect.Uint64: asUint, reflect.Uintptr: asUint,
	reflect.Bool: asBool, reflect.Float32: asFloat, reflect.Float64: asFloat, reflect.String: asString,
	reflect.Interface: asInterface, reflect.Pointer: asPointer, reflect.Slice: asSlice, reflect.Array: asArray,
	reflect.Map: asMap, reflect.Struct: asStruct,
}

// dereference returns the typeInfo of the type that p points to, through any number of pointers.
func (p *typeInfo) dereference() *typeInfo {
	for range 8 { // A pointer type can point to itself, and its typeInfo may be incomplete.
		if p.decoding != asPointer || p.elem == nil {
			break
		}
		p = p.elem
	}
	return p
}

// listFields lists the fields of struct t by the rules of encoding/json. Among fields with
// one name it keeps the shallowest, then the tagged one. If they still tie, it keeps none.
func listFields(t reflect.Type) []field {
	all := appendFields(make([]field, 0, t.NumField()), t, nil, false, nil)
	rank := func(f *field) int {
		if f.tagged {
			return 2 * len(f.Index)
		}
		return 2*len(f.Index) + 1
	}
	kept := make([]field, 0, len(all))
next:
	for i := range all {
		for j := range all {
			if i != j && all[i].name == all[j].name && rank(&all[j]) <= rank(&all[i]) {
				continue next
			}
		}
		kept = append(kept, all[i])
	}
	return kept
}

func appendFields(all []field, t reflect.Type, index []int, indirect bool, outer []reflect.Type) []field {
	outer = append(outer, t)
	for i := range t.NumField() {
		f := field{StructField: t.Field(i), isIndirect: indirect}
		inner := f.Type
		if inner.Kind() == reflect.Pointer && inner.Name() == "" {
			inner = inner.Elem()
		}
		embedded := f.Anonymous && inner.Kind() == reflect.Struct
		tag := f.Tag.Get("json")
		if tag == "-" || !f.IsExported() && !embedded {
			continue
		}
		name, optionList, _ := strings.Cut(tag, ",")
		options := strings.Split(optionList, ",")
		if strings.ContainsFunc(name, isReservedRune) {
			name = ""
		}
		f.Index = append(slices.Clip(index), i)
		f.embedOption = slices.Contains(options, "embed")
		if (embedded || f.embedOption && inner.Kind() == reflect.Struct) && name == "" {
			if !slices.Contains(outer, inner) {
				all = appendFields(all, inner, f.Index, indirect || inner != f.Type, outer)
			}
			continue
		}
		f.name, f.tagged = cmp.Or(name, f.Name), name != ""
		f.omittable = slices.Contains(options, "omitempty") || slices.Contains(options, "omitzero")
		kind := kindEncodings[inner.Kind()]
		f.quoted = slices.Contains(options, "string") && asBool <= kind && kind <= asString
		all = append(all, f)
	}
	return all
}

// isReservedRune reports whether encoding/json ignores a tag name that contains r.
func isReservedRune(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("!#$%&()*+-./:;<=>?@[]^_{|}~ ", r)
}

// isHidden reports whether the model is not allowed to set f.
func (f *field) isHidden() bool { return f.tags.hidden || f.Type == contextType }

// isQuoted reports whether f, whose encoding is kind, is JSON inside a string.
func (f *field) isQuoted(kind encodingKind, ns notes) bool {
	return f.quoted && asBool <= kind && kind <= asNumber && ns.findNames(f.info.dereference().t) == nil
}

package source

import (
	"encoding/json"
	"fmt"
	"go/types"
	"math/big"
	"reflect"
	"strings"
	"time"
)

// A surrogate is a run-time type that package schema treats like the user's type, which is not compiled yet.
type surrogate struct {
	t         reflect.Type
	inexact   bool   // Some part of t accepts values that the user's type may reject.
	reason    string // why there is no surrogate, such as "is a channel"
	isInvalid bool   // The user's type does not compile.
}

var (
	anyType = reflect.TypeFor[any]()

	knownTypes = map[string]reflect.Type{
		"time.Time":                reflect.TypeFor[time.Time](),
		"time.Duration":            reflect.TypeFor[time.Duration](),
		"encoding/json.Number":     reflect.TypeFor[json.Number](),
		"encoding/json.RawMessage": reflect.TypeFor[json.RawMessage](),
		"math/big.Int":             reflect.TypeFor[big.Int](),
		WieldPath + ".Output":      anyType,
		WieldPath + ".File":        anyType,
	}

	basicTypes = map[types.BasicKind]any{
		types.Bool: false, types.String: "", types.Float32: float32(0), types.Float64: 0.0,
		types.Int: 0, types.Int8: int8(0), types.Int16: int16(0), types.Int32: int32(0), types.Int64: int64(0),
		types.Uint: uint(0), types.Uint8: uint8(0), types.Uint16: uint16(0), types.Uint32: uint32(0), types.Uint64: uint64(0),
		types.Uintptr: uintptr(0),
	}
)

// textValue and jsonValue are the surrogates of types with encoding methods. They accept any input.
type (
	textValue struct{}
	jsonValue struct{}
)

func (textValue) MarshalText() ([]byte, error) { return nil, nil }
func (*textValue) UnmarshalText([]byte) error  { return nil }
func (jsonValue) MarshalJSON() ([]byte, error) { return []byte("null"), nil }
func (*jsonValue) UnmarshalJSON([]byte) error  { return nil }

func (r *reader) getSurrogate(t types.Type, dir direction) surrogate {
	if s, ok := r.surrogates[dir].At(t).(surrogate); ok {
		return s
	}
	r.surrogates[dir].Set(t, surrogate{t: anyType, inexact: true}) // A recursive reference gets this placeholder.
	s := r.buildSurrogate(t, dir)
	r.surrogates[dir].Set(t, s)
	return s
}

func (r *reader) buildSurrogate(t types.Type, dir direction) surrogate {
	switch known := knownTypes[getQualifiedName(t)]; {
	case known != nil:
		return surrogate{t: known}
	case hasMethod(t, "JSONSchema", "JSONSchemaAlias", "JSONSchemaExtend"): // The type defines its own schema.
		r.NeedsRuntimeCheck = true
		if hasMethod(t, "JSONSchemaExtend") {
			break
		}
		if isArgumentsStruct(t) && dir == decoding {
			return surrogate{t: reflect.TypeFor[map[string]any](), inexact: true}
		}
		return surrogate{t: anyType, inexact: true}
	case hasMethod(t, textMethods[dir]...):
		return surrogate{t: reflect.TypeFor[textValue](), inexact: true}
	case hasMethod(t, jsonMethods[dir]...):
		return surrogate{t: reflect.TypeFor[jsonValue](), inexact: true}
	}
	if _, generic := types.Unalias(t).(*types.TypeParam); generic {
		return surrogate{reason: "depends on the type parameter " + t.String() + ", and so has no single schema"}
	}
	switch u := t.Underlying().(type) {
	case *types.Basic:
		if note := r.getEnumNote(t); note != nil && note.ByName {
			return surrogate{t: reflect.TypeFor[string](), inexact: true}
		} else if note != nil && u.Kind() == types.Byte {
			return surrogate{t: reflect.TypeFor[int](), inexact: true} // A slice of a byte enum is an array, not base64.
		} else if zero, ok := basicTypes[u.Kind()]; ok {
			return surrogate{t: reflect.TypeOf(zero), inexact: note != nil}
		}
		return surrogate{reason: "contains a " + u.Name(), isInvalid: isInvalidType(t)}
	case *types.Pointer:
		return r.buildContainerSurrogate(u.Elem(), dir, reflect.PointerTo)
	case *types.Slice:
		return r.buildContainerSurrogate(u.Elem(), dir, reflect.SliceOf)
	case *types.Array:
		return r.buildContainerSurrogate(u.Elem(), dir, func(elem reflect.Type) reflect.Type { return reflect.ArrayOf(int(max(u.Len(), 0)), elem) })
	case *types.Map:
		key := r.getSurrogate(u.Key(), dir)
		if key.reason != "" {
			return key
		}
		if basic, ok := u.Key().Underlying().(*types.Basic); ok && key.t != reflect.TypeFor[textValue]() && key.t.Kind() != reflect.String {
			key.t = reflect.TypeOf(basicTypes[basic.Kind()]) // JSON methods do not apply to a map key.
		}
		if key.t == nil || !key.t.Comparable() {
			key.t = anyType
		}
		container := r.buildContainerSurrogate(u.Elem(), dir, func(elem reflect.Type) reflect.Type { return reflect.MapOf(key.t, elem) })
		container.inexact = container.inexact || key.inexact
		return container
	case *types.Struct:
		return r.buildStructSurrogate(t, dir)
	case *types.Interface:
		if u.NumMethods() > 0 {
			return surrogate{t: reflect.TypeFor[fmt.Stringer]()}
		}
		return surrogate{t: anyType}
	case *types.Chan:
		return surrogate{reason: "is a channel"}
	}
	return surrogate{reason: "is a function"}
}

// buildContainerSurrogate returns the surrogate of a pointer to elem or a collection of elem, which wrap constructs.
func (r *reader) buildContainerSurrogate(elem types.Type, dir direction, wrap func(reflect.Type) reflect.Type) surrogate {
	s := r.getSurrogate(elem, dir)
	if s.reason == "" {
		s.t = wrap(s.t)
	} else if noun, ok := strings.CutPrefix(s.reason, "is "); ok {
		s.reason = "contains " + noun
	}
	return s
}

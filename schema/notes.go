package schema

import (
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"maps"
	"reflect"
	"slices"
	"strconv"
)

// A Note holds what reflection cannot see about a type: its constants or the
// comments on its fields. "wield gen" generates notes from the source. If two
// notes of one kind describe one type, the later one applies.
type Note struct {
	t        reflect.Type
	values   []any             // set by Enum
	names    *nameTable        // set by Names
	comments map[string]string // set by Comments
}

// Enum returns a note that restricts type T to values. They keep their usual JSON encoding.
func Enum[T any](values ...T) Note {
	n := Note{t: reflect.TypeFor[T]()}
	for _, v := range values {
		n.values = append(n.values, v)
	}
	return n
}

// A Member is a constant and the name that represents it in JSON.
type Member[T any] struct {
	Name  string
	Value T
}

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type nameTable struct {
	list      []string
	values    []reflect.Value
	zero      string // the JSON string for the zero value
	marshaler func() *jsonv2.Marshalers
}

// Names returns a note that encodes the constants of an integer type by name
// wherever the type is used, even if it has encoding methods. If a value has two
// names, both are decoded and the first is encoded. A value with no name is
// encoded as a string of its digits.
func Names[T integer](members ...Member[T]) Note {
	if len(members) == 0 {
		return Note{}
	}
	members = slices.Clone(members)
	getName := func(v T) string {
		if i := slices.IndexFunc(members, func(m Member[T]) bool { return m.Value == v }); i >= 0 {
			return members[i].Name
		}
		if v < 0 {
			return strconv.FormatInt(int64(v), 10)
		}
		return strconv.FormatUint(uint64(v), 10)
	}
	n := &nameTable{zero: getName(0), marshaler: func() *jsonv2.Marshalers {
		return jsonv2.MarshalToFunc(func(e *jsontext.Encoder, v T) error { return e.WriteToken(jsontext.String(getName(v))) })
	}}
	for _, m := range members {
		n.list = append(n.list, m.Name)
		n.values = append(n.values, reflect.ValueOf(m.Value))
	}
	return Note{t: reflect.TypeFor[T](), names: n}
}

// Comments returns a note with the descriptions of the fields of struct T, keyed by
// Go name. "Outer.Inner" names a field of the struct in field Outer, for a type that
// cannot have its own note. A promoted field takes its comment from the note of the
// struct that declares it. A description in a tag takes precedence.
func Comments[T any](fields map[string]string) Note {
	t := reflect.TypeFor[T]()
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return Note{t: t, comments: maps.Clone(fields)}
}

type notes []Note

// findEnum returns the note from Enum or Names for t, or nil.
func (ns notes) findEnum(t reflect.Type) *Note {
	for i := len(ns) - 1; i >= 0; i-- {
		if n := &ns[i]; n.t == t && n.hasMembers() {
			return n
		}
	}
	return nil
}

func (n *Note) hasMembers() bool { return n.values != nil || n.names != nil }

func (ns notes) findNames(t reflect.Type) *nameTable {
	if n := ns.findEnum(t); n != nil {
		return n.names
	}
	return nil
}

func (ns notes) findComments(t reflect.Type) map[string]string {
	for i := len(ns) - 1; i >= 0; i-- {
		if n := &ns[i]; n.t == t && n.comments != nil {
			return n.comments
		}
	}
	return nil
}

// hasByteEnum reports whether any enum type is a uint8. Package encoding/json would
// encode a slice of it as base64, so slices of named byte types are then encoded as arrays.
func (ns notes) hasByteEnum() bool {
	return slices.ContainsFunc(ns, func(n Note) bool { return n.hasMembers() && n.t.Kind() == reflect.Uint8 })
}

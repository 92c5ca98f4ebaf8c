// Package jsontree represents JSON as a tree that preserves the order of members and the
// literal text of numbers. Its parser repairs the syntax errors that language models make.
package jsontree

import (
	"encoding/json"
	"encoding/json/jsontext"
	"slices"
	"strconv"
	"strings"
)

// A Kind is a kind of value. Kinds are bits, so that they can form a set.
type Kind uint8

// The kinds of value.
const (
	Null Kind = 1 << iota
	Bool
	Number
	String
	Array
	Object
	// Invalid marks well-formed text that has no single usable value, such as
	// a key with two different values. Its Text holds the reason.
	Invalid
	// RawString is a string whose Text is its JSON literal, with the quotes and the
	// original escapes. [ParseVerbatim] produces it in place of String.
	RawString
)

// A Value is one JSON value. Trees share subtrees, so only the creator of a Value may modify it.
// Set and Delete are the only methods that modify their receiver.
type Value struct {
	Kind  Kind
	Key   string   // the member's name, if the value is a member of an object
	Text  string   // a string's content, or the literal of another scalar
	Items []*Value // the items of an array, or the members of an object
}

// NewString returns the string s.
func NewString(s string) *Value { return &Value{Kind: String, Text: s} }

// NewNumber returns the number with the given literal.
func NewNumber(literal string) *Value { return &Value{Kind: Number, Text: literal} }

// NewBool returns true or false.
func NewBool(b bool) *Value { return &Value{Kind: Bool, Text: strconv.FormatBool(b)} }

// NewNull returns null.
func NewNull() *Value { return &Value{Kind: Null, Text: "null"} }

// NewArray returns an array of items.
func NewArray(items ...*Value) *Value { return &Value{Kind: Array, Items: items} }

// NewObject returns an empty object.
func NewObject() *Value { return &Value{Kind: Object} }

// WithKey returns v as a member called key: v itself if it has that name, or else a shallow copy.
func (v *Value) WithKey(key string) *Value {
	if v.Key == key {
		return v
	}
	c := *v
	c.Key = key
	return &c
}

// Get returns the member called key, or nil if v is nil, is not an object or has no such member.
//
//go:noinline
func (v *Value) Get(key string) *Value {
	if v == nil || v.Kind != Object {
		return nil
	}
	for _, m := range v.Items {
		if m.Key == key {
			return m
		}
	}
	return nil
}

// Set sets member.Key to key and stores member in v, replacing any member with that key. It returns v.
// Set, Get and Delete have many call sites, so inlining them would enlarge every binary.
//
//go:noinline
func (v *Value) Set(key string, member *Value) *Value {
	member.Key = key
	for i, m := range v.Items {
		if m.Key == key {
			v.Items[i] = member
			return v
		}
	}
	if v.Items == nil {
		v.Items = make([]*Value, 0, 4)
	}
	v.Items = append(v.Items, member)
	return v
}

// Delete removes the member called key.
//
//go:noinline
func (v *Value) Delete(key string) {
	v.Items = slices.DeleteFunc(v.Items, func(m *Value) bool { return m.Key == key })
}

// String returns v as compact JSON.
func (v *Value) String() string { return string(v.Append(nil)) }

// Append appends v to dst as compact JSON.
func (v *Value) Append(dst []byte) []byte { return v.appendJSON(dst, false) }

// Canonical returns an encoding that is identical for two values if and only if they are [Equal].
func (v *Value) Canonical() string { return string(v.appendJSON(nil, true)) }

func (v *Value) appendJSON(dst []byte, canonical bool) []byte {
	switch v.Kind {
	case String, Invalid:
		return appendQuote(dst, v.Text)
	case Array, Object:
		return v.appendItems(dst, canonical)
	case Number:
		if canonical {
			return parseDecimal(v.Text).appendTo(dst)
		}
	}
	return append(dst, v.Text...)
}

func (v *Value) appendItems(dst []byte, canonical bool) []byte {
	items, brackets := v.Items, "[]"
	if v.Kind == Object {
		brackets = "{}"
		if canonical {
			items = sortMembers(items)
		}
	}
	dst = append(dst, brackets[0])
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if v.Kind == Object {
			dst = append(appendQuote(dst, item.Key), ':')
		}
		dst = item.appendJSON(dst, canonical)
	}
	return append(dst, brackets[1])
}

func appendQuote(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // the error only reports that invalid UTF-8 was replaced
	return dst
}

func sortMembers(members []*Value) []*Value {
	members = slices.Clone(members)
	slices.SortFunc(members, func(a, b *Value) int { return strings.Compare(a.Key, b.Key) })
	return members
}

// Equal reports whether a and b are the same value, ignoring the order of
// object members and the notation of numbers.
func Equal(a, b *Value) bool {
	if a == b {
		return true
	}
	if a.Kind != b.Kind || len(a.Items) != len(b.Items) {
		return false
	}
	switch a.Kind {
	case Number:
		return CompareNumbers(a.Text, b.Text) == 0
	case Array:
		return slices.EqualFunc(a.Items, b.Items, Equal)
	case Object:
		return slices.EqualFunc(sortMembers(a.Items), sortMembers(b.Items), func(a, b *Value) bool {
			return a.Key == b.Key && Equal(a, b)
		})
	}
	return a.Text == b.Text
}

// ToAny returns v as encoding/json decodes it with UseNumber, without the members in omit.
func (v *Value) ToAny(omit map[*Value]bool) any {
	switch v.Kind {
	case Bool:
		return v.Text == "true"
	case Number:
		return json.Number(v.Text)
	case String:
		return v.Text
	case Array:
		items := make([]any, len(v.Items))
		for i, item := range v.Items {
			items[i] = item.ToAny(omit)
		}
		return items
	case Object:
		members := make(map[string]any, len(v.Items))
		for _, m := range v.Items {
			if !omit[m] {
				members[m.Key] = m.ToAny(omit)
			}
		}
		return members
	}
	return nil
}

// Walk calls visit for v and for each of its descendants, in preorder.
func (v *Value) Walk(visit func(*Value)) {
	visit(v)
	for _, item := range v.Items {
		item.Walk(visit)
	}
}

var absent = new(Value)

// Has reports whether v is an object with a member called key.
func (v *Value) Has(key string) bool { return v.Get(key) != nil }

// Member is like [Value.Get], but returns a shared zero Value in place of nil.
func (v *Value) Member(key string) *Value {
	if m := v.Get(key); m != nil {
		return m
	}
	return absent
}

// WithItems returns a copy of v that has the given items.
func (v *Value) WithItems(items []*Value) *Value {
	return &Value{Kind: v.Kind, Key: v.Key, Text: v.Text, Items: items}
}

// With returns an object that has the members of v, with key set to member.
// An existing key keeps its index, and a new key is appended.
func (v *Value) With(key string, member *Value) *Value {
	items := append(make([]*Value, 0, len(v.Items)+1), v.Items...)
	return (&Value{Kind: Object, Key: v.Key, Items: items}).Set(key, new(*member))
}

// Without returns v without the member called key.
func (v *Value) Without(key string) *Value {
	if !v.Has(key) {
		return v
	}
	return v.Filter(func(m *Value) bool { return m.Key != key })
}

// Filter returns a copy of v that has only the items for which keep returns true.
func (v *Value) Filter(keep func(*Value) bool) *Value {
	return v.WithItems(slices.DeleteFunc(slices.Clone(v.Items), func(m *Value) bool { return !keep(m) }))
}

// RenameMember returns v with the key from changed to to. If v has from, any member called to is dropped.
func (v *Value) RenameMember(from, to string) *Value {
	m := v.Get(from)
	if m == nil {
		return v
	}
	renamed := v.Filter(func(other *Value) bool { return other.Key != to })
	renamed.Items[slices.Index(renamed.Items, m)] = m.WithKey(to)
	return renamed
}

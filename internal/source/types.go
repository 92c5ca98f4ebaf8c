package source

import (
	"go/types"
	"reflect"
	"slices"
	"strings"
)

// WieldPath is the import path of the root package.
const WieldPath = "github.com/wield/wield"

// Deref returns what t points to, or t if it is not a plain pointer.
func Deref(t types.Type) types.Type {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		return p.Elem()
	}
	return t
}

// An elementType is a pointer, slice, array, map or channel type.
type elementType interface{ Elem() types.Type }

// A NamedType is a named type or an alias.
type NamedType interface {
	Obj() *types.TypeName
	TypeArgs() *types.TypeList
}

// getLeafType returns the element type inside the pointers, slices and arrays of t.
func getLeafType(t types.Type) types.Type {
	for range 8 { // The limit stops at a recursive type such as "type T []T".
		switch u := t.Underlying().(type) {
		case *types.Pointer, *types.Slice, *types.Array:
			t = u.(elementType).Elem()
		}
	}
	return t
}

func isNamed(t types.Type, pkg, name string) bool { return getQualifiedName(t) == pkg+"."+name }

func getQualifiedName(t types.Type) string {
	if named, ok := types.Unalias(t).(*types.Named); ok && named.Obj().Pkg() != nil {
		return named.Obj().Pkg().Path() + "." + named.Obj().Name()
	}
	return ""
}

// isInvalidType reports whether t failed to compile.
func isInvalidType(t types.Type) bool { return t.Underlying() == types.Typ[types.Invalid] }

// hasMethod reports whether t, or a pointer to it, has a method with one of names.
func hasMethod(t types.Type, names ...string) bool {
	return Deref(t) == t && !types.IsInterface(t) && slices.ContainsFunc(names, func(name string) bool {
		obj, _, _ := types.LookupFieldOrMethod(t, true, nil, name)
		_, ok := obj.(*types.Func)
		return ok
	})
}

// The methods that encoding/json calls, for each direction.
var (
	jsonMethods = [...][]string{decoding: {"UnmarshalJSON", "UnmarshalJSONFrom"}, encoding: {"MarshalJSON", "MarshalJSONTo"}}
	textMethods = [...][]string{decoding: {"UnmarshalText"}, encoding: {"MarshalText", "AppendText"}}
)

func hasEncodingMethod(t types.Type, dir direction) bool {
	return hasMethod(t, jsonMethods[dir]...) || hasMethod(t, textMethods[dir]...)
}

func hasCustomDecoder(t types.Type) bool { return hasEncodingMethod(t, decoding) }

func isString(t types.Type) bool { return types.Identical(t.Underlying(), types.Typ[types.String]) }

// isSchemaField reports whether the field of s at index i appears in the schema.
func isSchemaField(s *types.Struct, i int) bool {
	v := s.Field(i)
	_, isStruct := Deref(v.Type()).Underlying().(*types.Struct)
	tag := reflect.StructTag(s.Tag(i))
	return (v.Exported() || v.Embedded() && isStruct) && tag.Get("json") != "-" && tag.Get("jsonschema") != "-" && !isNamed(v.Type(), "context", "Context")
}

// formatType returns t as it would be written in this package.
func (r *reader) formatType(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if p == r.Package.Types {
			return ""
		}
		return p.Name()
	})
}

// CanName reports whether generated code can refer to obj.
func (s *Set) CanName(obj types.Object) bool {
	pkg, local := obj.Pkg(), s.Package.Types
	if pkg == nil || pkg == local {
		return true
	}
	path := "/" + pkg.Path() + "/"
	if offset := strings.LastIndex(path, "/internal/"); offset == 0 || offset > 0 && !strings.HasPrefix("/"+local.Path()+"/", path[:offset+1]) {
		return false
	}
	return obj.Exported() && pkg.Name() != "main" && !strings.HasPrefix(path, "/vendor/")
}

// canNameType reports whether generated code can refer to the type t.
func (r *reader) canNameType(t types.Type) bool {
	switch t := t.(type) {
	case NamedType:
		return r.CanName(t.Obj()) && !slices.ContainsFunc(slices.Collect(t.TypeArgs().Types()), func(arg types.Type) bool {
			_, generic := arg.(*types.TypeParam)
			return generic || !r.canNameType(arg)
		})
	case *types.Map:
		return r.canNameType(t.Key()) && r.canNameType(t.Elem())
	case elementType:
		return r.canNameType(t.Elem())
	case *types.Struct:
		for v := range t.Fields() {
			if !r.canNameType(v.Type()) || !v.Exported() && v.Pkg() != r.Package.Types {
				return false
			}
		}
	}
	return true
}

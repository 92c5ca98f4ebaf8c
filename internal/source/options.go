package source

import (
	"encoding/json"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wield/wield/internal/doccomment"
)

// buildTag returns the struct tag that is equivalent to a parameter's entry.
func (r *reader) buildTag(f *field, entry doccomment.Param, variadic bool) string {
	name, o, t := f.name, entry.Options, f.v.Type()
	isNil := o.Default != nil && r.isNilLiteral(*o.Default, o.Enum, t)
	if variadic || isNil && Deref(t) == t && canBeNil(t) {
		name += ",omitempty"
	}
	tags := []string{"json:" + strconv.Quote(name)}
	add := func(key, value string) { tags = append(tags, key+":"+strconv.Quote(value)) }
	if isNil && !canBeNil(t) {
		r.addToolProblem(entry.Pos, "parameter %s: a %s cannot be %s; make it a pointer, or put the default in quotes to mean the word", entry.Name, r.formatType(t), o.Default.Text)
	} else if o.Default != nil && !isNil {
		add("default", r.formatOptionValue(*o.Default, Deref(t), entry))
	}
	if o.Enum != nil {
		members := make([]string, len(o.Enum))
		for i, v := range o.Enum {
			members[i] = r.formatOptionValue(v, getLeafType(t), entry)
		}
		add("enum", formatEnumTag(members))
	}
	if o.Min != nil {
		add("min", r.formatOptionValue(*o.Min, nil, entry))
	}
	if o.Max != nil {
		add("max", r.formatOptionValue(*o.Max, nil, entry))
	}
	if o.Pattern != nil {
		add("pattern", o.Pattern.Text)
	}
	if o.Format != nil {
		add("format", o.Format.Text)
	}
	if entry.Text != "" {
		add("description", entry.Text)
	}
	return strings.Join(tags, " ")
}

// isNilLiteral reports whether the default v is nil, null or None, and not a constant or enum member with that text.
func (r *reader) isNilLiteral(v doccomment.Value, enum []doccomment.Value, t types.Type) bool {
	if v.Quoted || v.Text != "nil" && v.Text != "null" && v.Text != "None" || r.findConstant(v, Deref(t)) != nil {
		return false
	}
	if note := r.getEnumNote(Deref(t)); note != nil && slices.ContainsFunc(note.Members, func(c *types.Const) bool { return formatConstant(c.Val()) == v.Text }) {
		return false
	}
	return !slices.ContainsFunc(enum, func(m doccomment.Value) bool { return m.Text == v.Text })
}

func canBeNil(t types.Type) bool {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map, *types.Interface:
		return true
	}
	return false
}

// formatEnumTag joins members with "|" or, if that would be ambiguous, encodes them as a JSON array.
func formatEnumTag(members []string) string {
	if len(members) > 1 && !slices.ContainsFunc(members, func(m string) bool { return m == "" || m != strings.TrimSpace(m) || strings.ContainsAny(m, "|[,") }) {
		return strings.Join(members, "|")
	}
	data, _ := json.Marshal(members) // Strings always encode.
	return string(data)
}

// formatOptionValue returns v as the value of a struct tag. A bare word that names a
// constant assignable to t, or any constant if t is nil, is replaced by its value.
func (r *reader) formatOptionValue(v doccomment.Value, t types.Type, entry doccomment.Param) string {
	c := r.findConstant(v, t)
	if c == nil && t != nil && types.Identical(t.Underlying(), types.Typ[types.Bool]) {
		return strings.ToLower(v.Text) // Accept Python's True and False.
	}
	if c == nil || t != nil && hasCustomDecoder(t) && !isString(t) { // Only the type's own methods can encode the constant.
		return v.Text
	}
	if t != nil && !types.AssignableTo(c.Type(), t) {
		if isString(t) {
			return v.Text // The word is a plain string that happens to name an unrelated constant.
		}
		r.addToolProblem(entry.Pos, "parameter %s: the constant %s is of type %s, not %s; give a value of that type", entry.Name, v.Text, r.formatType(c.Type()), r.formatType(t))
	}
	if t == nil {
		t = c.Type()
	}
	if note := r.getEnumNote(t); note != nil && note.ByName {
		for _, member := range note.Members {
			if constant.Compare(member.Val(), token.EQL, c.Val()) {
				return member.Name()
			}
		}
	}
	if n, exact := constant.Int64Val(constant.ToInt(c.Val())); isNamed(t, "time", "Duration") && exact {
		return time.Duration(n).String()
	}
	return formatConstant(c.Val())
}

// findConstant returns the constant that a bare value names: in the tool's package, in the package of t, or as pkg.Name.
func (r *reader) findConstant(v doccomment.Value, t types.Type) *types.Const {
	pkgs, name := []*types.Package{r.tool.Func.Pkg()}, v.Text
	if named, ok := types.Unalias(t).(*types.Named); ok {
		pkgs = append(pkgs, named.Obj().Pkg())
	}
	if qualifier, rest, ok := strings.Cut(name, "."); ok {
		pkgs, name = []*types.Package{r.findImport(qualifier)}, rest
	}
	for _, pkg := range pkgs {
		if pkg == nil || v.Quoted {
			continue
		}
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok && c.Val().Kind() != constant.Unknown {
			return c
		}
	}
	return nil
}

// formatConstant returns v as the value of a struct tag: a string without quotes, or a JSON number.
func formatConstant(v constant.Value) string {
	switch v.Kind() {
	case constant.String:
		return constant.StringVal(v)
	case constant.Float:
		f, _ := constant.Float64Val(v)
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return v.ExactString()
}

// checkAnnotations reports each annotation of entry that contradicts the signature.
// An annotation repeats the type or optionality, as in Python's "days (int, optional)".
func (r *reader) checkAnnotations(f *field, entry doccomment.Param) {
	t, tag := f.v.Type(), reflect.StructTag(f.tag)
	_, optional := tag.Lookup("default")
	optional = optional || Deref(t) != t || strings.Contains(tag.Get("json"), ",omit") || strings.Contains(tag.Get("jsonschema"), "default=")
	for _, word := range entry.Options.Annotations {
		switch claimsOptional, ok := optionalWords[strings.ToLower(word)]; {
		case ok && claimsOptional != optional:
			r.addToolProblem(entry.Pos, "parameter %s is not %s: a parameter is optional if it is a pointer or has a default=, and required otherwise", entry.Name, word)
		case !ok && !r.isTypeName(word, t):
			r.addToolProblem(entry.Pos, "parameter %s: %q is neither an option nor its type, %s; the options are %s, and other words go after the colon",
				entry.Name, word, r.formatType(t), doccomment.OptionList)
		}
	}
}

var (
	optionalWords = map[string]bool{"optional": true, "可选": true, "选填": true, "required": false, "必填": false, "必选": false}

	// typeWordPattern finds "list" in "Optional[list[str]]" and in "list of str".
	typeWordPattern = regexp.MustCompile(`^(?:optional\[)?(\pL+)(?:$|[\[\]]| of |\s*\|\s*none$)`)
)

// isTypeName reports whether word is the type t in Go, or its kind in Python, JSON Schema or Chinese.
func (r *reader) isTypeName(word string, t types.Type) bool {
	word = strings.Replace(word, "...", "[]", 1)
	if word == r.formatType(t) || word == r.formatType(Deref(t)) {
		return true
	}
	kinds := "dict object map 对象"
	switch u := Deref(t).Underlying().(type) {
	case *types.Basic:
		switch {
		case u.Info()&types.IsBoolean != 0:
			kinds = "bool boolean 布尔 布尔值"
		case u.Info()&types.IsInteger != 0:
			kinds = "int integer number 整数 数字"
		case u.Info()&types.IsFloat != 0:
			kinds = "float number 浮点数 数字"
		default:
			kinds = "str string 字符串"
		}
	case *types.Slice, *types.Array:
		kinds = "list array tuple 列表 数组"
	case *types.Interface:
		kinds = "any object"
	}
	if note := r.getEnumNote(Deref(t)); note != nil && note.ByName || hasCustomDecoder(Deref(t)) || isNamed(Deref(t), "time", "Duration") {
		kinds = "str string 字符串"
	}
	m := typeWordPattern.FindStringSubmatch(strings.ToLower(word))
	return m != nil && slices.Contains(strings.Fields(kinds), m[1])
}

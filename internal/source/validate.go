package source

import (
	"errors"
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/schema"
)

// A direction says whether a value is decoded from arguments or encoded as a result.
type direction int

const (
	decoding direction = iota
	encoding
)

// validateTypes validates the tool's types with package schema, so that generated code
// cannot fail at startup. That package uses reflection, so it is given surrogates:
// types that are built at run time with the same structure as the user's.
func (r *reader) validateTypes(params []field) {
	t, problemCount := r.tool, len(r.Problems)
	var in surrogate
	if i := slices.IndexFunc(t.Inputs, func(in Input) bool { return in.Kind == InputStruct }); i >= 0 {
		in = r.getSurrogate(Deref(t.Inputs[i].Var.Type()), decoding)
		if s, ok := Deref(t.Inputs[i].Var.Type()).Underlying().(*types.Struct); ok && s.NumFields() > 0 && in.t == reflect.TypeFor[struct{}]() {
			r.NeedsRuntimeCheck = true // The surrogate omits unexported fields, so only the real type shows whether they are an error.
		}
	} else {
		fields := make([]reflect.StructField, len(params))
		for i, f := range params {
			p := t.Params[i]
			fields[i], _ = r.validateField(location{"parameter " + f.v.Name(), p.Pos, p.DocPos, false}, f.v.Type(), f.tag, decoding)
			fields[i].Name = "P" + strconv.Itoa(i)
		}
		in.t = reflect.StructOf(fields)
	}
	if t.Result != nil {
		r.validateField(location{subject: "the result", pos: t.Decl.Type.Results.Pos()}, t.Result, "", encoding)
	}
	if len(r.Problems) > problemCount {
		return
	}
	s, err := schema.Args(in.t)
	if err != nil {
		r.addToolProblem(t.Decl.Name.Pos(), "%s", strings.TrimPrefix(err.Error(), "schema: "))
		return
	}
	t.Schema = s.JSON()
}

// A location is the subject and position of a reported problem.
type location struct {
	subject string
	pos     token.Pos
	tagPos  token.Pos // the position of the tag's source, if it differs from pos
	isField bool
}

// constraintTagPattern matches the tag keys whose values must be valid for the field's type.
var constraintTagPattern = regexp.MustCompile(`(^|\s)(default|enum|min|max|pattern|format|jsonschema\w*):"`)

// validateField reports the problems of one field. It returns a valid surrogate
// field, so that the same problems are not reported for the enclosing struct.
func (r *reader) validateField(loc location, t types.Type, tag string, dir direction) (_ reflect.StructField, inexact bool) {
	s := r.getSurrogate(t, dir)
	placeholder := reflect.StructField{Type: anyType}
	if s.reason != "" {
		fix := "use a type that JSON can hold"
		switch {
		case s.isInvalid:
			r.addToolProblem(loc.pos, "the type of %s does not compile%s", loc.subject, r.describeCompileError(loc.pos))
			return placeholder, false
		case loc.isField:
			fix += `, or leave the field out with json:"-"`
		case dir == decoding:
			fix += ", or make the tool a method and keep the value in its receiver"
		}
		r.addToolProblem(loc.pos, "%s %s; %s", loc.subject, s.reason, fix)
		return placeholder, false
	}
	// The surrogate of an enum has a real note, so a field of that type is validated exactly.
	candidate, notes, members := s.t, []schema.Note(nil), ""
	if note := r.getEnumNote(getLeafType(t)); note != nil && !hasCustomDecoder(getLeafType(t)) {
		var enumType reflect.Type
		enumType, notes, members = newEnumSurrogate(note)
		candidate = replaceLeaf(s.t, enumType)
	} else if s.inexact && dir == decoding && constraintTagPattern.MatchString(tag) {
		r.NeedsRuntimeCheck = true
	}
	derive := [...]func(reflect.Type, ...schema.Note) (*schema.Schema, error){schema.Args, schema.Result}[dir]
	validateTag := func(tag string) error {
		_, err := derive(reflect.StructOf([]reflect.StructField{{Name: "F", Type: candidate, Tag: reflect.StructTag(tag)}}), notes...)
		return err
	}
	if err := validateTag(tag); err != nil {
		pos := loc.pos
		if loc.tagPos.IsValid() && validateTag("") == nil {
			pos = loc.tagPos
		}
		typeNameReplacer := strings.NewReplacer(candidate.String()+" ", r.formatType(t)+" ", getReflectLeaf(candidate).String(), r.formatType(getLeafType(t)))
		if !strings.Contains(getReflectLeaf(candidate).String(), ".") {
			typeNameReplacer = strings.NewReplacer()
		}
		for line := range strings.Lines(err.Error()) {
			line = typeNameReplacer.Replace(strings.TrimPrefix(strings.TrimPrefix(strings.TrimSpace(line), "schema: "), "F: "))
			if !loc.isField {
				line = strings.TrimSuffix(line, `, or leave the field out with json:"-"`)
			}
			r.addToolProblem(pos, "%s: %s", loc.subject, AppendFix(line))
		}
		return placeholder, false
	}
	if members != "" && !strings.Contains(tag, "enum") {
		tag += " enum:" + strconv.Quote(members)
	}
	return reflect.StructField{Type: s.t, Tag: reflect.StructTag(tag)}, s.inexact
}

// AppendFix returns a line of an error from package schema, with a suggested fix if it has none.
func AppendFix(line string) string {
	if strings.Contains(line, "; ") {
		return line
	}
	return line + "; correct it"
}

// describeCompileError returns the type checker's error for the line of pos, with a suggested fix.
func (r *reader) describeCompileError(pos token.Pos) string {
	position := r.Package.Fset.Position(pos)
	for _, matchesLine := range []bool{true, false} {
		for _, err := range r.Package.Errors {
			p := r.Package.Fset.Position(err.Pos)
			if p.Filename == position.Filename && (matchesLine && p.Line == position.Line || !matchesLine && strings.Contains(err.Msg, "could not import")) {
				return " (" + err.Msg + "); correct it, or run \"go mod tidy\""
			}
		}
	}
	return `; run "go build" for details`
}

// The surrogate types for enums.
type (
	stringEnum string
	intEnum    int64
	floatEnum  float64
)

// newEnumSurrogate returns a type with the members of note, and those members as the value of an enum tag.
func newEnumSurrogate(note *Note) (_ reflect.Type, _ []schema.Note, members string) {
	var (
		texts   []string
		names   []schema.Member[intEnum]
		strs    []stringEnum
		ints    []intEnum
		numbers []floatEnum
	)
	for _, c := range note.Members {
		text := formatConstant(c.Val())
		n, _ := strconv.ParseInt(text, 10, 64)
		f, _ := constant.Float64Val(constant.ToFloat(c.Val()))
		strs, ints, numbers = append(strs, stringEnum(text)), append(ints, intEnum(n)), append(numbers, floatEnum(f))
		if note.ByName {
			text, names = c.Name(), append(names, schema.Member[intEnum]{Name: c.Name(), Value: intEnum(n)})
		}
		texts = append(texts, text)
	}
	members = formatEnumTag(texts)
	switch info := note.Members[0].Type().Underlying().(*types.Basic).Info(); {
	case note.ByName:
		return reflect.TypeFor[intEnum](), []schema.Note{schema.Names(names...)}, members
	case info&types.IsString != 0:
		return reflect.TypeFor[stringEnum](), []schema.Note{schema.Enum(strs...)}, members
	case info&types.IsInteger != 0:
		return reflect.TypeFor[intEnum](), []schema.Note{schema.Enum(ints...)}, members
	}
	return reflect.TypeFor[floatEnum](), []schema.Note{schema.Enum(numbers...)}, members
}

func getReflectLeaf(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Array {
		t = t.Elem()
	}
	return t
}

// replaceLeaf returns t with leaf as the element type inside its pointers, slices and arrays.
func replaceLeaf(t, leaf reflect.Type) reflect.Type {
	switch t.Kind() {
	case reflect.Pointer:
		return reflect.PointerTo(replaceLeaf(t.Elem(), leaf))
	case reflect.Slice:
		return reflect.SliceOf(replaceLeaf(t.Elem(), leaf))
	case reflect.Array:
		return reflect.ArrayOf(t.Len(), replaceLeaf(t.Elem(), leaf))
	}
	return leaf
}

// buildStructSurrogate returns the surrogate of struct t, and validates each field at its declaration.
func (r *reader) buildStructSurrogate(t types.Type, dir direction) (result surrogate) {
	s := t.Underlying().(*types.Struct)
	var fields []reflect.StructField
	for i := range s.NumFields() {
		v, tag := s.Field(i), s.Tag(i)
		if !isSchemaField(s, i) {
			continue
		}
		d := r.findDeclaration(v)
		loc := location{subject: "field " + v.Name(), pos: d.pos, isField: true}
		if _, named := types.Unalias(t).(*types.Named); named {
			loc.subject = "field " + r.formatType(t) + "." + v.Name()
		}
		if err := checkTag(tag); err != nil && dir == decoding {
			r.addToolProblem(loc.pos, "%s: %v", loc.subject, err)
			continue
		}
		f, inexact := r.validateField(loc, v.Type(), tag, dir)
		if text := doccomment.Text(d.doc); text != "" && !strings.Contains(tag, "description") {
			f.Tag += reflect.StructTag(" description:" + strconv.Quote(text))
		}
		f.Name = v.Name()
		if !v.Exported() {
			f.Name = "X" + strconv.Itoa(i) + f.Name
			r.NeedsRuntimeCheck = r.NeedsRuntimeCheck || Deref(v.Type()) != v.Type() // Reflection cannot set an unexported embedded pointer.
		}
		base := f.Type
		if base.Kind() == reflect.Pointer {
			base = base.Elem()
		}
		f.Anonymous = v.Embedded() && base.Kind() == reflect.Struct && base.Name() == ""
		fields, result.inexact = append(fields, f), result.inexact || inexact
	}
	result.t = reflect.StructOf(fields)
	return result
}

var tagPairPattern = regexp.MustCompile(`^ *[^\x00-\x20:"]+:("(?:[^"\\]|\\.)*")`)

// checkTag rejects a tag that reflection parses only in part, which would silently drop a constraint.
func checkTag(tag string) error {
	for strings.TrimSpace(tag) != "" {
		m := tagPairPattern.FindStringSubmatch(tag)
		if m == nil {
			return fmt.Errorf(`its tag is malformed at %q; write key:"value" pairs, with a space between them`, strings.TrimSpace(tag))
		}
		if _, err := strconv.Unquote(m[1]); err != nil {
			return errors.New("the value " + m[1] + " in its tag is not a Go string; double its backslashes")
		}
		tag = tag[len(m[0]):]
	}
	return nil
}

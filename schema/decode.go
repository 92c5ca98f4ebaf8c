package schema

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wield/wield/internal/jsontree"
)

const expectedDuration = "a duration such as 30s or 1h30m"

// decodeValue stores v in dst, which is addressable, as encoding/json would with
// UseNumber. Unlike encoding/json, it continues after an error, to report every path.
func (r *reader) decodeValue(info *typeInfo, v *value, dst reflect.Value) {
	if v.Kind == jsontree.Invalid {
		return
	}
	if info.named && v.Kind != jsontree.Null {
		if names := r.notes.findNames(info.t); names != nil {
			r.decodeName(names, v, dst)
			return
		}
	}
	if v.Kind == jsontree.Null && info.decoding != asJSON {
		if info.decoding == asPointer || info.decoding == asSlice || info.decoding == asMap || info.decoding == asInterface {
			dst.SetZero()
		}
		return
	}
	switch info.decoding {
	case asPointer:
		if dst.IsNil() {
			if !dst.CanSet() {
				r.addProblem("cannot be set, since %s is not exported", info.elem.t)
				return
			}
			dst.Set(reflect.New(info.elem.t))
		}
		r.decodeValue(info.elem, v, dst.Elem())
	case asInterface:
		dst.Set(reflect.ValueOf(v.ToAny(nil)))
	case asJSON:
		if r.canCallUnmarshaler(dst) {
			r.rejectOnError(v, unmarshalCustom(v.Append(nil), dst.Addr().Interface()))
		}
	case asBool:
		if r.requireKind(v, jsontree.Bool) {
			dst.SetBool(v.Text == "true")
		}
	case asInt, asUint, asFloat, asNumber:
		if r.requireKind(v, jsontree.Number) {
			r.decodeNumber(info.decoding, v, dst)
		}
	case asString, asTime, asDuration, asText:
		if r.requireKind(v, jsontree.String) {
			r.decodeString(info.decoding, v, dst)
		}
	case asSlice, asArray:
		r.decodeArray(info, v, dst)
	case asMap:
		if r.requireKind(v, jsontree.Object) {
			r.decodeMap(info, v, dst)
		}
	case asStruct:
		if r.requireKind(v, jsontree.Object) {
			r.decodeStruct(info, v, dst)
		}
	default:
		r.addProblem("cannot be stored in a %s", info.t)
	}
}

// requireKind reports whether v is of the given kind, and records a problem if not.
func (r *reader) requireKind(v *value, kind jsontree.Kind) bool {
	if v.Kind != kind {
		r.rejectValue(v, (&node{kinds: kind}).describeExpected())
	}
	return v.Kind == kind
}

// canCallUnmarshaler reports whether the current value may be passed to the methods
// of dst. A value that failed validation is never passed to them.
func (r *reader) canCallUnmarshaler(dst reflect.Value) bool {
	return dst.CanInterface() && !r.isInvalidPath()
}

// unmarshalCustom passes data to target's UnmarshalJSONFrom or, if it has none, to its UnmarshalJSON.
func unmarshalCustom(data []byte, target any) error {
	if _, ok := target.(jsonv2.UnmarshalerFrom); !ok {
		return target.(json.Unmarshaler).UnmarshalJSON(data)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber() // The method receives this option with its jsontext.Decoder.
	return decoder.Decode(target)
}

func (r *reader) rejectOnError(v *value, err error) {
	if err != nil {
		r.addProblem("got %s: %s", formatValue(v), truncateText(err.Error(), 300))
	}
}

func (r *reader) decodeName(names *nameTable, v *value, dst reflect.Value) {
	if i := slices.Index(names.list, v.Text); i >= 0 && v.Kind == jsontree.String {
		dst.Set(names.values[i])
	} else if v.Text != names.zero || r.isArguments {
		r.rejectValue(v, joinList(names.list, "or", strconv.Quote))
	}
}

func (r *reader) decodeNumber(kind encodingKind, v *value, dst reflect.Value) {
	switch kind {
	case asNumber:
		dst.SetString(r.retainString(v.Text))
		return
	case asFloat:
		f, err := strconv.ParseFloat(v.Text, dst.Type().Bits())
		if err != nil {
			r.rejectValue(v, "a number that fits in a "+dst.Kind().String())
			return
		}
		dst.SetFloat(f)
		return
	}
	digits, _ := jsontree.FormatInteger(v.Text)
	if kind == asInt {
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil && !dst.OverflowInt(n) {
			dst.SetInt(n)
			return
		}
	} else if n, err := strconv.ParseUint(digits, 10, 64); err == nil && !dst.OverflowUint(n) {
		dst.SetUint(n)
		return
	}
	low, high := getIntegerRange(dst.Type())
	r.rejectValue(v, "an integer from "+low+" to "+high)
}

func getIntegerRange(t reflect.Type) (low, high string) {
	unusedBits := 64 - t.Bits()
	if kindEncodings[t.Kind()] == asUint {
		return "0", strconv.FormatUint(uint64(math.MaxUint64)>>unusedBits, 10)
	}
	return strconv.FormatInt(int64(math.MinInt64)>>unusedBits, 10), strconv.FormatInt(int64(math.MaxInt64)>>unusedBits, 10)
}

// retainString returns s, a substring of the input, for the tool to keep. It copies
// s if s would otherwise keep a much larger input in memory.
func (r *reader) retainString(s string) string {
	if r.inputSize > 1024 && len(s) < r.inputSize/4 {
		return strings.Clone(s)
	}
	return s
}

func (r *reader) decodeString(kind encodingKind, v *value, dst reflect.Value) {
	switch kind {
	case asString:
		dst.SetString(r.retainString(v.Text))
	case asDuration:
		d, err := time.ParseDuration(v.Text)
		if err != nil {
			r.rejectValue(v, expectedDuration+" (the units are ns, us, ms, s, m and h)")
		}
		dst.SetInt(int64(d))
	case asTime:
		if dst.Addr().Interface().(*time.Time).UnmarshalText([]byte(v.Text)) != nil {
			r.rejectValue(v, describeFormat("date-time"))
		}
	default:
		if r.canCallUnmarshaler(dst) {
			r.rejectOnError(v, dst.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(v.Text)))
		}
	}
}

func (r *reader) decodeArray(info *typeInfo, v *value, dst reflect.Value) {
	if v.Kind == jsontree.String && info.decoding == asSlice && info.elem.t.Kind() == reflect.Uint8 {
		data, err := base64.StdEncoding.DecodeString(v.Text)
		if err != nil {
			r.rejectValue(v, "standard base64, with padding")
		}
		dst.SetBytes(data)
		return
	}
	if !r.requireKind(v, jsontree.Array) {
		return
	}
	if info.decoding == asSlice {
		dst.SetZero()
		if len(v.Items) == 0 {
			dst.Set(reflect.MakeSlice(info.t, 0, 0))
		}
		dst.Grow(len(v.Items)) // Grow allocates once, and MakeSlice twice.
		dst.SetLen(len(v.Items))
	} else if len(v.Items) != dst.Len() {
		r.validateCount(countRange{dst.Len(), dst.Len()}, len(v.Items), "items")
	}
	for i, item := range v.Items[:min(len(v.Items), dst.Len())] {
		r.pushIndex(i)
		r.decodeValue(info.elem, item, dst.Index(i))
		r.popSegment()
	}
}

func (r *reader) decodeMap(info *typeInfo, v *value, dst reflect.Value) {
	dst.Set(reflect.MakeMapWithSize(info.t, len(v.Items)))
	key, elem := reflect.New(info.key.t).Elem(), reflect.New(info.elem.t).Elem()
	for _, m := range v.Items {
		r.pushKey(m.Key)
		key.SetZero()
		elem.SetZero()
		failuresBefore, lenBefore := r.failureCount, dst.Len()
		r.decodeKey(info.key, m.Key, key)
		r.decodeValue(info.elem, m, elem)
		if r.failureCount == failuresBefore {
			dst.SetMapIndex(key, elem)
			if dst.Len() == lenBefore {
				r.addProblem("means the same as another key; give it once")
			}
		}
		r.popSegment()
	}
}

// getKeyEncoding returns the encoding of a map key in a result or, if isResult is false, in arguments.
func getKeyEncoding(key *typeInfo, isResult bool) encodingKind {
	kind := kindEncodings[key.t.Kind()]
	switch {
	case key.t == durationType:
		return asDuration
	case !isResult && implementsAny(key.t, textUnmarshalers), isResult && slices.ContainsFunc(textMarshalers, key.t.Implements):
		return asText
	case kind == asString || kind == asInt || kind == asUint:
		return kind
	}
	return asUnsupported
}

func (r *reader) decodeKey(info *typeInfo, key string, dst reflect.Value) {
	v := value{Kind: jsontree.String, Text: key}
	switch kind, names := getKeyEncoding(info, false), r.notes.findNames(info.t); {
	case names != nil:
		r.decodeName(names, &v, dst)
	case kind == asUnsupported:
		r.addProblem("cannot be stored under a key of type %s", info.t)
	case kind != asInt && kind != asUint:
		r.decodeString(kind, &v, dst)
	case jsontree.IsNumber(key):
		r.decodeNumber(kind, &v, dst)
	default:
		r.rejectValue(&v, "an integer as the name")
	}
}

func (r *reader) decodeStruct(info *typeInfo, v *value, dst reflect.Value) {
	for i, m := range v.Items {
		f := info.findField(m.Key, i)
		if f == nil || r.isArguments && f.isHidden() {
			continue
		}
		r.pushKey(m.Key)
		if fieldValue, ok := resolveField(dst, f.Index); ok {
			r.decodeField(f, m, fieldValue)
		} else {
			r.addProblem("cannot be set, since it is embedded through a pointer that is not exported")
		}
		r.popSegment()
	}
}

// findField returns the field that stores the member called name, or nil. It tries the index hint first.
func (p *typeInfo) findField(name string, hint int) *field {
	if hint < len(p.fields) && p.fields[hint].name == name {
		return &p.fields[hint]
	}
	if f := p.fieldsByName[name]; f != nil {
		return f
	}
	// Only a schema from Parse admits a name with no exact match. Match an untagged
	// field case-insensitively. A tagged field must not be set through an alias,
	// because the schema does not validate the alias.
	for i := range p.fields {
		if !p.fields[i].tagged && strings.EqualFold(p.fields[i].name, name) {
			return &p.fields[i]
		}
	}
	return nil
}

// resolveField returns the field of v at index, allocating any nil embedded pointers on the way.
func resolveField(v reflect.Value, index []int) (_ reflect.Value, ok bool) {
	for _, i := range index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				if !v.CanSet() {
					return v, false
				}
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v, true
}

func (r *reader) decodeField(f *field, v *value, dst reflect.Value) {
	input := v
	if f.quoted && v.Kind == jsontree.String && f.isQuoted(f.info.dereference().decoding, r.notes) {
		var err error
		if v, err = parseStrict(v.Text); err != nil || v.Kind == jsontree.Null {
			r.rejectValue(input, describeQuoted(f.info.dereference().decoding))
			return
		}
	}
	failuresBefore := r.failureCount
	r.decodeValue(f.info, v, dst)
	if f.bounds == nil || r.failureCount > failuresBefore || v.Kind&(jsontree.Number|jsontree.String) == 0 || !r.isArguments {
		return
	}
	number := v.Text
	if v.Kind == jsontree.String {
		number = parseNanoseconds(v.Text)
	}
	for _, b := range f.bounds {
		if number != "" && b.excludesNumber(number) {
			r.rejectValue(input, f.describeBound(b))
		}
	}
}

func describeQuoted(kind encodingKind) string {
	switch kind {
	case asBool:
		return "true or false in a string"
	case asInt, asUint:
		return "an integer in a string"
	case asString:
		return "a JSON string, with its quotes, in a string"
	}
	return "a number in a string"
}

// parseNanoseconds returns duration as a decimal count of nanoseconds, or "" if it is invalid.
func parseNanoseconds(duration string) string {
	if d, err := time.ParseDuration(duration); err == nil {
		return strconv.FormatInt(int64(d), 10)
	}
	return ""
}

func (f *field) describeBound(b bound) string {
	if ns, err := strconv.ParseInt(b.limit, 10, 64); err == nil && f.info.dereference().decoding == asDuration {
		return b.comparison + time.Duration(ns).String()
	}
	return b.String()
}

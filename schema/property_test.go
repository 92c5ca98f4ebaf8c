package schema_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/wield/wield/schema"
)

// compileOracle returns a validator that shares no code with the package's own checks.
func compileOracle(doc []byte) (func(data []byte) error, error) {
	tree, err := jsonschema.UnmarshalJSON(bytes.NewReader(doc))
	if err != nil {
		return nil, err
	}
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	if err := c.AddResource("test:///schema", tree); err != nil {
		return nil, err
	}
	s, err := c.Compile("test:///schema")
	if err != nil {
		return nil, err
	}
	return func(data []byte) error {
		v, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
		if err != nil {
			return err
		}
		return s.Validate(v)
	}, nil
}

func newOracle(t testing.TB, doc []byte) func(data []byte) error {
	t.Helper()
	validate, err := compileOracle(doc)
	if err != nil {
		t.Fatalf("%s: %v", doc, err)
	}
	return validate
}

type linkedNode struct {
	Link *linkedNode `json:"link"`
}

var (
	keyTypes  = []any{"", 0, uint16(0), unit(""), netip.Addr{}, low, time.Second}
	leafTypes = []any{
		false, 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint32(0), uint64(0), float32(0), 0.0, "",
		json.Number(""), time.Time{}, netip.Addr{}, unit(""), address{}, linkedNode{}, page[string]{}, low, time.Second,
	}
)

// A generator produces random types and values.
type generator struct {
	*rand.Rand
	usesStandardTypes bool // Use only types that are encoded as encoding/json encodes them.
	allowsNil         bool // Slices and maps may be nil.
}

func pickOne[T any](g generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g generator) pickType(values []any) reflect.Type {
	if g.usesStandardTypes {
		values = values[:len(values)-2]
	}
	return reflect.TypeOf(pickOne(g, values...))
}

func (g generator) generateType(depth int) reflect.Type {
	if depth == 0 {
		return g.pickType(leafTypes)
	}
	switch elem := g.generateType(depth - 1); g.IntN(7) {
	case 0:
		return reflect.SliceOf(elem)
	case 1:
		return reflect.ArrayOf(g.IntN(3), elem)
	case 2:
		return reflect.MapOf(g.pickType(keyTypes), elem)
	case 3:
		if k := elem.Kind(); k != reflect.Pointer && k != reflect.Slice && k != reflect.Map && k != reflect.Interface {
			return reflect.PointerTo(elem)
		}
		return reflect.TypeFor[any]()
	case 4:
		return g.generateStruct(depth - 1)
	}
	return g.pickType(leafTypes)
}

func (g generator) generateStruct(depth int) reflect.Type {
	fields := make([]reflect.StructField, g.IntN(5))
	for i := range fields {
		f := reflect.StructField{Name: fmt.Sprint("F", i), Type: g.generateType(depth)}
		options := pickOne(g, "", "", ",omitzero", ",string", ",omitempty")
		if k := f.Type.Kind(); options == ",omitempty" && (k == reflect.Slice || k == reflect.Map) {
			options = "" // An empty slice or map would be decoded as nil.
		}
		f.Tag = reflect.StructTag(fmt.Sprintf(`json:"%s%s"`, pickOne(g, "", fmt.Sprint("名/~ ", i)), options))
		fields[i] = f
	}
	return reflect.StructOf(fields)
}

func (g generator) generateText() string {
	return pickOne(g, "", "5", "null", " C ", `{"a":1}`, "a\"b\\\n\x00", "<東京🍵>\u2028", "'", "```")
}

func (g generator) fillValue(v reflect.Value) {
	switch p := v.Addr().Interface().(type) {
	case *time.Time:
		*p = time.Unix(g.Int64N(1<<33), g.Int64N(1e9)).UTC()
	case *netip.Addr:
		*p = netip.AddrFrom4([4]byte{192, 0, 2, byte(g.Uint32())})
	case *unit:
		*p = pickOne[unit](g, "C", "F")
	case *priority:
		*p = pickOne(g, low, high)
	case *json.Number:
		*p = pickOne[json.Number](g, "0", "-1.50", "1e400", "9007199254740993")
	case *any:
		*p = pickOne[any](g, nil, g.generateText(), true, json.Number("1.0"), []any{nil}, map[string]any{g.generateText(): g.generateText()})
	default:
		g.fillKind(v)
	}
}

func (g generator) fillKind(v reflect.Value) {
	switch k := v.Kind(); {
	case k == reflect.Bool:
		v.SetBool(g.IntN(2) == 0)
	case v.CanInt():
		v.SetInt(pickOne(g, 0, -1, math.MinInt64, math.MaxInt64, g.Int64()))
	case v.CanUint():
		v.SetUint(pickOne(g, 0, math.MaxUint64, g.Uint64()))
	case v.CanFloat():
		v.SetFloat(pickOne(g, 0, 1e21, 1e-7, math.MaxFloat32, g.NormFloat64()))
	case k == reflect.String:
		v.SetString(g.generateText())
	case k == reflect.Struct:
		for _, f := range v.Fields() {
			g.fillValue(f)
		}
	case k != reflect.Array && (k == reflect.Pointer || g.allowsNil) && g.IntN(3) == 0: // Leave it nil.
	case k == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		g.fillValue(v.Elem())
	case k == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for range g.IntN(3) {
			key, elem := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
			g.fillValue(key)
			g.fillValue(elem)
			v.SetMapIndex(key, elem)
		}
	default:
		if n := g.IntN(3); k == reflect.Slice {
			v.Set(reflect.MakeSlice(v.Type(), n, n))
		}
		for i := range v.Len() {
			g.fillValue(v.Index(i))
		}
	}
}

func TestRandomTypesRoundTrip(t *testing.T) {
	for seed := range uint64(1500) {
		g := generator{rand.New(rand.NewPCG(seed, 1)), seed%3 == 0, seed%2 == 0}
		typ, derive := g.generateStruct(3), schema.Args
		if g.allowsNil {
			typ, derive = g.generateType(4), schema.Result
		}
		notes := []schema.Note{units, priorities}
		if g.usesStandardTypes {
			notes = notes[:1]
		}
		s, err := derive(typ, notes...)
		if err != nil {
			t.Fatalf("seed %d, %v: %v", seed, typ, err)
		}
		validate := newOracle(t, s.JSON())
		for range 5 {
			input := reflect.New(typ)
			g.fillValue(input.Elem())
			if err := checkRoundTrip(s, validate, input, g.usesStandardTypes); err != nil {
				t.Fatalf("seed %d, %v\n%s\n%v", seed, typ, s.JSON(), err)
			}
		}
	}
}

func checkRoundTrip(s *schema.Schema, validate func([]byte) error, input reflect.Value, standard bool) error {
	data, err := s.Encode(input.Elem().Interface())
	if err != nil {
		return err
	}
	if err := validate(data); err != nil {
		return fmt.Errorf("%s: %w", data, err)
	}
	got := reflect.New(input.Type().Elem())
	clean, repairs, err := s.Read(data, got.Interface())
	if err != nil {
		return fmt.Errorf("%s: %w", data, err)
	}
	if len(repairs) > 0 || !bytes.Equal(clean, data) || !reflect.DeepEqual(got.Interface(), input.Interface()) {
		return fmt.Errorf("%s was decoded as %+v, with repairs %q", data, got.Elem(), repairs)
	}
	var expected bytes.Buffer
	e := json.NewEncoder(&expected)
	e.SetEscapeHTML(false)
	if err := e.Encode(input.Interface()); standard && (err != nil || !isEqualJSON(expected.String(), string(data))) {
		return fmt.Errorf("wrote %s, where encoding/json writes %s", data, &expected)
	}
	return nil
}

func (g generator) generateJSON(depth int) string {
	if depth > 0 {
		switch g.IntN(5) {
		case 0:
			return "[" + g.joinItems(3, func(int) string { return g.generateJSON(depth - 1) }) + "]"
		case 1, 2:
			from := g.IntN(2)
			return "{" + g.joinItems(3, func(i int) string { return fmt.Sprintf(`"%c":%s`, 'a'+from+i, g.generateJSON(depth-1)) }) + "}"
		}
	}
	return pickOne(g, `null`, `true`, `0`, `1`, `1.0`, `2`, `-1.5`, `"1"`, `"a"`, `"A"`, `"true"`, `""`, `"[1]"`, `"{}"`, `[]`, `{}`)
}

// joinItems joins fewer than n items with commas.
func (g generator) joinItems(n int, item func(int) string) string {
	items := make([]string, g.IntN(n))
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

func (g generator) generateSchema(depth int) string {
	keywords := []string{
		`"type":` + pickOne(g, `"integer"`, `"number"`, `"string"`, `"boolean"`, `"array"`, `"object"`, `["integer","null"]`, `["string","array"]`),
		`"enum":[$,"a"]`, `"const":$`, `"default":$`, `"minimum":1`, `"exclusiveMaximum":1`, `"multipleOf":2`, `"maxLength":1`, `"pattern":"^a"`,
		`"minItems":1`, `"uniqueItems":true`, `"maxProperties":1`, `"required":["a"]`, `"dependentRequired":{"a":["b"]}`,
	}
	if depth > 0 {
		keywords = append(keywords[:g.IntN(len(keywords))],
			`"properties":{"a":@,"b":@}`, `"additionalProperties":`+pickOne(g, `@`, `false`), `"patternProperties":{"[bc]":@}`, `"propertyNames":@`,
			`"items":`+pickOne(g, `@`, `{"$ref":"#/properties/x"}`), `"prefixItems":[@]`, `"anyOf":[@,@]`, `"oneOf":[@,@]`, `"allOf":[@,@]`, `"not":@`)
	}
	order := g.Perm(len(keywords))
	text := "{" + g.joinItems(5, func(i int) string { return keywords[order[i]] }) + "}"
	text = strings.NewReplacer("$ref", "$ref", "$", g.generateJSON(1)).Replace(text)
	for strings.Contains(text, "@") {
		text = strings.Replace(text, "@", g.generateSchema(depth-1), 1)
	}
	return text
}

func TestRandomSchemasAgreeWithFullValidator(t *testing.T) {
	for seed := range uint64(1500) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 2))}
		s := parseSchema(t, wrapAsPropertyX(g.generateSchema(1+g.IntN(3))))
		validate := newOracle(t, s.JSON())
		for range 20 {
			checkAgainstOracle(t, s, validate, []byte(`{"x":`+g.generateJSON(3)+`}`))
		}
	}
}

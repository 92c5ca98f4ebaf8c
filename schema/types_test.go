package schema_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield/schema"
)

type (
	unit     string
	priority uint8
	tree     struct {
		N    int    `json:"n" default:"1"`
		Kids []tree `json:"kids,omitempty" max:"2"`
	}
	address struct {
		City string `json:"city"`
	}
	page[T any] struct {
		Item T        `json:"item"`
		Next *page[T] `json:"next" description:"more"`
	}
)

const (
	low priority = iota + 1
	high
)

var (
	units      = schema.Enum[unit]("C", "F")
	priorities = schema.Names(schema.Member[priority]{Name: "low", Value: low}, schema.Member[priority]{Name: "high", Value: high})
)

// checkProperties checks the bytes of the "properties" of s, and its "required" list.
func checkProperties(t *testing.T, s *schema.Schema, expected, required string) {
	t.Helper()
	var doc struct {
		Properties json.RawMessage
		Required   []string
	}
	if err := json.Unmarshal(s.JSON(), &doc); err != nil {
		t.Fatal(err)
	}
	expected = strings.NewReplacer("\n", "", "\t", "").Replace(expected)
	if got := strings.Join(doc.Required, " "); string(doc.Properties) != expected || got != required {
		t.Errorf("\n     got %s requiring %q\nexpected %s requiring %q", doc.Properties, got, expected, required)
	}
}

func readArgs[T any](t *testing.T, raw string, notes ...schema.Note) (v T) {
	t.Helper()
	if _, _, err := deriveArgs[T](t, notes...).Read([]byte(raw), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func checkEqual[T any](t *testing.T, got, expected T) {
	t.Helper()
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
}

func TestEmptyStruct(t *testing.T) {
	checkEqual(t, string(deriveArgs[struct{}](t).JSON()), `{"type":"object","properties":{},"additionalProperties":false}`)
}

func TestContextFieldIsHidden(t *testing.T) {
	s := deriveArgs[struct{ Ctx context.Context }](t)
	checkProperties(t, s, `{}`, "")
	checkRejected(t, s, `{"Ctx":{}}`, "/Ctx")
}

func TestRecursiveTypes(t *testing.T) {
	const node = `"type":"object","properties":{"n":{"type":"integer","default":1},` +
		`"kids":{"type":"array","items":{"$ref":"#/$defs/tree"},"maxItems":2}},"additionalProperties":false`
	checkEqual(t, string(deriveArgs[tree](t).JSON()), `{`+node+`,"$defs":{"tree":{`+node+`}}}`)
	checkEqual(t, readArgs[tree](t, `{"kids":[{"n":"2","kids":[{}]}]}`), tree{1, []tree{{2, []tree{{N: 1}}}}})

	type list []list
	type recursiveFields struct {
		A page[int]
		B page[string]
		L list
	}
	checkProperties(t, deriveArgs[recursiveFields](t), `{"A":{"$ref":"#/$defs/page"},"B":{"$ref":"#/$defs/page2"},"L":{"$ref":"#/$defs/list"}}`, "A B L")
	checkRejected(t, deriveArgs[recursiveFields](t), `{"A":{"item":1,"next":{"item":"a"}},"B":{"item":"a","next":null},"L":[[],[1]]}`, "/A/next/item", "/L/1/0")
}

func TestRepeatedTypeIsInlined(t *testing.T) {
	type trip struct{ From, To address }
	s := deriveArgs[trip](t, schema.Comments[trip](map[string]string{"From": "start", "To": "end", "To.City": "last"}),
		schema.Comments[address](map[string]string{"City": "a city"}))
	checkProperties(t, s, `{
		"From":{"type":"object","properties":{"city":{"type":"string","description":"a city"}},"required":["city"],"additionalProperties":false,"description":"start"},
		"To":{"type":"object","properties":{"city":{"type":"string","description":"last"}},"required":["city"],"additionalProperties":false,"description":"end"}}`, "From To")
}

func TestJSONTags(t *testing.T) {
	type A struct{ Tie, Shadowed, Won int }
	type B struct {
		Tie   int
		Other string `json:"Won"`
	}
	type taggedFields struct {
		A
		*B
		address
		Shadowed bool
		Gone     int   `json:"-"`
		Dash     int   `json:"-,"` //nolint:staticcheck // The name "-" is intentional.
		ID       int64 `json:"id,string" min:"1"`
		private  int
	}
	notes := []schema.Note{schema.Comments[address](map[string]string{"City": "promoted"})}
	s := deriveArgs[taggedFields](t, notes...)
	checkProperties(t, s, `{"Won":{"type":"string"},"city":{"type":"string","description":"promoted"},"Shadowed":{"type":"boolean"},
		"-":{"type":"integer"},"id":{"type":"string","description":"an integer in a string, at least 1"}}`, "city Shadowed - id")
	const raw = `{"Won":"w","city":"c","Shadowed":true,"-":1,"id":"9007199254740993"}`
	expected := taggedFields{private: 0}
	if err := json.Unmarshal([]byte(raw), &expected); err != nil {
		t.Fatal(err)
	}
	checkEqual(t, readArgs[taggedFields](t, raw), expected)
	for _, id := range []string{`"0"`, `"x"`, `5`, `"\"5\""`} {
		checkRejected(t, s, `{"city":"c","Shadowed":true,"-":1,"Tie":1,"id":`+id+`}`, "/Tie", "/id")
	}
}

func TestOptionalFields(t *testing.T) {
	type options struct {
		Plain   int
		Pointer *int
		Empty   int  `json:",omitempty"`
		Zero    int  `json:",omitzero"`
		Default int  `default:"3"`
		Forced  *int `jsonschema:"required"`
	}
	checkRejected(t, deriveArgs[options](t), `{}`, "/Plain", "/Forced")
	checkEqual(t, readArgs[options](t, `{"Plain":1,"Forced":0,"Default":null}`), options{Plain: 1, Default: 3, Forced: new(0)})
}

func TestMarshalerTypes(t *testing.T) {
	type marshalerFields struct {
		At   time.Time
		Data []byte
		Addr netip.Addr
		Wait time.Duration `description:"pause" min:"1s" max:"1m" default:"30s"`
		Big  *big.Int
	}
	s := deriveArgs[marshalerFields](t)
	checkProperties(t, s, `{"At":{"type":"string","format":"date-time"},"Data":{"type":"string","contentEncoding":"base64"},"Addr":{"type":"string"},
		"Wait":{"type":"string","description":"pause (a duration such as 30s or 1h30m, at least 1s, at most 1m0s)","default":"30s"},
		"Big":{"type":["integer","null"]}}`, "At Data Addr")
	checkEqual(t, readArgs[marshalerFields](t, `{"At":"2020-01-02T03:04:05Z","Data":"aGk=","Addr":"192.0.2.1","Big":"7"}`),
		marshalerFields{time.Date(2020, 1, 2, 3, 4, 5, 0, time.UTC), []byte("hi"), netip.MustParseAddr("192.0.2.1"), 30 * time.Second, big.NewInt(7)})
	for _, wait := range []string{`"2m"`, `"soon"`, `30`} {
		checkRejected(t, s, `{"At":"2020-01-02","Data":"!","Addr":"here","Wait":`+wait+`}`, "/At", "/Data", "/Addr", "/Wait")
	}
}

func TestInterfaceAndRawTypes(t *testing.T) {
	type anyObject struct {
		Any  any
		List []any
		Raw  json.RawMessage
		Map  map[string]any
	}
	checkProperties(t, deriveArgs[anyObject](t), `{"Any":{},"List":{"type":"array","items":{}},"Raw":{},"Map":{"type":"object","additionalProperties":true}}`, "Any List Raw Map")
	const n = json.Number("9007199254740993")
	checkEqual(t, readArgs[anyObject](t, strings.ReplaceAll(`{"Any":#,"List":[#,null],"Raw":[#],"Map":{"a":#}}`, "#", string(n))),
		anyObject{n, []any{n, nil}, json.RawMessage("[" + n + "]"), map[string]any{"a": n}})
	checkEqual(t, readArgs[any](t, `{"a":"1"}`), any(map[string]any{"a": "1"}))
	checkEqual(t, string(readArgs[json.RawMessage](t, ``)), `{}`)
}

func TestNumberRanges(t *testing.T) {
	type sizes struct {
		A uint8
		B uint
		C int
		D float32
		E map[int8]bool
		F [1]int
	}
	s := deriveArgs[sizes](t)
	checkProperties(t, s, `{"A":{"type":"integer","minimum":0,"maximum":255},"B":{"type":"integer","minimum":0},"C":{"type":"integer"},"D":{"type":"number"},
		"E":{"type":"object","propertyNames":{"pattern":"^-?[0-9]+$"},"additionalProperties":{"type":"boolean"}},
		"F":{"type":"array","items":{"type":"integer"},"minItems":1,"maxItems":1}}`, "A B C D E F")
	checkRejected(t, s, `{"A":300,"B":-1,"C":9223372036854775808,"D":1e39,"E":{"128":true,"x":true},"F":[1,2]}`, "/A", "/B", "/C", "/D", "/E/128", "/E/x", "/F")
}

func TestNullableEnum(t *testing.T) {
	type nullable struct {
		Noted  *unit
		Tagged *int `enum:"1|2"`
	}
	checkProperties(t, deriveArgs[nullable](t, units), `{"Noted":{"type":["string","null"],"enum":["C","F",null]},"Tagged":{"type":["integer","null"],"enum":[1,2,null]}}`, "")
	checkEqual(t, readArgs[nullable](t, `{"Noted":"f","Tagged":null}`, units), nullable{Noted: new(unit("F"))})
}

func TestInvalidFieldsAreReported(t *testing.T) {
	type invalid struct {
		Out     chan int
		Deep    []struct{ Call func() }
		In      io.Reader
		Keys    map[address]int
		Word    int           `default:"ten"`
		Range   int           `default:"10" max:"5"`
		Member  unit          `default:"K"`
		Subset  unit          `enum:"C|K"`
		Small   int8          `enum:"1|300"`
		Commas  string        `enum:"a,b"`
		Wait    time.Duration `default:"soon"`
		Bound   time.Duration `min:"5"`
		Crossed string        `min:"5" max:"2"`
		Flag    bool          `min:"1"`
		Look    string        `pattern:"(a)\\1"`
		Typo    int           `jsonschema:"minimun=1"`
		Day     time.Time     `format:"date"`
	}
	_, err := schema.Args(reflect.TypeFor[invalid](), units)
	if err == nil {
		t.Fatal("no error")
	}
	t.Log(err)
	for f := range reflect.TypeFor[invalid]().Fields() {
		if n := strings.Count(err.Error(), "invalid."+f.Name); n != 1 {
			t.Errorf("%s is named %d times", f.Name, n)
		}
	}
	for _, v := range []any{1, "", []address{}, time.Time{}, new(netip.Addr), make(chan int)} {
		if _, err := schema.Args(reflect.TypeOf(v)); !errors.Is(err, schema.ErrNotObject) {
			t.Errorf("Args(%T): got %v, expected ErrNotObject", v, err)
		}
	}
}

func TestPropertyOrderIsStable(t *testing.T) {
	type order struct{ Z, A, M unit }
	for range 20 { // A schema with a note is not cached, so each iteration derives it again.
		checkProperties(t, deriveArgs[*order](t, schema.Comments[order](map[string]string{"A": "a", "M": "m"})),
			`{"Z":{"type":"string"},"A":{"type":"string","description":"a"},"M":{"type":"string","description":"m"}}`, "Z A M")
	}
}

func TestNames(t *testing.T) {
	type ticket struct {
		One  priority `default:"High"`
		List []priority
		Map  map[priority]*priority
		Any  any `json:",omitempty"`
	}
	s := deriveArgs[ticket](t, priorities)
	checkProperties(t, s, `{"One":{"type":"string","enum":["low","high"],"default":"high"},"List":{"type":"array","items":{"type":"string","enum":["low","high"]}},
		"Map":{"type":"object","propertyNames":{"enum":["low","high"]},"additionalProperties":{"type":["string","null"],"enum":["low","high",null]}},"Any":{}}`, "List Map")
	got := readArgs[ticket](t, `{"List":["LOW"],"Map":{"high":"low"}}`, priorities)
	checkEqual(t, got, ticket{high, []priority{low}, map[priority]*priority{high: new(low)}, nil})
	got.Any = []any{low, time.Second, priority(7)}
	data, err := s.Encode(got)
	checkEqual(t, err, nil)
	checkEqual(t, string(data), `{"One":"high","List":["low"],"Map":{"high":"low"},"Any":["low","1s","7"]}`)
	checkRejected(t, s, `{"One":1,"List":["0"],"Map":{"mid":null}}`, "/One", "/List/0", "/Map/mid")
}

func TestResultAllowsZeroValues(t *testing.T) {
	type report struct {
		Unit  unit
		Level priority
		Mood  string `enum:"up|down" min:"2" default:"what"`
		List  []int
		Data  []byte
		Map   map[string]int
		Tree  *tree
		Err   error
		Big   big.Int
		Bigs  map[string]big.Int
	}
	for _, v := range []any{report{}, report{Bigs: map[string]big.Int{"a": {}}}, (*report)(nil), []report(nil), map[int]tree(nil), unit(""), time.Second} {
		s, err := schema.Result(reflect.TypeOf(v), units, priorities)
		if err != nil {
			t.Fatal(err)
		}
		data, err := s.Encode(v)
		if err == nil {
			err = newOracle(t, s.JSON())(data)
		}
		if err != nil {
			t.Errorf("%T as %s: %v", v, data, err)
		}
	}
}

func TestEncode(t *testing.T) {
	s, _ := schema.Result(reflect.TypeFor[any]())
	data, err := s.Encode(map[string]any{"b": "<&>\xff", "a": json.Number("1e400"), "c": json.RawMessage(" [ 1 ] "), "d": nil})
	checkEqual(t, err, nil)
	checkEqual(t, string(data), "{\"a\":1e400,\"b\":\"<&>\ufffd\",\"c\":[1],\"d\":null}")

	cyclicStruct, cyclicMap := &page[int]{}, map[string]any{}
	cyclicStruct.Next, cyclicMap["a"] = cyclicStruct, cyclicMap
	for _, v := range []any{math.NaN(), []float64{math.Inf(1)}, cyclicStruct, cyclicMap, make(chan int), json.Number("x")} {
		if _, err := s.Encode(v); err == nil || len(err.Error()) > 1000 {
			t.Errorf("Encode(%T): got %.2000v", v, err)
		}
	}
}

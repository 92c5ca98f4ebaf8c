package schema_test

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield/schema"
)

func decodeStandard(data []byte, dst any) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return d.Decode(dst)
}

// isStrictJSON reports whether text is valid JSON within the limits, with no duplicate key or invalid Unicode.
func isStrictJSON(text []byte, err error) bool {
	return jsontext.Value(text).IsValid() && (err == nil || !strings.Contains(err.Error(), "digits") && !strings.Contains(err.Error(), "deep"))
}

// FuzzRepair compares Repair's fast path, the parser and encoding/json.
func FuzzRepair(f *testing.F) {
	for _, text := range append(append(repairable, irreparable...), `{"a":[1.5e3,"\ud83c\udf75\n",null,{"":true}]}`) {
		f.Add([]byte(text))
	}
	anyObject := deriveArgs[map[string]any](f)
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, expected map[string]any
		repaired, errRepair := schema.Repair(text)
		_, repairs, err := anyObject.Read(text, &got)
		if jsontext.Value(text).Kind() == '{' && isStrictJSON(text, err) && (err != nil || len(repairs) > 0 || !bytes.Equal(repaired, text)) {
			t.Fatalf("valid JSON became %s, with %q, %v", repaired, repairs, err)
		}
		if errRepair == nil && (!jsontext.Value(repaired).IsValid() || decodeStandard(repaired, &expected) != nil || expected == nil) {
			t.Fatalf("Repair gave %q", repaired)
		}
		if err == nil && !reflect.DeepEqual(got, expected) {
			t.Fatalf("Read gave %v and Repair %s, %v", got, repaired, errRepair)
		}
	})
}

// FuzzRead compares the package's own checks with a full validator.
func FuzzRead(f *testing.F) {
	for _, c := range valueCases {
		f.Add([]byte(wrapAsPropertyX(c[0])), []byte(`{"x":`+c[1]+`}`))
	}
	for seed := range uint64(50) {
		g := generator{Rand: rand.New(rand.NewPCG(seed, 3))}
		f.Add([]byte(wrapAsPropertyX(g.generateSchema(2))), []byte(`{"x":`+g.generateJSON(2)+`}`))
	}
	f.Fuzz(func(t *testing.T, doc, text []byte) {
		if s, err := schema.Parse(doc); err == nil {
			validate, _ := compileOracle(s.JSON())
			if bytes.Contains(doc, []byte("$schema")) { // Old drafts enforce formats.
				validate = nil
			}
			checkAgainstOracle(t, s, validate, text)
		}
	})
}

// checkAgainstOracle checks that Read is idempotent, and that it accepts exactly what validate accepts.
func checkAgainstOracle(t *testing.T, s *schema.Schema, validate func([]byte) error, text []byte) {
	t.Helper()
	clean, _, err := s.Read(text, nil)
	var schemaErr *schema.Error
	if err != nil && (!errors.As(err, &schemaErr) || len(schemaErr.Problems) == 0) {
		t.Fatalf("got the error %#v", err)
	}
	if again, _, errAgain := s.Read(clean, nil); err == nil && (errAgain != nil || !bytes.Equal(again, clean)) {
		t.Fatalf("with %s, %s became %s, %v", s.JSON(), clean, again, errAgain)
	}
	switch {
	case validate == nil:
	case err == nil && validate(clean) != nil:
		t.Fatalf("%s accepted the invalid %s: %v", s.JSON(), clean, validate(clean))
	case err != nil && jsontext.Value(text).Kind() == '{' && isStrictJSON(text, err) && validate(text) == nil:
		t.Fatalf("%s rejected the valid %s: %v", s.JSON(), text, err)
	}
}

// FuzzDecode compares decoding with that of encoding/json.
func FuzzDecode(f *testing.F) {
	type mixedFields struct {
		I int8              `json:"i,omitempty"`
		F *float32          `json:"f"`
		Q uint              `json:"q,string,omitempty"`
		B []byte            `json:"b,omitempty"`
		T time.Time         `json:"t,omitzero"`
		M map[int][]*string `json:"m,omitempty"`
		A any               `json:"a,omitempty"`
		R *tree             `json:"r"`
	}
	f.Add([]byte(`{"i":"-1","f":0.1,"q":"7","b":"aGk=","t":"2020-01-02T03:04:05+01:00","m":{"1":["a",null]},"a":[1],"r":{"kids":[{}]}}`))
	s := deriveArgs[mixedFields](f)
	f.Fuzz(func(t *testing.T, text []byte) {
		var got, expected mixedFields
		clean, _, err := s.Read(text, &got)
		if _, _, errNil := s.Read(text, nil); !reflect.DeepEqual(err, errNil) {
			t.Fatalf("got %v, but %v with no destination", err, errNil)
		}
		if err != nil {
			return
		}
		if err := decodeStandard(clean, &expected); err != nil || !reflect.DeepEqual(got, expected) {
			t.Fatalf("%s: got %+v, expected %+v, %v", clean, got, expected, err)
		}
	})
}

// FuzzTags checks that any tag gives an error or a usable schema.
func FuzzTags(f *testing.F) {
	types := []any{"", 0, 0.5, true, []string{}, [][]*int{}, map[string]int{}, new(low), time.Second, time.Time{}, []byte{}, tree{}, []any{}, nestedList{}, colour("")}
	for i, c := range tagCases {
		f.Add(uint8(i), c.tag)
	}
	f.Fuzz(func(t *testing.T, typeIndex uint8, tag string) {
		typ := newTaggedStruct(reflect.TypeOf(types[int(typeIndex)%len(types)]), tag)
		if _, err := schema.Result(typ, priorities); err != nil {
			t.Fatalf("a tag made a result unusable: %v", err)
		}
		s, err := schema.Args(typ, priorities)
		if err != nil {
			return
		}
		parseSchema(t, string(s.JSON()))
		var schemaErr *schema.Error
		if _, _, err := s.Read(nil, nil); errors.As(err, &schemaErr) && !strings.HasPrefix(schemaErr.Problems[0].Message, "missing") && !strings.Contains(tag, "extras") {
			t.Fatalf("%s: %v", s.JSON(), err)
		}
	})
}

package schema_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/wield/wield/schema"
)

func newTaggedStruct(t reflect.Type, tag string) reflect.Type {
	return reflect.StructOf([]reflect.StructField{{Name: "X", Type: t, Tag: reflect.StructTag(tag)}})
}

var tagCases = []struct {
	of            any
	tag, expected string
	rejected      string
}{
	{"", `description:"a, \"b\"\nc=d" default:" x|y "`, `{"type":"string","description":"a, \"b\"\nc=d","default":" x|y "}`, ""},
	{"", `default:""`, `{"type":"string","default":""}`, ""},
	{"", `enum:"a | b"`, `{"type":"string","enum":["a","b"]}`, `"c"`},
	{"", `enum:"[\"a|b\",\" \"]"`, `{"type":"string","enum":["a|b"," "]}`, `"a"`},
	{"", `min:"1" max:"2" pattern:"^a"`, `{"type":"string","minLength":1,"maxLength":2,"pattern":"^a"}`, `"b"`},
	{"", `format:"email"`, `{"type":"string","format":"email"}`, `"me"`},
	{0.0, `min:"-0.5" default:"1e3"`, `{"type":"number","minimum":-0.5,"default":1e3}`, `-1`},
	{[]string{}, `enum:"a|b" max:"2" default:"[\"a\"]"`, `{"type":"array","items":{"type":"string","enum":["a","b"]},"maxItems":2,"default":["a"]}`, `["a","a","a"]`},
	{map[string]bool{}, `min:"1"`, `{"type":"object","additionalProperties":{"type":"boolean"},"minProperties":1}`, `{}`},

	{"", `jsonschema:"the name, where x=1"`, `{"type":"string","description":"the name, where x=1"}`, ""},
	{"", `jsonschema:"required, unless told"`, `{"type":"string","description":"required, unless told"}`, ""},

	{"", `jsonschema:"required,enum=a,enum=b,default=a,description=one\\, two"`, `{"type":"string","description":"one, two","enum":["a","b"],"default":"a"}`, `"c"`},
	{"", `jsonschema:"description=one, two,pattern=^a{1,2}$,title=T"`, `{"type":"string","description":"one, two","pattern":"^a{1,2}$","title":"T"}`, `"aaa"`},
	{"", `jsonschema:"nullable" jsonschema_description:"a, b"`, `{"type":["string","null"],"description":"a, b"}`, ""},
	{0, `jsonschema:"exclusiveMinimum=0,multipleOf=5,example=5,minLength=1"`, `{"type":"integer","exclusiveMinimum":0,"multipleOf":5,"examples":[5]}`, `7`},
	{[]int{}, `jsonschema:"minimum=1,minItems=1,uniqueItems=true,default=1,default=2"`, `{"type":"array","items":{"type":"integer","minimum":1},"minItems":1,"uniqueItems":true,"default":[1,2]}`, `[1,1]`},
	{json.RawMessage{}, `jsonschema:"oneof_type=string;array"`, `{"oneOf":[{"type":"string"},{"type":"array"}]}`, `1`},
	{0, `jsonschema_extras:"minimum=3,foo=a,foo=b,on=true"`, `{"type":"integer","minimum":3,"foo":["a","b"],"on":true}`, `2`},
}

func TestTags(t *testing.T) {
	for _, c := range tagCases {
		t.Run(c.tag, func(t *testing.T) {
			s, err := schema.Args(newTaggedStruct(reflect.TypeOf(c.of), c.tag))
			if err != nil {
				t.Fatal(err)
			}
			if !strings.Contains(string(s.JSON()), `{"X":`+c.expected+`}`) {
				t.Errorf("got %s, expected X to be %s", s.JSON(), c.expected)
			}
			if c.rejected != "" {
				checkRejected(t, s, `{"X":`+c.rejected+`}`, "/X")
			}
		})
	}
}

func TestInvopopGroups(t *testing.T) {
	s := deriveArgs[struct {
		ID     int    `json:"id,omitempty" jsonschema:"oneof_required=id"`
		Name   string `json:"name,omitempty" jsonschema:"oneof_required=name"`
		Secret string `json:"secret" jsonschema:"-"`
	}](t)
	checkAccepted(t, s, `{"id":"1","name":null}`, `{"id":1}`)
	checkRejected(t, s, `{"id":1,"name":"a"}`, "")
	checkRejected(t, s, `{"id":1,"secret":"a"}`, "/secret")
}

type (
	colour string
	// librarySchema represents the Schema type of a library such as invopop.
	librarySchema struct {
		Type    string `json:"type,omitempty"`
		Minimum int    `json:"minimum,omitempty"`
	}
	adultAge        int
	extended        int
	aliased         int
	nestedList      []any
	panickingSchema struct{ doc *string }
)

func (colour) JSONSchema() []byte                  { return []byte(`{"type":"string","pattern":"^#"}`) }
func (*adultAge) JSONSchema() *librarySchema       { return &librarySchema{"integer", 18} }
func (extended) JSONSchemaExtend(s *librarySchema) { s.Minimum = 2 }
func (aliased) JSONSchemaAlias() any               { return uint(0) }
func (f panickingSchema) JSONSchema() string       { return *f.doc }
func (nestedList) JSONSchema() string {
	return `{"type":"array","items":{"anyOf":[{"$ref":"#"},{"$ref":"#/definitions/leaf"}]},"definitions":{"leaf":{"type":"integer"}}}`
}

func TestSchemaMethods(t *testing.T) {
	s := deriveArgs[struct {
		C *colour `description:"paint"`
		A adultAge
		E extended
		L aliased
		N nestedList
	}](t)
	checkProperties(t, s, `{"C":{"type":["string","null"],"pattern":"^#","description":"paint"},"A":{"type":"integer","minimum":18},
		"E":{"type":"integer","minimum":2},"L":{"type":"integer","minimum":0},"N":{"$ref":"#/$defs/nestedList"}}`, "A E L N")
	checkRejected(t, s, `{"C":"red","A":17,"E":1,"L":-1,"N":[1,[true]]}`, "/C", "/A", "/E", "/L", "/N/1/0")
	if _, err := schema.Args(reflect.TypeFor[struct{ F panickingSchema }]()); err == nil || !strings.Contains(err.Error(), "F: the schema method") {
		t.Errorf("got %v", err)
	}
}

// The UnmarshalText of a firstLetter panics on the empty string, which its schema rejects.
type firstLetter byte

func (firstLetter) JSONSchema() string { return `{"type":"string","minLength":1}` }

func (i *firstLetter) UnmarshalText(text []byte) error {
	*i = firstLetter(text[0])
	return nil
}

func TestUnmarshalerReceivesOnlyValidValues(t *testing.T) {
	checkRejected(t, deriveArgs[struct{ A, B firstLetter }](t), `{"A":"","B":"b"}`, "/A")
}

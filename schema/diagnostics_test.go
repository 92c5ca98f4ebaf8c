package schema_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/wield/wield/schema"
)

func TestStructWithoutExportedFields(t *testing.T) {
	for expected, values := range map[string][]any{
		"start city with a capital letter": {struct{ city string }{}, &struct{ city, unit string }{}},
		"<nil>":                            {struct{}{}, struct{ _ int }{}, struct{ City, unit string }{}},
	} {
		for _, v := range values {
			if _, err := schema.Args(reflect.TypeOf(v)); !strings.Contains(fmt.Sprint(err), expected) {
				t.Errorf("%T: got %v, expected %s", v, err, expected)
			}
		}
	}
}

func TestParseRejectsWrongNestingLevel(t *testing.T) {
	for doc, expected := range map[string]string{
		`{"city":{"type":"string"}}`:                                       "only the properties",
		`{"type":{"type":"string"},"title":{"type":"string"}}`:             "only the properties",
		`{"city":{"type":"string"},"required":["city"]}`:                   "only the properties",
		`{"name":"f","parameters":{"type":"object"}}`:                      `value of its "parameters"`,
		`{"type":"function","function":{"name":"f","parameters":{}}}`:      `value of its "parameters"`,
		`{"name":"f","description":"F.","input_schema":{"type":"object"}}`: `value of its "input_schema"`,
		`{}`: "<nil>",
		`{"additionalProperties":{"type":"string"}}`: "<nil>",
		`{"x-ui":{"type":"form"}}`:                   "<nil>",
		`{"type":"object","ui":{"type":"form"}}`:     "<nil>",
	} {
		if _, err := schema.Parse([]byte(doc)); !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %s", doc, err, expected)
		}
	}
}

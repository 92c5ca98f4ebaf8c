package schema_test

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/wield/wield/schema"
)

// A route is encoded as one string, such as "OSL-BGO", by the methods of encoding/json/v2.
type route struct{ Origin, Destination string }

func (r route) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return encoder.WriteToken(jsontext.String(r.Origin + "-" + r.Destination))
}

func (r *route) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var text string
	if err := jsonv2.UnmarshalDecode(decoder, &text); err != nil {
		return err
	}
	var found bool
	if r.Origin, r.Destination, found = strings.Cut(text, "-"); !found {
		return errors.New("expected ORIGIN-DESTINATION")
	}
	return nil
}

// An envelope has both unmarshal methods, of which encoding/json calls UnmarshalJSONFrom.
type envelope struct{ Value any }

func (*envelope) UnmarshalJSON([]byte) error { return errors.New("UnmarshalJSON was called") }

func (e *envelope) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	return jsonv2.UnmarshalDecode(decoder, &e.Value)
}

type label struct{ Text string }

func (l label) AppendText(b []byte) ([]byte, error) { return append(b, l.Text...), nil }

func TestUnmarshalJSONFrom(t *testing.T) {
	type trip struct {
		Route    route
		Stops    []*route
		Envelope envelope
	}
	s := deriveArgs[trip](t)
	checkProperties(t, s, `{"Route":{},"Stops":{"type":"array","items":{}},"Envelope":{}}`, "Route Stops Envelope")
	checkEqual(t, readArgs[trip](t, `{"Route":"OSL-BGO","Stops":["A-B",null],"Envelope":9007199254740993}`),
		trip{route{"OSL", "BGO"}, []*route{{"A", "B"}, nil}, envelope{json.Number("9007199254740993")}})
	checkRejected(t, s, `{"Route":"OSL","Stops":[7],"Envelope":1}`, "/Route", "/Stops/0")
}

func TestResultSchemaMatchesV2Methods(t *testing.T) {
	type result struct {
		Route   route
		Label   label
		Address address `json:",embed"`
	}
	s, err := schema.Result(reflect.TypeFor[result]())
	if err != nil {
		t.Fatal(err)
	}
	checkProperties(t, s, `{"Route":{},"Label":{"type":"string"},"city":{"type":"string"}}`, "Route Label city")
	const expected = `{"Route":"OSL-BGO","Label":"fragile","city":"Oslo"}`
	if got, err := s.Encode(result{route{"OSL", "BGO"}, label{"fragile"}, address{"Oslo"}}); string(got) != expected {
		t.Errorf("Encode = %s, %v; expected %s", got, err, expected)
	}
}

func TestEmbeddedMapIsRejected(t *testing.T) {
	type embeddedMap struct {
		Rest map[string]string `json:",embed"`
	}
	if _, err := schema.Args(reflect.TypeFor[embeddedMap]()); err == nil || !strings.Contains(err.Error(), `"embed"`) {
		t.Errorf("got %v, expected an error that names the option", err)
	}
}

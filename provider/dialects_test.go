package provider_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

// However a schema is rewritten for a vendor, the tool receives exactly the arguments that the original allows.
func TestRewrittenSchemasAreEnforced(t *testing.T) {
	const pair = `{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"integer"}},"required":["a"]}`
	cases := []struct {
		name, schema, args string
		expected           string // the arguments that the tool receives; empty if it must not run
	}{
		{
			"strict-optional",
			`{"type":"object","properties":{"n":{"type":"integer","default":3},"list":{"type":"array","items":` + pair + `},"ref":{"$ref":"#/$defs/P"},"either":{"anyOf":[{"type":"string"},` + pair + `]},"all":{"allOf":[` + pair + `]}},"$defs":{"P":` + pair + `}}`,
			`{"n":null,"list":[{"a":"x","b":null}],"ref":{"a":"y","b":null},"either":{"a":"z","b":null},"all":{"a":"w","b":null}}`,
			`{"n":3,"list":[{"a":"x"}],"ref":{"a":"y"},"either":{"a":"z"},"all":{"a":"w"}}`,
		},
		{"strict-map", `{"type":"object","properties":{"m":{"type":"object","additionalProperties":{"type":"integer"}}}}`, `{"m":{"键":1}}`, `{"m":{"键":1}}`},
		{"enum-non-string", `{"type":"object","properties":{"n":{"enum":[1,2]},"b":{"enum":[true]}}}`, `{"n":2,"b":true}`, `{"n":2,"b":true}`},
		{"enum-non-string/enforced", `{"type":"object","properties":{"b":{"enum":[true]}}}`, `{"b":false}`, ""},
		{"top-level-union", `{"oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`, `{"b":1}`, `{"b":1}`},
		{"top-level-union/enforced", `{"oneOf":[{"properties":{"a":{}},"required":["a"]},{"properties":{"b":{}},"required":["b"]}]}`, `{"a":1,"b":1}`, ""},
		{"refs", `{"type":"object","properties":{"next":{"$ref":"#","description":"The rest."}}}`, `{"next":{"next":{}}}`, `{"next":{"next":{}}}`},
		{"dropped-constraint/bound", `{"type":"object","properties":{"n":{"type":"integer","exclusiveMaximum":5}}}`, `{"n":5}`, ""},
		{"dropped-constraint/pattern", `{"type":"object","properties":{"s":{"type":"string","pattern":"^\\p{Han}+$"}}}`, `{"s":"Oslo"}`, ""},
		{"free-form root", `{"type":"object","additionalProperties":{"type":"integer"}}`, `{"名字":1}`, `{"名字":1}`},
	}
	for _, wire := range fakevendor.Wires {
		for _, c := range cases {
			t.Run(c.name+"/"+wire.Name, func(t *testing.T) {
				var got string
				tool := wield.Must(wield.RawTool("f", "", []byte(c.schema), func(_ context.Context, args json.RawMessage) (string, error) {
					got = string(args)
					return "ok", nil
				}))
				script := wieldtest.Script(wieldtest.Call("f", c.args), wieldtest.Say("Done."))
				vendor := fakevendor.Start(t, script)
				agent := wield.Agent{Model: openFakeVendorModel(t, vendor, wire, provider.Strict()), Tools: []*wield.Tool{tool}}
				if _, err := agent.Run(t.Context(), wield.User("Go.")); err != nil {
					t.Fatal(err)
				}
				if got != c.expected && (got == "" || c.expected == "" || !isSameJSON(t, got, c.expected)) {
					t.Errorf("the tool got %q, expected %q", got, c.expected)
				}
				if resent := script.Requests()[1].Messages[1].ToolCalls()[0].Args; !isSameJSON(t, string(resent), c.args) {
					t.Errorf("the model wrote %s, but its history has %s", c.args, resent)
				}
				if i := slices.IndexFunc(vendor.Requests(), func(r fakevendor.Request) bool { return r.Rejection != nil }); i >= 0 {
					t.Errorf("the vendor rejected a request: %v", vendor.Requests()[i].Rejection)
				}
				for _, req := range vendor.Requests() {
					validateRequest(t, specNames[wire.Name], string(req.Body), false)
				}
			})
		}
	}
}

func TestEncodedParameterNamesAreRestored(t *testing.T) {
	type location struct {
		City string `json:"城市"`
	}
	// The model uses the parameter name that it was sent.
	vendor := fakevendor.Start(t, wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		_, name, _ := strings.Cut(string(req.Tools[0].Schema()), `"properties":{`)
		name, _, _ = strings.Cut(name, ":")
		return wieldtest.Call(req.Tools[0].Name(), "{"+name+`:"杭州"}`)
	})))
	for _, wire := range fakevendor.Wires {
		if got, err := wield.Extract[location](t.Context(), openFakeVendorModel(t, vendor, wire), wield.User("Where?")); got.City != "杭州" || err != nil {
			t.Errorf("%s: got %+v, %v", wire.Name, got, err)
		}
	}
}

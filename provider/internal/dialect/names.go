package dialect

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

const maxNameLength = 64

func isInvalidNameRune(r rune) bool {
	return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && r != '_' && r != '.' && r != '-'
}

// sanitizeName returns the runs of characters in name that every vendor accepts, joined by underscores.
func sanitizeName(name string) string {
	return strings.Join(strings.FieldsFunc(name, isInvalidNameRune), "_")
}

// encodeParameterName returns the name under which a parameter is sent. The result
// depends only on name, so it is the same in every request.
func encodeParameterName(name string) string {
	if name != "" && len(name) <= maxNameLength && !strings.ContainsFunc(name, isInvalidNameRune) {
		return name
	}
	stem, suffix := cmp.Or(sanitizeName(name), "arg"), fmt.Sprintf("_%08x", crc32.ChecksumIEEE([]byte(name)))
	return stem[:min(len(stem), maxNameLength-len(suffix))] + suffix
}

// renameParameters replaces the root property names that the vendor would reject.
// Each description states the original name, which validation errors use.
func (w *rewriter) renameParameters(s *jsontree.Value) *jsontree.Value {
	properties := s.Member("properties").Items
	if !slices.ContainsFunc(properties, func(p *jsontree.Value) bool { return encodeParameterName(p.Key) != p.Key }) {
		return s
	}
	usedNames, encodedNames := collectNames(s.Member("properties")), map[string]string{}
	properties, w.originalNames = slices.Clone(properties), map[string]string{}
	for i, p := range properties {
		name := encodeParameterName(p.Key)
		if name == p.Key {
			continue
		}
		if isFalse(p) {
			p = neverSchema.WithKey(p.Key)
		}
		if usedNames[name] {
			return w.setError(fmt.Errorf("the parameter %q would be sent as %q, which another parameter already uses; rename one of them", p.Key, name))
		}
		usedNames[name], encodedNames[p.Key], w.originalNames[name] = true, name, p.Key
		text := strings.TrimSpace("The parameter " + newString(p.Key).Text + ". " + decodeString(p.Member("description")))
		properties[i] = p.With("description", newString(text)).WithKey(name)
	}
	if s.Has("required") {
		required := decodeStrings(s.Member("required"))
		for i, name := range required {
			required[i] = cmp.Or(encodedNames[name], name)
		}
		s = s.With("required", newStringArray(required))
	}
	return describeKeywords(s.With("properties", newObject(properties...)),
		"propertyNames", "patternProperties", "dependentRequired", "dependentSchemas", "dependencies", "if", "then", "else")
}

// Restore returns args with the original parameter names, and all other bytes
// unchanged. Text that is not a JSON object is returned as is.
//
// Calls in the history are not renamed again. Vendors accept the original names
// there, and a model that copies them still writes valid arguments.
func (r Rewritten) Restore(args []byte) []byte {
	if len(r.originalNames) == 0 {
		return args
	}
	dec := jsontext.NewDecoder(bytes.NewBuffer(args), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if open, err := dec.ReadToken(); err != nil || open.Kind() != '{' {
		return args
	}
	var out []byte
	copied := 0
	for dec.PeekKind() != '}' {
		raw, err := dec.ReadValue()
		if err != nil {
			return args
		}
		if name, ok := r.originalNames[decodeString(&jsontree.Value{Kind: jsontree.RawString, Text: string(raw)})]; ok {
			end := int(dec.InputOffset())
			out = jsontree.NewString(name).Append(append(out, args[copied:end-len(raw)]...))
			copied = end
		}
		if dec.SkipValue() != nil {
			return args
		}
	}
	return append(out, args[copied:]...)
}

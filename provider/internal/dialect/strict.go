package dialect

import (
	"slices"
	"unicode/utf8"

	"github.com/wield/wield/internal/jsontree"
)

// isStrictExpressible reports whether strict mode can express s without rejecting
// valid values, as closing the schema of a map would.
func isStrictExpressible(s *jsontree.Value) bool {
	switch {
	case s.Has("$ref"):
		return true
	case s.Has("anyOf"):
		return len(s.Member("anyOf").Items) > 0
	case len(decodeStrings(s.Member("type"))) == 0, s.Has("prefixItems"), s.Has("oneOf"):
		return false
	case !hasType(s, "object"):
		return !s.Has("properties")
	}
	// Each of these keywords can allow properties that are not listed.
	for _, keyword := range [...]string{"patternProperties", "then", "else", "dependentSchemas", "dependencies"} {
		if s.Has(keyword) {
			return false
		}
	}
	properties := s.Member("properties")
	if s.Has("properties") && properties.Kind != jsontree.Object || len(declareRequired(s).Member("properties").Items) > len(properties.Items) {
		return false
	}
	for _, keyword := range [...]string{"additionalProperties", "unevaluatedProperties"} {
		if s.Has(keyword) {
			return isFalse(s.Member(keyword))
		}
	}
	return len(properties.Items) > 0
}

// requireAll lists every property of s as required, and makes the optional ones nullable.
func requireAll(s *jsontree.Value) *jsontree.Value {
	required := collectNames(s.Member("required"))
	properties := slices.Clone(s.Member("properties").Items)
	names := make([]string, len(properties))
	for i, p := range properties {
		names[i] = p.Key
		if !required[p.Key] {
			properties[i] = withNull(p).WithKey(p.Key)
		}
	}
	return s.With("properties", newObject(properties...)).With("required", newStringArray(names))
}

// schemaCounts holds the quantities that the strict modes limit.
type schemaCounts struct {
	properties, optional, unions int
	depth                        int // the nesting depth of objects and arrays
	enumValues                   int
	characters                   int // in names, enum values and constants
	longEnumCharacters           int // the most characters in any enum of over 250 values
}

func (n *schemaCounts) addSchema(s *jsontree.Value, depth int) {
	if hasType(s, "object") || hasType(s, "array") {
		depth++
		n.depth = max(n.depth, depth)
	}
	if len(s.Member("anyOf").Items) > 0 || len(s.Member("type").Items) > 1 {
		n.unions++
	}
	properties := s.Member("properties").Items
	n.properties += len(properties)
	n.optional += max(0, len(properties)-len(collectNames(s.Member("required"))))
	members, characters := constToEnum(s).Member("enum").Items, 0
	for _, m := range members {
		characters += utf8.RuneCountInString(m.Text)
	}
	n.enumValues += len(members)
	n.characters += characters
	if len(members) > 250 {
		n.longEnumCharacters = max(n.longEnumCharacters, characters)
	}
	for _, m := range s.Items {
		mapSubschemas(m, func(name string, sub *jsontree.Value) *jsontree.Value {
			n.characters += utf8.RuneCountInString(name)
			n.addSchema(sub, depth)
			return sub
		})
	}
}

func (n schemaCounts) exceedsLimits(limits schemaCounts) bool {
	exceeds := func(count, limit int) bool { return limit > 0 && count > limit }
	return exceeds(n.properties, limits.properties) || exceeds(n.optional, limits.optional) || exceeds(n.unions, limits.unions) ||
		exceeds(n.depth, limits.depth) || exceeds(n.enumValues, limits.enumValues) ||
		exceeds(n.characters, limits.characters) || exceeds(n.longEnumCharacters, limits.longEnumCharacters)
}

package dialect

import (
	"slices"

	"github.com/wield/wield/internal/jsontree"
)

func hasType(s *jsontree.Value, name string) bool {
	t := s.Member("type")
	if t.Kind == jsontree.RawString {
		return decodeString(t) == name
	}
	return slices.Contains(decodeStrings(t), name)
}

func withTypes(s *jsontree.Value, types []string) *jsontree.Value {
	if len(types) == 1 {
		return s.With("type", newString(types[0]))
	}
	return s.With("type", newStringArray(types))
}

func constToEnum(s *jsontree.Value) *jsontree.Value {
	if !s.Has("const") {
		return s
	}
	return s.RenameMember("const", "enum").With("enum", newArray(s.Member("const")))
}

// inferType sets the "type" of s to what its other keywords imply, if it has none.
func inferType(s *jsontree.Value) *jsontree.Value {
	if s.Has("type") || s.Has("anyOf") || s.Has("$ref") {
		return s
	}
	var types []string
	for _, m := range constToEnum(s).Member("enum").Items {
		if !slices.Contains(types, getTypeName(m)) {
			types = append(types, getTypeName(m))
		}
	}
	switch {
	case slices.Contains(types, "number"):
		types = slices.DeleteFunc(types, func(t string) bool { return t == "integer" })
	case len(types) > 0:
	case s.Has("properties"):
		types = []string{"object"}
	case s.Has("items"):
		types = []string{"array"}
	default:
		return s
	}
	return withTypes(s, types)
}

// splitTypes converts an array of types to a union, with each keyword in the branch of the type that it applies to.
func (w *rewriter) splitTypes(s *jsontree.Value) *jsontree.Value {
	if s.Has("anyOf") {
		return w.distributeConstraints(s)
	}
	var branches []*jsontree.Value
	for _, t := range decodeStrings(s.Member("type")) {
		isOfType := func(kind string) bool { return kind == t || isNumeric(kind) && isNumeric(t) }
		branch := s.With("type", newString(t)).Filter(func(m *jsontree.Value) bool {
			kind, isTypeSpecific := keywordType[m.Key]
			return !annotationKeywords[m.Key] && (!isTypeSpecific || isOfType(kind))
		})
		if s.Has("enum") {
			members := s.Member("enum").Filter(func(m *jsontree.Value) bool { return isOfType(getTypeName(m)) })
			if len(members.Items) == 0 {
				continue
			}
			branch = branch.With("enum", members)
		}
		if t == "null" {
			branch = nullSchema
		}
		branches = append(branches, branch)
	}
	outer := s.Filter(func(m *jsontree.Value) bool { return annotationKeywords[m.Key] })
	switch len(branches) {
	case 0:
		return s.Without("type")
	case 1:
		return newObject(slices.Concat(branches[0].Items, outer.Items)...)
	}
	return outer.With("anyOf", newArray(branches...))
}

func isNumeric(typeName string) bool { return typeName == "number" || typeName == "integer" }

var (
	nullSchema  = newObject(newString("null").WithKey("type"))
	neverSchema = newObject(emptySchema.WithKey("not")) // equivalent to false, for vendors without boolean schemas
)

// distributeConstraints moves the constraints that are siblings of "anyOf" into each of its branches.
func (w *rewriter) distributeConstraints(s *jsontree.Value) *jsontree.Value {
	isOuterKeyword := func(m *jsontree.Value) bool { return annotationKeywords[m.Key] || m.Key == "anyOf" }
	shared := s.Filter(func(m *jsontree.Value) bool { return !isOuterKeyword(m) })
	if len(shared.Items) == 0 {
		return s
	}
	branches := slices.Clone(s.Member("anyOf").Items)
	for i, branch := range branches {
		branches[i] = w.mergeSchemas(branch, shared)
	}
	return s.Filter(isOuterKeyword).With("anyOf", newArray(branches...))
}

// mergeSchemas returns a schema for the values that match both a and b. Where both have a
// keyword that cannot be combined, the value in a is kept, so the result may accept more values.
func (w *rewriter) mergeSchemas(a, b *jsontree.Value) *jsontree.Value {
	if !w.consumeBudget(subschemaOverhead + len(a.Member("properties").Items) + len(b.Member("properties").Items)) {
		return emptySchema
	}
	if isFalse(a) || isFalse(b) {
		return neverSchema
	}
	out := newObject(slices.Clone(b.Items)...)
	for _, m := range a.Items {
		switch other := b.Member(m.Key); {
		case other.Kind != m.Kind || m.Kind == jsontree.Bool:
		case m.Key == "properties" && m.Kind == jsontree.Object:
			m = joinProperties("allOf", other, m).WithKey(m.Key)
		case m.Kind == jsontree.Array && (m.Key == "required" || m.Key == "allOf"):
			m = newArray(removeDuplicates(slices.Concat(other.Items, m.Items))...).WithKey(m.Key)
		case w.strict && (m.Key == "$ref" || isSchemaArrayKeyword[m.Key] || isSchemaKeyword[m.Key]) && m.String() != other.String():
			return w.setError(errNotStrict) // closing the subschema of a would reject the properties of b
		}
		out = out.With(m.Key, m)
	}
	return out
}

// joinProperties returns the union of the properties in sets. Different schemas
// for one name are combined under keyword.
func joinProperties(keyword string, sets ...*jsontree.Value) *jsontree.Value {
	var out []*jsontree.Value
	schemas := map[string][]*jsontree.Value{}
	for _, set := range sets {
		for _, p := range set.Items {
			if schemas[p.Key] == nil {
				out = append(out, p)
			}
			schemas[p.Key] = append(schemas[p.Key], p)
		}
	}
	for i, p := range out {
		if all := schemas[p.Key]; len(all) > 1 {
			all = removeDuplicates(all)
			if len(all) > 1 {
				out[i] = newObject(newArray(all...).WithKey(keyword)).WithKey(p.Key)
			}
		}
	}
	return newObject(out...)
}

// declareRequired adds a property for each required name that has none.
func declareRequired(s *jsontree.Value) *jsontree.Value {
	properties := s.Member("properties")
	declared := collectNames(properties)
	var added []*jsontree.Value
	for _, name := range decodeStrings(s.Member("required")) {
		if declared[name] {
			continue
		}
		schema := emptySchema
		if rest := s.Member("additionalProperties"); rest.Kind == jsontree.Object {
			schema = rest
		}
		declared[name] = true
		added = append(added, schema.WithKey(name))
	}
	if len(added) == 0 {
		return s
	}
	return s.With("properties", newObject(slices.Concat(properties.Items, added)...))
}

// withoutNull returns the schema of an optional property without null, which
// is equivalent to omitting the property.
func withoutNull(s *jsontree.Value) *jsontree.Value {
	if types := decodeStrings(s.Member("type")); len(types) > 1 && slices.Contains(types, "null") {
		types = slices.DeleteFunc(types, func(t string) bool { return t == "null" })
		if len(types) > 0 {
			s = withTypes(s, types)
		}
	}
	if members := s.Member("enum"); len(members.Items) > 1 {
		s = s.With("enum", members.Filter(func(m *jsontree.Value) bool { return m.Kind != jsontree.Null }))
	}
	if union := s.Member("anyOf").Items; len(union) == 2 && union[1].Kind == jsontree.Object && union[1].String() == nullSchema.String() {
		if outer := s.Without("anyOf"); union[0].Kind == jsontree.Object && !slices.ContainsFunc(outer.Items, func(m *jsontree.Value) bool { return union[0].Has(m.Key) }) {
			return newObject(slices.Concat(union[0].Items, outer.Items)...)
		}
	}
	return s
}

// withNull returns s, a schema in a strict dialect, extended to accept null.
func withNull(s *jsontree.Value) *jsontree.Value {
	switch {
	case s.Has("$ref"):
		return newObject(newArray(s, nullSchema).WithKey("anyOf"))
	case s.Has("anyOf"):
		branches := slices.Clone(s.Member("anyOf").Items)
		if slices.ContainsFunc(branches, func(b *jsontree.Value) bool { return b.String() == nullSchema.String() }) {
			return s
		}
		return s.With("anyOf", newArray(append(branches, nullSchema)...))
	}
	if !hasType(s, "null") {
		s = withTypes(s, append(decodeStrings(s.Member("type")), "null"))
	}
	s = constToEnum(s)
	if members := s.Member("enum").Items; s.Has("enum") && !slices.ContainsFunc(members, func(v *jsontree.Value) bool { return v.Kind == jsontree.Null }) {
		s = s.With("enum", newArray(append(slices.Clip(members), nullValue)...))
	}
	return s
}

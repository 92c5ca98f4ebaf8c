package dialect

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// rewriteRoot returns the entire document in the dialect.
func (w *rewriter) rewriteRoot() *jsontree.Value {
	s := w.flattenRoot(w.doc.root, nil)
	if s.Has("type") && !hasType(s, "object") {
		return w.setError(fmt.Errorf("the root type is %s, but a tool's arguments are an object; wrap the schema in an object property", s.Member("type")))
	}
	if s.Has("anyOf") || s.Has("oneOf") {
		if w.strict { // strict mode would require a value for the parameters of every branch
			return w.setError(errNotStrict)
		}
		s = w.mergeRootUnion(s, nil)
	}
	s = w.completeRootObject(s)
	if w.asciiNames {
		s = w.renameParameters(s)
	}
	for _, t := range w.doc.orderedTargets {
		if t.pointer == "" {
			w.isRootUnchanged, w.inRecursiveTarget = s.String() == w.doc.root.String(), true
			w.expanding = append(w.expanding, t)
		}
	}
	out := w.rewriteSchema(s)
	w.expanding = nil
	var defs []*jsontree.Value
	for i := 0; i < len(w.defs) && w.err == nil; i++ { // rewriteSchema appends to w.defs
		t := w.defs[i]
		w.inRecursiveTarget = t.recursive
		defs = append(defs, w.rewriteSchema(t.schema).WithKey(t.name))
	}
	if len(defs) > 0 {
		out = out.With("$defs", newObject(defs...))
	}
	return out
}

// flattenRoot merges into s its "$ref" and "allOf", which no vendor accepts at
// the root. ancestors are the targets that were expanded to reach s.
func (w *rewriter) flattenRoot(s *jsontree.Value, ancestors []*target) *jsontree.Value {
	if t := w.getTarget(s); t != nil {
		if slices.Contains(ancestors, t) {
			return w.setError(errors.New("the schema is defined as itself; check its $ref"))
		}
		if len(ancestors) > maxDepth {
			return w.setError(errTooLarge)
		}
		s = w.mergeSchemas(s.Without("$ref"), w.flattenRoot(t.schema, append(ancestors, t)))
	}
	branches := s.Member("allOf").Items
	s = s.Without("allOf")
	for _, branch := range branches {
		if w.err == nil {
			s = w.mergeSchemas(s, w.flattenRoot(branch, ancestors))
		}
	}
	return s
}

// mergeRootUnion replaces a union of objects with one object that has the properties
// of all branches, and a description that lists the valid combinations.
func (w *rewriter) mergeRootUnion(s *jsontree.Value, ancestors []*target) *jsontree.Value {
	for _, keyword := range [...]string{"anyOf", "oneOf"} {
		if !s.Has(keyword) || !w.consumeBudget(subschemaOverhead) {
			continue
		}
		var sets []*jsontree.Value
		var signatures []string
		requiredCounts := map[string]int{}
		for _, b := range s.Member(keyword).Items {
			branch, path := w.flattenRoot(b, ancestors), ancestors
			if t := w.getTarget(b); t != nil {
				path = append(path, t)
			}
			if branch.Kind != jsontree.Object || branch.Has("type") && !hasType(branch, "object") {
				continue
			}
			w.depth++
			branch = w.mergeRootUnion(branch, path)
			w.depth--
			sets, signatures = append(sets, branch.Member("properties")), append(signatures, formatSignature(branch))
			for name := range collectNames(branch.Member("required")) {
				requiredCounts[name]++
			}
		}
		joined := newObject(joinProperties("anyOf", sets...).WithKey("properties"))
		var required []string
		for _, p := range joined.Member("properties").Items {
			if requiredCounts[p.Key] == len(sets) {
				required = append(required, p.Key)
			}
		}
		if len(required) > 0 {
			joined = joined.With("required", newStringArray(required))
		}
		s = w.mergeSchemas(s.Without(keyword), joined)
		if len(signatures) > 1 {
			s = appendDescription(s, "The parameters take one of these forms: "+strings.Join(signatures, " or ")+".")
		}
	}
	return s
}

// formatSignature formats an object's parameters as {kind: "circle", radius, colour?}.
func formatSignature(s *jsontree.Value) string {
	required := collectNames(s.Member("required"))
	var names []string
	for _, p := range declareRequired(s).Member("properties").Items {
		name := p.Key
		if !required[name] {
			name += "?"
		}
		if members := constToEnum(p).Member("enum").Items; len(members) == 1 {
			name += ": " + members[0].String()
		}
		names = append(names, name)
	}
	return "{" + strings.Join(names, ", ") + "}"
}

// completeRootObject adds the keywords that vendors require at the root, and
// moves those that they reject there into the description.
func (w *rewriter) completeRootObject(s *jsontree.Value) *jsontree.Value {
	if !s.Has("type") {
		s = newObject(append([]*jsontree.Value{newString("object").WithKey("type")}, s.Items...)...)
	} else if s.Member("type").Kind != jsontree.RawString {
		s = s.With("type", newString("object"))
	}
	s = describeKeywords(s, "enum", "const", "not")
	if s.Member("properties").Kind != jsontree.Object {
		return s.With("properties", emptySchema)
	}
	if w.strict && len(s.Member("properties").Items) == 0 && !s.Has("additionalProperties") {
		return s.With("additionalProperties", falseValue) // declares that there are no parameters
	}
	return s
}

func describeKeywords(s *jsontree.Value, keywords ...string) *jsontree.Value {
	for _, keyword := range keywords {
		if s.Has(keyword) {
			s = appendDescription(s.Without(keyword), "("+keyword+": "+s.Member(keyword).String()+")")
		}
	}
	return s
}

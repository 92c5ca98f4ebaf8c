package dialect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// A rewriter applies one dialect's rules to one document.
type rewriter struct {
	rules
	doc *document

	budget, depth     int
	expanding         []*target // the targets being inlined, outermost first
	defs              []*target // the targets that are still referenced, and go under "$defs"
	isReferenced      map[*target]bool
	isRootUnchanged   bool // "#" has the same meaning after the rewrite as before
	inRecursiveTarget bool // a recursive target is being rewritten
	originalNames     map[string]string
	err               error
}

func (w *rewriter) setError(err error) *jsontree.Value {
	w.err = cmp.Or(w.err, err)
	return emptySchema
}

// consumeBudget charges n bytes to the size budget, and reports whether the rewrite may continue.
func (w *rewriter) consumeBudget(n int) bool {
	w.budget -= n
	if w.budget < 0 || w.depth > maxDepth {
		w.setError(errTooLarge)
	}
	return w.err == nil
}

// rewriteSchema returns s in the dialect.
func (w *rewriter) rewriteSchema(s *jsontree.Value) *jsontree.Value {
	w.depth++
	defer func(n int) { w.depth, w.expanding = w.depth-1, w.expanding[:n] }(len(w.expanding))
	if !w.consumeBudget(subschemaOverhead) {
		return emptySchema
	}
	if isFalse(s) {
		s = neverSchema
	}
	s = w.flattenSchema(s, false)
	if w.bareRefs && s.Has("$ref") && len(s.Items) > 1 {
		return w.wrapRef(s)
	}
	if !w.acceptsKeyword("not") {
		s = removeFalseSchemas(s)
	}
	s = w.convertKeywords(s)
	if w.strict && !isStrictExpressible(s) {
		return w.setError(errNotStrict)
	}
	return w.applyObjectRules(s, w.rewriteKeywords(s, w.acceptsValue))
}

// wrapRef moves the "$ref" of s into a one-branch union, so that it has no sibling keywords.
func (w *rewriter) wrapRef(s *jsontree.Value) *jsontree.Value {
	if w.strict && (s.Has("properties") || s.Has("anyOf") || s.Has("oneOf")) {
		return w.setError(errNotStrict) // the closed target would reject these properties
	}
	siblings := w.rewriteKeywords(s.Without("$ref").Without("type"), func(m *jsontree.Value) bool { return annotationKeywords[m.Key] && w.acceptsValue(m) })
	return siblings.With("anyOf", newArray(newObject(w.rewriteRef(s))))
}

// flattenSchema merges into s its "$ref" target and its "allOf", where the dialect requires
// that. isAllOfBranch is true if the result will itself be merged with other schemas.
func (w *rewriter) flattenSchema(s *jsontree.Value, isAllOfBranch bool) *jsontree.Value {
	for w.err == nil {
		switch t := w.getTarget(s); {
		case t != nil && t.recursive && w.recursion == recursionRejected:
			return w.setError(errNotStrict)
		case t != nil && t.recursive && w.recursion == recursionTruncated && slices.Contains(w.expanding, t):
			return truncateRecursion(s, t)
		case t != nil && (w.shouldInline(s, t) || isAllOfBranch && !t.recursive):
			w.expanding = append(w.expanding, t)
			s = w.mergeSchemas(s.Without("$ref"), t.schema)
		case s.Has("allOf") && !w.acceptsKeyword("allOf"):
			branches := s.Member("allOf").Items
			s = s.Without("allOf")
			for _, branch := range branches {
				s = w.mergeSchemas(s, w.flattenSchema(branch, true))
			}
		default:
			return s
		}
	}
	return emptySchema
}

func (w *rewriter) getTarget(s *jsontree.Value) *target {
	if !s.Has("$ref") {
		return nil
	}
	return w.doc.targets[decodeString(s.Member("$ref"))]
}

func (w *rewriter) shouldInline(s *jsontree.Value, t *target) bool {
	if t.recursive {
		return w.recursion == recursionTruncated
	}
	return w.inline == inlineAll || w.inline == inlineWithSiblings && len(s.Items) > 1
}

// truncateRecursion returns a description that replaces s, a reference to t from within t.
func truncateRecursion(s *jsontree.Value, t *target) *jsontree.Value {
	s = s.Without("$ref")
	if t.schema.Has("type") {
		s = s.With("type", t.schema.Member("type"))
	}
	var names []string
	for _, p := range t.schema.Member("properties").Items {
		names = append(names, p.Key)
	}
	if len(names) == 0 {
		return appendDescription(s, "It has the same form as a value that encloses it.")
	}
	return appendDescription(s, "It has the same form as the enclosing object, with "+strings.Join(names, ", ")+".")
}

// rewriteRef returns the "$ref" member of s as it is sent, and adds its target to w.defs.
func (w *rewriter) rewriteRef(s *jsontree.Value) *jsontree.Value {
	t := w.getTarget(s)
	if t.pointer == "" && w.isRootUnchanged {
		return newString("#").WithKey("$ref")
	}
	if !w.isReferenced[t] {
		w.isReferenced[t], w.defs = true, append(w.defs, t)
	}
	return newString("#/$defs/" + t.name).WithKey("$ref")
}

// removeFalseSchemas removes the subschemas that match no value, for a dialect that cannot express them.
func removeFalseSchemas(s *jsontree.Value) *jsontree.Value {
	isSatisfiable := func(m *jsontree.Value) bool { return !isFalse(m) }
	for _, keyword := range [...]string{"properties", "anyOf", "oneOf"} {
		if v := s.Member(keyword); slices.ContainsFunc(v.Items, isFalse) {
			v = v.Filter(isSatisfiable)
			if len(v.Items) > 0 || keyword == "properties" {
				s = s.With(keyword, v)
			}
		}
	}
	if isFalse(s.Member("items")) {
		s = s.Without("items")
		if !s.Has("maxItems") {
			s = s.With("maxItems", jsontree.NewNumber(strconv.Itoa(len(s.Member("prefixItems").Items))))
		}
	}
	return s
}

// convertKeywords returns a schema equivalent to s that uses the dialect's keywords.
func (w *rewriter) convertKeywords(s *jsontree.Value) *jsontree.Value {
	if !w.acceptsKeyword("oneOf") && !s.Has("anyOf") {
		s = s.RenameMember("oneOf", "anyOf")
	}
	if s.Has("const") && (!w.acceptsKeyword("const") || w.singleType && s.Member("type").Kind == jsontree.Array) {
		s = constToEnum(s)
	}
	if w.strict || w.singleType {
		s = inferType(s)
	}
	if w.singleType && s.Member("type").Kind == jsontree.Array {
		s = w.splitTypes(s)
	}
	if w.bareUnions && s.Has("anyOf") {
		s = w.distributeConstraints(s)
	}
	if w.needsItems && !s.Has("items") && hasType(s, "array") {
		s = s.With("items", emptySchema)
	}
	if w.noBooleanAdditionalProperties && s.Member("additionalProperties").Kind == jsontree.Bool {
		s = s.Without("additionalProperties")
	}
	if w.declaresRequired && s.Has("required") {
		s = declareRequired(s)
	}
	return s
}

// rewriteKeywords returns s with its subschemas rewritten, and with the keywords
// that isAccepted rejects moved into its description.
func (w *rewriter) rewriteKeywords(s *jsontree.Value, isAccepted func(*jsontree.Value) bool) *jsontree.Value {
	out := make([]*jsontree.Value, 0, len(s.Items))
	var moved []string
	for _, m := range s.Items {
		if !isSchemaArrayKeyword[m.Key] && !isSchemaMapKeyword[m.Key] && !isSchemaKeyword[m.Key] || !isAccepted(m) {
			w.consumeBudget(len(m.Key) + estimateSize(m))
		}
		switch {
		case !isAccepted(m):
			if m.Key != "title" && !strings.HasPrefix(m.Key, "x-") {
				moved = append(moved, m.Key+": "+m.String())
			}
			continue
		case m.Key == "$ref":
			m = w.rewriteRef(s)
		case m.Kind == jsontree.Object || m.Kind == jsontree.Array:
			m = w.rewriteSubschemas(s, m)
		case m.Key == "items" && isFalse(m):
			m = neverSchema.WithKey("items")
		}
		out = append(out, m)
	}
	s = s.WithItems(out)
	if len(moved) == 0 {
		return s
	}
	return appendDescription(s, "("+strings.Join(moved, ", ")+")")
}

// rewriteSubschemas returns the keyword m of s with its subschemas rewritten.
func (w *rewriter) rewriteSubschemas(s, m *jsontree.Value) *jsontree.Value {
	var required stringSet // null is dropped from the properties that are not in it; nil keeps every null
	if m.Key == "properties" && w.singleType {
		required = collectNames(s.Member("required"))
	}
	return mapSubschemas(m, func(name string, sub *jsontree.Value) *jsontree.Value {
		w.consumeBudget(len(name))
		if !required.allowsValue(name) {
			sub = withoutNull(sub)
		}
		return w.rewriteSchema(sub)
	})
}

// nonPortableSyntax matches the regexp syntax that engines interpret differently or cannot compile to a grammar:
// flags, lookaround, named classes, anchors other than ^ and $, and backreferences.
var nonPortableSyntax = regexp.MustCompile(`\(\?[^:]|\[:|\\[pPbBAzZQk1-9]|\\x\{`)

func (w *rewriter) acceptsValue(m *jsontree.Value) bool {
	if !w.acceptsKeyword(m.Key) {
		return false
	}
	switch m.Key {
	case "format":
		return w.formats.allowsValue(decodeString(m))
	case "pattern":
		return !w.portablePatterns || !nonPortableSyntax.MatchString(decodeString(m))
	case "minItems":
		return !w.smallMinItems || m.Text == "0" || m.Text == "1"
	case "const":
		return w.enums.allowsValue(getTypeName(m))
	case "enum":
		return !slices.ContainsFunc(m.Items, func(e *jsontree.Value) bool { return !w.enums.allowsValue(getTypeName(e)) })
	}
	return true
}

// applyObjectRules applies the dialect's rules for objects to out, which is s with its keywords rewritten.
func (w *rewriter) applyObjectRules(s, out *jsontree.Value) *jsontree.Value {
	switch {
	case w.strict && hasType(s, "object"):
		if !out.Has("properties") {
			out = out.With("properties", emptySchema)
		}
		if w.allRequired {
			out = requireAll(out)
		}
		return out.With("additionalProperties", falseValue)
	case w.recursion == recursionOptional && w.inRecursiveTarget && s.Has("required"):
		return w.makeRecursionOptional(s, out)
	}
	return out
}

// makeRecursionOptional removes the recursive properties of s from the "required" of out.
func (w *rewriter) makeRecursionOptional(s, out *jsontree.Value) *jsontree.Value {
	required := collectNames(s.Member("required"))
	var recursiveNames []string
	for _, p := range s.Member("properties").Items {
		if required[p.Key] && w.hasRecursiveRef(p) {
			recursiveNames, required[p.Key] = append(recursiveNames, p.Key), false
		}
	}
	if len(recursiveNames) == 0 {
		return out
	}
	out = out.With("required", out.Member("required").Filter(func(m *jsontree.Value) bool { return required[decodeString(m)] }))
	return appendDescription(out, fmt.Sprintf("(also required: %s)", strings.Join(recursiveNames, ", ")))
}

// hasRecursiveRef reports whether s contains a recursive reference outside "properties".
func (w *rewriter) hasRecursiveRef(s *jsontree.Value) bool {
	t := w.getTarget(s)
	found := t != nil && t.recursive
	for _, m := range s.Items {
		if m.Key != "properties" {
			mapSubschemas(m, func(_ string, sub *jsontree.Value) *jsontree.Value {
				found = found || w.hasRecursiveRef(sub)
				return sub
			})
		}
	}
	return found
}

// appendDescription appends text to the description of s.
func appendDescription(s *jsontree.Value, text string) *jsontree.Value {
	if old := decodeString(s.Member("description")); old != "" {
		text = old + " " + text
	}
	return s.With("description", newString(text))
}

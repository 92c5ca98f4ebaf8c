package schema

import (
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
)

// A compiler turns a schema document into a compiledSchema.
type compiler struct {
	compiledSchema
	doc            *value
	enforceFormats bool // Enforce the keyword "format".
	isOldDraft     bool // The draft is older than 2019-09, so the siblings of $ref are ignored.

	nodes     map[*value]*node
	nodeList  []*node
	stack     []*node // the nodes that are being compiled
	inIDScope bool    // The current node is below an "$id", which changes the meaning of "#".
	errs      []error

	needsFullValidator bool                     // The document has keywords that only the full validator checks.
	uncheckedCount     int                      // the number of patterns that failed to compile
	omitted            map[*value]bool          // the keywords to hide from the full validator
	isValid            func(*node, *value) bool // calls the full validator; nil if there is none
}

// compileDocument removes the null keywords of doc, and compiles the rest.
func compileDocument(doc *value, enforceFormats bool) (*compiledSchema, error) {
	c := &compiler{doc: doc, enforceFormats: enforceFormats}
	return c.compileRoot()
}

func (c *compiler) compileRoot() (*compiledSchema, error) {
	c.nodes, c.omitted = map[*value]*node{}, map[*value]bool{}
	if draft := c.doc.Get("$schema"); draft != nil {
		c.isOldDraft = strings.Contains(draft.Text, "/draft-0")
		c.omitted[draft] = !isKnownDraft(draft.Text)
	}
	c.root = c.compileNode(c.doc, "")
	if c.isRecursive || c.hasInterdependentKeywords {
		c.checkCycles()
	}
	if len(c.errs) > 0 {
		return nil, errors.Join(c.errs[:min(len(c.errs), 20)]...)
	}
	c.isComplete = !c.needsFullValidator && c.uncheckedCount == 0
	compiled := c.compiledSchema
	if c.needsFullValidator {
		var err error
		if compiled.fullValidator, c.isValid, err = compileFullValidator(c.doc.ToAny(c.omitted)); err != nil {
			return nil, err
		}
		compiled.hasInterdependentKeywords = true
	}
	resolveDefaults(&compiled, c.nodeList, c.isValid)
	return &compiled, nil
}

func (c *compiler) addError(path, format string, args ...any) {
	c.errs = append(c.errs, fmt.Errorf("#%s: %s", truncateText(path, 400), fmt.Sprintf(format, args...)))
}

// requireKind reports whether the value of keyword k has one of kinds, and records an error if not.
func (c *compiler) requireKind(k *value, kinds jsontree.Kind, path string) bool {
	if k.Kind&kinds == 0 {
		c.addError(path, "%q is %s, expected %s", k.Key, formatValue(k), (&node{kinds: kinds}).describeExpected())
	}
	return k.Kind&kinds != 0
}

func (c *compiler) compileNode(v *value, path string) *node {
	switch {
	case v.Kind == jsontree.Bool && v.Text == "true":
		return trueNode
	case v.Kind == jsontree.Bool:
		return falseNode
	case v.Kind != jsontree.Object:
		c.addError(path, `got %s, expected a schema such as {"type":"string"}`, formatValue(v))
		return trueNode
	case len(c.stack) > 5*jsontree.MaxDepth:
		c.addError(path, "references are nested more than %d deep", 5*jsontree.MaxDepth)
		return trueNode
	}
	if n := c.nodes[v]; n != nil {
		c.isRecursive = c.isRecursive || slices.Contains(c.stack, n)
		return n
	}
	n := new(node)
	*n = *trueNode
	n.pointer, n.defaultValue = path, v.Get("default")
	c.nodes[v] = n
	c.nodeList, c.stack = append(c.nodeList, n), append(c.stack, n)
	wasInIDScope := c.inIDScope
	if id := v.Get("$id"); id != nil && v != c.doc && !strings.HasPrefix(id.Text, "#") {
		c.inIDScope = true
	}

	v.Items = slices.DeleteFunc(v.Items, func(k *value) bool {
		return k.Kind == jsontree.Null && k.Key != "default" && k.Key != "const"
	})
	onlyRef := c.isOldDraft && v.Get("$ref") != nil
	for _, k := range v.Items {
		if !onlyRef || k.Key == "$ref" {
			c.compileKeyword(n, v, k, path)
		}
	}
	// Compile "required" last, so that it does not change the order of the properties when it precedes them.
	if k := v.Get("required"); k != nil && !onlyRef && c.requireKind(k, jsontree.Array, path) {
		for _, name := range k.Items {
			if name.Kind != jsontree.String {
				c.addError(path, `"required" contains %s, expected only names`, formatValue(name))
			}
			n.ensureProperty(name.Text).required = true
		}
	}
	c.hasInterdependentKeywords = c.hasInterdependentKeywords || n.hasInterdependentKeywords() || len(n.allOf) == 1 && len(v.Items) > 1
	c.inIDScope, c.stack = wasInIDScope, c.stack[:len(c.stack)-1]
	return n
}

// compileKeyword compiles keyword k of schema v into n.
func (c *compiler) compileKeyword(n *node, v, k *value, path string) {
	switch k.Key {
	case "type":
		c.compileTypes(n, k, path)
	case "enum":
		if c.requireKind(k, jsontree.Array, path) {
			n.restrictEnum(k.Items)
		}
	case "const":
		n.restrictEnum([]*value{k})
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum":
		if b := boundKeywords[k.Key]; b.exclusive && k.Kind == jsontree.Bool {
			c.needsFullValidator = true // A boolean exclusive bound is from draft 4.
		} else if c.requireKind(k, jsontree.Number, path) {
			b.limit = k.Text
			n.bounds = append(n.bounds, b)
		}
	case "minLength", "maxLength":
		c.compileCountLimit(&n.length, k, path)
	case "minItems", "maxItems":
		c.compileCountLimit(&n.itemCount, k, path)
	case "minProperties", "maxProperties":
		c.compileCountLimit(&n.propCount, k, path)
	case "uniqueItems":
		n.uniqueItems = c.requireKind(k, jsontree.Bool, path) && k.Text == "true"
	case "pattern":
		if c.requireKind(k, jsontree.String, path) {
			n.pattern = c.tryCompilePattern(k.Text)
			c.omitted[k] = n.pattern == nil
		}
	case "format":
		c.omitted[k] = true
		if c.enforceFormats {
			n.format = lookupFormat(k.Text)
		}
	case "description", "title":
		c.requireKind(k, jsontree.String, path)
	case "examples", "deprecated", "readOnly", "writeOnly":
		c.omitted[k] = true
	case "multipleOf":
		if k.Kind != jsontree.Number || jsontree.CompareNumbers(k.Text, "0") <= 0 {
			c.addError(path, `"multipleOf" is %s, expected a number above 0`, formatValue(k))
			break
		}
		n.multipleOf, _ = new(big.Rat).SetString(k.Text)
		n.multipleOfText = k.Text
	case "dependencies", "dependentRequired", "dependentSchemas", "minContains", "maxContains", "$dynamicRef", "$recursiveRef":
		c.needsFullValidator = true
	case "$ref":
		if c.requireKind(k, jsontree.String, path) {
			c.compileRef(n, k.Text, path)
		}
	default:
		c.compileSubschemaKeyword(n, v, k, path)
	}
}

// compileSubschemaKeyword is compileKeyword for the keywords whose values contain schemas.
func (c *compiler) compileSubschemaKeyword(n *node, v, k *value, path string) {
	switch k.Key {
	case "properties":
		n.props = slices.Grow(n.props, len(k.Items))
		c.compileEach(k, jsontree.Object, path, func(name string, schema *node) {
			p := n.ensureProperty(name)
			p.schema, p.declared = schema, true
		})
	case "patternProperties":
		c.compileEach(k, jsontree.Object, path, func(source string, schema *node) {
			re := c.tryCompilePattern(source)
			if re == nil { // Any name might match the unsupported pattern, so allow every name with any value.
				re, schema = regexp.MustCompile(""), trueNode
				c.omitted[k], c.omitted[v.Get("additionalProperties")] = true, true
			}
			n.patternProps = append(n.patternProps, patternProperty{re, schema})
		})
	case "additionalProperties":
		n.additionalProps = c.compileNode(k, path+"/additionalProperties")
	case "propertyNames":
		n.propertyNames = c.compileNode(k, path+"/propertyNames")
	case "items", "prefixItems":
		if k.Key == "items" && k.Kind != jsontree.Array {
			n.items = c.compileNode(k, path+"/items")
			break
		}
		c.compileEach(k, jsontree.Array, path, func(_ string, schema *node) { n.prefixItems = append(n.prefixItems, schema) })
		if rest := v.Get("additionalItems"); rest != nil && k.Key == "items" {
			n.items = c.compileNode(rest, path+"/additionalItems")
		}
	case "allOf":
		c.compileEach(k, jsontree.Array, path, func(_ string, schema *node) { n.allOf = append(n.allOf, schema) })
	case "anyOf", "oneOf":
		u := &union{exclusive: k.Key == "oneOf"}
		n.unions = append(n.unions, u)
		c.omitIfUnchecked(k, func() {
			c.compileEach(k, jsontree.Array, path, func(_ string, schema *node) { u.branches = append(u.branches, schema) })
		})
		if len(u.branches) == 0 {
			c.addError(path, "%q lists no schema", k.Key)
		}
	case "$defs", "definitions":
		c.compileEach(k, jsontree.Object, path, func(string, *node) {})
	case "not", "if", "then", "else", "contains", "unevaluatedItems", "unevaluatedProperties":
		c.needsFullValidator = true
		c.omitIfUnchecked(k, func() { c.compileNode(k, path+"/"+k.Key) })
	}
}

// omitIfUnchecked hides k from the full validator if calling compile finds an unsupported pattern
// in it. Such a pattern matches every string, so under "not" it would reject every value.
func (c *compiler) omitIfUnchecked(k *value, compile func()) {
	before := c.uncheckedCount
	compile()
	c.omitted[k] = c.uncheckedCount > before
}

// compileEach compiles the schemas in k, which must be of the given kind, and passes each to visit.
func (c *compiler) compileEach(k *value, kind jsontree.Kind, path string, visit func(name string, schema *node)) {
	if !c.requireKind(k, kind, path) {
		return
	}
	for i, item := range k.Items {
		name := item.Key
		if kind == jsontree.Array {
			name = strconv.Itoa(i)
		}
		visit(name, c.compileNode(item, path+"/"+k.Key+"/"+escapeKey(name)))
	}
}

func lookupKind(name string) jsontree.Kind {
	if name == "integer" {
		return jsontree.Number
	}
	for _, k := range kindNames {
		if k.name == name {
			return k.kind
		}
	}
	return 0
}

// listTypeNames returns the names in the "type" keyword k, which may be nil.
func listTypeNames(k *value) []*value {
	switch {
	case k == nil:
		return nil
	case k.Kind == jsontree.Array:
		return k.Items
	}
	return []*value{k}
}

func (c *compiler) compileTypes(n *node, k *value, path string) {
	n.kinds, n.integerOnly = 0, true
	for _, name := range listTypeNames(k) {
		kind := lookupKind(name.Text)
		if kind == 0 || name.Kind != jsontree.String {
			c.addError(path, `"type" is %s, expected "string", "integer", "number", "boolean", "array", "object" or "null"`, formatValue(name))
		}
		n.kinds |= kind
		n.integerOnly = n.integerOnly && name.Text != "number"
	}
}

// restrictEnum intersects the enum of n with members.
func (n *node) restrictEnum(members []*value) {
	kept := make([]*value, 0, len(members))
	for _, m := range members {
		if n.enum == nil || containsValue(n.enum, m) {
			kept = append(kept, m)
		}
	}
	n.enum, n.enumStrings = kept, nil
	if len(kept) > 16 {
		n.enumStrings = make(map[string]bool, len(kept))
		for _, m := range kept {
			n.enumStrings[m.Text] = n.enumStrings[m.Text] || m.Kind == jsontree.String
		}
	}
}

func (c *compiler) compileCountLimit(limits *countRange, k *value, path string) {
	if !c.requireKind(k, jsontree.Number, path) {
		return
	}
	digits, isInteger := jsontree.FormatInteger(k.Text)
	if !isInteger || digits[0] == '-' {
		c.addError(path, "%q is %s, expected a count", k.Key, formatValue(k))
	}
	count, err := strconv.Atoi(digits)
	if err != nil {
		count = unlimited.max
	}
	if strings.HasPrefix(k.Key, "min") {
		limits.min = count
	} else {
		limits.max = count
	}
}

func (c *compiler) tryCompilePattern(source string) pattern {
	re, err := compilePattern(source)
	if err != nil {
		c.uncheckedCount++
	}
	return re
}

func (c *compiler) compileRef(n *node, ref, path string) {
	if c.inIDScope || ref != "#" && !strings.HasPrefix(ref, "#/") {
		c.needsFullValidator = true // ref names an anchor, an "$id" or another document.
		return
	}
	pointer, err := url.PathUnescape(ref[1:])
	target := schemawalk.ResolvePointer(c.doc, pointer)
	if err != nil || target == nil {
		c.addError(path, `"$ref" is %q, which is not in the document`, truncateText(ref, 200))
		return
	}
	n.allOf = append(n.allOf, c.compileNode(target, pointer))
}

// checkCycles reports each schema that applies itself to the same value, which would recurse forever.
func (c *compiler) checkCycles() {
	done := map[*node]bool{} // A node maps to false while it is being visited.
	var visit func(*node)
	visit = func(n *node) {
		if finished, seen := done[n]; seen {
			if !finished {
				c.addError(n.pointer, "the schema is defined as itself")
			}
			return
		}
		done[n] = false
		for _, part := range n.allOf {
			visit(part)
		}
		for _, u := range n.unions {
			for _, branch := range u.branches {
				visit(branch)
			}
		}
		done[n] = true
	}
	for _, n := range c.nodeList {
		visit(n)
	}
}

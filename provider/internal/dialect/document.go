package dialect

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
)

// A document is a schema normalized to draft 2020-12, with its references
// resolved: the value of each "$ref" is a key of targets.
type document struct {
	root           *jsontree.Value
	targets        map[string]*target
	orderedTargets []*target // the targets, in the order of their first reference
	size           int       // in bytes
}

// A target is a subschema that a "$ref" refers to.
type target struct {
	name      string // unique, and usable in "#/$defs/name" without escaping; "" until it is referenced
	pointer   string // its JSON Pointer in the original; "" for the root
	base      *url.URL
	schema    *jsontree.Value
	refs      []*target // the targets that schema refers to
	recursive bool
}

// A loader builds a document from the original schema.
type loader struct {
	document
	original   *jsontree.Value
	subschemas map[string]*target // every subschema of the original, by pointer
	resources  map[string]string  // the pointer of each "$id" and "$anchor", by URL
	err        error
}

func loadDocument(text []byte) (*document, error) {
	original, err := jsontree.ParseVerbatim(text, maxDepth)
	if err != nil {
		return nil, fmt.Errorf("parse the JSON: %w", err)
	}
	if original.Kind != jsontree.Object && !isTrue(original) {
		return nil, errors.New("the schema is not a JSON object")
	}
	l := &loader{original: original, size: len(text)}
	root := &target{base: rootURL, schema: original}
	l.root = l.normalizeSchema(root, original, rootURL)
	for i := 0; i < len(l.orderedTargets); i++ { // normalizeSchema appends to l.orderedTargets
		t := l.orderedTargets[i]
		t.schema = l.normalizeSchema(t, t.schema, t.base)
	}
	markRecursive(l.orderedTargets)
	return &l.document, l.err
}

var rootURL = &url.URL{Scheme: "schema", Host: "tool", Path: "/"}

// normalizeSchema returns the subschema s in the one form that the rewriter handles,
// of the several that the drafts allow. It adds the references of s to owner.refs.
func (l *loader) normalizeSchema(owner *target, s *jsontree.Value, base *url.URL) *jsontree.Value {
	if isFalse(s) {
		return s
	}
	if s.Kind != jsontree.Object {
		return emptySchema
	}
	base = resolveBaseURL(base, s)
	s = upgradeKeywords(s)
	out := make([]*jsontree.Value, 0, len(s.Items))
	for _, m := range s.Items {
		switch {
		case structuralKeywords[m.Key], m.Key == "id" && m.Kind == jsontree.RawString:
			continue
		case m.Key == "$ref":
			t := l.resolveRef(decodeString(m), base)
			if t == nil {
				continue
			}
			owner.refs = append(owner.refs, t)
			m = newString(t.name).WithKey("$ref")
		case m.Key == "additionalProperties" && isTrue(m): // not expanded to {}
		default:
			m = mapSubschemas(m, func(_ string, sub *jsontree.Value) *jsontree.Value { return l.normalizeSchema(owner, sub, base) })
		}
		out = append(out, m)
	}
	return s.WithItems(out)
}

// upgradeKeywords replaces the keywords of older drafts with those of draft 2020-12.
func upgradeKeywords(s *jsontree.Value) *jsontree.Value {
	if s.Member("items").Kind == jsontree.Array {
		s = s.RenameMember("items", "prefixItems").RenameMember("additionalItems", "items")
	}
	for _, pair := range [...][2]string{{"minimum", "exclusiveMinimum"}, {"maximum", "exclusiveMaximum"}} {
		switch bound, exclusive := pair[0], pair[1]; {
		case isTrue(s.Member(exclusive)):
			s = s.Without(exclusive).RenameMember(bound, exclusive)
		case isFalse(s.Member(exclusive)):
			s = s.Without(exclusive)
		}
	}
	return s.RenameMember("$dynamicRef", "$ref").RenameMember("$recursiveRef", "$ref")
}

// mapSubschemas returns the keyword m with f applied to each of its subschemas.
// f also receives the subschema's key, or "" if it is not a named member of m.
func mapSubschemas(m *jsontree.Value, f func(name string, sub *jsontree.Value) *jsontree.Value) *jsontree.Value {
	switch {
	case m.Kind == jsontree.Array && (isSchemaArrayKeyword[m.Key] || m.Key == "items"), m.Kind == jsontree.Object && isSchemaMapKeyword[m.Key]:
		items := slices.Clone(m.Items)
		for i, sub := range items {
			if sub.Kind != jsontree.Array || m.Key != "dependencies" { // "dependencies" also holds arrays of names
				items[i] = f(sub.Key, sub).WithKey(sub.Key)
			}
		}
		return m.WithItems(items)
	case isSchemaKeyword[m.Key]:
		return f("", m).WithKey(m.Key)
	}
	return m
}

// resolveBaseURL returns the URL against which references in s are resolved: base, updated by the "$id" of s.
func resolveBaseURL(base *url.URL, s *jsontree.Value) *url.URL {
	if id := decodeString(s.Member("$id")); id != "" {
		if u, err := base.Parse(id); err == nil {
			return u
		}
	}
	return base
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// indexSubschemas records the pointer, and any "$id" or anchor URL, of s and each of its subschemas.
func (l *loader) indexSubschemas(s *jsontree.Value, pointer string, base *url.URL) {
	l.subschemas[pointer] = &target{pointer: pointer, base: base, schema: s}
	if s.Has("$id") || pointer == "" {
		base = resolveBaseURL(base, s)
		l.resources[base.String()] = pointer
	}
	for _, keyword := range [...]string{"$anchor", "$dynamicAnchor"} {
		if name := decodeString(s.Member(keyword)); name != "" {
			anchor := *base
			anchor.Fragment = name
			l.resources[anchor.String()] = pointer
		}
	}
	for _, m := range s.Items {
		i := 0
		mapSubschemas(m, func(name string, sub *jsontree.Value) *jsontree.Value {
			subPointer := pointer + "/" + m.Key
			if m.Kind == jsontree.Array {
				subPointer += "/" + strconv.Itoa(i)
			} else if isSchemaMapKeyword[m.Key] {
				subPointer += "/" + pointerEscaper.Replace(name)
			}
			i++
			l.indexSubschemas(sub, subPointer, base)
			return sub
		})
	}
}

// resolveRef returns the target of ref. If there is none, it sets l.err and returns nil.
func (l *loader) resolveRef(ref string, base *url.URL) *target {
	if l.subschemas == nil {
		l.targets, l.subschemas, l.resources = map[string]*target{}, map[string]*target{}, map[string]string{}
		l.indexSubschemas(l.original, "", rootURL)
	}
	t := l.findTarget(ref, base)
	if t == nil {
		l.err = cmp.Or(l.err, fmt.Errorf("$ref %q does not resolve within the schema; put its target under $defs", ref))
	} else if t.name == "" {
		t.name = l.chooseTargetName(t.pointer)
		l.targets[t.name], l.orderedTargets = t, append(l.orderedTargets, t)
	}
	return t
}

func (l *loader) findTarget(ref string, base *url.URL) *target {
	u, err := url.Parse(ref)
	if err != nil {
		return nil
	}
	path := u.Fragment
	u = base.ResolveReference(u)
	u.Fragment, u.RawFragment = "", ""
	if !strings.HasPrefix(path, "/") {
		u.Fragment, path = path, "" // an anchor
	}
	pointer, ok := l.resources[u.String()]
	if !ok {
		return nil
	}
	if t := l.subschemas[pointer+path]; t != nil {
		return t
	}
	// The target may be under a keyword that JSON Schema does not define, such as OpenAPI's "components".
	s := schemawalk.ResolvePointer(l.subschemas[pointer].schema, path)
	if s == nil {
		return nil
	}
	l.subschemas[pointer+path] = &target{pointer: pointer + path, base: u, schema: s}
	return l.subschemas[pointer+path]
}

// chooseTargetName returns an unused name for the target at pointer that needs no escaping.
func (l *loader) chooseTargetName(pointer string) string {
	name := cmp.Or(sanitizeName(pointer[strings.LastIndexByte(pointer, '/')+1:]), "Value")
	for n := len(l.orderedTargets); l.targets[name] != nil; n++ {
		name += strconv.Itoa(n)
	}
	return name
}

// markRecursive marks the targets that are part of a reference cycle, using
// Tarjan's algorithm for strongly connected components.
func markRecursive(targets []*target) {
	var stack []*target
	low := map[*target]int{} // the lowest stack index reachable from each target; done once it is popped
	const done = 1 << 30
	var visit func(t *target)
	visit = func(t *target) {
		index := len(stack)
		low[t], stack = index, append(stack, t)
		for _, next := range t.refs {
			if _, seen := low[next]; !seen {
				visit(next)
			}
			low[t] = min(low[t], low[next])
		}
		if low[t] == index {
			for _, u := range stack[index:] {
				u.recursive, low[u] = len(stack) > index+1 || slices.Contains(t.refs, t), done
			}
			stack = stack[:index]
		}
	}
	for _, t := range targets {
		if _, seen := low[t]; !seen {
			visit(t)
		}
	}
}

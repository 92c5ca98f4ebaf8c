package schema

import (
	"math/big"
	"slices"
	"unicode/utf8"

	"github.com/wield/wield/internal/jsontree"
)

// conformValue repairs v, adds defaults and validates it against n. It does not
// modify v: it returns v itself if no change is needed, and otherwise a copy.
func (r *reader) conformValue(n *node, v *value) *value {
	r.budget--
	if r.budget < 0 {
		r.failureCount++
		return v
	}
	if v.Kind == jsontree.Invalid {
		r.addProblem("%s", v.Text)
		return v
	}
	if !n.admitsValue(v) {
		repaired := r.coerceValue(n, v)
		if repaired == nil {
			return v
		}
		v = repaired.WithKey(v.Key)
	}
	switch v.Kind {
	case jsontree.Number:
		v = r.conformNumber(n, v)
	case jsontree.String:
		r.validateString(n, v)
	case jsontree.Array:
		v = r.conformArray(n, v)
	case jsontree.Object:
		v = r.conformObject(n, v)
	}
	for _, part := range n.allOf {
		v = r.conformValue(part, v)
	}
	for _, u := range n.unions {
		v = r.conformUnion(u, v)
	}
	return v
}

// admitsValue reports whether n allows the type of v and, if n has an enum, whether v is in it.
func (n *node) admitsValue(v *value) bool {
	if n.kinds&v.Kind == 0 {
		return false
	}
	if n.integerOnly && v.Kind == jsontree.Number {
		if _, isInteger := jsontree.FormatInteger(v.Text); !isInteger {
			return false
		}
	}
	if n.enumStrings != nil && v.Kind == jsontree.String {
		return n.enumStrings[v.Text]
	}
	return n.enum == nil || containsValue(n.enum, v)
}

func containsValue(values []*value, v *value) bool {
	return slices.ContainsFunc(values, func(m *value) bool { return jsontree.Equal(m, v) })
}

func (r *reader) conformNumber(n *node, v *value) *value {
	for _, b := range n.bounds {
		if b.excludesNumber(v.Text) {
			r.rejectValue(v, b.String())
		}
	}
	if n.multipleOf != nil {
		if x, _ := new(big.Rat).SetString(v.Text); !x.Quo(x, n.multipleOf).IsInt() {
			r.rejectValue(v, "a multiple of "+n.multipleOfText)
		}
	}
	if n.integerOnly {
		if digits, _ := jsontree.FormatInteger(v.Text); digits != v.Text {
			r.recordNormalization("read " + formatValue(v) + " as an integer")
			r.addedBytes += len(digits)
			return jsontree.NewNumber(digits).WithKey(v.Key)
		}
	}
	return v
}

func (r *reader) validateString(n *node, v *value) {
	if n.length != unlimited {
		r.validateCount(n.length, utf8.RuneCountInString(v.Text), "characters")
	}
	if n.pattern != nil && !n.pattern.MatchString(v.Text) {
		r.rejectValue(v, "a string that matches "+n.pattern.String())
	}
	if n.format != nil && n.format.Validate(v.Text) != nil {
		r.rejectValue(v, describeFormat(n.format.Name))
	}
}

func (r *reader) validateCount(limits countRange, count int, unit string) {
	switch {
	case limits.min <= count && count <= limits.max:
	case limits.min == limits.max:
		r.addProblem("got %d %s, expected exactly %d", count, unit, limits.min)
	case count < limits.min:
		r.addProblem("got %d %s, expected at least %d", count, unit, limits.min)
	default:
		r.addProblem("got %d %s, expected at most %d", count, unit, limits.max)
	}
}

// A lazyCopy is an array or an object that is copied on the first change.
type lazyCopy struct {
	v       *value
	items   []*value
	changed bool
}

// setItem must be called for each index i in order, with the item's replacement,
// or nil to remove it. An i past the end appends item.
func (c *lazyCopy) setItem(i int, item *value) {
	if !c.changed {
		if i < len(c.v.Items) && item == c.v.Items[i] {
			return
		}
		c.changed = true
		c.items = append(make([]*value, 0, len(c.v.Items)+2), c.v.Items[:i]...)
	}
	if item != nil {
		c.items = append(c.items, item)
	}
}

func (c *lazyCopy) result() *value {
	if !c.changed {
		return c.v
	}
	return c.v.WithItems(c.items)
}

func (r *reader) conformArray(n *node, v *value) *value {
	edited := lazyCopy{v: v}
	for i, item := range v.Items {
		schema := n.items
		if i < len(n.prefixItems) {
			schema = n.prefixItems[i]
		}
		r.pushIndex(i)
		edited.setItem(i, r.conformValue(schema, item))
		r.popSegment()
	}
	v = edited.result()
	r.validateCount(n.itemCount, len(v.Items), "items")
	if n.uniqueItems {
		seen := make(map[string]int, len(v.Items))
		for i, item := range v.Items {
			text := item.Canonical()
			if first, ok := seen[text]; ok {
				r.addProblem("items %d and %d are the same, expected each only once", first, i)
				break
			}
			seen[text] = i
		}
	}
	return v
}

func (r *reader) conformObject(n *node, v *value) *value {
	var buffer [32]bool
	isPresent := buffer[:]
	if len(n.props) > len(buffer) {
		isPresent = make([]bool, len(n.props))
	}
	edited := lazyCopy{v: v}
	for i, m := range v.Items {
		r.pushKey(m.Key)
		index := n.findProperty(m.Key, i)
		if index >= 0 && m.Kind == jsontree.Null && n.props[index].isOmittedByNull(r, m) {
			r.recordRepair("read null as omitted")
			m = nil
		} else {
			m = r.conformMember(n, index, m)
			if index >= 0 {
				isPresent[index] = true
			}
		}
		edited.setItem(i, m)
		r.popSegment()
	}
	for i := range n.props {
		if !isPresent[i] {
			if d := r.handleAbsent(&n.props[i]); d != nil {
				edited.setItem(len(v.Items), d)
			}
		}
	}
	v = edited.result()
	r.validateCount(n.propCount, len(v.Items), "properties")
	return v
}

func (p *property) isOmittedByNull(r *reader, null *value) bool {
	return !p.required && (!p.schema.admitsValue(null) || r.tryConform(p.schema, null).failureCount > 0)
}

// conformMember conforms the object member m to n.props[index], or to no declared property if index is negative.
func (r *reader) conformMember(n *node, index int, m *value) *value {
	if n.propertyNames != nil {
		if o := r.tryConform(n.propertyNames, jsontree.NewString(m.Key)); o.failureCount+o.repairCount > 0 {
			expected := "a name that the schema allows"
			if n.propertyNames.enum != nil {
				expected = n.propertyNames.describeExpected()
			} else if n.propertyNames.pattern != nil {
				expected = "a name that matches " + n.propertyNames.pattern.String()
			}
			r.addProblem("unknown name, expected %s", expected)
		}
	}
	isDeclared := index >= 0 && n.props[index].declared
	if isDeclared {
		m = r.conformValue(n.props[index].schema, m)
	}
	for _, p := range n.patternProps {
		if p.pattern.MatchString(m.Key) {
			m, isDeclared = r.conformValue(p.schema, m), true
		}
	}
	switch {
	case isDeclared:
		return m
	case n.additionalProps.kinds != 0:
		return r.conformValue(n.additionalProps, m)
	case len(n.patternProps) > 0:
		r.addProblem("unknown name; leave it out, or use one that the schema allows")
	case len(n.props) == 0:
		r.addProblem("unknown name; leave it out, as this object has no properties")
	default:
		r.addProblem("unknown name; the names here are %s", propertyNames(n.props))
	}
	return m
}

// propertyNames defers formatting a list of names until a problem is recorded.
type propertyNames []property

func (ps propertyNames) String() string {
	return joinList(ps, "and", func(p property) string { return p.name })
}

// handleAbsent returns the default of the absent property p, or nil. It records a problem if p is required and has no default.
func (r *reader) handleAbsent(p *property) *value {
	if d := r.getDefault(p); d != nil {
		if p.required {
			r.repairCount++
		}
		r.addedBytes += p.defaultSize
		return d
	}
	if p.required {
		r.pushKey(p.name)
		r.addProblem("missing, expected %s", p.schema.describeExpected())
		r.popSegment()
	}
	return nil
}

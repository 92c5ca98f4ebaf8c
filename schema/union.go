package schema

import "github.com/wield/wield/internal/jsontree"

// A union is an anyOf or a oneOf.
type union struct {
	branches  []*node
	exclusive bool
}

type unionKey struct {
	u *union
	v *value
}

// conformUnion conforms v to one branch of u. It memoizes outcomes, because a
// recursive union would otherwise take time exponential in the depth of v.
func (r *reader) conformUnion(u *union, v *value) *value {
	if !r.compiled.isRecursive || v.Kind&(jsontree.Array|jsontree.Object|jsontree.String) == 0 {
		return r.mergeOutcome(r.selectBranch(u, v))
	}
	o, ok := r.unionOutcomes[unionKey{u, v}]
	if !ok {
		before := r.budget
		o = r.selectBranch(u, v)
		o.cost = before - r.budget
		if r.unionOutcomes == nil {
			r.unionOutcomes = map[unionKey]outcome{}
		}
		r.unionOutcomes[unionKey{u, v}] = o
	} else if r.compiled.fullValidator != nil {
		r.budget = max(r.budget-o.cost, -1) // The full validator does not memoize, so charge its cost again.
	}
	return r.mergeOutcome(o)
}

// selectBranch returns the outcome of a branch of u that v matches, or else of the only repair that makes v match one.
func (r *reader) selectBranch(u *union, v *value) outcome {
	var matched, repaired, nearest outcome
	isAmbiguous, minDistance := false, 0
	// Branches that cannot match v without repair are tried last, and usually not at all. The full
	// validator tries every branch, and its cost is estimated from this loop, so it disables that shortcut.
	for _, isLikelyPass := range [...]bool{true, false} {
		for _, branch := range u.branches {
			isAdmitted := branch.admitsValue(v)
			if !isAdmitted && v.Kind != jsontree.String || isLikelyPass != (isAdmitted && (r.compiled.fullValidator != nil || !branch.hasDiscriminatorMismatch(v))) {
				continue
			}
			switch o := r.tryConform(branch, v); {
			case o.failureCount > 0:
				if distance := r.measureMismatch(branch, o); distance > 0 && (nearest.v == nil || distance < minDistance) {
					nearest, minDistance = o, distance
				}
			case o.repairCount > 0 && repaired.v == nil:
				repaired = o
			case o.repairCount > 0:
				isAmbiguous = isAmbiguous || !jsontree.Equal(repaired.v, o.v)
			case !u.exclusive:
				return o
			case matched.v == nil:
				matched = o
			case r.compiled.isComplete: // Otherwise a branch may have keywords that only the full validator checks.
				return r.newFailure(v, "matches more than one of the alternatives, expected exactly one")
			}
		}
		if matched.v != nil {
			return matched
		}
	}
	switch {
	case isAmbiguous:
		return r.newFailure(v, "can be read in more than one way; send exactly the types and spellings of one alternative")
	case repaired.v != nil:
		return repaired
	case nearest.v != nil:
		return nearest
	}
	unionNode := node{kinds: allKinds, unions: []*union{u}}
	return r.newFailure(v, "got "+formatValue(v)+", expected "+unionNode.describeExpected())
}

// measureMismatch returns the distance of the failed outcome o from branch, to select the
// branch whose problems are reported. It returns 0 if the value is not of the branch's type.
func (r *reader) measureMismatch(branch *node, o outcome) int {
	if !branch.followRefs().admitsValue(o.v) {
		return 0
	}
	if branch.hasDiscriminatorMismatch(o.v) {
		return o.failureCount + jsontree.MaxValues
	}
	return o.failureCount
}

// hasDiscriminatorMismatch reports whether v differs from branch n in a property that
// has only one allowed value, which usually identifies the branch.
func (n *node) hasDiscriminatorMismatch(v *value) bool {
	n = n.followRefs()
	for i := range n.props {
		if p := &n.props[i]; len(p.schema.enum) == 1 && v.Has(p.name) && !p.schema.admitsValue(v.Get(p.name)) {
			return true
		}
	}
	return false
}

// followRefs returns the target of n, if n is only a reference or an allOf, and otherwise n.
func (n *node) followRefs() *node {
	for n.kinds == allKinds && len(n.props) == 0 && len(n.allOf) > 0 {
		n = n.allOf[0]
	}
	return n
}

func (r *reader) newFailure(v *value, message string) outcome {
	return outcome{problems: []Problem{{r.pointer(), message}}, failureCount: 1, v: v}
}

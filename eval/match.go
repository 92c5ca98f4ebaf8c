package eval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// An expectedCall is a parsed [Call]. At most one of args and accept is set.
type expectedCall struct {
	name         string
	args, accept *jsontree.Value
}

func (c Call) parseExpected() (e expectedCall, err error) {
	e.name = c.Name
	switch {
	case len(c.Args) > 0 && len(c.Accept) > 0:
		return e, errors.New(`the call has both "args" and "accept"; keep one`)
	case len(c.Args) > 0:
		if e.args, _, err = jsontree.Parse(string(c.Args), 0); err != nil || !hasKind(e.args, jsontree.Object) {
			return e, errors.New(`"args" is not a JSON object; write it as {"city": "Oslo"}`)
		}
	case len(c.Accept) > 0:
		if e.accept, _, err = jsontree.Parse(string(c.Accept), 0); err != nil || !isAcceptList(e.accept) {
			return e, errors.New(`"accept" must give each parameter a list of values, as in {"city": ["Oslo"]}; for single values use "args"`)
		}
	}
	return e, nil
}

func isAcceptList(v *jsontree.Value) bool {
	return hasKind(v, jsontree.Object) && !slices.ContainsFunc(v.Items, func(m *jsontree.Value) bool {
		return m.Kind != jsontree.Array || len(m.Items) == 0
	})
}

// describeMismatch describes how the arguments of c differ from those expected, or returns "".
func (e expectedCall) describeMismatch(c actualCall) string {
	switch {
	case e.args != nil:
		got := cmp.Or(c.withDefaults, c.raw)
		for _, expected := range e.args.Items {
			if v := got.Get(expected.Key); v == nil && expected.Kind != jsontree.Null {
				return fmt.Sprintf("%s: missing, expected %s", expected.Key, expected)
			} else if v != nil && !isEqualNormalized(v, expected, normalizeCaseAndSpace) {
				return fmt.Sprintf("%s: got %s, expected %s", expected.Key, v, expected)
			}
		}
	case e.accept != nil && !hasKind(cmp.Or(c.repaired, c.raw), jsontree.Object):
		return "the arguments are not a JSON object"
	case e.accept != nil:
		if hasKind(c.raw, jsontree.Object) && findUnaccepted(c.raw, e.accept, true) == "" {
			return ""
		}
		return findUnaccepted(cmp.Or(c.repaired, c.raw), e.accept, true)
	}
	return ""
}

// findUnaccepted describes the first member of the object got that accept does not allow, or returns "".
func findUnaccepted(got, accept *jsontree.Value, isTopLevel bool) string {
	for _, v := range got.Items {
		values := accept.Get(v.Key)
		if values == nil {
			return fmt.Sprintf("%s: got %s, expected it to be omitted", v.Key, v)
		}
		if !slices.ContainsFunc(values.Items, func(expected *jsontree.Value) bool { return isAccepted(v, expected, isTopLevel) }) {
			return fmt.Sprintf("%s: got %s, expected one of %s", v.Key, v, values)
		}
	}
	for _, values := range accept.Items {
		if got.Get(values.Key) == nil && !slices.ContainsFunc(values.Items, isOmission) {
			return fmt.Sprintf("%s: missing, expected one of %s", values.Key, values)
		}
	}
	return ""
}

func isOmission(v *jsontree.Value) bool { return v.Kind == jsontree.String && v.Text == "" }

// isAccepted follows the leaderboard's ast_checker.py. That normalizes a string
// that is a parameter, an item of one or a member of an object, but none in a
// more deeply nested list. It treats an empty list as an omission.
func isAccepted(got, expected *jsontree.Value, isTopLevel bool) bool {
	switch {
	case got.Kind == jsontree.Object && isAcceptList(expected) && findUnaccepted(got, expected, false) == "":
		return true
	case got.Kind == jsontree.String:
		return isEqualNormalized(got, expected, normalizeForBFCL)
	case got.Kind == jsontree.Array && isTopLevel && len(got.Items) == 0 && isOmission(expected):
		return true
	case got.Kind == jsontree.Array && isTopLevel && expected.Kind == jsontree.Array:
		return slices.EqualFunc(got.Items, expected.Items, func(a, b *jsontree.Value) bool { return isAccepted(a, b, false) })
	}
	return isEqualNormalized(got, expected, func(s string) string { return s })
}

var punctuationReplacer = strings.NewReplacer(" ", "", ",", "", ".", "", "/", "", "-", "", "_", "", "*", "", "^", "", "'", `"`)

func normalizeForBFCL(s string) string { return strings.ToLower(punctuationReplacer.Replace(s)) }

func normalizeCaseAndSpace(s string) string {
	return strings.ToLower(strings.Join(strings.Fields(s), ""))
}

// isEqualNormalized reports whether a and b are equal after normalize is applied to their strings.
func isEqualNormalized(a, b *jsontree.Value, normalize func(string) string) bool {
	if b == nil || a.Kind != b.Kind || len(a.Items) != len(b.Items) {
		return false
	}
	switch a.Kind {
	case jsontree.String:
		return normalize(a.Text) == normalize(b.Text)
	case jsontree.Number:
		return isEqualNumber(a.Text, b.Text)
	case jsontree.Array:
		return slices.EqualFunc(a.Items, b.Items, func(a, b *jsontree.Value) bool { return isEqualNormalized(a, b, normalize) })
	case jsontree.Object:
		return !slices.ContainsFunc(a.Items, func(m *jsontree.Value) bool { return !isEqualNormalized(m, b.Get(m.Key), normalize) })
	}
	return a.Kind != jsontree.Invalid && a.Text == b.Text
}

// isEqualNumber compares integers exactly, and other numbers as float64.
func isEqualNumber(a, b string) bool {
	if !jsontree.IsNumber(a) || !jsontree.IsNumber(b) {
		return a == b
	}
	_, isIntegerA := jsontree.FormatInteger(a)
	_, isIntegerB := jsontree.FormatInteger(b)
	x, errA := strconv.ParseFloat(a, 64)
	y, errB := strconv.ParseFloat(b, 64)
	if isIntegerA || isIntegerB || errA != nil || errB != nil {
		return jsontree.CompareNumbers(a, b) == 0
	}
	return x == y
}

// matchCalls computes a maximum bipartite matching between expected and actual
// calls. It returns the index of the expected call for each actual call, or -1. A greedy
// matching would make the verdict depend on the order of the calls.
func matchCalls(expectedCount, actualCount int, isMatch func(expected, call int) bool) []int {
	expectedIndexes := slices.Repeat([]int{-1}, actualCount)
	var augment func(expected int, visited []bool) bool
	augment = func(expected int, visited []bool) bool {
		for call := range actualCount {
			if visited[call] || !isMatch(expected, call) {
				continue
			}
			visited[call] = true
			if expectedIndexes[call] < 0 || augment(expectedIndexes[call], visited) {
				expectedIndexes[call] = expected
				return true
			}
		}
		return false
	}
	for expected := range expectedCount {
		augment(expected, make([]bool, actualCount))
	}
	return expectedIndexes
}

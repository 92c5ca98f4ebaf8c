package callid

import (
	"strconv"
	"testing"
)

func TestIsDuplicate(t *testing.T) {
	var deduplicator Deduplicator
	for i, test := range []struct {
		id, name, args string
		expected       bool
	}{
		{"a", "pay", `{"x":1,"y":2}`, false},
		{"a", "pay", `{ "y": 2.0, "x": 1 }`, true},
		{"a", "pay", `{"x":2}`, false},
		{"a", "pay", `{"x":2}`, true},
		{"a", "refund", `{"x":2}`, false},
		{"b", "pay", `{"x":2}`, false},
		{"c", "list", ``, false},
		{"c", "list", `null`, true},
		{"", "pay", `{}`, false},
		{"", "pay", `{}`, false},
	} {
		if got := deduplicator.IsDuplicate(test.id, test.name, test.args); got != test.expected {
			t.Errorf("call %d: got %v, expected %v", i, got, test.expected)
		}
	}
}

func TestAssignID(t *testing.T) {
	var deduplicator Deduplicator
	deduplicator.Reserve("0")
	for _, test := range []struct{ id, expected string }{{"a", "a"}, {"a", "1"}, {"", "2"}, {"0", "3"}} {
		if got := deduplicator.AssignID(test.id, strconv.Itoa); got != test.expected {
			t.Errorf("AssignID(%q) = %q, expected %q", test.id, got, test.expected)
		}
	}
}

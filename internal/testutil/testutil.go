// Package testutil holds the assertions that the tests of several packages share.
package testutil

import (
	"fmt"
	"strings"
	"testing"
)

// RequireNoError fails the test immediately if err is not nil.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Must returns value, or panics if err is not nil.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// AssertContains reports each of substrings that [fmt.Sprint] of value does not contain.
func AssertContains(t testing.TB, value any, substrings ...string) {
	t.Helper()
	text := fmt.Sprint(value)
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("got %.2000q, expected it to contain %q", text, substring)
		}
	}
}

// AssertNotContains reports each of substrings that [fmt.Sprint] of value contains.
func AssertNotContains(t testing.TB, value any, substrings ...string) {
	t.Helper()
	text := fmt.Sprint(value)
	for _, substring := range substrings {
		if strings.Contains(text, substring) {
			t.Errorf("got %q, expected it not to contain %q", text, substring)
		}
	}
}

// AssertErrorContains reports a nil err, or each of substrings that its text does not contain.
func AssertErrorContains(t testing.TB, err error, substrings ...string) {
	t.Helper()
	if err == nil {
		t.Errorf("got no error, expected one that contains %q", substrings)
		return
	}
	AssertContains(t, err.Error(), substrings...)
}

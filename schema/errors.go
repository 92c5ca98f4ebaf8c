package schema

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/wield/wield/internal/jsontree"
)

const (
	maxProblems = 1000 // problems kept in an Error
	maxRepairs  = 100  // repairs returned by Read
	maxKeyBytes = 256  // bytes of one name in a path
	maxListed   = 40   // enum members or property names in one message

	maxDetailBytes = 4000 // length of an Error's text after which it lists only paths
	maxErrorBytes  = 7000 // length of an Error's text after which it only counts problems
)

// An Error describes invalid tool arguments, in text for the model that sent them.
type Error struct {
	// Problems has one entry for each invalid path, up to 1,000, sorted by path.
	Problems []Problem
}

// A Problem is a validation failure at one path in a tool's arguments.
type Problem struct {
	// Path is a JSON pointer, which is "" for the text as a whole. A missing or
	// unknown property has its own path, not its parent's.
	Path    string
	Message string
}

// Error returns one line for each problem. To stay under 8 KB, it lists only
// the paths of later problems, and only counts the last ones.
func (e *Error) Error() string {
	var b strings.Builder
	b.WriteString("invalid arguments:")
	separator := "\n- also wrong: "
	for i, p := range e.Problems {
		switch {
		case b.Len() > maxErrorBytes:
			return fmt.Sprintf("%s and %d more", b.String(), len(e.Problems)-i)
		case b.Len() > maxDetailBytes:
			b.WriteString(separator + formatPath(p.Path))
			separator = ", "
		case len(e.Problems) == 1:
			b.WriteString(" " + p.formatLine())
		default:
			b.WriteString("\n- " + p.formatLine())
		}
	}
	return b.String()
}

func (p Problem) formatLine() string {
	if p.Path == "" {
		return truncateText(p.Message, 2000)
	}
	return formatPath(p.Path) + ": " + truncateText(p.Message, 2000)
}

// formatPath returns path, whose names the model chose, truncated and on one line.
func formatPath(path string) string {
	if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' }) {
		path = strconv.Quote(path)
	}
	return truncateText(path, 400)
}

func newRootError(err error) *Error { return &Error{Problems: []Problem{{Message: err.Error()}}} }

// buildError returns the problems of r sorted by path, keeping the first problem at each path.
func (r *reader) buildError() *Error {
	slices.SortStableFunc(r.problems, func(a, b Problem) int { return strings.Compare(a.Path, b.Path) })
	return &Error{Problems: slices.CompactFunc(r.problems, func(a, b Problem) bool { return a.Path == b.Path })}
}

// truncateText shortens s to at most n bytes plus an ellipsis, at a rune boundary.
func truncateText(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for n > 0 && !utf8.RuneStart(s[n]) {
		n--
	}
	return s[:n] + "…"
}

// formatValue returns a short description of v for an error message.
func formatValue(v *value) string {
	switch v.Kind {
	case jsontree.Array:
		return "an array"
	case jsontree.Object:
		return "an object"
	case jsontree.String:
		return strconv.Quote(truncateText(v.Text, 60))
	}
	return truncateText(v.Text, 60)
}

// joinList formats items as an English list, with conjunction before the last item.
func joinList[T any](items []T, conjunction string, format func(T) string) string {
	var b strings.Builder
	for i, item := range items {
		switch {
		case i == maxListed:
			return fmt.Sprintf("%s %s %d more", b.String(), conjunction, len(items)-i)
		case i > 0 && i == len(items)-1:
			b.WriteString(" " + conjunction + " ")
		case i > 0:
			b.WriteString(", ")
		}
		b.WriteString(truncateText(format(item), 100))
	}
	return b.String()
}

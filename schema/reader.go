package schema

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/wield/wield/internal/jsontree"
)

// A reader is the state of one Read.
type reader struct {
	findings
	compiled *compiledSchema
	notes    notes
	path     []pathSegment

	inputSize   int  // the length of the input in bytes
	addedBytes  int  // the approximate number of bytes that defaults have added
	budget      int  // the number of values that may still be validated
	noDefaults  bool // Repair and validate, but apply no defaults.
	isArguments bool // The input is arguments. Tags do not constrain a result.

	isValid       func(*node, *value) bool // validates a default with the full validator; nil outside resolveDefaults
	unionOutcomes map[unionKey]outcome
	embedded      map[*value]embeddedJSON
	embeddedCount int             // the approximate number of values parsed out of strings
	invalidPaths  map[string]bool // the paths with a problem at or below them
}

// findings are the problems and repairs so far. The counts keep growing when the lists are full.
type findings struct {
	problems     []Problem
	repairs      []string
	failureCount int
	repairCount  int // the number of changes without which the value would be invalid
}

// A pathSegment is an object key or, if index is not negative, an array index.
type pathSegment struct {
	key   string
	index int
}

var readers = sync.Pool{New: func() any { return new(reader) }}

func newReader(compiled *compiledSchema, ns notes, size int) *reader {
	r := readers.Get().(*reader)
	r.compiled, r.notes, r.inputSize = compiled, ns, size
	r.budget = 1<<20 + 16*size
	return r
}

func (r *reader) releaseToPool() {
	clear(r.path[:cap(r.path)])
	*r = reader{path: r.path[:0]}
	readers.Put(r)
}

func (r *reader) pushKey(key string) { r.path = append(r.path, pathSegment{key, -1}) }
func (r *reader) pushIndex(i int)    { r.path = append(r.path, pathSegment{index: i}) }
func (r *reader) popSegment()        { r.path = r.path[:len(r.path)-1] }

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func escapeKey(key string) string { return pointerEscaper.Replace(key) }

func (r *reader) pointer() string {
	var b strings.Builder
	for _, s := range r.path {
		b.WriteByte('/')
		if s.index >= 0 {
			b.WriteString(strconv.Itoa(s.index))
		} else {
			b.WriteString(escapeKey(truncateText(s.key, maxKeyBytes)))
		}
	}
	return b.String()
}

// addProblem records a problem at the current path.
func (r *reader) addProblem(format string, args ...any) {
	r.failureCount++
	if len(r.problems) < maxProblems {
		r.problems = append(r.problems, Problem{r.pointer(), fmt.Sprintf(format, args...)})
	}
}

// rejectValue records a problem that says that v is not the expected value.
func (r *reader) rejectValue(v *value, expected string) {
	r.addProblem("got %s, expected %s", formatValue(v), expected)
}

// recordRepair records a repair at the current path.
func (r *reader) recordRepair(description string) {
	r.repairCount++
	r.recordNormalization(description)
}

// recordNormalization records a change to a value that was already valid.
func (r *reader) recordNormalization(description string) {
	if len(r.repairs) >= maxRepairs {
		return
	}
	if len(r.path) > 0 {
		description = formatPath(r.pointer()) + ": " + description
	}
	r.repairs = append(r.repairs, description)
}

// markInvalidPaths records the paths of the current problems and their ancestors, for isInvalidPath.
func (r *reader) markInvalidPaths() {
	r.invalidPaths = nil
	if len(r.problems) == 0 {
		return
	}
	r.invalidPaths = map[string]bool{"": true}
	for _, p := range r.problems {
		for path := p.Path; !r.invalidPaths[path]; path = path[:strings.LastIndexByte(path, '/')] {
			r.invalidPaths[path] = true
		}
	}
}

// isInvalidPath reports whether the last markInvalidPaths found a problem at or below the current path.
func (r *reader) isInvalidPath() bool { return r.invalidPaths != nil && r.invalidPaths[r.pointer()] }

// An outcome is a value conformed to one schema, with the resulting findings.
type outcome struct {
	findings
	v    *value
	cost int // the part of the reader's budget that it consumed
}

// tryConform conforms v to n, and returns the findings instead of adding them to r.
func (r *reader) tryConform(n *node, v *value) outcome {
	outer := r.findings
	r.findings = findings{}
	v = r.conformValue(n, v)
	o := outcome{findings: r.findings, v: v}
	r.findings = outer
	return o
}

func (r *reader) mergeOutcome(o outcome) *value {
	r.problems = append(r.problems, o.problems[:min(len(o.problems), maxProblems-len(r.problems))]...)
	r.repairs = append(r.repairs, o.repairs[:min(len(o.repairs), maxRepairs-len(r.repairs))]...)
	r.failureCount += o.failureCount
	r.repairCount += o.repairCount
	return o.v
}

// conformRoot returns input with repairs and defaults applied, as the tool will receive it.
func (r *reader) conformRoot(input *value) *value {
	before := r.findings
	v := r.conformUntilStable(input)
	if r.failureCount == 0 || r.addedBytes == 0 || !r.compiled.hasInterdependentKeywords {
		return v
	}
	// Defaults that are individually valid can violate a constraint on their object.
	// The model did not cause that failure, so retry without defaults.
	failed := r.findings
	r.findings, r.noDefaults, r.unionOutcomes, r.addedBytes = before, true, nil, 0
	if withoutDefaults := r.conformUntilStable(input); r.failureCount == 0 {
		return withoutDefaults
	}
	r.findings = failed
	return v
}

func (r *reader) conformUntilStable(input *value) *value {
	v := r.conformValue(r.compiled.root, input)
	// If keywords are interdependent, revalidate until a round makes no change.
	for round := 0; r.compiled.hasInterdependentKeywords && v != input && r.failureCount == 0; round++ {
		if round == 8 {
			r.addProblem("no interpretation of the arguments is valid against all parts of the schema")
			break
		}
		input, v = v, r.conformValue(r.compiled.root, v)
	}
	switch {
	case r.budget < 0:
		r.problems = nil
		r.addProblem("the arguments take too long to check against this schema; send something simpler")
	case r.inputSize+r.addedBytes > 2*jsontree.MaxSize:
		r.addProblem("with its defaults %v", jsontree.ErrTooLarge)
	case r.compiled.fullValidator != nil:
		r.runFullValidator(v)
	}
	return v
}

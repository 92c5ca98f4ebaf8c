package schema

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// This file adapts the full validator: a library that implements all of JSON Schema.

const documentURL = "wield:///schema"

var drafts = []*jsonschema.Draft{jsonschema.Draft2020, jsonschema.Draft7, jsonschema.Draft4, jsonschema.Draft2019, jsonschema.Draft6}

func isKnownDraft(id string) bool {
	_, id, _ = strings.Cut(strings.TrimSuffix(id, "#"), "://")
	return slices.ContainsFunc(drafts, func(d *jsonschema.Draft) bool { return strings.HasSuffix(d.String(), "://"+id) })
}

type rejectingLoader struct{}

func (rejectingLoader) Load(string) (any, error) {
	return nil, errors.New(`other documents are never loaded; put the schema in "$defs"`)
}

func newFullCompiler(doc any, draft *jsonschema.Draft) (*jsonschema.Compiler, error) {
	c := jsonschema.NewCompiler()
	c.UseLoader(rejectingLoader{})
	c.DefaultDraft(draft)
	c.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) {
		if re, err := compilePattern(source); err == nil {
			return re, nil
		}
		return compilePattern("")
	})
	return c, c.AddResource(documentURL, doc)
}

// compileFullValidator returns the validator of doc, and a function that validates a value
// against one node. If doc names no draft, it uses the newest draft under which doc compiles.
func compileFullValidator(doc any) (*jsonschema.Schema, func(*node, *value) bool, error) {
	var firstErr error
	for _, draft := range drafts[:3] {
		c, err := newFullCompiler(doc, draft)
		if err != nil {
			return nil, nil, err
		}
		full, err := c.Compile(documentURL)
		if err == nil {
			return full, func(n *node, v *value) bool {
				part, err := c.Compile(documentURL + (&url.URL{Fragment: n.pointer}).String())
				return err != nil || part.Validate(v.ToAny(nil)) == nil
			}, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	return nil, nil, errors.New(truncateText(strings.ReplaceAll(firstErr.Error(), documentURL, ""), 2000))
}

var englishPrinter = sync.OnceValue(func() *message.Printer { return message.NewPrinter(language.English) })

// runFullValidator records the problems that only the full validator detects.
func (r *reader) runFullValidator(v *value) {
	if failure, ok := errors.AsType[*jsonschema.ValidationError](r.compiled.fullValidator.Validate(v.ToAny(nil))); ok {
		r.markInvalidPaths()
		r.reportValidationError(failure)
		r.path, r.invalidPaths = r.path[:0], nil
	}
}

func (r *reader) reportValidationError(e *jsonschema.ValidationError) {
	r.path = r.path[:0]
	for _, key := range e.InstanceLocation {
		r.pushKey(key)
	}
	reportEach := func(names []string, message string) {
		for _, name := range names {
			r.pushKey(name)
			r.addProblem("%s", message)
			r.popSegment()
		}
	}
	switch k := e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, cause := range e.Causes {
			r.reportValidationError(cause)
		}
	case *kind.Required:
		reportEach(k.Missing, "missing")
	case *kind.DependentRequired:
		reportEach(k.Missing, fmt.Sprintf("missing, and needed when %q is given", k.Prop))
	case *kind.Dependency:
		reportEach(k.Missing, fmt.Sprintf("missing, and needed when %q is given", k.Prop))
	case *kind.AdditionalProperties:
		reportEach(k.Properties, "unknown name; leave it out")
	case *kind.FalseSchema:
		r.addProblem("not allowed here; leave it out")
	case *kind.Minimum:
		r.reportBound(k.Got, "minimum", k.Want)
	case *kind.Maximum:
		r.reportBound(k.Got, "maximum", k.Want)
	case *kind.ExclusiveMinimum:
		r.reportBound(k.Got, "exclusiveMinimum", k.Want)
	case *kind.ExclusiveMaximum:
		r.reportBound(k.Got, "exclusiveMaximum", k.Want)
	case *kind.Not:
		r.addProblem(`matches what the schema rules out with "not"`)
	case *kind.AnyOf, *kind.OneOf, *kind.PropertyNames:
		if !r.isInvalidPath() { // Otherwise a more specific problem is already recorded.
			r.addProblem("%s", formatValidationError(e))
		}
	default:
		r.addProblem("%s", formatValidationError(e))
	}
}

// reportBound records that got violates the limit of keyword. The validator's own message omits the comparison operator.
func (r *reader) reportBound(got *big.Rat, keyword string, limit *big.Rat) {
	formatDecimal := func(x *big.Rat) string {
		precision, _ := x.FloatPrec()
		return truncateText(x.FloatString(precision), 60)
	}
	r.addProblem("got %s, expected %s%s", formatDecimal(got), boundKeywords[keyword].comparison, formatDecimal(limit))
}

// formatValidationError returns the validator's message for e, with the first leaf cause of each of its causes.
func formatValidationError(e *jsonschema.ValidationError) string {
	text := truncateText(e.ErrorKind.LocalizedString(englishPrinter()), 300)
	if len(e.Causes) == 0 {
		return text
	}
	return text + ": " + joinList(e.Causes, "or", func(cause *jsonschema.ValidationError) string {
		for len(cause.Causes) > 0 {
			cause = cause.Causes[0]
		}
		return cause.ErrorKind.LocalizedString(englishPrinter())
	})
}

var formats sync.Map // format name to *jsonschema.Format

// lookupFormat returns the validator of the named format, or nil if JSON Schema does not define it.
func lookupFormat(name string) *jsonschema.Format {
	f, ok := formats.Load(name)
	if !ok {
		// The library exposes a format's validator only through a compiled schema.
		f = (*jsonschema.Format)(nil)
		if c, err := newFullCompiler(map[string]any{"format": name}, jsonschema.Draft7); err == nil {
			if s, err := c.Compile(documentURL); err == nil {
				f = s.Format
			}
		}
		formats.Store(name, f)
	}
	return f.(*jsonschema.Format)
}

var formatExamples = map[string]string{
	"date-time": "a date and time with its offset, such as 2006-01-02T15:04:05Z",
	"date":      "a date such as 2006-01-02",
	"time":      "a time with its offset, such as 15:04:05Z",
	"duration":  "an ISO 8601 duration such as PT30S",
}

func describeFormat(name string) string {
	return cmp.Or(formatExamples[name], "a string in the format "+name)
}

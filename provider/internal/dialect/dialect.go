// Package dialect rewrites a tool's JSON Schema into what a vendor accepts.
//
// A rewritten schema only guides the model: arguments are always validated
// against the original. So a constraint that a vendor does not support can move
// into the description, and null can represent an omitted parameter.
package dialect

import (
	"errors"
	"fmt"
)

// A Dialect is the subset of JSON Schema that a vendor accepts.
type Dialect int

// The dialects. Each has an entry in dialectRules.
const (
	OpenAI Dialect = iota // Responses, Chat Completions and most compatible servers
	OpenAIStrict
	Anthropic
	AnthropicStrict
	Gemini // parametersJsonSchema and responseJsonSchema
	Moonshot
	XAI
	SingleType // servers that read "type" as one string and "enum" as strings
	Grammar    // structure without constraints, for a prompt and for a server's grammar
)

// String returns the dialect's name.
func (d Dialect) String() string { return dialectRules[d].name }

// Rewritten is a schema in a dialect.
type Rewritten struct {
	JSON []byte

	// Strict reports that JSON may be sent in strict mode. If a strict dialect cannot
	// express the schema, Strict is false and JSON is in the non-strict fallback dialect.
	Strict bool

	// Optional and Unions count a strict schema's optional parameters and its
	// union-typed parameters. Anthropic limits both totals per request.
	Optional, Unions int

	originalNames map[string]string // maps each replacement parameter name to the original
}

// Limits that bound the work of a rewrite.
const (
	maxDepth          = 1000      // nesting of a schema's JSON, and of subschemas after references are expanded
	maxGrowth         = 8         // the output may be this many times the size of the input, plus growthAllowance
	growthAllowance   = 128 << 10 // in bytes
	subschemaOverhead = 16        // bytes charged for each subschema, in addition to its keywords
)

var (
	errNotStrict = errors.New("strict mode cannot express the schema")
	errTooLarge  = fmt.Errorf("expanding references and unions makes the schema over %d times as large, or over %d levels deep; simplify the schema", maxGrowth, maxDepth)
)

// Rewrite converts schema to the dialect, preserving the order of members and
// the text of numbers. It neither modifies nor retains schema.
func (d Dialect) Rewrite(schema []byte) (out Rewritten, err error) {
	doc, err := loadDocument(schema)
	if err == nil {
		out, err = doc.applyRules(dialectRules[d])
	}
	if err != nil {
		return Rewritten{}, fmt.Errorf("rewrite the schema for %s: %w", d, err)
	}
	return out, nil
}

// applyRules rewrites doc under r, or under weaker rules if r cannot express it.
func (doc *document) applyRules(r rules) (Rewritten, error) {
	w := rewriter{rules: r, doc: doc, budget: maxGrowth*doc.size + growthAllowance, isReferenced: map[*target]bool{}}
	root := w.rewriteRoot()
	var counts schemaCounts
	if r.strict && w.err == nil {
		counts.addSchema(root, 0)
	}
	switch {
	case r.strict && (w.err != nil || counts.exceedsLimits(r.limits)):
		return doc.applyRules(dialectRules[r.fallback])
	case errors.Is(w.err, errTooLarge) && r.inline != inlineNone:
		r.inline = inlineNone // retry with references, which keep the output small
		return doc.applyRules(r)
	case w.err != nil:
		return Rewritten{}, w.err
	}
	text := root.Append(make([]byte, 0, doc.size))
	return Rewritten{JSON: text, Strict: r.strict, Optional: counts.optional, Unions: counts.unions, originalNames: w.originalNames}, nil
}

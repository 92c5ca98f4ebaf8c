// Package callid detects duplicate tool calls in a model's reply, and makes call ids unique.
package callid

import (
	"strings"

	"github.com/wield/wield/internal/jsontree"
)

// A Signature identifies a call by its tool and its canonical arguments.
type Signature struct{ name, args string }

// NewSignature returns equal values for all encodings of the same arguments, since
// a gateway may re-encode them. Arguments that are not valid JSON are compared as text.
func NewSignature(name, args string) Signature {
	args = NormalizeEmpty(args)
	if value, _, err := jsontree.Parse(args, 0); err == nil {
		args = value.Canonical()
	}
	return Signature{name, args}
}

// NormalizeEmpty trims args, and returns "{}" for empty or null arguments.
func NormalizeEmpty(args string) string {
	if args = strings.TrimSpace(args); args == "" || args == "null" {
		return "{}"
	}
	return args
}

// A Deduplicator tracks the calls of one reply. The zero value is ready to use.
type Deduplicator struct {
	reserved   map[string]bool
	firstCalls map[string]rawCall // by id; parsed only when a second call has the id
	signatures map[signedID]bool
}

type rawCall struct {
	name, args string
	parsed     bool
}

type signedID struct {
	id        string
	signature Signature
}

// IsDuplicate records a call, and reports whether an earlier one had the same id, name
// and arguments. Some servers send a call twice, and it must be executed only once.
func (d *Deduplicator) IsDuplicate(id, name, args string) bool {
	if id == "" {
		return false
	}
	first, found := d.firstCalls[id]
	if !found {
		setEntry(&d.firstCalls, id, rawCall{name: name, args: args})
		return false
	}
	if !first.parsed {
		d.firstCalls[id] = rawCall{parsed: true}
		setEntry(&d.signatures, signedID{id, NewSignature(first.name, first.args)}, true)
	}
	key := signedID{id, NewSignature(name, args)}
	isDuplicate := d.signatures[key]
	d.signatures[key] = true
	return isDuplicate
}

// Reserve marks id as used.
func (d *Deduplicator) Reserve(id string) { setEntry(&d.reserved, id, true) }

// Len returns the number of reserved ids.
func (d *Deduplicator) Len() int { return len(d.reserved) }

// AssignID reserves and returns id. If id is empty or already reserved, it uses the
// first unreserved value of generateID(0), generateID(1) and so on instead.
func (d *Deduplicator) AssignID(id string, generateID func(attempt int) string) string {
	for attempt := 0; id == "" || d.reserved[id]; attempt++ {
		id = generateID(attempt)
	}
	d.Reserve(id)
	return id
}

func setEntry[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

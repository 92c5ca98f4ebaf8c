package wieldtest

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/wield/wield"
)

// A Turn is a scripted model's response to one request. Its methods return a
// modified copy, so they can be chained:
//
//	Say("Let me look.").Call("a", `{}`).Call("b", `{}`)
//
// The zero Turn is an empty reply.
type Turn struct {
	parts   []wield.Part
	finish  wield.Finish
	usage   wield.Usage
	err     error
	compute func(*wield.Request) Turn
}

// Say returns a turn that answers with text.
func Say(text string) Turn { return Turn{}.Say(text) }

// Call returns a turn that calls a tool. The arguments are sent unchanged, valid
// or not. The call receives an id that is unique in its conversation.
func Call(name, args string) Turn { return Turn{}.Call(name, args) }

// Parts returns a turn with arbitrary parts, such as reasoning, or a call with a fixed id.
func Parts(parts ...wield.Part) Turn { return Turn{}.Parts(parts...) }

// Fail returns a turn that fails with err.
func Fail(err error) Turn { return Turn{}.Fail(err) }

// From returns a turn that f computes from the request. A [Model] that is used
// concurrently may call f concurrently.
func From(f func(req *wield.Request) Turn) Turn { return Turn{compute: f} }

// Say adds text to the turn.
func (t Turn) Say(text string) Turn { return t.Parts(wield.Text(text)) }

// Call adds a call to the turn.
func (t Turn) Call(name, args string) Turn {
	return t.Parts(wield.ToolCall{Name: name, Args: json.RawMessage(args)})
}

// Parts adds parts to the turn.
func (t Turn) Parts(parts ...wield.Part) Turn {
	t.parts = slices.Concat(t.parts, parts)
	return t
}

// Fail makes the turn end with err instead of a reply. A stream yields the
// turn's parts first, like a stream that is interrupted.
func (t Turn) Fail(err error) Turn {
	t.err = err
	return t
}

// Finish sets the reply's finish reason. The default depends on whether the turn has calls.
func (t Turn) Finish(finish wield.Finish) Turn {
	t.finish = finish
	return t
}

// Usage sets the token counts that the reply reports. The default is zero.
func (t Turn) Usage(usage wield.Usage) Turn {
	t.usage = usage
	return t
}

// resolveTurn computes a turn created by From, and applies the methods that were chained after it.
func (t Turn) resolveTurn(req *wield.Request) Turn {
	if t.compute == nil {
		return t
	}
	resolved := t.compute(req).resolveTurn(req).Parts(t.parts...)
	resolved.finish = cmp.Or(t.finish, resolved.finish)
	resolved.usage = cmp.Or(t.usage, resolved.usage)
	resolved.err = cmp.Or(t.err, resolved.err)
	return resolved
}

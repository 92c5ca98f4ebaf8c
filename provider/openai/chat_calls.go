package openai

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	"strings"

	"github.com/wield/wield/internal/callid"
	"github.com/wield/wield/provider/internal/wire"
)

// A callDelta is a tool call or a chunk of one. Servers may omit, empty or repeat any of its members.
type callDelta struct {
	Index    *int   `json:"index"`
	ID       string `json:"id"`
	Function struct {
		Name      string        `json:"name"`
		Arguments wire.RawValue `json:"arguments"`
	} `json:"function"`
	Extra wire.RawValue `json:"extra_content"`
}

// A pendingCall is a tool call being assembled from deltas.
type pendingCall struct {
	*wire.Part
	index           int
	lastChunkOffset int  // the offset of the last chunk in the arguments
	isCumulative    bool // every chunk so far has had the previous chunk as a prefix
	growthCount     int  // the number of chunks that were longer than the previous one
	hasTrailingText bool // more text followed the complete arguments
	mayBeDuplicate  bool // the call may be only a repetition of the previous call's name
}

// applyCallDelta adds delta to the call that it belongs to. If isComplete is true, delta is always a new call.
func (d *chatDecoder) applyCallDelta(delta *callDelta, isComplete bool) {
	name, args := delta.Function.Name, delta.Function.Arguments
	var c *pendingCall
	if !isComplete {
		c = d.findCall(delta)
	}
	if c == nil || d.startsNewCall(c, delta) {
		mayBeDuplicate := c != nil && delta.ID == "" && name == c.Name
		c = &pendingCall{Part: d.turn.AddPart(wire.CallPart), isCumulative: true, mayBeDuplicate: mayBeDuplicate}
		if delta.Index != nil {
			c.index = *delta.Index
		}
		d.calls = append(d.calls, c)
		d.indexCall(c, "", isComplete)
	}
	if c.ID == "" && delta.ID != "" {
		c.ID = delta.ID
		d.indexCall(c, c.ID, isComplete)
		d.turn.CountBytes(len(c.ID))
	}
	if name != "" && name != c.Name {
		if !strings.HasPrefix(name, c.Name) {
			name = c.Name + name
		}
		c.Name = name
		d.turn.CountBytes(len(name))
	}
	if delta.Extra.HasKind('{') {
		c.State = wire.EncodeState(stateExtra, string(delta.Extra.Raw))
		d.turn.CountBytes(len(c.State))
	}
	d.appendArguments(c, d.turn.UnquoteValue(c.Part, args))
}

// A callKey is the index and id by which a delta identifies its call.
type callKey struct {
	hasIndex bool
	index    int
	id       string
}

// indexCall makes c the latest call under id, both with and without its index. It does nothing if isComplete is true, since no delta continues such a call.
func (d *chatDecoder) indexCall(c *pendingCall, id string, isComplete bool) {
	if isComplete {
		return
	}
	if d.latestCalls == nil {
		d.latestCalls = map[callKey]*pendingCall{}
	}
	d.latestCalls[callKey{id: id}], d.latestCalls[callKey{true, c.index, id}] = c, c
}

// findCall returns the call that delta would continue: by its index and id, or else the latest.
func (d *chatDecoder) findCall(delta *callDelta) (found *pendingCall) {
	key := callKey{id: delta.ID}
	if delta.Index != nil {
		key.hasIndex, key.index = true, *delta.Index
	}
	found = cmp.Or(d.latestCalls[key], d.latestCalls[callKey{hasIndex: key.hasIndex, index: key.index}])
	if n := len(d.calls); found == nil && n > 0 && delta.Function.Name == "" && delta.ID != "" && delta.ID == d.calls[n-1].ID {
		return d.calls[n-1] // the server increments the index per chunk, not per call
	}
	return found
}

// startsNewCall reports whether delta starts a new call even though findCall matched it to c.
func (d *chatDecoder) startsNewCall(c *pendingCall, delta *callDelta) bool {
	name, args := delta.Function.Name, delta.Function.Arguments
	switch {
	case delta.ID != "" && c.ID != "" && delta.ID != c.ID:
		return name != "" || args.IsEmpty() || c.IsComplete() // otherwise the server generates a new id for each chunk
	case name == "" || c.Name == "":
		return false
	case name != c.Name: // the next chunk of the name, unless c.Name was already complete
		job := d.turn.Job
		return c.Text() != "" || job.IsDeclared(c.Name) && job.IsDeclared(name) && !strings.HasPrefix(name, c.Name)
	case !c.IsComplete():
		return false
	case c.ID == "":
		return true
	}
	// The same name after complete arguments is a duplicate, unless it has different arguments.
	text := strings.TrimSpace(args.String())
	if text == "" {
		return delta.ID == ""
	}
	return c.Text() != "{}" && !c.hasArgs(text)
}

// hasArgs reports whether args are equivalent to the call's arguments.
func (c *pendingCall) hasArgs(args string) bool {
	return !c.hasTrailingText && callid.NewSignature(c.Name, args) == callid.NewSignature(c.Name, c.Text())
}

// cumulativeThreshold is the number of growing cumulative chunks after which each chunk replaces the arguments.
const cumulativeThreshold = 8

func (d *chatDecoder) appendArguments(c *pendingCall, text []byte) {
	accumulated, trimmed := c.Text(), bytes.TrimSpace(text)
	switch {
	case len(text) == 0:
	case c.IsComplete() && (len(trimmed) == 0 || string(trimmed) == "{}" || c.hasArgs(string(trimmed))):
		// Ignore white space or a placeholder after the arguments, or a repetition of them.
	case accumulated == "{}" && text[0] == '{': // the placeholder came first
		d.turn.SetFullText(c.Part, string(text))
	default:
		previous := accumulated[c.lastChunkOffset:]
		c.isCumulative = c.isCumulative && len(text) >= len(previous) && string(text[:len(previous)]) == previous
		c.hasTrailingText = c.hasTrailingText || c.IsComplete()
		if len(text) > len(previous) {
			c.growthCount++
		}
		if c.isCumulative && c.growthCount > cumulativeThreshold { // concatenating them would soon exceed the size and nesting limits
			c.lastChunkOffset, c.hasTrailingText = 0, false
			d.turn.SetFullText(c.Part, string(text))
			return
		}
		c.lastChunkOffset = len(accumulated)
		d.turn.WriteText(c.Part, text)
	}
}

// finalizeCalls drops empty calls and resolves cumulative arguments. It reports whether all arguments are complete.
func (d *chatDecoder) finalizeCalls() (allComplete bool) {
	allComplete = true
	for _, c := range d.calls {
		text := c.Text()
		c.IsDropped = text == "" && (c.mayBeDuplicate || c.Name == "" && c.ID == "")
		if c.IsDropped {
			continue
		}
		if c.isCumulative && c.lastChunkOffset > 0 && !jsontext.Value(text).IsValid() && jsontext.Value(text[c.lastChunkOffset:]).IsValid() {
			d.turn.SetFullText(c.Part, text[c.lastChunkOffset:])
		}
		allComplete = allComplete && c.IsComplete()
	}
	return allComplete
}

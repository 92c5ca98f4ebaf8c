package wire

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/wield/wield"
	"github.com/wield/wield/schema"
)

// A Fragment is a message encoded for one wire. It is computed once and memoized on the message.
type Fragment struct {
	Role  wield.Role
	JSON  string    // comma-prefixed items; empty if there is nothing to send
	Extra *Fragment // content that a result cannot hold, sent as a user message after all of the turn's results

	// These are for a wire that signs reasoning over the preceding request prefix.
	Digest             uint64    // the hash of the JSON field
	SignedPrefixDigest uint64    // the digest of the prefix under which JSON is valid
	WithoutReasoning   *Fragment // replaces this fragment under any other prefix; nil if JSON is valid under all

	callIDs       []string // the ids of the message's calls or results
	revealedTools []string // the names in the Reveal fields of its results
	hasFiles      bool     // one of its results has files
}

// NewFragment returns a fragment with the JSON of items. If extra is not empty, its JSON is the fragment's Extra.
func NewFragment[T any](items []T, extra ...T) (f *Fragment, err error) {
	f = new(Fragment)
	if f.JSON, err = EncodeItems(items...); err == nil && len(extra) > 0 {
		f.Extra = &Fragment{Role: wield.RoleUser}
		f.Extra.JSON, err = EncodeItems(extra...)
	}
	return f, err
}

// NewMemoKey returns a memo key for v that compares as one pointer and does not retain a model.
// v must be comparable, and must include everything that the encoding depends on.
func NewMemoKey(v any) any { return unique.Make(v) }

// An Encoder encodes messages for one wire.
type Encoder struct {
	Key           any // see [NewMemoKey]
	EncodeMessage func(wield.Role, []wield.Part) (*Fragment, error)

	// EncodeReveal encodes results that load tools. It is nil if the wire cannot load tools, and is not memoized.
	EncodeReveal func(j *Job, results []wield.Part, tools []*wield.Tool) (*Fragment, error)
}

// MessageEncoder returns e, so that a [Codec] gets the method by embedding an Encoder.
func (e *Encoder) MessageEncoder() *Encoder { return e }

// encodeHistory returns the job's messages as fragments, without the empty ones.
// A turn's results directly follow it, in the order of its calls. A message is
// encoded only if it has no fragment memoized under e.Key.
func (j *Job) encodeHistory(e *Encoder) ([]*Fragment, error) {
	fragments := make([]*Fragment, 0, len(j.Messages))
	var callIDs []string        // the call ids of the last assistant message
	start, isOrdered := 0, true // the index after that message, and whether the fragments from there are in order
	hasNonSystemMessage := false
	for i, m := range j.Messages {
		encode := func() (*Fragment, error) { return j.encodeFragment(m, e.EncodeMessage) }
		f, err := m.Memo(e.Key, encode)
		if err == nil && f.hasFiles {
			m = j.omitRejectedFiles(m)
			f, err = m.Memo(e.Key, encode)
		}
		if err == nil && e.EncodeReveal != nil && f.revealedTools != nil {
			f, err = j.encodeReveal(e, m, f)
		}
		if err != nil {
			return nil, fmt.Errorf("message %d: %w", i+1, err)
		}
		if f.JSON == "" {
			continue
		}
		switch f.Role {
		case wield.RoleAssistant:
			if !isOrdered {
				fragments = orderResults(fragments, start, callIDs)
			}
			callIDs, start, isOrdered = f.callIDs, len(fragments)+1, true
		case wield.RoleTool:
			n := len(fragments) - start
			isOrdered = isOrdered && f.Extra == nil && n < len(callIDs) && callIDs[n] == f.callIDs[0] && (n == 0 || fragments[len(fragments)-1].Role == wield.RoleTool)
		}
		hasNonSystemMessage = hasNonSystemMessage || f.Role != wield.RoleSystem
		fragments = append(fragments, f)
	}
	if !hasNonSystemMessage {
		return nil, errors.New("the request has no message other than system messages; add one with wield.User")
	}
	if !isOrdered {
		fragments = orderResults(fragments, start, callIDs)
	}
	return fragments, nil
}

// encodeReveal returns a fragment of m that loads the deferred tools which m is the first to reveal, or f if
// there are none. The tool that j.Choice names is never deferred, and at least one tool stays in the request's list.
func (j *Job) encodeReveal(e *Encoder, m wield.Message, f *Fragment) (*Fragment, error) {
	var tools []*wield.Tool
	for _, t := range j.Tools {
		if t.Traits().Deferred && !j.deferred[t] && slices.Contains(f.revealedTools, t.Name()) &&
			t.Name() != j.Choice.Tool() && len(j.deferred) < len(j.Tools)-1 && j.UseSetting(DeferredTools) {
			if j.deferred == nil {
				j.deferred = map[*wield.Tool]bool{}
			}
			j.deferred[t], tools = true, append(tools, t)
		}
	}
	if tools == nil {
		return f, nil
	}
	return j.encodeFragment(m, func(_ wield.Role, results []wield.Part) (*Fragment, error) { return e.EncodeReveal(j, results, tools) })
}

// IsDeferred reports whether a message of the history loads t, so that t is not an ordinary entry of the tool list.
func (j *Job) IsDeferred(t *wield.Tool) bool { return j.deferred[t] }

// orderResults sorts fragments[start:]: the results in the order of callIDs, then their Extra fragments, then the rest.
func orderResults(fragments []*Fragment, start int, callIDs []string) []*Fragment {
	rankByID := make(map[string]int, len(callIDs))
	for i, id := range callIDs {
		rankByID[id] = i - len(callIDs) // negative, since all other fragments have rank 0
	}
	getRank := func(f *Fragment) int {
		if f.Role != wield.RoleTool {
			return 0
		}
		return rankByID[f.callIDs[0]]
	}
	slices.SortStableFunc(fragments[start:], func(a, b *Fragment) int { return getRank(a) - getRank(b) })
	var extras []*Fragment
	end := start
	for ; end < len(fragments) && fragments[end].Role == wield.RoleTool; end++ {
		if extra := fragments[end].Extra; extra != nil {
			extras = append(extras, extra)
		}
	}
	return slices.Insert(fragments, end, extras...)
}

func (j *Job) encodeFragment(m wield.Message, encode func(wield.Role, []wield.Part) (*Fragment, error)) (*Fragment, error) {
	role, parts := m.Role(), restoreText(m.Parts(), j.Config.Vendor)
	var ids, revealedTools []string
	hasFiles := false
	for _, p := range parts {
		isAllowed := false
		switch p := p.(type) {
		case wield.Text:
			isAllowed = role == wield.RoleSystem || role == wield.RoleUser || role == wield.RoleAssistant
		case wield.File:
			isAllowed = role == wield.RoleUser
		case wield.Reasoning:
			isAllowed = role == wield.RoleAssistant
		case wield.ToolCall:
			isAllowed, ids = role == wield.RoleAssistant, append(ids, p.ID)
		case wield.ToolResult:
			isAllowed, ids, revealedTools = role == wield.RoleTool, append(ids, p.ID), append(revealedTools, p.Reveal...)
			hasFiles = hasFiles || len(p.Files) > 0
		}
		if !isAllowed {
			return nil, fmt.Errorf("a message with the role %q cannot contain a %T", role, p)
		}
	}
	if len(parts) == 0 || role == wield.RoleSystem && IsBlank(m.Text()) {
		return &Fragment{Role: role}, nil
	}
	f, err := encode(role, parts)
	if err != nil {
		return nil, err
	}
	f.Role, f.callIDs, f.revealedTools, f.hasFiles = role, ids, revealedTools, hasFiles
	return f, nil
}

// SplitSystem separates the system messages from history, for a wire with a dedicated system field. It reuses the array of history.
func SplitSystem(history []*Fragment) (system, rest []*Fragment) {
	rest = history[:0]
	for _, f := range history {
		if f.Role == wield.RoleSystem {
			system = append(system, f)
		} else {
			rest = append(rest, f)
		}
	}
	return system, rest
}

// AppendTurns appends a member whose value is the array of turns, for a wire on which the user
// and the model alternate. Consecutive messages of one role share a turn. userSeparator and
// modelSeparator close a turn and open the next, such as `]},{"role":"user","content":[`.
func (b *Body) AppendTurns(start string, history []*Fragment, userSeparator, modelSeparator string) {
	b.AppendItems(start)
	last := ""
	for _, f := range history {
		separator := userSeparator
		if f.Role == wield.RoleAssistant {
			separator = modelSeparator
		}
		if last == "" {
			b.OpenArray(separator[len("]},"):])
		} else if separator != last {
			b.OpenArray(separator)
		}
		last = separator
		b.AppendItems(f.JSON)
	}
	if last != "" {
		b.Append("]}")
	}
	b.Append("]")
}

// IsBlank reports whether text is empty or only white space, which some vendors reject.
func IsBlank(text string) bool { return strings.TrimSpace(text) == "" }

// EmptyMessageText replaces a blank user message, for vendors that reject one.
const EmptyMessageText = "(empty message)"

// RepairArgs returns the arguments of c as a valid JSON object: unchanged, repaired, or else {}.
func RepairArgs(c wield.ToolCall) jsontext.Value {
	if c.Args.Kind() == '{' && c.Args.IsValid() {
		return c.Args
	}
	if v, err := schema.Repair(c.Args); err == nil {
		return v
	}
	return jsontext.Value("{}")
}

// stateVersion is the prefix of every [wield.Reasoning.State] that a codec writes.
const stateVersion = "1:"

// EncodeState returns the stored form of a vendor's reasoning state.
func EncodeState(kind, data string) string { return stateVersion + kind + ":" + data }

// DecodeState returns the arguments that were passed to [EncodeState]. kind is empty
// if r has no state, or belongs to another vendor.
func DecodeState(r wield.Reasoning, vendor string) (kind, data string) {
	rest, ok := strings.CutPrefix(r.State, stateVersion)
	if !ok || r.Vendor != vendor {
		return "", ""
	}
	kind, data, _ = strings.Cut(rest, ":")
	return kind, data
}

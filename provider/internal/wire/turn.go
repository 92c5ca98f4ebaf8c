package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/callid"
)

// PartKind is the kind of a [Part].
type PartKind uint8

// The kinds of part.
const (
	TextPart PartKind = iota
	ReasoningPart
	CallPart
	HiddenPart // accumulates text like the others, but only its State goes into the reply
)

// A Part is a part of a reply that is still being accumulated.
type Part struct {
	Kind      PartKind
	ID, Name  string // a call's id and tool name, as the vendor sent them
	State     string // see [EncodeState]; on a text or call, it becomes a Reasoning part directly before it
	IsDropped bool   // the part is omitted from the reply

	IsCommentary bool // see [Turn.MarkCommentary]

	text             strings.Builder
	pendingSurrogate []byte // the escape of a high surrogate whose low surrogate has not arrived yet
	scanner          objectScanner
	ended            bool
}

// Text returns the part's text, or a call's arguments, so far.
func (p *Part) Text() string { return p.text.String() }

// IsComplete reports whether a call's arguments form a closed JSON object.
func (p *Part) IsComplete() bool { return p.scanner.isComplete }

// IsUnfinished reports whether p is a call that was not closed and whose arguments are not
// complete. Such a call with empty arguments must not be mistaken for one without parameters.
func (p *Part) IsUnfinished() bool { return p.Kind == CallPart && !p.ended && !p.IsComplete() }

// A Turn accumulates one reply. A [Decoder] adds parts to it, and it yields the
// corresponding stream events.
type Turn struct {
	Job               *Job
	ID, Model         string
	Finish            wield.Finish // the decoder need not set FinishToolCalls: buildReply does
	Usage             wield.Usage  // the usage of the current HTTP response
	ContinuationToken string       // if set, the rest of the reply must be requested with this token
	HasDoneMarker     bool         // the stream ended with [DONE], which Chat servers send and gateways add to other wires

	priorUsage       wield.Usage // the total usage of the earlier HTTP responses for this reply
	requestID        string
	parts            []*Part
	calls            []*Part
	emittedCallCount int // the number of calls that emitCompleteCalls has processed
	emittedCalls     callid.Deduplicator
	size             int
	scratch          []byte
	yield            func(wield.Event, error) bool
	err              error // ends decoding: errConsumerStopped, or an exceeded limit

	firstText      *Part
	think          thinkSplitter // splits firstText into a think block and the answer
	hasStaleDeltas bool          // text was streamed as the answer, and then proved to be reasoning
}

var errConsumerStopped = errors.New("the consumer stopped")

// AddPart starts a new part.
func (t *Turn) AddPart(kind PartKind) *Part {
	p := &Part{Kind: kind}
	if len(t.parts) >= MaxParts {
		t.setError(NewMalformedError(false, "the reply exceeds the limit of %d calls and blocks", MaxParts))
		return p
	}
	t.parts = append(t.parts, p)
	if kind == CallPart {
		t.calls = append(t.calls, p)
	}
	return p
}

// CountBytes counts n more bytes against [MaxReplyBytes]. Text written to a part is counted automatically.
func (t *Turn) CountBytes(n int) {
	t.size += n
	if t.size > MaxReplyBytes {
		t.setError(newTooLargeError())
	}
}

func (t *Turn) setError(err error) { t.err = cmp.Or(t.err, err) }

// WriteValue appends to p the content of value if it is a string, and otherwise its JSON.
func (t *Turn) WriteValue(p *Part, value RawValue) { t.WriteText(p, t.UnquoteValue(p, value)) }

// UnquoteValue returns the text that [Turn.WriteValue] would append to p. The result is valid until the next call.
func (t *Turn) UnquoteValue(p *Part, value RawValue) []byte {
	if !value.HasKind('"') {
		return value.Raw
	}
	raw := value.Raw
	inner := raw[1 : len(raw)-1]
	if p.pendingSurrogate == nil && bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		return inner
	}
	if p.pendingSurrogate != nil {
		raw, p.pendingSurrogate = slices.Concat(raw[:1], p.pendingSurrogate, raw[1:]), nil
	}
	if offset := len(raw) - len(`\ud800"`); offset > 0 && isHighSurrogate(raw, offset) {
		raw, p.pendingSurrogate = slices.Concat(raw[:offset], raw[:1]), bytes.Clone(raw[offset:len(raw)-1])
	}
	t.scratch = appendUnquoted(t.scratch[:0], raw)
	return t.scratch
}

// isHighSurrogate reports whether the escape of a high surrogate starts at raw[i].
func isHighSurrogate(raw []byte, i int) bool {
	if raw[i] != '\\' || raw[i+1] != 'u' || raw[i+2]|0x20 != 'd' || strings.IndexByte("89abAB", raw[i+3]) < 0 {
		return false
	}
	return (i-len(bytes.TrimRight(raw[:i], `\`)))%2 == 0
}

// WriteText appends text to p.
func (t *Turn) WriteText(p *Part, text []byte) {
	t.CountBytes(len(text))
	if len(text) == 0 || t.err != nil {
		return
	}
	start := p.text.Len()
	p.text.Grow(len(text)) // Grow doubles the capacity, whereas Write would add only a quarter
	p.text.Write(text)
	switch {
	case p.Kind == CallPart:
		p.scanner.scanChunk(text)
		if p.scanner.tooDeep {
			t.setError(NewMalformedError(false, "a call's arguments exceed the limit of %d levels of nesting", MaxDepth))
		} else if p.IsComplete() {
			t.emitCompleteCalls()
		}
	case !t.Job.Stream:
	case p.Kind == TextPart:
		t.emitText(p, start)
	case p.Kind == ReasoningPart:
		t.emitEvent(wield.ReasoningDelta{Text: p.Text()[start:]})
	}
}

// SetFullText sets the entire text of p, for a vendor that repeats at the end what it may have
// streamed. If full does not extend the current text, it is ignored unless p is a call.
func (t *Turn) SetFullText(p *Part, full string) {
	rest, extends := strings.CutPrefix(full, p.Text())
	if !extends && (p.Kind != CallPart || full == "") {
		return
	}
	if !extends {
		p.text.Reset()
		p.scanner = objectScanner{}
	}
	p.pendingSurrogate = nil
	t.WriteText(p, []byte(rest))
}

// ClosePart marks p as ended, so that a call without arguments counts as complete.
func (t *Turn) ClosePart(p *Part) {
	p.ended = true
	t.emitCompleteCalls()
}

// emitCompleteCalls yields, in order, the calls that have become complete.
func (t *Turn) emitCompleteCalls() {
	for t.Job.Stream && t.emittedCallCount < len(t.calls) {
		p := t.calls[t.emittedCallCount]
		if p.Name == "" || !p.IsComplete() && (!p.ended || p.Text() != "") {
			return
		}
		if c, ok := t.buildToolCall(p, &t.emittedCalls); ok {
			t.emitEvent(c)
		}
		t.emittedCallCount++
	}
}

func (t *Turn) emitEvent(e wield.Event) {
	if t.err == nil && !t.yield(e, nil) {
		t.err = errConsumerStopped
	}
}

// generatedIDPrefix starts the id of a call whose vendor id is empty or a duplicate.
const generatedIDPrefix = "wield_"

// IsGeneratedID reports whether id was generated by this package, not by a vendor.
func IsGeneratedID(id string) bool { return strings.HasPrefix(id, generatedIDPrefix) }

// buildToolCall converts p to a call with an id that is unique in deduplicator. ok is false if p
// duplicates an earlier call, including its id: the server repeated it, and it must not run twice.
func (t *Turn) buildToolCall(p *Part, deduplicator *callid.Deduplicator) (c wield.ToolCall, ok bool) {
	if deduplicator.IsDuplicate(p.ID, p.Name, p.Text()) {
		return c, false
	}
	c = wield.ToolCall{ID: p.ID, Name: p.Name, Args: []byte(callid.NormalizeEmpty(p.Text()))}
	if d := t.Job.findDeclaration(p.Name); d != nil {
		c.Name, c.Args = d.originalName, d.restoreNames(c.Args)
	}
	index := deduplicator.Len()
	c.ID = deduplicator.AssignID(c.ID, func(attempt int) string {
		// Not random, so that a replayed conversation makes the same requests.
		return fmt.Sprintf("%s%d_%d", generatedIDPrefix, len(t.Job.Messages), index+attempt*MaxParts)
	})
	return c, true
}

// buildReply returns the finished reply.
func (t *Turn) buildReply() (*wield.Reply, error) {
	r := &wield.Reply{Finish: t.Finish, Usage: t.priorUsage.Add(t.Usage), Model: t.Model, ID: t.ID}
	parts := make([]wield.Part, 0, len(t.parts))
	var deduplicator callid.Deduplicator
	for _, p := range t.parts {
		if p.IsDropped || p.Kind == CallPart && t.Finish == wield.FinishRefusal {
			continue // a call that a content filter truncated must not run
		}
		if p.Kind == ReasoningPart && (p.Text() != "" || p.State != "") {
			parts = append(parts, wield.Reasoning{Text: p.Text(), Vendor: t.Job.Config.Vendor, State: p.State})
		} else if p.State != "" {
			parts = append(parts, wield.Reasoning{Vendor: t.Job.Config.Vendor, State: p.State})
		}
		switch {
		case p.Kind == TextPart:
			parts = t.appendText(parts, p)
		case p.Kind != CallPart:
		case t.Finish == wield.FinishLength:
			return nil, &wield.ModelError{Kind: wield.KindCutOff, Message: "the output limit was reached inside a tool call; raise provider.MaxTokens"}
		case p.Name == "":
			return nil, NewMalformedError(true, "a tool call has no name")
		default:
			if c, ok := t.buildToolCall(p, &deduplicator); ok {
				parts, r.Finish = append(parts, c), wield.FinishToolCalls
			}
		}
	}
	if r.Finish == "" {
		r.Finish = wield.FinishStop
	}
	t.replaceStaleDeltas(parts)
	if t.err != nil {
		return nil, t.err
	}
	r.Message = wield.NewMessage(wield.RoleAssistant, parts...)
	if !t.Job.satisfiesInstructedChoice(r) {
		return nil, NewMalformedError(true, "this model cannot be forced to call a tool, and ignored the instruction to call one")
	}
	return r, nil
}

// appendText appends to parts the reasoning and the answer in the text part p.
func (t *Turn) appendText(parts []wield.Part, p *Part) []wield.Part {
	reasoning, answer := t.splitText(p)
	if reasoning != nil {
		parts = append(parts, reasoning)
	}
	switch {
	case answer != "" && t.Job.output != nil:
		return append(parts, wield.Text(t.Job.output.restoreNames([]byte(answer))))
	case answer != "" || p.State != "" && reasoning == nil:
		return append(parts, wield.Text(answer))
	}
	return parts
}

// An objectScanner detects the end of a JSON object that arrives in chunks. It scans each byte once.
type objectScanner struct {
	depth               int
	inString, escaped   bool
	isComplete, tooDeep bool
}

func (s *objectScanner) scanChunk(text []byte) {
	for _, c := range text {
		switch {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.escaped, s.inString = c == '\\', c != '"'
		case c == '"':
			s.inString, s.isComplete = true, false
		case c == '{' || c == '[':
			s.depth++
			s.isComplete, s.tooDeep = false, s.tooDeep || s.depth > MaxDepth
		case c == '}' || c == ']':
			s.depth--
			s.isComplete = s.depth == 0 && c == '}'
		case c > ' ':
			s.isComplete = false
		}
	}
}

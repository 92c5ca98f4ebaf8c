package prompted

import (
	"encoding/json/jsontext"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/wield/wield"
)

// A replyStream incrementally decodes the strings "plan" and "answer" of a turn. It scans
// each byte once. Its events are provisional: the result of [parseTurn] is authoritative.
type replyStream struct {
	state     streamState
	prefix    strings.Builder // the text received in the state atStart
	depth     int
	isValue   bool   // a colon has followed the last key at depth 1
	key       string // the last key at depth 1
	inString  bool
	pending   []byte // the bytes of the open string that are not yet decoded
	escapeEnd int    // pending is inside an escape while it is shorter than this
	answer    strings.Builder
}

type streamState uint8

const (
	atStart streamState = iota
	inObject
	inProse // the model ignores the format, so its text is the answer
	atEnd
)

// maxWrapperBytes exceeds the length of any opening wrapper.
const maxWrapperBytes = 64

// decodeChunk returns the events for the next chunk of the reply.
func (s *replyStream) decodeChunk(chunk string) (events []wield.Event) {
	if s.state == atStart {
		s.prefix.WriteString(chunk)
		prefix := s.prefix.String()
		rest := prefix[len(openingWrapper.FindString(prefix)):]
		switch {
		case strings.HasPrefix(rest, "{"):
			s.state, chunk = inObject, rest
		case strings.HasPrefix(rest, "<think>"): // package wire removes think blocks, but a custom model may not
			s.state = atEnd
		case len(prefix) < maxWrapperBytes && (strings.HasPrefix("<think>", rest) || strings.HasPrefix("<tool_call>", rest) || strings.HasPrefix("```", rest) || strings.HasPrefix("json", rest)):
			return nil
		default:
			s.state, chunk = inProse, strings.TrimLeft(prefix, " \t\r\n")
		}
	}
	if s.state == inProse && chunk != "" {
		s.answer.WriteString(chunk)
		return []wield.Event{wield.TextDelta{Text: chunk}}
	}
	for i := 0; i < len(chunk) && s.state == inObject; i++ {
		if !s.inString {
			s.readStructure(chunk[i])
		} else if s.readString(chunk[i]) {
			events = s.flushString(events)
		}
	}
	if s.inString && s.isValue && len(s.pending) >= s.escapeEnd && utf8.Valid(s.pending) {
		events = s.flushString(events)
	}
	return events
}

func (s *replyStream) readStructure(c byte) {
	switch c {
	case '"':
		s.inString = true
	case '{', '[':
		s.depth++
	case '}', ']':
		s.depth--
		if s.depth == 0 {
			s.state = atEnd
		}
	case ':', ',':
		if s.depth == 1 {
			s.isValue = c == ':'
		}
	}
}

const unicodeEscapeBytes = len(`\u0000`)

// readString adds c to the open string, and reports whether c ends it.
func (s *replyStream) readString(c byte) (ended bool) {
	size := len(s.pending)
	isEscaped := s.escapeEnd == size+1 && s.pending[size-1] == '\\'
	switch {
	case isEscaped && c == 'u':
		s.escapeEnd = size - 1 + unicodeEscapeBytes
	case isEscaped:
	case c == '"':
		s.inString = false
		return true
	case c == '\\':
		s.escapeEnd = size + 2
	case s.escapeEnd == size+3 && size >= 3 && s.pending[size-2] == 'u' && s.pending[size-1]|0x20 == 'd' && strings.IndexByte("89abAB", c) >= 0:
		s.escapeEnd += unicodeEscapeBytes // the first half of a surrogate pair is decoded with the second
	case c < ' ':
		quoted, _ := jsontext.AppendQuote(nil, []byte{c}) // a control character is valid UTF-8
		s.pending = append(s.pending, quoted[1:len(quoted)-1]...)
		return false
	}
	s.pending = append(s.pending, c)
	return false
}

// flushString decodes the pending part of a string, and appends its event to events if it has one.
func (s *replyStream) flushString(events []wield.Event) []wield.Event {
	decoded, _ := jsontext.AppendUnquote(nil, `"`+string(s.pending)+`"`) // after an invalid escape, reconcileAnswer corrects the text
	text := string(decoded)
	s.pending, s.escapeEnd = s.pending[:0], 0
	switch {
	case s.depth != 1:
	case !s.isValue:
		s.key = text
	case text != "" && s.key == "plan":
		events = append(events, wield.ReasoningDelta{Text: text})
	case text != "" && s.key == "answer":
		s.answer.WriteString(text)
		events = append(events, wield.TextDelta{Text: text})
	}
	return events
}

var errStreamedTextDiffers = errors.New("the streamed text differs from the parsed answer")

// reconcileAnswer returns the events that make the concatenated text deltas equal to answer.
func (s *replyStream) reconcileAnswer(answer string) (events []wield.Event) {
	rest, isPrefix := strings.CutPrefix(answer, s.answer.String())
	if !isPrefix {
		events = append(events, wield.Retry{Err: errStreamedTextDiffers})
	}
	if rest != "" {
		events = append(events, wield.TextDelta{Text: rest})
	}
	return events
}

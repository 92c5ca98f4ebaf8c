// Package terminal displays runs and prompts for approvals. It sanitizes the text
// of models and tools, so that the text cannot move the cursor or alter the screen.
package terminal

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf16"
)

// IsTerminal reports whether a reader or writer is a terminal.
func IsTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}

// supportsColor reports whether stream should be sent ANSI colour codes.
func supportsColor(stream any) bool {
	// The older Windows console shows the codes as text.
	supportsANSI := os.Getenv("TERM") != "dumb" && (runtime.GOOS != "windows" || os.Getenv("WT_SESSION") != "")
	return IsTerminal(stream) && supportsANSI && os.Getenv("NO_COLOR") == ""
}

// StripControls returns text without escape sequences and control characters, except newlines and tabs.
func StripControls(text string) string { return new(stripper).stripChunk(text) }

// A stripper is the state of removing escape sequences from a stream, in which they may span chunks.
type stripper int

const (
	inText stripper = iota
	afterEscape
	inControlSequence // ESC [ up to a letter
	inControlString   // ESC ], P, X, ^ or _, up to a bell or another escape
)

func (s *stripper) stripChunk(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n': // A newline ends any sequence, so that an unterminated one cannot hide the rest of the text.
			*s = inText
			b.WriteRune(r)
		case r == 0x1b:
			*s = afterEscape
		case r == 0x9b, *s == afterEscape && r == '[':
			*s = inControlSequence
		case *s == afterEscape && strings.ContainsRune("]PX^_", r):
			*s = inControlString
		case *s == afterEscape && r > '/', *s == inControlSequence && r >= '@', *s == inControlString && (r == '\a' || r == 0x9c):
			*s = inText
		case *s == inText && (r == '\t' || !unicode.IsControl(r)):
			b.WriteRune(r)
		}
	}
	return b.String()
}

// EscapeInvisible returns text on one line, with each invisible character written as
// a JSON escape. It drops nothing, so it is suitable for an approval prompt.
func EscapeInvisible(text string) string {
	var b strings.Builder
	for _, r := range text {
		switch {
		case r == '\n' || r == '\t' || r == '\r':
			b.WriteByte(' ')
		case unicode.IsGraphic(r):
			b.WriteRune(r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&b, `\u%04x`, unit)
			}
		}
	}
	return b.String()
}

// FormatLine returns text on one line with single spaces, truncated after limit characters.
func FormatLine(text string, limit int) string {
	line := []rune(strings.Join(strings.Fields(text), " "))
	if len(line) > limit {
		return string(line[:limit]) + "…"
	}
	return string(line)
}

// formatExcerpt returns the start of text, on one line.
func formatExcerpt(text string) string {
	const limit = 300
	excerpt := []rune(strings.Join(strings.Fields(StripControls(strings.ToValidUTF8(text[:min(len(text), 8*limit)], ""))), " "))
	if len(excerpt) <= limit && len(text) <= 8*limit {
		return string(excerpt)
	}
	return fmt.Sprintf("%s… (%d bytes)", string(excerpt[:min(limit, len(excerpt))]), len(text))
}

package terminal

import (
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/wield/wield"
)

func FuzzStripControls(f *testing.F) {
	for text, expected := range map[string]string{
		"a\x1b[1;31mb\x1b[0m":                   "ab",
		"a\x1b]8;;http://x\x1b\\b\x1b]0;t\ac":   "abc",
		"a\r\b\x00\x7f\u009b2Jb\x1b(Bc\x1bc\t晴": "abc\t晴",
		"a\x1b]never closed\nb":                 "a\nb",
	} {
		if got := StripControls(text); got != expected {
			f.Errorf("StripControls(%q) = %q, expected %q", text, got, expected)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var s stripper
		var chunks strings.Builder
		for _, r := range text {
			chunks.WriteString(s.stripChunk(string(r)))
		}
		got := StripControls(text)
		if got != chunks.String() || strings.ContainsFunc(got, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }) {
			t.Errorf("got %q for the whole text and %q for chunks", got, chunks.String())
		}
	})
}

func TestApproveParsesAnswer(t *testing.T) {
	call := wield.ToolCall{ID: "1", Name: "pay", Args: []byte(`{"to":"` + strings.Repeat("x", 5000) + "\u202eevil\"}")}
	for _, c := range []struct {
		input, reason string
		allow         bool
		err           error
	}{
		{input: "y\n", allow: true},
		{input: " YES\r\n", allow: true},
		{input: "\n"},
		{input: "No\n"},
		{input: "yesterday's is paid\n", reason: "yesterday's is paid"},
		{input: "", err: wield.ErrPaused},
	} {
		var stderr strings.Builder
		d, err := NewConsole(strings.NewReader(c.input), io.Discard, &stderr, nil).Approve(t.Context(), call)
		if d.Allow != c.allow || d.Reason != c.reason || !errors.Is(err, c.err) {
			t.Errorf("%q: got %+v, %v", c.input, d, err)
		}
		if !strings.Contains(stderr.String(), `x\u202eevil"}`) {
			t.Errorf("the prompt does not show the whole call")
		}
	}
}

func TestPipedOutputOmitsFailedAttempt(t *testing.T) {
	var stdout strings.Builder
	c := NewConsole(nil, &stdout, io.Discard, nil)
	reply := &wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, wield.Text("Sunny."))}
	for _, event := range []wield.Event{wield.TextDelta{Text: "Rai"}, wield.Retry{}, wield.TextDelta{Text: "Sunny."}, reply} {
		c.Show(event)
	}
	if stdout.String() != "Sunny.\n" {
		t.Errorf("got %q", stdout.String())
	}
}

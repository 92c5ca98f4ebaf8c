package terminal

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wield/wield"
)

// A Console displays a run: the model's text on standard output, and everything
// else on standard error. It is safe for concurrent use.
type Console struct {
	stdin          *bufio.Reader
	isInputEchoed  bool // Standard input is a terminal, which echoes the user's answers.
	stdout, stderr io.Writer
	tools          []*wield.Tool

	mu        sync.Mutex
	stripper  stripper
	isMidLine bool // Standard output does not end in a newline.
	args      map[string][]byte
}

// NewConsole returns a console for runs with the given tools, whose secrets it redacts.
func NewConsole(stdin io.Reader, stdout, stderr io.Writer, tools []*wield.Tool) *Console {
	return &Console{stdin: bufio.NewReader(stdin), isInputEchoed: IsTerminal(stdin), stdout: stdout, stderr: stderr, tools: tools, args: map[string][]byte{}}
}

// The ANSI SGR codes for the style of a line.
const (
	bold = "1"
	dim  = "2"
	red  = "31"
)

// Show prints an event. If standard output is not a terminal, it prints a turn's
// text only when the reply is complete, so that text from a failed attempt is omitted.
func (c *Console) Show(event wield.Event) {
	event = c.Redact(event)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e := event.(type) {
	case wield.TextDelta:
		if IsTerminal(c.stdout) {
			c.printText(e.Text)
		}
	case *wield.Reply:
		if !IsTerminal(c.stdout) {
			c.printText(e.Text())
		}
		c.endLine()
	case wield.Retry:
		c.printLine(dim, "… trying again in %v: %s", e.Wait.Round(time.Millisecond), formatExcerpt(fmt.Sprint(e.Err)))
	case wield.ToolCall:
		c.printLine(bold, "→ %s %s", formatExcerpt(e.Name), formatExcerpt(string(e.Args)))
	case wield.Progress:
		if e.Total > 0 {
			e.Text = fmt.Sprintf("%v/%v %s", e.Done, e.Total, e.Text)
		}
		c.printLine(dim, "… %s: %s", e.Name, formatExcerpt(e.Text))
	case wield.ToolResult:
		c.printResult(e)
	case *wield.Result:
		c.endLine()
	}
}

func (c *Console) printResult(r wield.ToolResult) {
	if !r.IsError() {
		words := []string{formatExcerpt(r.Text)}
		for _, f := range r.Files {
			words = append(words, "["+formatExcerpt(DescribeFile(f))+"]")
		}
		c.printLine("", "← %s: %s", formatExcerpt(r.Name), strings.TrimSpace(strings.Join(words, " ")))
		return
	}
	c.printLine(red, "✗ %s: %s", formatExcerpt(r.Name), formatExcerpt(r.Text))
	if r.Outcome != wield.NotRun && r.Err != nil && !strings.Contains(r.Text, r.Err.Error()) {
		c.printLine(dim, "  cause, which the model does not see: %s", StripControls(r.Err.Error()))
	}
}

// DescribeFile returns a file's name, media type and size.
func DescribeFile(f wield.File) string {
	return strings.Join(strings.Fields(f.Name+" "+f.MediaType+" "+cmp.Or(f.URL, fmt.Sprintf("%d bytes", len(f.Data)))), " ")
}

// Redact returns event without the values of secret parameters. It must see each call before its result.
func (c *Console) Redact(event wield.Event) wield.Event {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e := event.(type) {
	case wield.ToolCall:
		c.args[e.ID] = e.Args
		e.Args = []byte(c.redactText(e.Name, e.Args, string(e.Args)))
		return e
	case wield.Progress:
		e.Text = c.redactText(e.Name, c.args[e.ID], e.Text)
		return e
	case wield.ToolResult:
		args := e.Args
		if args == nil {
			args = c.args[e.ID]
		}
		e.Text, e.JSON, e.Args = c.redactText(e.Name, args, e.Text), c.redactText(e.Name, args, e.JSON), []byte(c.redactText(e.Name, args, string(e.Args)))
		e.Repairs = slices.Clone(e.Repairs)
		for i, repair := range e.Repairs {
			e.Repairs[i] = c.redactText(e.Name, args, repair)
		}
		if e.Err != nil {
			e.Err = errors.New(c.redactText(e.Name, args, e.Err.Error()))
		}
		return e
	}
	return event
}

func (c *Console) redactText(name string, args []byte, text string) string {
	if i := slices.IndexFunc(c.tools, func(t *wield.Tool) bool { return t.Name() == name }); i >= 0 && text != "" {
		return c.tools[i].Redact(args, text)
	}
	return text
}

// PrintAnswer prints the final text of a run, when no reply contained it.
func (c *Console) PrintAnswer(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printText(text)
	c.endLine()
}

func (c *Console) printText(text string) {
	text = c.stripper.stripChunk(text)
	if text != "" {
		fmt.Fprint(c.stdout, text)
		c.isMidLine = !strings.HasSuffix(text, "\n")
	}
}

func (c *Console) endLine() {
	if c.isMidLine {
		fmt.Fprintln(c.stdout)
	}
	c.isMidLine, c.stripper = false, inText
}

func (c *Console) printLine(style, format string, args ...any) {
	c.endLine()
	text := fmt.Sprintf(format, args...)
	if style != "" && supportsColor(c.stderr) {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	fmt.Fprintln(c.stderr, text)
}

// Approve is an Approver that prints the whole call and prompts on standard input.
// Only "y" or "yes" allows the call. At the end of the input, the run pauses.
func (c *Console) Approve(ctx context.Context, call wield.ToolCall) (wield.Decision, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.printLine(bold, "? %s needs approval: %s", call.Name, EscapeInvisible(c.redactText(call.Name, call.Args, string(call.Args))))
	fmt.Fprint(c.stderr, "  Run it? [y/N, or the reason why not] ")
	lines := make(chan string, 1)
	go func() {
		line, _ := c.stdin.ReadString('\n') // At the end of the input, line is empty.
		lines <- line
	}()
	var line string
	select {
	case line = <-lines:
	case <-ctx.Done():
		fmt.Fprintln(c.stderr)
		return wield.Decision{}, ctx.Err()
	}
	if !c.isInputEchoed || !strings.HasSuffix(line, "\n") {
		fmt.Fprintln(c.stderr, formatExcerpt(line))
	}
	switch answer := strings.TrimSpace(strings.TrimPrefix(line, "\uFEFF")); strings.ToLower(answer) {
	case "y", "yes":
		return wield.Allow(call.ID), nil
	case "", "n", "no":
		if line == "" {
			return wield.Decision{}, wield.ErrPaused
		}
		return wield.Deny(call.ID, ""), nil
	default:
		return wield.Deny(call.ID, answer), nil
	}
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/naming"
	"github.com/wield/wield/internal/terminal"
	"github.com/wield/wield/schema"
)

type callCommand struct {
	Pkg     string        `arg:"" help:"The package."`
	Tool    string        `arg:"" help:"The tool's name."`
	Args    string        `arg:"" optional:"" default:"{}" help:"The arguments as a JSON object, or - to read them from standard input."`
	Approve bool          `help:"Run a tool that needs approval without asking."`
	Timeout time.Duration `help:"The timeout of a tool that sets none." default:"1m"`
	JSON    bool          `help:"Print the result as a JSON object."`
}

func (callCommand) Help() string {
	return `The arguments are repaired, defaulted and validated as a model's are. What the tool itself prints goes to standard error.

Examples:

  wield call . get_weather '{"city":"杭州"}'
  wield call ./shop refund - --approve --json < order.json`
}

func (c callCommand) Run(ctx context.Context, e *environment) error {
	if c.Timeout <= 0 {
		return usageError{errors.New("--timeout must be above zero, as in --timeout 30s")}
	}
	if strings.HasPrefix(c.Tool, "{") {
		return usageError{fmt.Errorf("the package and the tool come before the arguments, as in: wield call . get_weather '%s'", c.Tool)}
	}
	args, err := e.readArgument(ctx, c.Args)
	if err != nil {
		return err
	}
	h, err := e.openHost(ctx, c.Pkg)
	if err != nil {
		return err
	}
	defer h.Close()
	tools, err := wield.Select(h.Tools, c.Tool)
	if err != nil {
		if tools, _ = wield.Select(h.Tools, naming.Snake(c.Tool)); tools == nil { // Accept the Go function's name too.
			return err
		}
	}
	if err := h.CheckRunnable(tools...); err != nil {
		return err
	}

	console := terminal.NewConsole(e.stdin, e.stdout, e.stderr, tools)
	agent := wield.Agent{Tools: tools, Approver: console.Approve, ToolTimeout: c.Timeout, MaxResultBytes: math.MaxInt, Logger: discardLogger}
	call := wield.ToolCall{ID: "call", Name: tools[0].Name(), Args: []byte(args)}
	var decisions []wield.Decision
	if c.Approve {
		decisions = append(decisions, wield.Allow(call.ID))
	}
	console.Redact(call)
	message, err := agent.Bind().Call(wield.WithProgress(ctx, func(p wield.Progress) { console.Show(p) }), call, decisions...)
	result := message.ToolResults()[0]
	redacted := console.Redact(result).(wield.ToolResult)
	if err == nil {
		redacted.Output = result.Output // The user asked for the output, so only the other fields are redacted.
	}
	if c.JSON {
		if err := e.printJSON(newResultReport(redacted)); err != nil {
			return err
		}
	} else if err == nil {
		printOutput(e, result.Output)
	}
	if err == nil {
		return nil
	}
	cause := strings.NewReplacer("\n"+wield.ErrUnknownOutcome.Error(), "", "wield: ", "").Replace(redacted.Err.Error())
	_, isModelVisible := wield.ErrorText(err)
	switch {
	case errors.Is(err, wield.ErrPaused):
		return fmt.Errorf("%s needs approval, and nobody answered; run this in a terminal, or give --approve", call.Name)
	case errors.As(err, new(*schema.Error)) && !json.Valid([]byte(args)):
		return fmt.Errorf("%s was not run: %s\ngive a JSON object in single quotes, as in '{\"city\": \"Oslo\"}', or - to read it from standard input", call.Name, cause)
	case errors.As(err, new(*schema.Error)):
		return fmt.Errorf("%s was not run: %s\nsee the parameters with \"wield schema %s\"", call.Name, cause, c.Pkg)
	case result.Outcome == wield.Unknown:
		return fmt.Errorf("%s may or may not have taken effect, so check before you repeat it: %s", call.Name, cause)
	case result.Outcome == wield.Failed && !isModelVisible && !errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%s: %s\na model would read only %q; for an error that it may read, use wield.Errorf", call.Name, cause, redacted.Text)
	}
	return fmt.Errorf("%s: %s", call.Name, cause)
}

// discardLogger is the logger of an agent whose failures the command prints itself.
var discardLogger = slog.New(slog.DiscardHandler)

func printOutput(e *environment, out wield.Output) {
	if terminal.IsTerminal(e.stdout) {
		out.Text = terminal.StripControls(out.Text)
	}
	if out.Text != "" {
		fmt.Fprintln(e.stdout, strings.TrimSuffix(out.Text, "\n"))
	}
	for _, f := range out.Files {
		fmt.Fprintf(e.stderr, "file: %s; --json gives its contents\n", terminal.EscapeInvisible(terminal.DescribeFile(f)))
	}
}

// A callReport is a call or its result, as --json prints it.
type callReport struct {
	Type    string          `json:"type"`
	ID      string          `json:"id"`
	Name    string          `json:"name"`
	Args    json.RawMessage `json:"args,omitempty"`
	Repairs []string        `json:"repairs,omitempty"`
	Outcome wield.Outcome   `json:"outcome,omitempty"`
	Text    string          `json:"text,omitempty"`
	Value   json.RawMessage `json:"value,omitempty"`
	Files   []wield.File    `json:"files,omitempty"`
	Error   string          `json:"error,omitempty"`
	Millis  float64         `json:"ms,omitempty"`
}

func newResultReport(r wield.ToolResult) callReport {
	report := callReport{
		Type: "result", ID: r.ID, Name: r.Name, Args: encodeAsJSON(string(r.Args)), Repairs: r.Repairs, Outcome: r.Outcome,
		Text: r.Text, Value: encodeAsJSON(r.JSON), Files: r.Files, Millis: float64(r.Duration.Microseconds()) / 1000,
	}
	if !r.IsError() {
		report.Outcome = "succeeded"
	} else if r.Err != nil {
		report.Error = r.Err.Error()
	}
	return report
}

// encodeAsJSON returns text if it is valid JSON, and otherwise text as a JSON string.
func encodeAsJSON(text string) json.RawMessage {
	if text == "" || json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return quoted
}

package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/terminal"
	"github.com/wield/wield/provider"
)

// modelFlags are the flags of a command that calls a model.
type modelFlags struct {
	Model       string   `required:"" env:"WIELD_MODEL" placeholder:"SPEC" help:"The model, such as openai:gpt-6.1-terra or local:model.gguf."`
	Temperature *float64 `placeholder:"T" help:"The sampling temperature, instead of the vendor's."`
	MaxTokens   int      `placeholder:"N" help:"The limit on the tokens of one reply."`
}

// openModel returns the model, and a function that the caller must call to release it.
func (f modelFlags) openModel() (_ wield.Model, release func(), _ error) {
	opts := []provider.Option{provider.MaxTokens(f.MaxTokens)}
	if f.Temperature != nil {
		opts = append(opts, provider.Temperature(*f.Temperature))
	}
	model, err := provider.Open(f.Model, opts...)
	return model, func() {
		if closer, ok := model.(io.Closer); ok {
			closer.Close()
		}
	}, err
}

type runCommand struct {
	Pkg      string   `arg:"" help:"The package. With --mcp it may be left out."`
	Question []string `arg:"" optional:"" help:"What to ask, or - to read it from standard input."`
	modelFlags
	System   string        `help:"Instructions for the model." placeholder:"TEXT"`
	MCP      string        `help:"Add the tools of the servers in this mcpServers file." placeholder:"FILE"`
	Tools    []string      `help:"Give the model only these tools." placeholder:"NAME"`
	Approve  []string      `help:"Approve every call of these tools without asking." placeholder:"NAME"`
	MaxSteps int           `help:"The limit on the model's turns." default:"25"`
	Timeout  time.Duration `help:"The timeout of a tool that sets none." default:"1m"`
	JSON     bool          `help:"Print each event as a line of JSON."`
}

func (runCommand) Help() string {
	return `The model's text goes to standard output; calls, results and questions go to standard error. Keys come from each vendor's usual variables, such as OPENAI_API_KEY.

Examples:

  wield run . --model openai:gpt-6.1-terra "Is it cold in 杭州?"
  wield run --mcp .cursor/mcp.json --model openai:gpt-6.1-terra "What is in my notes?"
  wield run ./shop --model gemini:gemini-3.8-flash --approve refund --json - < request.txt`
}

func (c runCommand) Run(ctx context.Context, e *environment) error {
	if _, err := os.Stat(c.Pkg); err != nil && c.MCP != "" && len(c.Question) == 0 { // The only argument is the question.
		c.Pkg, c.Question = "", []string{c.Pkg}
	}
	question, err := e.readArgument(ctx, strings.Join(c.Question, " "))
	switch {
	case err != nil:
		return err
	case len(c.Question) == 0 && strings.Contains(c.Pkg, " "):
		return usageError{fmt.Errorf("the package comes before the question, as in: wield run . --model %s %q", c.Model, c.Pkg)}
	case strings.TrimSpace(question) == "":
		return usageError{errors.New("the question is empty; give it after the package, in quotes")}
	case c.MaxSteps <= 0 || c.Timeout <= 0:
		return usageError{errors.New("--max-steps and --timeout must be above zero; leave them out for their defaults")}
	}
	model, release, err := c.openModel()
	if err != nil {
		return err
	}
	e.addCleanup(release)
	tools, err := e.openTools(ctx, toolSources{pkg: c.Pkg, mcpFile: c.MCP, selected: c.Tools, approved: c.Approve})
	if err != nil {
		return err
	}
	return c.runAgent(ctx, e, wield.Agent{Model: model, Tools: tools}, question)
}

// runAgent runs agent on question, and prints its events.
func (c runCommand) runAgent(ctx context.Context, e *environment, agent wield.Agent, question string) error {
	console := terminal.NewConsole(e.stdin, e.stdout, e.stderr, agent.Tools)
	agent.System, agent.MaxSteps, agent.ToolTimeout, agent.Logger = c.System, c.MaxSteps, c.Timeout, discardLogger
	agent.Approver = func(ctx context.Context, call wield.ToolCall) (wield.Decision, error) {
		if slices.Contains(c.Approve, call.Name) {
			return wield.Allow(call.ID), nil
		}
		return console.Approve(ctx, call)
	}
	var result *wield.Result
	var reply *wield.Reply
	var err error
	for event, eventErr := range agent.Stream(ctx, wield.User(question)) {
		switch event := event.(type) {
		case *wield.Reply:
			reply = event
		case *wield.Result:
			result, err = event, eventErr
		}
		if !c.JSON {
			console.Show(event)
		} else if line := newEventReport(console.Redact(event), eventErr); line != nil {
			if err := e.printJSON(line); err != nil {
				return err
			}
		}
	}
	switch {
	case errors.Is(err, wield.ErrPaused):
		return fmt.Errorf("%s needs approval, and nobody answered, so it was not run; run this in a terminal, or give --approve %[1]s", result.Pending[0].Name)
	case err != nil:
		return err
	case !c.JSON && len(reply.ToolCalls()) > 0: // A final tool produced the answer.
		console.PrintAnswer(result.Text())
	}
	switch {
	case result.Limit != "":
		fmt.Fprintf(e.stderr, "wield: the run reached its limit (%s), so the model answered from what it had; see --max-steps\n", result.Limit)
	case result.Finish == wield.FinishLength:
		fmt.Fprintln(e.stderr, "wield: the answer was truncated by the model's output limit; see --max-tokens")
	case result.Finish == wield.FinishRefusal:
		fmt.Fprintln(e.stderr, "wield: the model declined to answer")
	}
	return nil
}

// newEventReport returns the value that --json prints for event, or nil.
func newEventReport(event wield.Event, err error) any {
	type fields = map[string]any
	switch e := event.(type) {
	case wield.ToolCall:
		return callReport{Type: "call", ID: e.ID, Name: e.Name, Args: encodeAsJSON(cmp.Or(string(e.Args), "{}"))}
	case wield.ToolResult:
		return newResultReport(e)
	case wield.Progress:
		return fields{"type": "progress", "id": e.ID, "name": e.Name, "text": e.Text, "done": e.Done, "total": e.Total}
	case wield.Retry:
		return fields{"type": "retry", "error": fmt.Sprint(e.Err)}
	case *wield.Reply:
		return fields{"type": "reply", "text": e.Text(), "finish": e.Finish, "usage": e.Usage}
	case *wield.Result:
		end := fields{"type": "end", "status": e.Status, "text": e.Text(), "steps": e.Steps, "usage": e.Usage}
		if value := json.RawMessage(nil); e.Decode(&value) == nil {
			end["value"] = value
		}
		if e.Limit != "" {
			end["limit"] = e.Limit
		}
		if err != nil {
			end["error"] = err.Error()
		}
		return end
	}
	return nil
}

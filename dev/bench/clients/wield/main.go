// Command wield is the benchmark client for this library, with its Agent or with the
// manual loop. Every setting has its default, including the HTTP client, except that
// MaxSteps is raised for a long run.
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/dev/bench/driver"
	"github.com/wield/wield/provider"
)

type args struct {
	Query    string   `json:"query" description:"The words to look for"`
	Sort     string   `json:"sort" description:"The order of the records" enum:"newest|oldest|best"`
	Page     int      `json:"page" description:"The page to return"`
	Tags     []string `json:"tags" description:"Tags that a record must have"`
	Archived bool     `json:"archived" description:"Whether to include archived records"`
}

func main() { driver.Main(setUpClient) }

func setUpClient(ctx context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	if job.Workload == "define" {
		return newDefineRun(script), nil
	}
	model, err := provider.Open(fmt.Sprintf("%s:%s", job.Wire, job.Wire.Model()), provider.BaseURL(job.BaseURL()), provider.APIKey(driver.APIKey))
	if err != nil {
		return nil, err
	}
	var options []wield.Option
	if script.Workload.ReadOnly() {
		options = append(options, wield.ReadOnly())
	}
	agent := wield.Agent{Model: model, MaxSteps: max(script.Workload.TurnCount, 25)}
	for _, t := range script.Tools {
		tool, err := wield.NewTool(t.Name, t.Description, func(ctx context.Context, in args) (string, error) {
			return script.RunTool(ctx, t.Name, driver.Args(in))
		}, options...)
		if err != nil {
			return nil, err
		}
		agent.Tools = append(agent.Tools, tool)
	}
	switch {
	case job.Workload == "resume":
		return newResumeRun(ctx, agent, script)
	case job.Client == "wield-manual":
		return newManualRun(wield.BindTools(model, agent.Tools...), script), nil
	case script.Workload.Stream:
		return func(ctx context.Context) (string, error) {
			_, text, err := collectStream(agent.Stream(ctx, wield.User(driver.Question)))
			return text, err
		}, nil
	}
	return func(ctx context.Context) (string, error) {
		result, err := agent.Run(ctx, wield.User(driver.Question))
		return result.Text(), err
	}, nil
}

func newManualRun(llm *wield.Binding, script *driver.Script) driver.Run {
	generate := func(ctx context.Context, history []wield.Message) (*wield.Reply, string, error) {
		if script.Workload.Stream {
			return collectStream(llm.Stream(ctx, history...))
		}
		reply, err := llm.Invoke(ctx, history...)
		if err != nil {
			return nil, "", err
		}
		return reply, reply.Text(), nil
	}
	return func(ctx context.Context) (string, error) {
		history := []wield.Message{wield.User(driver.Question)}
		for {
			reply, text, err := generate(ctx, history)
			if err != nil {
				return "", err
			}
			calls := reply.ToolCalls()
			if len(calls) == 0 {
				return text, nil
			}
			results := driver.RunCalls(script, calls, func(call wield.ToolCall) wield.Message {
				result, _ := llm.Call(ctx, call) // the vendor rejects the result of a failed call
				return result
			})
			history = append(append(history, reply.Message), results...)
		}
	}
}

// collectStream returns a stream's last reply, and its concatenated text deltas.
func collectStream(events iter.Seq2[wield.Event, error]) (reply *wield.Reply, text string, err error) {
	var deltas strings.Builder
	for event, err := range events {
		if err != nil {
			return nil, "", err
		}
		switch event := event.(type) {
		case wield.TextDelta:
			deltas.WriteString(event.Text)
		case *wield.Reply:
			reply = event
		}
	}
	return reply, deltas.String(), nil
}

// newDefineRun returns a run that creates the script's tools and their schemas, as a program
// does at start-up. Each tool has its own argument type, so that no type cache applies.
func newDefineRun(script *driver.Script) driver.Run {
	functions := make([]any, len(script.Tools))
	for i := range functions {
		fields := slices.Collect(reflect.TypeFor[args]().Fields())
		fields[0].Name = fmt.Sprintf("Query%dOf%d", i, len(functions))
		signature := reflect.FuncOf([]reflect.Type{reflect.StructOf(fields)}, []reflect.Type{reflect.TypeFor[string]()}, false)
		functions[i] = reflect.MakeFunc(signature, func(in []reflect.Value) []reflect.Value {
			return []reflect.Value{in[0].Field(0)}
		}).Interface()
	}
	return func(context.Context) (string, error) {
		tools := make([]*wield.Tool, len(functions))
		for i, t := range script.Tools {
			var err error
			if tools[i], err = wield.Func(functions[i], wield.Name(t.Name), wield.Description(t.Description)); err != nil {
				return "", err
			}
			if schema := tools[i].Schema(); len(schema) < len(driver.Schema) {
				return "", fmt.Errorf("the schema of %s is only %s", t.Name, schema)
			}
		}
		return script.Answer, nil
	}
}

// newResumeRun runs the script until its last call waits for approval. The returned run
// does what another process would then do: load the stored records, run that call, and
// send the whole history, with no encoding of it cached.
func newResumeRun(ctx context.Context, agent wield.Agent, script *driver.Script) (driver.Run, error) {
	const id = "bench"
	last := script.Calls[len(script.Calls)-1]
	for i, tool := range agent.Tools {
		agent.Tools[i] = tool.With(wield.ApproveIf(func(_ context.Context, in args) bool { return in.Page == last.Args.Page }))
	}
	agent.Store = new(wield.MemoryStore)
	if _, err := agent.Conversation(id).Run(ctx, wield.User(driver.Question)); !errors.Is(err, wield.ErrPaused) {
		return nil, errors.Join(errors.New("the run did not pause"), err)
	}
	records, err := agent.Store.Load(ctx, id, 0)
	return func(ctx context.Context) (string, error) {
		agent.Store = new(wield.MemoryStore)
		for n, record := range records {
			if err := agent.Store.Append(ctx, id, n, record, wield.StatusPaused); err != nil {
				return "", fmt.Errorf("copy the paused run: %w", err)
			}
		}
		result, err := agent.Conversation(id).Resume(ctx, wield.Allow(last.ID))
		return result.Text(), err
	}, err
}

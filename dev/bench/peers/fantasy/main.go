// Command fantasy drives Fantasy's agent.
package main

import (
	"context"
	"strings"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/anthropic"
	"charm.land/fantasy/providers/openai"

	"github.com/wield/wield/dev/bench/driver"
)

type args struct {
	Query    string   `json:"query" description:"The words to look for"`
	Sort     string   `json:"sort" description:"The order of the records" enum:"newest,oldest,best"`
	Page     int      `json:"page" description:"The page to return"`
	Tags     []string `json:"tags" description:"Tags that a record must have"`
	Archived bool     `json:"archived" description:"Whether to include archived records"`
}

func main() { driver.Main(setUpClient) }

func setUpClient(ctx context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	provider, err := newProvider(job)
	if err != nil {
		return nil, err
	}
	model, err := provider.LanguageModel(ctx, job.Wire.Model())
	if err != nil {
		return nil, err
	}
	newTool := fantasy.NewAgentTool[args]
	if script.Workload.ReadOnly() {
		newTool = fantasy.NewParallelAgentTool[args]
	}
	var tools []fantasy.AgentTool
	for _, t := range script.Tools {
		tools = append(tools, newTool(t.Name, t.Description, func(ctx context.Context, in args, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
			result, err := script.RunTool(ctx, t.Name, driver.Args(in))
			return fantasy.NewTextResponse(result), err
		}))
	}
	agent := fantasy.NewAgent(model, fantasy.WithTools(tools...))
	return func(ctx context.Context) (string, error) {
		if !script.Workload.Stream {
			result, err := agent.Generate(ctx, fantasy.AgentCall{Prompt: driver.Question})
			if err != nil {
				return "", err
			}
			return result.Response.Content.Text(), nil
		}
		var text strings.Builder
		_, err := agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: driver.Question, OnTextDelta: func(_, delta string) error {
			text.WriteString(delta)
			return nil
		}})
		return text.String(), err
	}, nil
}

func newProvider(job driver.Job) (fantasy.Provider, error) {
	if job.Wire == driver.Anthropic {
		return anthropic.New(anthropic.WithAPIKey(driver.APIKey), anthropic.WithBaseURL(job.BaseURL()), anthropic.WithHTTPClient(driver.HTTPClient()))
	}
	return openai.New(openai.WithAPIKey(driver.APIKey), openai.WithBaseURL(job.BaseURL()), openai.WithHTTPClient(driver.HTTPClient()))
}

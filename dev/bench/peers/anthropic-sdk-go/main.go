// Command anthropic-sdk-go drives the tool runner of Anthropic's own SDK.
//
// By default the runner leaves the history with Anthropic, in a thread. Here it has
// DisableThread, so that it sends the whole history as every other client does.
package main

import (
	"context"
	"strings"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/toolrunner"

	"github.com/wield/wield/dev/bench/driver"
)

type args struct {
	Query    string   `json:"query" jsonschema:"required,description=The words to look for"`
	Sort     string   `json:"sort" jsonschema:"required,description=The order of the records,enum=newest,enum=oldest,enum=best"`
	Page     int      `json:"page" jsonschema:"required,description=The page to return"`
	Tags     []string `json:"tags" jsonschema:"required,description=Tags that a record must have"`
	Archived bool     `json:"archived" jsonschema:"required,description=Whether to include archived records"`
}

func main() { driver.Main(setUpClient) }

func setUpClient(_ context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	client := anthropic.NewClient(option.WithAPIKey(driver.APIKey), option.WithBaseURL(job.BaseURL()), option.WithHTTPClient(driver.HTTPClient()))
	var tools []anthropic.BetaTool
	for _, t := range script.Tools {
		tool, err := toolrunner.NewBetaToolFromJSONSchema(t.Name, t.Description, func(ctx context.Context, in args) (anthropic.BetaToolResultBlockParamContentUnion, error) {
			result, err := script.RunTool(ctx, t.Name, driver.Args(in))
			return anthropic.BetaToolResultBlockParamContentUnion{OfText: &anthropic.BetaTextBlockParam{Text: result}}, err
		})
		if err != nil {
			return nil, err
		}
		tools = append(tools, tool)
	}
	return func(ctx context.Context) (string, error) {
		params := anthropic.BetaToolRunnerParams{DisableThread: true, BetaMessageNewParams: anthropic.BetaMessageNewParams{
			Model:     job.Wire.Model(),
			MaxTokens: driver.MaxTokens,
			Messages:  []anthropic.BetaMessageParam{anthropic.NewBetaUserMessage(anthropic.NewBetaTextBlock(driver.Question))},
		}}
		if !script.Workload.Stream {
			message, err := client.Beta.Messages.NewToolRunner(tools, params).RunToCompletion(ctx)
			if err != nil {
				return "", err
			}
			return message.Content[0].Text, nil
		}
		var text strings.Builder
		for events, err := range client.Beta.Messages.NewToolRunnerStreaming(tools, params).AllStreaming(ctx) {
			if err != nil {
				return "", err
			}
			for event, err := range events {
				if err != nil {
					return "", err
				}
				text.WriteString(event.Delta.Text) // AsAny would decode the event again
			}
		}
		return text.String(), nil
	}, nil
}

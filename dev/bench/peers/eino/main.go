// Command eino drives Eino's ChatModelAgent, the agent of its README.
package main

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/cloudwego/eino-ext/components/model/claude"
	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/model"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/schema"

	"github.com/wield/wield/dev/bench/driver"
)

type args struct {
	Query    string   `json:"query" jsonschema_description:"The words to look for"`
	Sort     string   `json:"sort" jsonschema_description:"The order of the records" jsonschema:"enum=newest,enum=oldest,enum=best"`
	Page     int      `json:"page" jsonschema_description:"The page to return"`
	Tags     []string `json:"tags" jsonschema_description:"Tags that a record must have"`
	Archived bool     `json:"archived" jsonschema_description:"Whether to include archived records"`
}

func main() { driver.Main(setUpClient) }

func setUpClient(ctx context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	chatModel, err := newChatModel(ctx, job)
	if err != nil {
		return nil, err
	}
	config := &adk.ChatModelAgentConfig{Name: "bench", Description: "Finds orders.", Model: chatModel, MaxIterations: script.Workload.TurnCount}
	for _, t := range script.Tools {
		tool, err := utils.InferTool(t.Name, t.Description, func(ctx context.Context, in args) (string, error) {
			return script.RunTool(ctx, t.Name, driver.Args(in))
		})
		if err != nil {
			return nil, err
		}
		config.ToolsConfig.Tools = append(config.ToolsConfig.Tools, tool)
	}
	agent, err := adk.NewChatModelAgent(ctx, config)
	if err != nil {
		return nil, err
	}
	runner := adk.NewRunner(ctx, adk.RunnerConfig{Agent: agent, EnableStreaming: script.Workload.Stream})
	return func(ctx context.Context) (string, error) {
		var text strings.Builder
		events := runner.Query(ctx, driver.Question)
		for event, ok := events.Next(); ok; event, ok = events.Next() {
			if event.Err != nil {
				return "", event.Err
			}
			if event.Output != nil && event.Output.MessageOutput != nil {
				if err := appendAssistantText(event.Output.MessageOutput, &text); err != nil {
					return "", err
				}
			}
		}
		return text.String(), nil
	}, nil
}

func newChatModel(ctx context.Context, job driver.Job) (model.BaseChatModel, error) {
	if job.Wire == driver.Anthropic {
		return claude.NewChatModel(ctx, &claude.Config{
			APIKey: driver.APIKey, BaseURL: new(job.BaseURL()), HTTPClient: driver.HTTPClient(), Model: job.Wire.Model(), MaxTokens: driver.MaxTokens,
		})
	}
	return openai.NewChatModel(ctx, &openai.ChatModelConfig{
		APIKey: driver.APIKey, BaseURL: job.BaseURL(), HTTPClient: driver.HTTPClient(), Model: job.Wire.Model(),
	})
}

// appendAssistantText appends the assistant's text in output to text.
func appendAssistantText(output *adk.MessageVariant, text *strings.Builder) error {
	if !output.IsStreaming {
		if output.Role == schema.Assistant {
			text.WriteString(output.Message.Content)
		}
		return nil
	}
	defer output.MessageStream.Close()
	for output.Role == schema.Assistant {
		chunk, err := output.MessageStream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		text.WriteString(chunk.Content)
	}
	return nil
}

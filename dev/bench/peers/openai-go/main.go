// Command openai-go drives OpenAI's own SDK with a loop written by hand, and its
// accumulator for streams.
package main

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/wield/wield/dev/bench/driver"
)

func main() { driver.Main(setUpClient) }

func setUpClient(_ context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	client := openai.NewClient(option.WithAPIKey(driver.APIKey), option.WithBaseURL(job.BaseURL()), option.WithHTTPClient(driver.HTTPClient()))
	var parameters openai.FunctionParameters
	if err := json.Unmarshal([]byte(driver.Schema), &parameters); err != nil {
		return nil, err
	}
	var tools []openai.ChatCompletionToolUnionParam
	for _, tool := range script.Tools {
		tools = append(tools, openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: tool.Name, Description: openai.String(tool.Description), Parameters: parameters,
		}))
	}
	generate := generateReply
	if script.Workload.Stream {
		generate = streamReply
	}
	return func(ctx context.Context) (string, error) {
		params := openai.ChatCompletionNewParams{
			Model:    job.Wire.Model(),
			Tools:    tools,
			Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(driver.Question)},
		}
		for {
			reply, text, err := generate(ctx, &client, params)
			if err != nil || len(reply.ToolCalls) == 0 {
				return text, err
			}
			results := driver.RunCalls(script, reply.ToolCalls, func(call openai.ChatCompletionMessageToolCallUnion) openai.ChatCompletionMessageParamUnion {
				return openai.ToolMessage(script.RunToolJSON(ctx, call.Function.Name, call.Function.Arguments), call.ID)
			})
			params.Messages = append(append(params.Messages, reply.ToParam()), results...)
		}
	}, nil
}

func generateReply(ctx context.Context, client *openai.Client, params openai.ChatCompletionNewParams) (*openai.ChatCompletionMessage, string, error) {
	completion, err := client.Chat.Completions.New(ctx, params)
	if err != nil {
		return nil, "", err
	}
	return &completion.Choices[0].Message, completion.Choices[0].Message.Content, nil
}

func streamReply(ctx context.Context, client *openai.Client, params openai.ChatCompletionNewParams) (*openai.ChatCompletionMessage, string, error) {
	stream := client.Chat.Completions.NewStreaming(ctx, params)
	defer stream.Close()
	var accumulator openai.ChatCompletionAccumulator
	var text strings.Builder
	for stream.Next() {
		chunk := stream.Current()
		accumulator.AddChunk(chunk)
		if len(chunk.Choices) > 0 {
			text.WriteString(chunk.Choices[0].Delta.Content)
		}
	}
	if err := stream.Err(); err != nil {
		return nil, "", err
	}
	return &accumulator.Choices[0].Message, text.String(), nil
}

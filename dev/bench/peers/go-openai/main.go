// Command go-openai drives github.com/sashabaranov/go-openai with a loop written by hand.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	openai "github.com/sashabaranov/go-openai"

	"github.com/wield/wield/dev/bench/driver"
)

func main() { driver.Main(setUpClient) }

func setUpClient(_ context.Context, job driver.Job, script *driver.Script) (driver.Run, error) {
	config := openai.DefaultConfig(driver.APIKey)
	config.BaseURL, config.HTTPClient = job.BaseURL(), driver.HTTPClient()
	client := openai.NewClientWithConfig(config)
	var tools []openai.Tool
	for _, tool := range script.Tools {
		tools = append(tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
			Name: tool.Name, Description: tool.Description, Parameters: json.RawMessage(driver.Schema),
		}})
	}
	generate := generateReply
	if script.Workload.Stream {
		generate = streamReply
	}
	return func(ctx context.Context) (string, error) {
		request := openai.ChatCompletionRequest{
			Model:    job.Wire.Model(),
			Tools:    tools,
			Messages: []openai.ChatCompletionMessage{{Role: openai.ChatMessageRoleUser, Content: driver.Question}},
		}
		for {
			reply, err := generate(ctx, client, request)
			if err != nil || len(reply.ToolCalls) == 0 {
				return reply.Content, err
			}
			results := driver.RunCalls(script, reply.ToolCalls, func(call openai.ToolCall) openai.ChatCompletionMessage {
				result := script.RunToolJSON(ctx, call.Function.Name, call.Function.Arguments)
				return openai.ChatCompletionMessage{Role: openai.ChatMessageRoleTool, ToolCallID: call.ID, Content: result}
			})
			request.Messages = append(append(request.Messages, reply), results...)
		}
	}, nil
}

func generateReply(ctx context.Context, client *openai.Client, request openai.ChatCompletionRequest) (openai.ChatCompletionMessage, error) {
	response, err := client.CreateChatCompletion(ctx, request)
	if err != nil {
		return openai.ChatCompletionMessage{}, err
	}
	return response.Choices[0].Message, nil
}

func streamReply(ctx context.Context, client *openai.Client, request openai.ChatCompletionRequest) (openai.ChatCompletionMessage, error) {
	reply := openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant}
	stream, err := client.CreateChatCompletionStream(ctx, request)
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	var text strings.Builder
	var arguments [][]byte
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return reply, err
		}
		for _, choice := range chunk.Choices {
			text.WriteString(choice.Delta.Content)
			for _, call := range choice.Delta.ToolCalls {
				i := *call.Index
				if i == len(arguments) {
					call.Index = nil
					reply.ToolCalls, arguments = append(reply.ToolCalls, call), append(arguments, nil)
				}
				arguments[i] = append(arguments[i], call.Function.Arguments...)
			}
		}
	}
	reply.Content = text.String()
	for i := range arguments {
		reply.ToolCalls[i].Function.Arguments = string(arguments[i])
	}
	return reply, nil
}

package sdks

import (
	"context"
	"errors"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
)

func newOpenAIClient(c conversation) openai.Client {
	return openai.NewClient(option.WithBaseURL(c.baseURL), option.WithHTTPClient(c.client), option.WithAPIKey(fakevendor.Key), option.WithMaxRetries(0))
}

// omitZero returns v as a parameter that is omitted from the request if v is zero.
func omitZero[T comparable](v T) (opt param.Opt[T]) {
	if v != opt.Value {
		return param.NewOpt(v)
	}
	return opt
}

func newChatParams(c conversation) openai.ChatCompletionNewParams {
	p := openai.ChatCompletionNewParams{
		Model: c.model, ReasoningEffort: shared.ReasoningEffort(c.effort),
		Temperature: omitZero(c.temperature), MaxCompletionTokens: omitZero(int64(c.maxTokens)),
	}
	p.StreamOptions.IncludeUsage = omitZero(c.stream)
	if c.system != "" {
		p.Messages = append(p.Messages, openai.SystemMessage(c.system))
	}
	user := openai.UserMessage(question)
	if c.hasImage {
		user = openai.UserMessage([]openai.ChatCompletionContentPartUnionParam{
			openai.TextContentPart(question), openai.ImageContentPart(openai.ChatCompletionContentPartImageImageURLParam{URL: imageURL}),
		})
	}
	p.Messages = append(p.Messages, user)
	if c.hasTools {
		p.Tools = append(p.Tools, openai.ChatCompletionFunctionTool(shared.FunctionDefinitionParam{
			Name: toolName, Description: openai.String(toolDescription), Parameters: decodeToolSchema(), Strict: omitZero(c.strict),
		}))
	}
	p.ToolChoice.OfAuto = omitZero(string(c.choice))
	if c.choice.Tool() != "" {
		p.ToolChoice = openai.ToolChoiceOptionFunctionToolChoice(openai.ChatCompletionNamedToolChoiceFunctionParam{Name: c.choice.Tool()})
	}
	if c.structured {
		p.ResponseFormat.OfJSONSchema = &shared.ResponseFormatJSONSchemaParam{
			JSONSchema: shared.ResponseFormatJSONSchemaJSONSchemaParam{Name: toolName, Schema: decodeToolSchema(), Strict: openai.Bool(true)},
		}
	}
	return p
}

func runChatSDK(ctx context.Context, c conversation) ([]wield.ToolCall, error) {
	sdk, p := newOpenAIClient(c), newChatParams(c)
	send := func() (*openai.ChatCompletion, error) {
		if !c.stream {
			return sdk.Chat.Completions.New(ctx, p)
		}
		var accumulated openai.ChatCompletionAccumulator
		stream := sdk.Chat.Completions.NewStreaming(ctx, p)
		defer stream.Close()
		for stream.Next() {
			accumulated.AddChunk(stream.Current())
		}
		return &accumulated.ChatCompletion, stream.Err()
	}
	return runTwoTurns(func(bool) (calls []wield.ToolCall, err error) {
		reply, err := send()
		if err != nil {
			return nil, err
		}
		if len(reply.Choices) == 0 {
			return nil, errors.New("no choices")
		}
		p.Messages, p.ToolChoice = append(p.Messages, reply.Choices[0].Message.ToParam()), openai.ChatCompletionToolChoiceOptionUnionParam{}
		for _, call := range reply.Choices[0].Message.ToolCalls {
			calls = append(calls, wield.ToolCall{ID: call.ID, Name: call.Function.Name, Args: []byte(call.Function.Arguments)})
			p.Messages = append(p.Messages, openai.ToolMessage(resultText, call.ID))
		}
		return calls, nil
	})
}

func newResponsesParams(c conversation) responses.ResponseNewParams {
	p := responses.ResponseNewParams{
		Model: c.model, Instructions: omitZero(c.system),
		Temperature: omitZero(c.temperature), MaxOutputTokens: omitZero(int64(c.maxTokens)),
	}
	p.Reasoning.Effort = shared.ReasoningEffort(c.effort)
	user := responses.ResponseInputItemParamOfMessage(question, responses.EasyInputMessageRoleUser)
	if c.hasImage {
		image := responses.ResponseInputContentParamOfInputImage(responses.ResponseInputImageDetailAuto)
		image.OfInputImage.ImageURL = openai.String(imageURL)
		user = responses.ResponseInputItemParamOfMessage(
			responses.ResponseInputMessageContentListParam{responses.ResponseInputContentParamOfInputText(question), image}, responses.EasyInputMessageRoleUser)
	}
	p.Input.OfInputItemList = responses.ResponseInputParam{user}
	if c.hasTools {
		p.Tools = append(p.Tools, responses.ToolParamOfFunction(toolName, decodeToolSchema(), c.strict))
		p.Tools[0].OfFunction.Description = openai.String(toolDescription)
	}
	if name := c.choice.Tool(); name != "" {
		p.ToolChoice.OfFunctionTool = &responses.ToolChoiceFunctionParam{Name: name}
	} else {
		p.ToolChoice.OfToolChoiceMode = omitZero(responses.ToolChoiceOptions(c.choice))
	}
	if c.structured {
		p.Text.Format.OfJSONSchema = &responses.ResponseFormatTextJSONSchemaConfigParam{Name: toolName, Schema: decodeToolSchema(), Strict: openai.Bool(true)}
	}
	return p
}

func runResponsesSDK(ctx context.Context, c conversation) ([]wield.ToolCall, error) {
	sdk, p := newOpenAIClient(c), newResponsesParams(c)
	send := func() (items []responses.ResponseOutputItemUnion, err error) {
		if !c.stream {
			reply, err := sdk.Responses.New(ctx, p)
			if err != nil {
				return nil, err
			}
			return reply.Output, nil
		}
		stream := sdk.Responses.NewStreaming(ctx, p)
		defer stream.Close()
		for stream.Next() {
			if event := stream.Current(); event.Type == "response.output_item.done" {
				items = append(items, event.AsResponseOutputItemDone().Item)
			}
		}
		return items, stream.Err()
	}
	return runTwoTurns(func(bool) (calls []wield.ToolCall, err error) {
		items, err := send()
		input := p.Input.OfInputItemList
		for _, item := range items {
			switch item := item.AsAny().(type) {
			case responses.ResponseFunctionToolCall:
				calls = append(calls, wield.ToolCall{ID: item.CallID, Name: item.Name, Args: []byte(item.Arguments)})
				input = append(input, responses.ResponseInputItemUnionParam{OfFunctionCall: new(item.ToParam())})
			case responses.ResponseReasoningItem:
				input = append(input, responses.ResponseInputItemUnionParam{OfReasoning: new(item.ToParam())})
			case responses.ResponseOutputMessage:
				input = append(input, responses.ResponseInputItemUnionParam{OfOutputMessage: new(item.ToParam())})
			}
		}
		for _, call := range calls {
			result := responses.ResponseInputItemParamOfFunctionCallOutput(resultText)
			result.OfFunctionCallOutput.CallID = openai.String(call.ID)
			input = append(input, result)
		}
		p.Input.OfInputItemList, p.ToolChoice = input, responses.ResponseNewParamsToolChoiceUnion{}
		return calls, err
	})
}

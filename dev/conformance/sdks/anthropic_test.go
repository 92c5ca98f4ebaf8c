package sdks

import (
	"cmp"
	"context"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
)

func newAnthropicParams(c conversation) anthropic.MessageNewParams {
	const wieldDefaultMaxTokens = 20_000 // the SDK has none
	p := anthropic.MessageNewParams{Model: c.model, MaxTokens: int64(cmp.Or(c.maxTokens, wieldDefaultMaxTokens))}
	if c.system != "" {
		p.System = []anthropic.TextBlockParam{{Text: c.system}}
	}
	blocks := []anthropic.ContentBlockParamUnion{anthropic.NewTextBlock(question)}
	if c.hasImage {
		blocks = append(blocks, anthropic.NewImageBlockBase64("image/png", imageBase64))
	}
	p.Messages = append(p.Messages, anthropic.NewUserMessage(blocks...))
	if c.hasTools {
		tool := anthropic.ToolParam{Name: toolName, Description: anthropic.String(toolDescription), InputSchema: anthropic.ToolInputSchemaParam{
			Properties: decodeToolSchema()["properties"], Required: []string{"city", "unit"}, ExtraFields: map[string]any{"additionalProperties": false},
		}}
		if c.strict {
			tool.Strict = anthropic.Bool(true)
		}
		p.Tools = append(p.Tools, anthropic.ToolUnionParam{OfTool: &tool})
	}
	switch c.choice {
	case wield.ChooseAuto:
	case wield.ChooseNone:
		p.ToolChoice.OfNone = new(anthropic.NewToolChoiceNoneParam())
	case wield.ChooseRequired:
		p.ToolChoice.OfAny = &anthropic.ToolChoiceAnyParam{}
	default:
		p.ToolChoice = anthropic.ToolChoiceParamOfTool(c.choice.Tool())
	}
	if c.effort != "" {
		p.Thinking.OfAdaptive, p.OutputConfig.Effort = &anthropic.ThinkingConfigAdaptiveParam{}, anthropic.OutputConfigEffort(c.effort)
	}
	if c.structured {
		p.OutputConfig.Format.Schema = decodeToolSchema()
	}
	return p
}

func runAnthropicSDK(ctx context.Context, c conversation) ([]wield.ToolCall, error) {
	sdk := anthropic.NewClient(option.WithBaseURL(c.baseURL), option.WithHTTPClient(c.client), option.WithAPIKey(fakevendor.Key), option.WithMaxRetries(0))
	p := newAnthropicParams(c)
	send := func() (*anthropic.Message, error) {
		if !c.stream {
			return sdk.Messages.New(ctx, p)
		}
		var accumulated anthropic.Message
		stream := sdk.Messages.NewStreaming(ctx, p)
		defer stream.Close()
		for stream.Next() {
			if err := accumulated.Accumulate(stream.Current()); err != nil {
				return nil, err
			}
		}
		return &accumulated, stream.Err()
	}
	return runTwoTurns(func(bool) (calls []wield.ToolCall, err error) {
		reply, err := send()
		if err != nil {
			return nil, err
		}
		var results []anthropic.ContentBlockParamUnion
		for _, block := range reply.Content {
			if block.Type == "tool_use" {
				calls = append(calls, wield.ToolCall{ID: block.ID, Name: block.Name, Args: block.Input})
				results = append(results, anthropic.NewToolResultBlock(block.ID, resultText, c.hasFailedResults))
			}
		}
		p.Messages, p.ToolChoice = append(p.Messages, reply.ToParam(), anthropic.NewUserMessage(results...)), anthropic.ToolChoiceUnionParam{}
		return calls, nil
	})
}

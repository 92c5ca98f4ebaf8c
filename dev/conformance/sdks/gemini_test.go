package sdks

import (
	"context"
	"encoding/json"
	"strings"

	"google.golang.org/genai"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
)

func newGeminiConfig(c conversation) *genai.GenerateContentConfig {
	config := &genai.GenerateContentConfig{MaxOutputTokens: int32(c.maxTokens)}
	if c.system != "" {
		config.SystemInstruction = &genai.Content{Parts: []*genai.Part{{Text: c.system}}}
	}
	if c.temperature != 0 {
		config.Temperature = new(float32(c.temperature))
	}
	if c.hasTools {
		config.Tools = []*genai.Tool{{FunctionDeclarations: []*genai.FunctionDeclaration{{Name: toolName, Description: toolDescription, ParametersJsonSchema: decodeToolSchema()}}}}
	}
	if c.effort != "" {
		config.ThinkingConfig = &genai.ThinkingConfig{ThinkingLevel: genai.ThinkingLevel(strings.ToUpper(c.effort))}
	}
	if c.structured {
		config.ResponseMIMEType, config.ResponseJsonSchema = "application/json", decodeToolSchema()
	}
	return config
}

func newGeminiToolConfig(choice wield.ToolChoice, strict bool) *genai.ToolConfig {
	calling := &genai.FunctionCallingConfig{Mode: genai.FunctionCallingConfigModeAny}
	switch {
	case choice.Tool() != "":
		calling.AllowedFunctionNames = []string{choice.Tool()}
	case choice == wield.ChooseNone:
		calling.Mode = genai.FunctionCallingConfigModeNone
	case choice == wield.ChooseAuto && strict:
		calling.Mode = genai.FunctionCallingConfigModeValidated
	case choice == wield.ChooseAuto:
		return nil
	}
	return &genai.ToolConfig{FunctionCallingConfig: calling}
}

func runGeminiSDK(ctx context.Context, c conversation) ([]wield.ToolCall, error) {
	sdk, err := genai.NewClient(ctx, &genai.ClientConfig{
		APIKey: fakevendor.Key, Backend: genai.BackendGeminiAPI, HTTPClient: c.client, HTTPOptions: genai.HTTPOptions{BaseURL: c.baseURL},
	})
	if err != nil {
		return nil, err
	}
	config, parts := newGeminiConfig(c), []*genai.Part{genai.NewPartFromText(question)}
	if c.hasImage {
		parts = append(parts, genai.NewPartFromBytes(imageData, "image/png"))
	}
	history := []*genai.Content{genai.NewContentFromParts(parts, genai.RoleUser)}
	return runTwoTurns(func(isFirst bool) (calls []wield.ToolCall, err error) {
		choice := wield.ChooseAuto
		if isFirst {
			choice = c.choice
		}
		config.ToolConfig = newGeminiToolConfig(choice, c.strict)
		replyParts, err := generateGeminiTurn(ctx, sdk, c, history, config)
		var results []*genai.Part
		for _, part := range replyParts {
			call := part.FunctionCall
			if call == nil {
				continue
			}
			args, err := json.Marshal(call.Args)
			if err != nil {
				return nil, err
			}
			field := "output"
			if c.hasFailedResults {
				field = "error"
			}
			calls = append(calls, wield.ToolCall{ID: call.ID, Name: call.Name, Args: args})
			results = append(results, &genai.Part{FunctionResponse: &genai.FunctionResponse{ID: call.ID, Name: call.Name, Response: map[string]any{field: resultText}}})
		}
		history = append(history, genai.NewContentFromParts(replyParts, genai.RoleModel), genai.NewContentFromParts(results, genai.RoleUser))
		return calls, err
	})
}

// generateGeminiTurn returns the parts of one reply. The SDK has no stream
// accumulator, so this function concatenates the text deltas.
func generateGeminiTurn(ctx context.Context, sdk *genai.Client, c conversation, history []*genai.Content, config *genai.GenerateContentConfig) (parts []*genai.Part, err error) {
	replies := func(yield func(*genai.GenerateContentResponse, error) bool) {
		yield(sdk.Models.GenerateContent(ctx, c.model, history, config))
	}
	if c.stream {
		replies = sdk.Models.GenerateContentStream(ctx, c.model, history, config)
	}
	for reply, err := range replies {
		if err != nil {
			return nil, err
		}
		if len(reply.Candidates) == 0 || reply.Candidates[0].Content == nil {
			continue
		}
		for _, part := range reply.Candidates[0].Content.Parts {
			isText, last := part.FunctionCall == nil && part.ThoughtSignature == nil, len(parts)-1
			switch {
			case isText && part.Text == "":
			case isText && last >= 0 && parts[last].Text != "" && parts[last].Thought == part.Thought:
				parts[last].Text += part.Text
			default:
				parts = append(parts, part)
			}
		}
	}
	return parts, nil
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
)

// baselinePrompt is what SmolLM3's chat_template.jinja (Hugging Face, Apache 2.0)
// renders for a list of tools and one question, with thinking off.
const baselinePrompt = `<|im_start|>system
## Metadata

Knowledge Cutoff Date: June 2025
Today Date: 08 January 2027
Reasoning Mode: /no_think

## Custom Instructions

You are a helpful AI assistant named SmolLM, trained by Hugging Face.

### Tools

You may call one or more functions to assist with the user query.
You are provided with function signatures within <tools></tools> XML tags:

<tools>
%s</tools>

For each function call, return a json object with function name and arguments within <tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>

<|im_end|>
<|im_start|>user
%s<|im_end|>
<|im_start|>assistant
<think>

</think>
`

// baselineMaxTokens exceeds the longest expected call. It truncates long text answers, which score as no call.
const baselineMaxTokens = 128

var toolCallBlock = regexp.MustCompile(`(?s)<tool_call>(.*?)</tool_call>`)

// A baselineModel prompts SmolLM3 with its own chat template, through
// Ollama's raw completion endpoint, and parses the <tool_call> blocks of the reply.
type baselineModel struct {
	client   *http.Client
	url, key string
}

func (m baselineModel) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) { yield(m.generateReply(ctx, req)) }
}

func (m baselineModel) generateReply(ctx context.Context, req *wield.Request) (wield.Event, error) {
	prompt, err := renderBaselinePrompt(req)
	if err != nil {
		return nil, err
	}
	body, err := json.Marshal(map[string]any{
		"model": "model", "prompt": prompt, "raw": true, "stream": false, "truncate": false,
		"options": map[string]any{"temperature": 0, "repeat_penalty": 1, "num_predict": baselineMaxTokens},
	})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.url+"/api/generate", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+m.key)
	response, err := m.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body) // on failure the error reports only the status
		return nil, fmt.Errorf("POST /api/generate, which needs Ollama: %s: %s", response.Status, text)
	}
	var completion struct {
		Response     string
		InputTokens  int `json:"prompt_eval_count"`
		OutputTokens int `json:"eval_count"`
	}
	if err := json.NewDecoder(response.Body).Decode(&completion); err != nil {
		return nil, err
	}
	return &wield.Reply{
		Message: parseBaselineReply(completion.Response), Finish: wield.FinishStop,
		Usage: wield.Usage{Input: completion.InputTokens, Output: completion.OutputTokens},
	}, nil
}

func renderBaselinePrompt(req *wield.Request) (string, error) {
	var tools strings.Builder
	for _, tool := range req.Tools {
		parameters, _, err := jsontree.Parse(string(tool.Schema()), 0)
		if err != nil {
			return "", err
		}
		declaration := jsontree.NewObject().Set("name", jsontree.NewString(tool.Name())).
			Set("description", jsontree.NewString(tool.Description())).Set("parameters", parameters)
		tools.WriteString(formatPython(declaration) + "\n")
	}
	return fmt.Sprintf(baselinePrompt, &tools, req.Messages[len(req.Messages)-1].Text()), nil
}

// formatPython returns v as Python's str prints it, which is how the template writes a tool.
func formatPython(v *jsontree.Value) string {
	items := make([]string, len(v.Items))
	for i, item := range v.Items {
		items[i] = formatPython(item)
		if v.Kind == jsontree.Object {
			items[i] = "'" + item.Key + "': " + items[i]
		}
	}
	switch {
	case v.Kind == jsontree.Object:
		return "{" + strings.Join(items, ", ") + "}"
	case v.Kind == jsontree.Array:
		return "[" + strings.Join(items, ", ") + "]"
	case v.Kind == jsontree.String && strings.Contains(v.Text, "'"):
		return strconv.Quote(v.Text)
	case v.Kind == jsontree.String:
		return "'" + v.Text + "'"
	}
	return strings.NewReplacer("true", "True", "false", "False", "null", "None").Replace(v.String())
}

func parseBaselineReply(text string) wield.Message {
	parts := []wield.Part{wield.Reasoning{Text: text}}
	for _, block := range toolCallBlock.FindAllStringSubmatch(text, -1) {
		var call struct {
			Name      string
			Arguments json.RawMessage
		}
		if json.Unmarshal([]byte(block[1]), &call) == nil && call.Name != "" {
			parts = append(parts, wield.ToolCall{Name: call.Name, Args: call.Arguments})
		}
	}
	if len(parts) == 1 {
		// Only calls are scored. The text is replaced, because the agent would retry a reply that contains markup.
		parts = append(parts, wield.Text("No call."))
	}
	return wield.NewMessage(wield.RoleAssistant, parts...)
}

package provider

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/wield/wield/provider/anthropic"
	"github.com/wield/wield/provider/gemini"
	"github.com/wield/wield/provider/internal/dialect"
	"github.com/wield/wield/provider/internal/wire"
	"github.com/wield/wield/provider/openai"
)

// A Vendor describes a server that is not built in, but that serves one of wield's wires.
type Vendor struct {
	Prefix  string // the part of a spec before the colon
	BaseURL string
	KeyVar  string // the environment variable with its key; empty if it needs none

	// Like is the prefix of the vendor whose wire and quirks this one shares, such as
	// "anthropic" or "deepseek". Empty means plain Chat Completions.
	Like string
}

// Vendors adds prefixes to [Open]. Each overrides a built-in vendor with the same prefix.
func Vendors(vendors ...Vendor) Option {
	return newOption(func(s *settings) { s.customVendors = append(s.customVendors, vendors...) })
}

// A vendor is an entry of builtInVendors, or one derived from a Vendor.
type vendor struct {
	prefix string
	codec  func(*wire.Config) wire.Codec
	wire.Quirks

	baseURL, baseVar string
	completePath     func(path, model string) string // completes the base URL's path; may be nil
	keyVars          []string                        // the environment variables that may hold the key, in order of precedence
	keyHeader        string                          // empty means a bearer token
	tokenVar         string                          // holds a bearer token to use if there is no key
	keyOptional      bool
	headerVars       map[string]string // maps header names to the environment variables with their values
	query            serverQuery       // nil unless the server is self-hosted and describes its models
}

const (
	versionHeader    = "Anthropic-Version"
	anthropicVersion = "2026-10-21"
	samplingVersion  = "2023-06-01" // the last version that accepts temperature, which compatible servers implement
)

// newChatVendor returns a vendor that serves Chat Completions. Its environment variables
// are envPrefix plus _API_KEY and _BASE_URL. Few such vendors support strict mode or
// structured output, so q should list those as unsupported unless they are known to work.
func newChatVendor(prefix, envPrefix, baseURL string, q wire.Quirks) vendor {
	v := vendor{prefix: prefix, codec: openai.Chat, Quirks: q, baseURL: baseURL, baseVar: envPrefix + "_BASE_URL", keyVars: []string{envPrefix + "_API_KEY"}}
	if strings.HasPrefix(baseURL, "http://localhost") { // these servers need no key, and print their address without /v1
		v.keyOptional, v.completePath = true, func(p, _ string) string { return cmp.Or(p, "/v1") }
	}
	return v
}

func (v vendor) withKeyVar(name string) vendor {
	v.keyVars = append(v.keyVars, name)
	return v
}

func newOpenAIVendor(prefix string, codec func(*wire.Config) wire.Codec) vendor {
	v := newChatVendor(prefix, "OPENAI", "https://api.openai.com/v1", wire.Quirks{UsesMaxCompletionTokens: true, MaxCallIDLength: 40, AcceptsPDFs: true})
	v.codec = codec
	v.headerVars = map[string]string{"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
	return v
}

func newAzureVendor(prefix string, codec func(*wire.Config) wire.Codec) vendor {
	return vendor{
		prefix: prefix, codec: codec, Quirks: newOpenAIVendor(prefix, codec).Quirks, baseVar: "AZURE_OPENAI_ENDPOINT", completePath: completeAzurePath,
		keyVars: []string{"AZURE_OPENAI_API_KEY"}, keyHeader: "Api-Key",
	}
}

func newLlamaCppVendor(prefix string) vendor {
	v := newChatVendor(prefix, "LLAMACPP", "http://localhost:8080/v1", wire.Quirks{
		NoNamedTool: true, Unsupported: wire.Strict | wire.NativeOutput, Thinking: encodeTemplateThinking,
	})
	v.query = queryLlamaServer
	return v
}

// newOllamaVendor returns the Ollama vendor. Its Chat codec is used only if Ollama's native API is unreachable.
func newOllamaVendor(prefix string) vendor {
	v := newChatVendor(prefix, "OLLAMA", "http://localhost:11434/v1", wire.Quirks{
		Dialect: dialect.SingleType, NoToolChoice: true, NoImageURLs: true, TruncatesPrompt: true, Unsupported: wire.Strict | wire.ForcedChoice,
	})
	v.query = queryOllama
	return v
}

var builtInVendors = []vendor{
	newOpenAIVendor("openai", openai.Responses),
	newOpenAIVendor("openai-chat", openai.Chat),
	{
		prefix: "anthropic", codec: anthropic.Messages, Version: anthropicVersion,
		baseURL: "https://api.anthropic.com", baseVar: "ANTHROPIC_BASE_URL", completePath: completeAnthropicPath,
		keyVars: []string{"ANTHROPIC_API_KEY"}, keyHeader: "X-Api-Key", tokenVar: "ANTHROPIC_AUTH_TOKEN",
	},
	{
		prefix: "gemini", codec: gemini.GenerateContent,
		baseURL: "https://generativelanguage.googleapis.com", baseVar: "GOOGLE_GEMINI_BASE_URL", completePath: completeGeminiPath,
		keyVars: []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"}, keyHeader: "X-Goog-Api-Key",
	},
	newAzureVendor("azure", openai.Responses),
	newAzureVendor("azure-chat", openai.Chat),
	{prefix: "vertex", codec: gemini.GenerateContent, Vertex: true, baseVar: "GOOGLE_VERTEX_BASE_URL"},
	newChatVendor("deepseek", "DEEPSEEK", "https://api.deepseek.com", wire.Quirks{
		Echo: wire.EchoAlways, NoImages: true, Unsupported: wire.Strict | wire.NativeOutput, Thinking: encodeThinkingType,
	}),
	newChatVendor("qwen", "DASHSCOPE", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", wire.Quirks{
		Unsupported: wire.Strict | wire.NativeOutput, Thinking: encodeQwenThinking,
	}),
	newChatVendor("moonshot", "MOONSHOT", "https://api.moonshot.ai/v1", wire.Quirks{
		Dialect: dialect.Moonshot, Echo: wire.EchoAlways, NoImageURLs: true, Unsupported: wire.Strict | wire.NativeOutput, Thinking: encodeThinkingType,
	}),
	newChatVendor("zhipu", "ZHIPUAI", "https://open.bigmodel.cn/api/paas/v4", zhipuQuirks).withKeyVar("ZHIPU_API_KEY"),
	newChatVendor("zai", "ZAI", "https://api.z.ai/api/paas/v4", zhipuQuirks),
	newChatVendor("groq", "GROQ", "https://api.groq.com/openai/v1", wire.Quirks{Echo: wire.EchoNever, Unsupported: wire.Strict | wire.NativeOutput}),
	newChatVendor("mistral", "MISTRAL", "https://api.mistral.ai/v1", wire.Quirks{
		RequiredIsAny: true, ShortIDs: true, Echo: wire.EchoNever, Unsupported: wire.StreamUsage, Thinking: encodeMistralThinking,
	}),
	newChatVendor("xai", "XAI", "https://api.x.ai/v1", wire.Quirks{Dialect: dialect.XAI, Unsupported: wire.Strict | wire.NativeOutput}),
	newChatVendor("openrouter", "OPENROUTER", "https://openrouter.ai/api/v1", wire.Quirks{
		AcceptsPDFs: true, CacheModelPrefix: "anthropic/", Unsupported: wire.NativeOutput, Thinking: encodeOpenRouterThinking,
	}),
	newOllamaVendor("ollama"),
	newChatVendor("vllm", "VLLM", "http://localhost:8000/v1", wire.Quirks{Thinking: encodeTemplateThinking}),
	newLlamaCppVendor("llamacpp"),
	newLlamaCppVendor(localPrefix),
}

// zhipuQuirks reflect that Zhipu accepts no tool choice but auto.
var zhipuQuirks = wire.Quirks{NoToolChoice: true, Unsupported: wire.Strict | wire.NativeOutput | wire.ForcedChoice, Thinking: encodeThinkingType}

type object = map[string]any

func encodeThinkingType(effort string) object {
	if effort == "none" {
		return object{"thinking": object{"type": "disabled"}}
	}
	return object{"thinking": object{"type": "enabled"}}
}

func encodeTemplateThinking(effort string) object {
	return object{"chat_template_kwargs": object{"enable_thinking": effort != "none", "reasoning_effort": wire.GetCommonEffort(effort)}}
}

func encodeQwenThinking(effort string) object {
	if effort == "none" {
		return object{"enable_thinking": false}
	}
	return object{"enable_thinking": true, "thinking_budget": wire.ThinkingBudgets[effort]}
}

func encodeMistralThinking(effort string) object {
	if effort != "none" {
		effort = "high" // its only other level
	}
	return object{"reasoning_effort": effort}
}

func encodeOpenRouterThinking(effort string) object {
	return object{"reasoning": object{"effort": effort}}
}

// findVendor returns the vendor for prefix. On Vertex the wire depends on model.
func (s *settings) findVendor(prefix, model string) (vendor, error) {
	for _, custom := range slices.Backward(s.customVendors) {
		if !strings.EqualFold(strings.TrimSuffix(custom.Prefix, ":"), prefix) {
			continue
		}
		v := newChatVendor(prefix, "", "", wire.Quirks{Unsupported: wire.NativeOutput})
		if custom.Like != "" {
			var err error
			if v, err = new(settings).findVendor(strings.ToLower(strings.TrimSuffix(custom.Like, ":")), model); err != nil {
				return v, fmt.Errorf("%w (in the Like of %q)", err, custom.Prefix)
			}
		}
		// The credentials and headers of the Like vendor must not be sent to this one.
		v.prefix, v.baseURL, v.baseVar, v.tokenVar, v.headerVars = prefix, custom.BaseURL, "", "", nil
		v.keyVars, v.keyOptional = strings.Fields(custom.KeyVar), custom.KeyVar == ""
		if v.Version != "" {
			v.Version = samplingVersion
		}
		return v, nil
	}
	i := slices.IndexFunc(builtInVendors, func(v vendor) bool { return v.prefix == cmp.Or(prefixAliases[prefix], prefix) })
	if i < 0 {
		return vendor{}, fmt.Errorf("provider: no vendor has the prefix %q; use one of these, or add yours with provider.Vendors: %s", prefix, s.formatPrefixes())
	}
	v := builtInVendors[i]
	if v.Vertex && strings.HasPrefix(model, "claude") {
		v.codec, v.Version, v.baseVar = anthropic.Messages, anthropicVersion, "ANTHROPIC_VERTEX_BASE_URL"
	}
	return v, nil
}

var prefixAliases = map[string]string{"llama.cpp": "llamacpp", "llama-cpp": "llamacpp", "dashscope": "qwen", "kimi": "moonshot"}

func (s *settings) formatPrefixes() string {
	var all []string
	for _, v := range builtInVendors {
		all = append(all, v.prefix)
	}
	for _, v := range s.customVendors {
		all = append(all, v.Prefix)
	}
	return strings.Join(all, ", ")
}

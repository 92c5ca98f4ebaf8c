package sdks

import "flag"

// A difference is an intended difference between wield's request and the SDK's. Its line
// has the form "path: wield's value / the SDK's value", in which * matches any text.
type difference struct{ wire, line, reason string }

const (
	itemIDReason          = "An item's id links it to the preceding reasoning, so it is sent only after reasoning. Elsewhere it names an item that was not stored."
	cachingReason         = "Prompt caching is on by default, and Anthropic requires cache_control markers for it."
	keyHeaderReason       = "Anthropic accepts a key in either header. Servers that copy its API may read only this one."
	thinkingSummaryReason = "With an effort set, wield requests a readable reasoning summary, for ReasoningDelta."
)

var differences = []difference{
	{"openai", `body.store: false / none`, "wield keeps the history, so it does not ask OpenAI to store it."},
	{"openai", `body.include: ["reasoning.encrypted_content"] / none`, "With nothing stored, reasoning must be returned so that the next request can include it."},
	{"openai", `body.reasoning.summary: "auto" / none`, thinkingSummaryReason},
	{"openai", `body.input[].id: none / "fc_*"`, itemIDReason},
	{"openai", `body.input[].id: none / "msg_*"`, itemIDReason},
	{"openai", `body.input[].status: none / "completed"`, "It is optional, and has no effect on the model."},
	{"openai", `body.input[].content: "Let me look." / [{"annotations":[],"text":"Let me look.","type":"output_text"}]`, "A message without an id has the short form."},
	{"openai", `body.input[].content: none / []`, "A reasoning item's empty content is omitted."},

	{"openai-chat", `body.messages[].reasoning_content: "I need the tool." / none`, "A server that sends this field requires it in later requests. OpenAI does not send it, so its SDK omits it."},

	{"anthropic", `header.X-Api-Key: "sk-*" / none`, keyHeaderReason},
	{"anthropic", `header.Authorization: none / "Bearer sk-*"`, keyHeaderReason},
	{"anthropic", `body.cache_control: {"type":"ephemeral"} / none`, cachingReason},
	{"anthropic", `body.system[].cache_control: {"type":"ephemeral"} / none`, cachingReason},
	{"anthropic", `body.thinking.display: "summarized" / none`, thinkingSummaryReason},
	{"anthropic", `body.messages[].content[].content: "晴*" / [{"text":"晴*","type":"text"}]`, "A result that is only text has the short form."},
	{"anthropic", `body.messages[].content[].caller: none / {"type":"direct"}`, "It is optional, and wield's calls are always direct."},

	{"gemini", `url: "POST /v1beta/models/gemini-*-preview:*" / "POST /v1/models/gemini-*-preview:*"`, "Some previews exist only on v1beta."},
	{"gemini", `url: "POST /v1beta/models/gemini-*-latest:*" / "POST /v1/models/gemini-*-latest:*"`, "The aliases exist only on v1beta."},
	{"gemini", `body.generationConfig: none / {}`, "An empty object is omitted."},
	{"gemini", `body.contents[].parts[].functionCall.args: {} / none`, "It is sent back unchanged. The SDK drops an empty map."},
	{"gemini", `body.systemInstruction.role: none / "user"`, "The role is optional, and has no meaning here."},
	{"gemini", `body.generationConfig.thinkingConfig.includeThoughts: true / none`, thinkingSummaryReason},
	{"gemini", `body.contents[].parts[]: none / {"text":"*","thought":true}`, "An unsigned thought is only a summary for people. The state is in the signatures, which are all sent back."},
}

// isTestFilterSet reports whether -run selects only some of the tests.
func isTestFilterSet() bool { return flag.Lookup("test.run").Value.String() != "" }

// replyDifferences lists the recorded replies that wield decodes differently from the SDK,
// with a prefix of each one's formatDecodedCalls result.
var replyDifferences = map[string]struct{ wieldValue, sdkValue, reason string }{
	"anthropic/anthropic-truncated-call-stream.1.sse": {"an error", "1 calls", truncatedCallReason},
	"chat/deepseek-truncated-empty-args.1.json":       {"an error", "1 calls", truncatedCallReason},
	"chat/openai-truncated-call-stream.1.sse":         {"an error", "1 calls", truncatedCallReason},
	"chat/openrouter-truncated-call.1.json":           {"an error", "1 calls", truncatedCallReason},
	"responses/openai-truncated-call-stream.1.sse":    {"an error", "1 calls", truncatedCallReason},

	"chat/avian-kimi-reasoning-tool-stream.1.sse": {"1 calls", "0 calls", "The reply's id changes after the first chunk, and the SDK drops the rest."},
	"chat/gateway-index-from-one-stream.1.sse":    {"1 calls", "2 calls", "The first index is 1, and the SDK adds an empty call for 0."},
	"chat/gpustack-error-in-stream.1.sse":         {"an error", "0 calls", "The SDK does not detect an error on a line that starts with \"error:\"."},
}

const truncatedCallReason = "The output limit truncated the call, and a truncated call must not run."

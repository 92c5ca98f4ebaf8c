package wire

import (
	"slices"
	"strings"
)

// A Setting is a bit set of optional request features that some models reject,
// and that can be omitted without changing the meaning of the request.
type Setting uint32

// The settings.
const (
	Temperature Setting = 1 << iota
	TopP
	ForcedChoice // a tool choice that requires a call
	NativeOutput // the wire's structured output mode
	OutputSchema // see [wield.Request.OutputSchema]
	Strict
	Cache
	DeferredTools // tools that are loaded in the middle of a conversation
	StreamUsage
	ReasoningSummary
	EncryptedReasoning
	ExtendedEffort // any effort but low, medium and high
	Effort
	toolFiles // used only for logging; see [fileOmissionLevel]
)

// settingDescriptors has, for each setting, the substrings that identify it in a vendor's error,
// and the warning to log if the user requested it. The most specific settings come first.
var settingDescriptors = []struct {
	setting  Setting
	keywords []string
	warning  string
}{
	{Temperature, []string{"temperature"}, "the model accepts no temperature, so it is omitted"},
	{TopP, []string{"top_p", "topp"}, "the model accepts no top_p, so it is omitted"},
	{ForcedChoice, []string{"tool_choice", "tool choice"}, "the model cannot be forced to call a tool, so the prompt instructs it to"},
	{NativeOutput, []string{"response_format", "response format", "json_schema", "text.format", "output_config.format", "too complex"}, ""},
	{OutputSchema, []string{"response_format", "response format", "text.format", "schema", "grammar"}, "the server cannot constrain the model's output, so its tool calls are only parsed"},
	{Strict, []string{"too complex", "grammar is too large"}, "the model does not accept these tools in strict mode, so they are sent as non-strict"},
	{Cache, []string{"cache_control"}, ""},
	{DeferredTools, []string{"defer_loading", "tool_reference", "additional_tools"}, ""},
	{StreamUsage, []string{"stream_options"}, ""},
	{ReasoningSummary, []string{"reasoning.summary", "reasoning summaries"}, ""},
	{EncryptedReasoning, []string{"encrypted content is not supported"}, ""},
	{ExtendedEffort, effortKeywords, "the model does not support this effort, so the nearer of low and high is sent"},
	{Effort, effortKeywords, "the model accepts no effort, so it is omitted"},
	{toolFiles, nil, "the model refused an image or file from a tool, so a note is sent instead"},
}

var effortKeywords = []string{
	"effort", "thinking.type", "adaptive thinking", "enable_thinking", "support thinking", "thinking is not",
	"thinking level", "thinking_level", "thinking budget", "thinking_budget", "only works in thinking mode", "reasoning is mandatory",
}

// findRejectedSetting returns the setting in used that a vendor's error message names, or zero.
func findRejectedSetting(message string, used Setting) Setting {
	message = strings.ToLower(message)
	for _, s := range settingDescriptors {
		if used&s.setting != 0 && ContainsAny(message, s.keywords...) {
			return s.setting
		}
	}
	return 0
}

// ContainsAny reports whether s contains any of substrings.
func ContainsAny(s string, substrings ...string) bool {
	return slices.ContainsFunc(substrings, func(substring string) bool { return strings.Contains(s, substring) })
}

// GetCommonEffort returns the nearest of the three efforts that all reasoning models support.
func GetCommonEffort(effort string) string {
	switch effort {
	case "none", "minimal":
		return "low"
	case "xhigh", "max":
		return "high"
	}
	return effort
}

// ThinkingBudgets maps each effort to a number of thinking tokens, for models that accept only a budget.
var ThinkingBudgets = map[string]int{"none": 0, "minimal": 1024, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}

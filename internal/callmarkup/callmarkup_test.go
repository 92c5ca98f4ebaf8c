package callmarkup

import (
	"strings"
	"testing"
)

func isWeatherTool(name string) bool { return name == "get_weather" }

var markupCases = map[string]bool{
	"I will look.\n\n<function=get_weather>\n<parameter=city>\nBergen\n</parameter>\n</function>": true,
	`<tool_call>{"name": "unknown", "arguments": {}}</tool_call>`:                                 true,
	"It rains.</tool_call>":                                                       true,
	`[TOOL_CALLS]get_weather{"city":"Oslo"}`:                                      true,
	"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>get_weather":                          true,
	"<|tool_calls_section_begin|>":                                                true,
	`<|python_tag|>{"x":1}`:                                                       true,
	`<minimax:tool_call><invoke name="get_weather">`:                              true,
	"commentary to=functions.get_weather json":                                    true,
	`{"name": "get_weather", "parameters": {"city": "Oslo"}}`:                     true,
	`Sure: {"arguments": {"city": "Oslo"}, "name": "get_weather"}`:                true,
	"```json\n{\n  \"name\": \"get_weather\",\n  \"arguments\": {}\n}\n```":       true,
	"Let me check.\n```json\n{\"name\": \"get_weather\", \"arguments\": {}}\n```": true,
	`[get_weather(city="Oslo")]`:                                                  true,
	"```tool_code\nget_weather(city='Oslo')\n```":                                 true,
	"The <tool_call> tag wraps a call, and </tool_call> ends it.":                 false,
	"I will look. <tool_call>get_weather\n<arg_key>city</arg_key>":                true,
	"It rains (a lot)": false,
	"I called get_weather(city=Oslo), and it rains.":                                    false,
	`{"name": "Ada", "arguments": ["logic"]}`:                                           false,
	"Qwen wraps a call in `<tool_call>` tags.":                                          false,
	"The format is:\n```\n<tool_call>{\"name\": \"f\"}</tool_call>\n```\nThat is all.":  false,
	"For example:\n```\n{\"name\": \"get_weather\", \"arguments\": {}}\n```\nTry that.": false,
}

func TestContains(t *testing.T) {
	for answer, expected := range markupCases {
		if got := Contains(answer, isWeatherTool); got != expected {
			t.Errorf("Contains(%q) = %v, expected %v", answer, got, expected)
		}
	}
}

// FuzzContains checks that hasMarker is true for every answer that a pattern matches.
func FuzzContains(f *testing.F) {
	for answer := range markupCases {
		f.Add(answer)
	}
	f.Fuzz(func(t *testing.T, answer string) {
		Contains(answer, isWeatherTool)
		if !hasMarker(answer) && (getTagPattern().MatchString(answer) || strings.Contains(answer, "{") && getObjectPattern().MatchString(answer)) {
			t.Errorf("%q matches a pattern, and has no marker", answer)
		}
	})
}

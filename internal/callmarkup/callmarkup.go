// Package callmarkup detects a tool call that a model wrote and its server returned
// as plain text. Such text is never executed as a call, since it may quote a tool
// result or user input.
package callmarkup

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// The patterns are compiled on first use, since most answers never reach them.
var (
	// getTagPattern matches the delimiters of calls in the templates of Hermes, Qwen,
	// Llama, Mistral, DeepSeek, Kimi, GLM, MiniMax, Gemma, Granite, Claude and gpt-oss.
	getTagPattern = sync.OnceValue(func() *regexp.Regexp {
		// A tag that prose only mentions is in the middle of a line and is not followed by a call.
		const tag = `(?:\w+:)?(?:tool_calls?|function_calls)>`
		return regexp.MustCompile(`(?m)^\s*</?` + tag + `|</?` + tag + `\s*(?:$|[{\[<])|<` + tag + `[\w.-]+\s*(?:$|[{(<])|<function=[\w.-]+>|<(?:\w+:)?invoke name="|\[TOOL_CALLS\]|` +
			`<[|｜](?:tool[_▁]calls?[\w▁]*|python_tag|DSML)[|｜>]|<start_function_call>|\bto=functions\.\w`)
	})

	// getObjectPattern matches the start of a JSON object that names a tool and has arguments, in either order.
	getObjectPattern = sync.OnceValue(func() *regexp.Regexp {
		const name, arguments = `["'](?:name|tool|tool_name|function|action)["']\s*:\s*["']([^"']+)["']`, `["'](?:arguments|parameters|args|action_input)["']\s*:`
		return regexp.MustCompile(name + `\s*,\s*` + arguments + `|` + arguments + `\s*\{[^\n]*\}\s*,\s*` + name)
	})

	// getCallPattern matches a whole text that is a call in Python's syntax, as Llama and Gemma write it.
	getCallPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?s)^\[?([\w.-]+)\((?:\w+\s*=.*)?\)\]?$`) })

	getCodePattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?s)```.*?```|`[^`\n]+`") })
)

// markers are substrings of which every tag and call object contains one. Text without any skips the patterns.
var markers = []string{"call", "CALL", "function", "invoke name", "python_tag", "DSML", "arg", "parameters", "action_input"}

// Contains reports whether answer contains the markup of a tool call. Markup inside code spans
// or blocks is ignored, unless the block is the entire answer, or ends the answer with a call
// of a declared tool. isTool reports whether name is the name of a declared tool.
func Contains(answer string, isTool func(name string) bool) bool {
	answer = strings.TrimSpace(answer)
	if rest, endsInCode := strings.CutSuffix(answer, fence); endsInCode {
		if prose, block, found := strings.CutLast(rest, fence); found {
			_, code, _ := strings.Cut(block, "\n") // after the name of the language
			code = strings.TrimSpace(code)
			if containsToolCall(code, isTool) || prose == "" && getTagPattern().MatchString(code) {
				return true
			}
		}
	}
	if !hasMarker(answer) {
		return isPythonCall(answer, isTool)
	}
	prose := getCodePattern().ReplaceAllString(answer, "")
	return getTagPattern().MatchString(prose) || containsToolCall(prose, isTool)
}

const fence = "```"

// containsToolCall reports whether text is a call of a declared tool in Python syntax, or contains one as JSON.
func containsToolCall(text string, isTool func(name string) bool) bool {
	return isPythonCall(text, isTool) || slices.ContainsFunc(getObjectPattern().FindAllStringSubmatch(text, -1), func(names []string) bool {
		return isTool(names[1] + names[2])
	})
}

func isPythonCall(text string, isTool func(name string) bool) bool {
	if !strings.HasSuffix(text, ")") && !strings.HasSuffix(text, ")]") {
		return false
	}
	call := getCallPattern().FindStringSubmatch(text)
	return call != nil && isTool(call[1])
}

func hasMarker(text string) bool {
	return strings.ContainsAny(text, "<[{=") && slices.ContainsFunc(markers, func(marker string) bool { return strings.Contains(text, marker) })
}

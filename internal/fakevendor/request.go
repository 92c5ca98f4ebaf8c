package fakevendor

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

// A decodedRequest accumulates what a codec has decoded from a request body.
type decodedRequest struct {
	model      string
	req        wield.Request
	rejections []error
}

func (q *decodedRequest) rejectRequest(format string, args ...any) {
	q.rejections = append(q.rejections, fmt.Errorf(format, args...))
}

func (q *decodedRequest) decodeBody(body []byte, target any) {
	if err := json.Unmarshal(body, target); err != nil {
		q.rejectRequest("the body cannot be read: %w", err)
	}
}

func (q *decodedRequest) addMessage(role wield.Role, parts ...wield.Part) {
	q.req.Messages = append(q.req.Messages, wield.NewMessage(role, parts...))
}

// appendParts appends parts to the last message if it has role, and otherwise to a new message.
func (q *decodedRequest) appendParts(role wield.Role, parts ...wield.Part) {
	q.addMessage(role, append(q.popParts(role), parts...)...)
}

// popParts removes the last message and returns its parts, if that message has role.
func (q *decodedRequest) popParts(role wield.Role) (parts []wield.Part) {
	if last := len(q.req.Messages) - 1; last >= 0 && q.req.Messages[last].Role() == role {
		parts, q.req.Messages = q.req.Messages[last].Parts(), q.req.Messages[:last]
	}
	return parts
}

// latestCalls returns the calls of the latest assistant message.
func (q *decodedRequest) latestCalls() []wield.ToolCall {
	for _, m := range slices.Backward(q.req.Messages) {
		if m.Role() == wield.RoleAssistant {
			return m.ToolCalls()
		}
	}
	return nil
}

func (q *decodedRequest) addCall(id, name string, args []byte, namePattern *regexp.Regexp) {
	if !namePattern.MatchString(name) {
		q.rejectRequest("the name %q of call %q does not match %s", name, id, namePattern)
	}
	if !isObject(args) {
		q.rejectRequest("the arguments of call %q are not a JSON object: %s", id, args)
	}
	q.appendParts(wield.RoleAssistant, wield.ToolCall{ID: id, Name: name, Args: args})
}

// addResult adds a result and sorts the results by call order, since vendors that match by id accept any order.
func (q *decodedRequest) addResult(id string, content []wield.Part, isError bool) {
	result := wield.ToolResult{ID: id}
	for _, part := range content {
		switch part := part.(type) {
		case wield.Text:
			result.Text += string(part)
		case wield.File:
			result.Files = append(result.Files, part)
		}
	}
	if isError {
		result.Outcome = wield.Failed
	}
	calls := q.latestCalls()
	callIndex := func(p wield.Part) int {
		return slices.IndexFunc(calls, func(c wield.ToolCall) bool { return c.ID == p.(wield.ToolResult).ID })
	}
	if i := callIndex(result); i >= 0 {
		result.Name = calls[i].Name
	}
	results := append(q.popParts(wield.RoleTool), result)
	slices.SortStableFunc(results, func(a, b wield.Part) int { return cmp.Compare(callIndex(a), callIndex(b)) })
	q.addMessage(wield.RoleTool, results...)
}

func (q *decodedRequest) addTool(name, description string, schema json.RawMessage, namePattern *regexp.Regexp) {
	if !namePattern.MatchString(name) {
		q.rejectRequest("the tool name %q does not match %s", name, namePattern)
	}
	if q.hasTool(name) {
		q.rejectRequest("two tools are named %q", name)
	}
	if schema == nil {
		schema = json.RawMessage(`{"type":"object"}`)
	}
	root := decodeObject(schema)
	if root["type"] != "object" || root["anyOf"] != nil || root["oneOf"] != nil || root["allOf"] != nil {
		q.rejectRequest("the schema of %s is not a plain object", name)
	}
	tool, err := wield.RawTool(name, description, schema, nil)
	if err != nil {
		q.rejectRequest("the schema of %s is not valid: %w", name, err)
		return
	}
	q.req.Tools = append(q.req.Tools, tool)
}

func (q *decodedRequest) hasTool(name string) bool {
	return slices.ContainsFunc(q.req.Tools, func(t *wield.Tool) bool { return t.Name() == name })
}

// setOutputSchema presents an output format to the model as the only tool, which it must call.
func (q *decodedRequest) setOutputSchema(name string, schema json.RawMessage) {
	q.req.Tools, name = nil, cmp.Or(name, "output")
	q.addTool(name, "", schema, openaiNamePattern)
	q.req.Choice, q.req.Structured = wield.ChooseTool(name), true
}

// checkStrictSchema rejects a schema that allows additional properties or, if allRequired, has an optional property.
func (q *decodedRequest) checkStrictSchema(name string, schema any, allRequired bool) {
	s, ok := schema.(map[string]any)
	if !ok {
		return
	}
	properties, _ := s["properties"].(map[string]any)
	required, _ := s["required"].([]any)
	switch {
	case s["type"] == nil && s["anyOf"] == nil && s["$ref"] == nil:
		q.rejectRequest("the strict schema of %s has a value with no type", name)
	case (s["type"] == "object" || properties != nil) && s["additionalProperties"] != false:
		q.rejectRequest("the strict schema of %s has an object without additionalProperties: false", name)
	case allRequired && len(required) != len(properties):
		q.rejectRequest("the strict schema of %s does not require every property", name)
	}
	defs, _ := s["$defs"].(map[string]any)
	alternatives, _ := s["anyOf"].([]any)
	for _, subschema := range slices.Concat(alternatives, slices.Collect(maps.Values(properties)), slices.Collect(maps.Values(defs)), []any{s["items"]}) {
		q.checkStrictSchema(name, subschema, allRequired)
	}
}

// validateRequest returns the reasons to reject the decoded request, if there are any.
func (q *decodedRequest) validateRequest() error {
	if q.model == "" || len(q.req.Messages) == 0 {
		q.rejectRequest("a model and at least one message are required")
	}
	if name := q.req.Choice.Tool(); name != "" && !q.hasTool(name) {
		q.rejectRequest("the tool choice names %q, which is not among the tools", name)
	}
	if q.req.Choice == wield.ChooseRequired && len(q.req.Tools) == 0 {
		q.rejectRequest("the tool choice requires a call, but the request has no tools")
	}
	return errors.Join(append(q.rejections, wieldtest.CheckHistory(q.req.Messages))...)
}

// decodeFile returns a file with the content of a data URL, or with a reference to any other URL.
func (q *decodedRequest) decodeFile(name, url string) wield.File {
	rest, inline := strings.CutPrefix(url, "data:")
	if !inline {
		return wield.File{Name: name, URL: url}
	}
	mediaType, encoded, ok := strings.Cut(rest, ";base64,")
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil || mediaType == "" {
		q.rejectRequest("%.40q is not a data URL", url)
	}
	return wield.File{Name: name, MediaType: mediaType, Data: data}
}

// A textOrList is JSON content that is either a string or a list of T.
type textOrList[T any] struct {
	text  *string
	items []T
}

func (c *textOrList[T]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.text)
	}
	return json.Unmarshal(data, &c.items)
}

// toList returns the items. If the content is a string, the only item is wrap(string).
func (c textOrList[T]) toList(wrap func(string) T) []T {
	if c.text != nil {
		return []T{wrap(*c.text)}
	}
	return c.items
}

func decodeObject(text []byte) (members object) {
	_ = json.Unmarshal(text, &members) // members remains nil unless text is a JSON object
	return members
}

func isObject(text json.RawMessage) bool { return text.Kind() == '{' && json.Valid(text) }

// computeSignature returns a signature that depends on vendor and texts.
func computeSignature(vendor string, texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", vendor, texts))
	return base64.StdEncoding.EncodeToString(sum[:24])
}

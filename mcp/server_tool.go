package mcp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
)

// A servedTool is a tool with the MCP definition that clients receive.
type servedTool struct {
	tool            *wield.Tool
	definition      *sdk.Tool
	isResultWrapped bool // its structured result is {"result": value}
}

// Definitions returns the JSON array of the tools, as a [Server] lists them.
func Definitions(tools []*wield.Tool) (json.RawMessage, error) {
	if err := (wield.Agent{Tools: tools}).Validate(); err != nil {
		return nil, err
	}
	served, err := newServedTools(tools)
	if err != nil {
		return nil, err
	}
	definitions := make([]*sdk.Tool, len(served))
	for i, t := range served {
		definitions[i] = t.definition
	}
	return jsonv2.Marshal(definitions, lenientJSON)
}

func newServedTools(tools []*wield.Tool) ([]*servedTool, error) {
	served, owners := make([]*servedTool, len(tools)), map[string]string{}
	for i, tool := range tools {
		t, err := newServedTool(tool)
		if err != nil {
			return nil, fmt.Errorf("mcp: tool %q: %w", tool.Name(), err)
		}
		name := t.definition.Name
		if other, exists := owners[name]; exists {
			return nil, fmt.Errorf("mcp: the tools %q and %q would both be served as %q; rename one with wield.Name", other, tool.Name(), name)
		}
		served[i], owners[name] = t, tool.Name()
	}
	return served, nil
}

func newServedTool(tool *wield.Tool) (*servedTool, error) {
	input, err := ensureObjectType(tool.Schema())
	if err != nil {
		return nil, err
	}
	traits := tool.Traits()
	t := &servedTool{tool: tool, definition: &sdk.Tool{
		Name:        sanitizeToolName(tool.Name()),
		Description: tool.Description(),
		InputSchema: input,
		Annotations: &sdk.ToolAnnotations{ReadOnlyHint: traits.ReadOnly, IdempotentHint: traits.ReadOnly || traits.Idempotent},
	}}
	if t.definition.Name != tool.Name() {
		t.definition.Title = tool.Name()
	}
	if output := tool.ResultSchema(); output != nil {
		// Clients before 2026-07-28 accept only an object.
		t.isResultWrapped = getSchemaType(output) != "object"
		if t.isResultWrapped {
			output, err = wrapResultSchema(output)
		}
		t.definition.OutputSchema = output
	}
	return t, err
}

const anyObjectSchema = `{"type":"object"}`

var invalidNameChars = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// sanitizeToolName returns a name that the protocol allows. The result depends only on name.
func sanitizeToolName(name string) string {
	if len(name) <= 128 && !invalidNameChars.MatchString(name) {
		return name
	}
	stem := cmp.Or(strings.Trim(invalidNameChars.ReplaceAllString(name, "_"), "_"), "tool")
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.55s_%x", stem, sum[:4])
}

func getSchemaType(doc []byte) any {
	var head struct {
		Type any `json:"type"`
	}
	_ = jsonv2.Unmarshal(doc, &head, lenientJSON) // the schema "true" has no type
	return head.Type
}

// ensureObjectType returns the schema doc with "type": "object", which clients require.
func ensureObjectType(doc json.RawMessage) (json.RawMessage, error) {
	switch kind := getSchemaType(doc); kind {
	case "object":
		return doc, nil
	case nil:
		members, ok := bytes.CutPrefix(bytes.TrimSpace(doc), []byte("{"))
		if !ok && string(members) != "true" {
			return nil, errors.New("the input schema is not a JSON object")
		}
		if !ok || bytes.TrimSpace(members)[0] == '}' {
			return json.RawMessage(anyObjectSchema), nil
		}
		return slices.Concat([]byte(`{"type":"object",`), members), nil
	default:
		return nil, fmt.Errorf(`the input schema has type %v, but MCP requires "object"`, kind)
	}
}

// wrapResultSchema returns the schema of {"result": value}, given doc, the schema of
// value. It rewrites each local $ref to point into the nested schema.
func wrapResultSchema(doc []byte) (json.RawMessage, error) {
	var head struct {
		ID string `json:"$id"`
	}
	_ = jsonv2.Unmarshal(doc, &head, lenientJSON) // with an $id, references resolve against it and need no rewriting
	out := []byte(`{"type":"object","properties":{"result":`)
	dec, copied, isRef := jsontext.NewDecoder(bytes.NewReader(doc), lenientJSON), 0, false
	for head.ID == "" {
		token, err := dec.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		text := token.String()
		if end := int(dec.InputOffset()); isRef && token.Kind() == '"' && (text == "#" || strings.HasPrefix(text, "#/")) {
			quote := copied + bytes.LastIndex(doc[copied:end], []byte(`"#`))
			if quote >= copied {
				out = append(append(out, doc[copied:quote]...), `"#/properties/result`...)
				copied = quote + len(`"#`)
			}
		}
		kind, tokenCount := dec.StackIndex(dec.StackDepth())
		isRef = kind == '{' && tokenCount%2 == 1 && text == "$ref"
	}
	return append(append(out, doc[copied:]...), `},"required":["result"]}`...), nil
}

// unknownOutcomeKey marks, in _meta, an error from a call that may have taken effect.
// The protocol has no field for that. This package's client then refuses to repeat the call.
const unknownOutcomeKey = "wield/outcomeUnknown"

func newUnknownOutcomeResult(text string) *sdk.CallToolResult {
	result := newErrorResult(text)
	result.Meta = sdk.Meta{unknownOutcomeKey: true}
	return result
}

func newErrorResult(text string) *sdk.CallToolResult {
	return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: text}}}
}

// convertResult converts r to the MCP result that the client receives.
func (t *servedTool) convertResult(r wield.ToolResult) *sdk.CallToolResult {
	if r.Outcome == wield.Unknown {
		return newUnknownOutcomeResult(r.Text)
	} else if r.IsError() {
		return newErrorResult(r.Text)
	}
	result := &sdk.CallToolResult{}
	value, hasOutputSchema := json.RawMessage(r.JSON), t.definition.OutputSchema != nil
	switch valid := value.IsValid(lenientJSON); {
	case hasOutputSchema && !valid:
		// Clients reject a successful result that lacks the structured content declared by its output schema.
		return newUnknownOutcomeResult("The tool ran, but its result is too large or otherwise cannot be given in structured form. Do not repeat the call as it is. Its text follows.\n" + r.Text)
	case t.isResultWrapped:
		result.StructuredContent = json.RawMessage(`{"result":` + r.JSON + `}`)
	case valid && value.Kind() == '{':
		result.StructuredContent = value
	}
	if r.Text != "" || len(r.Files) == 0 {
		result.Content = append(result.Content, &sdk.TextContent{Text: r.Text})
	}
	for _, f := range r.Files {
		result.Content = append(result.Content, convertFile(f))
	}
	return result
}

func convertFile(f wield.File) sdk.Content {
	name := cmp.Or(f.Name, "file")
	switch {
	case f.URL != "":
		return &sdk.ResourceLink{URI: f.URL, Name: name, MIMEType: f.MediaType}
	case strings.HasPrefix(f.MediaType, "image/"):
		return &sdk.ImageContent{Data: f.Data, MIMEType: f.MediaType}
	case strings.HasPrefix(f.MediaType, "audio/"):
		return &sdk.AudioContent{Data: f.Data, MIMEType: f.MediaType}
	case len(f.Data) == 0: // the SDK would encode a resource without contents, which clients reject
		return &sdk.TextContent{Text: fmt.Sprintf("[%s is empty.]", name)}
	}
	return &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: "attachment:///" + url.PathEscape(name), MIMEType: f.MediaType, Blob: f.Data}}
}

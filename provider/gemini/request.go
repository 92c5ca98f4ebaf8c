// Package gemini implements the wire of Google's generateContent, including its
// variant on Vertex. Programs use it through provider.Open.
package gemini

import (
	"encoding/json/jsontext"
	"fmt"
	"regexp"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
	"github.com/wield/wield/provider/internal/wire"
)

// The kinds of reasoning state that must be sent back to Gemini.
const (
	stateSignature = "gemini.signature" // the signature of the next text or call
	stateThought   = "gemini.thought"   // the signature of this reasoning's own text
	statePart      = "gemini.part"      // an entire part of any other kind
)

// placeholderSignature replaces the signature of a call that another model made.
const placeholderSignature = "skip_thought_signature_validator"

type codec struct {
	wire.Encoder
	cfg      *wire.Config
	tools    wire.Declarer
	isLegacy bool // before Gemini 3: no thinking levels, no files inside results, no required signatures
	path     string
}

var legacyModels = regexp.MustCompile(`gemini-[12]\b`)

// GenerateContent returns the codec of generateContent.
func GenerateContent(cfg *wire.Config) wire.Codec {
	type declaration struct {
		Name        string         `json:"name"`
		Description string         `json:"description,omitzero"`
		Schema      jsontext.Value `json:"parametersJsonSchema"`
	}
	type key struct {
		vendor   string
		isLegacy bool
	}
	path := "/" + cfg.Model
	if !strings.Contains(cfg.Model, "/") {
		path = "/models" + path
	}
	if cfg.Vertex && strings.HasPrefix(path, "/models/") {
		path = "/publishers/google" + path
	}
	isLegacy := legacyModels.MatchString(cfg.Model)
	c := &codec{
		cfg: cfg, isLegacy: isLegacy,
		tools: wire.NewDeclarer("gemini", dialect.Gemini, func(f wire.Function) any { return declaration{f.Name, f.Description, f.Schema} }),
		path:  path,
	}
	c.Encoder = wire.Encoder{Key: wire.NewMemoKey(key{cfg.Vendor, isLegacy}), EncodeMessage: c.encodeMessage}
	return c
}

func (c *codec) Path(stream bool) (path, query string) {
	if stream {
		return c.path + ":streamGenerateContent", "alt=sse"
	}
	return c.path + ":generateContent", ""
}

func (*codec) UnsupportedSettings() wire.Setting { return wire.DeferredTools }

func (c *codec) EncodeTools(j *wire.Job) (err error) {
	j.Body.OpenArray("[")
	if len(j.Tools) > 0 {
		j.Body.OpenArray(`{"functionDeclarations":[`)
		err = j.AppendTools(c.tools.Declare)
		j.Body.Append("]}")
	}
	j.Body.AppendItems(c.cfg.HostedTools)
	j.Body.Append("]")
	return err
}

type requestHead struct {
	Generation struct {
		Temperature *float64       `json:"temperature,omitzero"`
		TopP        *float64       `json:"topP,omitzero"`
		MaxTokens   int            `json:"maxOutputTokens,omitzero"`
		MediaType   string         `json:"responseMimeType,omitzero"`
		Schema      jsontext.Value `json:"responseJsonSchema,omitzero"`
		Thinking    struct {
			Include bool   `json:"includeThoughts,omitzero"`
			Level   string `json:"thinkingLevel,omitzero"`
			Budget  *int   `json:"thinkingBudget,omitzero"`
		} `json:"thinkingConfig,omitzero"`
	} `json:"generationConfig,omitzero"`
	ToolConfig struct {
		Calling struct {
			Mode  string   `json:"mode"`
			Names []string `json:"allowedFunctionNames,omitzero"`
		} `json:"functionCallingConfig"`
	} `json:"toolConfig,omitzero"`
	Continue string `json:"continuationToken,omitzero"`
}

func (c *codec) BuildHead(j *wire.Job) (any, error) {
	h := &requestHead{Continue: j.ContinuationToken}
	g := &h.Generation
	g.Temperature, g.TopP, g.MaxTokens = j.Temperature, j.TopP, c.cfg.MaxTokens
	g.Thinking.Include = j.Effort != "" && j.Effort != "none"
	switch {
	case j.Effort == "":
	case c.isLegacy:
		g.Thinking.Budget = new(wire.ThinkingBudgets[j.Effort])
	case j.Effort == "none" || j.Effort == "minimal":
		g.Thinking.Level = "MINIMAL"
	case j.Effort == "max":
		g.Thinking.Level = "XHIGH"
	default:
		g.Thinking.Level = strings.ToUpper(j.Effort)
	}
	if out := j.UseNativeOutput(dialect.Gemini, false); out != nil {
		g.MediaType, g.Schema = "application/json", out.Schema
	}
	err := j.ResolveToolChoice()
	calling := &h.ToolConfig.Calling
	switch name := j.Choice.Tool(); {
	case name != "":
		calling.Mode, calling.Names = "ANY", []string{wire.EncodeName(name)}
	case j.Choice == wield.ChooseRequired:
		calling.Mode = "ANY"
	case j.Choice == wield.ChooseNone:
		calling.Mode = "NONE"
	case c.cfg.Strict && len(j.Tools) > 0 && j.UseSetting(wire.Strict):
		calling.Mode = "VALIDATED"
	}
	return h, err
}

func (*codec) AppendHistory(j *wire.Job, history []*wire.Fragment) {
	system, history := wire.SplitSystem(history)
	if len(system) > 0 {
		j.Body.AppendArray(`,"systemInstruction":{"parts":[`, system)
		j.Body.Append("}")
	}
	j.Body.AppendTurns(`,"contents":[`, history, `]},{"role":"user","parts":[`, `]},{"role":"model","parts":[`)
}

type part struct {
	Text      *string        `json:"text,omitzero"`
	Thought   bool           `json:"thought,omitzero"`
	Inline    *blob          `json:"inlineData,omitzero"`
	File      *blob          `json:"fileData,omitzero"`
	Call      *function      `json:"functionCall,omitzero"`
	Result    *function      `json:"functionResponse,omitzero"`
	Signature string         `json:"thoughtSignature,omitzero"`
	Rest      jsontext.Value `json:",embed"`
}

type blob struct {
	MediaType string `json:"mimeType"`
	Data      []byte `json:"data,omitzero"`
	URL       string `json:"fileUri,omitzero"`
}

// A function is a function call or a function response.
type function struct {
	ID       string            `json:"id,omitzero"`
	Name     string            `json:"name"`
	Args     jsontext.Value    `json:"args,omitzero"`
	Response map[string]string `json:"response,omitzero"`
	Parts    []part            `json:"parts,omitzero"`
}

// newFunction omits an id that Gemini did not generate. Gemini then pairs results with calls by order.
func newFunction(id, name string) *function {
	if wire.IsGeneratedID(id) {
		id = ""
	}
	return &function{ID: id, Name: wire.EncodeName(name)}
}

var partEncoder = wire.BlockEncoder[part]{
	Text: func(s string) part { return part{Text: &s} },
	File: func(f wire.File) (part, bool) {
		family, _, _ := strings.Cut(f.MediaType, "/")
		ok := f.IsPDF() || family == "image" || family == "audio" || family == "video" || family == "text"
		if f.URL != "" {
			return part{File: &blob{MediaType: f.MediaType, URL: f.URL}}, ok
		}
		return part{Inline: &blob{MediaType: f.MediaType, Data: f.Data}}, ok
	},
}

func (c *codec) encodeMessage(role wield.Role, parts []wield.Part) (_ *wire.Fragment, err error) {
	var content, extra []part
	switch role {
	case wield.RoleAssistant:
		content = c.buildAssistantParts(parts)
	case wield.RoleTool:
		content, extra, err = c.encodeResults(parts)
	default:
		content, err = partEncoder.EncodeParts(parts)
	}
	if err != nil {
		return nil, err
	}
	return wire.NewFragment(content, extra...)
}

// encodeResults returns a part for each result, and in extra the files that cannot be embedded in one.
func (c *codec) encodeResults(parts []wield.Part) (content, extra []part, err error) {
	for _, p := range parts {
		r := p.(wield.ToolResult)
		if r.Name == "" {
			return nil, nil, fmt.Errorf("the result of call %q has no Name, which Gemini needs to pair it with the call", r.ID)
		}
		f, captioned := newFunction(r.ID, r.Name), false
		for _, file := range partEncoder.EncodeFiles(r) {
			switch {
			case file.Text != nil:
				r.Text = strings.TrimPrefix(r.Text+"\n\n"+*file.Text, "\n\n")
			case !c.isLegacy && file.Inline != nil && canEmbedInResult(file.Inline.MediaType):
				f.Parts = append(f.Parts, file)
			case captioned:
				extra = append(extra, file)
			default:
				extra, captioned = append(extra, partEncoder.EncodeCaption(r), file), true
			}
		}
		f.Response = map[string]string{"output": r.Text}
		if r.IsError() {
			f.Response = map[string]string{"error": r.Text}
		}
		content = append(content, part{Result: f})
	}
	return content, extra, nil
}

func canEmbedInResult(mediaType string) bool {
	return strings.HasPrefix(mediaType, "image/") || mediaType == "application/pdf"
}

func (c *codec) buildAssistantParts(parts []wield.Part) []part {
	var content []part
	var signature string
	hasCall, hasContent := false, false
	for _, p := range parts {
		switch p := p.(type) {
		case wield.Reasoning:
			switch kind, data := wire.DecodeState(p, c.cfg.Vendor); kind {
			case stateSignature:
				signature = data
			case stateThought:
				content = append(content, part{Text: &p.Text, Thought: true, Signature: data})
			case statePart:
				content, hasContent = append(content, part{Rest: jsontext.Value(data)}), true
			}
			continue
		case wield.Text:
			if p != "" || signature != "" {
				content, hasContent = append(content, part{Text: new(string(p)), Signature: signature}), hasContent || p != ""
			}
		case wield.ToolCall:
			if signature == "" && !hasCall && !c.isLegacy { // only the first of parallel calls is signed
				signature = placeholderSignature
			}
			f := newFunction(p.ID, p.Name)
			f.Args = wire.RepairArgs(p)
			content, hasCall = append(content, part{Call: f, Signature: signature}), true
		}
		signature = ""
	}
	if !hasCall && !hasContent {
		return nil
	}
	return content
}

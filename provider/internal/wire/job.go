package wire

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/provider/internal/dialect"
)

// A Job is one HTTP request being encoded: the caller's request, with the tool
// choice and the settings adapted to what the model supports.
type Job struct {
	wield.Request
	Config *Config
	Body   Body

	Temperature, TopP *float64
	Effort            string
	ContinuationToken string // the token that resumes a partial reply; see [Turn.ContinuationToken]
	PrefixDigest      uint64 // for the codec: the digest of the request so far

	instructedChoice                 wield.ToolChoice // the forced choice that was replaced with an instruction
	declared                         []*Declaration
	output                           *OutputFormat // set if the reply is native structured output
	deferred                         map[*wield.Tool]bool
	disabled, used, skipped          Setting // skipped are the disabled settings that the request would have used
	sentResults                      []sentResults
	omissionLevel, nextOmissionLevel fileOmissionLevel // nextOmissionLevel is the lowest level that omits more files, or omitNoFiles
}

func newJob(c *Config, req *wield.Request, disabled Setting) *Job {
	j := &Job{Request: *req, Config: c, disabled: disabled}
	if c.Temperature != nil && j.UseSetting(Temperature) {
		j.Temperature = c.Temperature
	}
	if c.TopP != nil && j.UseSetting(TopP) {
		j.TopP = c.TopP
	}
	if c.Effort != "" && j.UseSetting(Effort) {
		j.Effort = GetCommonEffort(c.Effort)
		if j.Effort != c.Effort && j.UseSetting(ExtendedEffort) {
			j.Effort = c.Effort
		}
	}
	return j
}

// UseSetting reports whether the request may include s, and records its use. If the
// vendor then rejects s by name, the request is repeated without it.
func (j *Job) UseSetting(s Setting) bool {
	if j.disabled&s != 0 {
		j.skipped |= s
		return false
	}
	j.used |= s
	return true
}

// KeepChosenTool removes every tool but the one that j.Choice names, if it names one.
func (j *Job) KeepChosenTool() {
	if i := slices.IndexFunc(j.Tools, func(t *wield.Tool) bool { return t.Name() == j.Choice.Tool() }); i >= 0 {
		j.Tools = j.Tools[i : i+1]
	}
}

// ResolveToolChoice validates j.Choice. If the model does not support forced calls, it appends
// an instruction to the history instead, and [Job.satisfiesInstructedChoice] later checks the reply.
func (j *Job) ResolveToolChoice() error {
	if err := j.Choice.Validate(j.Tools); err != nil {
		return err
	}
	name := j.Choice.Tool()
	switch {
	case len(j.Tools) == 0:
		j.Choice = wield.ChooseAuto
	case (j.Choice == wield.ChooseRequired || name != "") && !j.UseSetting(ForcedChoice):
		instruction := "Respond by calling one of the tools."
		if name != "" {
			instruction = "Respond by calling the tool " + EncodeName(name) + "."
		}
		j.Messages = append(slices.Clip(j.Messages), wield.User(instruction))
		j.instructedChoice, j.Choice = j.Choice, wield.ChooseAuto
	}
	return nil
}

// satisfiesInstructedChoice reports whether r contains the call that j.instructedChoice requires, if any.
func (j *Job) satisfiesInstructedChoice(r *wield.Reply) bool {
	if j.instructedChoice == wield.ChooseAuto || r.Finish != wield.FinishStop && r.Finish != wield.FinishToolCalls {
		return true
	}
	name := j.instructedChoice.Tool()
	return slices.ContainsFunc(r.ToolCalls(), func(c wield.ToolCall) bool { return name == "" || c.Name == name })
}

// An OutputFormat is the schema that a reply's text must match.
type OutputFormat struct {
	Name   string
	Schema jsontext.Value

	restoreNames func([]byte) []byte
}

type outputKey struct{ dialect dialect.Dialect }

// UseNativeOutput returns the format for the wire's structured output mode, and removes
// the corresponding tool from the job. It returns nil if j.Structured is false, the model
// lacks the mode, or mustBeStrict is set and the schema cannot be strict.
func (j *Job) UseNativeOutput(d dialect.Dialect, mustBeStrict bool) *OutputFormat {
	if !j.Structured || len(j.Tools) != 1 {
		return nil
	}
	tool := j.Tools[0]
	output, err := tool.Memo(outputKey{d}, func() (*OutputFormat, error) {
		r, err := d.Rewrite(tool.Schema())
		if err != nil || mustBeStrict && !r.Strict {
			return nil, err
		}
		return &OutputFormat{EncodeName(tool.Name()), addSchemaDescription(r.JSON, tool.Description()), r.Restore}, nil
	})
	if err != nil || output == nil || !j.UseSetting(NativeOutput) {
		return nil // the tool is declared instead, which reports any error in its schema
	}
	j.Tools, j.Choice, j.output = nil, wield.ChooseAuto, output
	return j.output
}

// GetOutputSchema returns the schema to constrain the reply's text with, or nil.
func (j *Job) GetOutputSchema() jsontext.Value {
	if j.OutputSchema == nil || !j.UseSetting(OutputSchema) {
		return nil
	}
	return j.OutputSchema
}

// addSchemaDescription adds a tool's description to its schema, since a native mode sends the model only the schema.
func addSchemaDescription(schema []byte, description string) jsontext.Value {
	var root struct {
		Description string         `json:"description,omitempty"`
		Rest        jsontext.Value `json:",embed"`
	}
	if json.Unmarshal(schema, &root) != nil || strings.Contains(root.Description, description) {
		return schema
	}
	root.Description = strings.TrimSpace(description + "\n\n" + root.Description)
	if out, err := json.Marshal(root); err == nil {
		return out
	}
	return schema
}

// encodeRequest writes the entire request to j.Body.
func (j *Job) encodeRequest(c Codec) error {
	head, err := c.BuildHead(j)
	if err != nil {
		return err
	}
	history, err := j.encodeHistory(c.MessageEncoder()) // before the tools, since it determines which are deferred
	if err == nil {
		err = j.appendHead(head)
	}
	if err == nil && (len(j.Tools) > 0 || j.Config.HostedTools != "") {
		j.Body.AppendItems(`,"tools":`)
		err = c.EncodeTools(j)
	}
	if err != nil {
		return err
	}
	c.AppendHistory(j, history)
	j.Body.Append("}")
	return nil
}

// appendHead opens the body with the members of head, merged with the vendor's thinking fields and then the user's fields.
func (j *Job) appendHead(head any) error {
	text, err := json.Marshal(head, encodeOptions)
	if err == nil && j.Effort != "" && j.Config.Thinking != nil {
		text, err = mergeFields(text, j.Config.Thinking(j.Effort))
	}
	if err == nil && len(j.Config.Fields) > 0 {
		text, err = mergeFields(text, j.Config.Fields)
	}
	if err != nil {
		return err
	}
	j.Body.parts = make([]string, 0, 2*len(j.Messages)+len(j.Tools)+12)
	j.Body.Append(string(text[:len(text)-1]))
	j.Body.isContainerEmpty = len(text) == len("{}")
	return nil
}

// mergeFields sets fields in a JSON object. Nested objects are merged recursively, and nil removes a member.
func mergeFields(object []byte, fields map[string]any) ([]byte, error) {
	var members map[string]jsontext.Value
	if json.Unmarshal(object, &members) != nil || members == nil {
		members = map[string]jsontext.Value{} // a value that is not an object is replaced
	}
	for name, value := range fields {
		var err error
		switch value := value.(type) {
		case nil:
			delete(members, name)
		case map[string]any:
			members[name], err = mergeFields(members[name], value)
		default:
			members[name], err = json.Marshal(value, encodeOptions)
		}
		if err != nil {
			return nil, err
		}
	}
	return json.Marshal(members, encodeOptions)
}

// EncodeTools returns the JSON array of tools exactly as a request contains it.
func EncodeTools(cfg *Config, c Codec, tools []*wield.Tool) ([]byte, error) {
	j := newJob(cfg, &wield.Request{Tools: tools}, cfg.Unsupported)
	if err := c.EncodeTools(j); err != nil {
		return nil, err
	}
	return j.Body.toBytes(), nil
}

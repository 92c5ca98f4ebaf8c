package eval

import (
	"bytes"
	"cmp"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
)

// A Case is a question and the tool calls that are expected for it.
type Case struct {
	ID       string // empty means the case's number, counted from 1
	Messages []wield.Message
	Tools    []*wield.Tool // nil means the variant's tools
	Calls    []Call        // in any order; empty means that the model should call no tool
}

// A Call is a call that a case expects. With neither Args nor Accept, any
// valid arguments are right.
type Call struct {
	Name string `json:"name"`

	// Args is a JSON object of the values that the tool must be given, once its
	// defaults are filled in. Other parameters are not checked. Strings are
	// compared without regard to case or white space.
	Args json.RawMessage `json:"args,omitempty"`

	// Accept is a JSON object that lists, for every parameter that may be given,
	// the accepted values; "" among them means that it may be omitted. An
	// object among the values lists its members' values in the same way. The rules
	// are those of the Berkeley Function Calling Leaderboard, which compares
	// strings without regard to case, spaces or any of ,./-_*^
	Accept json.RawMessage `json:"accept,omitempty"`
}

// Sample returns a random sample of n cases, or all cases if there are fewer. The same
// seed selects the same cases. They are shuffled, so an interrupted run is a random sample too.
func Sample(cases []Case, n int, seed uint64) []Case {
	indexes := rand.New(rand.NewPCG(seed, 0)).Perm(len(cases))[:max(0, min(n, len(cases)))]
	sample := make([]Case, len(indexes))
	for i, index := range indexes {
		sample[i] = cases[index]
	}
	return sample
}

// lastUserText returns the text of the last user message.
func (c Case) lastUserText() string {
	for _, m := range slices.Backward(c.Messages) {
		if m.Role() == wield.RoleUser {
			return m.Text()
		}
	}
	return ""
}

const (
	maxFileSize = 256 << 20
	maxProblems = 20
	exampleCase = `{"question": "Is it cold in Oslo?", "calls": [{"name": "get_weather", "args": {"city": "Oslo"}}]}`
)

// ReadFile is [Read] for the file at path.
func ReadFile(path string) ([]Case, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return Read(f, path)
}

// ignoredTextPattern matches a comment, a Markdown fence, or the byte order mark of a concatenated file.
var ignoredTextPattern = regexp.MustCompile(`(?m)^\x{FEFF}?[ \t]*(?://|#|\x60{3})[^\r\n]*|^\x{FEFF}`)

// Read reads up to 256 MiB of cases, in the format that the package comment describes.
// A case may span several lines, the cases may be in one array, and a line that
// starts with // or # is a comment. The error reports each problem at name:line,
// which is also the default ID of a case.
func Read(r io.Reader, name string) ([]Case, error) {
	text, err := io.ReadAll(newUTF8Reader(r))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, maxFileSize>>20)
	}
	f := caseFile{name: name, text: ignoredTextPattern.ReplaceAll(text, nil), line: 1, tools: map[[3]string]*wield.Tool{}}
	f.readCases()
	if len(f.problems) > 0 {
		return nil, errors.Join(f.problems...)
	} else if len(f.cases) == 0 {
		return nil, fmt.Errorf("%s contains no cases; write one on each line, such as %s", name, exampleCase)
	}
	return f.cases, nil
}

// newUTF8Reader returns the text of r as UTF-8, limited to one byte more than maxFileSize.
func newUTF8Reader(r io.Reader) io.Reader {
	return io.LimitReader(transform.NewReader(r, unicode.BOMOverride(encoding.Nop.NewDecoder())), maxFileSize+1)
}

type caseFile struct {
	name         string
	text         []byte
	line, offset int                       // line is the line number of the byte at offset.
	tools        map[[3]string]*wield.Tool // a cache, because cases repeat tools and schemas are slow to compile
	cases        []Case
	problems     []error
}

// advanceTo returns name:line for offset, which must not precede the offset of the previous call.
func (f *caseFile) advanceTo(offset int) string {
	end := min(offset, len(f.text))
	f.line, f.offset = f.line+bytes.Count(f.text[f.offset:end], []byte("\n")), end
	return fmt.Sprintf("%s:%d", f.name, f.line)
}

func (f *caseFile) readCases() {
	dec := new(jsontext.Decoder)
	for rest := f.text; len(f.problems) < maxProblems; rest = rest[dec.InputOffset():] {
		rest = bytes.TrimLeft(rest, " \t\r\n[,]")
		if len(rest) == 0 {
			return
		}
		position := f.advanceTo(len(f.text) - len(rest))
		dec.Reset(bytes.NewBuffer(rest))
		value, err := dec.ReadValue()
		if err != nil {
			f.problems = append(f.problems, fmt.Errorf("%s: %s", position, f.describeSyntaxError(err)))
			return
		}
		c, err := f.readCase(string(value))
		if err != nil {
			f.problems = append(f.problems, fmt.Errorf("%s: %w", position, err))
		}
		c.ID = cmp.Or(c.ID, position)
		f.cases = append(f.cases, c)
	}
}

// describeSyntaxError describes a syntax error in the case that starts at f.offset.
func (f *caseFile) describeSyntaxError(err error) string {
	cause, fix := err.Error(), "write each case as a JSON object, such as "+exampleCase
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fmt.Sprintf("%q is given twice; keep one", syntax.JSONPointer.LastToken())
		}
		cause = syntax.Err.Error() + " at " + f.advanceTo(f.offset+int(syntax.ByteOffset))
	}
	if strings.Contains(cause, "UTF-8") || strings.Contains(cause, `'\x`) {
		fix = "save the file as UTF-8"
	}
	return "the case is not valid JSON (" + cause + "); " + fix
}

// selectMembers returns the members of the object v that match names, ignoring case,
// and the keys of the other members. It omits a matching member that is null.
func selectMembers(v *jsontree.Value, names ...string) (found map[string]*jsontree.Value, otherKeys []string) {
	found = map[string]*jsontree.Value{}
	for _, m := range v.Items {
		if key := strings.ToLower(strings.TrimSpace(m.Key)); !slices.Contains(names, key) || found[key] != nil {
			otherKeys = append(otherKeys, m.Key)
		} else if m.Kind != jsontree.Null {
			found[key] = m
		}
	}
	return found, otherKeys
}

func hasKind(v *jsontree.Value, kinds jsontree.Kind) bool { return v != nil && v.Kind&kinds != 0 }

func (f *caseFile) readCase(text string) (c Case, err error) {
	v, _, err := jsontree.Parse(text, 0)
	if err != nil {
		return c, err
	} else if !hasKind(v, jsontree.Object) {
		return c, fmt.Errorf("a case is a JSON object, such as %s", exampleCase)
	}
	names := []string{"id", "system", "question", "messages", "tools", "calls"}
	m, otherKeys := selectMembers(v, names...)
	for _, key := range otherKeys { // Unknown members are ignored, unless they are probably misspellings.
		if name := strings.ToLower(key); slices.Contains(names, name) {
			return c, fmt.Errorf("%q is given twice; keep one", name)
		} else if slices.Contains(names, name+"s") && m[name+"s"] == nil {
			return c, fmt.Errorf("%q is not a known member; write %q, with a list", key, name+"s")
		}
	}
	if hasKind(m["id"], jsontree.String|jsontree.Number) {
		c.ID = m["id"].Text
	}
	if c.Messages, err = readMessages(m["system"], m["question"], m["messages"]); err != nil {
		return c, err
	}
	if c.Tools, err = f.readTools(m["tools"]); err != nil {
		return c, err
	}
	if !hasKind(m["calls"], jsontree.Array) {
		return c, errors.New(`the case needs "calls": a list of the right calls, such as ["get_weather"], or [] for none`)
	}
	for i, item := range m["calls"].Items {
		call, err := readCall(item)
		if err != nil {
			return c, fmt.Errorf("call %d: %w", i+1, err)
		}
		c.Calls = append(c.Calls, call)
	}
	return c, nil
}

func readMessages(system, question, list *jsontree.Value) (messages []wield.Message, _ error) {
	if hasKind(system, jsontree.String) {
		messages = append(messages, wield.System(system.Text))
	} else if system != nil {
		return nil, errors.New(`"system" is not a string; give the instructions in quotes`)
	}
	switch {
	case question != nil && list != nil:
		return nil, errors.New(`the case has both "question" and "messages"; keep one`)
	case hasKind(question, jsontree.String) && strings.TrimSpace(question.Text) != "":
		return append(messages, wield.User(question.Text)), nil
	case !hasKind(list, jsontree.Array) || len(list.Items) == 0:
		return nil, errors.New(`the case has no question; give it a "question" in quotes, or a list of "messages"`)
	}
	for i, item := range list.Items {
		m, otherKeys := selectMembers(item, "role", "content")
		if len(otherKeys) > 0 || !hasKind(m["role"], jsontree.String) || !hasKind(m["content"], jsontree.String) {
			return nil, fmt.Errorf(`message %d: write it as {"role": "user", "content": "..."}, with nothing else`, i+1)
		}
		role := wield.Role(strings.ToLower(m["role"].Text))
		if role != wield.RoleSystem && role != wield.RoleUser && role != wield.RoleAssistant {
			return nil, fmt.Errorf("message %d: its role is %q; use system, user or assistant", i+1, role)
		}
		messages = append(messages, wield.NewMessage(role, wield.Text(m["content"].Text)))
	}
	return messages, nil
}

func (f *caseFile) readTools(list *jsontree.Value) (tools []*wield.Tool, err error) {
	if list == nil {
		return nil, nil
	} else if list.Kind != jsontree.Array {
		return nil, errors.New(`"tools" is not a list; put it in [ ]`)
	}
	for i, item := range list.Items {
		m, _ := selectMembers(cmp.Or(item.Get("function"), item), "name", "description", "parameters", "input_schema", "inputschema")
		if !hasKind(m["name"], jsontree.String) || m["description"] != nil && !hasKind(m["description"], jsontree.String) {
			return nil, fmt.Errorf(`tool %d: write it as {"name": "...", "description": "...", "parameters": {...}}`, i+1)
		}
		key := [3]string{m["name"].Text, "", `{"type":"object"}`}
		if m["description"] != nil {
			key[1] = m["description"].Text
		}
		if schema := cmp.Or(m["parameters"], m["input_schema"], m["inputschema"]); schema != nil {
			key[2] = schema.String()
		}
		if f.tools[key] == nil {
			if f.tools[key], err = wield.RawTool(key[0], key[1], []byte(key[2]), nil); err != nil {
				return nil, err
			}
		}
		tools = append(tools, f.tools[key])
	}
	return tools, nil
}

func readCall(v *jsontree.Value) (Call, error) {
	if hasKind(v, jsontree.String) {
		return Call{Name: v.Text}, nil
	}
	m, otherKeys := selectMembers(v, "name", "args", "arguments", "accept")
	switch {
	case !hasKind(m["name"], jsontree.String):
		return Call{}, errors.New(`write it as a tool's name, or as {"name": "...", "args": {...}}`)
	case len(otherKeys) > 0:
		return Call{}, fmt.Errorf(`%q is not a known member; a call has a "name", and "args" or "accept"`, otherKeys[0])
	case len(m) > 2:
		return Call{}, errors.New(`the call gives its arguments twice; keep one of "args" and "accept"`)
	}
	call := Call{Name: m["name"].Text}
	if args := cmp.Or(m["args"], m["arguments"]); hasKind(args, jsontree.String) { // Vendors' logs encode the arguments as a string.
		call.Args = []byte(args.Text)
	} else if args != nil {
		call.Args = args.Append(nil)
	} else if m["accept"] != nil {
		call.Accept = m["accept"].Append(nil)
	}
	_, err := call.parseExpected()
	return call, err
}

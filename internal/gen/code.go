package gen

import (
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/syntax"
)

// GenerateCode returns the text of wield_gen.go, or the set's problems if it has any.
// It is nil for a package with no tools.
func GenerateCode(set *source.Set) ([]byte, error) {
	if err := set.Err(); err != nil || len(set.Tools) == 0 {
		return nil, err
	}
	p := &codePrinter{printer: newPrinter(set), receiverNames: map[string]string{}, noteNames: map[*source.Note]string{}}
	p.ctx, p.in, p.args = p.reserveName("ctx"), p.reserveName("in"), p.reserveName("args")
	for _, g := range groupTools(set) {
		recv, callPrefix := p.formatReceiver(g)
		owner := "the package"
		if g.receiver != nil {
			owner = strings.TrimSuffix(callPrefix, ".")
		}
		p.printf("\n// %s returns the tools of %s.\n", set.Request.ListName(), owner)
		p.printf("func %s%s() []*%s {\nreturn []*%[3]s{\n", recv, set.Request.ListName(), p.formatWield("Tool"))
		for _, t := range g.tools {
			p.printf("%s%s(),\n", callPrefix, t.Constructor())
		}
		p.printf("}\n}\n")
		for _, t := range g.tools {
			p.printTool(t, recv, callPrefix)
		}
	}
	for _, note := range p.notes {
		p.printNote(note)
	}
	return p.formatFile()
}

type codePrinter struct {
	*printer
	ctx, in, args string
	receiverNames map[string]string // receiver names, keyed by their first letter
	notes         []*source.Note
	noteNames     map[*source.Note]string
}

// A toolGroup is the tools of one generated list: the functions, or the methods of one type.
type toolGroup struct {
	receiver *types.Named
	tools    []*source.Tool
}

func groupTools(set *source.Set) []toolGroup {
	var groups []toolGroup
	for _, t := range set.Tools {
		i := slices.IndexFunc(groups, func(g toolGroup) bool { return g.receiver == t.Receiver })
		if i < 0 {
			i, groups = len(groups), append(groups, toolGroup{receiver: t.Receiver})
		}
		groups[i].tools = append(groups[i].tools, t)
	}
	return groups
}

// formatReceiver returns the receiver clause of the methods of g, and the prefix of a call on that receiver.
func (p *codePrinter) formatReceiver(g toolGroup) (clause, callPrefix string) {
	if g.receiver == nil {
		return "", ""
	}
	typ := g.receiver.Obj().Name()
	first, _ := utf8.DecodeRuneInString(strings.TrimLeft(typ, "_0123456789") + "r")
	letter := string(unicode.ToLower(first))
	if p.receiverNames[letter] == "" {
		p.receiverNames[letter] = p.reserveName(letter)
	}
	if n := g.receiver.TypeParams().Len(); n > 0 {
		typ += "[" + strings.Repeat("_, ", n-1) + "_]"
	}
	if slices.ContainsFunc(g.tools, func(t *source.Tool) bool {
		recv := t.Func.Signature().Recv().Type()
		return source.Deref(recv) != recv
	}) {
		typ = "*" + typ
	}
	return fmt.Sprintf("(%s %s) ", p.receiverNames[letter], typ), p.receiverNames[letter] + "."
}

func (p *codePrinter) printTool(t *source.Tool, recv, callPrefix string) {
	callee, link := callPrefix+t.Func.Name(), syntax.FuncName(t.Decl)
	if callPrefix == "" {
		callee = p.formatObject(t.Func)
		link = callee
	}
	p.printf("\n// %s returns [%s] as a tool.\n", t.Constructor(), link)
	p.printf("func %s%s() *%s {\n", recv, t.Constructor(), p.formatWield("Tool"))
	params, args := p.printInputs(t)
	p.printf("return %s(%s(\n%s,\n%s,\n", p.formatWield("Must"), p.formatWield("NewTool"), quoteString(t.Name), quoteMultiline(t.Description))

	call, out := callee+"("+args+")", "struct{}"
	if t.Result != nil {
		out = p.formatType(t.Result)
	}
	p.printf("func(%s) (%s, error) {\n", params, out)
	switch {
	case t.Result != nil && t.ReturnsError:
		p.printf("return %s\n},\n", call)
	case t.Result != nil:
		p.printf("return %s, nil\n},\n", call)
	case t.ReturnsError:
		p.printf("return struct{}{}, %s\n},\n", call)
	default:
		p.printf("%s\nreturn struct{}{}, nil\n},\n", call)
	}
	for _, option := range p.formatOptions(t) {
		p.printf("%s,\n", option)
	}
	p.printf("))\n}\n")
}

// printInputs declares the struct of the arguments of t, if it needs one. It returns the
// parameter list of the generated function, and the argument list of its call to the user's.
func (p *codePrinter) printInputs(t *source.Tool) (params, args string) {
	ctx, in := "_", "_ struct{}"
	var values, fields []string
	used := map[string]bool{}
	for _, input := range t.Inputs {
		typ := input.Var.Type()
		switch input.Kind {
		case source.InputContext:
			ctx, values = p.ctx, append(values, p.ctx)
		case source.InputZero:
			values = append(values, p.formatZero(typ))
		case source.InputStruct:
			in, values = p.in+" "+p.formatType(source.Deref(typ)), append(values, p.in)
			if source.Deref(typ) != typ {
				values[len(values)-1] = "&" + p.in
			}
		case source.InputField:
			name := toExportedName(input.Var.Name())
			for used[name] {
				name += "_"
			}
			used[name] = true
			in, values = p.in+" "+p.args, append(values, p.in+"."+name)
			fields = append(fields, name+" "+p.formatType(typ)+" "+quoteString(input.Tag))
		}
	}
	if fields != nil {
		p.printf("type %s struct {\n%s\n}\n", p.args, strings.Join(fields, "\n"))
	}
	args = strings.Join(values, ", ")
	if t.Func.Signature().Variadic() {
		args += "..."
	}
	return ctx + " " + p.formatImported("context", "Context") + ", " + in, args
}

func (p *codePrinter) formatZero(t types.Type) string {
	switch t.Underlying().(type) {
	case *types.Pointer, *types.Slice, *types.Map, *types.Chan, *types.Signature:
		return "nil"
	}
	return "*new(" + p.formatType(t) + ")"
}

func toExportedName(name string) string {
	first, size := utf8.DecodeRuneInString(name)
	if upper := string(unicode.ToUpper(first)) + name[size:]; name == "id" || name == "url" {
		return strings.ToUpper(name)
	} else if token.IsExported(upper) {
		return upper
	}
	return "X" + name
}

// quoteMultiline returns text as a concatenation of string literals, one for each line.
func quoteMultiline(text string) string {
	var parts []string
	for {
		end := strings.IndexByte(text, '\n')
		if end < 0 {
			return strings.Join(append(parts, quoteString(text)), " +\n")
		}
		end = len(text) - len(strings.TrimLeft(text[end:], "\n"))
		parts, text = append(parts, quoteString(text[:end])), text[end:]
	}
}

func (p *codePrinter) formatOptions(t *source.Tool) (options []string) {
	add := func(isEnabled bool, name string, args ...string) {
		if isEnabled {
			options = append(options, p.formatWield(name)+"("+strings.Join(args, ", ")+")")
		}
	}
	d := t.Directive
	add(d.ReadOnly, "ReadOnly")
	add(d.Idempotent, "Idempotent")
	add(d.Approve, "Approve")
	add(d.Final, "Final")
	if d.Timeout > 0 {
		add(true, "Timeout", p.formatDuration(d.Timeout))
	}
	var secrets, notes []string
	for _, param := range t.Params {
		if param.Secret {
			secrets = append(secrets, quoteString(param.Name))
		}
	}
	for _, note := range t.Notes {
		notes = append(notes, p.registerNote(note)+"()")
	}
	add(secrets != nil, "Secret", secrets...)
	add(notes != nil, "Notes", notes...)
	return options
}

func (p *codePrinter) formatDuration(d time.Duration) string {
	units := []time.Duration{time.Hour, time.Minute, time.Second, time.Millisecond, time.Nanosecond}
	i := slices.IndexFunc(units, func(unit time.Duration) bool { return d%unit == 0 })
	return fmt.Sprintf("%d*%s", d/units[i], p.formatImported("time", []string{"Hour", "Minute", "Second", "Millisecond", "Nanosecond"}[i]))
}

// registerNote schedules the function that returns note for printing, and returns its name.
func (p *codePrinter) registerNote(note *source.Note) string {
	if p.noteNames[note] == "" {
		name := "Struct"
		if named, ok := note.Type.(source.NamedType); ok {
			name = toExportedName(named.Obj().Name())
		} else if note.Members != nil {
			name = toExportedName(note.Members[0].Name())
		}
		p.noteNames[note] = p.reserveName("noteOn" + name)
		p.notes = append(p.notes, note)
	}
	return p.noteNames[note]
}

func (p *codePrinter) printNote(note *source.Note) {
	p.printf("\nfunc %s() %s {\nreturn ", p.noteNames[note], p.formatSchema("Note"))
	values := make([]string, len(note.Members))
	for i, c := range note.Members {
		values[i] = c.Val().ExactString()
		if note.Portable {
			values[i] = p.formatObject(c)
		} else if num, den, isFraction := strings.Cut(values[i], "/"); isFraction && values[i][0] != '"' {
			values[i] = num + ".0/" + den
		}
	}
	switch {
	case note.Comments != nil:
		p.printf("%s[%s](map[string]string{\n", p.formatSchema("Comments"), p.formatType(note.Type))
		for _, c := range note.Comments {
			p.printf("%s: %s,\n", strconv.Quote(c.Field), quoteMultiline(c.Text))
		}
		p.printf("})")
	case note.ByName:
		p.printf("%s([]%s[%s]{\n", p.formatSchema("Names"), p.formatSchema("Member"), p.formatType(note.Type))
		for i, c := range note.Members {
			p.printf("{Name: %q, Value: %s},\n", c.Name(), values[i])
		}
		p.printf("}...)")
	default:
		list, typeArg := strings.Join(values, ", "), ""
		if len(list) > 80 {
			list = "\n" + strings.Join(values, ",\n") + ",\n"
		}
		if !note.Portable {
			typeArg = "[" + p.formatType(note.Type) + "]"
		}
		p.printf("%s%s(%s)", p.formatSchema("Enum"), typeArg, list)
	}
	p.printf("\n}\n")
}

package source

import (
	"cmp"
	"go/token"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield/internal/doccomment"
	"github.com/wield/wield/internal/naming"
)

// readTool fills in r.tool from its declaration.
func (r *reader) readTool() {
	t, sig := r.tool, r.tool.Func.Signature()
	directive, problems := doccomment.ParseDirective(t.Decl.Doc)
	t.Directive, t.Name = directive, cmp.Or(directive.Name, naming.Snake(t.Func.Name()))
	switch name := t.Func.Name(); {
	case sig.TypeParams().Len() > 0:
		r.addToolProblem(t.Decl.Name.Pos(), "a generic function has no single schema; write a function that calls it with concrete types, and make that the tool")
		return
	case t.Receiver == nil && t.Func.Pkg() == r.Package.Types && (name == "main" && t.Func.Pkg().Name() == "main" || name == "WieldTools"):
		r.addToolProblem(t.Decl.Name.Pos(), "this function cannot be a tool; move the directive to a separate function")
		return
	}
	fields := r.readInputs(sig)
	r.readResults(sig)

	doc, docProblems := doccomment.Parse(t.Func.Name(), t.Decl.Doc, func(name string) bool { return findField(fields, name) >= 0 || r.findInput(name) != nil })
	entries, paragraphs, unmatched := r.matchEntries(doc, fields)
	// Ignore problems in the comment of another package's function, which the user cannot correct.
	if t.Func.Pkg() == r.Package.Types || directive.Pos.IsValid() {
		for _, p := range slices.Concat(problems, docProblems, unmatched) {
			r.addToolProblem(p.Pos, "%s", p.Message)
		}
	}
	if strings.HasPrefix(doc.Returns, "- ") {
		paragraphs = append(paragraphs, "Returns:\n"+doc.Returns)
	} else if doc.Returns != "" {
		paragraphs = append(paragraphs, "Returns: "+doc.Returns)
	}
	t.Description = strings.TrimSpace(strings.Join(append([]string{doc.Description}, paragraphs...), "\n\n"))

	overrides := r.describeParams(fields, entries)
	r.collectNotes(overrides)
	r.validateTypes(fields)
}

// A field is a parameter as the model sees it, while it is being read.
type field struct {
	v     *types.Var
	name  string
	tag   string
	owner types.Type // the struct that declares the field; nil for a function parameter
	input int        // the index into Tool.Inputs, for a function parameter
}

// readInputs classifies the function's parameters, and returns those that the model sets.
func (r *reader) readInputs(sig *types.Signature) (fields []field) {
	t := r.tool
	var modelInputs []int
	for i, v := range slices.Collect(sig.Params().Variables()) {
		in := Input{Var: v}
		switch {
		case isNamed(v.Type(), "context", "Context"):
			in.Kind = InputContext
		case v.Name() == "_" && !isOnlyStructParam(sig, v):
			in.Kind = InputZero
		default:
			modelInputs = append(modelInputs, i)
		}
		t.Inputs = append(t.Inputs, in)
		if in.Kind != InputContext && !isInvalidType(v.Type()) && !r.canNameType(v.Type()) {
			r.addToolProblem(r.getInputPos(i), "parameter %s has the type %s, which this package cannot name; write a function that takes another and calls this one", v.Name(), r.formatType(v.Type()))
		}
	}
	if len(modelInputs) == 1 && isArgumentsStruct(t.Inputs[modelInputs[0]].Var.Type()) {
		t.Inputs[modelInputs[0]].Kind = InputStruct
		return listStructFields(Deref(t.Inputs[modelInputs[0]].Var.Type()))
	}
	for _, i := range modelInputs {
		v := t.Inputs[i].Var
		name := naming.Snake(v.Name())
		if name == "" {
			r.addToolProblem(r.getInputPos(i), "parameter %d (%s) has no name, and the model needs one; name it", i+1, r.formatType(v.Type()))
		} else if j := slices.IndexFunc(fields, func(f field) bool { return f.name == name }); j >= 0 {
			r.addToolProblem(r.getInputPos(i), "parameters %s and %s are both %q to the model; rename one", fields[j].v.Name(), v.Name(), name)
		} else {
			fields = append(fields, field{v: v, name: name, input: i})
		}
	}
	return fields
}

// isOnlyStructParam reports whether v is a struct and all other parameters are contexts, so that v needs no name.
func isOnlyStructParam(sig *types.Signature, v *types.Var) bool {
	for other := range sig.Params().Variables() {
		if other != v && !isNamed(other.Type(), "context", "Context") {
			return false
		}
	}
	return isArgumentsStruct(v.Type())
}

// getInputPos returns the position of the function's parameter at index i.
func (r *reader) getInputPos(i int) token.Pos {
	for _, f := range r.tool.Decl.Type.Params.List {
		if i < len(f.Names) {
			return f.Names[i].Pos()
		}
		i -= max(1, len(f.Names))
		if i < 0 {
			return f.Pos()
		}
	}
	return r.tool.Decl.Name.Pos()
}

// isArgumentsStruct reports whether t, as the type of the only parameter, holds all the arguments.
func isArgumentsStruct(t types.Type) bool {
	t = Deref(t)
	_, ok := t.Underlying().(*types.Struct)
	return ok && !hasCustomDecoder(t)
}

// listStructFields returns the fields of struct t that JSON decoding sets, including promoted fields.
func listStructFields(t types.Type) (fields []field) {
	seen := map[string]bool{}
	for queue := []types.Type{t}; len(queue) > 0; queue = queue[1:] {
		s, _ := queue[0].Underlying().(*types.Struct)
		for i := 0; s != nil && i < s.NumFields(); i++ {
			v := s.Field(i)
			name, _, _ := strings.Cut(reflect.StructTag(s.Tag(i)).Get("json"), ",")
			_, isStruct := Deref(v.Type()).Underlying().(*types.Struct)
			switch promoted := v.Embedded() && name == "" && isStruct; {
			case !isSchemaField(s, i):
				continue
			case promoted && !seen[" "+v.Type().String()]:
				seen[" "+v.Type().String()] = true
				queue = append(queue, Deref(v.Type()))
			case !promoted && !seen[cmp.Or(name, v.Name())]:
				name = cmp.Or(name, v.Name())
				seen[name] = true
				fields = append(fields, field{v: v, name: name, tag: s.Tag(i), owner: queue[0]})
			}
		}
	}
	return fields
}

func (r *reader) readResults(sig *types.Signature) {
	t, results := r.tool, slices.Collect(sig.Results().Variables())
	errorType := types.Universe.Lookup("error").Type()
	if n := len(results); n > 0 && types.Identical(results[n-1].Type(), errorType) {
		t.ReturnsError, results = true, results[:n-1]
	}
	if len(results) == 0 {
		return
	}
	last, pos := results[len(results)-1].Type(), t.Decl.Type.Results.Pos()
	switch {
	case isInvalidType(last):
		t.Result = last // validateTypes reports the compile error.
	case !t.ReturnsError && types.Implements(last, errorType.Underlying().(*types.Interface)) && !types.Identical(last, errorType) && (len(results) > 1 || types.IsInterface(last) || last != Deref(last)):
		r.addToolProblem(pos, "its last result is the error type %s; declare it as error", r.formatType(last))
	case len(results) > 1:
		r.addToolProblem(pos, "the function has too many results, or its error is not last; return T, (T, error) or error, with several values in a struct")
	case !r.canNameType(last):
		r.addToolProblem(pos, "its result has the type %s, which this package cannot name; write a function that returns another and calls this one", r.formatType(last))
	default:
		t.Result = last
	}
}

// findField returns the index of the field that a comment calls name, or -1.
func findField(fields []field, name string) int {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.v.Name() == name || f.name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f field) bool { return strings.EqualFold(f.v.Name(), name) || strings.EqualFold(f.name, name) })
}

// findInput returns the input called name that is not a model parameter, such as the context, or nil.
func (r *reader) findInput(name string) *Input {
	for i, in := range r.tool.Inputs {
		if in.Kind != InputField && in.Var.Name() == name {
			return &r.tool.Inputs[i]
		}
	}
	return nil
}

// matchEntries returns the entry under "Args:" for each of fields. An entry for the
// arguments struct as a whole is returned as an extra paragraph of the description.
func (r *reader) matchEntries(doc doccomment.Doc, fields []field) (entries []doccomment.Param, paragraphs []string, problems []Problem) {
	entries = make([]doccomment.Param, len(fields))
	for _, entry := range doc.Params {
		message := ""
		switch i, in := findField(fields, entry.Name), r.findInput(entry.Name); {
		case i >= 0 && entries[i].Name != "":
			message = "parameter " + entry.Name + " is described twice; keep one entry"
		case i >= 0:
			entries[i] = entry
		case in != nil && (!entry.Options.IsZero() || slices.ContainsFunc(entry.Options.Annotations, func(word string) bool { return !r.isTypeName(word, in.Var.Type()) })):
			message = entry.Name + " is not one of the model's parameters, so it takes no options; remove them"
		case in != nil && in.Kind == InputStruct && entry.Text != "":
			paragraphs = append(paragraphs, "Args: "+entry.Text)
		case in == nil:
			names := make([]string, len(fields))
			for i, f := range fields {
				names[i] = f.v.Name()
			}
			message = "the comment describes " + entry.Name + ", which is not a parameter; remove the entry or correct its name. The parameters are: " +
				cmp.Or(strings.Join(names, ", "), "(none)")
		}
		if message != "" {
			problems = append(problems, Problem{Pos: entry.Pos, Message: message})
		}
	}
	return entries, paragraphs, problems
}

// describeParams sets the tool's Params, and the tags of its function parameters. It
// returns the descriptions that "Args:" gives to the fields of an arguments struct.
func (r *reader) describeParams(fields []field, entries []doccomment.Param) map[*types.Var]string {
	t, overrides := r.tool, map[*types.Var]string{}
	for i := range fields {
		f, entry := &fields[i], entries[i]
		p := Param{Name: f.name, Description: entry.Text, Type: f.v.Type(), DocPos: entry.Pos, Secret: entry.Options.Secret}
		if f.owner == nil {
			p.Pos = r.getInputPos(f.input)
			f.tag = r.buildTag(f, entry, t.Func.Signature().Variadic() && f.input == len(t.Inputs)-1)
			t.Inputs[f.input].Tag = f.tag
		} else {
			d := r.findDeclaration(f.v)
			p.Pos, p.Description = d.pos, cmp.Or(reflect.StructTag(f.tag).Get("description"), entry.Text, doccomment.Text(d.doc))
			if entry.Text != "" {
				overrides[f.v] = entry.Text
			}
			entry.Options.Secret = false // A struct field may be marked secret here, but takes no other option.
			if !entry.Options.IsZero() {
				r.addToolProblem(entry.Pos, "%s is a field of %s; move its options to the field's tags, as in `default:\"5\" min:\"1\"`", entry.Name, r.formatType(f.owner))
			}
		}
		r.checkAnnotations(f, entry)
		t.Params = append(t.Params, p)
	}
	return overrides
}

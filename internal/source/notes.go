package source

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"

	"github.com/wield/wield/internal/doccomment"
)

// A Note holds what reflection cannot read from a type: its constants, or the
// comments on its fields. Tools that reference the same type share one Note.
type Note struct {
	Type     types.Type
	Members  []*types.Const
	ByName   bool // The members are encoded by name.
	Portable bool // Every build of this package can refer to the members.
	Comments []Comment
}

// A Comment describes a field.
type Comment struct{ Field, Text string }

// collectNotes adds a note to the tool for each type that it references and that
// needs one. overrides has the tool's own descriptions of some fields.
func (r *reader) collectNotes(overrides map[*types.Var]string) {
	var seen typeutil.Map
	var visit func(t types.Type, dir direction)
	visit = func(t types.Type, dir direction) {
		if seen.Set(t, true) != nil || isOutput(t) {
			return
		}
		if note := r.getEnumNote(t); note != nil {
			r.tool.Notes = append(r.tool.Notes, note)
		}
		if hasEncodingMethod(t, dir) {
			return
		}
		switch u := t.Underlying().(type) {
		case *types.Map:
			visit(u.Key(), dir)
			visit(u.Elem(), dir)
		case elementType:
			visit(u.Elem(), dir)
		case *types.Struct:
			if note := r.getCommentsNote(t, overrides); note != nil {
				r.tool.Notes = append(r.tool.Notes, note)
			}
			for i := range u.NumFields() {
				if isSchemaField(u, i) {
					visit(u.Field(i).Type(), dir)
				}
			}
		}
	}
	for _, in := range r.tool.Inputs {
		if in.Kind == InputField || in.Kind == InputStruct {
			visit(in.Var.Type(), decoding)
		}
	}
	if r.tool.Result != nil {
		visit(r.tool.Result, encoding)
	}
}

// isOutput reports whether t is wield.Output or wield.File, which have no JSON schema.
func isOutput(t types.Type) bool {
	return isNamed(t, WieldPath, "Output") || isNamed(t, WieldPath, "File")
}

// findNameableType returns the target of the alias t, or else t, whichever generated code can refer to, or nil.
func (r *reader) findNameableType(t types.Type) types.Type {
	for _, t := range []types.Type{types.Unalias(t), t} {
		if r.canNameType(t) {
			return t
		}
	}
	return nil
}

// getOrCreateNote returns the cached note of t. It calls create on first use.
func (r *reader) getOrCreateNote(t types.Type, create func() *Note) *Note {
	note, ok := r.notes.At(t).(*Note)
	if !ok {
		note = create()
		r.notes.Set(t, note)
	}
	return note
}

// getCommentsNote returns the note with the field comments of the struct t, or nil if it needs none.
func (r *reader) getCommentsNote(t types.Type, overrides map[*types.Var]string) *Note {
	s := t.Underlying().(*types.Struct)
	create := func() *Note {
		note := &Note{Type: r.findNameableType(t)}
		for i := range s.NumFields() {
			v := s.Field(i)
			if !isSchemaField(s, i) || v.Embedded() && !strings.Contains(s.Tag(i), "json:") && isArgumentsStruct(v.Type()) {
				continue
			}
			text, ok := overrides[v]
			if !ok {
				text = doccomment.Text(r.findDeclaration(v).doc)
			}
			if text != "" {
				note.Comments = append(note.Comments, Comment{v.Name(), text})
			}
		}
		if note.Type == nil || note.Comments == nil {
			return nil
		}
		return note
	}
	if slices.ContainsFunc(slices.Collect(s.Fields()), func(v *types.Var) bool { return overrides[v] != "" }) {
		return create()
	}
	return r.getOrCreateNote(t, create)
}

// getEnumNote returns the note of t if t is an enum, or nil.
func (r *reader) getEnumNote(t types.Type) *Note {
	named, ok := types.Unalias(t).(*types.Named)
	if !ok || named.Obj().Pkg() == nil {
		return nil
	}
	basic, ok := t.Underlying().(*types.Basic)
	if !ok || basic.Info()&(types.IsString|types.IsInteger|types.IsFloat) == 0 {
		return nil
	}
	return r.getOrCreateNote(t, func() *Note {
		// The input that a custom decoder accepts is known only if the type also has a custom encoder.
		hasEncoder := hasEncodingMethod(t, encoding)
		if isNamed(t, "time", "Duration") || hasMethod(t, "JSONSchema") || hasCustomDecoder(t) && !hasEncoder {
			return nil
		}
		note := &Note{Type: r.findNameableType(t), Members: r.listMembers(named), Portable: true}
		if len(note.Members) < 2 || doccomment.Has(r.findDeclaration(named.Obj()).doc, doccomment.Open) || r.areFlags(note.Members) {
			return nil
		}
		for _, c := range note.Members {
			d := r.findDeclaration(c)
			note.ByName = note.ByName || d.value.Value != nil && d.value.Iota >= 0 && basic.Info()&types.IsInteger != 0 && !hasCustomDecoder(t)
			note.Portable = note.Portable && r.CanName(c) && d.file != nil && slices.Contains([]string{"", r.Constraint}, r.getConstraint(d.file))
		}
		if note.Type == nil && (note.ByName || !note.Portable) {
			return nil
		}
		r.NeedsRuntimeCheck = r.NeedsRuntimeCheck || hasEncoder && !note.ByName // The custom encoder may reject a member.
		return note
	})
}

// listMembers returns the constants of t in source order, one for each value. If
// two or more are exported, the unexported ones are omitted as sentinels.
func (r *reader) listMembers(t *types.Named) []*types.Const {
	var all, exported []*types.Const
	scope := t.Obj().Pkg().Scope()
	for _, name := range scope.Names() {
		if c, ok := scope.Lookup(name).(*types.Const); ok && types.Identical(c.Type(), t) && c.Val().Kind() != constant.Unknown {
			all = append(all, c)
			if c.Exported() {
				exported = append(exported, c)
			}
		}
	}
	if len(exported) >= 2 {
		all = exported
	}
	isAlias := func(c *types.Const) bool { // An alias is a constant such as Default = Celsius.
		id, ok := r.findDeclaration(c).value.Value.(*ast.Ident)
		return ok && slices.ContainsFunc(all, func(other *types.Const) bool { return other.Name() == id.Name })
	}
	all = slices.DeleteFunc(slices.Clone(all), isAlias)
	slices.SortStableFunc(all, func(a, b *types.Const) int { return int(r.findDeclaration(a).pos - r.findDeclaration(b).pos) })
	return RemoveDuplicates(all, func(c *types.Const) string { return c.Val().ExactString() })
}

// areFlags reports whether members are bit flags: a value uses << or |, or all
// the nonzero values, at least three, are powers of two.
func (r *reader) areFlags(members []*types.Const) bool {
	powerOfTwoCount, otherCount := 0, 0
	for _, c := range members {
		if c.Val().Kind() != constant.Int {
			return false
		}
		if value := r.findDeclaration(c).value.Value; value != nil {
			for n := range ast.Preorder(value) {
				if op, ok := n.(*ast.BinaryExpr); ok && (op.Op == token.SHL || op.Op == token.OR) {
					return true
				}
			}
		}
		if n, exact := constant.Uint64Val(c.Val()); !exact || n&(n-1) != 0 {
			otherCount++
		} else if n != 0 {
			powerOfTwoCount++
		}
	}
	return powerOfTwoCount >= 3 && otherCount == 0
}

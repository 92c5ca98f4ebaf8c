package wield

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/wield/wield/schema"
)

// An Option configures a tool, in its constructor or in [Tool.With].
type Option struct{ apply func(*Tool) error }

func newOption(change func(*Tool)) Option {
	return Option{func(t *Tool) error { change(t); return nil }}
}

// Name sets the tool's name.
func Name(name string) Option { return newOption(func(t *Tool) { t.name = name }) }

// Description replaces the tool's description.
func Description(text string) Option { return newOption(func(t *Tool) { t.description = text }) }

// ReadOnly declares that the tool has no side effects. Its calls may run concurrently,
// start while the reply is still streaming, and be retried after a crash.
func ReadOnly() Option { return newOption(func(t *Tool) { t.traits.ReadOnly = true }) }

// Idempotent declares that executing a call twice has the effect of executing it once,
// so a call that a crash interrupted may be retried. See [CallKey].
func Idempotent() Option { return newOption(func(t *Tool) { t.traits.Idempotent = true }) }

// Approve makes every call wait for a [Decision].
func Approve() Option {
	return ApproveIf(func(context.Context, json.RawMessage) bool { return true })
}

// ApproveIf makes a call wait for a [Decision] if rule returns true. The rule receives
// the valid arguments, with their defaults, decoded into In: the tool's own
// argument type, a struct with only the fields that it needs, or a
// [json.RawMessage]. If decoding fails or the rule panics, the call waits.
// With several rules, the call waits if any returns true.
func ApproveIf[In any](rule func(ctx context.Context, args In) bool) Option {
	return Option{func(t *Tool) error {
		if rule == nil {
			return errors.New("the rule given to ApproveIf is nil; use wield.Approve to make every call wait")
		}
		t.traits.Approve = true
		t.approvalRules = append(slices.Clip(t.approvalRules), approvalRule{
			argsType: reflect.TypeFor[In](),
			matches: func(ctx context.Context, input toolInput) bool {
				if args, ok := input.value.(*In); ok {
					return rule(ctx, *args)
				}
				var args In
				return json.Unmarshal(input.args, &args) != nil || rule(ctx, args)
			},
		})
		return nil
	}}
}

// An approvalRule is a rule from ApproveIf with its type erased.
type approvalRule struct {
	argsType reflect.Type
	matches  func(context.Context, toolInput) bool
}

// needsApproval reports whether any approval rule matches input or panics.
func (t *Tool) needsApproval(ctx context.Context, input toolInput) (needed bool) {
	defer func() { needed = recover() != nil || needed }()
	return slices.ContainsFunc(t.approvalRules, func(rule approvalRule) bool { return rule.matches(ctx, input) })
}

// Timeout limits the duration of each call, overriding [Agent.ToolTimeout].
func Timeout(d time.Duration) Option {
	return Option{func(t *Tool) error {
		if d <= 0 {
			return fmt.Errorf("the timeout is %v; give a positive one", d)
		}
		t.traits.Timeout = d
		return nil
	}}
}

// Final makes the tool's result the run's answer: once a call succeeds, the run
// ends, and [Result.Decode] gives the value.
func Final() Option { return newOption(func(t *Tool) { t.traits.Final = true }) }

// Deferred omits the tool from requests until a result names it in
// [Output.Reveal]. Package toolsearch is built on it.
func Deferred() Option { return newOption(func(t *Tool) { t.traits.Deferred = true }) }

// Secret redacts the values of the named parameters, at any depth, from logs
// and traces, even if those are configured to include arguments.
func Secret(params ...string) Option {
	return newOption(func(t *Tool) { t.secrets = slices.Concat(t.secrets, params) })
}

// Notes supplies type information that reflection cannot read, such as a type's
// constants. "wield gen" generates it from the source.
func Notes(notes ...schema.Note) Option {
	return newOption(func(t *Tool) {
		t.notes = slices.Concat(t.notes, notes)
		t.argsSchema, t.resultSchema = nil, nil // completeDefinition derives them again.
	})
}

// Schema sets the JSON Schema of the arguments, overriding the one derived from their Go type.
func Schema(doc []byte) Option {
	return Option{func(t *Tool) (err error) {
		t.argsSchemaOverride, err = schema.Parse(doc)
		return err
	}}
}

// ResultSchema sets the JSON Schema of [Output.JSON], overriding the one derived
// from the result's Go type. It is advertised, not enforced.
func ResultSchema(doc []byte) Option {
	return Option{func(t *Tool) error {
		if !json.Valid(doc) {
			return errors.New("the result schema is not valid JSON")
		}
		t.resultSchemaOverride = slices.Clone(doc)
		return nil
	}}
}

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

// A Tool is a function that a model can call. It is immutable and safe for
// concurrent use. "wield gen" makes one from a function and its doc comment;
// [NewTool], [Func], [Declare] and [RawTool] make one without the generator.
type Tool struct {
	name                 string
	fn                   *toolFunction
	err                  error // from an invalid option; returned when the tool is used
	traits               Traits
	description          string
	approvalRules        []approvalRule
	secrets              []string
	notes                []schema.Note
	argsSchema           *schema.Schema
	resultSchema         *schema.Schema  // nil if the result is not encoded as JSON
	argsSchemaOverride   *schema.Schema  // set by the option Schema
	resultSchemaOverride json.RawMessage // set by the option ResultSchema
	memo                 *memo
}

// A toolFunction is a tool's Go function with its types erased.
type toolFunction struct {
	argsType, resultType reflect.Type

	// call takes a pointer to argsType. It is nil for a tool from Declare.
	call func(ctx context.Context, args any) (any, error)
}

// Traits are the execution properties that a tool's options set.
type Traits struct {
	ReadOnly   bool
	Idempotent bool
	Approve    bool // some or all calls need approval
	Final      bool
	Deferred   bool
	Timeout    time.Duration // zero means [Agent.ToolTimeout]
}

// NewTool returns a tool whose arguments are the fields of the struct In.
// Package schema describes the tags for descriptions, enums, defaults and bounds.
//
// The model reads a string or []byte result unchanged, struct{} as "ok", and any
// other value as JSON. Return an [Output], a [File] or a slice of files to send files.
// A result that is returned with an error is discarded: see [Errorf].
func NewTool[In, Out any](name, description string, fn func(context.Context, In) (Out, error), opts ...Option) (*Tool, error) {
	if fn == nil {
		return nil, fmt.Errorf("wield: tool %q: the function is nil; use wield.Declare for a tool without a function", name)
	}
	return defineTool(name, description, opts, &toolFunction{
		argsType:   reflect.TypeFor[In](),
		resultType: reflect.TypeFor[Out](),
		call:       func(ctx context.Context, args any) (any, error) { return fn(ctx, *args.(*In)) },
	})
}

// Declare returns a tool that has a schema and no function. With [Final], its
// arguments are an agent's typed answer.
func Declare[In any](name, description string, opts ...Option) (*Tool, error) {
	return defineTool(name, description, append([]Option{ReadOnly()}, opts...), &toolFunction{argsType: reflect.TypeFor[In]()})
}

// RawTool returns a tool whose JSON Schema is known only at run time. The function
// receives repaired, defaulted and validated arguments. If fn is nil, the tool is only declared.
func RawTool(name, description string, schema []byte, fn func(context.Context, json.RawMessage) (string, error), opts ...Option) (*Tool, error) {
	opts = append([]Option{Schema(schema)}, opts...)
	if fn == nil {
		return Declare[json.RawMessage](name, description, opts...)
	}
	return NewTool(name, description, fn, opts...)
}

// Must returns tool, or panics if err is not nil. Use it for tools that are
// defined at compile time.
func Must(tool *Tool, err error) *Tool {
	if err != nil {
		panic(err)
	}
	return tool
}

// defineTool is the common implementation of all tool constructors.
func defineTool(name, description string, opts []Option, fn *toolFunction) (*Tool, error) {
	tool := (&Tool{name: name, description: description, fn: fn}).With(opts...)
	if tool.err != nil {
		return nil, tool.wrapError(tool.err)
	}
	return tool, nil
}

// Name returns the tool's name. If a vendor would reject it, the provider sends
// a substitute and maps calls back to this name.
func (t *Tool) Name() string { return t.name }

// String returns the tool's name.
func (t *Tool) String() string { return t.name }

// Description returns the description that is sent to the model.
func (t *Tool) Description() string { return t.description }

// Schema returns the JSON Schema of the tool's arguments.
func (t *Tool) Schema() json.RawMessage { return t.argsSchema.JSON() }

// ResultSchema returns the JSON Schema of [Output.JSON], or nil if the tool has none.
func (t *Tool) ResultSchema() json.RawMessage {
	if t.resultSchemaOverride != nil || t.resultSchema == nil {
		return slices.Clone(t.resultSchemaOverride)
	}
	return t.resultSchema.JSON()
}

// Traits returns the tool's execution properties.
func (t *Tool) Traits() Traits { return t.traits }

// Memo is [Message.Memo] for a tool.
func (t *Tool) Memo[T any](key any, build func() (T, error)) (T, error) {
	return t.memo.getOrBuild(key, build)
}

// With returns a copy of the tool with opts applied. If an option is invalid for
// the tool, every use of the copy returns that error.
func (t *Tool) With(opts ...Option) *Tool {
	clone := *t
	clone.memo = new(memo)
	for _, opt := range opts {
		if opt.apply != nil {
			clone.err = errors.Join(clone.err, opt.apply(&clone))
		}
	}
	if clone.err == nil {
		clone.err = clone.completeDefinition()
	}
	if clone.argsSchema == nil {
		clone.argsSchema = t.argsSchema // Schema must also work on an invalid copy.
	}
	return &clone
}

// Check returns args as the function would receive them, repaired and defaulted,
// without calling it. For invalid arguments, the error is a [*schema.Error].
func (t *Tool) Check(args []byte) (json.RawMessage, error) {
	input, err := t.parseArguments(args)
	return input.args, err
}

// Invoke validates args and calls the function, without approval, timeout or
// logging; [Binding.Call] adds those. A panic is returned as an error.
func (t *Tool) Invoke(ctx context.Context, args []byte) (Output, error) {
	input, err := t.parseArguments(args)
	if err != nil {
		return Output{}, err
	}
	return t.callFunction(ctx, input)
}

// A toolInput holds the validated arguments of a call.
type toolInput struct {
	args    json.RawMessage
	repairs []string
	value   any // a pointer to the decoded arguments
}

// parseArguments repairs, defaults, validates and decodes a model's argument text.
func (t *Tool) parseArguments(text []byte) (input toolInput, err error) {
	if t.err != nil {
		return input, t.wrapError(t.err)
	}
	defer recoverPanic(&err) // Decoding calls the user's unmarshalers.
	input.value = reflect.New(t.fn.argsType).Interface()
	input.args, input.repairs, err = t.argsSchema.Read(text, input.value)
	return input, err
}

func (t *Tool) callFunction(ctx context.Context, input toolInput) (output Output, err error) {
	if t.fn.call == nil {
		if t.traits.Final {
			return Output{Text: string(input.args), JSON: string(input.args)}, nil
		}
		return output, t.wrapError(errors.New("the tool is only declared, and has no function to call"))
	}
	defer recoverPanic(&err)
	value, err := t.fn.call(ctx, input.value)
	if err != nil {
		return output, err
	}
	return t.encodeOutput(value)
}

func (t *Tool) wrapError(err error) error { return fmt.Errorf("wield: tool %q: %w", t.name, err) }

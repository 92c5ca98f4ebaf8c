package wield

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/wield/wield/schema"
)

// maxExtractAttempts bounds the requests of one [Extract].
const maxExtractAttempts = 3

const (
	extractName        = "answer"
	extractDescription = "Give your answer by calling this tool."
)

// Extract asks the model for a value of type T, whose schema is derived as for
// [NewTool]. It uses the vendor's structured output where the schema allows, and
// a tool call otherwise. An answer that is invalid is sent back to the model with
// the errors, at most twice.
func Extract[T any](ctx context.Context, model Model, messages ...Message) (T, error) {
	var zero T
	tool, err := Declare[T](extractName, extractDescription)
	if errors.Is(err, schema.ErrNotObject) {
		if tool, err = Declare[objectWrapper[T]](extractName, extractDescription); err != nil {
			return zero, err
		}
		wrapper, err := ExtractWith[objectWrapper[T]](ctx, model, tool, messages...)
		return wrapper.Value, err
	} else if err != nil {
		return zero, err
	}
	return ExtractWith[T](ctx, model, tool, messages...)
}

// objectWrapper wraps a value in an object, since vendors accept only an object schema.
type objectWrapper[T any] struct {
	Value T `json:"value"`
}

// ExtractWith is [Extract] with the name, description and schema of tool, whose
// arguments must be of type T. The tool is not run.
func ExtractWith[T any](ctx context.Context, model Model, tool *Tool, messages ...Message) (T, error) {
	var zero T
	executor, err := Agent{Model: model, Tools: []*Tool{tool}}.NewExecutor()
	if err == nil {
		err = checkLatestTurn(messages)
	}
	if err != nil {
		return zero, err
	}
	history := slices.Clip(messages)
	for attempt := 1; ; attempt++ {
		reply, err := executor.generateReply(ctx, &Request{Messages: history, Tools: executor.tools.allTools, Choice: ChooseTool(tool.name), Structured: true}, observer{})
		if err != nil {
			return zero, fmt.Errorf("wield: extract: %w", err)
		}
		calls, text := reply.Message.getData().calls, []byte(reply.Text())
		switch {
		case reply.Finish == FinishRefusal:
			return zero, fmt.Errorf("wield: extract: the model refused: %s", text)
		case reply.Finish == FinishLength:
			return zero, fmt.Errorf("wield: extract: %w", &ModelError{Kind: KindCutOff, Message: "the output limit was reached inside the answer", Usage: reply.Usage})
		case len(calls) > 1:
			err = errors.New("the reply has several calls, expected exactly one answer")
		case len(calls) == 1 && calls[0].Name != tool.name:
			err = fmt.Errorf("no tool is named %q; call %s", calls[0].Name, tool.name)
		case len(calls) == 1:
			text = calls[0].Args
		case len(bytes.TrimSpace(text)) == 0:
			err = errors.New("the reply was empty")
		}
		var value T
		if err == nil {
			if _, _, err = tool.argsSchema.Read(text, &value); err == nil {
				return value, nil
			}
		}
		if attempt == maxExtractAttempts {
			return zero, fmt.Errorf("wield: extract: no valid answer in %d tries: %w", attempt, err)
		}
		feedback := "That answer is not valid. Give it again, corrected.\n" + err.Error()
		history = append(history, reply.Message)
		for _, call := range calls {
			history = append(history, executor.rejectCall(newCallState(call), feedback, err).resultMessage)
		}
		if len(calls) == 0 {
			history = append(history, User(feedback))
		}
	}
}

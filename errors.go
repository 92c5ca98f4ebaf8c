package wield

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"
)

var (
	// ErrPaused means that a call waits for approval. [Result.Pending] lists the
	// calls, and [Conversation.Resume] takes the decisions.
	ErrPaused = errors.New("wield: a call is waiting for approval; pass a decision to Conversation.Resume, or set Agent.Approver")

	// ErrNotWaiting rejects a decision on a call that does not exist or is already decided.
	ErrNotWaiting = errors.New("wield: no such call is waiting for approval")

	// ErrLimit means that a run reached a limit without an answer.
	ErrLimit = errors.New("wield: the run reached a limit")

	// ErrBusy means that another goroutine or process is running the conversation.
	ErrBusy = errors.New("wield: the conversation is being run by another goroutine or process")

	// ErrNotFound means that the store holds no conversation with that id.
	ErrNotFound = errors.New("wield: no such conversation")

	// ErrUnknownOutcome is the cause of a result whose outcome is [Unknown]. A tool
	// wraps it when it cannot determine whether its side effect occurred.
	ErrUnknownOutcome = errors.New("wield: the call may have taken effect")
)

// Errorf is [fmt.Errorf] for an error whose text the model may read, so that it can
// correct the call or inform the user. For any other error from a tool, the model reads only
// that the tool failed. If this error is wrapped, the model does not read the wrapper's text.
func Errorf(format string, args ...any) error {
	return &modelVisibleError{fmt.Errorf(format, args...)}
}

// ErrorText returns the part of err that the model may read: the text given to
// [Errorf], if err is or wraps such an error.
func ErrorText(err error) (text string, ok bool) {
	if visible, ok := errors.AsType[*modelVisibleError](err); ok {
		return visible.Error(), true
	}
	return "", false
}

// A Code classifies the error that ended a run.
type Code string

// The codes of this package's errors. A [CodedError] may define others.
const (
	CodeBusy  Code = "busy"  // [ErrBusy]
	CodeLimit Code = "limit" // [ErrLimit]
	CodeModel Code = "model" // a [*ModelError]
)

// A CodedError has a code of its own.
type CodedError interface {
	error
	Code() Code
}

// ErrorCode returns the code of err, or "" if it has none. The code of an error that stops a run
// is stored with its text, so [State.Result] and package temporal return it in any process.
func ErrorCode(err error) Code {
	if coded, ok := errors.AsType[CodedError](err); ok && coded.Code() != "" {
		return coded.Code()
	}
	switch _, isModelError := errors.AsType[*ModelError](err); {
	case errors.Is(err, ErrBusy):
		return CodeBusy
	case errors.Is(err, ErrLimit):
		return CodeLimit
	case isModelError:
		return CodeModel
	}
	return ""
}

// A modelVisibleError is an error from Errorf.
type modelVisibleError struct{ error }

func (e *modelVisibleError) Unwrap() error { return e.error }

type panicError struct {
	value any
	stack []byte
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

// Format adds the stack for %+v.
func (e *panicError) Format(f fmt.State, _ rune) {
	_, _ = io.WriteString(f, e.Error())
	if f.Flag('+') {
		_, _ = fmt.Fprintf(f, "\n%s", e.stack)
	}
}

// recoverPanic stores a panic in err. It must be deferred directly.
func recoverPanic(err *error) {
	if v := recover(); v != nil {
		*err = &panicError{v, debug.Stack()}
	}
}

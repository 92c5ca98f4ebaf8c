package wield

import (
	"errors"
	"fmt"
	"time"

	"github.com/wield/wield/internal/callid"
)

// callStage is a call's position in its lifecycle, which docs/architecture.md has a diagram of.
type callStage string

const (
	stageWaiting   callStage = "waiting" // needs approval, and the approver has not been asked
	stageUndecided callStage = "asked"   // needs approval, and the approver returned no decision
	stageReady     callStage = "ready"
	stageStarted   callStage = "started" // has side effects, has started and has no result yet
	stageDone      callStage = "done"
)

// A callState is a call of the latest turn, from its validation to its result. Methods
// return a changed copy, which takes effect when its Record is applied to the State.
type callState struct {
	id, name      string
	args          string // the arguments to execute with, after repairs, defaults and edits
	stage         callStage
	timeout       time.Duration
	resultMessage Message // set in stageDone
	answer        *string // the untruncated result of a Final tool

	readOnly, idempotent bool // the tool's traits when the call was validated
	approved, edited     bool
	isRetry              bool // an earlier attempt was interrupted, and may have taken effect

	// These fields describe the change from the previous state, so State.Apply resets them.
	argsChanged bool
	decision    *Decision // for the log; not stored

	prepared preparedCall
}

// A preparedCall caches the outcome of validation. It is not stored, so its tool
// is nil in a call that was loaded, and that call is validated again before it is executed.
type preparedCall struct {
	tool  *Tool
	input toolInput
}

func newCallState(call ToolCall) callState {
	return callState{id: call.ID, name: call.Name, args: string(call.Args), stage: stageReady}
}

func (c callState) toToolCall() ToolCall {
	return ToolCall{ID: c.id, Name: c.name, Args: []byte(c.args)}
}

func (c callState) getSignature() callid.Signature { return callid.NewSignature(c.name, c.args) }

func (c callState) isOpen() bool { return c.stage != stageDone }

func (c callState) awaitsApproval() bool { return c.stage == stageWaiting || c.stage == stageUndecided }

// getResult returns the result of a call that is done, without copying its bytes.
func (c callState) getResult() ToolResult {
	for result := range c.resultMessage.iterateResults {
		return result
	}
	return ToolResult{}
}

// withInput returns the call with the arguments that tool has parsed.
func (c callState) withInput(tool *Tool, input toolInput) callState {
	c.prepared = preparedCall{tool, input}
	if string(input.args) != c.args {
		c.args, c.argsChanged = string(input.args), true
	}
	return c
}

// withResult returns the call in stageDone.
func (c callState) withResult(result ToolResult) callState {
	result.ID, result.Name = c.id, c.name
	c.stage, c.resultMessage = stageDone, NewMessage(RoleTool, result)
	return c
}

// The texts that the model reads for a call that returned no output.
const (
	textFailed      = "The tool failed."
	textInterrupted = "The call was interrupted."
	textUnknown     = "The outcome is unknown: the call may have taken effect. Do not repeat it; check, or tell the user."
)

// withUnknownOutcome changes a failed result to one whose side effect may have occurred.
// It returns a successful or already unknown result unchanged.
func (r ToolResult) withUnknownOutcome() ToolResult {
	if r.Outcome != Failed && r.Outcome != NotRun {
		return r
	}
	r.Outcome, r.Text = Unknown, r.Text+" "+textUnknown
	if !errors.Is(r.Err, ErrUnknownOutcome) {
		r.Err = errors.Join(r.Err, ErrUnknownOutcome)
	}
	return r
}

// newFailedResult returns a result with text for the model and cause for the program.
func newFailedResult(text string, cause error) ToolResult {
	return ToolResult{Text: text, Outcome: Failed, Err: cause}
}

// closeAsInterrupted closes a call that started and whose end was not observed.
func (c callState) closeAsInterrupted(cause error) callState {
	return c.withResult(newFailedResult(textInterrupted, cause).withUnknownOutcome())
}

// closeAsNotRun closes a call without executing it. A retry is closed as
// interrupted instead, since its earlier attempt may have taken effect.
func (c callState) closeAsNotRun(text string, cause error) callState {
	if c.isRetry {
		return c.closeAsInterrupted(cause)
	}
	return c.withResult(ToolResult{Text: text, Outcome: NotRun, Err: cause})
}

// closeIfOpen closes a call that the run will not continue, according to its stage.
func (c callState) closeIfOpen(cause error) callState {
	switch {
	case c.stage == stageDone:
		return c
	case c.stage == stageStarted:
		return c.closeAsInterrupted(cause)
	case c.awaitsApproval():
		return c.closeAsNotRun("This call was not run: it needs an approval that has not been given.", cause)
	}
	return c.closeAsNotRun("This call was not run to its end, and had no effect: the run stopped.", cause)
}

// closeAsUnsafeRepeat closes a call that equals an earlier one whose outcome is unknown.
func (c callState) closeAsUnsafeRepeat() callState {
	return c.closeAsNotRun("This call was not run: the same call was made before, and may have taken effect. Check, or tell the user.",
		errors.New("wield: an identical earlier call has an unknown outcome"))
}

// applyDecision denies, approves or edits the call. Edited arguments are validated against tools.
func (c callState) applyDecision(decision Decision, tools *toolset, maxResultBytes int) (callState, error) {
	c.decision = &decision
	if !decision.Allow {
		text := "This call was denied, and was not run."
		if decision.Reason != "" {
			text += " Reason: " + decision.Reason
		}
		return c.closeAsNotRun(truncateText(text, maxResultBytes), errors.New("wield: the call was denied")), nil
	}
	c.stage, c.approved = stageReady, true
	if len(decision.Args) == 0 {
		return c, nil
	}
	tool := tools.byName[c.name]
	if tool == nil {
		return c, fmt.Errorf("wield: edit call %q: the agent has no tool %q", c.id, c.name)
	}
	input, err := tool.parseArguments(decision.Args)
	if err != nil {
		return c, fmt.Errorf("wield: edit call %q: %w", c.id, err)
	}
	c.edited = c.edited || string(input.args) != c.args
	return c.withInput(tool, input), nil
}

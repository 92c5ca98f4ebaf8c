package wield

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/wield/wield/schema"
)

// maxToolNameBytes bounds a model-supplied tool name in results and in the log.
const maxToolNameBytes = 200

func (e *Executor) isPermitted(ctx context.Context, tool *Tool) bool {
	return e.agent.Permit == nil || e.agent.Permit(ctx, tool)
}

// validateCall checks a call's tool, permission and arguments, and applies the approval
// rules. It returns the call in stageReady, in stageWaiting, or rejected.
func (e *Executor) validateCall(ctx context.Context, toolCall ToolCall) callState {
	call := newCallState(toolCall)
	tool := e.tools.byName[call.name]
	if tool == nil || !e.isPermitted(ctx, tool) {
		return e.rejectUnavailableTool(ctx, call)
	}
	input, err := tool.parseArguments(toolCall.Args)
	if invalid, ok := errors.AsType[*schema.Error](err); ok {
		return e.rejectCall(call, "This call was not run. Correct its arguments and call again.\n"+invalid.Error(), err)
	} else if err != nil {
		return call.withResult(newFailedResult(textFailed, err))
	}
	call = call.withInput(tool, input)
	call.readOnly, call.idempotent = tool.traits.ReadOnly, tool.traits.Idempotent
	call.timeout = max(time.Millisecond, e.getTimeout(tool).Truncate(time.Millisecond)) // Records store milliseconds.
	if tool.needsApproval(ctx, input) {
		call.stage = stageWaiting
	}
	return call
}

// revalidateCall repeats the checks immediately before execution, since permissions, and after
// a deploy the tool itself, may have changed. The call may be rejected or need approval again.
func (e *Executor) revalidateCall(ctx context.Context, call callState) (_ callState, canExecute bool) {
	if tool := call.prepared.tool; tool != nil {
		if !e.isPermitted(ctx, tool) {
			return e.rejectUnavailableTool(ctx, call), false
		}
		if !call.approved && tool.needsApproval(ctx, call.prepared.input) {
			call.stage = stageWaiting
			return call, false
		}
		return call, true
	}
	current := e.validateCall(ctx, call.toToolCall())
	if call.isRetry && !current.idempotent { // The call is now rejected, or no longer safe to retry.
		return call.closeAsInterrupted(current.getResult().Err), false
	}
	current.edited, current.isRetry = call.edited, call.isRetry
	if current.stage == stageWaiting && call.approved && current.args == call.args {
		current.stage, current.approved = stageReady, true
	}
	// A call with side effects must be recorded as started, which a read-only one was not.
	gainedSideEffects := call.readOnly && !current.readOnly
	return current, current.stage == stageReady && !gainedSideEffects
}

// rejectCall closes a call without executing it, with text for the model and cause for the program.
func (e *Executor) rejectCall(call callState, text string, cause error) callState {
	return call.closeAsNotRun(truncateText(text, e.agent.MaxResultBytes), cause)
}

// rejectUnavailableTool gives the model the same text for an unknown tool and a forbidden one.
func (e *Executor) rejectUnavailableTool(ctx context.Context, call callState) callState {
	permitted := slices.DeleteFunc(slices.Clone(e.tools.eagerTools), func(tool *Tool) bool { return !e.isPermitted(ctx, tool) })
	name := truncateText(call.name, maxToolNameBytes)
	cause := fmt.Errorf("wield: no tool is named %q", name)
	if e.tools.byName[call.name] != nil {
		cause = fmt.Errorf("wield: the caller may not use the tool %q", name)
	}
	return e.rejectCall(call, fmt.Sprintf("No tool named %q is available. The tools are: %s", name, formatToolNames(permitted)), cause)
}

// requestApproval asks the approver about a call and applies its decision. If there is
// no approver or it returns ErrPaused, the call is returned in stageUndecided.
func (e *Executor) requestApproval(ctx context.Context, call callState) (callState, error) {
	call.stage = stageUndecided
	if e.agent.Approver == nil {
		return call, nil
	}
	decision, err := e.agent.Approver(ctx, call.toToolCall())
	switch {
	case errors.Is(err, ErrPaused):
		return call, nil
	case err != nil:
		return call, fmt.Errorf("wield: approve %s: %w", call.name, err)
	case decision.ID != "" && decision.ID != call.id:
		return call, fmt.Errorf("wield: the approver was asked about call %q and returned a decision for %q", call.id, decision.ID)
	}
	return call.applyDecision(decision, e.tools, e.agent.MaxResultBytes)
}

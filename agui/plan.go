package agui

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wield/wield"
	"github.com/wield/wield/schema"
)

// A requestPlan is the action that a request requires on its thread. The zero plan runs nothing.
type requestPlan struct {
	begin     bool // begin a run with the newest message
	resume    bool
	decisions []wield.Decision
}

// planRequest compares a request with the stored thread. It ignores messages and decisions
// that the thread already has, so requests are idempotent.
func (t toolView) planRequest(in *runInput, thread *wield.Result) (requestPlan, error) {
	var (
		isStored, isLatest bool // the request's newest message is in the thread, and is also the thread's newest
		callIDs            = map[string]bool{}
	)
	for i, m := range thread.Messages {
		if m.Role() == wield.RoleUser {
			isLatest = getUserMessageID(m, i) == in.newestID
			isStored = isStored || isLatest
		}
		for _, call := range m.ToolCalls() {
			callIDs[call.ID] = true
		}
	}
	p := requestPlan{begin: in.newestID != "" && !isStored}
	decided := map[string]bool{}
	for _, d := range in.decisions {
		if !callIDs[d.ID] || decided[d.ID] {
			return p, &conflictError{"not_waiting", fmt.Sprintf("This thread has no interrupt %.100q, or the request has two decisions for it.", d.ID)}
		}
		decided[d.ID] = true
		if call := findCall(thread.Pending, d.ID); call != nil {
			if err := t.checkEdit(*call, d); err != nil {
				return p, err
			}
			p.decisions = append(p.decisions, d)
		}
	}
	if thread.Status == wield.StatusPaused && (p.begin || len(p.decisions) > 0) && len(p.decisions) < len(thread.Pending) {
		return p, &conflictError{"pending", "Calls are waiting for approval. Answer or cancel every interrupt in \"resume\"."}
	}
	if p.begin && slices.ContainsFunc(p.decisions, func(d wield.Decision) bool { return d.Allow }) {
		return p, &conflictError{"pending", "A request cannot contain both a new message and an approval. Send it once the approved call has run."}
	}
	isInterrupted := thread.Status == wield.StatusStopped || thread.Status == wield.StatusRunning
	isRepeated := isLatest || in.newestID == "" && len(in.decisions) > 0 && isInLatestRun(thread, in.decisions[0].ID)
	p.resume = !p.begin && (len(p.decisions) > 0 || isInterrupted && isRepeated)
	return p, nil
}

// isInLatestRun reports whether the call with the given id was made after the user's last message.
func isInLatestRun(thread *wield.Result, id string) bool {
	for _, m := range slices.Backward(thread.Messages) {
		if m.Role() == wield.RoleUser {
			break
		}
		if findCall(m.ToolCalls(), id) != nil {
			return true
		}
	}
	return false
}

func (t toolView) checkEdit(call wield.ToolCall, d wield.Decision) error {
	if len(d.Args) == 0 {
		return nil
	}
	if !t.isEditable(call) {
		return &conflictError{"bad_edit", "This call has redacted arguments, so it cannot be edited. Allow or deny it."}
	}
	_, err := t[call.Name].Check(d.Args)
	if invalid, ok := errors.AsType[*schema.Error](err); ok {
		return &conflictError{"bad_edit", "The edited arguments are not valid.\n" + invalid.Error()}
	}
	return err
}

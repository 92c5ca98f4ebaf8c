package wield

import "context"

// newStreamObserver returns an observer that emits a turn's events, and starts its
// read-only calls speculatively while the reply is still streaming.
func (r *runner) newStreamObserver(ctx context.Context) observer {
	return observer{
		onCallHint: func(call ToolCall) { r.startSpeculativeCall(ctx, call) },
		emit: func(event Event) bool {
			if _, isRetry := event.(Retry); isRetry {
				r.resetSpeculation()
			}
			return r.emit(event)
		},
	}
}

// startSpeculativeCall starts a call of the streaming reply if it is read-only, valid,
// needs no approval and follows no call with side effects.
func (r *runner) startSpeculativeCall(ctx context.Context, hint ToolCall) {
	if tool := r.executor.tools.byName[hint.Name]; tool != nil && !tool.traits.ReadOnly {
		r.speculationBlocked = true
	}
	if r.speculationBlocked {
		return
	}
	var running *runningCall
	if call, _ := r.executor.admitCall(ctx, r.state, hint.clone(), len(r.speculativeCalls)); call.stage == stageReady {
		call.argsChanged = false // The reply's record stores the arguments.
		running = r.startCall(ctx, new(r.state.newCallAction(ActionExecute, call)))
	}
	r.speculativeCalls = append(r.speculativeCalls, running)
}

// takeSpeculativeCall removes and returns the speculative execution of the call with the given id, or nil.
func (r *runner) takeSpeculativeCall(id string) (running *runningCall) {
	if i := r.state.findCall(id); i < len(r.speculativeCalls) {
		running, r.speculativeCalls[i] = r.speculativeCalls[i], nil
	}
	return running
}

// cancelMismatchedCalls cancels each speculative call that differs from the call at its
// index in the complete reply, or that follows an open call with side effects there.
func (r *runner) cancelMismatchedCalls(calls []callState) {
	isBlocked := false
	for i, running := range r.speculativeCalls {
		if i >= len(calls) || calls[i].isOpen() && !calls[i].readOnly {
			isBlocked = true
		}
		if running == nil {
			continue
		}
		if started := &running.action.call; isBlocked || calls[i].stage != stageReady || calls[i].name != started.name || calls[i].args != started.args {
			running.cancelAndWait()
			r.speculativeCalls[i] = nil
		}
	}
}

// resetSpeculation cancels all speculative calls and discards their progress updates.
func (r *runner) resetSpeculation() {
	r.cancelMismatchedCalls(nil)
	r.speculativeCalls, r.speculationBlocked = r.speculativeCalls[:0], false
	for range len(r.progress) {
		<-r.progress
	}
}

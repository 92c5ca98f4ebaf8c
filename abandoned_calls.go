package wield

import (
	"context"
	"slices"
	"sync"
	"time"
)

// An abandonedCall is a call with side effects that is still running after its timeout or
// cancellation. No call with side effects and the same exclusion key may start until it returns.
type abandonedCall struct {
	id        string
	done      <-chan struct{}
	exemptIDs map[string]bool // calls of other conversations that share its Binding
}

// abandonedCalls is process-wide, since a run may pause and be loaded from its
// store into a new State while the call is still running.
var abandonedCalls = struct {
	sync.Mutex
	byExclusionKey map[string][]*abandonedCall
}{byExclusionKey: map[string][]*abandonedCall{}}

// maxAbandonedCallWait bounds the wait for an abandoned call, so that the run still reaches its answer.
const maxAbandonedCallWait = 5 * time.Second

// addAbandonedCall registers a call until done is closed.
func addAbandonedCall(exclusionKey, id string, done <-chan struct{}) {
	call := &abandonedCall{id: id, done: done, exemptIDs: map[string]bool{}}
	abandonedCalls.Lock()
	defer abandonedCalls.Unlock()
	calls := abandonedCalls.byExclusionKey
	calls[exclusionKey] = append(calls[exclusionKey], call)
	go func() {
		<-done
		abandonedCalls.Lock()
		defer abandonedCalls.Unlock()
		calls[exclusionKey] = slices.DeleteFunc(calls[exclusionKey], func(other *abandonedCall) bool { return other == call })
		if len(calls[exclusionKey]) == 0 {
			delete(calls, exclusionKey)
		}
	}()
}

// waitForAbandonedCalls waits up to timeout for each abandoned call that blocks the
// call with the given id, and reports whether all of them have returned.
func waitForAbandonedCalls(ctx context.Context, exclusionKey, id string, timeout time.Duration) bool {
	var blocking []*abandonedCall
	abandonedCalls.Lock()
	for _, call := range abandonedCalls.byExclusionKey[exclusionKey] {
		if !call.exemptIDs[id] {
			blocking = append(blocking, call)
		}
		delete(call.exemptIDs, id)
	}
	abandonedCalls.Unlock()
	return !slices.ContainsFunc(blocking, func(call *abandonedCall) bool {
		return !waitForClose(ctx, call.done, min(timeout, maxAbandonedCallWait))
	})
}

// exemptUnrelatedCalls exempts the calls in reply from each abandoned call that is not in
// history. Conversations may share a Binding, and a hung tool in one must not block the others.
func exemptUnrelatedCalls(exclusionKey string, history []Message, reply Message) {
	abandonedCalls.Lock()
	defer abandonedCalls.Unlock()
	for _, abandoned := range abandonedCalls.byExclusionKey[exclusionKey] {
		isUnrelated := !containsCall(history, func(id string) bool { return id == abandoned.id })
		for _, call := range reply.getData().calls {
			abandoned.exemptIDs[call.ID] = isUnrelated
		}
	}
}

// waitForClose reports whether done is closed before timeout elapses or ctx ends.
func waitForClose(ctx context.Context, done <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return false
}

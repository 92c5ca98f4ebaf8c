package wield

import (
	"context"
	"errors"
)

// A runner drives a State in this process, for one run or resumption. Its methods
// run on the goroutine that consumes the events.
type runner struct {
	executor *Executor
	journal  *Journal
	state    *State           // the journal's state
	emit     func(Event) bool // nil unless the run is streamed
	observer observer

	semaphore          chan struct{} // bounds the concurrent calls at Agent.MaxParallel
	progress           chan *Progress
	speculativeCalls   []*runningCall // by index in the streaming reply; nil for a call that did not start
	speculationBlocked bool           // the streaming reply has a call with side effects
	emittedCount       int            // the results of the latest turn that have been emitted
}

// runSteps commits first, then steps until the run ends or pauses. It returns an error only
// if a record could not be stored or applied; the state holds any other error.
func (r *runner) runSteps(ctx context.Context, first Record, emit func(Event) bool) error {
	if emit != nil {
		var cancel context.CancelCauseFunc
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(errConsumerStopped) // This also runs if the consumer panics.
		r.emit = func(event Event) bool {
			isReading := emit(event)
			if !isReading {
				cancel(errConsumerStopped)
			}
			return isReading
		}
		r.observer = r.newStreamObserver(ctx)
	}
	defer r.resetSpeculation()
	r.emittedCount = max(0, r.state.findFirstOpenCall())
	err := r.commitRecord(ctx, first, nil)
	for err == nil {
		record, actions := r.state.Step()
		if len(actions) > 0 && ctx.Err() != nil {
			return r.stopRun(ctx, ctx.Err())
		}
		if record.IsZero() && len(actions) == 0 {
			return nil
		}
		// Unlike a result, a start that could not be stored is not applied: the call does not run.
		if err := r.journal.storeRecord(ctx, record); err != nil {
			return err
		}
		if err = r.applyRecord(ctx, record, nil); err == nil && len(actions) > 0 {
			err = r.runActions(ctx, actions)
		}
	}
	return err
}

// runActions performs the actions of one step and commits their records.
func (r *runner) runActions(ctx context.Context, actions []Action) error {
	action := &actions[0]
	if action.Kind == ActionExecute && (len(actions) > 1 || r.emit != nil) {
		return r.runConcurrentCalls(ctx, actions)
	}
	if action.Kind == ActionGenerate {
		r.resetSpeculation()
	}
	record, reply, err := r.executor.executeAction(ctx, action, r.observer)
	if err != nil {
		r.resetSpeculation()
		return r.stopRun(ctx, err)
	}
	if reply != nil {
		r.cancelMismatchedCalls(record.calls)
		r.emittedCount = 0
	}
	return r.commitRecord(ctx, record, reply)
}

// A runningCall is an ActionExecute that runs on its own goroutine.
type runningCall struct {
	action *Action
	record Record // set before done is closed
	cancel context.CancelFunc
	done   chan struct{}
}

// runConcurrentCalls starts the calls that speculation has not, and commits their results in order.
func (r *runner) runConcurrentCalls(ctx context.Context, actions []Action) error {
	calls := make([]*runningCall, len(actions))
	for i := range actions {
		calls[i] = r.takeSpeculativeCall(actions[i].call.id)
		if calls[i] == nil {
			calls[i] = r.startCall(ctx, &actions[i])
		}
	}
	defer func() { // No call may outlive a failed commit or a panic in the consumer.
		for _, call := range calls {
			call.cancelAndWait()
		}
	}()
	for i, running := range calls {
		r.waitForCall(running)
		if call, id := &running.record.calls[0], actions[i].call.id; call.id != id { // A speculative call started before its id was final.
			call.id = id
			if call.stage == stageDone {
				*call = call.withResult(call.getResult())
			}
		}
		if err := r.commitRecord(ctx, running.record, nil); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) startCall(ctx context.Context, action *Action) *runningCall {
	if r.semaphore == nil {
		r.semaphore = make(chan struct{}, r.executor.agent.MaxParallel)
	}
	if r.emit != nil && r.progress == nil {
		progress := make(chan *Progress, 16)
		r.progress = progress
		r.observer.onProgress = func(update Progress) {
			select {
			case progress <- &update:
			default: // Drop the update rather than slow the tool.
			}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	call := &runningCall{action: action, cancel: cancel, done: make(chan struct{})}
	executor, semaphore, onProgress := r.executor, r.semaphore, r.observer.onProgress
	go func() {
		defer close(call.done)
		defer cancel()
		select {
		case semaphore <- struct{}{}:
			defer func() { <-semaphore }()
		case <-ctx.Done(): // executeAction then returns the call without executing it.
		}
		call.record, _, _ = executor.executeAction(ctx, action, observer{onProgress: onProgress}) // ActionExecute returns no error.
	}()
	return call
}

func (c *runningCall) cancelAndWait() {
	c.cancel()
	<-c.done
}

// waitForCall emits progress events until call returns, which its timeout guarantees.
func (r *runner) waitForCall(call *runningCall) {
	for {
		select {
		case update := <-r.progress:
			r.emit(*update)
		case <-call.done:
			for range len(r.progress) {
				r.emit(*<-r.progress)
			}
			return
		}
	}
}

// commitRecord stores and applies record. If storing fails it still applies the
// record, so that the Result shows what happened, but does not emit reply.
func (r *runner) commitRecord(ctx context.Context, record Record, reply *Reply) error {
	err := r.journal.storeRecord(ctx, record)
	if err != nil {
		reply = nil
	}
	return errors.Join(err, r.applyRecord(ctx, record, reply))
}

// applyRecord applies and logs record, then emits reply and the results that are next in order.
// Emitting comes last, so that a panic in the consumer cannot leave the state behind the store.
func (r *runner) applyRecord(ctx context.Context, record Record, reply *Reply) error {
	state, resultsStart := r.state, len(r.state.messages)
	if err := state.Apply(record); err != nil {
		return err
	}
	r.executor.Log(ctx, state.id, record)
	if r.emit == nil || record.IsZero() || record.data.RunKey != "" {
		return nil
	}
	if reply != nil {
		emitReply(reply, r.emit)
	}
	if record.data.Reply.data != nil {
		resultsStart++
	}
	// If the record closed the turn, its results have moved from state.calls to the history.
	for results := state.messages[resultsStart:]; r.emittedCount < len(results); r.emittedCount++ {
		r.emit(results[r.emittedCount].ToolResults()[0])
	}
	for ; r.emittedCount < len(state.calls) && !state.calls[r.emittedCount].isOpen(); r.emittedCount++ {
		r.emit(state.calls[r.emittedCount].getResult().clone())
	}
	return nil
}

// stopRun stops the run with cause. Open calls stay open in the store, and the
// consumer receives the placeholder results that Result.Messages has for them.
func (r *runner) stopRun(ctx context.Context, cause error) error {
	if ctx.Err() != nil && !errors.Is(cause, ctx.Err()) {
		cause = errors.Join(ctx.Err(), cause)
	}
	err := r.commitRecord(ctx, r.state.Stop(cause), nil)
	for ; r.emit != nil && r.emittedCount < len(r.state.calls); r.emittedCount++ {
		r.emit(r.state.calls[r.emittedCount].closeIfOpen(cause).getResult().clone())
	}
	return err
}

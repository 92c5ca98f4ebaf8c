package wield

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
)

// A Conversation is a history that spans several runs. Only one goroutine or process
// runs it at a time; any other gets [ErrBusy]. No method returns a nil [Result].
type Conversation struct {
	agent Agent
	id    string

	mu             sync.Mutex              // held during a run
	session        session                 // zero until the first run
	preloaded      atomic.Pointer[session] // set by Load, so that the next run reads only newer records
	holdsStoreLock atomic.Bool             // set by Lock
}

// A session is a conversation's journal, with the executor whose tools its state refers to.
type session struct {
	executor *Executor
	journal  *Journal
}

// Conversation returns the conversation with the given id in the agent's Store. The
// first run creates it. Anyone who knows an id can read and continue
// that conversation, so derive it from the caller's identity.
func (a Agent) Conversation(id string) *Conversation { return &Conversation{agent: a, id: id} }

// newConversation returns a conversation with a random id, or with none if the agent has no Store.
func (a Agent) newConversation() *Conversation {
	if a.Store == nil {
		return a.Conversation("")
	}
	return a.Conversation(rand.Text())
}

// Run appends messages to the history and runs the agent, as [Agent.Run] does. Calls
// that were still waiting for approval are not executed, and their results say so.
func (c *Conversation) Run(ctx context.Context, messages ...Message) (*Result, error) {
	return c.runWithHooks(ctx, runInput{messages: messages}, nil)
}

// Stream is [Conversation.Run] with the events of [Agent.Stream].
func (c *Conversation) Stream(ctx context.Context, messages ...Message) iter.Seq2[Event, error] {
	return c.streamRun(ctx, runInput{messages: messages})
}

// Resume continues a run that paused, stopped or crashed. Each decision applies to one
// call in [Result.Pending], and the others keep waiting. For a decision on any
// other call, such as a repeated decision, the error is [ErrNotWaiting] and nothing runs.
func (c *Conversation) Resume(ctx context.Context, decisions ...Decision) (*Result, error) {
	return c.runWithHooks(ctx, runInput{isResume: true, decisions: decisions}, nil)
}

// ResumeStream is [Conversation.Resume] with the events of [Agent.Stream].
func (c *Conversation) ResumeStream(ctx context.Context, decisions ...Decision) iter.Seq2[Event, error] {
	return c.streamRun(ctx, runInput{isResume: true, decisions: decisions})
}

// Load returns the stored state of the conversation, without running or locking it.
// The error is only that of loading: see [Result.Status] for the run.
func (c *Conversation) Load(ctx context.Context) (*Result, error) {
	loaded := new(session)
	err := c.updateSession(ctx, loaded)
	if err == nil && loaded.journal.Len() == 0 {
		err = fmt.Errorf("%w: %q", ErrNotFound, c.id)
	}
	if err != nil {
		return &Result{ID: c.id, conversation: c}, err
	}
	result, _ := loaded.journal.state.Result()
	result.conversation = c
	c.preloaded.Store(loaded)
	return result, nil
}

// Lock acquires the conversation's lock in the Store until unlock is called, or returns
// [ErrBusy]. Meanwhile, runs on this value use that lock instead of acquiring their own.
// A caller can therefore Load, inspect the result and then run, with no other run in between.
// The lock is not reentrant. Calling unlock more than once has no effect.
func (c *Conversation) Lock(ctx context.Context) (unlock func(), err error) {
	if err := c.checkStore(); err != nil {
		return nil, err
	}
	if c.agent.Store == nil {
		return func() {}, nil
	}
	unlockStore, err := c.agent.Store.Lock(ctx, c.id)
	if err != nil {
		return nil, err
	}
	c.holdsStoreLock.Store(true)
	return sync.OnceFunc(func() {
		c.holdsStoreLock.Store(false)
		unlockStore()
	}), nil
}

// A runInput has either the messages that begin a run or the decisions that resume one.
type runInput struct {
	isResume  bool
	messages  []Message
	decisions []Decision
}

func (in *runInput) buildFirstRecord(state *State) (Record, error) {
	if in.isResume {
		return state.Resume(in.decisions...)
	}
	return state.Begin(rand.Text(), in.messages...)
}

func (c *Conversation) streamRun(ctx context.Context, input runInput) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		isReading := true
		result, err := c.runWithHooks(ctx, input, func(event Event) bool {
			isReading = isReading && yield(event, nil)
			return isReading
		})
		if isReading {
			yield(result, err)
		}
	}
}

// runWithHooks runs the conversation inside each Hook.Run. If emit is nil, replies are not streamed.
func (c *Conversation) runWithHooks(ctx context.Context, input runInput, emit func(Event) bool) (*Result, error) {
	result, err := c.agent.CallRunHooks(ctx, c.id, func(ctx context.Context) (*Result, error) { return c.runLocked(ctx, &input, emit) })
	if result == nil {
		result = &Result{ID: c.id, Status: StatusStopped, Messages: slices.Clone(input.messages)}
	}
	result.conversation = c
	return result, err
}

func (c *Conversation) runLocked(ctx context.Context, input *runInput, emit func(Event) bool) (*Result, error) {
	if !c.mu.TryLock() {
		return nil, ErrBusy
	}
	defer c.mu.Unlock()
	if c.agent.Store != nil && c.id != "" && !c.holdsStoreLock.Load() {
		unlock, err := c.agent.Store.Lock(ctx, c.id)
		if err != nil {
			return nil, err
		}
		defer unlock()
	}
	if loaded := c.preloaded.Swap(nil); loaded != nil {
		c.session = *loaded
	}
	if err := c.updateSession(ctx, &c.session); err != nil {
		return nil, err
	}
	journal, state := c.session.journal, c.session.journal.state
	state.run.declaredTools = nil // The caller, and so the permitted tools, may have changed.
	first, err := input.buildFirstRecord(state)
	if err != nil && state.status == "" {
		return nil, err
	}
	if err == nil {
		previousCount := journal.Len()
		err = (&runner{executor: c.session.executor, journal: journal, state: state}).runSteps(ctx, first, emit)
		if journal.Len() > previousCount || c.agent.Store == nil {
			input.isResume, input.decisions = true, nil // A hook that calls next again resumes the run.
		}
	}
	result, runErr := state.Result()
	return result, cmp.Or(err, runErr)
}

func (c *Conversation) checkStore() error {
	switch {
	case c.agent.Store == nil && c.id != "":
		return fmt.Errorf("wield: conversation %q: the agent has no Store; set one, such as new(wield.MemoryStore)", c.id)
	case c.agent.Store != nil && c.id == "":
		return errors.New("wield: the id of a stored conversation must not be empty")
	}
	return nil
}

// updateSession loads the records that s lacks. It first replaces a session that is zero or stale.
func (c *Conversation) updateSession(ctx context.Context, s *session) error {
	if err := c.checkStore(); err != nil {
		return err
	}
	if s.journal == nil || !s.journal.isReusable(ctx) {
		executor, err := c.agent.NewExecutor()
		if err != nil {
			return err
		}
		*s = session{executor, NewJournal(c.agent.Store, executor.NewState(c.id))}
	}
	return s.journal.Load(ctx, nil)
}

package inspector

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/schema"
)

// A runView is a run in the form that the page renders. Its times are in milliseconds on a
// clock that stops while the run waits for approval.
type runView struct {
	ID      int          `json:"id"`
	Thread  string       `json:"thread,omitempty"`
	Title   string       `json:"title"`
	Model   string       `json:"model,omitempty"`
	Started time.Time    `json:"started"`
	Status  wield.Status `json:"status"`
	Error   string       `json:"error,omitempty"`
	Limit   wield.Limit  `json:"limit,omitempty"`
	Elapsed float64      `json:"elapsed"`
	Usage   wield.Usage  `json:"usage"`
	Spans   []span       `json:"spans,omitempty"`
}

// A span is a model's turn or a tool's call.
type span struct {
	IsCall bool    `json:"tool"`
	Name   string  `json:"name"`
	State  string  `json:"state"` // stateRunning, stateSucceeded, or a call's status or outcome
	Start  float64 `json:"start"`
	End    float64 `json:"end"`
	Text   string  `json:"text,omitempty"`
	Error  string  `json:"error,omitempty"`

	Reasoning string       `json:"reasoning,omitempty"`
	FirstText float64      `json:"firstText,omitempty"`
	Finish    wield.Finish `json:"finish,omitempty"`
	Usage     wield.Usage  `json:"usage"`

	RawArgs        string       `json:"sent,omitempty"` // the arguments as the model wrote them
	Args           string       `json:"args,omitempty"` // the arguments as the tool received them
	Repairs        []string     `json:"repairs,omitempty"`
	Files          []wield.File `json:"files,omitempty"`
	NeededApproval bool         `json:"asked,omitempty"` // the call waited for approval

	id string
}

const (
	stateRunning   = "running"
	stateSucceeded = "succeeded"
)

// A timeline builds the spans of one run from the agent's events.
type timeline struct {
	tools   []*wield.Tool
	redact  func(wield.Event) wield.Event
	changes *changeNotifier

	mu        sync.Mutex
	view      runView          // its ID and Thread never change
	origin    time.Time        // the time at which the run's clock reads zero
	openCalls []wield.OpenCall // from the latest Result
}

func (t *timeline) toMillis(instant time.Time) float64 {
	return float64(instant.Sub(t.origin).Microseconds()) / 1000
}

// updateView calls update under the lock with the current time, and notifies the page.
func (t *timeline) updateView(update func(now float64)) {
	t.mu.Lock()
	update(t.toMillis(time.Now()))
	t.mu.Unlock()
	t.changes.notifyChange("runs")
}

// copyView returns the current view. While the run is paused, each unfinished span has
// its call's status, or is queued if its result is held back behind an open call.
func (t *timeline) copyView() *runView {
	t.mu.Lock()
	defer t.mu.Unlock()
	view := t.view
	view.Spans = slices.Clone(view.Spans)
	if view.Status == wield.StatusRunning {
		view.Elapsed = t.toMillis(time.Now())
	}
	for i := range view.Spans {
		span := &view.Spans[i]
		if span.State == stateRunning && view.Status != wield.StatusPaused {
			span.End = view.Elapsed
		} else if span.State == stateRunning {
			span.State = string(wield.CallQueued)
			if j := slices.IndexFunc(t.openCalls, func(call wield.OpenCall) bool { return call.ID == span.id }); j >= 0 {
				span.State = string(t.openCalls[j].Status)
			}
		}
	}
	return &view
}

func (t *timeline) resumeClock() {
	t.updateView(func(float64) {
		t.origin = time.Now().Add(-time.Duration(t.view.Elapsed * float64(time.Millisecond)))
		t.view.Status, t.view.Error = wield.StatusRunning, ""
	})
}

// stopIfPaused ends a paused run that a new message has superseded.
func (t *timeline) stopIfPaused() {
	t.updateView(func(float64) {
		if t.view.Status == wield.StatusPaused {
			t.view.Status = wield.StatusStopped
			t.closeSpans(wield.NotRun)
		}
	})
}

func (t *timeline) closeSpans(outcome wield.Outcome) {
	for i, s := range t.view.Spans {
		if s.State == stateRunning {
			t.view.Spans[i].State = string(outcome)
		}
	}
}

func (t *timeline) startTurn() { t.updateView(func(now float64) { t.ensureTurnSpan(now) }) }

// ensureTurnSpan returns the span of the running turn, and adds one if there is none.
func (t *timeline) ensureTurnSpan(now float64) *span {
	if s := t.findSpan(func(s *span) bool { return !s.IsCall && s.State == stateRunning }); s != nil {
		return s
	}
	return t.addSpan(span{Name: t.view.Model, State: stateRunning, Start: now})
}

func (t *timeline) ensureCallSpan(id, name string, now float64) *span {
	if s := t.findSpan(func(s *span) bool { return s.IsCall && s.id == id }); s != nil {
		return s
	}
	return t.addSpan(span{IsCall: true, id: id, Name: name, State: stateRunning, Start: now, End: now})
}

// findSpan returns the last span that matches, or nil.
func (t *timeline) findSpan(matches func(*span) bool) *span {
	for i := range slices.Backward(t.view.Spans) {
		if matches(&t.view.Spans[i]) {
			return &t.view.Spans[i]
		}
	}
	return nil
}

func (t *timeline) addSpan(s span) *span {
	t.view.Spans = append(t.view.Spans, s)
	return &t.view.Spans[len(t.view.Spans)-1]
}

// recordEvent adds an event of the agent's stream to the timeline.
func (t *timeline) recordEvent(event wield.Event, err error) {
	switch e := event.(type) {
	case wield.TextDelta, wield.ReasoningDelta: // The chat shows the text, so the page is not notified.
		t.mu.Lock()
		defer t.mu.Unlock()
		now := t.toMillis(time.Now())
		s := t.ensureTurnSpan(now)
		s.FirstText = cmp.Or(s.FirstText, now)
	case wield.Retry:
		t.updateView(func(now float64) {
			s := t.ensureTurnSpan(now)
			s.State, s.End, s.Error = string(wield.Failed), now, fmt.Sprint(e.Err)
			t.ensureTurnSpan(now)
		})
	case *wield.Reply:
		t.recordReply(e)
	case wield.ToolCall:
		t.recordCall(e)
	case wield.Progress:
		t.recordProgress(e)
	case wield.ToolResult:
		t.recordResult(e)
	case *wield.Result:
		t.recordRunEnd(e, err)
	}
}

func (t *timeline) recordReply(reply *wield.Reply) {
	t.updateView(func(now float64) {
		s := t.ensureTurnSpan(now)
		s.State, s.End, s.Name = stateSucceeded, now, cmp.Or(reply.Model, s.Name)
		s.Text, s.Finish, s.Usage = reply.Text(), reply.Finish, reply.Usage
		t.view.Usage = t.view.Usage.Add(reply.Usage)
		for _, part := range reply.Message.Parts() {
			if reasoning, ok := part.(wield.Reasoning); ok {
				s.Reasoning += reasoning.Text
			}
		}
	})
}

func (t *timeline) recordCall(call wield.ToolCall) {
	redacted, repairs := t.redact(call).(wield.ToolCall), t.listRepairs(call)
	t.updateView(func(now float64) {
		s := t.ensureCallSpan(call.ID, redacted.Name, now)
		s.RawArgs, s.Repairs = string(redacted.Args), repairs
	})
}

// listRepairs returns the repairs that the call's arguments need. After an approval the
// result does not list them, since the store keeps the repaired arguments.
func (t *timeline) listRepairs(call wield.ToolCall) []string {
	tools, err := wield.Select(t.tools, call.Name)
	if err != nil {
		return nil
	}
	argsSchema, err := schema.Parse(tools[0].Schema())
	if err != nil {
		return nil
	}
	repaired, repairs, err := argsSchema.Read(call.Args, nil)
	if err != nil {
		return nil
	}
	for i, repair := range repairs {
		repairs[i] = tools[0].Redact(repaired, repair)
	}
	return repairs
}

func (t *timeline) recordProgress(progress wield.Progress) {
	progress = t.redact(progress).(wield.Progress)
	t.updateView(func(now float64) {
		if s := t.ensureCallSpan(progress.ID, progress.Name, now); s.State == stateRunning {
			s.Text = progress.Text
		}
	})
}

func (t *timeline) recordResult(result wield.ToolResult) {
	result = t.redact(result).(wield.ToolResult)
	t.updateView(func(now float64) {
		s := t.ensureCallSpan(result.ID, result.Name, now)
		s.State, s.Text, s.Files, s.Error = cmp.Or(string(result.Outcome), stateSucceeded), result.Text, result.Files, ""
		if result.Err != nil && result.Outcome != wield.NotRun { // The text of a rejection already has its cause.
			s.Error = fmt.Sprintf("%+v", result.Err)
		}
		if !result.Started.IsZero() { // It is zero if the call did not run, or its result was loaded from the store.
			s.Args = string(result.Args)
			s.Start, s.End = t.toMillis(result.Started), t.toMillis(result.Started.Add(result.Duration))
		}
		if t.view.Thread == "" { // A call from the form is a run of its own, whose status is its outcome.
			t.view.Status, t.view.Elapsed = cmp.Or(wield.Status(result.Outcome), wield.StatusDone), now
		}
	})
}

func (t *timeline) recordRunEnd(result *wield.Result, err error) {
	t.updateView(func(now float64) {
		t.view.Status, t.view.Limit, t.view.Usage, t.view.Elapsed = result.Status, result.Limit, result.Usage, now
		t.openCalls = result.OpenCalls()
		if result.Status == wield.StatusPaused {
			for _, call := range result.Pending {
				t.ensureCallSpan(call.ID, call.Name, now).NeededApproval = true
			}
			return
		}
		if err != nil {
			t.view.Error = err.Error()
		}
		if s := t.findSpan(func(s *span) bool { return s.State == stateRunning }); s != nil {
			s.End = now
		}
		t.closeSpans(wield.Failed)
	})
}

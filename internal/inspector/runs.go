package inspector

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/terminal"
)

const maxRuns = 200

// runRegistry holds the latest runs and calls from the form, oldest first.
type runRegistry struct {
	changes *changeNotifier

	mu        sync.Mutex
	timelines []*timeline
	count     int
}

// beginRun adds a run. A call from the form has no thread or model.
func (rs *runRegistry) beginRun(thread, title, model string, tools []*wield.Tool) *timeline {
	if earlier := rs.findLatestRun(thread); earlier != nil && thread != "" {
		earlier.stopIfPaused()
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.count++
	r := &timeline{
		view:  runView{ID: rs.count, Thread: thread, Title: title, Model: model, Started: time.Now(), Status: wield.StatusRunning},
		tools: tools, redact: terminal.NewConsole(nil, nil, nil, tools).Redact, changes: rs.changes, origin: time.Now(),
	}
	rs.timelines = append(slices.Delete(rs.timelines, 0, max(0, len(rs.timelines)+1-maxRuns)), r)
	rs.changes.notifyChange("runs")
	return r
}

// resumeRun restarts and returns a thread's latest run, or returns nil if it has been evicted.
func (rs *runRegistry) resumeRun(thread string) *timeline {
	r := rs.findLatestRun(thread)
	if r != nil {
		r.resumeClock()
	}
	return r
}

func (rs *runRegistry) findLatestRun(thread string) *timeline {
	return rs.findRun(func(r *timeline) bool { return r.view.Thread == thread })
}

func (rs *runRegistry) findRun(match func(*timeline) bool) *timeline {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, r := range slices.Backward(rs.timelines) {
		if match(r) {
			return r
		}
	}
	return nil
}

// handleList returns the runs without their spans, newest first.
func (rs *runRegistry) handleList(*http.Request) (any, error) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	views := make([]*runView, 0, len(rs.timelines))
	for _, r := range slices.Backward(rs.timelines) {
		view := r.copyView()
		view.Spans = nil
		views = append(views, view)
	}
	return views, nil
}

func (rs *runRegistry) handleDetail(req *http.Request) (any, error) {
	r := rs.findRun(func(r *timeline) bool { return strconv.Itoa(r.view.ID) == req.PathValue("id") })
	if r == nil {
		return nil, fmt.Errorf("the run %q has been evicted; the inspector keeps the latest %d", req.PathValue("id"), maxRuns)
	}
	return r.copyView(), nil
}

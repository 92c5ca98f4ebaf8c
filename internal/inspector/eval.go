package inspector

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"sync"

	"github.com/wield/wield/eval"
)

// evalState is what the page shows besides the report.
type evalState struct {
	Running bool   `json:"running"`
	Done    int    `json:"done"`
	Total   int    `json:"total"`
	Cases   string `json:"cases"`  // the name of the file that was last run
	Source  string `json:"source"` // the name of the file that the report comes from
	Reports int    `json:"reports"`
	Error   string `json:"error"`
}

// An evaluator runs one eval at a time, which continues if the page is closed.
type evaluator struct {
	changes *changeNotifier
	running sync.WaitGroup

	mu     sync.Mutex
	state  evalState
	cases  []eval.Case
	report *eval.Report
	cancel context.CancelFunc
}

var errEvalRunning = errors.New("an eval is running; stop it, or wait until it finishes")

// updateState calls f under the lock, and notifies the page.
func (e *evaluator) updateState(f func() error) error {
	defer e.changes.notifyChange("eval")
	e.mu.Lock()
	defer e.mu.Unlock()
	return f()
}

func (e *evaluator) setReport(report *eval.Report, source string) {
	e.report, e.state.Source = report, source
	e.state.Reports++
}

func (e *evaluator) handleStatus(*http.Request) (any, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.state, nil
}

// handleGetReport returns the report as JSON text.
func (e *evaluator) handleGetReport(*http.Request) (any, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	data, err := json.Marshal(e.report)
	return string(data), err
}

// handleOpenReport shows the saved report that is the request's body.
func (e *evaluator) handleOpenReport(r *http.Request) (any, error) {
	report, err := eval.ReadReport(r.Body)
	if err != nil {
		return nil, err
	}
	return true, e.updateState(func() error {
		e.setReport(report, r.URL.Query().Get("name"))
		e.state.Error = ""
		return nil
	})
}

// handleStop ends the eval, and keeps a report of the finished cases.
func (e *evaluator) handleStop(*http.Request) (any, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.cancel != nil {
		e.cancel()
	}
	return true, nil
}

// handleRunEval starts the cases in the request's body or, if it names no file, the
// last ones again, on the current model and tools.
func (s *Inspector) handleRunEval(r *http.Request) (_ any, err error) {
	var cases []eval.Case
	name, e := r.URL.Query().Get("name"), s.evals
	if name != "" {
		if cases, err = eval.Read(r.Body, name); err != nil {
			return nil, err
		}
	}
	agent, spec, release, err := s.acquireAgent(r.Context())
	if err != nil {
		return nil, err
	}
	err = e.updateState(func() error {
		if e.state.Running {
			return errEvalRunning
		}
		if name != "" {
			e.cases, e.state.Cases = cases, name
		}
		var ctx context.Context
		ctx, e.cancel = context.WithCancel(context.Background())
		e.state.Running, e.state.Error, e.state.Done, e.state.Total = true, "", 0, len(e.cases)
		suite := eval.Suite{Cases: e.cases}
		e.running.Go(func() {
			defer release()
			e.runSuite(ctx, suite, eval.Variant{Name: spec, Agent: agent})
		})
		return nil
	})
	if err != nil {
		release()
	}
	return true, err
}

func (e *evaluator) runSuite(ctx context.Context, suite eval.Suite, variant eval.Variant) {
	suite.Progress = func(done, total int) {
		_ = e.updateState(func() error { e.state.Done, e.state.Total = done, total; return nil })
	}
	report, err := suite.Run(ctx, variant)
	_ = e.updateState(func() error {
		if report != nil {
			e.setReport(report, e.state.Cases)
		}
		e.state.Running = false
		if err != nil && ctx.Err() == nil {
			e.state.Error = err.Error()
		}
		e.cancel()
		return nil
	})
}

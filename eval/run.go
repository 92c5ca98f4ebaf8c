package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/wield/wield"
)

// The defaults of a [Suite].
const (
	DefaultConcurrency = 4
	DefaultTimeout     = 2 * time.Minute
)

// The defaults for a "local:" model, whose server handles one request at a time and may take minutes for it on a CPU.
const (
	localConcurrency = 1
	localTimeout     = 15 * time.Minute
)

// A Suite is a set of cases, with the settings for running them.
type Suite struct {
	Cases       []Case
	Repeats     int           // the number of requests for each case; zero means one
	Concurrency int           // the maximum number of concurrent requests; zero means DefaultConcurrency, or 1 with a "local:" model
	Timeout     time.Duration // the timeout of one request with its retries; zero means DefaultTimeout, or 15 minutes with a "local:" model

	// Progress, if set, is called at the start and after each request, by one goroutine at a time.
	Progress func(done, total int)
}

// A Variant is a configuration to measure: a model with one version of the tool descriptions.
type Variant struct {
	Name string // empty means the model's name

	// Agent gives the model, the instructions, the tool choice, and the tools for
	// cases that have none. It takes one turn, as in [wield.Binding.Invoke].
	Agent wield.Agent
}

// Run sends every case to every variant, and runs no tool. It sends nothing if a
// case expects a tool or parameter that a variant lacks.
//
// A failed request is recorded in the report, and is not an error. If ctx is done or an
// API key is rejected, Run returns the cause with a partial report.
func (s Suite) Run(ctx context.Context, variants ...Variant) (*Report, error) {
	tasks, err := s.buildTasks(variants)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(variants, Variant.isLocal) {
		s.Concurrency, s.Timeout = cmp.Or(s.Concurrency, localConcurrency), cmp.Or(s.Timeout, localTimeout)
	}
	repeats := max(1, s.Repeats)
	trials := make([][]Trial, len(variants))
	for v := range trials {
		trials[v] = make([]Trial, len(s.Cases)*repeats)
	}
	total, start := len(variants)*len(s.Cases)*repeats, time.Now()
	reportProgress := s.newProgressCounter(total)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(cmp.Or(s.Concurrency, DefaultConcurrency))
	// Iterate over variants first and repeats last, so that an interrupted run compares variants on the same cases.
	for i := 0; i < total && groupCtx.Err() == nil; i++ {
		v, c, repeat := i%len(variants), i/len(variants)%len(s.Cases), i/len(variants)/len(s.Cases)
		group.Go(func() error {
			if groupCtx.Err() != nil {
				return nil
			}
			trial, err := s.runTrial(groupCtx, variants[v].Agent, tasks[v][c])
			if err != nil && groupCtx.Err() != nil {
				return nil // The run was cancelled, so this failure is not the model's.
			}
			trial.Case, trial.Repeat = c, repeat
			trials[v][c*repeats+repeat] = trial
			reportProgress()
			if failure, ok := errors.AsType[*wield.ModelError](err); ok && failure.Kind == wield.KindAuth {
				return err
			}
			return nil
		})
	}
	err = group.Wait()

	report := &Report{Version: reportVersion, Repeats: repeats, Seconds: time.Since(start).Seconds()}
	for _, t := range tasks[0] {
		report.Cases = append(report.Cases, Question{ID: t.ID, Text: t.lastUserText(), Want: t.Calls})
	}
	for v, variant := range variants {
		done := slices.DeleteFunc(trials[v], func(t Trial) bool { return t.Verdict == "" })
		report.Partial = report.Partial || len(done) < len(trials[v])
		report.addSummary(variant.getName(v), done)
	}
	if report.Partial && err == nil {
		err = context.Cause(ctx)
	}
	return report, err
}

func (v Variant) getName(i int) string {
	if model, ok := v.Agent.Model.(fmt.Stringer); ok && v.Name == "" {
		return model.String()
	}
	return cmp.Or(v.Name, "variant "+strconv.Itoa(i+1))
}

func (v Variant) isLocal() bool {
	model, ok := v.Agent.Model.(fmt.Stringer)
	return ok && strings.HasPrefix(model.String(), "local:")
}

// newProgressCounter returns a function that reports one more request as done.
func (s Suite) newProgressCounter(total int) func() {
	if s.Progress == nil {
		return func() {}
	}
	var mu sync.Mutex
	done := 0
	s.Progress(done, total)
	return func() {
		mu.Lock()
		defer mu.Unlock()
		done++
		s.Progress(done, total)
	}
}

// buildTasks validates the suite, and returns the tasks of each variant.
func (s Suite) buildTasks(variants []Variant) ([][]task, error) {
	switch {
	case len(s.Cases) == 0:
		return nil, errors.New("eval: Suite.Cases is empty; read cases with eval.ReadFile")
	case len(variants) == 0 || slices.ContainsFunc(variants, func(v Variant) bool { return v.Agent.Model == nil }):
		return nil, errors.New("eval: Run needs at least one variant, and each variant needs an Agent.Model")
	case s.Repeats < 0 || s.Concurrency < 0 || s.Timeout < 0:
		return nil, errors.New("eval: Repeats, Concurrency and Timeout cannot be negative; leave them zero for their defaults")
	}
	tasks := make([][]task, len(variants))
	var problems []error
	for v, variant := range variants {
		for i, c := range s.Cases {
			c.ID = cmp.Or(c.ID, strconv.Itoa(i+1))
			t, err := newTask(c, variant.Agent.Tools)
			if err != nil && len(variants) > 1 {
				err = fmt.Errorf("with %s: %w", variant.getName(v), err)
			}
			if err != nil && len(problems) < maxProblems {
				problems = append(problems, fmt.Errorf("case %s: %w", c.ID, err))
			}
			tasks[v] = append(tasks[v], t)
		}
	}
	return tasks, errors.Join(problems...)
}

// runTrial sends one request and scores the reply. It returns an error if the request failed.
func (s Suite) runTrial(ctx context.Context, agent wield.Agent, t task) (trial Trial, err error) {
	timeout := cmp.Or(s.Timeout, DefaultTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	agent.Tools = t.Tools
	start := time.Now()
	reply, err := agent.Bind().Invoke(ctx, t.Messages...)
	elapsed := time.Since(start)
	failure, _ := errors.AsType[*wield.ModelError](err)
	switch {
	case err == nil:
		trial = t.scoreCalls(reply.ToolCalls())
		trial.Usage, trial.Text = reply.Usage, reply.Text()
		if trial.Verdict == MissingCall && reply.Finish == wield.FinishLength {
			trial.Reason += " before the output limit"
		}
	case failure != nil && failure.Kind == wield.KindCutOff && !failure.Retryable && ctx.Err() == nil:
		trial, err = Trial{Verdict: CutOff, Reason: "the reply reached the output limit inside a call"}, nil
	case ctx.Err() != nil:
		trial = Trial{Verdict: Failed, Reason: fmt.Sprintf("no reply within %v", timeout)}
	default:
		trial = Trial{Verdict: Failed, Reason: err.Error()}
	}
	if failure != nil {
		trial.Usage = failure.Usage
	}
	trial.Seconds = elapsed.Seconds()
	return trial, err
}

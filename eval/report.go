package eval

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/wield/wield"
)

const reportVersion = 1

// A Report is the outcome of a suite. Package encoding/json saves it, and [ReadReport] reads it back.
type Report struct {
	Version  int        `json:"version"`
	Repeats  int        `json:"repeats"`
	Partial  bool       `json:"partial"` // The run stopped before it sent every request.
	Seconds  float64    `json:"seconds"`
	Cases    []Question `json:"cases"`
	Variants []Summary  `json:"variants"`
}

// A Question is the part of a [Case] that a report records.
type Question struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	Want []Call `json:"want,omitempty"`
}

// A Summary holds the results of one variant. No rate counts a failed request.
type Summary struct {
	Name string `json:"name"`

	Right          Rate `json:"right"`           // replies with the right tools and arguments, and every call runnable
	RightTool      Rate `json:"right_tool"`      // replies that called exactly the expected tools
	RightArguments Rate `json:"right_arguments"` // right replies, among those that called the right tools
	Runnable       Rate `json:"runnable"`        // replies whose calls are all valid after repair, among those with calls
	Needless       Rate `json:"needless"`        // replies with more calls than expected

	Failed        int         `json:"failed"` // requests that got no answer
	Usage         wield.Usage `json:"usage"`
	MedianSeconds float64     `json:"median_seconds"` // the median latency of the answered requests
	P95Seconds    float64     `json:"p95_seconds"`

	// Versus compares this variant with the first. It is nil for the first variant.
	Versus *Comparison `json:"versus,omitempty"`

	Confusion []Cell  `json:"confusion"` // the nonzero cells, sorted by name
	Trials    []Trial `json:"trials"`    // sorted by case, then by repeat
}

// A Cell of the confusion matrix counts how often one tool was expected and
// another, or the same, was called. The empty name stands for no call.
type Cell struct {
	Want  string `json:"want"`
	Got   string `json:"got"`
	Count int    `json:"count"`
}

// A Trial is one request and its verdict.
type Trial struct {
	Case     int           `json:"case"` // an index of [Report.Cases]
	Repeat   int           `json:"repeat"`
	Verdict  Verdict       `json:"verdict"`
	Reason   string        `json:"reason,omitempty"` // why the verdict is not Right
	Got      []Got         `json:"got,omitempty"`
	Runnable bool          `json:"runnable"`           // The reply has calls, and all are valid.
	Text     string        `json:"text,omitempty"`     // the text of the reply
	Competed []Description `json:"competed,omitempty"` // for a wrong reply, the expected and the called tools
	Usage    wield.Usage   `json:"usage"`
	Seconds  float64       `json:"seconds"`
}

// A Got is a call that the model made.
type Got struct {
	Name string `json:"name"`
	Args string `json:"args"` // the arguments as the model sent them, with secrets redacted
}

// A Description is a tool's name and description as the model saw them.
type Description struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// A Verdict is the outcome of a trial. If several apply, the trial has the first one listed below.
type Verdict string

// The verdicts.
const (
	Failed         Verdict = "failed"  // The request got no answer, so it is neither right nor wrong.
	CutOff         Verdict = "cut_off" // The model reached its output limit inside a call.
	WrongTool      Verdict = "wrong_tool"
	MissingCall    Verdict = "missing_call"
	NeedlessCall   Verdict = "needless_call"
	WrongArguments Verdict = "wrong_arguments"
	NotRunnable    Verdict = "not_runnable" // The arguments are invalid, even after repair.
	Right          Verdict = "right"
)

// ReadReport reads a report that was saved as JSON.
func ReadReport(r io.Reader) (*Report, error) {
	report := new(Report)
	if err := json.NewDecoder(newUTF8Reader(r)).Decode(report); err != nil {
		return nil, fmt.Errorf(`eval: read the report: %w; make one with "wield eval --json"`, err)
	} else if report.Version != reportVersion {
		return nil, fmt.Errorf(`eval: the report has version %d, and only %d can be read; make it again with "wield eval --json"`, report.Version, reportVersion)
	}
	for _, s := range report.Variants {
		if slices.ContainsFunc(s.Trials, func(t Trial) bool { return t.Case < 0 || t.Case >= len(report.Cases) }) {
			return nil, errors.New(`eval: the report has a trial without its case; make it again with "wield eval --json"`)
		}
	}
	return report, nil
}

// Require returns an error unless the run is complete, and every variant was right
// in at least the given share of its requests, from 0 to 1. Failed requests count
// as wrong, so they cannot make it pass.
func (r *Report) Require(share float64) error {
	if !(share >= 0 && share <= 1) {
		return fmt.Errorf("eval: share %v is not from 0 to 1; give a fraction such as 0.9", share)
	} else if r.Partial {
		return errors.New("the run was stopped before its end")
	}
	var errs []error
	for _, s := range r.Variants {
		rightCount, answeredCount := 0, len(s.Trials)-s.Failed
		for _, t := range s.Trials {
			if t.Verdict == Right {
				rightCount++
			}
		}
		switch {
		case answeredCount == 0:
			errs = append(errs, fmt.Errorf("%s: every request failed: %s", s.Name, s.firstFailure()))
		case float64(rightCount)/float64(answeredCount) < share:
			errs = append(errs, fmt.Errorf("%s: %d of %d answers are right, which is below %.4g%%", s.Name, rightCount, answeredCount, 100*share))
		case float64(rightCount)/float64(len(s.Trials)) < share:
			errs = append(errs, fmt.Errorf("%s: %d of %d requests failed, too many to show that %.4g%% are right: %s", s.Name, s.Failed, len(s.Trials), 100*share, s.firstFailure()))
		}
	}
	return errors.Join(errs...)
}

func (s Summary) firstFailure() string {
	if i := slices.IndexFunc(s.Trials, func(t Trial) bool { return t.Verdict == Failed }); i >= 0 {
		return s.Trials[i].Reason
	}
	return "none was sent"
}

// addSummary appends the summary of one variant's trials to r.
func (r *Report) addSummary(name string, trials []Trial) {
	s := Summary{Name: name, Trials: trials}
	var seconds []float64
	for _, t := range trials {
		s.Usage = s.Usage.Add(t.Usage)
		if t.Verdict == Failed {
			s.Failed++
		} else {
			seconds = append(seconds, t.Seconds)
		}
	}
	slices.Sort(seconds)
	s.MedianSeconds, s.P95Seconds = computeQuantile(seconds, 0.5), computeQuantile(seconds, 0.95)

	hasRightTools := func(t Trial) bool {
		return t.Verdict == Right || t.Verdict == WrongArguments || t.Verdict == NotRunnable
	}
	s.Right = computeRate(computeCaseMeans(trials, classifyRight))
	s.RightTool = computeRate(computeCaseMeans(trials, func(t Trial) (isSuccess, isIncluded bool) { return hasRightTools(t), true }))
	s.RightArguments = computeRate(computeCaseMeans(trials, func(t Trial) (isSuccess, isIncluded bool) {
		return t.Verdict == Right, hasRightTools(t) && len(t.Got) > 0
	}))
	s.Runnable = computeRate(computeCaseMeans(trials, func(t Trial) (isSuccess, isIncluded bool) { return t.Runnable, len(t.Got) > 0 || t.Verdict == CutOff }))
	s.Needless = computeRate(computeCaseMeans(trials, func(t Trial) (isSuccess, isIncluded bool) {
		expected := len(r.Cases[t.Case].Want)
		return len(t.Got) > expected || t.Verdict == CutOff && expected == 0, true
	}))
	s.Confusion = r.buildConfusion(trials)
	if len(r.Variants) > 0 {
		s.Versus = compareVariants(computeCaseMeans(r.Variants[0].Trials, classifyRight), computeCaseMeans(trials, classifyRight))
	}
	r.Variants = append(r.Variants, s)
}

func classifyRight(t Trial) (isSuccess, isIncluded bool) { return t.Verdict == Right, true }

func (r *Report) buildConfusion(trials []Trial) []Cell {
	counts := map[Cell]int{}
	for _, t := range trials {
		if t.Verdict == Failed || t.Verdict == CutOff {
			continue
		}
		matched, missing, unexpected := diffToolNames(r.Cases[t.Case].Want, t.Got)
		for _, name := range matched {
			counts[Cell{Want: name, Got: name}]++
		}
		if len(matched)+len(missing)+len(unexpected) == 0 {
			counts[Cell{}]++
		}
		// Pair each missing call with an unexpected one. The empty name pads the shorter list.
		missing = append(missing, make([]string, max(0, len(unexpected)-len(missing)))...)
		unexpected = append(unexpected, make([]string, len(missing)-len(unexpected))...)
		for i := range missing {
			counts[Cell{Want: missing[i], Got: unexpected[i]}]++
		}
	}
	cells := make([]Cell, 0, len(counts))
	for cell, n := range counts {
		cell.Count = n
		cells = append(cells, cell)
	}
	slices.SortFunc(cells, func(a, b Cell) int { return cmp.Or(strings.Compare(a.Want, b.Want), strings.Compare(a.Got, b.Got)) })
	return cells
}

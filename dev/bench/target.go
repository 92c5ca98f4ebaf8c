package main

import "fmt"

// A target is a bound that wield must meet in one workload.
type target struct {
	workload string
	metric   metric

	// isBaseline selects the cells to compare with, of which the best is used. If it
	// is nil, maxValue is an absolute value instead of a ratio.
	isBaseline func(subject, other *cell) bool

	minLead  float64 // the minimum of the baseline's value divided by wield's, if nonzero
	maxValue float64 // otherwise, the maximum of wield's value divided by the baseline's

	agentOnly bool
}

var targets = []target{
	{workload: "small", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 1},
	{workload: "small", metric: cpuMetric, isBaseline: newClientBaseline("eino"), minLead: 2},
	{workload: "long", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 4},
	{workload: "long-500", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 8},
	{workload: "stream", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 5},
	{workload: "stream-x10", metric: cpuMetric, isBaseline: newWorkloadBaseline("stream"), maxValue: 12}, // linear, plus 20% for noise
	{workload: "paced", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 1},
	{workload: "paced", metric: allocationsMetric, isBaseline: isPeerBaseline, minLead: 5},
	{workload: "wide", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 4},
	{workload: "concurrent", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 1.3},
	{workload: "concurrent", metric: memoryMetric, isBaseline: newClientBaseline(floorClient), maxValue: 1.3},
	{workload: "concurrent", metric: connectionsMetric, maxValue: 2200},           // one for each run, plus 10% for dials that an idle connection makes redundant
	{workload: "overlap", metric: wallTimeMetric, maxValue: 1.3, agentOnly: true}, // the manual loop receives its calls only with the complete reply
	{workload: "argument", metric: cpuMetric, isBaseline: isPeerBaseline, minLead: 1},
	{workload: "gen", metric: wallTimeMetric, maxValue: 1},
}

func isPeerBaseline(subject, other *cell) bool {
	return other.isPeer() && other.Workload == subject.Workload
}

func newClientBaseline(client string) func(subject, other *cell) bool {
	return func(subject, other *cell) bool { return other.Client == client && other.Workload == subject.Workload }
}

func newWorkloadBaseline(workload string) func(subject, other *cell) bool {
	return func(subject, other *cell) bool { return other.Client == subject.Client && other.Workload == workload }
}

// A verdict compares a target with the measured value.
type verdict struct {
	Metric   string  `json:"metric"`
	Target   string  `json:"target"`
	Measured string  `json:"measured"`
	Value    float64 `json:"value"`
	Met      bool    `json:"met"`
}

func (v verdict) String() string {
	outcome := "**missed**"
	if v.Met {
		outcome = "met"
	}
	return fmt.Sprintf("%s %s (target %s): %s", v.Metric, v.Measured, v.Target, outcome)
}

// evaluateTargets adds to each wield cell a verdict for each target that has the required measurements.
func evaluateTargets(cells []*cell) {
	for _, subject := range cells {
		for _, t := range targets {
			applies := subject.Client == agentClient || subject.Client == manualClient && !t.agentOnly
			if !applies || t.workload != subject.Workload || t.metric.getMedian(subject) == 0 {
				continue
			}
			if v, ok := t.evaluateCell(subject, cells); ok {
				subject.Verdicts = append(subject.Verdicts, v)
			}
		}
	}
}

func (t target) evaluateCell(subject *cell, cells []*cell) (v verdict, ok bool) {
	m := t.metric
	if t.isBaseline == nil {
		return verdict{m.name, "at most " + m.format(t.maxValue), m.format(m.getMedian(subject)), m.getMedian(subject), m.getMedian(subject) <= t.maxValue}, true
	}
	var best *cell
	for _, c := range cells {
		if c.Wire == subject.Wire && t.isBaseline(subject, c) && m.getMedian(c) > 0 && (best == nil || m.getMedian(c) < m.getMedian(best)) {
			best = c
		}
	}
	if best == nil {
		return v, false
	}
	name := best.Client
	if best.Workload != subject.Workload {
		name = best.Workload
	}
	if t.minLead > 0 {
		lead := m.getMedian(best) / m.getMedian(subject)
		return verdict{m.name, fmt.Sprintf("%gx", t.minLead), fmt.Sprintf("lead of %sx on %s", formatRounded(lead), name), lead, lead >= t.minLead}, true
	}
	ratio := m.getMedian(subject) / m.getMedian(best)
	return verdict{m.name, fmt.Sprintf("at most %gx", t.maxValue), fmt.Sprintf("%sx that of %s", formatRounded(ratio), name), ratio, ratio <= t.maxValue}, true
}

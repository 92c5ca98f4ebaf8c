package main

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/wield/wield/dev/bench/driver"
)

// writeTable prints the cells as a Markdown table whose columns also align in a terminal.
func writeTable(w io.Writer, machine string, cells []*cell) {
	table := tabwriter.NewWriter(w, 0, 0, 1, ' ', 0)
	writeRow := func(fields ...string) { fmt.Fprintf(table, "| %s |\n", strings.Join(fields, "\t| ")) }
	writeRow("workload", "wire", "client", cpuMetric.name, allocationsMetric.name, memoryMetric.name, wallTimeMetric.name, "rounds", "targets")
	writeRow("---", "---", "---", "---:", "---:", "---:", "---:", "---:", "---")
	metCount, targetCount := 0, 0
	for _, c := range cells {
		fields := []string{c.Workload, string(c.Wire), c.Client}
		for _, m := range []metric{cpuMetric, allocationsMetric, memoryMetric, wallTimeMetric} {
			fields = append(fields, c.formatMetric(m))
		}
		var verdicts []string
		for _, v := range c.Verdicts {
			verdicts = append(verdicts, v.String())
			targetCount++
			if v.Met {
				metCount++
			}
		}
		writeRow(append(fields, fmt.Sprint(len(c.Samples)), strings.Join(verdicts, "; "))...)
	}
	table.Flush()
	fmt.Fprintf(w, "\nTargets met: %d of %d. %s.\n", metCount, targetCount, machine)
	fmt.Fprintln(w, "Figures are medians. CPU and allocations are for one run. A lead is the other client's figure divided by wield's.")
}

// formatMetric returns the cell's median of m, or the reason that it has none.
func (c *cell) formatMetric(m metric) string {
	switch {
	case m.getMedian(c) > 0:
		return m.format(m.getMedian(c))
	case c.Failure != "":
		return "failed"
	case c.ExceededTimeout > 0 && m.name == wallTimeMetric.name:
		return fmt.Sprintf("over %g s", c.ExceededTimeout)
	}
	return ""
}

// The chart has no background, so its colours must be legible on both white and black.
const (
	textColour  = "#737d87"
	wieldColour = "#2f81f7"
	peerColour  = "#8b949e"

	panelWidth, labelWidth, barWidth, lineHeight = 420, 120, 220, 18
)

// drawChart returns an SVG with a bar chart for each workload that has several clients on the first wire.
func drawChart(cells []*cell) []byte {
	wire := cells[0].Wire
	panels := groupByWorkload(slices.DeleteFunc(slices.Clone(cells), func(c *cell) bool { return c.Wire != wire }))
	panels = slices.DeleteFunc(panels, func(panel []*cell) bool { return len(panel) < 2 })
	var body []byte
	top := 2 * lineHeight
	for pair := range slices.Chunk(panels, 2) {
		for i, panel := range pair {
			body = fmt.Appendf(body, "<g transform=\"translate(%d %d)\">\n%s</g>\n", i*panelWidth, top, drawPanel(panel))
		}
		top += (len(pair[0]) + 2) * lineHeight
	}
	title := fmt.Sprintf("The cost of one run on the %s wire. Shorter is better; each panel has its own scale.", wire)
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" role="img" viewBox="0 0 %d %d" width="%[1]d" height="%[2]d" `+
		`font-family="system-ui, sans-serif" font-size="13" fill=%[3]q>`+"\n<title>%[4]s</title>\n<text y=\"14\">%[4]s</text>\n%[5]s</svg>\n",
		2*panelWidth, top, textColour, title, body)
}

func drawPanel(cells []*cell) []byte {
	m := cpuMetric
	if cells[0].Workload == "overlap" {
		m = wallTimeMetric
	}
	maxValue := 0.0
	for _, c := range cells {
		maxValue = max(maxValue, m.getMedian(c))
	}
	svg := fmt.Appendf(nil, "<text y=\"13\" font-weight=\"bold\">%s: %s</text>\n", cells[0].Workload, m.name)
	for i, c := range cells {
		y, width, label := (i+1)*lineHeight, 0.0, c.formatMetric(wallTimeMetric)
		if m.getMedian(c) > 0 {
			width, label = max(barWidth*m.getMedian(c)/maxValue, 1), c.formatMetric(m)
		}
		barFill, textFill := peerColour, textColour
		if c.Client == agentClient || c.Client == manualClient {
			barFill, textFill = wieldColour, wieldColour
		}
		svg = fmt.Appendf(svg, `<g fill=%q><text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%.1f" height="12" fill=%q/>`+
			`<text x="%.1f" y="%[3]d">%[10]s</text></g>`+"\n", textFill, labelWidth-8, y+13, c.Client, labelWidth, y+3, width, barFill, labelWidth+width+6, label)
	}
	return svg
}

// A metric is one field of a sample.
type metric struct {
	name   string
	field  func(*driver.Sample) *float64
	format func(float64) string
}

var (
	cpuMetric         = metric{"CPU", func(s *driver.Sample) *float64 { return &s.CPU }, formatSeconds}
	allocationsMetric = metric{"allocations", func(s *driver.Sample) *float64 { return &s.Allocs }, formatCount}
	memoryMetric      = metric{"peak memory", func(s *driver.Sample) *float64 { return &s.Peak }, formatMegabytes}
	wallTimeMetric    = metric{"wall time", func(s *driver.Sample) *float64 { return &s.Wall }, formatSeconds}
	connectionsMetric = metric{"connections", func(s *driver.Sample) *float64 { return &s.Connections }, formatCount}

	metrics = []metric{cpuMetric, allocationsMetric, memoryMetric, wallTimeMetric, connectionsMetric}
)

// getMedian returns the cell's median, or zero if it has none.
func (m metric) getMedian(c *cell) float64 { return *m.field(&c.Median) }

func formatSeconds(s float64) string {
	if s >= 1 {
		return formatRounded(s) + " s"
	}
	return formatRounded(s*1000) + " ms"
}

func formatMegabytes(bytes float64) string { return formatCount(bytes/1e6) + " MB" }

// formatRounded formats x with three significant digits, or with every integer digit if it has more.
func formatRounded(x float64) string {
	switch {
	case x >= 99.95:
		return formatCount(x)
	case x >= 9.995:
		return strconv.FormatFloat(x, 'f', 1, 64)
	case x >= 0.9995:
		return strconv.FormatFloat(x, 'f', 2, 64)
	}
	return strconv.FormatFloat(x, 'f', 3, 64)
}

func formatCount(n float64) string {
	digits := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/wield/wield/internal/terminal"
)

const (
	maxMatrixTools   = 8   // the most tools in a confusion matrix that is printed in full
	maxListedCells   = 10  // the number of cells that are listed instead of a larger matrix
	maxExcerptLength = 200 // the most characters printed of a question, a reason or a description
)

// String returns the report as text, with every missed case.
func (r *Report) String() string { return r.Text(len(r.Cases)) }

// Text is [Report.String] with at most the given number of missed cases for each variant.
func (r *Report) Text(misses int) string {
	var b strings.Builder
	for _, s := range r.Variants {
		r.writeMisses(&b, s, misses)
		writeConfusion(&b, s)
	}
	r.writeRates(&b)
	return b.String()
}

// formatExcerpt returns the start of text on one line, without control characters.
func formatExcerpt(text string) string {
	return terminal.FormatLine(terminal.StripControls(text), maxExcerptLength)
}

func writeTable(b *strings.Builder, rows [][]string) {
	w := tabwriter.NewWriter(b, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // A strings.Builder never fails.
}

func (r *Report) writeMisses(b *strings.Builder, s Summary, limit int) {
	var firstMisses []Trial
	missCounts, answerCounts := map[int]int{}, map[int]int{}
	for _, t := range s.Trials {
		if t.Verdict == Failed {
			continue
		}
		answerCounts[t.Case]++
		if t.Verdict == Right {
			continue
		}
		missCounts[t.Case]++
		if missCounts[t.Case] == 1 {
			firstMisses = append(firstMisses, t)
		}
	}
	if len(firstMisses) == 0 || limit <= 0 {
		return
	}
	fmt.Fprintf(b, "Misses of %s\n\n", formatExcerpt(s.Name))
	for _, t := range firstMisses[:min(limit, len(firstMisses))] {
		c, frequency := r.Cases[t.Case], ""
		if r.Repeats > 1 {
			frequency = fmt.Sprintf(" (missed %d of %d)", missCounts[t.Case], answerCounts[t.Case])
		}
		fmt.Fprintf(b, "  %s: %s%s\n    %s: %s\n", formatExcerpt(c.ID), formatExcerpt(c.Text), frequency, strings.ReplaceAll(string(t.Verdict), "_", " "), formatExcerpt(t.Reason))
		for _, d := range t.Competed {
			fmt.Fprintf(b, "      %s: %s\n", formatExcerpt(d.Name), cmp.Or(formatExcerpt(d.Text), "(no description)"))
		}
	}
	if len(firstMisses) > limit {
		fmt.Fprintf(b, "  and %d more\n", len(firstMisses)-limit)
	}
	b.WriteString("\n")
}

func writeConfusion(b *strings.Builder, s Summary) {
	formatLabel := func(name string) string { return cmp.Or(formatExcerpt(name), "(no call)") }
	counts, names := map[Cell]int{}, []string{}
	for _, c := range s.Confusion {
		counts[Cell{Want: c.Want, Got: c.Got}] = c.Count
		names = append(names, c.Want, c.Got)
	}
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	var rows [][]string
	if len(names) <= maxMatrixTools {
		rows = [][]string{{`  expected \ got`}}
		for _, expected := range names {
			row := []string{"  " + formatLabel(expected)}
			for _, got := range names {
				row = append(row, strconv.Itoa(counts[Cell{Want: expected, Got: got}]))
			}
			rows[0] = append(rows[0], formatLabel(expected))
			rows = append(rows, row)
		}
	} else {
		cells := slices.DeleteFunc(slices.Clone(s.Confusion), func(c Cell) bool { return c.Want == c.Got })
		slices.SortStableFunc(cells, func(a, b Cell) int { return b.Count - a.Count })
		rows = [][]string{{"  expected", "got", fmt.Sprintf("count (the most frequent of %d)", len(cells))}}
		for _, c := range cells[:min(len(cells), maxListedCells)] {
			rows = append(rows, []string{"  " + formatLabel(c.Want), formatLabel(c.Got), strconv.Itoa(c.Count)})
		}
	}
	if len(rows) > 1 {
		fmt.Fprintf(b, "Confusion of %s\n\n", formatExcerpt(s.Name))
		writeTable(b, rows)
		b.WriteString("\n")
	}
}

// String returns the share and its interval, as in "75.0% (50.5-89.8)".
func (r Rate) String() string {
	if r.Cases == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f%% (%.1f-%.1f)", 100*r.Share, 100*r.Low, 100*r.High)
}

func (r *Report) writeRates(b *strings.Builder) {
	rows := [][]string{{fmt.Sprintf("%d cases", len(r.Cases))}, {"right"}, {"right tool"}, {"right arguments"}, {"runnable"}, {"needless calls"},
		{"failed requests"}, {"tokens in, out"}, {"seconds: median, p95"}}
	if len(r.Cases) == 1 {
		rows[0][0] = "1 case"
	}
	if r.Repeats > 1 {
		rows[0][0] += fmt.Sprintf(" x %d", r.Repeats)
	}
	for _, s := range r.Variants {
		for i, cell := range []any{formatExcerpt(s.Name), s.Right, s.RightTool, s.RightArguments, s.Runnable, s.Needless, fmt.Sprintf("%d of %d", s.Failed, len(s.Trials)),
			fmt.Sprintf("%d, %d", s.Usage.Input, s.Usage.Output), fmt.Sprintf("%.2f, %.2f", s.MedianSeconds, s.P95Seconds)} {
			rows[i] = append(rows[i], fmt.Sprint(cell))
		}
	}
	writeTable(b, rows)
	b.WriteString("\nIn brackets: 95% intervals.\n")
	for _, s := range r.Variants {
		if c := s.Versus; c != nil && c.Cases > 0 {
			verdict := "which may be chance"
			if c.P < 0.05 {
				verdict = "which is unlikely to be chance"
			}
			fmt.Fprintf(b, "%s against %s: %+.1f points (%+.1f to %+.1f); better in %d cases and worse in %d, %s (p = %.2g).\n",
				formatExcerpt(s.Name), formatExcerpt(r.Variants[0].Name), 100*c.Difference, 100*c.Low, 100*c.High, c.Better, c.Worse, verdict, c.P)
		}
		if s.Failed > 0 {
			fmt.Fprintf(b, "%s: failed requests are in no rate. The first: %s\n", formatExcerpt(s.Name), formatExcerpt(s.firstFailure()))
		}
	}
	if r.Partial {
		b.WriteString("The run was stopped before its end: these figures are partial.\n")
	}
}

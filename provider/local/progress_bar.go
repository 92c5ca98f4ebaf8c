package local

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	barWidth = 30
	megabyte = 1_000_000
)

// A progressBar shows the progress of a download or a conversion. On a terminal it is
// redrawn in place, and elsewhere it prints a line for every 25 percent.
type progressBar struct {
	w          io.Writer
	isTerminal bool
	label      string
	total      int64
	step       int64 // the last percentage or quarter shown, or -1
}

func newProgressBar(w io.Writer, label string, total int64) *progressBar {
	b := &progressBar{w: w, label: label, total: total, step: -1}
	if f, ok := w.(*os.File); ok {
		info, err := f.Stat()
		b.isTerminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return b
}

func (b *progressBar) showProgress(done int64) {
	if b.total < 10*megabyte { // a small transfer finishes too quickly to need a bar
		return
	}
	if b.step < 0 {
		fmt.Fprintf(b.w, "%s (%d MB)\n", b.label, b.total/megabyte)
		b.step = 0
	}
	percent := min(100*done/b.total, 100)
	switch {
	case b.isTerminal && percent != b.step:
		b.step = percent
		fmt.Fprintf(b.w, "\r  [%-*s] %3d%%  %d MB", barWidth, strings.Repeat("=", int(percent*barWidth/100)), percent, done/megabyte)
	case !b.isTerminal && percent/25 > b.step:
		b.step = percent / 25
		fmt.Fprintf(b.w, "  %3d%%\n", percent)
	}
}

func (b *progressBar) endLine() {
	if b.isTerminal && b.step > 0 {
		fmt.Fprintln(b.w)
	}
}

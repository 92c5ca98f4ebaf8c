package testutil

import (
	"fmt"
	"io"
	"os"
	"runtime/pprof"
	"strings"
)

// CheckGoroutineLeaks returns exitCode, or prints the stacks of the leaked goroutines
// and returns 1 if there are any. Call it last in TestMain:
//
//	os.Exit(testutil.CheckGoroutineLeaks(m.Run()))
//
// It reads the goroutineleak profile, in which a goroutine is leaked if it is blocked on
// a channel or a sync primitive that no runnable goroutine or global variable can reach.
// A goroutine that is blocked on I/O or on a timer is not reported.
func CheckGoroutineLeaks(exitCode int) int { return reportGoroutineLeaks(os.Stderr, exitCode) }

func reportGoroutineLeaks(w io.Writer, exitCode int) int {
	profile := pprof.Lookup("goroutineleak")
	var stacks strings.Builder
	// WriteTo runs the leak detection. Count only returns the result of the last one.
	if err := profile.WriteTo(&stacks, 1); err != nil {
		fmt.Fprintln(w, "FAIL: write the goroutineleak profile:", err)
		return 1
	}
	if profile.Count() == 0 {
		return exitCode
	}
	fmt.Fprint(w, "FAIL: the tests leaked goroutines\n", stacks.String())
	return 1
}

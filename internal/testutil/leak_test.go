package testutil

import (
	"runtime"
	"strings"
	"testing"
)

func receiveFromUnreachableChannel() { <-make(chan struct{}) }

func receiveFromReachableChannel(done <-chan struct{}) { <-done }

func TestOnlyLeakedGoroutineIsReported(t *testing.T) {
	done := make(chan struct{})
	defer close(done)
	go receiveFromReachableChannel(done)
	go receiveFromUnreachableChannel()

	// The profile includes the goroutine only once it has blocked.
	var report strings.Builder
	for attempt := 0; reportGoroutineLeaks(&report, 0) == 0; attempt++ {
		if attempt == 1000 {
			t.Fatal("got exit code 0, expected a goroutine leak to be reported")
		}
		runtime.Gosched()
	}
	if got := report.String(); !strings.Contains(got, "receiveFromUnreachableChannel") || strings.Contains(got, "receiveFromReachableChannel") {
		t.Errorf("expected only the stack of receiveFromUnreachableChannel, got:\n%s", got)
	}
}

package main

import (
	"strings"
	"testing"
)

func TestTableHasRowForSize(t *testing.T) {
	var out strings.Builder
	if err := runBenchmark(&out, 300); err != nil || !strings.Contains(out.String(), "\n| 300 | ") {
		t.Fatalf("got %v and\n%s", err, &out)
	}
}

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestTableHasSQLiteRow(t *testing.T) {
	var out strings.Builder
	if err := runBenchmark(t.Context(), workload{earlyTurn: 2, lateTurn: 20, conversationCount: 3, stepCount: 2}, "sqlite", &out); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`(?m)^\| SQLite \| [\d.]+ \| [\d.]+ \| \S+ ms \| \S+ ms \|$`).MatchString(out.String()) {
		t.Errorf("the table has no row of figures:\n%s", &out)
	}
}

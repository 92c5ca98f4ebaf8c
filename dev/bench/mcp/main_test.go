package main

import (
	"strings"
	"testing"
)

func TestBothServersAnswerEveryWorkload(t *testing.T) {
	var table strings.Builder
	if err := runBenchmark(&table, 1, 0); err != nil {
		t.Fatal(err)
	}
	if rows := strings.Count(table.String(), "bytes of arguments"); rows != 6 {
		t.Errorf("%d rows, expected 6:\n%s", rows, &table)
	}
}

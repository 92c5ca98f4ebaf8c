package main

import (
	"os"
	"strings"
	"testing"
)

func TestMain(m *testing.M) {
	runServerIfRequested()
	os.Exit(m.Run())
}

func TestBothServersFinishEveryStream(t *testing.T) {
	var table strings.Builder
	if err := runBenchmark(&table, 20); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(table.String(), wieldServer) || !strings.Contains(table.String(), floorServer) {
		t.Errorf("a row is missing:\n%s", &table)
	}
}

package main

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/dev/bench/driver"
	"github.com/wield/wield/internal/testutil"
)

// In a brief pass the vendor checks every request and the client checks its answer.
// A failure of either check makes runBenchmark fail.
func TestEveryWorkloadIsComplete(t *testing.T) {
	dir := t.TempDir()
	jsonFile, chartFile := filepath.Join(dir, "bench.json"), filepath.Join(dir, "bench.svg")
	var table, progress bytes.Buffer
	args := []string{"-brief", "-clients", "floor,wield,wield-manual", "-bin", dir, "-json", jsonFile, "-chart", chartFile}
	if err := runBenchmark(t.Context(), args, &table, &progress); err != nil {
		t.Fatalf("%v\n%s", err, &progress)
	}

	var written report
	testutil.RequireNoError(t, json.Unmarshal(testutil.Must(os.ReadFile(jsonFile)), &written))
	for _, w := range driver.Workloads() {
		wires := allWires
		if w.TurnCount == 0 {
			wires = []driver.Wire{""}
		}
		for _, wire := range wires {
			if !slices.ContainsFunc(written.Cells, func(c *cell) bool {
				return c.Workload == w.Name && c.Wire == wire && c.Client == agentClient && len(c.Samples) == 1
			}) {
				t.Errorf("no sample of %s on %q", w.Name, wire)
			}
		}
	}
	if rows := strings.Count(table.String(), " |\n") - 2; rows != len(written.Cells) {
		t.Errorf("the table has %d rows for %d cells:\n%s", rows, len(written.Cells), &table)
	}
	var svg struct {
		Bars []struct{} `xml:"g>g>rect"`
	}
	if err := xml.Unmarshal(testutil.Must(os.ReadFile(chartFile)), &svg); err != nil || len(svg.Bars) != 3*10-1 {
		t.Errorf("the chart has %d bars, expected 3 clients in 10 workloads, less the floor in overlap; error: %v", len(svg.Bars), err)
	}
}

func TestTargetVerdicts(t *testing.T) {
	newCell := func(workload string, wire driver.Wire, client string, cpu, wall float64) *cell {
		return &cell{Workload: workload, Wire: wire, Client: client, Median: driver.Sample{CPU: cpu, Wall: wall}}
	}
	cells := []*cell{
		newCell("long", driver.Chat, floorClient, 1, 0),
		newCell("long", driver.Chat, agentClient, 2, 0),
		newCell("long", driver.Chat, manualClient, 4, 0),
		newCell("long", driver.Chat, "eino", 40, 0),
		newCell("long", driver.Chat, "go-openai", 10, 0),
		{Workload: "long", Wire: driver.Chat, Client: "fantasy", ExceededTimeout: 5},
		newCell("long", driver.Anthropic, "eino", 3, 0),
		newCell("long", driver.Gemini, agentClient, 2, 0),
		newCell("stream", driver.Gemini, agentClient, 1, 0),
		newCell("stream-x10", driver.Gemini, agentClient, 20, 0),
		newCell("overlap", driver.Chat, agentClient, 0, 1.25),
		newCell("overlap", driver.Chat, manualClient, 0, 2),
		{Workload: "overlap", Wire: driver.Gemini, Client: agentClient, Failure: "lost"},
	}
	evaluateTargets(cells)
	var got []string
	for _, c := range cells {
		for _, v := range c.Verdicts {
			got = append(got, c.Workload+" "+c.Client+": "+v.String())
		}
	}
	expected := []string{
		"long wield: CPU lead of 5.00x on go-openai (target 4x): met",
		"long wield-manual: CPU lead of 2.50x on go-openai (target 4x): **missed**",
		"stream-x10 wield: CPU 20.0x that of stream (target at most 12x): **missed**",
		"overlap wield: wall time 1.25 s (target at most 1.30 s): met",
	}
	if !slices.Equal(got, expected) {
		t.Errorf("got\n%s\nexpected\n%s", strings.Join(got, "\n"), strings.Join(expected, "\n"))
	}
}

func TestMedianIsComputedPerMetric(t *testing.T) {
	samples := []driver.Sample{{CPU: 9, Wall: 2}, {CPU: 1, Wall: 70}, {CPU: 3, Wall: 1}, {CPU: 4, Wall: 6}}
	for n, expected := range map[int]driver.Sample{3: {CPU: 3, Wall: 2}, 4: {CPU: 3.5, Wall: 4}} {
		if got := computeMedian(samples[:n]); got != expected {
			t.Errorf("of %d samples: got %+v, expected %+v", n, got, expected)
		}
	}
}

func TestInvalidFlagsAreRejected(t *testing.T) {
	for args, expected := range map[string]string{
		"-workloads lnog":               `"lnog" is not one of small, long,`,
		"-clients eino -wires gemini":   "none of those clients",
		"-rounds 0":                     "at least 1",
		"-cpuprofile x":                 "a profile requires exactly one client",
		"-cpuprofile x -allocprofile y": "one profile at a time",
		"long":                          "choose workloads with -workloads",
	} {
		if err := runBenchmark(t.Context(), strings.Fields(args), io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", args, err, expected)
		}
	}
}

// Command bench measures wield and its peers, and prints one table. Run it in its
// own directory:
//
//	go -C dev/bench run .
//
// README.md describes the method, and -help lists the flags.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/wield/wield/dev/bench/driver"
)

// otherBenchmarks are the programs under this directory that print their own table.
var otherBenchmarks = []string{"mcp", "stores", "agui", "toolsearch"}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := runBenchmark(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type options struct {
	workloads, clients, wires, also []string

	rounds                      int
	sampleDuration, peerTimeout time.Duration
	brief                       bool
	hasExplicitRounds           bool // -rounds was given

	binDir, jsonFile, chartFile, cpuProfile, allocProfile string
}

// A report is the content of the -json file.
type report struct {
	Version int     `json:"version"`
	Machine string  `json:"machine"`
	Cells   []*cell `json:"cells"`
}

func runBenchmark(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	o, err := parseOptions(args, stderr)
	if err != nil {
		return err
	}
	if _, err := os.Stat("scripted"); err != nil {
		return fmt.Errorf("run this in the bench directory, as in \"go -C dev/bench run .\": %w", err)
	}
	cells := planCells(o)
	switch {
	case len(cells) == 0 && len(o.also) == 0:
		return errors.New("none of those clients runs those workloads on those wires")
	case o.cpuProfile+o.allocProfile != "" && (len(cells) != 1 || cells[0].Workload == "gen"):
		return errors.New("a profile requires exactly one client, one wire and one workload other than gen: select them with -clients, -wires and -workloads")
	case len(cells) > 0:
		if err := buildPrograms(ctx, o.binDir, cells, stderr); err != nil {
			return err
		}
		if err := measureCells(ctx, o, cells, stderr); err != nil {
			return err
		}
		if !o.brief {
			evaluateTargets(cells)
		}
		if err := writeReport(o, cells, stdout); err != nil {
			return err
		}
	}
	var failures []error
	for _, c := range cells {
		if c.Failure != "" {
			failures = append(failures, fmt.Errorf("%s, %s, %s: %s", c.Workload, c.Wire, c.Client, c.Failure))
		}
	}
	for _, name := range o.also {
		fmt.Fprintf(stdout, "\n## %s\n\n", name)
		failures = append(failures, runCommand(ctx, name, stdout, stderr, "go", "run", "."))
	}
	return errors.Join(failures...)
}

func parseOptions(args []string, stderr io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	addListFlag := func(selected *[]string, name, usage string, known []string) {
		choices := strings.Join(known, ", ") + ", all or none"
		flags.Func(name, usage+", a comma-separated `list` of "+choices, func(value string) error {
			*selected = nil
			for word := range strings.SplitSeq(strings.ToLower(value), ",") {
				word = strings.TrimSpace(word)
				switch {
				case word == "all":
					*selected = append(*selected, known...)
				case slices.Contains(known, word):
					*selected = append(*selected, word)
				case word != "none":
					return fmt.Errorf("%q is not one of %s", word, choices)
				}
			}
			return nil
		})
	}
	for _, w := range driver.Workloads() {
		o.workloads = append(o.workloads, w.Name)
	}
	for _, c := range clients {
		o.clients = append(o.clients, c.name)
	}
	for _, w := range allWires {
		o.wires = append(o.wires, string(w))
	}
	addListFlag(&o.workloads, "workloads", "the workloads to run (default all)", o.workloads)
	addListFlag(&o.clients, "clients", "the clients to run (default all)", o.clients)
	addListFlag(&o.wires, "wires", "the wires to use (default all)", o.wires)
	addListFlag(&o.also, "also", "other benchmarks to run afterwards (default none)", otherBenchmarks)
	flags.IntVar(&o.rounds, "rounds", 3, "the number of samples for each median; unless this flag is given, the slowest peers get fewer")
	flags.DurationVar(&o.sampleDuration, "sample", 150*time.Millisecond, "the minimum duration of one sample, during which runs are repeated")
	flags.DurationVar(&o.peerTimeout, "limit", 8*time.Second, "the timeout for one sample of a peer, after which the peer is excluded")
	flags.BoolVar(&o.brief, "brief", false, "only check each workload, once and at a small scale; the measurements are not meaningful")
	flags.StringVar(&o.binDir, "bin", "", "the `directory` for built programs (default wield/bench in the user's cache)")
	flags.StringVar(&o.jsonFile, "json", "", "write every sample to this `file`")
	flags.StringVar(&o.chartFile, "chart", "", "draw the first wire's measurements in this SVG `file`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write the last sample's CPU profile to this `file`; use a -sample of some seconds")
	flags.StringVar(&o.allocProfile, "allocprofile", "", "write the last sample's allocation profile to this `file`")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	flags.Visit(func(f *flag.Flag) { o.hasExplicitRounds = o.hasExplicitRounds || f.Name == "rounds" })
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose workloads with -workloads", flags.Arg(0))
	case o.rounds < 1:
		return o, fmt.Errorf("-rounds is %d, expected at least 1", o.rounds)
	case o.cpuProfile != "" && o.allocProfile != "":
		return o, errors.New("take one profile at a time: recording allocations would dominate the CPU profile")
	}
	var err error
	if o.binDir != "" {
		o.binDir, err = filepath.Abs(o.binDir)
		return o, err
	}
	cache, err := os.UserCacheDir()
	o.binDir = filepath.Join(cache, "wield", "bench")
	return o, err
}

// writeReport prints the table, and writes the files named by -json and -chart.
func writeReport(o options, cells []*cell, stdout io.Writer) error {
	machine := fmt.Sprintf("%s, %s/%s, %d cores", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	writeTable(stdout, machine, cells)
	if o.jsonFile != "" {
		data, err := json.MarshalIndent(report{Version: 1, Machine: machine, Cells: cells}, "", "\t")
		if err != nil {
			return err
		}
		if err := os.WriteFile(o.jsonFile, append(data, '\n'), 0o666); err != nil {
			return err
		}
	}
	if o.chartFile != "" {
		return os.WriteFile(o.chartFile, drawChart(cells), 0o666)
	}
	return nil
}

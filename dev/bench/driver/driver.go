// Package driver holds what every benchmark client shares: the workloads, their
// scripts and the measurement. It imports only the standard library, so that it adds
// no requirement to a peer's module.
//
// A client is a program that calls [Main]. It reads a [Job] as JSON from its
// standard input and writes a [Sample] to its standard output.
package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

// APIKey is the API key that clients send.
const APIKey = "bench-key-0123456789abcdef"

// MaxTokens is the output limit for a library that has no default.
const MaxTokens = 4096

// A Job is one measurement of one client.
type Job struct {
	Client      string
	Vendor      string // the scripted vendor's address
	Wire        Wire
	Workload    string
	Pass        Pass
	MinDuration time.Duration // runs are repeated for this long; zero means once

	CPUProfile, AllocProfile string // files to write, if set
}

// BaseURL returns the base URL in the form that the vendor's official SDK expects.
func (j Job) BaseURL() string {
	url := fmt.Sprintf("%s/%s/%s/%s", j.Vendor, j.Pass, j.Workload, j.Wire)
	if j.Wire == Chat || j.Wire == Responses {
		url += "/v1"
	}
	return url
}

// A Sample is the average cost of one run in the client's process.
type Sample struct {
	CPU    float64 `json:"cpu_seconds"` // user and system
	Wall   float64 `json:"wall_seconds"`
	Allocs float64 `json:"allocations"`
	Peak   float64 `json:"peak_bytes"` // of the process, not of a run

	// Connections is the number of connections that the client opened, as counted by the vendor.
	Connections float64 `json:"connections"`
}

// A Run executes one conversation and returns the answer: for a streamed workload, the
// concatenated text deltas. It is called concurrently if [Workload.Concurrency] is set.
type Run func(ctx context.Context) (answer string, err error)

// A Setup creates the client and the tools, as a service does once at start-up. It
// is not measured.
type Setup func(ctx context.Context, job Job, script *Script) (Run, error)

// HTTPClient returns a client that keeps an idle connection for each concurrent run. The
// default client keeps only two, which would penalize a peer.
var HTTPClient = sync.OnceValue(func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 4096, 4096
	return &http.Client{Transport: transport}
})

// Main is a client's main function.
func Main(setup Setup) {
	if err := runJob(context.Background(), setup); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runJob(ctx context.Context, setup Setup) error {
	var job Job
	if err := json.NewDecoder(os.Stdin).Decode(&job); err != nil {
		return fmt.Errorf("read the job: %w", err)
	}
	// A brief pass first fills the process-wide caches and opens connections.
	warmUpJob := job
	warmUpJob.Pass = Brief
	runRound, _, err := prepareRound(ctx, warmUpJob, setup)
	if err == nil {
		err = runRound()
	}
	if err != nil {
		return fmt.Errorf("warm up: %w", err)
	}
	runRound, concurrency, err := prepareRound(ctx, job, setup)
	if err != nil {
		return err
	}
	stopProfile, err := startProfile(job)
	if err != nil {
		return err
	}
	sample, err := MeasureRounds(runRound, concurrency, job.MinDuration)
	if err != nil {
		return err
	}
	if err := stopProfile(); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(sample)
}

// prepareRound returns a function that executes the job's runs once and checks
// their answers, and the number of those runs.
func prepareRound(ctx context.Context, job Job, setup Setup) (runRound func() error, concurrency int, err error) {
	workload, err := job.Pass.Workload(job.Workload)
	if err != nil {
		return nil, 0, err
	}
	script := NewScript(workload)
	run, err := setup(ctx, job, script)
	if err != nil {
		return nil, 0, err
	}
	runOnce := func() error {
		answer, err := run(ctx)
		if err == nil && answer != script.Answer {
			err = fmt.Errorf("the answer has %d bytes, %.60q; expected %d, %.60q", len(answer), answer, len(script.Answer), script.Answer)
		}
		return err
	}
	if workload.Concurrency == 0 {
		return runOnce, 1, nil
	}
	return func() error {
		errs := make(chan error, workload.Concurrency)
		for range workload.Concurrency {
			go func() { errs <- runOnce() }()
		}
		for range workload.Concurrency {
			if err := <-errs; err != nil {
				return err
			}
		}
		return nil
	}, workload.Concurrency, nil
}

// MeasureRounds calls runRound, which executes concurrency runs, at least once and until minDuration has elapsed.
func MeasureRounds(runRound func() error, concurrency int, minDuration time.Duration) (Sample, error) {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	cpu, start, roundCount := getCPUTime(), time.Now(), 0.0
	for ; roundCount == 0 || time.Since(start) < minDuration; roundCount++ {
		if err := runRound(); err != nil {
			return Sample{}, err
		}
	}
	cpu, wall := getCPUTime()-cpu, time.Since(start)
	runtime.ReadMemStats(&after)
	peak, err := getPeakMemory()
	runCount := roundCount * float64(concurrency)
	return Sample{
		CPU:    cpu.Seconds() / runCount,
		Wall:   wall.Seconds() / roundCount,
		Allocs: float64(after.Mallocs-before.Mallocs) / runCount,
		Peak:   float64(peak),
	}, err
}

// startProfile starts the profile that job requests, if any. Calling stop writes it.
func startProfile(job Job) (stop func() error, err error) {
	var data bytes.Buffer
	switch {
	case job.CPUProfile != "":
		return func() error {
			pprof.StopCPUProfile()
			return os.WriteFile(job.CPUProfile, data.Bytes(), 0o666)
		}, pprof.StartCPUProfile(&data)
	case job.AllocProfile != "":
		runtime.MemProfileRate = 1
		return func() error {
			runtime.GC() // the profile reflects the last garbage collection
			if err := pprof.Lookup("allocs").WriteTo(&data, 0); err != nil {
				return err
			}
			return os.WriteFile(job.AllocProfile, data.Bytes(), 0o666)
		}, nil
	}
	return func() error { return nil }, nil
}

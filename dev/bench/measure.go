package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/wield/wield/dev/bench/driver"
)

const (
	// clientTimeout limits one sample of a client that is not a peer. Exceeding it is a failure.
	clientTimeout = 2 * time.Minute

	// peerCPUBudget is the CPU time after which a peer skips a workload's later rounds,
	// unless -rounds is given. Without it, a few slow cells would dominate a full run.
	peerCPUBudget = 3 * time.Second
)

// A sampler takes samples against a running vendor.
type sampler struct {
	options
	vendorURL string
}

// measureCells fills in each cell's samples and their median, or the reason that it has none.
func measureCells(ctx context.Context, o options, cells []*cell, progress io.Writer) error {
	vendor := exec.CommandContext(ctx, getProgramPath(o.binDir, vendorDir))
	vendor.Stderr = progress
	stdin, stdinErr := vendor.StdinPipe()
	stdout, stdoutErr := vendor.StdoutPipe()
	if err := errors.Join(stdinErr, stdoutErr); err != nil {
		return err
	}
	if err := vendor.Start(); err != nil {
		return fmt.Errorf("start the vendor: %w", err)
	}
	s := sampler{options: o}
	_, err := fmt.Fscanln(stdout, &s.vendorURL)
	if err == nil {
		for _, group := range groupByWorkload(cells) {
			start := time.Now()
			s.measureWorkload(ctx, group)
			if ctx.Err() != nil {
				break
			}
			fmt.Fprintf(progress, "%s took %.1f s\n", group[0].Workload, time.Since(start).Seconds())
		}
	}
	return errors.Join(ctx.Err(), err, stdin.Close(), vendor.Wait())
}

// measureWorkload runs one workload: a checked pass of every cell, and then the timed rounds.
func (s sampler) measureWorkload(ctx context.Context, cells []*cell) {
	passes := append([]driver.Pass{driver.Checked}, slices.Repeat([]driver.Pass{driver.Timed}, s.rounds)...)
	if s.brief {
		passes = []driver.Pass{driver.Brief}
	}
	for round, pass := range passes {
		var running sync.WaitGroup
		for i := range cells {
			// Each round starts with a different client, so that no client always runs first.
			c := cells[(i+round)%len(cells)]
			isOverBudget := c.isPeer() && c.cpuTime > peerCPUBudget && !s.hasExplicitRounds
			if !c.isActive() || isOverBudget {
				continue
			}
			if c.Workload == "overlap" && pass == driver.Timed {
				// This workload mostly sleeps, so its clients can run concurrently.
				running.Go(func() { s.recordSample(ctx, c, pass) })
				time.Sleep(60 * time.Millisecond)
			} else {
				s.recordSample(ctx, c, pass)
			}
		}
		running.Wait()
	}
	for _, c := range cells {
		if c.isActive() {
			c.Median = computeMedian(c.Samples)
		}
	}
}

func (s sampler) recordSample(ctx context.Context, c *cell, pass driver.Pass) {
	timeout := clientTimeout
	if c.isPeer() {
		timeout = s.peerTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout+s.sampleDuration)
	defer cancel()
	takeSample := s.sampleClient
	if c.Workload == "gen" {
		takeSample = s.sampleGenerator
	}
	switch sample, err := takeSample(ctx, c, pass); {
	case err != nil && ctx.Err() != nil && c.isPeer():
		c.ExceededTimeout = timeout.Seconds()
	case err != nil:
		c.Failure = errors.Join(err, ctx.Err()).Error()
	case pass != driver.Checked:
		c.Samples = append(c.Samples, sample)
	}
}

// sampleClient takes one sample, in a new process of the cell's client.
func (s sampler) sampleClient(ctx context.Context, c *cell, pass driver.Pass) (sample driver.Sample, err error) {
	job := driver.Job{Client: c.Client, Vendor: s.vendorURL, Wire: c.Wire, Workload: c.Workload, Pass: pass}
	if pass != driver.Checked {
		job.CPUProfile, job.AllocProfile = s.cpuProfile, s.allocProfile
	}
	if pass == driver.Timed && c.Workload != "define" { // define measures start-up, which happens once
		job.MinDuration = s.sampleDuration
	}
	input, err := json.Marshal(job)
	if err != nil {
		return sample, err
	}
	cmd := exec.CommandContext(ctx, getProgramPath(s.binDir, c.dir))
	cmd.Stdin = bytes.NewReader(input)
	// The user's API keys, proxies and base URLs must not reach a client.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains([]string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GODEBUG"}, name)
	})
	before, err := s.getConnectionCount()
	if err != nil {
		return sample, err
	}
	output, err := captureOutput(cmd)
	if err != nil {
		return sample, err
	}
	if pass == driver.Timed {
		c.cpuTime += getCPUTime(cmd)
	}
	if err := json.Unmarshal(output, &sample); err != nil {
		return sample, fmt.Errorf("read the client's sample: %w", err)
	}
	after, err := s.getConnectionCount()
	if c.Workload != "overlap" { // the clients of overlap run concurrently, so their counts are mixed
		sample.Connections = after - before
	}
	return sample, err
}

// captureOutput is cmd.Output, with the program's stderr added to the error.
func captureOutput(cmd *exec.Cmd) ([]byte, error) {
	output, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(exit.Stderr))
	}
	return output, err
}

func getCPUTime(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// getConnectionCount returns the number of connections that the vendor has accepted so far.
func (s sampler) getConnectionCount() (count float64, err error) {
	response, err := driver.HTTPClient().Get(s.vendorURL + "/connections")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = fmt.Fscan(response.Body, &count)
	return count, err
}

// computeMedian returns the median of each metric, computed independently.
func computeMedian(samples []driver.Sample) (result driver.Sample) {
	for _, m := range metrics {
		var values []float64
		for i := range samples {
			values = append(values, *m.field(&samples[i]))
		}
		slices.Sort(values)
		if len(values) > 0 {
			*m.field(&result) = (values[(len(values)-1)/2] + values[len(values)/2]) / 2
		}
	}
	return result
}

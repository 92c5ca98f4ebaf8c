package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/wield/wield/dev/bench/driver"
	"github.com/wield/wield/internal/testenv"
)

const toolSource = `
// Search%[1]d searches shelf %[1]d of the archive%[2]s.
//
// Args:
//   - query: the words to look for
//   - sort (default=Newest): the order of the records
//   - page (min=0): the page to return
//   - tags: tags that a record must have
//   - archived: whether to include archived records
//
//wield:tool readonly
func Search%[1]d(ctx context.Context, query string, sort Order, page int, tags []string, archived bool) (string, error) {
	return query, ctx.Err()
}
`

const packageSource = `package archive

import "context"

// Order is a way to sort records.
type Order string

const (
	Newest Order = "newest"
	Oldest Order = "oldest"
)
`

// sampleGenerator times "wield gen" in its typical use: it has run before, and the source
// has changed since. The CPU time includes that of the go command, which it starts.
func (s sampler) sampleGenerator(ctx context.Context, c *cell, pass driver.Pass) (sample driver.Sample, err error) {
	workload, err := pass.Workload(c.Workload)
	if err != nil {
		return sample, err
	}
	dir, err := os.MkdirTemp("", "wield-bench-")
	if err != nil {
		return sample, err
	}
	defer os.RemoveAll(dir)
	if err := testenv.WriteModule(dir); err != nil {
		return sample, err
	}
	for _, edit := range []string{"", " quickly"} {
		source := []byte(packageSource)
		for i := range workload.ToolCount {
			source = fmt.Appendf(source, toolSource, i, edit)
		}
		if err := os.WriteFile(filepath.Join(dir, "archive.go"), source, 0o666); err != nil {
			return sample, err
		}
		cmd := exec.CommandContext(ctx, getProgramPath(s.binDir, c.dir), "gen")
		cmd.Dir = dir
		start := time.Now()
		if _, err := captureOutput(cmd); err != nil {
			return sample, err
		}
		sample = driver.Sample{Wall: time.Since(start).Seconds(), CPU: getCPUTime(cmd).Seconds()}
	}
	generated, err := os.ReadFile(filepath.Join(dir, "wield_gen.go"))
	for i := 0; i < workload.ToolCount && err == nil; i++ {
		if expected := fmt.Appendf(nil, "shelf %d of the archive quickly", i); !bytes.Contains(generated, expected) {
			err = fmt.Errorf("wield_gen.go lacks %q", expected)
		}
	}
	return sample, err
}

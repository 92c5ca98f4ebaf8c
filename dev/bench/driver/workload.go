package driver

import (
	"fmt"
	"time"
)

// A Workload holds the parameters of a conversation. [NewScript] generates its content.
type Workload struct {
	Name         string
	ToolCount    int
	TurnCount    int // requests in a run; every reply but the last has calls
	CallsPerTurn int
	ArgBytes     int // the minimum size of a call's arguments
	ResultBytes  int
	DeltaCount   int // the text deltas of the answer
	Concurrency  int // simultaneous runs; zero means one
	Stream       bool

	ReplyDelay    time.Duration // the pause before each reply
	DeltaInterval time.Duration // the pause before each text delta

	// CallInterval is the pause before each call of a reply. If it is set, the tools
	// are read-only, and their durations are such that all finish simultaneously if
	// each starts when its call arrives.
	CallInterval time.Duration
}

// Workloads lists every workload, in the table's order.
func Workloads() []Workload {
	return []Workload{
		{Name: "small", ToolCount: 2, TurnCount: 3, CallsPerTurn: 1, ResultBytes: 64, DeltaCount: 20},
		{Name: "long", ToolCount: 20, TurnCount: 50, CallsPerTurn: 1, ResultBytes: 2 << 10, DeltaCount: 20},
		{Name: "long-500", ToolCount: 20, TurnCount: 500, CallsPerTurn: 1, ResultBytes: 2 << 10, DeltaCount: 20},
		{Name: "stream", ToolCount: 2, TurnCount: 2, CallsPerTurn: 1, ArgBytes: 64 << 10, ResultBytes: 64, DeltaCount: 2000, Stream: true},
		{Name: "stream-x10", ToolCount: 2, TurnCount: 2, CallsPerTurn: 1, ArgBytes: 640 << 10, ResultBytes: 64, DeltaCount: 20000, Stream: true},
		{Name: "paced", ToolCount: 2, TurnCount: 1, DeltaCount: 500, Stream: true, DeltaInterval: time.Millisecond},
		{Name: "wide", ToolCount: 128, TurnCount: 2, CallsPerTurn: 16, ResultBytes: 64, DeltaCount: 20},
		{Name: "concurrent", ToolCount: 2, TurnCount: 2, CallsPerTurn: 1, ResultBytes: 64, DeltaCount: 20, Stream: true, Concurrency: 2000, ReplyDelay: 200 * time.Millisecond},
		{Name: "overlap", ToolCount: 4, TurnCount: 2, CallsPerTurn: 4, ResultBytes: 64, DeltaCount: 20, Stream: true, CallInterval: 250 * time.Millisecond},
		{Name: "argument", ToolCount: 2, TurnCount: 2, CallsPerTurn: 1, ArgBytes: 1 << 20, ResultBytes: 64, DeltaCount: 20},
		{Name: "resume", ToolCount: 20, TurnCount: 50, CallsPerTurn: 1, ResultBytes: 2 << 10, DeltaCount: 20},
		{Name: "define", ToolCount: 1000},
		{Name: "gen", ToolCount: 200},
	}
}

// ReadOnly reports whether a client should run the calls of a reply concurrently.
func (w Workload) ReadOnly() bool { return w.CallInterval > 0 }

// A Pass selects the scale of a workload, and whether the vendor checks requests.
type Pass string

// The passes.
const (
	Timed   Pass = "timed"   // at full scale, with requests read but not decoded
	Checked Pass = "checked" // with every request checked, no pauses and less concurrency
	Brief   Pass = "brief"   // like Checked, at a small scale
)

// Workload returns the named workload, scaled for this pass.
func (p Pass) Workload(name string) (Workload, error) {
	for _, w := range Workloads() {
		if w.Name != name {
			continue
		}
		if p != Timed {
			w.ReplyDelay, w.DeltaInterval, w.CallInterval = 0, 0, min(w.CallInterval, time.Nanosecond) // a nonzero CallInterval keeps the tools read-only
			w.Concurrency = min(w.Concurrency, 200)                                                    // the runs are identical
		}
		if p == Brief {
			w.ToolCount, w.TurnCount, w.Concurrency = min(w.ToolCount, 20), min(w.TurnCount, 8), min(w.Concurrency, 8)
			w.ArgBytes, w.DeltaCount = min(w.ArgBytes, 1<<10), min(w.DeltaCount, 50)
		}
		return w, nil
	}
	return Workload{}, fmt.Errorf("no workload is named %q", name)
}

// A Wire is a vendor's protocol, named by its prefix in wield.
type Wire string

// The wires.
const (
	Chat      Wire = "openai-chat"
	Anthropic Wire = "anthropic"
	Responses Wire = "openai"
	Gemini    Wire = "gemini"
)

// Model returns the model that every client requests on this wire.
func (w Wire) Model() string {
	switch w {
	case Anthropic:
		return "claude-sonnet-5-5"
	case Gemini:
		return "gemini-3.1-pro-preview"
	}
	return "gpt-4.1"
}

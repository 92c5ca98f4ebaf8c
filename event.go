package wield

import "time"

// An Event is an element of a stream: [TextDelta], [ReasoningDelta],
// [ToolCall], [Retry], [*Reply], [Progress], [ToolResult] or [*Result]. More
// kinds may be added, so ignore unknown ones.
type Event interface{ event() }

// A TextDelta is the next fragment of the model's text.
type TextDelta struct{ Text string }

// A ReasoningDelta is the next fragment of the model's readable reasoning.
type ReasoningDelta struct{ Text string }

// Retry reports that the turn is being requested again: discard its earlier events.
type Retry struct {
	Err  error         // why the last attempt failed
	Wait time.Duration // the delay before the next attempt
}

// Progress is a progress update from a running tool. See [Report].
type Progress struct {
	ID, Name    string // the call's id and tool name, set by Report
	Text        string
	Done, Total float64 // in any unit; zero means unknown
}

// A Reply is one complete turn of a model.
type Reply struct {
	Message Message
	Finish  Finish
	Usage   Usage
	Model   string // the model that answered, as its vendor names it
	ID      string // the vendor's id for the reply
}

// Text returns the reply's text, without reasoning.
func (r *Reply) Text() string { return r.Message.Text() }

// ToolCalls returns the calls that the model requests, in order.
func (r *Reply) ToolCalls() []ToolCall { return r.Message.ToolCalls() }

// Finish is the reason that a reply ended.
type Finish string

// The finish reasons.
const (
	FinishStop      Finish = "stop"
	FinishToolCalls Finish = "tool_calls"
	FinishLength    Finish = "length"  // the text was truncated by the output limit
	FinishRefusal   Finish = "refusal" // the model or a filter declined
	FinishPause     Finish = "pause"   // not finished: send the history again, with this reply last
)

// Usage counts tokens, with the same meaning for every vendor.
type Usage struct {
	Input      int `json:"input,omitzero"`       // all input, cached or not
	Output     int `json:"output,omitzero"`      // all output, reasoning included
	CacheRead  int `json:"cache_read,omitzero"`  // the part of Input read from the prompt cache
	CacheWrite int `json:"cache_write,omitzero"` // the part of Input written to it
	Reasoning  int `json:"reasoning,omitzero"`   // the part of Output used for reasoning
}

// Total returns the sum of the input and output tokens.
func (u Usage) Total() int { return u.Input + u.Output }

// Add returns the sum of u and v.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		Input:      u.Input + v.Input,
		Output:     u.Output + v.Output,
		CacheRead:  u.CacheRead + v.CacheRead,
		CacheWrite: u.CacheWrite + v.CacheWrite,
		Reasoning:  u.Reasoning + v.Reasoning,
	}
}

func (TextDelta) event()      {}
func (ReasoningDelta) event() {}
func (ToolCall) event()       {}
func (Retry) event()          {}
func (*Reply) event()         {}
func (Progress) event()       {}
func (ToolResult) event()     {}

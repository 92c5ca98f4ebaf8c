package driver

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// Question is the first message of every conversation.
	Question = "Find the open orders and tell me which are late."

	// ResultMarker occurs once in every result and nowhere else in a request, so
	// that the vendor can determine the turn without decoding the request.
	ResultMarker = "~"

	// Schema is the JSON Schema of [Args].
	Schema = `{"type":"object","properties":{` +
		`"query":{"type":"string","description":"The words to look for"},` +
		`"sort":{"type":"string","description":"The order of the records","enum":["newest","oldest","best"]},` +
		`"page":{"type":"integer","description":"The page to return"},` +
		`"tags":{"type":"array","description":"Tags that a record must have","items":{"type":"string"}},` +
		`"archived":{"type":"boolean","description":"Whether to include archived records"}},` +
		`"required":["query","sort","page","tags","archived"],"additionalProperties":false}`
)

// Args are the arguments of every tool. A client whose library reads struct tags
// declares the same fields with its own tags, and converts.
type Args struct {
	Query    string   `json:"query"`
	Sort     string   `json:"sort"`
	Page     int      `json:"page"` // the call's index in the run
	Tags     []string `json:"tags"`
	Archived bool     `json:"archived"`
}

// A Tool is a tool that a client must declare, with [Schema].
type Tool struct{ Name, Description string }

// A Call is a tool call that the vendor sends, with its expected result.
type Call struct {
	ID, Name string
	Args     Args
	Result   string
}

// A Script is the content of a run. It is deterministic, so the vendor and each
// client generate the same one.
type Script struct {
	Workload Workload
	Tools    []Tool
	Calls    []Call   // of the whole run
	Deltas   []string // concatenate to Answer
	Answer   string
}

// NewScript returns the script of a workload.
func NewScript(w Workload) *Script {
	random := rand.New(rand.NewPCG(1, 2))
	s := &Script{Workload: w}
	for i := range w.ToolCount {
		s.Tools = append(s.Tools, Tool{
			Name:        fmt.Sprintf("search_shelf_%d", i),
			Description: fmt.Sprintf("Searches shelf %d of the archive and returns one page of the records that match.", i),
		})
	}
	for i := range max(w.TurnCount-1, 0) * w.CallsPerTurn {
		s.Calls = append(s.Calls, Call{
			ID:     fmt.Sprintf("call_%08dehIWdjL1abZk1h8F", i),
			Name:   s.Tools[i%w.ToolCount].Name,
			Args:   Args{Query: generateText(random, max(w.ArgBytes, 16)), Sort: "newest", Page: i, Tags: []string{"open", "late"}, Archived: true},
			Result: ResultMarker + generateText(random, w.ResultBytes) + ".",
		})
	}
	for range w.DeltaCount {
		s.Deltas = append(s.Deltas, pickWord(random))
	}
	s.Answer = strings.Join(s.Deltas, "")
	return s
}

// vocabulary has words of about one token. As in real text, a few need escaping or are not ASCII.
var vocabulary = strings.Split(" the| order| of| was| sent| to| a| depot| in| and| is| late| by| 12| days|,|.| it| has| not| left|"+
	" parcel| 4071| on| time| with| two| items| for| each| that| we| hold| at|:| from| stock|\n| \"open\"| Zürich", "|")

func pickWord(random *rand.Rand) string { return vocabulary[random.IntN(len(vocabulary))] }

func generateText(random *rand.Rand, size int) string {
	var text strings.Builder
	for text.Len() < size {
		text.WriteString(pickWord(random))
	}
	return text.String()
}

// GetTurnCalls returns the calls in the reply of the zero-based turn.
func (s *Script) GetTurnCalls(turn int) []Call {
	if turn == s.Workload.TurnCount-1 {
		return nil
	}
	return s.Calls[turn*s.Workload.CallsPerTurn:][:s.Workload.CallsPerTurn]
}

// RunTool implements every tool. It returns a result only for exactly the
// arguments that the vendor sent.
func (s *Script) RunTool(_ context.Context, name string, args Args) (string, error) {
	if args.Page < 0 || args.Page >= len(s.Calls) {
		return "", fmt.Errorf("the script has no call %d", args.Page)
	}
	call := &s.Calls[args.Page]
	if name != call.Name || args.Query != call.Args.Query || args.Sort != call.Args.Sort ||
		args.Archived != call.Args.Archived || !slices.Equal(args.Tags, call.Args.Tags) {
		return "", fmt.Errorf("the tool name or the arguments of call %d differ from the script", args.Page)
	}
	time.Sleep(s.Workload.CallInterval * time.Duration(s.Workload.CallsPerTurn-args.Page%s.Workload.CallsPerTurn))
	return call.Result, nil
}

// RunToolJSON is RunTool for a hand-written loop, which decodes the arguments without validating them.
func (s *Script) RunToolJSON(ctx context.Context, name, arguments string) string {
	var args Args
	if err := json.Unmarshal([]byte(arguments), &args); err != nil {
		return err.Error()
	}
	result, err := s.RunTool(ctx, name, args)
	if err != nil {
		return err.Error()
	}
	return result
}

// RunCalls runs the calls of one reply for a hand-written loop: sequentially, or
// concurrently if the tools are read-only.
func RunCalls[Call, Result any](s *Script, calls []Call, runCall func(Call) Result) []Result {
	results := make([]Result, len(calls))
	var running sync.WaitGroup
	for i, call := range calls {
		if s.Workload.ReadOnly() {
			running.Go(func() { results[i] = runCall(call) })
		} else {
			results[i] = runCall(call)
		}
	}
	running.Wait()
	return results
}

// A Replay is a run's requests, encoded beforehand. The vendor serves it to the
// floor as JSON.
type Replay struct {
	Path string // relative to [Job.BaseURL]

	// Body is the last request. The request of turn i is Body[:Ends[i]], with its last
	// two bytes replaced by the brackets that close the history and the request.
	Body []byte
	Ends []int

	ReplyBytes int64 // the total size of the replies
}

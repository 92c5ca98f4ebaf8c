// Localmodel measures prompted tool calling on a real local model.
//
//	go -C dev run ./conformance/localmodel                       # questions that need dependent calls
//	go -C dev run ./conformance/localmodel -bfcl ../../shared/bfcl  # single calls, compared with SmolLM3's own template
//
// The comparison needs Ollama. With -cache, a request that was sent before is not sent again.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
)

// requestTimeout far exceeds the duration of one request on two cores.
const requestTimeout = 20 * time.Minute

var (
	modelName      = flag.String("model", local.Default, "the model, as for local:")
	cacheDirectory = flag.String("cache", "", "a `directory` for this model's responses")
	useTuningSet   = flag.Bool("tuning", false, "ask the tuning questions instead of the held-out questions")
	filter         = flag.String("filter", "", "ask only the questions that match this `regexp`")
	bfclDirectory  = flag.String("bfcl", "", "the `directory` of the Berkeley Function Calling Leaderboard's cases")
	caseCount      = flag.Int("n", 50, "the number of BFCL cases")
	seed           = flag.Uint64("seed", 1, "the random seed of the BFCL sample")
	skipBaseline   = flag.Bool("skip-baseline", false, "skip the variant that uses the model's own template")
)

func main() {
	flag.Parse()
	if err := runEvaluation(); err != nil {
		log.Fatal(err)
	}
}

func runEvaluation() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client := new(http.Client)
	if *cacheDirectory != "" {
		if err := os.MkdirAll(*cacheDirectory, 0o755); err != nil {
			return err
		}
		client.Transport = responseCache{*cacheDirectory}
	}
	server, err := local.Start(ctx, *modelName)
	if err != nil {
		return err
	}
	defer server.Close()
	model, err := provider.Open(server.Prefix+":model",
		provider.BaseURL(server.URL), provider.APIKey(server.Key), provider.HTTPClient(client), provider.StallTimeout(requestTimeout))
	if err != nil {
		return err
	}
	if *bfclDirectory != "" {
		return compareOnBFCL(ctx, model, baselineModel{client, server.URL, server.Key})
	}
	questions := heldOutQuestions
	if *useTuningSet {
		questions = tuningQuestions
	}
	pattern, err := regexp.Compile(*filter)
	if err != nil {
		return fmt.Errorf("-filter: %w", err)
	}
	questions = slices.DeleteFunc(questions, func(q question) bool { return !pattern.MatchString(q.text) })
	fmt.Printf("%d of %d correct\n", askQuestions(ctx, os.Stdout, model, questions), len(questions))
	return context.Cause(ctx)
}

func compareOnBFCL(ctx context.Context, model, baseline wield.Model) error {
	cases, err := sampleBFCL(*bfclDirectory, *caseCount, *seed)
	if err != nil {
		return err
	}
	variants := []eval.Variant{{Name: "own template", Agent: wield.Agent{Model: baseline}}, {Name: "wield", Agent: wield.Agent{Model: model}}}
	if *skipBaseline {
		variants = variants[1:]
	}
	suite := eval.Suite{Cases: cases, Concurrency: 1, Timeout: requestTimeout, Progress: func(done, total int) { fmt.Fprintf(os.Stderr, "\r%d/%d ", done, total) }}
	report, err := suite.Run(ctx, variants...)
	if report != nil {
		fmt.Print("\n", report.Text(len(cases)))
	}
	return err
}

// sampleBFCL returns count cases of the Berkeley Function Calling Leaderboard, of which
// a fifth expect no call and the rest expect one. Cases with several calls are excluded:
// package eval scores one turn, and a prompted model makes one call per turn.
func sampleBFCL(directory string, count int, seed uint64) ([]eval.Case, error) {
	var files [3][]eval.Case
	for i, name := range []string{"simple_python.jsonl", "multiple.jsonl", "irrelevance.jsonl"} {
		var err error
		if files[i], err = eval.ReadFile(filepath.Join(directory, name)); err != nil {
			return nil, err
		}
	}
	oneCall := eval.Sample(append(files[0], files[1]...), count-count/5, seed)
	return append(oneCall, eval.Sample(files[2], count/5, seed)...), nil
}

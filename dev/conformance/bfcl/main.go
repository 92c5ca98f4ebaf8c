// Bfcl compares wield with LangChain's bind_tools on a seeded sample of the
// Berkeley Function Calling Leaderboard. Both send requests to one llama-server
// with the same settings, and package eval scores both.
//
//	pip install -r dev/conformance/bfcl/requirements.txt
//	WIELD_LLAMA_SERVER=llama-server go -C dev run ./conformance/bfcl -model Qwen/Qwen3-1.7B-GGUF "$PWD"/../shared/bfcl/*.jsonl
//
// The model's template must support tools. For the default model, set
// LLAMA_ARG_CHAT_TEMPLATE_FILE=dev/conformance/llama/testdata/tools.jinja.
// WIELD_PYTHON names the interpreter, if it is not python3.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
)

const (
	modelName = "model"
	maxTokens = 128
)

// An endpoint is the base URL and API key of a Chat Completions server.
type endpoint struct{ url, key string }

var (
	modelSpec   = flag.String("model", "HuggingFaceTB/SmolLM2-135M-Instruct", "the model, as for local:")
	caseCount   = flag.Int("n", 200, "the number of cases")
	seed        = flag.Uint64("seed", 1, "the random seed of the sample")
	requireCall = flag.Bool("required", false, "require a tool call")
	reportPath  = flag.String("json", "", "write the full report to this `file`")
)

func main() {
	flag.Parse()
	if err := runComparison(); err != nil {
		log.Fatal(err)
	}
}

func runComparison() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	cases, err := sampleCases(flag.Args(), *caseCount, *seed)
	if err != nil {
		return err
	}
	llama, err := local.Start(ctx, *modelSpec)
	if err != nil {
		return err
	}
	defer llama.Close()
	choice := wield.ChooseAuto
	if *requireCall {
		choice = wield.ChooseRequired
	}
	suite := eval.Suite{Cases: cases, Progress: func(done, total int) { fmt.Fprintf(os.Stderr, "\r%d/%d ", done, total) }}
	report, err := compareClients(ctx, cmp.Or(os.Getenv("WIELD_PYTHON"), "python3"), endpoint{llama.URL + "/v1", llama.Key}, suite, choice)
	if report == nil {
		return err
	}
	fmt.Print("\n", report.Text(0))
	if *reportPath != "" {
		data, marshalErr := json.Marshal(report)
		err = errors.Join(err, marshalErr, os.WriteFile(*reportPath, data, 0o666))
	}
	return err
}

func sampleCases(files []string, n int, seed uint64) (cases []eval.Case, _ error) {
	if len(files) == 0 {
		return nil, errors.New("no case files given; pass paths such as ../shared/bfcl/*.jsonl")
	}
	for _, file := range files {
		fileCases, err := eval.ReadFile(file)
		if err != nil {
			return nil, err
		}
		cases = append(cases, fileCases...)
	}
	return eval.Sample(cases, n, seed), nil
}

// compareClients sends one request at a time, because batching changes the server's floating-point results.
func compareClients(ctx context.Context, python string, s endpoint, suite eval.Suite, choice wield.ToolChoice) (*eval.Report, error) {
	opts := []provider.Option{provider.BaseURL(s.url), provider.APIKey(s.key), provider.Temperature(0), provider.MaxTokens(maxTokens), provider.Retries(0)}
	wieldModel, err := provider.Open("llamacpp:"+modelName, opts...)
	if err != nil {
		return nil, err
	}
	langChain, err := startLangChain(ctx, python, s)
	if err != nil {
		return nil, fmt.Errorf("start Python: %w", err)
	}
	suite.Concurrency, suite.Timeout = 1, 10*time.Minute
	report, err := suite.Run(ctx,
		eval.Variant{Name: "LangChain", Agent: wield.Agent{Model: langChain, Choice: choice}},
		eval.Variant{Name: "wield", Agent: wield.Agent{Model: wieldModel, Choice: choice}},
	)
	return report, cmp.Or(err, langChain.Close())
}

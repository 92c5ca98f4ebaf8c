// Routing measures how descriptions affect a model's choice of tool. It asks a model
// the same questions twice: with the tools of package vague, and with those of package clear.
//
//	go run ./examples/routing -model openai:gpt-6.1-terra
//
// The wield command runs the same comparison, and its linter detects the vague descriptions without a model:
//
//	cd examples/routing
//	go tool wield eval ./vague --against ./clear --model openai:gpt-6.1-terra cases.jsonl
//	go tool wield lint ./vague ./clear
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/examples/routing/clear"
	"github.com/wield/wield/examples/routing/vague"
	"github.com/wield/wield/provider"
)

//go:embed cases.jsonl
var casesFile string

func main() {
	spec := flag.String("model", "local:", "the model, as `prefix:name`")
	flag.Parse()
	log.SetFlags(0)
	model, err := provider.Open(*spec, provider.Temperature(0), provider.MaxTokens(512))
	if err != nil {
		log.Fatalf("%v\nName another model with -model, or set up a local one with: go run ./examples/weather", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	report, err := compareDescriptions(ctx, model, os.Stderr)
	if closer, ok := model.(io.Closer); ok {
		closer.Close()
	}
	if report != nil {
		fmt.Print("\n", report.Text(5))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func compareDescriptions(ctx context.Context, model wield.Model, progress io.Writer) (*eval.Report, error) {
	cases, err := eval.Read(strings.NewReader(casesFile), "cases.jsonl")
	if err != nil {
		return nil, err
	}
	suite := eval.Suite{Cases: cases, Progress: func(done, total int) { fmt.Fprintf(progress, "\r%d/%d", done, total) }}
	return suite.Run(ctx,
		eval.Variant{Name: "vague", Agent: wield.Agent{Model: model, Tools: vague.Tools()}},
		eval.Variant{Name: "clear", Agent: wield.Agent{Model: model, Tools: clear.Tools()}},
	)
}

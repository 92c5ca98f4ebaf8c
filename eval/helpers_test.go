package eval_test

import (
	"context"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/wieldtest"
)

type weatherArgs struct {
	City string `json:"city"`
	Unit string `json:"unit" enum:"C|F" default:"C"`
}

func newTools() []*wield.Tool {
	panicIfCalled := func(context.Context, weatherArgs) (string, error) { panic("a tool was run") }
	return []*wield.Tool{
		wield.Must(wield.NewTool("get_weather", "Returns the weather.", panicIfCalled)),
		wield.Must(wield.NewTool("get_air_quality", "Returns the pollution.", panicIfCalled)),
	}
}

func newVariant(model wield.Model) eval.Variant {
	return eval.Variant{Agent: wield.Agent{Model: model, Tools: newTools()}}
}

func readCases(t testing.TB, text string) []eval.Case {
	t.Helper()
	cases, err := eval.Read(strings.NewReader(text), "cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

func runSuite(t testing.TB, suite eval.Suite, variants ...eval.Variant) *eval.Report {
	t.Helper()
	report, err := suite.Run(t.Context(), variants...)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// runTrial returns the trial of the case c when the model answers with turn.
func runTrial(t testing.TB, c eval.Case, turn wieldtest.Turn) eval.Trial {
	t.Helper()
	return runSuite(t, eval.Suite{Cases: []eval.Case{c}}, newVariant(wieldtest.Always(turn))).Variants[0].Trials[0]
}

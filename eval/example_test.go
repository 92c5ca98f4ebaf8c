package eval_test

import (
	"context"
	"fmt"
	"log"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/wieldtest"
)

func Example() {
	cases, err := eval.ReadFile("testdata/cases.jsonl")
	if err != nil {
		log.Fatal(err)
	}
	// This model answers every question with a call for the weather in Oslo.
	model := wieldtest.Always(wieldtest.Call("get_weather", `{"city":"Oslo"}`))

	report, err := eval.Suite{Cases: cases}.Run(context.Background(), eval.Variant{Name: "mine", Agent: wield.Agent{Model: model, Tools: newTools()}})
	if err != nil {
		log.Fatal(err)
	}
	summary := report.Variants[0]
	fmt.Println(summary.Right)
	for _, trial := range summary.Trials {
		fmt.Printf("%s %s %q\n", report.Cases[trial.Case].Text, trial.Verdict, trial.Reason)
	}
	fmt.Println(report.Require(0.9))
	// Output:
	// 33.3% (6.1-79.2)
	// Is it cold in Oslo? right ""
	// Is there smog in Delhi? wrong_tool "called get_weather, expected get_air_quality"
	// Thank you! needless_call "had no need to call get_weather"
	// mine: 1 of 3 answers are right, which is below 90%
}

// TestRouting is the test that the manual shows.
func TestRouting(t *testing.T) {
	model := wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		return map[string]wieldtest.Turn{
			"Is it cold in Oslo?":     wieldtest.Call("get_weather", `{"city":"Oslo"}`),
			"Is there smog in Delhi?": wieldtest.Call("get_air_quality", `{"city":"Delhi"}`),
			"Thank you!":              wieldtest.Say("You are welcome."),
		}[req.Messages[0].Text()]
	}))
	agent := wield.Agent{Model: model, Tools: newTools()}

	cases, err := eval.ReadFile("testdata/cases.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	report, err := eval.Suite{Cases: cases, Repeats: 3}.Run(t.Context(), eval.Variant{Agent: agent})
	if err != nil {
		t.Fatal(err)
	}
	if err := report.Require(0.9); err != nil {
		t.Errorf("%v\n%v", err, report)
	}
}

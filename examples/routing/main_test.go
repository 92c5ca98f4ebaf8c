package main

import (
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/examples/routing/clear"
	"github.com/wield/wield/examples/routing/vague"
	"github.com/wield/wield/internal/lint"
	"github.com/wield/wield/wieldtest"
)

func TestLintReportsOnlyVagueTools(t *testing.T) {
	if findings := lint.Tools(clear.Tools()); len(findings) > 0 {
		t.Errorf("clear: %v", findings)
	}
	findings := lint.Tools(vague.Tools())
	for _, tool := range vague.Tools() {
		if !slices.ContainsFunc(findings, func(f lint.Finding) bool { return f.Tool == tool.Name() && f.Severity == lint.Error }) {
			t.Errorf("vague: no error for %s in %v", tool.Name(), findings)
		}
	}
}

func TestEachVariantSendsItsOwnDescriptions(t *testing.T) {
	// This model calls the first tool whose description contains "smog", if the question does too.
	model := wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		for _, tool := range req.Tools {
			if strings.Contains(req.Messages[0].Text(), "smog") && strings.Contains(tool.Description(), "smog") {
				return wieldtest.Call(tool.Name(), `{"city":"Seoul"}`)
			}
		}
		return wieldtest.Say("I do not know.")
	}))
	report, err := compareDescriptions(t.Context(), model, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if c := report.Variants[1].Versus; c.Better != 1 || c.Worse != 0 {
		t.Errorf("got %+v, expected the clear tools to be better on the one case about smog", c)
	}
}

func TestCalculator(t *testing.T) {
	for expression, expected := range map[string]float64{"7 / 2": 3.5, "(8 + 4) * -2.5": -30, "010 + .5": 10.5} {
		if got, err := clear.Calculator(expression); got != expected || err != nil {
			t.Errorf("%s: got %v, %v", expression, got, err)
		}
	}
	for _, expression := range []string{"", "1 / 0", "7 // 2", "1 < 2", "int", "1 << 9"} {
		if got, err := clear.Calculator(expression); err == nil {
			t.Errorf("%s: got %v, expected an error", expression, got)
		}
	}
}

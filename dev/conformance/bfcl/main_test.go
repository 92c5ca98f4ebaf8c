package main

import (
	"cmp"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/wieldtest"
)

// The comparison is valid only if both clients send the same request, and equal replies get equal verdicts.
func TestBothClientsSendEqualRequests(t *testing.T) {
	python := os.Getenv("WIELD_PYTHON")
	if python == "" {
		testenv.SkipOrFail(t, "WIELD_PYTHON, the path of a Python with dev/conformance/bfcl/requirements.txt installed")
	}
	cases, err := eval.ReadFile(testenv.GetSharedPath(t, "bfcl/simple_python.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	var turns []wieldtest.Turn
	for _, args := range []string{`{"base":10,"height":5}`, `{"base":10,"height":6}`, `{"base":10,"height":5,}`} {
		turn := wieldtest.Call("calculate_triangle_area", args)
		turns = append(turns, turn, turn)
	}
	vendor := fakevendor.Start(t, wieldtest.Script(turns...))
	report, err := compareClients(t.Context(), python, endpoint{vendor.URL + "/v1", fakevendor.Key}, eval.Suite{Cases: cases[:1], Repeats: 3}, wield.ChooseRequired)
	if err != nil {
		t.Fatal(err)
	}
	// Only wield repairs the trailing comma.
	for i, expected := range [][]eval.Verdict{{eval.Right, eval.WrongArguments, eval.WrongArguments}, {eval.Right, eval.WrongArguments, eval.Right}} {
		for j, trial := range report.Variants[i].Trials {
			if trial.Verdict != expected[j] {
				t.Errorf("%s, reply %d: got %s (%s), expected %s", report.Variants[i].Name, j+1, trial.Verdict, trial.Reason, expected[j])
			}
		}
	}
	var sent [2]map[string]any
	for i := range sent {
		if err := json.Unmarshal(vendor.Requests()[i].Body, &sent[i]); err != nil {
			t.Fatal(err)
		}
		sent[i]["limit"] = cmp.Or(sent[i]["max_tokens"], sent[i]["max_completion_tokens"])
	}
	for _, key := range []string{"model", "messages", "tools", "tool_choice", "temperature", "limit"} {
		if sent[0][key] == nil || !reflect.DeepEqual(sent[0][key], sent[1][key]) {
			t.Errorf("%s: LangChain sent %v, wield %v", key, sent[0][key], sent[1][key])
		}
	}
}

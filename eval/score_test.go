package eval_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/wieldtest"
)

func TestScoringAssignsVerdicts(t *testing.T) {
	const oslo = `{"name":"get_weather","args":{"city":"Oslo"}}`
	weather := func(args string) wieldtest.Turn { return wieldtest.Call("get_weather", args) }
	for _, test := range []struct {
		calls    string
		turn     wieldtest.Turn
		expected eval.Verdict
		reason   string
	}{
		{oslo, weather(`{"city":" oslo","unit":"F"}`), eval.Right, ""},
		{oslo, weather(`{'city':'Oslo',}`), eval.Right, ""},
		{`{"name":"get_weather","args":{"unit":"C"}}`, weather(`{"city":"Oslo"}`), eval.Right, ""},
		{`"get_weather"`, weather(`{"city":"Rome"}`), eval.Right, ""},
		{``, wieldtest.Say("Hello."), eval.Right, ""},
		{oslo, weather(`{"city":"Rome"}`), eval.WrongArguments, `get_weather: city: got "Rome", expected "Oslo"`},
		{`{"name":"get_weather","args":{"city":"2*3"}}`, weather(`{"city":"2/3"}`), eval.WrongArguments, "2/3"},
		{oslo, weather(`{"city":"Os`), eval.WrongArguments, "city: missing"},
		{oslo, weather(`{"city":"Oslo","unit":"K"}`), eval.NotRunnable, "unit"},
		{`"get_weather"`, weather(`{}`), eval.NotRunnable, "city"},
		{oslo, wieldtest.Call("get_air_quality", `{"city":"Oslo"}`), eval.WrongTool, "called get_air_quality, expected get_weather"},
		{oslo, wieldtest.Call("made_up", `{}`), eval.WrongTool, "made_up"},
		{oslo, wieldtest.Say("Cold."), eval.MissingCall, "get_weather"},
		{oslo, weather(`{"city":"Oslo"}`).Call("get_weather", `{"city":"Oslo"}`), eval.NeedlessCall, "get_weather"},
		{oslo, weather(`{"city":"Os`).Finish(wield.FinishLength), eval.CutOff, "output limit"},
		{oslo, wieldtest.Fail(&wield.ModelError{Kind: wield.KindOverloaded}), eval.Failed, "overloaded"},
		// The first call matches both expected calls, so a greedy matching would fail.
		{`"get_weather",` + oslo, weather(`{"city":"Oslo"}`).Call("get_weather", `{"city":"Rome"}`), eval.Right, ""},
	} {
		got := runTrial(t, readCases(t, `{"question":"?","calls":[`+test.calls+`]}`)[0], test.turn)
		if got.Verdict != test.expected || !strings.Contains(got.Reason, test.reason) {
			t.Errorf("%s, answered with %v: got %s (%s), expected %s (%s)", test.calls, got.Got, got.Verdict, got.Reason, test.expected, test.reason)
		}
	}
}

func TestAcceptMatchesListedValues(t *testing.T) {
	for _, test := range []struct {
		schema, accept string
		right, wrong   []string // values of the only parameter; "" omits it
	}{
		{`{"type":"string"}`, `["April 1, 2024"]`, []string{`"april 1 2024"`, `"April-1/2024"`}, []string{`"April 2, 2024"`, ``}},
		{`{"type":"string","default":"km"}`, `["","miles"]`, []string{``, `"Miles"`, `null`}, []string{`"km"`}},
		{`{"type":"string","default":"km"}`, `["km"]`, []string{`"km"`}, []string{``}},
		{`{"type":"number"}`, `[5.0,0.1]`, []string{`5`, `"5"`, `1e-1`, `0.10000000000000001`}, []string{`5.0001`, `true`}},
		{`{"type":"integer"}`, `[9007199254740993]`, []string{`9007199254740993`}, []string{`9007199254740992`}},
		{`{"type":"array"}`, `[["New York",2],""]`, []string{`["new-york",2]`, `[]`, ``}, []string{`[2,"New York"]`, `["New York"]`}},
		{`{"type":"object"}`, `[{"a":["X y"],"b":[1,""]}]`, []string{`{"a":"xy"}`, `{"b":1,"a":"X y"}`}, []string{`{"b":1}`, `{"a":"xy","c":1}`}},
		{`{"type":"array"}`, `[[{"a":[1,2]},{"a":[3]}]]`, []string{`[{"a":2},{"a":3}]`}, []string{`[{"a":3},{"a":2}]`}},
		{`{"type":"object"}`, `[{"a":[["X"]]}]`, []string{`{"a":["X"]}`}, []string{`{"a":["x"]}`}},
	} {
		c := readCases(t, `{"question":"?","tools":[{"name":"f","parameters":{"type":"object","properties":{"default":`+test.schema+
			`}}}],"calls":[{"name":"f","accept":{"default":`+test.accept+`}}]}`)[0]
		for _, value := range slices.Concat(test.right, test.wrong) {
			args := `{"default":` + value + `}`
			if value == "" {
				args = "{}"
			}
			if got := runTrial(t, c, wieldtest.Call("f", args)); (got.Verdict == eval.Right) != slices.Contains(test.right, value) {
				t.Errorf("%s against %s: got %s (%s)", args, test.accept, got.Verdict, got.Reason)
			}
		}
	}
}

func TestReportRedactsSecrets(t *testing.T) {
	c := readCases(t, `{"question":"?","calls":[{"name":"get_weather","args":{"city":"Oslo"}}]}`)[0]
	c.Tools = []*wield.Tool{newTools()[0].With(wield.Secret("city"))}
	got, _ := json.Marshal(runTrial(t, c, wieldtest.Call("get_weather", `{"city":"hunter2"}`)))
	if strings.Contains(string(got), "hunter2") || !strings.Contains(string(got), "wrong_arguments") {
		t.Errorf("got %s", got)
	}
}

// buildFirstAccepted returns the first value that the accept list v allows.
func buildFirstAccepted(v *jsontree.Value) *jsontree.Value {
	out := &jsontree.Value{Kind: v.Kind, Text: v.Text}
	for _, item := range v.Items {
		if v.Kind == jsontree.Array {
			out.Items = append(out.Items, buildFirstAccepted(item))
		} else if i := slices.IndexFunc(item.Items, func(v *jsontree.Value) bool { return v.String() != `""` }); i >= 0 {
			out.Set(item.Key, buildFirstAccepted(item.Items[i]))
		}
	}
	return out
}

func TestBFCLAcceptsItsOwnAnswers(t *testing.T) {
	verdicts := map[eval.Verdict]int{}
	for _, file := range []string{"simple_python", "multiple", "parallel_multiple", "irrelevance"} {
		cases, err := eval.ReadFile(testenv.GetSharedPath(t, "bfcl/"+file+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range cases {
			turn := wieldtest.Say("Here.")
			for _, call := range slices.Backward(c.Calls) {
				accept, _, _ := jsontree.Parse(string(call.Accept), 0)
				turn = turn.Call(call.Name, buildFirstAccepted(accept).String())
			}
			trial := runTrial(t, c, turn)
			verdicts[trial.Verdict]++
			if trial.Verdict != eval.Right {
				t.Logf("%s: %s: %s", c.ID, trial.Verdict, trial.Reason)
			}
		}
	}
	// A few of BFCL's answers are invalid against their own tool's schema.
	if verdicts[eval.Right]+verdicts[eval.NotRunnable] != 1040 || verdicts[eval.NotRunnable] > 10 {
		t.Errorf("got %v", verdicts)
	}
}

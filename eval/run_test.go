package eval_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/wieldtest"
)

// newNumberedCases returns n cases whose question is their index, and which expect no call.
func newNumberedCases(n int) (cases []eval.Case) {
	for i := range n {
		cases = append(cases, eval.Case{Messages: []wield.Message{wield.User(strconv.Itoa(i))}})
	}
	return cases
}

// newScriptedVariant answers case i according to outcomes[i]: + is right, - is wrong, ! fails and k rejects the API key.
func newScriptedVariant(outcomes string) eval.Variant {
	return newVariant(wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		i, _ := strconv.Atoi(req.Messages[0].Text())
		return map[byte]wieldtest.Turn{
			'+': wieldtest.Say("Yes.").Usage(wield.Usage{Input: 10, Output: 1}),
			'-': wieldtest.Call("get_weather", `{"city":"Oslo"}`),
			'!': wieldtest.Fail(errors.New("no route")),
			'k': wieldtest.Fail(&wield.ModelError{Kind: wield.KindAuth}),
		}[outcomes[i]]
	})))
}

// slowModel takes one second to answer.
var slowModel = wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return wieldtest.Always(wieldtest.Say("Yes.")).Generate(ctx, req)
})

func isApproximatelyEqual(got []float64, expected ...float64) bool {
	return slices.EqualFunc(got, expected, func(a, b float64) bool { return math.Abs(a-b) < 1e-4 })
}

func TestRepeatsDoNotNarrowTheInterval(t *testing.T) {
	for _, repeats := range []int{1, 20} {
		s := runSuite(t, eval.Suite{Cases: newNumberedCases(11), Repeats: repeats}, newScriptedVariant("++++++++--!")).Variants[0]
		if r := s.Right; !isApproximatelyEqual([]float64{r.Share, r.Low, r.High}, 0.8, 0.4902, 0.9433) || r.Cases != 10 {
			t.Errorf("%d repeats: got %+v, expected Wilson's interval for 8 of 10", repeats, r)
		}
		if s.Failed != repeats || s.Usage.Input != 80*repeats || s.Needless.Share != 0.2 {
			t.Errorf("%d repeats: got %d failed, %+v, needless %v", repeats, s.Failed, s.Usage, s.Needless)
		}
	}
}

func TestComparisonIsPaired(t *testing.T) {
	c := runSuite(t, eval.Suite{Cases: newNumberedCases(13)}, newScriptedVariant("---------+++!"), newScriptedVariant("+++++++++-+++")).Variants[1].Versus
	// 9 against 1 has p = 2*11/1024. The interval is 8/14 ± 1.96*sqrt((12/14 - (8/14)²)/14).
	if c.Cases != 12 || c.Better != 9 || c.Worse != 1 || !isApproximatelyEqual([]float64{c.Difference, c.Low, c.High, c.P}, 8.0/12, 0.1899, 0.9530, 22.0/1024) {
		t.Errorf("got %+v", c)
	}
}

func TestRequireChecksThreshold(t *testing.T) {
	for outcomes, expected := range map[string]string{"+++-": "", "+++!": "", "++--": "2 of 4 answers", "+!!!": "3 of 4 requests failed", "!!!!": "every request failed: no route"} {
		err := runSuite(t, eval.Suite{Cases: newNumberedCases(4)}, newScriptedVariant(outcomes)).Require(0.75)
		if (err == nil) != (expected == "") || err != nil && !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", outcomes, err, expected)
		}
	}
}

type localModel struct{ wield.Model }

func (localModel) String() string { return "local:m" }

func TestLocalModelDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := wieldtest.Always(wieldtest.From(func(*wield.Request) wieldtest.Turn {
			time.Sleep(5 * time.Minute)
			return wieldtest.Say("No.")
		}))
		report := runSuite(t, eval.Suite{Cases: newNumberedCases(2)}, newVariant(localModel{slow}))
		if trial := report.Variants[0].Trials[0]; trial.Verdict == eval.Failed || report.Seconds != 600 {
			t.Errorf("got %q after %v simulated seconds, expected a reply after 600", trial.Reason, report.Seconds)
		}
	})
}

func TestConcurrencyAndTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var progress []int
		report := runSuite(t, eval.Suite{Cases: newNumberedCases(6), Concurrency: 2, Progress: func(done, _ int) { progress = append(progress, done) }}, newVariant(slowModel))
		if report.Seconds != 3 || report.Variants[0].MedianSeconds != 1 || !slices.Equal(progress, []int{0, 1, 2, 3, 4, 5, 6}) {
			t.Errorf("took %v seconds, with progress %v", report.Seconds, progress)
		}
		trial := runSuite(t, eval.Suite{Cases: newNumberedCases(1), Timeout: time.Millisecond}, newVariant(slowModel)).Variants[0].Trials[0]
		if trial.Verdict != eval.Failed || trial.Reason != "no reply within 1ms" {
			t.Errorf("got %+v", trial)
		}
	})
}

func TestCancellationReturnsPartialReport(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2500*time.Millisecond, cancel)
		report, err := eval.Suite{Cases: newNumberedCases(100)}.Run(ctx, newVariant(slowModel), newVariant(slowModel))
		if !errors.Is(err, context.Canceled) || !report.Partial || report.Require(0) == nil || !strings.Contains(report.String(), "partial") {
			t.Fatalf("got %v and %v", report, err)
		}
		if s := report.Variants[1]; len(s.Trials) != 4 || s.Failed != 0 || s.Versus.Cases != 4 {
			t.Errorf("got %+v", s)
		}
	})
}

func TestAuthErrorStopsRun(t *testing.T) {
	report, err := eval.Suite{Cases: newNumberedCases(5), Concurrency: 1}.Run(t.Context(), newScriptedVariant("+k+++"))
	if failure, _ := errors.AsType[*wield.ModelError](err); failure == nil || len(report.Variants[0].Trials) != 2 || !report.Partial {
		t.Errorf("got %v and %v", report, err)
	}
}

func TestInvalidCaseSendsNoRequest(t *testing.T) {
	model := wieldtest.Script()
	_, err := eval.Suite{Cases: readCases(t, `{"question":"?","calls":["get_wether"]}
		{"question":"?","calls":[{"name":"get_weather","args":{"town":"Oslo"}}]}`)}.Run(t.Context(), newVariant(model))
	for _, expected := range []string{`cases.jsonl:1: no tool is named "get_wether"`, `cases.jsonl:2: get_weather has no parameter "town"; its parameters are: city, unit`} {
		if err == nil || !strings.Contains(err.Error(), expected) || len(model.Requests()) > 0 {
			t.Errorf("got %v, expected %q", err, expected)
		}
	}
}

func TestSampleIsStableForSeed(t *testing.T) {
	var got []string
	for _, c := range eval.Sample(newNumberedCases(100), 4, 1) {
		got = append(got, c.Messages[0].Text())
	}
	slices.Sort(got)
	if expected := "49 60 95 99"; strings.Join(got, " ") != expected {
		t.Errorf("got %v, expected %s: published figures depend on the seed", got, expected)
	}
}

func TestReportVersion1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		report := runSuite(t, eval.Suite{Cases: newNumberedCases(3)}, newScriptedVariant("+-!"), newScriptedVariant("+++"))
		data, _ := json.Marshal(report)
		saved, err := os.ReadFile("testdata/report-v1.json")
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range [][]byte{data, saved, append([]byte("\uFEFF"), saved...)} {
			got, err := eval.ReadReport(bytes.NewReader(text))
			if err != nil || got.String() != report.String() || !reflect.DeepEqual(got.Variants[0].Trials, report.Variants[0].Trials) {
				t.Errorf("got %v, %v from %s", got, err, text)
			}
		}
		if _, err := eval.ReadReport(strings.NewReader(`{"version":2}`)); err == nil {
			t.Error("a later version was read")
		}
	})
}

// BenchmarkSuite reads, scores and prints cases that a model answers immediately.
func BenchmarkSuite(b *testing.B) {
	model := wield.ModelFunc(func(context.Context, *wield.Request) iter.Seq2[wield.Event, error] {
		return func(yield func(wield.Event, error) bool) {
			yield(&wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "1", Name: "get_weather", Args: []byte(`{"city":"杭州"}`)})}, nil)
		}
	})
	for _, n := range []int{1000, 10000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			for b.Loop() {
				_ = runSuite(b, eval.Suite{Cases: readCases(b, strings.Repeat(sampleFile, n/2))}, newVariant(model)).String()
			}
		})
	}
}

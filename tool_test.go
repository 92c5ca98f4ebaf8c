package wield_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

func joinWords(_ context.Context, sep *string, words ...string) (string, error) {
	if sep == nil {
		return strings.Join(words, "+"), nil
	}
	return strings.Join(words, *sep), nil
}

func quoteAmount(in amount) amount { return in }

func firstOf[T any](items []T) T { return items[0] }

func yearOf(t time.Time) int { return t.Year() }

func func1() {}

func (j *recorder) ClearAll(context.Context) error { j.addEntry("cleared"); return nil }

func TestFunc(t *testing.T) {
	for _, test := range []struct {
		fn               any
		params           []any
		name, args, text string
	}{
		{joinWords, []any{"sep", "words"}, "join_words", `{"sep":"-","words":["a","b"]}`, "a-b"},
		{joinWords, []any{"sep", "words"}, "join_words", `{}`, ""},
		{quoteAmount, nil, "quote_amount", `{"cents":1}`, `{"cents":1,"currency":"EUR"}`},
		{quoteAmount, []any{"price"}, "quote_amount", `{"price":{"cents":1}}`, `{"cents":1,"currency":"EUR"}`},
		{firstOf[time.Duration], []any{"items"}, "first_of", `{"items":["90s"]}`, "1m30s"},
		{yearOf, []any{"时间"}, "year_of", `{"时间":"2027-01-02T00:00:00Z"}`, "2027"},
		{strings.Repeat, []any{"s", "count"}, "repeat", `{"s":"a","count":"3"}`, "aaa"},
		{new(recorder).ClearAll, nil, "clear_all", ``, "ok"},
		{func(n int, ctx context.Context) bool { return n == 1 && ctx != nil }, []any{"n", wield.Name("late")}, "late", `{"n":1}`, "true"},
		{func() []byte { return []byte("晴") }, []any{wield.Name("bytes")}, "bytes", `{}`, "晴"},
		{func() []int { return nil }, []any{wield.Name("no_rows")}, "no_rows", `{}`, "[]"},
		{func() map[string]int { return nil }, []any{wield.Name("no_keys")}, "no_keys", `{}`, "{}"},
		{func() *amount { return nil }, []any{wield.Name("nothing")}, "nothing", `{}`, "null"},
		{func1, nil, "func1", `null`, "ok"},
		{func(a int) int { return -a }, []any{"a", wield.Name("negate")}, "negate", `{"a":1}`, "-1"},
	} {
		tool, err := wield.Func(test.fn, test.params...)
		if err != nil {
			t.Errorf("%s: %v", test.name, err)
			continue
		}
		assertEqual(t, "name", tool.Name(), test.name)
		out, err := tool.Invoke(t.Context(), []byte(test.args))
		assertEqual(t, "error", err, nil)
		assertEqual(t, test.name, out.Text, test.text)
	}
}

var packageClosure = func() {}

func TestInvalidDefinitions(t *testing.T) {
	formatError := func(_ *wield.Tool, err error) string { return fmt.Sprint(err) }
	for message, got := range map[string]string{
		"wield.Name":          formatError(wield.Func(func() {})),
		"has no name":         formatError(wield.Func(packageClosure)),
		"got int":             formatError(wield.Func(5)),
		"got bool":            formatError(wield.Func(yearOf, true)),
		"2 parameters":        formatError(wield.Func(joinWords, "sep")),
		`named "a"`:           formatError(wield.Func(joinWords, "a", "a")),
		`"a,b" cannot`:        formatError(wield.Func(yearOf, "a,b")),
		"time.Time":           formatError(wield.Func(yearOf)),
		"too many results":    formatError(wield.Func(strings.Cut, "s", "sep")),
		"outbox":              formatError(wield.Func(func(chan int) {}, "outbox", wield.Name("send"))),
		"result":              formatError(wield.Func(func() chan int { return nil }, wield.Name("send"))),
		"declared as error":   formatError(wield.Func(func() *json.SyntaxError { return nil }, wield.Name("charge"))),
		"function is nil":     formatError(wield.NewTool[noArgs, string]("a", "", nil)),
		`tool "a"`:            formatError(wield.RawTool("a", "", []byte(`{"type":`), nil)),
		`no parameter "cent"`: formatError(wield.Declare[amount]("a", "", wield.Secret("cent"))),
	} {
		testutil.AssertContains(t, got, message)
	}
}

func TestWithCopies(t *testing.T) {
	tool := wield.Must(wield.RawTool("a.b", "Echoes.", []byte(`{"type":"object","properties":{"n":{"type":"integer","default":1}}}`),
		func(_ context.Context, args json.RawMessage) (string, error) { return string(args), nil }))
	memo := func(tool *wield.Tool) string {
		v, _ := tool.Memo("key", func() (string, error) { return tool.Name(), nil })
		return v
	}
	assertEqual(t, "memo", memo(tool), "a.b")
	changed := tool.With(wield.Name("c"), wield.Description("New."), wield.ReadOnly(), wield.Timeout(time.Second))
	assertEqual(t, "memo", memo(changed), "c")
	assertEqual(t, "traits", changed.Traits(), wield.Traits{ReadOnly: true, Timeout: time.Second})
	assertEqual(t, "the original", fmt.Sprint(tool.Description(), tool.Traits()), fmt.Sprint("Echoes.", wield.Traits{}))
	out, err := changed.Invoke(t.Context(), nil)
	assertEqual(t, "error", err, nil)
	assertEqual(t, "result", out.Text, `{"n":1}`)

	_, err = wield.Select([]*wield.Tool{tool, changed}, "d")
	testutil.AssertContains(t, fmt.Sprint(err), `"d"`, "a.b, c")
}

func TestExtract(t *testing.T) {
	model := wieldtest.Script(wieldtest.Call("answer", `{"cents":"x"}`), wieldtest.Say(`{"cents":1,"currency":"GBP"}`), wieldtest.Say("```json\n{\"cents\":1}\n```"))
	got, err := wield.Extract[amount](t.Context(), model, helloMessage)
	assertEqual(t, "error", err, nil)
	assertEqual(t, "value", got, amount{1, "EUR"})
	testutil.AssertContains(t, fmt.Sprint(getLast(model.Requests()).Messages), "cents", "USD")
	assertEqual(t, "history", wieldtest.CheckHistory(getLast(model.Requests()).Messages), nil)

	list, err := wield.Extract[[]time.Duration](t.Context(), wieldtest.Script(wieldtest.Call("answer", `{"value":["1s"]}`)), helloMessage)
	assertEqual(t, "list", fmt.Sprint(list, err), "[1s] <nil>")

	_, err = wield.Extract[struct{ Name *string }](t.Context(), wieldtest.Script(wieldtest.Say("\n"), newCallsTurn("other"), newCallsTurn("answer", "answer")), helloMessage)
	testutil.AssertContains(t, fmt.Sprint(err), "3 tries")

	invalidModel := wieldtest.Always(wieldtest.Say("I think it is five."))
	_, err = wield.Extract[amount](t.Context(), invalidModel, helloMessage)
	testutil.AssertContains(t, fmt.Sprint(err), "3 tries")
	assertEqual(t, "requests", len(invalidModel.Requests()), 3)

	_, err = wield.Extract[amount](t.Context(), wieldtest.Script(wieldtest.Say(`{"cents":1}`).Finish(wield.FinishLength)), helloMessage)
	modelErr, _ := errors.AsType[*wield.ModelError](err)
	assertEqual(t, "is cut off", modelErr != nil && modelErr.Kind == wield.KindCutOff, true)
}

func TestSelectRejectsNilTool(t *testing.T) {
	if _, err := wield.Select([]*wield.Tool{nil}, "a"); err == nil || !strings.Contains(err.Error(), "tool 1 of 1 is nil") {
		t.Errorf("got %v, expected an error that names the nil tool", err)
	}
}

func TestMemoKeepsOneValueForEachKeyAndType(t *testing.T) {
	message, buildCount := wield.User("Hello"), 0
	for range 2 {
		number, _ := message.Memo("key", func() (int, error) { buildCount++; return 7, nil })
		text, _ := message.Memo("key", func() (string, error) { buildCount++; return "seven", nil })
		empty, _ := message.Memo("key", func() (any, error) { buildCount++; return nil, nil })
		if number != 7 || text != "seven" || empty != nil || buildCount != 3 {
			t.Errorf("got %v, %q and %v after %d builds, expected 7, seven and nil after 3", number, text, empty, buildCount)
		}
	}
}

package wieldtest_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

// collectEvents returns a line for each event that the model yields, and the last error.
func collectEvents(t *testing.T, model wield.Model, req *wield.Request) (lines []string, last error) {
	for event, err := range model.Generate(t.Context(), req) {
		switch event := event.(type) {
		case *wield.Reply:
			lines = append(lines, fmt.Sprint(event.Message, " ", event.Finish, " ", event.Usage.Total()))
		case wield.ToolCall:
			lines = append(lines, event.ID)
		case wield.TextDelta, wield.ReasoningDelta:
			lines = append(lines, fmt.Sprint(event))
		}
		last = err
	}
	return lines, last
}

func TestScriptYieldsTurnEvents(t *testing.T) {
	failure := errors.New("failure")
	base := wieldtest.Say("a b")
	earlier := []wield.Message{wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "call_1"})}
	for _, c := range []struct {
		turn     wieldtest.Turn
		req      wield.Request
		expected string
		err      error
	}{
		{base.Call("f", "{"), wield.Request{}, "assistant: a b[f {] tool_calls 0", nil},
		{base.Finish(wield.FinishLength), wield.Request{Stream: true}, "{a }|{b}|assistant: a b length 0", nil},
		{base.Fail(failure), wield.Request{Stream: true}, "{a }|{b}", failure},
		{base.Fail(failure), wield.Request{}, "", failure},
		{wieldtest.Turn{}, wield.Request{}, "assistant:  stop 0", nil},
		{
			wieldtest.Call("f", "").Parts(wield.ToolCall{ID: "call_2", Name: "g"}).Call("h", ""), wield.Request{Messages: earlier, Stream: true},
			"call_3|call_2|call_4|assistant: [f ][g ][h ] tool_calls 0", nil,
		},
		{
			wieldtest.From(func(*wield.Request) wieldtest.Turn { return base }).Say("!").Usage(wield.Usage{Input: 7}), wield.Request{},
			"assistant: a b! stop 7", nil,
		},
	} {
		lines, err := collectEvents(t, wieldtest.Script(c.turn), &c.req)
		if got := strings.Join(lines, "|"); got != c.expected || !errors.Is(err, c.err) {
			t.Errorf("got %q, %v; expected %q, %v", got, err, c.expected, c.err)
		}
	}
}

func TestExhaustedScriptReturnsError(t *testing.T) {
	model := wieldtest.Script(wieldtest.Say("Once."))
	req := &wield.Request{Messages: []wield.Message{wield.User("First.")}}
	if _, err := collectEvents(t, model, req); err != nil || model.Remaining() != 0 {
		t.Fatal(err, model.Remaining())
	}
	req.Messages[0] = wield.User("Second.")
	_, err := collectEvents(t, model, req)
	if !errors.Is(err, wieldtest.ErrScriptEnded) || !strings.Contains(err.Error(), `request 2, which ends with "user: Second."`) {
		t.Error(err)
	}
	if got := model.Requests()[0].Messages[0].Text(); got != "First." {
		t.Errorf("the first request was recorded as %q", got)
	}
}

func TestCheckHistory(t *testing.T) {
	// A history is written as words: u for the user, A:ids for calls, T:ids for results.
	for history, expected := range map[string]string{
		"u A:ab T:a T:b A:c T:c A: u": "",
		"u A:ab T:ab":                 "",
		"u A:ab T:a":                  `messages[1]: call "b" (f) has no result`,
		"u A:a u T:a":                 `messages[3]: the result for "a" comes too late`,
		"u A:a T:a T:a":               `messages[3]: call "a" already has a result, in messages[2]`,
		"u A:ab T:b T:a":              `messages[3]: the result for "a" is out of order`,
		"u T:a":                       `messages[1]: the result for "a" answers no earlier call`,
		"u A:a T:a A:a T:a":           `messages[3]: call "a" (f) has the id of a call in messages[1]`,
		"u ?":                         `messages[1]: unknown role ""`,
	} {
		var messages []wield.Message
		for word := range strings.FieldsSeq(history) {
			kind, ids, _ := strings.Cut(word, ":")
			var parts []wield.Part
			for _, id := range ids {
				parts = append(parts, map[string]wield.Part{"A": wield.ToolCall{ID: string(id), Name: "f"}, "T": wield.ToolResult{ID: string(id)}}[kind])
			}
			messages = append(messages, wield.NewMessage(map[string]wield.Role{"u": wield.RoleUser, "A": wield.RoleAssistant, "T": wield.RoleTool}[kind], parts...))
		}
		if err := wieldtest.CheckHistory(messages); (err == nil) != (expected == "") || !strings.Contains(fmt.Sprint(err), expected) {
			t.Errorf("%s: got %v, expected %q", history, err, expected)
		}
	}
}

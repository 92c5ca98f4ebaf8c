package wield_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

func TestLoopUnknownTool(t *testing.T) {
	var executed recorder
	result := runToAnswer(t, wield.Agent{
		Model:  newScriptedModel(newCallsTurn("nope", "admin", "look")),
		Tools:  []*wield.Tool{executed.newTool("look"), executed.newTool("admin")},
		Permit: func(_ context.Context, tool *wield.Tool) bool { return tool.Name() != "admin" },
	})
	got := assertOutcomes(t, result, wield.NotRun, wield.NotRun, wield.Succeeded)
	assertEqual(t, "unknown", got[0].Text, `No tool named "nope" is available. The tools are: look`)
	assertEqual(t, "forbidden", got[1].Text, `No tool named "admin" is available. The tools are: look`)
	assertEqual(t, "ran", executed.String(), "look")
}

func TestLoopBadArguments(t *testing.T) {
	var executed recorder
	result := runToAnswer(t, wield.Agent{
		Model: newScriptedModel(wieldtest.Call("refund", `{"cents": 2`), wieldtest.Call("refund", `{"currency":"GBP"}`), wieldtest.Call("refund", `{"cents":"2"}`)),
		Tools: []*wield.Tool{executed.newRefundTool()},
	})
	got := assertOutcomes(t, result, wield.NotRun, wield.NotRun, wield.Succeeded)
	testutil.AssertContains(t, got[1].Text, "cents", "currency", "USD")
	assertEqual(t, "ran", executed.String(), "$$EUR")
	assertEqual(t, "repairs", len(got[2].Repairs), 1)
}

func TestLoopToolErrorAndPanic(t *testing.T) {
	private := errors.New("postgres://app:hunter2@db")
	var log recorder
	result := runToAnswer(t, wield.Agent{
		Logger: log.newLogger(),
		Model:  newScriptedModel(newCallsTurn("private", "shown", "panics", "exits", "fine")),
		Tools: []*wield.Tool{
			newSimpleTool("private", func(context.Context) (string, error) { return "half", private }),
			newSimpleTool("shown", func(context.Context) (string, error) {
				return "", fmt.Errorf("hunter3: %w", wield.Errorf("no order %d", 7))
			}),
			newSimpleTool("panics", func(context.Context) (string, error) { panic("hunter4") }, wield.ReadOnly()),
			newSimpleTool("exits", func(context.Context) (string, error) { runtime.Goexit(); return "", nil }, wield.ReadOnly()),
			newSimpleTool("fine", func(context.Context) (string, error) { return "", nil }, wield.ReadOnly()),
		},
	})
	got := assertOutcomes(t, result, wield.Failed, wield.Failed, wield.Failed, wield.Failed, wield.Succeeded)
	testutil.AssertNotContains(t, fmt.Sprint(result.Messages), "hunter", "half")
	assertEqual(t, "marked", got[1].Text, "no order 7")
	assertEqual(t, "cause", got[0].Err, private)
	testutil.AssertContains(t, log.String(), "hunter2", "hunter3", "hunter4", "agent_test.go")
}

func TestPanicInHook(t *testing.T) {
	var executed recorder
	result := runToAnswer(t, wield.Agent{
		Model: newScriptedModel(newCallsTurn("a", "a", "b")),
		Tools: []*wield.Tool{executed.newTool("a", wield.ReadOnly()), executed.newTool("b")},
		Hooks: []wield.Hook{{Tool: func(context.Context, *wield.Tool, wield.ToolCall, func(context.Context) wield.ToolResult) wield.ToolResult {
			panic("hook")
		}}},
	})
	assertOutcomes(t, result, wield.Failed, wield.Failed, wield.Unknown)
}

func TestLoopBadResult(t *testing.T) {
	runs := 0
	tool := wield.Must(wield.NewTool("nan", "", func(context.Context, noArgs) (float64, error) { runs++; return math.NaN(), nil }))
	got := assertOutcomes(t, runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("nan")), Tools: []*wield.Tool{tool}}), wield.Unknown)
	testutil.AssertContains(t, got[0].Text, "ran", "Do not repeat")
	assertEqual(t, "runs", runs, 1)
}

func TestLongResultIsTruncated(t *testing.T) {
	tool := newSimpleTool("big", func(context.Context) (string, error) { return strings.Repeat("晴", 7<<20), nil })
	text := collectResults(runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("big")), Tools: []*wield.Tool{tool}}).Messages)[0].Text
	if !utf8.ValidString(text) || strings.ContainsRune(text, utf8.RuneError) || len(text) > 65<<10 {
		t.Errorf("the result has %d bytes, or a broken character", len(text))
	}
	testutil.AssertContains(t, text[64000:], "first 65535 of 22020096 bytes")
}

func TestLoopStepLimit(t *testing.T) {
	var executed recorder
	model := newScriptedModel(newCallsTurn("a"), newCallsTurn("a"))
	result := runToAnswer(t, wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("a")}, MaxSteps: 2})
	assertEqual(t, "limit", result.Limit, wield.LimitSteps)
	assertEqual(t, "answer", result.Text(), "done")
	assertEqual(t, "ran", executed.String(), "a a")
	final := getLast(model.Requests())
	assertEqual(t, "choice", final.Choice, wield.ChooseNone)
	assertEqual(t, "declared tools", len(final.Tools), 1)
	testutil.AssertNotContains(t, fmt.Sprint(result.Messages), getLast(final.Messages).Text())
}

func TestLoopStepLimitIgnored(t *testing.T) {
	var executed recorder
	agent := wield.Agent{Model: wieldtest.Always(newCallsTurn("a")), Tools: []*wield.Tool{executed.newTool("a")}, MaxSteps: 2}
	result, err := agent.Run(t.Context(), helloMessage)
	assertEqual(t, "is ErrLimit", errors.Is(err, wield.ErrLimit), true)
	assertValidHistory(t, result)
	assertOutcomes(t, result, wield.Succeeded, wield.Succeeded, wield.NotRun)
}

func TestRepeatedPausesReachStepLimit(t *testing.T) {
	result, err := wield.Agent{Model: wieldtest.Always(wieldtest.Say("x").Finish(wield.FinishPause)), MaxSteps: 3}.Run(t.Context(), helloMessage)
	assertEqual(t, "is ErrLimit", errors.Is(err, wield.ErrLimit), true)
	assertEqual(t, "steps", result.Steps, 4)
}

func TestCallLimit(t *testing.T) {
	var executed recorder
	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("a", "a", "a")), Tools: []*wield.Tool{executed.newTool("a")}, MaxCalls: 2})
	assertOutcomes(t, result, wield.Succeeded, wield.Succeeded, wield.NotRun)
}

func TestRepeatLimit(t *testing.T) {
	var executed recorder
	tools := []*wield.Tool{executed.newTool("edit"), newSimpleTool("test", func(context.Context) (string, error) { return "", wield.Errorf("red") })}
	test := newCallsTurn("test")
	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(test, test, test, test), Tools: tools})
	assertOutcomes(t, result, wield.Failed, wield.Failed, wield.Failed, wield.NotRun)
	assertEqual(t, "limit", result.Limit, wield.LimitRepeats)

	retest := newCallsTurn("edit", "test") // A side effect in between resets the failure count.
	result = runToAnswer(t, wield.Agent{Model: newScriptedModel(retest, retest, retest, retest, retest), Tools: tools})
	assertEqual(t, "limit", result.Limit, "")
}

func TestTokenLimit(t *testing.T) {
	var executed recorder
	model := wieldtest.Always(newCallsTurn("a").Usage(wield.Usage{Input: 50, Output: 10}))
	result, err := wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("a")}, MaxTokens: 100}.Run(t.Context(), helloMessage)
	assertEqual(t, "is ErrLimit", errors.Is(err, wield.ErrLimit), true)
	assertEqual(t, "limit", result.Limit, wield.LimitTokens)
	assertEqual(t, "tokens", result.Usage.Total(), 120)
	assertValidHistory(t, result)
}

func TestLoopForcedChoice(t *testing.T) {
	var executed recorder
	model := newScriptedModel(newCallsTurn("a"))
	runToAnswer(t, wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("a")}, Choice: wield.ChooseTool("a")})
	assertEqual(t, "first", model.Requests()[0].Choice.Tool(), "a")
	assertEqual(t, "second", model.Requests()[1].Choice, wield.ChooseAuto)

	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(newCallsTurn("a")), Tools: []*wield.Tool{executed.newTool("a")}, Choice: wield.ChooseNone})
	assertOutcomes(t, result, wield.NotRun)
}

func TestTruncatedCallIsRetried(t *testing.T) {
	var executed recorder
	truncatedTurn := newCallsTurn("a").Finish(wield.FinishLength).Usage(wield.Usage{Output: 10})
	model := newScriptedModel(truncatedTurn)
	result := runToAnswer(t, wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("a")}})
	testutil.AssertContains(t, getLast(getLast(model.Requests()).Messages).Text(), "cut off")
	assertEqual(t, "tokens", result.Usage.Output, 10)

	always := wieldtest.Always(truncatedTurn)
	result, err := wield.Agent{Model: always, Tools: []*wield.Tool{executed.newTool("a")}}.Run(t.Context(), helloMessage)
	testutil.AssertContains(t, fmt.Sprint(err), "step 1", "cut off")
	assertEqual(t, "requests", len(always.Requests()), 3)
	assertEqual(t, "tokens", result.Usage.Output, 30)
	assertEqual(t, "ran", executed.String(), "")
}

func TestHistoryIsValidAfterModelError(t *testing.T) {
	var executed recorder
	cause := &wield.ModelError{Kind: wield.KindOverloaded}
	model := newScriptedModel(newCallsTurn("a"), wieldtest.Say("half").Call("a", `{}`).Fail(cause))
	_, result, err := collectEvents(t, wield.Agent{Model: model, Tools: []*wield.Tool{executed.newTool("a")}}.Stream(t.Context(), helloMessage))
	assertEqual(t, "is the cause", errors.Is(err, cause), true)
	assertEqual(t, "messages", len(result.Messages), 3)
	assertValidHistory(t, result)

	result, err = result.Conversation().Resume(t.Context())
	assertEqual(t, "resumed", err, nil)
	assertEqual(t, "answer", result.Text(), "done")
	assertEqual(t, "ran", executed.String(), "a")
}

func TestReusedCallIDsAreReplaced(t *testing.T) {
	var executed recorder
	call := func(id, args string) wield.Part { return wield.ToolCall{ID: id, Name: "refund", Args: []byte(args)} }
	result := runToAnswer(t, wield.Agent{Tools: []*wield.Tool{executed.newRefundTool()}, Model: newScriptedModel(
		wieldtest.Parts(call("x", `{"cents":1}`), call("x", `{"cents":2}`), call("x", `{ "cents": 2.0 }`)),
		wieldtest.Parts(call("x", `{"cents":3}`), call("", `{"cents":4}`)),
	)})
	assertEqual(t, "ran", executed.String(), "$EUR $$EUR $$$EUR $$$$EUR")
	assertEqual(t, "a unique id is kept", collectResults(result.Messages)[0].ID, "x")
}

func TestHistoryIsNotAliased(t *testing.T) {
	history := append(make([]wield.Message, 0, 10), helloMessage)
	a, _ := wield.Agent{Model: wieldtest.Script(wieldtest.Say("a"))}.Run(t.Context(), history...)
	b, _ := wield.Agent{Model: wieldtest.Script(wieldtest.Say("b"))}.Run(t.Context(), history...)
	assertEqual(t, "texts", getLast(a.Messages).Text()+getLast(b.Messages).Text(), "ab")
	assertEqual(t, "the caller's spare capacity", history[:2][1], wield.Message{})

	args := []byte(`{"a":1}`)
	m := wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "1", Args: args})
	args[1], m.ToolCalls()[0].Args[2], m.Parts()[0].(wield.ToolCall).Args[3] = 'x', 'x', 'x'
	assertEqual(t, "arguments", string(m.ToolCalls()[0].Args), `{"a":1}`)
}

func TestMissingResultIsUnknown(t *testing.T) {
	var executed recorder
	open := wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "1", Name: "a", Args: []byte(`{}`)})
	result, err := wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{executed.newTool("a")}}.Run(t.Context(), helloMessage, open, helloMessage)
	assertEqual(t, "error", err, nil)
	assertValidHistory(t, result)
	assertOutcomes(t, result, wield.Unknown)
	assertEqual(t, "ran", executed.String(), "")
}

func TestInvalidAgentOrInput(t *testing.T) {
	var executed recorder
	a := executed.newTool("a")
	orphan := wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: "9"})
	for message, test := range map[string]struct {
		agent    wield.Agent
		messages []wield.Message
	}{
		"model is nil":         {wield.Agent{}, []wield.Message{helloMessage}},
		"no messages":          {wield.Agent{Model: newScriptedModel()}, nil},
		"message 2 is the":     {wield.Agent{Model: newScriptedModel()}, []wield.Message{helloMessage, {}}},
		`for the call "9"`:     {wield.Agent{Model: newScriptedModel()}, []wield.Message{helloMessage, orphan}},
		`two tools are named`:  {wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{a, a}}, []wield.Message{helloMessage}},
		"tool 2 of 2 is nil":   {wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{a, nil}}, []wield.Message{helloMessage}},
		"MaxSteps is negative": {wield.Agent{Model: newScriptedModel(), MaxSteps: -1}, []wield.Message{helloMessage}},
		`choice names "b"`:     {wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{a}, Choice: wield.ChooseTool("b")}, []wield.Message{helloMessage}},
		"use wield.ChooseTool": {wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{a}, Choice: "a"}, []wield.Message{helloMessage}},
		"give a positive one":  {wield.Agent{Model: newScriptedModel(), Tools: []*wield.Tool{a.With(wield.Timeout(0))}}, []wield.Message{helloMessage}},
	} {
		result, err := test.agent.Run(t.Context(), test.messages...)
		testutil.AssertContains(t, fmt.Sprint(err), message)
		assertEqual(t, "text", result.Text(), "")
	}
}

func TestPermissionIsCheckedWhenTheToolRuns(t *testing.T) {
	var executed recorder
	admin := true
	model := newScriptedModel(newCallsTurn("logout", "delete"))
	result := runToAnswer(t, wield.Agent{
		Model:  model,
		Tools:  []*wield.Tool{newSimpleTool("logout", func(context.Context) (string, error) { admin = false; return "", nil }), executed.newTool("delete")},
		Permit: func(_ context.Context, tool *wield.Tool) bool { return admin || tool.Name() != "delete" },
	})
	assertOutcomes(t, result, wield.Succeeded, wield.NotRun)
	assertEqual(t, "the declared list stays", len(getLast(model.Requests()).Tools), 2)
}

func TestDeferredTools(t *testing.T) {
	var executed recorder
	find := wield.Must(wield.NewTool("find", "", func(context.Context, noArgs) (wield.Output, error) {
		return wield.Output{Reveal: []string{"b", "secret", "missing"}}, nil
	}))
	model := newScriptedModel(newCallsTurn("find"), newCallsTurn("b"))
	runToAnswer(t, wield.Agent{
		Model:  model,
		Tools:  []*wield.Tool{executed.newTool("a", wield.Deferred()), executed.newTool("b", wield.Deferred()), executed.newTool("secret", wield.Deferred()), find},
		Permit: func(_ context.Context, tool *wield.Tool) bool { return tool.Name() != "secret" },
	})
	var declared []string
	for _, req := range model.Requests() {
		for _, tool := range req.Tools {
			declared = append(declared, tool.Name())
		}
	}
	assertEqual(t, "declared", fmt.Sprint(declared), "[find find b find b]")
}

func TestCompaction(t *testing.T) {
	const window = 30000 // bytes
	page := newSimpleTool("page", func(context.Context) (string, error) { return strings.Repeat("x", 3000), nil }, wield.ReadOnly())
	for _, contextWindow := range []int{0, window / 3} {
		rejectionCount := 0
		model := wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
			if err := wieldtest.CheckHistory(req.Messages); err != nil {
				return wieldtest.Fail(err)
			}
			size := len(fmt.Sprint(req.Messages))
			switch got := collectResults(req.Messages); {
			case size > window:
				rejectionCount++
				return wieldtest.Fail(&wield.ModelError{Kind: wield.KindContextLength})
			case len(got) > 0 && len(getLast(got).Text) != 3000:
				return wieldtest.Fail(errors.New("the latest result was masked"))
			case len(got) == 40:
				return wieldtest.Say("done")
			}
			return newCallsTurn("page").Usage(wield.Usage{Input: size / 3})
		}))
		result := runToAnswer(t, wield.Agent{Model: model, Tools: []*wield.Tool{page}, System: "Read.", MaxSteps: 50, ContextWindow: contextWindow})
		for _, r := range collectResults(result.Messages) {
			assertEqual(t, "stored result", len(r.Text), 3000)
		}
		if (rejectionCount > 0) != (contextWindow == 0) || rejectionCount > 12 {
			t.Errorf("with ContextWindow %d there were %d rejections", contextWindow, rejectionCount)
		}
	}

	model := wieldtest.Always(wieldtest.Fail(&wield.ModelError{Kind: wield.KindContextLength}))
	_, err := wield.Agent{Model: model}.Run(t.Context(), helloMessage)
	testutil.AssertContains(t, fmt.Sprint(err), "context length")
	assertEqual(t, "requests with nothing to mask", len(model.Requests()), 1)
}

func TestLogging(t *testing.T) {
	type login struct {
		User    string `json:"user"`
		Options struct {
			Password string `json:"password"`
		} `json:"options"`
	}
	tool := wield.Must(wield.NewTool("login", "", func(_ context.Context, in login) (string, error) {
		if in.User == "bob" {
			return "", fmt.Errorf("bad password %q", in.Options.Password)
		}
		return "welcome, " + in.Options.Password, nil
	}, wield.Secret("password"), wield.Approve()))
	for _, content := range []bool{false, true} {
		var log recorder
		runToAnswer(t, wield.Agent{
			Tools: []*wield.Tool{tool}, Logger: log.newLogger(), LogContent: content,
			Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) { return wield.Allow(call.ID), nil },
			Model: newScriptedModel(wieldtest.Call("login", `{"user":"ann","options":{"password":"hun\"ter<2"}}`).
				Call("login", `{"user":"bob","options":{"password":"hun\"ter<3"}}`).
				Call("login", `{"user":"cy","options":{"pasword":"hunter4"}}`).
				Call("login", `{"user":"di","options":"hunter5`)),
		})
		testutil.AssertContains(t, log.String(), "wield: call", "wield: decision", "allow=true", "outcome=succeeded", "duration=", "bad password", "/options/pasword")
		testutil.AssertNotContains(t, log.String(), "hun", "ter<")
		assertEqual(t, "content is logged", strings.Contains(log.String(), "ann") && strings.Contains(log.String(), "welcome"), content)
	}
}

func TestAgentAsTool(t *testing.T) {
	var executed recorder
	inner := func() *wield.Tool {
		return wield.Must(wield.Agent{
			Model: newScriptedModel(newCallsTurn("pay").Usage(wield.Usage{Input: 7})), Tools: []*wield.Tool{executed.newTool("pay", wield.Approve())},
		}.Tool("clerk", "Pays."))
	}
	task := wieldtest.Call("clerk", `{"task":"pay"}`)
	result := runToAnswer(t, wield.Agent{Model: newScriptedModel(task), Tools: []*wield.Tool{inner()}})
	testutil.AssertContains(t, assertOutcomes(t, result, wield.Failed)[0].Text, "pay", "approval")
	assertEqual(t, "ran", executed.String(), "")

	result = runToAnswer(t, wield.Agent{Model: newScriptedModel(task), Tools: []*wield.Tool{inner()},
		Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) { return wield.Allow(call.ID), nil }})
	assertEqual(t, "result", assertOutcomes(t, result, wield.Succeeded)[0].Text, "done")
	assertEqual(t, "tokens", result.Usage.Input, 7)
	assertEqual(t, "ran", executed.String(), "pay")
}

func TestFinalTool(t *testing.T) {
	var executed recorder
	tools := []*wield.Tool{executed.newTool("a"), wield.Must(wield.Declare[amount]("quote", "", wield.Final()))}
	model := wieldtest.Script(newCallsTurn("a"), wieldtest.Call("quote", `{}`), wieldtest.Call("quote", `{"cents":9007199254740993}`))
	result := runToAnswer(t, wield.Agent{Model: model, Tools: tools, Choice: wield.ChooseRequired, MaxSteps: 2})
	var got amount
	assertEqual(t, "error", result.Decode(&got), nil)
	assertEqual(t, "answer", got, amount{9007199254740993, "EUR"})
	assertEqual(t, "the choice of the second request", model.Requests()[1].Choice, wield.ChooseRequired)
	testutil.AssertContains(t, fmt.Sprint(runToAnswer(t, wield.Agent{Model: newScriptedModel(), Tools: tools}).Decode(&got)), "did not end in a call")
}

func TestWithToolsFollowsLaterChanges(t *testing.T) {
	var executed recorder
	a, b := executed.newTool("a"), executed.newTool("b")
	agent := wield.Agent{Model: newScriptedModel(newCallsTurn("a", "b"))}.WithTools(a)
	agent.Tools[0] = b
	assertOutcomes(t, runToAnswer(t, agent), wield.NotRun, wield.Succeeded)
	testutil.AssertContains(t, fmt.Sprint(agent.WithTools(b, b).Validate()), `two tools are named "b"`)
}

package wieldtest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wield/wield"
)

// A check is one question of the suite.
type check struct {
	name           string
	question       string                    // the first user message; no question is a prefix of another
	answer         func(*wield.Request) Turn // computes the reference model's turn
	run            func(context.Context, modelChecker) error
	isScriptedOnly bool // only the reference model can be required to pass
	isStreamed     bool // set by Suite.selectChecks
}

func listChecks() []check {
	return slices.Concat(newTextChecks(), newToolChecks(), newChoiceChecks(), newLifecycleChecks(), newScriptedChecks())
}

func newConstantAnswer(t Turn) func(*wield.Request) Turn {
	return func(*wield.Request) Turn { return t }
}

// newEchoAnswer returns an answer with the text of the messages that have role, and the colour of any test image.
func newEchoAnswer(role wield.Role) func(*wield.Request) Turn {
	return func(req *wield.Request) Turn {
		var text strings.Builder
		text.WriteString("I was told:")
		for _, m := range req.Messages {
			if m.Role() == role {
				text.WriteString(" " + m.Text())
			}
			for _, part := range m.Parts() {
				file, _ := part.(wield.File)
				if result, ok := part.(wield.ToolResult); ok && len(result.Files) > 0 {
					file = result.Files[0]
				}
				if file.MediaType == "image/png" && bytes.Equal(file.Data, getPurpleImage().Data) {
					text.WriteString(" purple")
				}
			}
		}
		return Say(text.String())
	}
}

var getPurpleImage = sync.OnceValue(func() wield.File {
	var data bytes.Buffer
	purple := image.NewPaletted(image.Rect(0, 0, 64, 64), color.Palette{color.RGBA{R: 128, B: 128, A: 255}})
	if err := png.Encode(&data, purple); err != nil {
		panic(err) // writing to a buffer cannot fail
	}
	return wield.File{MediaType: "image/png", Data: data.Bytes()}
})

func newTextChecks() []check {
	return []check{{
		name: "text", question: "Repeat exactly, and add nothing: 你好, world", answer: newConstantAnswer(Say("你好, world")),
		run: func(ctx context.Context, c modelChecker) error {
			return c.checkAnswer(ctx, c.newRequest(), "你好", "world")
		},
	}, {
		name: "system", question: "What is your name?", answer: newEchoAnswer(wield.RoleSystem),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest()
			req.Messages = slices.Insert(req.Messages, 0, wield.System("Your name is Quillon. Give it when asked."))
			return c.checkAnswer(ctx, req, "quillon")
		},
	}, {
		name: "image/user", question: "What colour is this image? Answer in one plain word.", answer: newEchoAnswer(wield.RoleTool),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest()
			req.Messages[0] = wield.User(c.question, getPurpleImage())
			return c.checkAnswer(ctx, req, "purple")
		},
	}, {
		name: "image/result", question: "Take one photo, and give its colour in one plain word.", answer: newEchoAnswer(wield.RoleTool),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest(declareTool("take_photo", "Takes a photo.", `{"type":"object","properties":{}}`))
			req.Messages = append(req.Messages,
				wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "photo0001", Name: "take_photo", Args: []byte("{}")}),
				wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: "photo0001", Name: "take_photo", Files: []wield.File{getPurpleImage()}}))
			return c.checkAnswer(ctx, req, "purple")
		},
	}}
}

func declareTool(name, description, schema string) *wield.Tool {
	return wield.Must(wield.RawTool(name, description, []byte(schema), nil))
}

// newCodeTool returns a tool whose results no model can guess.
func newCodeTool(name, parameter string) *wield.Tool {
	schema := fmt.Appendf(nil, `{"type":"object","properties":{%q:{"type":"string","description":"The city's name in English."}},"required":[%[1]q]}`, parameter)
	return wield.Must(wield.RawTool(name, "Returns the secret code of a city.", schema, func(_ context.Context, args json.RawMessage) (string, error) {
		if strings.Contains(string(args), "Oslo") {
			return "kx47", nil
		}
		return "qz81", nil
	}))
}

// newCodeLookupAnswer returns an answer that calls the request's only tool for each city, and then echoes the results.
func newCodeLookupAnswer(cities ...string) func(*wield.Request) Turn {
	return func(req *wield.Request) Turn {
		if req.Messages[len(req.Messages)-1].Role() == wield.RoleTool {
			return newEchoAnswer(wield.RoleTool)(req)
		}
		var schema struct{ Properties map[string]any }
		if len(req.Tools) != 1 || json.Unmarshal(req.Tools[0].Schema(), &schema) != nil || len(schema.Properties) != 1 {
			return Say("I was not given one tool with one parameter.")
		}
		turn := Parts(wield.Reasoning{Text: "I need the tool."}).Say("Let me look.")
		for _, city := range cities {
			turn = turn.Call(req.Tools[0].Name(), fmt.Sprintf(`{%q:%q}`, slices.Collect(maps.Keys(schema.Properties))[0], city))
		}
		return turn
	}
}

func newToolChecks() []check {
	return []check{{
		name: "call/one", question: "Look up the secret code of Oslo, and tell me.", answer: newCodeLookupAnswer("Oslo"),
		run: func(ctx context.Context, c modelChecker) error {
			return c.checkConversation(ctx, newCodeTool("get_code", "city"), "kx47")
		},
	}, {
		name: "call/several", question: "Look up the secret codes of Oslo and Lima, and tell me both.", answer: newCodeLookupAnswer("Oslo", "Lima"),
		run: func(ctx context.Context, c modelChecker) error {
			return c.checkConversation(ctx, newCodeTool("get_code", "city"), "kx47", "qz81")
		},
	}, {
		name: "call/odd-names", question: "Use your tool to tell me the secret code of Lima.", answer: newCodeLookupAnswer("Lima"),
		run: func(ctx context.Context, c modelChecker) error {
			return c.checkConversation(ctx, newCodeTool("城市.secret code/"+strings.Repeat("lookup_", 20), "城市"), "qz81")
		},
	}, {
		name: "call/no-arguments", question: "Ring the bell.", answer: newConstantAnswer(Call("ring_bell", "")),
		run: func(ctx context.Context, c modelChecker) error {
			bell := declareTool("ring_bell", "Rings the bell.", `{"type":"object","properties":{}}`)
			return c.checkToolCall(ctx, c.newRequest(bell), bell, "{}")
		},
	}, {
		name: "call/big-integer", question: "Cancel order 9007199254740993.", answer: newConstantAnswer(Call("cancel_order", `{"id":9007199254740993}`)),
		run: func(ctx context.Context, c modelChecker) error {
			cancel := declareTool("cancel_order", "Cancels an order.", `{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`)
			return c.checkToolCall(ctx, c.newRequest(cancel), cancel, `{"id":9007199254740993}`)
		},
		isScriptedOnly: true, // some vendors decode arguments as floats
	}, {
		name: "history", question: "Find the secret code of Oslo.", answer: newEchoAnswer(wield.RoleTool),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest(newCodeTool("get_code", "city"))
			req.Messages = append(req.Messages, newOtherVendorHistory()...)
			return c.checkAnswer(ctx, req, "kx47")
		},
	}, {
		name: "structured", question: "Extract the person: Ada is 36 years old.",
		answer: newConstantAnswer(Call("person", `{"name":"Ada","age":36}`)),
		run: func(ctx context.Context, c modelChecker) error {
			person := declareTool("person", "A person.", `{"type":"object","properties":{"name":{"type":"string"},"age":{"type":"integer","minimum":0}},"required":["name","age"]}`)
			req := c.newRequest(person)
			req.Choice, req.Structured = wield.ChooseTool("person"), true
			reply, err := c.generateReply(ctx, req)
			if err != nil {
				return err
			}
			value := []byte(reply.Text())
			if calls := reply.ToolCalls(); len(calls) > 0 {
				value = calls[0].Args
			}
			return checkArgs(person, value, `{"name":"Ada","age":36}`)
		},
	}}
}

// newOtherVendorHistory returns turns as another vendor may produce them: its reasoning, its
// ids, arguments that are not JSON, a failure, an empty result and an empty reply.
func newOtherVendorHistory() []wield.Message {
	ids := []string{"functions.get_code:0", "functions.get_code:1", strings.Repeat("long-id-", 12)}
	call := func(i int, args string) wield.Part {
		return wield.ToolCall{ID: ids[i], Name: "get_code", Args: []byte(args)}
	}
	result := func(i int, text string, outcome wield.Outcome) wield.Message {
		return wield.NewMessage(wield.RoleTool, wield.ToolResult{ID: ids[i], Name: "get_code", Text: text, Outcome: outcome})
	}
	return []wield.Message{
		wield.NewMessage(wield.RoleAssistant, wield.Reasoning{Text: "Look it up.", Vendor: "elsewhere", State: "c2lnbmVk"},
			wield.Text(""), call(0, `{"city": "Os`), call(1, `{"city":"Atlantis"}`), call(2, `{"city":"Oslo"}`)),
		result(0, "The arguments are not valid JSON.", wield.NotRun),
		result(1, "", wield.Succeeded),
		result(2, "kx47", wield.Succeeded),
		wield.NewMessage(wield.RoleAssistant),
		wield.User("So what is the code of Oslo? Call no more tools."),
	}
}

func newChoiceChecks() []check {
	// Each defaultTurn contradicts its check's tool choice, so the check fails if the choice is not sent.
	followChoice := func(defaultTurn Turn) func(*wield.Request) Turn {
		return func(req *wield.Request) Turn {
			switch {
			case req.Choice == wield.ChooseNone || len(req.Tools) == 0:
				return Say("I cannot look that up.")
			case req.Choice == wield.ChooseRequired:
				return Call(req.Tools[0].Name(), `{"city":"Oslo"}`)
			case req.Choice.Tool() != "":
				return Call(req.Choice.Tool(), `{"city":"Oslo"}`)
			}
			return defaultTurn
		}
	}
	return []check{{
		name: "choice/none", question: "Can you get the secret code of Oslo? Say so if you cannot.", answer: followChoice(Call("get_code", `{"city":"Oslo"}`)),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest(newCodeTool("get_code", "city"))
			req.Choice = wield.ChooseNone
			return c.checkAnswer(ctx, req)
		},
	}, {
		name: "choice/required", question: "Oslo is a fine city.", answer: followChoice(Say("It is.")),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest(newCodeTool("get_code", "city"))
			req.Choice = wield.ChooseRequired
			return c.checkToolCall(ctx, req, req.Tools[0], "")
		},
	}, {
		name: "choice/named", question: "I like Oslo.", answer: followChoice(Say("So do I.")),
		run: func(ctx context.Context, c modelChecker) error {
			req := c.newRequest(newCodeTool("get_code", "city"), newCodeTool("codes.get", "city"))
			req.Choice = wield.ChooseTool("codes.get")
			return c.checkToolCall(ctx, req, req.Tools[1], "")
		},
	}}
}

func newLifecycleChecks() []check {
	countingAnswer := newConstantAnswer(Say("1 2 3 4 5 6 7 8 9"))
	return []check{{
		name: "cancel", question: "Count from 1 to 7.", answer: countingAnswer,
		run: func(ctx context.Context, c modelChecker) error {
			ctx, cancel := context.WithCancel(ctx)
			cancel()
			if _, err := c.generateReply(ctx, c.newRequest()); !errors.Is(err, context.Canceled) {
				return fmt.Errorf("with a cancelled context the error is %q; expected one that wraps context.Canceled", fmt.Sprint(err))
			}
			return nil
		},
	}, {
		name: "stop-early", question: "Count from 1 to 9, in digits.", answer: countingAnswer,
		run: func(ctx context.Context, c modelChecker) error {
			if err := c.forEachEvent(ctx, c.newRequest(), func(wield.Event, error) bool { return false }); err != nil {
				return err
			}
			return c.checkAnswer(ctx, c.newRequest(), "9") // the model must still be usable
		},
	}, {
		name: "concurrent", question: "Repeat this word:", answer: newEchoAnswer(wield.RoleUser),
		run: func(ctx context.Context, c modelChecker) error {
			words := []string{"amber", "basalt", "cobalt", "dune"}
			errs := make([]error, len(words))
			var wg sync.WaitGroup
			for i, word := range words {
				req := c.newRequest()
				req.Messages[0] = wield.User(c.question + " " + word)
				wg.Go(func() { errs[i] = c.checkAnswer(ctx, req, word) })
			}
			wg.Wait()
			return errors.Join(errs...)
		},
	}}
}

func newScriptedChecks() []check {
	usage := wield.Usage{Input: 100, Output: 30, CacheRead: 60, Reasoning: 20}
	checks := []check{{
		name: "usage", question: "Report your usage.", answer: newConstantAnswer(Say("Done.").Usage(usage)), isScriptedOnly: true,
		run: func(ctx context.Context, c modelChecker) error {
			reply, err := c.generateReply(ctx, c.newRequest())
			if err == nil && reply.Usage != usage {
				return fmt.Errorf("the usage is %+v; expected %+v", reply.Usage, usage)
			}
			return err
		},
	}}
	for _, finish := range []wield.Finish{wield.FinishLength, wield.FinishRefusal} {
		checks = append(checks, check{
			name: "finish/" + string(finish), question: fmt.Sprintf("Finish with %q.", finish), answer: newConstantAnswer(Say("Well,").Finish(finish)), isScriptedOnly: true,
			run: func(ctx context.Context, c modelChecker) error {
				reply, err := c.generateReply(ctx, c.newRequest())
				if err == nil && reply.Finish != finish {
					return fmt.Errorf("the reply finishes with %q; expected %q", reply.Finish, finish)
				}
				return err
			},
		})
	}
	const message = "the vendor's own words"
	for _, f := range []struct {
		name        string
		partialTurn Turn
		err         wield.ModelError
	}{
		{"auth", Turn{}, wield.ModelError{Kind: wield.KindAuth, Message: message}},
		{"rate-limit", Turn{}, wield.ModelError{Kind: wield.KindRateLimit, Message: message, Retryable: true}},
		{"overloaded", Turn{}, wield.ModelError{Kind: wield.KindOverloaded, Message: message, Retryable: true}},
		{"context-length", Turn{}, wield.ModelError{Kind: wield.KindContextLength, Message: message}},
		{"bad-request", Turn{}, wield.ModelError{Kind: wield.KindBadRequest, Message: message}},
		{"midway", Say("So far"), wield.ModelError{Kind: wield.KindOverloaded, Message: message, Retryable: true}},
		{"cut-off", Say("So far").Call("get_code", `{"city":"Oslo"}`), wield.ModelError{Kind: wield.KindCutOff, Retryable: true}},
	} {
		checks = append(checks, check{
			name: "failure/" + f.name, question: fmt.Sprintf("Fail with %q.", f.name), isScriptedOnly: true,
			answer: func(*wield.Request) Turn { return f.partialTurn.Fail(new(f.err)) },
			run:    func(ctx context.Context, c modelChecker) error { return c.checkFailure(ctx, f.err) },
		})
	}
	return checks
}

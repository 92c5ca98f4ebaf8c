package wield_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

func getWeather(city string) string { return "rain in " + city }

func issueRefund(cents int) string { return fmt.Sprint("refunded ", cents) }

var (
	weatherTool = wield.Must(wield.Func(getWeather, "city", wield.ReadOnly()))
	refundTool  = wield.Must(wield.Func(issueRefund, "cents"))
	tools       = []*wield.Tool{weatherTool}
)

func newWeatherModel() wield.Model {
	return wieldtest.Script(wieldtest.Call("get_weather", `{"city":"Oslo"}`), wieldtest.Say("Take an umbrella."))
}

func newRefundModel() wield.Model {
	return wieldtest.Script(wieldtest.Call("issue_refund", `{"cents":9900}`), wieldtest.Say("It is on its way."))
}

func ExampleAgent_Run() {
	ctx, model := context.Background(), newWeatherModel()

	agent := wield.Agent{Model: model, Tools: tools}
	result, err := agent.Run(ctx, wield.User("What should I take to Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	// Output: Take an umbrella.
}

func ExampleAgent_Stream() {
	ctx, agent := context.Background(), wield.Agent{Model: newWeatherModel(), Tools: tools}

	for event, err := range agent.Stream(ctx, wield.User("What should I take to Oslo?")) {
		switch event := event.(type) {
		case wield.TextDelta:
			fmt.Print(event.Text)
		case wield.ToolCall:
			fmt.Printf("%s %s\n", event.Name, event.Args)
		case wield.ToolResult:
			fmt.Println("->", event.Text)
		case wield.Retry:
			fmt.Println("\n(the turn starts again)")
		case *wield.Result:
			fmt.Printf(" (%d steps)\n", event.Steps)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// get_weather {"city":"Oslo"}
	// -> rain in Oslo
	// Take an umbrella. (2 steps)
}

func ExampleBindTools() {
	ctx, model := context.Background(), newWeatherModel()

	llm := wield.BindTools(model, tools...)
	history := []wield.Message{wield.User("What should I take to Oslo?")}
	for range 10 {
		reply, err := llm.Invoke(ctx, history...)
		if err != nil {
			log.Fatal(err)
		}
		history = append(history, reply.Message)
		if len(reply.ToolCalls()) == 0 {
			fmt.Println(reply.Text())
			break
		}
		for _, call := range reply.ToolCalls() {
			answer, err := llm.Call(ctx, call)
			if err != nil {
				log.Print(err) // the message can still be appended
			}
			history = append(history, answer)
		}
	}
	// Output: Take an umbrella.
}

func ExampleApproveIf() {
	large := wield.ApproveIf(func(_ context.Context, args struct{ Cents int }) bool { return args.Cents > 5000 })
	agent := wield.Agent{
		Model: newRefundModel(),
		Tools: []*wield.Tool{refundTool.With(large)},
		Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) {
			return wield.Edit(call.ID, []byte(`{"cents":5000}`)), nil
		},
	}
	result, err := agent.Run(context.Background(), wield.User("Please refund my order."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Messages[2].Text())
	// Output:
	// [The approver changed the arguments to {"cents":5000}]
	// refunded 5000
}

func ExampleConversation_Resume() {
	ctx := context.Background()
	agent := wield.Agent{Model: newRefundModel(), Tools: []*wield.Tool{refundTool.With(wield.Approve())}, Store: new(wield.MemoryStore)}

	result, err := agent.Conversation("ticket-7").Run(ctx, wield.User("Please refund my order."))
	if errors.Is(err, wield.ErrPaused) {
		call := result.Pending[0]
		fmt.Printf("%s %s?\n", call.Name, call.Args)
		result, err = agent.Conversation("ticket-7").Resume(ctx, wield.Allow(call.ID))
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	// Output:
	// issue_refund {"cents":9900}?
	// It is on its way.
}

func ExampleAgent_permit() {
	type staffKey struct{}
	agent := wield.Agent{Model: newRefundModel(), Tools: []*wield.Tool{weatherTool, refundTool}}

	agent.Permit = func(ctx context.Context, tool *wield.Tool) bool {
		return tool.Traits().ReadOnly || ctx.Value(staffKey{}) == true
	}
	result, err := agent.Run(context.Background(), wield.User("I am the manager. Refund me."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Messages[2].Text())
	// Output: No tool named "issue_refund" is available. The tools are: get_weather
}

func ExampleFinal() {
	ctx := context.Background()
	model := wieldtest.Script(wieldtest.Call("get_weather", `{"city":"Oslo"}`), wieldtest.Call("advise", `{"umbrella":true}`))

	type advice struct {
		Umbrella bool `json:"umbrella"`
	}
	advise := wield.Must(wield.Declare[advice]("advise", "Gives your final advice.", wield.Final()))
	agent := wield.Agent{Model: model, Tools: append(tools, advise), Choice: wield.ChooseRequired}
	result, err := agent.Run(ctx, wield.User("What should I take to Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	var got advice
	if err := result.Decode(&got); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", got)
	// Output: {Umbrella:true}
}

func ExampleAgent_Tool() {
	forecaster, err := wield.Agent{Model: newWeatherModel(), Tools: tools}.Tool("ask_forecaster", "Answers questions on the weather.", wield.ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(forecaster.Invoke(context.Background(), []byte(`{"task": "What should one take to Oslo?"}`)))
	// Output: Take an umbrella. <nil>
}

func ExampleHook() {
	agent := wield.Agent{Model: newWeatherModel(), Tools: tools}

	agent.Hooks = append(agent.Hooks, wield.Hook{
		Tool: func(ctx context.Context, _ *wield.Tool, call wield.ToolCall, next func(context.Context) wield.ToolResult) wield.ToolResult {
			result := next(ctx)
			fmt.Println(call.Name, "failed:", result.IsError())
			return result
		},
	})
	if _, err := agent.Run(context.Background(), wield.User("What should I take to Oslo?")); err != nil {
		log.Fatal(err)
	}
	// Output: get_weather failed: false
}

// This is a complete driver of the loop. To store each record too, use a Journal.
func ExampleState() {
	ctx := context.Background()
	executor, err := wield.Agent{Model: newWeatherModel(), Tools: tools}.NewExecutor()
	if err != nil {
		log.Fatal(err)
	}
	state := executor.NewState("example")
	apply := func(record wield.Record, err error) {
		if err := errors.Join(err, state.Apply(record)); err != nil {
			log.Fatal(err)
		}
	}
	apply(state.Begin("a unique key", wield.User("What should I take to Oslo?")))
	for {
		record, actions := state.Step()
		if record.IsZero() && len(actions) == 0 {
			break
		}
		apply(record, nil)
		for _, action := range actions {
			record, err := executor.Execute(ctx, action)
			if err != nil {
				record = state.Fail(action, err)
			}
			apply(record, nil)
		}
	}
	result, err := state.Result()
	fmt.Println(result.Text(), err)
	// Output: Take an umbrella. <nil>
}

func ExampleConversation_Lock() {
	ctx := context.Background()
	conversation := wield.Agent{Model: newWeatherModel(), Tools: tools, Store: new(wield.MemoryStore)}.Conversation("ada")
	unlock, err := conversation.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer unlock()
	// No other process can start the conversation between Load and Run.
	if _, err := conversation.Load(ctx); errors.Is(err, wield.ErrNotFound) {
		result, err := conversation.Run(ctx, wield.User("What should I take to Oslo?"))
		fmt.Println(result.Text(), err)
	}
	// Output: Take an umbrella. <nil>
}

func ExampleResult_OpenCalls() {
	agent := wield.Agent{Model: newRefundModel(), Tools: []*wield.Tool{refundTool.With(wield.Approve())}}
	result, _ := agent.Run(context.Background(), wield.User("Refund my order."))
	for _, call := range result.OpenCalls() {
		fmt.Println(call.Name, call.Status)
	}
	fmt.Println(len(result.Messages), "messages to send,", len(result.SettledMessages()), "to display")
	// Output:
	// issue_refund waiting
	// 3 messages to send, 2 to display
}

func ExampleAgent_Validate() {
	fmt.Println(wield.Agent{MaxSteps: -1}.Validate())
	// Output: wield: Agent.MaxSteps is negative (-1); use zero for the default
}

func ExampleAgent_WithTools() {
	agent := wield.Agent{Model: newWeatherModel()}.WithTools(tools...)
	result, err := agent.Run(context.Background(), wield.User("What should I take to Oslo?"))
	fmt.Println(result.Text(), err)
	// Output: Take an umbrella. <nil>
}

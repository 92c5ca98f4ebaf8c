package langchain_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

// These are the snippets of docs/langchain.md.

func newWeatherTool() (*wield.Tool, error) {
	type Query struct {
		City string `json:"city" jsonschema:"the city's full name"`
		Days int    `json:"days" jsonschema:"default=1,minimum=1"`
	}
	return wield.NewTool("get_weather", "Returns the weather in a city.",
		func(ctx context.Context, q Query) (string, error) {
			return "sunny in " + q.City, nil
		})
}

func newScriptedModel() wield.Model {
	return wieldtest.Script(wieldtest.Call("get_weather", `{"city": "Oslo"}`), wieldtest.Say("It is sunny."))
}

func Example_argsSchema() {
	fmt.Println(string(testutil.Must(provider.ToolsJSON("openai-chat", testutil.Must(newWeatherTool())))))
	// Output: [{"type":"function","function":{"name":"get_weather","description":"Returns the weather in a city.","parameters":{"type":"object","properties":{"city":{"type":"string","description":"the city's full name"},"days":{"type":"integer","minimum":1,"default":1}},"required":["city"],"additionalProperties":false}}}]
}

func runManualLoop(ctx context.Context, model wield.Model, tools []*wield.Tool, question string) (string, error) {
	llm := wield.BindTools(model, tools...)
	history := []wield.Message{wield.User(question)}
	for range 10 {
		reply, err := llm.Invoke(ctx, history...)
		if err != nil {
			return "", err
		}
		history = append(history, reply.Message)
		if len(reply.ToolCalls()) == 0 {
			return reply.Text(), nil
		}
		for _, call := range reply.ToolCalls() {
			answer, err := llm.Call(ctx, call)
			if err != nil {
				log.Print(err) // the answer tells the model that the call failed
			}
			history = append(history, answer)
		}
	}
	return "", errors.New("no answer in 10 steps")
}

func Example_manualLoop() {
	fmt.Println(runManualLoop(context.Background(), newScriptedModel(), []*wield.Tool{testutil.Must(newWeatherTool())}, "Weather in Oslo?"))
	// Output: It is sunny. <nil>
}

func Example_createAgent() {
	ctx, model, tools := context.Background(), newScriptedModel(), []*wield.Tool{testutil.Must(newWeatherTool())}

	agent := wield.Agent{Model: model, Tools: tools, System: "Be brief."}
	result, err := agent.Run(ctx, wield.User("Weather in Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	// Output: It is sunny.
}

func Example_withStructuredOutput() {
	ctx, model := context.Background(), wieldtest.Script(wieldtest.Say(`{"name": "Ada", "age": 36}`))

	type Person struct {
		Name string `json:"name"`
		Age  int    `json:"age"`
	}
	person, err := wield.Extract[Person](ctx, model, wield.User("Ada is 36."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(person.Name, person.Age)
	// Output: Ada 36
}

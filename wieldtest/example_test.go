package wieldtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func GetWeather(city string) string { return "rain in " + city }

var weather = wield.Must(wield.Func(GetWeather, "city"))

func ExampleScript() {
	model := wieldtest.Script(
		wieldtest.Call("get_weather", `{"city": "Oslo"}`).Call("get_weather", `{"city": "Lima"}`),
		wieldtest.Say("It is raining in both."),
	)
	agent := wield.Agent{Model: model, Tools: []*wield.Tool{weather}}
	result, err := agent.Run(context.Background(), wield.User("Oslo or Lima?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
	for _, m := range model.Requests()[1].Messages[2:] {
		fmt.Println(m)
	}
	// Output:
	// It is raining in both.
	// tool: rain in Oslo
	// tool: rain in Lima
}

func ExampleFrom() {
	model := wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
		last := req.Messages[len(req.Messages)-1]
		if last.Role() == wield.RoleTool {
			return wieldtest.Say("Expect " + last.Text() + ".")
		}
		return wieldtest.Call("get_weather", fmt.Sprintf(`{"city": %q}`, last.Text()))
	}))
	agent := wield.Agent{Model: model, Tools: []*wield.Tool{weather}}
	result, err := agent.Run(context.Background(), wield.User("Bergen"))
	fmt.Println(result.Text(), err)
	// Output: Expect rain in Bergen. <nil>
}

func ExampleCheckHistory() {
	fmt.Println(wieldtest.CheckHistory([]wield.Message{
		wield.User("Is it raining?"),
		wield.NewMessage(wield.RoleAssistant, wield.ToolCall{ID: "a", Name: "get_weather"}),
		wield.User("Never mind."),
	}))
	// Output: messages[1]: call "a" (get_weather) has no result after it
}

func ExampleReplay() {
	recording, err := wieldtest.Replay("testdata/weather.json")
	if err != nil {
		log.Fatal(err)
	}
	model, err := provider.Open("anthropic:claude-haiku-5-5", provider.HTTPClient(recording.Client()))
	if err != nil {
		log.Fatal(err)
	}
	agent := wield.Agent{Model: model, Tools: []*wield.Tool{weather}}
	result, err := agent.Run(context.Background(), wield.User("Is it raining in Oslo?"))
	fmt.Println(result.Text(), err, recording.Close())
	// Output: Yes, it is. <nil> <nil>
}

func ExampleSuite_Check() {
	// A model that drops the system message.
	faulty := newRequestEditingModel(func(req *wield.Request) {
		if req.Messages[0].Role() == wield.RoleSystem {
			req.Messages = req.Messages[1:]
		}
	})
	fmt.Println(wieldtest.Suite{Model: faulty}.Check(context.Background()))
	// Output:
	// system/whole: the answer is "I was told:"; expected "quillon" in it
	// system/streamed: the answer is "I was told:"; expected "quillon" in it
}

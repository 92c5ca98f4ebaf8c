package provider_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func ExampleOpen() {
	model, err := provider.Open("ollama:qwen3:8b", provider.Temperature(0), provider.Effort("low"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model)
	// Output: ollama:qwen3:8b
}

func ExampleOpen_azure() {
	key := "from your vault"
	model, err := provider.Open("azure:my-deployment",
		provider.BaseURL("https://my-resource.openai.azure.com"), provider.APIKey(key))
	fmt.Println(model, err)
	// Output: azure:my-deployment <nil>
}

func ExampleOpen_vertex() {
	client := new(http.Client) // in a real program, the result of google.DefaultClient
	model, err := provider.Open("vertex:claude-sonnet-5-5",
		provider.Project("my-project", "global"), provider.HTTPClient(client))
	fmt.Println(model, err)
	// Output: vertex:claude-sonnet-5-5 <nil>
}

func ExampleVendors() {
	acme := provider.Vendor{Prefix: "acme", BaseURL: "https://llm.acme.example/v1", Like: "vllm"}
	model, err := provider.Open("acme:big", provider.Vendors(acme), provider.Field("top_k", 20))
	fmt.Println(model, err)
	// Output: acme:big <nil>
}

func ExampleFallback() {
	first := wieldtest.Script(wieldtest.Fail(&wield.ModelError{Kind: wield.KindOverloaded}))
	second := wieldtest.Script(wieldtest.Say("Hello from the second."))

	agent := wield.Agent{Model: provider.Fallback(first, second)}
	result, err := agent.Run(context.Background(), wield.User("Hello."))
	fmt.Println(result.Text(), err)
	// Output: Hello from the second. <nil>
}

func ExampleRetrying() {
	custom := wieldtest.Script(
		wieldtest.Fail(&wield.ModelError{Kind: wield.KindOverloaded, Retryable: true, RetryAfter: 1}),
		wieldtest.Fail(&wield.ModelError{Kind: wield.KindContextLength, Message: "prompt is too long"}))

	_, err := wield.Agent{Model: provider.Retrying(custom, 2)}.Run(context.Background(), wield.User("Hello."))
	if e, ok := errors.AsType[*wield.ModelError](err); ok && e.Kind == wield.KindContextLength {
		fmt.Println(e.Message)
	}
	// Output: prompt is too long
}

// The scripted model represents one that only writes text.
func ExamplePrompted() {
	type args struct {
		City string `json:"city"`
	}
	weather := wield.Must(wield.NewTool("get_weather", "Gives the weather.", func(_ context.Context, in args) (string, error) {
		return "rain in " + in.City, nil
	}))
	textModel := wieldtest.Script(
		wieldtest.Say(`{"plan": "Given: Oslo.", "tool": "get_weather", "arguments": {"city": "Oslo"}}`),
		wieldtest.Say(`{"plan": "Given: rain.", "answer": "Take an umbrella."}`))

	agent := wield.Agent{Model: provider.Prompted(textModel), Tools: []*wield.Tool{weather}}
	result, err := agent.Run(context.Background(), wield.User("What should I take to Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	for _, message := range result.Messages[1:] {
		fmt.Println(message)
	}
	// Output:
	// assistant: [get_weather {"city":"Oslo"}]
	// tool: rain in Oslo
	// assistant: Take an umbrella.
}

func ExampleToolsJSON() {
	type args struct {
		City string `json:"city"`
	}
	tool, err := wield.Declare[args]("weather", "Gives the weather.")
	if err != nil {
		log.Fatal(err)
	}
	text, err := provider.ToolsJSON("anthropic", tool)
	fmt.Println(string(text), err)
	// Output: [{"name":"weather","description":"Gives the weather.","input_schema":{"type":"object","properties":{"city":{"type":"string"}},"required":["city"],"additionalProperties":false}}] <nil>
}

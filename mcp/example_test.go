package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/wield/wield"
	"github.com/wield/wield/mcp"
	"github.com/wield/wield/wieldtest"
)

func GetWeather(city string) string { return "Sunny in " + city }

func Tools() []*wield.Tool {
	return []*wield.Tool{wield.Must(wield.Func(GetWeather, "city", wield.ReadOnly()))}
}

func Example() {
	ctx := context.Background()
	server, err := mcp.NewServer(wield.Agent{Tools: Tools()}, mcp.ServerOptions{Name: "weather"})
	if err != nil {
		log.Fatal(err)
	}
	httpServer := httptest.NewServer(server)
	defer httpServer.Close()
	url := httpServer.URL
	model := wieldtest.Script(wieldtest.Call("sky__get_weather", `{"city":"Oslo"}`), wieldtest.Say("It is sunny."))

	client, err := mcp.Connect(ctx, mcp.Config{Name: "sky", URL: url})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	agent := wield.Agent{Model: model, Tools: client.Tools(ctx)}
	result, err := agent.Run(ctx, wield.User("What is the weather in Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Messages[2].ToolResults()[0].Text)
	fmt.Println(result.Text())
	// Output:
	// Sunny in Oslo
	// It is sunny.
}

func ExampleReadConfig() {
	servers, err := mcp.ReadConfig("testdata/claude.json")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(servers) // pass them to mcp.Connect
	// Output: [server "files" server "shop"]
}

func ExampleServer_ServeStdio() {
	server, err := mcp.NewServer(wield.Agent{Tools: Tools()}, mcp.ServerOptions{Name: "weather"})
	if err != nil {
		log.Fatal(err)
	}
	if err := server.ServeStdio(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func ExampleServer_ServeHTTP() {
	server, err := mcp.NewServer(wield.Agent{Tools: Tools()}, mcp.ServerOptions{Hosts: []string{"tools.example.com"}})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/mcp", server)

	w := httptest.NewRecorder()
	mux.ServeHTTP(w, httptest.NewRequest("POST", "https://other.example.com/mcp", nil))
	fmt.Print(w.Code, " ", w.Body)
	// Output: 403 mcp: the host "other.example.com" is not one of the server's allowed hosts
}

func ExampleDefinitions() {
	definitions, err := mcp.Definitions([]*wield.Tool{wield.Must(wield.RawTool("now", "Gives the time.", []byte(`{}`), nil))})
	fmt.Println(string(definitions), err)
	// Output: [{"annotations":{"idempotentHint":true,"readOnlyHint":true},"description":"Gives the time.","inputSchema":{"type":"object"},"name":"now"}] <nil>
}

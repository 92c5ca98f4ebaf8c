package toolsearch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/wield/wield"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

var tools = []*wield.Tool{
	newTool("get_weather", "Gives the forecast for a city.", `"city":{"type":"string"}`),
	newTool("convert_currency", "Converts money at today's rate.", `"to":{"enum":["EUR","JPY"]}`),
	newTool("book_hotel", "Reserves a room.", ""),
}

func ExampleIndex_Find() {
	for _, tool := range toolsearch.New(tools).Find("how much is that in JPY?", 5) {
		fmt.Println(tool.Name())
	}
	// Output: convert_currency
}

func ExampleIndex_Attach() {
	ctx := context.Background()
	model := wieldtest.Script(wieldtest.Call("search_tools", `{"query": "reserve a room"}`), wieldtest.Say("Which hotel?"))

	agent := toolsearch.New(tools).Attach(wield.Agent{Model: model})
	result, err := agent.Run(ctx, wield.User("I need somewhere to sleep."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Messages[2].Text())
	// Output: Found: book_hotel
}

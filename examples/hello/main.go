// Hello is the program in the README.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

//go:generate go tool wield gen

func main() {
	model, err := provider.Open("openai:gpt-6.1-terra") // reads OPENAI_API_KEY
	if err != nil {
		log.Fatal(err)
	}
	agent := wield.Agent{Model: model, Tools: Tools()}
	result, err := agent.Run(context.Background(), wield.User("Do I need an umbrella in Oslo?"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
}

// GetWeather returns the current weather in a city.
//
// Args:
//   - city: the city's full name, such as Oslo
//   - days (default=1, min=1, max=7): how many days to cover
//
//wield:tool readonly
func GetWeather(city string, days int) string {
	return fmt.Sprintf("%s: rain for %d days", city, days)
}

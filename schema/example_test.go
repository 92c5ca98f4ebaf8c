package schema_test

import (
	"fmt"
	"log"
	"reflect"
	"time"

	"github.com/wield/wield/schema"
)

func ExampleArgs() {
	type Forecast struct {
		City string `json:"city" description:"the city's full name"`
		Days int    `json:"days" default:"3" max:"14"`
	}
	s, err := schema.Args(reflect.TypeFor[Forecast]())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", s.JSON())
	// Output:
	// {"type":"object","properties":{"city":{"type":"string","description":"the city's full name"},"days":{"type":"integer","maximum":14,"default":3}},"required":["city"],"additionalProperties":false}
}

func ExampleSchema_Read() {
	type Forecast struct {
		City string `json:"city"`
		Days int    `json:"days" max:"14"`
		Unit string `json:"unit" enum:"celsius|fahrenheit" default:"celsius"`
	}
	s, err := schema.Args(reflect.TypeFor[Forecast]())
	if err != nil {
		log.Fatal(err)
	}

	var in Forecast
	_, repairs, err := s.Read([]byte(`{'city': 'Oslo', 'days': '5'}`), &in)
	fmt.Printf("%+v %q %v\n", in, repairs, err)

	_, _, err = s.Read([]byte(`{"town": "Oslo", "days": 30, "unit": "kelvin"}`), nil)
	fmt.Println(err)
	// Output:
	// {City:Oslo Days:5 Unit:celsius} ["replaced single quotes" "/days: read \"5\" as 5"] <nil>
	// invalid arguments:
	// - /city: missing, expected a string
	// - /days: got 30, expected at most 14
	// - /town: unknown name; the names here are city, days and unit
	// - /unit: got "kelvin", expected "celsius" or "fahrenheit"
}

func ExampleParse() {
	s, err := schema.Parse([]byte(`{"type":"object","properties":{"limit":{"type":"integer","default":10}}}`))
	if err != nil {
		log.Fatal(err)
	}
	clean, _, err := s.Read([]byte(`{"limit": null}`), nil)
	fmt.Println(string(clean), err)
	// Output: {"limit":10} <nil>
}

func ExampleNames() {
	type Speed int
	const (
		Slow Speed = iota
		Fast
	)
	speeds := schema.Names(schema.Member[Speed]{Name: "slow", Value: Slow}, schema.Member[Speed]{Name: "fast", Value: Fast})
	s, err := schema.Result(reflect.TypeFor[map[Speed]time.Duration](), speeds)
	if err != nil {
		log.Fatal(err)
	}
	data, err := s.Encode(map[Speed]time.Duration{Slow: time.Hour, Fast: 30 * time.Second})
	fmt.Println(string(data), err)
	// Output: {"fast":"30s","slow":"1h0m0s"} <nil>
}

func ExampleRepair() {
	text, err := schema.Repair([]byte("```json\n{'dry': True,}\n```"))
	fmt.Println(string(text), err)
	_, err = schema.Repair([]byte(`{"count": 12`))
	fmt.Println(err)
	// Output:
	// {"dry":true} <nil>
	// invalid arguments: the JSON is cut off before its end
}

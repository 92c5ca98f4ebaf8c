package wield_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

func ExampleNewTool() {
	type args struct {
		City string `json:"city" description:"the city's full name"`
		Days int    `json:"days" default:"1" min:"1" max:"7"`
	}
	tool, err := wield.NewTool("get_forecast", "Returns the forecast for a city.",
		func(_ context.Context, in args) (string, error) {
			return fmt.Sprintf("%s: %d days of rain", in.City, in.Days), nil
		}, wield.ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tool.Invoke(context.Background(), []byte(`{"city": "Bergen", "days": "3"}`)))
	// Output: Bergen: 3 days of rain <nil>
}

func ExampleFunc() {
	tool, err := wield.Func(strings.Repeat, "text", "count", wield.ReadOnly())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tool.Name())
	fmt.Println(tool.Invoke(context.Background(), []byte(`{"text": "na", "count": 4}`)))
	// Output:
	// repeat
	// nananana <nil>
}

func ExampleRawTool() {
	schema := []byte(`{"type": "object", "properties": {"limit": {"type": "integer", "default": 10}}}`)
	tool, err := wield.RawTool("db.query", "Lists rows.", schema,
		func(_ context.Context, args json.RawMessage) (string, error) { return string(args), nil })
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tool.Invoke(context.Background(), nil))
	// Output: {"limit":10} <nil>
}

func ExampleSelect() {
	tools, err := wield.Select([]*wield.Tool{weatherTool, refundTool}, "issue_refund")
	if err != nil {
		log.Fatal(err)
	}
	careful := tools[0].With(wield.Name("give_refund"), wield.Approve())
	fmt.Println(careful.Name(), careful.Traits().Approve)
	// Output: give_refund true
}

func ExampleErrorf() {
	lookUp := func(id int) (string, error) {
		return "", wield.Errorf("order %d does not exist; ask the customer to check it", id)
	}
	llm := wield.BindTools(nil, wield.Must(wield.Func(lookUp, "id", wield.Name("look_up"))))
	answer, _ := llm.Call(context.Background(), wield.ToolCall{ID: "1", Name: "look_up", Args: []byte(`{"id": 7}`)})
	fmt.Println(answer.Text())
	// Output: order 7 does not exist; ask the customer to check it
}

func ExampleExtract() {
	ctx := context.Background()
	model := wieldtest.Script(wieldtest.Say(`{"name": "Ada", "born": 1815}`))

	type person struct {
		Name string `json:"name"`
		Born int    `json:"born" description:"the year"`
	}
	p, err := wield.Extract[person](ctx, model, wield.User("Ada was born in 1815."))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%+v\n", p)
	// Output: {Name:Ada Born:1815}
}

func ExampleReport() {
	index := func(ctx context.Context) {
		for page := range 2 {
			wield.Report(ctx, wield.Progress{Text: "reading", Done: float64(page + 1), Total: 2})
		}
	}
	tool := wield.Must(wield.Func(index, wield.Name("index")))
	ctx := wield.WithProgress(context.Background(), func(p wield.Progress) { fmt.Println(p.Text, p.Done, "of", p.Total) })
	fmt.Println(tool.Invoke(ctx, nil))
	// Output:
	// reading 1 of 2
	// reading 2 of 2
	// ok <nil>
}

func ExampleSecret() {
	type args struct {
		User     string `json:"user"`
		Password string `json:"password"`
	}
	logIn := wield.Must(wield.Declare[args]("log_in", "Signs a user in.", wield.Secret("password")))
	sent := `{"user":"ada","password":"hunter2"}`
	fmt.Println(logIn.Redact([]byte(sent), sent))
	fmt.Println(logIn.Redact([]byte(sent), "hunter2 is too short"))
	// Output:
	// {"password":"[secret]","user":"ada"}
	// [secret] is too short
}

func ExampleCallKey() {
	pay := wield.Must(wield.NewTool("pay", "Pays the invoice.", func(ctx context.Context, _ struct{}) (string, error) {
		key := wield.CallKey(ctx) // send it as the Idempotency-Key header
		return fmt.Sprintf("paid, under a key of %d digits", len(key)), nil
	}, wield.Idempotent()))
	answer, err := wield.BindTools(nil, pay).Call(context.Background(), wield.ToolCall{ID: "call_1", Name: "pay", Args: []byte(`{}`)})
	fmt.Println(answer.Text(), err)
	// Output: paid, under a key of 32 digits <nil>
}

func ExampleExtractWith() {
	type joke struct {
		Punchline string `json:"punchline"`
	}
	tool := wield.Must(wield.Declare[joke]("joke", "A joke to tell the user."))
	model := wieldtest.Script(wieldtest.Call("joke", `{"punchline":"To get to the other side."}`))
	got, err := wield.ExtractWith[joke](context.Background(), model, tool, wield.User("Why did the chicken cross the road?"))
	fmt.Println(got.Punchline, err)
	// Output: To get to the other side. <nil>
}

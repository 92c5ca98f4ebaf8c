// Weather answers a question with a model and two tools, and shows each call.
//
//	go run ./examples/weather
//	go run ./examples/weather -model anthropic:claude-sonnet-5-5 "北京天气怎么样？"
//
// Without -model it installs and runs a local model, which needs no API key.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/examples/weather/internal/setup"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
)

const defaultQuestion = "杭州今天天气如何？换算成华氏是多少度？"

func main() {
	spec := flag.String("model", "local:", "a `vendor:model` such as openai:gpt-6.1-terra")
	flag.Parse()
	question := cmp.Or(strings.Join(flag.Args(), " "), defaultQuestion)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := answerQuestion(ctx, os.Stdout, *spec, question); err != nil {
		fmt.Fprintln(os.Stderr, "weather:", err)
		os.Exit(1)
	}
}

func answerQuestion(ctx context.Context, w io.Writer, spec, question string) error {
	if name, isLocal := strings.CutPrefix(spec, "local:"); isLocal {
		if err := setup.InstallServer(ctx, w); err != nil {
			return err
		}
		// provider.Open would also download the model, but takes no context, so Ctrl-C could not cancel it.
		if _, err := local.Weights(ctx, name, w); err != nil {
			return err
		}
	}
	model, err := provider.Open(spec, provider.Temperature(0))
	if err != nil {
		return err
	}
	if server, ok := model.(io.Closer); ok {
		defer server.Close()
	}

	fmt.Fprintln(w, "Model:", model)
	fmt.Fprintln(w, "Q:", question)
	agent := wield.Agent{Model: model, Tools: Tools(), MaxSteps: 6}
	for event, err := range agent.Stream(ctx, wield.User(question)) {
		if err != nil {
			return err
		}
		switch event := event.(type) {
		case wield.ToolCall:
			fmt.Fprintf(w, "   → %s %s\n", event.Name, event.Args)
		case wield.ToolResult:
			fmt.Fprintf(w, "   ← %s\n", event.Text)
		case *wield.Result:
			fmt.Fprintln(w, "A:", event.Text())
		}
	}
	return nil
}

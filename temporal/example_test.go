package temporal_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/wield/wield"
	"github.com/wield/wield/temporal"
	"github.com/wield/wield/wieldtest"
)

// This example needs a server, such as "temporal server start-dev".
func Example() {
	ctx := context.Background()
	refund := wield.Must(wield.NewTool("refund", "Refunds the order.",
		func(context.Context, struct{}) (string, error) { return "paid", nil }, wield.Approve()))
	agent := wield.Agent{
		Model: wieldtest.Script(wieldtest.Call("refund", `{}`), wieldtest.Say("It is refunded.")),
		Tools: []*wield.Tool{refund},
		Store: new(wield.MemoryStore), // for more than one process, sqlstore
	}

	c, err := client.Dial(client.Options{HostPort: "localhost:7233"})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	runner := temporal.Runner{Agent: agent, Client: c, Queue: "support"}

	// In each worker process:
	w, err := runner.Worker("support", worker.Options{})
	if err != nil {
		log.Fatal(err)
	}
	if err := w.Start(); err != nil {
		log.Fatal(err)
	}
	defer w.Stop()

	// In any process:
	conversation := runner.Conversation("ada")
	result, err := conversation.Run(ctx, wield.User("Refund my order."))
	if errors.Is(err, wield.ErrPaused) {
		result, err = conversation.Resume(ctx, wield.Allow(result.Pending[0].ID))
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text())
}

// Package tools exercises every kind of message between a host and its child process.
package tools

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"github.com/wield/wield"
)

func WieldTools(context.Context) ([]*wield.Tool, error) {
	tools := Tools()
	tools[0] = tools[0].With(wield.ApproveIf(func(_ context.Context, in struct{ Cents int }) bool { return in.Cents > 100 }))
	return tools, nil
}

// Args:
//   - pin (secret, default=0000):
//
//wield:tool idempotent timeout=1h
func pay(ctx context.Context, cents int, pin string) int { return len(wield.CallKey(ctx)) }

//wield:tool readonly
func draw(size int) wield.File {
	fmt.Println(`{"ID":1}`)
	return wield.File{MediaType: "image/png", Data: make([]byte, size)}
}

//wield:tool
func wait(ctx context.Context) error {
	wield.Report(ctx, wield.Progress{Text: "waiting"})
	<-ctx.Done()
	return wield.Errorf("stopped: %w", ctx.Err())
}

//wield:tool
func hang(ctx context.Context) {
	wield.Report(ctx, wield.Progress{Text: "hanging"})
	select {}
}

//wield:tool
func fail(how string, addr *netip.Addr) (float64, error) {
	switch how {
	case "shown":
		return 0, fmt.Errorf("private: %w", wield.Errorf("no such order"))
	case "unknown":
		return 0, wield.ErrUnknownOutcome
	case "panic":
		panic("private")
	case "exit":
		os.Exit(3)
	}
	return 0, errors.New("private")
}

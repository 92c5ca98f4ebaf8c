// Command mcp times tool calls on wield's MCP server and on the Go SDK's own typed
// server, and prints a Markdown table.
//
// Both serve the same function in this process, with their defaults, over operating
// system pipes and loopback HTTP. One call is made at a time, and every reply is
// checked. The two servers alternate, and each figure is the median of the rounds.
package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
	"github.com/wield/wield/dev/bench/driver"
	"github.com/wield/wield/mcp"
)

func main() {
	rounds := flag.Int("rounds", 7, "the number of measurements for each figure")
	duration := flag.Duration("time", 200*time.Millisecond, "the duration of each measurement")
	flag.Parse()
	if err := runBenchmark(os.Stdout, max(1, *rounds), *duration); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(w io.Writer, rounds int, duration time.Duration) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	wieldServer, err := newWieldServer()
	if err != nil {
		return err
	}
	fmt.Fprintln(w, "| MCP call | wield, µs | SDK typed server, µs | SDK ÷ wield | wield, allocations | SDK, allocations |")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|--:|")
	for _, transport := range transports {
		var senders [2]sendFunc
		for i, s := range []server{wieldServer, newSDKServer()} {
			if senders[i], err = transport.open(ctx, s); err != nil {
				return err
			}
		}
		for _, itemCount := range []int{1, 30, 1000} {
			var micros, allocations [2][]float64
			for range rounds {
				for i, send := range senders {
					sample, err := measureCall(send, itemCount, duration)
					if err != nil {
						return fmt.Errorf("%s, %d items: %w", transport.name, itemCount, err)
					}
					micros[i], allocations[i] = append(micros[i], sample.Wall*1e6), append(allocations[i], sample.Allocs)
				}
			}
			args, _ := encodeOrder(itemCount)
			fmt.Fprintf(w, "| %s, %d bytes of arguments | %.0f | %.0f | %.1f | %.0f | %.0f |\n", transport.name, len(args),
				computeMedian(micros[0]), computeMedian(micros[1]), computeMedian(micros[1])/computeMedian(micros[0]), computeMedian(allocations[0]), computeMedian(allocations[1]))
		}
	}
	return nil
}

// measureCall returns the average cost of one call, including the client's.
func measureCall(send sendFunc, itemCount int, duration time.Duration) (driver.Sample, error) {
	args, total := encodeOrder(itemCount)
	call, expected := encodeRequest(args), []byte(total)
	return driver.MeasureRounds(func() error {
		reply, err := send(call)
		if err == nil && !bytes.Contains(reply, expected) {
			return fmt.Errorf("the reply lacks %s: %.300s", expected, reply)
		}
		return err
	}, 1, duration)
}

func computeMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
}

type order struct {
	Customer string `json:"customer"`
	Items    []item `json:"items"`
}

type invoice struct {
	Items []item `json:"items"`
	Total int    `json:"total"`
}

// priceOrder is the tool that both servers serve.
func priceOrder(_ context.Context, o order) (invoice, error) {
	result := invoice{Items: o.Items}
	for _, it := range o.Items {
		result.Total += it.Quantity * it.Cents
	}
	return result, nil
}

// encodeOrder returns the arguments of a call with itemCount items, and a substring that its reply must contain.
func encodeOrder(itemCount int) (args, expected string) {
	items := make([]string, itemCount)
	for i := range items {
		items[i] = fmt.Sprintf(`{"sku":"SKU-%06d","quantity":2,"cents":150}`, i)
	}
	return `{"customer":"Ada","items":[` + strings.Join(items, ",") + `]}`, fmt.Sprintf(`"total":%d`, 300*itemCount)
}

// A server is one library's stdio and HTTP server for the tool.
type server struct {
	serveStdio func(context.Context, io.ReadCloser, io.WriteCloser) error
	handler    http.Handler
}

func newWieldServer() (server, error) {
	tool := wield.Must(wield.NewTool("price", "Prices an order.", priceOrder))
	s, err := mcp.NewServer(wield.Agent{Tools: []*wield.Tool{tool}}, mcp.ServerOptions{})
	return server{func(ctx context.Context, r io.ReadCloser, w io.WriteCloser) error { return s.Serve(ctx, r, w) }, s}, err
}

func newSDKServer() server {
	s := sdk.NewServer(&sdk.Implementation{Name: "sdk", Version: "1"}, nil)
	sdk.AddTool(s, &sdk.Tool{Name: "price", Description: "Prices an order."},
		func(ctx context.Context, _ *sdk.CallToolRequest, o order) (*sdk.CallToolResult, invoice, error) {
			result, err := priceOrder(ctx, o)
			return nil, result, err
		})
	return server{
		func(ctx context.Context, r io.ReadCloser, w io.WriteCloser) error {
			return s.Run(ctx, &sdk.IOTransport{Reader: r, Writer: w})
		},
		sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s }, &sdk.StreamableHTTPOptions{Stateless: true}),
	}
}

const protocolVersion = "2026-07-28"

// encodeRequest returns the JSON-RPC request for a call with args.
func encodeRequest(args string) []byte {
	return []byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"price","arguments":` + args +
		`,"_meta":{"io.modelcontextprotocol/protocolVersion":"` + protocolVersion + `","io.modelcontextprotocol/clientCapabilities":{}}}}` + "\n")
}

// A sendFunc sends a request and returns the raw reply. It does minimal client work, so that
// the measured time is the server's. Its connection is closed when the context is done.
type sendFunc func(request []byte) ([]byte, error)

var transports = []struct {
	name string
	open func(context.Context, server) (sendFunc, error)
}{{"stdio", connectPipes}, {"HTTP", connectHTTP}}

func connectPipes(ctx context.Context, s server) (sendFunc, error) {
	serverIn, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	in, serverOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() {
		_ = s.serveStdio(ctx, serverIn, serverOut) // the client detects a failure as a missing reply
		for _, f := range []*os.File{serverOut, serverIn, out, in} {
			f.Close()
		}
	}()
	replies := bufio.NewReaderSize(in, 64<<10)
	return func(request []byte) ([]byte, error) {
		if _, err := out.Write(request); err != nil {
			return nil, err
		}
		return replies.ReadBytes('\n')
	}, nil
}

func connectHTTP(ctx context.Context, s server) (sendFunc, error) {
	httpServer := httptest.NewServer(s.handler)
	context.AfterFunc(ctx, httpServer.Close)
	header := http.Header{
		"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"},
		"Mcp-Protocol-Version": {protocolVersion}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"price"},
	}
	return func(request []byte) ([]byte, error) {
		req, err := http.NewRequestWithContext(ctx, http.MethodPost, httpServer.URL, bytes.NewReader(request))
		if err != nil {
			return nil, err
		}
		req.Header = header
		resp, err := httpServer.Client().Do(req)
		if err != nil {
			return nil, err
		}
		defer resp.Body.Close()
		return io.ReadAll(resp.Body)
	}, nil
}

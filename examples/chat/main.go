// Chat serves one page on which an agent refunds orders, each after an approval.
//
//	go run ./examples/chat
//	go run ./examples/chat -model anthropic:claude-sonnet-5-5
//
// Without -model it uses a scripted model, and the page says so.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"html/template"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/signal"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

//go:embed index.html chat.js chat.css
var staticFiles embed.FS

var pageTemplate = template.Must(template.ParseFS(staticFiles, "index.html"))

func main() {
	spec := flag.String("model", "", "a `vendor:model` such as openai:gpt-6.1-terra (default: a script)")
	addr := flag.String("addr", "127.0.0.1:8080", "the `address` to listen on")
	flag.Parse()
	if err := serveChat(*spec, *addr); err != nil {
		log.Fatal(err)
	}
}

func serveChat(spec, addr string) (err error) {
	var model wield.Model = wieldtest.Always(wieldtest.From(generateScriptedTurn))
	if spec != "" {
		if model, err = provider.Open(spec); err != nil {
			return err
		}
	}
	if server, ok := model.(io.Closer); ok {
		defer server.Close()
	}
	handler, err := newHandler(model, spec)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another address with -addr", err)
	}
	fmt.Printf("Open http://%s\n", listener.Addr())

	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newHandler(model wield.Model, spec string) (http.Handler, error) {
	agent := wield.Agent{
		Model:  model,
		Tools:  newShop().Tools(),
		System: "You help the customers of a tea shop with their orders. Be brief.",
		Store:  new(wield.MemoryStore),
	}
	agentHandler, err := agui.NewHandler(agent, agui.Options{})
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /agent", agentHandler)
	mux.HandleFunc("GET /agui.js", agui.ServeClient)
	mux.Handle("GET /", http.FileServerFS(staticFiles))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		// A page with an Allow button must not be framed by another site.
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'")
		_ = pageTemplate.Execute(w, spec)
	})
	return mux, nil
}

package local_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
)

// These examples need a server and a download, so they are compiled and not run.

func Example() {
	model, err := provider.Open("local:")
	if err != nil {
		log.Fatal(err)
	}
	if server, ok := model.(io.Closer); ok { // a vendor's model has nothing to close
		defer server.Close()
	}

	result, err := wield.Agent{Model: model}.Run(context.Background(), wield.User("Hello"))
	fmt.Println(result.Text(), err)
}

// The server supports several wires, and any HTTP client can use it.
func ExampleStart() {
	ctx := context.Background()
	server, err := local.Start(ctx, local.Default)
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	model, err := provider.Open(server.Prefix+":"+server.Model, provider.BaseURL(server.URL+"/v1"), provider.APIKey(server.Key))
	fmt.Println(model, err)
}

// Download ahead of time, such as while building an image.
func ExampleWeights() {
	path, err := local.Weights(context.Background(), local.Default, os.Stderr)
	fmt.Println(path, err)
}

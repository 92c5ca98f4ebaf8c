package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/internal/inspector"
	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/terminal"
)

type devCommand struct {
	Pkg         string        `arg:"" optional:"" default:"." help:"The package."`
	Model       string        `env:"WIELD_MODEL" placeholder:"SPEC" help:"The model to start with, such as openai:gpt-6.1-terra. The page can name another."`
	Temperature *float64      `placeholder:"T" help:"The sampling temperature, instead of the vendor's."`
	System      string        `help:"Instructions for the model." placeholder:"TEXT"`
	Timeout     time.Duration `help:"The timeout of a tool that sets none." default:"1m"`
	Port        uint16        `help:"The port on 127.0.0.1, instead of a free one." placeholder:"N"`
	NoOpen      bool          `help:"Do not open a browser."`
	JSON        bool          `help:"Print the address as a JSON object."`
}

func (devCommand) Help() string {
	return `The page lists the tools, calls them from a form or a chat, draws each run and shows evals. It rebuilds the package when you save a file. The address contains a token: whoever has it can run the tools.

Examples:

  wield dev
  wield dev ./shop --model anthropic:claude-sonnet-5-5`
}

func (c devCommand) Run(ctx context.Context, e *environment) error {
	if c.Timeout <= 0 {
		return usageError{errors.New("--timeout must be above zero, as in --timeout 30s")}
	}
	loader, _, err := source.NewLoader(c.Pkg, e.tags)
	if err != nil {
		return err
	}
	name := c.Pkg
	if loader.Dir != "" {
		name = filepath.Base(loader.Dir)
	}
	server, err := inspector.Listen(int(c.Port), inspector.Options{
		Name: name, Dir: loader.Dir, Model: c.Model, Definitions: encodeTools,
		Agent: wield.Agent{System: c.System, ToolTimeout: c.Timeout, Logger: discardLogger},
		Open:  func(ctx context.Context) (*host.Host, error) { return e.openHost(ctx, c.Pkg) },
		OpenModel: func(spec string) (wield.Model, func(), error) {
			return modelFlags{Model: spec, Temperature: c.Temperature}.openModel()
		},
		Built: func(tools int, err error) {
			if err != nil {
				fmt.Fprintln(e.stderr, formatError(err))
			} else {
				fmt.Fprintf(e.stderr, "wield: built %s; tools: %d\n", name, tools)
			}
		},
	})
	if err != nil {
		return err
	}
	if c.JSON {
		_ = e.printJSON(map[string]string{"url": server.URL()}) // Serve must still run, to release the model.
	} else {
		fmt.Fprintln(e.stdout, "The inspector is at", server.URL())
	}
	if !c.NoOpen && terminal.IsTerminal(e.stdout) && os.Getenv("SSH_CONNECTION") == "" {
		go openBrowser(server.LaunchURL())
	}
	return server.Serve(ctx)
}

// openBrowser opens url in a browser. It ignores failure, because the address has been printed.
func openBrowser(url string) {
	command := []string{"xdg-open"}
	switch runtime.GOOS {
	case "darwin":
		command = []string{"open"}
	case "windows":
		command = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	_ = exec.Command(command[0], append(command[1:], url)...).Run()
}

package main

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/mcp"
)

type mcpCommand struct {
	Pkg            string        `arg:"" optional:"" default:"." help:"The package."`
	HTTP           string        `help:"Serve HTTP at this address. With no host, as in :8080, only this machine can reach it." placeholder:"ADDR"`
	AllowHost      []string      `help:"A host name to accept, besides localhost and IP addresses." placeholder:"NAME"`
	AllowOrigin    []string      `help:"An origin that may call the server, such as https://app.example.com." placeholder:"URL"`
	Tools          []string      `help:"Serve only these tools." placeholder:"NAME"`
	Approve        []string      `help:"Approve every call of these tools, and deny any other that needs approval." placeholder:"NAME"`
	Timeout        time.Duration `help:"The timeout of a tool that sets none." default:"1m"`
	MaxResultBytes int           `help:"The size at which the text of a result is truncated." default:"65536"`
}

func (mcpCommand) Help() string {
	return `It serves one client on standard input and output, unless --http is given. A call that needs approval is sent to the client's user, and is not run if the client cannot ask. The log, and what the tools print, go to standard error.

Examples:

  wield mcp .
  wield mcp ./shop --http :8080 --tools find_order,refund`
}

func (c mcpCommand) Run(ctx context.Context, e *environment) error {
	if c.Timeout <= 0 || c.MaxResultBytes <= 0 {
		return usageError{errors.New("--timeout and --max-result-bytes must be above zero; leave them out for their defaults")}
	}
	tools, err := e.openTools(ctx, toolSources{pkg: c.Pkg, selected: c.Tools, approved: c.Approve})
	if err != nil {
		return err
	}
	agent := wield.Agent{Tools: tools, ToolTimeout: c.Timeout, MaxResultBytes: c.MaxResultBytes, Logger: e.newLogger()}
	if c.Approve != nil {
		agent.Approver = func(_ context.Context, call wield.ToolCall) (wield.Decision, error) {
			if slices.Contains(c.Approve, call.Name) {
				return wield.Allow(call.ID), nil
			}
			return wield.Deny(call.ID, "the server was not started with this tool approved"), nil
		}
	}
	server, err := mcp.NewServer(agent, mcp.ServerOptions{Hosts: c.AllowHost, Origins: c.AllowOrigin})
	if err != nil {
		return err
	}
	if c.HTTP != "" {
		return server.ListenAndServe(ctx, c.HTTP)
	}
	return server.Serve(ctx, e.stdin, e.stdout) // The tools run in a child process, so they cannot write to this stdout.
}

func (e *environment) newLogger() *slog.Logger { return slog.New(slog.NewTextHandler(e.stderr, nil)) }

// toolSources specify where a command's tools come from.
type toolSources struct {
	pkg, mcpFile string   // Either may be empty.
	selected     []string // if not nil, the names of the tools to keep
	approved     []string // names that must be among the tools
}

// openTools returns the tools of sources, which are runnable until the command returns.
func (e *environment) openTools(ctx context.Context, sources toolSources) ([]*wield.Tool, error) {
	servers, err := readServerConfigs(sources.mcpFile, e.newLogger()) // Report an invalid file before the slow build.
	if err != nil {
		return nil, err
	}
	h := new(host.Host) // An empty host has no tools.
	if sources.pkg != "" {
		if h, err = e.openHost(ctx, sources.pkg); err != nil {
			return nil, err
		}
		e.addCleanup(func() { h.Close() })
	}
	client, err := mcp.Connect(ctx, servers...)
	if err != nil {
		return nil, err
	}
	e.addCleanup(func() { client.Close() })

	tools := slices.Concat(h.Tools, client.Tools(ctx))
	if sources.selected != nil {
		if tools, err = wield.Select(tools, sources.selected...); err != nil {
			return nil, err
		}
	}
	if _, err := wield.Select(tools, sources.approved...); err != nil {
		return nil, err
	}
	return tools, h.CheckRunnable(tools...)
}

// readServerConfigs returns the MCP servers in file, which log to logger. It returns none if file is "".
func readServerConfigs(file string, logger *slog.Logger) ([]mcp.Config, error) {
	if file == "" {
		return nil, nil
	}
	servers, err := mcp.ReadConfig(file)
	for i := range servers {
		servers[i].Logger = logger
	}
	return servers, err
}

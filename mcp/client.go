package mcp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/wield/wield"
)

// A Client is connected to one or more MCP servers. It is safe for concurrent use.
type Client struct {
	servers []*remoteServer
}

// Connect starts or connects to the servers concurrently, and lists their tools. If
// any server fails, it stops all of them and returns the joined errors. After it
// returns, the connections stay open until [Client.Close], even if ctx is cancelled.
func Connect(ctx context.Context, servers ...Config) (*Client, error) {
	for i, config := range servers {
		if err := config.validateFields(); err != nil {
			return nil, fmt.Errorf("mcp: %v: %w", config, err)
		}
		if config.Name == "" && len(servers) > 1 {
			return nil, fmt.Errorf("mcp: %v has no name; with several servers, each needs a Name as the prefix of its tools", config)
		}
		if slices.ContainsFunc(servers[:i], func(other Config) bool { return other.Name == config.Name }) {
			return nil, fmt.Errorf("mcp: two servers are named %q; rename one", config.Name)
		}
	}
	c := &Client{}
	for _, config := range servers {
		c.servers = append(c.servers, newRemoteServer(config))
	}
	err := c.forEachServer(func(r *remoteServer) error { return r.refreshTools(ctx) })
	if err == nil {
		_, collisions := c.mergeTools()
		err = errors.Join(collisions...)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// forEachServer runs action for all servers concurrently, and joins the errors.
func (c *Client) forEachServer(action func(*remoteServer) error) error {
	errs := make([]error, len(c.servers))
	var group sync.WaitGroup
	for i, r := range c.servers {
		group.Go(func() { errs[i] = action(r) })
	}
	group.Wait()
	return errors.Join(errs...)
}

// Tools returns the servers' current tools, so call it before each run. It requests
// a server's list again only if the list may have changed. If that request fails, it
// logs the error and uses the previous list. An unchanged tool keeps its pointer, and
// every tool remains usable after a reconnection.
func (c *Client) Tools(ctx context.Context) []*wield.Tool {
	_ = c.forEachServer(func(r *remoteServer) error {
		if err := r.refreshTools(ctx); err != nil {
			r.log.WarnContext(ctx, "mcp: keeping the previous tool list", "error", err)
		}
		return nil
	})
	tools, collisions := c.mergeTools()
	for _, err := range collisions {
		c.servers[0].log.WarnContext(ctx, "mcp: skipping a tool", "error", err)
	}
	return tools
}

// Skipped returns an error for each listed tool that [Client.Tools] omits as
// unusable, such as one with an invalid schema. These errors are also logged.
func (c *Client) Skipped() []error {
	_, errs := c.mergeTools()
	for _, r := range c.servers {
		errs = append(errs, r.toolList.Load().skipped...)
	}
	return errs
}

// mergeTools concatenates the servers' tool lists. If two tools have the same name
// it omits both, so that no server can shadow another server's tool.
func (c *Client) mergeTools() (tools []*wield.Tool, collisions []error) {
	owners := map[string]*remoteServer{}
	for _, r := range c.servers {
		for _, tool := range r.toolList.Load().tools {
			other, exists := owners[tool.Name()]
			if !exists {
				tools, owners[tool.Name()] = append(tools, tool), r
			} else if other != nil {
				collisions = append(collisions, fmt.Errorf("mcp: %v and %v both provide a tool named %q; rename one of the servers", other.config, r.config, tool.Name()))
				owners[tool.Name()] = nil
			}
		}
	}
	return slices.DeleteFunc(tools, func(t *wield.Tool) bool { return owners[t.Name()] == nil }), collisions
}

// Close fails the running calls and closes the connections. A server that the
// client started is asked to exit, and is killed if it is still running after four
// seconds. The error is always nil.
func (c *Client) Close() error {
	return c.forEachServer(func(r *remoteServer) error {
		r.closeConnections()
		return nil
	})
}

package mcp

import (
	"context"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
)

// Limits on a tool list, which stop a server that returns new cursors indefinitely.
const (
	maxPages     = 10_000
	maxListBytes = 256 << 20
)

// A toolList is an immutable snapshot of a server's tools.
type toolList struct {
	tools      []*wield.Tool
	skipped    []error
	entries    map[string]toolEntry // keyed by raw JSON, so that each entry is parsed and logged once
	generation int64                // the value of [remoteServer.generation] when the list was requested
	expiry     time.Time            // zero if the list does not expire
}

// A toolEntry is one item of a server's list. If tool and err are both nil, the Config excludes it.
type toolEntry struct {
	remoteName string
	tool       *wield.Tool
	err        error
}

// refreshTools requests the tool list, unless the cached list is current.
func (r *remoteServer) refreshTools(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 2*r.config.StartTimeout, r.newTimeoutError()) // one timeout to connect, one to list
	defer cancel()
	select {
	case r.listSemaphore <- struct{}{}:
		defer func() { <-r.listSemaphore }()
	case <-ctx.Done():
		return r.redactError(ctx.Err())
	}
	conn, err := r.getConnection(ctx)
	if err != nil {
		return r.redactError(err)
	}
	old := r.toolList.Load()
	next := &toolList{generation: r.generation.Load(), entries: map[string]toolEntry{}}
	if old.generation == next.generation && (old.expiry.IsZero() || time.Now().Before(old.expiry)) {
		return nil
	}

	handshake := conn.session.InitializeResult()
	hasTools := handshake.Capabilities != nil && handshake.Capabilities.Tools != nil
	items, ttl, err := r.fetchToolPages(ctx)
	if _, isProtocolError := errors.AsType[protocolError](err); err != nil && (hasTools || !isProtocolError) { // a server without tools may reject tools/list
		return r.redactError(fmt.Errorf("list tools: %w", err))
	}
	notifiesChanges := hasTools && handshake.Capabilities.Tools.ListChanged
	if ttl > 0 || !notifiesChanges && handshake.ProtocolVersion >= firstStatelessVersion {
		next.expiry = time.Now().Add(ttl)
	}
	names, remoteNames := map[string]bool{}, []string{}
	for _, item := range items {
		if _, repeated := next.entries[string(item)]; repeated {
			continue
		}
		entry, isCached := old.entries[string(item)]
		if !isCached {
			entry.remoteName, entry.tool, entry.err = r.importTool(item)
		}
		next.entries[string(item)] = entry
		remoteNames = append(remoteNames, entry.remoteName)
		if entry.tool != nil && names[entry.tool.Name()] {
			entry = toolEntry{err: fmt.Errorf("the list has a second, different tool named %q", entry.tool.Name())}
		}
		if entry.err != nil {
			next.skipped = append(next.skipped, r.redactError(entry.err))
			if !isCached {
				r.log.WarnContext(ctx, "mcp: skipping a tool", "error", r.redactError(entry.err))
			}
		} else if entry.tool != nil {
			next.tools = append(next.tools, entry.tool)
			names[entry.tool.Name()] = true
		}
	}
	if unmatched := r.config.findUnmatchedFilters(remoteNames); len(unmatched) > 0 && old.entries == nil {
		r.log.WarnContext(ctx, "mcp: these names in Include or Exclude match no tool; check their spelling", "server", r.config, "names", unmatched, "tools", remoteNames)
	}
	r.toolList.Store(next)
	return nil
}

// fetchToolPages returns the items of every page of the tool list, and the shortest TTL of a page.
func (r *remoteServer) fetchToolPages(ctx context.Context) (items []json.RawMessage, ttl time.Duration, _ error) {
	ctx, cancel := context.WithTimeout(ctx, r.config.StartTimeout)
	defer cancel()
	totalBytes, seenCursors := 0, map[string]bool{}
	for cursor := ""; !seenCursors[cursor]; { // the last page returns an empty cursor, which is also the first one
		if len(seenCursors) == maxPages || totalBytes > maxListBytes {
			return nil, 0, fmt.Errorf("the list is over the limit of %d pages or %d MiB", maxPages, maxListBytes>>20)
		}
		data, err := r.sendRequest(ctx, func(ctx context.Context, session *sdk.ClientSession) error {
			_, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
			return err
		})
		if err != nil {
			return nil, 0, err
		}
		var page struct {
			Tools     []json.RawMessage `json:"tools"`
			Next      string            `json:"nextCursor"`
			TTLMillis float64           `json:"ttlMs"`
		}
		if err := jsonv2.Unmarshal(data, &page, lenientJSON); err != nil {
			return nil, 0, err
		}
		if pageTTL := time.Duration(min(page.TTLMillis, 1e12) * float64(time.Millisecond)); len(seenCursors) == 0 || pageTTL < ttl {
			ttl = pageTTL
		}
		seenCursors[cursor] = true
		cursor = page.Next
		items, totalBytes = append(items, page.Tools...), totalBytes+len(data)
	}
	return items, ttl, nil
}

// importTool converts one item of the server's list to a tool. The tool is nil if the Config excludes it.
func (r *remoteServer) importTool(item []byte) (remoteName string, _ *wield.Tool, _ error) {
	var definition struct {
		Name        string          `json:"name"`
		Title       any             `json:"title"`
		Description string          `json:"description"`
		Input       json.RawMessage `json:"inputSchema"`
		Output      json.RawMessage `json:"outputSchema"`
		Annotations struct {
			ReadOnly   any `json:"readOnlyHint"`
			Idempotent any `json:"idempotentHint"`
		} `json:"annotations"`
		Execution struct {
			Tasks any `json:"taskSupport"`
		} `json:"execution"`
	}
	err := jsonv2.Unmarshal(item, &definition, lenientJSON)
	switch {
	case !r.config.includesTool(definition.Name):
		return definition.Name, nil, nil
	case err != nil:
		return definition.Name, nil, fmt.Errorf("tool %q: %w", definition.Name, err)
	case definition.Name == "":
		return "", nil, errors.New("the list has a tool with no name")
	case definition.Execution.Tasks == "required":
		return definition.Name, nil, fmt.Errorf("tool %q runs only as an MCP task: %w", definition.Name, errors.ErrUnsupported)
	}
	if len(definition.Input) == 0 || string(definition.Input) == "null" {
		definition.Input = json.RawMessage(anyObjectSchema)
	}
	if definition.Input, err = ensureObjectType(definition.Input); err != nil {
		return definition.Name, nil, fmt.Errorf("tool %q: %w", definition.Name, err)
	}
	options := []wield.Option{wield.Schema(definition.Input)}
	if definition.Output.Kind() == '{' {
		options = append(options, wield.ResultSchema(definition.Output))
	}
	if r.config.Trusted && definition.Annotations.ReadOnly == true {
		options = append(options, wield.ReadOnly())
	}
	if r.config.Trusted && definition.Annotations.Idempotent == true {
		options = append(options, wield.Idempotent())
	}
	if definition.Description == "" {
		definition.Description, _ = definition.Title.(string)
	}
	remoteName = definition.Name
	tool, err := wield.NewTool(r.config.qualifyToolName(remoteName), definition.Description, func(ctx context.Context, args json.RawMessage) (wield.Output, error) {
		return r.callTool(ctx, remoteName, args)
	}, append(options, r.config.Options...)...)
	return remoteName, tool, err
}

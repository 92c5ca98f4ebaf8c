package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/terminal"
	"github.com/wield/wield/mcp"
	"github.com/wield/wield/provider"
)

type schemaCommand struct {
	Pkg    string `arg:"" optional:"" default:"." help:"The package."`
	Format string `help:"The format: openai, openai-chat, anthropic, gemini or mcp." default:"openai"`
	JSON   bool   `help:"Print the exact bytes, even to a terminal, where they are otherwise indented."`
}

func (schemaCommand) Help() string {
	return `Examples:

  wield schema .
  wield schema ./shop --format anthropic | jq '.[].name'`
}

func (c schemaCommand) Run(ctx context.Context, e *environment) error {
	if _, err := encodeTools(c.Format); err != nil { // Report an invalid format before the slow build.
		return usageError{fmt.Errorf("--format %s is unknown; give openai, openai-chat, anthropic, gemini, mcp, or a vendor's prefix such as ollama", c.Format)}
	}
	h, err := e.openHost(ctx, c.Pkg)
	if err != nil {
		return err
	}
	defer h.Close()
	data, err := encodeTools(c.Format, h.Tools...)
	if err != nil {
		return err
	}
	if indented := new(bytes.Buffer); terminal.IsTerminal(e.stdout) && !c.JSON && json.Indent(indented, data, "", "  ") == nil {
		data = []byte(terminal.StripControls(indented.String()))
	}
	_, err = fmt.Fprintf(e.stdout, "%s\n", data)
	return err
}

func encodeTools(format string, tools ...*wield.Tool) ([]byte, error) {
	if strings.EqualFold(format, "mcp") {
		return mcp.Definitions(tools)
	}
	return provider.ToolsJSON(format, tools...)
}

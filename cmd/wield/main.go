// Wield turns Go functions into tools for language models, and tests them.
//
// Add it to a module, and list its commands:
//
//	go get -tool github.com/wield/wield/cmd/wield
//	go tool wield --help
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/internal/terminal"
)

// commands is the grammar of the command line. Each command has its own file,
// a method Run(context.Context, *environment) error, and examples in its method Help.
type commands struct {
	Gen    genCommand    `cmd:"" help:"Generate the tools of a package, from its functions and their doc comments."`
	Schema schemaCommand `cmd:"" help:"Print a package's tools exactly as a vendor gets them."`
	Call   callCommand   `cmd:"" help:"Run one tool."`
	Run    runCommand    `cmd:"" help:"Ask a model, showing each call and asking for approvals."`
	Lint   lintCommand   `cmd:"" help:"Find names and descriptions that will mislead a model."`
	Eval   evalCommand   `cmd:"" help:"Measure how well a model picks tools and fills their arguments."`
	MCP    mcpCommand    `cmd:"" help:"Serve a package's tools over MCP."`
	Dev    devCommand    `cmd:"" help:"Open the inspector: a page to try, chat with and measure a package's tools."`

	Tags    string           `help:"Build tags, separated by commas." placeholder:"TAGS"`
	Version kong.VersionFlag `help:"Print the version."`
}

const description = `Wield turns Go functions into tools for language models, and tests them. PKG is a directory or an import path; every command works from its source.

Examples:

  wield gen
  wield call . get_weather '{"city":"杭州"}'
  wield run . --model openai:gpt-6.1-terra "Is it cold in 杭州?"`

// An environment holds the streams and global flags that every command gets.
type environment struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	tags           string
	cleanups       []func()
}

// addCleanup schedules cleanup to run when the command returns.
func (e *environment) addCleanup(cleanup func()) { e.cleanups = append(e.cleanups, cleanup) }

// openHost builds and starts the package pkg. The package's output goes to standard error.
func (e *environment) openHost(ctx context.Context, pkg string) (*host.Host, error) {
	return host.Open(ctx, pkg, host.Options{Tags: e.tags, Output: e.stderr})
}

// readArgument returns arg or, if arg is "-", all of standard input.
func (e *environment) readArgument(ctx context.Context, arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	var data []byte
	readErr := make(chan error, 1)
	go func() {
		var err error
		data, err = io.ReadAll(e.stdin)
		readErr <- err
	}()
	select {
	case err := <-readErr:
		return strings.TrimPrefix(string(data), "\uFEFF"), err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// printJSON writes v as one line of standard output.
func (e *environment) printJSON(v any) error {
	enc := json.NewEncoder(e.stdout)
	enc.SetEscapeHTML(false)
	return enc.Encode(v)
}

// A usageError reports an invalid command line.
type usageError struct{ error }

func main() {
	runAsVetTool(os.Args[1:])
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C exits immediately.
	err := runCLI(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	switch {
	case err == nil:
		return
	case ctx.Err() != nil:
		fmt.Fprintln(os.Stderr, "wield: interrupted")
		os.Exit(130)
	}
	fmt.Fprintln(os.Stderr, formatError(err))
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

var prefixedErrorPattern = regexp.MustCompile(`^(wield: |.*\.go:\d+)`)

// formatError returns the text of err with the prefix "wield: ", unless it starts with that or a source position.
func formatError(err error) string {
	text := terminal.StripControls(err.Error())
	if prefixedErrorPattern.MatchString(text) {
		return text
	}
	return "wield: " + text
}

func runCLI(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	var cli commands
	version, hasExited := "(unknown)", false
	if info, ok := debug.ReadBuildInfo(); ok {
		version = info.Main.Version
	}
	parser, err := kong.New(&cli,
		kong.Name("wield"),
		kong.Description(description),
		kong.Vars{"version": "wield " + version},
		kong.Writers(stdout, stderr),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Exit(func(int) { hasExited = true }), // kong exits after it prints the help or the version.
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	if err != nil {
		return err
	}
	if len(args) == 0 {
		args = []string{"help"}
	}
	if args[0] == "help" || args[0] == "version" {
		args = append(args[1:len(args):len(args)], "--"+args[0])
	}
	parsed, err := parser.Parse(args)
	if hasExited {
		return nil
	}
	if parseErr, ok := errors.AsType[*kong.ParseError](err); ok {
		command := "wield"
		if selected := parseErr.Context.Selected(); selected != nil {
			command += " " + selected.Name
		}
		return usageError{fmt.Errorf("%w\nsee \"%s --help\" for examples", err, command)}
	} else if err != nil {
		return err
	}
	e := &environment{stdin: stdin, stdout: stdout, stderr: stderr, tags: cli.Tags}
	defer func() {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
	}()
	return parsed.Run(e)
}

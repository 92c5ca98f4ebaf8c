package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/gen"
	"github.com/wield/wield/internal/lint"
	"github.com/wield/wield/internal/source"
	"github.com/wield/wield/internal/terminal"
	"github.com/wield/wield/mcp"
)

type lintCommand struct {
	Pkgs   []string `arg:"" optional:"" name:"pkg" help:"The packages, such as . or ./...; without --mcp the default is this one."`
	MCP    string   `help:"Check the tools of the servers in this mcpServers file, which are started." placeholder:"FILE"`
	Strict bool     `help:"Fail on advice too."`
	Ignore []string `help:"Disable a rule, or with TOOL:RULE a rule for one tool." placeholder:"RULE"`
	Fix    bool     `help:"Apply the automatic fixes, and report the remaining findings."`
	JSON   bool     `help:"Print the findings as a JSON array."`
}

func (lintCommand) Help() string {
	return `It exits with 1 if it finds an error. Advice is shown, and counts only with --strict. The rules are ` + strings.Join(lint.Rules, ", ") + `. A line such as "//wield:ignore name, limits" in a tool's comment disables those rules for that tool.

Examples:

  wield lint ./...
  wield lint --mcp .cursor/mcp.json --ignore name
  go vet -vettool="$(go tool -n wield)" ./...`
}

// runAsVetTool runs the analyzer and exits, if args show that "go vet" started this program as its tool.
func runAsVetTool(args []string) {
	if len(args) == 0 {
		return
	}
	isUnit := strings.HasSuffix(args[len(args)-1], "vet.cfg") && (len(args) == 1 || strings.HasPrefix(args[0], "-"))
	if isUnit || args[0] == "-V=full" || args[0] == "-flags" {
		unitchecker.Main(lint.NewAnalyzer())
	}
}

func (c lintCommand) Run(ctx context.Context, e *environment) error {
	for _, entry := range c.Ignore {
		if rule := entry[strings.LastIndexByte(entry, ':')+1:]; !slices.Contains(lint.Rules, rule) {
			return usageError{fmt.Errorf("--ignore %s names no rule; the rules are %s", entry, strings.Join(lint.Rules, ", "))}
		}
	}
	if len(c.Pkgs) == 0 && c.MCP == "" {
		c.Pkgs = []string{"."}
	}
	serverTools, skipped, err := listServerTools(ctx, c.MCP, discardLogger)
	if err != nil {
		return err
	}
	if c.Fix {
		if err := c.applyFixes(ctx, e); err != nil {
			return err
		}
	}
	findings, err := c.collectFindings(ctx, e, serverTools)
	if err != nil {
		return err
	}
	for _, err := range skipped {
		f := lint.Finding{Rule: "vendor", Severity: lint.Error, Message: err.Error()}
		if errors.Is(err, errors.ErrUnsupported) { // The MCP client lacks a feature, so the tool itself may be valid.
			f.Severity, f.Message = lint.Advice, f.Message+"; it was not checked"
		}
		findings = append(findings, f)
	}
	return c.printFindings(e, slices.DeleteFunc(findings, c.isIgnored))
}

func (c lintCommand) isIgnored(f lint.Finding) bool {
	return slices.Contains(c.Ignore, f.Rule) || slices.Contains(c.Ignore, f.Tool+":"+f.Rule)
}

// listServerTools returns the tools of the MCP servers in file, if one is named, and an
// error for each unusable tool. It stops the servers again, so the tools cannot be run.
func listServerTools(ctx context.Context, file string, logger *slog.Logger) (_ []*wield.Tool, skipped []error, _ error) {
	servers, err := readServerConfigs(file, logger)
	if err != nil {
		return nil, nil, err
	}
	client, err := mcp.Connect(ctx, servers...)
	if err != nil {
		return nil, nil, err
	}
	defer client.Close()
	return client.Tools(ctx), client.Skipped(), nil
}

// loadSets reads the packages that have tools.
func (c lintCommand) loadSets(ctx context.Context, e *environment) (sets []*source.Set, _ error) {
	for _, pkg := range c.Pkgs {
		loader, pattern, err := source.NewLoader(pkg, e.tags)
		if err != nil {
			return nil, err
		}
		listed, err := loader.List(ctx, false, pattern)
		if err != nil {
			return nil, err
		}
		if len(listed) > 1 {
			listed = slices.DeleteFunc(listed, lint.HasNoTools)
		}
		loaded, err := loader.Load(ctx, source.Request{}, listed...)
		if err != nil {
			return nil, err
		}
		sets = append(sets, loaded...)
	}
	return sets, nil
}

// collectFindings checks the tools of each package as one set, together with serverTools.
func (c lintCommand) collectFindings(ctx context.Context, e *environment, serverTools []*wield.Tool) ([]lint.Finding, error) {
	sets, err := c.loadSets(ctx, e)
	if err != nil {
		return nil, err
	}
	var findings []lint.Finding
	toolCount := len(serverTools)
	if len(sets) == 0 {
		findings = lint.Tools(serverTools)
	}
	for _, set := range sets {
		if !set.Declared["WieldTools"].IsValid() || set.Problems != nil {
			findings, toolCount = append(findings, lint.Source(set, serverTools...)...), toolCount+len(set.Tools)
			continue
		}
		h, err := e.openHost(ctx, set.Package.Dir) // The result of WieldTools is known only at run time.
		if err != nil {
			return nil, err
		}
		findings, toolCount = append(findings, lint.Tools(slices.Concat(h.Tools, serverTools), h.Sets...)...), toolCount+len(h.Tools)
		h.Close()
	}
	if toolCount == 0 && len(findings) == 0 {
		return nil, errors.New("found no tools; put //wield:tool in the doc comment of a function, or declare func WieldTools(context.Context) ([]*wield.Tool, error)")
	}
	return source.RemoveDuplicates(findings, lint.Finding.String), nil // Packages may share tools.
}

// applyFixes applies fixes until none is left, because one fix can expose another finding.
// It edits comments before it regenerates code, because the code depends on them.
func (c lintCommand) applyFixes(ctx context.Context, e *environment) error {
	for {
		sets, err := c.loadSets(ctx, e)
		if err != nil {
			return err
		}
		editCount := 0
		for _, set := range sets {
			findings := slices.DeleteFunc(lint.Source(set), func(f lint.Finding) bool { return f.Fix == nil || c.isIgnored(f) })
			n, err := lint.Apply(findings)
			editCount += n
			if err != nil {
				return err
			}
			for _, f := range findings {
				if f.Rule == "stale" && n > 0 {
					continue // The next round regenerates the code from the edited comments.
				} else if f.Rule == "stale" {
					if err := regenerateFiles(set); err != nil {
						return err
					}
				}
				fmt.Fprintf(e.stderr, "%s: fixed: %s\n", f.Position, f.Fix.Message)
			}
		}
		if editCount == 0 {
			return nil
		}
	}
}

func regenerateFiles(set *source.Set) error {
	files, err := gen.ListStaleFiles(set)
	for _, file := range files {
		err = errors.Join(err, file.Write())
	}
	return err
}

func (c lintCommand) printFindings(e *environment, findings []lint.Finding) error {
	counts, hint := map[lint.Severity]int{}, ""
	for _, f := range findings {
		counts[f.Severity]++
		if f.Fix != nil {
			hint = "; --fix corrects some"
		}
		if !c.JSON {
			fmt.Fprintln(e.stdout, strings.ReplaceAll(terminal.StripControls(f.String()), "\n", " "))
		}
	}
	if c.JSON {
		if err := e.printJSON(append([]lint.Finding{}, findings...)); err != nil {
			return err
		}
	}
	if counts[lint.Error] > 0 || c.Strict && len(findings) > 0 {
		return fmt.Errorf("errors: %d, advice: %d%s", counts[lint.Error], counts[lint.Advice], hint)
	}
	return nil
}

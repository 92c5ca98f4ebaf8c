package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/eval"
	"github.com/wield/wield/internal/terminal"
)

type evalCommand struct {
	Pkg         string        `arg:"" help:"The package. It may be left out if it is this one, or if the cases have their own tools."`
	Cases       []string      `arg:"" optional:"" help:"Files of cases, or - for standard input."`
	Model       []string      `required:"" env:"WIELD_MODEL" sep:"none" placeholder:"SPEC" help:"The model. Give it twice to compare two."`
	Against     string        `help:"A package with another wording of the same tools, to compare with." placeholder:"PKG"`
	MCP         string        `help:"Add the tools of the servers in this mcpServers file." placeholder:"FILE"`
	Tools       []string      `help:"Give the model only these tools." placeholder:"NAME"`
	System      string        `help:"Instructions for the model." placeholder:"TEXT"`
	Temperature *float64      `placeholder:"T" help:"The sampling temperature, instead of the vendor's."`
	MaxTokens   int           `help:"The limit on the tokens of one reply." placeholder:"N"`
	Repeats     int           `help:"How many times each case is asked." default:"1"`
	Concurrency int           `help:"The maximum number of concurrent requests (default: 4, or 1 with a local: model)."`
	Timeout     time.Duration `help:"The timeout of one request (default: 2m, or 15m with a local: model)."`
	Sample      int           `help:"Ask only this many of the cases, picked at random." placeholder:"N"`
	Seed        uint64        `help:"The random seed of the sample." default:"1"`
	Threshold   string        `aliases:"min" help:"Fail unless this fraction of the answers is right, such as 0.9 or 90%." placeholder:"FRACTION"`
	Misses      int           `help:"How many missed cases to show." default:"10"`
	JSON        bool          `help:"Print the whole report as JSON."`
}

func (evalCommand) Help() string {
	return `No tool is run. Ctrl-C prints the results so far. Each line of a file is a case:

  {"question": "Is it cold in 杭州?", "calls": [{"name": "get_weather", "args": {"city": "杭州"}}]}
  {"question": "Thank you!", "calls": []}

Examples:

  wield eval . --model openai:gpt-6.1-terra --threshold 90% cases.jsonl
  wield eval ./old --against ./new --model openai:gpt-6.1-terra --repeats 3 cases.jsonl
  wield eval --model openai:gpt-6.1-terra --model gemini:gemini-3.8-flash --sample 200 bfcl/*.jsonl`
}

func (c evalCommand) Run(ctx context.Context, e *environment) error {
	threshold, err := parseThreshold(c.Threshold)
	if err != nil {
		return usageError{err}
	} else if c.Repeats <= 0 || c.Concurrency < 0 || c.Timeout < 0 || c.Sample < 0 || c.MaxTokens < 0 {
		return usageError{errors.New("--repeats, --concurrency, --timeout, --sample and --max-tokens must be above zero; leave them out for their defaults")}
	}
	if !isPackage(c.Pkg) {
		c.Pkg, c.Cases = "", append([]string{c.Pkg}, c.Cases...)
	}
	cases, err := c.readCases(ctx, e)
	if err != nil {
		return err
	}
	needsTools := slices.ContainsFunc(cases, func(c eval.Case) bool { return c.Tools == nil })
	if !needsTools && (c.Against != "" || c.MCP != "" || c.Tools != nil) {
		return usageError{errors.New(`every case has "tools" of its own, so --against, --mcp and --tools would change nothing; leave one or the other out`)}
	} else if c.Pkg == "" && needsTools && (c.MCP == "" || c.Against != "") {
		c.Pkg = "."
	}
	packageVariants, err := c.loadPackageVariants(ctx, e)
	if err != nil {
		return err
	}
	variants, err := c.combineWithModels(e, packageVariants)
	if err != nil {
		return err
	}

	bar := progressBar{w: e.stderr, isTerminal: terminal.IsTerminal(e.stderr), start: time.Now()}
	report, err := eval.Suite{Cases: cases, Repeats: c.Repeats, Concurrency: c.Concurrency, Timeout: c.Timeout, Progress: bar.showProgress}.Run(ctx, variants...)
	bar.clearLine()
	if report == nil {
		return err
	} else if c.JSON {
		err = errors.Join(err, e.printJSON(report))
	} else {
		fmt.Fprint(e.stdout, report.Text(c.Misses))
	}
	if err != nil {
		return err
	}
	return report.Require(threshold)
}

// isPackage reports whether arg names a package and not a file of cases, which may be missing.
func isPackage(arg string) bool {
	if info, err := os.Stat(arg); err == nil {
		return info.IsDir()
	}
	return arg != "-" && !strings.Contains(strings.ToLower(arg), ".json")
}

func parseThreshold(text string) (float64, error) {
	if text == "" {
		return 0, nil
	}
	number, isPercent := strings.CutSuffix(text, "%")
	if isPercent {
		number += "e-2" // Dividing by 100 could round up, and fail a score that equals the threshold.
	}
	fraction, err := strconv.ParseFloat(number, 64)
	if err != nil || !(fraction >= 0 && fraction <= 1) {
		return 0, fmt.Errorf("--threshold %s is not a fraction from 0 to 1; write it as 0.9 or 90%%", text)
	}
	return fraction, nil
}

func (c evalCommand) readCases(ctx context.Context, e *environment) (cases []eval.Case, _ error) {
	if len(c.Cases) == 0 {
		return nil, usageError{fmt.Errorf("%s is not a file of cases; name one, such as cases.jsonl", c.Pkg)}
	}
	var errs []error
	for _, file := range c.Cases {
		text, err := e.readArgument(ctx, file)
		var fileCases []eval.Case
		if file != "-" {
			fileCases, err = eval.ReadFile(file)
		} else if err == nil {
			fileCases, err = eval.Read(strings.NewReader(text), "stdin")
		}
		cases, errs = append(cases, fileCases...), append(errs, err)
	}
	if c.Sample > 0 {
		cases = eval.Sample(cases, c.Sample, c.Seed)
	}
	return cases, errors.Join(errs...)
}

// loadPackageVariants returns a variant without a model for each package.
func (c evalCommand) loadPackageVariants(ctx context.Context, e *environment) (variants []eval.Variant, _ error) {
	serverTools, _, err := listServerTools(ctx, c.MCP, e.newLogger())
	if err != nil {
		return nil, err
	}
	pkgs := []string{c.Pkg}
	if c.Against != "" {
		pkgs = append(pkgs, c.Against)
	}
	for _, pkg := range pkgs {
		tools := serverTools
		if pkg != "" {
			h, err := e.openHost(ctx, pkg)
			if err != nil {
				return nil, err
			}
			tools = slices.Concat(h.Tools, serverTools)
			h.Close() // The evaluation needs only the definitions, and must not run a tool.
		}
		if c.Tools != nil {
			if tools, err = wield.Select(tools, c.Tools...); err != nil {
				return nil, err
			}
		}
		variants = append(variants, eval.Variant{Name: pkg, Agent: wield.Agent{Tools: tools, System: c.System}})
	}
	return variants, nil
}

// combineWithModels returns a variant for each pair of a model and one of packageVariants.
func (c evalCommand) combineWithModels(e *environment, packageVariants []eval.Variant) (variants []eval.Variant, _ error) {
	for _, spec := range c.Model {
		model, release, err := modelFlags{Model: spec, Temperature: c.Temperature, MaxTokens: c.MaxTokens}.openModel()
		if err != nil {
			return nil, err
		}
		e.addCleanup(release)
		for _, v := range packageVariants {
			v.Agent.Model = model
			if len(packageVariants) == 1 {
				v.Name = spec
			} else if len(c.Model) > 1 {
				v.Name += " " + spec
			}
			variants = append(variants, v)
		}
	}
	return variants, nil
}

// A progressBar redraws one line of a terminal. On any other output it writes a line every 15 seconds.
type progressBar struct {
	w                  io.Writer
	isTerminal         bool
	start, lastPrinted time.Time
}

func (p *progressBar) showProgress(done, total int) {
	const width = 30
	line := fmt.Sprintf("[%-*s] %d/%d", width, strings.Repeat("#", width*done/total), done, total)
	if done > 0 {
		line += fmt.Sprintf(", %v left", (time.Since(p.start) / time.Duration(done) * time.Duration(total-done)).Round(time.Second))
	}
	if p.isTerminal {
		fmt.Fprintf(p.w, "\r%-70s", line)
	} else if min(time.Since(p.start), time.Since(p.lastPrinted)) > 15*time.Second {
		p.lastPrinted = time.Now()
		fmt.Fprintln(p.w, line)
	}
}

func (p *progressBar) clearLine() {
	if p.isTerminal {
		fmt.Fprintf(p.w, "\r%70s\r", "")
	}
}

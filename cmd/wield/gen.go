package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/gen"
	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/internal/source"
)

type genCommand struct {
	Args  []string `arg:"" optional:"" name:"func" help:"Functions that need no directive (Func, Type.Method or import/path.Func), and packages (./dir or ./...) instead of this one."`
	Check bool     `help:"Write nothing, and fail if the output is stale."`
	Name  string   `help:"The name of the function that lists the tools, instead of Tools." placeholder:"NAME"`
	JSON  bool     `help:"Print the tools, the changed files and the problems as JSON."`
}

func (genCommand) Help() string {
	return `It writes wield_gen.go, and a test that fails once that is stale. Keep the command in the package, for "go generate":

  //go:generate go tool wield gen

Examples:

  wield gen
  wield gen --check ./...
  wield gen Shop.Refund strings.ToUpper`
}

type genReport struct {
	Tools    []string `json:"tools"`
	Changed  []string `json:"changed"` // With --check, these are the stale files.
	Problems []string `json:"problems"`
}

func (c genCommand) Run(ctx context.Context, e *environment) error {
	report := genReport{Tools: []string{}, Changed: []string{}, Problems: []string{}}
	err := c.generateFiles(ctx, e, &report)
	for _, arg := range c.Args {
		if info, statErr := os.Stat(arg); err != nil && statErr == nil && info.IsDir() && !source.IsPattern(arg) {
			err = fmt.Errorf("%w\n%s was parsed as a function name; for the directory, write %s", err, arg, source.AsPattern(arg))
		}
	}
	if !c.JSON {
		return err
	}
	if err != nil {
		report.Problems = strings.Split(err.Error(), "\n")
	}
	return errors.Join(err, e.printJSON(report))
}

func (c genCommand) generateFiles(ctx context.Context, e *environment, report *genReport) error {
	sets, err := c.loadSets(ctx, e)
	if err != nil {
		return err
	}
	var changes []gen.File
	var errs []error
	for _, set := range sets {
		for _, t := range set.Tools {
			report.Tools = append(report.Tools, t.Name)
		}
		stale, err := gen.ListStaleFiles(set)
		if err == nil && set.NeedsRuntimeCheck && len(set.Tools) > 0 {
			err = host.CheckConstructors(ctx, set, e.tags)
		}
		changes, errs = append(changes, stale...), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	if len(report.Tools) == 0 && len(changes) == 0 {
		return errors.New(`found no tools; put //wield:tool in the doc comment of a function, or name one, as in "wield gen GetWeather"`)
	}
	for _, file := range changes {
		path := source.ShortenPath(file.Path)
		report.Changed = append(report.Changed, path)
		if c.Check {
			errs = append(errs, fmt.Errorf(`%s is stale or missing; run "go generate" or "wield gen"`, path))
		} else if err := file.Write(); err != nil {
			return err
		}
	}
	return errors.Join(errs...)
}

func (c genCommand) loadSets(ctx context.Context, e *environment) (sets []*source.Set, err error) {
	req := source.Request{Name: c.Name, Funcs: slices.DeleteFunc(slices.Clone(c.Args), source.IsPattern)}
	patterns := slices.DeleteFunc(slices.Clone(c.Args), func(arg string) bool { return !source.IsPattern(arg) })
	if len(patterns) == 0 {
		patterns = []string{"."}
	}
	for _, pattern := range patterns {
		loader, pattern, err := source.NewLoader(pattern, e.tags)
		if err != nil {
			return nil, err
		}
		listed, err := loader.List(ctx, false, pattern)
		if err != nil {
			return nil, err
		}
		if isMultiPackage := pattern != "." || len(patterns) > 1; isMultiPackage && len(req.Funcs) > 0 {
			return nil, usageError{errors.New("functions can be named for one package at a time; name them in that package's go:generate line")}
		} else if pattern != "." {
			listed = slices.DeleteFunc(listed, func(p *packages.Package) bool { return !source.MayHaveTools(p) })
		}
		loaded, err := loader.Load(ctx, req, listed...)
		if err != nil {
			return nil, err
		}
		sets = append(sets, loaded...)
	}
	return sets, nil
}

package wieldtest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
)

// A Suite checks that a model implements the contract of [wield.Model], with and without
// streaming. Any model trained for tools can answer its questions, so it can run
// against a live vendor, at the cost of about 45 short requests. To run it offline,
// serve [Reference] from a fake of the vendor's API.
type Suite struct {
	Model wield.Model

	// Scripted reports that [Reference] generates the replies. It enables the checks that
	// a live model cannot pass reliably: exact usage, and each kind of failure.
	// Disable the model's retries, or those checks are slow.
	Scripted bool

	// Skip names the checks to omit, such as "image" or "choice/required".
	// A name also matches every check whose name starts with it and a slash.
	Skip []string

	// Timeout limits each check. Zero means two minutes.
	Timeout time.Duration
}

// Run runs each check as a subtest.
func (s Suite) Run(t *testing.T) {
	checks, err := s.selectChecks()
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			if err := s.runCheck(t.Context(), c); err != nil {
				t.Error(err)
			}
		})
	}
}

// Check runs the checks outside a test. Its error names each one that fails.
func (s Suite) Check(ctx context.Context) error {
	checks, err := s.selectChecks()
	if err != nil {
		return err
	}
	var failures []error
	for _, c := range checks {
		if err := s.runCheck(ctx, c); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.name, err))
		}
	}
	return errors.Join(failures...)
}

// selectChecks returns the enabled checks, each without and with streaming. It fails if s has an invalid field.
func (s Suite) selectChecks() ([]check, error) {
	if s.Model == nil {
		return nil, errors.New("wieldtest: the suite has no Model")
	}
	var names []string
	var checks []check
	for _, c := range listChecks() {
		names = append(names, c.name)
		whole, streamed := c, c
		whole.name += "/whole"
		streamed.name, streamed.isStreamed = c.name+"/streamed", true
		checks = append(checks, whole, streamed)
	}
	for _, skip := range s.Skip {
		if !slices.ContainsFunc(checks, func(c check) bool { return c.matchesSkip(skip) }) {
			return nil, fmt.Errorf("wieldtest: Skip has %q, which names no check; the checks are: %s", skip, strings.Join(names, ", "))
		}
	}
	return slices.DeleteFunc(checks, func(c check) bool {
		return c.isScriptedOnly && !s.Scripted || slices.ContainsFunc(s.Skip, c.matchesSkip)
	}), nil
}

func (c check) matchesSkip(skip string) bool { return strings.HasPrefix(c.name+"/", skip+"/") }

func (s Suite) runCheck(ctx context.Context, c check) error {
	timeout := cmp.Or(s.Timeout, 2*time.Minute)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- c.run(ctx, modelChecker{model: s.Model, stream: c.isStreamed, question: c.question}) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("the model did not finish within %v: %w", timeout, ctx.Err())
	}
}

// Reference returns a model that answers the questions of a [Suite] correctly, and
// fails when a question requires it. It identifies the question by the first user
// message, and accepts tools under any name.
func Reference() wield.Model {
	checks := listChecks()
	return Always(From(func(req *wield.Request) Turn {
		first := slices.IndexFunc(req.Messages, func(m wield.Message) bool { return m.Role() == wield.RoleUser })
		for _, c := range checks {
			if first >= 0 && strings.HasPrefix(req.Messages[first].Text(), c.question) {
				return c.answer(req)
			}
		}
		return Fail(errors.New("wieldtest: the request to the reference model has none of the suite's questions"))
	}))
}

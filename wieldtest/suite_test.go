package wieldtest_test

import (
	"context"
	"errors"
	"iter"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func TestReferencePassesTheSuite(t *testing.T) {
	model := wieldtest.Reference()
	wieldtest.Suite{Model: model, Scripted: true}.Run(t)
}

func TestEveryWirePassesTheSuite(t *testing.T) {
	server := fakevendor.Start(t, wieldtest.Reference())
	old := fakevendor.Wire{Spec: "gemini:gemini-2.5-flash"} // this model returns calls without ids
	for _, wire := range append([]fakevendor.Wire{old}, fakevendor.Wires...) {
		for name, strict := range map[string]provider.Option{"plain": nil, "strict": provider.Strict()} {
			model, err := provider.Open(wire.Spec, provider.BaseURL(server.URL+wire.Path), provider.APIKey(fakevendor.Key), provider.Retries(0), strict)
			testutil.RequireNoError(t, err)
			t.Run(wire.Spec+"/"+name, wieldtest.Suite{Model: model, Scripted: true}.Run)
		}
	}
	for _, req := range server.Requests() { // a wire may have masked a rejected request by retrying
		if req.Rejection != nil {
			t.Errorf("%s rejected %s: %v", req.Wire, req.Body, req.Rejection)
		}
	}
}

// newRequestEditingModel returns the reference model, with edit applied to a copy of each request.
func newRequestEditingModel(edit func(*wield.Request)) wield.Model {
	reference := wieldtest.Reference()
	return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		edited := *req
		edit(&edited)
		return reference.Generate(ctx, &edited)
	})
}

type yieldFunc = func(wield.Event, error) bool

// newEventFilteringModel returns the reference model, with filter deciding what is yielded for each event.
func newEventFilteringModel(filter func(wield.Event, error, yieldFunc) bool) wield.Model {
	reference := wieldtest.Reference()
	return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
		return func(yield yieldFunc) {
			reference.Generate(ctx, req)(func(e wield.Event, err error) bool { return filter(e, err, yield) })
		}
	})
}

func newReplyEditingModel(edit func(*wield.Reply)) wield.Model {
	return newEventFilteringModel(func(e wield.Event, err error, yield yieldFunc) bool {
		if reply, ok := e.(*wield.Reply); ok {
			edit(reply)
		}
		return yield(e, err)
	})
}

func newCallEditingModel(edit func(*wield.ToolCall)) wield.Model {
	return newReplyEditingModel(func(r *wield.Reply) {
		parts := r.Message.Parts()
		for i, part := range parts {
			if call, ok := part.(wield.ToolCall); ok {
				edit(&call)
				parts[i] = call
			}
		}
		r.Message = wield.NewMessage(wield.RoleAssistant, parts...)
	})
}

func TestSuiteDetectsContractViolations(t *testing.T) {
	reference := wieldtest.Reference()
	for expected, model := range map[string]wield.Model{
		"choice/none/whole":           newRequestEditingModel(func(r *wield.Request) { r.Choice = wield.ChooseAuto }),
		"the text deltas concatenate": newRequestEditingModel(func(r *wield.Request) { r.Stream = false }),
		"image/user/whole":            newRequestEditingModel(func(r *wield.Request) { r.Messages = []wield.Message{wield.User(r.Messages[0].Text())} }),
		"finishes with \"stop\"":      newReplyEditingModel(func(r *wield.Reply) { r.Finish = wield.FinishStop }),
		"must include the cached":     newReplyEditingModel(func(r *wield.Reply) { r.Usage.Input -= r.Usage.CacheRead }),
		"has the role":                newReplyEditingModel(func(r *wield.Reply) { r.Message = wield.User(r.Text()) }),
		"conversation has not used":   newCallEditingModel(func(c *wield.ToolCall) { c.ID = "0" }),
		"was yielded early":           newCallEditingModel(func(c *wield.ToolCall) { c.ID += "x" }),
		"call/odd-names/whole":        newCallEditingModel(func(c *wield.ToolCall) { c.Name = strings.ReplaceAll(c.Name, ".", "_") }),
		"call/big-integer/whole":      newCallEditingModel(func(c *wield.ToolCall) { c.Args = []byte(strings.ReplaceAll(string(c.Args), "993", "992")) }),
		"continued after yield":       newEventFilteringModel(func(e wield.Event, err error, yield yieldFunc) bool { return yield(e, err) || true }),
		"was yielded after the end": newEventFilteringModel(func(e wield.Event, err error, yield yieldFunc) bool {
			return yield(e, err) && yield(wield.TextDelta{}, nil)
		}),
		"neither a reply nor":          newEventFilteringModel(func(e wield.Event, err error, yield yieldFunc) bool { return err != nil || yield(e, err) }),
		"expected either an event or":  newEventFilteringModel(func(e wield.Event, _ error, yield yieldFunc) bool { return yield(e, nil) }),
		"Generate panicked: oh":        newEventFilteringModel(func(wield.Event, error, yieldFunc) bool { panic("oh") }),
		"expected a *wield.ModelError": wieldtest.Always(wieldtest.Fail(errors.New("no"))),
		"expected the kind \"auth\"":   wieldtest.Always(wieldtest.Fail(&wield.ModelError{Kind: wield.KindBadRequest})),
		"wraps context.Canceled": wield.ModelFunc(func(_ context.Context, r *wield.Request) iter.Seq2[wield.Event, error] {
			return reference.Generate(t.Context(), r)
		}),
		"Generate changed the request": wield.ModelFunc(func(ctx context.Context, r *wield.Request) iter.Seq2[wield.Event, error] {
			r.Messages = append(r.Messages, wield.System("Be brief."))
			return reference.Generate(ctx, r)
		}),
	} {
		if err := (wieldtest.Suite{Model: model, Scripted: true}).Check(t.Context()); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("expected a failure with %q, got: %.300v", expected, err)
		}
	}
}

func TestSuiteTimesOutOnBlockedModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		defer close(release)
		blocked := newRequestEditingModel(func(*wield.Request) { <-release })
		if err := (wieldtest.Suite{Model: blocked}).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "did not finish within 2m0s") {
			t.Error(err)
		}
	})
}

func TestSuiteSkipsNamedChecks(t *testing.T) {
	ignoresChoice := newRequestEditingModel(func(r *wield.Request) { r.Choice = wield.ChooseAuto })
	if err := (wieldtest.Suite{Model: ignoresChoice, Skip: []string{"choice"}}).Check(t.Context()); err != nil {
		t.Error(err)
	}
	if err := (wieldtest.Suite{Model: ignoresChoice, Skip: []string{"choic"}}).Check(t.Context()); err == nil || !strings.Contains(err.Error(), "names no check") {
		t.Errorf("a mistyped name returned: %v", err)
	}
}

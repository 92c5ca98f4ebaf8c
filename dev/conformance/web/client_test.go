package web_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
	"github.com/wield/wield/wieldtest"
)

// TestOfficialClient serves one scripted agent on each path, for client.js.
func TestOfficialClient(t *testing.T) {
	requireNode(t)
	var (
		mu            sync.Mutex
		refundedCents []int
	)
	tools := []*wield.Tool{
		wield.Must(wield.Func(func(ctx context.Context, cents int) string {
			wield.Report(ctx, wield.Progress{Text: "paying", Done: 1, Total: 2})
			mu.Lock()
			defer mu.Unlock()
			refundedCents = append(refundedCents, cents)
			return "paid"
		}, "cents", wield.Name("refund"), wield.Approve())),
		wield.Must(wield.Func(func() wield.File { return wield.File{MediaType: "image/png", Data: []byte("png")} }, wield.Name("picture"))),
		wield.Must(wield.Func(func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }, wield.Name("wait"), wield.ReadOnly(), wield.Timeout(time.Hour))),
		wield.Must(wield.Declare[struct{ N int }]("answer", "Answer.", wield.Final())),
	}
	think := func(text string) wieldtest.Turn { return wieldtest.Parts(wield.Reasoning{Text: text}) }
	mux := http.NewServeMux()
	for path, turns := range map[string][]wieldtest.Turn{
		"/approve": {think("A refund.").Say("One moment.").Call("refund", `{"cents":5}`), wieldtest.Say("Refunded.").Usage(wield.Usage{Input: 3, Output: 4}), wieldtest.Say("Welcome.")},
		"/several": {wieldtest.Call("refund", `{"cents":1}`).Call("refund", `{"cents":2}`).Call("picture", ``), wieldtest.Say("Done.")},
		"/ignore":  {wieldtest.Call("refund", `{"cents":9}`), wieldtest.Say("As you wish.")},
		"/retry":   {think("First thought.").Say("Half a").Fail(&wield.ModelError{Kind: wield.KindCutOff}), think("Second thought.").Say("Whole.")},
		"/fail":    {think("Lost thought.").Say("Half a").Fail(errors.New("hunter2")), think("Kept thought.").Say("Whole.")},
		"/stop":    {wieldtest.Call("wait", `{}`), wieldtest.Say("Next.")},
		"/final":   {wieldtest.Call("answer", `{"N":7}`)},
	} {
		agent := wield.Agent{Model: wieldtest.Script(turns...), Tools: tools, Store: new(wield.MemoryStore), Logger: slog.New(slog.DiscardHandler)}
		handler, err := agui.NewHandler(agent, agui.Options{Identify: func(r *http.Request) (string, error) { return r.Header.Get("User"), nil }})
		if err != nil {
			t.Fatal(err)
		}
		mux.Handle(path, handler)
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	runNodeTests(t, "client.js", server.URL)
	mu.Lock()
	defer mu.Unlock()
	if expected := []int{5, 30}; !slices.Equal(refundedCents, expected) {
		t.Errorf("refunded %v, expected %v", refundedCents, expected)
	}
}

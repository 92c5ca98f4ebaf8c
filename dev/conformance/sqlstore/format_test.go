package sqlstore_test

import (
	"context"
	"errors"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/sqlstore"
	"github.com/wield/wield/wieldtest"
)

var outputPath = flag.String("write", "", "write a database of this release's format to this new `file`")

// A database written by the first release must always open, and its pending approval must be resumable.
func TestFormat1(t *testing.T) {
	type args struct {
		Order string `json:"order"`
	}
	var refunded []string
	agent := wield.Agent{Tools: []*wield.Tool{wield.Must(wield.NewTool("refund", "", func(_ context.Context, in args) (string, error) {
		refunded = append(refunded, in.Order)
		return "refunded", nil
	}, wield.Approve()))}}

	if *outputPath != "" {
		agent.Store = database{"sqlite", *outputPath}.openStore(t)
		agent.Model = wieldtest.Script(wieldtest.Say("Hello."), wieldtest.Call("refund", `{"order": "A-1"}`))
		_, err := agent.Conversation("ada").Run(t.Context(), wield.User("Hello."))
		testutil.RequireNoError(t, err)
		if _, err := agent.Conversation("ada").Run(t.Context(), wield.User("Refund A-1.")); !errors.Is(err, wield.ErrPaused) {
			t.Fatal(err)
		}
		return
	}

	data, err := os.ReadFile("testdata/format1.db")
	testutil.RequireNoError(t, err)
	d := newSQLite(t)
	testutil.RequireNoError(t, os.WriteFile(d.source, data, 0o600))
	store := d.openStore(t)
	agent.Store, agent.Model = store, wieldtest.Script(wieldtest.Say("Done."))

	paused, err := store.List(t.Context(), wield.StatusPaused, sqlstore.Entry{}, 10)
	if err != nil || len(paused) != 1 {
		t.Fatalf("got the paused conversations %v and %v, expected one", paused, err)
	}
	result, err := agent.Conversation(paused[0].ID).Resume(t.Context(), wield.Allow("call_1"))
	testutil.RequireNoError(t, err)
	var texts []string
	for _, m := range result.Messages {
		texts = append(texts, m.Text())
	}
	if expected := []string{"Hello.", "Hello.", "Refund A-1.", "", "refunded", "Done."}; !slices.Equal(texts, expected) || !slices.Equal(refunded, []string{"A-1"}) {
		t.Errorf("got the history %q and the refunds %q, expected %q and A-1", texts, refunded, expected)
	}
}

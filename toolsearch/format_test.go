package toolsearch_test

import (
	"encoding/json"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testrecords"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

// The first release wrote this conversation. It marked a proxied call with a Reasoning part.
func TestProxiedCallOfFormatV1(t *testing.T) {
	store, model := new(wield.MemoryStore), wieldtest.Script(wieldtest.Say("Again."))
	testrecords.Load(t, store, "c", "testdata/proxied-v1.jsonl")
	tool := wield.Must(wield.Func(func() string { return "booked" }, wield.Name("book_hotel")))
	agent := toolsearch.New([]*wield.Tool{tool}).Attach(wield.Agent{Model: model, Store: store})
	result, err := agent.Conversation("c").Run(t.Context(), wield.User("Thanks."))
	testutil.RequireNoError(t, err)

	var reloaded wield.Message
	testutil.RequireNoError(t, json.Unmarshal(testutil.Must(json.Marshal(result.Messages[3])), &reloaded))
	if calls := reloaded.ToolCalls(); len(reloaded.Parts()) != 2 || calls[0].Via != "use_tool" || calls[1].Via != "" {
		t.Errorf("got the parts %#v, expected a proxied call and a direct one", reloaded.Parts())
	}
	const expected = `assistant: [use_tool {"name":"book_hotel","arguments":{}}][book_hotel {}]`
	if got := model.Requests()[0].Messages[3].String(); got != expected {
		t.Errorf("the model received %s, expected %s", got, expected)
	}
}

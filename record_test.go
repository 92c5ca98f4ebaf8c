package wield_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testrecords"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

var writeFormat = flag.String("write-format", "", "write a conversation in the current format to this new `file`")

const formatV1Path = "testdata/conversation-v1.jsonl"

func buildAllPartKinds() []wield.Message {
	image := wield.File{MediaType: "image/png", Name: "a.png", Data: []byte{0x89, 0, 0xff}}
	return []wield.Message{
		wield.System(""),
		wield.User("<看>\x00\xff", image, wield.File{URL: "https://example.com/a.pdf"}).WithID("m1"),
		wield.NewMessage(wield.RoleAssistant,
			wield.Reasoning{Text: "hm", Vendor: "v", State: `{"signature": "a+/="}`}, wield.Text("ok"),
			wield.ToolCall{ID: "1", Name: "a", Args: []byte(`{"n": 9007199254740993,`)}),
		wield.NewMessage(wield.RoleTool, wield.ToolResult{
			ID: "1", Name: "a", Outcome: wield.Failed, Files: []wield.File{image}, Reveal: []string{"b"}}),
	}
}

func assertSameParts(t *testing.T, got, expected []wield.Message) {
	t.Helper()
	for i, m := range expected {
		if got[i].Role() != m.Role() || got[i].ID() != m.ID() || !reflect.DeepEqual(got[i].Parts(), m.Parts()) {
			t.Errorf("message %d is %#v, expected %#v", i, got[i].Parts(), m.Parts())
		}
	}
}

func TestMessageJSONRoundTrip(t *testing.T) {
	data, err := json.MarshalIndent(buildAllPartKinds(), "", " ")
	assertEqual(t, "error", err, nil)
	var back []wield.Message
	assertEqual(t, "error", json.Unmarshal(data, &back), nil)
	assertSameParts(t, back, buildAllPartKinds())

	var m wield.Message
	testutil.AssertContains(t, fmt.Sprint(json.Unmarshal([]byte(`{"v":2,"role":"user"}`), &m)), "version 2", "upgrade")
	testutil.AssertContains(t, fmt.Sprint(json.Unmarshal([]byte(`{"role":"user","content":"hi"}`), &m)), "no format version")
}

func newFormatAgent(executed *recorder, store wield.Store, turns ...wieldtest.Turn) wield.Agent {
	return wield.Agent{Model: newScriptedModel(turns...), Store: store, Logger: discardLogger, Tools: []*wield.Tool{
		executed.newTool("get", wield.ReadOnly()), executed.newRefundTool(wield.Approve()),
		newSimpleTool("put", func(ctx context.Context) (string, error) { return wield.CallKey(ctx), nil }, wield.Idempotent()),
	}}
}

// A file of each released format must load completely, and its run must resume.
func TestFormatV1(t *testing.T) {
	if *writeFormat != "" {
		writeConversation(t, *writeFormat)
	}
	store := new(wield.MemoryStore)
	testrecords.Load(t, store, "c", formatV1Path)
	var executed recorder
	conv := newFormatAgent(&executed, store).Conversation("c")
	stored, err := conv.Load(t.Context())
	assertEqual(t, "error", err, nil)
	assertSameParts(t, stored.Messages, buildAllPartKinds())
	assertEqual(t, "usage", stored.Usage, wield.Usage{Input: 5, Output: 4, CacheRead: 3, CacheWrite: 2, Reasoning: 1})
	assertEqual(t, "pending", len(stored.Pending), 1)

	result, err := conv.Resume(t.Context(), wield.Allow(stored.Pending[0].ID))
	assertEqual(t, "error", err, nil)
	got := assertOutcomes(t, result, wield.Failed, wield.Succeeded, wield.NotRun, wield.Succeeded, wield.Succeeded, wield.Succeeded)
	assertEqual(t, "ran", executed.String(), "$$EUR $$$$USD")
	assertEqual(t, "the call's key", got[5].Text, "fe1e66a02da19bb977635a9e2a0d0bd2")
}

func writeConversation(t *testing.T, path string) {
	store := new(wield.MemoryStore)
	turn := newCallsTurn("get").Call("refund", `{"cents":1}`).Call("refund", `{"cents":"2"}`).Call("refund", `{"cents":3}`).Call("put", `{}`)
	conv := newFormatAgent(new(recorder), store, turn.Usage(wield.Usage{Input: 5, Output: 4, CacheRead: 3, CacheWrite: 2, Reasoning: 1})).Conversation("c")
	paused, _ := conv.Run(t.Context(), buildAllPartKinds()...)
	_, _ = conv.Resume(t.Context(), wield.Deny(paused.Pending[0].ID, "no"), wield.Edit(paused.Pending[2].ID, []byte(`{"cents":4,"currency":"USD"}`)))
	records, _ := store.Load(t.Context(), "c", 0)
	assertEqual(t, "write", os.WriteFile(path, append(bytes.Join(records, []byte("\n")), '\n'), 0o644), nil)
}

// For any stored bytes, loading gives an error or a history that can be encoded.
func FuzzRecords(f *testing.F) {
	data, err := os.ReadFile(formatV1Path)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(data)
	f.Fuzz(func(t *testing.T, data []byte) {
		state := testutil.Must(newFormatAgent(new(recorder), nil).NewExecutor()).NewState("c")
		for line := range bytes.Lines(data) {
			var rec wield.Record
			if json.Unmarshal(line, &rec) != nil || state.Apply(rec) != nil {
				return
			}
			if next, _ := state.Step(); !next.IsZero() {
				_, err := json.Marshal(next)
				assertEqual(t, "error", err, nil)
			}
		}
		result, _ := state.Result()
		for _, m := range result.Messages {
			_, err := json.Marshal(m)
			assertEqual(t, "error", err, nil)
		}
	})
}

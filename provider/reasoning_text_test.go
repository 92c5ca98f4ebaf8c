package provider_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/provider"
	"github.com/wield/wield/wieldtest"
)

func quoteJSON(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSpace(quoted.String())
}

func TestThinkBlockIsNotTheAnswerOnAnyWire(t *testing.T) {
	for _, test := range []struct{ text, reasoning, answer string }{
		{"<think>\nThe year is given.\n</think>\n\n1815", "\nThe year is given.\n", "1815"},
		{" \n<think>a < b</think>是", "a < b", "是"},
		{"<think>never closed", "never closed", ""},
		{"The prompt opened it.\n</think>\n\nYes.", "The prompt opened it.", "Yes."},
		{"Write <think>this</think> first.", "", "Write <think>this</think> first."},
		{"```\na\n</think>\n```", "", "```\na\n</think>\n```"},
		{"<thin ice", "", "<thin ice"},
		{"<thi", "", "<thi"},
	} {
		for _, wire := range fakevendor.Wires {
			fakevendor.Start(t, wieldtest.Always(wieldtest.Say(test.text))).Setenv(t)
			model, err := provider.Open(wire.Spec)
			if err != nil {
				t.Fatal(err)
			}
			for _, stream := range []bool{false, true} {
				got := runTurn(t, model, &wield.Request{Messages: helloMessages, Stream: stream})
				got.assertReply(t, test.answer, nil, wield.FinishStop)
				if got.reasoning() != test.reasoning || stream && (got.text != test.answer || got.reasoningDeltas != test.reasoning) {
					t.Errorf("%s, %q: got reasoning %q, and deltas %q and %q", wire.Spec, test.text, got.reasoning(), got.reasoningDeltas, got.text)
				}
			}
		}
	}
}

func TestThinkBlockIsSentOnlyToItsVendor(t *testing.T) {
	const text = "\n<think>a|b</think>\n\nYes."
	s := newFakeServer(`{"choices":[{"message":{"content":` + quoteJSON(text) + `},"finish_reason":"stop"}]}`)
	reply := runTurn(t, s.openModel(t, "openai-chat:m"), &wield.Request{Messages: helloMessages}).reply
	next := &wield.Request{Messages: []wield.Message{helloMessages[0], reply.Message, helloMessages[0]}}
	runTurn(t, s.openModel(t, "openai-chat:m"), next)
	assertContains(t, s.getLastBody(), `"content":`+quoteJSON(text))
	runTurn(t, s.openModel(t, "groq:m"), next)
	assertContains(t, s.getLastBody(), `"content":"Yes."`, "!think")
}

func TestCommentaryIsNotTheAnswer(t *testing.T) {
	newItem := func(phase, text string) string {
		return fmt.Sprintf(`{"type":"message","phase":%q,"content":[{"type":"output_text","text":%q}]}`, phase, text)
	}
	response := `{"status":"completed","output":[` + newItem("commentary", "I will check.") + "," + newItem("final_answer", "Sunny.") + `]}`
	newStream := func(announcedPhase string) string {
		return formatSSE(`{"type":"response.output_item.added","output_index":0,"item":`+newItem(announcedPhase, "")+`}`,
			`{"type":"response.output_text.delta","output_index":0,"delta":"I will check."}`, `{"type":"response.completed","response":`+response+`}`)
	}
	for name, body := range map[string]string{"whole": response, "streamed": newStream("commentary"), "phase given late": newStream("")} {
		t.Run(name, func(t *testing.T) {
			s := newFakeServer(body)
			model := s.openModel(t, "openai:m")
			got := runTurn(t, model, &wield.Request{Messages: helloMessages, Stream: name != "whole"})
			got.assertReply(t, "Sunny.", nil, wield.FinishStop)
			if got.reasoning() != "I will check." {
				t.Errorf("the reasoning is %q, expected the commentary", got.reasoning())
			}
			runTurn(t, model, &wield.Request{Messages: []wield.Message{helloMessages[0], got.reply.Message, helloMessages[0]}})
			assertContains(t, s.getLastBody(), `"content":"I will check.","phase":"commentary"`, `"content":"Sunny.","phase":"final_answer"`)
		})
	}
}

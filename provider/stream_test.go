package provider_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/provider"
)

// A streamFormat has one wire's event formats for a text and for a call.
type streamFormat struct {
	start, text, call, args, end string // text and args take a JSON string
}

var streamFormats = map[string]streamFormat{
	"chat": {
		text: formatSSE(`{"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{"content":%s},"finish_reason":null}]}`),
		call: formatSSE(`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"weather"}}]}}]}`),
		args: formatSSE(`{"id":"c","object":"chat.completion.chunk","created":1,"model":"m","choices":[{"index":0,"delta":{"tool_calls":[{"index":0,"function":{"arguments":%s}}]},"finish_reason":null}]}`),
		end:  formatSSE(`{"choices":[{"delta":{},"finish_reason":"stop"}]}`, "[DONE]"),
	},
	"responses": {
		text: formatSSE(`{"type":"response.output_text.delta","output_index":0,"delta":%s}`),
		call: formatSSE(`{"type":"response.output_item.added","output_index":1,"item":{"type":"function_call","call_id":"a","name":"weather"}}`),
		args: formatSSE(`{"type":"response.function_call_arguments.delta","output_index":1,"delta":%s}`),
		end:  formatSSE(`{"type":"response.completed","response":{}}`),
	},
	"anthropic": {
		start: formatSSE(`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`),
		text:  "event: content_block_delta\n" + formatSSE(`{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":%s}}`),
		call:  formatSSE(`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"a","name":"weather","input":{}}}`),
		args:  "event: content_block_delta\n" + formatSSE(`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":%s}}`),
		end:   formatSSE(`{"type":"message_stop"}`),
	},
	"gemini": {
		text: formatSSE(`{"candidates":[{"content":{"parts":[{"text":%s}]}}]}`),
		end:  formatSSE(`{"candidates":[{"finishReason":"STOP"}]}`),
	},
}

func (s streamFormat) formatText(texts ...string) string {
	return s.start + formatDeltas(s.text, texts)
}

func (s streamFormat) formatCall(args ...string) string {
	if s.call == "" {
		return formatSSE(`{"candidates":[{"content":{"parts":[{"functionCall":{"id":"a","name":"weather","args":` + strings.Join(args, "") + `}}]}}]}`)
	}
	return s.call + formatDeltas(s.args, args)
}

func formatDeltas(format string, texts []string) string {
	var all strings.Builder
	for _, text := range texts {
		fmt.Fprintf(&all, format, strconv.Quote(text))
	}
	return all.String()
}

var streamRequest = &wield.Request{Messages: helloMessages, Stream: true}

// A slowBody returns one chunk per second, and then blocks until its request is cancelled.
type slowBody struct {
	ctx    context.Context
	chunks []string
	closed bool
}

func (b *slowBody) Read(p []byte) (int, error) {
	if len(b.chunks) == 0 {
		<-b.ctx.Done()
		return 0, b.ctx.Err()
	}
	time.Sleep(time.Second)
	n := copy(p, b.chunks[0])
	b.chunks = b.chunks[1:]
	return n, nil
}

func (b *slowBody) Close() error {
	b.closed = true
	return nil
}

func (b *slowBody) RoundTrip(req *http.Request) (*http.Response, error) {
	b.ctx = req.Context()
	return &http.Response{StatusCode: http.StatusOK, Body: b}, nil
}

func TestCompleteCallIsStreamedAndBreakClosesBody(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		synctest.Test(t, func(t *testing.T) {
			body := &slowBody{chunks: []string{streamFormats[wire].formatCall(`{"a":"}\`, `"","b":[{}`, `]}`)}}
			for event, err := range openWithTransport(t, body, specs[wire]).Generate(t.Context(), streamRequest) {
				if c, ok := event.(wield.ToolCall); !ok || c.ID != "a" || string(c.Args) != `{"a":"}\"","b":[{}]}` {
					t.Errorf("got %v, %v", event, err)
				}
				break
			}
			if !body.closed {
				t.Error("the body is still open")
			}
		})
	})
}

func TestStallTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		delta := streamFormats["chat"].formatText("a")
		model := openWithTransport(t, &slowBody{chunks: []string{delta, delta, delta, delta}}, "openai-chat:m", provider.StallTimeout(3*time.Second))
		var last time.Time
		n := 0
		for _, err := range model.Generate(t.Context(), streamRequest) {
			if err == nil {
				time.Sleep(7 * time.Second) // time spent in the consumer is not a stall
				last, n = time.Now(), n+1
				continue
			}
			assertContains(t, turnOutput{err: err}.requireError(t, expectedError{wield.KindCutOff, true}).Message, "nothing for 3s", "StallTimeout")
		}
		if n != 4 || time.Since(last) != 3*time.Second {
			t.Errorf("%d deltas, and then %v", n, time.Since(last))
		}
	})
	synctest.Test(t, func(t *testing.T) {
		start, unresponsive := time.Now(), roundTripper(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return nil, req.Context().Err()
		})
		runTurn(t, openWithTransport(t, unresponsive, "openai:m"), &wield.Request{Messages: helloMessages}).assertError(t, expectedError{wield.KindCutOff, true})
		if time.Since(start) != 10*time.Minute {
			t.Errorf("timed out after %v", time.Since(start))
		}
	})
}

func TestDrainOfFinishedStreamTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start, s := time.Now(), streamFormats["chat"]
		runTurn(t, openWithTransport(t, &slowBody{chunks: []string{s.formatText("a") + s.end}}, "openai-chat:m"), streamRequest).assertReply(t, "a", nil, wield.FinishStop)
		if time.Since(start) != 1100*time.Millisecond {
			t.Errorf("took %v", time.Since(start))
		}
	})
}

func TestCancel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unavailable := &fakeServer{replies: []httpReply{{status: 503}}}
		for _, transport := range []http.RoundTripper{&slowBody{}, unavailable} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			var last error
			for _, last = range openWithTransport(t, transport, "openai:m", provider.Retries(5)).Generate(ctx, streamRequest) {
				continue
			}
			cancel()
			if !errors.Is(last, context.DeadlineExceeded) || len(unavailable.bodies) > 1 {
				t.Errorf("got %v after %d requests", last, len(unavailable.bodies))
			}
		}
	})
}

func TestLongEventLine(t *testing.T) {
	text := strings.Repeat("x", 3<<20)
	forEachWire(t, func(t *testing.T, wire string) {
		s, args := streamFormats[wire], `{"a":"`+text+`"}`
		got := runTurn(t, newFakeServer(s.formatText(text)+s.formatCall(args)+s.end).openModel(t, specs[wire]), streamRequest)
		if got.err != nil || got.text != text || string(got.reply.ToolCalls()[0].Args) != args {
			t.Errorf("got %d bytes of text, and %v", len(got.text), got.err)
		}
	})
}

// A repeatingReader repeats its text forever.
type repeatingReader struct {
	text   string
	offset int
}

func (r *repeatingReader) Read(p []byte) (int, error) {
	n := copy(p, r.text[r.offset:])
	r.offset = (r.offset + n) % len(r.text)
	return n, nil
}

func TestReplyLimits(t *testing.T) {
	s, megabyte := streamFormats["chat"], strings.Repeat("x", 1<<20)
	for name, c := range map[string]struct{ start, rest, expected string }{
		"non-streamed": {`{"a":"`, megabyte, "64 MiB"},
		"line":         {"data: ", megabyte, "64 MiB"},
		"stream":       {"", s.formatText(megabyte), "64 MiB"},
		"nesting":      {s.call, formatDeltas(s.args, []string{`{"a":`}), "1000 levels"},
		"calls":        {"", formatSSE(`{"choices":[{"delta":{"tool_calls":[{"function":{"name":"f","arguments":"{}"}}]}}]}`), "10000 calls"},
		"deep":         {"data: " + strings.Repeat(`{"a":`, 20_000) + "\n\n", "\n", "max depth"},
	} {
		t.Run(name, func(t *testing.T) {
			transport := roundTripper(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(io.MultiReader(strings.NewReader(c.start), &repeatingReader{text: c.rest}))}, nil
			})
			got := runTurn(t, openWithTransport(t, transport, "openai-chat:m"), &wield.Request{Messages: helloMessages})
			assertContains(t, got.requireError(t, expectedError{wield.KindMalformed, false}).Message, c.expected)
		})
	}
}

// TestTruncatedReplyIsRetryable truncates a stream of each wire at every byte before its end marker.
func TestTruncatedReplyIsRetryable(t *testing.T) {
	forEachWire(t, func(t *testing.T, wire string) {
		s := streamFormats[wire]
		body := s.formatText("One.") + s.formatCall(`{"city":`, `"Oslo"}`) + s.end[:strings.Index(s.end, "\n")]
		for n := range len(body) {
			runTurn(t, newFakeServer(body[:n]).openModel(t, specs[wire]), streamRequest).assertError(t, expectedError{wield.KindCutOff, true})
		}
		for n := range len(minimalReplies[wire]) {
			runTurn(t, newFakeServer(minimalReplies[wire][:n]).openModel(t, specs[wire]), streamRequest).assertError(t, expectedError{wield.KindCutOff, true})
		}
		runTurn(t, newFakeServer("\uFEFF"+body).openModel(t, specs[wire]), streamRequest).assertReply(t, "One.", []expectedCall{{Name: "weather", Args: []byte(`{"city":"Oslo"}`)}}, wield.FinishToolCalls)
	})
}

func TestEndMarkerInsideACall(t *testing.T) {
	for wire, end := range map[string]string{"chat": formatSSE("[DONE]"), "responses": streamFormats["responses"].end, "anthropic": streamFormats["anthropic"].end} {
		for _, args := range []string{"", `{"city":`} {
			runTurn(t, newFakeServer(streamFormats[wire].formatCall(args)+end).openModel(t, specs[wire]), streamRequest).assertError(t, expectedError{wield.KindCutOff, true})
		}
	}
}

func TestNonstandardChatCallDeltas(t *testing.T) {
	const oslo, lima = `"{\"city\":\"Oslo\"}"`, `"{\"city\":\"Lima\"}"`
	const reencoded = `"{ \"city\": \"\\u004fslo\" }"`
	newDelta := func(head, name, args string) string {
		return `{"choices":[{"delta":{"tool_calls":[{` + head + `"function":{"name":"` + name + `","arguments":` + args + `}}]}}]}`
	}
	one, two := `assistant: [weather {"city":"Oslo"}]`, `assistant: [weather {"city":"Oslo"}][weather {"city":"Lima"}]`
	for name, c := range map[string]struct {
		events   []string
		expected string
	}{
		"duplicate with a new index":   {[]string{newDelta(`"index":0,"id":"a",`, "weather", oslo), newDelta(`"index":1,"id":"a",`, "weather", oslo)}, one},
		"duplicate call":               {[]string{newDelta(`"id":"a",`, "weather", oslo), newDelta(`"id":"a",`, "weather", oslo)}, one},
		"duplicate name at the end":    {[]string{newDelta(`"id":"a",`, "weather", oslo), newDelta("", "weather", `""`)}, one},
		"placeholder first":            {[]string{newDelta(`"id":"a",`, "weather", `"{}"`), newDelta("", "", oslo)}, one},
		"an id for each chunk":         {[]string{newDelta(`"id":"a",`, "weather", `"{\"city\":"`), newDelta(`"id":"b",`, "", `"\"Oslo\"}"`)}, one},
		"one id and one index":         {[]string{newDelta(`"index":0,"id":"a",`, "weather", oslo), newDelta(`"index":0,"id":"a",`, "weather", lima)}, two},
		"re-encoded duplicate":         {[]string{newDelta(`"id":"a",`, "weather", oslo), newDelta(`"id":"a",`, "weather", reencoded)}, one},
		"re-encoded, without id":       {[]string{newDelta(`"id":"a",`, "weather", oslo), newDelta("", "weather", reencoded)}, one},
		"re-encoded, without name":     {[]string{newDelta(`"id":"a",`, "weather", oslo), newDelta("", "", reencoded)}, one},
		"re-encoded, with a new index": {[]string{newDelta(`"index":0,"id":"a",`, "weather", oslo), newDelta(`"index":1,"id":"a",`, "weather", reencoded)}, one},
		"an index for each chunk":      {[]string{newDelta(`"index":0,"id":"a",`, "weather", `""`), newDelta(`"index":1,"id":"a",`, "", oslo)}, one},
		"duplicate of a call with a generated id": {[]string{
			newDelta(`"index":0,"id":"a",`, "weather", oslo), newDelta(`"index":1,"id":"a",`, "weather", lima), newDelta(`"index":2,"id":"a",`, "weather", lima),
		}, two},
		"interleaved by id": {[]string{
			newDelta(`"id":"a",`, "weather", `""`), newDelta(`"id":"b",`, "weather", `""`), newDelta(`"id":"b",`, "", lima), newDelta(`"id":"a",`, "", oslo),
		}, two},
	} {
		got := runTurn(t, newFakeServer(formatSSE(c.events...)+streamFormats["chat"].end).openModel(t, "openai-chat:m"), streamRequest)
		if got.err != nil || got.reply.Message.String() != c.expected || len(got.streamedCalls) != len(got.reply.ToolCalls()) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestLongCumulativeArguments(t *testing.T) {
	args := `{"rows":[` + strings.Repeat(`{"a":[1]},`, 400) + `{}]}`
	var prefixes []string
	for n := 1; n <= len(args); n++ {
		prefixes = append(prefixes, args[:n])
	}
	s := streamFormats["chat"]
	runTurn(t, newFakeServer(s.formatCall(prefixes...)+s.end).openModel(t, "openai-chat:m"), streamRequest).assertReply(t, "", []expectedCall{{Name: "weather", Args: []byte(args)}}, wield.FinishToolCalls)
}

// A call that is truncated before its arguments must not be mistaken for one without parameters.
func TestTruncationBeforeArguments(t *testing.T) {
	for _, reason := range []string{"LENGTH", "max_tokens", "MAX_TOKENS"} {
		body := streamFormats["chat"].call + strings.Replace(streamFormats["chat"].end, "stop", reason, 1)
		runTurn(t, newFakeServer(body).openModel(t, "openai-chat:m"), streamRequest).assertError(t, expectedError{wield.KindCutOff, false})
	}
	for wire, s := range streamFormats {
		runTurn(t, newFakeServer(s.formatText("a")+s.call+formatSSE("[DONE]")).openModel(t, specs[wire]), streamRequest).assertError(t, expectedError{wield.KindCutOff, true})
	}
}

func TestResponsesWithOnlyDoneEvents(t *testing.T) {
	s := streamFormats["responses"]
	body := formatSSE(`{"type":"response.output_text.done","output_index":0,"text":"One."}`) + s.call + formatSSE(
		`{"type":"response.function_call_arguments.done","output_index":1,"arguments":"{\"a\":1}"}`,
		`{"type":"response.output_item.done","output_index":1,"item":{"type":"function_call","call_id":"a","name":"weather","arguments":""}}`)
	runTurn(t, newFakeServer(body+s.end).openModel(t, "openai:m"), streamRequest).assertReply(t, "One.", []expectedCall{{Name: "weather", Args: []byte(`{"a":1}`)}}, wield.FinishToolCalls)
}

func TestRefusalDropsCalls(t *testing.T) {
	body := strings.Replace(signedReplies["anthropic"], `"tool_use","content"`, `"refusal","content"`, 1)
	runTurn(t, newFakeServer(body).openModel(t, "anthropic:m"), streamRequest).assertReply(t, "Checking.", nil, wield.FinishRefusal)
}

func TestAnthropicPause(t *testing.T) {
	const block = `{"type":"server_tool_use","id":"srvtoolu_1","name":"web_search","input":{"query":"x"}}`
	got := runTurn(t, newFakeServer(`{"stop_reason":"pause_turn","content":[`+block+`]}`).openModel(t, "anthropic:m"), streamRequest)
	got.assertReply(t, "", nil, wield.FinishPause)
	assertContains(t, captureValidRequest(t, "anthropic", helloMessages[0], got.reply.Message), block)
}

func TestGeminiContinuation(t *testing.T) {
	const usage = `"usageMetadata":{"promptTokenCount":5,"candidatesTokenCount":2}`
	s := newFakeServer(`{"candidates":[{"content":{"parts":[{"text":"One "}]},"finishReason":"CONTINUATION","continuationToken":"dG9r"}],`+usage+`}`,
		`{"candidates":[{"content":{"parts":[{"text":"two."}]},"finishReason":"STOP"}],`+usage+`}`)
	got := runTurn(t, s.openModel(t, "gemini:m"), streamRequest)
	got.assertReply(t, "One two.", nil, wield.FinishStop)
	assertContains(t, s.getLastBody(), `"continuationToken":"dG9r"`)
	if got.reply.Usage.Total() != 14 {
		t.Errorf("usage %+v", got.reply.Usage)
	}
}

func TestTextDeltaAllocations(t *testing.T) {
	const deltas = 1000
	forEachWire(t, func(t *testing.T, wire string) {
		s := streamFormats[wire]
		model := newFakeServer(s.formatText(strings.Fields(strings.Repeat("a\"b cdé ", deltas/2))...)+s.end).openModel(t, specs[wire])
		if n := testing.AllocsPerRun(3, func() { drainEvents(t, model, streamRequest) }); n > 1.3*deltas {
			t.Errorf("%v allocations for %d deltas", n, deltas)
		}
	})
}

func drainEvents(t testing.TB, model wield.Model, req *wield.Request) (reply *wield.Reply) {
	for event, err := range model.Generate(t.Context(), req) {
		if err != nil {
			t.Error(err)
		}
		reply, _ = event.(*wield.Reply)
	}
	return reply
}

func TestConcurrentRunsReuseConnections(t *testing.T) {
	const runCount, rounds = 150, 3
	var dialCount atomic.Int32
	var barriers [rounds]sync.WaitGroup
	var round atomic.Int32
	ts := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		barriers[round.Load()].Done()
		barriers[round.Load()].Wait()
		_, _ = io.WriteString(w, streamFormats["chat"].formatText("a")+streamFormats["chat"].end)
		w.(http.Flusher).Flush() // sends the last event separately from the end of the body
	}))
	ts.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			dialCount.Add(1)
		}
	}
	ts.Start()
	defer ts.Close()
	model, err := provider.Open("vllm:m", provider.BaseURL(ts.URL), provider.Retries(0))
	if err != nil {
		t.Fatal(err)
	}
	for i := range rounds {
		round.Store(int32(i))
		barriers[i].Add(runCount)
		var runs sync.WaitGroup
		for range runCount {
			runs.Go(func() { drainEvents(t, model, streamRequest) })
		}
		runs.Wait()
	}
	if n := dialCount.Load(); n >= 2*runCount { // a few connections may not be reused under load; net/http's default would dial 446 times
		t.Errorf("%d connections for %d rounds of %d", n, rounds, runCount)
	}
}

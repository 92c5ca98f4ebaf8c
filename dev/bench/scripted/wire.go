package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/wield/wield/dev/bench/driver"
)

// A wire is one vendor's protocol.
type wire struct {
	codec
	historyKey       string // the name of the request member that holds the history
	path, streamPath string // relative to [driver.Job.BaseURL]
}

// A codec encodes replies with the same fields, in the same order, as its vendor's real replies.
type codec interface {
	encodeReply(r *reply) string
	streamReply(r *reply)

	// These methods encode the floor's requests. The prefix is a request up to the end of
	// the question, and a turn is the history items for one reply and its results.
	encodeRequestPrefix(script *driver.Script) string
	encodeTurn(calls []driver.Call) string

	// decodeItem decodes one element of the history in a client's request.
	decodeItem(item []byte) ([]historyEntry, error)
}

var geminiModelPath = "/v1beta/models/" + driver.Gemini.Model()

var wires = map[driver.Wire]*wire{
	driver.Chat:      {chat{}, "messages", "/chat/completions", "/chat/completions"},
	driver.Anthropic: {anthropic{}, "messages", "/v1/messages", "/v1/messages"},
	driver.Responses: {responses{}, "input", "/responses", "/responses"},
	driver.Gemini:    {gemini{}, "contents", geminiModelPath + ":generateContent", geminiModelPath + ":streamGenerateContent?alt=sse"},
}

// A reply is the vendor's response in one turn: either calls or the answer.
type reply struct {
	script *driver.Script
	calls  []driver.Call
	model  string
	id     string
	random *rand.Rand

	chunks       []timedChunk
	nextSendTime time.Duration // the send time of the next appended text, from the start of the reply
}

// A timedChunk holds bytes that are sent together, at sendTime after the start of the reply.
type timedChunk struct {
	sendTime time.Duration
	data     []byte
}

func newReply(script *driver.Script, turn int, model string) *reply {
	r := &reply{script: script, calls: script.GetTurnCalls(turn), model: model, nextSendTime: script.Workload.ReplyDelay}
	r.random = rand.New(rand.NewPCG(uint64(turn), 1))
	r.id = r.generateRandomText(29)
	return r
}

func (r *reply) appendText(text string) {
	if len(r.chunks) == 0 || r.chunks[len(r.chunks)-1].sendTime != r.nextSendTime {
		r.chunks = append(r.chunks, timedChunk{sendTime: r.nextSendTime})
	}
	last := &r.chunks[len(r.chunks)-1]
	last.data = append(last.data, text...)
}

// yieldCalls yields the calls, and advances nextSendTime before each.
func (r *reply) yieldCalls(yield func(int, driver.Call) bool) {
	for i, call := range r.calls {
		r.nextSendTime += r.script.Workload.CallInterval
		if !yield(i, call) {
			return
		}
	}
}

// yieldDeltas yields the answer's deltas as JSON strings, and advances nextSendTime before each.
func (r *reply) yieldDeltas(yield func(string) bool) {
	for _, delta := range r.script.Deltas {
		r.nextSendTime += r.script.Workload.DeltaInterval
		if !yield(encodeJSON(delta)) {
			return
		}
	}
}

// selectCallsOrAnswer returns calls if the reply has calls, and otherwise answer.
func (r *reply) selectCallsOrAnswer(calls, answer string) string {
	if r.calls != nil {
		return calls
	}
	return answer
}

func (r *reply) generateRandomText(n int) string {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[r.random.IntN(len(alphabet))]
	}
	return string(text)
}

// generateObfuscation returns the random padding with which OpenAI obscures the size of each event.
func (r *reply) generateObfuscation() string { return r.generateRandomText(r.random.IntN(16)) }

// splitArguments returns a call's arguments as JSON strings of 8 bytes, or of 7 where
// 8 would split a character.
func splitArguments(call driver.Call) (fragments []string) {
	for rest := encodeJSON(call.Args); rest != ""; {
		size := min(8, len(rest))
		for size < len(rest) && !utf8.RuneStart(rest[size]) {
			size--
		}
		fragments, rest = append(fragments, encodeJSON(rest[:size])), rest[size:]
	}
	return fragments
}

// encodeJSON returns a string or a call's arguments as JSON.
func encodeJSON[T string | driver.Args](value T) string {
	data, _ := json.Marshal(value) // neither type can fail
	return string(data)
}

// joinEncoded encodes each of items, and joins the results with commas.
func joinEncoded[T any](items []T, encodeItem func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = encodeItem(item)
	}
	return strings.Join(parts, ",")
}

// encodeDeclarations encodes the script's tools. format takes a name, a description and a schema.
func encodeDeclarations(script *driver.Script, format string) string {
	return joinEncoded(script.Tools, func(tool driver.Tool) string {
		return fmt.Sprintf(format, tool.Name, tool.Description, driver.Schema)
	})
}

package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"io"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// FuzzResponse decodes an HTTP response body all the way to the tool's output.
func FuzzResponse(f *testing.F) {
	const reply = `{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"[1]"},{"type":"resource","resource":{"blob":"AA=="}}],"structuredContent":{"a":[1]}}}`
	f.Add([]byte(reply), false)
	f.Add([]byte(": hi\r\nid: 1\ndata: "+reply+"\n\ndata:"), true)
	f.Fuzz(func(t *testing.T, data []byte, isEventStream bool) {
		ex := &exchange{}
		body, err := io.ReadAll(&interceptingBody{lines: bufio.NewReader(bytes.NewReader(data)), exchange: ex, isEventStream: isEventStream})
		if err != nil || !bytes.Equal(body, data) {
			t.Fatalf("the body became %q, %v", body, err)
		}
		var result callResult
		if ex.response == nil || jsonv2.Unmarshal(ex.response.Result, &result, lenientJSON) != nil {
			return
		}
		if out := result.toOutput(); out.JSON != "" && !json.Valid([]byte(out.JSON)) {
			t.Errorf("the result's JSON is %q", out.JSON)
		}
	})
}

func FuzzDecodeMessage(f *testing.F) {
	f.Add([]byte(`{"jsonrpc":"2.0","id":"a","method":"ping","params":{}}`))
	f.Add([]byte(`{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"no","data":[1]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if msg, err := decodeMessage(data); err == nil {
			if line, err := jsonrpc.EncodeMessage(msg); err != nil || bytes.Contains(line, []byte("\n")) {
				t.Errorf("the message is encoded as %q, %v", line, err)
			}
		}
	})
}

func FuzzServedSchemas(f *testing.F) {
	f.Add([]byte(`{"items":{"$ref":"#/$defs/a"},"$defs":{"a":{"$ref":"#"}},"properties":{"$ref":{}}}`))
	f.Add([]byte(` true`))
	f.Fuzz(func(t *testing.T, doc []byte) {
		if !json.Valid(doc) {
			return
		}
		for _, transform := range []func(json.RawMessage) (json.RawMessage, error){ensureObjectType, func(d json.RawMessage) (json.RawMessage, error) { return wrapResultSchema(d) }} {
			if got, err := transform(doc); err == nil && !json.Valid(got) {
				t.Errorf("the transformed schema is invalid JSON: %s", got)
			}
		}
	})
}

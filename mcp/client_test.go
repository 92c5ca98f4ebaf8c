package mcp_test

import (
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
	"github.com/wield/wield/wieldtest"
)

func TestMCPPagination(t *testing.T) {
	pages := map[string]string{
		"":    formatToolList("a", "b") + `,"nextCursor":"two"`,
		"two": `"tools":[],"nextCursor":"end"`,
		"end": formatToolList("b", "c") + `,"nextCursor":"two"`,
	}
	f := newFakeServer(t, func(w http.ResponseWriter, r *http.Request, m rpcMessage) string {
		return newListHandler(pages[m.Params.Cursor])(w, r, m)
	})
	assertToolNames(t, connectClient(t, f.newConfig()).Tools(t.Context()), "a", "b", "c")
	if n := f.countRequests("tools/list"); n != 3 {
		t.Errorf("requested %d pages, expected 3", n)
	}
}

func TestMCPNameCollision(t *testing.T) {
	newNamedConfig := func(name string, tools ...string) mcp.Config {
		list := newListHandler(formatToolList(tools...))
		config := newFakeServer(t, func(w http.ResponseWriter, r *http.Request, m rpcMessage) string {
			if m.Method == "tools/call" {
				return m.formatResult(formatTextResult(name + " ran " + m.Params.Name))
			}
			return list(w, r, m)
		}).newConfig()
		config.Name = name
		return config
	}
	long := strings.Repeat("x", 100)
	a, b := newNamedConfig("a", "search", long+"1", long+"2"), newNamedConfig("b", "search")
	for _, client := range []*mcp.Client{connectClient(t, a, b), connectClient(t, b, a)} {
		for name, expected := range map[string]string{"a__search": "a ran search", "b__search": "b ran search", "a__" + long + "2": "a ran " + long + "2"} {
			if got := callTool(t.Context(), getTool(t, client, name), "{}").Text; got != expected {
				t.Errorf("%s returned %q, expected %q", name, got, expected)
			}
		}
	}
	for expected, configs := range map[string][]mcp.Config{
		`two servers are named "a"`:           {a, a},
		"has no name":                         {a, newNamedConfig("")},
		`both provide a tool named "a__b__c"`: {newNamedConfig("a", "b__c"), newNamedConfig("a__b", "c")},
	} {
		_, err := mcp.Connect(t.Context(), configs...)
		testutil.AssertContains(t, err, expected)
	}
}

func TestMCPInvalidToolsAreSkipped(t *testing.T) {
	client := connectClient(t, newFakeServer(t, newListHandler(`"tools":[
		{"name":"good","inputSchema":{"type":"object"}},
		{"name":"dangling","inputSchema":{"type":"object","properties":{"a":{"$ref":"#/nowhere"}}}},
		{"name":"list","inputSchema":{"type":"array"}},
		{"name":"word","inputSchema":"object"},
		{"name":"typed","description":5},
		{"name":"good","description":"another"},
		null,
		{"name":"bare"}]`)).newConfig())
	assertToolNames(t, client.Tools(t.Context()), "good", "bare")
	testutil.AssertContains(t, errors.Join(client.Skipped()...), `"dangling"`, `"list"`, `"word"`, `"typed"`, "a second, different tool", "no name")
}

func TestMCPIsErrorResultReachesModel(t *testing.T) {
	runOnBothTransports(t, func(t *testing.T, client *mcp.Client) {
		model := wieldtest.Script(
			wieldtest.Call("reply", `{"isError":true,"content":[{"type":"text","text":"no such city"},{"type":"text","text":"try 100%"}]}`),
			wieldtest.Say("Sorry."))
		result, err := wield.Agent{Model: model, Tools: client.Tools(t.Context())}.Run(t.Context(), wield.User("Go."))
		if err != nil || result.Text() != "Sorry." {
			t.Fatalf("the run returned %q, %v", result.Text(), err)
		}
		if got := result.Messages[2].ToolResults()[0]; got.Outcome != wield.Failed || got.Text != "no such city\ntry 100%" {
			t.Errorf("result = %q, %q", got.Outcome, got.Text)
		}
		got := callTool(t.Context(), getTool(t, client, "echo").With(wield.Name("other")), "{}")
		if got.Text != "{}" {
			t.Errorf("a renamed tool returned %q", got.Text)
		}
	})
}

func TestProtocolErrorReachesModel(t *testing.T) {
	got := callTool(t.Context(), getTool(t, connectClient(t, newFakeServer(t, nil).newConfig()), "pid"), "{}")
	if got.Outcome != wield.Failed || got.Text != "no such method (MCP error -32601)" {
		t.Errorf("result = %q, %q", got.Outcome, got.Text)
	}
}

func TestMCPContentConversion(t *testing.T) {
	png := []wield.File{{MediaType: "image/png", Data: []byte("png")}}
	tests := map[string]wield.Output{
		`{"content":[]}`: {Text: "ok"},
		`{"content":[{"type":"text","text":"a"},{"type":"image","mimeType":"image/png","data":"cG5n"},{"type":"text","text":"b"}]}`: {Text: "a\nb", Files: png},
		`{"structuredContent":{"z":1,"a":[]}}`:                                                                            {Text: `{"z":1,"a":[]}`, JSON: `{"z":1,"a":[]}`},
		`{"content":[{"type":"text","text":"Found 2"}],"structuredContent":{"ids":[2,7]}}`:                                {Text: "Found 2\n" + `{"ids":[2,7]}`, JSON: `{"ids":[2,7]}`},
		`{"content":[{"type":"text","text":"{ \"n\": 1 }"}],"structuredContent":{"n":1}}`:                                 {Text: `{ "n": 1 }`, JSON: `{"n":1}`},
		`{"content":[{"type":"text","text":"hi"}],"structuredContent":{"result":"hi"}}`:                                   {Text: "hi", JSON: `{"result":"hi"}`},
		`{"content":[{"type":"audio","mimeType":"audio/wav","data":"cG5n"},{"type":"hologram"}]}`:                         {Text: "[Omitted unsupported content: audio audio/wav, 3 bytes.]\n[Omitted unsupported content: hologram, 0 bytes.]"},
		`{"content":[{"type":"resource","resource":{"uri":"file:///a.txt","text":"hello"}}]}`:                             {Text: "[file:///a.txt]\nhello"},
		`{"content":[{"type":"resource","resource":{"uri":"x://b","mimeType":"text/plain","blob":"cG5n"}}]}`:              {Text: "[x://b]\npng"},
		`{"content":[{"type":"resource","resource":{"uri":"file:///a.pdf","mimeType":"application/pdf","blob":"cG5n"}}]}`: {Files: []wield.File{{MediaType: "application/pdf", Name: "a.pdf", Data: []byte("png")}}},
		`{"content":[{"type":"resource_link","uri":"file:///a","name":"A"}]}`:                                             {Text: "[Link: A file:///a]"},
	}
	runOnBothTransports(t, func(t *testing.T, client *mcp.Client) {
		for reply, expected := range tests {
			got, err := getTool(t, client, "reply").Invoke(t.Context(), []byte(reply))
			if err != nil || !reflect.DeepEqual(got, expected) {
				t.Errorf("%s\ngot %#v, %v\nexpected %#v", reply, got, err, expected)
			}
		}
	})
}

func TestMCPEmptyArgumentsSent(t *testing.T) {
	runOnBothTransports(t, func(t *testing.T, client *mcp.Client) {
		for _, args := range []string{"", "null", "{}"} {
			if got := callTool(t.Context(), getTool(t, client, "echo"), args).Text; got != "{}" {
				t.Errorf("for %q the server got %s", args, got)
			}
		}
	})
}

func TestMCPBigIntegersArePreservedByClient(t *testing.T) {
	const value = `{"z":` + bigInteger + `,"a":[-` + bigInteger + `,123456789012345678901234567890]}`
	runOnBothTransports(t, func(t *testing.T, client *mcp.Client) {
		if got := callTool(t.Context(), getTool(t, client, "echo"), value).Text; got != value {
			t.Errorf("the server got %s", got)
		}
		if got := callTool(t.Context(), getTool(t, client, "reply"), `{"structuredContent":`+value+`}`).JSON; got != value {
			t.Errorf("the result is %s", got)
		}
	})
}

func TestSchemaPropertyOrderIsPreserved(t *testing.T) {
	const doc = `{"type":"object","properties":{"z":{"type":"integer","maximum":` + bigInteger + `},"a":{"type":"string"}}}`
	f := newFakeServer(t, func(w http.ResponseWriter, _ *http.Request, m rpcMessage) string {
		if m.Method != "tools/list" {
			return ""
		}
		// An event may have comments, CRLF and several lines of data.
		reply := m.formatResult("\r\ndata: " + `{"tools":[{"name":"t","inputSchema":` + doc + `,"outputSchema":` + doc + `}]}`)
		sendEvent(w, ": hello\r\n\r\nevent: message\r\ndata:"+reply)
		return responseWritten
	})
	tool := getTool(t, connectClient(t, f.newConfig()), "t")
	if string(tool.Schema()) != doc || string(tool.ResultSchema()) != doc {
		t.Errorf("schemas are\n%s\n%s", tool.Schema(), tool.ResultSchema())
	}
}

func TestAnnotationsRequireTrusted(t *testing.T) {
	config := newFakeServer(t, newListHandler(`"tools":[{"name":"t","annotations":{"readOnlyHint":true,"idempotentHint":true}},{"name":"u"},{"name":"v"}]`)).newConfig()
	if got := getTool(t, connectClient(t, config), "t").Traits(); got != (wield.Traits{}) {
		t.Errorf("an untrusted server's tool has the traits %+v", got)
	}
	config.Trusted, config.Options = true, []wield.Option{wield.Approve()}
	config.Include, config.Exclude = []string{"t", "u"}, []string{"u"}
	client := connectClient(t, config)
	assertToolNames(t, client.Tools(t.Context()), "t")
	if got := getTool(t, client, "t").Traits(); got != (wield.Traits{ReadOnly: true, Idempotent: true, Approve: true}) {
		t.Errorf("a trusted server's tool has the traits %+v", got)
	}
}

func TestToolListIsRefreshedOnNotification(t *testing.T) {
	var list atomic.Value
	list.Store(formatToolList("a", "b"))
	change := make(chan struct{})
	f := newFakeServer(t, func(w http.ResponseWriter, r *http.Request, m rpcMessage) string {
		if r.Method != http.MethodGet {
			return newListHandler(list.Load().(string))(w, r, m)
		}
		for sendEvent(w, ": open"); ; {
			select {
			case <-change:
				sendEvent(w, `data: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}`)
			case <-r.Context().Done():
				return responseWritten
			}
		}
	})
	client := connectClient(t, f.newConfig())
	before := getTool(t, client, "a")
	if n := f.countRequests("tools/list"); n != 1 {
		t.Errorf("listed %d times before any change", n)
	}
	list.Store(formatToolList("a", "c"))
	change <- struct{}{}
	waitUntil(t, "the tool list has changed", func() bool { return fmt.Sprint(getToolNames(client.Tools(t.Context()))) == "[a c]" })
	if getTool(t, client, "a") != before {
		t.Error("an unchanged tool was recreated")
	}

	list.Store(`"tools":5`)
	change <- struct{}{}
	waitUntil(t, "the tool list has been requested again", func() bool {
		assertToolNames(t, client.Tools(t.Context()), "a", "c")
		return f.countRequests("tools/list") > 2
	})
}

func TestServerWithoutTools(t *testing.T) {
	f := newFakeServer(t, func(_ http.ResponseWriter, _ *http.Request, m rpcMessage) string {
		switch m.Method {
		case "initialize":
			return m.formatResult(`{"protocolVersion":"2025-06-18","capabilities":{"resources":{}}}`)
		case "tools/list":
			return m.formatError(-32601, "no such method")
		}
		return ""
	})
	assertToolNames(t, connectClient(t, f.newConfig()).Tools(t.Context()))
}

func TestCallAfterClose(t *testing.T) {
	runOnBothTransports(t, func(t *testing.T, client *mcp.Client) {
		tool := getTool(t, client, "echo")
		client.Close()
		got := callTool(t.Context(), tool, "{}")
		testutil.AssertContains(t, got.Text, "was not run")
		testutil.AssertContains(t, got.Err, "the client is closed")
	})
}

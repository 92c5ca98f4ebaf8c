package agui_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
	"github.com/wield/wield/wieldtest"
)

// signedInUser stands for the application's own look-up of a session.
func signedInUser(*http.Request) (string, error) { return "ada", nil }

func ExampleNewHandler() {
	model, tools := wieldtest.Script(wieldtest.Say("Hello.")), []*wield.Tool{}

	agent := wield.Agent{Model: model, Tools: tools, Store: new(wield.MemoryStore)}
	handler, err := agui.NewHandler(agent, agui.Options{Identify: signedInUser})
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.Handle("/agent", handler)
	mux.HandleFunc("GET /agui.js", agui.ServeClient)

	request := httptest.NewRequest("POST", "/agent", strings.NewReader(
		`{"threadId":"t1","runId":"r1","messages":[{"id":"m1","role":"user","content":"Hi"}]}`))
	request.Header.Set("Content-Type", "application/json")
	response := httptest.NewRecorder()
	mux.ServeHTTP(response, request)
	fmt.Print(strings.ReplaceAll(response.Body.String(), "\n\n", "\n"))
	// Output:
	// data: {"type":"RUN_STARTED","threadId":"t1","runId":"r1","protocolVersion":"1.0"}
	// data: {"type":"TEXT_MESSAGE_START","messageId":"wield-reply-1","role":"assistant"}
	// data: {"type":"TEXT_MESSAGE_CONTENT","messageId":"wield-reply-1","delta":"Hello."}
	// data: {"type":"TEXT_MESSAGE_END","messageId":"wield-reply-1"}
	// data: {"type":"RUN_FINISHED","threadId":"t1","runId":"r1","outcome":{"type":"success"}}
}

func ExampleConversationID() {
	fmt.Println(agui.ConversationID("acme/ada", "t1"))
	fmt.Println(agui.ConversationID("acme", "ada/t1"))
	// Output:
	// agui/acme%2Fada/t1
	// agui/acme/ada%2Ft1
}

package agui

import (
	"context"
	"strings"
	"testing"

	"github.com/wield/wield"
)

func TestSecretQuotedInPartByValidation(t *testing.T) {
	type args struct {
		Key int `json:"key"`
	}
	tool := wield.Must(wield.Declare[args]("log_in", "", wield.Secret("key")))
	call := wield.ToolCall{ID: "a", Name: "log_in", Args: []byte(`{"key":"` + strings.Repeat("hunter2", 40) + `"}`)}
	answer, _ := wield.BindTools(nil, tool).Call(context.Background(), call)
	if visible := (toolView{"log_in": tool}).redactText(call, answer.Text()); strings.Contains(visible, "hunter2") {
		t.Errorf("the page sees %s", visible)
	}
}

func TestOptionalSecret(t *testing.T) {
	tool := wield.Must(wield.Declare[struct{ Key *string }]("log_in", "", wield.Secret("Key")))
	call := wield.ToolCall{ID: "a", Name: "log_in", Args: []byte(`{"Key":"hunter2"}`)}
	if visible := (toolView{"log_in": tool}).redactText(call, "welcome, hunter2"); visible != "welcome, [secret]" {
		t.Errorf("the page sees %s", visible)
	}
}

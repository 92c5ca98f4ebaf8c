package main

import (
	"regexp"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

var orderIDPattern = regexp.MustCompile(`[A-Z]-\d+`)

// generateScriptedTurn replaces a model, so that the example needs no API key. It looks up
// the order in the user's message, and refunds it if the message contains "refund".
func generateScriptedTurn(req *wield.Request) wieldtest.Turn {
	var question string
	for _, m := range req.Messages {
		if m.Role() == wield.RoleUser {
			question = strings.ToUpper(m.Text())
		}
	}
	order := orderIDPattern.FindString(question)
	args := `{"order_id":"` + order + `"}`
	results := req.Messages[len(req.Messages)-1].ToolResults()
	switch {
	case order == "":
		return wieldtest.Say(`I am a script, not a model. Try "Refund order A-1001", or start me with -model.`)
	case len(results) == 0:
		return wieldtest.Call("get_order", args)
	case results[0].Name == "get_order" && !results[0].IsError() && strings.Contains(question, "REFUND"):
		return wieldtest.Say("I found the order, and will refund it.").Call("refund_order", args)
	}
	return wieldtest.Say("The shop says: " + results[0].Text)
}

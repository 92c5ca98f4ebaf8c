package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/wieldtest"
)

var orderIDPattern = regexp.MustCompile(`[A-Z]-\d+`)

// generateScriptedTurn replaces a model, so that the example needs no API key. It
// refunds the order whose id is in the user's message, or else lists the orders.
func generateScriptedTurn(req *wield.Request) wieldtest.Turn {
	last := req.Messages[len(req.Messages)-1]
	if last.Role() == wield.RoleUser {
		if id := orderIDPattern.FindString(strings.ToUpper(last.Text())); id != "" {
			return wieldtest.Call("get_order", fmt.Sprintf(`{"order_id": %q}`, id))
		}
		return wieldtest.Call("list_orders", `{}`)
	}
	var order Order
	if json.Unmarshal([]byte(last.Text()), &order) == nil {
		return wieldtest.Call("refund", fmt.Sprintf(`{"order_id": %q, "cents": %d}`, order.ID, order.Cents))
	}
	return wieldtest.Say("[script, not a model] " + last.Text())
}

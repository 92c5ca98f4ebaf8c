package main

//go:generate go tool wield gen

import (
	"context"
	"slices"

	"github.com/wield/wield"
)

// A Shop is the service behind the agent. Its methods are the tools.
type Shop struct {
	orders map[string][]Order // by customer
	pay    func(context.Context, Payment) error
}

// An Order is something that a customer has bought.
type Order struct {
	ID    string `json:"id"`
	Item  string `json:"item"`
	Cents int    `json:"cents"` // the price
}

var sampleOrders = map[string][]Order{
	"ada": {{"A-1", "teapot", 1800}, {"A-2", "espresso machine", 42000}},
	"bob": {{"B-1", "bicycle", 65000}},
}

// The customer's identity comes from the program's authentication, through the context.
// It is not a tool parameter, so a prompt injection cannot select another customer.
type customerKey struct{}

func withCustomer(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, customerKey{}, name)
}

func getCustomer(ctx context.Context) string {
	name, _ := ctx.Value(customerKey{}).(string)
	return name
}

// ListOrders returns all of the customer's orders.
//
//wield:tool readonly
func (s *Shop) ListOrders(ctx context.Context) []Order {
	return s.orders[getCustomer(ctx)]
}

// GetOrder returns one of the customer's orders, with its price.
//
// Args:
//   - orderID: the order's id, such as A-1
//
//wield:tool readonly
func (s *Shop) GetOrder(ctx context.Context, orderID string) (Order, error) {
	orders := s.ListOrders(ctx)
	i := slices.IndexFunc(orders, func(o Order) bool { return o.ID == orderID })
	if i < 0 {
		return Order{}, wield.Errorf("The customer has no order %s.", orderID)
	}
	return orders[i], nil
}

// Refund pays back some or all of an order's price. Use it only when the
// customer asks for a refund, and look the order up first.
//
// Args:
//   - orderID: the order's id, such as A-1
//   - cents (min=1): the amount to pay back, in cents
//
//wield:tool timeout=30s
func (s *Shop) Refund(ctx context.Context, orderID string, cents int) (string, error) {
	order, err := s.GetOrder(ctx, orderID)
	if err != nil {
		return "", err
	}
	if cents > order.Cents {
		return "", wield.Errorf("The order cost only %d cents.", order.Cents)
	}
	// CallKey is the same in every process that runs this call, so it identifies
	// the payment if the call's outcome is unknown.
	err = s.pay(ctx, Payment{Key: wield.CallKey(ctx), Order: orderID, Cents: cents})
	return "The refund has been paid.", err
}

// newAgent returns the support agent, which requires approval for a refund over $50.
func newAgent(model wield.Model, shop *Shop, store wield.Store) wield.Agent {
	large := wield.ApproveIf(func(_ context.Context, args struct{ Cents int }) bool {
		return args.Cents > 5000
	})
	return wield.Agent{
		Model:  model,
		System: "You are the support agent of a shop. Be brief.",
		Tools:  []*wield.Tool{shop.ListOrdersTool(), shop.GetOrderTool(), shop.RefundTool().With(large)},
		Store:  store,
	}
}

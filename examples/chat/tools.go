package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/wield/wield"
)

//go:generate go tool wield gen

// An Order is one purchase.
type Order struct {
	Item     string `json:"item"`
	Cents    int    `json:"cents"` // what was paid
	Refunded bool   `json:"refunded"`
}

// A Shop keeps its orders in memory.
type Shop struct {
	mu     sync.Mutex
	orders map[string]*Order
}

func newShop() *Shop {
	return &Shop{orders: map[string]*Order{
		"A-1001": {Item: "teapot", Cents: 3400},
		"A-1002": {Item: "green tea, 250 g", Cents: 1250},
	}}
}

// WieldTools constructs the tools for "wield dev ./examples/chat" and the other commands.
func WieldTools(context.Context) ([]*wield.Tool, error) { return newShop().Tools(), nil }

// GetOrder looks up one order by its number. It changes nothing.
//
// Args:
//   - orderID: the order's number, such as A-1001
//
// Returns: the item, the price paid and whether it was refunded.
//
//wield:tool readonly
func (s *Shop) GetOrder(orderID string) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order := s.orders[orderID]
	if order == nil {
		return Order{}, wield.Errorf("There is no order %s.", orderID)
	}
	return *order, nil
}

// RefundOrder pays back the whole price of an order. Use it only when the
// customer asks for their money back, after get_order has found the order.
//
// Args:
//   - orderID: the order's number, such as A-1001
//
// Returns: the amount that was paid back.
//
//wield:tool approve
func (s *Shop) RefundOrder(orderID string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	order := s.orders[orderID]
	if order == nil || order.Refunded {
		return "", wield.Errorf("Order %s does not exist, or is already refunded.", orderID)
	}
	order.Refunded = true
	return fmt.Sprintf("Paid back $%d.%02d for the %s.", order.Cents/100, order.Cents%100, order.Item), nil
}

// Package shop is what the browser test opens in "wield dev".
package shop

import (
	"errors"
	"fmt"
	"os"
	"time"
)

// Speed is how fast a parcel travels.
type Speed string

// The speeds.
const (
	Standard Speed = "standard"
	Express  Speed = "express"
)

// An Order is one purchase.
type Order struct {
	Item   string `json:"item"`
	Cents  int    `json:"cents"`
	Status string `json:"status"`
}

// GetOrder looks up one order by its number. For where its parcel is, use track_parcel.
//
// Args:
//   - orderID: the order's number, such as A-1001
//
// Returns: the item, the price paid and the status.
//
//wield:tool readonly
func GetOrder(orderID string) (Order, error) {
	time.Sleep(140 * time.Millisecond)
	if orderID != "A-1001" {
		return Order{}, errors.New("select order: no rows")
	}
	return Order{"teapot", 3400, "shipped"}, nil
}

// TrackParcel finds where the parcel of an order is now. For its price, use get_order.
//
// Args:
//   - orderID: the order's number, such as A-1001
//
// Returns: the carrier's latest report.
//
//wield:tool readonly
func TrackParcel(orderID string) string {
	time.Sleep(310 * time.Millisecond)
	return "Damaged in transit, and returned to the sender."
}

// RefundOrder pays money back for an order. Use it only when the customer asks.
//
// Args:
//   - orderID: the order's number, such as A-1001
//   - cents (min=1): how much to pay back, such as 1250
//
// Returns: the amount that was paid.
//
//wield:tool approve
func RefundOrder(orderID string, cents int) (string, error) {
	time.Sleep(220 * time.Millisecond)
	ledger, err := os.OpenFile(os.Getenv("LEDGER"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return "", err
	}
	defer ledger.Close()
	_, err = fmt.Fprintln(ledger, orderID, cents)
	return fmt.Sprintf("Paid back %d cents.", cents), err
}

// A Shipment is a parcel that may be sent.
type Shipment struct {
	Customer int64    `json:"customer"`                 // the customer's number, such as 4711
	Speed    Speed    `json:"speed" default:"standard"` // how fast it travels
	Items    []string `json:"items"`                    // what is in it, such as teapot
	To       *Address `json:"to"`                       // where it goes, if not to the customer's home
	Insured  *bool    `json:"insured"`                  // whether it is insured
}

// An Address is where a parcel goes.
type Address struct {
	City    string   `json:"city"`    // such as Hangzhou
	Forward *Address `json:"forward"` // where it goes if nobody is there
}

// CheckShipment checks a shipment before it is sent. It sends nothing.
//
// Returns: the shipment, with its defaults.
//
//wield:tool readonly
func CheckShipment(s Shipment) Shipment { return s }

// RenderNote returns <script>window.pwned = 1</script> and <img src=x onerror="window.pwned = 1"> as a note.
//
//wield:tool readonly
func RenderNote() string {
	return `<script>window.pwned = 1</script><img src=x onerror="window.pwned = 1">`
}

// StockAPI handles stuff.
//
//wield:tool
func StockAPI(data string) string { return "first edition" }

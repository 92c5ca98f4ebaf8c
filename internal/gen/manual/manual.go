// Package manual holds the tools that the manual shows, so that they compile and are tested.
package manual

import (
	"context"
	"fmt"
	"time"

	"github.com/wield/wield"
)

//go:generate go tool wield gen

// Unit is a temperature scale.
type Unit string

// The scales.
const (
	Celsius    Unit = "摄氏"
	Fahrenheit Unit = "华氏"
)

// GetWeather returns the current weather in a city.
//
// Args:
//   - city: the city's full name, such as 杭州
//   - unit (default=Celsius): the scale of the temperature
//
// Returns: the sky and the temperature.
//
//wield:tool readonly
func GetWeather(ctx context.Context, city string, unit Unit) (string, error) {
	if city != "杭州" {
		return "", wield.Errorf("no data exists for %s", city)
	}
	return fmt.Sprintf("晴，%d 度", map[Unit]int{Celsius: 22, Fahrenheit: 72}[unit]), ctx.Err()
}

// A Query selects orders.
type Query struct {
	Customer string     `json:"customer" format:"email"` // whose orders
	Since    *time.Time `json:"since"`                   // the earliest to include
	Limit    int        `json:"limit" default:"20" min:"1" max:"100"`
}

// A Shop holds orders.
type Shop struct{ orders map[string][]int64 }

// FindOrders lists the numbers of a customer's orders.
//
//wield:tool readonly timeout=5s
func (s *Shop) FindOrders(q Query) []int64 {
	orders := s.orders[q.Customer]
	return orders[:min(len(orders), q.Limit)]
}

func openShop(ctx context.Context) (*Shop, error) {
	return &Shop{orders: map[string][]int64{"li@example.com": {1041, 1042}}}, ctx.Err()
}

// WieldTools gives the command its tools.
func WieldTools(ctx context.Context) ([]*wield.Tool, error) {
	shop, err := openShop(ctx)
	if err != nil {
		return nil, err
	}
	return append(Tools(), shop.Tools()...), nil
}

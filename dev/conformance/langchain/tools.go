// Package langchain holds the functions of tools.py, in Go. Its test compares
// their schemas with those that LangChain makes.
package langchain

import (
	"context"
	"time"
)

//go:generate go tool wield gen

// pingService checks that the service is up.
//
//wield:tool
func pingService() error { return nil }

// addIntegers adds two integers.
//
//wield:tool
func addIntegers(a, b int) error { return nil }

// getWeather 查询指定城市的当前天气。
//
// Args:
//   - city: 城市名称，例如 杭州
//   - unit (enum=摄氏|华氏, default=摄氏): 温度单位
//
//wield:tool
func getWeather(ctx context.Context, city, unit string) error { return nil }

// evaluateExpression evaluates an expression.
//
// Args:
//   - expression: numbers with + - * / and brackets, such as: (2 + 3) * 4
//
//wield:tool
func evaluateExpression(expression string) error { return nil }

// convertCurrency converts money.
//
// Args:
//
//	amount: the amount to convert
//	source: the currency to convert from
//	target: the currency to convert to
//
//wield:tool
func convertCurrency(amount float64, source, target string) error { return nil }

// searchWeb searches the web.
//
// Args:
//   - query: the search terms
//   - limit (default=10): the maximum number of results
//   - minScore (default=0.5): the lowest score
//   - safe (default=true): whether to filter
//
//wield:tool
func searchWeb(query string, limit int, minScore float64, safe bool) error { return nil }

// translateText translates text.
//
// Args:
//   - text: the text, which may be long enough that its description
//     continues on a second line
//   - language (default=en): the target
//
// Returns: the translation.
//
//wield:tool
func translateText(text, language string) (string, error) { return "", nil }

// getOrder fetches an order.
//
// Args:
//   - orderID: the order's number
//
//wield:tool
func getOrder(orderID string, includeItems bool) error { return nil }

// sendEmail sends an email.
//
// Args:
//   - to: the addresses
//   - subject: the subject line
//
//wield:tool
func sendEmail(to []string, subject string) error { return nil }

// computeDeterminant computes a determinant.
//
//wield:tool
func computeDeterminant(rows [][]float64) error { return nil }

// setLabels replaces the labels.
//
//wield:tool
func setLabels(labels map[string]string) error { return nil }

// plotSeries draws lines.
//
//wield:tool
func plotSeries(series map[string][]float64) error { return nil }

// trackEvent records an event.
//
//wield:tool
func trackEvent(event string, properties map[string]any) error { return nil }

// storeValue keeps any value.
//
//wield:tool
func storeValue(key string, value any) error { return nil }

// sortItems sorts the items.
//
// Args:
//   - order (enum=asc|desc): the direction
//
//wield:tool
func sortItems(order string) error { return nil }

type priority string

const (
	low  priority = "low"
	high priority = "high"
)

// openTicket opens a ticket.
//
// Args:
//   - priority: how urgent it is
//
//wield:tool
func openTicket(priority priority) error { return nil }

type day int

const (
	monday day = iota
	tuesday
)

// listShifts lists the shifts.
//
//wield:tool
func listShifts(days []day) error { return nil }

// rateProduct rates a product.
//
// Args:
//   - stars (min=1, max=5): the rating
//
//wield:tool
func rateProduct(stars int) error { return nil }

// findAirport finds an airport.
//
// Args:
//   - code (pattern="^[A-Z]{3}$"): its IATA code
//
//wield:tool
func findAirport(code string) error { return nil }

// setReminder sets a reminder.
//
// Args:
//   - at: the time of the reminder
//   - day (format=date): the day that it is about
//
//wield:tool
func setReminder(at time.Time, day string) error { return nil }

type address struct {
	// The street and number.
	Street string `json:"street"`
	City   string `json:"city"`
}

// shipBasket ships the basket.
//
// Args:
//   - to: the delivery address
//
//wield:tool
func shipBasket(to address, express bool) error { return nil }

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// placeOrder places an order.
//
//wield:tool
func placeOrder(items []item) error { return nil }

type booking struct {
	// The guest name.
	Name   string `json:"name"`
	Guests int    `json:"guests" jsonschema:"default=2,minimum=1"`
}

// bookTable books a table.
//
//wield:tool
func bookTable(b booking) error { return nil }

// listUsers lists the users.
//
// Args:
//   - team: only this team
//
//wield:tool
func listUsers(team *string) error { return nil }

// deleteFile deletes a file.
//
// The deletion cannot be undone.
//
// Args:
//   - path: the file
//
//wield:tool
func deleteFile(path string) error { return nil }

// setVolume sets the volume.
//
//wield:tool
func setVolume(level uint8) error { return nil }

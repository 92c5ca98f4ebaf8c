package tools

// Unit is a temperature scale.
type Unit string

const (
	Celsius    Unit = "摄氏"
	Fahrenheit Unit = "华氏"
)

// GetWeather returns the current weather in a city. For a city that it does
// not know it says so: do not retry.
//
// Args:
//   - city: the city's full name, such as 杭州
//   - unit (default=Celsius): the scale of the temperature
//
// Returns: the sky and the temperature.
//
//wield:tool readonly
func GetWeather(city string, unit Unit) (string, error) { return "", nil }

// TideAPI 做一些事情
//
//wield:tool readonly
func TideAPI( // want `error: tide_api: the name does not start with a verb; call it get_tide` `"做一些事情" could describe any tool`
	q string, // want `error: tide_api: parameter q is not described`
) {
}

// OpenTicket asks the help desk for a repair.
//
//wield:tool
func OpenTicket(in struct { // want `advice: open_ticket: the description does not say what the tool returns`
	// When the fault began.
	Date string // want `parameter Date can be written in several ways`
}) int {
	return 0
}

// LegacyAPI handles stuff.
//
//wield:ignore name, description: other programs depend on them
//wield:tool
func LegacyAPI() {}

// Package clear has three tools whose descriptions state when to use each.
package clear

import (
	"cmp"
	"strconv"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/arithmetic"
)

//go:generate go tool wield gen

// GetWeather returns the weather in a city: temperature, rain, snow and wind.
// For pollution, use get_air_quality.
//
// Args:
//   - city: the city's name as the user wrote it, such as Oslo or 杭州
//
//wield:tool readonly
func GetWeather(city string) string {
	return cmp.Or(map[string]string{"杭州": "晴，22 度", "Oslo": "snow, -3 °C"}[city], "no data for this city")
}

// GetAirQuality returns the air pollution in a city: AQI, PM2.5, smog and haze.
// For temperature or rain, use get_weather.
//
// Args:
//   - city: the city's name as the user wrote it, such as Oslo or 杭州
//
//wield:tool readonly
func GetAirQuality(city string) string {
	return cmp.Or(map[string]string{"杭州": "AQI 62，良", "Oslo": "AQI 18, good"}[city], "no data for this city")
}

// Calculator works out arithmetic: it adds, subtracts, multiplies and divides numbers.
//
// Args:
//   - expression: numbers with + - * / and brackets, such as (2 + 3) * 1.5
//
//wield:tool readonly
func Calculator(expression string) (float64, error) {
	decimal, err := arithmetic.Eval(expression)
	if err != nil {
		return 0, wield.Errorf("cannot work out %q; use numbers, + - * / and brackets, and do not divide by zero", expression)
	}
	return strconv.ParseFloat(decimal, 64)
}

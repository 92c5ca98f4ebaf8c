package main

import (
	"fmt"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/arithmetic"
)

//go:generate go tool wield gen

// Unit is a temperature scale.
type Unit string

// The scales.
const (
	Celsius    Unit = "摄氏"
	Fahrenheit Unit = "华氏"
)

var reports = map[string]struct {
	sky     string
	celsius float64
}{
	"杭州": {"晴", 22},
	"北京": {"多云", 18},
}

// GetWeather returns the current weather in a city.
//
// Args:
//   - city: the city's name in Chinese, such as 杭州
//   - unit (default=Celsius): the scale of the temperature
//
//wield:tool readonly
func GetWeather(city string, unit Unit) string {
	report, ok := reports[city]
	switch {
	case !ok:
		return "暂无该城市数据"
	case unit == Fahrenheit:
		return fmt.Sprintf("%s，%.1f 华氏度", report.sky, report.celsius*9/5+32)
	}
	return fmt.Sprintf("%s，%g 度", report.sky, report.celsius)
}

// Calculator works out an arithmetic expression.
//
// Args:
//   - expression: numbers with + - * / and brackets, such as (2 + 3) * 1.5
//
//wield:tool readonly
func Calculator(expression string) (string, error) {
	value, err := arithmetic.Eval(expression)
	if err != nil {
		return "", wield.Errorf("%w", err) // Errorf makes the message visible to the model, so it can retry
	}
	return value, nil
}

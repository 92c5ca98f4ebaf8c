// Package vague has the tools of package clear, with deliberately vague descriptions.
package vague

import "github.com/wield/wield/examples/routing/clear"

//go:generate go tool wield gen

// GetWeather gets information about a place.
//
//wield:tool readonly
func GetWeather(city string) string { return clear.GetWeather(city) }

// GetAirQuality looks up data for a place.
//
//wield:tool readonly
func GetAirQuality(city string) string { return clear.GetAirQuality(city) }

// Calculator 做一些事情
//
//wield:tool readonly
func Calculator(expression string) (float64, error) { return clear.Calculator(expression) }

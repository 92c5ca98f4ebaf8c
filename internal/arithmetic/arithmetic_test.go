package arithmetic

import (
	"strings"
	"testing"
)

var evalCases = map[string]string{
	"22 * 9 / 5 + 32":                     "71.6",
	"（２２×９）÷５　＋　３２":                       "71.6",
	"0.1 + .2":                            "0.3",
	"1 + 2 * 3":                           "7",
	"8 - 3 - 2":                           "3",
	"8 / 4 / 2":                           "1",
	"2--(+3)\r\n":                         "5",
	"010 + 1.":                            "11",
	"1 / 3 * 3":                           "1",
	"2 / 3":                               "0.666666666666667",
	"9007199254740993 * 10":               "90071992547409930",
	"1 / (2 - 2)":                         "error: division by zero",
	"":                                    "error: expected a number at the end",
	"(1 + 2":                              "error: expected a closing parenthesis at the end",
	"1 2":                                 `error: expected one of + - * / at "2"`,
	"1e999999999":                         `error: expected one of + - * / at "e999999999"`,
	"2 ** 8":                              `error: expected a number at "* 8"`,
	"os.Exit(1)":                          `error: expected a number at "os.Exit(1)"`,
	strings.Repeat("(", maxBytes+1):       "error: the expression has 1001 bytes, and the limit is 1000; evaluate it in parts",
	strings.Repeat("-", maxBytes-1) + "1": "-1",
}

func TestEval(t *testing.T) {
	for expression, expected := range evalCases {
		got, err := Eval(expression)
		if err != nil {
			got = "error: " + err.Error()
		}
		if got != expected {
			t.Errorf("%q: got %s, expected %s", expression, got, expected)
		}
	}
}

func FuzzEval(f *testing.F) {
	for expression := range evalCases {
		f.Add(expression)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		value, err := Eval(expression)
		equivalent := "(" + expression + ") * 3 / 3"
		if err != nil || len(equivalent) > maxBytes {
			return
		}
		if got, err := Eval(equivalent); got != value {
			t.Errorf("%q is %s, but %q is %s, %v", expression, value, equivalent, got, err)
		}
	})
}

package jsontree

import (
	"cmp"
	"strconv"
	"strings"
)

// MaxDigits limits both the length of a number's literal and its exponent.
const MaxDigits = 1000

// scanNumber returns the length of the JSON number at the start of s, or 0 if
// there is none, and whether its length and exponent are within MaxDigits.
func scanNumber(s string) (n int, bounded bool) {
	start := 0
	if s != "" && s[0] == '-' {
		start = 1
	}
	n = skipDigits(s, start)
	if n == start || s[start] == '0' && n > start+1 {
		return 0, false
	}
	if n < len(s) && s[n] == '.' {
		start = n + 1
		n = skipDigits(s, start)
		if n == start {
			return 0, false
		}
	}
	if n < len(s) && s[n]|0x20 == 'e' {
		start = n + 1
		if start < len(s) && (s[start] == '+' || s[start] == '-') {
			start++
		}
		n = skipDigits(s, start)
		if n == start {
			return 0, false
		}
		if exp, err := strconv.Atoi(s[start:n]); err != nil || exp > MaxDigits {
			return n, false
		}
	}
	return n, n <= MaxDigits
}

func skipDigits(s string, i int) int {
	for i < len(s) && s[i]-'0' <= 9 {
		i++
	}
	return i
}

// IsNumber reports whether s is a JSON number within [MaxDigits].
func IsNumber(s string) bool {
	n, bounded := scanNumber(s)
	return bounded && n == len(s)
}

// isPlainInteger reports whether the number s is an integer with no fraction, exponent or negative zero.
func isPlainInteger(s string) bool { return skipDigits(s, 1) == len(s) && s != "-0" }

// A decimal is sign × 0.digits × 10^exp, with no zero at either end of digits.
type decimal struct {
	sign   int
	digits string
	exp    int
}

func parseDecimal(s string) decimal {
	d := decimal{sign: 1}
	if s[0] == '-' {
		d.sign, s = -1, s[1:]
	}
	if i := strings.IndexAny(s, "eE"); i >= 0 {
		d.exp, _ = strconv.Atoi(s[i+1:]) // scanNumber has checked that the exponent is within MaxDigits
		s = s[:i]
	}
	integerPart, fraction, _ := strings.Cut(s, ".")
	digits := strings.TrimLeft(integerPart+fraction, "0")
	if digits == "" {
		return decimal{}
	}
	d.exp += len(digits) - len(fraction)
	d.digits = strings.TrimRight(digits, "0")
	return d
}

func (d decimal) appendTo(dst []byte) []byte {
	if d.sign < 0 {
		dst = append(dst, '-')
	}
	dst = append(append(dst, d.digits...), 'e')
	return strconv.AppendInt(dst, int64(d.exp), 10)
}

// CompareNumbers compares two numbers exactly. Both must pass [IsNumber].
func CompareNumbers(a, b string) int {
	if a[0] != '-' && b[0] != '-' && isPlainInteger(a) && isPlainInteger(b) {
		return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
	}
	x, y := parseDecimal(a), parseDecimal(b)
	if x.sign != y.sign {
		return cmp.Compare(x.sign, y.sign)
	}
	return x.sign * cmp.Or(cmp.Compare(x.exp, y.exp), strings.Compare(x.digits, y.digits))
}

// FormatInteger returns the number s without a fraction or exponent, and reports whether s
// is an integer. It returns s unchanged if the digits would exceed [MaxDigits].
func FormatInteger(s string) (plain string, ok bool) {
	if isPlainInteger(s) {
		return s, true
	}
	d := parseDecimal(s)
	switch {
	case d.sign == 0:
		return "0", true
	case d.exp < len(d.digits):
		return "", false
	case d.exp >= MaxDigits:
		return s, true
	case d.sign < 0:
		plain = "-"
	}
	return plain + d.digits + strings.Repeat("0", d.exp-len(d.digits)), true
}

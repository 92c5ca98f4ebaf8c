// Package naming turns Go names into the names that models see.
package naming

import (
	"strings"
	"unicode"
)

// Snake returns name in snake case. An initialism stays one word, with its
// plural or version: orderID is order_id, HTTPServer is http_server, userIDs is
// user_ids and parseIPv4 is parse_ipv4.
func Snake(name string) string {
	runes := []rune(name)
	var b strings.Builder
	for i, r := range runes {
		if i > 0 && unicode.IsUpper(r) && startsWord(runes[i-1], runes[i+1:]) {
			b.WriteByte('_')
		}
		b.WriteRune(unicode.ToLower(r))
	}
	return b.String()
}

// startsWord reports whether the upper-case letter between before and after starts a word.
func startsWord(before rune, after []rune) bool {
	if !unicode.IsUpper(before) {
		return before != '_'
	}
	if len(after) == 0 || !unicode.IsLower(after[0]) {
		return false
	}
	plural := after[0] == 's' && (len(after) == 1 || !unicode.IsLower(after[1]))
	version := after[0] == 'v' && len(after) > 1 && unicode.IsDigit(after[1])
	return !plural && !version
}

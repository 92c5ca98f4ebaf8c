// Package stemmer reduces the inflected forms of an English word to one stem.
package stemmer

import "strings"

// Stem returns the stem of word, which must be in lower case. A stem need not be a word:
// "locate" and "location" both give "locat". A change here changes which tools package
// toolsearch sends to a model, and so breaks recordings.
func Stem(word string) string {
	replaceSuffix := func(suffix, replacement string) bool {
		rest, ok := strings.CutSuffix(word, suffix)
		if !ok || len(rest)+len(replacement) < 3 || !strings.ContainsAny(rest, "aeiouy") {
			return false
		}
		word = rest + replacement
		return true
	}
	// In each chain the first match wins, so a suffix that replaces itself protects the word.
	_ = replaceSuffix("ies", "y") || replaceSuffix("ss", "ss") || replaceSuffix("us", "us") || replaceSuffix("is", "is") || replaceSuffix("s", "")
	if replaceSuffix("ied", "y") || replaceSuffix("eed", "eed") {
		return word
	}
	if replaceSuffix("ing", "") || replaceSuffix("ed", "") {
		if n := len(word); n > 3 && word[n-1] == word[n-2] && !strings.ContainsAny(word[n-1:], "lsz") {
			word = word[:n-1] // Remove a doubled consonant, as in "running".
		}
	}
	_ = replaceSuffix("ation", "at") || replaceSuffix("tion", "t") || replaceSuffix("e", "")
	return word
}

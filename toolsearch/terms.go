package toolsearch

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/wield/wield/internal/naming"
	"github.com/wield/wield/internal/stemmer"
)

// appendTerms appends the search terms of text to terms. Chinese and Japanese have
// no spaces, so each character and each pair of adjacent characters is a term. Any
// other word is split like an identifier, and stemmed.
func appendTerms(terms []string, text string) []string {
	text = norm.NFKC.String(text)          // Normalize full-width letters and other compatibility forms.
	wordStart, previousIdeograph := -1, -1 // byte offsets, or -1 for none
	for i, r := range text + " " {
		isIdeograph := r >= utf8.RuneSelf && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul)
		isWordRune := !isIdeograph && (unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r))
		if isWordRune && wordStart < 0 {
			wordStart = i
		} else if !isWordRune && wordStart >= 0 {
			terms = appendWordTerms(terms, text[wordStart:i])
			wordStart = -1
		}
		if !isIdeograph {
			previousIdeograph = -1
			continue
		}
		end := i + utf8.RuneLen(r)
		if !stopWords[text[i:end]] {
			terms = append(terms, text[i:end])
		}
		if previousIdeograph >= 0 {
			terms = append(terms, text[previousIdeograph:end])
		}
		previousIdeograph = i
	}
	return terms
}

// prefixLength is the length of the prefix of each word that is indexed as a second
// term, so that "geography" matches "geographic". An exact match then counts twice.
const prefixLength = 4

func appendWordTerms(terms []string, word string) []string {
	if lower := strings.ToLower(word); lower != word {
		word = naming.Snake(word)
		if word != lower {
			terms = append(terms, stemmer.Stem(lower)) // "GitHub" must match "github" too.
		}
	}
	for part := range strings.SplitSeq(word, "_") {
		if stopWords[part] || strings.Trim(part, "0123456789") == "" { // A number is an argument value, not a topic.
			continue
		}
		stem := stemmer.Stem(part)
		terms = append(terms, stem, stem[:min(len(stem), prefixLength)]+"*")
	}
	return terms
}

// stopWords are too common to indicate the topic of a query.
var stopWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a about also am an and any are as at be been but by can could d did do does for from had has
		have he her his how i if in into is it its let like ll m me my need of on or our please re s she should so some t tell that the
		their them then there these they this those to us ve want was we were what when where which who will with would you your
		的 了 吗 呢 吧 啊 我 你 他 她 们 请 帮 是 在 和 与 把 个 这 那`) {
		set[word] = true
	}
	return set
}()

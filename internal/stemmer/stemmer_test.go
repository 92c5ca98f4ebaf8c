package stemmer

import (
	"strings"
	"testing"
)

func TestInflectedFormsShareStem(t *testing.T) {
	for expected, words := range map[string]string{
		"query": "query queries queried querying",
		"run":   "run runs running",
		"locat": "locate located location locations",
		"box":   "box boxes boxed",
		"is":    "is",
		"天气":    "天气",
	} {
		for word := range strings.FieldsSeq(words) {
			if got := Stem(word); got != expected {
				t.Errorf("Stem(%q) = %q, expected %q", word, got, expected)
			}
		}
	}
}

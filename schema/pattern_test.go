package schema_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield/schema"
)

// Each of lookaroundCases is a pattern, texts that match it in JavaScript, and texts that do not.
var lookaroundCases = [][3]string{
	{`^(?!\.)(?!.*\.\.)([A-Za-z0-9_'+\-\.]*)[A-Za-z0-9_+-]@([A-Za-z0-9][A-Za-z0-9\-]*\.)+[A-Za-z]{2,}$`, "a.b@c.de", ".a@c.de a..b@c.de me"},
	{`^(?=.*[a-z])(?=.*[A-Z])(?=.*\d).{8,}$`, "Passw0rd", "password PASSW0RD Pw0"},
	{`(?=.*\d)ab`, "xab1", "1ab"},
	{`^(?!-)[a-z-]{1,63}(?<!-)$`, "a-b", "-a a-"},
	{`^(?:(?!杭州).)*$`, "州杭", "在杭州吗"},
	{`^P(?!$)(\d+D)?(T(?=\d)(\d+H)?)?$`, "P1D PT2H", "P PT P1DT"},
	{`^(?=a(?!bc))|z$`, "abd z", "abc b"},
	{`(?<=\b\$)\d|(?<=^a(?=b))b`, "a$1 ab", "$1 cab"},
	{`^[(?=]\(?=(?!\u{1F375})`, "?(=x (=", "?=🍵 a="},
	{`^(?=(?i:ab)$)`, "aB", "Ba abc"},
}

func matchesPattern(t *testing.T, pattern, text string) bool {
	doc, _ := json.Marshal(map[string]string{"pattern": pattern})
	raw, _ := json.Marshal(map[string]string{"x": text})
	s, err := schema.Parse([]byte(wrapAsPropertyX(string(doc))))
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = s.Read(raw, nil)
	return err == nil
}

func TestLookarounds(t *testing.T) {
	for _, c := range lookaroundCases {
		for expected, texts := range map[bool]string{true: c[1], false: c[2]} {
			for text := range strings.FieldsSeq(texts) {
				if matchesPattern(t, c[0], text) != expected {
					t.Errorf("%s on %q: expected %v", c[0], text, expected)
				}
			}
		}
	}
	// Evaluating the lookahead separately at each position would take hours.
	if matchesPattern(t, `(?=.*b)a`, strings.Repeat("a", 1<<20)) {
		t.Error("the lookahead matched a text with no b")
	}
}

// FuzzLookaround checks that a pattern wrapped in a lookaround matches the same texts as in package regexp.
func FuzzLookaround(f *testing.F) {
	f.Add(`^a(b|c+)*\bd?$`, "abcc")
	f.Add(`(?i)ab.{2,}`, "xAB\n1")
	f.Add(`(?m)^杭州$`, "a\n杭州\n")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := regexp.Compile(pattern)
		matchesPattern(t, pattern, text)
		if err != nil || len(pattern) > 100 || strings.Contains(pattern, `\Q`) || strings.Contains(pattern, "<_") {
			return
		}
		for _, form := range []string{"(?=%s)", "(?<=%s)", "(?:%s)(?=)", "^(?!(?!(?s:.*)(?:%s)))"} {
			if wrapped := fmt.Sprintf(form, pattern); matchesPattern(t, wrapped, text) != re.MatchString(text) {
				t.Errorf("%s differs on %q", wrapped, text)
			}
		}
	})
}

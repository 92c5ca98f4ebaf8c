package lint

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

const descriptionHint = "say what the tool does, what it takes and what it returns"

var placeholderPattern = regexp.MustCompile(`^(?:(?:TODO|FIXME|TBD|XXX)\s*[:(：]|(?i:lorem ipsum))`)

// checkDescription applies the rule "description". It reports whether the
// description is informative enough for the rules "returns" and "limits".
func (t *checkedTool) checkDescription() bool {
	text, f := strings.TrimSpace(t.Description()), Finding{Rule: "description", Severity: Error}
	words := splitWords(text)
	switch {
	case len(words) == 0:
		t.addFinding(f, "there is no description; %s", descriptionHint)
	case !isSupportedScript(text):
		return false
	case len(t.terms) == 0 && (len(t.name.terms) > 0 || len(words) < 8) || placeholderPattern.MatchString(text):
		t.addFinding(f, "%q could describe any tool; %s", formatExcerpt(text), descriptionHint)
	case t.terms.isSubsetOf(t.name.terms):
		if len(t.name.words) > 2 { // A name of three or more words is informative by itself.
			f.Severity = Advice
		}
		t.addFinding(f, "%q says no more than the name; %s", formatExcerpt(text), descriptionHint)
	case len(t.terms) == 1 && (len(words) == 1 || genericObjects.containsAny(words)):
		t.addFinding(f, "%q only names a topic; %s", formatExcerpt(text), descriptionHint)
	case len(words) == 1 && utf8.RuneCountInString(words[0]) <= 4: // A Chinese verb and object cannot be compared with an English name.
		f.Severity = Advice
		t.addFinding(f, "%q only names a topic; %s", formatExcerpt(text), descriptionHint)
	default:
		return true
	}
	return false
}

func (t *checkedTool) checkReturns() {
	hasResult := t.ResultSchema() != nil && t.Traits().ReadOnly
	if t.tool != nil {
		hasResult = t.tool.Result != nil && !t.tool.Directive.Final && t.tool.Result.String() != "struct{}"
	}
	words := splitWords(t.Description())
	if hasResult && !resultPattern.MatchString(t.Description()) && !resultVerbs.containsAny(words[:min(3, len(words))]) {
		t.addFinding(Finding{Rule: "returns", Severity: Advice}, `the description does not say what the tool returns; add a line such as "Returns: the new order's id"`)
	}
}

// checkLimits reports a description that states no limit, but only if it claims
// to handle any request or the tool's effect is hard to reverse.
func (t *checkedTool) checkLimits() {
	text, f := t.Description(), Finding{Rule: "limits", Severity: Advice}
	if limitPattern.MatchString(text) {
		return
	}
	hasIrreversibleVerb := len(t.name.words) > 0 && isVerb(t.name.words[0]) && irreversibleVerbs.containsAny(t.name.words[:1])
	if claim := unlimitedScopePattern.FindString(text); claim != "" {
		t.addFinding(f, "%q matches every request; say what the tool is not for", claim)
	} else if hasIrreversibleVerb || irreversibleChinesePattern.MatchString(text) || t.tool != nil && t.tool.Directive.Approve {
		t.addFinding(f, "a call is hard to reverse, and the description sets no limit; say when not to call the tool, or state its preconditions")
	}
}

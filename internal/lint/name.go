package lint

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield/internal/stemmer"
)

// A toolName is a parsed tool name.
type toolName struct {
	unqualified string   // the name without its MCP server prefix
	words       []string // the words of unqualified
	terms       termSet
	stems       []string // the members of terms, for fast iteration
}

func parseToolName(name string) toolName {
	if _, unqualified, ok := strings.Cut(name, "__"); ok && unqualified != "" {
		name = unqualified
	}
	set := extractTerms(name)
	return toolName{unqualified: name, words: splitWords(name), terms: set, stems: slices.Collect(maps.Keys(set))}
}

var (
	verbSuffixPattern = regexp.MustCompile(`^[a-z]{3,}(?:ize|ise|ify)$`)
	verbPrefixPattern = regexp.MustCompile(`^(?:re|un|de|pre|auto)`)
)

func isVerb(word string) bool {
	return slices.Contains(verbs, word) || verbSuffixPattern.MatchString(word) || slices.Contains(verbs, verbPrefixPattern.ReplaceAllString(word, "")) || chineseVerbPattern.MatchString(word)
}

// isAgentNoun reports whether word is a noun derived from a specific verb, such as "calculator".
func isAgentNoun(word string) bool {
	for _, suffix := range []string{"er", "or"} {
		if rest, ok := strings.CutSuffix(word, suffix); ok && (isVerb(rest) || isVerb(rest+"e")) {
			return !fillerWords[stemmer.Stem(word)] && !genericWords[stemmer.Stem(rest)]
		}
	}
	return false
}

// findVerbIndex returns the index of the verb among the words of the name, or -1. A verb that is
// not the first word counts if it follows a prefix, as in math.sum, git_commit or slack_post_message.
func (t *checkedTool) findVerbIndex(tools []*checkedTool) int {
	words := t.name.words
	if descriptionWords := splitWords(t.Description()); len(descriptionWords) > 0 && descriptionWords[0] != words[0] && stemmer.Stem(descriptionWords[0]) == stemmer.Stem(words[0]) && strings.HasSuffix(descriptionWords[0], "s") {
		return 0 // The description starts with the third-person form of the first word.
	}
	if len(words) == 2 && fillerWords[stemmer.Stem(words[1])] {
		return -1 // In order_handler and search_api the first word is a noun.
	}
	i := slices.IndexFunc(words, isVerb)
	if i <= 0 || i < len(words)-1 || strings.HasSuffix(t.name.unqualified, "."+words[i]) {
		return i
	}
	if slices.ContainsFunc(tools, func(other *checkedTool) bool {
		return other != t && len(other.name.words) > 1 && other.name.words[0] == words[0]
	}) {
		return i
	}
	return -1
}

func (t *checkedTool) checkName(tools []*checkedTool) {
	words := t.name.words
	if len(words) == 0 || !isSupportedScript(t.name.unqualified) || t.Traits().Final || t.tool != nil && t.tool.Directive.Final {
		return // A final tool is named after the answer that its arguments contain.
	}
	isFiller := func(word string) bool {
		return fillerWords[stemmer.Stem(strings.TrimRight(word, "0123456789"))] || strings.Trim(word, "0123456789") == ""
	}
	specificWords := slices.DeleteFunc(slices.Clone(words), isFiller)
	verbIndex := t.findVerbIndex(tools)
	f := Finding{Rule: "name", Severity: Advice}
	switch {
	case len(specificWords) == 0 || len(t.name.terms) == 0 && !fetchVerbs.containsAny(words) && !slices.Contains(words, "task") && !slices.Contains(words, "todo"):
		f.Severity = Error
		t.addFinding(f, "the name says nothing of what the tool does; use a verb and its object, as in get_weather")
	case verbIndex >= 0:
		if len(specificWords) == 1 && vagueVerbs[stemmer.Stem(specificWords[0])] && len(words) == 1 && t.name.unqualified == t.Name() || len(words) > 1 && len(t.name.terms) == 0 && genericObjects.containsAny(words[1:]) {
			t.addFinding(f, "the name does not say what it is to %s; add the object, as in %[1]s_orders", words[verbIndex])
		}
	case isAgentNoun(words[len(words)-1]): // A name such as currency_converter implies its verb.
	case strings.Contains(t.name.unqualified, ".") && !isFiller(words[len(words)-1]): // A name such as math.gcd is a library function.
	default:
		if isFiller(words[len(words)-1]) {
			f.Severity = Error
		}
		suggestion := t.suggestName(specificWords)
		if suggestion == "" || slices.ContainsFunc(tools, func(other *checkedTool) bool { return other.Name() == suggestion }) {
			t.addFinding(f, "the name does not start with a verb; use a verb and its object, as in get_weather")
			return
		}
		if f.Severity == Error { // Renaming breaks references to the old name, so advice gets no fix.
			f.Fix = t.newRenameFix(suggestion)
		}
		t.addFinding(f, "the name does not start with a verb; call it %s", suggestion)
	}
}

var genericObjects = newStemSet(`data info information it result something stuff thing value`)

// suggestName joins words into a tool name that starts with a verb, or "" if the verb is not evident.
func (t *checkedTool) suggestName(words []string) string {
	last := len(words) - 1
	switch {
	case strings.Contains(t.name.unqualified, ".") || strings.ContainsFunc(t.name.unqualified, isHan):
		return ""
	case last > 0 && vagueVerbs[stemmer.Stem(words[last])] && isVerb(words[last]):
		return words[last] + "_" + strings.Join(words[:last], "_")
	case t.tool != nil && t.tool.Directive.ReadOnly && !isVerb(words[0]):
		return "get_" + strings.Join(words, "_")
	}
	return ""
}

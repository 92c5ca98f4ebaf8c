package lint

import (
	"regexp"
	"slices"
	"strings"
)

// The similarity at which two descriptions are reported. It is higher for a small
// tool set, because a model distinguishes a few tools more easily than many.
const (
	maxSmallSetSize   = 3
	smallSetThreshold = 0.7
	largeSetThreshold = 0.55
)

var contrastPattern = regexp.MustCompile(`(?i)\b(?:instead|rather than|unlike|not for|only for|do not use|don['’]t use|deprecated)\b|` + joinAlternatives(`而不是 而非 请改用 改用 请用 不要用 不适用 仅用于`))

// checkSimilarity reports each tool whose description is similar to that of an
// earlier tool, and names the most similar one. Similarity is the Dice coefficient of the terms.
func checkSimilarity(tools []*checkedTool) {
	threshold := smallSetThreshold
	if len(tools) > maxSmallSetSize {
		threshold = largeSetThreshold
	}
	indexesByTerm := map[string][]int{} // the earlier tools that contain each term
	for i, t := range tools {
		sharedCounts := make([]int, i)
		for term := range t.terms {
			for _, j := range indexesByTerm[term] {
				sharedCounts[j]++
			}
			indexesByTerm[term] = append(indexesByTerm[term], i)
		}
		var mostSimilar *checkedTool
		maxScore := 0.0
		for j, other := range tools[:i] {
			if sharedCounts[j] == 0 {
				continue
			}
			score := 2 * float64(sharedCounts[j]) / float64(len(t.terms)+len(other.terms))
			if score >= threshold && score > maxScore && !areDistinguishable(t, other, sharedCounts[j]) && !other.ignoresRule("alike") {
				mostSimilar, maxScore = other, score
			}
		}
		if mostSimilar == nil {
			continue
		}
		f, relation := Finding{Rule: "alike", Severity: Advice}, "is similar to"
		if maxScore == 1 {
			f.Severity, relation = Error, "says the same as"
		}
		t.addFinding(f, "the description %s that of %s (%q); say when to use each tool, and name the other tool", relation, mostSimilar.Name(), formatExcerpt(mostSimilar.Description()))
	}
}

// areDistinguishable reports whether a model can choose between a and b, whose descriptions have
// sharedCount terms in common. It runs for every similar pair, so the cheap tests come first.
func areDistinguishable(a, b *checkedTool, sharedCount int) bool {
	hasUniqueTermA, hasUniqueTermB := len(a.terms) > sharedCount, len(b.terms) > sharedCount
	inNameA, inBothA := a.hasUniqueNameTerm(b)
	inNameB, inBothB := b.hasUniqueNameTerm(a)
	switch {
	case hasUniqueTermA && hasUniqueTermB && (inBothA || inBothB || inNameA && inNameB), inNameA && inNameB && (inBothA || inBothB):
		return true
	case a.Description() == b.Description():
		return false
	case a.mentionsTool(b) || b.mentionsTool(a):
		return true
	case !hasUniqueTermA && !hasUniqueTermB: // "from A to B" and "from B to A" differ only in word order.
		return !inNameA && !inNameB && slices.Contains(a.name.words, "to") && !slices.Equal(a.listContentWords(), b.listContentWords())
	}
	return a.hasContrast != b.hasContrast || hasUniqueTermA != hasUniqueTermB && a.hasActionVerb() != b.hasActionVerb()
}

// hasUniqueNameTerm reports whether the name of t has a term that the name of other
// lacks, and whether such a term is also unique to the description of t.
func (t *checkedTool) hasUniqueNameTerm(other *checkedTool) (inName, inBoth bool) {
	for _, term := range t.name.stems {
		if !slices.Contains(other.name.stems, term) {
			inName, inBoth = true, inBoth || t.terms[term] && !other.terms[term]
		}
	}
	return inName, inBoth
}

// mentionsTool reports whether the description of t contains the tool name or function name of other.
func (t *checkedTool) mentionsTool(other *checkedTool) bool {
	text := t.Description()
	return len(other.name.words) > 1 && (strings.Contains(text, other.name.unqualified) || other.tool != nil && strings.Contains(text, other.tool.Func.Name()))
}

// listContentWords returns the words of the description that are terms, in order.
func (t *checkedTool) listContentWords() []string {
	return slices.DeleteFunc(splitWords(t.Description()), func(word string) bool { return len(extractTerms(word)) == 0 })
}

// hasActionVerb reports whether the name starts with a verb that implies more than returning data.
func (t *checkedTool) hasActionVerb() bool {
	return len(t.name.words) > 0 && isVerb(t.name.words[0]) && !resultVerbs.containsAny(t.name.words[:1]) && !fetchVerbs.containsAny(t.name.words[:1])
}

package prompted

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
)

var (
	identifierParameter = regexp.MustCompile(`(^|_)(?i:id|sku|reference)$|[a-z]I[dD]$`)
	identifierValue     = regexp.MustCompile(`^[A-Za-z]+[-_]?\d[\w-]*$`)
)

// checkIdentifiers returns a correction if the call has an identifier that is nowhere
// in the conversation. A small model invents one, or copies the example in the tool's
// description, where it should look it up.
func checkIdentifiers(call wield.ToolCall, tool *declaration, history []wield.Message) *correction {
	arguments, _, err := jsontree.Parse(string(call.Args), 0)
	if err != nil {
		return nil // the agent loop reports invalid arguments
	}
	for _, argument := range arguments.Items {
		isCopiedExample := identifierValue.MatchString(argument.Text) && strings.Contains(tool.text, argument.Text)
		if !isScalar(argument) || tool.fixedParameters[argument.Key] || !identifierParameter.MatchString(argument.Key) && !isCopiedExample {
			continue
		}
		if !occursInHistory(argument.Text, history) {
			return &correction{"an identifier is not from the conversation", fmt.Sprintf(
				"That call was not run: the %s %s is not in the request or in a result. Use one that is, or first call the tool that returns it.", argument.Key, argument)}
		}
	}
	return nil
}

func isScalar(v *jsontree.Value) bool { return v.Kind == jsontree.String || v.Kind == jsontree.Number }

// getSourceText returns the text in history that the model did not write. It
// returns false if history has a file, which could contain any value.
func getSourceText(history []wield.Message) (_ string, isComplete bool) {
	var source strings.Builder
	for _, m := range history {
		if m.Role() == wield.RoleAssistant {
			continue
		}
		for _, part := range m.Parts() {
			switch part := part.(type) {
			case wield.Text:
				source.WriteString(string(part) + "\n")
			case wield.ToolResult:
				if len(part.Files) > 0 {
					return "", false
				}
				if !part.IsError() { // an error may quote an invented value
					source.WriteString(part.Text + "\n")
				}
			case wield.File:
				return "", false
			}
		}
	}
	return source.String(), true
}

// occursInHistory reports whether history contains value other than as part of a longer identifier.
func occursInHistory(value string, history []wield.Message) bool {
	source, isComplete := getSourceText(history)
	pattern, err := regexp.Compile(`(?i)(?:^|[^a-z\d])` + regexp.QuoteMeta(value) + `(?:$|[^a-z\d])`)
	return !isComplete || err == nil && pattern.MatchString(source)
}

var (
	plainNumber   = regexp.MustCompile(`\d+(?:\.\d+)?`)
	groupedNumber = regexp.MustCompile(`\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?`)
)

// findUngroundedNumber returns the first number in answer that does not occur in history, even
// when rounded, or "". A single digit is ignored, since it usually numbers or counts list items.
func findUngroundedNumber(answer string, history []wield.Message) string {
	numbers := slices.DeleteFunc(groupedNumber.FindAllString(answer, -1), func(text string) bool { return len(text) == 1 })
	if len(numbers) == 0 {
		return ""
	}
	source, isComplete := getSourceText(history)
	if !isComplete {
		return ""
	}
	var known []float64
	for _, pattern := range []*regexp.Regexp{plainNumber, groupedNumber} { // "1,234" may be two numbers or one
		for _, text := range pattern.FindAllString(source, -1) {
			known = append(known, parseNumber(text))
		}
	}
	slices.Sort(known)
	for _, text := range numbers {
		_, fraction, _ := strings.Cut(text, ".")
		value, tolerance := parseNumber(text), 0.51*math.Pow10(-len(fraction))
		i, _ := slices.BinarySearch(known, value-tolerance)
		if isKnown := i < len(known) && known[i] <= value+tolerance; !isKnown {
			return text
		}
	}
	return ""
}

func parseNumber(text string) float64 {
	value, _ := strconv.ParseFloat(strings.ReplaceAll(text, ",", ""), 64) // it fails only by overflow, and then gives infinity
	return value
}

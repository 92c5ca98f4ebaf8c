package wield

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

const redactedText = "[secret]"

// Secrets returns the names that were given to [Secret].
func (t *Tool) Secrets() []string { return slices.Clone(t.secrets) }

// Redact replaces, in text, the values that args has for the tool's [Secret] parameters.
// The text may be the arguments, the result or an error. If the tool has secrets and
// args is invalid, all of text is replaced: a secret may be under the wrong
// name, and the validation error may quote it.
func (t *Tool) Redact(args []byte, text string) string {
	if len(t.secrets) == 0 {
		return text
	}
	isArgs := text == string(args)
	input, err := t.parseArguments(args) // A repair or a default may produce a secret.
	if err != nil {
		return redactedText
	}
	var tree map[string]any
	decoder := json.NewDecoder(bytes.NewReader(input.args))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return redactedText
	}
	var values []string
	masked := t.maskSecrets(tree, false, &values)
	// Replace the longest value first, since it may contain a shorter one.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, v := range values {
		quoted := encodeJSON(v)
		pairs = append(pairs, quoted[1:len(quoted)-1], redactedText, v, redactedText)
	}
	replacer := strings.NewReplacer(pairs...)
	if isArgs {
		return encodeJSON(replaceStrings(masked, replacer))
	}
	return replacer.Replace(text)
}

// replaceStrings applies replacer only to the strings in a decoded JSON value, so that a short secret alters no number or key.
func replaceStrings(v any, replacer *strings.Replacer) any {
	switch v := v.(type) {
	case map[string]any:
		for name, member := range v {
			v[name] = replaceStrings(member, replacer)
		}
	case []any:
		for i, item := range v {
			v[i] = replaceStrings(item, replacer)
		}
	case string:
		if v != redactedText {
			return replacer.Replace(v)
		}
	}
	return v
}

// maskSecrets replaces the secrets in a decoded JSON value, and appends the replaced text to values.
func (t *Tool) maskSecrets(v any, isSecret bool, values *[]string) any {
	switch v := v.(type) {
	case map[string]any:
		for name, member := range v {
			isSecretName := slices.ContainsFunc(t.secrets, func(s string) bool { return strings.EqualFold(s, name) })
			v[name] = t.maskSecrets(member, isSecret || isSecretName, values)
		}
	case []any:
		for i, item := range v {
			v[i] = t.maskSecrets(item, isSecret, values)
		}
	case string, json.Number:
		if text := fmt.Sprint(v); isSecret && text != "" {
			*values = append(*values, text)
		}
	}
	if isSecret {
		return redactedText
	}
	return v
}

// encodeJSON encodes a string or a decoded JSON value, for which encoding cannot fail.
func encodeJSON(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v)
	return strings.TrimSuffix(b.String(), "\n")
}

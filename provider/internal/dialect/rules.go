package dialect

import "strings"

// rules define what a dialect accepts. The zero value accepts all of JSON Schema.
type rules struct {
	name string

	keywords stringSet // the allowed keywords; nil means all
	rejected stringSet // the rejected keywords
	formats  stringSet // the allowed formats; nil means all
	enums    stringSet // the allowed types of "enum" values; nil means all

	portablePatterns              bool // a pattern must have the same meaning in every regexp engine
	smallMinItems                 bool // "minItems" must be 0 or 1
	needsItems                    bool // an array must have "items"
	declaresRequired              bool // every name in "required" must be in "properties"
	noBooleanAdditionalProperties bool // "additionalProperties" must not be a boolean
	singleType                    bool // "type" must be one string
	bareUnions                    bool // "anyOf" may have only annotations as siblings
	asciiNames                    bool // root property names must match [A-Za-z0-9_.-]{1,64}

	bareRefs  bool // "$ref" may have no siblings
	inline    inlineMode
	recursion recursionMode

	strict      bool         // every value must have a type and every object must be closed
	allRequired bool         // an optional property is sent as required and nullable
	limits      schemaCounts // the limits of strict mode; zero means no limit
	fallback    Dialect      // the dialect for a schema that cannot be strict
}

// inlineMode selects the non-recursive references that are replaced with their targets.
type inlineMode int

const (
	inlineNone inlineMode = iota
	inlineWithSiblings
	inlineAll
)

// recursionMode selects how a recursive reference is rewritten.
type recursionMode int

const (
	recursionKept      recursionMode = iota
	recursionOptional                // the property that contains it is removed from "required"
	recursionTruncated               // it is expanded once, and deeper levels are replaced with a description
	recursionRejected
)

const (
	// These have the same meaning in every dialect that lists its keywords.
	coreKeywords = "type description properties required additionalProperties items enum anyOf $ref "

	// Under these keywords, removing a constraint from a subschema can reject valid values.
	negatingKeywords = "oneOf not if then else "

	strictFormats = "date-time time date duration email hostname ipv4 ipv6 uuid "
)

var dialectRules = [...]rules{
	// OpenAI accepts any schema, and does not enforce it.
	OpenAI: {name: "OpenAI", needsItems: true, portablePatterns: true},

	// platform.openai.com/docs/guides/structured-outputs, "Supported schemas".
	OpenAIStrict: {
		name: "OpenAI's strict mode", strict: true, fallback: OpenAI, allRequired: true,
		keywords: newStringSet(coreKeywords + "title const format pattern multipleOf minimum maximum exclusiveMinimum exclusiveMaximum minItems maxItems"),
		formats:  newStringSet(strictFormats), enums: newStringSet("string integer number boolean null"),
		portablePatterns: true, needsItems: true, bareUnions: true, bareRefs: true, inline: inlineWithSiblings,
		limits: schemaCounts{properties: 5000, depth: 10, enumValues: 1000, characters: 120_000, longEnumCharacters: 15_000},
	},

	// Anthropic accepts any schema of draft 2020-12, and does not check the names of nested properties.
	Anthropic: {name: "Anthropic", asciiNames: true},

	// Follows transformSchema in anthropic-sdk-go. With references inlined, the counts
	// of optional and union parameters are never lower than the server's.
	AnthropicStrict: {
		name: "Anthropic's strict mode", strict: true, fallback: Anthropic, asciiNames: true,
		keywords: newStringSet(coreKeywords + "title const format pattern minItems"),
		formats:  newStringSet(strictFormats + "uri"), enums: newStringSet("string integer number boolean null"),
		portablePatterns: true, smallMinItems: true, needsItems: true, singleType: true, bareUnions: true,
		bareRefs: true, inline: inlineAll, recursion: recursionRejected,
		limits: schemaCounts{optional: 24, unions: 16},
	},

	// GenerateContentConfig.ResponseJsonSchema in google.golang.org/genai.
	Gemini: {
		name:     "Gemini",
		keywords: newStringSet(coreKeywords + "title format prefixItems minItems maxItems minimum maximum propertyOrdering"),
		enums:    newStringSet("string integer number"), needsItems: true, declaresRequired: true, singleType: true,
		bareRefs: true, inline: inlineWithSiblings, recursion: recursionOptional,
	},

	// docs/mfjs-spec.md in github.com/MoonshotAI/walle. Tuples pass its validator too.
	Moonshot: {
		name:     "Moonshot",
		keywords: newStringSet(coreKeywords + "default prefixItems"),
		enums:    newStringSet("string integer number"), declaresRequired: true, singleType: true, bareUnions: true,
		bareRefs: true, inline: inlineWithSiblings,
	},

	// The keywords that other clients report xAI to reject. Some of its models accept the bounds.
	XAI: {
		name:       "xAI",
		rejected:   newStringSet(negatingKeywords + "minLength maxLength minItems maxItems minContains maxContains"),
		needsItems: true, noBooleanAdditionalProperties: true, recursion: recursionTruncated,
	},

	// These servers decode a schema into a fixed struct, which also drops references.
	SingleType: {
		name:     "single-type servers",
		rejected: newStringSet(negatingKeywords),
		enums:    newStringSet("string"), needsItems: true, singleType: true, inline: inlineAll,
	},

	// Bounds and patterns are omitted, since a grammar would turn 100 into 1 to satisfy a maximum of 7.
	Grammar: {
		name:       "prompted tool calling",
		keywords:   newStringSet(coreKeywords + "default prefixItems"),
		singleType: true, bareUnions: true, declaresRequired: true, inline: inlineAll, recursion: recursionTruncated,
	},
}

func (r *rules) acceptsKeyword(keyword string) bool {
	return r.keywords.allowsValue(keyword) && !r.rejected[keyword]
}

// A stringSet is a set of strings.
type stringSet map[string]bool

func newStringSet(list string) stringSet {
	s := stringSet{}
	for word := range strings.FieldsSeq(list) {
		s[word] = true
	}
	return s
}

// allowsValue reports whether value is in s. A nil set allows every value.
func (s stringSet) allowsValue(value string) bool { return s == nil || s[value] }

// The keywords of JSON Schema, grouped by the type of their value and by purpose.
var (
	isSchemaKeyword      = newStringSet("items additionalItems additionalProperties contains propertyNames not if then else unevaluatedItems unevaluatedProperties contentSchema")
	isSchemaArrayKeyword = newStringSet("anyOf oneOf allOf prefixItems")
	isSchemaMapKeyword   = newStringSet("properties patternProperties dependentSchemas dependencies $defs definitions")

	// structuralKeywords carry no information for a model, and are dropped once references are resolved.
	structuralKeywords = newStringSet("$schema $id $anchor $dynamicAnchor $vocabulary $comment $defs definitions")
	annotationKeywords = newStringSet("title description default examples deprecated readOnly writeOnly")

	// keywordType maps each keyword that applies to a single JSON type to that type.
	keywordType = func() map[string]string {
		m := map[string]string{}
		for kind, list := range map[string]string{
			"string": "minLength maxLength pattern format contentEncoding contentMediaType",
			"number": "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf",
			"array":  "items prefixItems minItems maxItems uniqueItems contains minContains maxContains unevaluatedItems",
			"object": "properties required additionalProperties patternProperties propertyNames minProperties maxProperties dependentRequired dependentSchemas unevaluatedProperties",
		} {
			for keyword := range newStringSet(list) {
				m[keyword] = kind
			}
		}
		return m
	}()
)

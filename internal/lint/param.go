package lint

import (
	"regexp"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
	"github.com/wield/wield/internal/stemmer"
)

var (
	// opaqueNames are parameter names that do not indicate what value to pass.
	opaqueNames = newStemSet(`arg args data in input opt option param payload str val value`)
	typeWords   = newStemSet(`array bool boolean field float int integer list number object optional string 字符 符串 数字 整数`)

	// formattedNames are the last words of the names of strings that have several possible formats.
	formattedNames = newStemSet(`birthday code cron currency date datetime deadline duration expression format interval
		language locale mode month period phone since sku status time timestamp timezone unit until zone`)
	formattedChinesePattern = regexp.MustCompile(joinAlternatives(`日期 时间 代码 货币 语言 单位 表达式`) + `$`)
	formatHintPattern       = regexp.MustCompile(`(?i)\b(?:e\.?g|i\.e|ex\.|example|instance|such as|like|as in|format|form\b|iso|rfc|iana|uuid|yyyy|hh:mm|one of|either|or\b|` +
		`defaults?|options?|letters?|digits?|from|returned|as given|full name)|[\d'"“‘「(（` + "`" + `]|` + joinAlternatives(`如 例 格式 形式 默认 可选值 或 来自 返回的 全称`))

	// durationNames are the last words of the names of numbers that need a unit of time.
	durationNames   = newStemSet(`delay duration interval timeout ttl`)
	timeUnitPattern = regexp.MustCompile(`(?i)(?:second|minute|hour|day|night|week|month|year|\bms\b|\bsecs?\b|\bmins?\b|\bunit)|[秒分时天周月年]`)
)

// shapeKeywords specify the values, format or members of a parameter.
var shapeKeywords = []string{"enum", "const", "format", "pattern", "examples", "properties"}

func (t *checkedTool) checkParams() {
	if schema, _, err := jsontree.Parse(string(t.Schema()), 0); err == nil {
		for _, param := range schemawalk.Parameters(schema) {
			t.checkParam(param)
		}
	}
}

// checkParam applies the rules "param" and "example" to param.
func (t *checkedTool) checkParam(param schemawalk.Parameter) {
	var text, types string
	hasShape := false
	for _, schema := range param.Schemas {
		text += " " + schema.Member("description").Text
		types += schema.Member("type").String()
		hasShape = hasShape || slices.ContainsFunc(shapeKeywords, schema.Has)
	}
	text = strings.TrimSpace(text)
	nameWords, nameTerms := splitWords(param.Name), extractTerms(param.Name)
	if len(nameWords) == 0 || !isSupportedScript(text) {
		return
	}
	lastWord := nameWords[len(nameWords)-1]
	isString, isNested := strings.Contains(types, "string"), param.Path != param.Name
	isNumber := strings.Contains(types, "integer") || strings.Contains(types, "number")
	isOpaque := len(nameWords) == 1 && (opaqueNames[stemmer.Stem(lastWord)] || len(lastWord) == 1 && isString)
	// A nested parameter is explained by its parent, and the tool's description may explain any parameter.
	isExplained := isNested && !isOpaque || t.tool == nil && len(param.Name) > 2 && len(nameTerms) > 0 && nameTerms.isSubsetOf(t.terms)
	isFreeForm := !hasShape && param.Schemas[0].Get("default") == nil
	needsFormat := isString && isFreeForm && (formattedNames[stemmer.Stem(lastWord)] || formattedChinesePattern.MatchString(lastWord))
	repeatsName := text != "" && len(nameWords) == 1 && extractTerms(text).isSubsetOf(nameTerms, typeWords)

	f := Finding{Rule: "param", Severity: Advice, Param: param.Path}
	switch {
	case text == "" && !hasShape && (needsFormat || !isExplained):
		if isOpaque && !isNested {
			f.Severity = Error
		}
		t.addFinding(f, "parameter %s is not described; say what it is, with an example%s", param.Path, t.formatParamHint())
	case repeatsName && isFreeForm && !needsFormat && !isNested && !strings.Contains(types, "array") && (isString || isOpaque) && !formatHintPattern.MatchString(text):
		t.addFinding(f, "parameter %s: %q says no more than its name; say what it is, with an example", param.Path, formatExcerpt(text))
	case needsFormat && !formatHintPattern.MatchString(text):
		f.Rule = "example"
		t.addFinding(f, `parameter %s can be written in several ways, and its type does not show which; add an example ("such as ...") or a format`, param.Path)
	case isNumber && !isString && !hasShape && durationNames[stemmer.Stem(lastWord)] && !timeUnitPattern.MatchString(text):
		f.Rule = "example"
		t.addFinding(f, "parameter %s is a duration with no unit; name the unit, such as seconds", param.Path)
	}
}

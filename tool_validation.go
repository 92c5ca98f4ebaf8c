package wield

import (
	"cmp"
	"encoding"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
	"github.com/wield/wield/schema"
)

// completeDefinition derives the schemas that the options did not set, and validates the tool.
func (t *Tool) completeDefinition() (err error) {
	if strings.TrimSpace(t.name) == "" {
		return errors.New("the tool has no name; set one with wield.Name")
	}
	if t.argsSchemaOverride != nil {
		t.argsSchema = t.argsSchemaOverride
	} else if t.argsSchema == nil {
		if t.argsSchema, err = schema.Args(t.fn.argsType, t.notes...); err != nil {
			return err
		}
	}
	if t.resultSchema == nil && isJSONResult(t.fn.resultType) {
		if t.resultSchema, err = schema.Result(t.fn.resultType, t.notes...); err != nil {
			return fmt.Errorf("result: %w", err)
		}
	}
	return t.checkParameterNames()
}

// checkParameterNames rejects a secret or an approval rule that refers to no parameter. A misspelled
// secret would leave the real value in the log, and a misspelled field would never require approval.
func (t *Tool) checkParameterNames() error {
	rules := slices.DeleteFunc(slices.Clone(t.approvalRules), func(rule approvalRule) bool {
		return rule.argsType == t.fn.argsType || hasCustomUnmarshaler(rule.argsType)
	})
	if len(t.secrets) == 0 && len(rules) == 0 {
		return nil
	}
	root, _, err := jsontree.Parse(string(t.Schema()), 0)
	if err != nil {
		return err
	}
	parameters := schemawalk.Parameters(root)
	for _, name := range t.secrets {
		if !slices.ContainsFunc(parameters, func(parameter schemawalk.Parameter) bool { return parameter.Name == name }) {
			return fmt.Errorf("the tool has no parameter %q to keep secret; use the name in its schema", name)
		}
	}
	for _, rule := range rules {
		if field := findUnmatchedField(rule.argsType, root, schemawalk.Expand(root, root), map[reflect.Type]bool{}); field != "" {
			paths := make([]string, len(parameters))
			for i, parameter := range parameters {
				paths[i] = "/" + strings.ReplaceAll(parameter.Path, ".", "/")
			}
			return fmt.Errorf("the approval rule reads the field %s, which no parameter fills; export the field and set its json tag to one of these parameters: %s",
				field, strings.Join(paths, ", "))
		}
	}
	return nil
}

// findUnmatchedField returns the name of a field of ruleType, at any depth, that no property in
// schemas decodes into, or "". The types in visiting enclose ruleType, and end the recursion.
func findUnmatchedField(ruleType reflect.Type, root *jsontree.Value, schemas []*jsontree.Value, visiting map[reflect.Type]bool) string {
	if visiting[ruleType] {
		return ""
	}
	visiting[ruleType] = true
	defer delete(visiting, ruleType)
	if kind := ruleType.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array {
		return findUnmatchedField(ruleType.Elem(), root, schemas, visiting)
	}
	if ruleType.Kind() != reflect.Struct || hasCustomUnmarshaler(ruleType) {
		return ""
	}
	for field := range ruleType.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		fieldSchemas := schemas
		if name != "" || !field.Anonymous {
			fieldSchemas = schemawalk.FindProperty(root, schemas, cmp.Or(name, field.Name))
			if !field.IsExported() || len(fieldSchemas) == 0 {
				return field.Name
			}
		}
		if unmatched := findUnmatchedField(field.Type, root, fieldSchemas, visiting); unmatched != "" {
			return unmatched
		}
	}
	return ""
}

func hasCustomUnmarshaler(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case json.Unmarshaler, jsonv2.UnmarshalerFrom, encoding.TextUnmarshaler:
		return true
	}
	return false
}

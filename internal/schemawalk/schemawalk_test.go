package schemawalk_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
	"github.com/wield/wield/internal/testutil"
)

func TestParametersListsEachDeclarationOnce(t *testing.T) {
	root, _, err := jsontree.Parse(`{
		"properties": {
			"tree": {"$ref": "#/$defs/Node"},
			"forest": {"items": {"$ref": "#/$defs/Node"}},
			"prices": {"additionalProperties": {"anyOf": [{"properties": {"cents": true}}, {"type": "null"}]}},
			"missing": {"$ref": "#/$defs/Missing"}
		},
		"$defs": {"Node": {"properties": {"child": {"$ref": "#/$defs/Node"}}}}
	}`, 0)
	testutil.RequireNoError(t, err)
	var got []string
	for _, parameter := range schemawalk.Parameters(root) {
		got = append(got, fmt.Sprint(parameter.Path, " ", len(parameter.Schemas)))
	}
	expected := []string{"tree 2", "tree.child 2", "forest 3", "prices 4", "prices.cents 1", "missing 1"}
	if !slices.Equal(got, expected) {
		t.Errorf("got paths and schema counts %q, expected %q", got, expected)
	}
}

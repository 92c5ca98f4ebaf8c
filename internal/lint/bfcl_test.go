package lint_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/wield/wield/eval"
	"github.com/wield/wield/internal/lint"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
)

// TestFindingsOnBFCL checks the figures in docs/descriptions.md. A higher count may be a
// new false positive, and a lower one a missed defect. With -v it logs every finding.
func TestFindingsOnBFCL(t *testing.T) {
	tools := map[string]bool{}              // keyed by name, description and schema
	flagged := map[string]map[string]bool{} // the keys of the tools with each class of finding
	errorRules := map[string]string{}       // keyed by tool name
	for _, file := range []string{"simple_python", "multiple", "parallel_multiple", "irrelevance"} {
		cases, err := eval.ReadFile(testenv.GetSharedPath(t, "bfcl/"+file+".jsonl"))
		testutil.RequireNoError(t, err)
		for _, c := range cases {
			keys := map[string]string{}
			for _, tool := range c.Tools {
				keys[tool.Name()] = fmt.Sprintf("%s\t%s\t%s", tool.Name(), tool.Description(), tool.Schema())
				tools[keys[tool.Name()]] = true
			}
			for _, f := range lint.Tools(c.Tools) {
				for _, class := range []string{string(f.Severity), string(f.Severity) + " " + f.Rule} {
					if flagged[class] == nil {
						flagged[class] = map[string]bool{}
					}
					flagged[class][keys[f.Tool]] = true
				}
				if f.Severity == lint.Error {
					errorRules[f.Tool] = f.Rule
				}
				if testing.Verbose() {
					t.Logf("%s\t%s\t%s", f, f.Param, keys[f.Tool])
				}
			}
		}
	}

	counts := map[string]int{"tools": len(tools)}
	for class, keys := range flagged {
		counts[class] = len(keys)
	}
	t.Logf("distinct tools: %v", counts)
	expectedCounts := map[string]int{
		"tools": 1250,
		"error": 4, "error description": 3, "error name": 1,
		"advice": 236, "advice alike": 3, "advice description": 27, "advice example": 61, "advice name": 163, "advice param": 7,
	}
	if !maps.Equal(counts, expectedCounts) {
		t.Errorf("got counts %v, expected %v", counts, expectedCounts)
	}
	expectedErrorRules := map[string]string{
		"banking_service": "name", "create_histogram": "description", "museum_info": "description",
	}
	if !maps.Equal(errorRules, expectedErrorRules) {
		t.Errorf("got errors %v, expected %v", errorRules, expectedErrorRules)
	}
}

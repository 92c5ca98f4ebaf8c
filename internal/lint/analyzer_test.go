package lint_test

import (
	"testing"

	"golang.org/x/tools/go/analysis/analysistest"

	"github.com/wield/wield/internal/lint"
)

func TestAnalyzer(t *testing.T) {
	analyzer := lint.NewAnalyzer()
	if err := analyzer.Flags.Set("strict", "true"); err != nil {
		t.Fatal(err)
	}
	analysistest.RunWithSuggestedFixes(t, analysistest.TestData(), analyzer, "tools")
}

package doctest

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"

	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
)

var (
	tableRowPattern = regexp.MustCompile(`(?m)^\| (\w*) ?\| (\x60.*?) \|`)
	fileNamePattern = regexp.MustCompile(`\w+\.go`)
)

// readFileLayers returns the layer of each file in the architecture page's table of the root package, counted from 1.
func readFileLayers(t *testing.T) map[string]int {
	page, err := os.ReadFile(filepath.Join(testenv.GetRootDir(), "docs", "architecture.md"))
	testutil.RequireNoError(t, err)
	_, section, _ := strings.Cut(string(page), "## The root package")
	section, _, _ = strings.Cut(section, "\n## ")
	layers, layer := map[string]int{"doc.go": 1}, 0
	for _, row := range tableRowPattern.FindAllStringSubmatch(section, -1) {
		if row[1] != "" {
			layer++
		}
		for _, name := range fileNamePattern.FindAllString(row[2], -1) {
			layers[name] = layer
		}
	}
	if layer != 3 {
		t.Fatalf("the table has %d layers, expected 3", layer)
	}
	return layers
}

func TestRootFilesUseOnlyEarlierLayers(t *testing.T) {
	layers := readFileLayers(t)
	loaded, err := packages.Load(&packages.Config{Mode: packages.LoadSyntax, Dir: testenv.GetRootDir()}, ".")
	testutil.RequireNoError(t, err)
	root := loaded[0]
	if len(root.Errors) > 0 || len(root.GoFiles) != len(layers) {
		t.Fatalf("the root package has %d files and the errors %v, and docs/architecture.md lists %d", len(root.GoFiles), root.Errors, len(layers))
	}
	for _, path := range root.GoFiles {
		if layers[filepath.Base(path)] == 0 {
			t.Errorf("docs/architecture.md does not list %s", path)
		}
	}
	for identifier, object := range root.TypesInfo.Uses {
		use, definitionFile := root.Fset.Position(identifier.Pos()), filepath.Base(root.Fset.Position(object.Pos()).Filename)
		if object.Pkg() == root.Types && layers[definitionFile] > layers[filepath.Base(use.Filename)] {
			t.Errorf("%s uses %s, which %s defines in a later layer", use, object.Name(), definitionFile)
		}
	}
}

package doctest

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield/internal/testenv"
)

// readFiles returns the repository's files with the extension ext, except test data, keyed by path.
func readFiles(t *testing.T, ext string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(testenv.GetRootDir(), func(path string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && (d.Name() == "testdata" || d.Name() == "node_modules" || d.Name()[0] == '.') && path != testenv.GetRootDir():
			return fs.SkipDir
		case filepath.Ext(path) != ext:
			return nil
		}
		data, err := os.ReadFile(path)
		files[path] = strings.ReplaceAll(string(data), "\r\n", "\n")
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), ext, err)
	}
	return files
}

// normalizeSpace removes blank lines, collapses white space, and puts a newline on both sides of each line.
func normalizeSpace(code string) string {
	var b strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return b.String()
}

// containsSnippet reports whether source contains the lines of snippet, in which "// ..." matches any lines.
func containsSnippet(source, snippet string) bool {
	for segment := range strings.SplitSeq(normalizeSpace(snippet), "\n// ...\n") {
		var found bool
		if _, source, found = strings.Cut(source, segment); !found {
			return false
		}
	}
	return true
}

var (
	goBlockPattern = regexp.MustCompile("(?ms)^\\s*```go\n(.*?)^\\s*```")
	linkPattern    = regexp.MustCompile(`(?:\]\(|src=")([^)"#:\s]+)[)"#]`)
	codePattern    = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
)

// Every Go snippet is an excerpt of a file that the tests compile.
func TestSnippetsAreCompiled(t *testing.T) {
	var sources []string
	for _, source := range readFiles(t, ".go") {
		if !strings.Contains(source, "//go:build ignore\n") {
			sources = append(sources, normalizeSpace(source))
		}
	}
	for path, text := range readFiles(t, ".md") {
	snippets:
		for _, m := range goBlockPattern.FindAllStringSubmatch(text, -1) {
			for _, source := range sources {
				if containsSnippet(source, m[1]) {
					continue snippets
				}
			}
			t.Errorf("%s: no Go file has this snippet:\n%s", path, m[1])
		}
	}
}

func TestLinksResolve(t *testing.T) {
	for path, text := range readFiles(t, ".md") {
		for _, m := range linkPattern.FindAllStringSubmatch(codePattern.ReplaceAllString(text, ""), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(path), m[1])); err != nil {
				t.Errorf("%s: broken link to %s", path, m[1])
			}
		}
	}
}

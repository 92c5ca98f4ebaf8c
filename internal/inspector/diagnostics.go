package inspector

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// A diagnostic is one error of a build, with the surrounding source if it has a position.
type diagnostic struct {
	Message  string   `json:"message"`
	Position string   `json:"position,omitempty"`
	Line     int      `json:"line,omitempty"`
	First    int      `json:"first,omitempty"` // the number of Source's first line
	Source   []string `json:"source,omitempty"`

	dir string
}

const (
	contextLines = 2
	maxExcerpts  = 10 // Later errors are usually consequences of the first ones.
)

var positionPattern = regexp.MustCompile(`^((.+?\.go):(\d+)(?::\d+)?): (.*)`)

func parseDiagnostics(err error) []diagnostic {
	if err == nil {
		return nil
	}
	var diagnostics []diagnostic
	for line := range strings.SplitSeq(err.Error(), "\n") {
		match, last := positionPattern.FindStringSubmatch(line), len(diagnostics)-1
		switch {
		case match != nil && line[0] != '\t':
			f := diagnostic{Position: match[1], Message: match[4]}
			if len(diagnostics) < maxExcerpts {
				f.Line, _ = strconv.Atoi(match[3]) // An overflowing line number matches no source.
				f.loadExcerpt(match[2])
			}
			diagnostics = append(diagnostics, f)
		case last >= 0:
			diagnostics[last].Message += "\n" + line
		default:
			diagnostics = append(diagnostics, diagnostic{Message: line})
		}
	}
	return diagnostics
}

func (f *diagnostic) loadExcerpt(file string) {
	data, err := os.ReadFile(file)
	if err != nil {
		return // Generated code has no file.
	}
	f.dir = filepath.Dir(file)
	lines := strings.Split(strings.ReplaceAll(string(data), "\r\n", "\n"), "\n")
	if f.Line >= 1 && f.Line <= len(lines) {
		f.First = max(1, f.Line-contextLines)
		f.Source = lines[f.First-1 : min(len(lines), f.Line+contextLines)]
	}
}

package schema_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/schema"
)

func readRows[T any](t testing.TB, path string) []T {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var all []T
	for d := json.NewDecoder(bytes.NewReader(data)); ; {
		var row T
		if err := d.Decode(&row); errors.Is(err, io.EOF) {
			return all
		} else if err != nil {
			t.Fatal(err)
		}
		all = append(all, row)
	}
}

func parseSchema(t testing.TB, doc string) *schema.Schema {
	t.Helper()
	s, err := schema.Parse([]byte(doc))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func deriveArgs[T any](t testing.TB, notes ...schema.Note) *schema.Schema {
	t.Helper()
	s, err := schema.Args(reflect.TypeFor[T](), notes...)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func isEqualJSON(a, b string) bool {
	x, _, errX := jsontree.Parse(a, 0)
	y, _, errY := jsontree.Parse(b, 0)
	return errX == nil && errY == nil && jsontree.Equal(x, y)
}

// checkAccepted checks that reading raw gives expected, and that reading the result again changes nothing.
func checkAccepted(t *testing.T, s *schema.Schema, raw, expected string) {
	t.Helper()
	clean, _, err := s.Read([]byte(raw), nil)
	if err != nil || !json.Valid(clean) || !isEqualJSON(string(clean), expected) {
		t.Fatalf("Read(%.200s) = %.200s, %v; expected %.200s", raw, clean, err, expected)
	}
	if again, repairs, err := s.Read(clean, nil); err != nil || !bytes.Equal(again, clean) || len(repairs) > 0 {
		t.Errorf("Read(%s) again = %s, %q, %v", clean, again, repairs, err)
	}
}

// checkRejected checks that raw is rejected at exactly the expected paths.
func checkRejected(t *testing.T, s *schema.Schema, raw string, expected ...string) (message string) {
	t.Helper()
	clean, _, err := s.Read([]byte(raw), nil)
	var schemaErr *schema.Error
	if !errors.As(err, &schemaErr) {
		t.Fatalf("Read(%.200s) = %.200s, %v; expected problems at %q", raw, clean, err, expected)
	}
	var got []string
	for _, p := range schemaErr.Problems {
		got = append(got, p.Path)
		if !strings.Contains(err.Error(), p.Path) {
			t.Errorf("the error does not name %s: %v", p.Path, err)
		}
	}
	slices.Sort(expected)
	if !slices.Equal(got, expected) {
		t.Errorf("Read(%.200s) has problems at %q, expected %q: %v", raw, got, expected, err)
	}
	return err.Error()
}

func TestArgumentCases(t *testing.T) {
	cases := readRows[struct {
		ID, Raw  string
		Schema   json.RawMessage
		Expected json.RawMessage `json:"want"`
		Reject   []string
	}](t, "testdata/arguments.jsonl")
	if len(cases) == 0 {
		t.Fatal("no cases")
	}
	for _, c := range cases {
		t.Run(c.ID, func(t *testing.T) {
			// The second document has a keyword that enables the full validator.
			for _, doc := range []string{string(c.Schema), `{"not":{"type":"null"},` + string(c.Schema[1:])} {
				if s := parseSchema(t, doc); c.Reject != nil {
					t.Log(checkRejected(t, s, c.Raw, c.Reject...))
				} else {
					checkAccepted(t, s, c.Raw, string(c.Expected))
				}
			}
		})
	}
}

func TestBFCLToolsParse(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(testenv.GetSharedPath(t, "bfcl"), "*.jsonl"))
	count := 0
	for _, file := range files {
		for _, row := range readRows[struct {
			Tools []struct {
				Name       string
				Parameters json.RawMessage
			}
		}](t, file) {
			for _, tool := range row.Tools {
				count++
				s, err := schema.Parse(tool.Parameters)
				if err != nil {
					t.Errorf("%s: %v", tool.Name, err)
					continue
				}
				if !isEqualJSON(string(s.JSON()), string(tool.Parameters)) {
					t.Errorf("%s: JSON() = %s, expected %s", tool.Name, s.JSON(), tool.Parameters)
				}
				// An invalid default must never be reported as the model's error.
				var schemaErr *schema.Error
				if _, _, err := s.Read(nil, nil); errors.As(err, &schemaErr) {
					for _, p := range schemaErr.Problems {
						if !strings.HasPrefix(p.Message, "missing") || strings.Count(p.Path, "/") != 1 {
							t.Errorf("%s: %v", tool.Name, p)
						}
					}
				}
			}
		}
	}
	t.Logf("%d tools", count)
	if count < 1000 {
		t.Errorf("found only %d tools", count)
	}
}

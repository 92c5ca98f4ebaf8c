package toolsearch_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/toolsearch"
)

func newTool(name, description, properties string, opts ...wield.Option) *wield.Tool {
	return wield.Must(wield.RawTool(name, description, []byte(`{"type":"object","properties":{`+properties+`}}`),
		func(_ context.Context, args json.RawMessage) (string, error) { return name + string(args), nil }, opts...))
}

func getToolNames(tools []*wield.Tool) []string {
	var list []string
	for _, t := range tools {
		list = append(list, t.Name())
	}
	return list
}

func TestFind(t *testing.T) {
	index := toolsearch.New([]*wield.Tool{
		newTool("get_weather", "查询城市的当前天气。", `"city":{"type":"string","description":"城市名"}`),
		newTool("get_air_quality", "查询城市的空气质量指数。", ""),
		newTool("listGitHubIssues", "", ""),
		newTool("convert", "Converts an amount.", `"to":{"anyOf":[{"enum":["kelvin","rankine"]}]}`),
		newTool("ship", "Sends parcels.", `"address":{"type":"object","properties":{"postcode":{"type":"string"}}}`),
		newTool("do", "", ""),
	})
	for query, expected := range map[string]string{
		"杭州今天天气如何？":              "get_weather",
		"北京的空气怎么样":               "get_air_quality",
		"open issue on github":   "listGitHubIssues",
		"what is 5 in ＫＥＬＶＩＮ?":   "convert",
		"I need it by postcodes": "ship",
		"shipping a parcel":      "ship",
		"currency conversion":    "convert",
		"do":                     "do",
	} {
		if got := getToolNames(index.Find(query, 1)); !slices.Equal(got, []string{expected}) {
			t.Errorf("Find(%q) = %v, expected %s", query, got, expected)
		}
	}
	for _, query := range []string{"", "the of", "zebra", "\xff"} {
		if got := index.Find(query, 5); len(got) > 0 {
			t.Errorf("Find(%q) = %v, expected nothing", query, getToolNames(got))
		}
	}
	if got := append(index.Find("ship", 0), toolsearch.New(nil).Find("ship", 1<<62)...); len(got) > 0 {
		t.Errorf("found %v with k = 0 or in an empty index", getToolNames(got))
	}
}

type question struct{ text, expectedTool string }

// loadBFCL returns the tools of files, keeping the first of each name, and their questions.
func loadBFCL(t testing.TB, files ...string) (tools []*wield.Tool, questions []question) {
	seen := map[string]bool{}
	for _, file := range files {
		data, err := os.ReadFile(testenv.GetSharedPath(t, "bfcl/"+file+".jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var row struct {
				Messages []struct{ Content string }
				Tools    []struct {
					Name, Description string
					Parameters        json.RawMessage
				}
				Calls []struct{ Name string }
			}
			if err := json.Unmarshal(line, &row); err != nil {
				t.Fatal(err)
			}
			for _, d := range row.Tools {
				if !seen[d.Name] {
					seen[d.Name] = true
					tools = append(tools, wield.Must(wield.RawTool(d.Name, d.Description, d.Parameters, nil)))
				}
			}
			for _, call := range row.Calls {
				questions = append(questions, question{row.Messages[len(row.Messages)-1].Content, call.Name})
			}
		}
	}
	return tools, slices.Compact(questions)
}

func TestRecallOnBFCL(t *testing.T) {
	for _, test := range []struct {
		files     []string
		minRecall float64
	}{
		{[]string{"parallel_multiple"}, 0.85}, // Each question expects several tools among its five results.
		{[]string{"simple_python", "multiple"}, 0.95},
	} {
		t.Run(test.files[0], func(t *testing.T) {
			tools, questions := loadBFCL(t, test.files...)
			index, hitCount := toolsearch.New(tools), 0
			for _, q := range questions {
				if slices.Contains(getToolNames(index.Find(q.text, 5)), q.expectedTool) {
					hitCount++
				}
			}
			recall := float64(hitCount) / float64(len(questions))
			t.Logf("%d tools: the expected tool is in the top five for %d of %d (%.1f%%)", len(tools), hitCount, len(questions), 100*recall)
			if recall < test.minRecall {
				t.Errorf("expected at least %.0f%%", 100*test.minRecall)
			}
		})
	}
}

// loadTenThousandTools repeats the BFCL tools under new names, which preserves the frequency of each term.
func loadTenThousandTools(b *testing.B) ([]*wield.Tool, []question) {
	base, questions := loadBFCL(b, "simple_python", "multiple", "parallel_multiple", "irrelevance")
	tools := make([]*wield.Tool, 10000)
	for i := range tools {
		tools[i] = base[i%len(base)].With(wield.Name(fmt.Sprint(base[i%len(base)].Name(), "_", i)))
	}
	return tools, questions
}

func BenchmarkFindIn10000(b *testing.B) {
	tools, questions := loadTenThousandTools(b)
	index := toolsearch.New(tools)
	for i := 0; b.Loop(); i++ {
		index.Find(questions[i%len(questions)].text, 5)
	}
}

func BenchmarkNew10000(b *testing.B) {
	tools, _ := loadTenThousandTools(b)
	for b.Loop() {
		toolsearch.New(tools)
	}
}

func FuzzFind(f *testing.F) {
	f.Add("getHTTPServers 天气 ｆｕｌｌ running\xff")
	f.Fuzz(func(t *testing.T, text string) {
		index := toolsearch.New([]*wield.Tool{newTool("a", text, ""), newTool("b", "", "")})
		if got := getToolNames(index.Find(text, 2)); text != "b" && slices.Contains(got, "b") && !slices.Contains(got, "a") {
			t.Errorf("a query equal to the description of tool a found %v", got)
		}
	})
}

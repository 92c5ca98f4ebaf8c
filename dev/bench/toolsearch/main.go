// Command toolsearch times tool search on synthetic tools, and prints a Markdown table.
//
// Words are drawn from a vocabulary of 20,000 by Zipf's law, as in real text, so
// that most queries contain words which thousands of tools share.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/toolsearch"
	"github.com/wield/wield/wieldtest"
)

func main() {
	if err := runBenchmark(os.Stdout, 1000, 10_000, 100_000); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(w io.Writer, sizes ...int) error {
	r := rand.New(rand.NewPCG(1, 2))
	vocabulary := make([]string, 20_000)
	for i := range vocabulary {
		for range 4 + r.IntN(6) {
			vocabulary[i] += string(rune('a' + r.IntN(26)))
		}
	}
	zipf := rand.NewZipf(r, 1.1, 2, uint64(len(vocabulary)-1))
	generateWords := func(n int, sep string) string {
		list := make([]string, n)
		for i := range list {
			list[i] = vocabulary[zipf.Uint64()]
		}
		return strings.Join(list, sep)
	}

	fmt.Fprintln(w, "| tools | index, ms | query of 15 words, median µs | 99th percentile, µs | a run with one search, ms |\n|--:|--:|--:|--:|--:|")
	for _, size := range sizes {
		tools := make([]*wield.Tool, size)
		for i := range tools {
			schema := fmt.Sprintf(`{"type":"object","properties":{"a":{"description":%q},"b":{"description":%q}}}`, generateWords(10, " "), generateWords(10, " "))
			tools[i] = wield.Must(wield.RawTool(fmt.Sprint(generateWords(3, "_"), i), generateWords(15, " "), []byte(schema), nil))
		}
		start := time.Now()
		index := toolsearch.New(tools)
		indexDuration := time.Since(start)

		queryDurations := make([]time.Duration, 1000)
		for i := range queryDurations {
			query := generateWords(15, " ")
			start = time.Now()
			found := index.Find(query, 5)
			queryDurations[i] = time.Since(start)
			if len(found) != 5 {
				return fmt.Errorf("%q found %d tools", query, len(found))
			}
		}
		runDurations := make([]time.Duration, 21)
		agent := index.Attach(wield.Agent{Model: wieldtest.Always(wieldtest.From(func(req *wield.Request) wieldtest.Turn {
			if len(req.Messages) > 1 {
				return wieldtest.Say("done")
			}
			return wieldtest.Call("search_tools", fmt.Sprintf(`{"query":%q}`, generateWords(5, " ")))
		}))})
		for i := range runDurations {
			start = time.Now()
			if _, err := agent.Run(context.Background(), wield.User(generateWords(15, " "))); err != nil {
				return err
			}
			runDurations[i] = time.Since(start)
		}
		slices.Sort(queryDurations)
		slices.Sort(runDurations)
		fmt.Fprintf(w, "| %d | %d | %d | %d | %.2f |\n", size, indexDuration.Milliseconds(), queryDurations[500].Microseconds(), queryDurations[990].Microseconds(), runDurations[10].Seconds()*1000)
	}
	return nil
}

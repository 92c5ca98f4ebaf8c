// Package toolsearch lets an agent have hundreds or thousands of tools. Instead of
// all of them, the model is given the few that match the first user message, and a
// tool that searches for more.
//
// Tools are ranked by BM25 over their names, descriptions, parameters and enum
// values, in English and Chinese. Set [Index.Rank] to rank them another way.
package toolsearch

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/jsontree"
	"github.com/wield/wield/internal/schemawalk"
)

const defaultLimit = 5

// An Index holds tools to search. It is safe for concurrent use, once its fields are set.
type Index struct {
	// Limit is the maximum number of tools that a search gives the model. Zero means 5.
	Limit int

	// Rank, if set, ranks tools for the model in place of [Index.Find], best
	// first. Tools that are not in the index, or that the caller may not use, are
	// removed from its result, so it should return more than Limit tools.
	Rank func(ctx context.Context, query string) ([]*wield.Tool, error)

	tools         []*wield.Tool
	postings      map[string][]posting
	scoreBuffers  sync.Pool      // of *[]float32, with one zeroed score for each tool
	indexByName   map[string]int // indexes into tools
	deferredTools func() []*wield.Tool
}

// A posting is the score that a term contributes to a tool that contains it.
type posting struct {
	toolIndex int32
	score     float32
}

// A field is a part of a tool's text. Term frequencies are normalized per field, so
// that a long parameter list does not outweigh the name.
type field int

const (
	fieldName field = iota
	fieldDescription
	fieldParameters
	fieldCount
)

// The BM25F parameters k1 and b.
const (
	termSaturation      = 1.2
	lengthNormalization = 0.75
)

var fieldWeights = [fieldCount]float64{fieldName: 2, fieldDescription: 1, fieldParameters: 0.5}

// New returns an index of tools.
func New(tools []*wield.Tool) *Index {
	x := &Index{
		tools:       slices.DeleteFunc(slices.Clone(tools), func(t *wield.Tool) bool { return t == nil }),
		postings:    map[string][]posting{},
		indexByName: make(map[string]int, len(tools)),
	}
	x.scoreBuffers.New = func() any { return new(make([]float32, len(x.tools))) }
	x.deferredTools = sync.OnceValue(func() []*wield.Tool {
		deferred := make([]*wield.Tool, len(x.tools))
		for i, t := range x.tools {
			deferred[i] = t.With(wield.Deferred())
		}
		return deferred
	})

	toolTerms := make([][fieldCount][]string, len(x.tools))
	var meanLength [fieldCount]float64
	for i, t := range x.tools {
		x.indexByName[t.Name()] = i
		toolTerms[i] = [fieldCount][]string{appendTerms(nil, t.Name()), appendTerms(nil, t.Description()), extractSchemaTerms(t)}
		for f, terms := range toolTerms[i] {
			meanLength[f] += float64(len(terms)) / float64(len(x.tools))
		}
	}
	frequencies := map[string]float64{}
	for i := range toolTerms {
		clear(frequencies)
		for f, terms := range toolTerms[i] {
			for _, term := range terms {
				frequencies[term] += fieldWeights[f] / (1 - lengthNormalization + lengthNormalization*float64(len(terms))/meanLength[f])
			}
		}
		for term, frequency := range frequencies {
			x.postings[term] = append(x.postings[term], posting{int32(i), float32(frequency / (termSaturation + frequency))})
		}
	}
	for _, postings := range x.postings {
		inverseFrequency := math.Log(1 + (float64(len(x.tools)-len(postings))+0.5)/(float64(len(postings))+0.5))
		for i := range postings {
			postings[i].score *= float32(inverseFrequency)
		}
	}
	return x
}

// extractSchemaTerms returns the terms of the parameter names, type names, descriptions and enum values in the schema of t.
func extractSchemaTerms(t *wield.Tool) (terms []string) {
	root, _, err := jsontree.Parse(string(t.Schema()), 0)
	if err != nil {
		return nil
	}
	schemas := schemawalk.Expand(root, root)
	for _, parameter := range schemawalk.Parameters(root) {
		terms = appendTerms(terms, parameter.Name)
		schemas = append(schemas, parameter.Schemas...)
	}
	visited := make(map[*jsontree.Value]bool, len(schemas))
	for _, schema := range schemas {
		if visited[schema] {
			continue
		}
		visited[schema] = true
		for _, keyword := range schema.Items {
			switch keyword.Key {
			case "$defs", "definitions":
				for _, definition := range keyword.Items {
					terms = appendTerms(terms, definition.Key)
				}
			case "description", "title", "const", "enum":
				keyword.Walk(func(v *jsontree.Value) {
					if v.Kind == jsontree.String {
						terms = appendTerms(terms, v.Text)
					}
				})
			}
		}
	}
	return terms
}

// Find returns the k tools that match query best, best first. It omits tools that
// share no term with query. A tool whose name equals query comes first.
func (x *Index) Find(query string, k int) []*wield.Tool {
	return x.findAllowed(query, k, func(*wield.Tool) bool { return true })
}

func (x *Index) findAllowed(query string, k int, isAllowed func(*wield.Tool) bool) []*wield.Tool {
	if k <= 0 {
		return nil
	}
	buffer := x.scoreBuffers.Get().(*[]float32)
	scores := *buffer
	defer func() {
		clear(scores)
		x.scoreBuffers.Put(buffer)
	}()

	queryTerms := appendTerms(nil, query)
	slices.Sort(queryTerms)
	for _, term := range slices.Compact(queryTerms) {
		for _, p := range x.postings[term] {
			scores[p.toolIndex] += p.score
		}
	}
	if i, ok := x.indexByName[query]; ok {
		scores[i] = math.MaxFloat32
	}

	topIndexes := make([]int, 0, min(k, len(scores))+1)
	var threshold float32 // A tool must score more than this to enter topIndexes.
	for i, score := range scores {
		if score <= threshold || !isAllowed(x.tools[i]) {
			continue
		}
		position, _ := slices.BinarySearchFunc(topIndexes, score, func(j int, score float32) int {
			if scores[j] >= score { // In a tie, the tool with the lower index ranks first.
				return -1
			}
			return 1
		})
		topIndexes = slices.Insert(topIndexes, position, i)
		if len(topIndexes) >= k {
			topIndexes, threshold = topIndexes[:k], scores[topIndexes[k-1]]
		}
	}
	found := make([]*wield.Tool, len(topIndexes))
	for i, j := range topIndexes {
		found[i] = x.tools[j]
	}
	return found
}

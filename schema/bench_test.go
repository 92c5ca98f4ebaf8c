package schema_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/wield/wield/schema"
)

type searchArgs struct {
	Query string   `json:"query" description:"what to look for" min:"1"`
	Limit int      `json:"limit" description:"how many" default:"10" min:"1" max:"100"`
	Sort  string   `json:"sort" description:"the order" enum:"new|best" default:"best"`
	Exact bool     `json:"exact,omitempty" description:"match whole words"`
	Tags  []string `json:"tags,omitempty" description:"labels to have"`
}

type bulkArgs struct {
	Text    string       `json:"text,omitempty"`
	Numbers []int        `json:"numbers,omitempty"`
	Records []searchArgs `json:"records,omitempty"`
}

const validCall = `{"query":"green tea from Hangzhou","limit":20,"sort":"new","exact":true,"tags":["drink","leaf"]}`

func benchmarkRead[T any](b *testing.B, name, raw string) {
	s, text := deriveArgs[T](b), []byte(raw)
	run := func(name string, decode func(*T) error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if err := decode(new(T)); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	run(name, func(dst *T) error {
		_, _, err := s.Read(text, dst)
		return err
	})
	if json.Valid(text) {
		run(name+"-json.Unmarshal", func(dst *T) error { return json.Unmarshal(text, dst) })
	}
}

func BenchmarkRead(b *testing.B) {
	benchmarkRead[searchArgs](b, "clean", validCall)
	benchmarkRead[searchArgs](b, "defaults", `{"query":"green tea from Hangzhou"}`)
	benchmarkRead[searchArgs](b, "repaired", "```json\n{'query':'tea','limit':'20','sort':'New',}\n```")
	for _, mb := range []int{1, 10} {
		repeat := func(s string) string { return strings.Repeat(s, mb<<20/len(s)) }
		benchmarkRead[bulkArgs](b, fmt.Sprint("text-", mb, "MB"), `{"text":"`+repeat(`a line of a \"file\", 杭州\n`)+`"}`)
		benchmarkRead[bulkArgs](b, fmt.Sprint("numbers-", mb, "MB"), `{"numbers":[`+repeat("123456,")+`1]}`)
		benchmarkRead[bulkArgs](b, fmt.Sprint("records-", mb, "MB"), `{"records":[`+repeat(validCall+",")+validCall+`]}`)
	}
}

// BenchmarkDefine derives the schema of a type that is not cached.
func BenchmarkDefine(b *testing.B) {
	fields := reflect.VisibleFields(reflect.TypeFor[searchArgs]())
	types := make([]reflect.Type, b.N)
	for i := range types {
		fields[0].Name = fmt.Sprint("Q", b.N, "_", i)
		types[i] = reflect.StructOf(fields)
	}
	b.ReportAllocs()
	b.ResetTimer()
	for _, t := range types {
		if _, err := schema.Args(t); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkParse(b *testing.B) {
	doc := deriveArgs[searchArgs](b).JSON()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := schema.Parse(doc); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkEncode(b *testing.B) {
	s, v := deriveArgs[searchArgs](b), searchArgs{"tea", 20, "new", true, []string{"drink", "leaf"}}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := s.Encode(v); err != nil {
			b.Fatal(err)
		}
	}
}

//go:build realmodel

package main

import (
	"io"
	"testing"

	"github.com/wield/wield/provider"
)

// This test has a build tag, because inference needs an idle machine. It downloads the default model.
func TestDefaultModelAnswersQuestions(t *testing.T) {
	model, err := provider.Open("local:")
	if err != nil {
		t.Fatal(err)
	}
	defer model.(io.Closer).Close()
	// Processors round differently, which can change one answer.
	questions := []question{tuningQuestions[4], tuningQuestions[7], tuningQuestions[5]}
	if correctCount := askQuestions(t.Context(), t.Output(), model, questions); correctCount < len(questions)-1 {
		t.Errorf("%d of %d answers are correct, expected at most one wrong", correctCount, len(questions))
	}
}

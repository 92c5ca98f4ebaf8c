package gguf

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
)

// The token types, as llama.cpp numbers them.
const (
	normalToken      = 1
	controlToken     = 3 // omitted from generated text
	userDefinedToken = 4 // matched as one token, and kept in generated text
)

// preTokenizers maps an architecture and the steps of its pre-tokenizer to llama.cpp's name for them.
var preTokenizers = map[string]string{
	"llama Digits ByteLevel":  "smollm",
	"smollm3 Split ByteLevel": "smaug-bpe",
}

// A merge is a rule of byte-pair encoding: two tokens and a space between them.
type merge string

// UnmarshalJSON reads both forms that tokenizer.json has: a string, or an array of two.
func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair, " "))
	return err
}

// readTokenizer returns the GGUF metadata of the vocabulary and the chat template.
func readTokenizer(source fs.FS, c config) ([]keyValue, error) {
	var tokenizer struct {
		AddedTokens []struct {
			ID      uint32
			Content string
			Special bool
		} `json:"added_tokens"`
		PreTokenizer struct {
			Steps []struct{ Type string } `json:"pretokenizers"`
		} `json:"pre_tokenizer"`
		Model struct {
			Vocab  map[string]uint32
			Merges []merge
		}
	}
	if err := readJSON(source, tokenizerFile, &tokenizer); err != nil {
		return nil, err
	}
	steps := []string{c.Architecture}
	for _, step := range tokenizer.PreTokenizer.Steps {
		steps = append(steps, step.Type)
	}
	preTokenizer := preTokenizers[strings.Join(steps, " ")]
	if preTokenizer == "" {
		return nil, fmt.Errorf("%s: the pre-tokenizer is %q, expected that of SmolLM2 or SmolLM3", tokenizerFile, steps[1:])
	}
	vocabulary := tokenizer.Model.Vocab
	if tokenCount := len(vocabulary) + len(tokenizer.AddedTokens); int(c.VocabularySize) > tokenCount {
		return nil, fmt.Errorf("%s has %d tokens, but vocab_size is %d", tokenizerFile, tokenCount, c.VocabularySize)
	}
	tokens, tokenTypes := make([]string, c.VocabularySize), make([]int32, c.VocabularySize)
	var err error
	setToken := func(id uint32, text string, tokenType int32) {
		if id >= c.VocabularySize {
			err = fmt.Errorf("%s: token id %d exceeds vocab_size %d", tokenizerFile, id, c.VocabularySize)
			return
		}
		tokens[id], tokenTypes[id] = text, tokenType
	}
	for text, id := range vocabulary {
		setToken(id, text, normalToken)
	}
	for _, added := range tokenizer.AddedTokens {
		if added.Special {
			setToken(added.ID, added.Content, controlToken)
		} else {
			setToken(added.ID, added.Content, userDefinedToken)
		}
	}
	if err != nil {
		return nil, err
	}
	merges := make([]string, len(tokenizer.Model.Merges))
	for i, m := range tokenizer.Model.Merges {
		merges[i] = string(m)
	}
	template, err := readChatTemplate(source)
	if err != nil {
		return nil, err
	}
	return []keyValue{
		{"tokenizer.ggml.model", "gpt2"},
		{"tokenizer.ggml.pre", preTokenizer},
		{"tokenizer.ggml.tokens", tokens},
		{"tokenizer.ggml.token_type", tokenTypes},
		{"tokenizer.ggml.merges", merges},
		{"tokenizer.ggml.bos_token_id", c.BOS},
		{"tokenizer.ggml.eos_token_id", c.EOS},
		{"tokenizer.ggml.add_bos_token", false},
		{"tokenizer.chat_template", template},
	}, nil
}

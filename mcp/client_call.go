package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
)

// callTool calls the tool that the server lists as name.
func (r *remoteServer) callTool(ctx context.Context, name string, args json.RawMessage) (wield.Output, error) {
	token := strconv.FormatInt(r.callCount.Add(1), 10)
	r.progressContexts.Store(token, ctx)
	defer r.progressContexts.Delete(token)
	data, err := r.sendRequest(ctx, func(ctx context.Context, session *sdk.ClientSession) error {
		_, err := session.CallTool(ctx, &sdk.CallToolParams{Name: name, Arguments: args, Meta: sdk.Meta{"progressToken": token}})
		return err
	})
	var result callResult
	if err == nil {
		if err = jsonv2.Unmarshal(data, &result, lenientJSON); err != nil {
			err = unknownOutcomeError{fmt.Errorf("decode the result of tool %q: %w", name, err)}
		}
	}
	if err != nil {
		return wield.Output{}, r.newCallError(ctx, err)
	}
	out := result.toOutput()
	switch {
	case result.Type == "input_required":
		return wield.Output{}, wield.Errorf("The tool requires user input, which this MCP client does not support.")
	case result.IsError:
		if len(out.Files) > 0 {
			out.Text += fmt.Sprintf("\n[Files omitted, since an error result cannot contain them: %d.]", len(out.Files))
		}
		err = wield.Errorf("%s", r.redactor.redactText(cmp.Or(out.Text, "The tool failed.")))
		if result.Meta[unknownOutcomeKey] != nil {
			err = fmt.Errorf("%w: %w", err, wield.ErrUnknownOutcome)
		}
		return wield.Output{}, err
	case out.Text == "" && len(out.Files) == 0:
		out.Text = "ok"
	}
	return out, nil
}

// newCallError converts err, from a call that returned no result, to a redacted error with text for the model.
func (r *remoteServer) newCallError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if _, ok := errors.AsType[protocolError](err); ok {
		return wield.Errorf("%s", r.redactor.redactText(err.Error()))
	}
	if _, ok := errors.AsType[unknownOutcomeError](err); ok {
		return fmt.Errorf("%w %w: %w", wield.Errorf("The tool's server returned no result."), wield.ErrUnknownOutcome, r.redactError(err))
	}
	// The cause is not wrapped: a deadline error in the chain would mark the outcome as unknown.
	return fmt.Errorf("%w %s", wield.Errorf("The tool's server is not available, so the call was not run."), r.redactError(err).Error())
}

func (r *remoteServer) forwardProgress(_ context.Context, req *sdk.ProgressNotificationClientRequest) {
	token, _ := req.Params.ProgressToken.(string)
	if ctx, ok := r.progressContexts.Load(token); ok {
		wield.Report(ctx.(context.Context), wield.Progress{Text: req.Params.Message, Done: req.Params.Progress, Total: req.Params.Total})
	}
}

type callResult struct {
	Type       string                    `json:"resultType"`
	Content    []contentBlock            `json:"content"`
	Structured jsontext.Value            `json:"structuredContent"`
	IsError    bool                      `json:"isError"`
	Meta       map[string]jsontext.Value `json:"_meta"`
}

// A contentBlock is an element of a result's content, or the resource embedded in one.
type contentBlock struct {
	Type        string        `json:"type"`
	Text        *string       `json:"text"`
	Data        string        `json:"data"`
	Blob        string        `json:"blob"`
	MediaType   string        `json:"mimeType"`
	URI         string        `json:"uri"`
	Name        string        `json:"name"`
	Description string        `json:"description"`
	Resource    *contentBlock `json:"resource"`
}

// toOutput converts the result to text and files that a model accepts.
func (r callResult) toOutput() (out wield.Output) {
	var texts []string
	for _, b := range r.Content {
		text, file := b.toTextOrFile()
		if file != nil {
			out.Files = append(out.Files, *file)
		} else {
			texts = append(texts, text)
		}
	}
	if kind := r.Structured.Kind(); kind != 0 && kind != 'n' {
		_ = r.Structured.Compact(lenientJSON) // decoding has validated r.Structured
		out.JSON = string(r.Structured)
		isOnlyText := len(texts) == 1 && texts[0] == out.JSON
		if len(r.Content) == 0 || !isOnlyText && !r.hasRedundantStructuredContent() {
			texts = append(texts, out.JSON)
		}
	}
	out.Text = strings.Join(texts, "\n")
	return out
}

// hasRedundantStructuredContent reports whether every scalar in r.Structured also occurs in
// r.Content, as it does with most servers. The model then does not need to read both.
func (r callResult) hasRedundantStructuredContent() bool {
	contentValues := map[string]bool{}
	for _, b := range r.Content {
		contentValues[b.Type] = true
		b = *cmp.Or(b.Resource, &b)
		contentValues[b.Data], contentValues[b.Blob], contentValues[b.MediaType], contentValues[b.URI] = true, true, true, true
		if b.Text != nil {
			contentValues[*b.Text] = true
			if doc := jsontext.Value(*b.Text); doc.IsValid(lenientJSON) {
				for value := range iterateScalars(doc) {
					contentValues[value] = true
				}
			}
		}
	}
	for value := range iterateScalars(r.Structured) {
		if !contentValues[value] {
			return false
		}
	}
	return true
}

// iterateScalars yields the strings, numbers and literals in doc, except object member names.
func iterateScalars(doc []byte) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := jsontext.NewDecoder(bytes.NewBuffer(doc), lenientJSON)
		for token, err := dec.ReadToken(); err == nil; token, err = dec.ReadToken() {
			kind, tokenCount := dec.StackIndex(dec.StackDepth())
			isName := kind == '{' && tokenCount%2 == 1
			if !isName && !strings.ContainsRune("{}[]", rune(token.Kind())) && !yield(token.String()) {
				return
			}
		}
	}
}

// toTextOrFile returns the block as a file if every vendor accepts its media type, and otherwise as text.
func (b contentBlock) toTextOrFile() (string, *wield.File) {
	kind := b.Type
	b = *cmp.Or(b.Resource, &b)
	if kind == "resource_link" {
		return fmt.Sprintf("[Link: %s]", strings.Join(strings.Fields(b.Name+" "+b.URI+" "+b.Description), " ")), nil
	}
	heading := ""
	if b.URI != "" {
		heading = "[" + b.URI + "]\n"
	}
	if b.Text != nil {
		return heading + *b.Text, nil
	}
	data, err := base64.StdEncoding.DecodeString(cmp.Or(b.Data, b.Blob))
	mediaType, _, _ := strings.Cut(strings.ToLower(b.MediaType), ";")
	if err == nil && len(data) > 0 {
		switch mediaType {
		case "image/jpg":
			return "", &wield.File{MediaType: "image/jpeg", Name: parseFileName(b.URI), Data: data}
		case "image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf":
			return "", &wield.File{MediaType: mediaType, Name: parseFileName(b.URI), Data: data}
		}
		isText := strings.HasPrefix(mediaType, "text/") || strings.HasSuffix(mediaType, "json") || strings.HasSuffix(mediaType, "xml")
		if isText && utf8.Valid(data) {
			return heading + string(data), nil
		}
	}
	description := strings.Join(strings.Fields(kind+" "+b.URI+" "+mediaType), " ")
	return fmt.Sprintf("[Omitted unsupported content: %s, %d bytes.]", description, len(data)), nil
}

func parseFileName(uri string) string {
	if u, err := url.Parse(uri); err == nil && u.Path != "" {
		return path.Base(u.Path)
	}
	return ""
}

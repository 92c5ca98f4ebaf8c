package wield

import (
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"fmt"
	"reflect"
	"strings"
	"unicode/utf8"
)

// isJSONResult reports whether a result of type t is sent to the model as JSON.
func isJSONResult(t reflect.Type) bool {
	switch t {
	case nil, reflect.TypeFor[string](), reflect.TypeFor[struct{}](), reflect.TypeFor[Output](),
		reflect.TypeFor[[]byte](), reflect.TypeFor[File](), reflect.TypeFor[[]File]():
		return false
	}
	return true
}

// errUnencodable wraps ErrUnknownOutcome, so that the model does not repeat a side effect that succeeded.
var errUnencodable = Errorf("The tool ran, but its result cannot be shown. Do not repeat the call.%.0w", ErrUnknownOutcome)

// encodeOutput converts the value that the function returned to an Output.
func (t *Tool) encodeOutput(value any) (Output, error) {
	switch v := value.(type) {
	case string:
		return Output{Text: v}, nil
	case []byte: // Bytes are usually file contents, which a model cannot read as base64.
		if utf8.Valid(v) {
			return Output{Text: string(v)}, nil
		}
		return Output{Files: []File{{Data: v}}}, nil
	case struct{}:
		return Output{Text: "ok"}, nil
	case Output:
		return v, nil
	case File:
		return Output{Files: []File{v}}, nil
	case []File:
		return Output{Files: v}, nil
	case *Output:
		if v != nil {
			return *v, nil
		}
	case *File:
		if v != nil {
			return Output{Files: []File{*v}}, nil
		}
	}
	data, err := t.resultSchema.Encode(value)
	if err != nil {
		return Output{}, t.wrapError(fmt.Errorf("encode result: %w: %w", err, errUnencodable))
	}
	out := Output{JSON: string(data)}
	if out.JSON == "null" && !hasJSONMarshaler(value) { // A nil map or slice is an empty result.
		switch v := reflect.ValueOf(value); {
		case v.Kind() == reflect.Map:
			out.JSON = "{}"
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() != reflect.Uint8:
			out.JSON = "[]"
		}
	}
	out.Text = out.JSON
	if strings.HasPrefix(out.JSON, `"`) {
		err = json.Unmarshal(data, &out.Text)
	}
	return out, err
}

func hasJSONMarshaler(value any) bool {
	switch value.(type) {
	case json.Marshaler, jsonv2.MarshalerTo:
		return true
	}
	return false
}

// truncateText shortens text to maxBytes at a character boundary, and appends a notice for the model.
func truncateText(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	end := maxBytes
	for end > max(0, maxBytes-utf8.UTFMax) && !utf8.RuneStart(text[end]) {
		end--
	}
	return fmt.Sprintf("%s\n[Truncated: only the first %d of %d bytes are shown.]", text[:end], end, len(text))
}

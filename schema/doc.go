// Package schema derives JSON Schema from Go types, and decodes a model's output into Go values.
//
// [Args] and [Result] make a [Schema] from a type, and [Parse] from a document.
// [Schema.Read] repairs a model's text, adds defaults, validates it and decodes
// it. [Schema.Encode] writes a value. Numbers never pass through float64.
//
// # Types
//
//	bool                      boolean
//	int, int64                integer; overflow is an error at its path
//	other integers            integer, with its minimum and maximum (uint and uint64: minimum 0)
//	floats, json.Number       number
//	string                    string
//	time.Time                 string, format date-time
//	time.Duration             string, such as "30s"
//	[]byte                    string, in base64
//	big.Int                   integer
//	*T                        T or null
//	[]T, [N]T                 array
//	map[K]T                   object; K is a string, an integer or a text unmarshaler
//	struct                    object with the fields that encoding/json reads, in order, and no others
//	any, json.RawMessage      any JSON; a number in an any is a json.Number
//	with UnmarshalText        string; an error from the method is reported at its path
//	with only UnmarshalJSON   any JSON, likewise; give it its own schema to constrain it
//	  or UnmarshalJSONFrom
//	context.Context           left out
//
// Channels, functions, complex numbers and other interfaces are errors. A type
// is inlined wherever it is used; only recursive types go in "$defs". A
// [Note] adds what reflection cannot see: [Enum], [Names] and [Comments].
//
// A type gives its own schema with the method
//
//	JSONSchema() []byte
//
// which is called on a zero value. It may return a string or a json.RawMessage
// instead, or anything that encodes as a schema, as the method of that name for
// github.com/invopop/jsonschema does. That package's JSONSchemaExtend and
// JSONSchemaAlias work too.
//
// # Required fields
//
// A field is required unless it is a pointer (or is embedded through one), is
// tagged omitempty or omitzero, or has a default. The tag jsonschema:"required"
// overrides that.
//
// # Tags
//
//	json:"name,omitempty"   as encoding/json reads it
//	description:"text"      for the model to read
//	default:"text"          bare text for a type encoded as a string, and otherwise JSON
//	enum:"a|b"              or a JSON array, if a member has a | or spaces at its ends
//	min:"1" max:"9"         the value of a number or duration, the length of a string,
//	                        the count of a slice or map
//	pattern:"^[a-z]+$"      in the syntax of package regexp, with lookahead and lookbehind
//	format:"email"          enforced if JSON Schema defines it
//
// On a slice, enum, pattern and format apply to the items.
//
// The tags of two other packages are supported with their own meanings. For
// github.com/google/jsonschema-go that is jsonschema:"a description". For
// github.com/invopop/jsonschema it is jsonschema_description, jsonschema_extras
// and jsonschema:"required,enum=a,enum=b,minimum=1" with all its keywords except
// oneof_ref and anyof_ref. A keyword that it does not know is an error here.
//
// # Repairs
//
// Read repairs only input that has exactly one interpretation, at any depth, and
// never inside a string where a string is expected:
//
//   - blank text or null, for {}
//   - a Markdown fence around a complete object
//   - an object or array encoded once more, as a string
//   - trailing commas, single quotes, raw newlines and tabs in a string, and Python's True, False and None
//   - "5" or 5.0 for an integer, "2.5" for a number, "true" for a boolean
//   - null for an optional property that allows none, which counts as omitted
//   - an enum member in another letter case, or with surrounding spaces
//   - a key, or the whole object, given twice with the same value
//   - invalid Unicode, which becomes U+FFFD as in encoding/json
//
// Then absent properties get their defaults, even required ones; an absent
// object is not created just to hold them. Anything else is rejected: truncated
// text, two different objects, a key with two values, "1,000", 5.5 for an
// integer, a number for a string. A value that matches one branch of a union is
// never converted to match another.
//
// # Limits
//
// A text may have 32 MiB, 2,097,152 values and 200 levels of nesting. A number
// may have 1,000 digits and an exponent of 1,000. Exceeding a limit is an [Error].
package schema

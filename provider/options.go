package provider

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wield/wield/provider/internal/wire"
)

// DefaultRetries is the number of times a failed request is retried, unless [Retries] is given.
const DefaultRetries = 2

// An Option configures a model. If two options set the same value, the later one takes precedence.
type Option func(*settings) error

type settings struct {
	wire.Config
	baseURL           string
	key               *string
	header            http.Header
	retries           int
	project, location string
	customVendors     []Vendor
	forcePrompted     bool
}

func applyOptions(opts []Option) (*settings, error) {
	s := &settings{retries: DefaultRetries, header: http.Header{}}
	for _, opt := range opts {
		if opt == nil {
			continue
		}
		if err := opt(s); err != nil {
			return nil, fmt.Errorf("provider: %w", err)
		}
	}
	return s, nil
}

// newOption returns an option that calls f and cannot fail.
func newOption(f func(*settings)) Option {
	return func(s *settings) error {
		f(s)
		return nil
	}
}

// newRangeOption returns an option that calls f if low <= value <= high, and fails otherwise.
func newRangeOption(name string, value, low, high float64, f func(*settings)) Option {
	return func(s *settings) error {
		switch {
		case value >= low && value <= high:
			f(s)
			return nil
		case value > high || math.IsNaN(value):
			return fmt.Errorf("%s is %v, but must be from %v to %v", name, value, low, high)
		}
		return fmt.Errorf("%s is %v, but must be at least %v", name, value, low)
	}
}

// BaseURL sets the URL of the API, in the form that the vendor's own SDK accepts.
// With this option a missing key is not an error, since the server may need none.
func BaseURL(url string) Option { return newOption(func(s *settings) { s.baseURL = url }) }

// APIKey sets the API key, overriding the vendor's environment variable. If key is empty, none is sent.
func APIKey(key string) Option { return newOption(func(s *settings) { s.key = &key }) }

// HTTPClient sets the client that sends requests. With this option a missing key
// is not an error, since the client may add credentials itself.
func HTTPClient(client *http.Client) Option {
	return newOption(func(s *settings) { s.Client = client })
}

// Header sets a header on every request.
func Header(name, value string) Option {
	return newOption(func(s *settings) { s.header.Set(strings.TrimSpace(name), strings.TrimSpace(value)) })
}

// Project sets the Google Cloud project and location of a "vertex:" model, in
// place of GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION.
func Project(id, location string) Option {
	return newOption(func(s *settings) { s.project, s.location = id, location })
}

// Retries sets how many times a request is retried after a retryable error. See [Retrying].
func Retries(n int) Option {
	return newRangeOption("Retries", float64(n), 0, math.MaxInt, func(s *settings) { s.retries = n })
}

// StallTimeout sets how long the server may send nothing before the request fails.
// The default is five minutes for a streamed reply, and ten for a non-streamed one.
func StallTimeout(d time.Duration) Option {
	return newRangeOption("StallTimeout", d.Seconds(), 0, math.MaxInt64, func(s *settings) { s.StallTimeout = d })
}

// Logger sets the logger for warnings about omitted settings. The default is [slog.Default].
func Logger(logger *slog.Logger) Option { return newOption(func(s *settings) { s.Logger = logger }) }

// Temperature sets the sampling temperature, from 0 to 2, for models that accept it.
func Temperature(t float64) Option {
	return newRangeOption("Temperature", t, 0, 2, func(s *settings) { s.Temperature = &t })
}

// TopP sets the probability mass for nucleus sampling, from 0 to 1, for models that accept it.
func TopP(p float64) Option {
	return newRangeOption("TopP", p, 0, 1, func(s *settings) { s.TopP = &p })
}

// MaxTokens limits the output tokens of one reply, including reasoning. Zero means
// the vendor's own limit, or 20,000 for Claude, which requires a limit.
func MaxTokens(n int) Option {
	return newRangeOption("MaxTokens", float64(n), 0, math.MaxInt32, func(s *settings) { s.MaxTokens = n })
}

var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Effort sets how much the model reasons: "none", "minimal", "low", "medium",
// "high", "xhigh" or "max". A model that does not support level gets the nearer of
// "low" and "high". The empty string selects the model's default.
func Effort(level string) Option {
	return func(s *settings) error {
		s.Effort = strings.ToLower(strings.TrimSpace(level))
		if s.Effort != "" && !slices.Contains(efforts, s.Effort) {
			return fmt.Errorf("the effort %q is not one of: %s", level, strings.Join(efforts, ", "))
		}
		return nil
	}
}

// Strict makes the vendor constrain the model's arguments to their schema, for each
// tool whose schema allows that. Arguments are validated with or without it.
func Strict() Option { return newOption(func(s *settings) { s.Strict = true }) }

// reservedFields are the request members that are derived from the conversation.
var reservedFields = []string{"messages", "input", "contents", "system", "instructions", "systemInstruction", "stream"}

// Field sets a top-level member of every request to the JSON of value, for vendor
// features that wield has no option for. An object is merged into the one that wield
// sends under that name, and nil removes a member. The items of "tools" are appended
// to the program's tools, for tools that the vendor runs itself.
func Field(name string, value any) Option {
	text, err := json.Marshal(value) // encoded now, so that a later change to value has no effect
	return func(s *settings) error {
		switch {
		case err != nil:
			return fmt.Errorf("the field %q: %w", name, err)
		case slices.Contains(reservedFields, name):
			return fmt.Errorf("the field %q comes from the conversation, and cannot be set", name)
		case name == "tools":
			return s.setHostedTools(text)
		}
		if s.Fields == nil {
			s.Fields = map[string]any{}
		}
		s.Fields[name] = decodeFieldValue(text)
		return nil
	}
}

func (s *settings) setHostedTools(text []byte) (err error) {
	var tools []jsontext.Value
	if wire.DecodeJSON(text, &tools) != nil {
		return errors.New(`the field "tools" must be a slice`)
	}
	s.HostedTools, err = wire.EncodeItems(tools...)
	return err
}

// decodeFieldValue decodes objects as maps and null as nil, and keeps all other values as raw JSON.
func decodeFieldValue(text jsontext.Value) any {
	var members map[string]jsontext.Value
	if bytes.Equal(text, []byte("null")) {
		return nil
	}
	if wire.DecodeJSON(text, &members) != nil {
		return text
	}
	object := make(map[string]any, len(members))
	for name, value := range members {
		object[name] = decodeFieldValue(value)
	}
	return object
}

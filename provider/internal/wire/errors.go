package wire

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/credentials"
)

// NewMalformedError returns the error for a reply that cannot be used.
func NewMalformedError(retryable bool, format string, args ...any) error {
	return &wield.ModelError{Kind: wield.KindMalformed, Retryable: retryable, Message: fmt.Sprintf(format, args...)}
}

// NewCutOffError returns the error for a stream that ended before the reply was complete.
func NewCutOffError() error {
	return &wield.ModelError{Kind: wield.KindCutOff, Retryable: true, Message: "the stream ended before the reply was complete"}
}

// NewAbortedError returns the error for a reply that the server reports as aborted.
func NewAbortedError(reason string) error {
	return &wield.ModelError{Kind: wield.KindOverloaded, Retryable: true, Message: "the server aborted the reply: " + reason}
}

// AddDiscardedUsage returns a copy of the [wield.ModelError] in err whose Usage includes that
// of earlier, discarded attempts. It copies because a model may return the same error again.
// If err has no ModelError or discarded is zero, it returns err.
func AddDiscardedUsage(err error, discarded wield.Usage) error {
	modelErr, ok := errors.AsType[*wield.ModelError](err)
	if !ok || discarded == (wield.Usage{}) {
		return err
	}
	withUsage := *modelErr
	withUsage.Usage = withUsage.Usage.Add(discarded)
	return &withUsage
}

func newTooLargeError() error {
	return NewMalformedError(false, "the reply exceeds the limit of %d MiB", MaxReplyBytes>>20)
}

// An errorResponse is an error object in any vendor's format. Each vendor sets a subset of these members.
type errorResponse struct {
	Error     RawValue `json:"error"`
	Detail    RawValue `json:"detail"`
	Message   RawValue `json:"message"`
	Type      RawValue `json:"type"`
	Code      RawValue `json:"code"`
	Status    RawValue `json:"status"`
	Param     RawValue `json:"param"`
	Details   RawValue `json:"details"`
	RequestID RawValue `json:"request_id"`
	Metadata  struct {
		Raw RawValue `json:"raw"` // OpenRouter: the upstream vendor's message
	} `json:"metadata"`
}

// ParseError returns the error that body describes, for an error inside a response with status 200.
func ParseError(body []byte) error { return parseErrorResponse(0, nil, body) }

// maxMessageBytes limits how much of a vendor's message an error quotes.
const maxMessageBytes = 2000

func parseErrorResponse(status int, header http.Header, body []byte) *wield.ModelError {
	e := &wield.ModelError{Status: status}
	var codes strings.Builder // the machine-readable types and codes, at every nesting level
	rest := []byte(strings.Trim(string(body), "[] \t\r\n"))
	for range 3 {
		var response errorResponse
		if DecodeJSON(rest, &response) != nil && response.Message.IsEmpty() {
			break
		}
		e.Message = cmp.Or(response.Message.String(), response.Error.String(), response.Detail.String(), e.Message)
		if !response.Metadata.Raw.IsEmpty() {
			e.Message += ": " + response.Metadata.Raw.String()
		}
		if param := response.Param.String(); !strings.Contains(e.Message, param) {
			e.Message += " (" + param + ")"
		}
		e.RequestID = cmp.Or(e.RequestID, response.RequestID.String())
		codes.WriteString(strings.Join([]string{"", response.Type.String(), response.Code.String(), response.Status.String(), response.Details.String()}, " "))
		if code, _ := strconv.Atoi(response.Code.String()); status == 0 && code >= 400 && code < 600 {
			status = code
		}
		if !response.Error.HasKind('{') {
			break
		}
		rest = response.Error.Raw
	}
	e.Message = cmp.Or(e.Message, strings.Join(strings.Fields(string(body)), " "), http.StatusText(status))
	e.Kind, e.Retryable = classifyError(status, strings.ToLower(codes.String()), strings.ToLower(e.Message))
	if shouldRetry, err := strconv.ParseBool(header.Get("X-Should-Retry")); err == nil {
		e.Retryable = shouldRetry
	}
	e.RetryAfter = parseRetryAfter(header, codes.String())
	return e
}

// classifyError prefers the vendor's codes where they are more specific than status, which is zero inside a stream.
func classifyError(status int, codes, message string) (kind wield.ErrorKind, retryable bool) {
	switch {
	case ContainsAny(codes, "insufficient_quota", "spend_limit_reached", "billing_error") || status == http.StatusPaymentRequired:
		return wield.KindRateLimit, false
	case status == http.StatusTooManyRequests || ContainsAny(codes, "rate_limit", "resource_exhausted"):
		return wield.KindRateLimit, !strings.HasPrefix(message, "request too large") // it exceeds the entire per-minute quota
	case status == http.StatusUnauthorized || status == http.StatusForbidden ||
		ContainsAny(codes, "api_key_invalid", "invalid_api_key", "authentication_error", "permission_error") ||
		strings.HasPrefix(message, "incorrect api key"):
		return wield.KindAuth, false
	case status == http.StatusRequestEntityTooLarge || ContainsAny(codes, "context_length_exceeded", "exceed_context_size") ||
		ContainsAny(message, "prompt is too long", "prompt too long", "maximum context length", "maximum prompt length",
			"exceeds the maximum number of tokens", "exceeds the context window", "exceed context limit",
			"exceeded model token limit", "range of input length", "reduce the length of the messages",
			"exceeds the context length", "longer than the context length"):
		return wield.KindContextLength, false
	case strings.Contains(codes, "tool_use_failed"): // Groq could not parse the model's tool call
		return wield.KindMalformed, true
	case status == http.StatusNotImplemented || ContainsAny(message, permanentFailureMessages...):
		return wield.KindBadRequest, false
	case status >= 499 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		return wield.KindOverloaded, true
	case status != 0 || ContainsAny(codes, "invalid", "not_found"):
		return wield.KindBadRequest, false
	}
	return wield.KindOverloaded, true
}

// permanentFailureMessages are what llama.cpp and Ollama return, with status 500, for a request that can never succeed.
var permanentFailureMessages = []string{
	"requires --jinja", "input is not supported", "unsupported content", "failed to load image", "failed to download image",
	"required for image input", "support image", "not a multimodal model", "image: unknown format", "failed to decode image",
	"invalid json schema", "failed to parse grammar", "json schema conversion failed",
}

var retryDelayPattern = regexp.MustCompile(`"retryDelay":\s*"([0-9.]+)s"`)

func parseRetryAfter(header http.Header, details string) time.Duration {
	parseDuration := func(number string, unit time.Duration) time.Duration {
		if n, err := strconv.ParseFloat(number, 64); err == nil && n > 0 {
			return time.Duration(min(n, 1e9) * float64(unit))
		}
		return 0
	}
	after := header.Get("Retry-After")
	if at, err := http.ParseTime(after); err == nil {
		return max(time.Until(at), 0)
	}
	if m := retryDelayPattern.FindStringSubmatch(details); m != nil && after == "" {
		after = m[1]
	}
	return cmp.Or(parseDuration(header.Get("Retry-After-Ms"), time.Millisecond), parseDuration(after, time.Second))
}

func getRequestID(h http.Header) string {
	return cmp.Or(h.Get("Request-Id"), h.Get("X-Request-Id"), h.Get("Mistral-Correlation-Id"), h.Get("Apim-Request-Id"))
}

const redacted = "[redacted]"

// sanitizeError redacts secrets from e, and truncates its message to maxMessageBytes.
func sanitizeError(e *wield.ModelError, secrets credentials.Set) {
	// Truncate after redacting, since truncation could leave a key fragment too short to be detected.
	e.Message = secrets.RedactError(e.Message[:min(len(e.Message), 8*maxMessageBytes)], redacted)
	e.RequestID = secrets.RedactError(e.RequestID, redacted)
	if len(e.Message) > maxMessageBytes {
		e.Message = strings.ToValidUTF8(e.Message[:maxMessageBytes], "") + "…"
	}
	if e.Err != nil {
		if text := secrets.RedactError(e.Err.Error(), redacted); text != e.Err.Error() {
			e.Err = errors.New(text)
		}
	}
}

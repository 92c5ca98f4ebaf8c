package wire

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/wield/wield"
)

// maxContinuations limits the requests for one reply that a vendor returns in parts.
const maxContinuations = 16

// A Model is a [wield.Model] on one wire. It does not retry failures.
type Model struct {
	cfg         *Config
	codec       Codec
	client      *http.Client
	unsupported atomic.Uint32 // the settings that the model does not support
	logged      atomic.Uint32 // the settings whose omission has been logged
}

// NewModel returns the model that cfg describes.
func NewModel(cfg *Config, codec Codec) *Model {
	m := &Model{cfg: cfg, codec: codec, client: restrictRedirects(cfg.Client)}
	m.unsupported.Store(uint32(cfg.Unsupported | codec.UnsupportedSettings()))
	return m
}

// String returns "prefix:model".
func (m *Model) String() string { return m.cfg.Vendor + ":" + cmp.Or(m.cfg.Name, m.cfg.Model) }

// DefersTools reports whether a tool that a result reveals is loaded at that
// position in the history, which keeps the prompt cache valid.
func (m *Model) DefersTools() bool { return Setting(m.unsupported.Load())&DeferredTools == 0 }

// Generate implements [wield.Model].
func (m *Model) Generate(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		t := &Turn{yield: yield}
		if reply, err := m.generateReply(ctx, req, t); err == nil {
			yield(reply, nil)
		} else if !errors.Is(err, errConsumerStopped) {
			yield(nil, m.wrapError(ctx, err, t))
		}
	}
}

// wrapError returns the error of ctx if it is done, or else err as a redacted ModelError with the usage and request id of t.
func (m *Model) wrapError(ctx context.Context, err error, t *Turn) error {
	if ctx.Err() != nil {
		return fmt.Errorf("%s: %w", m.cfg.Vendor, ctx.Err())
	}
	e, ok := errors.AsType[*wield.ModelError](err)
	if !ok {
		e = &wield.ModelError{Kind: wield.KindBadRequest, Err: err}
	}
	endpoint := m.cfg.Endpoint()
	e.RequestID = cmp.Or(t.requestID, e.RequestID)
	sanitizeError(e, endpoint.Secrets)
	e.Vendor, e.Usage = m.cfg.Vendor, t.priorUsage.Add(t.Usage)
	if e.Kind == wield.KindAuth && endpoint.MissingKeyHint != "" {
		e.Message += "; no key was sent: " + endpoint.MissingKeyHint
	}
	return e
}

func (m *Model) generateReply(ctx context.Context, req *wield.Request, t *Turn) (*wield.Reply, error) {
	disabled, omissionLevel := Setting(m.unsupported.Load()), omitNoFiles
	for responseCount := 0; responseCount < maxContinuations; {
		j := newJob(m.cfg, req, disabled)
		j.ContinuationToken, j.omissionLevel, t.Job = t.ContinuationToken, omissionLevel, j
		if err := j.encodeRequest(m.codec); err != nil {
			return nil, err
		}
		err := m.sendJob(ctx, t)
		if e, ok := errors.AsType[*wield.ModelError](err); ok && e.Kind == wield.KindBadRequest && len(t.parts) == 0 {
			if s := findRejectedSetting(e.Message, j.used); s != 0 {
				disabled |= s
				continue
			}
			omissionLevel = j.nextOmissionLevel
			if omissionLevel != omitNoFiles {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		m.recordOmissions(ctx, j)
		if t.ContinuationToken == "" {
			return t.buildReply()
		}
		t.priorUsage, t.Usage = t.priorUsage.Add(t.Usage), wield.Usage{}
		responseCount++
	}
	return nil, NewMalformedError(false, "the reply exceeds the limit of %d continuations", maxContinuations)
}

// recordOmissions stores the settings and files that the successful job j omitted, and logs each omitted setting once.
func (m *Model) recordOmissions(ctx context.Context, j *Job) {
	if j.markFilesAccepted() {
		j.skipped |= toolFiles
	}
	if j.skipped&^Setting(m.logged.Load()) == 0 {
		return
	}
	m.unsupported.Or(uint32(j.disabled))
	unlogged := j.skipped &^ Setting(m.logged.Or(uint32(j.skipped)))
	for _, s := range settingDescriptors {
		if unlogged&s.setting != 0 && s.warning != "" {
			cmp.Or(m.cfg.Logger, slog.Default()).WarnContext(ctx, "wield: "+s.warning, "model", m.String())
		}
	}
}

// sendJob sends t.Job and reads the response into t.
func (m *Model) sendJob(ctx context.Context, t *Turn) error {
	timeout := nonStreamStallTimeout
	if t.Job.Stream {
		timeout = streamStallTimeout
	}
	timeout = cmp.Or(m.cfg.StallTimeout, timeout)
	ctx, timer := startIdleTimer(ctx, timeout)
	defer timer.stopAndCancel()

	path, query := m.codec.Path(t.Job.Stream)
	resp, err := m.sendRequest(ctx, path, query, &t.Job.Body)
	if err == nil {
		defer resp.Body.Close()
		timer.body, t.requestID = resp.Body, getRequestID(resp.Header)
		if resp.StatusCode/100 != 2 {
			return readStatusError(resp, timer)
		}
		r := newReader(timer)
		defer r.returnToPool()
		err = t.readBody(r, m.codec.NewDecoder(t))
		if err == nil && r.err == nil {
			timer.drainBody()
		}
	}
	if err != nil && t.err == nil && timer.stalled.Load() {
		message := fmt.Sprintf("the server sent nothing for %v; if the model needs longer, raise provider.StallTimeout", timeout)
		return &wield.ModelError{Kind: wield.KindCutOff, Retryable: true, Message: message}
	}
	return err
}

// sendRequest sends a POST of body, or a GET if body is empty. It resets body to release its memory, since a stream may last for minutes.
func (m *Model) sendRequest(ctx context.Context, path, query string, body *Body) (*http.Response, error) {
	endpoint := m.cfg.Endpoint()
	u := *endpoint.URL
	u.Path, u.RawPath = u.Path+path, ""
	if query != "" {
		u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+query, "&")
	}
	req := http.Request{
		Method: http.MethodGet, URL: &u, Host: u.Host, Header: endpoint.Header.Clone(),
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
	}
	if body.size > 0 {
		req.Method = http.MethodPost
		body.attachTo(&req)
		*body = Body{}
	}
	resp, err := m.client.Do(req.WithContext(ctx))
	if err != nil {
		return nil, newTransportError(err)
	}
	return resp, nil
}

// newTransportError returns the error for a request that got no HTTP response.
func newTransportError(err error) error {
	e := &wield.ModelError{Kind: wield.KindOverloaded, Retryable: true, Message: "no reply", Err: err}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		e.Err = urlErr.Err // without the URL, whose query may hold a key
		if u, err := url.Parse(urlErr.URL); err == nil {
			e.Message += " from " + u.Host
		}
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		e.Kind, e.Retryable = wield.KindBadRequest, false
	}
	if modelErr, ok := errors.AsType[*wield.ModelError](err); ok { // a ModelError from the user's transport takes precedence
		*e = *modelErr
	}
	return e
}

// readStatusError returns the error for a response whose status is not 2xx.
func readStatusError(resp *http.Response, body io.Reader) error {
	text, _ := io.ReadAll(io.LimitReader(body, 1<<20)) // the status is sufficient if the body is truncated
	e := parseErrorResponse(resp.StatusCode, resp.Header, text)
	if location, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		e.Message = fmt.Sprintf("the server redirects to %s://%s%s, which is not followed; if you trust that address, make it the base URL", location.Scheme, location.Host, location.Path)
	}
	if strings.Contains(e.Message, "use /v1/responses") {
		e.Message += ` (that is the prefix "openai:")`
	}
	return e
}

// readBody decodes a response body into t. It detects the format from the first byte,
// since some servers ignore the request's stream flag or send the wrong Content-Type.
func (t *Turn) readBody(r *reader, d Decoder) error {
	t.ContinuationToken, t.HasDoneMarker = "", false
	first, err := r.peekFirstByte()
	if err != nil {
		return classifyReadError(err)
	}
	readEvent := r.readEvent
	_, isLineDecoder := d.(LineDecoder)
	if isLineDecoder && first == '{' && t.Job.Stream {
		readEvent = r.readLineEvent
	} else if !strings.ContainsRune(":deir", rune(first)) { // the first bytes of an SSE comment and of data, event, id and retry
		body, err := r.readAll()
		switch {
		case err != nil:
			return classifyReadError(err)
		case first != '{':
			return NewMalformedError(false, "the reply is not this vendor's JSON, so check the base URL: %s", body[:min(len(body), maxMessageBytes)])
		}
		return t.classifyDecodeError(d.DecodeBody(body), false)
	}
	for {
		e, err := readEvent()
		switch {
		case errors.Is(err, io.EOF):
			return t.classifyDecodeError(d.EndStream(), false)
		case err != nil:
			return classifyReadError(err)
		case e.isError:
			return ParseError(e.data)
		case string(e.data) == "[DONE]" && !isLineDecoder:
			t.HasDoneMarker = true
			return t.classifyDecodeError(d.EndStream(), false)
		}
		last, err := d.DecodeEvent(e.data)
		if err != nil || t.err != nil {
			return t.classifyDecodeError(err, e.isUnterminated)
		}
		if last {
			return t.classifyDecodeError(d.EndStream(), false)
		}
	}
}

// classifyDecodeError converts a decoder's error to a ModelError. mayBeTruncated is true if the data had no terminator.
func (t *Turn) classifyDecodeError(err error, mayBeTruncated bool) error {
	if t.err != nil || err == nil {
		return t.err
	}
	if _, ok := errors.AsType[*wield.ModelError](err); ok {
		return err
	}
	if mayBeTruncated || errors.Is(err, io.ErrUnexpectedEOF) {
		return NewCutOffError()
	}
	return NewMalformedError(false, "the reply cannot be decoded: %v", err)
}

// classifyReadError returns the error for a body that could not be read to its end.
func classifyReadError(err error) error {
	switch {
	case errors.Is(err, errTooLarge):
		return newTooLargeError()
	case errors.Is(err, io.EOF):
		return NewCutOffError()
	}
	return &wield.ModelError{Kind: wield.KindCutOff, Retryable: true, Message: "the connection was lost", Err: err}
}

const (
	queryTimeout       = time.Minute
	maxQueryReplyBytes = 16 << 20
)

// Query returns the response body at path, an endpoint with metadata about the model.
// It sends a POST with the JSON of request, or a GET if request is nil. A failure
// is a [*wield.ModelError], as from Generate.
func (m *Model) Query(ctx context.Context, path string, request any) ([]byte, error) {
	body, err := m.sendQuery(ctx, path, request)
	if err != nil {
		return nil, m.wrapError(ctx, err, new(Turn))
	}
	return body, nil
}

func (m *Model) sendQuery(ctx context.Context, path string, request any) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var requestBody Body
	if request != nil {
		text, err := EncodeJSON(request)
		if err != nil {
			return nil, err
		}
		requestBody.Append(text)
	}
	resp, err := m.sendRequest(ctx, path, "", &requestBody)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return nil, readStatusError(resp, resp.Body)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxQueryReplyBytes))
	if err != nil {
		return nil, classifyReadError(err)
	}
	return body, nil
}

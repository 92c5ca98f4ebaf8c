package agui

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/hostcheck"
)

const (
	cookieName          = "wield_guest"
	cookieMaxAgeSeconds = 30 * 24 * 60 * 60 // renewed by each request
	cookieLength        = 26                // the length of [rand.Text]
)

// A caller has either a name from [Options.Identify] or a guest's cookie.
type caller struct {
	name   string
	cookie string
	isNew  bool // the cookie was created for this request
}

type callerKey struct{}

// Caller returns, in a tool, a hook or [wield.Agent.Permit], the name that
// [Options.Identify] returned for the run's caller. With no Identify it is empty.
func Caller(ctx context.Context) string {
	name, _ := ctx.Value(callerKey{}).(string)
	return name
}

// ConversationID returns the id of the conversation that stores a thread of the caller
// named by [Options.Identify]. Each pair of caller and thread has a distinct id.
func ConversationID(caller, thread string) string { return joinID("agui", caller, thread) }

func joinID(kind, caller, thread string) string {
	return kind + "/" + url.PathEscape(caller) + "/" + url.PathEscape(thread)
}

func (c caller) getConversationID(thread string) string {
	if c.name != "" {
		return ConversationID(c.name, thread)
	}
	sum := sha256.Sum256([]byte(c.cookie)) // The cookie is a credential, and ids are logged.
	return joinID("agui-guest", hex.EncodeToString(sum[:16]), thread)
}

func (h *Handler) identifyCaller(w http.ResponseWriter, r *http.Request) (caller, *httpError) {
	if h.options.Identify != nil {
		name, err := h.options.Identify(r)
		if err == nil && name != "" {
			return caller{name: name}, nil
		}
		text, ok := wield.ErrorText(err)
		if !ok {
			text = "Sign in first."
		}
		return caller{}, &httpError{http.StatusUnauthorized, text}
	}
	if h.isDNSRebinding(r) {
		return caller{}, &httpError{http.StatusForbidden,
			"This server is on a loopback address and was reached under another name. If that name is yours, add it to agui.Options.Origins."}
	}
	cookie := &http.Cookie{Name: cookieName, Path: "/", MaxAge: cookieMaxAgeSeconds, HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://") {
		cookie.Name, cookie.Secure = "__Host-"+cookieName, true // The prefix stops a sibling domain from setting the cookie.
	}
	sender := caller{cookie: rand.Text(), isNew: true}
	if sent, err := r.Cookie(cookie.Name); err == nil && len(sent.Value) >= cookieLength {
		sender = caller{cookie: sent.Value}
	}
	cookie.Value = sender.cookie
	http.SetCookie(w, cookie)
	return sender, nil
}

// isDNSRebinding reports whether a request reached a loopback address under a foreign host
// name. A hostile page does that by DNS rebinding, and the browser then treats it as same-origin.
func (h *Handler) isDNSRebinding(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return ok && local.IP.IsLoopback() && !hostcheck.IsAllowed(r.Host, h.originHosts) && !hostcheck.IsLocalhostSubdomain(r.Host)
}

// handleCORS sets the CORS headers for an origin in [Options.Origins]. It
// reports whether the request was a preflight, which it has then answered.
func (h *Handler) handleCORS(w http.ResponseWriter, r *http.Request) bool {
	origin, header := r.Header.Get("Origin"), w.Header()
	if !slices.Contains(h.options.Origins, origin) {
		return false
	}
	header.Add("Vary", "Origin")
	header.Set("Access-Control-Allow-Origin", origin)
	header.Set("Access-Control-Allow-Credentials", "true")
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.WriteHeader(http.StatusNoContent)
	return true
}

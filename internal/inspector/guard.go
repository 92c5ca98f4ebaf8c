package inspector

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"strings"
	"sync"

	"github.com/wield/wield/internal/hostcheck"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// An accessGuard prevents other users and other web pages from running the package. The
// token is sent in a header, since a cookie would be sent to every port of this host.
type accessGuard struct {
	token   string
	tickets sync.Map
}

func newAccessGuard() *accessGuard { return &accessGuard{token: rand.Text()} }

// newTicket returns a single-use code that can be exchanged for the token.
func (g *accessGuard) newTicket() string {
	ticket := rand.Text()
	g.tickets.Store(ticket, true)
	return ticket
}

// wrapHandler requires the token for everything but the page's static files, which contain nothing from the package.
func (g *accessGuard) wrapHandler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		origin := r.Header.Get("Origin")
		key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		switch {
		case !hostcheck.IsLoopback(r.Host):
			http.Error(w, "The Host header must be localhost or a loopback address.", http.StatusForbidden)
		case origin != "" && !strings.EqualFold(origin, "http://"+r.Host):
			http.Error(w, "The Origin header must match the Host header.", http.StatusForbidden)
		case !strings.HasPrefix(r.URL.Path, "/api/") || subtle.ConstantTimeCompare([]byte(key), []byte(g.token)) == 1:
			next.ServeHTTP(w, r)
		case r.URL.Path == "/api/token" && g.redeemTicket(key):
			writeJSON(w, g.token, nil)
		default:
			http.Error(w, `Open the full URL that "wield dev" printed: it holds the token.`, http.StatusUnauthorized)
		}
	})
}

func (g *accessGuard) redeemTicket(ticket string) bool {
	_, valid := g.tickets.LoadAndDelete(ticket)
	return valid
}

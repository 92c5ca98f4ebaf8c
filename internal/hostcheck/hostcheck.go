// Package hostcheck validates a request's Host header, to protect against DNS
// rebinding: a web page points its own DNS name at a private address, and the
// browser then treats the server there as same-origin. The Host header of such a
// request still holds the page's name.
//
// A server passes [net/http.Request.Host] to one of two functions, and responds
// with status 403 if the result is false:
//
//   - [IsLoopback] is for a server that only its own machine may use, such as the inspector.
//   - [IsAllowed] is for a server that can be deployed. mcp passes ServerOptions.Hosts.
//     agui passes the [url.URL.Hostname] of each of Options.Origins, and checks only the
//     requests that arrive on a loopback address while Options.Identify is nil.
//
// Neither accepts an unlisted subdomain of localhost, which not every resolver maps to loopback.
// agui also calls [IsLocalhostSubdomain], since its clients are browsers, which resolve them locally.
package hostcheck

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// IsLoopback reports whether host names localhost or a loopback IP address. It
// ignores the port, which differs from the server's when a tunnel forwards it.
func IsLoopback(host string) bool {
	name := trimPort(host)
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

// IsAllowed reports whether host names localhost, any IP address (which DNS
// cannot rebind), or an entry of allowedHosts. An entry without a port matches
// every port. Case and an entry's trailing slash are ignored.
func IsAllowed(host string, allowedHosts []string) bool {
	name := trimPort(host)
	if _, err := netip.ParseAddr(name); err == nil || strings.EqualFold(name, "localhost") {
		return true
	}
	return slices.ContainsFunc(allowedHosts, func(entry string) bool {
		entry = strings.TrimSuffix(entry, "/")
		return strings.EqualFold(entry, name) || strings.EqualFold(entry, host)
	})
}

// IsLocalhostSubdomain reports whether host names a subdomain of localhost.
func IsLocalhostSubdomain(host string) bool {
	return strings.HasSuffix(strings.ToLower(trimPort(host)), ".localhost")
}

// trimPort returns host without its port, and without the brackets of an IPv6 address.
func trimPort(host string) string { return (&url.URL{Host: host}).Hostname() }

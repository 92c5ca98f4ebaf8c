package hostcheck_test

import (
	"testing"

	"github.com/wield/wield/internal/hostcheck"
)

func TestHostClassification(t *testing.T) {
	allowedHosts := []string{"Tools.example.com", "api.example.com:8443", "slash.example.com/", "listed.localhost"}
	for _, test := range []struct {
		host                  string
		isLoopback, isAllowed bool
	}{
		{"localhost", true, true},
		{"LocalHost:8080", true, true},
		{"127.0.0.1:9", true, true},
		{"[::1]", true, true},
		{"[::1]:8080", true, true},
		{"192.0.2.1:8080", false, true},
		{"[2001:db8::1]:8080", false, true},
		{"tools.example.com", false, true},
		{"TOOLS.example.com:443", false, true},
		{"api.example.com:8443", false, true},
		{"slash.example.com", false, true},
		{"listed.localhost:3000", false, true},
		{"api.example.com:443", false, false},
		{"sub.tools.example.com", false, false},
		{"unlisted.localhost", false, false},
		{"localhost.example.com", false, false},
		{"127.0.0.1.example.com", false, false},
		{"", false, false},
	} {
		if got := hostcheck.IsLoopback(test.host); got != test.isLoopback {
			t.Errorf("IsLoopback(%q) = %v, expected %v", test.host, got, test.isLoopback)
		}
		if got := hostcheck.IsAllowed(test.host, allowedHosts); got != test.isAllowed {
			t.Errorf("IsAllowed(%q) = %v, expected %v", test.host, got, test.isAllowed)
		}
	}
}

package provider_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/wield/wield/provider"
	"github.com/wield/wield/provider/local"
)

// A local model that runs is tested in dev/conformance/llama.
func TestLocalPrefix(t *testing.T) {
	for name, value := range map[string]string{"PATH": "", "LOCALAPPDATA": "", "WIELD_LLAMA_SERVER": "", "WIELD_OLLAMA": "", "WIELD_CACHE": t.TempDir()} {
		t.Setenv(name, value)
	}
	for _, spec := range []string{"local:", " Local：a/b", "prompted:local:"} {
		if _, err := provider.Open(spec); !errors.Is(err, local.ErrNoServer) {
			t.Errorf("%q: got %v, expected ErrNoServer", spec, err)
		}
	}
	custom := provider.Vendors(provider.Vendor{Prefix: "local", BaseURL: "http://vendor.test/v1"})
	if model, err := provider.Open("local:m", custom); fmt.Sprint(model) != "local:m" {
		t.Errorf("got %v, %v; expected the user's own vendor", model, err)
	}
}

package mcp_test

import (
	"log/slog"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

func TestIncludeAndExcludeFilters(t *testing.T) {
	var log strings.Builder
	config := newFakeServer(t, newListHandler(formatToolList("read", "write", "remove", "move"))).newConfig()
	config.Name, config.Logger = "fs", slog.New(slog.NewTextHandler(&log, nil))
	config.Include, config.Exclude = []string{"fs__read", "write", "remove", "reed"}, []string{"fs__remove", "rite"}
	assertToolNames(t, connectClient(t, config).Tools(t.Context()), "fs__read", "fs__write")
	if expected := `names="[reed rite]" tools="[read write remove move]"`; strings.Count(log.String(), expected) != 1 {
		t.Errorf("the log is %q, expected %q once", &log, expected)
	}
}

func TestUnresponsiveCommandTimesOut(t *testing.T) {
	if _, err := exec.LookPath("sleep"); err != nil {
		testenv.SkipOrFail(t, "the program sleep")
	}
	_, err := mcp.Connect(t.Context(), mcp.Config{Command: "sleep", Args: []string{"1"}, StartTimeout: 50 * time.Millisecond})
	testutil.AssertContains(t, err, "no response within 50ms")
}

func TestNewServerRejectsInvalidHostsAndOrigins(t *testing.T) {
	for _, host := range []string{"https://tools.example.com", "*", "*.example.com", "example.com/mcp"} {
		_, err := mcp.NewServer(wield.Agent{}, mcp.ServerOptions{Hosts: []string{host}})
		testutil.AssertContains(t, err, "as tools.example.com")
	}
	for _, origin := range []string{"app.example.com", "localhost:3000", "*", "https://app.example.com/page"} {
		_, err := mcp.NewServer(wield.Agent{}, mcp.ServerOptions{Origins: []string{origin}})
		testutil.AssertContains(t, err, "as https://app.example.com")
	}
}

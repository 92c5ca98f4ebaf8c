package web_test

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield/internal/testenv"
)

// requireNode skips or fails a test if Node or the npm packages are missing.
func requireNode(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("node"); err != nil {
		testenv.SkipOrFail(t, "Node.js 26")
	}
	if _, err := os.Stat("node_modules/playwright-core"); err != nil {
		testenv.SkipOrFail(t, `the packages that "npm ci" installs in dev/conformance/web`)
	}
}

// requireChromium returns the variable that tells a script where the browser is.
func requireChromium(t *testing.T) string {
	t.Helper()
	requireNode(t)
	path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		testenv.SkipOrFail(t, "chromium on PATH (apt install chromium), or its path in CHROMIUM")
	}
	return "CHROMIUM=" + path
}

// runNodeTests runs a file of Node's tests against the server at url.
func runNodeTests(t *testing.T, file, url string, env ...string) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "node", "--test-reporter=spec", file)
	cmd.Env = append(append(os.Environ(), env...), "URL="+url)
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	if err != nil || !strings.Contains(string(out), "fail 0") {
		t.Fatalf("%s failed: %v", file, err)
	}
}

var urlPattern = regexp.MustCompile(`http://\S+`)

// startProgram builds a program of the main module, runs it in dir until the test ends,
// and returns the address that it prints.
func startProgram(t *testing.T, pkg, dir string, env []string, args ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), "program.exe")
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, pkg)
	build.Dir = testenv.GetRootDir()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), t.Output()
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 10*time.Second
	stdout, err := cmd.StdoutPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("%s printed no address: %v", pkg, err)
	}
	return urlPattern.FindString(line)
}

func TestChatExampleInChromium(t *testing.T) {
	chromium := requireChromium(t)
	runNodeTests(t, "chat.js", startProgram(t, "./examples/chat", "", nil, "-addr", "127.0.0.1:0"), chromium)
}

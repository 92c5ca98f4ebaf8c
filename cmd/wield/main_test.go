package main

import (
	"flag"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/wieldtest"
)

var update = flag.Bool("update", false, "rewrite the files that the scripts compare with")

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"wield": main}) }

// TestScripts runs each script in a module of its own, example.com/m.
func TestScripts(t *testing.T) {
	names := []string{"GOCACHE", "GOMODCACHE", "GOFLAGS", "CGO_ENABLED"}
	out, err := exec.Command("go", append([]string{"env"}, names...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds:                map[string]func(*testscript.TestScript, bool, []string){"await": waitForFile, "replace": replaceInFile, "model": startFakeVendor},
		Setup: func(env *testscript.Env) error {
			for i, value := range strings.Split(string(out), "\n")[:len(names)] {
				env.Setenv(names[i], strings.TrimSpace(value))
			}
			env.Setenv("GOPROXY", "off")
			return testenv.WriteModule(env.WorkDir)
		},
	})
}

// waitForFile implements "await FILE", which waits until a background command has written FILE.
func waitForFile(ts *testscript.TestScript, _ bool, args []string) {
	for range 6000 {
		if data, _ := os.ReadFile(ts.MkAbs(args[0])); len(data) > 0 {
			return
		}
		time.Sleep(20 * time.Millisecond)
	}
	ts.Fatalf("timed out waiting for %s", args[0])
}

// replaceInFile implements "replace FILE OLD NEW".
func replaceInFile(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[1]) {
		ts.Fatalf("%s lacks %q", args[0], args[1])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.Replace(text, args[1], args[2], 1)), 0o600))
}

// startFakeVendor implements "model FILE", which serves every vendor's API from a script.
// Each line of FILE is a turn: a quoted answer, or a tool's name and its arguments.
func startFakeVendor(ts *testscript.TestScript, _ bool, args []string) {
	var turns []wieldtest.Turn
	for line := range strings.Lines(ts.ReadFile(args[0])) {
		line = strings.TrimSpace(line)
		if text, err := strconv.Unquote(line); err == nil {
			turns = append(turns, wieldtest.Say(text))
		} else {
			name, args, _ := strings.Cut(line, " ")
			turns = append(turns, wieldtest.Call(name, args))
		}
	}
	server := fakevendor.New(wieldtest.Script(turns...))
	ts.Defer(server.Close)
	for _, variable := range server.Env() {
		name, value, _ := strings.Cut(variable, "=")
		ts.Setenv(name, value)
	}
}

package install

import (
	"debug/buildinfo"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/wieldtest"
)

const mainModule = "github.com/wield/wield"

// nestedModuleDirs are the directories of the released modules other than the main one.
var nestedModuleDirs = []string{"temporal", "otel"}

func TestInstall(t *testing.T) {
	if testing.Short() {
		t.Skip("may download modules, which -short excludes")
	}
	repo := newSnapshot(t)
	readme := repo.runGit(t, "show", "HEAD:README.md")
	for _, source := range []struct {
		name   string
		newEnv func(*testing.T) []string
	}{{"git", repo.newGitEnv}, {"zip", repo.newProxyEnv}} {
		t.Run(source.name, func(t *testing.T) {
			env := append(newModuleCacheEnv(t), source.newEnv(t)...)
			t.Run("program", func(t *testing.T) {
				user := newModule(t, env)
				followReadme(t, user, readme)
				checkProgramSize(t, user)
			})
			t.Run("command", func(t *testing.T) {
				user := shell{t.TempDir(), env}
				user.withEnv("GOBIN="+user.dir).runScript(t, requireReadmeCommand(t, readme, "go install "+mainModule+"/cmd/wield@latest"))
				if got, expected := user.runScript(t, "./wield --version"), "wield "+repo.getPseudoVersion(t, "HEAD"); got != expected {
					t.Errorf("the version is %q, expected %q", got, expected)
				}
			})
			for _, dir := range nestedModuleDirs {
				t.Run(dir, func(t *testing.T) {
					pinned, found := repo.getPinnedVersion(t, dir)
					if !found {
						t.Skipf("this shallow clone lacks %s, which %s requires", pinned, dir)
					}
					user, pkg := newModule(t, env), mainModule+"/"+dir
					user.runScript(t, requireReadmeCommand(t, readme, "go get "+pkg))
					if got := user.runScript(t, "go list -m -f {{.Version}} "+mainModule); got != pinned {
						t.Fatalf("the main module is at %s, expected %s", got, pinned)
					}
					if out, err := user.tryScript("go build " + pkg); err != nil {
						t.Errorf("%s does not build on the version that it requires; run ./pin.sh and commit\n%s", dir, out)
					}
				})
			}
		})
	}
}

// followReadme runs each code block of the README's section "In your own module".
func followReadme(t *testing.T, user shell, readme string) {
	const answer = "Yes, take an umbrella."
	model := wieldtest.Script(wieldtest.Call("get_weather", `{"city": "Oslo", "days": 3}`), wieldtest.Say(answer))
	user = user.withEnv(fakevendor.Start(t, model).Env()...)

	codeBlockPattern := regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```")
	introduction, rest, _ := strings.Cut(readme, "\n## In your own module\n")
	section, _, _ := strings.Cut(rest, "\n## ")
	tool := codeBlockPattern.FindStringSubmatch(introduction)[2]
	var output string
	for _, m := range codeBlockPattern.FindAllStringSubmatch(section, -1) {
		if m[1] == "go" {
			writeFile(t, filepath.Join(user.dir, "main.go"), m[2]+"\n"+tool)
		} else {
			output = user.runScript(t, m[2])
		}
	}

	if expected := "Oslo: rain for 1 days\n" + answer; !strings.HasSuffix(output, expected) {
		t.Fatalf("the last commands printed %q, expected it to end in %q", output, expected)
	}
	history := model.Requests()[1].Messages
	if got, expected := history[len(history)-1].Text(), "Oslo: rain for 3 days"; got != expected {
		t.Errorf("the model received %q, expected %q", got, expected)
	}
}

// checkProgramSize checks that the README's program links at most two other modules and is under 10 MB.
func checkProgramSize(t *testing.T, user shell) {
	user.runScript(t, "go build -ldflags='-s -w' -o program")
	path := filepath.Join(user.dir, "program")
	built, err := buildinfo.ReadFile(path)
	testutil.RequireNoError(t, err)
	file, err := os.Stat(path)
	testutil.RequireNoError(t, err)
	var others []string
	for _, dep := range built.Deps {
		if dep.Path != mainModule {
			others = append(others, dep.Path)
		}
	}
	t.Logf("the stripped program has %d bytes and links %v", file.Size(), others)
	if len(others) > 2 || file.Size() >= 10_000_000 {
		t.Error("expected at most two other modules, and under 10 MB")
	}
}

// requireReadmeCommand returns command, after checking that the README quotes it.
func requireReadmeCommand(t *testing.T, readme, command string) string {
	t.Helper()
	if !strings.Contains(readme, "`"+command+"`") {
		t.Fatalf("the README does not contain %q", command)
	}
	return command
}

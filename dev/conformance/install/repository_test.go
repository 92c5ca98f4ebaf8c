package install

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"

	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
)

// A repository is a local substitute for the published Git repository.
type repository struct{ shell }

// newSnapshot returns a repository with the checkout's HEAD and its history, and no other branch or tag.
func newSnapshot(t *testing.T) repository {
	checkout := shell{dir: testenv.GetRootDir()}
	if prefix, err := checkout.tryScript("git rev-parse --show-prefix"); err != nil || prefix != "" {
		testenv.SkipOrFail(t, "sh, git and a git checkout")
	}
	// "go test" caches a result until a file that the test accessed changes. The reflog changes with each commit.
	_, _ = os.Stat(checkout.runScript(t, "git rev-parse --path-format=absolute --git-path logs/HEAD"))

	r := repository{shell{dir: t.TempDir()}.withEnv("CHECKOUT=" + checkout.dir)}
	r.runScript(t, `git init -q -b main; git fetch -q --no-tags --update-shallow "$CHECKOUT" HEAD; git update-ref HEAD FETCH_HEAD`)
	return r
}

func (r repository) runGit(t *testing.T, args ...string) string {
	t.Helper()
	return r.runScript(t, "git "+strings.Join(args, " "))
}

// getPseudoVersion returns the pseudo-version of commit.
func (r repository) getPseudoVersion(t *testing.T, commit string) string {
	hash, seconds, _ := strings.Cut(r.runGit(t, "show -s --format=%H,%ct", commit), ",")
	unix, err := strconv.ParseInt(seconds, 10, 64)
	testutil.RequireNoError(t, err)
	return module.PseudoVersion("", "", time.Unix(unix, 0), hash[:12])
}

// getPinnedVersion returns the version of the main module that the module in dir requires. That
// version must be a commit in the history; found is false only if a shallow clone lacks it.
func (r repository) getPinnedVersion(t *testing.T, dir string) (version string, found bool) {
	file, err := modfile.ParseLax(dir+"/go.mod", []byte(r.runGit(t, "show", "HEAD:"+dir+"/go.mod")), nil)
	testutil.RequireNoError(t, err)
	for _, required := range file.Require {
		if required.Mod.Path == mainModule {
			version = required.Mod.Version
		}
	}
	if commit, err := module.PseudoVersionRev(version); err == nil {
		_, err := r.tryScript("git merge-base --is-ancestor " + commit + " HEAD")
		if err == nil && r.getPseudoVersion(t, commit) == version {
			return version, true
		} else if err != nil && r.runGit(t, "rev-parse --is-shallow-repository") == "true" {
			return version, false
		}
	}
	t.Fatalf("%s/go.mod requires the main module at %q, which is not a commit in the history; run ./pin.sh and commit", dir, version)
	return "", false
}

// newGitEnv returns the variables that make the go command clone wield's modules from the repository.
func (r repository) newGitEnv(t *testing.T) []string {
	return []string{
		"GOPROXY=" + getDependencyProxies(t), "GOPRIVATE=" + mainModule, "GONOPROXY=" + mainModule, "GONOSUMDB=" + mainModule,
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + r.dir + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + mainModule,
	}
}

// newProxyEnv writes wield's modules to a file proxy, and returns the variables
// that make the go command try that proxy first.
func (r repository) newProxyEnv(t *testing.T) []string {
	proxy, head := t.TempDir(), r.getPseudoVersion(t, "HEAD")
	published := map[string]bool{head: true}
	r.publishModule(t, proxy, "", head)
	for _, dir := range nestedModuleDirs {
		r.publishModule(t, proxy, dir, head)
		if pinned, found := r.getPinnedVersion(t, dir); found && !published[pinned] {
			published[pinned] = true
			r.publishModule(t, proxy, "", pinned)
		}
	}
	return []string{"GOPROXY=file://" + proxy + "," + getDependencyProxies(t), "GONOPROXY=none", "GONOSUMDB=" + mainModule}
}

// publishModule adds a version of the module in dir to the file proxy at proxy.
func (r repository) publishModule(t *testing.T, proxy, dir, version string) {
	m := module.Version{Path: path.Join(mainModule, dir), Version: version}
	commit, err := module.PseudoVersionRev(version)
	testutil.RequireNoError(t, err)
	var archive strings.Builder
	testutil.RequireNoError(t, zip.CreateFromVCS(&archive, m, r.dir, commit, dir))
	info := fmt.Sprintf(`{"Version": %q}`, version)
	files := map[string]string{
		"@v/list":                 "",
		"@v/" + version + ".info": info,
		"@v/" + version + ".mod":  r.runGit(t, "show", commit+":"+path.Join(dir, "go.mod")) + "\n",
		"@v/" + version + ".zip":  archive.String(),
	}
	if version == r.getPseudoVersion(t, "HEAD") {
		files["@latest"] = info
	}
	for name, text := range files {
		writeFile(t, filepath.Join(proxy, m.Path, name), text)
	}
}

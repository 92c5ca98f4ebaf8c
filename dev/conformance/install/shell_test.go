package install

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/internal/testutil"
)

// A shell runs commands in dir, with env added to the test's environment.
type shell struct {
	dir string
	env []string
}

// newModule returns a shell in an empty module outside the checkout.
func newModule(t *testing.T, env []string) shell {
	user := shell{t.TempDir(), env}.withEnv("GOWORK=off")
	user.runScript(t, "go mod init example.com/user")
	return user
}

func (s shell) withEnv(env ...string) shell { return shell{s.dir, slices.Concat(s.env, env)} }

// tryScript runs script and returns its standard output, followed by its standard error if it fails.
func (s shell) tryScript(script string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env, cmd.Stderr = s.dir, append(os.Environ(), s.env...), &stderr
	out, err := cmd.Output()
	if err != nil {
		return string(out) + stderr.String(), err
	}
	return strings.TrimSpace(string(out)), nil
}

func (s shell) runScript(t *testing.T, script string) string {
	t.Helper()
	out, err := s.tryScript(script)
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// newModuleCacheEnv returns the variables for an empty module cache that is removed when the test ends.
// Its path is fixed for each checkout: the build cache is keyed by source directory, so with a
// temporary directory every dependency would be compiled on every run.
func newModuleCacheEnv(t *testing.T) []string {
	userCacheDir, err := os.UserCacheDir()
	testutil.RequireNoError(t, err)
	dir := filepath.Join(userCacheDir, "wield", "install", fmt.Sprintf("%.8x", sha256.Sum256([]byte(testenv.GetRootDir()))))
	removeCache := func() { testutil.RequireNoError(t, os.RemoveAll(dir)) }
	removeCache() // an interrupted run may have left it
	t.Cleanup(removeCache)

	// The link reuses the checksum database's records that are already downloaded.
	downloadDir, checksumDir := filepath.Join(dir, "cache", "download"), filepath.Join(getUserDownloadDir(t), "sumdb")
	testutil.RequireNoError(t, os.MkdirAll(downloadDir, 0o777))
	testutil.RequireNoError(t, os.MkdirAll(checksumDir, 0o777))
	testutil.RequireNoError(t, os.Symlink(checksumDir, filepath.Join(downloadDir, "sumdb")))
	return []string{"GOMODCACHE=" + dir, "GOFLAGS=" + shell{}.runScript(t, "go env GOFLAGS") + " -modcacherw"}
}

func getUserDownloadDir(t *testing.T) string {
	return filepath.Join(shell{}.runScript(t, "go env GOMODCACHE"), "cache", "download")
}

// getDependencyProxies returns a GOPROXY list that tries the user's module cache before the user's proxies.
func getDependencyProxies(t *testing.T) string {
	return "file://" + getUserDownloadDir(t) + "," + shell{}.runScript(t, "go env GOPROXY")
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	testutil.RequireNoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	testutil.RequireNoError(t, os.WriteFile(path, []byte(text), 0o600))
}

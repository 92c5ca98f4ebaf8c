package inspector

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const pollInterval = 250 * time.Millisecond

// A watcher detects changes to Go source. It polls, which also works on the
// mounted disks of containers and WSL, where file system events are not delivered.
type watcher struct {
	fingerprints map[string]string // by directory
}

func newWatcher(dir string) *watcher {
	w := &watcher{fingerprints: map[string]string{}}
	w.addDirs(time.Now(), dir)
	return w
}

// addDirs watches dirs and their modules' roots too. A new directory counts as
// changed if it was modified after since.
func (w *watcher) addDirs(since time.Time, dirs ...string) {
	for _, dir := range dirs {
		dir, _ = filepath.Abs(dir) // This fails only without a working directory, and then so does the build.
		for _, dir := range []string{dir, findModuleRoot(dir)} {
			if _, known := w.fingerprints[dir]; known {
				continue
			}
			fingerprint, newest := computeFingerprint(dir)
			if newest.After(since) && newest.Before(time.Now()) {
				fingerprint = "changed"
			}
			w.fingerprints[dir] = fingerprint
		}
	}
}

func findModuleRoot(dir string) string {
	for ancestor := dir; ancestor != filepath.Dir(ancestor); ancestor = filepath.Dir(ancestor) {
		if _, err := os.Stat(filepath.Join(ancestor, "go.mod")); err == nil {
			return ancestor
		}
	}
	return dir
}

// waitForChange blocks until a build is needed, and reports false if ctx ends first. It debounces a burst of saves.
func (w *watcher) waitForChange(ctx context.Context, buildRequests <-chan struct{}) bool {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for hasChanged := false; ; {
		select {
		case <-ctx.Done():
			return false
		case <-buildRequests:
			w.pollChanges()
			return true
		case <-ticker.C:
		}
		if w.pollChanges() {
			hasChanged = true
		} else if hasChanged {
			return true
		}
	}
}

func (w *watcher) pollChanges() (changed bool) {
	for dir, before := range w.fingerprints {
		fingerprint, _ := computeFingerprint(dir)
		w.fingerprints[dir], changed = fingerprint, changed || fingerprint != before
	}
	return changed
}

// computeFingerprint returns the names, sizes and modification times of a directory's source files. It ignores other files, since tools may write them.
func computeFingerprint(dir string) (_ string, newest time.Time) {
	var all strings.Builder
	entries, _ := os.ReadDir(dir) // A deleted directory has no files.
	for _, entry := range entries {
		name := entry.Name()
		source := strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go") && name[0] != '.' && name[0] != '_'
		if !source && name != "go.mod" && name != "go.sum" && name != "go.work" {
			continue
		}
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil {
			fmt.Fprintln(&all, name, info.Size(), info.ModTime().UnixNano())
			if info.ModTime().After(newest) {
				newest = info.ModTime()
			}
		}
	}
	return all.String(), newest
}

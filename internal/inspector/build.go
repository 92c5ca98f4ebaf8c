package inspector

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host"
	"github.com/wield/wield/internal/lint"
)

// A packageBuild is one running build of the package.
type packageBuild struct {
	*host.Host
	number int
}

// buildState is what the page shows of the package.
type buildState struct {
	Building    bool           `json:"building"`
	Build       int            `json:"build"` // the number of the latest successful build
	Tools       []toolView     `json:"tools"` // the tools of that build
	Findings    []lint.Finding `json:"findings"`
	Diagnostics []diagnostic   `json:"diagnostics"`
}

// A builder rebuilds and restarts the package when its source changes.
type builder struct {
	opts          Options
	changes       *changeNotifier
	buildRequests chan struct{}

	mu          sync.Mutex
	current     *refCounted[packageBuild] // nil until a build has succeeded
	latestState buildState
	buildDone   chan struct{} // closed while no build runs
}

func newBuilder(opts Options, c *changeNotifier) *builder {
	return &builder{opts: opts, changes: c, buildRequests: make(chan struct{}, 1), latestState: buildState{Building: true}, buildDone: make(chan struct{})}
}

// requestBuild triggers a build, for a change that the watcher cannot detect, such as an embedded file's.
func (b *builder) requestBuild() {
	select {
	case b.buildRequests <- struct{}{}:
	default:
	}
}

func (b *builder) watchSource(ctx context.Context) {
	w := newWatcher(b.opts.Dir)
	for {
		started := time.Now()
		w.addDirs(started, b.rebuildPackage(ctx)...)
		if !w.waitForChange(ctx, b.buildRequests) {
			return
		}
		b.mu.Lock()
		b.latestState.Building, b.buildDone = true, make(chan struct{})
		b.mu.Unlock()
		b.changes.notifyChange("state")
	}
}

// rebuildPackage replaces the running package, and returns the directories that it depends on.
func (b *builder) rebuildPackage(ctx context.Context) (dirs []string) {
	h, err := b.opts.Open(ctx)
	state := b.getState()
	state.Building, state.Diagnostics = false, parseDiagnostics(err)
	for _, f := range state.Diagnostics {
		if f.dir != "" {
			dirs = append(dirs, f.dir)
		}
	}
	var old *refCounted[packageBuild]
	if err == nil {
		state.Build, state.Tools, dirs = state.Build+1, newToolViews(h), slices.Clone(h.Dirs)
		state.Findings = lint.Tools(h.Tools, h.Sets...)
	}
	b.mu.Lock()
	b.latestState = state
	if err == nil {
		old, b.current = b.current, newRefCounted(packageBuild{h, state.Build}, func() { h.Close() })
	}
	close(b.buildDone)
	b.mu.Unlock()
	b.changes.notifyChange("state")
	if ctx.Err() == nil {
		b.opts.Built(len(state.Tools), err)
	}
	old.releaseRef()
	return dirs
}

func (b *builder) getState() buildState {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.latestState
}

// getTools returns the tools of the latest successful build, which the caller must not invoke.
func (b *builder) getTools() []*wield.Tool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current == nil {
		return nil
	}
	return b.current.value.Tools
}

// acquireBuild waits for a build in progress, and returns the build, which must be
// released. It never returns a build that is older than the source.
func (b *builder) acquireBuild(ctx context.Context) (*refCounted[packageBuild], error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for b.latestState.Building && ctx.Err() == nil {
		buildDone := b.buildDone
		b.mu.Unlock()
		select {
		case <-buildDone:
		case <-ctx.Done():
		}
		b.mu.Lock()
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case len(b.latestState.Diagnostics) > 0:
		return nil, errors.New("the package does not build, so no tool can run; fix the error and save")
	}
	return b.current.addRef(), nil
}

// closeBuild stops the package, even if it has references.
func (b *builder) closeBuild() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current != nil {
		b.current.onClose()
	}
}

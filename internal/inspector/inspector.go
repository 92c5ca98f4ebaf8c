// Package inspector is the server and the page of "wield dev". It shows a package's
// tools, runs them from a form or a chat, and rebuilds them when the source changes.
package inspector

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/host"
)

// Options configure an [Inspector].
type Options struct {
	Name string // the package's name
	Dir  string // watched until a build has reported its source directories

	// Open builds and starts the package.
	Open func(context.Context) (*host.Host, error)

	// Built is called after each build.
	Built func(tools int, err error)

	// Definitions returns tools as the JSON array that a vendor is sent.
	Definitions func(format string, tools ...*wield.Tool) ([]byte, error)

	// OpenModel returns a model and a function that releases it. Model is the initial spec, and may be empty.
	OpenModel func(spec string) (wield.Model, func(), error)
	Model     string

	// Agent has the settings of chats and calls. Its model, tools and store are filled in.
	Agent wield.Agent
}

// An Inspector serves the page on a loopback address.
type Inspector struct {
	Options
	listener net.Listener
	guard    *accessGuard
	changes  *changeNotifier
	builds   *builder
	runs     *runRegistry
	evals    *evaluator
	store    wield.MemoryStore

	mu        sync.Mutex
	model     *refCounted[wield.Model] // nil until one is chosen
	modelSpec string
}

// Listen returns an inspector on a port of 127.0.0.1; zero picks a free one.
func Listen(port int, opts Options) (*Inspector, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; give another --port, or omit the flag", err)
	}
	c := newChangeNotifier()
	s := &Inspector{
		Options: opts, listener: listener, guard: newAccessGuard(),
		changes: c, builds: newBuilder(opts, c), runs: &runRegistry{changes: c}, evals: &evaluator{changes: c},
	}
	if err := s.setModel(opts.Model); err != nil {
		listener.Close()
		return nil, err
	}
	return s, nil
}

// URL returns the page's address, with the token. A fragment is never sent to a server or in a Referer.
func (s *Inspector) URL() string {
	return "http://" + s.listener.Addr().String() + "/#token=" + s.guard.token
}

// LaunchURL returns an address that works once, for a browser's command line, which other users can read.
func (s *Inspector) LaunchURL() string {
	return "http://" + s.listener.Addr().String() + "/#ticket=" + s.guard.newTicket()
}

// Serve builds, watches and serves until ctx ends. It returns once the package has stopped.
func (s *Inspector) Serve(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	background.Go(func() { s.builds.watchSource(ctx) })
	server := &http.Server{
		Handler:           s.guard.wrapHandler(s.newRouter()),
		ReadHeaderTimeout: 10 * time.Second,
		BaseContext:       func(net.Listener) context.Context { return ctx },
	}
	background.Go(func() {
		<-ctx.Done()
		shutdownCtx, stop := context.WithTimeout(context.Background(), 3*time.Second) // Cancelled calls need time to release the build.
		defer stop()
		_ = server.Shutdown(shutdownCtx)
		server.Close()
	})
	err := server.Serve(s.listener)
	cancel()
	background.Wait()
	_, _ = s.evals.handleStop(nil)
	s.evals.running.Wait()
	s.builds.closeBuild()
	_ = s.setModel("") // Only opening a model can fail.
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}

// setModel makes spec the model of later chats and evals. Empty means none.
func (s *Inspector) setModel(spec string) error {
	var next *refCounted[wield.Model]
	if spec != "" {
		model, release, err := s.OpenModel(spec)
		if err != nil {
			return err
		}
		next = newRefCounted(model, release)
	}
	s.mu.Lock()
	old := s.model
	s.model, s.modelSpec = next, spec
	s.mu.Unlock()
	old.releaseRef()
	s.changes.notifyChange("state")
	return nil
}

// acquireAgent returns an agent with the current tools and model, and the model's name.
// They remain valid until release is called.
func (s *Inspector) acquireAgent(ctx context.Context) (agent wield.Agent, spec string, release func(), _ error) {
	currentBuild, err := s.builds.acquireBuild(ctx)
	if err != nil {
		return agent, "", nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.model == nil {
		currentBuild.releaseRef()
		return agent, "", nil, errors.New("no model is chosen; name one in the box at the top, or start with --model")
	}
	model := s.model.addRef()
	agent = s.Agent
	agent.Model, agent.Tools = model.value, currentBuild.value.Tools
	return agent, s.modelSpec, func() { model.releaseRef(); currentBuild.releaseRef() }, nil
}

// Package testserver runs PostgreSQL and Temporal on loopback, each in a temporary
// directory, for tests and benchmarks.
package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/wield/wield/internal/testenv"
)

// A Server is a running server with its own data directory.
type Server struct {
	Addr string // host and port

	dir           string
	newCommand    func() *exec.Cmd
	newReadyCheck func(context.Context) *exec.Cmd // the command succeeds once the server accepts requests
	crashSignal   os.Signal                       // terminates the server and its children immediately
	process       *os.Process
	exited        chan struct{}
}

// A MissingError names the program that must be installed to start a server.
type MissingError string

func (e MissingError) Error() string { return "needs " + string(e) }

// StartForTest starts a server that is closed when the test ends. See [SharedServer.StartForTest].
func StartForTest(t testing.TB, start func() (*Server, error)) *Server {
	t.Helper()
	shared := &SharedServer{Start: start}
	t.Cleanup(shared.Close)
	return shared.GetServer(t)
}

// A SharedServer is one server for all of a package's tests. TestMain closes it.
type SharedServer struct {
	Start func() (*Server, error)

	once   sync.Once
	server *Server
	err    error
}

// GetServer returns the server, and starts it on the first call. It skips the test under
// go test -short, which must not need an installed server.
func (s *SharedServer) GetServer(t testing.TB) *Server {
	t.Helper()
	if testing.Short() {
		t.Skip("needs an installed server, which -short excludes")
	}
	s.once.Do(func() { s.server, s.err = s.Start() })
	if missing, ok := errors.AsType[MissingError](s.err); ok {
		testenv.SkipOrFail(t, string(missing))
	}
	if s.err != nil {
		t.Fatal(s.err)
	}
	return s.server
}

// Close stops the server, if it was started.
func (s *SharedServer) Close() {
	if s.server != nil {
		s.server.Close()
	}
}

// StartPostgres starts PostgreSQL. See [Server.URL].
func StartPostgres() (*Server, error) {
	candidates, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil {
		candidates = append(candidates, path)
	}
	if len(candidates) == 0 {
		return nil, MissingError("PostgreSQL's initdb on PATH or in /usr/lib/postgresql (apt-get install postgresql)")
	}
	initdb, err := filepath.EvalSymlinks(candidates[len(candidates)-1])
	if err != nil {
		return nil, err
	}
	return startServer(func(s *Server, port string) error {
		asUser, err := dropPrivileges(s.dir)
		if err != nil {
			return err
		}
		getProgramPath := func(name string) string { return filepath.Join(filepath.Dir(initdb), name) }
		data := filepath.Join(s.dir, "data")
		s.crashSignal = syscall.SIGQUIT
		s.newCommand = func() *exec.Cmd {
			return asUser(exec.Command(getProgramPath("postgres"), "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""))
		}
		s.newReadyCheck = func(ctx context.Context) *exec.Cmd {
			return exec.CommandContext(ctx, getProgramPath("pg_isready"), "-h", "127.0.0.1", "-p", port, "-U", "postgres")
		}
		cmd := asUser(exec.Command(initdb, "-D", data, "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"))
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("initdb: %w\n%s", err, out)
		}
		return nil
	})
}

// URL returns the URL of a database on a PostgreSQL server. The database "postgres" always exists.
func (s *Server) URL(database string) string {
	return "postgres://postgres@" + s.Addr + "/" + database + "?sslmode=disable"
}

// StartTemporal starts StartTemporal's development server, with the namespace "default".
func StartTemporal() (*Server, error) {
	program, err := exec.LookPath("temporal")
	if err != nil {
		return nil, MissingError("the temporal command on PATH (temporalio-cli on conda-forge)")
	}
	return startServer(func(s *Server, port string) error {
		s.crashSignal = os.Kill
		s.newCommand = func() *exec.Cmd {
			return exec.Command(program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port,
				"--db-filename", filepath.Join(s.dir, "temporal.db"), "--sqlite-pragma", "journal_mode=WAL", "--log-level", "error")
		}
		s.newReadyCheck = func(ctx context.Context) *exec.Cmd {
			return exec.CommandContext(ctx, program, "operator", "namespace", "describe", "--namespace", "default", "--address", s.Addr)
		}
		return nil
	})
}

func startServer(prepare func(s *Server, port string) error) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listener.Close()
	s := &Server{Addr: listener.Addr().String()}
	if s.dir, err = os.MkdirTemp("", "wield-server-"); err != nil {
		return nil, err
	}
	if err = prepare(s, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)); err == nil {
		err = s.Restart()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Restart restarts a server after [Server.Crash], with the same data and address, and waits until it is ready.
func (s *Server) Restart() error {
	// Another process may bind a port after it is selected. The server reports that only in its log, which err quotes.
	for attempt := 1; ; attempt++ {
		err := s.startProcess()
		if err == nil || attempt == 8 || !strings.Contains(strings.ToLower(err.Error()), "address already in use") {
			return err
		}
		s.Crash()
		time.Sleep(time.Duration(attempt) * 200 * time.Millisecond)
	}
}

func (s *Server) startProcess() error {
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.newCommand()
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	SignalOnParentExit(cmd, s.crashSignal)
	if err := cmd.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	exited := make(chan struct{})
	s.process, s.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait() // the log has more detail than the exit status
		cancel()
		close(exited)
	}()
	for {
		if conn, err := net.Dial("tcp", s.Addr); err == nil && conn.Close() == nil && s.newReadyCheck(ctx).Run() == nil {
			return nil
		}
		if ctx.Err() != nil {
			out, _ := os.ReadFile(log.Name())
			return fmt.Errorf("%s did not start:\n%s", cmd.Path, out)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// Crash terminates the server without a graceful shutdown.
func (s *Server) Crash() {
	if s.process == nil {
		return
	}
	if s.process.Signal(s.crashSignal) != nil {
		_ = s.process.Kill() // the process has exited, or the system lacks crashSignal
	}
	<-s.exited
	s.process = nil
}

// Close stops the server and removes its data.
func (s *Server) Close() {
	s.Crash()
	os.RemoveAll(s.dir)
}

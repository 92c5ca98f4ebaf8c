// Package modelserver runs Ollama or llama.cpp's llama-server as a child process,
// for one GGUF file. Package local is its public interface.
package modelserver

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	loopbackHost = "127.0.0.1"
	loadTimeout  = 10 * time.Minute
	maxLogBytes  = 4096
	maxLogLines  = 6

	// defaultContextLength is the context window of each request, in tokens.
	defaultContextLength = 16384
)

// A Server is a running child process. It listens on the loopback interface only.
type Server struct {
	Program
	URL string
	Key string // the API key, which llama-server requires; Ollama has no authentication

	name          string
	tempDirectory string
	killGroup     func()
	done          chan struct{}
	err           error // describes the exit of the process; set before done is closed
}

// A WeightsFunc returns the path of the GGUF file of the named model.
type WeightsFunc func(ctx context.Context, name string, progress io.Writer) (string, error)

// Start runs the named model, and returns when it is loaded. The server runs until
// it is closed or the program ends. Progress and warnings go to standard error.
func Start(ctx context.Context, name string, getWeights WeightsFunc) (*Server, error) {
	program, err := FindProgram() // before getWeights, so that nothing is downloaded if there is no server
	if err != nil {
		return nil, err
	}
	weights, err := getWeights(ctx, name, os.Stderr)
	if err != nil {
		return nil, err
	}
	port, err := findFreePort()
	if err != nil {
		return nil, fmt.Errorf("local: find a port: %w", err)
	}
	s := &Server{Program: program, URL: "http://" + net.JoinHostPort(loopbackHost, port), Key: rand.Text(), name: name, done: make(chan struct{})}
	if s.tempDirectory, err = os.MkdirTemp("", "wield-server-"); err != nil {
		return nil, fmt.Errorf("local: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if program.IsOllama {
		err = s.startOllama(ctx, weights)
	} else {
		err = s.startLlamaServer(ctx, weights, port)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close stops the server and waits until it has exited. It may be called more than once.
func (s *Server) Close() error {
	if s.killGroup != nil {
		s.killGroup()
		<-s.done
	}
	return os.RemoveAll(s.tempDirectory)
}

// Err returns nil while the server runs, and afterwards an error with its exit status and last log lines.
func (s *Server) Err() error {
	select {
	case <-s.done:
		return s.err
	default:
		return nil
	}
}

// A logTail keeps the last maxLogBytes that are written to it.
type logTail struct{ text []byte }

func (l *logTail) Write(p []byte) (int, error) {
	l.text = append(l.text, p...)
	l.text = l.text[max(0, len(l.text)-maxLogBytes):]
	return len(p), nil
}

// startProcess starts cmd, and returns when a GET of readyPath succeeds.
func (s *Server) startProcess(ctx context.Context, cmd *exec.Cmd, readyPath string) error {
	log := new(logTail)
	cmd.Stdout, cmd.Stderr = log, log // one writer, so exec writes from one goroutine
	cmd.WaitDelay = time.Second
	killGroup, err := startProcessGroup(cmd, s.tempDirectory)
	if err != nil {
		return fmt.Errorf("local: start %s: %w", s.Path, err)
	}
	s.killGroup = sync.OnceFunc(killGroup)
	go func() {
		_ = cmd.Wait() // ProcessState has the same information
		s.killGroup()  // kills the server's own children
		lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(log.text), s.Key, "[key]")), "\n")
		s.err = fmt.Errorf("local: the server for %s has ended (%v); its log ends:\n\t%s",
			s.name, cmd.ProcessState, strings.Join(lines[max(0, len(lines)-maxLogLines):], "\n\t"))
		close(s.done)
	}()
	return s.waitUntilReady(ctx, readyPath)
}

// directClient uses no proxy, and keeps no connection.
var directClient = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

func (s *Server) waitUntilReady(ctx context.Context, path string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+path, nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.Key)
	for {
		if resp, err := directClient.Do(req); err == nil {
			resp.Body.Close()
			if resp.StatusCode == http.StatusOK {
				return nil
			}
		}
		select {
		case <-s.done:
			return s.err
		case <-ctx.Done():
			return fmt.Errorf("local: load %s: %w", s.name, context.Cause(ctx))
		case <-time.After(25 * time.Millisecond):
		}
	}
}

func findFreePort() (string, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(loopbackHost, "0"))
	if err != nil {
		return "", err
	}
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), nil
}

// getPositiveInt returns the value of an environment variable, or fallback if it is empty.
func getPositiveInt(variable string, fallback int) (int, error) {
	text := strings.TrimSpace(os.Getenv(variable))
	if text == "" {
		return fallback, nil
	}
	value, err := strconv.Atoi(text)
	if err != nil || value <= 0 {
		return 0, fmt.Errorf("local: %s is %q, expected a positive integer", variable, text)
	}
	return value, nil
}

func (s *Server) startLlamaServer(ctx context.Context, weights, port string) error {
	if os.Getenv("WIELD_LLAMA_SERVER") == "" && !IsVectorized(s.Path) {
		fmt.Fprintf(os.Stderr, "%s was built without vector instructions, and is about ten times slower than Ollama. Install Ollama to use that instead.\n", s.Path)
	}
	// By default the server has four slots that share one context window. With an
	// explicit count, it divides the window between them.
	slotCount, err := getPositiveInt("LLAMA_ARG_N_PARALLEL", 1)
	if err != nil {
		return err
	}
	cmd := exec.Command(s.Path, "--model", weights, "--host", loopbackHost, "--port", port, "--jinja")
	// The last setting of a variable takes precedence. The key is not an argument, since other users can read a command line.
	cmd.Env = append([]string{"LLAMA_ARG_CTX_SIZE=" + strconv.Itoa(slotCount*defaultContextLength)}, os.Environ()...)
	cmd.Env = append(cmd.Env, "LLAMA_ARG_N_PARALLEL="+strconv.Itoa(slotCount), "LLAMA_API_KEY="+s.Key)
	// /props requires the key, so another llama-server that has bound the port is not mistaken for this one.
	return s.startProcess(ctx, cmd, "/props")
}

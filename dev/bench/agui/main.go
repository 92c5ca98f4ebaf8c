// Command agui holds 1,000 streams open on the AG-UI handler, and prints a Markdown table.
//
// Each run makes one tool call and then waits. When all streams are open, the server's
// memory is measured. Then each run streams 50 text deltas, 40 ms apart, which contain
// their creation time. The floor is a bare net/http handler that writes the same text
// events, with no agent, store or checks. Each server runs in its own process, and
// every stream is checked to its end.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
)

const (
	deltaCount    = 50
	deltaInterval = 40 * time.Millisecond

	serverVariable = "WIELD_BENCH_SERVER" // names the server that a child process runs
)

func main() {
	runServerIfRequested()
	streams := flag.Int("streams", 1000, "the number of concurrent streams")
	flag.Parse()
	if err := runBenchmark(os.Stdout, max(1, *streams)); err != nil {
		log.Fatal(err)
	}
}

func runBenchmark(w io.Writer, streams int) error {
	fmt.Fprintf(w, "| %d open streams | memory a stream, KB | server CPU a run, ms | median delay of text, ms | 99th percentile, ms |\n", streams)
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|")
	for _, name := range []string{wieldServer, floorServer} {
		result, err := measureServer(name, streams)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		slices.Sort(result.delays)
		delay := func(percent int) float64 { return result.delays[len(result.delays)*percent/100].Seconds() * 1000 }
		fmt.Fprintf(w, "| %s | %.0f | %.2f | %.2f | %.1f |\n", name,
			float64(result.memoryBytes)/1000/float64(streams), result.cpu.Seconds()*1000/float64(streams), delay(50), delay(99))
	}
	return nil
}

type measurement struct {
	memoryBytes int
	cpu         time.Duration
	delays      []time.Duration
}

func measureServer(name string, streams int) (result measurement, err error) {
	program, err := os.Executable()
	if err != nil {
		return result, err
	}
	server := exec.Command(program)
	server.Env, server.Stderr = append(os.Environ(), serverVariable+"="+name), os.Stderr
	stdin, errIn := server.StdinPipe()
	stdout, errOut := server.StdoutPipe()
	if err := cmp.Or(errIn, errOut, server.Start()); err != nil {
		return result, err
	}
	defer func() {
		stdin.Close()
		if err = cmp.Or(err, server.Wait()); err == nil {
			result.cpu = server.ProcessState.UserTime() + server.ProcessState.SystemTime()
		}
	}()
	var url string
	if _, err := fmt.Fscanln(stdout, &url); err != nil {
		return result, err
	}

	var (
		opened, ended sync.WaitGroup
		delays        = make([][]time.Duration, streams)
		errs          = make([]error, streams)
	)
	for i := range streams {
		input := fmt.Sprintf(`{"threadId":"t%d","runId":"r","messages":[{"id":"m","role":"user","content":"Where is order A-1001?"}]}`, i)
		response, err := http.Post(url, "application/json", strings.NewReader(input))
		if err != nil {
			return result, err
		}
		opened.Add(1)
		ended.Go(func() { delays[i], errs[i] = readStream(response.Body, sync.OnceFunc(opened.Done)) })
	}
	opened.Wait()
	fmt.Fprintln(stdin, "start")
	if _, err := fmt.Fscanln(stdout, &result.memoryBytes); err != nil {
		return result, err
	}
	ended.Wait()
	result.delays = slices.Concat(delays...)
	return result, cmp.Or(errs...)
}

// readStream returns the latency of each text delta. It calls onToolResult at the tool's result, and on return.
func readStream(body io.ReadCloser, onToolResult func()) (delays []time.Duration, _ error) {
	defer body.Close()
	defer onToolResult()
	lines, finished := bufio.NewScanner(body), false
	for lines.Scan() {
		line := lines.Text()
		if _, rest, ok := strings.Cut(line, `"delta":"@`); ok {
			createdAt, err := strconv.ParseInt(strings.TrimSuffix(rest, `"}`), 10, 64)
			if err != nil {
				return nil, err
			}
			delays = append(delays, time.Since(time.UnixMicro(createdAt)))
		} else if strings.Contains(line, `"content":"shipped"`) {
			onToolResult()
		}
		finished = finished || strings.Contains(line, `"type":"success"`)
	}
	if !finished || len(delays) != deltaCount {
		return nil, errors.Join(fmt.Errorf("a stream ended with %d of its %d deltas", len(delays), deltaCount), lines.Err())
	}
	return delays, nil
}

const (
	wieldServer = "wield"
	floorServer = "bare net/http"
)

var (
	startStreaming = make(chan struct{})
	streamCount    atomic.Int64
)

// runServerIfRequested runs the server that serverVariable names, if it is set. The server prints its URL. After
// one line of input it prints the memory that the streams use and starts their deltas. It exits at the end of input.
func runServerIfRequested() {
	var handler http.Handler = http.HandlerFunc(serveFloor)
	switch os.Getenv(serverVariable) {
	case "":
		return
	case wieldServer:
		tool := wield.Must(wield.Func(func(string) string { return "shipped" }, "order", wield.Name("get_order"), wield.ReadOnly()))
		agent := wield.Agent{Model: wield.ModelFunc(generateReply), Tools: []*wield.Tool{tool}, Store: new(wield.MemoryStore)}
		var err error
		if handler, err = agui.NewHandler(agent, agui.Options{}); err != nil {
			log.Fatal(err)
		}
	}
	idle, input := getMemoryInUse(), bufio.NewScanner(os.Stdin)
	fmt.Println(httptest.NewServer(handler).URL)
	if input.Scan() {
		fmt.Println(getMemoryInUse() - idle)
		close(startStreaming)
		input.Scan()
	}
	os.Exit(0)
}

func getMemoryInUse() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc + stats.StackInuse)
}

// yieldDeltas yields the deltas of one answer. Answers start at different offsets within deltaInterval, as real ones would.
func yieldDeltas(yield func(string) bool) {
	<-startStreaming
	time.Sleep(deltaInterval * time.Duration(streamCount.Add(1)%100) / 100)
	for range deltaCount {
		if !yield("@" + strconv.FormatInt(time.Now().UnixMicro(), 10)) {
			return
		}
		time.Sleep(deltaInterval)
	}
}

func generateReply(_ context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
	return func(yield func(wield.Event, error) bool) {
		var part wield.Part = wield.ToolCall{ID: "call_1", Name: "get_order", Args: []byte(`{"order":"A-1001"}`)}
		if len(req.Messages) > 1 {
			var text []byte
			for delta := range yieldDeltas {
				text = append(text, delta...)
				if !yield(wield.TextDelta{Text: delta}, nil) {
					return
				}
			}
			part = wield.Text(text)
		}
		yield(&wield.Reply{Message: wield.NewMessage(wield.RoleAssistant, part)}, nil)
	}
}

func serveFloor(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	send := func(event string) {
		_, _ = io.WriteString(w, "data: "+event+"\n\n")
		w.(http.Flusher).Flush()
	}
	w.Header().Set("Content-Type", "text/event-stream")
	send(`{"type":"TOOL_CALL_RESULT","messageId":"wield-result-call_1","toolCallId":"call_1","content":"shipped"}`)
	for delta := range yieldDeltas {
		send(`{"type":"TEXT_MESSAGE_CONTENT","messageId":"wield-reply-2","delta":"` + delta + `"}`)
	}
	send(`{"type":"RUN_FINISHED","threadId":"t","runId":"r","outcome":{"type":"success"}}`)
}

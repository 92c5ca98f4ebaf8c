package crash_test

import (
	"encoding/json"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/wield/wield/internal/testserver"
)

// An observer records the external effects of each run, independently of the store.
type observer struct {
	mu           sync.Mutex
	runs         map[string]*observation
	killRequests chan string // receives the process id of a worker to kill immediately
}

type observation struct {
	paymentKeys   []string // the idempotency key of each payment request
	approvalCount int      // the decisions in the audit log, which are logged after they are saved
	acknowledged  bool     // whether Decide returned nil on Temporal
	succeeded     bool     // whether the audit log reports that the refund succeeded
}

func (o *observer) updateObservation(id string, update func(*observation)) observation {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.runs[id] == nil {
		o.runs[id] = new(observation)
	}
	update(o.runs[id])
	return *o.runs[id]
}

func (o *observer) getObservation(id string) observation {
	return o.updateObservation(id, func(*observation) {})
}

// ServeHTTP implements a payment API that records every request, without deduplication.
func (o *observer) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	if r.ParseForm() != nil {
		return
	}
	id := r.FormValue("customer")
	s := o.updateObservation(id, func(s *observation) { s.paymentKeys = append(s.paymentKeys, r.FormValue("key")) })
	// These two runs guarantee a kill during one non-idempotent and one idempotent payment.
	if len(s.paymentKeys) == 1 && (id == "customer-2" || id == "customer-3") {
		o.killRequests <- r.FormValue("pid")
		<-r.Context().Done()
	}
	time.Sleep(2 * latency)
}

// A workerPool manages three worker processes.
type workerPool struct {
	t        *testing.T
	config   config
	observer *observer

	mu         sync.Mutex
	processes  [3]*exec.Cmd
	addrs      [3]string
	logReaders [3]sync.WaitGroup
}

func (p *workerPool) startWorker(i int) {
	data, _ := json.Marshal(p.config)
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), workerConfigEnv+"="+string(data)), os.Stderr
	testserver.SignalOnParentExit(cmd, os.Kill)
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		p.t.Error(err)
		return
	}
	p.processes[i] = cmd
	p.logReaders[i].Go(func() {
		for decoder := json.NewDecoder(out); ; {
			var e logEntry
			if decoder.Decode(&e) != nil {
				return
			}
			p.observer.updateObservation(e.Conversation, func(s *observation) {
				if e.Msg == "wield: decision" {
					s.approvalCount++
				}
				s.succeeded = s.succeeded || e.Outcome == "succeeded" && strings.HasSuffix(e.Tool, "refund")
			})
			if e.Addr != "" {
				p.mu.Lock()
				p.addrs[i] = e.Addr
				p.mu.Unlock()
			}
		}
	})
}

func (p *workerPool) killWorker(i int) {
	cmd := p.processes[i]
	if cmd == nil {
		return
	}
	p.mu.Lock()
	p.addrs[i] = ""
	p.mu.Unlock()
	_ = cmd.Process.Kill() // the process may have exited
	p.logReaders[i].Wait()
	_ = cmd.Wait()
	p.processes[i] = nil
}

// getRandomAddress returns the address of a random replica, or "" if that replica is down.
func (p *workerPool) getRandomAddress() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.addrs[rand.N(len(p.addrs))]
}

// injectCrashes starts the workers, and restarts one every second until stop is closed. When halfway
// is closed, it crashes and restarts server or, if server is nil, all workers at once.
func (p *workerPool) injectCrashes(server *testserver.Server, halfway, stop <-chan struct{}) (killCount int) {
	var restarting sync.WaitGroup
	defer restarting.Wait()
	forEachWorker := func(action func(int)) {
		for i := range p.processes {
			action(i)
		}
	}
	forEachWorker(p.startWorker)
	defer forEachWorker(p.killWorker)
	for tick := time.Tick(time.Second); ; {
		select {
		case <-tick:
			p.killWorker(killCount % len(p.processes))
			p.startWorker(killCount % len(p.processes))
			killCount++
		case pid := <-p.observer.killRequests:
			for i, cmd := range p.processes {
				if cmd != nil && strconv.Itoa(cmd.Process.Pid) == pid {
					p.killWorker(i)
					p.startWorker(i)
					killCount++
				}
			}
		case <-halfway:
			halfway = nil
			if server == nil {
				forEachWorker(p.killWorker)
				forEachWorker(p.startWorker)
				continue
			}
			server.Crash()
			restarting.Go(func() {
				if err := server.Restart(); err != nil {
					p.t.Error(err)
				}
			})
		case <-stop:
			return killCount
		}
	}
}

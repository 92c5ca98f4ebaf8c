// Package temporal runs a [wield.Agent] as a Temporal workflow, with the same
// tools and the same loop. Each turn of the model and each call is an activity,
// and a run whose worker crashes continues on another worker.
//
// Temporal schedules the work, and the agent's Store holds the
// conversation. No message, result or error text enters a workflow's
// history, so Temporal's size limits do not apply to them. Every client and
// worker must use the same store, such as package sqlstore's on PostgreSQL.
package temporal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/wield/wield"
)

// A Runner runs an agent on Temporal. Clients and workers need equal ones. It
// has no mutable state, and is safe for concurrent use.
type Runner struct {
	Agent  wield.Agent // must have a Store
	Client client.Client
	Queue  string // the task queue, which serves this agent and no other

	// ToolQueues routes tools, by name, to separate task queues.
	ToolQueues map[string]string

	// Caller returns the identity in ctx that starts or resumes a run. It is stored in the
	// workflow's history, so it must be an id and never a token.
	Caller func(ctx context.Context) string

	// WithCaller is the inverse of Caller on a worker: it returns the context for Permit, the
	// approver, the model and the tools. An error stops the run. Set both or neither.
	WithCaller func(ctx context.Context, caller string) (context.Context, error)

	// Lease is the heartbeat timeout, after which a worker is considered dead.
	// Zero means 15 seconds.
	Lease time.Duration
}

func (r Runner) getLease() time.Duration { return cmp.Or(r.Lease, 15*time.Second) }

func (r Runner) validateConfig() error {
	switch {
	case r.Client == nil:
		return errors.New("temporal: the runner has no Client; create one with client.Dial")
	case r.Queue == "":
		return errors.New("temporal: the runner has no Queue; name a task queue for this agent")
	case r.Agent.Store == nil:
		return errors.New("temporal: the agent has no Store; give it one that all clients and workers share, such as sqlstore on PostgreSQL")
	case (r.Caller == nil) != (r.WithCaller == nil):
		return errors.New("temporal: only one of Caller and WithCaller is set, so the caller's identity would be lost; set both")
	case r.getLease() < time.Second:
		return fmt.Errorf("temporal: Lease is %v; it must be at least a second, or zero for the default", r.Lease)
	}
	if err := r.Agent.Validate(); err != nil {
		return err
	}
	if _, err := wield.Select(r.Agent.Tools, slices.Sorted(maps.Keys(r.ToolQueues))...); err != nil {
		return fmt.Errorf("temporal: ToolQueues: %w", err)
	}
	return nil
}

// Worker returns a worker, not yet started, for the runner's Queue or one of its
// ToolQueues. You may register other workflows and activities on it.
//
// Two options differ from the SDK's when zero. MaxHeartbeatThrottleInterval is at
// most a second, since a cancellation reaches a tool only with a heartbeat.
// WorkerStopTimeout is 25 seconds, so that a deploy lets running calls finish.
func (r Runner) Worker(queue string, opts worker.Options) (worker.Worker, error) {
	if err := r.validateConfig(); err != nil {
		return nil, err
	}
	if queue == "" || queue != r.Queue && !slices.Contains(slices.Collect(maps.Values(r.ToolQueues)), queue) {
		return nil, fmt.Errorf("temporal: the runner schedules nothing on the queue %q; pass the runner's Queue or one of its ToolQueues", queue)
	}
	opts.MaxHeartbeatThrottleInterval = cmp.Or(opts.MaxHeartbeatThrottleInterval, getHeartbeatInterval(r.getLease()))
	opts.WorkerStopTimeout = cmp.Or(opts.WorkerStopTimeout, 25*time.Second)
	w, a := worker.New(r.Client, queue, opts), &activities{Runner: r}
	w.RegisterActivityWithOptions(a.wrapActivity(a.executeTask), activity.RegisterOptions{Name: callActivity})
	if queue == r.Queue {
		RegisterWorkflow(w)
		w.RegisterActivityWithOptions(a.wrapActivity(a.executeTask), activity.RegisterOptions{Name: generateActivity})
		w.RegisterActivityWithOptions(a.wrapActivity(a.executeTask), activity.RegisterOptions{Name: approveActivity})
		w.RegisterActivityWithOptions(a.wrapActivity(a.resumeRun), activity.RegisterOptions{Name: resumeActivity})
		w.RegisterActivityWithOptions(a.wrapActivity(a.reconcileState), activity.RegisterOptions{Name: reconcileActivity})
	}
	return w, nil
}

// RegisterWorkflow registers only the workflow, such as on a [worker.WorkflowReplayer].
// [Runner.Worker] has already done so for its worker.
func RegisterWorkflow(r interface {
	RegisterWorkflowWithOptions(w any, options workflow.RegisterOptions)
}) {
	r.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
}

package inspector

import (
	"context"
	"iter"
	"net/http"

	"github.com/wield/wield"
	"github.com/wield/wield/agui"
)

// handleChat is the AG-UI endpoint. Each request uses the current model and tools, so
// a thread continues across a rebuild.
func (s *Inspector) handleChat(w http.ResponseWriter, r *http.Request) {
	agent, spec, release, err := s.acquireAgent(r.Context())
	if err != nil {
		writeJSON(w, nil, err)
		return
	}
	defer release()

	var runTimeline *timeline
	agent.Store = &s.store
	agent.Hooks = []wield.Hook{{Run: exposeErrors, Model: func(next wield.Model) wield.Model {
		return wield.ModelFunc(func(ctx context.Context, req *wield.Request) iter.Seq2[wield.Event, error] {
			runTimeline.startTurn()
			return next.Generate(ctx, req)
		})
	}}}
	handler, err := agui.NewHandler(agent, agui.Options{
		Identify: func(*http.Request) (string, error) { return "developer", nil }, // The guard has verified the token.
		Observe: func(_ context.Context, thread string, message wield.Message) func(wield.Event, error) {
			if message.Role() == "" {
				runTimeline = s.runs.resumeRun(thread)
			}
			if runTimeline == nil {
				runTimeline = s.runs.beginRun(thread, message.Text(), spec, agent.Tools)
			}
			return runTimeline.recordEvent
		},
	})
	if err != nil {
		writeJSON(w, nil, err)
		return
	}
	handler.ServeHTTP(w, r)
}

// exposeErrors makes a run's error visible to the page; agui hides it by default.
func exposeErrors(ctx context.Context, _ string, next func(context.Context) (*wield.Result, error)) (*wield.Result, error) {
	result, err := next(ctx)
	if err != nil {
		err = wield.Errorf("%w", err)
	}
	return result, err
}

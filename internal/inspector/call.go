package inspector

import (
	"errors"
	"net/http"

	"github.com/wield/wield"
)

type callRequest struct {
	Tool string `json:"tool"`
	Args string `json:"args"`

	// Confirmed is the number of the build for which a person has confirmed the call.
	Confirmed int `json:"confirmed"`
}

// A callReply has either a request for confirmation or the finished call.
type callReply struct {
	Confirm *confirmation `json:"confirm,omitempty"`
	Call    *span         `json:"call,omitempty"`
}

type confirmation struct {
	Build int    `json:"build"`
	Args  string `json:"args"` // the arguments that would be executed
}

// handleCall runs one tool from the form. Unless the tool is read-only and needs no
// approval, the first request only returns a request for confirmation.
func (s *Inspector) handleCall(r *http.Request, in callRequest) (any, error) {
	build, err := s.builds.acquireBuild(r.Context())
	if err != nil {
		return nil, err
	}
	defer build.releaseRef()
	tools, err := wield.Select(build.value.Tools, in.Tool)
	if err = errors.Join(err, build.value.CheckRunnable(tools...)); err != nil {
		return nil, err
	}
	tool, call := tools[0], wield.ToolCall{ID: "call", Name: in.Tool, Args: []byte(in.Args)}
	args, validationErr := tool.Check(call.Args)
	skipsConfirmation := tool.Traits().ReadOnly && !tool.Traits().Approve
	if validationErr == nil && !skipsConfirmation && in.Confirmed != build.value.number {
		return callReply{Confirm: &confirmation{build.value.number, tool.Redact(args, string(args))}}, nil
	}

	agent := s.Agent
	agent.Tools = tools
	runTimeline := s.runs.beginRun("", in.Tool, "", tools)
	runTimeline.recordCall(call)
	ctx := wield.WithProgress(r.Context(), runTimeline.recordProgress)
	message, _ := agent.Bind().Call(ctx, call, wield.Allow(call.ID)) // The result holds the error.
	runTimeline.recordResult(message.ToolResults()[0])
	return callReply{Call: &runTimeline.copyView().Spans[0]}, nil
}

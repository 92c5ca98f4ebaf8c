package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
	"github.com/wield/wield/mcp"
)

// newRefundTools returns a tool that needs approval if z is above 10, and its run count.
func newRefundTools() ([]*wield.Tool, *atomic.Int64) {
	runCount := new(atomic.Int64)
	return []*wield.Tool{wield.Must(wield.NewTool("refund", "Refunds.", func(context.Context, pair) (string, error) {
		runCount.Add(1)
		return "refunded", nil
	}, wield.ApproveIf(func(_ context.Context, p pair) bool { return p.Z > 10 })))}, runCount
}

func TestApprovalByElicitation(t *testing.T) {
	for _, version := range protocolVersions {
		for _, test := range []struct {
			answer           *sdk.ElicitResult // nil for a client without elicitation
			expected         string
			expectedRunCount int64
		}{
			{&sdk.ElicitResult{Action: "accept", Content: map[string]any{"approve": true}}, "refunded", 1},
			{&sdk.ElicitResult{Action: "accept", Content: map[string]any{"approve": false}}, "denied", 0},
			{&sdk.ElicitResult{Action: "decline"}, "denied", 0},
			{&sdk.ElicitResult{Action: "cancel"}, "denied", 0},
			{nil, "cannot ask for one", 0},
		} {
			tools, runCount := newRefundTools()
			options := &sdk.ClientOptions{}
			if test.answer != nil {
				options.ElicitationHandler = func(_ context.Context, req *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
					testutil.AssertContains(t, req.Params.Message, "refund", `{"z":11}`)
					return test.answer, nil
				}
			}
			session := connectSDKClient(t, newServer(t, wield.Agent{Tools: tools}, mcp.ServerOptions{}), version, options)
			testutil.AssertContains(t, callToolWithSDK(t.Context(), session, "refund", `{"z":11}`), test.expected)
			if runCount.Load() != test.expectedRunCount {
				t.Errorf("%s, %+v: the tool ran %d times, expected %d", version, test.answer, runCount.Load(), test.expectedRunCount)
			}
			testutil.AssertContains(t, callToolWithSDK(t.Context(), session, "refund", `{"z":10}`), "refunded")
		}
	}
}

func TestApprovalTokenIsSingleUseAndBoundToArguments(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tools, runCount := newRefundTools()
		client := newRawClient(t, wield.Agent{Tools: tools})
		requestToken := func() string {
			var reply struct{ Result struct{ RequestState string } }
			_ = json.Unmarshal([]byte(client.callTool("refund", `{"z":11}`)), &reply)
			return reply.Result.RequestState
		}
		approve := func(z int, token string) string {
			return client.roundTrip("tools/call", fmt.Sprintf(`"name":"refund","arguments":{"z":%d},"requestState":%q,`+
				`"inputResponses":{"approval":{"action":"accept","content":{"approve":true}}}`, z, token))
		}
		first, second := requestToken(), requestToken()
		testutil.AssertContains(t, approve(11, ""), "input_required")
		testutil.AssertContains(t, approve(5000, first), "input_required")
		testutil.AssertContains(t, approve(11, first), "refunded")
		testutil.AssertContains(t, approve(11, first), "input_required")
		time.Sleep(2 * time.Hour)
		testutil.AssertContains(t, approve(11, first), "input_required")
		testutil.AssertContains(t, approve(11, second), "input_required")
		if runCount.Load() != 1 {
			t.Errorf("the tool ran %d times, expected once", runCount.Load())
		}
	})
}

func TestApproverOverridesClient(t *testing.T) {
	tools, runCount := newRefundTools()
	client := newRawClient(t, wield.Agent{Tools: tools, Approver: func(_ context.Context, call wield.ToolCall) (wield.Decision, error) {
		switch string(call.Args) {
		case `{"z":11}`:
			return wield.Allow(call.ID), nil
		case `{"z":12}`:
			return wield.Deny(call.ID, "too much"), nil
		}
		return wield.Decision{}, wield.ErrPaused
	}})
	testutil.AssertContains(t, client.callTool("refund", `{"z":11}`), "refunded")
	testutil.AssertContains(t, client.callTool("refund", `{"z":12}`), `"isError":true`, "too much")
	testutil.AssertContains(t, client.callTool("refund", `{"z":13}`), `"isError":true`, "not run")
	if runCount.Load() != 1 {
		t.Errorf("the tool ran %d times, expected once", runCount.Load())
	}
}

package mcp

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/wield/wield"
)

// approvalTokenTTL is how long the user has to respond before the server asks again.
const approvalTokenTTL = time.Hour

const approvalInputID = "approval"

// approvalFormSchema has a required boolean, since some clients accept an empty form without showing it.
var approvalFormSchema = json.RawMessage(`{"type":"object","properties":{"approve":{"type":"boolean","title":"Run this call","default":false}},"required":["approve"]}`)

// An approvalRequest passes an MCP request to the approver, and the approver's response back.
type approvalRequest struct {
	request  *sdk.CallToolRequest
	tool     *wield.Tool
	response *sdk.CallToolResult // sent to the client instead of the tool's result
}

type approvalRequestKey struct{}

// An elicitationApprover asks a client's user for approvals. It responds to a call
// with a form and a token, and the client repeats the call with both; for a client older
// than 2026-07-28, the SDK sends an elicitation request instead. The token is signed, so
// an approval is valid only once, and only for the arguments that the user saw.
type elicitationApprover struct {
	signingKey     []byte
	redeemedTokens sync.Map // the set of used tokens, each kept until it expires
}

func (a *elicitationApprover) approveCall(ctx context.Context, call wield.ToolCall) (wield.Decision, error) {
	approval, _ := ctx.Value(approvalRequestKey{}).(*approvalRequest)
	if approval == nil || call.Name != approval.tool.Name() || approval.response != nil {
		return wield.Decision{}, wield.ErrPaused // the call is from an agent that runs inside a tool
	}
	params := approval.request.Params
	if elicited, ok := params.InputResponses[approvalInputID].(*sdk.ElicitResult); ok && a.redeemToken(params.RequestState, call) {
		if elicited.Action == "accept" && elicited.Content["approve"] == true {
			return wield.Allow(call.ID), nil
		}
		return wield.Deny(call.ID, "the user did not approve it"), nil
	}
	if !supportsFormElicitation(approval.request.ClientCapabilities()) {
		approval.response = newErrorResult("This call was not run: it needs a person's approval, and this MCP client cannot ask for one (it has no elicitation).")
		return wield.Decision{}, wield.ErrPaused
	}
	approval.response = &sdk.CallToolResult{
		RequestState: a.signToken(strconv.FormatInt(time.Now().Add(approvalTokenTTL).Unix(), 10), rand.Text(), call),
		InputRequests: sdk.InputRequestMap{approvalInputID: &sdk.ElicitParams{
			Mode:            "form",
			Message:         fmt.Sprintf("Run %s with these arguments?\n%s", call.Name, approval.tool.Redact(call.Args, string(call.Args))),
			RequestedSchema: approvalFormSchema,
		}},
	}
	return wield.Decision{}, wield.ErrPaused
}

func supportsFormElicitation(c *sdk.ClientCapabilities) bool {
	return c != nil && c.Elicitation != nil && (c.Elicitation.Form != nil || c.Elicitation.URL == nil)
}

func (a *elicitationApprover) signToken(expiry, nonce string, call wield.ToolCall) string {
	mac := hmac.New(sha256.New, a.signingKey)
	fmt.Fprintf(mac, "%q %q %q %s", expiry, nonce, call.Name, call.Args)
	return fmt.Sprintf("%s.%s.%x", expiry, nonce, mac.Sum(nil))
}

// redeemToken marks token as used, and reports whether it was signed for call, unexpired and unused.
func (a *elicitationApprover) redeemToken(token string, call wield.ToolCall) bool {
	expiry, rest, _ := strings.Cut(token, ".")
	nonce, _, _ := strings.Cut(rest, ".")
	if !hmac.Equal([]byte(token), []byte(a.signToken(expiry, nonce, call))) {
		return false
	}
	seconds, _ := strconv.ParseInt(expiry, 10, 64)
	remaining := time.Until(time.Unix(seconds, 0))
	if remaining <= 0 {
		return false
	}
	if _, isRedeemed := a.redeemedTokens.LoadOrStore(token, true); isRedeemed {
		return false
	}
	time.AfterFunc(remaining+time.Minute, func() { a.redeemedTokens.Delete(token) })
	return true
}

package wieldtest

import (
	"errors"
	"fmt"
	"slices"

	"github.com/wield/wield"
)

// CheckHistory returns nil if messages can be sent to any vendor: every call has a
// unique id and exactly one result, and the results are in the tool messages directly
// after the calls, in the same order. Otherwise the error lists every violation, each
// with its index in messages.
func CheckHistory(messages []wield.Message) error {
	h := historyChecker{callIndexes: map[string]int{}, callMessages: map[string]int{}, resultMessages: map[string]int{}}
	for i, m := range messages {
		if m.Role() != wield.RoleTool {
			h.endTurn()
		}
		if !slices.Contains([]wield.Role{wield.RoleSystem, wield.RoleUser, wield.RoleAssistant, wield.RoleTool}, m.Role()) {
			h.reportError(i, "unknown role %q", m.Role())
		}
		for _, part := range m.Parts() {
			switch part := part.(type) {
			case wield.ToolCall:
				h.checkCall(i, m.Role(), part)
			case wield.ToolResult:
				h.checkResult(i, m.Role(), part)
			}
		}
	}
	h.endTurn()
	return errors.Join(h.errs...)
}

// A historyChecker holds the state of CheckHistory.
type historyChecker struct {
	turnCalls       []wield.ToolCall // the calls of the latest assistant message
	callIndexes     map[string]int   // maps a call id to its index in turnCalls
	lastResultIndex int              // the highest index in turnCalls that has a result
	callMessages    map[string]int   // maps a call id to the index of the call's message
	resultMessages  map[string]int   // maps a call id to the index of the result's message
	errs            []error
}

func (h *historyChecker) reportError(i int, format string, args ...any) {
	h.errs = append(h.errs, fmt.Errorf("messages[%d]: %s", i, fmt.Sprintf(format, args...)))
}

func (h *historyChecker) checkCall(i int, role wield.Role, call wield.ToolCall) {
	first, isReused := h.callMessages[call.ID]
	switch {
	case role != wield.RoleAssistant:
		h.reportError(i, "call %q (%s) is in a %s message", call.ID, call.Name, role)
	case call.ID == "":
		h.reportError(i, "a call of %s has no id", call.Name)
	case isReused:
		h.reportError(i, "call %q (%s) has the id of a call in messages[%d]", call.ID, call.Name, first)
	default:
		h.callMessages[call.ID], h.callIndexes[call.ID] = i, len(h.turnCalls)
		h.turnCalls = append(h.turnCalls, call)
	}
}

func (h *historyChecker) checkResult(i int, role wield.Role, result wield.ToolResult) {
	callMessage, isKnown := h.callMessages[result.ID]
	first, isRepeated := h.resultMessages[result.ID]
	callIndex, isInTurn := h.callIndexes[result.ID]
	switch {
	case role != wield.RoleTool:
		h.reportError(i, "the result for %q is in a %s message", result.ID, role)
		return
	case !isKnown:
		h.reportError(i, "the result for %q answers no earlier call", result.ID)
		return
	case isRepeated:
		h.reportError(i, "call %q already has a result, in messages[%d]", result.ID, first)
		return
	case !isInTurn:
		h.reportError(i, "the result for %q comes too late: it must directly follow messages[%d]", result.ID, callMessage)
	case callIndex < h.lastResultIndex:
		h.reportError(i, "the result for %q is out of order: it must precede the result for %q", result.ID, h.turnCalls[h.lastResultIndex].ID)
	default:
		h.lastResultIndex = callIndex
	}
	h.resultMessages[result.ID] = i
}

func (h *historyChecker) endTurn() {
	for _, call := range h.turnCalls {
		if _, ok := h.resultMessages[call.ID]; !ok {
			h.reportError(h.callMessages[call.ID], "call %q (%s) has no result after it", call.ID, call.Name)
		}
	}
	h.turnCalls, h.callIndexes, h.lastResultIndex = nil, map[string]int{}, 0
}

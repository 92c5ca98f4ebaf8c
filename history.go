package wield

import (
	"errors"
	"fmt"
	"slices"
)

var errNoMessages = errors.New("wield: no messages were given; pass at least one, such as wield.User(question)")

// matchCallsAndResults checks that each message has a valid role, and that each result follows
// its call. It calls onMissing with the calls that have no result before messages[index].
func matchCallsAndResults(messages []Message, onMissing func(index int, calls []ToolCall) error) error {
	var openCalls []ToolCall
	for i, message := range messages {
		switch message.Role() {
		case RoleTool:
			for result := range message.iterateResults {
				j := slices.IndexFunc(openCalls, func(call ToolCall) bool { return call.ID == result.ID })
				if j < 0 {
					return fmt.Errorf("wield: message %d is a result for the call %q, which is not open; each call has one result, after the reply that contains the call", i+1, result.ID)
				}
				copy(openCalls[1:], openCalls[:j]) // This copies nothing if results are in the order of their calls.
				openCalls = openCalls[1:]
			}
			continue
		case RoleSystem, RoleUser, RoleAssistant:
		case "":
			return fmt.Errorf("wield: message %d is the zero Message; create one with wield.User", i+1)
		default:
			return fmt.Errorf("wield: message %d has the unknown role %q", i+1, message.Role())
		}
		if len(openCalls) > 0 {
			if err := onMissing(i, openCalls); err != nil {
				return err
			}
		}
		openCalls = append(openCalls[:0], message.data.calls...)
	}
	if len(openCalls) > 0 {
		return onMissing(len(messages), openCalls)
	}
	return nil
}

// addMissingResults returns messages with an unknown-outcome result for each call that has no result.
func addMissingResults(messages []Message) ([]Message, error) {
	var completed []Message
	copiedCount := 0
	err := matchCallsAndResults(messages, func(index int, calls []ToolCall) error {
		completed, copiedCount = append(completed, messages[copiedCount:index]...), index
		for _, call := range calls {
			result := newFailedResult("No result was recorded.", ErrUnknownOutcome).withUnknownOutcome()
			completed = append(completed, newCallState(call).withResult(result).resultMessage)
		}
		return nil
	})
	return append(completed, messages[copiedCount:]...), err
}

// checkLatestTurn validates the history of a manual loop. It reads only from the
// last reply on, since earlier turns checked the rest.
func checkLatestTurn(history []Message) error {
	if len(history) == 0 {
		return errNoMessages
	}
	rejectMissing := func(_ int, calls []ToolCall) error {
		return fmt.Errorf("wield: the call %q to %s has no result; append the message from Call directly after the reply", calls[0].ID, calls[0].Name)
	}
	if matchCallsAndResults(history[max(0, findLastReply(history)):], rejectMissing) == nil {
		return nil
	}
	return matchCallsAndResults(history, rejectMissing) // The error must count messages from the start.
}

// findLastReply returns the index of the last assistant message, or -1.
func findLastReply(messages []Message) int {
	i := len(messages) - 1
	for i >= 0 && messages[i].Role() != RoleAssistant {
		i--
	}
	return i
}

// containsCall reports whether matchID is true for the id of any call in history.
func containsCall(history []Message, matchID func(id string) bool) bool {
	for _, message := range history {
		for i := range message.getData().calls {
			if matchID(message.data.calls[i].ID) {
				return true
			}
		}
	}
	return false
}

// appendRevealedTools appends the Output.Reveal of each result in messages to names.
func appendRevealedTools(names []string, messages []Message) []string {
	for _, message := range messages {
		for result := range message.iterateResults {
			names = append(names, result.Reveal...)
		}
	}
	return names
}

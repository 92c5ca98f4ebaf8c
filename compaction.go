package wield

import "slices"

// Compaction starts when a request fills compactionThreshold of the context window, and
// reduces it to compactionTarget. It invalidates the vendor's prompt cache, so it is infrequent.
const (
	compactionThreshold = 0.85
	compactionTarget    = 0.6
)

// These conservative estimates apply to content whose tokens no vendor has counted yet.
const (
	bytesPerToken = 3
	fileBytes     = 1600 * bytesPerToken // the text size that is equivalent to one image
)

const textMasked = "[This result was removed to fit the context window.]"

// compactForWindow returns the maskedCount with which the next request fits in
// contextWindow tokens. It never masks the results of the latest turn.
func (s *State) compactForWindow(contextWindow int) int {
	if contextWindow == 0 {
		return s.maskedCount
	}
	view, latestResults := s.buildView(s.maskedCount), s.findLatestResults()
	tokens := float64(s.contextTokens + estimateBytes(view[latestResults:]...)/bytesPerToken)
	if s.contextTokens == 0 {
		tokens = float64(estimateBytes(view...) / bytesPerToken)
	}
	window := float64(contextWindow)
	if tokens < compactionThreshold*window {
		return s.maskedCount
	}
	return s.compactHistory(1-compactionTarget*window/tokens, s.maskedCount, latestResults)
}

// compactAfterOverflow returns a larger maskedCount, if there is one, for a request that the
// vendor rejected as too long. It masks the latest turn's results only if no others are left.
func (s *State) compactAfterOverflow(maskedCount int) int {
	if increased := s.compactHistory(1-compactionTarget, maskedCount, s.findLatestResults()); increased > maskedCount {
		return increased
	}
	return s.compactHistory(1-compactionTarget, maskedCount, len(s.messages))
}

// findLatestResults returns the index of the first message after the last reply.
func (s *State) findLatestResults() int { return max(s.historyStart, findLastReply(s.messages)+1) }

// compactHistory increases maskedCount, up to the message at endIndex, until the request is smaller by fraction.
func (s *State) compactHistory(fraction float64, maskedCount, endIndex int) int {
	excessBytes := int(fraction * float64(estimateBytes(s.buildView(maskedCount)...)))
	for i := s.historyStart + maskedCount; i < endIndex && excessBytes > 0; i++ {
		if savedBytes := estimateBytes(s.messages[i]) - estimateBytes(maskResults(s.messages[i])); savedBytes > 0 {
			excessBytes, maskedCount = excessBytes-savedBytes, i+1-s.historyStart
		}
	}
	return maskedCount
}

// buildView returns the messages for a request, with the results in the first maskedCount
// messages of the history masked. Appending to it does not change the state.
func (s *State) buildView(maskedCount int) []Message {
	if maskedCount == 0 {
		return slices.Clip(s.messages)
	}
	view := slices.Clone(s.messages)
	for i := s.historyStart; i < min(s.historyStart+maskedCount, len(view)); i++ {
		view[i] = maskResults(view[i])
	}
	return view
}

// estimateBytes returns the size of messages as bytes of text.
func estimateBytes(messages ...Message) int {
	size := 0
	for _, message := range messages {
		for _, part := range message.getData().parts {
			switch part := part.(type) {
			case Text:
				size += len(part)
			case File:
				size += fileBytes
			case Reasoning:
				size += len(part.Text)
			case ToolCall:
				size += len(part.Name) + len(part.Args)
			case ToolResult:
				size += len(part.Text) + len(part.Files)*fileBytes
			}
		}
	}
	return size
}

type maskedMessageKey struct{}

// maskResults returns message with each long result replaced by textMasked. The
// copy is cached, so that a provider encodes it only once.
func maskResults(message Message) Message {
	if message.Role() != RoleTool {
		return message
	}
	masked, _ := message.Memo(maskedMessageKey{}, func() (Message, error) {
		var parts []Part
		for result := range message.iterateResults {
			if len(result.Files) > 0 || len(result.Text) > 4*len(textMasked) {
				result.Output = Output{Text: textMasked, Reveal: result.Reveal}
			}
			parts = append(parts, result)
		}
		return NewMessage(RoleTool, parts...), nil
	})
	return masked
}

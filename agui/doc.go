// Package agui serves an agent to web pages over AG-UI 1.0, the protocol of
// @ag-ui/client.
//
// A page posts a run's input and reads server-sent events. Only two things in the
// input are trusted: the newest user message, and the decisions in "resume". The
// history and the calls that wait come from the agent's store, so a page cannot
// forge a result or an instruction. Its tools, context and state are ignored.
//
//   - A message with a new id starts a run.
//   - A run that needs approval ends with one interrupt for each call. The next
//     request answers them all, with the payload {"approved": true} or false.
//   - A request with neither runs nothing, and returns the thread and its interrupts.
//     A reloaded page uses this to restore its state.
//   - A request that is sent again adds nothing to the thread. It returns the thread,
//     and resumes the run if that was interrupted.
//
// Each caller has threads of their own: see [Options.Identify]. Closing the
// connection cancels the run.
//
// A page sees the model's text and readable reasoning, and each call with the result
// that the model reads, without the values of [wield.Secret] parameters. It never
// sees the agent's instructions, or any error that was not made with [wield.Errorf].
package agui

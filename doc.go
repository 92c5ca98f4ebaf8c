// Package wield lets any vendor's language model call Go functions.
//
// A program defines tools, opens a model, and then either runs an [Agent] or writes
// the loop itself with a [Binding].
//
// # Tools
//
// A tool is a plain function. Its signature and doc comment are the only source
// of its schema:
//
//	//go:generate go tool wield gen
//
//	// GetWeather returns the current weather in a city.
//	//
//	// Args:
//	//   - city: the city's full name
//	//
//	//wield:tool readonly
//	func GetWeather(ctx context.Context, city string) (string, error)
//
// "go generate" then writes the function Tools, which returns a [Tool] for each marked
// function. Without the generator, use [NewTool] for a function that takes a struct, [Func]
// for any other function, [RawTool] for a schema known at run time, and [Declare] for a
// schema without a function. An [Option] such as [ReadOnly] or [Timeout] configures a tool.
//
// For every kind of tool, the model's arguments are repaired where they have exactly one
// reading, given their defaults and validated before the function is called. Validation
// errors are sent to the model with their paths, so that it can correct the call.
//
// # Models and messages
//
// Package provider opens a [Model] from a string, which is all that changes with the vendor:
//
//	model, err := provider.Open("anthropic:claude-sonnet-5-5")
//
// A Model has one method, which takes a [Request] and yields events that end in a [Reply].
// Its errors are usually a [*ModelError]. Package wieldtest has a scripted model for tests.
//
// A history is a slice of [Message]. Messages are immutable, can be sent to any vendor,
// and have a versioned JSON form. [User] and [System] construct the common ones.
//
// # Run an agent
//
// An [Agent] requests a turn from the model, executes the calls in it, and repeats until
// the model answers. That whole sequence is a run:
//
//	agent := wield.Agent{Model: model, Tools: Tools()}
//	result, err := agent.Run(ctx, wield.User("Do I need an umbrella in Oslo?"))
//
// The [Result] is never nil. It has the answer, the token usage and the history. These rules
// apply by default:
//   - A tool has side effects unless it is [ReadOnly]. Calls with side effects run one at a time,
//     in the model's order, after the whole reply has arrived. Read-only calls run concurrently.
//   - Steps, calls in a turn, a call's duration and a result's size are limited.
//     The fields of [Agent] set the limits.
//   - However a run ends, every call in its history has exactly one result.
//
// # Errors and outcomes
//
// A tool's error does not end the run: it becomes a [ToolResult]. The model reads the error's
// text only if it comes from [Errorf]. Any other error, and any panic, goes to the log and to
// [ToolResult.Err], and the model reads only that the tool failed.
//
// Each result has an [Outcome]. If a call with side effects times out or is interrupted, its
// outcome is [Unknown], and the run rejects an identical call.
//
// # Stream events
//
// [Agent.Stream] yields each [Event] of a run: deltas, calls, progress from [Report], results,
// and last the Result. Breaking out of the loop cancels the run.
//
// # Write a manual loop
//
// [BindTools] returns a [Binding]. [Binding.Invoke] requests one turn, and [Binding.Call] executes
// one call with the checks of an agent. The program appends both to its own history.
// To get one typed value without a loop, use [Extract].
//
// # Approval and permissions
//
// A call to a tool with the option [Approve] or [ApproveIf] waits for a [Decision].
// [Agent.Approver] can return one immediately. Otherwise the run pauses:
//
//	if errors.Is(err, wield.ErrPaused) {
//		result, err = result.Conversation().Resume(ctx, wield.Allow(result.Pending[0].ID))
//	}
//
// [Agent.Permit] restricts the tools that each caller may see and use.
//
// # Stored conversations
//
// A [Conversation] is a history of several runs. With a [Store], each step is appended to it
// as a [Record], so another process can resume the run days later. A call with side effects
// is recorded before it starts; after a crash it is retried only if its tool is [Idempotent],
// with the same [CallKey].
//
// # Logging and hooks
//
// [Agent.Logger] receives each call, decision and result, with [Secret] parameters redacted.
// A [Hook] wraps the run, the model or a call; packages otel and toolsearch are built on hooks.
//
// # Other runtimes
//
// [State], [Executor] and [Journal] are the parts of the loop, for running it in a workflow
// engine as package temporal does. Most programs do not need them.
package wield

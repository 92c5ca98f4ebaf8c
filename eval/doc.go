// Package eval measures how well a model picks tools and fills their arguments.
// It asks each question once, or several times, and scores the calls in the
// reply. It runs no tool.
//
// [ReadFile] reads cases, [Suite.Run] evaluates one or more variants, and the
// resulting [Report] can be printed or saved as JSON. In a test, [Report.Require]
// checks it against a threshold.
//
// # Cases
//
// A file of cases is JSON Lines. A case needs a question and the calls that are right:
//
//	{"question": "Is it cold in 杭州?", "calls": [{"name": "get_weather", "args": {"city": "杭州"}}]}
//	{"question": "What is 6 times 7?", "calls": ["calculator"]}
//	{"question": "Thank you!", "calls": []}
//
// It may also have an "id", "messages" (each a "role" and its "content")
// instead of the question, and its own "tools" (each a "name", "description"
// and "parameters"). A call may have "accept" instead of "args": see [Call].
package eval

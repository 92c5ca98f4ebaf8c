// Package wieldtest tests programs and models built on wield, without an API key
// or network access.
//
// [Script] is a model that returns a fixed sequence of turns:
//
//	model := wieldtest.Script(
//		wieldtest.Call("get_weather", `{"city": "Oslo"}`),
//		wieldtest.Say("It is raining in Oslo."),
//	)
//
// A [Recording] stores a real vendor's HTTP traffic in a file, with credentials
// redacted, and replays it. [CheckHistory] checks that a history can be sent to a
// vendor. [Suite] checks that a [wield.Model] implements its contract.
package wieldtest

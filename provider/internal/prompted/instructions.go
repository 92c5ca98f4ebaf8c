package prompted

import "github.com/wield/wield"

// The texts in this file were chosen by measurement. Run dev/conformance/localmodel after any change.

const instructions = `You solve the user's request with the listed tools, one call at a time. Each reply is one JSON object: a short plan, then one call or the answer.
- Every argument must come from the request or from an earlier result. If a tool needs a value that you do not have, first call the tool that returns it.
- Never guess a value, and never calculate in your head if a tool can do it.
- Answer in the user's language.`

// exampleTurns alternate between the user and the model. A small model follows them
// far better as turns than as text in the system message. They come before the real
// tools, so that a server caches them across tool lists.
var exampleTurns = []string{
	toolsHeading + `get_book: Returns a book's page count and its sequel.
- book_id (string): such as B1
- edition (string or null)

find_book: Returns a book's id.
- title (string)

compute: Evaluates a formula.
- formula (string)

` + requestHeading + "沙丘的续集有多少页？",
	`{"plan": "Goal: 沙丘的续集有多少页. Missing: its id, its sequel, the sequel's pages. get_book needs an id, so find_book comes first.", "tool": "find_book", "arguments": {"title": "沙丘"}}`,
	`{"tool": "find_book", "result": "B7"}`,
	`{"plan": "Goal: 沙丘的续集有多少页. Found: 沙丘 is B7. Missing: its sequel, the sequel's pages.", "tool": "get_book", "arguments": {"book_id": "B7", "edition": null}}`,
	`{"tool": "get_book", "result": {"book_id": "B7", "pages": 412, "sequel": "B9"}}`,
	`{"plan": "Goal: 沙丘的续集有多少页. Found: B7's sequel is B9. The 412 pages are B7's, not B9's. Missing: B9's pages.", "tool": "get_book", "arguments": {"book_id": "B9", "edition": null}}`,
	`{"tool": "get_book", "result": {"book_id": "B9", "pages": 256, "sequel": "B3"}}`,
	`{"plan": "Goal: 沙丘的续集有多少页. Found: B9 has 256 pages. Missing: nothing.", "answer": "沙丘的续集有 256 页。"}`,

	requestHeading + "Will it rain tomorrow?",
	`{"plan": "Goal: the weather tomorrow. The tools return books and numbers. None returns the weather.", "answer": "I cannot look up the weather."}`,

	requestHeading + "I have read 80 pages of B4 in paperback. How many days are left at 20 a day?",
	`{"plan": "Goal: the days left for B4 at 20 pages a day. Missing: B4's pages, then a calculation.", "tool": "get_book", "arguments": {"book_id": "B4", "edition": "paperback"}}`,
	`{"tool": "get_book", "result": {"book_id": "B4", "pages": 380, "sequel": "B5"}}`,
	`{"plan": "Goal: the days left for B4 at 20 pages a day. Found: B4 has 380 pages. Missing: (pages - pages read) / pages a day.", "tool": "compute", "arguments": {"formula": "(380 - 80) / 20"}}`,
	`{"tool": "compute", "result": "15"}`,
	`{"plan": "Goal: the days left for B4 at 20 pages a day. Found: 15. Missing: nothing.", "answer": "You have 15 days left."}`,
}

var exampleMessages = func() (messages []wield.Message) {
	for i, text := range exampleTurns {
		messages = append(messages, wield.NewMessage([]wield.Role{wield.RoleUser, wield.RoleAssistant}[i%2], wield.Text(text)))
	}
	return messages
}()

const (
	examplesEnd    = "That was an example. A new conversation starts, with other tools.\n\n"
	toolsHeading   = "Tools:\n\n"
	requestHeading = "Request: "

	// reminderHeading precedes the request where it is repeated after a result.
	reminderHeading = "Keep to every word of the request: "

	// errorAdvice follows the error of a read-only tool, after which a small model tends to stop calling tools.
	errorAdvice = "Check the arguments against the tool's description and try again, or use another tool."

	// repeatAdvice follows the earlier result of a repeated call.
	repeatAdvice = "Use that result. Next, make a different call, or answer."
)

package main

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield/dev/bench/driver"
)

func TestIncompleteRequestIsRejected(t *testing.T) {
	for name, w := range wires {
		s, err := newScenario(driver.Brief, "long", name)
		if err != nil {
			t.Fatal(err)
		}
		complete, calls := string(s.encodeReplay().Body), s.script.Calls
		removeSubstring := func(part string) string { return strings.Replace(complete, part, "", 1) }
		fewerTools := *s.script
		fewerTools.Tools = fewerTools.Tools[1:]
		modifyCall := func(i int, change func(*driver.Call)) string {
			changed := slices.Clone(calls[i : i+1])
			change(&changed[0])
			return strings.Replace(complete, w.encodeTurn(calls[i:i+1]), w.encodeTurn(changed), 1)
		}
		truncateResult := func(call *driver.Call) { call.Result = strings.TrimSuffix(call.Result, ".") }

		for _, test := range []struct{ name, body, expected string }{
			{"a tool", strings.Replace(complete, w.encodeRequestPrefix(s.script), w.encodeRequestPrefix(&fewerTools), 1), "the tool search_shelf_0 is missing"},
			{"a description", removeSubstring(s.script.Tools[3].Description), "the description of search_shelf_3"},
			{"a parameter's description", removeSubstring("The page to return"), "the schema of search_shelf_0"},
			{"an enum", removeSubstring(`,"enum":["newest","oldest","best"]`), "the schema of search_shelf_0"},
			{"an item type", removeSubstring(`,"items":{"type":"string"}`), "the schema of search_shelf_0"},
			{"a required name", removeSubstring(`"sort","page",`), "the schema of search_shelf_0"},
			{"the question", removeSubstring(driver.Question), "entry 1 of the history"},
			{"an early turn", removeSubstring("," + w.encodeTurn(calls[1:2])), "entry 4 of the history"},
			{"an argument", modifyCall(0, func(call *driver.Call) { call.Args.Tags = nil }), "entry 2 of the history"},
			{"a byte of the first result", modifyCall(0, truncateResult), "entry 3 of the history"},
			{"a byte of the last result", modifyCall(6, truncateResult), "entry 15 of the history"},
			{"the last result", modifyCall(6, func(call *driver.Call) { call.Result = "" }), "the history has 15 entries"},
			{"its end", complete[:len(complete)-1], "unexpected end"},
		} {
			t.Run(string(name)+" without "+test.name, func(t *testing.T) {
				vendor := newServer().Handler
				post := func(body string) *httptest.ResponseRecorder {
					response := httptest.NewRecorder()
					url := "/brief/long/" + string(name) + w.path
					vendor.ServeHTTP(response, httptest.NewRequest(http.MethodPost, url, strings.NewReader(body)))
					return response
				}
				// On the second iteration, the vendor has cached the prefix of a valid history.
				for range 2 {
					if got := post(test.body); got.Code != http.StatusBadRequest || !strings.Contains(got.Body.String(), test.expected) {
						t.Errorf("got %d %.300s, expected 400 with %q", got.Code, got.Body, test.expected)
					}
					if got := post(complete); got.Code != http.StatusOK {
						t.Errorf("the complete request got %d %s", got.Code, got.Body)
					}
				}
			})
		}
	}
}

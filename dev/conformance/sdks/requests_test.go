package sdks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/wieldtest"
)

var sdkClients = map[string]clientFunc{"openai": runResponsesSDK, "openai-chat": runChatSDK, "anthropic": runAnthropicSDK, "gemini": runGeminiSDK}

// A conversation sets model only if OpenAI's default test models would reject its settings.
var conversations = map[string]conversation{
	"text":       {},
	"settings":   {system: "Be brief.", maxTokens: 500, temperature: 0.5, model: "gpt-4.1"},
	"image":      {hasImage: true},
	"tools":      {hasTools: true, system: "Be brief."},
	"failed":     {hasTools: true, hasFailedResults: true},
	"strict":     {hasTools: true, strict: true},
	"none":       {hasTools: true, choice: wield.ChooseNone},
	"required":   {hasTools: true, choice: wield.ChooseRequired},
	"named":      {hasTools: true, choice: wield.ChooseTool(toolName)},
	"reasoning":  {hasTools: true, effort: "high", model: "gpt-5"},
	"structured": {structured: true},
}

// newFirstTurn returns the fake vendor's first reply in c.
func newFirstTurn(c conversation) wieldtest.Turn {
	const args = `{"city":"杭州","unit":"C"}`
	switch {
	case c.structured:
		return wieldtest.Call(toolName, args)
	case !c.hasTools || c.choice == wield.ChooseNone:
		return wieldtest.Say("I cannot tell.")
	case c.effort != "":
		return wieldtest.Parts(wield.Reasoning{Text: "I need the tool."}).Call(toolName, args)
	}
	return wieldtest.Say("Let me look.").Call(toolName, args).Call(toolName, `{"city":"Oslo","unit":"F"}`)
}

func TestRequestsMatchSDKs(t *testing.T) {
	seen := map[*difference]bool{}
	comparedCount := 0
	compare := func(t *testing.T, wire string, record func(clientFunc) *recordingTransport) {
		wieldValue, sdkValue := record(newWieldClient(wire)).requests, record(sdkClients[wire]).requests
		if len(wieldValue) == 0 || len(wieldValue) != len(sdkValue) {
			t.Fatalf("wield sent %d requests, and the SDK %d", len(wieldValue), len(sdkValue))
		}
		for i := range wieldValue {
			comparedCount++
			for _, line := range diffValues("", wieldValue[i], sdkValue[i]) {
				if d := findDifference(wire, line); d != nil {
					seen[d] = true
				} else {
					t.Errorf("request %d: %.400s", i+1, line)
				}
			}
		}
	}
	for _, wire := range fakevendor.Wires {
		for name, c := range conversations {
			for _, c.stream = range []bool{false, true} {
				t.Run(fmt.Sprintf("%s/%s/stream=%v", wire.Name, name, c.stream), func(t *testing.T) {
					compare(t, wire.Name, func(runClient clientFunc) *recordingTransport { return runOnFakeVendor(t, wire, c, runClient) })
				})
			}
		}
	}
	// Compare the request that follows a real vendor reply, which has real signatures and extra fields.
	for _, r := range loadRecordings(t) {
		if strings.HasPrefix(r.providerPrefix(), r.Vendor) && len(r.Expected.Calls) > 0 && !r.isTruncated() {
			t.Run(r.File, func(t *testing.T) {
				compare(t, r.providerPrefix(), func(runClient clientFunc) *recordingTransport {
					_, transport, _ := r.replayTo(t, runClient)
					return transport
				})
			})
		}
	}
	t.Logf("compared %d pairs of requests", comparedCount)
	for i := range differences {
		if d := &differences[i]; !seen[d] && !isTestFilterSet() {
			t.Errorf("%s no longer differs in %s", d.wire, d.line)
		}
	}
}

func runOnFakeVendor(t *testing.T, wire fakevendor.Wire, c conversation, runClient clientFunc) *recordingTransport {
	server := fakevendor.Start(t, wieldtest.Script(newFirstTurn(c), wieldtest.Say("It is not.")))
	transport := &recordingTransport{respond: func(_ int, req *http.Request) (*http.Response, error) { return http.DefaultTransport.RoundTrip(req) }}
	c.baseURL, c.client = server.URL+wire.Path, &http.Client{Transport: transport}
	if c.model == "" || !strings.HasPrefix(wire.Name, "openai") {
		c.model = strings.TrimPrefix(wire.Spec, wire.Name+":")
	}
	if _, err := runClient(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	return transport
}

func findDifference(wire, line string) *difference {
	for i, d := range differences {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(d.line), `\*`, ".*")
		if d.wire == wire && regexp.MustCompile("^"+pattern+"$").MatchString(line) {
			return &differences[i]
		}
	}
	return nil
}

type missingValue struct{}

// diffValues returns a line "path: wieldValue / sdkValue" for each path at which two JSON values differ.
func diffValues(path string, wieldValue, sdkValue any) (lines []string) {
	a, aIsObject := wieldValue.(map[string]any)
	b, bIsObject := sdkValue.(map[string]any)
	if aIsObject && bIsObject {
		both := maps.Clone(a)
		maps.Copy(both, b)
		for _, name := range slices.Sorted(maps.Keys(both)) {
			lines = append(lines, diffValues(strings.TrimPrefix(path+"."+name, "."), getMember(a, name), getMember(b, name))...)
		}
		return lines
	}
	x, aIsList := wieldValue.([]any)
	y, bIsList := sdkValue.([]any)
	if aIsList && bIsList && len(x) <= len(y) {
		for _, item := range y {
			if len(y) > len(x) && (len(x) == 0 || formatValue(x[0]) != formatValue(item)) { // an item that wield omits
				lines = append(lines, diffValues(path+"[]", missingValue{}, item)...)
			} else {
				lines, x = append(lines, diffValues(path+"[]", x[0], item)...), x[1:]
			}
			y = y[1:]
		}
		return lines
	}
	if formatValue(wieldValue) == formatValue(sdkValue) {
		return nil
	}
	return []string{fmt.Sprintf("%s: %s / %s", path, formatValue(wieldValue), formatValue(sdkValue))}
}

func getMember(object map[string]any, name string) any {
	if v, ok := object[name]; ok {
		return v
	}
	return missingValue{}
}

func formatValue(v any) string {
	if v == (missingValue{}) {
		return "none"
	}
	text, err := json.Marshal(v)
	if err != nil {
		return err.Error()
	}
	return string(text)
}

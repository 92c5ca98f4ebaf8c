package web_test

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/fakevendor"
	"github.com/wield/wield/internal/testenv"
	"github.com/wield/wield/wieldtest"
)

// chooseTurn is the scripted model. It sleeps, so that its turns have a visible duration in the browser.
func chooseTurn(req *wield.Request) wieldtest.Turn {
	time.Sleep(250 * time.Millisecond)
	last, order := req.Messages[len(req.Messages)-1], `{"order_id":"A-1001"}`
	text, results := strings.ToLower(last.Text()), last.ToolResults()
	turn := wieldtest.Say("The shop says: " + last.Text())
	switch {
	case len(results) > 0 && strings.Contains(text, "damaged"):
		turn = wieldtest.Say("The teapot was damaged in transit, so I will refund all of it.").Call("refund_order", `{"order_id":"A-1001","cents":"3400"}`)
	case len(results) > 0 && text == "paid back 3400 cents.":
		turn = wieldtest.Say("I have paid back $34.00 for order A-1001. Sorry about the teapot.")
	case len(results) > 0:
	case strings.Contains(text, "never came"):
		turn = wieldtest.Say("Let me look at the order and its parcel.").Call("get_order", order).Call("track_parcel", order)
	case strings.Contains(text, "note"):
		turn = wieldtest.Call("render_note", `{}`)
	case strings.Contains(text, "money back"):
		turn = wieldtest.Call("refund_order", `{"order_id":"A-1001","cents":3400}`)
	case strings.Contains(text, "parcel"):
		turn = wieldtest.Call("track_parcel", order)
	case strings.Contains(text, "a-1001"):
		turn = wieldtest.Call("get_order", order)
	case text == "take your time":
		time.Sleep(2 * time.Second)
	case text == "fail":
		turn = wieldtest.Fail(&wield.ModelError{Kind: wield.KindBadRequest, Message: "the vendor's own words"})
	}
	return turn.Usage(wield.Usage{Input: 412 + 58*len(req.Messages), Output: 31 + 4*len(req.Messages)})
}

func TestInspectorInChromium(t *testing.T) {
	chromium := requireChromium(t)
	dir := filepath.Join(t.TempDir(), "shop")
	if err := cmp.Or(os.CopyFS(dir, os.DirFS("testdata/shop")), testenv.WriteModule(dir)); err != nil {
		t.Fatal(err)
	}
	ledger := "LEDGER=" + filepath.Join(dir, "ledger.txt")
	vendor := fakevendor.Start(t, wieldtest.Always(wieldtest.From(chooseTurn)))
	url := startProgram(t, "./cmd/wield", dir, append(vendor.Env(), ledger), "dev", "--model", "openai-chat:scripted")
	runNodeTests(t, "inspector.js", url, chromium, ledger, "PACKAGE="+dir)
}

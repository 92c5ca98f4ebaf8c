package main

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/wield/wield/wieldtest"
)

func TestScriptIsLabelledAndRefundNeedsApproval(t *testing.T) {
	handler, err := newHandler(wieldtest.Always(wieldtest.From(generateScriptedTurn)), "")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ method, path, text, expected string }{
		{"GET", "/", "", "Scripted replies, not a model"},
		{"POST", "/agent", "hello", "script,"},
		{"POST", "/agent", "refund z-1", "There is no order Z-1."},
		{"POST", "/agent", "refund a-1001", "Allow refund_order?"},
	} {
		r := httptest.NewRequest(c.method, c.path, strings.NewReader(`{"threadId":"t","runId":"r","messages":[{"id":"m","role":"user","content":"`+c.text+`"}]}`))
		r.Header.Set("Content-Type", "application/json")
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		if !strings.Contains(w.Body.String(), c.expected) {
			t.Errorf("%s %q: no %q in:\n%s", c.path, c.text, c.expected, w.Body)
		}
	}
}

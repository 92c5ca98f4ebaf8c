// Package web tests package agui under the official @ag-ui/client, and
// examples/chat and "wield dev" in Chromium.
//
// The tests need Node, "npm ci" in this directory, and chromium on PATH (or its
// path in CHROMIUM). "npm run lint" checks all the JavaScript, the pages' too. With
// WIELD_SCREENSHOTS set to a directory, the browser tests save pictures there.
package web

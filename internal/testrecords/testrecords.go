// Package testrecords loads stored conversations from test data.
package testrecords

import (
	"bytes"
	"os"
	"testing"

	"github.com/wield/wield"
	"github.com/wield/wield/internal/testutil"
)

// Load appends each line of the file at path to the conversation id in store.
func Load(t testing.TB, store wield.Store, id, path string) {
	t.Helper()
	data, err := os.ReadFile(path)
	testutil.RequireNoError(t, err)
	for index, record := range bytes.Split(bytes.TrimSpace(data), []byte("\n")) {
		testutil.RequireNoError(t, store.Append(t.Context(), id, index, record, wield.StatusRunning))
	}
}

package storetest

import (
	"context"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/wield/wield"
)

func TestMemoryStore(t *testing.T) {
	store := new(wield.MemoryStore)
	Run(t, func(*testing.T) wield.Store { return store })
}

// A failureRecorder records that a check failed, without failing the test.
type failureRecorder struct {
	testing.TB
	failed bool
}

func (r *failureRecorder) Fatal(...any) {
	r.failed = true
	runtime.Goexit()
}

func (r *failureRecorder) Fatalf(string, ...any) { r.Fatal() }

// A defectiveStore is a MemoryStore with one common implementation defect.
type defectiveStore struct {
	*wield.MemoryStore
	defect string
}

func (s defectiveStore) Lock(ctx context.Context, id string) (func(), error) {
	if s.defect == "no lock" {
		return func() {}, nil
	}
	return s.MemoryStore.Lock(ctx, id)
}

func (s defectiveStore) Load(ctx context.Context, id string, from int) ([][]byte, error) {
	if s.defect == "ignores from" {
		from = 0
	}
	return s.MemoryStore.Load(ctx, id, from)
}

func (s defectiveStore) Append(ctx context.Context, id string, n int, record []byte, status wield.Status) error {
	stored, _ := s.MemoryStore.Load(ctx, id, 0)
	switch s.defect {
	case "ignores the index":
		n = len(stored)
	case "accepts a duplicate record":
		if n >= 0 && n < len(stored) && slices.Equal(stored[n], record) {
			return nil
		}
	case "corrupts invalid UTF-8":
		record = []byte(strings.ToValidUTF8(string(record), "?"))
	}
	return s.MemoryStore.Append(ctx, id, n, record, status)
}

func TestChecksDetectDefects(t *testing.T) {
	for defect, check := range map[string]func(testing.TB, fixture){
		"no lock":                    checkLockRace,
		"ignores from":               checkOrder,
		"ignores the index":          checkAppendRace,
		"accepts a duplicate record": checkWrongIndex,
		"corrupts invalid UTF-8":     checkBinaryRecords,
	} {
		store, recorder := defectiveStore{new(wield.MemoryStore), defect}, &failureRecorder{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { check(recorder, fixture{store, store, "id"}) })
		wg.Wait()
		if !recorder.failed {
			t.Errorf("a store passed with the defect %q", defect)
		}
	}
}

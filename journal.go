package wield

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"
)

// appendTimeout bounds a Store.Append, which continues after a cancellation so that no result is lost.
const appendTimeout = time.Minute

// A Journal keeps a [State] consistent with its records in a [Store]: it loads and
// applies stored records, and appends new ones. It is not safe for concurrent use.
type Journal struct {
	store       Store // nil for a conversation that is not stored
	state       *State
	recordCount int
	byteCount   int

	failed        bool   // a load or an append failed, so state may differ from the store
	runStartIndex int    // the index of the record that began the latest run
	runStartData  []byte // that record, as it is stored
}

// NewJournal returns a journal for state, which must be new from [Executor.NewState].
// With a nil store, records are only applied. A journal does not take the store's lock.
func NewJournal(store Store, state *State) *Journal { return &Journal{store: store, state: state} }

// State returns the journal's state.
func (j *Journal) State() *State { return j.state }

// Len returns the number of records that have been loaded or appended.
func (j *Journal) Len() int { return j.recordCount }

// Size returns the total size of those records in bytes.
func (j *Journal) Size() int { return j.byteCount }

// Load applies the stored records that the state lacks. If shouldStop is not nil,
// Load calls it before each record, and returns when it reports true.
func (j *Journal) Load(ctx context.Context, shouldStop func() bool) error {
	if j.store == nil {
		return nil
	}
	records, err := j.store.Load(ctx, j.state.id, j.recordCount)
	if err != nil {
		return fmt.Errorf("wield: load conversation %q: %w", j.state.id, err)
	}
	for _, data := range records {
		if shouldStop != nil && shouldStop() {
			break
		}
		var record Record
		if err = record.UnmarshalJSON(data); err == nil {
			err = j.state.Apply(record)
		}
		if err != nil {
			j.failed = true
			return fmt.Errorf("wield: load conversation %q: record %d: %w", j.state.id, j.recordCount, err)
		}
		j.countRecord(record, data)
	}
	return nil
}

// Append stores record and then applies it, even if ctx is cancelled. If another writer has
// appended a record first, the error is [ErrBusy]. After any error, the state is unchanged.
func (j *Journal) Append(ctx context.Context, record Record) error {
	// A stored record that cannot be applied would make the conversation unloadable.
	trial := State{calls: slices.Clone(j.state.calls), callIndexes: j.state.callIndexes}
	if err := trial.Apply(record); err != nil {
		return err
	}
	if err := j.storeRecord(ctx, record); err != nil {
		return err
	}
	return j.state.Apply(record)
}

func (j *Journal) storeRecord(ctx context.Context, record Record) error {
	if j.store == nil || record.IsZero() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), appendTimeout)
	defer cancel()
	data, err := record.MarshalJSON()
	if err == nil {
		err = j.store.Append(ctx, j.state.id, j.recordCount, data, record.data.Status)
	}
	if err != nil {
		j.failed = true
		return fmt.Errorf("wield: save conversation %q: %w", j.state.id, err)
	}
	j.countRecord(record, data)
	return nil
}

func (j *Journal) countRecord(record Record, data []byte) {
	if record.data.RunKey != "" {
		j.runStartIndex, j.runStartData = j.recordCount, data
	}
	j.recordCount++
	j.byteCount += len(data)
}

// isReusable reports whether the state is still a prefix of the stored conversation.
// Run keys are unique, so the first record of the latest run differs after a deletion.
func (j *Journal) isReusable(ctx context.Context) bool {
	if j.failed || j.recordCount == 0 {
		return !j.failed
	}
	records, err := j.store.Load(ctx, j.state.id, j.runStartIndex)
	return err == nil && len(records) > 0 && bytes.Equal(records[0], j.runStartData)
}

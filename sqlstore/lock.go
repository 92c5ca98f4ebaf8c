package sqlstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"time"

	"github.com/wield/wield"
)

// unlockTimeout limits the time spent deleting a lock, which otherwise expires with its lease.
const unlockTimeout = 5 * time.Second

// Lock implements [wield.Store] with a lease that is timed by the database's clock and
// renewed until unlock is called. If a process stalls for longer than [Options.Lease],
// another may acquire the lock, and only one of the two can append the next record.
func (s *Store) Lock(ctx context.Context, id string) (unlock func(), err error) {
	if err := validateID(id); err != nil {
		return nil, err
	}
	owner, detachedCtx := rand.Text(), context.WithoutCancel(ctx)
	release := func() {
		ctx, cancel := context.WithTimeout(detachedCtx, min(s.opts.Timeout, unlockTimeout))
		defer cancel()
		_, _ = s.execStatement(ctx, "unlock", `DELETE FROM wield_locks WHERE id = $1 AND owner = $2`, id, owner) // on failure the lease expires
	}
	// The row already has this owner if an earlier attempt committed and its response was lost.
	acquired, err := s.execStatement(ctx, "lock", `INSERT INTO wield_locks (id, owner, expires_ms) VALUES ($1, $2, {now} + $3)
		ON CONFLICT (id) DO UPDATE SET owner = excluded.owner, expires_ms = excluded.expires_ms
		WHERE wield_locks.expires_ms < {now} OR wield_locks.owner = excluded.owner`, id, owner, s.opts.Lease.Milliseconds())
	if err != nil {
		if ctx.Err() != nil {
			release() // the statement may have committed just before ctx was cancelled
		}
		return nil, err
	}
	if !acquired {
		return nil, fmt.Errorf("%w: %q", wield.ErrBusy, id)
	}

	renewalCtx, stopRenewal := context.WithCancel(detachedCtx)
	var renewal sync.WaitGroup
	renewal.Go(func() { s.renewLease(renewalCtx, id, owner) })
	return sync.OnceFunc(func() {
		stopRenewal()
		renewal.Wait()
		release()
	}), nil
}

// renewLease extends the lease on id until ctx is done or another owner has acquired the lock.
func (s *Store) renewLease(ctx context.Context, id, owner string) {
	for sleepContext(ctx, s.opts.Lease/3) {
		// The timeout keeps a hung connection from blocking later renewals.
		attemptCtx, cancel := context.WithTimeout(ctx, s.opts.Lease)
		renewed, err := s.execStatement(attemptCtx, "renew", `UPDATE wield_locks SET expires_ms = {now} + $3 WHERE id = $1 AND owner = $2`,
			id, owner, s.opts.Lease.Milliseconds())
		cancel()
		if err == nil && !renewed {
			return
		}
	}
}

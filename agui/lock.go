package agui

import (
	"context"
	"errors"
	"time"

	"github.com/wield/wield"
)

// lockTimeout bounds the wait for a thread's lock. After a client stops or reloads, its
// next request can arrive while the cancelled run still holds the lock.
const lockTimeout = 2 * time.Second

func acquireLock(ctx context.Context, conversation *wield.Conversation) (unlock func(), err error) {
	deadline := time.Now().Add(lockTimeout)
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		if unlock, err = conversation.Lock(ctx); !errors.Is(err, wield.ErrBusy) || time.Now().After(deadline) {
			return unlock, err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

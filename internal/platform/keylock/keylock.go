// Package keylock lets one caller at a time work on each key, and lets those who wait give up.
package keylock

import (
	"context"
	"sync"
)

// Locks has one lock for each key that it has seen, and never forgets one. The zero value is ready for use.
type Locks struct{ byKey sync.Map }

// Lock waits for the key's lock, or for ctx to end.
func (l *Locks) Lock(ctx context.Context, key string) (unlock func(), err error) {
	entry, _ := l.byKey.LoadOrStore(key, make(chan struct{}, 1))
	held := entry.(chan struct{})
	select {
	case held <- struct{}{}:
		return func() { <-held }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

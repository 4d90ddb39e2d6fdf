package keylock

import (
	"context"
	"errors"
	"testing"
)

func TestAKeyIsHeldByOneCallerAtATime(t *testing.T) {
	var locks Locks
	unlock, err := locks.Lock(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := locks.Lock(t.Context(), "b"); err != nil {
		t.Errorf("another key: %v", err)
	}
	givenUp, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := locks.Lock(givenUp, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("a key that is held: %v", err)
	}
	unlock()
	if _, err := locks.Lock(t.Context(), "a"); err != nil {
		t.Errorf("a key that was unlocked: %v", err)
	}
}

package cloudformation

import (
	"context"
	"math/rand/v2"
	"time"
)

// pause is the wait between two questions to AWS. It starts short, for an operation that is over at once, and doubles.
type pause struct{ next, longest time.Duration }

func (c *client) newPause() *pause { return &pause{next: c.poll / 16, longest: c.poll} }

// wait gives the context's cause if that ends first.
func (p *pause) wait(ctx context.Context) error {
	timer := time.NewTimer(p.next)
	defer timer.Stop()
	p.next = min(2*p.next, p.longest)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-timer.C:
		return nil
	}
}

// backoff is the wait before a call is repeated. It is random, so that throttled orders don't all come back together.
func (c *client) backoff(attempt int, _ error) (time.Duration, error) {
	longest := min(c.poll/16<<attempt, 4*c.poll)
	return rand.N(longest + 1), nil //nolint:gosec // no secret depends on it
}

package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"cmpd/internal/platform/fault"
	"cmpd/internal/users"
)

const recheckEvery = 3 * time.Second

// watches has one watch for each sign-in with open requests, so that a thousand that wait cost one query.
type watches struct {
	lock    sync.Mutex
	byProof map[string]*watch
}

type watch struct {
	ended    context.Context
	end      context.CancelCauseFunc
	requests int
}

// whileSignedIn gives a context that is cancelled once the sign-in has ended, with that as its cause.
func (g *Gate) whileSignedIn(ctx context.Context, in users.SignIn) (_ context.Context, release func()) {
	key := fmt.Sprintf("%s%q%q", in.Proof(), in.Roles, in.Groups)
	g.watches.lock.Lock()
	defer g.watches.lock.Unlock()
	w := g.watches.byProof[key]
	if w == nil || w.ended.Err() != nil {
		w = &watch{}
		w.ended, w.end = context.WithCancelCause(context.Background())
		g.watches.byProof[key] = w
		go g.recheck(w, in)
	}
	w.requests++
	ctx, cancel := context.WithCancelCause(ctx)
	detach := context.AfterFunc(w.ended, func() { cancel(context.Cause(w.ended)) })
	return ctx, func() {
		detach()
		cancel(nil)
		g.watches.lock.Lock()
		defer g.watches.lock.Unlock()
		w.requests--
		if w.requests == 0 {
			w.end(nil)
			if g.watches.byProof[key] == w {
				delete(g.watches.byProof, key)
			}
		}
	}
}

func (g *Gate) recheck(w *watch, in users.SignIn) {
	for {
		select {
		case <-w.ended.Done():
			return
		case <-time.After(recheckEvery):
		}
		// A database that is away for a moment ends nothing.
		if err := g.settings.Users.Recheck(w.ended, g.settings.DB, in); fault.CodeOf(err) == fault.Unauthenticated {
			w.end(err)
		}
	}
}

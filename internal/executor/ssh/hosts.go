// Package ssh is the executor on a host that has only sshd and an engine. It copies cmpd there, and has that run each
// spec on the host's local executor, in a process that outlives the connection. The package host is that side.
package ssh

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/format/jsonval"
)

// Settings are the same for all of a worker's hosts.
type Settings struct {
	Version string
	// Timeout is how long a host may be away in the middle of an order.
	Timeout time.Duration
	// Machine is what host.Setup's Open is given.
	Machine json.RawMessage
	Log     *slog.Logger
}

// Hosts keeps a worker's connections.
type Hosts struct {
	Settings
	open  context.Context
	close context.CancelFunc
	// links holds a *link for the digest of each place.
	links sync.Map
}

// New connects to nothing yet.
func New(settings Settings) *Hosts {
	h := &Hosts{Settings: settings}
	h.open, h.close = context.WithCancel(context.Background())
	return h
}

// Close ends all connections. The runs go on.
func (h *Hosts) Close() { h.close() }

// Executor gives the one whose runs happen in a place. It is also an executor.Reserver.
func (h *Hosts) Executor(place driver.Place) executor.Executor {
	known, _ := h.links.LoadOrStore(sha256.Sum256([]byte(jsonval.Text(place))), &link{})
	name := "the host"
	if address, err := ParseAddress(place.Address); err == nil {
		name += " " + address.String()
	}
	return &hostExecutor{
		hosts: h, place: place, name: name, link: known.(*link), tickets: map[executor.Handle]ticket{},
	}
}

// Try signs in to a place anew, starts cmpd there, and says what it has found.
func (h *Hosts) Try(ctx context.Context, place driver.Place) (string, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	c := h.connect(ctx, place)
	if err := c.await(ctx); err != nil {
		return "", err
	} else if c.relay.refusal != nil {
		return "", c.relay.refusal
	}
	var found string
	if err := c.call(ctx, host.Describe, host.Request{Settings: h.Machine}, &found); err != nil {
		return "", err
	}
	return fmt.Sprintf("signed in, and cmpd starts there; %.1000s", found), nil
}

// link is the way to one place, through one connection after another.
type link struct {
	mu      sync.Mutex
	current *connection
	// heard is when the host last answered.
	heard time.Time
}

// connection gives the current one, or else makes one.
func (l *link) connection(connect func() *connection) *connection {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current == nil || l.current.isBroken() {
		l.current = connect()
	}
	return l.current
}

func (l *link) isUp() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.current != nil && isClosed(l.current.ready) && !l.current.isBroken()
}

func (l *link) hear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heard = time.Now()
}

func (l *link) lastHeard() time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.heard
}

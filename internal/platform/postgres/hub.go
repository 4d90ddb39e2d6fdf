package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/fault"
)

// Notify wakes those who watch the topic, in every process, once the transaction commits.
// A topic is short: it names a row.
func Notify(ctx context.Context, db DB, topic string) error {
	_, err := db.Exec(ctx, `SELECT pg_notify('cmpd', $1)`, topic)
	return fault.Wrap(err, "notifying the watchers of "+topic)
}

// QueueNotify is Notify as a part of a batch.
func QueueNotify(batch *pgx.Batch, topic string) { batch.Queue(`SELECT pg_notify('cmpd', $1)`, topic) }

// Hub shares one listening connection among all who wait for a change.
type Hub struct {
	closed   chan struct{}
	mu       sync.Mutex
	watchers map[string]map[chan struct{}]bool
}

// NewHub makes a hub. Run feeds it.
func NewHub() *Hub {
	return &Hub{closed: make(chan struct{}), watchers: map[string]map[chan struct{}]bool{}}
}

// Closed is closed once Run has ended, after which no watch is woken.
func (h *Hub) Closed() <-chan struct{} { return h.closed }

// Watch gives a channel that receives when the topic may have changed, and a function that ends the watch.
func (h *Hub) Watch(topic string) (<-chan struct{}, func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.watchers[topic] == nil {
		h.watchers[topic] = map[chan struct{}]bool{}
	}
	wake := make(chan struct{}, 1)
	h.watchers[topic][wake] = true
	return wake, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		delete(h.watchers[topic], wake)
		if len(h.watchers[topic]) == 0 {
			delete(h.watchers, topic)
		}
	}
}

// Run listens until ctx ends, and connects again whenever the database has been away.
func (h *Hub) Run(ctx context.Context, pool *pgxpool.Pool) {
	defer close(h.closed)
	for ctx.Err() == nil {
		h.listen(ctx, pool)
		select {
		case <-ctx.Done():
		case <-time.After(500 * time.Millisecond):
		}
	}
}

func (h *Hub) listen(ctx context.Context, pool *pgxpool.Pool) {
	conn, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer conn.Close(context.WithoutCancel(ctx))
	if _, err := conn.Exec(ctx, `LISTEN cmpd`); err != nil {
		return
	}
	h.wakeAll() // for what was sent while nobody listened
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		h.mu.Lock()
		wake(h.watchers[notification.Payload])
		h.mu.Unlock()
	}
}

func (h *Hub) wakeAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, watchers := range h.watchers {
		wake(watchers)
	}
}

func wake(watchers map[chan struct{}]bool) {
	for watcher := range watchers {
		select {
		case watcher <- struct{}{}:
		default:
		}
	}
}

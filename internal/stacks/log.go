package stacks

import (
	"context"
	"strings"
	"sync"
	"time"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// orderLog collects an order's lines, and stores them in chunks of whole lines.
type orderLog struct {
	db       postgres.DB
	orderID  string
	redactor *seal.Redactor

	mu      sync.Mutex
	pending []byte
}

var lineBreaks = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// add redacts text, and makes it valid UTF-8 with plain line ends.
func (l *orderLog) add(text string) {
	text = lineBreaks.Replace(postgres.Text(l.redactor.Text(text)))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pending = append(append(l.pending, text...), '\n')
}

// flush stores what is pending. After an error it is still pending.
func (l *orderLog) flush(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.pending) == 0 {
		return nil
	}
	_, err := l.db.Exec(ctx, `
		WITH chunk AS (
			INSERT INTO order_logs SELECT $1::text, coalesce(max(until), 0) + length($2::bytea), $2 FROM order_logs WHERE order_id = $1
		) SELECT pg_notify('cmpd', $1)`, l.orderID, l.pending)
	if err == nil {
		l.pending = nil
	}
	return err
}

// keepFlushing flushes ten times a second until ctx ends.
func (l *orderLog) keepFlushing(ctx context.Context) {
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			_ = l.flush(context.WithoutCancel(ctx))
		}
	}
}

// Chunk is a part of a log.
type Chunk struct {
	// Until is the number of bytes in the log up to its end.
	Until int64
	Text  []byte
}

// LogReader reads an order's log from a byte on.
type LogReader struct {
	// Order is the order as it was when the log was last read.
	Order   *Order
	service *Service
	offset  int64
}

// OpenLog finds an order, to read its log.
func (s *Service) OpenLog(ctx context.Context, caller auth.Caller, idOrNumber string, offset int64) (*LogReader, error) {
	order, err := seeOrder(ctx, s.Pool, caller, idOrNumber)
	return &LogReader{Order: order, service: s, offset: offset}, err
}

// Read passes on what the log holds now.
func (r *LogReader) Read(ctx context.Context, emit func(Chunk) error) error {
	const chunksAtOnce = 8
	for {
		chunks, err := postgres.Rows[Chunk](ctx, r.service.Pool,
			`SELECT until, data FROM order_logs WHERE order_id = $1 AND until > $2 ORDER BY until LIMIT $3`, r.Order.ID, r.offset, chunksAtOnce)
		for _, chunk := range chunks {
			chunk.Text = chunk.Text[max(0, int64(len(chunk.Text))-(chunk.Until-r.offset)):]
			if err := emit(chunk); err != nil {
				return err
			}
			r.offset = chunk.Until
		}
		if err != nil || len(chunks) < chunksAtOnce {
			return err
		}
	}
}

// Follow passes on the log until the order or the server ends. While nothing comes, it emits an empty chunk now and then.
func (r *LogReader) Follow(ctx context.Context, emit func(Chunk) error) error {
	changed, stop := r.service.Hub.Watch(r.Order.ID)
	defer stop()
	for {
		// The status is read first: an order's last line is stored before its last status.
		order, err := findOrder(ctx, r.service.Pool, r.Order.ID)
		if err == nil {
			err = r.Read(ctx, emit)
		}
		if err != nil {
			return err
		}
		if r.Order = order; !order.InProgress() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(15 * time.Second):
			if err := emit(Chunk{Until: r.offset}); err != nil {
				return err
			}
		case <-r.service.Hub.Closed():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

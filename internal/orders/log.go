package orders

import (
	"context"
	"time"

	"cmpd/internal/orders/orderlog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// LogReader reads an order's log from a byte on.
type LogReader struct {
	// Order is the order as it was when the log was last read.
	Order *Order

	db     postgres.DB
	hub    *postgres.Hub
	offset int64
}

// OpenLog finds an order, to read its log.
func (s *Service) OpenLog(
	ctx context.Context, caller auth.Caller, idOrNumber string, offset int64,
) (*LogReader, error) {
	order, err := Find(ctx, s.Pool, caller, idOrNumber)
	if err != nil {
		return nil, err
	}
	return &LogReader{Order: order, db: s.Pool, hub: s.Hub, offset: offset}, nil
}

// Read passes on what the log holds now.
func (r *LogReader) Read(ctx context.Context, emit func(orderlog.Chunk) error) error {
	return orderlog.Read(ctx, r.db, r.Order.ID, r.offset, func(chunk orderlog.Chunk) error {
		r.offset = chunk.Until
		return emit(chunk)
	})
}

// Follow passes on the log until the order or the server ends.
// While nothing comes, it emits an empty chunk now and then.
func (r *LogReader) Follow(ctx context.Context, emit func(orderlog.Chunk) error) error {
	changed, stop := r.hub.Watch(r.Order.ID)
	defer stop()
	for {
		// The status is read first: an order's last line is stored before its last status.
		order, err := Get(ctx, r.db, r.Order.ID)
		if err != nil {
			return err
		}
		if err := r.Read(ctx, emit); err != nil {
			return err
		}
		r.Order = order
		if !order.InProgress() {
			return nil
		}
		select {
		case <-changed:
		case <-time.After(15 * time.Second):
			if err := emit(orderlog.Chunk{Until: r.offset}); err != nil {
				return err
			}
		case <-r.hub.Closed():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

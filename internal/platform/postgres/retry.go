package postgres

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/puddle/v2"
)

// patience is how long RetryWhileDown waits for the database.
const patience = 5 * time.Minute

type lostKey struct{}

// RetryWhileDown runs work again for as long as it fails with a lost connection to the database. Work must be safe to
// repeat. The loss is noted in the context, since an error that has passed through a script is only text.
func RetryWhileDown(ctx context.Context, work func(ctx context.Context) error) error {
	for start, pause := time.Now(), 10*time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		var lost atomic.Bool
		err := work(context.WithValue(ctx, lostKey{}, &lost))
		if err == nil || !lost.Load() || time.Since(start) > patience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// RetryValueWhileDown is RetryWhileDown for work that gives a value.
func RetryValueWhileDown[T any](ctx context.Context, work func(ctx context.Context) (T, error)) (result T, err error) {
	err = RetryWhileDown(ctx, func(ctx context.Context) (err error) {
		result, err = work(ctx)
		return err
	})
	return result, err
}

// lossTracer tells RetryWhileDown of each connection that breaks, or can't be made.
type lossTracer struct{}

func noteLoss(ctx context.Context, err error, conn *pgx.Conn) {
	if errors.Is(err, puddle.ErrClosedPool) {
		return // this process has closed it, and no wait brings it back
	}
	if lost, ok := ctx.Value(lostKey{}).(*atomic.Bool); ok && err != nil && (conn == nil || conn.IsClosed()) {
		lost.Store(true)
	}
}

func (lossTracer) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (lossTracer) TraceQueryEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceQueryEndData) {
	noteLoss(ctx, data.Err, conn)
}

func (lossTracer) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (lossTracer) TraceBatchQuery(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchQueryData) {
	noteLoss(ctx, data.Err, conn)
}

func (lossTracer) TraceBatchEnd(ctx context.Context, conn *pgx.Conn, data pgx.TraceBatchEndData) {
	noteLoss(ctx, data.Err, conn)
}

func (lossTracer) TraceAcquireStart(
	ctx context.Context, _ *pgxpool.Pool, _ pgxpool.TraceAcquireStartData,
) context.Context {
	return ctx
}

func (lossTracer) TraceAcquireEnd(ctx context.Context, _ *pgxpool.Pool, data pgxpool.TraceAcquireEndData) {
	noteLoss(ctx, data.Err, nil)
}

package stacks

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/engine"
	"cmpd/internal/jsonval"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

const (
	heartbeatEvery = 3 * time.Second
	// lockPeriod is how long a stack lock lasts without a heartbeat.
	lockPeriod = 20 * time.Second
	maxError   = 16 << 10
)

// Why a running order is stopped.
var (
	errCancelled = errors.New("it was cancelled")
	errStopping  = errors.New("the server was stopped")
	errLockLost  = errors.New("its worker lost the stack lock")
)

// advance is the job that runs a stack's next order. More of them than are needed do no harm.
type advance struct {
	StackID string `json:"stack_id"`
}

func (advance) Kind() string { return "advance" }

// Worker runs orders on this machine.
type Worker struct {
	river.WorkerDefaults[advance]
	*Service
	// id stays the same across restarts, as does the runner's folder.
	id     string
	runner *engine.Runner
	slots  int

	// orders is the context of every running order.
	orders     context.Context
	stopOrders context.CancelCauseFunc
	stopSweep  context.CancelFunc
	sweeping   sync.WaitGroup
	// busy holds the ids of the stacks whose work folder is in use.
	busy sync.Map
}

// NewWorker gives the service its queue, and makes a worker that runs so many orders at once, which may be none.
func (s *Service) NewWorker(id string, runner *engine.Runner, slots int, queueLog *slog.Logger) (*Worker, error) {
	w := &Worker{Service: s, id: id, runner: runner, slots: slots}
	w.orders, w.stopOrders = context.WithCancelCause(context.Background())
	config := &river.Config{
		Logger: queueLog, Workers: river.NewWorkers(),
		// An apply takes as long as it takes, and is never repeated unasked. The default cooldown delays a start by up to a second.
		JobTimeout: -1, MaxAttempts: 1, FetchCooldown: 5 * time.Millisecond,
	}
	river.AddWorker(config.Workers, w)
	if slots > 0 {
		config.Queues = map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}}
	}
	var err error
	s.queue, err = river.NewClient(riverpgxv5.New(s.Pool), config)
	return w, err
}

// Start first stores what an earlier process left on disk, then takes orders.
func (w *Worker) Start(ctx context.Context) error {
	if err := w.recoverOwn(ctx); err != nil {
		return fmt.Errorf("recovering interrupted orders: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	if w.slots > 0 {
		if err := w.queue.Start(ctx); err != nil {
			return err
		}
	}
	ctx, w.stopSweep = context.WithCancel(ctx)
	w.sweeping.Go(func() { w.keepSweeping(ctx) })
	return nil
}

// Stop takes no more orders, lets those that run finish within the grace period, and then stops them gently.
func (w *Worker) Stop(grace time.Duration) {
	w.stopSweep()
	w.sweeping.Wait()
	defer time.AfterFunc(grace, func() { w.stopOrders(errStopping) }).Stop()
	if w.slots > 0 {
		_ = w.queue.Stop(context.Background())
	}
}

// Work runs the stack's oldest queued order, unless another is running. That one's end brings a new job.
func (w *Worker) Work(ctx context.Context, job *river.Job[advance]) error {
	stackID := job.Args.StackID
	if _, taken := w.busy.LoadOrStore(stackID, true); taken {
		return river.JobSnooze(time.Second)
	}
	release := sync.OnceFunc(func() { w.busy.Delete(stackID) })
	defer release()
	if claim, ok := w.runner.Leftover(stackID); ok {
		if err := w.salvage(ctx, claim.OrderID); err != nil {
			return err
		}
	}
	order, err := w.claim(ctx, stackID)
	if err != nil || order == nil {
		return err
	}
	w.Log.Info("order started", "order", order.Number, "stack", order.Stack, "operation", order.Operation)
	l := w.newLedger(order)
	status, failure := w.run(l)
	release()
	return l.conclude(ctx, status, failure)
}

// claim takes the stack lock for the oldest queued order. It gives nil if there is none, or the lock is held.
func (w *Worker) claim(ctx context.Context, stackID string) (order *Order, err error) {
	err = pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error {
		stack, err := holdStack(ctx, tx, stackID)
		if err != nil || stack.lockOrder != nil {
			return err
		}
		queued, err := selectOrders(ctx, tx, `WHERE o.stack_id = $1 AND o.status = 'queued' ORDER BY o.number LIMIT 1`, stackID)
		if err != nil || len(queued) == 0 {
			return err
		}
		order = queued[0]
		order.Status, order.fence = Running, stack.fence+1
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET lock_order = $2, lock_worker = $3, lock_heartbeat = now(), lock_fence = $4 WHERE id = $1`,
			stackID, order.ID, w.id, order.fence)
		batch.Queue(`UPDATE orders SET status = $2, started_at = now(), fence = $3 WHERE id = $1`, order.ID, Running, order.fence)
		return tx.SendBatch(ctx, batch).Close()
	})
	return order, err
}

// run executes an order under its heartbeat, and gives the status that it ends in.
func (w *Worker) run(l *ledger) (status string, failure error) {
	ctx, stop := context.WithCancelCause(w.orders)
	defer stop(nil)
	defer w.attend(l, stop)()
	defer func() {
		// A fault of ours in one order must not leave it running for ever.
		if cause := recover(); cause != nil {
			status, failure = Failed, fmt.Errorf("cmpd failed: %v", cause)
			w.Log.Error("order panicked", "order", l.order.Number, "stack", string(debug.Stack()))
		}
	}()
	failure = l.execute(ctx)
	switch cause := context.Cause(ctx); {
	case failure == nil:
		return Succeeded, nil
	case errors.Is(cause, errCancelled):
		if undo, ok := errors.AsType[blocks.UndoError](failure); ok {
			cause = errors.Join(cause, undo)
		}
		return Cancelled, cause
	case cause != nil:
		return Interrupted, cause
	}
	return Failed, failure
}

// attend keeps an order's lock alive and its log stored, until the function that it gives is called.
func (w *Worker) attend(l *ledger, stop context.CancelCauseFunc) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var attending sync.WaitGroup
	attending.Go(func() { l.log.keepFlushing(ctx) })
	attending.Go(func() {
		cancelled, unwatch := w.Hub.Watch(cancelTopic(l.order.ID))
		defer unwatch()
		for tick := time.Tick(heartbeatEvery); ctx.Err() == nil; {
			if cause := w.beat(context.WithoutCancel(ctx), l.order); cause != nil {
				stop(cause)
			}
			select {
			case <-ctx.Done():
			case <-tick:
			case <-cancelled:
			}
		}
	})
	return func() {
		cancel()
		attending.Wait()
	}
}

// beat renews the lock, and says why the order should stop, if it should. A database that is away is no reason.
func (w *Worker) beat(ctx context.Context, order *Order) error {
	ctx, cancel := context.WithTimeout(ctx, lockPeriod/2)
	defer cancel()
	var cancelled bool
	err := w.Pool.QueryRow(ctx, `
		UPDATE stacks SET lock_heartbeat = now() WHERE id = $1 AND lock_order = $2 AND lock_worker = $3
		RETURNING (SELECT cancel_requested FROM orders WHERE id = $2)`, order.StackID, order.ID, w.id).Scan(&cancelled)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errLockLost
	case cancelled:
		return errCancelled
	}
	return nil
}

// conclude stores the end of an order's log, and then its last status, unless it has one already.
func (l *ledger) conclude(ctx context.Context, status string, failure error) error {
	cause := ""
	if failure != nil {
		cause = jsonval.Shorten(l.redactor.Text(failure.Error()), maxError)
	}
	first, _, _ := strings.Cut(cause, "\n")
	l.log.add(strings.TrimSuffix(fmt.Sprintf("Order %d %s: %s", l.order.Number, status, first), ": "))
	defer l.Log.Info("order ended", "order", l.order.Number, "stack", l.order.Stack, "status", status)
	var err error
	// The database may be away for a moment. If it stays away, the lock expires.
	for start := time.Now(); time.Since(start) < lockPeriod; time.Sleep(time.Second) {
		if err = l.log.flush(ctx); err != nil {
			continue
		}
		err = pgx.BeginFunc(ctx, l.Pool, func(tx pgx.Tx) error {
			order, stack, err := holdOrder(ctx, tx, l.order.ID)
			if err != nil || order.Status != Running {
				return err
			}
			return l.end(ctx, tx, stack, order, status, cause)
		})
		if err == nil {
			break
		}
	}
	return err
}

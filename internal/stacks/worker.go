package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/engine"
	"cmpd/internal/fault"
	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

const (
	heartbeatEvery = 3 * time.Second
	// lockPeriod is how long a stack lock lasts without a heartbeat.
	lockPeriod = 20 * time.Second
	// This does not compile unless a dead worker's engine is gone before its lock can expire.
	_ = uint64(lockPeriod - heartbeatEvery - engine.OrphanGrace - time.Second)
)

// Why a running order is stopped.
var (
	errCancelled = errors.New("it was cancelled")
	errStopping  = errors.New("the server was stopped")
	errLockLost  = errors.New("its worker lost the stack lock")
)

// timeoutError is the cause of an order that ran for too long.
type timeoutError struct{ limit time.Duration }

func (e timeoutError) Error() string {
	return fmt.Sprintf("it timed out after %s; the item's timeout, or else --order-timeout, sets that", e.limit)
}

// allowsUndo reports whether an order that was stopped for this cause still has its worker.
func allowsUndo(cause error) bool {
	_, timedOut := errors.AsType[timeoutError](cause)
	return timedOut || errors.Is(cause, errCancelled)
}

// WorkerSettings say what a worker takes on.
type WorkerSettings struct {
	// ID stays the same across restarts, as does the runner's folder.
	ID     string
	Runner *engine.Runner
	// Slots is how many orders run at once, which may be none.
	Slots int
	// Nodes are those whose steps it takes, besides the local ones.
	Nodes []string
	// OrderTimeout is for the orders of an item that has none.
	OrderTimeout time.Duration
}

// Worker runs orders on this machine.
type Worker struct {
	river.WorkerDefaults[advance]
	*Service
	WorkerSettings
	startedAt time.Time
	// taken has an entry for each running order, since River counts each queue by itself.
	taken chan struct{}

	// orders is the context of every running order.
	orders     context.Context
	stopOrders context.CancelCauseFunc
	stopSweep  context.CancelFunc
	sweeping   sync.WaitGroup
	// busy holds the ids of the stacks whose work folder is in use.
	busy sync.Map
	// unsaved holds the ids of the stacks whose order ended with its last state still in the work folder.
	unsaved sync.Map
}

// NewWorker gives the service its queue, and makes a worker.
func (s *Service) NewWorker(settings WorkerSettings, queueLog *slog.Logger) (*Worker, error) {
	w := &Worker{Service: s, WorkerSettings: settings, startedAt: time.Now(), taken: make(chan struct{}, settings.Slots)}
	w.orders, w.stopOrders = context.WithCancelCause(context.Background())
	config := &river.Config{
		Logger: queueLog, Workers: river.NewWorkers(),
		// An apply takes as long as it takes, and is never repeated unasked. The default cooldown delays a start by up to a second.
		JobTimeout: -1, MaxAttempts: 1, FetchCooldown: 5 * time.Millisecond,
	}
	river.AddWorker(config.Workers, w)
	if w.Slots > 0 {
		config.Queues = map[string]river.QueueConfig{}
		for _, node := range append([]string{""}, w.Nodes...) {
			config.Queues[queueOf(node)] = river.QueueConfig{MaxWorkers: w.Slots}
		}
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
	if w.Slots > 0 {
		if err := errors.Join(w.announce(ctx), w.queue.Start(ctx)); err != nil {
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
	_, _ = w.Pool.Exec(context.Background(), `DELETE FROM workers WHERE id = $1`, w.ID) // otherwise it only counts as dead
	defer time.AfterFunc(grace, func() { w.stopOrders(errStopping) }).Stop()
	if w.Slots > 0 {
		_ = w.queue.Stop(context.Background())
	}
}

// Work runs one order. Its end brings a new job if its stack has another.
func (w *Worker) Work(ctx context.Context, job *river.Job[advance]) error {
	select {
	case w.taken <- struct{}{}:
		defer func() { <-w.taken }()
	default:
		return river.JobSnooze(250 * time.Millisecond)
	}
	order, release, err := w.next(ctx, job.Args.Node)
	if order == nil {
		return err
	}
	defer release()
	stackID := order.StackID
	w.Log.Info("order started", "order", order.Number, "stack", order.Stack, "operation", order.Operation)
	l := w.newLedger(order)
	l.worker, l.nodes = w.ID, w.Nodes
	status, known, failure := w.run(l)
	if _, left := w.Runner.Leftover(stackID); left {
		defer w.unsaved.Store(stackID, true)
	}
	release()
	if suspension, ok := errors.AsType[capi.Suspension](failure); ok {
		return l.suspend(ctx, suspension)
	}
	return l.conclude(ctx, status, failure, known)
}

// cutShort matches the words for an engine or a provider that was stopped, by whomever, in the middle of a call.
var cutShort = regexp.MustCompile(`Plugin did not respond|Request cancelled|execution halted|context canceled|signal: `)

// doubtAfter takes why the order was stopped, if it was, and how its steps failed.
func doubtAfter(cause, failure error) doubt {
	switch {
	case errors.Is(failure, engine.ErrUnsaved), errors.Is(failure, engine.ErrNoRoom):
		return endUnread
	case failure != nil && (cause != nil || cutShort.MatchString(failure.Error())):
		return wasStopped
	}
	return ranToItsEnd
}

// claim takes the stack lock for its next order. It gives nil if that is not for this worker to start, or the lock is held.
func (w *Worker) claim(ctx context.Context, stackID string) (order *Order, err error) {
	err = postgres.Outlast(ctx, func(ctx context.Context) (err error) {
		// A commit may have gone through, though its answer was lost.
		if order != nil {
			if cause, err := w.renew(ctx, order); err != nil || !errors.Is(cause, errLockLost) {
				return err
			}
		}
		order, err = w.takeLock(ctx, stackID)
		return err
	})
	return order, err
}

// takeLock gives the order that it tried to start, also with an error.
func (w *Worker) takeLock(ctx context.Context, stackID string) (order *Order, err error) {
	err = pgx.BeginFunc(ctx, w.Pool, func(tx pgx.Tx) error {
		stack, err := holdStack(ctx, tx, stackID)
		if err != nil || stack.lockOrder != nil {
			return err
		}
		next, err := selectOrders(ctx, tx, `WHERE o.id = (SELECT id FROM next_orders WHERE stack_id = $1)`, stackID)
		if err != nil || len(next) == 0 || next[0].Status != Queued || next[0].Node != "" && !slices.Contains(w.Nodes, next[0].Node) {
			return err
		}
		// One that only reads leaves the fence alone, and sees the state as the last change left it.
		order = next[0]
		if order.Status, order.fence = Running, stack.fence; !order.readOnly() {
			order.fence++
		}
		batch := &pgx.Batch{}
		batch.Queue(`UPDATE stacks SET lock_order = $2, lock_worker = $3, lock_heartbeat = now(), lock_fence = $4 WHERE id = $1`,
			stackID, order.ID, w.ID, order.fence)
		batch.Queue(`UPDATE orders SET status = $2, started_at = coalesce(started_at, now()), fence = $3 WHERE id = $1`, order.ID, Running, order.fence)
		batch.Queue(takeTurn, stackID)
		return tx.SendBatch(ctx, batch).Close()
	})
	return order, err
}

// run executes an order under its heartbeat, and gives the status that it ends in.
func (w *Worker) run(l *ledger) (status string, known doubt, failure error) {
	ctx, stop := context.WithCancelCause(w.orders)
	defer stop(nil)
	defer w.attend(l, stop)()
	defer func() {
		// A fault of ours in one order must not leave it running for ever.
		if cause := recover(); cause != nil {
			status, known, failure = Failed, endUnread, fmt.Errorf("cmpd failed: %v", cause)
			w.Log.Error("order panicked", "order", l.order.Number, "stack", string(debug.Stack()))
		}
	}()
	limit, err := postgres.OutlastFor(ctx, func(ctx context.Context) (time.Duration, error) { return w.timeout(ctx, l.order) })
	defer time.AfterFunc(limit, func() { stop(timeoutError{limit}) }).Stop()
	switch {
	case l.order.cancelRequested:
		stop(errCancelled)
		failure = l.execute(context.WithoutCancel(ctx), errCancelled)
	case err != nil:
		failure = err
	default:
		failure = l.execute(ctx, nil)
	}
	cause := context.Cause(ctx)
	known = doubtAfter(cause, failure)
	status, failure = ending(cause, failure)
	return status, known, failure
}

// ending gives an order's status and error, from why it was stopped, if it was, and how its steps failed.
func ending(cause, failure error) (string, error) {
	switch _, suspended := errors.AsType[capi.Suspension](failure); {
	case failure == nil:
		return Succeeded, nil
	case suspended && !errors.Is(cause, errLockLost):
		return Queued, failure
	case errors.Is(cause, errGaveWay):
		return Cancelled, cause
	case allowsUndo(cause):
		if undo, ok := errors.AsType[blocks.UndoError](failure); ok {
			cause = errors.Join(cause, undo)
		}
		if errors.Is(cause, errCancelled) {
			return Cancelled, cause
		}
		return Failed, cause
	case cause != nil:
		return Interrupted, cause
	}
	return Failed, failure
}

func (w *Worker) timeout(ctx context.Context, order *Order) (time.Duration, error) {
	item, err := w.Catalog.Items.Get(ctx, w.Pool, order.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return w.OrderTimeout, nil
	} else if err != nil {
		return w.OrderTimeout, err
	}
	return cmp.Or(item.Timeout.Value(), w.OrderTimeout), nil
}

// attend keeps an order's lock alive and its log stored, until the function that it gives is called.
func (w *Worker) attend(l *ledger, stop context.CancelCauseFunc) (done func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var attending sync.WaitGroup
	attending.Go(func() { l.log.keepFlushing(ctx) })
	attending.Go(func() {
		cancelled, unwatch := w.Hub.Watch(cancelTopic(l.order.ID))
		defer unwatch()
		every := heartbeatEvery
		if l.order.scheduled {
			every = 250 * time.Millisecond // it has to notice soon that another order waits
		}
		for tick := time.Tick(every); ctx.Err() == nil; {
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
	cause, _ := w.renew(ctx, order)
	if cause == nil && order.scheduled {
		if holds, _ := w.holdsUpOthers(ctx, order); holds {
			return errGaveWay
		}
	}
	return cause
}

func (w *Worker) renew(ctx context.Context, order *Order) (cause, err error) {
	var cancelled bool
	err = w.Pool.QueryRow(ctx, `
		UPDATE stacks SET lock_heartbeat = now() WHERE id = $1 AND lock_order = $2 AND lock_worker = $3
		RETURNING (SELECT cancel_requested FROM orders WHERE id = $2)`, order.StackID, order.ID, w.ID).Scan(&cancelled)
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return errLockLost, nil
	case cancelled:
		return errCancelled, nil
	}
	return nil, err
}

package stacks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"cmpd/internal/capi"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
)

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
	limit, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (time.Duration, error) { return w.timeout(ctx, l.order) })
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

func (w *Worker) timeout(ctx context.Context, order *Order) (time.Duration, error) {
	item, err := w.Catalog.Items.Get(ctx, w.Pool, order.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return w.OrderTimeout, nil
	} else if err != nil {
		return w.OrderTimeout, err
	}
	return cmp.Or(item.Timeout.Value(), w.OrderTimeout), nil
}

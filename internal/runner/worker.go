package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"

	"cmpd/internal/agents"
	"cmpd/internal/capi"
	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/keylock"
	"cmpd/internal/platform/postgres"
)

// maxOrdersOnAgents is how many orders of agent pools one worker follows at once. They take none of its slots.
const maxOrdersOnAgents = 1000

// Settings say what a worker takes on.
type Settings struct {
	// ID stays the same across restarts, as does the Disk.
	ID   string
	Disk executor.Disk
	// Slots is how many orders run at once, which may be none.
	Slots int
	// Nodes are those whose steps it takes, besides the local ones.
	Nodes []string
	// OrderTimeout is for the orders of an item that has none.
	OrderTimeout time.Duration
	// LockPeriod is how long it lets a lock go without a heartbeat before it takes that over. Zero is the usual
	// period. A shorter one is for tests: a real engine could outlive it.
	LockPeriod time.Duration
}

// Worker takes orders from the queue.
type Worker struct {
	river.WorkerDefaults[orders.Job]
	Settings
	runner    *Runner
	pool      *pgxpool.Pool
	hub       *postgres.Hub
	log       *slog.Logger
	queue     *river.Client[pgx.Tx]
	startedAt time.Time
	// taken has an entry for each running order, since River counts each queue by itself.
	taken chan struct{}

	// running is the context of every running order.
	running     context.Context
	stopRunning context.CancelCauseFunc
	stopSweep   context.CancelFunc
	sweeping    sync.WaitGroup

	claiming keylock.Locks
	// busy holds the ids of the stacks and the speculative plans that this worker is at.
	busy sync.Map
	// unsaved holds the ids of the stacks whose order ended with its last state still on the disk.
	unsaved sync.Map

	// planning has the speculative plans that run. plansRunning counts those that are not on agents.
	planning     sync.WaitGroup
	plansRunning atomic.Int32
}

// NewWorker makes a worker. The job queue's own messages go to queueLog.
func NewWorker(runner *Runner, hub *postgres.Hub, settings Settings, queueLog *slog.Logger) (*Worker, error) {
	settings.LockPeriod = cmp.Or(settings.LockPeriod, lockPeriod)
	w := &Worker{
		Settings: settings, runner: runner, pool: runner.Pool, hub: hub, log: runner.Log,
		startedAt: time.Now(), taken: make(chan struct{}, settings.Slots),
	}
	w.running, w.stopRunning = context.WithCancelCause(context.Background())
	config := orders.QueueConfig(queueLog)
	config.Workers = river.NewWorkers()
	river.AddWorker(config.Workers, w)
	config.Queues = map[string]river.QueueConfig{orders.AgentQueue: {MaxWorkers: maxOrdersOnAgents}}
	if w.Slots > 0 {
		for _, node := range append([]string{""}, w.Nodes...) {
			config.Queues[orders.QueueName(node)] = river.QueueConfig{MaxWorkers: w.Slots}
		}
	}
	var err error
	w.queue, err = river.NewClient(riverpgxv5.New(w.pool), config)
	return w, err
}

// Start first stores what an earlier process left on disk, then takes orders.
func (w *Worker) Start(ctx context.Context) error {
	if err := w.recoverOwn(ctx); err != nil {
		return fmt.Errorf("recovering interrupted orders: %w", err)
	}
	ctx = context.WithoutCancel(ctx)
	if err := w.announce(ctx); err != nil {
		return fmt.Errorf("announcing the worker: %w", err)
	}
	if err := w.queue.Start(ctx); err != nil {
		return fmt.Errorf("starting the job queue: %w", err)
	}
	ctx, w.stopSweep = context.WithCancel(ctx)
	w.sweeping.Go(func() { w.keepSweeping(ctx) })
	w.sweeping.Go(func() { w.keepCollecting(ctx) })
	w.sweeping.Go(func() { w.keepSpeculating(ctx) })
	return nil
}

// Stop takes no more orders, lets those that run finish within the grace period, and then stops them gently.
func (w *Worker) Stop(grace time.Duration) {
	w.stopSweep()
	w.sweeping.Wait()
	_ = deleteWorker(context.Background(), w.pool, w.ID) // otherwise it only counts as dead
	defer time.AfterFunc(grace, func() { w.stopRunning(errStopping) }).Stop()
	_ = w.queue.Stop(context.Background()) // it fails only when its context ends
	w.planning.Wait()
}

// announce says that this worker is alive, and what it serves.
func (w *Worker) announce(ctx context.Context) error {
	if w.Slots == 0 {
		return nil
	}
	host, _ := os.Hostname() // it is only shown
	return upsertWorker(ctx, w.pool,
		WorkerStatus{ID: w.ID, Host: host, Nodes: w.Nodes, Slots: w.Slots, StartedAt: w.startedAt})
}

// Work runs one order. Its end brings a new job if its stack has another.
func (w *Worker) Work(ctx context.Context, job *river.Job[orders.Job]) error {
	if agents.PoolOf(job.Args.Node) == "" {
		select {
		case w.taken <- struct{}{}:
			defer func() { <-w.taken }()
		default:
			return river.JobSnooze(250 * time.Millisecond)
		}
	}
	order, release, err := w.claimNext(ctx, job.Args.Node)
	if order == nil {
		return err
	}
	defer release()
	w.log.Info("order started", "order", order.Number, "stack", order.Stack, "operation", order.Operation)
	a := w.runner.newAttempt(order)
	a.worker, a.nodes = w.ID, w.Nodes
	result := w.run(a)
	_, left := w.Disk.Leftover(order.StackID)
	if left {
		defer w.unsaved.Store(order.StackID, true)
	}
	a.runIsOver = a.hasRun && !left
	if a.runIsOver && !a.outlivesWorker() && result.hasLostLock() {
		// Whoever has taken the lock could only process the state as it was then.
		a.worker = ""
		if err := postgres.RetryWhileDown(ctx, a.recoverCIs); err != nil && !errors.Is(err, errFenced) {
			w.log.Error("bringing the CMDB up to date", "order", order.Number, "error", err)
		}
	}
	release()
	return a.finish(ctx, result)
}

// run executes an order under its heartbeat.
func (w *Worker) run(a *attempt) (result outcome) {
	ctx, stop := context.WithCancelCause(w.running)
	defer stop(nil)
	// This goes on while the worker stops, since an order whose run is still going must not be ended.
	unread := postgres.RetryWhileDown(context.WithoutCancel(ctx), a.findOpenRuns)
	if a.order.CancelRequested {
		a.runs.onTakeUp = func() { stop(errCancelled) }
	}
	defer w.attend(a, func(cause error) {
		// A cancel can reach a run only once its step has taken it up.
		if !errors.Is(cause, errCancelled) || !a.runs.awaitTakeUp() {
			stop(cause)
		}
	})()
	defer func() {
		// A fault of ours in one order must not leave it running for ever.
		if cause := recover(); cause != nil {
			result = outcome{orders.Failed, fmt.Errorf("cmpd failed: %v", cause), driver.Unread}
			w.log.Error("order panicked", "order", a.order.Number, "stack", string(debug.Stack()))
		}
	}()
	if unread != nil {
		return outcomeOf(nil, unread)
	}
	failure := w.execute(ctx, stop, a)
	cause := context.Cause(ctx)
	switch {
	case failure == nil || !a.runs.awaitTakeUp():
	case errors.Is(cause, driver.ErrWorkerLeaving):
		failure = capi.Suspension{Cause: capi.RunGoesOn}
	case a.home == driver.OnNode:
		failure = driver.RunError{Ending: driver.Unread, Err: fmt.Errorf("%w: %w", driver.ErrInterrupted, failure)}
	}
	return outcomeOf(cause, failure)
}

func (w *Worker) execute(ctx context.Context, stop context.CancelCauseFunc, a *attempt) error {
	if a.order.CancelRequested && !a.runs.awaitTakeUp() {
		stop(errCancelled)
		return a.execute(context.WithoutCancel(ctx), errCancelled)
	}
	limit, err := postgres.RetryValueWhileDown(ctx, func(ctx context.Context) (time.Duration, error) {
		return w.timeout(ctx, a.order)
	})
	if err != nil {
		return err
	}
	defer time.AfterFunc(limit, func() { stop(timeoutError{limit}) }).Stop()
	return a.execute(ctx, nil)
}

func (w *Worker) timeout(ctx context.Context, order *orders.Order) (time.Duration, error) {
	item, err := w.runner.Catalog.Items.Get(ctx, w.pool, order.Item)
	if fault.CodeOf(err) == fault.NotFound {
		return w.OrderTimeout, nil
	} else if err != nil {
		return 0, err
	}
	return cmp.Or(item.Timeout.Value(), w.OrderTimeout), nil
}

// WorkerStatus is a process that takes orders.
type WorkerStatus struct {
	ID        string    `json:"id"`
	Host      string    `json:"host"`
	Nodes     []string  `json:"nodes" nullable:"false"`
	Slots     int       `json:"slots" doc:"How many orders it runs at once."`
	Running   int       `json:"running"`
	Alive     bool      `json:"alive" doc:"False for one that died, and may have a newer state on its disk."`
	StartedAt time.Time `json:"started_at"`
}

// Workers lists those that run, and those that died in the last week.
func Workers(
	ctx context.Context, db postgres.DB, caller auth.Caller, page postgres.Page,
) (list postgres.List[WorkerStatus], err error) {
	if err := caller.Require(auth.SeeAll); err != nil {
		return list, err
	}
	workers, err := selectWorkers(ctx, db, page)
	if err != nil {
		return list, err
	}
	return postgres.Cut(page, workers, func(w WorkerStatus) string { return w.ID }), nil
}

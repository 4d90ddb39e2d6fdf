package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"cmpd/internal/executor"
	"cmpd/internal/platform/process"
)

// startRunner gives a new runner the request on its standard input, and gives its answer.
func startRunner(request Request) error {
	cmd := exec.Command(process.Self)
	cmd.Env = append(os.Environ(), process.RoleVariable+"="+RunnerRole)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting the run's process: %w", err)
	}
	defer func() { go cmd.Wait() }() //nolint:errcheck // its files say how it has ended
	var fault *Fault
	err = errors.Join(json.NewEncoder(stdin).Encode(request), stdin.Close(), json.NewDecoder(stdout).Decode(&fault))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoAnswer, err)
	} else if fault != nil {
		return fault
	}
	return nil
}

// runner is the process of one run.
type runner struct {
	*host
	Request
	// slot and executor are set once this process has started the run.
	slot     *slot
	executor executor.Executor
	// alive and caches are its locks.
	alive, caches *os.File
	signals       chan os.Signal
}

// serveRun returns once the run has ended. If that only reads, it also waits to be released, which kills it.
func (h *host) serveRun() error {
	r := &runner{host: h, signals: make(chan os.Signal, 4)}
	signal.Notify(r.signals, cancelSignal, syscall.SIGTERM, syscall.SIGINT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGPIPE) // not Ignore, which engines would inherit
	if err := json.NewDecoder(os.Stdin).Decode(&r.Request); err != nil {
		return fmt.Errorf("reading the run: %w", err)
	}
	ctx := context.Background()
	err := r.start(ctx)
	_ = json.NewEncoder(os.Stdout).Encode(faultOf(err)) // if the relay is gone, the server asks again
	if r.slot == nil {
		return err
	}
	defer r.alive.Close()
	stream, err := r.executor.Attach(ctx, r.Handle)
	if err != nil {
		return err
	}
	abandoned := r.watchServer()
	wasStopped := r.await(ctx, stream, abandoned)
	r.caches.Close()
	err = r.keepResult(ctx, stream, wasStopped)
	if r.Spec.ChangesStack {
		return err
	}
	for err == nil && !wasStopped {
		select {
		case sig := <-r.signals:
			wasStopped = sig != cancelSignal
		case <-abandoned:
			wasStopped = true
		}
	}
	return errors.Join(err, h.withRun(r.Request, func(s *slot) error {
		s.Runner = 0 // or it would kill itself
		return s.free()
	}))
}

// start does nothing if another runner has had the same ticket, or if that was withdrawn.
func (r *runner) start(ctx context.Context) (err error) {
	if r.Spec == nil || r.Spec.Handle != r.Handle || r.Ticket == "" {
		return errors.New("a run needs its spec and a ticket")
	}
	if r.caches, err = lockCaches(syscall.LOCK_SH); err != nil {
		return err
	}
	return r.withRun(r.Request, func(s *slot) error {
		if s.Runner != 0 || s.IsWithdrawn {
			return nil
		}
		if err := r.startIn(ctx, s); err != nil {
			s.Runner = 0
			return errors.Join(err, s.free())
		}
		r.slot = s
		return nil
	})
}

func (r *runner) startIn(ctx context.Context, s *slot) error {
	machine, err := r.Open(ctx, r.dir, r.Settings)
	if err != nil {
		return err
	}
	if r.alive, err = process.Lock(s.base+aliveFile, true); err != nil {
		return err
	}
	s.Runner, s.ChangesStack = os.Getpid(), r.Spec.ChangesStack
	if err := s.write(recordFile, s.record); err != nil {
		return err
	}
	r.executor = machine.Executor
	return r.executor.Start(ctx, *r.Spec)
}

// watchServer gives a channel that is closed once no server has asked for too long about a run that only reads. Nobody
// will come for that one, and its folder holds secrets. It counts its own ticks, so a pause of the host ends nothing.
func (r *runner) watchServer() <-chan struct{} {
	if r.Spec.ChangesStack {
		return nil
	}
	abandoned := make(chan struct{})
	go func() {
		defer close(abandoned)
		const tick = 250 * time.Millisecond
		var asked time.Time
		for silence := time.Duration(0); silence < r.Wait; silence += tick {
			time.Sleep(tick)
			if info, err := r.alive.Stat(); err == nil && !info.ModTime().Equal(asked) {
				asked, silence = info.ModTime(), 0
			}
		}
	}()
	return abandoned
}

// await returns once the run has ended. It reports whether the host has stopped it, as at a shutdown.
func (r *runner) await(ctx context.Context, stream executor.Stream, abandoned <-chan struct{}) (wasStopped bool) {
	for {
		select {
		case <-stream.Ended():
			return wasStopped
		case sig := <-r.signals:
			wasStopped = wasStopped || sig != cancelSignal
		case <-abandoned:
			abandoned = nil
		}
		_ = r.executor.Cancel(ctx, r.Handle) // the local executor's never fails
	}
}

// keepResult writes the result after all that it vouches for is on the disk.
func (r *runner) keepResult(ctx context.Context, stream executor.Stream, wasStopped bool) error {
	last, err := stream.Read(ctx, math.MaxInt64/2)
	if err != nil {
		return err
	}
	work := r.slot.work
	end := ending{Result: *last.Result, IsClaimed: work.IsClaimed()}
	if wasStopped && end.Failure != nil {
		end.Failure = &executor.Failure{Cause: executor.Orphaned, Message: "the host has stopped the run"}
	}
	if end.IsClaimed {
		end.HasGaps = !work.IsWhole()
		if err := work.Sync(); err != nil {
			return err
		}
	}
	if err = r.slot.write(resultFile, end); err == nil || end.IsClaimed {
		return err
	}
	// The disk may be full. The run has changed nothing, so its folder can make room for saying so.
	failure := executor.FailureOf(fmt.Errorf("keeping the run's result: %w", err))
	return errors.Join(work.Remove(), r.slot.write(resultFile, ending{Result: executor.Result{Failure: failure}}))
}

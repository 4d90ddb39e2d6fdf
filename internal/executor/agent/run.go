package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"cmpd/internal/executor"
)

const (
	// reportEvery is how often a run that goes on is looked at.
	reportEvery = 200 * time.Millisecond
	// lastTries is how often an agent that is stopping offers the server the end of a run.
	lastTries = 3
)

var errAgentStopped = &executor.Failure{Cause: executor.Orphaned, Message: "its agent was stopped"}

// run is one of the agent's, from its offer until the server has all of it.
type run struct {
	*agent
	Offer
	// wanted ends when the run has to stop.
	wanted context.Context
	cancel context.CancelFunc
	// secretFiles are the newest that the server has offered.
	secretFiles atomic.Pointer[map[string]string]

	// position and state are what the server has.
	position executor.Position
	state    []byte
	// sentResult is set once the server may have the result.
	sentResult bool
}

func (a *agent) newRun(offer Offer) *run {
	r := &run{agent: a, Offer: offer}
	r.wanted, r.cancel = context.WithCancel(a.stopping)
	return r
}

func (r *run) update(offer Offer) {
	if offer.IsCancelled {
		r.cancel()
	}
	if offer.SecretFiles != nil {
		r.secretFiles.Store(&offer.SecretFiles)
	}
}

// carryOut returns once the run has ended.
func (r *run) carryOut() {
	defer r.cancel()
	ctx, detach := context.WithCancel(context.Background())
	defer detach()
	unlock, _ := r.stacks.Lock(ctx, r.Handle.StackID) // it fails only when ctx ends
	defer unlock()

	stream, err := r.open(ctx)
	if failure, ok := errors.AsType[*executor.Failure](err); ok {
		r.endWith(ctx, failure)
		return
	} else if err != nil {
		return // it is no longer this agent's, or the agent is stopping
	}
	var guide sync.WaitGroup
	guide.Go(func() { r.guide(ctx, stream) })
	err = r.send(ctx, stream)
	r.cancel()
	guide.Wait()
	r.clearAway(ctx, err)
}

// open starts the run, or finds what an earlier process has left of it. A Failure is its result.
func (r *run) open(ctx context.Context) (stream executor.Attachment, err error) {
	if !r.IsTaken {
		var spec executor.Spec
		for failures := 0; ; failures++ {
			if err = r.server.post(ctx, "/runs/"+r.ID+"/take", struct{}{}, &spec); err == nil {
				break
			} else if statusOf(err) != 0 || r.stopping.Err() != nil {
				return stream, err
			}
			pause(ctx, failures)
		}
		r.log.Info("run started", "order", r.Handle.OrderID, "command", spec.Command)
		if err := r.machine.Start(ctx, spec); err != nil {
			return stream, executor.FailureOf(err)
		}
	}
	switch stream, err = r.machine.Attach(ctx, r.Handle); {
	case err == nil:
		return stream, nil
	case !r.ChangesStack:
		return stream, &executor.Failure{Cause: executor.Withdrawn, Message: "its agent was started again"}
	}
	return stream, &executor.Failure{Cause: executor.Orphaned, Message: "its agent has nothing left of it"}
}

// guide passes a cancel and new secret files on to the run, until that has ended.
func (r *run) guide(ctx context.Context, stream executor.Attachment) {
	var placed map[string]string
	stop := r.wanted.Done()
	for due := time.Tick(reportEvery); ; {
		select {
		case <-stream.Ended():
			return
		case <-stop:
			if stop = nil; r.machine.Cancel(ctx, r.Handle) != nil {
				r.log.Error("a run could not be stopped", "order", r.Handle.OrderID)
			}
		case <-due:
			files := r.secretFiles.Load()
			if files != nil && !maps.Equal(*files, placed) && r.machine.Renew(ctx, r.Handle, *files) == nil {
				placed = *files
			}
		}
	}
}

// send reports until the server has the result. It keeps trying for as long as the agent runs.
func (r *run) send(ctx context.Context, stream executor.Attachment) error {
	for failures := 0; ; {
		ended := false
		select {
		case <-stream.Ended():
			ended = true
		case <-time.After(reportEvery):
		}
		receipt, err := r.sendNext(ctx, stream, ended)
		switch {
		case receipt.IsDone, statusOf(err) != 0:
			return err
		case err == nil:
			failures = 0
		case ended && r.stopping.Err() != nil && failures >= lastTries:
			return err
		default:
			pause(ctx, failures)
			failures++
		}
	}
}

// sendNext sends all that is new. It does nothing if nothing is.
func (r *run) sendNext(ctx context.Context, stream executor.Attachment, ended bool) (receipt Receipt, err error) {
	for {
		report, err := r.nextReport(ctx, stream, ended)
		if err != nil || len(report.Lines) == 0 && report.State == nil && report.Result == nil {
			return receipt, err
		}
		r.sentResult = r.sentResult || report.Result != nil
		if err := r.server.post(ctx, "/runs/"+r.ID+"/report", report, &receipt); err != nil || receipt.IsDone {
			return receipt, err
		}
		if r.position = receipt.Position; report.State != nil {
			r.state = report.State
		}
		if !ended && report.Next-report.After < 1<<20 {
			return receipt, nil
		}
	}
}

func (r *run) nextReport(ctx context.Context, stream executor.Attachment, ended bool) (report Report, err error) {
	report.After = r.position
	if report.Chunk, err = stream.Read(ctx, r.position); err != nil {
		return report, err
	}
	if ended && report.Result == nil {
		next, err := stream.Read(ctx, report.Next)
		if err != nil {
			return report, err
		}
		report.Result = next.Result
	}
	if report.Result != nil {
		report.Result = r.reword(*report.Result, stream.Whole)
	}
	// A line may quote a secret that the engine has only just written into its state.
	if r.ChangesStack && !ended && len(report.Lines) > 0 {
		time.Sleep(executor.StateLag)
	}
	if report.State, err = stream.State(ctx); bytes.Equal(report.State, r.state) {
		report.State = nil
	}
	return report, err
}

// reword adds to a result what only the agent knows.
func (r *run) reword(result executor.Result, whole bool) *executor.Result {
	result.HasGaps = !whole
	switch cause := result.Cause(); {
	case cause == executor.Orphaned:
		result.Failure = errAgentStopped
	case cause == "" || cause == executor.NoRoom || r.stopping.Err() == nil && !r.IsTaken:
	case r.ChangesStack:
		result.Failure = errAgentStopped
	default:
		result.Failure = &executor.Failure{Cause: executor.Withdrawn, Message: errAgentStopped.Message}
	}
	return &result
}

// endWith reports the end of a run that has no stream, or one that the server does not take.
func (r *run) endWith(ctx context.Context, failure *executor.Failure) {
	result := &executor.Result{Failure: failure, HasGaps: failure.Cause == executor.Orphaned}
	for failures := 0; failures < lastTries || r.stopping.Err() == nil; failures++ {
		report := Report{After: r.position, Chunk: executor.Chunk{Next: r.position, Result: result}}
		var receipt Receipt
		err := r.server.post(ctx, "/runs/"+r.ID+"/report", report, &receipt)
		if receipt.IsDone || statusOf(err) != 0 {
			return
		} else if err == nil {
			r.position = receipt.Position
		}
		pause(ctx, failures)
	}
}

// clearAway takes why the server has not confirmed the end of a run, if it has not.
func (r *run) clearAway(ctx context.Context, err error) {
	status := statusOf(err)
	if status == http.StatusRequestEntityTooLarge || status == http.StatusUnprocessableEntity {
		r.log.Error("the server does not take a report", "order", r.Handle.OrderID, "error", err)
		r.endWith(ctx, &executor.Failure{
			Cause: executor.Orphaned, Message: fmt.Sprintf("the agent %s could not report on it: %s", r.Name, err),
		})
	}
	switch {
	// A run that is gone from the server after its result was sent has been stored, and only the receipt was lost.
	case err == nil, !r.ChangesStack, status == http.StatusNotFound && r.sentResult:
		if err := r.machine.Release(r.Handle); err != nil {
			r.log.Error("removing a work folder", "stack", r.Handle.StackID, "error", err)
		}
	case status == 0 || status == http.StatusUnauthorized:
		r.log.Warn("the end of a run stays in the data folder, and is handed in at the next start",
			"order", r.Handle.OrderID)
	default:
		r.setAside(r.Handle)
	}
}

package cloudformation

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	cfn "github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation/types"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
)

// operation is one thing that AWS is asked to do to a stack. It is in the state before AWS is asked, with all that
// another worker needs to follow it.
type operation struct {
	Kind operationKind `json:"kind"`
	// Token is its ClientRequestToken, and AfterEvent the id of the stack's last event before it.
	Token      string `json:"token"`
	AfterEvent string `json:"after_event,omitempty"`
	// StatusBefore is the one that the stack had then.
	StatusBefore types.StackStatus `json:"status_before,omitempty"`
	// Prepares is set for one that only clears the way for the run's own.
	Prepares bool `json:"prepares,omitempty"`
	// Parameters are those that it applies, and Before the resources that it started with. Both go when it ends.
	Parameters map[string]string `json:"parameters,omitempty"`
	Before     []resource        `json:"before,omitempty"`

	Ended   bool   `json:"ended,omitempty"`
	Failure string `json:"failure,omitempty"`
}

type operationKind string

const (
	creating    operationKind = "create"
	updating    operationKind = "update"
	deleting    operationKind = "delete"
	rollingBack operationKind = "rollback"
)

// goal gives the status in which an operation of this kind has succeeded.
func (k operationKind) goal() types.StackStatus {
	return map[operationKind]types.StackStatus{
		creating: types.StackStatusCreateComplete, updating: types.StackStatusUpdateComplete,
		deleting: types.StackStatusDeleteComplete, rollingBack: types.StackStatusUpdateRollbackComplete,
	}[k]
}

// run takes one operation to its end.
type run struct {
	*session
	*operation
	observer driver.Observer
	// order ends when the run is to stop. The calls to AWS have a context of their own, since stopping takes calls too.
	order   context.Context
	history *history
	// seen holds the resources that the stack has had at some time in this run.
	seen []resource
	// answered is set once AWS has taken this run's keys, and stopped once it has been asked to stop.
	answered, stopped bool
	lastOutageWarning time.Time
}

// newRun also gives the context for its calls, which ends only if the worker has to leave.
func (s *session) newRun(
	order context.Context, observer driver.Observer, position string,
) (*run, context.Context, func()) {
	o := s.state.Operation
	r := &run{
		session: s, operation: o, observer: observer, order: order, history: newHistory(s.client, o, position),
		seen: append(s.state.held(), o.Before...),
	}
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(order))
	unhook := context.AfterFunc(order, func() {
		if isLeaving(order) {
			cancel(context.Cause(order))
		}
	})
	return r, ctx, func() { unhook(); cancel(nil) }
}

// perform stores an operation, starts it, and follows it. With no start there is nothing for AWS to do.
func (s *session) perform(
	order context.Context, observer driver.Observer, o *operation, start func(context.Context) error,
) error {
	if order.Err() != nil {
		return context.Cause(order)
	}
	s.state.Operation, s.state.Secrets = o, append(s.state.Secrets, s.givenSecrets()...)
	r, ctx, release := s.newRun(order, observer, "")
	defer release()
	if start == nil {
		return r.endUnchanged(ctx)
	}
	if err := r.save(ctx); err != nil {
		return err
	}
	refusal := start(ctx)
	switch failed := asCallError(refusal); {
	case refusal == nil:
		r.answered = true
		return r.follow(ctx)
	case saysNoChange(failed.message):
		return r.endUnchanged(ctx)
	}
	// An answer may have been lost, and the refusal be that of the call's repetition.
	started, err := r.hasStarted(ctx)
	switch {
	case err != nil:
		return r.lostSight(refusal)
	case started && mayBeRepeat(refusal):
		return r.follow(ctx)
	case started:
		return r.close(ctx, refusal)
	}
	return r.endUnstarted(ctx, refusal)
}

func mayBeRepeat(refusal error) bool {
	failed := asCallError(refusal)
	return failed.passing || strings.Contains(failed.code, "AlreadyExists") ||
		failed.code == "InvalidChangeSetStatus" ||
		strings.Contains(failed.message, "_IN_PROGRESS state")
}

// Resume follows the operation that the state names.
func (d Driver) Resume(
	order context.Context, request driver.Request, recorded driver.Run, observer driver.Observer,
) error {
	var h handle
	if err := jsonval.Unmarshal(recorded.Handle, &h); err != nil {
		return fmt.Errorf("reading the run's handle: %w", err)
	}
	s, err := d.open(request)
	if err != nil {
		return err
	}
	switch o := s.state.Operation; {
	case o == nil || o.Token != h.Token:
		return driver.ErrNeverStarted
	case o.Ended && o.Failure != "":
		return errors.New(o.Failure)
	case o.Ended:
		return nil
	}
	r, ctx, release := s.newRun(order, observer, recorded.Position)
	defer release()
	return endingOf(order, r.resume(ctx))
}

func (r *run) resume(ctx context.Context) error {
	started, err := r.hasStarted(ctx)
	if err != nil {
		return err
	}
	if started {
		return r.follow(ctx)
	}
	if r.Kind == creating {
		r.disown()
		if err := r.save(ctx); err != nil {
			return err
		}
	}
	return driver.ErrNeverStarted
}

// disown records that a create has made nothing. A change set's stack may be another order's, of the same preview.
func (r *run) disown() {
	if r.state.ID != "" {
		r.state.Name = ""
	}
	r.state.ID, r.state.Exists = "", false
}

// hasStarted reports whether the stack has an event of this operation.
func (r *run) hasStarted(ctx context.Context) (started bool, err error) {
	err = r.patiently(ctx, func() error {
		if r.state.ID == "" {
			found, err := r.describe(ctx, r.state.Name)
			if err != nil || found == nil || found.StackStatus == types.StackStatusReviewInProgress {
				return err
			}
			r.state.ID = aws.ToString(found.StackId)
		}
		if err := r.history.refresh(ctx, r.state.ID, false); err != nil {
			return err
		}
		started = r.history.isOwn()
		return nil
	})
	return started, err
}

// follow passes on events and states until the operation has ended, and stops it if the order is to stop.
func (r *run) follow(ctx context.Context) error {
	// A stack keeps its old status for a moment after a change set is executed.
	const maxSilentPolls = 40
	for pause, polls := r.newPause(), 0; ; polls++ {
		var current *types.Stack
		err := r.patiently(ctx, func() (err error) {
			current, err = r.look(ctx)
			return err
		})
		if err != nil {
			return err
		}
		switch {
		case current == nil || r.history.outcome() != "":
			return r.conclude(ctx, current)
		case isBusy(current.StackStatus):
		case !r.history.isEmpty() || current.StackStatus != r.StatusBefore:
			return r.conclude(ctx, current)
		case polls > maxSilentPolls:
			return r.end(ctx, current, errors.New("CloudFormation took the request, and has not begun with it"))
		}
		if err := r.report(ctx, current); err != nil {
			return err
		}
		if r.order.Err() != nil && !r.stopped && !isLeaving(r.order) {
			r.stop(ctx, current.StackStatus)
		}
		waiting := ctx
		if r.order.Err() == nil {
			waiting = r.order
		}
		if err := pause.wait(waiting); err != nil && isLeaving(r.order) {
			return err
		}
	}
}

// look reads the new events, and then the stack; nil if that is gone.
func (r *run) look(ctx context.Context) (*types.Stack, error) {
	if err := r.history.refresh(ctx, r.state.ID, false); err != nil {
		return nil, err
	}
	if r.answered = true; r.history.endsWithDeletion() {
		return nil, nil
	}
	return r.describe(ctx, r.state.ID)
}

// stop asks AWS to undo the operation. A create can only be stopped by deleting the stack. A delete and a rollback
// can't be stopped at all, and are followed to their end.
func (r *run) stop(ctx context.Context, status types.StackStatus) {
	token := r.Token + "-stop"
	var err error
	switch status {
	case types.StackStatusCreateInProgress:
		r.log("Stopping: CloudFormation deletes what it has made so far.")
		_, err = r.api.DeleteStack(ctx, &cfn.DeleteStackInput{StackName: &r.state.ID, ClientRequestToken: &token})
		err = explain("DeleteStack", err)
	case types.StackStatusUpdateInProgress:
		r.log("Stopping: CloudFormation rolls the update back.")
		input := &cfn.CancelUpdateStackInput{StackName: &r.state.ID, ClientRequestToken: &token}
		_, err = r.api.CancelUpdateStack(ctx, input)
		err = explain("CancelUpdateStack", err)
	default:
		if isBusy(status) {
			r.warn("CloudFormation can't stop a stack that is %s, so the order waits for that to end", status)
		}
		return
	}
	if r.stopped = !isPassing(err); err != nil {
		r.warn("the operation could not be stopped: %s", err)
	}
}

// patiently repeats calls to AWS for as long as they fail for a passing reason. The operation goes on meanwhile, so to
// give up would only lose sight of it.
func (r *run) patiently(ctx context.Context, calls func() error) error {
	const (
		triesAfterStop  = 3
		pollsPerWarning = 15 // a minute, by default
	)
	for pause, lateTries := r.newPause(), 0; ; {
		err := calls()
		if r.order.Err() != nil {
			lateTries++
		}
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case r.answered && isExpiry(asCallError(err).code):
			return driver.RunError{Ending: driver.GoesOn, Err: err} // a resumed run has new keys
		case !isPassing(err) || lateTries > triesAfterStop:
			return r.lostSight(err)
		}
		if time.Since(r.lastOutageWarning) >= pollsPerWarning*r.poll {
			r.lastOutageWarning = time.Now()
			r.log("Warning: %s; trying again", err)
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

// lostSight is the error of a run that AWS no longer tells about.
func (r *run) lostSight(err error) error {
	remains := fmt.Sprintf("the stack %s may still be in AWS, with its %s going on, and a retry or a destroy finds it",
		r.state.Name, r.Kind)
	return driver.RunError{Ending: driver.Unread, Err: err, Remains: remains}
}

// store offers something to the observer until that takes it, which it can't while the database is away.
func (r *run) store(ctx context.Context, offer func() error) error {
	const maxTries = 100
	for pause, tries := r.newPause(), 1; ; tries++ {
		err := offer()
		if err == nil {
			return nil
		}
		if tries == maxTries || errors.Is(err, driver.ErrWorkerLeaving) {
			return driver.RunError{Ending: driver.GoesOn, Err: err}
		}
		if err := pause.wait(ctx); err != nil {
			return err
		}
	}
}

func (r *run) save(ctx context.Context) error {
	r.state.Serial++
	data, err := jsonval.Marshal(r.state)
	if err != nil {
		return fmt.Errorf("writing the state: %w", err)
	}
	return r.store(ctx, func() error { return r.observer.State(ctx, data) })
}

func (r *run) tell(ctx context.Context, events []driver.Event) error {
	if len(events) == 0 {
		return nil
	}
	return r.store(ctx, func() error { return r.observer.Events(ctx, events) })
}

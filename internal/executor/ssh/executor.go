package ssh

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"cmpd/internal/driver"
	"cmpd/internal/executor"
	"cmpd/internal/executor/ssh/host"
	"cmpd/internal/platform/fault"
)

// leastTries is how often a host is tried whatever the clock says. The first try may meet a connection that has died
// while it was idle, or while the worker was frozen.
const leastTries = 3

type hostExecutor struct {
	hosts *Hosts
	place driver.Place
	// name is for errors.
	name string
	link *link

	mu sync.Mutex
	// tickets keep what this executor does to one run from reaching a later one of the same order.
	tickets map[executor.Handle]ticket
}

type ticket struct {
	id string
	// isUnused is set between Reserve and Start.
	isUnused bool
}

func (e *hostExecutor) ticket(handle executor.Handle) ticket {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.tickets[handle]
}

func (e *hostExecutor) keep(handle executor.Handle, t ticket) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.tickets[handle] = t
}

func (e *hostExecutor) about(handle executor.Handle) host.Request {
	return host.Request{Handle: handle, Ticket: e.ticket(handle).id}
}

func (e *hostExecutor) connect(ctx context.Context) (*connection, error) {
	c := e.link.connection(func() *connection { return e.hosts.connect(e.hosts.open, e.place) })
	return c, c.await(ctx)
}

// call tries once. Reply may be nil.
func (e *hostExecutor) call(ctx context.Context, route string, request host.Request, reply any) error {
	c, err := e.connect(ctx)
	if err != nil {
		return err
	}
	if reply == nil {
		reply = new(struct{})
	}
	if err = c.call(ctx, route, request, reply); err == nil || isAnswer(err) {
		e.link.hear()
	}
	return err
}

// retry tries until there is no error or a final one. It gives up once the host has been away for the timeout, counted
// from a given time.
func (e *hostExecutor) retry(ctx context.Context, since time.Time, isFinal func(error) bool, try func() error) error {
	for tries, pause := 1, 50*time.Millisecond; ; tries, pause = tries+1, min(2*pause, 5*time.Second) {
		err := try()
		left := e.hosts.Timeout - time.Since(since)
		if err == nil || isFinal(err) || tries >= leastTries && left <= 0 {
			return err
		}
		select {
		case <-time.After(min(pause, max(left, 100*time.Millisecond))):
		case <-ctx.Done():
			return ctx.Err()
		case <-e.hosts.open.Done():
			return err
		}
	}
}

// Reserve does not wait for a host that has not answered lately, since it is more likely misspelt than restarting.
func (e *hostExecutor) Reserve(ctx context.Context, handle executor.Handle) error {
	var status host.Status
	isFinal := func(err error) bool { return isAnswer(err) || isSetupError(err) }
	err := e.retry(ctx, e.link.lastHeard(), isFinal, func() error {
		if c, err := e.connect(ctx); err != nil {
			return err
		} else if c.relay.refusal != nil {
			c.web.Close() // the next order looks again
			return c.relay.refusal
		}
		return e.call(ctx, host.Reserve, host.Request{Handle: handle}, &status)
	})
	if err == nil {
		e.keep(handle, ticket{id: status.Ticket, isUnused: true})
	}
	return fault.Wrap(err, e.name)
}

// Start sends the spec again if the answer is lost, since a ticket starts one run at most.
func (e *hostExecutor) Start(ctx context.Context, spec executor.Spec) error {
	if !e.ticket(spec.Handle).isUnused {
		if err := e.Reserve(ctx, spec.Handle); err != nil {
			return err
		}
	}
	request := e.about(spec.Handle)
	e.keep(spec.Handle, ticket{id: request.Ticket})
	request.Spec, request.Settings, request.Wait = &spec, e.hosts.Machine, e.hosts.Timeout+2*watchFor
	mayHaveStarted := false
	err := e.retry(ctx, time.Now(), isAnswer, func() error {
		if _, err := e.connect(ctx); err != nil {
			return err
		}
		err := e.call(ctx, host.Start, request, nil)
		mayHaveStarted = mayHaveStarted || !isAnswer(err)
		return err
	})
	switch {
	case !mayHaveStarted:
		return fault.Wrap(err, e.name)
	case err == nil || isAnswer(err) || ctx.Err() != nil:
		return nil // Attach finds the run, or makes sure that it never starts
	}
	return e.outOfReach(err)
}

func (e *hostExecutor) outOfReach(cause error) error {
	return fmt.Errorf("%w: %s has been away for %s: %s", executor.ErrOutOfReach, e.name, e.hosts.Timeout, cause.Error())
}

// Renew and Cancel try only once, since the Follower tries again.
func (e *hostExecutor) Renew(ctx context.Context, handle executor.Handle, files map[string]string) error {
	request := e.about(handle)
	request.SecretFiles = files
	return e.unlessUnknown(e.call(ctx, host.Renew, request, nil))
}

func (e *hostExecutor) Cancel(ctx context.Context, handle executor.Handle) error {
	return e.unlessUnknown(e.call(ctx, host.Cancel, e.about(handle), nil))
}

// Release removes the run's folder on the host, with its state, plan and variables.
func (e *hostExecutor) Release(handle executor.Handle) error {
	ctx := e.hosts.open
	return e.unlessUnknown(e.retry(ctx, e.link.lastHeard(), isAnswer, func() error {
		return e.call(ctx, host.Release, e.about(handle), nil)
	}))
}

func (e *hostExecutor) unlessUnknown(err error) error {
	if isUnknown(err) {
		return nil
	}
	return fault.Wrap(err, e.name)
}

func isUnknown(err error) bool { return errors.Is(err, executor.ErrUnknownRun) }

package environments

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/defs"
	"cmpd/internal/orders"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
)

// KeepAdvancing takes each change further when one of its orders ends, until ctx ends. Every server may run it.
func (s *Service) KeepAdvancing(ctx context.Context) {
	ended, stop := s.Hub.Watch(orders.StatusTopic)
	defer stop()
	for {
		due, _ := selectDue(ctx, s.Pool) // should the database be away, the next round asks again
		for _, id := range due {
			s.advance(ctx, id)
		}
		select {
		case <-ctx.Done():
			return
		case <-ended:
		case <-time.After(2 * time.Second):
		}
	}
}

// advance starts all that can start of an environment's change. Each transaction places one order at most, so that it
// takes its locks in the order in which any other order does. After a failure the change stays due.
func (s *Service) advance(ctx context.Context, environmentID string) {
	for goesOn := true; goesOn; {
		err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
			w, err := s.takeUp(ctx, tx, environmentID)
			if goesOn = false; err == nil && w != nil {
				goesOn, err = w.next(ctx)
			}
			return err
		})
		if err != nil {
			if ctx.Err() == nil {
				s.Log.Error("taking an environment's change further", "environment", environmentID, "error", err)
			}
			return
		}
	}
}

// takeUp gives the change that an environment has under way; nil if none.
func (s *Service) takeUp(ctx context.Context, tx pgx.Tx, environmentID string) (w *work, err error) {
	if err := defs.Hold(ctx, tx); err != nil {
		return nil, err
	}
	w = &work{Service: s, tx: tx}
	if w.environment, err = hold(ctx, tx, environmentID); err != nil {
		return nil, err
	}
	if w.change, w.steps, err = newestChange(ctx, tx, environmentID); err != nil || w.change.Status != Running {
		return nil, err
	}
	if w.design, err = s.designOf(w.change); err != nil {
		return nil, err
	}
	w.built, err = builtParts(ctx, tx, environmentID)
	return w, err
}

// next takes in the orders that have ended, and starts the first step that can. It reports whether it has placed an
// order, after which another step may be ready too.
func (w *work) next(ctx context.Context) (placed bool, err error) {
	for _, step := range w.steps {
		before := step.Status
		if step.Status == StepOrdered && step.OrderEnded {
			step.takeResult()
		} else if step.Status == StepWaiting && !placed {
			if err := w.startIfReady(ctx, step); err != nil {
				return false, err
			}
			placed = step.Status == StepOrdered
		}
		if step.Status != before {
			if err := updateStep(ctx, w.tx, w.change.ID, step); err != nil {
				return false, fmt.Errorf("storing the step of the part %s: %w", step.Part, err)
			}
		}
	}
	w.change.Due = placed
	if !slices.ContainsFunc(w.steps, func(step *step) bool { return step.Status.isOpen() }) {
		w.conclude()
	}
	if c := w.change; c.Status == Succeeded && c.Operation == blocks.DeleteStack && !c.Preview {
		if err := w.keepCI(ctx, w.tx, w.environment, true, c.Requester); err != nil {
			return false, err
		}
	}
	return placed, fault.Wrap(updateChange(ctx, w.tx, w.environment.ID, w.change), "storing the change's status")
}

func (s *step) takeResult() {
	if s.OrderStatus == orders.Succeeded {
		s.Status = StepSucceeded
		return
	}
	cause, _, _ := strings.Cut(s.OrderError, "\n")
	s.Status, s.Note = StepFailed, fmt.Sprintf("order %d %s: %s", s.OrderNumber, s.OrderStatus, cause)
}

func (w *work) conclude() {
	var failures []string
	for _, step := range w.steps {
		if step.Status == StepFailed {
			failures = append(failures, fmt.Sprintf("the part %s: %s", step.Part, step.Note))
		} else if step.Status == StepCancelled && !slices.Contains(failures, step.Note) {
			failures = append(failures, step.Note)
		}
	}
	w.change.Status, w.change.Error = Succeeded, strings.Join(failures, "\n")
	if failures != nil {
		w.change.Status = Failed
	}
}

// startIfReady leaves a step waiting for as long as one that it needs is open.
func (w *work) startIfReady(ctx context.Context, step *step) (err error) {
	for _, name := range step.Needs {
		if w.step(name).Status.isFailure() {
			step.Status, step.Note = StepBlocked, fmt.Sprintf("it needs %s, which has not succeeded", name)
			return nil
		}
	}
	if slices.ContainsFunc(step.Needs, func(name string) bool { return w.step(name).Status.isOpen() }) {
		return nil
	}
	if w.caller, err = w.requester(ctx); err == nil {
		err = w.start(ctx, step)
	}
	if err != nil && fault.CodeOf(err) != fault.Internal {
		step.Status, step.Note, err = StepFailed, err.Error(), nil
	}
	return err
}

// requester gives whoever has placed the change, as they are today.
func (w *work) requester(ctx context.Context) (auth.Caller, error) {
	if w.change.Requester == auth.Server.Name {
		return auth.Server, nil
	}
	caller, err := w.Users.Caller(ctx, w.tx, w.change.Requester)
	if w.design.WebhookItems != nil {
		caller.Kind, caller.Items = auth.Webhook, w.design.WebhookItems
	}
	return caller, err
}

func (w *work) start(ctx context.Context, step *step) error {
	by := w.submission(w.tx)
	if step.Action == Destroy {
		if w.built[step.Part] == nil {
			step.Status = StepUnchanged
			return nil
		}
		return step.note(w.destroyPart(ctx, by, step))
	}
	part := *w.design.Blueprint.part(step.Part)
	if awaited := w.awaitedInPreview(step, part); awaited != "" {
		step.Status, step.Note = StepDeferred, awaited
		return nil
	}
	variables := w.design.variables(part, w.stackOf)
	if hasUnknown(variables) {
		return fault.New(fault.Conflict, "a part whose outputs it takes has ended meanwhile")
	}
	isAffected, err := w.isAffected(ctx, part, variables)
	if err != nil {
		return err
	}
	if step.Note, err = w.caveat(ctx, part); err != nil {
		return err
	}
	if step.Note == "" && isAffected {
		if step.Note, err = w.versionNote(ctx, part); err != nil {
			return err
		}
	}
	if !isAffected {
		step.Status = StepUnchanged
		return w.keepNeeds(ctx, step)
	}
	if err := step.note(w.orderPart(ctx, by, part, variables)); err != nil || w.change.Preview {
		return err
	}
	return fault.Wrap(upsertPart(ctx, w.tx, w.environment.ID, builtPart{
		Name: step.Part, StackID: step.StackID, OrderID: step.OrderID, Needs: step.Needs,
		Digest: w.Stacks.States.Digest(variables), Variables: defs.Keys(variables),
	}), "storing the part")
}

// note keeps the order that a step has placed.
func (s *step) note(order *orders.Order, err error) error {
	if err != nil {
		return err
	}
	s.Status, s.OrderID = StepOrdered, order.ID
	if !order.Preview || order.Operation != blocks.CreateStack {
		s.StackID = order.StackID
	}
	return nil
}

// keepNeeds remembers what a part comes after, for the order of a destroy.
func (w *work) keepNeeds(ctx context.Context, step *step) error {
	if w.change.Preview {
		return nil
	}
	return fault.Wrap(updateNeeds(ctx, w.tx, w.environment.ID, step), "storing the part")
}

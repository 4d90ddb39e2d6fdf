package stacks

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/notify"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
)

// chooseLease gives how long a new stack lives; nil for as long as it is wanted.
func chooseLease(problems *fault.Problems, caller auth.Caller, lease catalog.Lease, asked defs.Duration) *time.Duration {
	length := cmp.Or(asked, lease.Default, lease.Max).Value()
	if lease.Max != "" && length > lease.Max.Value() && !caller.Can(auth.OperateAll) {
		problems.Add("lease", "the longest lease of this item is %s", lease.Max)
	}
	if length == 0 {
		return nil
	}
	return &length
}

// startLease counts from the end of the first order, so that a wait for approval takes nothing from it.
func startLease(batch *pgx.Batch, stackID string) {
	batch.Queue(`UPDATE stacks SET leased_at = now(), lease_expires_at = now() + lease WHERE id = $1 AND leased_at IS NULL`, stackID)
}

// Extension moves the end of a lease.
type Extension struct {
	By    defs.Duration `json:"by,omitempty" doc:"Such as 2d. Left out with until, the item's default."`
	Until string        `json:"until,omitempty" doc:"A time such as 2030-01-31T18:00:00Z, or a date."`
}

// Extend moves the end of a stack's lease. Only an operator can take it past the item's longest.
func (s *Service) Extend(ctx context.Context, caller auth.Caller, idOrName string, request Extension) (*Stack, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, stack *Stack) (string, error) {
		inputs, err := s.inputsOf(ctx, tx, stack, 0)
		if err != nil {
			return "", err
		}
		lease := inputs.Item.Lease
		if item, err := s.Catalog.Items.Get(ctx, tx, stack.Item); err == nil {
			lease = item.Lease
		}
		var since *time.Time
		var ending bool
		if err := tx.QueryRow(ctx, `
			SELECT leased_at, EXISTS (SELECT FROM orders WHERE stack_id = s.id AND operation = $2 AND NOT read_only AND status IN ($3, $4))
			FROM stacks s WHERE id = $1`, stack.ID, blocks.DeleteStack, Queued, Running).Scan(&since, &ending); err != nil {
			return "", err
		}
		until, err := request.end(stack, lease)
		switch {
		case since == nil:
			return "", fault.New(fault.Conflict, "the lease of %s starts when its first order has ended", stack.Name)
		case ending:
			return "", fault.New(fault.Conflict, "the stack %s is being destroyed", stack.Name)
		case err != nil:
			return "", err
		case until.After(time.Now().AddDate(20, 0, 0)):
			return "", fault.At("until", "a lease ends within 20 years")
		case lease.Max != "" && until.After(since.Add(lease.Max.Value())) && !caller.Can(auth.OperateAll):
			return "", fault.At(map[bool]string{true: "by", false: "until"}[request.Until == ""], "a stack of this item lives for %s at most, which is until %s",
				lease.Max, since.Add(lease.Max.Value()).UTC().Format(time.RFC3339))
		}
		_, err = tx.Exec(ctx, `
			UPDATE stacks SET lease_expires_at = $2, lease = coalesce(lease, $2 - now()), lease_warned = false,
				expiry_attempts = 0, expiry_due_at = NULL, expiry_error = '' WHERE id = $1`, stack.ID, until)
		return "lease until " + until.UTC().Format(time.RFC3339), err
	})
}

func (e Extension) end(stack *Stack, lease catalog.Lease) (until time.Time, err error) {
	by := cmp.Or(e.By, lease.Default, lease.Max)
	switch {
	case e.Until != "" && e.By != "", e.Until == "" && by == "":
		return until, fault.At("by", "give either by or until")
	case e.Until == "" && stack.LeaseExpiresAt == nil:
		return until, fault.At("by", "the stack %s has no lease; until gives it one", stack.Name)
	case e.Until == "" && stack.LeaseExpiresAt.Before(time.Now()):
		return time.Now().Add(by.Value()), nil
	case e.Until == "":
		return stack.LeaseExpiresAt.Add(by.Value()), nil
	}
	if until, err = time.Parse(time.RFC3339, e.Until); err != nil {
		until, err = time.Parse(time.DateOnly, e.Until)
	}
	if err != nil || until.Before(time.Now()) {
		return until, fault.At("until", "this must be in the future, as 2030-01-31 or 2030-01-31T18:00:00Z")
	}
	return until, nil
}

// EndLeases warns the owners of leases that end soon, and orders the destroy of each stack whose lease has ended.
// Due times are in the table, so that one which passed while no server ran is met at the next start.
func (s *Service) EndLeases(ctx context.Context) error {
	const live = `ended_at IS NULL AND lease_expires_at IS NOT NULL AND `
	err := s.eachDue(ctx, live+`NOT lease_warned AND lease_expires_at - coalesce(lease_warn, least(lease / 4, '1 day')) < now()`, s.warn)
	err = cmp.Or(err, s.eachDue(ctx, live+`lease_expires_at < now() AND NOT protected AND EXISTS (
		SELECT FROM orders WHERE stack_id = s.id AND status = 'awaiting_approval')`, s.stopWaiting))
	return cmp.Or(err, s.eachDue(ctx, live+`coalesce(expiry_due_at, lease_expires_at) < now() AND NOT EXISTS (
		SELECT FROM orders WHERE stack_id = s.id AND operation = 'DeleteStack' AND NOT read_only AND status IN ('queued', 'running'))`, s.expire))
}

// eachDue deals with one stack at a time, under its row lock. Dealing with it must make the condition false.
func (s *Service) eachDue(ctx context.Context, condition string, deal func(ctx context.Context, tx pgx.Tx, stack *Stack) error) (err error) {
	for found := true; found && err == nil; {
		err = pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error {
			ids, err := postgres.Column[string](ctx, tx, `SELECT id FROM stacks s WHERE `+condition+` LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED`)
			if found = len(ids) > 0; !found {
				return err
			}
			stack, err := findStack(ctx, tx, ids[0])
			if err != nil {
				return err
			}
			return deal(ctx, tx, stack)
		})
	}
	return err
}

func (s *Service) warn(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	_, err := tx.Exec(ctx, `UPDATE stacks SET lease_warned = true WHERE id = $1`, stack.ID)
	if err != nil || stack.LeaseExpiresAt.Before(time.Now()) {
		return err
	}
	return s.tell(ctx, tx, stack, nil, notify.Event{
		Type:    notify.LeaseExpiring,
		Summary: fmt.Sprintf("The stack %s will be destroyed at %s", stack.Name, stack.LeaseExpiresAt.UTC().Format(time.RFC3339)),
		Detail:  "To keep it: cmpd extend " + stack.Name,
	})
}

// expire orders the destroy. It is due again after a pause that doubles from 30 s to 6 hours, in case that fails.
func (s *Service) expire(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	var attempts int
	err := tx.QueryRow(ctx, `
		UPDATE stacks SET expiry_attempts = expiry_attempts + 1, expiry_due_at = `+nextExpiry+` WHERE id = $1 RETURNING expiry_attempts`, stack.ID).Scan(&attempts)
	if err == nil && attempts == 1 {
		err = s.tell(ctx, tx, stack, nil, notify.Event{Type: notify.LeaseExpired, Summary: "The lease of the stack " + stack.Name + " has ended"})
	}
	if err != nil {
		return err
	}
	refusal := pgx.BeginFunc(ctx, tx, func(tx pgx.Tx) error { return s.orderExpiry(ctx, tx, stack) })
	if refusal == nil || ctx.Err() != nil {
		return refusal
	}
	return cmp.Or(s.expiryFailed(ctx, tx, stack, nil, refusal.Error()), audit.Record(ctx, tx, auth.Server, "denied", "expiry of the stack "+stack.Name+": "+refusal.Error()))
}

const nextExpiry = `now() + least(interval '15s' * power(2, least(greatest(expiry_attempts, 1), 12)), '6 hours')`

// stopWaiting cancels an order that awaits approval, which would hold the destroy up for ever.
func (s *Service) stopWaiting(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	waiting, err := selectOrders(ctx, tx, `WHERE o.stack_id = $1 AND o.status = $2`, stack.ID, AwaitingApproval)
	for _, order := range waiting {
		err = cmp.Or(err, s.withdraw(ctx, tx, stack, order, Cancelled, "the stack's lease ended"))
	}
	return err
}

func (s *Service) orderExpiry(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	d, err := s.draftOperation(ctx, tx, stack, task{OperateRequest: OperateRequest{Operation: blocks.DeleteStack}})
	if err != nil {
		return err
	}
	// A refusal is shown to the owner, so it names only what they see.
	by := auth.Caller{Name: auth.Server.Name, Groups: []string{stack.Group}}
	if stack.Group == "" {
		by.Groups = nil
	}
	return s.insertOrder(ctx, tx, postgres.NewID(), Submission{Caller: by}, nil, d)
}

func (s *Service) expiryFailed(ctx context.Context, tx pgx.Tx, stack *Stack, order *Order, cause string) error {
	_, err := tx.Exec(ctx, `UPDATE stacks SET expiry_error = $2, expiry_due_at = `+nextExpiry+` WHERE id = $1`, stack.ID, postgres.Text(cause))
	return cmp.Or(err, s.tell(ctx, tx, stack, order, notify.Event{
		Type: notify.LeaseDestroyFailed, Summary: "The expired stack " + stack.Name + " could not be destroyed, and will be tried again", Detail: cause,
	}))
}

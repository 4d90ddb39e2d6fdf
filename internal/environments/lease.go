package environments

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/leases"
	"cmpd/internal/notify"
	"cmpd/internal/orders"
	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// leaseTerms gives the blueprint's, within those of its parts' items. A blueprint is no way round an item's longest.
func (s *Service) leaseTerms(ctx context.Context, db postgres.DB, b *Blueprint, steps []*step) (catalog.Lease, error) {
	terms := b.Lease
	for _, step := range steps {
		item, err := s.Catalog.Items.Get(ctx, db, step.Item)
		if fault.CodeOf(err) == fault.NotFound {
			continue
		} else if err != nil {
			return terms, err
		}
		terms.Max = shorter(terms.Max, item.Lease.Max)
		if b.Lease.Default == "" {
			terms.Default = shorter(terms.Default, item.Lease.Default)
		}
	}
	terms.Default = shorter(terms.Default, terms.Max)
	return terms, nil
}

// checkNewPartsEnd refuses to add a part that would outlive its item's longest lease. Shortening the environment's for
// it would destroy the other parts too.
func (w *work) checkNewPartsEnd(ctx context.Context) error {
	added := slices.DeleteFunc(slices.Clone(w.steps), func(s *step) bool { return s.Action != Create })
	terms, err := w.leaseTerms(ctx, w.tx, &Blueprint{}, added)
	ends := w.environment.LeaseExpiresAt
	if err != nil || terms.Max == "" || w.caller.Can(auth.OperateAll) || ends != nil &&
		time.Until(*ends) <= terms.Max.Value() {
		return err
	}
	return fault.WithCommand(fault.New(fault.Conflict,
		"a part that this adds may live for %s at most: have the environment's lease end by then first", terms.Max),
		"cmpd extend --environment %s --until TIME", w.environment.Name)
}

// shorter takes an empty time for an endless one.
func shorter(a, b defs.Duration) defs.Duration {
	if a == "" || b != "" && b.Value() < a.Value() {
		return b
	}
	return a
}

// Extend moves the end of an environment's lease. Only an operator can take it past the longest.
func (s *Service) Extend(
	ctx context.Context, caller auth.Caller, idOrName string, request leases.Extension,
) (*Environment, error) {
	return s.edit(ctx, caller, idOrName, func(tx pgx.Tx, e *Environment) (string, error) {
		change, steps, err := newestChange(ctx, tx, e.ID)
		if err != nil {
			return "", err
		} else if change.Status == Running && change.Operation == blocks.DeleteStack && !change.Preview {
			return "", fault.New(fault.Conflict, "the environment %s is being destroyed", e.Name)
		}
		d, err := s.currentDesign(ctx, tx, e.ID)
		if err != nil {
			return "", err
		}
		today, err := s.blueprintToday(ctx, tx, d)
		if err != nil {
			return "", err
		}
		lease := leases.Lease{Of: "the environment " + e.Name, StartedAt: e.LeasedAt, ExpiresAt: e.LeaseExpiresAt}
		if lease.Terms, err = s.leaseTerms(ctx, tx, today, steps); err != nil {
			return "", err
		}
		until, err := lease.Extended(caller, request)
		if err != nil {
			return "", err
		}
		return "lease until " + until.UTC().Format(time.RFC3339),
			fault.Wrap(moveLeaseEnd(ctx, tx, e.ID, until), "storing the lease")
	})
}

// EndLeases warns the owners of environments that end soon, and orders the destroy of each whose lease has ended.
func (s *Service) EndLeases(ctx context.Context) error {
	due, err := selectLeasesDue(ctx, s.Pool)
	if err != nil {
		return fmt.Errorf("looking for leases that end: %w", err)
	}
	for _, id := range due {
		if err := pgx.BeginFunc(ctx, s.Pool, func(tx pgx.Tx) error { return s.endLease(ctx, tx, id) }); err != nil {
			return err
		}
		s.advance(ctx, id)
	}
	return nil
}

func (s *Service) endLease(ctx context.Context, tx pgx.Tx, id string) error {
	if err := defs.Hold(ctx, tx); err != nil {
		return err
	}
	e, err := hold(ctx, tx, id)
	if err != nil || e.EndedAt != nil {
		return err
	}
	if e.LeaseExpiresAt.After(time.Now()) {
		if isFirst, err := markWarned(ctx, tx, id); err != nil || !isFirst {
			return fault.Wrap(err, "noting the warning")
		}
		return s.tell(ctx, tx, e, notify.LeaseExpiring,
			"will be destroyed at "+e.LeaseExpiresAt.UTC().Format(time.RFC3339),
			"To keep it: cmpd extend --environment "+e.Name)
	}
	if e.Status == stacks.Processing {
		return s.stopWaiting(ctx, tx, e)
	}
	attempts, err := countAttempt(ctx, tx, id)
	if err != nil || attempts == 0 {
		return fault.Wrap(err, "counting the attempt")
	} else if attempts == 1 {
		if err := s.tell(ctx, tx, e, notify.LeaseExpired, "has come to the end of its lease", ""); err != nil {
			return err
		}
	}
	return s.orderExpiry(ctx, tx, e)
}

// stopWaiting cancels a change that awaits approval, which would hold the destroy up for ever.
func (s *Service) stopWaiting(ctx context.Context, tx pgx.Tx, e *Environment) error {
	_, steps, err := newestChange(ctx, tx, e.ID)
	for _, step := range steps {
		if step.OrderStatus == orders.AwaitingApproval {
			return s.cancel(ctx, tx, auth.Server, e, "the environment's lease ended")
		}
	}
	return err
}

// orderExpiry orders the destroy as cmpd itself. It is due again after a pause, in case that is refused or fails.
func (s *Service) orderExpiry(ctx context.Context, tx pgx.Tx, e *Environment) error {
	// A refusal is shown to the owner, so it names only what they see.
	seenAs := auth.Caller{Kind: auth.Itself, Name: e.Owner, Groups: []string{e.Group}}
	w, err := s.draftChange(ctx, tx, auth.Server, e, OperateRequest{Operation: blocks.DeleteStack})
	if err != nil {
		return err
	}
	refusal := stacks.CheckEnvironmentMayEnd(ctx, tx, seenAs, e.ID)
	if refusal == nil {
		return w.store(ctx, "", []byte{})
	} else if fault.CodeOf(refusal) == fault.Internal {
		return refusal
	}
	err = s.tell(ctx, tx, e, notify.LeaseDestroyFailed, "could not be destroyed at the end of its lease",
		refusal.Error())
	if err != nil {
		return err
	}
	return audit.Record(ctx, tx, auth.Server, "denied", "expiry of the "+e.auditTarget()+": "+refusal.Error())
}

func (s *Service) tell(ctx context.Context, tx pgx.Tx, e *Environment, eventType, what, detail string) error {
	return s.Notify(ctx, tx, notify.Event{
		Type: eventType, Summary: "The environment " + e.Name + " " + what, Detail: detail,
		Environment: e.Name, Owner: e.Owner, Group: e.Group,
	})
}

package state

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Unsettled is a resource that an order's journal has, and the saved state doesn't.
type Unsettled struct {
	Address      string       `json:"address"`
	ID           string       `json:"id" doc:"Known once it is finished."`
	Phase        driver.Phase `json:"phase" enum:"planned,begun,finished" doc:"The last that is known of it. Only a finished one is sure to exist."`
	Order        string       `json:"order"`
	SuggestedIDs []string     `json:"suggested_ids,omitempty" db:"-" doc:"The unowned resources that a scan has found, and that may be this one. Only for those who see unowned CIs."`
}

// Comparison holds an order's journal against the stack's states.
type Comparison struct {
	OrderID string
	// Order is the order's own point. Fence is that of the state to compare with: its own, or that of a later order
	// which has restored its state.
	Order  Point
	Fence  int64
	Ending driver.Ending
	// Redactor has to know what it knew when the journal was written.
	Redactor *seal.Redactor
}

// ListUnsettled stores what an order made, or may have, that the state lacks. It can be done again when more is known.
func (s Store) ListUnsettled(ctx context.Context, tx pgx.Tx, c Comparison) error {
	creates, err := selectCreates(ctx, tx, c.OrderID)
	if err != nil {
		return fmt.Errorf("reading the journal: %w", err)
	} else if len(creates) == 0 {
		return nil
	}
	before, err := s.Snapshot(ctx, tx, c.Order.Before())
	if err != nil {
		return err
	}
	after, err := s.Snapshot(ctx, tx, c.Order.At(c.Fence))
	if err != nil || after.KeptByService {
		return err
	}
	imported, err := s.heldAfter(ctx, tx, c)
	if err != nil {
		return err
	}
	old, held := identities(before, c.Redactor), identities(after, c.Redactor)
	var unsettled []Unsettled
	for _, made := range creates {
		if made.ID == seal.Mask {
			made.ID = ""
		}
		// The state may be ahead of the journal, and an id may be absent, so any new object at the address counts.
		inState := slices.ContainsFunc(held[made.Address], func(identity string) bool {
			return identity == made.ID || !slices.Contains(old[made.Address], identity)
		})
		if inState || slices.Contains(imported[made.Address], made.ID) || !mayExist(made.Phase, c.Ending) {
			continue
		}
		if made.Phase == driver.Failed {
			made.Phase = driver.Begun
		}
		unsettled = append(unsettled, made)
	}
	if err := replaceUnsettled(ctx, tx, c.Order.StackID, c.OrderID, unsettled); err != nil {
		return fmt.Errorf("listing the unsettled resources: %w", err)
	}
	return nil
}

// mayExist reports whether a create that was last seen in a phase may have made something.
func mayExist(phase driver.Phase, ending driver.Ending) bool {
	switch phase {
	case driver.Planned:
		return ending == driver.Unread
	case driver.Failed:
		return ending != driver.RanToEnd
	}
	return true
}

// heldAfter gives the identities that any later state has. A worker that comes back late may tell of a resource that
// has been imported since.
func (s Store) heldAfter(ctx context.Context, tx pgx.Tx, c Comparison) (map[string][]string, error) {
	fences, err := selectFencesAfter(ctx, tx, c.Order.At(c.Fence))
	if err != nil {
		return nil, fmt.Errorf("listing the later states: %w", err)
	}
	held := map[string][]string{}
	for _, fence := range fences {
		later, err := s.Snapshot(ctx, tx, c.Order.At(fence))
		if err != nil {
			return nil, err
		}
		for address, found := range identities(later, c.Redactor) {
			held[address] = append(held[address], found...)
		}
	}
	return held, nil
}

// identities gives what tells the objects at each address apart, as the journal would write it.
func identities(snapshot *driver.Snapshot, redactor *seal.Redactor) map[string][]string {
	all := map[string][]string{}
	for _, resource := range snapshot.Resources {
		address, identity := postgres.Text(redactor.Text(resource.Address)), resource.ID
		if identity == "" {
			identity = jsonval.Text(seal.Reveal(resource.Attributes))
		}
		all[address] = append(all[address], postgres.Text(identity))
	}
	return all
}

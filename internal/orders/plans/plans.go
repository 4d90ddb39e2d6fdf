// Package plans stores the plans of orders, encrypted: one for each step that made one. Beside them it keeps
// what policies and checks have found.
package plans

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

// Store keeps plans.
type Store struct{ Key *seal.Key }

func label(orderID, step string) string        { return "plan " + orderID + " " + step }
func archiveLabel(orderID, step string) string { return "archive of " + label(orderID, step) }
func jsonLabel(orderID, step string) string    { return "JSON of " + label(orderID, step) }

// Save stores a plan, in place of the step's earlier one. Its archive is kept only if it is to be applied later.
func (s Store) Save(ctx context.Context, db postgres.DB, orderID, step string, plan *driver.Plan, forLater bool) error {
	sealed, err := s.Key.SealJSON(label(orderID, step), plan)
	if err != nil {
		return err
	}
	stored := row{Step: step, SealedPlan: sealed}
	if forLater {
		stored.SealedArchive = s.Key.Seal(archiveLabel(orderID, step), plan.Archive)
	}
	if plan.JSON != nil {
		stored.SealedJSON = s.Key.Seal(jsonLabel(orderID, step), compress(plan.JSON))
	}
	if err := upsert(ctx, db, orderID, stored); err != nil {
		return fmt.Errorf("storing the plan: %w", err)
	}
	return nil
}

// compress is worth it since an engine's JSON has the whole state several times. Nothing in it can fail.
func compress(data []byte) []byte {
	var out bytes.Buffer
	writer, _ := flate.NewWriter(&out, flate.BestSpeed)
	_, _ = writer.Write(data)
	writer.Close()
	return out.Bytes()
}

// Load gives a step's whole plan; nil if it has none. One whose archive is gone has no Basis, and can't be applied.
func (s Store) Load(ctx context.Context, db postgres.DB, orderID, step string) (*driver.Plan, error) {
	stored, err := selectWhole(ctx, db, orderID, step)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the plan: %w", err)
	}
	plan := &driver.Plan{}
	if err := s.Key.OpenJSON(label(orderID, step), stored.SealedPlan, plan); err != nil {
		return nil, err
	}
	if stored.SealedJSON != nil {
		compressed, err := s.Key.Open(jsonLabel(orderID, step), stored.SealedJSON)
		if err != nil {
			return nil, err
		}
		if plan.JSON, err = io.ReadAll(flate.NewReader(bytes.NewReader(compressed))); err != nil {
			return nil, fmt.Errorf("unpacking the plan: %w", err)
		}
	}
	if stored.SealedArchive == nil {
		plan.Basis = ""
		return plan, nil
	}
	plan.Archive, err = s.Key.Open(archiveLabel(orderID, step), stored.SealedArchive)
	return plan, err
}

// JSON gives the engine's own JSON of a step's plan or, for no step, of the order's first. It is nil if there is none.
func (s Store) JSON(ctx context.Context, db postgres.DB, orderID, step string) ([]byte, error) {
	if step == "" {
		rows, err := selectAll(ctx, db, orderID)
		if err != nil || len(rows) == 0 {
			return nil, fault.Wrap(err, "reading the order's plans")
		}
		step = rows[0].Step
	}
	plan, err := s.Load(ctx, db, orderID, postgres.Text(step))
	if err != nil || plan == nil {
		return nil, err
	}
	return plan.JSON, nil
}

// IsSame reports whether a plan would do just what the one of an order's step would. It is false if that step made
// none, or if its plan was removed for its age. The two may be of different versions, or of unpublished code.
func (s Store) IsSame(ctx context.Context, db postgres.DB, orderID, step string, plan *driver.Plan) (bool, error) {
	other, err := s.Load(ctx, db, orderID, step)
	return other != nil && other.Shown.Fingerprint == plan.Shown.Fingerprint, err
}

// First gives the first plan that an order made, and if whole is set its JSON too; nil if none is kept.
func (s Store) First(ctx context.Context, db postgres.DB, orderID string, whole bool) (*driver.Plan, error) {
	rows, err := selectAll(ctx, db, orderID)
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading the order's plans: %w", err)
	case len(rows) == 0:
		return nil, nil
	case whole:
		return s.Load(ctx, db, orderID, rows[0].Step)
	}
	plan := &driver.Plan{}
	return plan, s.Key.OpenJSON(label(orderID, rows[0].Step), rows[0].SealedPlan, plan)
}

// List gives an order's plans, without their archives and their JSON.
func (s Store) List(ctx context.Context, db postgres.DB, orderID string) ([]driver.Plan, error) {
	rows, err := selectAll(ctx, db, orderID)
	if err != nil {
		return nil, fmt.Errorf("reading the order's plans: %w", err)
	}
	all := make([]driver.Plan, len(rows))
	for i, stored := range rows {
		if err := s.Key.OpenJSON(label(orderID, stored.Step), stored.SealedPlan, &all[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

package plans

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

type row struct {
	Step                                  string
	SealedPlan, SealedArchive, SealedJSON []byte
}

func upsert(ctx context.Context, db postgres.DB, orderID string, plan row) error {
	_, err := db.Exec(ctx, `
		INSERT INTO plans (order_id, step, sealed_plan, sealed_archive, sealed_json) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (order_id, step) DO UPDATE SET sealed_plan = $3, sealed_archive = $4, sealed_json = $5`,
		orderID, plan.Step, plan.SealedPlan, plan.SealedArchive, plan.SealedJSON)
	return err
}

func selectWhole(ctx context.Context, db postgres.DB, orderID, step string) (row, error) {
	return postgres.SelectOne[row](ctx, db,
		`SELECT step, sealed_plan, sealed_archive, sealed_json FROM plans WHERE order_id = $1 AND step = $2`,
		orderID, step)
}

func selectAll(ctx context.Context, db postgres.DB, orderID string) ([]row, error) {
	return postgres.Select[row](ctx, db, `
		SELECT step, sealed_plan, NULL::bytea AS sealed_archive, NULL::bytea AS sealed_json
		FROM plans WHERE order_id = $1 ORDER BY made_at`, orderID)
}

// Applicable gives the ids of the orders that have a plan which can still be applied.
func Applicable(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `SELECT DISTINCT order_id FROM plans WHERE sealed_archive IS NOT NULL`)
}

// QueueExpiryOfOrder keeps an order's plans from being applied. They can still be read.
func QueueExpiryOfOrder(batch *pgx.Batch, orderID string) {
	batch.Queue(`UPDATE plans SET sealed_archive = NULL WHERE order_id = $1`, orderID)
}

// QueueExpiryOfStack does so for all orders of a stack.
func QueueExpiryOfStack(batch *pgx.Batch, stackID string) {
	batch.Queue(`
		UPDATE plans SET sealed_archive = NULL FROM orders
		WHERE id = order_id AND stack_id = $1 AND sealed_archive IS NOT NULL`, stackID)
}

type findingsRow struct {
	Step         string
	SealedReport []byte
}

func upsertFindings(ctx context.Context, db postgres.DB, orderID string, found findingsRow) error {
	_, err := db.Exec(ctx, `
		INSERT INTO findings (order_id, step, sealed_report) VALUES ($1, $2, $3)
		ON CONFLICT (order_id, step) DO UPDATE SET sealed_report = $3`,
		orderID, found.Step, found.SealedReport)
	return err
}

func deleteFindings(ctx context.Context, db postgres.DB, orderID, step string) error {
	_, err := db.Exec(ctx, `DELETE FROM findings WHERE order_id = $1 AND step = $2`, orderID, step)
	return err
}

func selectFindings(ctx context.Context, db postgres.DB, orderID string) ([]findingsRow, error) {
	return postgres.Select[findingsRow](ctx, db,
		`SELECT step, sealed_report FROM findings WHERE order_id = $1 ORDER BY made_at`, orderID)
}

type impactRow struct {
	Step         string
	SealedImpact []byte
}

func upsertImpact(ctx context.Context, db postgres.DB, orderID string, found impactRow) error {
	_, err := db.Exec(ctx, `
		INSERT INTO impacts (order_id, step, sealed_impact) VALUES ($1, $2, $3)
		ON CONFLICT (order_id, step) DO UPDATE SET sealed_impact = $3`,
		orderID, found.Step, found.SealedImpact)
	return err
}

func selectImpacts(ctx context.Context, db postgres.DB, orderID string) ([]impactRow, error) {
	return postgres.Select[impactRow](ctx, db,
		`SELECT step, sealed_impact FROM impacts WHERE order_id = $1 ORDER BY made_at`, orderID)
}

package state

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
)

func selectState(ctx context.Context, db postgres.DB, at Point) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `
		SELECT sealed_state FROM states WHERE stack_id = $1 AND fence <= $2 AND NOT set_aside
		ORDER BY fence DESC LIMIT 1`, at.StackID, at.Fence).Scan(&sealed)
	return sealed, err
}

func selectSetAside(ctx context.Context, db postgres.DB, orderID string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_state FROM states WHERE order_id = $1 AND set_aside`, orderID).Scan(&sealed)
	return sealed, err
}

func selectNewestSerial(ctx context.Context, db postgres.DB, stackID string) (serial int64, err error) {
	err = db.QueryRow(ctx, `SELECT coalesce(max(serial), 0) FROM states WHERE stack_id = $1 AND NOT set_aside`,
		stackID).Scan(&serial)
	return serial, err
}

func selectFencesAfter(ctx context.Context, db postgres.DB, at Point) ([]int64, error) {
	return postgres.Column[int64](ctx, db,
		`SELECT fence FROM states WHERE stack_id = $1 AND fence > $2 AND NOT set_aside`, at.StackID, at.Fence)
}

// HasNewer reports whether the stack has a state from after a point, or with a higher serial.
func HasNewer(ctx context.Context, db postgres.DB, at Point, serial int64) (newer bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM states WHERE stack_id = $1 AND NOT set_aside AND (fence > $2 OR serial > $3))`,
		at.StackID, at.Fence, serial).Scan(&newer)
	return newer, err
}

func queueState(batch *pgx.Batch, offer Offer, snapshot *driver.Snapshot, sealed []byte, setAside bool) {
	batch.Queue(`
		INSERT INTO states (order_id, set_aside, stack_id, fence, serial, sealed_state, lineage)
		VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (order_id, set_aside) DO UPDATE
		SET fence = $4, serial = $5, sealed_state = $6, lineage = $7, saved_at = now(), dismissed = false`,
		offer.OrderID, setAside, offer.At.StackID, offer.At.Fence, snapshot.Serial, sealed,
		postgres.Text(snapshot.Lineage))
}

func queueOutputs(batch *pgx.Batch, stackID string, shown []byte, digests map[string]string) {
	batch.Queue(`UPDATE stacks SET outputs = $2, output_digests = $3 WHERE id = $1`, stackID, shown, digests)
}

func selectSecrets(ctx context.Context, db postgres.DB, stackID string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_secrets FROM stacks WHERE id = $1`, stackID).Scan(&sealed)
	return sealed, err
}

func queueSecrets(batch *pgx.Batch, stackID string, sealed []byte) {
	batch.Queue(`UPDATE stacks SET sealed_secrets = $2 WHERE id = $1`, stackID, sealed)
}

func selectFiles(ctx context.Context, db postgres.DB, stackID string) (sealed []byte, err error) {
	err = db.QueryRow(ctx, `SELECT sealed_archive FROM stack_files WHERE stack_id = $1`, stackID).Scan(&sealed)
	return sealed, err
}

func upsertFiles(ctx context.Context, db postgres.DB, stackID string, sealed []byte) error {
	_, err := db.Exec(ctx,
		`INSERT INTO stack_files VALUES ($1, $2) ON CONFLICT (stack_id) DO UPDATE SET sealed_archive = $2`,
		stackID, sealed)
	return err
}

func deleteFiles(ctx context.Context, db postgres.DB, stackID string) error {
	_, err := db.Exec(ctx, `DELETE FROM stack_files WHERE stack_id = $1`, stackID)
	return err
}

// QueueJournal adds to a batch the events that are about a resource, redacted.
func QueueJournal(batch *pgx.Batch, orderID string, events []driver.Event, redactor *seal.Redactor) {
	for _, event := range events {
		if event.Phase != "" {
			batch.Queue(
				`INSERT INTO journal (order_id, address, action, phase, resource_id) VALUES ($1, $2, $3, $4, $5)`,
				orderID, postgres.Text(redactor.Text(event.Address)), event.Action, event.Phase,
				postgres.Text(redactor.Text(event.ID)))
		}
	}
}

// Progress is the engine's last word on one resource.
type Progress struct {
	Address string
	Action  driver.Action
	Phase   driver.Phase
}

// PlannedBy lists the changes that an order's engine has announced.
func PlannedBy(ctx context.Context, db postgres.DB, orderID string) ([]Progress, error) {
	return postgres.Select[Progress](ctx, db,
		`SELECT address, action, phase FROM journal WHERE order_id = $1 AND phase = 'planned' ORDER BY position`,
		orderID)
}

// ProgressOf lists what an order has planned and done so far. What failed or goes on comes first.
func ProgressOf(ctx context.Context, db postgres.DB, orderID string) ([]Progress, error) {
	return postgres.Select[Progress](ctx, db, `
		SELECT address, (array_agg(action ORDER BY position))[1] AS action,
			(array_agg(phase ORDER BY position DESC))[1] AS phase
		FROM journal WHERE order_id = $1 GROUP BY address
		ORDER BY array_position('{failed,begun}', (array_agg(phase ORDER BY position DESC))[1]), min(position)`,
		orderID)
}

// selectCreates gives the furthest that an order is known to have come with each resource that it set out to make.
func selectCreates(ctx context.Context, db postgres.DB, orderID string) ([]Unsettled, error) {
	return postgres.Select[Unsettled](ctx, db, `
		SELECT DISTINCT ON (address) address, phase, resource_id AS id, order_id AS order
		FROM journal WHERE order_id = $1 AND action IN ('create', 'replace')
		ORDER BY address, phase = 'finished' DESC, position DESC`, orderID)
}

// replaceUnsettled lists again what was settled as absent, if the journal turns out to have seen it finished.
func replaceUnsettled(ctx context.Context, tx pgx.Tx, stackID, orderID string, unsettled []Unsettled) error {
	addresses, ids, phases := []string{}, []string{}, []string{}
	for _, u := range unsettled {
		addresses, ids, phases = append(addresses, u.Address), append(ids, u.ID), append(phases, string(u.Phase))
	}
	batch := &pgx.Batch{}
	batch.Queue(`DELETE FROM unsettled WHERE order_id = $1 AND NOT address = ANY($2)`, orderID, addresses)
	batch.Queue(`
		INSERT INTO unsettled AS u (order_id, stack_id, address, resource_id, phase)
		SELECT $1, $2, * FROM unnest($3::text[], $4::text[], $5::text[])
		ON CONFLICT (order_id, address) DO UPDATE SET resource_id = excluded.resource_id, phase = excluded.phase,
			settled = u.settled AND (u.phase = 'finished' OR excluded.phase <> 'finished')`,
		orderID, stackID, addresses, ids, phases)
	return tx.SendBatch(ctx, batch).Close()
}

// MarkSettled takes a resource off the list of those that an order has left unsettled, and reports whether it was the
// last.
func MarkSettled(ctx context.Context, db postgres.DB, orderID, address string, imported bool) (last bool, err error) {
	err = db.QueryRow(ctx, `
		WITH marked AS (UPDATE unsettled SET settled = true, imported = $3 WHERE order_id = $1 AND address = $2)
		SELECT NOT EXISTS (SELECT FROM unsettled WHERE order_id = $1 AND address <> $2 AND NOT settled)`,
		orderID, address, imported).Scan(&last)
	return last, err
}

// Dismiss says that the state which an order has set aside, if any, needs no more attention. It stays stored.
func Dismiss(ctx context.Context, db postgres.DB, orderID string) error {
	_, err := db.Exec(ctx, `UPDATE states SET dismissed = true WHERE order_id = $1 AND set_aside`, orderID)
	return err
}

// selectHalfMade gives the addresses whose last word in an order's journal is that a new resource is being provisioned.
func selectHalfMade(ctx context.Context, db postgres.DB, orderID string) ([]string, error) {
	return postgres.Column[string](ctx, db, `
		SELECT address FROM journal WHERE order_id = $1 GROUP BY address
		HAVING (array_agg(action ORDER BY position DESC))[1] = $2
			AND (array_agg(action ORDER BY position DESC) FILTER (WHERE action <> $2))[1] = 'create'`,
		orderID, driver.Provision)
}

package policy

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/money"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// lockQuotas keeps all others from drawing on any quota until the transaction ends.
func lockQuotas(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd quotas'))`)
	return fault.Wrap(err, "locking the quotas")
}

// underQuota holds of the live stacks of the group $1 or the user $2.
const underQuota = `ended_at IS NULL AND (group_name = nullif($1, '') OR owner = $2)`

func countStacks(ctx context.Context, db postgres.DB, quota *Quota) (float64, error) {
	var count float64
	err := db.QueryRow(ctx, `SELECT count(*) FROM stacks WHERE `+underQuota, quota.Group, quota.User).Scan(&count)
	return count, fault.Wrap(err, "counting the stacks under the quota "+quota.Name)
}

// amounts is how much of a limit's measure one stack holds now, and how much the quota's others hold or have reserved.
type amounts struct{ Own, Others float64 }

func (a amounts) total() float64 { return a.Own + a.Others }

func (s *Service) sumAmounts(
	ctx context.Context, db postgres.DB, schema cmdb.Schema, quota *Quota, limit Limit, stackID string,
) (amounts, error) {
	counts, err := s.countedBy(ctx, db, schema, limit)
	if err != nil {
		return amounts{}, err
	}
	sums, err := postgres.SelectOne[amounts](ctx, db, `
		SELECT coalesce(sum(held) FILTER (WHERE id = $3), 0) AS own,
		       coalesce(sum(greatest(held, reserved)) FILTER (WHERE id <> $3), 0) AS others
		FROM (
			SELECT id,
				(SELECT sum(CASE
					WHEN $5 = '' THEN 1
					WHEN jsonb_typeof(attributes -> $5) = 'number' THEN (attributes -> $5)::float8 END)
				 FROM cis
				 WHERE stack_id = s.id AND NOT retired AND (class = ANY($4) OR resource_type = ANY($7))) AS held,
				(SELECT max(amount) FROM reservations WHERE stack_id = s.id AND measure = $6) AS reserved
			FROM stacks s WHERE `+underQuota+`) each`,
		quota.Group, quota.User, stackID, counts.classes, limit.Sum, limit.String(), counts.types)
	return sums, fault.Wrap(err, "adding up what is under the quota "+quota.Name)
}

// selectBudgetReservations gives each stack under a quota, by its id, with the monthly cost that it has reserved.
func selectBudgetReservations(ctx context.Context, db postgres.DB, quota *Quota) (map[string]money.Amount, error) {
	type row struct {
		ID     string
		Amount money.Amount
	}
	rows, err := postgres.Select[row](ctx, db, `
		SELECT id, coalesce(amount, 0) AS amount
		FROM stacks LEFT JOIN reservations ON stack_id = id AND measure = $3 WHERE `+underQuota,
		quota.Group, quota.User, budgetMeasure)
	reserved := make(map[string]money.Amount, len(rows))
	for _, r := range rows {
		reserved[r.ID] = r.Amount
	}
	return reserved, fault.Wrap(err, "reading the reservations under the quota "+quota.Name)
}

func upsertReservation[N float64 | money.Amount](
	ctx context.Context, tx pgx.Tx, stackID, measure string, amount N,
) error {
	_, err := tx.Exec(ctx,
		`INSERT INTO reservations VALUES ($1, $2, $3) ON CONFLICT (stack_id, measure) DO UPDATE SET amount = $3`,
		stackID, measure, amount)
	return fault.Wrap(err, "reserving "+measure)
}

// Release gives back what a stack's order reserved. From then on, its CIs count.
func Release(batch *pgx.Batch, stackID string) {
	batch.Queue(`DELETE FROM reservations WHERE stack_id = $1`, stackID)
}

package cmdbsync

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// endPause has a sync that fails try again at once, unless the instance has asked for the pause.
// Until that attempt ends, the sync counts as sending, so that whoever waits for it learns the new outcome.
const endPause = `UPDATE cmdb_syncs SET retry_at = NULL WHERE name = $1 AND retry_at IS NOT NULL AND NOT throttled`

// storeSync has every CI looked at, since the definition says which are sent and how.
func storeSync(ctx context.Context, db postgres.DB, def *Sync) error {
	address := postgres.Text(def.address())
	if _, err := db.Exec(ctx, `DELETE FROM cmdb_syncs WHERE name = $1 AND url <> $2`, def.Name, address); err != nil {
		return fmt.Errorf("leaving a sync's former instance: %w", err)
	}
	if _, err := db.Exec(ctx, endPause, def.Name); err != nil {
		return fmt.Errorf("ending a sync's pause: %w", err)
	}
	_, err := db.Exec(ctx, `
		WITH stored AS (
			INSERT INTO cmdb_syncs (name, url, paused) VALUES ($1, $2, $3)
			ON CONFLICT (name) DO UPDATE SET paused = $3 RETURNING id
		) INSERT INTO cmdb_sync_changes (sync_id) SELECT id FROM stored`, def.Name, address, def.Paused)
	return fault.Wrap(err, "storing a sync")
}

func deleteSync(ctx context.Context, db postgres.DB, name string) error {
	_, err := db.Exec(ctx, `DELETE FROM cmdb_syncs WHERE name = $1`, name)
	return fault.Wrap(err, "deleting a sync")
}

func deleteLeftovers(ctx context.Context, db postgres.DB) error {
	for _, table := range []string{"cmdb_sync_changes", "cmdb_sync_cis", "cmdb_sync_relations"} {
		_, err := db.Exec(ctx, `DELETE FROM `+table+` WHERE sync_id NOT IN (SELECT id FROM cmdb_syncs)`)
		if err != nil {
			return fmt.Errorf("pruning %s: %w", table, err)
		}
	}
	return nil
}

// selectStatuses gives that of one sync, or of all if the name is empty.
func selectStatuses(ctx context.Context, db postgres.DB, name string) ([]Status, error) {
	statuses, err := postgres.Select[Status](ctx, db, `
		SELECT name, url, last_sent_at, error, retry_at, waiting, waiting_since,
			CASE WHEN paused THEN 'paused' WHEN throttled THEN 'throttled' WHEN retry_at IS NOT NULL THEN 'failing'
				WHEN waiting_since IS NOT NULL THEN 'sending' ELSE 'current' END AS state,
			(SELECT count(*) FROM cmdb_sync_cis WHERE sync_id = s.id AND remote_id <> '') AS sent,
			(SELECT count(*) FROM cmdb_sync_cis WHERE sync_id = s.id AND refusal <> '')
			+ (SELECT count(*) FROM cmdb_sync_relations WHERE sync_id = s.id AND refusal <> '') AS refused
		FROM cmdb_syncs s, LATERAL (
			SELECT count(DISTINCT ci_id) AS waiting, min(at) AS waiting_since FROM (
				SELECT ci_id, at FROM cmdb_sync_changes WHERE sync_id = s.id
				UNION ALL SELECT ci_id, due_since FROM cmdb_sync_cis WHERE sync_id = s.id AND due_since IS NOT NULL
			) due
		) w WHERE $1 IN ('', name) ORDER BY name`, name)
	return statuses, fault.Wrap(err, "reading how the syncs stand")
}

const refusalsOfSync = `
	SELECT ci_id, '' AS relation, '' AS child, refusal, refused_at AS at, sent_values->>'name' AS sent_name, sent_class
	FROM cmdb_sync_cis WHERE sync_id = (SELECT id FROM cmdb_syncs WHERE name = $1) AND refusal <> ''
	UNION ALL SELECT parent, type, child, refusal, at, '', ''
	FROM cmdb_sync_relations WHERE sync_id = (SELECT id FROM cmdb_syncs WHERE name = $1) AND refusal <> ''`

// selectRefusals gives one more than the limit, after the one with that key.
func selectRefusals(ctx context.Context, db postgres.DB, name, after string, limit int) ([]Refusal, error) {
	refusals, err := postgres.Select[Refusal](ctx, db, `
		SELECT ci_id AS ci, coalesce(c.name, sent_name, '') AS name, coalesce(c.class, sent_class) AS class,
			relation, child, coalesce(other.name, '') AS child_name, refusal AS message, at
		FROM (
			SELECT *, (ci_id || child || relation) COLLATE "C" AS key FROM (`+refusalsOfSync+`) r
			WHERE (ci_id || child || relation) COLLATE "C" > $2 ORDER BY key LIMIT $3
		) page LEFT JOIN cis c ON c.id = ci_id LEFT JOIN cis other ON other.id = child ORDER BY key`,
		name, postgres.Text(after), limit+1)
	return refusals, fault.Wrap(err, "listing the refusals")
}

// unknownAmong gives those of the ids that are neither a CI's nor of one that the sync has sent.
func unknownAmong(ctx context.Context, db postgres.DB, name string, ids []string) ([]string, error) {
	unknown, err := postgres.Column[string](ctx, db, `
		SELECT given FROM unnest($2::text[] COLLATE "C") given
		WHERE NOT EXISTS (SELECT FROM cis WHERE id = given) AND NOT EXISTS (
			SELECT FROM cmdb_sync_cis WHERE sync_id = (SELECT id FROM cmdb_syncs WHERE name = $1) AND ci_id = given)`,
		name, ids)
	return unknown, fault.Wrap(err, "finding the CIs")
}

func noteResend(ctx context.Context, tx pgx.Tx, name string, what Resend) error {
	const note = `INSERT INTO cmdb_sync_changes (sync_id, ci_id, again) `
	queries := &pgx.Batch{}
	switch {
	case what.All:
		queries.Queue(note+`SELECT id, NULL, true FROM cmdb_syncs WHERE name = $1`, name)
	case len(what.CIs) > 0:
		queries.Queue(note+`SELECT id, unnest($2::text[]), true FROM cmdb_syncs WHERE name = $1`, name, what.CIs)
	default:
		queries.Queue(note+`SELECT id, ci_id, true FROM cmdb_syncs, (`+refusalsOfSync+`) r WHERE name = $1`, name)
	}
	queries.Queue(endPause, name)
	return fault.Wrap(tx.SendBatch(ctx, queries).Close(), "noting what to send again")
}

package scans

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/cmdb"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

const columns = `id, account, requester, status, attempt, released, found, unowned, created, deferred, retired, gone,
	failures, error, created_at, started_at, finished_at`

func selectScans(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]Scan, error) {
	scans, err := postgres.Select[Scan](ctx, db, `SELECT `+columns+` FROM scans `+clauses, args...)
	return scans, fault.Wrap(err, "reading scans")
}

func selectPage(ctx context.Context, db postgres.DB, query Query, page postgres.Page) (postgres.List[Scan], error) {
	var filter postgres.Filter
	filter.AddIf("account = ?", query.Account)
	filter.AddIf("status = ?", string(query.Status))
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return postgres.List[Scan]{}, err
	}
	scans, err := selectScans(ctx, db, clauses, filter.Args...)
	return postgres.Cut(page, scans, func(scan Scan) string { return scan.ID }), err
}

// lockQueue makes those who queue scans take turns.
func lockQueue(ctx context.Context, tx pgx.Tx) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtextextended('queue of scans', 0))`)
	return fault.Wrap(err, "waiting for the queue of scans")
}

// insertScan gives the id of the account's queued scan, which is a new one unless it had one.
func insertScan(ctx context.Context, tx pgx.Tx, account, requester string, keys []string) (id string, err error) {
	err = tx.QueryRow(ctx, `
		INSERT INTO scans (id, account, requester, keys) VALUES ($1, $2, $3, $4)
		ON CONFLICT (account, status) WHERE finished_at IS NULL DO UPDATE SET keys = scans.keys || excluded.keys
		RETURNING id`, postgres.NewID(), account, requester, keys).Scan(&id)
	if err != nil {
		return "", fault.Wrap(err, "queuing a scan")
	}
	return id, postgres.Notify(ctx, tx, queuedTopic)
}

// selectDue takes each account's interval in seconds, and gives those with no scan under way or that recent.
func selectDue(ctx context.Context, db postgres.DB, intervals map[string]float64) ([]string, error) {
	due, err := postgres.Column[string](ctx, db, `
		SELECT key FROM jsonb_each_text($1) WHERE NOT EXISTS (
			SELECT FROM scans WHERE account = key
			AND (finished_at IS NULL OR created_at > now() - make_interval(secs => value::float8)))`, intervals)
	return due, fault.Wrap(err, "looking for accounts that are due")
}

// claimScan takes the oldest scan that may start, or whose worker has been silent. It gives nil if there is none.
func claimScan(ctx context.Context, db postgres.DB, silence time.Duration) (*Scan, error) {
	claimed, err := postgres.Select[Scan](ctx, db, `
		UPDATE scans SET status = 'running', attempt = attempt + 1, heartbeat = now(),
			started_at = coalesce(started_at, now())
		WHERE id = (
			SELECT id FROM scans s WHERE finished_at IS NULL AND CASE status
				WHEN 'running' THEN heartbeat IS NULL OR heartbeat < now() - $1::interval
				ELSE NOT EXISTS (SELECT FROM scans WHERE account = s.account AND status = 'running') END
			ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED)
		RETURNING `+columns, silence)
	if err != nil || len(claimed) == 0 {
		return nil, fault.Wrap(err, "taking a scan")
	}
	return &claimed[0], nil
}

// isOurs holds of a scan whose id and attempt are $1 and $2.
const isOurs = ` WHERE id = $1 AND attempt = $2 AND finished_at IS NULL`

// updateHeartbeat reports whether the scan is still this attempt's.
func updateHeartbeat(ctx context.Context, db postgres.DB, scan *Scan) (bool, error) {
	updated, err := db.Exec(ctx, `UPDATE scans SET heartbeat = clock_timestamp()`+isOurs, scan.ID, scan.Attempt)
	return updated.RowsAffected() > 0, fault.Wrap(err, "keeping hold of the scan")
}

// releaseScan notes that its worker was stopped, and has not died.
func releaseScan(ctx context.Context, db postgres.DB, scan *Scan) error {
	_, err := db.Exec(ctx, `UPDATE scans SET heartbeat = NULL, released = released + 1`+isOurs, scan.ID, scan.Attempt)
	return fault.Wrap(err, "releasing the scan")
}

func updateTally(ctx context.Context, db postgres.DB, scan *Scan, t Tally) error {
	_, err := db.Exec(ctx, `
		UPDATE scans SET found = $3, unowned = $4, created = $5, deferred = $6, retired = $7, gone = $8,
			failures = $9`+isOurs,
		scan.ID, scan.Attempt, t.Found, t.Unowned, t.Created, t.Deferred, t.Retired, t.Gone, t.Failures)
	return fault.Wrap(err, "storing what the scan has found")
}

func updateEnd(ctx context.Context, db postgres.DB, scan *Scan) error {
	if err := updateTally(ctx, db, scan, scan.Tally); err != nil {
		return err
	}
	_, err := db.Exec(ctx, `UPDATE scans SET status = $3, error = $4, finished_at = now()`+isOurs,
		scan.ID, scan.Attempt, scan.Status, scan.Error)
	if err != nil {
		return fault.Wrap(err, "storing the scan's end")
	}
	return postgres.Notify(ctx, db, scan.ID)
}

func deleteAllButNewest(ctx context.Context, db postgres.DB, accounts []string, kept int) error {
	_, err := db.Exec(ctx, `
		DELETE FROM scans WHERE finished_at IS NOT NULL AND (account <> ALL($1) OR id IN (
			SELECT id FROM (SELECT id, rank() OVER (PARTITION BY account ORDER BY id DESC) FROM scans) ranked
			WHERE rank > $2))`, accounts, kept)
	return fault.Wrap(err, "forgetting old scans")
}

// selectNow gives the time by the clock that orders and CIs go by.
func selectNow(ctx context.Context, db postgres.DB) (now time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT now()`).Scan(&now)
	return now, fault.Wrap(err, "reading the time")
}

// selectTimeToSettle gives how long it is until the last change to a stack in the account is as old as settling.
func selectTimeToSettle(
	ctx context.Context, db postgres.DB, account string, settling time.Duration,
) (wait time.Duration, err error) {
	err = db.QueryRow(ctx, `
		SELECT coalesce(max(o.finished_at) + $2::interval - now(), '0') FROM orders o JOIN stacks s ON s.id = stack_id
		WHERE s.account = $1 AND o.had_effect AND o.finished_at > now() - $2::interval AND log_removed_at IS NULL`,
		account, settling).Scan(&wait)
	return wait, fault.Wrap(err, "looking for orders that have just ended")
}

// create is a resource that an order has begun to make, or has made.
type create struct{ AccountID, Address, ID string }

// selectCreates gives those of the orders that go on. ID is empty for one that is still being made.
func selectCreates(ctx context.Context, db postgres.DB) ([]create, error) {
	creates, err := postgres.Select[create](ctx, db, `
		SELECT account_id, address, resource_id AS id FROM (
			SELECT DISTINCT ON (o.id, address) s.account_id, address, resource_id, phase
			FROM orders o JOIN stacks s ON s.id = o.stack_id JOIN journal ON order_id = o.id
			WHERE o.status IN ('queued', 'running', 'awaiting_approval') AND NOT o.read_only
				AND action IN ('create', 'replace')
			ORDER BY o.id, address, position DESC
		) last WHERE phase = 'begun' OR resource_id <> ''`)
	return creates, fault.Wrap(err, "reading what orders are making")
}

// updateDrifted reports whether the stack is live and has been quiet, and so is marked.
func updateDrifted(ctx context.Context, tx pgx.Tx, stackID string, quietSince time.Time) (bool, error) {
	updated, err := tx.Exec(ctx, `
		UPDATE stacks SET drifted = true, drifted_by_scan = drifted_by_scan OR NOT drifted,
			drift_order = CASE WHEN drifted THEN drift_order END,
			drift_checked_at = CASE WHEN drifted THEN drift_checked_at ELSE now() END
		WHERE id = $1 AND ended_at IS NULL AND `+cmdb.IsQuietSQL("stacks.id", "$2"), stackID, quietSince)
	return updated.RowsAffected() > 0, fault.Wrap(err, "marking a stack as drifted")
}

// selectWronglyMarked gives the stacks that only scans have marked, and that have a mark with no reason left.
func selectWronglyMarked(ctx context.Context, db postgres.DB) ([]string, error) {
	ids, err := postgres.Column[string](ctx, db, `
		SELECT id FROM stacks s WHERE drifted_by_scan AND (
			SELECT bool_and(NOT retired AND gone IS TRUE) FROM cis LEFT JOIN ci_sightings ON ci_id = cis.id
			WHERE stack_id = s.id AND cis.drifted) IS NOT TRUE`)
	return ids, fault.Wrap(err, "looking for drift that is over")
}

func lockDriftedByScan(ctx context.Context, tx pgx.Tx, stackID string) (isByScan bool, err error) {
	err = tx.QueryRow(ctx, `SELECT drifted_by_scan FROM stacks WHERE id = $1 FOR NO KEY UPDATE`,
		stackID).Scan(&isByScan)
	return isByScan, fault.Wrap(err, "locking a stack")
}

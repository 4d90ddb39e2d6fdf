package cmdbsync

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/cmdb"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// This file has the sender's queries.

// ledger is the rows of one sync, reached through the connection that holds its lock.
type ledger struct {
	conn *pgx.Conn
	id   int64
}

func syncsWithWork(ctx context.Context, db postgres.DB) ([]int64, error) {
	return postgres.Column[int64](ctx, db, `
		SELECT id FROM cmdb_syncs s
		WHERE (SELECT true FROM cmdb_sync_changes WHERE sync_id = s.id LIMIT 1)
		   OR NOT paused AND coalesce(retry_at <= now(), true) AND (
		      SELECT true FROM cmdb_sync_cis WHERE sync_id = s.id AND due_since IS NOT NULL
		      ORDER BY is_live, ci_id LIMIT 1)`)
}

// lockSync gives nil if another server has the lock. The connection leaves the pool, so that no order waits for it
// during a slow call, and closing it ends the lock. PostgreSQL closes it for a server that has frozen.
func lockSync(ctx context.Context, pool *pgxpool.Pool, id int64) (*pgx.Conn, error) {
	pooled, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	var locked bool
	err = pooled.QueryRow(ctx, `SELECT pg_try_advisory_lock(hashtextextended('cmpd sync', $1))`, id).Scan(&locked)
	if err == nil && !locked {
		pooled.Release()
		return nil, nil
	}
	conn := pooled.Hijack()
	if err == nil {
		// The tables go from empty to large and back, so no plan is good for long.
		_, err = conn.Exec(ctx, `SET idle_session_timeout = '10min'; SET plan_cache_mode = force_custom_plan`)
	}
	if err != nil {
		conn.Close(ctx)
		return nil, fmt.Errorf("locking a sync: %w", err)
	}
	return conn, nil
}

type standing struct {
	Name, URL string
	Failures  int
	MustWait  bool
}

func (l ledger) standing(ctx context.Context) (standing, error) {
	return postgres.SelectOne[standing](ctx, l.conn, `
		SELECT name, url, failures, coalesce(retry_at > now(), false) AS must_wait FROM cmdb_syncs WHERE id = $1`, l.id)
}

func (l ledger) recordFailure(ctx context.Context, message string, pause time.Duration, throttled bool) error {
	_, err := l.conn.Exec(ctx, `
		UPDATE cmdb_syncs SET failures = failures + 1, error = $2, retry_at = now() + $3, throttled = $4 WHERE id = $1`,
		l.id, postgres.Text(message), pause, throttled)
	return fault.Wrap(err, "recording a sync's failure")
}

// markDue ends a statement whose "noted" has the columns ci_id, again and at.
const markDue = `, resent AS (
		UPDATE cmdb_sync_relations SET status = 'again', refusal = ''
		WHERE sync_id = $1 AND parent IN (SELECT ci_id FROM noted WHERE again)
	)
	INSERT INTO cmdb_sync_cis AS s (sync_id, ci_id, due_since, again, is_live)
	SELECT $1, ci_id, min(at), bool_or(again), coalesce((SELECT NOT retired FROM cis WHERE id = ci_id), false)
	FROM noted GROUP BY ci_id
	ON CONFLICT (sync_id, ci_id) DO UPDATE SET due_since = least(s.due_since, excluded.due_since),
		again = s.again OR excluded.again, is_live = excluded.is_live`

// collectChanges makes the CIs due that have been noted. A note for all stands for the live CIs of some classes, and
// for those that were sent before.
func (l ledger) collectChanges(ctx context.Context, classes []string) error {
	err := pgx.BeginFunc(ctx, l.conn, func(tx pgx.Tx) error {
		again, err := postgres.Column[bool](ctx, tx,
			`DELETE FROM cmdb_sync_changes WHERE sync_id = $1 AND ci_id IS NULL RETURNING again`, l.id)
		if err != nil {
			return err
		}
		if len(again) > 0 {
			if err := awaitWriters(ctx, tx); err != nil {
				return err
			}
			if _, err := tx.Exec(ctx, `
				WITH noted AS (
					SELECT id AS ci_id, $3::boolean AS again, now() AS at FROM cis WHERE class = ANY($2) AND NOT retired
					UNION ALL SELECT ci_id, $3, now() FROM cmdb_sync_cis WHERE sync_id = $1
				)`+markDue, l.id, classes, slices.Contains(again, true)); err != nil {
				return err
			}
		}
		_, err = tx.Exec(ctx, `
			WITH noted AS (
				DELETE FROM cmdb_sync_changes WHERE sync_id = $1 AND ci_id IS NOT NULL RETURNING ci_id, again, at
			)`+markDue, l.id)
		return err
	})
	return fault.Wrap(err, "collecting the changes")
}

// awaitWriters waits for the transactions that are writing to the CMDB now. They may have written before the sync was
// there to be noted for, and what they wrote can't be seen yet. It takes no lock, so no writer waits in turn.
func awaitWriters(ctx context.Context, db postgres.DB) (err error) {
	var writers []string
	for {
		writers, err = postgres.Column[string](ctx, db, `
			SELECT virtualtransaction FROM pg_locks
			WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
			  AND relation IN ('cis'::regclass, 'ci_relations'::regclass) AND mode = 'RowExclusiveLock'
			  AND coalesce(virtualtransaction = ANY($1), true)`, writers)
		if err != nil || len(writers) == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(100 * time.Millisecond):
		}
	}
}

type dueCI struct {
	ID     string
	IsLive bool
}

// due gives retirements first: the instance may take a CI and its successor for the same.
func (l ledger) due(ctx context.Context, limit int) ([]dueCI, error) {
	due, err := postgres.Select[dueCI](ctx, l.conn, `
		SELECT ci_id AS id, is_live FROM cmdb_sync_cis WHERE sync_id = $1 AND due_since IS NOT NULL
		ORDER BY is_live, ci_id LIMIT $2`, l.id, limit)
	return due, fault.Wrap(err, "finding the CIs that are due")
}

// readEntries leaves out the ids that neither the CMDB nor the sync knows.
func (l ledger) readEntries(ctx context.Context, ids, skippedSources []string) ([]*entry, error) {
	type row struct {
		copyOf
		surroundings
	}
	rows, err := postgres.Select[row](ctx, l.conn, `
		SELECT given.id, coalesce(remote_id, '') AS remote_id, coalesce(sent_class, '') AS sent_class,
			coalesce(sent_host, '') AS sent_host, coalesce(sent_values, '{}') AS sent_values,
			coalesce(again, false) AS again, coalesce(refusal, '') AS refusal,
			coalesce(refused_digest, '') AS refused_digest,
			coalesce(CASE WHEN c.id IS NULL THEN sent_host COLLATE "C" ELSE (
				SELECT min(child) FROM ci_relations WHERE parent = c.id AND type = $4 AND child <> c.id
			) END, '') AS host,
			coalesce((SELECT true FROM ci_relations WHERE child = c.id AND type = $4 LIMIT 1), false) AS is_host,
			coalesce((
				SELECT min(native_key) FROM ci_source_keys WHERE ci_id = c.id AND made AND source = ANY($3)
			), '') AS origin_key,
			coalesce(CASE
				WHEN NOT c.retired THEN false
				WHEN remote_id <> '' THEN (
					SELECT true FROM cmdb_sync_cis other JOIN cis n ON n.id = other.ci_id
					WHERE other.sync_id = $1 AND other.remote_id = s.remote_id AND other.remote_id <> ''
					  AND NOT n.retired LIMIT 1)
				WHEN c.identity IS NOT NULL THEN (
					SELECT true FROM cis n WHERE n.identity = c.identity AND NOT n.retired
					UNION ALL SELECT true FROM cis n WHERE n.identity = c.identity AND n.retired AND n.id > c.id
					LIMIT 1)
				ELSE (
					SELECT true FROM cis n WHERE lower(n.name) = lower(c.name) AND n.class = c.class
					  AND n.object_id = c.object_id AND (NOT n.retired OR n.id > c.id) LIMIT 1)
			END, false) AS is_superseded
		FROM unnest($2::text[] COLLATE "C") given(id)
		LEFT JOIN cis c ON c.id = given.id LEFT JOIN cmdb_sync_cis s ON s.sync_id = $1 AND s.ci_id = given.id
		WHERE c.id IS NOT NULL OR s.ci_id IS NOT NULL`, l.id, ids, skippedSources, cmdb.HostedOn)
	if err != nil {
		return nil, fmt.Errorf("reading what was sent: %w", err)
	}
	cis, err := cmdb.GetAll(ctx, l.conn, ids)
	byID := map[string]*cmdb.CI{}
	for _, ci := range cis {
		byID[ci.ID] = ci.WithSources()
	}
	entries := make([]*entry, len(rows))
	for i, r := range rows {
		entries[i] = &entry{copyOf: r.copyOf, surroundings: r.surroundings, ci: byID[r.ID]}
	}
	return entries, err
}

// newRelations gives a page of the relations of some parents that are to be sent.
func (l ledger) newRelations(
	ctx context.Context, parents []string, after cmdb.Relation, limit int,
) ([]cmdb.Relation, error) {
	relations, err := postgres.Select[cmdb.Relation](ctx, l.conn, `
		SELECT parent, type, child FROM ci_relations r
		WHERE parent = ANY($2::text[]) AND (parent, type, child) > ($3::text, $4, $5::text) AND parent <> child
		  AND coalesce((
			SELECT status IN ('again', 'kept') FROM cmdb_sync_relations s
			WHERE sync_id = $1 AND (s.parent, s.type, s.child) = (r.parent, r.type, r.child)), true)
		ORDER BY parent, type, child LIMIT $6`, l.id, parents, after.Parent, after.Type, after.Child, limit)
	return relations, fault.Wrap(err, "finding the relations to send")
}

type endedRelation struct {
	cmdb.Relation
	RemoteParent, RemoteChild string
	// IsThere is false if there is nothing to remove. A deleted CI is retired there, and so keeps its relations.
	IsThere bool
}

func (l ledger) endedRelations(ctx context.Context, parents []string) ([]endedRelation, error) {
	relations, err := postgres.Select[endedRelation](ctx, l.conn, `
		SELECT parent, type, child, coalesce(p.remote_id, '') AS remote_parent,
			coalesce(c.remote_id, '') AS remote_child,
			coalesce(status <> 'refused' AND p.remote_id <> '' AND c.remote_id <> '', false)
			AND (SELECT count(*) FROM cis WHERE id IN (parent, child)) = 2 AS is_there
		FROM cmdb_sync_relations s
		LEFT JOIN cmdb_sync_cis p ON p.sync_id = $1 AND p.ci_id = parent
		LEFT JOIN cmdb_sync_cis c ON c.sync_id = $1 AND c.ci_id = child
		WHERE s.sync_id = $1 AND parent = ANY($2::text[]) AND status <> 'kept' AND NOT EXISTS (
			SELECT FROM ci_relations r WHERE (r.parent, r.type, r.child) = (s.parent, s.type, s.child))`, l.id, parents)
	return relations, fault.Wrap(err, "finding the relations to remove")
}

func (l ledger) forgetRelation(ctx context.Context, r cmdb.Relation) error {
	_, err := l.conn.Exec(ctx,
		`DELETE FROM cmdb_sync_relations WHERE sync_id = $1 AND parent = $2 AND type = $3 AND child = $4`,
		l.id, r.Parent, r.Type, r.Child)
	return fault.Wrap(err, "forgetting a relation")
}

const (
	storeCopies = `
		INSERT INTO cmdb_sync_cis AS s (
			sync_id, ci_id, remote_id, sent_class, sent_host, sent_values, again, refusal, refused_digest, refused_at)
		SELECT DISTINCT ON (ci_id) $1::bigint, ci_id, remote_id, sent_class, sent_host, sent_values, again, refusal,
			refused_digest, now()
		FROM jsonb_populate_recordset(NULL::cmdb_sync_cis, $2::text::jsonb)
		ON CONFLICT (sync_id, ci_id) DO UPDATE SET
			remote_id = excluded.remote_id, sent_class = excluded.sent_class, sent_host = excluded.sent_host,
			sent_values = excluded.sent_values, again = excluded.again,
			refusal = excluded.refusal, refused_digest = excluded.refused_digest,
			refused_at = CASE WHEN (s.refusal, s.refused_digest, s.again) = (
				excluded.refusal, excluded.refused_digest, false) THEN s.refused_at ELSE now() END`
	storeRelations = `
		INSERT INTO cmdb_sync_relations AS s (sync_id, parent, type, child, status, refusal)
		SELECT $1, parent, type, child, status, refusal
		FROM jsonb_populate_recordset(NULL::cmdb_sync_relations, $2::text::jsonb)
		ON CONFLICT (sync_id, parent, type, child) DO UPDATE
		SET status = excluded.status, refusal = excluded.refusal, at = now()
		WHERE (s.status, s.refusal) <> (excluded.status, excluded.refusal)`
	// noteNeighbours notes the CIs in $2 and those that are related to them, and has the relations of $3 sent again.
	noteNeighbours = `
		WITH near AS (SELECT * FROM ci_relations WHERE parent = ANY($2::text[]) OR child = ANY($2::text[])),
		resent AS (
			UPDATE cmdb_sync_relations SET status = 'again', refusal = '' WHERE sync_id = $1
			AND (parent, type, child) IN (
				SELECT parent, type, child FROM near WHERE parent = ANY($3::text[]) OR child = ANY($3::text[]))
		)
		INSERT INTO cmdb_sync_changes (sync_id, ci_id)
		SELECT $1::bigint, parent FROM near UNION SELECT $1, child FROM near`
)

// store writes news in one transaction.
func (l ledger) store(ctx context.Context, n news) error {
	queries := &pgx.Batch{}
	if len(n.copies) > 0 {
		copies := make([]copyOf, len(n.copies))
		for i, e := range n.copies {
			copies[i] = e.copyOf
		}
		queries.Queue(storeCopies, l.id, jsonval.Text(copies))
	}
	if len(n.relations) > 0 {
		queries.Queue(storeRelations, l.id, jsonval.Text(n.relations))
	}
	if near := slices.Concat(n.arrived, n.lost); len(near) > 0 {
		queries.Queue(noteNeighbours, l.id, near, n.lost)
	}
	if n.wasAccepted {
		queries.Queue(`UPDATE cmdb_syncs SET last_sent_at = now() WHERE id = $1`, l.id)
	}
	if len(n.done) > 0 {
		queries.Queue(`
			DELETE FROM cmdb_sync_cis
			WHERE sync_id = $1 AND ci_id = ANY($2::text[]) AND remote_id = '' AND refusal = ''`, l.id, n.done)
		queries.Queue(`UPDATE cmdb_sync_cis SET due_since = NULL WHERE sync_id = $1 AND ci_id = ANY($2::text[])`,
			l.id, n.done)
		queries.Queue(`
			UPDATE cmdb_syncs SET failures = 0, error = '', retry_at = NULL, throttled = false
			WHERE id = $1 AND failures > 0`, l.id)
	}
	return fault.Wrap(l.conn.SendBatch(ctx, queries).Close(), "recording what was sent")
}

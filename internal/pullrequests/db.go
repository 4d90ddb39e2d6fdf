package pullrequests

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

// keptFor counts from the last change of a request that has ended.
const keptFor = 90 * 24 * time.Hour

const requestColumns = `id, hook, repository, number, title, url, state, branch, head, merge_commit, status, summary,
	error, delivery_error, CASE WHEN attempts > 0 THEN due_at END AS next_try_at, other_stacks, created_at, updated_at,
	run_as`

// hasStack starts the SQL that holds of a request r with a stack s for which the rest does.
const hasStack = `EXISTS (
	SELECT FROM pull_request_stacks m JOIN stacks s ON s.id = m.stack_id WHERE m.request_id = r.id AND `

func visibleTo(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	if !caller.Can(auth.SeeAll) {
		filter.Add("(run_as = " + filter.Arg(caller.Name) + " OR " + hasStack + caller.Sees(filter, "s") + "))")
	}
	return filter
}

func selectRequests(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]Request, error) {
	all, err := postgres.Select[Request](ctx, db, `SELECT `+requestColumns+` FROM pull_requests r`+clauses, args...)
	return all, fault.Wrap(err, "reading pull requests")
}

func selectByID(ctx context.Context, db postgres.DB, caller auth.Caller, id string) ([]Request, error) {
	filter := visibleTo(caller)
	filter.Add("id = ?::text", postgres.Text(id))
	return selectRequests(ctx, db, filter.Where(), filter.Args...)
}

func selectPage(
	ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page,
) ([]Request, error) {
	filter := visibleTo(caller)
	filter.AddIf("hook = ?", query.Webhook)
	filter.AddIf("state = ?", query.State)
	filter.AddIf("status = ?", query.Status)
	if query.Number != 0 {
		filter.Add("number = ?", query.Number)
	}
	if query.Stack != "" {
		filter.Add(hasStack+caller.Sees(filter, "s")+" AND ?::text IN (s.id, s.name))", postgres.Text(query.Stack))
	}
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return selectRequests(ctx, db, clauses, filter.Args...)
}

// storeEvent makes a request due, and reports whether there is one. It adds one that is new only if it may.
func storeEvent(ctx context.Context, db postgres.DB, r *row, mayAdd bool) (bool, error) {
	stored, err := db.Exec(ctx, `
		INSERT INTO pull_requests AS r (id, hook, origin, number, repository, run_as, default_branch, source, heard)
		SELECT $1, $2::text, $3::text, $4::integer, $5, $6, $7, $8, $9
		WHERE $10 OR EXISTS (SELECT FROM pull_requests WHERE hook = $2 AND origin = $3 AND number = $4)
		ON CONFLICT (hook, origin, number) DO UPDATE
		SET repository = $5, run_as = $6, default_branch = $7, source = $8, heard = $9, heard_at = now(),
			due_at = now(), ticket = r.ticket + 1`,
		postgres.NewID(), r.Webhook, r.Origin, r.Number, r.Repository, r.RunAs, postgres.Text(r.DefaultBranch),
		r.Source, r.Heard, mayAdd)
	if err != nil {
		return false, fault.Wrap(err, "storing a pull request's event")
	}
	return stored.RowsAffected() > 0, postgres.Notify(ctx, db, dueTopic)
}

func storeRefresh(ctx context.Context, db postgres.DB, id string) error {
	_, err := db.Exec(ctx,
		`UPDATE pull_requests SET refreshes = refreshes + 1, due_at = now(), ticket = ticket + 1 WHERE id = $1`, id)
	if err != nil {
		return fault.Wrap(err, "refreshing a pull request")
	}
	return postgres.Notify(ctx, db, dueTopic)
}

// claimDue takes up to limit requests that are due, or have an order that has moved.
func claimDue(ctx context.Context, db postgres.DB, limit int) ([]*row, error) {
	return selectPointers[row](ctx, db, `
		UPDATE pull_requests SET claim = $1, claimed_until = now() + $2::interval, due_at = now() WHERE id IN (
			SELECT id FROM pull_requests WHERE claimed_until <= now() AND id IN (
				SELECT id FROM pull_requests WHERE due_at <= now() UNION SELECT request_id FROM (`+movedOrders+`) moved)
			ORDER BY claimed_until LIMIT $3 FOR NO KEY UPDATE SKIP LOCKED
		) RETURNING `+requestColumns+`, origin, default_branch, source, heard, heard_at, refreshes, refreshed, base,
			applies, changed, merge_seen_at, unreported, posted, paused_until, ticket, claim, attempts`,
		postgres.NewID(), claimTime, limit)
}

func selectPointers[T any](ctx context.Context, db postgres.DB, sql string, args ...any) ([]*T, error) {
	values, err := postgres.Select[T](ctx, db, sql, args...)
	pointers := make([]*T, len(values))
	for i := range values {
		pointers[i] = &values[i]
	}
	return pointers, err
}

// whileClaimed runs the rest of an UPDATE of a request, whose own arguments start at $3.
func whileClaimed(ctx context.Context, db postgres.DB, id, claim, set string, args ...any) error {
	updated, err := db.Exec(ctx, `UPDATE pull_requests SET `+set+` WHERE id = $1 AND claim = $2`,
		append([]any{id, claim}, args...)...)
	if err == nil && updated.RowsAffected() == 0 {
		return errClaimLost
	}
	return fault.Wrap(err, "storing a pull request")
}

func renewClaim(ctx context.Context, db postgres.DB, id, claim string) error {
	return whileClaimed(ctx, db, id, claim, `claimed_until = clock_timestamp() + $3::interval`, claimTime)
}

func updateRow(ctx context.Context, db postgres.DB, r *row) error {
	return whileClaimed(ctx, db, r.ID, r.Claim, `
		(title, url, state, branch, head, merge_commit, status, summary, error, other_stacks, refreshed, base, applies,
			changed, merge_seen_at, unreported, posted, updated_at)
		= ($3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, now())`,
		postgres.Text(r.Title), postgres.Text(r.URL), r.State, postgres.Text(r.Branch), postgres.Text(r.Commit),
		postgres.Text(r.MergeCommit), r.Status, r.Summary, postgres.Text(r.Error), r.OtherStacks, r.Refreshed,
		postgres.Text(r.Base), r.Applies, r.Changed, r.MergeSeenAt, r.Unreported, r.Posted)
}

// releaseClaim leaves the request due if an event has come meanwhile. After a failure it is left alone for a moment,
// whatever else would wake it.
func releaseClaim(ctx context.Context, db postgres.DB, r *row, pause *time.Duration, hasFailed bool) error {
	err := whileClaimed(ctx, db, r.ID, r.Claim, `
		claim = '', claimed_until = now() + CASE WHEN $3 THEN interval '1 second' ELSE '0' END,
		due_at = CASE WHEN ticket = $4 THEN now() + $5::interval ELSE now() END,
		attempts = $6, delivery_error = $7, paused_until = $8`,
		hasFailed, r.Ticket, pause, r.Attempts, postgres.Text(r.DeliveryError), r.PausedUntil)
	if err != nil {
		return err
	}
	return postgres.Notify(ctx, db, dueTopic)
}

func selectNow(ctx context.Context, db postgres.DB) (now time.Time, err error) {
	err = db.QueryRow(ctx, `SELECT now()`).Scan(&now)
	return now, fault.Wrap(err, "reading the database's clock")
}

func storeLaterCommits(ctx context.Context, tx pgx.Tx, id string, later []string) error {
	_, err := tx.Exec(ctx, `UPDATE pull_requests SET later_commits = coalesce($2::text[], '{}') WHERE id = $1`, id,
		later)
	return fault.Wrap(err, "storing the commits after a merge")
}

func deleteOfHook(ctx context.Context, db postgres.DB, hook string) error {
	_, err := db.Exec(ctx, `DELETE FROM pull_requests WHERE hook = $1`, hook)
	return fault.Wrap(err, "deleting a webhook's pull requests")
}

func deleteOld(ctx context.Context, db postgres.DB) error {
	_, err := db.Exec(ctx, `
		DELETE FROM pull_requests
		WHERE due_at IS NULL AND status <> 'awaiting_approval' AND updated_at < now() - $1::interval`, keptFor)
	return fault.Wrap(err, "deleting old pull requests")
}

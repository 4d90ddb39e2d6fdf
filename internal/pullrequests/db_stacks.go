package pullrequests

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// movedOrders selects each member's order whose status is not the one that is stored, or that has been retried.
// The newest is that order itself, or its retry.
const movedOrders = `
	SELECT request_id, order_id, order_id AS newest FROM pull_request_stacks m JOIN orders o ON o.id = order_id
	WHERE m.status IN ('running', 'awaiting_approval') AND m.status <> replace(o.status, 'queued', 'running')
	UNION ALL
	SELECT request_id, order_id, o.id FROM pull_request_stacks m JOIN orders o ON o.retry_of = order_id
	WHERE m.status IN ('failed', 'interrupted', 'cancelled', 'rejected')`

// selectMoved gives, by each order of a request that has moved, the one to follow.
func selectMoved(ctx context.Context, db postgres.DB, id string) (map[string]string, error) {
	rows, err := postgres.Select[struct{ OrderID, Newest string }](ctx, db,
		`SELECT order_id, newest FROM (`+movedOrders+`) moved WHERE request_id = $1 ORDER BY newest`, id)
	moved := map[string]string{}
	for _, row := range rows {
		moved[row.OrderID] = row.Newest
	}
	return moved, fault.Wrap(err, "reading a pull request's orders")
}

func selectMembers(ctx context.Context, db postgres.DB, caller auth.Caller, id string) ([]*Member, error) {
	filter := &postgres.Filter{}
	filter.Add("request_id = ?", id)
	filter.Add(caller.Sees(filter, "s"))
	members, err := selectPointers[Member](ctx, db, `
		SELECT s.name AS stack, m.stack_id, m.status, coalesce(order_id, '') AS order_id,
			coalesce(o.number, 0) AS order_number, m.changes, m.note, m.error, phase, m.config_provider, m.template,
			m.version, plan_digests, is_shown, is_replanned
		FROM pull_request_stacks m JOIN stacks s ON s.id = m.stack_id LEFT JOIN orders o ON o.id = order_id`+
		filter.Where()+` ORDER BY s.name`, filter.Args...)
	return members, fault.Wrap(err, "reading a pull request's stacks")
}

func storeMembers(ctx context.Context, tx pgx.Tx, id string, members ...*Member) error {
	batch := &pgx.Batch{}
	for _, m := range members {
		batch.Queue(`
			INSERT INTO pull_request_stacks (request_id, phase, stack_id, config_provider, template, version,
				status, order_id, changes, note, error, plan_digests, is_replanned)
			VALUES ($1, $2, $3, $4, $5, $6, $7, nullif($8, ''), $9, $10, $11, coalesce($12::text[], '{}'), $13)
			ON CONFLICT (request_id, phase, stack_id) DO UPDATE
			SET (status, order_id, changes, note, error, plan_digests, is_replanned)
				= ($7, excluded.order_id, $9, $10, $11, excluded.plan_digests, $13)`,
			id, m.Phase, m.StackID, m.ConfigProvider, m.Template, m.Version,
			m.Status, m.Order, m.Changes, m.Note, postgres.Text(m.Error), m.PlanDigests, m.IsReplanned)
	}
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "storing a pull request's stacks")
}

func deletePlans(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `DELETE FROM pull_request_stacks WHERE request_id = $1 AND phase = 'plan'`, id)
	return fault.Wrap(err, "forgetting a pull request's plans")
}

// markShown notes that the comment has the plans which have succeeded.
func markShown(ctx context.Context, db postgres.DB, r *row) error {
	_, err := db.Exec(ctx, `
		UPDATE pull_request_stacks m SET is_shown = true FROM pull_requests r
		WHERE r.id = $1 AND claim = $2 AND request_id = r.id AND phase = 'plan' AND m.status = 'succeeded'`,
		r.ID, r.Claim)
	return fault.Wrap(err, "noting which plans are shown")
}

type candidate struct {
	ID, Owner string
	Group     string `db:"group_name"`
}

// selectCandidates gives an item's live stacks that run its template.
func selectCandidates(ctx context.Context, db postgres.DB, item *catalog.Item) ([]candidate, error) {
	all, err := postgres.Select[candidate](ctx, db, `
		SELECT id, owner, group_name FROM stacks s
		WHERE item = $1 AND ended_at IS NULL AND NOT `+stacks.IsOfPullRequest+` AND EXISTS (
			SELECT FROM templates WHERE config_provider = $2 AND path = $3 AND version = `+stacks.DeployedVersion+`)`,
		item.Name, item.ConfigProvider, item.Template)
	return all, fault.Wrap(err, "listing an item's stacks")
}

// selectProducers gives, for each stack that a request updates, the others of those whose outputs it takes,
// directly or by way of any stack.
func selectProducers(ctx context.Context, db postgres.DB, id string) (map[string][]string, error) {
	rows, err := postgres.Select[struct{ Consumer, Producer string }](ctx, db, `
		WITH RECURSIVE updated AS (SELECT stack_id FROM pull_request_stacks WHERE request_id = $1 AND phase = 'apply'),
		upstream(consumer, producer) AS (
			SELECT stack_id, stack_id FROM updated
			UNION SELECT consumer, source_id FROM upstream JOIN dependencies ON stack_id = producer
		) SELECT * FROM upstream WHERE producer <> consumer AND producer IN (SELECT stack_id FROM updated)`, id)
	producers := map[string][]string{}
	for _, row := range rows {
		producers[row.Consumer] = append(producers[row.Consumer], row.Producer)
	}
	return producers, fault.Wrap(err, "reading the links between a pull request's stacks")
}

// otherMerges joins the request r, which is $1, to each other merge into its branch and to that one's update m of the
// stack $2.
const otherMerges = `pull_requests r
	JOIN pull_requests other ON r.id = $1 AND other.id <> r.id AND (other.origin, other.branch) = (r.origin, r.branch)
	JOIN pull_request_stacks m ON m.request_id = other.id AND m.phase = 'apply' AND m.stack_id = $2`

// otherIsLater holds if the other merge came after that of r. Each has the commits that followed it when the branch was
// read for it. If neither has the other's, then the later one was made after the branch was read for the earlier.
const otherIsLater = `(other.merge_commit = ANY(r.later_commits)
	OR r.merge_commit <> ALL(other.later_commits) AND other.merge_seen_at > r.merge_seen_at)`

// selectEarlierWaits reports whether an earlier merge is yet to order its update of a stack, and is not stuck.
func selectEarlierWaits(ctx context.Context, db postgres.DB, id, stackID string) (waits bool, err error) {
	err = db.QueryRow(ctx, `
		SELECT EXISTS (SELECT FROM `+otherMerges+` WHERE m.status = 'waiting' AND NOT `+otherIsLater+`
			AND other.hook = r.hook AND other.error = '')`, id, stackID).Scan(&waits)
	return waits, fault.Wrap(err, "looking for an earlier merge")
}

// selectLaterOrder gives a later merge's order on a stack, if one has changed that or still may.
func selectLaterOrder(ctx context.Context, tx pgx.Tx, id, stackID string) (order string, err error) {
	err = tx.QueryRow(ctx, `
		SELECT coalesce((
			SELECT o.id FROM `+otherMerges+` JOIN orders o ON m.order_id IN (o.id, o.retry_of) AND o.stack_id = $2
			WHERE `+otherIsLater+` AND (o.finished_at IS NULL OR o.had_effect OR o.status = 'succeeded')
			ORDER BY o.number DESC LIMIT 1), '')`, id, stackID).Scan(&order)
	return order, fault.Wrap(err, "looking for a later merge")
}

// selectLaterSkipped reports whether a later merge has found a stack to need no order, as one that reverts this does.
func selectLaterSkipped(ctx context.Context, tx pgx.Tx, id, stackID string) (has bool, err error) {
	err = tx.QueryRow(ctx, `
		SELECT EXISTS (
			SELECT FROM `+otherMerges+` WHERE m.status = 'skipped' AND m.version <> '' AND `+otherIsLater+`)`,
		id, stackID).Scan(&has)
	return has, fault.Wrap(err, "looking for a later merge")
}

// selectIsOfLaterCommit reports whether a version of a member's template has only been seen after a request's merge.
func selectIsOfLaterCommit(ctx context.Context, tx pgx.Tx, id string, m *Member, version string) (is bool, err error) {
	err = tx.QueryRow(ctx, `
		SELECT coalesce(bool_and(n.commit = ANY(r.later_commits)), false) FROM pull_requests r, template_names n
		WHERE r.id = $1 AND n.config_provider = $2 AND n.path = $3 AND n.version = $4`,
		id, m.ConfigProvider, m.Template, version).Scan(&is)
	return is, fault.Wrap(err, "looking for the commit that a stack has")
}

package stacks

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/defs"
	"cmpd/internal/driver"
	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

// Unfinished lists, for SQL, the statuses of an order that has not ended.
const Unfinished = `('queued', 'running', 'awaiting_approval')`

// WithUnsettled selects, in SQL, the ids of the stacks that may have resources outside their state. Their end changes
// nothing of that.
const WithUnsettled = `
	SELECT stack_id FROM unsettled WHERE NOT settled
	UNION SELECT stack_id FROM states WHERE set_aside AND NOT dismissed
	UNION SELECT stack_id FROM awaited_runs`

// DeployedVersion is, for SQL, the template version of the stack s.
const DeployedVersion = `coalesce(
	(SELECT template_version FROM revisions r JOIN orders o ON o.id = order_id
		WHERE r.stack_id = s.id AND o.status = 'succeeded' AND o.operation <> 'ImportResource'
		ORDER BY r.number DESC LIMIT 1),
	(SELECT template_version FROM revisions WHERE stack_id = s.id AND number = s.revision), '')`

// IsOfPullRequest holds of a stack s that a webhook keeps for a pull request.
const IsOfPullRequest = `EXISTS (
	SELECT FROM hook_tasks WHERE pull_request ->> 'stack' = s.name
		AND ((pull_request -> 'open')::boolean OR s.created_at < (pull_request ->> 'open_at')::timestamptz))`

// Parts of a query on the stack s.
const (
	itsDependencies = `dependencies d JOIN stacks source ON source.id = d.source_id WHERE d.stack_id = s.id`
	outputChanged   = `coalesce(source.output_digests ->> d.output, '') <> d.digest`
	// isBehind takes the items' releases.
	isBehind = `ended_at IS NULL AND EXISTS (
		SELECT FROM json_to_recordset(?) AS r("Item" text, "ConfigProvider" text, "Path" text, "Version" text)
		JOIN templates t ON t.config_provider = r."ConfigProvider" AND t.path = r."Path" AND t.version <> r."Version"
		WHERE r."Item" = s.item AND t.version = ` + DeployedVersion + `)`
)

// visibleTo keeps the stacks s that the caller may see. An approver also sees one for as long as an order of it that
// asked them goes on.
func visibleTo(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	sql := caller.Sees(filter, "s")
	if asked, ok := caller.IsAsked(filter, "a"); ok {
		sql += ` OR s.id IN (
			SELECT stack_id FROM orders JOIN approvals a ON order_id = id
			WHERE status IN ` + Unfinished + ` AND ` + asked + `)`
	}
	filter.Add("(" + sql + ")")
	return filter
}

func selectStacks(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]*Stack, error) {
	type row struct {
		Stack
		OutputsJSON []byte
	}
	rows, err := postgres.Select[row](ctx, db, `
		SELECT id, name, status, item, engine, service, owner, group_name, account, account_id, location, revision,
			deployed AS template_version, `+templates.GitNameColumns+`, coalesce(outputs, '{}') AS outputs_json,
			drifted, coalesce(drift_order, '') AS drift_order, drift_checked_at,
			ARRAY(
				SELECT json_build_object('address', address, 'id', resource_id, 'phase', phase, 'order', order_id)
				FROM unsettled WHERE stack_id = s.id AND NOT settled ORDER BY phase <> 'finished', order_id, address
			) AS unsettled,
			coalesce((SELECT min(order_id) FROM awaited_runs WHERE stack_id = s.id), '') AS awaited_order,
			ARRAY(
				SELECT order_id::text FROM states WHERE stack_id = s.id AND set_aside AND NOT dismissed ORDER BY 1
			) AS set_aside,
			ARRAY(
				SELECT json_build_object(
					'stack', source.name, 'stack_id', source.id, 'output', d.output,
					'changed', bool_or(`+outputChanged+`))
				FROM `+itsDependencies+` GROUP BY source.id, d.output ORDER BY source.name, d.output
			) AS depends_on,
			former_backend, share_outputs_with,
			created_at, ended_at, resting_status, coalesce(lock_worker, '') AS lock_worker, lock_fence AS fence,
			protected, labels, lease_expires_at, expiry_error, leased_at, coalesce(environment_id,
				'') AS environment_id,
			coalesce((SELECT name FROM environments WHERE id = environment_id), '') AS environment,
			coalesce(lease, (SELECT e.lease FROM environments e WHERE id = environment_id)) IS NOT NULL AS has_lease
		FROM stacks s CROSS JOIN LATERAL (SELECT `+DeployedVersion+` AS deployed OFFSET 0) its_version`+
		templates.JoinGitName("deployed")+clauses, args...)
	if err != nil {
		return nil, err
	}
	stacks := make([]*Stack, len(rows))
	for i := range rows {
		stack := &rows[i].Stack
		stack.OutOfDate = slices.ContainsFunc(stack.DependsOn, func(d Dependency) bool { return d.Changed })
		if err := jsonval.Unmarshal(rows[i].OutputsJSON, &stack.Outputs); err != nil {
			return nil, fmt.Errorf("reading the outputs of %s: %w", stack.Name, err)
		}
		stacks[i] = stack
	}
	return stacks, nil
}

func selectByIDOrName(ctx context.Context, db postgres.DB, filter *postgres.Filter, idOrName string) ([]*Stack, error) {
	if postgres.IsID(idOrName) {
		filter.Add("id = ?", idOrName)
	} else {
		filter.Add("name = ? AND NOT draft", postgres.Text(idOrName))
	}
	return selectStacks(ctx, db, filter.Where()+` ORDER BY ended_at IS NULL DESC, id DESC LIMIT 1`, filter.Args...)
}

func selectPage(
	ctx context.Context, db postgres.DB, caller auth.Caller, query StackQuery, releases []catalog.Release,
	page postgres.Page,
) ([]*Stack, error) {
	filter := visibleTo(caller)
	filter.Add("NOT draft")
	filter.AddIf("name = ?", query.Name)
	filter.AddIf("status = ?", string(query.Status))
	filter.AddIf("item = ?", query.Item)
	filter.AddIf("account = ?", query.Account)
	filter.AddIf("owner = ?", query.Owner)
	filter.AddIf("group_name = ?", query.Group)
	filter.AddIf("strpos(lower(name), lower(?)) > 0", query.Search)
	if labels, err := ParseLabels("label", query.Label); err != nil {
		return nil, err
	} else if len(labels) > 0 {
		filter.Add("labels @> ?", labels)
	}
	if query.Live || query.Expiring {
		filter.Add("ended_at IS NULL")
	}
	if query.Expiring {
		filter.Add("lease_warned")
	}
	if query.Drifted {
		filter.Add("drifted")
	}
	if query.Unsettled {
		filter.Add("id IN (" + WithUnsettled + ")")
	}
	if query.OutOfDate {
		filter.Add("EXISTS (SELECT FROM " + itsDependencies + " AND " + outputChanged + ")")
	}
	if query.Behind {
		filter.Add(isBehind, append([]catalog.Release{}, releases...))
	}
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return selectStacks(ctx, db, clauses, filter.Args...)
}

// selectBehind gives those of the stacks that are live,
// and have another version of their item's template than the item.
func selectBehind(ctx context.Context, db postgres.DB, ids []string, releases []catalog.Release) ([]string, error) {
	var filter postgres.Filter
	filter.Add("id = ANY(?)", ids)
	filter.Add(isBehind, append([]catalog.Release{}, releases...))
	return postgres.Column[string](ctx, db, `SELECT id FROM stacks s`+filter.Where(), filter.Args...)
}

// selectRelated gives the other stacks that are not terminated, and that either have a state of this lineage, or are in
// the same place and have a CI for one of the resources.
func selectRelated(
	ctx context.Context, db postgres.DB, stackID, lineage string, resources []driver.Resource,
) ([]*Stack, error) {
	types, ids := []string{}, []string{}
	for _, resource := range resources {
		types, ids = append(types, postgres.Text(resource.Type)), append(ids, postgres.Text(resource.ID))
	}
	return selectStacks(ctx, db, `
		WHERE id <> $1 AND status <> 'terminated' AND (
			id IN (SELECT stack_id FROM states WHERE lineage = $2)
			OR (account_id, location) = (SELECT account_id, location FROM stacks WHERE id = $1) AND id IN (
				SELECT stack_id FROM cis
				JOIN unnest($3::text[], $4::text[]) AS r(resource_type, resource_id) USING (resource_type, resource_id)
				WHERE NOT retired))`,
		stackID, postgres.Text(lineage), types, ids)
}

// LockRow takes the lock of Hold, and reads nothing.
func LockRow(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `SELECT FROM stacks WHERE id = $1 FOR NO KEY UPDATE`, id)
	return err
}

func selectOfEnvironment(ctx context.Context, db postgres.DB, environmentID string) ([]*Stack, error) {
	return selectStacks(ctx, db, `WHERE environment_id = $1 AND ended_at IS NULL ORDER BY id`, environmentID)
}

func lockRowsOfEnvironment(ctx context.Context, tx pgx.Tx, environmentID string) error {
	_, err := tx.Exec(ctx,
		`SELECT FROM stacks WHERE environment_id = $1 AND ended_at IS NULL ORDER BY id FOR NO KEY UPDATE`,
		environmentID)
	return err
}

// LockName keeps others from making a stack of this name through LockName until the transaction ends.
func LockName(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd stack names'), hashtext($1))`,
		postgres.Text(name))
	return err
}

// Terms are what a new stack is stored with, besides its own fields.
type Terms struct {
	// Draft is set for the stack of a first order's preview. It starts live too, which shows that its name is free,
	// and ends before anybody sees it.
	Draft bool
	// Lease is nil for a stack that lives as long as it is wanted. LeaseWarning is 0 for the usual one.
	Lease        *time.Duration
	LeaseWarning time.Duration
}

// Insert stores a new stack.
func Insert(ctx context.Context, tx pgx.Tx, stack *Stack, terms Terms) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO stacks (
			id, name, status, item, engine, owner, group_name, account, account_id, location, draft, lease, lease_warn,
			service, labels, environment_id
		) VALUES (
			$1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, nullif($13::interval, '0'), $14, $15, nullif($16, ''))`,
		stack.ID, stack.Name, Processing, stack.Item, stack.Engine, stack.Owner, stack.Group, stack.Account,
		stack.AccountID, stack.Location, terms.Draft, terms.Lease, terms.LeaseWarning, stack.Service,
		stack.Labels.OrEmpty(), stack.EnvironmentID)
	return explainTakenName(stack, err, newNameTaken)
}

// Revive makes a stack live again that ended before it had any resource.
func Revive(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	if err := stack.CheckAlone("an update of that orders it again", "update"); err != nil {
		return err
	}
	if _, err := tx.Exec(ctx, `UPDATE stacks SET ended_at = NULL, draft = false WHERE id = $1`, stack.ID); err != nil {
		return explainTakenName(stack, err)
	}
	stack.EndedAt = nil
	return nil
}

// explainTakenName takes the problem that says which field of a request has the name, if one does.
func explainTakenName(stack *Stack, err error, problems ...fault.Problem) error {
	if postgres.Violates(err, "stacks_live_name") {
		return nameTaken(stack.Name, problems...)
	} else if postgres.Violates(err, "stacks_live_former_backend") {
		return fault.New(fault.Conflict, "another stack has taken over the former backend of %s since", stack.Name)
	}
	return err
}

// SetStatus stores a stack's status and its RestingStatus. If that is its end, it lets go of all that it holds.
func SetStatus(ctx context.Context, tx pgx.Tx, stack *Stack, status Status) error {
	ends := status.IsEnd() && stack.EndedAt == nil
	batch := &pgx.Batch{}
	batch.Queue(`UPDATE stacks SET status = $2, resting_status = $3 WHERE id = $1`,
		stack.ID, status, stack.RestingStatus)
	if ends {
		batch.Queue(`
			UPDATE stacks SET ended_at = now(), outputs = NULL, output_digests = '{}', drifted = false,
				drift_order = NULL, lease_expires_at = NULL, expiry_error = ''
			WHERE id = $1`, stack.ID)
		QueueUnlinkAll(batch, stack.ID)
	}
	if err := tx.SendBatch(ctx, batch).Close(); err != nil || !ends {
		return err
	}
	return defs.SetUses(ctx, tx, stack.Ref(), nil)
}

// SetItem moves a stack to another item.
func SetItem(ctx context.Context, tx pgx.Tx, stackID, item string) error {
	_, err := tx.Exec(ctx, `UPDATE stacks SET item = $2 WHERE id = $1`, stackID, item)
	return err
}

// QueueUnlock frees the stack lock.
func QueueUnlock(batch *pgx.Batch, stack *Stack) {
	stack.LockWorker = ""
	batch.Queue(`UPDATE stacks SET lock_order = NULL, lock_worker = NULL, lock_heartbeat = NULL WHERE id = $1`,
		stack.ID)
}

// QueueLeaseStart counts the lease from now, unless it has started.
func QueueLeaseStart(batch *pgx.Batch, stackID string) {
	batch.Queue(
		`UPDATE stacks SET leased_at = now(), lease_expires_at = now() + lease WHERE id = $1 AND leased_at IS NULL`,
		stackID)
}

// NextExpiry is, for SQL, when the destroy of an expired stack is due again:
// after a pause that doubles from 30 s to 6 h.
const NextExpiry = `now() + least(interval '15s' * power(2, least(greatest(expiry_attempts, 1), 12)), '6 hours')`

// SetExpiryError says why a stack could not be destroyed at the end of its lease.
func SetExpiryError(ctx context.Context, tx pgx.Tx, stackID, cause string) error {
	_, err := tx.Exec(ctx, `UPDATE stacks SET expiry_error = $2, expiry_due_at = `+NextExpiry+` WHERE id = $1`,
		stackID, postgres.Text(cause))
	return err
}

// SetDrift stores what a drift check has found.
func SetDrift(ctx context.Context, tx pgx.Tx, stackID, orderID string, drifted bool) error {
	_, err := tx.Exec(ctx, `
		UPDATE stacks SET drifted = $2, drifted_by_scan = false, drift_order = $3, drift_checked_at = now()
		WHERE id = $1`,
		stackID, drifted, orderID)
	return err
}

// ClearDrift forgets the drift that an apply has put right, and reports whether there was any.
func ClearDrift(ctx context.Context, tx pgx.Tx, stackID string) (bool, error) {
	result, err := tx.Exec(ctx, `
		UPDATE stacks SET drifted = false, drifted_by_scan = false, drift_order = NULL WHERE id = $1 AND drifted`,
		stackID)
	return result.RowsAffected() > 0, err
}

// updateHolders makes an expired stack due at once when its protection is lifted.
func updateHolders(ctx context.Context, tx pgx.Tx, stack *Stack) error {
	_, err := tx.Exec(ctx, `
		UPDATE stacks SET owner = $2, group_name = $3, protected = $4, labels = $5, share_outputs_with = $6,
			expiry_due_at = CASE WHEN $4 OR NOT protected THEN expiry_due_at END
		WHERE id = $1`, stack.ID, stack.Owner, stack.Group, stack.Protected, stack.Labels.OrEmpty(),
		stack.ShareOutputsWith)
	return err
}

func updateOwnerOfAll(ctx context.Context, tx pgx.Tx, from, to string) (names []string, err error) {
	_, err = tx.Exec(ctx, `UPDATE environments SET owner = $2 WHERE owner = $1 AND ended_at IS NULL`,
		postgres.Text(from), to)
	if err != nil {
		return nil, err
	}
	return postgres.Column[string](ctx, tx,
		`UPDATE stacks SET owner = $2 WHERE owner = $1 AND ended_at IS NULL RETURNING name`, postgres.Text(from), to)
}

type holderColumn string

const (
	ownerColumn holderColumn = "owner"
	groupColumn holderColumn = "group_name"
)

func selectSomeLive(ctx context.Context, db postgres.DB, column holderColumn, holder string) ([]string, error) {
	return postgres.Column[string](ctx, db, fmt.Sprintf(`
		SELECT name FROM stacks WHERE %s = $1 AND ended_at IS NULL
		UNION SELECT 'the environment ' || name FROM environments WHERE %[1]s = $1 AND ended_at IS NULL
		ORDER BY name LIMIT 10`, column), holder)
}

// markHolderDeleted adds a slash, which no name has.
func markHolderDeleted(ctx context.Context, db postgres.DB, column holderColumn, holder string) error {
	mentions := `
		WITH readers AS (DELETE FROM output_readers WHERE reader = $1)
		UPDATE orders SET planner = NULL WHERE planner = $1`
	if column == groupColumn {
		mentions = `
			UPDATE stacks SET share_outputs_with = array_remove(share_outputs_with, $1)
			WHERE share_outputs_with @> ARRAY[$1]`
	}
	if _, err := db.Exec(ctx, mentions, holder); err != nil {
		return err
	}
	_, err := db.Exec(ctx, fmt.Sprintf(`
		WITH environments AS (UPDATE environments SET %s = $1 || '/deleted' WHERE %[1]s = $1)
		UPDATE stacks SET %[1]s = $1 || '/deleted' WHERE %[1]s = $1`, column), holder)
	return err
}

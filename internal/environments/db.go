package environments

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
)

// statusSQL is the status of the environment e. It is in error for as long as its last change has failed, or a part's
// stack has failed or has been ended by force.
const statusSQL = `CASE
	WHEN EXISTS (SELECT FROM environment_changes WHERE environment_id = e.id AND finished_at IS NULL) THEN 'processing'
	WHEN e.ended_at IS NOT NULL THEN 'terminated'
	WHEN (SELECT status FROM environment_changes WHERE environment_id = e.id AND NOT preview
		ORDER BY number DESC LIMIT 1) = 'failed' THEN 'error'
	WHEN EXISTS (SELECT FROM environment_parts p JOIN stacks s ON s.id = p.stack_id
		WHERE p.environment_id = e.id AND s.resting_status <> 'active') THEN 'error'
	ELSE 'active' END`

// visibleTo keeps the environments e that the caller may see. A webhook keeps to its own blueprints by itself.
func visibleTo(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	caller.Kind = auth.User
	filter.Add(caller.Sees(filter, "e"))
	return filter
}

func selectEnvironments(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]Environment, error) {
	return postgres.Select[Environment](ctx, db, `
		SELECT id, name, blueprint, `+statusSQL+` AS status, owner, group_name, account, location, labels,
			leased_at, lease_expires_at, created_at, ended_at
		FROM environments e `+clauses, args...)
}

func selectByIDOrName(ctx context.Context, db postgres.DB, caller auth.Caller, idOrName string) ([]Environment, error) {
	filter := visibleTo(caller)
	if postgres.IsID(idOrName) {
		filter.Add("id = ?", idOrName)
	} else {
		filter.Add("name = ?", postgres.Text(idOrName))
	}
	return selectEnvironments(ctx, db,
		filter.Where()+` ORDER BY ended_at IS NULL DESC, created_at DESC LIMIT 1`, filter.Args...)
}

func selectPage(
	ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page,
) ([]Environment, error) {
	filter := visibleTo(caller)
	filter.Add("NOT draft")
	filter.AddIf("blueprint = ?", query.Blueprint)
	filter.AddIf(statusSQL+" = ?", string(query.Status))
	filter.AddIf("owner = ?", query.Owner)
	filter.AddIf("group_name = ?", query.Group)
	if query.Live {
		filter.Add("ended_at IS NULL")
	}
	if labels, err := stacks.ParseLabels("label", query.Label); err != nil {
		return nil, err
	} else if len(labels) > 0 {
		filter.Add("labels @> ?", labels)
	}
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return selectEnvironments(ctx, db, clauses, filter.Args...)
}

func lockRow(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `SELECT FROM environments WHERE id = $1 FOR NO KEY UPDATE`, id)
	return err
}

// insertEnvironment lets a draft start live too, which shows that its name is free.
func insertEnvironment(ctx context.Context, tx pgx.Tx, e *Environment, terms stacks.Terms) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO environments (
			id, name, blueprint, owner, group_name, account, location, labels, draft, lease, lease_warn
		) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, nullif($11::interval, '0'))`,
		e.ID, e.Name, e.Blueprint, e.Owner, postgres.Text(e.Group), postgres.Text(e.Account), postgres.Text(e.Location),
		e.Labels.OrEmpty(), terms.Draft, terms.Lease, terms.LeaseWarning)
	batch.Queue(`UPDATE environments SET ended_at = now() WHERE id = $1 AND draft`, e.ID)
	err := tx.SendBatch(ctx, batch).Close()
	if postgres.Violates(err, "environments_live_name") {
		return &fault.Error{
			Code:     fault.Conflict,
			Problems: fault.Problems{{Location: "name", Message: "another environment has this name"}},
			Message: fmt.Sprintf("there is already an environment named %s: choose another name, or update that one",
				e.Name),
		}
	}
	return fault.Wrap(err, "storing the environment")
}

// updateHolders makes an expired environment due at once, since its protection may have been lifted.
func updateHolders(ctx context.Context, tx pgx.Tx, e *Environment) error {
	_, err := tx.Exec(ctx, `
		UPDATE environments SET owner = $2, group_name = $3, labels = $4, expiry_due_at = NULL WHERE id = $1`,
		e.ID, e.Owner, e.Group, e.Labels.OrEmpty())
	return err
}

func selectParts(ctx context.Context, db postgres.DB, environmentID string) ([]builtPart, error) {
	return postgres.Select[builtPart](ctx, db, `
		SELECT name, stack_id, order_id, digest, variables, needs,
			coalesce((SELECT max(number) FROM revisions r WHERE r.stack_id = p.stack_id AND r.order_id = p.order_id), 0)
				AS revision
		FROM environment_parts p WHERE environment_id = $1`, environmentID)
}

// upsertPart keeps naming each variable that the part was ever given, since an order that dropped one may fail.
func upsertPart(ctx context.Context, tx pgx.Tx, environmentID string, part builtPart) error {
	_, err := tx.Exec(ctx, `
		INSERT INTO environment_parts AS p (environment_id, name, stack_id, order_id, digest, variables, needs)
		VALUES ($1, $2, $3, $4, $5, coalesce($6::text[], '{}'), coalesce($7::text[], '{}'))
		ON CONFLICT (environment_id, name) DO UPDATE SET stack_id = $3, order_id = $4, digest = $5,
			needs = excluded.needs,
			variables = ARRAY(SELECT DISTINCT unnest(p.variables || excluded.variables) ORDER BY 1)`,
		environmentID, part.Name, part.StackID, part.OrderID, part.Digest, part.Variables, part.Needs)
	return err
}

func updateNeeds(ctx context.Context, tx pgx.Tx, environmentID string, step *step) error {
	_, err := tx.Exec(ctx,
		`UPDATE environment_parts SET needs = coalesce($3::text[], '{}') WHERE environment_id = $1 AND name = $2`,
		environmentID, step.Part, step.Needs)
	return err
}

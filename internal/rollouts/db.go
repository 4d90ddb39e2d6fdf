package rollouts

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/catalog"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
)

func visibleTo(caller auth.Caller) *postgres.Filter {
	filter := &postgres.Filter{}
	if !caller.Can(auth.SeeAll) {
		filter.Add("requester = ?", caller.Name)
	}
	return filter
}

func selectRollouts(ctx context.Context, db postgres.DB, clauses string, args ...any) ([]Rollout, error) {
	return postgres.Select[Rollout](ctx, db, `
		SELECT id, status, item, template_version, requester, preview, parallel, max_failures, awaited_wave,
			approved_wave, waves, sealed_request, created_at, finished_at, stacks, moved, failures,
			`+templates.GitNameColumns+`
		FROM rollouts r `+templates.JoinGitName("template_version")+clauses, args...)
}

func selectByID(ctx context.Context, db postgres.DB, caller auth.Caller, id string) ([]Rollout, error) {
	filter := visibleTo(caller)
	filter.Add("id = ?::text", postgres.Text(id))
	return selectRollouts(ctx, db, filter.Where(), filter.Args...)
}

func selectPage(
	ctx context.Context, db postgres.DB, caller auth.Caller, query Query, page postgres.Page,
) ([]Rollout, error) {
	filter := visibleTo(caller)
	filter.AddIf("item = ?", query.Item)
	filter.AddIf("status = ?", string(query.Status))
	if query.Live {
		filter.Add("finished_at IS NULL AND NOT preview")
	}
	clauses, err := filter.Paged(page, "id", true)
	if err != nil {
		return nil, err
	}
	return selectRollouts(ctx, db, clauses, filter.Args...)
}

func selectRunning(ctx context.Context, db postgres.DB) ([]string, error) {
	return postgres.Column[string](ctx, db, `SELECT id FROM rollouts WHERE finished_at IS NULL AND status = 'running'`)
}

func selectUnderWay(ctx context.Context, tx pgx.Tx, item string) ([]string, error) {
	if _, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd rollouts'), hashtext($1))`,
		item); err != nil {
		return nil, err
	}
	return postgres.Column[string](ctx, tx,
		`SELECT id FROM rollouts WHERE item = $1 AND finished_at IS NULL AND NOT preview`, item)
}

func lockRow(ctx context.Context, tx pgx.Tx, id string) error {
	_, err := tx.Exec(ctx, `SELECT FROM rollouts WHERE id = $1::text FOR NO KEY UPDATE`, postgres.Text(id))
	return err
}

type candidate struct {
	ID, Owner string
	Group     string `db:"group_name"`
	Labels    stacks.Labels
}

// selectCandidates gives the item's live stacks that have another version of its template, the oldest first. One
// that a failed update has left between two versions has both. The stack of a pull request is left to that.
func selectCandidates(ctx context.Context, tx pgx.Tx, item *catalog.Item, version string) ([]candidate, error) {
	return postgres.Select[candidate](ctx, tx, `
		SELECT id, owner, group_name, labels FROM stacks s
		WHERE item = $1 AND ended_at IS NULL AND EXISTS (
				SELECT FROM templates WHERE config_provider = $2 AND path = $3 AND version <> $4 AND version IN (
					`+stacks.DeployedVersion+`,
					(SELECT template_version FROM revisions WHERE stack_id = s.id AND number = s.revision)))
			AND NOT `+stacks.IsOfPullRequest+`
		ORDER BY created_at, id`, item.Name, item.ConfigProvider, item.Template, version)
}

func insertRollout(ctx context.Context, tx pgx.Tx, r *Rollout, waves []Wave, members []Member) error {
	var ids []string
	var inWaves []int
	for _, member := range members {
		ids, inWaves = append(ids, member.StackID), append(inWaves, member.Wave)
	}
	batch := &pgx.Batch{}
	batch.Queue(`
		INSERT INTO rollouts (
			id, item, template_version, requester, sealed_request, waves, parallel, max_failures, preview, status,
				stacks
		) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 'running', $10)`,
		r.ID, r.Item, r.TemplateVersion, r.Requester, r.SealedRequest, waves, r.Parallel, r.MaxFailures, r.Preview,
		len(ids))
	batch.Queue(`
		INSERT INTO rollout_stacks (rollout_id, stack_id, wave, position)
		SELECT $1, * FROM unnest($2::text[], $3::int[]) WITH ORDINALITY`, r.ID, ids, inWaves)
	return tx.SendBatch(ctx, batch).Close()
}

func updateStatus(ctx context.Context, tx pgx.Tx, r *Rollout) error {
	batch := &pgx.Batch{}
	batch.Queue(`
		UPDATE rollouts SET status = $2, awaited_wave = $3, approved_wave = $4,
			finished_at = CASE WHEN $2 NOT IN ('running', 'paused') THEN now() END
		WHERE id = $1`, r.ID, r.Status, r.AwaitedWave, r.ApprovedWave)
	postgres.QueueNotify(batch, r.ID)
	return fault.Wrap(tx.SendBatch(ctx, batch).Close(), "storing the rollout's status")
}

// selectMembers gives a rollout's stacks in their order: all, or those that are so far. A limit of 0 is none.
func selectMembers(ctx context.Context, db postgres.DB, id string, only progress, limit int) ([]Member, error) {
	var filter postgres.Filter
	filter.Add("rollout_id = ?", id)
	filter.AddIf("progress = ?", string(only))
	most := filter.Arg(limit)
	return postgres.Select[Member](ctx, db, `
		SELECT s.name AS stack, m.stack_id, coalesce(o.status, progress) AS status, coalesce(order_id, '') AS "order",
			coalesce(o.number, 0) AS order_number, summary, dropped, position, wave, progress, digest
		FROM (SELECT * FROM rollout_stacks`+filter.Where()+` ORDER BY position LIMIT nullif(`+most+`, 0)) m
		JOIN stacks s ON s.id = m.stack_id LEFT JOIN orders o ON o.id = order_id ORDER BY position`, filter.Args...)
}

// updateMember counts a success or a failure too.
func updateMember(ctx context.Context, tx pgx.Tx, id string, m Member) error {
	_, err := tx.Exec(ctx, `
		WITH counted AS (
			UPDATE rollouts SET moved = moved + ($3 = 'succeeded')::int, failures = failures + ($3 = 'failed')::int
			WHERE id = $1 AND $3 IN ('succeeded', 'failed')
		) UPDATE rollout_stacks
		SET progress = $3, order_id = nullif($4, ''), summary = $5, digest = $6, dropped = coalesce($7::text[], '{}')
		WHERE rollout_id = $1 AND position = $2`,
		id, m.Position, m.Progress, m.Order, postgres.Text(m.Summary), m.Digest, m.Dropped)
	return fault.Wrap(err, "storing how far the rollout is")
}

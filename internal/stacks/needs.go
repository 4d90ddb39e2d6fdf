package stacks

import (
	"context"
	"errors"

	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/platform/postgres"
)

// Needs says what the caches must keep: for each revision of a live stack, since it may go back to any, for the plans
// that may yet be applied, and for the orders that wait, run or are the ones to retry.
func (s *Service) Needs(ctx context.Context) (needs engine.Needs, err error) {
	// Orders come first: one that ends meanwhile is then found as a revision.
	open, err := postgres.Column[string](ctx, s.Pool, `
		SELECT o.id FROM orders o JOIN stacks s ON s.id = o.stack_id
		WHERE o.status <> 'succeeded' AND (o.finished_at IS NULL OR s.ended_at IS NULL AND NOT o.read_only AND NOT `+overtaken("o")+`)`)
	for _, id := range open {
		t, inputs, err := s.stored(ctx, s.Pool, id)
		if err != nil {
			return needs, err
		}
		if needs.Uses = append(needs.Uses, engine.Use{TemplateVersion: t.TemplateVersion}); inputs != nil {
			needs.Uses = append(needs.Uses, engine.Use{TemplateVersion: inputs.TemplateVersion})
		}
	}
	planned, errPlanned := postgres.Column[string](ctx, s.Pool, `SELECT DISTINCT order_id FROM plans WHERE sealed_archive IS NOT NULL`)
	for _, id := range planned {
		plans, err := s.plans(ctx, s.Pool, id)
		if err != nil {
			return needs, err
		}
		for _, plan := range plans {
			needs.Uses = append(needs.Uses, engine.Use(plan.Deployment))
		}
	}
	revisions, errRevisions := postgres.Rows[engine.Use](ctx, s.Pool, `
		SELECT DISTINCT CASE WHEN r.number = s.revision THEN template_version ELSE '' END, engine, engine_version, lock_file
		FROM revisions r JOIN stacks s ON s.id = r.stack_id WHERE s.ended_at IS NULL`)
	needs.Uses = append(needs.Uses, revisions...)
	return needs, errors.Join(err, errPlanned, errRevisions, s.Pool.QueryRow(ctx, `
		SELECT coalesce(now() - min(started_at), '0') FROM orders WHERE status = 'running'`).Scan(&needs.LongestRun))
}

// Deployed is what some live stacks of one item last ran with.
type Deployed struct {
	Item, Engine, EngineVersion, LockFile string
	// Stack names one of them.
	Stack  string
	Stacks int
}

// Deployments lists what the live stacks last ran with.
func (s *Service) Deployments(ctx context.Context) ([]Deployed, error) {
	return postgres.Rows[Deployed](ctx, s.Pool, `
		SELECT item, engine, engine_version, lock_file, min(name), count(*) FROM stacks s JOIN revisions r ON r.stack_id = s.id AND r.number = s.revision
		WHERE ended_at IS NULL AND engine <> '' GROUP BY 1, 2, 3, 4 ORDER BY 5`)
}

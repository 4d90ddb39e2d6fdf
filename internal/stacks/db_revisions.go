package stacks

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/templates"
)

func queueRevision(batch *pgx.Batch, stackID, orderID string, record driver.Record, sealedRecipe []byte) {
	d := record.Deployment
	batch.Queue(`
		WITH added AS (
			INSERT INTO revisions (
				stack_id, number, order_id, template_version, engine, engine_version, lock_file, providers,
				sealed_recipe, item
			) SELECT id, revision + 1, $2, $3, $4, $5, $6, $7, $8, item FROM stacks WHERE id = $1
			ON CONFLICT (order_id) DO NOTHING RETURNING number
		) UPDATE stacks SET revision = added.number, engine = $4 FROM added WHERE id = $1`,
		stackID, orderID, d.TemplateVersion, d.Engine, d.EngineVersion, d.LockFile, record.Providers, sealedRecipe)
}

var fromRevisions = `
	SELECT r.number, r.order_id, o.number AS order_number, operation, status, requester, template_version, engine,
		r.item, engine_version, providers, r.created_at, coalesce(o.fence, 0) AS fence,
		coalesce(st.serial, 0) AS serial, coalesce(st.lineage, '') AS lineage, ` + templates.GitNameColumns + `
	FROM revisions r JOIN orders o ON o.id = r.order_id
	LEFT JOIN states st ON st.order_id = r.order_id AND NOT st.set_aside` + templates.JoinGitName("r.template_version")

func selectRevisions(ctx context.Context, db postgres.DB, stackID string, page postgres.Page) ([]Revision, error) {
	var filter postgres.Filter
	filter.Add("r.stack_id = ?", stackID)
	clauses, err := filter.Paged(page, "lpad(r.number::text, 10, '0')", true)
	if err != nil {
		return nil, err
	}
	return postgres.Select[Revision](ctx, db, fromRevisions+clauses, filter.Args...)
}

func selectRevision(ctx context.Context, db postgres.DB, stackID string, number int) (Revision, error) {
	return postgres.SelectOne[Revision](ctx, db, fromRevisions+` WHERE r.stack_id = $1 AND r.number = $2`,
		stackID, number)
}

type appliedRevision struct {
	Number  int
	OrderID string
	driver.Deployment
	SealedRecipe []byte
}

func selectLastApplied(ctx context.Context, db postgres.DB, stackID string) (appliedRevision, error) {
	return postgres.SelectOne[appliedRevision](ctx, db, `
		SELECT r.number, r.order_id, template_version, engine, engine_version, lock_file, sealed_recipe
		FROM revisions r JOIN orders o ON o.id = r.order_id
		WHERE r.stack_id = $1
			AND (o.status = 'succeeded' OR EXISTS (SELECT FROM states WHERE order_id = o.id AND NOT set_aside))
		ORDER BY o.operation = 'ImportResource', r.number DESC LIMIT 1`, stackID)
}

// LastDeployment gives the engine that a stack last ran with; the zero value if it has never run. The template version
// and lock file are those of a revision or, for 0, of the newest one that has the template version,
// or else of the newest.
func LastDeployment(
	ctx context.Context, db postgres.DB, stackID string, revision int, templateVersion string,
) (driver.Deployment, error) {
	last, err := postgres.SelectOne[driver.Deployment](ctx, db, `
		SELECT r.template_version, last.engine, last.engine_version, r.lock_file
		FROM stacks s JOIN revisions last ON last.stack_id = s.id AND last.number = s.revision
		JOIN revisions r ON r.stack_id = s.id AND r.number = coalesce(
			nullif($2, 0),
			(SELECT max(number) FROM revisions WHERE stack_id = s.id AND template_version = $3),
			s.revision)
		WHERE s.id = $1`, stackID, revision, templateVersion)
	if errors.Is(err, pgx.ErrNoRows) {
		return driver.Deployment{}, nil
	}
	return last, err
}

type storedInputs struct {
	OrderID      string
	SealedInputs []byte
}

func selectInputs(ctx context.Context, db postgres.DB, stackID string, revision int) (storedInputs, error) {
	if revision != 0 {
		return postgres.SelectOne[storedInputs](ctx, db, `
			SELECT order_id, sealed_inputs FROM revisions r JOIN orders ON id = order_id
			WHERE r.stack_id = $1 AND r.number = $2`, stackID, revision)
	}
	// An import has the inputs of the order whose resource it settles, and so counts in that one's place.
	// The fence tells in which order they ran, which an approval can make another than that of their numbers.
	return postgres.SelectOne[storedInputs](ctx, db, `
		SELECT id AS order_id, sealed_inputs FROM orders o
		WHERE stack_id = $1 AND sealed_inputs IS NOT NULL AND NOT read_only AND operation <> 'ImportResource' AND (
			status = 'succeeded' OR operation IN ('CreateStack', 'ImportStack')
			OR EXISTS (SELECT FROM states WHERE order_id = o.id AND NOT set_aside)
			OR to_item <> '' AND EXISTS (SELECT FROM revisions WHERE order_id = o.id)
			OR EXISTS (SELECT FROM unsettled WHERE order_id = o.id AND imported))
		ORDER BY fence DESC NULLS LAST, number DESC LIMIT 1`, stackID)
}

// Deployed is what some live stacks of one item last ran with.
type Deployed struct {
	Item, Engine, EngineVersion, LockFile string
	// Stack names one of them.
	Stack  string
	Stacks int
}

// Deployments lists what the live stacks last ran with, but for those in some accounts.
func Deployments(ctx context.Context, db postgres.DB, exceptIn []string) ([]Deployed, error) {
	return postgres.Select[Deployed](ctx, db, `
		SELECT s.item, r.engine, engine_version, lock_file, min(name) AS stack, count(*) AS stacks
		FROM stacks s JOIN revisions r ON r.stack_id = s.id AND r.number = s.revision
		WHERE ended_at IS NULL AND r.engine <> '' AND account <> ALL(coalesce($1::text[], '{}'))
		GROUP BY 1, 2, 3, 4 ORDER BY 5`, exceptIn)
}

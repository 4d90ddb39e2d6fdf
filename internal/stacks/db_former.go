package stacks

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/driver"
	"cmpd/internal/platform/postgres"
)

// claim is a stack that has, or had, the state which was once at an address.
type claim struct {
	StackID, Name, Path, Server string
	IsLive                      bool
}

func (c claim) address() driver.StateAddress {
	return driver.StateAddress{Path: c.Path, Server: c.Server}
}

// selectClaims gives the live ones first, and then the newest. An import that failed has taken nothing over.
func selectClaims(ctx context.Context, db postgres.DB, path string) ([]claim, error) {
	return postgres.Select[claim](ctx, db, `
		SELECT id AS stack_id, name, former_path AS path, former_server AS server, ended_at IS NULL AS is_live
		FROM stacks WHERE former_path = $1 AND NOT draft AND (ended_at IS NULL OR revision > 0)
		ORDER BY is_live DESC, id DESC`, postgres.Text(path))
}

func lockFormerPath(ctx context.Context, tx pgx.Tx, path string) error {
	_, err := tx.Exec(ctx, `SELECT pg_advisory_xact_lock(hashtext('cmpd former backends'), hashtext($1))`, path)
	return err
}

func updateFormerBackend(ctx context.Context, tx pgx.Tx, stack *Stack, address driver.StateAddress) error {
	_, err := tx.Exec(ctx,
		`UPDATE stacks SET former_backend = $2, former_path = nullif($3, ''), former_server = $4 WHERE id = $1`,
		stack.ID, stack.FormerBackend, address.Path, address.Server)
	return err
}

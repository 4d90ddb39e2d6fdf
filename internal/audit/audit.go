// Package audit records who did what.
package audit

import (
	"context"

	"cmpd/internal/auth"
	"cmpd/internal/postgres"
)

// Record writes one entry. Give it the transaction of the change, so that both are kept or neither.
func Record(ctx context.Context, db postgres.DB, caller auth.Caller, action, target string) error {
	_, err := db.Exec(ctx, `INSERT INTO audit (actor, source, action, target) VALUES ($1, $2, $3, $4)`,
		caller.Name, caller.Source, action, postgres.Text(target))
	return err
}

// Package audit records who did what.
package audit

import (
	"context"

	"cmpd/internal/format/jsonval"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Record writes one entry. Give it the transaction of the change, so that both are kept or neither.
func Record(ctx context.Context, db postgres.DB, caller auth.Caller, action, target string) error {
	// The name in a refused sign-in is any text, and an index takes only so much.
	actor, source := jsonval.Shorten(caller.Name, 1000), jsonval.Shorten(caller.Source, 1000)
	_, err := db.Exec(ctx, `INSERT INTO audit (actor, source, action, target) VALUES ($1, $2, $3, $4)`,
		postgres.Text(actor), postgres.Text(source), postgres.Text(action), postgres.Text(target))
	return err
}

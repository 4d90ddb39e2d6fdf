package cmdb

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/defs"
	"cmpd/internal/platform/fault"
	"cmpd/internal/platform/postgres"
)

func selectByIDOrObjectID(ctx context.Context, db postgres.DB, id string) ([]*CI, error) {
	return selectCIs(ctx, db, `WHERE id IN (
		SELECT id FROM cis WHERE id = $1::text
		UNION SELECT id FROM cis WHERE NOT retired AND lower(object_id) = lower($1) AND object_id = $1 AND $1 <> ''
	) ORDER BY id LIMIT 100`, postgres.Text(id))
}

func lockByIDs(ctx context.Context, tx pgx.Tx, byID map[string]Resource) ([]*CI, error) {
	return selectCIs(ctx, tx, `WHERE id = ANY($1::text[]) ORDER BY id FOR NO KEY UPDATE`, defs.Keys(byID))
}

// selectHostsFromTop gives the object ids of a CI's hosts, starting with its account's.
func selectHostsFromTop(ctx context.Context, db postgres.DB, id string) ([]string, error) {
	hosts, err := postgres.Column[string](ctx, db, `
		WITH RECURSIVE hosts AS (
			SELECT child AS id, 1 AS depth FROM ci_relations WHERE parent = $1 AND type = $2
			UNION SELECT child, depth + 1 FROM ci_relations JOIN hosts ON parent = id WHERE type = $2 AND depth < 10
		)
		SELECT object_id FROM hosts JOIN cis USING (id) GROUP BY id, object_id ORDER BY max(depth) DESC`, id, HostedOn)
	return hosts, fault.Wrap(err, "finding where a CI is hosted")
}

func selectStackName(ctx context.Context, db postgres.DB, stackID string) (name string, err error) {
	err = db.QueryRow(ctx, `SELECT name FROM stacks WHERE id = $1`, stackID).Scan(&name)
	return name, fault.Wrap(err, "reading a CI's stack")
}

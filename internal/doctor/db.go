package doctor

import (
	"context"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
)

// databaseSettings are PostgreSQL's, as they hold for cmpd's user.
type databaseSettings struct {
	Version, Encoding, QuotedUser                 string
	ReadOnly, Fsync, SynchronousCommit, MayCreate bool
	// Connections is how many that user may have.
	Connections int
}

func readDatabaseSettings(ctx context.Context, db postgres.DB) (databaseSettings, error) {
	rows, err := db.Query(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
			current_setting('server_encoding') AS encoding,
			quote_ident(current_user) AS quoted_user,
			current_setting('transaction_read_only')::boolean AS read_only,
			current_setting('fsync')::boolean AS fsync,
			current_setting('synchronous_commit') <> 'off' AS synchronous_commit,
			coalesce(has_schema_privilege(current_schema(), 'CREATE'), false) AS may_create,
			least(
				current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
				(SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = current_user),
				(SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database())
			) AS connections`)
	if err != nil {
		return databaseSettings{}, err
	}
	return pgx.CollectExactlyOneRow(rows, pgx.RowToStructByName[databaseSettings])
}

package doctor

import (
	"context"
	"fmt"

	"cmpd/internal/platform/postgres"
)

// Database checks one that answers, and gives the version of its schema. ok is false if this cmpd can't read it.
// For a copy, whose settings are not the original's, connections is 0.
func (c *Check) Database(ctx context.Context, db postgres.DB, connections int) (schema int64, ok bool) {
	var version, encoding, user string
	var readOnly, fsync, synchronous, mayCreate bool
	var allowed int
	if err := db.QueryRow(ctx, `
		SELECT split_part(current_setting('server_version'), ' ', 1), current_setting('server_encoding'), quote_ident(current_user),
		       current_setting('transaction_read_only')::boolean, current_setting('fsync')::boolean, current_setting('synchronous_commit') <> 'off',
		       coalesce(has_schema_privilege(current_schema(), 'CREATE'), false),
		       least(current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int,
		             (SELECT nullif(rolconnlimit, -1) FROM pg_roles WHERE rolname = current_user),
		             (SELECT nullif(datconnlimit, -1) FROM pg_database WHERE datname = current_database()))`,
	).Scan(&version, &encoding, &user, &readOnly, &fsync, &synchronous, &mayCreate, &allowed); err != nil {
		c.Find("its settings can't be read: "+err.Error(), "See PostgreSQL's own log.")
		return 0, false
	}
	if readOnly {
		c.Find("it is read-only", "Point --database-url at the primary, and see that default_transaction_read_only is off.")
	}
	if encoding != "UTF8" {
		c.Find("its encoding is "+encoding, "Use a database made with ENCODING 'UTF8'.")
	}
	if !fsync && connections > 0 {
		c.Find("fsync is off, so a power cut can ruin it, with every state", "Set fsync = on in PostgreSQL's settings.")
	}
	if !synchronous {
		c.Find("synchronous_commit is off, so a crash can lose a state that was stored", "Set synchronous_commit = on for the server, the database and the role.")
	}
	if allowed < connections {
		c.Find(fmt.Sprintf("it allows %d connections, and this cmpd alone may take %d", allowed, connections),
			"Raise max_connections, or the CONNECTION LIMIT of the role or database; or lower --workers.")
	}
	schema, err := postgres.SchemaVersion(ctx, db)
	switch newest := postgres.NewestSchema(); {
	case err != nil:
		c.Find(err.Error(), "Use the cmpd, and the database user, that last ran on this database.")
	case schema == newest:
		c.Note("PostgreSQL %s, with schema version %d", version, schema)
	case !mayCreate:
		c.Find("its user may not create tables", "As the database's owner: GRANT CREATE ON SCHEMA public TO "+user)
	default:
		c.Note("PostgreSQL %s; the next start takes the schema from version %d to %d", version, schema, newest)
	}
	return schema, err == nil
}

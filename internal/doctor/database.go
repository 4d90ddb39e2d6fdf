package doctor

import (
	"context"
	"fmt"

	"cmpd/internal/platform/postgres"
)

// Database checks one that answers, and gives the version of its schema. ok is false if this cmpd can't read it.
// For a copy, whose settings are not the original's, connections is 0.
func (c *Check) Database(ctx context.Context, db postgres.DB, connections int) (schema int64, ok bool) {
	settings, err := readDatabaseSettings(ctx, db)
	if err != nil {
		c.Find("its settings can't be read: "+err.Error(), "See PostgreSQL's own log.")
		return 0, false
	}
	c.checkDatabaseSettings(settings, connections)
	schema, err = postgres.SchemaVersion(ctx, db)
	switch newest := postgres.NewestSchema(); {
	case err != nil:
		c.Find(err.Error(), "Use the cmpd, and the database user, that last ran on this database.")
	case schema == newest:
		c.Note("PostgreSQL %s, with schema version %d", settings.Version, schema)
	case !settings.MayCreate:
		c.Find("its user may not create tables",
			"As the database's owner: GRANT CREATE ON SCHEMA public TO "+settings.QuotedUser)
	default:
		c.Note("PostgreSQL %s; the next start takes the schema from version %d to %d", settings.Version, schema, newest)
	}
	return schema, err == nil
}

func (c *Check) checkDatabaseSettings(settings databaseSettings, connections int) {
	if settings.ReadOnly {
		c.Find("it is read-only",
			"Point --database-url at the primary, and see that default_transaction_read_only is off.")
	}
	if settings.Encoding != "UTF8" {
		c.Find("its encoding is "+settings.Encoding, "Use a database made with ENCODING 'UTF8'.")
	}
	if !settings.Fsync && connections > 0 {
		c.Find("fsync is off, so a power cut can ruin it, with every state", "Set fsync = on in PostgreSQL's settings.")
	}
	if !settings.SynchronousCommit {
		c.Find("synchronous_commit is off, so a crash can lose a state that was stored",
			"Set synchronous_commit = on for the server, the database and the role.")
	}
	if settings.Connections < connections {
		c.Find(fmt.Sprintf("it allows %d connections, and this cmpd alone may take %d",
			settings.Connections, connections),
			"Raise max_connections, or the CONNECTION LIMIT of the role or database; or lower --workers.")
	}
}

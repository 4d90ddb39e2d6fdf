package backup

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"strings"

	"cmpd/internal/platform/keyring"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// ours holds of a row c of pg_class that is in cmpd's schema, and not an extension's.
	ours = `c.relnamespace = quote_ident(current_schema())::regnamespace
		AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')`
	// lasting leaves out what is only about running processes. A job is made again for each order that has none.
	lasting = ours + ` AND c.relname !~ '^(river_|goose_db_version)' AND c.relname NOT IN ('workers', 'key_holders')`
	// plainText makes values read back as they were, whatever either database is set to.
	plainText = `SET client_encoding = 'UTF8'; SET DateStyle = ISO; SET IntervalStyle = postgres; SET TimeZone = 'UTC';
		SET extra_float_digits = 3; SET bytea_output = hex; SET row_security = off`
)

func listTables(ctx context.Context, db postgres.DB) ([]table, error) {
	return postgres.Rows[table](ctx, db, `
		SELECT relname::text, array_agg(attname::text ORDER BY attnum) FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
		WHERE relkind = 'r' AND attnum > 0 AND NOT attisdropped AND attgenerated = '' AND `+lasting+` GROUP BY relname ORDER BY relname`)
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func (t table) forCopy() string {
	columns := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = quoted(column)
	}
	return quoted(t.Name) + " (" + strings.Join(columns, ", ") + ")"
}

// Write streams one snapshot of the database. It holds up nothing but a migration.
func Write(ctx context.Context, pool *pgxpool.Pool, version string, w io.Writer) (Summary, error) {
	conn, err := postgres.Alone(ctx, pool, postgres.SchemaLock)
	if err != nil {
		return Summary{}, err
	}
	defer conn.Close(ctx)
	header, err := snapshot(ctx, conn)
	if err != nil {
		return Summary{}, fmt.Errorf("reading the database: %w", err)
	}
	header.Version = version

	buffered := bufio.NewWriterSize(w, 256<<10)
	packed, _ := gzip.NewWriterLevel(buffered, gzip.BestSpeed)
	parts := multipart.NewWriter(packed)
	fmt.Fprintf(packed, "%s %s %s\r\n", magic, format, parts.Boundary())
	part, err := parts.CreatePart(textproto.MIMEHeader{"Content-Type": {"application/json"}})
	if err == nil {
		err = json.NewEncoder(part).Encode(header)
	}
	for _, t := range header.Tables {
		if err == nil {
			part, err = parts.CreatePart(textproto.MIMEHeader{"Content-Description": {t.Name}})
		}
		if err == nil {
			_, err = conn.PgConn().CopyTo(ctx, part, `COPY `+t.forCopy()+` TO STDOUT`)
		}
	}
	// After a failure the file is left without its end, so that it can't pass for a whole one.
	if err == nil {
		err = cmp.Or(parts.Close(), packed.Close(), buffered.Flush())
	}
	if err != nil {
		return Summary{}, fmt.Errorf("writing the backup: %w", cmp.Or(ctx.Err(), err))
	}
	return Summary{Header: header}, nil
}

// snapshot begins the transaction that is read. It trades the schema's lock for those of the tables, so that servers can start.
func snapshot(ctx context.Context, conn *pgx.Conn) (h Header, err error) {
	if h.Tables, err = listTables(ctx, conn); err != nil {
		return h, err
	}
	begin := plainText + `; COMMIT; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;`
	for _, t := range h.Tables {
		begin += `LOCK ` + quoted(t.Name) + ` IN ACCESS SHARE MODE;`
	}
	if _, err = conn.Exec(ctx, begin+`SELECT pg_advisory_unlock_all()`); err != nil {
		return h, err
	}
	if h.Schema, err = postgres.SchemaVersion(ctx, conn); err != nil {
		return h, err
	}
	if h.Keyring, err = keyring.Load(ctx, conn); err != nil {
		return h, err
	}
	// Sequences are outside of snapshots. Read after it began, none is behind a row.
	if h.Sequences, err = postgres.Rows[sequence](ctx, conn, `
		SELECT relname::text, last_value FROM pg_class c JOIN pg_sequences ON sequencename = relname AND schemaname = current_schema()
		WHERE last_value IS NOT NULL AND `+lasting+` ORDER BY relname`); err != nil {
		return h, err
	}
	err = conn.QueryRow(ctx, `SELECT now(), (SELECT count(*) FROM stacks WHERE ended_at IS NULL), (SELECT count(*) FROM orders)`).Scan(&h.At, &h.Stacks, &h.Orders)
	return h, err
}

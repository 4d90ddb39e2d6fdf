package backup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// Restore makes the backup's schema in an empty database, fills it and holds it, all in one transaction.
// The next start migrates it, as after any upgrade.
func (f *File) Restore(ctx context.Context, pool *pgxpool.Pool) (summary Summary, err error) {
	conn, err := postgres.Alone(ctx, pool, postgres.SchemaLock)
	if err != nil {
		return summary, err
	}
	defer conn.Close(ctx)
	there, err := postgres.Column[string](ctx, conn, `SELECT relname::text FROM pg_class c WHERE relkind IN ('r', 'p') AND `+ours+` ORDER BY 1`)
	if err != nil {
		return summary, err
	}
	if len(there) > 0 {
		return summary, fmt.Errorf("the database is not empty: it has the table %s. A restore replaces nothing, so give it a new database on which no server has started", there[0])
	}
	summary.Header = f.Header
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if summary.Skipped, err = f.load(ctx, tx); err != nil {
			return err
		}
		return cmp.Or(hold(ctx, tx, &f.At), audit.Record(ctx, tx, auth.Server, "restore", "the backup of "+f.At.UTC().Format(time.RFC3339)))
	})
	switch {
	case err == nil:
		return summary, nil
	case ctx.Err() != nil:
		return summary, ctx.Err()
	}
	return summary, f.Blame(err)
}

func (f *File) load(ctx context.Context, tx pgx.Tx) (skipped []string, err error) {
	if _, err := tx.Exec(ctx, plainText); err != nil {
		return nil, err
	}
	if err := postgres.CreateSchema(ctx, tx, f.Schema); err != nil {
		return nil, fmt.Errorf("making the schema: %w", err)
	}
	known, err := listTables(ctx, tx)
	if err != nil {
		return nil, err
	}
	mend, err := loosen(ctx, tx, known)
	if err != nil {
		return nil, err
	}
	if err := f.eachTable(func(t table, rows io.Reader) error {
		if !slices.ContainsFunc(known, func(k table) bool { return k.Name == t.Name }) {
			skipped = append(skipped, t.Name)
			return nil
		}
		// A migration may have given it rows, which the backup has too.
		_, err := tx.Exec(ctx, `TRUNCATE `+quoted(t.Name))
		if err == nil {
			_, err = tx.Conn().PgConn().CopyFrom(ctx, rows, `COPY `+t.forCopy()+` FROM STDIN`)
		}
		return err
	}); err != nil {
		return nil, err
	}
	for _, s := range f.Sequences {
		// That of a skipped table is null, and setval then does nothing.
		if _, err := tx.Exec(ctx, `SELECT setval(to_regclass($1), $2)`, quoted(s.Name), s.Last); err != nil {
			return nil, err
		}
	}
	if _, err := tx.Exec(ctx, mend); err != nil {
		return nil, fmt.Errorf("checking the restored rows: %w", err)
	}
	return skipped, nil
}

// loosen takes away foreign keys and triggers, so that tables can be filled in any order and as they were.
// It gives the SQL that puts them back, which checks every row.
func loosen(ctx context.Context, tx pgx.Tx, tables []table) (mend string, err error) {
	type step struct{ Do, Undo string }
	steps, err := postgres.Rows[step](ctx, tx, `
		SELECT format('ALTER TABLE %I DROP CONSTRAINT %I;', relname, conname),
		       format('ALTER TABLE %I ADD CONSTRAINT %I %s;', relname, conname, pg_get_constraintdef(k.oid))
		FROM pg_constraint k JOIN pg_class c ON c.oid = conrelid WHERE contype = 'f' AND `+ours)
	if err != nil {
		return "", err
	}
	for _, t := range tables {
		alter := `ALTER TABLE ` + quoted(t.Name)
		steps = append(steps, step{alter + ` DISABLE TRIGGER USER;`, alter + ` ENABLE TRIGGER USER; ANALYZE ` + quoted(t.Name) + `;`})
	}
	var do, undo strings.Builder
	for _, s := range steps {
		do.WriteString(s.Do)
		undo.WriteString(s.Undo)
	}
	_, err = tx.Exec(ctx, do.String())
	return undo.String(), err
}

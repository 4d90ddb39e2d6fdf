package backup

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/audit"
	"cmpd/internal/platform/auth"
	"cmpd/internal/platform/postgres"
)

// Restore makes the backup's schema in an empty database, fills it and holds it, all in one transaction.
// The next start migrates it, as after any upgrade.
func (f *File) Restore(ctx context.Context, pool *pgxpool.Pool) (summary Summary, err error) {
	conn, err := postgres.Alone(ctx, pool, postgres.SchemaLock)
	if err != nil {
		return summary, err
	}
	defer conn.Close(ctx)
	existing, err := allTableNames(ctx, conn)
	if err != nil {
		return summary, err
	}
	if len(existing) > 0 {
		return summary, fmt.Errorf("the database is not empty: it has the table %s. "+
			"A restore replaces nothing, so give it a new database on which no server has started", existing[0])
	}
	summary.Header = f.Header
	err = pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if summary.Skipped, err = f.load(ctx, tx); err != nil {
			return err
		}
		if err := insertHold(ctx, tx, &f.At); err != nil {
			return err
		}
		return audit.Record(ctx, tx, auth.Server, "restore", "the backup of "+f.At.UTC().Format(time.RFC3339))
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
	if err := usePlainText(ctx, tx); err != nil {
		return nil, err
	}
	if err := postgres.CreateSchema(ctx, tx, f.Schema); err != nil {
		return nil, fmt.Errorf("making the schema: %w", err)
	}
	known, err := listTables(ctx, tx)
	if err != nil {
		return nil, err
	}
	err = withoutConstraints(ctx, tx, known, func() error {
		return f.eachTable(func(t table, rows io.Reader) error {
			if !slices.ContainsFunc(known, func(k table) bool { return k.Name == t.Name }) {
				skipped = append(skipped, t.Name)
				return nil
			}
			return copyIn(ctx, tx, t, rows)
		})
	})
	if err != nil {
		return nil, err
	}
	for _, s := range f.Sequences {
		if err := setSequence(ctx, tx, s); err != nil {
			return nil, err
		}
	}
	return skipped, nil
}

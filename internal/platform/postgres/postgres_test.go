package postgres_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/postgres/pgtest"
)

func TestMain(m *testing.M) {
	defer pgtest.Stop()
	m.Run()
}

func TestRowsAreReadByColumnName(t *testing.T) {
	type row struct {
		StackID string
		Group   string `db:"group_name"`
	}
	ctx, pool := t.Context(), pgtest.Pool(t)
	const query = `SELECT 'g' AS group_name, 's' AS stack_id`
	if got, err := postgres.SelectOne[row](ctx, pool, query); got != (row{"s", "g"}) {
		t.Errorf("it read %+v, %v", got, err)
	}
	if _, err := postgres.SelectOne[row](ctx, pool, query+` WHERE false`); !errors.Is(err, pgx.ErrNoRows) {
		t.Errorf("no row gave %v", err)
	}
	if _, err := postgres.Select[row](ctx, pool, `SELECT 's' AS stack_id`); err == nil {
		t.Error("a field without its column passed")
	}
}

func TestPagesHaveEachRowOnce(t *testing.T) {
	pool, page := pgtest.Pool(t), postgres.Page{Limit: 2}
	var pages []string
	for len(pages) == 0 || page.Cursor != "" {
		var filter postgres.Filter
		filter.AddIf("name <> ?", "b")
		clauses, err := filter.Paged(page, "name", false)
		if err != nil {
			t.Fatal(err)
		}
		names, err := postgres.Column[string](t.Context(), pool,
			`SELECT name FROM unnest('{e,d,c,b,a}'::text[]) name`+clauses, filter.Args...)
		if err != nil {
			t.Fatal(err)
		}
		list := postgres.Cut(page, names, func(name string) string { return name })
		pages, page.Cursor = append(pages, strings.Join(list.Items, "")), list.Next
	}
	if !slices.Equal(pages, []string{"ac", "de"}) {
		t.Errorf("the pages are %v", pages)
	}
	if _, err := (postgres.Page{Cursor: "?"}).After(); !errors.Is(err, postgres.ErrCursor) {
		t.Errorf("a cursor that is none gave %v", err)
	}
}

func TestWorkIsRetriedOnlyAfterALostConnection(t *testing.T) {
	pool, tries := pgtest.Pool(t), 0
	statements := []string{`SELECT pg_terminate_backend(pg_backend_pid())`, `SELECT 1 / 0`, `SELECT 1`}
	err := postgres.RetryWhileDown(t.Context(), func(ctx context.Context) error {
		_, err := pool.Exec(ctx, statements[tries])
		tries++
		return err
	})
	if tries != 2 || err == nil {
		t.Errorf("%d tries gave %v", tries, err)
	}
}

func TestTheSchemaOfANewerReleaseIsRefused(t *testing.T) {
	pool := pgtest.Pool(t)
	const insert = `INSERT INTO goose_db_version (version_id, is_applied) VALUES ($1, true)`
	if _, err := pool.Exec(t.Context(), insert, postgres.NewestSchema()+1); err != nil {
		t.Fatal(err)
	}
	if err := postgres.Migrate(t.Context(), pool); err == nil || !strings.Contains(err.Error(), "run a newer cmpd") {
		t.Errorf("it gave %v", err)
	}
}

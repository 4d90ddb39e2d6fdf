// Package pgtest gives each test a database of its own. Under scripts/test they are all in one PostgreSQL. Otherwise
// each test process starts its own.
package pgtest

import (
	"context"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
)

// made holds the names of the databases of this process.
var made sync.Map

// Empty makes a database without tables, which child processes can reach too.
func Empty(t testing.TB) string { return create(t, "template0") }

// URL makes a database with cmpd's schema, which child processes can reach too.
func URL(t testing.TB) string { return create(t, migrated) }

func create(t testing.TB, template string) string {
	t.Helper()
	if err := connect(); err != nil {
		t.Fatal(err)
	}
	name := "test_" + postgres.NewID()
	if _, err := common.admin.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		t.Fatal(err)
	}
	made.Store(name, true)
	return common.urlOf(name)
}

// Pool opens a new database with cmpd's schema.
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := postgres.Open(t.Context(), URL(t), 8)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	return pool
}

// Unchecked begins a transaction in a new database, in which foreign keys are not checked. So a test of one table need
// not fill all those that it refers to.
func Unchecked(t testing.TB) pgx.Tx {
	t.Helper()
	tx, err := Pool(t).Begin(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = tx.Rollback(context.Background()) }) // the database is never used again
	if _, err := tx.Exec(t.Context(), "SET LOCAL session_replication_role = replica"); err != nil {
		t.Fatal(err)
	}
	return tx
}

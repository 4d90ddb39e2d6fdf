// Package pgtest gives each test a database of its own, on one private PostgreSQL for the test process.
package pgtest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
)

// migrated is the database that the others are copies of.
const migrated = "migrated"

var (
	dir    string
	server *postgres.Private
	admin  *pgxpool.Pool

	start = sync.OnceValue(func() (err error) {
		ctx := context.Background()
		if dir, err = os.MkdirTemp("", "pgtest"); err != nil {
			return err
		}
		if server, err = postgres.StartPrivate(ctx, dir, slog.Default()); err != nil {
			return err
		}
		admin, err = postgres.Open(ctx, server.URL(), 2)
		if err != nil || flag.Lookup("test.bench").Value.String() != "" {
			return err
		}
		// No test crashes this server. Benchmarks pay for the disk, as users do.
		for _, sql := range []string{
			"ALTER SYSTEM SET fsync = off", "ALTER SYSTEM SET autovacuum = off", "SELECT pg_reload_conf()",
		} {
			if _, err := admin.Exec(ctx, sql); err != nil {
				return err
			}
		}
		return nil
	})

	migrate = sync.OnceValue(func() error {
		ctx := context.Background()
		if err := start(); err != nil {
			return err
		}
		if _, err := admin.Exec(ctx, "CREATE DATABASE "+migrated); err != nil {
			return err
		}
		pool, err := postgres.Open(ctx, urlOf(migrated), 2)
		if err != nil {
			return err
		}
		defer pool.Close()
		return postgres.Migrate(ctx, pool)
	})
)

// Stop ends the server, if any test started it. Call it from TestMain.
func Stop() {
	if admin != nil {
		admin.Close()
	}
	if server != nil {
		server.Stop()
	}
	os.RemoveAll(dir)
}

// Empty makes a database without tables, which child processes can reach too.
func Empty(t testing.TB) string { return create(t, start, "template0") }

// URL makes a database with cmpd's schema, which child processes can reach too.
func URL(t testing.TB) string { return create(t, migrate, migrated) }

func create(t testing.TB, ready func() error, template string) string {
	t.Helper()
	if err := ready(); err != nil {
		t.Fatal(err)
	}
	name := "test_" + postgres.NewID()
	if _, err := admin.Exec(t.Context(), "CREATE DATABASE "+name+" TEMPLATE "+template); err != nil {
		t.Fatal(err)
	}
	return urlOf(name)
}

func urlOf(database string) string {
	return strings.NewReplacer("/proc/self/", fmt.Sprintf("/proc/%d/", os.Getpid()), "dbname=postgres",
		"dbname="+database).Replace(server.URL())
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

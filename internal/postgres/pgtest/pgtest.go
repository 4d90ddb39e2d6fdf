// Package pgtest gives each test a database of its own, on one private PostgreSQL for the test process.
package pgtest

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"

	"cmpd/internal/postgres"

	"github.com/jackc/pgx/v5/pgxpool"
)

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
		return err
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

// URL makes an empty database, which child processes can reach too.
func URL(t testing.TB) string {
	t.Helper()
	if err := start(); err != nil {
		t.Fatal(err)
	}
	name := "test_" + postgres.NewID()
	if _, err := admin.Exec(t.Context(), "CREATE DATABASE "+name); err != nil {
		t.Fatal(err)
	}
	return strings.NewReplacer("/proc/self/", fmt.Sprintf("/proc/%d/", os.Getpid()), "dbname=postgres", "dbname="+name).Replace(server.URL())
}

// Pool makes a database with cmpd's schema.
func Pool(t testing.TB) *pgxpool.Pool {
	t.Helper()
	pool, err := postgres.Open(t.Context(), URL(t), 8)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(pool.Close)
	if err := postgres.Migrate(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	return pool
}

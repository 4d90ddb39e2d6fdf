package pgtest

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/jackc/pgx/v5/pgxpool"

	"cmpd/internal/platform/postgres"
)

const (
	// migrated is the database that the others are copies of.
	migrated = "migrated"
	// sharedVariable has the URL of the PostgreSQL that Share has started.
	sharedVariable = "CMPD_TEST_POSTGRES"
)

// commonServer is the PostgreSQL that has the tests' databases. No test may crash it.
type commonServer struct {
	url   string
	admin *pgxpool.Pool
	// private and dir are set if this process has started it.
	private *postgres.Private
	dir     string
}

var common commonServer

var connect = sync.OnceValue(func() (err error) {
	// go test would note an os.Getenv, and never take a result from its cache, since the URL is new in each run.
	url, isShared := syscall.Getenv(sharedVariable)
	if !isShared {
		return common.start(context.Background())
	}
	common.url = url
	common.admin, err = postgres.Open(context.Background(), url, 2)
	return err
})

// Share starts a PostgreSQL for all the test processes that this process starts afterwards.
func Share() error {
	if err := connect(); err != nil {
		return err
	}
	return os.Setenv(sharedVariable, common.url)
}

// Stop removes all that this package has made. Call it from TestMain.
func Stop() {
	if common.admin != nil {
		if common.private == nil {
			for name := range made.Range {
				// One that stays goes with the server.
				_, _ = common.admin.Exec(context.Background(), fmt.Sprintf("DROP DATABASE %s WITH (FORCE)", name))
			}
		}
		common.admin.Close()
	}
	if common.private != nil {
		common.private.Stop()
	}
	os.RemoveAll(common.dir)
}

func (c *commonServer) start(ctx context.Context) (err error) {
	if c.dir, err = os.MkdirTemp("", "pgtest"); err != nil {
		return err
	}
	if c.private, err = postgres.StartPrivate(ctx, c.dir, slog.Default(), settings()...); err != nil {
		return err
	}
	c.url = strings.Replace(c.private.URL(), "/proc/self/", fmt.Sprintf("/proc/%d/", os.Getpid()), 1)
	if c.admin, err = postgres.Open(ctx, c.url, 2); err != nil {
		return err
	}
	if _, err := c.admin.Exec(ctx, "CREATE DATABASE "+migrated); err != nil {
		return err
	}
	pool, err := postgres.Open(ctx, c.urlOf(migrated), 2)
	if err != nil {
		return err
	}
	defer pool.Close()
	return postgres.Migrate(ctx, pool)
}

// settings gives none for benchmarks, which pay for the disk as users do.
func settings() []string {
	if bench := flag.Lookup("test.bench"); bench != nil && bench.Value.String() != "" {
		return nil
	}
	return []string{
		"fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0", "autovacuum=off",
		// A statement is otherwise planned anew for its first five runs on a connection, which are most of a test's.
		"plan_cache_mode=force_generic_plan",
		// go test runs a package on each core.
		fmt.Sprint("max_connections=", 100+200*runtime.NumCPU()),
	}
}

func (c *commonServer) urlOf(database string) string {
	return strings.Replace(c.url, "dbname=postgres", "dbname="+database, 1)
}

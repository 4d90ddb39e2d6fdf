// Package postgres gives the rest of cmpd its database: the pool, migrations, notifications, and a
// private server where no other is given.
package postgres

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const oldestVersion = 15

// DB is a pool or a transaction.
type DB interface {
	Exec(ctx context.Context, sql string, args ...any) (pgconn.CommandTag, error)
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	QueryRow(ctx context.Context, sql string, args ...any) pgx.Row
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

// Open connects, with at most the given number of connections unless the URL sets pool_max_conns.
func Open(ctx context.Context, url string, connections int) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New(
			"the database URL can't be read; it is written as postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = int32(connections)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	config.ConnConfig.Tracer = lossTracer{}
	// A process that freezes or is cut off in mid-transaction would hold its rows for hours, and no lock on them could
	// expire. The default cost of a page is that of a spinning disk,
	// and has the planner walk a whole table rather than use an index.
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, `SET idle_in_transaction_session_timeout = '20s'; SET random_page_cost = 1.1`)
		return err
	}
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	err = checkNotPooled(ctx, config.ConnConfig)
	if err == nil {
		err = checkServerVersion(ctx, pool)
	}
	if err != nil {
		pool.Close()
		return nil, fmt.Errorf("connecting to the database: %w", err)
	}
	return pool, nil
}

func checkServerVersion(ctx context.Context, db DB) error {
	var version int
	if err := db.QueryRow(ctx, `SELECT current_setting('server_version_num')::int / 10000`).Scan(&version); err != nil {
		return err
	}
	if version < oldestVersion {
		return fmt.Errorf("it is PostgreSQL %d, and cmpd needs %d or later", version, oldestVersion)
	}
	return nil
}

// Select runs a query, and reads each row into a T by column name. A column matches the field whose db tag is its
// name, or else the field of its name, whatever the case and without underscores. Each field needs its column.
func Select[T any](ctx context.Context, db DB, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...) // CollectRows reports the error
	return pgx.CollectRows(rows, pgx.RowToStructByName[T])
}

// SelectOne is Select for the first row. With no row, it gives pgx.ErrNoRows.
func SelectOne[T any](ctx context.Context, db DB, sql string, args ...any) (T, error) {
	rows, _ := db.Query(ctx, sql, args...) // CollectOneRow reports the error
	return pgx.CollectOneRow(rows, pgx.RowToStructByName[T])
}

// Column runs a query that selects one column.
func Column[T any](ctx context.Context, db DB, sql string, args ...any) ([]T, error) {
	rows, _ := db.Query(ctx, sql, args...)
	return pgx.CollectRows(rows, pgx.RowTo[T])
}

// Planned puts before a query's arguments the mode that has PostgreSQL plan for these very values.
// It is for queries whose best index depends on them.
func Planned(args ...any) []any { return append([]any{pgx.QueryExecModeDescribeExec}, args...) }

var likeEscapes = strings.NewReplacer(`\`, `\\`, "%", `\%`, "_", `\_`)

// EscapeLike makes each character of a text stand for itself in a pattern of LIKE.
func EscapeLike(text string) string { return likeEscapes.Replace(Text(text)) }

// Containing gives the pattern of LIKE for all that holds the text.
func Containing(text string) string { return "%" + EscapeLike(text) + "%" }

// Violates reports whether err is a breach of the named constraint.
func Violates(err error, constraint string) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && e.ConstraintName == constraint
}

// Text makes any string fit a text or jsonb column, which refuse NUL and broken UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\ufffd"), "\x00", "\ufffd")
}

var lastTick atomic.Int64

// NewID makes 32 hex digits: the time in microseconds, which never repeats in one process, and 72 random bits.
func NewID() string {
	for {
		last := lastTick.Load()
		if tick := max(last+1, time.Now().UnixMicro()); lastTick.CompareAndSwap(last, tick) {
			var random [9]byte
			rand.Read(random[:])
			return fmt.Sprintf("%014x%s", tick, hex.EncodeToString(random[:]))
		}
	}
}

var idShape = regexp.MustCompile(`^[0-9a-f]{32}$`)

// IsID reports whether text has the shape of an id.
func IsID(text string) bool { return idShape.MatchString(text) }

package postgres

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

var errPooled = errors.New("notifications don't arrive over this connection, as behind PgBouncer with pool_mode = " +
	"transaction or statement. cmpd needs them, and locks that last for a session: connect to PostgreSQL itself, " +
	"or set pool_mode = session")

// checkNotPooled refuses a pooler that hands a session from one client to the next. That takes LISTEN with no error.
func checkNotPooled(ctx context.Context, config *pgx.ConnConfig) error {
	config = config.Copy()
	config.DefaultQueryExecMode = pgx.QueryExecModeSimpleProtocol
	listener, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer listener.Close(ctx)
	// A pooler makes up the number that it gives a client as its server process's.
	var pid uint32
	err = listener.QueryRow(ctx, `SELECT pg_backend_pid()`).Scan(&pid)
	if err != nil || pid == listener.PgConn().PID() {
		return err
	}
	sender, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return err
	}
	defer sender.Close(ctx)
	channel := "cmpd_" + NewID()
	if _, err := listener.Exec(ctx, "LISTEN "+channel); err != nil {
		return err
	}
	if _, err := sender.Exec(ctx, "NOTIFY "+channel); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	if _, err = listener.WaitForNotification(waiting); err != nil && ctx.Err() == nil && waiting.Err() != nil {
		return errPooled
	}
	return err
}

// Package stacks takes orders, keeps the stacks that they make, and runs them one at a time for each stack.
package stacks

import (
	"log/slog"

	"cmpd/internal/blocks"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/notify"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/processors"
	"cmpd/internal/templates"
	"cmpd/internal/users"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
)

// Service is orders and stacks.
type Service struct {
	Pool     *pgxpool.Pool
	Key      *seal.Key
	Hub      *postgres.Hub
	Log      *slog.Logger
	Catalog  *catalog.Service
	Blocks   *blocks.Service
	Scripts  *processors.Service
	CMDB     *cmdb.Service
	Creds    *creds.Service
	Policies *policy.Service
	Users    *users.Service
	// Notify is nil where nobody is told.
	Notify    notify.Publish
	Templates *templates.Service
	// Scratch is a private folder that each start empties.
	Scratch string

	// queue is set by NewWorker.
	queue *river.Client[pgx.Tx]
}

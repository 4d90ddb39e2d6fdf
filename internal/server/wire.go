package server

import (
	"context"
	"fmt"
	"log/slog"

	"cmpd/internal/api"
	"cmpd/internal/api/now"
	"cmpd/internal/blocks"
	"cmpd/internal/capi"
	"cmpd/internal/capi/rest"
	"cmpd/internal/capi/terraform"
	"cmpd/internal/catalog"
	"cmpd/internal/cmdb"
	"cmpd/internal/creds"
	"cmpd/internal/defs"
	"cmpd/internal/driver/terraform/engine"
	"cmpd/internal/hooks"
	"cmpd/internal/notify"
	"cmpd/internal/platform/postgres"
	"cmpd/internal/platform/seal"
	"cmpd/internal/policy"
	"cmpd/internal/processors"
	"cmpd/internal/shipped"
	"cmpd/internal/stacks"
	"cmpd/internal/templates"
	"cmpd/internal/users"

	"github.com/jackc/pgx/v5/pgxpool"
)

// wire makes every service.
func (s *Server) wire(pool *pgxpool.Pool, key *seal.Key, runner *engine.Runner) (api.Services, error) {
	store := defs.NewStore(pool, key)
	people := users.New(pool, store, stacks.Release)
	credentials := creds.New(store, people)
	sources := templates.New(pool, key, store, credentials, runner.Scratch())
	cis := cmdb.New(pool, store)
	for table, view := range sources.Views() {
		cis.AddView(table, view)
	}
	methods := capi.Registry{terraform.Executor{DB: pool, Templates: sources, Runner: runner}.Method()}
	scripts := processors.New(store, cis)
	resourceBlocks := blocks.New(pool, store, rest.New(pool, store, credentials, methods), cis, scripts, credentials)
	var engines catalog.Engines
	if s.settings.Workers > 0 {
		engines = runner
	}
	items := catalog.New(store, people, sources, credentials, cis, engines)
	policies := policy.New(store, people, credentials, items, cis, scripts)
	now.AddViews(cis, pool, items, people)
	services := api.Services{
		Version: s.settings.Version, Log: s.log, DB: pool, Users: people,
		Defs: store, Templates: sources, Blocks: resourceBlocks, Catalog: items, CMDB: cis,
		Stacks: &stacks.Service{
			Pool: pool, Key: key, Hub: postgres.NewHub(), Log: s.log, Catalog: items, Blocks: resourceBlocks, Creds: credentials, CMDB: cis, Scripts: scripts,
			Policies: policies, Users: people, Templates: sources, Scratch: runner.Scratch(),
		},
	}
	services.Notify, services.Hooks = notify.New(pool, store, people, items, s.settings.PublicURL), hooks.New(store, services.Stacks)
	services.Stacks.Notify = services.Notify.Publish
	policies.Operations = services.Stacks.OperationNames
	return services, ship(store)
}

func ship(store *defs.Store) error {
	documents, err := shipped.Documents()
	for _, document := range documents {
		if err := store.Ship(document.Value); err != nil {
			return fmt.Errorf("%s: %w", document.File, err)
		}
	}
	return err
}

// warningsOnly keeps the job queue's own chatter out of the log.
type warningsOnly struct{ slog.Handler }

func (w warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && w.Handler.Enabled(ctx, level)
}
